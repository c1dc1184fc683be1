//! The control-flow graph of a function. It is a snapshot: edits do not update it.
//!
//! Nothing here recurses, and everything is linear in blocks plus edges.

use crate::{BlockIx, Function, Module};

/// A list of blocks for each block.
#[derive(Clone, Debug, Default)]
struct AdjacencyLists {
    starts: Vec<u32>,
    items: Vec<BlockIx>,
}

impl AdjacencyLists {
    #[inline]
    fn of(&self, block: BlockIx) -> &[BlockIx] {
        &self.items[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// The lists of the reversed edges, given how many lead to each block.
    fn reversed(&self, mut starts: Vec<u32>) -> AdjacencyLists {
        let mut end = 0;
        for count in &mut starts {
            end += *count;
            *count = end;
        }
        // Each list is filled from its end, which leaves its start behind.
        let (mut items, mut rest) = (vec![BlockIx::ENTRY; self.items.len()], &self.items[..]);
        for (from, &start) in self.starts.iter().enumerate().rev() {
            let (before, own) = rest.split_at(start as usize);
            for to in own {
                starts[to.index()] -= 1;
                items[starts[to.index()] as usize] = BlockIx::new(from);
            }
            rest = before;
        }
        AdjacencyLists { starts, items }
    }
}

/// A graph whose blocks are being given their successors, in order.
struct CfgBuilder {
    succs: AdjacencyLists,
    /// For each block, how many edges lead to it.
    counts: Vec<u32>,
    /// For each block, one more than the last that was found to lead to it.
    last_sources: Vec<u32>,
}

impl CfgBuilder {
    fn new(blocks: usize) -> CfgBuilder {
        let mut succs =
            AdjacencyLists { starts: Vec::with_capacity(blocks + 1), items: Vec::with_capacity(2 * blocks) };
        succs.starts.push(0);
        CfgBuilder { succs, counts: vec![0; blocks + 1], last_sources: vec![0; blocks] }
    }

    #[inline(always)]
    fn add(&mut self, to: BlockIx) {
        let source = self.succs.starts.len() as u32;
        if std::mem::replace(&mut self.last_sources[to.index()], source) != source {
            self.succs.items.push(to);
            self.counts[to.index()] += 1;
        }
    }

    #[inline(always)]
    fn end_block(&mut self) {
        self.succs.starts.push(self.succs.items.len() as u32);
    }

    fn finish(self) -> Cfg {
        Cfg { preds: self.succs.reversed(self.counts), succs: self.succs }
    }
}

/// The distinct successors and predecessors of each block. Predecessors are in block order.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    succs: AdjacencyLists,
    preds: AdjacencyLists,
}

impl Cfg {
    /// The graph of the edges that execution can take.
    pub fn new(module: &Module, function: &Function) -> Cfg {
        let mut edges = CfgBuilder::new(function.blocks.len());
        for block in &function.blocks {
            module.targets(block.terminator).for_each(|label| edges.add(module.block_of(label)));
            edges.end_block();
        }
        edges.finish()
    }

    /// The graph with further edges from each header to its merge block and continue target.
    ///
    /// Its [`reverse_postorder`](Self::reverse_postorder) is *structured order*: every construct is one run of blocks,
    /// from its header up to its merge block, and a loop's continue construct is the end of that run.
    pub fn structural(module: &Module, function: &Function) -> Cfg {
        let mut edges = CfgBuilder::new(function.blocks.len());
        for block in &function.blocks {
            if let Some(merge) = module.merge_target(block) {
                edges.add(merge);
                module.continue_target(block).into_iter().for_each(|target| edges.add(target));
            }
            module.targets(block.terminator).rev().for_each(|label| edges.add(module.block_of(label)));
            edges.end_block();
        }
        edges.finish()
    }

    /// The graph of `count` blocks whose successors `edges` reports. Repeats are dropped.
    pub fn from_edges(count: usize, mut successors: impl FnMut(BlockIx, &mut dyn FnMut(BlockIx))) -> Cfg {
        let mut edges = CfgBuilder::new(count);
        for from in (0..count).map(BlockIx::new) {
            successors(from, &mut |to| edges.add(to));
            edges.end_block();
        }
        edges.finish()
    }

    /// The number of blocks.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.succs.starts.len().saturating_sub(1)
    }

    /// The blocks that `block` branches to.
    #[inline]
    pub fn succs(&self, block: BlockIx) -> &[BlockIx] {
        self.succs.of(block)
    }

    /// The blocks that branch to `block`, reachable or not.
    #[inline]
    pub fn preds(&self, block: BlockIx) -> &[BlockIx] {
        self.preds.of(block)
    }

    /// Walks depth first from the entry. `enter` gets each reachable block with the one that it was reached from.
    pub(crate) fn depth_first(&self, mut enter: impl FnMut(BlockIx, BlockIx), mut leave: impl FnMut(BlockIx)) {
        if self.block_count() == 0 {
            return;
        }
        let mut seen = vec![false; self.block_count()];
        let mut stack = Vec::with_capacity(self.block_count().min(64));
        stack.push((BlockIx::ENTRY, self.succs(BlockIx::ENTRY).iter()));
        seen[0] = true;
        enter(BlockIx::ENTRY, BlockIx::ENTRY);
        while let Some((block, rest)) = stack.last_mut() {
            match rest.find(|next| !seen[next.index()]) {
                Some(&next) => {
                    seen[next.index()] = true;
                    enter(next, *block);
                    stack.push((next, self.succs(next).iter()));
                }
                None => {
                    leave(*block);
                    stack.pop();
                }
            }
        }
    }

    /// The reachable blocks, each before its successors but for back edges.
    pub fn reverse_postorder(&self) -> Vec<BlockIx> {
        let mut order = Vec::with_capacity(self.block_count());
        self.depth_first(|_, _| {}, |block| order.push(block));
        order.reverse();
        order
    }
}
