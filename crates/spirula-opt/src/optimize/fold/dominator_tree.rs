//! The dominator tree of the edges that the simplifier has found feasible, grown as it reaches each block.
//!
//! Each block has a pointer to a far ancestor, at skew-binary distances, so a query takes logarithmic time. The tree of
//! all edges answers most queries at once.

use spirula_ir::{BlockIx, Dominators};

#[derive(Clone, Copy, Default)]
struct Node {
    parent: BlockIx,
    far: BlockIx,
    /// The nearest dominator, or the block itself, that a branch may choose not to enter.
    arm: BlockIx,
    /// The block is one side of a branch that has two.
    is_one_of_two: bool,
}

#[derive(Default)]
pub struct IncrementalDomTree<'a> {
    /// The tree of all edges; `None` where only one block is ever looked at.
    full: Option<&'a Dominators>,
    nodes: Vec<(Node, u32)>,
    /// Some block has a nearer dominator here than in the tree of all edges.
    differs: bool,
}

impl<'a> IncrementalDomTree<'a> {
    pub fn new(full: &'a Dominators, blocks: usize) -> Self {
        IncrementalDomTree { full: Some(full), nodes: vec![Default::default(); blocks], differs: false }
    }

    /// Adds a block, given the sources of its feasible forward edges. Those must have been added, or be the entry.
    /// If it has one such edge, `ways` is how many the source may take, and otherwise 1.
    #[inline]
    pub fn add_block(&mut self, block: BlockIx, preds: impl Iterator<Item = BlockIx>, ways: usize) {
        let Some(parent) = preds.reduce(|a, b| self.find_common_dominator(a, b)) else { return };
        self.attach_block(block, parent, ways);
    }

    /// Adds a block under the dominator that it has in the tree of all edges.
    pub fn add_unchanged_block(&mut self, block: BlockIx) {
        self.attach_block(block, self.full.and_then(|full| full.idom(block)).unwrap_or_default(), usize::MAX);
    }

    #[inline]
    fn attach_block(&mut self, block: BlockIx, parent: BlockIx, ways: usize) {
        let (near, depth) = self.nodes[parent.index()];
        let (middle, middle_depth) = self.nodes[near.far.index()];
        let is_even = depth - middle_depth == middle_depth - self.nodes[middle.far.index()].1;
        let (far, arm) = (if is_even { middle.far } else { parent }, if ways > 1 { block } else { near.arm });
        self.nodes[block.index()] = (Node { parent, far, arm, is_one_of_two: ways == 2 }, depth + 1);
        self.differs |= self.full.is_some_and(|full| full.idom(block) != Some(parent));
    }

    /// The nearest block that dominates both. A dominator always comes before what it dominates.
    pub fn find_common_dominator(&self, mut a: BlockIx, mut b: BlockIx) -> BlockIx {
        while a != b {
            let (late, early) = (a.max(b), a.min(b));
            let node = self.nodes[late.index()].0;
            // Nothing that comes after `early` can dominate it, so all such ancestors may be skipped.
            (a, b) = (if node.far >= early { node.far } else { node.parent }, early);
        }
        a
    }

    #[inline]
    pub fn dominates(&self, a: BlockIx, b: BlockIx) -> bool {
        a == b || self.full.is_some_and(|full| full.dominates(a, b)) || self.differs && a < b && self.has_ancestor(b, a)
    }

    fn has_ancestor(&self, mut from: BlockIx, ancestor: BlockIx) -> bool {
        while from > ancestor {
            let node = self.nodes[from.index()].0;
            from = if node.far >= ancestor { node.far } else { node.parent };
        }
        from == ancestor
    }

    /// Whether one of two blocks runs whenever a block that dominates them does, early exits aside: one depends on no
    /// further choice, or they lie on the two sides of one.
    pub fn is_either_run(&self, def_block: BlockIx, blocks: [BlockIx; 2]) -> bool {
        let node = |block: BlockIx| self.nodes[block.index()].0;
        let arms = blocks.map(|block| node(block).arm);
        arms.iter().any(|&arm| arm <= def_block)
            || arms.iter().all(|&arm| node(arm).parent == def_block && node(arm).is_one_of_two)
    }

    pub fn get_depth(&self, block: BlockIx) -> u32 {
        self.nodes[block.index()].1
    }
}
