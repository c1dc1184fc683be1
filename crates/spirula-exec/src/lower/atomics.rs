//! Atomic instructions and barriers.

use spirula_grammar::{Op, Scope, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Primitive};

use super::Lowering;
use crate::code::{Atomic, AtomicUpdate, Opcode, ZERO};
use crate::error::{Error, Result};
use crate::types::count_words;

/// The memory semantics that acquire, and those that release.
const ACQUIRING: u32 = 0x2 | 0x8 | 0x10;
const RELEASING: u32 = 0x4 | 0x8 | 0x10;

impl Lowering<'_> {
    pub(super) fn lower_atomic(&mut self, id: Id) -> Result<()> {
        use Primitive as P;
        let (module, op) = (self.module, self.module.op(id));
        let operand =
            module.arg(id, if matches!(op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) { 4 } else { 3 });
        let ty = module.ty(id).some().unwrap_or(module.ty(operand));
        let (pointer, kind) = (self.get_typed_pointer(module.arg(id, 0), ty)?, self.get_scalar_type(ty)?.0);
        if self.get_word_count(ty) != count_words(kind) as usize {
            return Err(Error::Unsupported("an atomic operation on a vector".into()));
        }
        let zero = self.group_words(&[ZERO; 2], kind)[0];
        let mut value = if operand.is_some() { self.get_number(operand)? } else { zero.int(1) };
        let mut comparand = zero;
        if matches!(op, Op::AtomicISub | Op::AtomicIDecrement) {
            value = -value;
        }
        let update = match op {
            Op::AtomicLoad => AtomicUpdate::Keep,
            Op::AtomicStore | Op::AtomicExchange => AtomicUpdate::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                comparand = self.get_number(module.arg(id, 5))?;
                AtomicUpdate::CompareExchange
            }
            Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                AtomicUpdate::Combine(P::Add)
            }
            Op::AtomicSMin => AtomicUpdate::Combine(P::SMin),
            Op::AtomicSMax => AtomicUpdate::Combine(P::SMax),
            Op::AtomicUMin => AtomicUpdate::Combine(P::UMin),
            Op::AtomicUMax => AtomicUpdate::Combine(P::UMax),
            Op::AtomicAnd => AtomicUpdate::Combine(P::And),
            Op::AtomicOr => AtomicUpdate::Combine(P::Or),
            Op::AtomicXor => AtomicUpdate::Combine(P::Xor),
            Op::AtomicFAddEXT => AtomicUpdate::Combine(P::FAdd),
            Op::AtomicFMinEXT => AtomicUpdate::Combine(P::FMin),
            Op::AtomicFMaxEXT => AtomicUpdate::Combine(P::FMax),
            _ => return Err(Error::Unsupported(op.to_string())),
        };
        if !matches!(kind, Kind::Int(32 | 64) | Kind::Float(_)) {
            return Err(Error::Unsupported("an atomic operation on a narrow integer".into()));
        }
        if !matches!(pointer.class, StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT) {
            self.properties.may_wait |=
                matches!(update, AtomicUpdate::Keep | AtomicUpdate::CompareExchange | AtomicUpdate::Exchange)
                    || self.code.get_constant(value.words[0]) == Some(0);
            if update != AtomicUpdate::Keep {
                self.record_write(pointer.table);
            }
        }
        let atomic = Atomic { update, bytes: (kind.bits() / 8) as u8, texel: pointer.class == StorageClass::Image };
        let args = [self.materialize(pointer)?, value.words, comparand.words];
        self.emit_fence_probe(module.arg(id, 1), module.arg(id, 2), RELEASING)?;
        let old = self.code.emit(Opcode::Atomic(atomic), args.as_flattened(), 2);
        self.emit_fence_probe(module.arg(id, 1), module.arg(id, 2), ACQUIRING)?;
        if op == Op::AtomicStore { Ok(()) } else { self.define(id, &[old, old + 1][..count_words(kind) as usize]) }
    }

    pub(super) fn lower_barrier(&mut self, id: Id) -> Result<()> {
        let control = self.module.op(id) == Op::ControlBarrier;
        let [scope, semantics] = [0, 1].map(|index| self.module.arg(id, index + usize::from(control)));
        self.emit_fence_probe(scope, semantics, ACQUIRING | RELEASING)?;
        if control && self.options.check {
            let whole_workgroup = Scope(self.get_constant(self.module.arg(id, 0))?) != Scope::Subgroup;
            self.code.emit(Opcode::Barrier { whole_workgroup }, &[], 0);
        }
        if matches!(Scope(self.get_constant(scope)?), Scope::Device | Scope::QueueFamily) {
            self.code.emit(Opcode::Fence, &[], 0);
        }
        Ok(())
    }
}
