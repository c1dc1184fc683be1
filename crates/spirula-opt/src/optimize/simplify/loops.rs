//! The loops of a normalized function, as nested runs of blocks. They come from back edges, so kernels have them too.
//!
//! A run holds every block of its loop, and perhaps some blocks that only lead out of it.

use spirula_ir::{BlockIx, Cfg, Dominators};

const NO_LOOP: u32 = u32::MAX;

pub struct Loops {
    /// For a header, the last block of its run; otherwise [`NO_LOOP`].
    last: Vec<u32>,
    /// The header of the innermost run that holds the block, not counting one that the block heads.
    outer: Vec<u32>,
    /// Some cycle can be entered other than through its first block. Runs then mean nothing.
    pub irreducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        let count = cfg.block_count();
        let mut loops = Loops { last: Vec::new(), outer: Vec::new(), irreducible: false };
        let mut open: Vec<u32> = Vec::new();
        for header in (0..count).rev().map(BlockIx::new) {
            let latches = cfg
                .preds(header)
                .iter()
                .rev()
                .take_while(|&&pred| pred >= header)
                .filter(|&&pred| dominators.is_reachable(pred));
            loops.irreducible |= latches.clone().any(|&latch| !dominators.dominates(header, latch));
            if let Some(mut last) = latches.map(|latch| latch.0).next() {
                loops.last.resize(count, NO_LOOP);
                while let Some(inner) = open.pop_if(|inner| *inner <= last) {
                    last = last.max(loops.last[inner as usize]);
                }
                loops.last[header.index()] = last;
                open.push(header.0);
            }
        }
        open.clear();
        for block in 0..loops.last.len() as u32 {
            while open.pop_if(|header| loops.last[*header as usize] < block).is_some() {}
            loops.outer.push(open.last().copied().unwrap_or(NO_LOOP));
            open.extend((loops.last[block as usize] != NO_LOOP).then_some(block));
        }
        loops
    }

    pub fn is_empty(&self) -> bool {
        self.last.is_empty()
    }

    /// The last block of the loop that this block heads.
    #[inline]
    pub fn get_loop_end(&self, header: BlockIx) -> Option<BlockIx> {
        self.last.get(header.index()).copied().filter(|&last| last != NO_LOOP).map(BlockIx)
    }

    /// The last block of the innermost loop that holds `block`.
    pub fn get_innermost_end(&self, block: BlockIx) -> Option<BlockIx> {
        self.get_loop_end(block).or_else(|| self.get_loop_end(BlockIx(*self.outer.get(block.index())?)))
    }

    /// The last block of the outermost loop that holds `block` and starts after `after`.
    #[inline]
    pub fn get_outermost_end(&self, block: BlockIx, after: BlockIx) -> Option<BlockIx> {
        let mut header = if self.get_loop_end(block).is_some() { block.0 } else { *self.outer.get(block.index())? };
        let mut end = None;
        while header != NO_LOOP && header > after.0 {
            (end, header) = (Some(BlockIx(self.last[header as usize])), self.outer[header as usize]);
        }
        end
    }
}
