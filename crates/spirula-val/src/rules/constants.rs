//! Constants, specialization constants and undefined values.

use crate::prelude::*;

const FAMILY: RuleFamily = RuleFamily::Constants;

impl Validator<'_> {
    pub fn constant(&self, i: &Inst) -> Check {
        let ty = self.ty(i.ty);
        match i.op {
            Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                self.expect_operand_type(i, RESULT, BOOL)?;
            }
            Op::Constant | Op::SpecConstant => {
                self.expect_operand_type(i, RESULT, NUMBER)?;
                ensure!(i.args.len() == ty.width.div_ceil(32) as usize, "the value must be as wide as its type");
                self.literal_extended(ty, i.args.last().copied().unwrap_or(0))?;
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.constant_composite(i)?,
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.constant_constituents(i)?;
                self.replicate(i)?;
            }
            Op::ConstantSampler => drop(self.expect_type_opcode(i, RESULT, Op::TypeSampler)?),
            Op::ConstantNull => ensure!(!ty.holds(holds::NO_NULL), "{} has no null value", IdOperand(i.ty)),
            Op::SpecConstantOp => self.spec_constant_op(i)?,
            Op::ConstantSizeOfEXT => {
                ensure!(ty.is(I32) || ty.is(INT.bits(64)), "the result must be a 32-bit or 64-bit integer");
                let of = self.ty(i.arg(0));
                let descriptor = of.leaf == of.id && !of.is_struct() && of.holds(holds::DESCRIPTOR);
                ensure!(descriptor, "{} must be a descriptor type", IdOperand(i.arg(0)));
            }
            Op::ConstantDataKHR | Op::SpecConstantDataKHR => {
                let element = self.ty(ty.inner);
                ensure!(ty.op == Op::TypeArray && element.is(INT), "the result must be an array of integers");
                let words = (u64::from(ty.count) * u64::from(element.width)).div_ceil(32);
                ensure!(ty.count == 0 || words == i.args.len() as u64, "the array takes {words} words of data");
                return Ok(());
            }
            Op::ConstantFunctionPointerINTEL => {
                let function = self.def(i.arg(0));
                ensure!(function.op == Op::Function, "{} must be a function", IdOperand(function.id));
                ensure!(ty.is_pointer() && ty.inner == function.arg(1), "the result must point to the function's type");
            }
            _ => {}
        }
        ensure!(ty.marks & mark::LIMITED == 0, "the declared capabilities allow no constants of 8 or 16 bits");
        Ok(())
    }

    /// Checks that the unused bits of a literal's last word extend it.
    pub fn literal_extended(&self, ty: &Ty, word: u32) -> Check {
        let unused = ty.width.wrapping_neg() % 32;
        let shifted = word << unused;
        let extended =
            if ty.scalar == scalar::SIGNED { ((shifted as i32) >> unused) as u32 } else { shifted >> unused };
        ensure!(
            word == extended,
            category = Value,
            "a literal's high bits must be zero, or its sign if the type is signed"
        );
        Ok(())
    }

    fn constant_constituents(&self, i: &Inst) -> Check {
        let specializable = matches!(i.op, Op::SpecConstantComposite | Op::SpecConstantCompositeReplicateEXT);
        for &part in i.args {
            let op = self.def(part).op;
            ensure!(
                self.is_constant(part) || matches!(op, Op::Undef | Op::PoisonKHR),
                "{} must be a constant",
                IdOperand(part)
            );
            ensure!(
                specializable || self.slot(part).marks & mark::SPECIALIZED == 0,
                "{} is a specialization constant, so its composite must be one too",
                IdOperand(part)
            );
        }
        Ok(())
    }

    fn constant_composite(&self, i: &Inst) -> Check {
        self.constant_constituents(i)?;
        let ty = self.ty(i.ty);
        if ty.op == Op::TypeTensorARM {
            return self.tensor_constant(i);
        }
        self.constituents(i, ty)
    }

    fn spec_constant_op(&self, i: &Inst) -> Check {
        let op = Op(i.arg(0) as u16);
        match op {
            Op::QuantizeToF16 => self.needs(Capability::Shader, "a specialized OpQuantizeToF16")?,
            Op::UConvert => ensure!(
                self.since(4) || self.has(Capability::Kernel) || self.has_extension("SPV_AMD_gpu_shader_int16"),
                "a specialized OpUConvert needs SPIR-V 1.4 or the Kernel capability"
            ),
            Op::ConvertFToS
            | Op::ConvertSToF
            | Op::ConvertFToU
            | Op::ConvertUToF
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr
            | Op::GenericCastToPtr
            | Op::PtrCastToGeneric
            | Op::Bitcast
            | Op::FNegate
            | Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FRem
            | Op::FMod
            | Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                ensure!(self.has(Capability::Kernel), "a specialized {op} needs the Kernel capability");
            }
            _ => {}
        }
        self.operation(&Inst { op, args: i.from(1), ..*i })
    }

    pub fn undef(&self, i: &Inst) -> Check {
        let ty = self.ty(i.ty);
        ensure!(!ty.is_void(), "an undefined value cannot be void");
        ensure!(ty.marks & mark::LIMITED == 0, "the declared capabilities allow no undefined values of 8 or 16 bits");
        Ok(())
    }
}
