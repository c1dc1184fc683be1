//! Cooperative matrices of subgroup scope.
//!
//! Element `e` of a matrix, in row-major order, is component `e / size` of lane `e % size` of a subgroup of `size`.

use spirula_grammar::{Op, Scope};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Number, Numbers, Operation, Primitive};

use super::values::{round_to_bfloat, widen_bfloat};
use super::{FLOAT, INT, Lowering, flatten_numbers};
use crate::abi::OUT_OF_BOUNDS;
use crate::code::{Access, Opcode, SubgroupOp, Words};
use crate::error::{Error, Result};

/// The bit of `SaturatingAccumulationKHR`. The bits below it mark A, B, C and the result as signed.
const SATURATING: u32 = 16;

impl<'a> Lowering<'a> {
    /// Declares the type `id`. Fails if the executor does not support it.
    pub(super) fn declare_cooperative_matrix(&mut self, id: Id) -> Result<()> {
        let [element, scope, rows, columns] = [0, 1, 2, 3].map(|index| self.module.arg(id, index));
        let size = [self.get_constant(rows)?, self.get_constant(columns)?];
        let length = size[0].saturating_mul(size[1]).div_ceil(self.options.subgroup_size);
        let is_supported = self.get_scalar_type(element)?.0.bits() <= 32 && self.get_word_count(element) == 1;
        if !is_supported || Scope(self.get_constant(scope)?) != Scope::Subgroup || !(1..=255).contains(&length) {
            return Err(self.make_invalid_error());
        }
        self.interface.types.declare_cooperative_matrix(id, element, size, length);
        Ok(())
    }

    fn get_matrix_size(&self, ty: Id) -> Result<[u32; 2]> {
        self.check_supported(ty)?;
        self.types().get(ty).cooperative_size.ok_or_else(|| self.make_invalid_error())
    }

    /// The words of an instruction whose result is a cooperative matrix.
    pub(super) fn lower_matrix_value(&mut self, id: Id, op: Op, args: &[Id]) -> Result<Words> {
        let ty = self.module.ty(id);
        let op = match op {
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => {
                return self.lower_composite(ty, Op::CompositeConstructReplicateEXT, args);
            }
            Op::CooperativeMatrixMulAddKHR => return self.lower_matrix_product(id),
            Op::MatrixTimesScalar if self.get_scalar_type(ty)?.0.is_int() && !self.types().get(ty).is_bfloat => {
                Op::IMul
            }
            Op::MatrixTimesScalar => Op::FMul,
            op if (Op::ConvertFToU..=Op::SMod).contains(&op) => op,
            op => return Err(Error::Unsupported(format!("{op} on a cooperative matrix"))),
        };
        let operands = args.iter().map(|&arg| self.get_numbers(arg)).collect::<Result<Vec<_>>>()?;
        let mut words = Words::new();
        for index in 0..self.get_word_count(ty) {
            let scalars = operands.iter().map(|numbers| Numbers::from([numbers[index % numbers.len()]])).collect();
            words.extend(flatten_numbers(self.expand_operation(Operation::Core(op), (ty, 1), args, scalars)?));
        }
        Ok(words)
    }

    fn lower_matrix_product(&mut self, id: Id) -> Result<Words> {
        let (module, ty, flags) = (self.module, self.module.ty(id), self.module.word(id, 3));
        let operands = [0, 1, 2].map(|index| module.arg(id, index));
        let ([m, n], [_, k]) = (self.get_matrix_size(ty)?, self.get_matrix_size(module.ty(operands[0]))?);
        let (kind, is_bfloat) = (self.get_scalar_type(ty)?.0, self.types().get(ty).is_bfloat);
        if flags & SATURATING != 0 {
            return Err(Error::Unsupported("saturating accumulation of cooperative matrices".into()));
        }
        self.properties.uses_subgroups = true;
        let constants = [m, n, k, u32::from(kind.is_float() || is_bfloat), self.options.subgroup_size];
        let mut args = flatten_numbers(constants.map(|bits| self.int(bits)));
        for ((operand, size), index) in operands.into_iter().zip([[m, k], [k, n], [m, n]]).zip(0..) {
            if self.get_matrix_size(module.ty(operand))? != size {
                return Err(self.make_invalid_error());
            }
            let is_bfloat = self.types().get(module.ty(operand)).is_bfloat;
            let widen = |number: Number<'a>| {
                if is_bfloat { widen_bfloat(number) } else { number.widen(flags >> index & 1 != 0) }
            };
            args.extend(flatten_numbers(self.get_numbers(operand)?.into_iter().map(widen)));
        }
        let count = self.get_word_count(ty) as u32;
        let first = self.code.emit(Opcode::Subgroup(SubgroupOp::MatrixMultiply), &args, count);
        Ok(flatten_numbers((first..first + count).map(|word| match kind {
            _ if is_bfloat => round_to_bfloat(self.wrap_word(FLOAT, word)),
            Kind::Float(_) => self.wrap_word(FLOAT, word).narrow(kind),
            _ => self.wrap_word(INT, word).narrow(kind),
        })))
    }

    /// Lowers `OpCooperativeMatrixLoadKHR` or `OpCooperativeMatrixStoreKHR`.
    pub(super) fn lower_matrix_access(&mut self, id: Id) -> Result<()> {
        let (module, is_store) = (self.module, self.module.op(id) == Op::CooperativeMatrixStoreKHR);
        let [layout, stride] = [1, 2].map(|index| module.arg(id, index + usize::from(is_store)));
        let ty = module.ty(if is_store { module.arg(id, 1) } else { id });
        let ([rows, columns], layout) = (self.get_matrix_size(ty)?, self.get_constant(layout)?);
        let pointer = self.get_typed_pointer(module.arg(id, 0), module.arg(ty, 0))?;
        let [bytes, unit] = [self.get_scalar_type(ty)?, self.get_scalar_type(pointer.layout.ty)?]
            .map(|scalar| (scalar.0.bits() / 8).max(1));
        if layout > 1 || stride.is_none() || !pointer.layout.explicit && unit < bytes {
            return Err(Error::Unsupported("this memory layout of a cooperative matrix".into()));
        }
        let stride = self.get_index(stride, false)? * self.int(unit * module.lanes(pointer.layout.ty));
        let ([base, region], own) = (self.materialize(pointer)?, self.load_subgroup_lane());
        // Without an explicit layout, a narrow scalar takes a whole word.
        let is_padded = !pointer.layout.explicit && unit < 4;
        let access = Access { offset: 0, bytes: if is_padded && unit == bytes { 4 } else { bytes as u8 } };
        let mut words = if is_store { self.get_words(module.arg(id, 1))? } else { Words::new() };
        if is_store && rows * columns % self.options.subgroup_size != 0 {
            return Err(Error::Unsupported(
                "a store of a cooperative matrix whose size is no multiple of the subgroup size".into(),
            ));
        } else if is_store && pointer.class != spirula_grammar::StorageClass::Workgroup {
            self.record_write(pointer.table);
        }
        for index in 0..self.get_word_count(ty) {
            let element = (own + self.int(index as u32 * self.options.subgroup_size))
                .binary(Primitive::UMin, self.int(rows * columns - 1));
            let (row, column) = (element / self.int(columns), element.binary(Primitive::URem, self.int(columns)));
            let (major, minor) = if layout == 0 { (row, column) } else { (column, row) };
            let mut offset = major * stride + minor * self.int(bytes);
            if is_padded {
                offset = offset / self.int(unit) * self.int(4) + (offset & self.int(unit - 1));
            }
            let address = self.emit_index(base, offset.words[0], 1, OUT_OF_BOUNDS);
            if is_store {
                self.code.emit(Opcode::Store(access), &[address, region, words[index]], 0);
            } else {
                words.push(self.code.emit(Opcode::Load(access), &[address, region], 1));
            }
        }
        if is_store { Ok(()) } else { self.define(id, &words) }
    }
}
