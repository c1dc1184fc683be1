//! A cap on the work and the memory that one run of the optimizer spends beyond what is linear in its input.
//!
//! The growth limit counts instructions of code. This counts about the words that are written, so it also sees long
//! instructions, decorations, debug information, phis and copies that fold away. Real shaders use a small part of it.

use spirula_ir::{Block, Module};

use crate::Options;

/// What an instruction costs besides its operands.
pub const INSTRUCTION_COST: usize = 4;

/// The remaining fuel.
pub struct Fuel(usize);

impl Fuel {
    pub fn new(module: &Module, options: &Options) -> Fuel {
        let instructions = options.max_growth.max(Options::default().max_growth).saturating_add(module.id_count());
        Fuel(instructions.saturating_mul(4 * INSTRUCTION_COST))
    }

    pub fn remaining(&self) -> usize {
        self.0
    }

    /// Consumes `cost`, if enough fuel remains.
    pub fn try_consume(&mut self, cost: usize) -> bool {
        self.0.checked_sub(cost).map(|left| self.0 = left).is_some()
    }

    /// Takes the cost of `copies` copies of `blocks`, if enough fuel remains.
    pub fn try_consume_for_copies(&mut self, module: &Module, blocks: &[Block], copies: usize) -> bool {
        let weight = |id| INSTRUCTION_COST + module.words(id).len();
        let with_notes =
            |id| weight(id) + if module.has_annotations(id) { module.annotations_of(id).map(weight).sum() } else { 0 };
        self.try_consume(blocks.iter().flat_map(Block::insts).map(with_notes).sum::<usize>().saturating_mul(copies))
    }
}
