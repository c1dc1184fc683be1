//! Which operand words of an instruction are ids.
//!
//! The instruction has a bit for each of its first 16 words. The bits for each further 16 are one word of the pool,
//! after the operands. They are set when the instruction is made: by its opcode if that decides, else by the grammar.

use spirula_grammar::{Context, DecodeError, ExtSet, Op, decode};

use crate::module::Inst;
use crate::{Id, Module};

/// How many operand words one mask describes.
pub(crate) const MASK_BITS: usize = 16;

/// The bits of the ids among `len` words, given those of the literals.
#[inline(always)]
pub(crate) fn id_mask(literals: u16, len: usize) -> u16 {
    !literals & ((1u32 << len.min(MASK_BITS)) - 1) as u16
}

/// Whether all arguments of the set's instructions are ids.
#[inline(always)]
pub(crate) fn takes_only_ids(set: ExtSet) -> bool {
    set == ExtSet::Glsl || set.is_non_semantic()
}

impl Inst {
    /// How many words of the pool it takes.
    #[inline]
    pub(crate) fn extent(&self) -> usize {
        self.len as usize + (self.len as usize).saturating_sub(1) / MASK_BITS
    }
}

impl Module {
    /// Whether the operand word at `index`, which must exist, is an id.
    #[inline]
    pub fn is_id(&self, id: Id, index: usize) -> bool {
        let inst = self.inst(id);
        let mask = match index / MASK_BITS {
            0 => inst.ids.into(),
            further => self.pool[inst.start as usize + inst.len as usize + further - 1],
        };
        mask >> (index % MASK_BITS) & 1 != 0
    }

    /// The operands that are ids, in order. The result type is not among them.
    #[inline]
    pub fn ids(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        let mut slots = IdSlots::of(self.inst(id));
        std::iter::from_fn(move || slots.next(&self.pool).map(|slot| Id(self.pool[slot])))
    }

    /// Replaces each id operand by `map` of it.
    #[inline(always)]
    pub fn map_ids(&mut self, id: Id, mut map: impl FnMut(&Module, Id) -> Id) {
        self.resolved_pool_length = None;
        let mut slots = IdSlots::of(self.inst(id));
        while let Some(slot) = slots.next(&self.pool) {
            self.pool[slot] = map(self, Id(self.pool[slot])).0;
        }
    }

    /// What [`decode`] needs to know to walk this instruction's operands.
    pub fn decode_context(&self, id: Id) -> Context {
        let (mut literal_words, mut ext_set) = (1, None);
        let words_of = |ty: Id| self.scalar_width(ty).map_or(1, |bits| bits.div_ceil(32).max(1) as usize);
        match self.op(id) {
            Op::Constant | Op::SpecConstant => literal_words = words_of(self.ty(id)),
            Op::Switch => literal_words = words_of(self.ty(self.resolve(self.arg(id, 0)))),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => ext_set = self.ext_set(self.arg(id, 0)),
            _ => {}
        }
        Context { literal_words, ext_set }
    }

    /// Which words are literals, if that takes no walk of the grammar. The top bit stands for all later words too.
    #[inline(always)]
    pub(crate) fn literal_mask(&self, op: Op, words: &[u32]) -> Option<u16> {
        op.info()?.literal_mask().or_else(|| match (op, words) {
            (Op::Load, [_]) | (Op::Store, [_, _]) => Some(0),
            (Op::SelectionMerge, [_, _]) => Some(0b10),
            (Op::LoopMerge, [_, _, _]) => Some(0b100),
            (Op::ExtInst, &[set, _, ..]) => {
                self.get_used_ext_set(Id(set)).filter(|&set| takes_only_ids(set)).map(|_| 0b10)
            }
            _ => None,
        })
    }

    /// Records which operands are ids, given a [`literal_mask`](Self::literal_mask) or else by the grammar. The
    /// operands must be the last words of the pool.
    #[inline(always)]
    pub(crate) fn classify(&mut self, id: Id, literals: Option<u16>) -> Result<(), DecodeError> {
        let Some(literals) = literals else { return self.classify_by_grammar(id) };
        let inst = &mut self.insts[id.index()];
        let len = inst.len as usize;
        inst.ids = id_mask(literals, len);
        if len > MASK_BITS {
            self.append_masks(len, (literals as i16 >> 15) as u16);
        }
        Ok(())
    }

    #[inline(never)]
    fn append_masks(&mut self, len: usize, literals: u16) {
        self.pool.extend(
            (1..len.div_ceil(MASK_BITS)).map(|position| u32::from(id_mask(literals, len - position * MASK_BITS))),
        );
    }

    fn classify_by_grammar(&mut self, id: Id) -> Result<(), DecodeError> {
        let count = self.words(id).len().div_ceil(MASK_BITS).max(1);
        let mut masks: smallvec::SmallVec<u32, 2> = smallvec::SmallVec::new();
        masks.resize(count, 0);
        let result = decode(self.op(id), self.words(id), self.decode_context(id), |operand| {
            if operand.kind.is_id() {
                masks[operand.start / MASK_BITS] |= 1 << (operand.start % MASK_BITS);
            }
        });
        self.insts[id.index()].ids = masks[0] as u16;
        self.pool.extend(masks[1..].iter().copied());
        result
    }
}

/// Walks the positions in the pool of an instruction's id operands.
pub(crate) struct IdSlots {
    /// The position that the current mask starts at, and its bits that are still to be given.
    base: usize,
    bits: u32,
    /// The position of the first operand, and the one after the last.
    start: usize,
    end: usize,
}

impl IdSlots {
    #[inline(always)]
    pub(crate) fn of(inst: &Inst) -> IdSlots {
        let start = inst.start as usize;
        IdSlots { base: start, bits: inst.ids.into(), start, end: start + inst.len as usize }
    }

    #[inline(always)]
    pub(crate) fn next(&mut self, pool: &[u32]) -> Option<usize> {
        while self.bits == 0 {
            if self.base + MASK_BITS >= self.end {
                return None;
            }
            std::hint::cold_path();
            self.bits = pool[self.end + (self.base - self.start) / MASK_BITS];
            self.base += MASK_BITS;
        }
        let position = self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(self.base + position)
    }
}
