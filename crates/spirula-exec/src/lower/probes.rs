//! The probes that a checked run needs after an instruction: for traces, recorded operands and descriptor uniformity.

use spirula_grammar::{Class, Decoration, Op, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::Kind;

use super::{Lowering, Value};
use crate::code::{CONSTANT, Opcode, Probe, Word};
use crate::error::Result;

/// The most words of a value that a trace shows.
const MAX_TRACED_WORDS: usize = 64;

impl Lowering<'_> {
    fn emit_probe(&self, probe: Probe, words: &[Word]) {
        self.code.emit(Opcode::Probe(probe), words, 0);
    }

    /// Emits the probes of `id`, which has just been lowered.
    pub(super) fn emit_probes(&mut self, id: Id) -> Result<()> {
        if !self.options.check {
            return Ok(());
        }
        let (module, op) = (self.module, self.module.op(id));
        self.probe_descriptor(id)?;
        let value = if op == Op::Store { module.arg(id, 1) } else { id };
        let ty = self.types().get(module.ty(value));
        let (kind, is_small) =
            (ty.scalar.map(|scalar| scalar.0), (1..=MAX_TRACED_WORDS).contains(&(ty.words as usize)));
        let is_data = is_small && ty.descriptors == 0 && !module.is_pointer(module.ty(value));
        if self.options.trace.is_some() && is_data && !matches!(self.values[value], Value::None) {
            let words = self.get_words(value)?;
            self.emit_probe(Probe::Trace, &words);
        }
        let is_arithmetic = op.info().is_some_and(|info| info.class() == Class::Arithmetic) && op != Op::FNegate;
        if self.options.record_arithmetic && is_arithmetic && kind == Some(Kind::Float(32)) {
            let has_no_contraction = module.is_decorated(id, Decoration::NoContraction);
            self.get_words(id)?
                .iter()
                .for_each(|&word| self.emit_probe(Probe::Arithmetic { has_no_contraction }, &[word]));
        }
        if self.options.record_operands && (op == Op::Switch || (Op::IEqual..=Op::FUnordGreaterThanEqual).contains(&op))
        {
            let left = self.get_numbers(module.arg(id, 0))?;
            let right = match op {
                Op::Switch => module.cases(id).take(32).map(|case| left[0].int(case.0 as i64)).collect(),
                _ => self.get_numbers(module.arg(id, 1))?,
            };
            for ((a, b), ordinal) in left.iter().cycle().zip(&right).zip(0..).filter(|pair| pair.0.0.kind.bits() == 32)
            {
                if a.words[0] < CONSTANT || b.words[0] < CONSTANT {
                    self.emit_probe(
                        Probe::Comparison { is_float: a.kind.is_float(), ordinal },
                        &[a.words[0], b.words[0]],
                    );
                }
            }
        }
        Ok(())
    }

    /// Checks the descriptor that `id` accesses, unless the operand has `NonUniform` as Vulkan requires.
    fn probe_descriptor(&mut self, id: Id) -> Result<()> {
        let (module, operand) = (self.module, self.module.arg(id, 0));
        let is_access = matches!(module.op(id), Op::Load | Op::Store)
            || module.op(id).info().is_some_and(|info| info.class() == Class::Atomic);
        let regions = match module.storage_class(module.ty(operand)) {
            _ if module.op(id) != Op::ImageTexelPointer && module.image_inst(id).is_some() => {
                self.get_words(operand)?
            }
            Some(StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::Image) if is_access => {
                [self.get_pointer(operand)?.region].into()
            }
            _ => return Ok(()),
        };
        if !module.is_decorated(operand, Decoration::NonUniform) {
            regions
                .iter()
                .filter(|&&word| word < CONSTANT)
                .for_each(|&word| self.emit_probe(Probe::Descriptor, &[word]));
        }
        Ok(())
    }

    /// Tells the race detector of a fence, if the constant `semantics` has one of the bits of `orders`.
    pub(super) fn emit_fence_probe(&mut self, scope: Id, semantics: Id, orders: u32) -> Result<()> {
        use spirula_grammar::Scope;
        if self.options.check && self.get_constant(semantics).is_ok_and(|bits| bits & orders != 0) {
            let is_device_scope =
                matches!(Scope(self.get_constant(scope)?), Scope::Device | Scope::QueueFamily | Scope::CrossDevice);
            self.emit_probe(Probe::Fence { is_device_scope }, &[]);
        }
        Ok(())
    }
}
