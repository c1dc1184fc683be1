//! Conversions between numbers, between pointers, and between the two.

use crate::prelude::*;
use StorageClass as S;
use spirula_grammar::FPEncoding;

const FAMILY: RuleFamily = RuleFamily::Conversions;

impl Validator<'_> {
    pub fn numeric_conversion(&self, i: &Inst) -> Check {
        let (to, from) = match i.op {
            Op::ConvertFToU => (UINTS, FLOATS),
            Op::ConvertFToS => (INTS, FLOATS),
            Op::ConvertSToF | Op::ConvertUToF => (FLOATS, INTS),
            Op::UConvert => (UINTS, INTS),
            Op::FConvert => (FLOATS, FLOATS),
            _ => (INTS, INTS),
        };
        let result = self.expect_operand_type(i, RESULT, to.or_cooperative())?;
        let input = self.expect_component_count(i, 0, from.or_cooperative(), result)?;
        let changes = match i.op {
            Op::UConvert | Op::SConvert => input.width != result.width,
            Op::FConvert => input.component != result.component,
            _ => true,
        };
        ensure!(changes, "the conversion must change the width of the components");
        if (result.marks | input.marks) & (mark::LIMITED | mark::ENCODED) != 0 {
            return self.check_narrow_conversion(i, result, input);
        }
        Ok(())
    }

    /// Checks a conversion of types that have an encoding, or that the capabilities allow only in memory.
    fn check_narrow_conversion(&self, i: &Inst, result: &Ty, input: &Ty) -> Check {
        let is_width_only = matches!(i.op, Op::UConvert | Op::SConvert | Op::FConvert);
        ensure!(
            is_width_only || (result.marks | input.marks) & mark::LIMITED == 0,
            "the declared capabilities let 8-bit and 16-bit types only be stored, copied or converted in width"
        );
        let is_microscaling = |ty: &Ty| {
            let component = self.def(ty.component);
            let encodings = FPEncoding::Float6E2M3EXT..=FPEncoding::MXInt8EXT;
            self.vulkan && component.op == Op::TypeFloat && encodings.contains(&FPEncoding(component.arg(1)))
        };
        if i.op == Op::FConvert {
            ensure!(
                !is_microscaling(result),
                vuid = "StandaloneSpirv-OpFConvert-12466",
                "OpFConvert cannot produce a microscaling type"
            );
        } else {
            ensure!(
                !is_microscaling(result) && !is_microscaling(input),
                vuid = "StandaloneSpirv-OpConvertFToU-12465",
                "{} cannot take or produce a microscaling type",
                i.op
            );
        }
        Ok(())
    }

    pub fn check_bitcast_extract(&self, i: &Inst) -> Check {
        let result = self.expect_operand_type(i, RESULT, NUMBERS)?;
        let base = self.expect_component_count(i, 0, NUMBERS, result)?;
        if self.vulkan {
            ensure!(
                result.is(FLOATS.bits(4)) || result.is(FLOATS.bits(6)),
                vuid = "StandaloneSpirv-Result-12468",
                "the result must have 4-bit or 6-bit float components"
            );
            ensure!(base.is(INTS), vuid = "StandaloneSpirv-Base-12469", "the base must have integer components");
        }
        self.require(base.width > result.width, i, 0, format_args!("have wider components than the result"))?;
        self.expect_operand_type(i, 1, INT).map(drop)
    }

    pub fn quantize(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, RESULT, FLOATS.bits(32))?;
        self.expect_operands_of_result_type(i, 0)
    }

    /// `OpConvertPtrToU` and `OpConvertUToPtr`.
    pub fn address_conversion(&self, i: &Inst) -> Check {
        let (pointer, integer, pattern) =
            if i.op == Op::ConvertPtrToU { (0, RESULT, UINTS) } else { (RESULT, 0, INTS) };
        let pointer = self.expect_operand_type(i, pointer, POINTER.or_vector())?;
        let integer = self.expect_component_count(i, integer, pattern, pointer)?;
        ensure!(self.addressing != AddressingModel::Logical, "a logical pointer has no address");
        if self.addressing == AddressingModel::PhysicalStorageBuffer64 {
            let storage = self.ty(pointer.component).storage;
            ensure!(storage == S::PhysicalStorageBuffer, "only a PhysicalStorageBuffer pointer has an address");
            ensure!(
                !self.vulkan || integer.width == 64,
                vuid = "StandaloneSpirv-PhysicalStorageBuffer64-04710",
                "an address takes 64 bits"
            );
        }
        Ok(())
    }

    /// The casts to and from `Generic` storage.
    pub fn generic_cast(&self, i: &Inst) -> Check {
        let (result, input) = (self.expect_operand_type(i, RESULT, POINTER)?, self.expect_operand_type(i, 0, POINTER)?);
        let (generic, specific) = if i.op == Op::PtrCastToGeneric { (result, input) } else { (input, result) };
        ensure!(generic.storage == S::Generic, "{} must point to Generic storage", IdOperand(generic.id));
        ensure!(
            matches!(specific.storage, S::Workgroup | S::CrossWorkgroup | S::Function | S::CodeSectionINTEL),
            "{} must point to Workgroup, CrossWorkgroup or Function storage",
            IdOperand(specific.id)
        );
        ensure!(
            i.get(1).is_none_or(|storage| storage == result.storage.0),
            "the result must point to the given storage"
        );
        ensure!(result.inner == input.inner, "the cast cannot change the type pointed to");
        Ok(())
    }

    pub fn bitcast(&self, i: &Inst) -> Check {
        let pattern = NUMBERS.or_pointer().or_cooperative();
        let (result, input) = (self.expect_operand_type(i, RESULT, pattern)?, self.expect_operand_type(i, 0, pattern)?);
        ensure!(
            result.marks & mark::LIMITED == 0,
            "the declared capabilities allow no bitcast to 8-bit or 16-bit types"
        );
        if result.is_cooperative() || input.is_cooperative() {
            return self.expect_count_and_width(i, 0, pattern, result).map(drop);
        }
        match (result.scalar == scalar::POINTER, input.scalar == scalar::POINTER) {
            (false, false) => {
                let bits = |ty: &Ty| u64::from(ty.width) * u64::from(ty.count);
                let known = result.count != 0 && input.count != 0;
                ensure!(!known || bits(result) == bits(input), "the result and the operand must have as many bits");
            }
            (true, true) => {}
            (to_pointer, _) => {
                let other = if to_pointer { input } else { result };
                let vectors = self.since(5) || self.has_extension("SPV_KHR_physical_storage_buffer");
                ensure!(
                    other.is(INT) || (vectors && other.is(I32.vector(0))),
                    "a pointer casts to or from a pointer, an integer or, from SPIR-V 1.5, a vector of 32-bit integers"
                );
            }
        }
        Ok(())
    }

    pub fn acceleration_structure_conversion(&self, i: &Inst) -> Check {
        self.expect_type_opcode(i, RESULT, Op::TypeAccelerationStructureKHR)?;
        let address = self.at(i, 0);
        let fits = address.is(UINT.bits(64)) || address.is(U32.vector(2));
        self.require(fits, i, 0, format_args!("be a 64-bit unsigned integer, or a vector of two 32-bit ones"))
    }
}
