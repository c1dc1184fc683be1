//! The blocks in which a slot is live, computed from its loads and stores in block order.

use spirula_ir::{BlockIx, Dominators, Id};

use super::loops::Loops;

/// Where the value of a slot matters.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// The type of the leaf; [`Id::NONE`] for a version, and for a leaf that is never loaded.
    pub ty: Id,
    pub variable: u32,
    pub is_version: bool,
    /// Some load may see more than one store, or none.
    pub merges: bool,
    /// Whether there has been a store yet, the block of the first, and that of the latest.
    pub stored: bool,
    pub first_store: BlockIx,
    pub last_store: BlockIx,
    /// Some load is not dominated by the first store.
    pub exposed: bool,
    /// The last block from which a load can be reached without passing the first store.
    pub live_until: BlockIx,
    /// A store up to this block would reach, around a loop, a load that precedes it.
    pub carried_until: Option<BlockIx>,
}

impl Slot {
    /// Whether differing values that meet in this block need a phi or a new version.
    #[inline]
    pub fn is_live_in(&self, block: BlockIx) -> bool {
        self.is_version || self.merges && block <= self.live_until && (self.exposed || block > self.first_store)
    }

    #[inline]
    pub fn record_load(&mut self, ty: Id, block: BlockIx, dominators: &Dominators, loops: &Loops) {
        self.ty = ty;
        if self.stored && self.last_store == block {
            return;
        }
        self.merges |= !self.stored || !dominators.dominates(self.last_store, block);
        self.carried_until = self.carried_until.max(loops.get_outermost_end(block, self.last_store));
        self.exposed |= !self.stored || !dominators.dominates(self.first_store, block);
        let since = if self.exposed { BlockIx::ENTRY } else { self.first_store };
        self.live_until = self.live_until.max(loops.get_outermost_end(block, since).unwrap_or(block));
    }

    #[inline]
    pub fn record_store(&mut self, block: BlockIx) {
        self.merges |= Some(block) <= self.carried_until;
        if !self.stored {
            (self.stored, self.first_store) = (true, block);
        }
        self.last_store = block;
    }
}
