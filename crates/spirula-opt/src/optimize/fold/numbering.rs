//! Value numbering: finding an earlier instruction that computes the same.
//!
//! One that dominates the new one serves as it is. One that does not may be [hoisted](super::hoisting) until it does.

use hashbrown::HashTable;
use spirula_grammar::{Decoration, Op};
use spirula_ir::{BlockIx, Effect, Id};

use super::FoldingBuilder;
use crate::Steps;

/// The latest instruction of each kind that the simplifier has inserted.
pub(super) type ValueTable = HashTable<ValueEntry>;

#[derive(Clone, Copy)]
pub(super) struct ValueEntry {
    hash: u32,
    id: Id,
    block: BlockIx,
}

impl FoldingBuilder<'_> {
    /// An equal value that is available here, or else the instruction, which is then remembered.
    #[inline]
    pub fn find_or_insert_value(&mut self, id: Id, effect: Effect) -> Id {
        if !self.steps.contains(Steps::NUMBER) {
            return id;
        }
        let module = &*self.module;
        let (op, ty, words) = (module.op(id), module.ty(id), module.words(id));
        let mix = |hash: u64, &word: &u32| (hash.rotate_left(32) ^ u64::from(word)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = (words.iter().fold(mix(op.0.into(), &ty.0), mix) >> 32) as u32;
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let equal = |old: &ValueEntry| {
            old.hash == hash
                && module.op(old.id) == op
                && module.ty(old.id) == ty
                && module.words(old.id).iter().eq(words)
                && module.same_decorations(old.id, id)
                // It may only be stored, so it could not pass through a phi if a loop around it were unrolled.
                && !(op == Op::FConvert && module.is_decorated(id, Decoration::FPRoundingMode))
        };
        let new = ValueEntry { hash, id, block: self.block };
        let entry = self.numbering.entry(spread(hash), equal, |old| spread(old.hash)).or_insert(new).into_mut();
        if entry.block == self.block
            || effect != Effect::Pinned && self.dominator_tree.dominates(entry.block, self.block)
        {
            return entry.id;
        }
        let (hoisting, blocks) = (&mut self.hoisting, [entry.block, self.block]);
        match (effect != Effect::Pinned)
            .then(|| hoisting.try_hoist(module, self.info, &self.dominator_tree, entry.id, blocks))
        {
            Some(Some(def_block)) => entry.block = def_block,
            _ => *entry = new,
        }
        entry.id
    }

    /// Hoists an instruction of an earlier block until it is available here, if that is profitable. Gives its new
    /// block.
    pub fn try_hoist(&mut self, id: Id, from: BlockIx) -> Option<BlockIx> {
        self.hoisting.try_hoist(self.module, self.info, &self.dominator_tree, id, [from, self.block])
    }
}
