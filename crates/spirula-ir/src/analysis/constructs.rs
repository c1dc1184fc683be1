//! The construct tree of a function with valid structured control flow: which selection or loop holds each block.

use spirula_grammar::Op;

use crate::{BlockIx, Function, Module};

/// What encloses a block. A header counts as outside its own construct, as does a merge block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nesting {
    /// The header of the innermost construct.
    pub header: Option<BlockIx>,
    /// The header of the innermost loop.
    pub in_loop: Option<BlockIx>,
    /// The header of the innermost loop or switch: what a break leaves.
    pub breakable: Option<BlockIx>,
    /// Whether the block lies in the continue construct of any loop. A header that is its own continue target does.
    pub in_continue: bool,
    /// How many constructs enclose it.
    pub depth: u32,
}

/// The nesting of each block. Blocks that are structurally unreachable count as enclosed by nothing.
#[derive(Clone, Debug)]
pub struct Constructs {
    nesting: Vec<Nesting>,
}

impl Constructs {
    /// Derives the tree from the function's blocks in structured order (see
    /// [`Cfg::structural`](crate::Cfg::structural)). After [`Module::normalize`] that is the order of the blocks
    /// themselves.
    pub fn new(module: &Module, function: &Function, order: impl IntoIterator<Item = BlockIx>) -> Constructs {
        let mut nesting = vec![Nesting::default(); function.blocks.len()];
        // What holds within the innermost open construct, with its merge block and continue target.
        let mut current = (Nesting::default(), None, None);
        let mut outer = smallvec::SmallVec::<_, 16>::new();
        for index in order {
            if current.1 == Some(index) {
                current = outer.pop().unwrap_or_default();
            }
            current.0.in_continue |= current.2 == Some(index);
            let (block, here) = (&function[index], &mut nesting[index.index()]);
            *here = current.0;
            if let Some(merge) = block.merge.some().and_then(|_| module.merge_target(block)) {
                let continues = module.continue_target(block);
                here.in_continue |= continues == Some(index);
                let is_breakable = continues.is_some() || module.op(block.terminator) == Op::Switch;
                let inner = Nesting {
                    header: Some(index),
                    in_loop: continues.map(|_| index).or(here.in_loop),
                    breakable: is_breakable.then_some(index).or(here.breakable),
                    in_continue: here.in_continue,
                    depth: here.depth + 1,
                };
                outer.push(std::mem::replace(&mut current, (inner, Some(merge), continues)));
            }
        }
        Constructs { nesting }
    }

    /// The header of the innermost loop that repeats `block`, which is `block` itself for a loop header.
    pub fn get_enclosing_loop(&self, module: &Module, function: &Function, block: BlockIx) -> Option<BlockIx> {
        if module.is_loop(&function[block]) { Some(block) } else { self[block].in_loop }
    }

    /// Whether a few more constructs could go around these blocks. SPIR-V allows 1023 levels.
    pub fn has_room(&self, blocks: std::ops::Range<usize>) -> bool {
        self.nesting.get(blocks).unwrap_or_default().iter().all(|nesting| nesting.depth < 1010)
    }
}

impl std::ops::Index<BlockIx> for Constructs {
    type Output = Nesting;

    #[inline]
    fn index(&self, block: BlockIx) -> &Nesting {
        &self.nesting[block.index()]
    }
}
