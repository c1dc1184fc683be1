//! The tensor layouts and views of `SPV_NV_tensor_addressing`, and the tensors of `SPV_ARM_tensors`.

use crate::prelude::*;
use spirula_grammar::TensorAddressingOperands as T;

const FAMILY: RuleFamily = RuleFamily::Tensors;

impl Validator<'_> {
    pub fn tensor_addressing_type(&self, i: &Inst) -> Check {
        self.expect_constant_operand(i, 0, I32)?;
        let rank = self.int(i.arg(0));
        ensure!(rank.is_none_or(|rank| (1..=5).contains(&rank)), "a tensor has from 1 to 5 dimensions");
        if i.op == Op::TypeTensorLayoutNV {
            ensure!(self.int(i.arg(1)).is_none_or(|mode| mode <= 4), "{} is not a clamp mode", IdOperand(i.arg(1)));
            return self.expect_constant_operand(i, 1, I32);
        }
        self.expect_constant_operand(i, 1, BOOL)?;
        (2..i.args.len()).try_for_each(|n| self.expect_constant_operand(i, n, I32))?;
        let order: Option<Vec<_>> = i.from(2).iter().map(|&dimension| self.int(dimension)).collect();
        if let (Some(rank), Some(mut order)) = (rank, order) {
            order.sort_unstable();
            ensure!(order.into_iter().eq(0..rank), "the view must list each dimension once");
        }
        Ok(())
    }

    pub fn tensor_addressing(&self, i: &Inst) -> Check {
        let view = matches!(
            i.op,
            Op::CreateTensorViewNV | Op::TensorViewSetDimensionNV | Op::TensorViewSetStrideNV | Op::TensorViewSetClipNV
        );
        let ty =
            self.expect_type_opcode(i, RESULT, if view { Op::TypeTensorViewNV } else { Op::TypeTensorLayoutNV })?;
        let rank = self.int(self.def(ty.id).arg(0));
        let count = match i.op {
            Op::CreateTensorLayoutNV | Op::CreateTensorViewNV => return Ok(()),
            Op::TensorLayoutSetClampValueNV | Op::TensorViewSetClipNV => None,
            Op::TensorLayoutSliceNV => rank.map(|rank| rank.saturating_mul(2)),
            _ => rank,
        };
        ensure!(
            count.is_none_or(|count| count == i.from(1).len() as u64),
            "the operands do not fit the tensor's dimensions"
        );
        self.expect_same_type(i, 0, i.ty)?;
        (1..i.args.len()).try_for_each(|n| self.expect_operand_type(i, n, I32).map(drop))
    }

    pub fn tensor_transfer(&self, i: &Inst) -> Check {
        self.expect_type_opcode(i, 1, Op::TypeCooperativeMatrixKHR)?;
        self.expect_type_opcode(i, 2, Op::TypeTensorLayoutNV)?;
        if i.ty != 0 {
            self.expect_same_type(i, 1, i.ty)?;
        }
        let at = self.cooperative_access(i, 3, self.cooperative_pointer(i)?)?;
        let addressing = T(i.arg(at));
        if addressing.contains(T::TensorView) {
            self.expect_type_opcode(i, at + 1, Op::TypeTensorViewNV)?;
        }
        let decoder = at + 1 + usize::from(addressing.contains(T::TensorView));
        let component = self.ty(i.ty).component;
        if addressing.contains(T::DecodeFunc) {
            ensure!(self.check_decoder(i, decoder)?.id == component, "the decoding function must return a component");
        }
        if addressing.contains(T::DecodeVectorFunc) {
            ensure!(addressing.contains(T::DecodeFunc), "DecodeVectorFunc needs DecodeFunc");
            let vector = self.check_decoder(i, decoder + 1)?;
            ensure!(
                vector.is_vector() && vector.component == component && matches!(vector.count, 0 | 2 | 4 | 8),
                "DecodeVectorFunc must return a vector of 2, 4 or 8 components of the matrix"
            );
        }
        Ok(())
    }

    /// Checks the parameters of the decoding function at operand `n`, and returns its result type.
    fn check_decoder(&self, i: &Inst, n: usize) -> Check<&Ty> {
        let function = self.def(i.arg(n));
        ensure!(i.ty != 0, "a store has no decoding function");
        ensure!(function.op == Op::Function, "{} must be a function", IdOperand(function.id));
        let signature = self.def(function.arg(1));
        let block = self.ty(signature.arg(1));
        ensure!(
            block.is_pointer() && block.storage == StorageClass::PhysicalStorageBuffer,
            "the first parameter of a decoding function must be a PhysicalStorageBuffer pointer"
        );
        let rank = self.int(self.def(self.at(i, 2).id).arg(0)).unwrap_or(0) as u32;
        for coordinate in [2, 3].map(|index| self.ty(signature.arg(index))) {
            ensure!(
                coordinate.op == Op::TypeArray && self.ty(coordinate.inner).is(I32) && coordinate.may_count(rank),
                "the coordinates of a decoding function must be arrays with a 32-bit integer for each dimension"
            );
        }
        Ok(self.ty(function.ty))
    }

    pub fn tensor_type(&self, i: &Inst) -> Check {
        ensure!(self.ty(i.arg(0)).is(SCALAR), "the elements of a tensor must be scalars");
        let Some(rank) = i.get(1) else { return Ok(()) };
        self.expect_constant_operand(i, 1, INT)?;
        ensure!(self.int(rank) != Some(0), "the rank must be positive");
        let Some(shape) = i.get(2) else { return Ok(()) };
        ensure!(self.is_constant(shape), "the shape must be a constant");
        self.per_dimension(i, 2, rank)?;
        ensure!(self.def(shape).args.iter().all(|&size| self.int(size) != Some(0)), "each size must be positive");
        Ok(())
    }

    fn per_dimension(&self, i: &Inst, n: usize, rank: u32) -> Check {
        let array = self.expect_type_opcode(i, n, Op::TypeArray)?;
        let fits = self.ty(array.inner).is(INT) && array.may_count(self.int(rank).unwrap_or(0) as u32);
        self.require(fits, i, n, format_args!("be an array with an integer for each dimension"))
    }

    pub fn tensor_constant(&self, i: &Inst) -> Check {
        let tensor = self.def(i.ty);
        let outermost = self.int(self.def(tensor.arg(2)).arg(0));
        ensure!(tensor.args.len() > 2, "a constant tensor needs a shape");
        ensure!(
            outermost.is_none_or(|size| size == i.args.len() as u64),
            "the constituents do not fit the tensor's shape"
        );
        for n in 0..i.args.len() {
            let part = self.at(i, n);
            if self.int(tensor.arg(1)).is_some_and(|rank| rank > 1) {
                self.expect_type_opcode(i, n, Op::TypeTensorARM)?;
            }
            let element =
                if self.int(tensor.arg(1)) == Some(1) || part.op != Op::TypeTensorARM { part.id } else { part.inner };
            ensure!(element == tensor.arg(0), "{} must be made of the tensor's elements", IdOperand(i.arg(n)));
        }
        Ok(())
    }

    pub fn tensor_access(&self, i: &Inst) -> Check {
        let tensor = self.def(self.expect_type_opcode(i, 0, Op::TypeTensorARM)?.id);
        ensure!(tensor.args.len() > 1, "the tensor needs a rank");
        if i.op == Op::TensorQuerySizeARM {
            self.expect_operand_type(i, RESULT, INT)?;
            let within =
                self.int(i.arg(1)).zip(self.int(tensor.arg(1))).is_none_or(|(dimension, rank)| dimension < rank);
            ensure!(within, "the tensor has no such dimension");
            return self.expect_constant_operand(i, 1, INT);
        }
        let data = self.at(i, if i.op == Op::TensorWriteARM { 2 } else { RESULT });
        let element = if data.op == Op::TypeArray { data.inner } else { data.id };
        ensure!(element == tensor.arg(0), "the data must be an element of the tensor, or an array of them");
        self.per_dimension(i, 1, tensor.arg(1))?;
        self.check_tensor_operands(i, tensor.arg(0))
    }

    fn check_tensor_operands(&self, i: &Inst, element_type: u32) -> Check {
        use spirula_grammar::TensorOperands as O;
        let is_write = i.op == Op::TensorWriteARM;
        let at = 2 + usize::from(is_write);
        let mask = O(i.arg(at));
        let excluded = mask
            & if is_write { O::OutOfBoundsValueARM | O::MakeElementVisibleARM } else { O::MakeElementAvailableARM };
        ensure!(excluded.0 == 0, "{excluded} does not apply to {}", i.op);
        let scoped = mask & (O::MakeElementAvailableARM | O::MakeElementVisibleARM);
        ensure!(scoped.0 == 0 || mask.contains(O::NonPrivateElementARM), "{scoped} needs NonPrivateElementARM");
        if mask.contains(O::OutOfBoundsValueARM) { self.expect_same_type(i, at + 1, element_type) } else { Ok(()) }
    }
}
