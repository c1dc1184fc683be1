//! Finds the leaves of a directed graph that each of many roots reaches, such as the global variables that each entry
//! point uses through its calls.
//!
//! A node with few successors is first replaced by them in its predecessors, so a call chain that leads to few
//! variables collapses, and the total cost is linear. What remains is traversed once per batch of roots, with one bit
//! per root. Cycles are allowed.

use std::collections::BinaryHeap;
use std::ops::Range;

/// The longest successor list that is copied into the lists of a node's predecessors.
const MAX_INLINED_SUCCESSORS: usize = 64;

/// A graph that is prepared for queries. Inner nodes are numbered from zero, and the leaves follow them.
pub struct Reachability {
    /// For each inner node, its range in `successors`.
    ranges: Vec<Range<usize>>,
    successors: Vec<u32>,
    /// For each inner node, its index in a postorder.
    postorder_indices: Vec<u32>,
    /// For each node, the roots of the current batch that reach it. All zero between queries.
    masks: Vec<u64>,
}

impl Reachability {
    /// The most roots in one call of [`find_leaves`](Self::find_leaves).
    pub const BATCH_SIZE: usize = u64::BITS as usize;

    /// Prepares the graph for about `root_count` roots. `get_successors` is called twice for each inner node, and gives
    /// nodes below `inner_count + leaf_count`.
    pub fn new<I: Iterator<Item = u32>>(
        inner_count: usize,
        leaf_count: usize,
        root_count: usize,
        get_successors: impl Fn(usize) -> I,
    ) -> Reachability {
        const UNFINISHED: u32 = u32::MAX;
        // With a single batch, copying lists costs more than it saves.
        let max_inlined = if root_count > Self::BATCH_SIZE { MAX_INLINED_SUCCESSORS } else { 0 };
        let (mut ranges, mut successors) = (vec![0..0; inner_count], Vec::new());
        let (mut postorder_indices, mut finished_count) = (vec![UNFINISHED; inner_count], 0);
        let mut is_visited = vec![false; inner_count];
        // For each node, the last inner node whose list has it, directly or inlined.
        let mut last_predecessors = vec![usize::MAX; inner_count + leaf_count];
        let mut stack: Vec<(usize, bool)> = (0..inner_count).map(|node| (node, false)).collect();
        while let Some((node, is_finished)) = stack.pop() {
            if !is_finished {
                if !std::mem::replace(&mut is_visited[node], true) {
                    stack.push((node, true));
                    let is_pending = |&next: &usize| is_visited.get(next) == Some(&false);
                    let pending = get_successors(node).map(|next| next as usize).filter(is_pending);
                    stack.extend(pending.map(|next| (next, false)));
                }
                continue;
            }
            let start = successors.len();
            let mut is_new = |next: u32| std::mem::replace(&mut last_predecessors[next as usize], node) != node;
            for next in get_successors(node) {
                if !is_new(next) {
                    continue;
                }
                let is_complete = postorder_indices.get(next as usize).is_some_and(|&index| index != UNFINISHED);
                if !is_complete || ranges[next as usize].len() > max_inlined {
                    successors.push(next);
                    continue;
                }
                for index in ranges[next as usize].clone() {
                    let inlined = successors[index];
                    successors.extend(is_new(inlined).then_some(inlined));
                }
            }
            (ranges[node], postorder_indices[node]) = (start..successors.len(), finished_count);
            finished_count += 1;
        }
        Reachability { ranges, successors, postorder_indices, masks: vec![0; inner_count + leaf_count] }
    }

    /// The leaves that `roots` reach, in ascending order and numbered from zero. Bit `n` of a leaf's mask is set if
    /// root `n` reaches it. A root is an inner node, or `None`, which reaches nothing.
    pub fn find_leaves(&mut self, roots: impl Iterator<Item = Option<usize>>) -> Vec<(usize, u64)> {
        // Predecessors leave the queue first, so only a cycle makes a node propagate its mask again.
        let mut queue = BinaryHeap::new();
        let mut reached = Vec::new();
        let mut add_roots = |queue: &mut BinaryHeap<_>, masks: &mut [u64], node: usize, mask: u64| {
            if mask & !masks[node] != 0 {
                reached.extend((masks[node] == 0).then_some(node));
                masks[node] |= mask;
                queue.extend(self.postorder_indices.get(node).map(|&index| (index, node)));
            }
        };
        for (bit, root) in roots.enumerate() {
            assert!(bit < Self::BATCH_SIZE, "more than BATCH_SIZE roots");
            root.into_iter().for_each(|root| add_roots(&mut queue, &mut self.masks, root, 1 << bit));
        }
        while let Some(item @ (_, node)) = queue.pop() {
            if queue.peek() != Some(&item) {
                let mask = self.masks[node];
                for &next in &self.successors[self.ranges[node].clone()] {
                    add_roots(&mut queue, &mut self.masks, next as usize, mask);
                }
            }
        }
        let take_leaf = |node: usize| {
            let mask = std::mem::take(&mut self.masks[node]);
            Some((node.checked_sub(self.ranges.len())?, mask))
        };
        let mut leaves: Vec<_> = reached.into_iter().filter_map(take_leaf).collect();
        leaves.sort_unstable();
        leaves
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_search_from_each_root() {
        let mut state = 1u64;
        let mut random = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for _ in 0..100 {
            let (inner_count, leaf_count) = (1 + random(150), random(200));
            let mut edges = vec![Vec::new(); inner_count];
            for _ in 0..random(8 * inner_count) {
                edges[random(inner_count)].push(random(inner_count + leaf_count) as u32);
            }
            let mut graph = Reachability::new(inner_count, leaf_count, inner_count, |node| edges[node].iter().copied());
            for roots in Vec::from_iter(0..inner_count).chunks(Reachability::BATCH_SIZE) {
                let mut masks = vec![0u64; inner_count + leaf_count];
                for (bit, &root) in roots.iter().enumerate() {
                    let mut pending = vec![root];
                    while let Some(node) = pending.pop() {
                        if masks[node] >> bit & 1 == 0 {
                            masks[node] |= 1 << bit;
                            pending.extend(edges.get(node).into_iter().flatten().map(|&next| next as usize));
                        }
                    }
                }
                let leaves = masks[inner_count..].iter().copied().enumerate();
                let expected: Vec<_> = leaves.filter(|leaf| leaf.1 != 0).collect();
                assert_eq!(graph.find_leaves(roots.iter().copied().map(Some)), expected);
            }
        }
    }

    #[test]
    fn a_chain_to_one_leaf_collapses() {
        let graph = Reachability::new(1000, 1, 1000, |node| [node as u32 + 1, 1000].into_iter());
        assert_eq!(graph.successors[graph.ranges[0].clone()], [1000]);
    }
}
