//! Dominators and loops of scalar code. A loop is the run of blocks from a back edge's target to its source.

use spirula_ir::{BlockIx, Cfg, Dominators};

use crate::code::Code;
use crate::error::{Result, make_unstructured_error};

#[derive(Clone, Copy)]
pub struct Loop {
    pub header: u32,
    pub latch: u32,
    parent: u32,
}

impl Loop {
    pub fn contains(self, block: u32) -> bool {
        (self.header..=self.latch).contains(&block)
    }
}

pub struct LoopInfo {
    dominators: Dominators,
    /// The first is the whole program, which is its own parent.
    loops: Vec<Loop>,
    innermost: Vec<u32>,
}

impl LoopInfo {
    /// Fails unless loops nest, and each has one entry and one back edge.
    pub fn new(code: &mut Code) -> Result<LoopInfo> {
        let count = code.blocks.len();
        let cfg = Cfg::from_edges(count, |block, add| {
            code.blocks[block.index()].terminator.targets_mut().into_iter().for_each(|target| add(BlockIx(*target)));
        });
        let loops = vec![Loop { header: 0, latch: count as u32, parent: 0 }];
        let mut loop_info = LoopInfo { dominators: Dominators::new(&cfg), loops, innermost: Vec::with_capacity(count) };
        let mut open = 0;
        for block in 0..count as u32 {
            while !loop_info.loops[open as usize].contains(block) {
                open = loop_info.loops[open as usize].parent;
            }
            let mut latches = cfg.preds(BlockIx(block)).iter().filter(|pred| pred.0 >= block);
            if let Some(&BlockIx(latch)) = latches.next() {
                if latches.next().is_some()
                    || !loop_info.loops[open as usize].contains(latch)
                    || !loop_info.dominates(block, latch)
                {
                    return Err(make_unstructured_error());
                }
                loop_info.loops.push(Loop { header: block, latch, parent: open });
                open = loop_info.loops.len() as u32 - 1;
            }
            loop_info.innermost.push(open);
        }
        Ok(loop_info)
    }

    pub fn dominates(&self, a: u32, b: u32) -> bool {
        self.dominators.dominates(BlockIx(a), BlockIx(b))
    }

    pub fn idom(&self, block: u32) -> u32 {
        self.dominators.idom(BlockIx(block)).map_or(0, |idom| idom.0)
    }

    pub fn get_loop(&self, block: u32) -> Loop {
        self.loops[self.innermost[block as usize] as usize]
    }

    pub fn parent(&self, inner: Loop) -> Loop {
        self.loops[inner.parent as usize]
    }

    /// The outermost loop that holds the block `inside` but not the block `outside`.
    pub fn find_outermost_loop(&self, inside: u32, outside: u32) -> Option<Loop> {
        let chain = std::iter::successors(Some(self.get_loop(inside)), |&inner| Some(self.parent(inner)));
        chain.take_while(|enclosing| !enclosing.contains(outside)).last()
    }

    /// Whether every lane at `user` has executed `block` in the current iteration of each loop around `block`.
    pub fn reaches(&self, block: u32, user: u32) -> bool {
        self.dominates(block, user) && self.get_loop(block).contains(user)
    }
}
