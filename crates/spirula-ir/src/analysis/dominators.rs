//! The dominator tree of a graph.
//!
//! Where the blocks are in the order of their forward edges, as they nearly always are, one pass finds it. Any other
//! graph takes the semi-NCA algorithm. Nothing here recurses, and both ways are near-linear in blocks plus edges.

use crate::{BlockIx, Cfg};

/// The dominator tree of a [`Cfg`], with constant-time queries.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    idom: BlockIx,
    /// The subtree takes the numbers `first..first + size`. An unreachable block has size zero.
    first: u32,
    size: u32,
}

const UNREACHED: Node = Node { idom: BlockIx::ENTRY, first: u32::MAX, size: 0 };

/// A reachable block during the search. Every field but `block` holds a depth-first number.
#[derive(Clone, Copy)]
struct Visit {
    block: BlockIx,
    idom: u32,
    semi: u32,
    /// The path-compressed forest: an ancestor, and the least `semi` on the way to it.
    ancestor: u32,
    least: u32,
}

impl Dominators {
    /// Computes the tree.
    pub fn new(cfg: &Cfg) -> Dominators {
        Dominators::in_order(cfg).unwrap_or_else(|| Dominators::by_search(cfg))
    }

    /// The tree of the forward edges, if it is that of all edges and is found in a few steps for each block.
    fn in_order(cfg: &Cfg) -> Option<Dominators> {
        let mut nodes = vec![UNREACHED; cfg.block_count()];
        nodes.first_mut()?.size = 1;
        let (mut steps, mut back_edges) = (16 * nodes.len(), Vec::new());
        for block in (0..nodes.len()).map(BlockIx::new) {
            let mut idom = None;
            // Later predecessors tend to lie under earlier ones, so that the ways up do not overlap.
            for &pred in cfg.preds(block).iter().rev() {
                if pred >= block {
                    back_edges.push((pred, block));
                } else if nodes[pred.index()].size != 0 {
                    let (mut a, mut b) = (idom.unwrap_or(pred), pred);
                    while a != b {
                        (a, b, steps) = (nodes[a.max(b).index()].idom, a.min(b), steps.checked_sub(1)?);
                    }
                    idom = Some(a);
                }
            }
            if let Some(idom) = idom {
                nodes[block.index()] = Node { idom, first: 0, size: 1 };
            }
        }
        let order = (1..nodes.len()).map(BlockIx::new);
        let tree = Dominators::numbered(nodes, order);
        back_edges.into_iter().all(|(from, to)| tree.dominates(to, from) || !tree.is_reachable(from)).then_some(tree)
    }

    /// Numbers a tree whose reachable blocks have size 1. `order` has each after its dominator, but not the entry.
    fn numbered(mut nodes: Vec<Node>, order: impl DoubleEndedIterator<Item = BlockIx> + Clone) -> Dominators {
        // First each block learns where it starts within its dominator's numbers.
        for block in order.clone().rev() {
            let Node { idom, size, .. } = nodes[block.index()];
            nodes[block.index()].first = nodes[idom.index()].size;
            nodes[idom.index()].size += size;
        }
        nodes.iter_mut().take(1).for_each(|entry| entry.first = 0);
        for block in order {
            let Node { idom, first, size } = nodes[block.index()];
            nodes[block.index()].first = if size == 0 { u32::MAX } else { nodes[idom.index()].first + first };
        }
        Dominators { nodes }
    }

    fn by_search(cfg: &Cfg) -> Dominators {
        let mut numbers = vec![u32::MAX; cfg.block_count()];
        let mut visits: Vec<Visit> = Vec::with_capacity(cfg.block_count());
        let enter = |block: BlockIx, parent: BlockIx| {
            let number = visits.len() as u32;
            numbers[block.index()] = number;
            let parent = numbers[parent.index()];
            visits.push(Visit { block, idom: parent, semi: number, ancestor: parent, least: number });
        };
        cfg.depth_first(enter, |_| {});

        let mut path = Vec::new();
        for position in (1..visits.len()).rev() {
            let mut semi = visits[position].idom;
            for pred in cfg
                .preds(visits[position].block)
                .iter()
                .map(|pred| numbers[pred.index()])
                .filter(|&pred| pred != u32::MAX)
            {
                semi = semi.min(if pred as usize <= position {
                    pred
                } else {
                    least_semi(&mut visits, pred, position as u32, &mut path)
                });
            }
            (visits[position].semi, visits[position].least) = (semi, semi);
        }
        for position in 1..visits.len() {
            while visits[position].idom > visits[position].semi {
                visits[position].idom = visits[visits[position].idom as usize].idom;
            }
        }

        let mut nodes = vec![UNREACHED; cfg.block_count()];
        for visit in &visits {
            nodes[visit.block.index()] = Node { idom: visits[visit.idom as usize].block, first: 0, size: 1 };
        }
        Dominators::numbered(nodes, visits.iter().skip(1).map(|visit| visit.block))
    }

    /// Whether some path leads from the entry to the block.
    #[inline]
    pub fn is_reachable(&self, block: BlockIx) -> bool {
        self.nodes[block.index()].size != 0
    }

    /// The immediate dominator; `None` for the entry and for unreachable blocks.
    #[inline]
    pub fn idom(&self, block: BlockIx) -> Option<BlockIx> {
        (block != BlockIx::ENTRY && self.is_reachable(block)).then(|| self.nodes[block.index()].idom)
    }

    /// Whether both blocks are reachable and every path to `b` passes `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: BlockIx, b: BlockIx) -> bool {
        let (a, b) = (self.nodes[a.index()], self.nodes[b.index()]);
        b.first.wrapping_sub(a.first) < a.size
    }
}

/// The least semidominator on the way from `from` up to the first ancestor numbered `limit` or less.
fn least_semi(visits: &mut [Visit], from: u32, limit: u32, path: &mut Vec<u32>) -> u32 {
    let mut position = from;
    while visits[position as usize].ancestor > limit {
        path.push(position);
        position = visits[position as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let above = visits[position as usize];
        let visit = &mut visits[below as usize];
        (visit.ancestor, visit.least, position) = (above.ancestor, visit.least.min(above.least), below);
    }
    visits[from as usize].least
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds the tree against the definition: `a` dominates `b` if removing `a` cuts `b` off.
    #[test]
    fn dominators_match_their_definition_on_random_graphs() {
        let mut state = 1u64;
        let mut below = |n: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % n
        };
        let mut in_order = 0;
        for round in 0..1000 {
            let count = 1 + below(12);
            let mut successors = |from: usize| -> Vec<usize> {
                let first = if round % 2 == 0 || below(4) == 0 { 0 } else { from };
                (0..below(4)).map(|_| first + below(count - first)).collect()
            };
            let edges: Vec<Vec<usize>> = (0..count).map(&mut successors).collect();
            let without = |cut: usize| {
                Cfg::from_edges(count, |from, add| {
                    edges[from.index()].iter().filter(|&&to| to != cut).for_each(|&to| add(BlockIx::new(to)))
                })
            };
            let (tree, reachable) = (Dominators::new(&without(count)), without(count).reverse_postorder());
            in_order += usize::from(Dominators::in_order(&without(count)).is_some());
            for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (BlockIx::new(a), BlockIx::new(b)))) {
                let cut_off = a == BlockIx::ENTRY || !without(a.index()).reverse_postorder().contains(&b);
                assert_eq!(tree.dominates(a, b), reachable.contains(&b) && cut_off, "{a:?} {b:?} in {edges:?}");
            }
        }
        assert!((100..900).contains(&in_order), "both ways are tried: {in_order}");
    }
}
