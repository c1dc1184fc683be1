//! All of an instruction in one lookup, for walks that look at every instruction once.

use spirula_grammar::Op;

use crate::{Id, Module};

/// An instruction's parts.
#[derive(Clone, Copy, Debug)]
pub struct InstParts<'m> {
    /// The opcode.
    pub op: Op,
    /// The result type, or [`Id::NONE`].
    pub ty: Id,
    /// The operand words.
    pub words: &'m [u32],
    /// A bit for each operand word that is an id; `None` if there are too many, and [`Module::ids`] must tell.
    pub id_bits: Option<u32>,
}

impl Module {
    /// The parts of an instruction.
    #[inline]
    pub fn get_parts(&self, id: Id) -> InstParts<'_> {
        let inst = self.inst(id);
        let id_bits = (inst.len <= u16::BITS).then_some(inst.ids.into());
        InstParts { op: inst.op, ty: inst.ty, words: self.words(id), id_bits }
    }
}
