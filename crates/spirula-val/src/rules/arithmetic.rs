//! Arithmetic, bit, relational and logical instructions, and derivatives.

use crate::prelude::*;
use Capability as C;

const FAMILY: RuleFamily = RuleFamily::Arithmetic;

impl Validator<'_> {
    #[inline(always)]
    pub fn float_arithmetic(&self, i: &Inst) -> Check {
        let cooperative = !matches!(i.op, Op::FRem | Op::FMod | Op::FmaKHR);
        let ty = self.expect_operand_type(i, RESULT, if cooperative { FLOATS.or_cooperative() } else { FLOATS })?;
        // Types that specialization sizes may differ and still agree.
        if let Op::TypeCooperativeMatrixKHR | Op::TypeVectorIdEXT = ty.op {
            return (0..i.args.len())
                .try_for_each(|n| self.expect_count_and_width(i, n, FLOATS.or_cooperative(), ty).map(drop));
        }
        ensure!(ty.op != Op::TypeCooperativeMatrixNV || i.op != Op::FMul, "OpFMul cannot take an {}", ty.op);
        self.expect_operands_of_result_type(i, 0)
    }

    #[inline(always)]
    pub fn int_arithmetic(&self, i: &Inst) -> Check {
        let cooperative = matches!(i.op, Op::IAdd | Op::ISub | Op::IMul | Op::SDiv | Op::SNegate);
        let pattern = if cooperative { INTS.or_cooperative() } else { INTS };
        let ty = self.expect_operand_type(i, RESULT, pattern)?;
        (0..i.args.len()).try_for_each(|n| self.expect_count_and_width(i, n, pattern, ty).map(drop))
    }

    pub fn unsigned_arithmetic(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, RESULT, if i.op == Op::UDiv { UINTS.or_cooperative() } else { UINTS })?;
        self.expect_operands_of_result_type(i, 0)
    }

    /// The instructions that yield a low and a high part.
    pub fn extended_arithmetic(&self, i: &Inst) -> Check {
        let members = self.def(self.expect_type_opcode(i, RESULT, Op::TypeStruct)?.id);
        let pattern = if i.op == Op::SMulExtended { INTS } else { UINTS };
        let pair = matches!(*members.args, [low, high] if low == high && self.ty(low).is(pattern));
        ensure!(pair, "the result must have two members of one type, {pattern}");
        (0..2).try_for_each(|n| self.expect_same_type(i, n, members.arg(0)))
    }

    pub fn linear_algebra(&self, i: &Inst) -> Check {
        let (vector, matrix) = (FLOAT.vector(0), FLOAT.matrix(0));
        let (result, left, right) = (self.ty(i.ty), self.at(i, 0), self.at(i, 1));
        let rows = |matrix: &Ty| self.ty(matrix.inner).count;
        let signature = |wants: [TypePattern; 3]| {
            self.expect_operand_type(i, RESULT, wants[0])?;
            self.expect_operand_types(i, 0, &wants[1..])
        };

        let fits =
            match i.op {
                Op::Dot => {
                    signature([FLOAT, vector, vector])?;
                    if result.holds(holds::BFLOAT16) {
                        self.needs(C::BFloat16DotProductKHR, "a dot product of BFloat16 values")?;
                    }
                    left.may_count(right.count)
                }
                Op::VectorTimesScalar => signature([vector, vector, FLOAT]).map(|()| left.id == result.id)?,
                Op::MatrixTimesScalar => {
                    let matrix = if result.is_cooperative() { NUMBER.cooperative() } else { matrix };
                    signature([matrix, matrix, NUMBER]).map(|()| left.id == result.id)?
                }
                Op::VectorTimesMatrix => {
                    signature([vector, vector, matrix])?;
                    result.count == right.count && left.count == rows(right)
                }
                Op::MatrixTimesVector => signature([vector, matrix, vector])
                    .map(|()| left.inner == result.id && left.count == right.count)?,
                Op::MatrixTimesMatrix => {
                    signature([matrix; 3])?;
                    left.inner == result.inner && right.count == result.count && left.count == rows(right)
                }
                _ => signature([matrix, vector, vector])
                    .map(|()| left.id == result.inner && right.count == result.count)?,
            };
        let component = result.component;
        ensure!(
            left.component == component && right.component == component,
            "the operands must be made of {}",
            IdOperand(component)
        );
        ensure!(
            fits,
            "the sizes of {} and {} do not give {}",
            IdOperand(left.id),
            IdOperand(right.id),
            IdOperand(result.id)
        );
        Ok(())
    }

    pub fn integer_dot(&self, i: &Inst) -> Check {
        let unsigned = matches!(i.op, Op::UDot | Op::UDotAccSat);
        let result = self.expect_operand_type(i, RESULT, if unsigned { UINT } else { INT })?;
        let accumulates = matches!(i.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
        if accumulates {
            self.expect_same_type(i, 2, i.ty)?;
        }
        let first = self.expect_operand_type(i, 0, INTS)?;
        let second = self.expect_count_and_width(i, 1, INTS, first)?;
        let mixed = matches!(i.op, Op::SUDot | Op::SUDotAccSat);

        let has_format = i.args.len() > 2 + usize::from(accumulates);
        if !first.is_vector() {
            self.needs(C::DotProductInput4x8BitPacked, "a dot product of packed scalars")?;
            ensure!(first.width == 32 && has_format, "packed operands need 32 bits and a packed vector format");
            ensure!(result.width >= 8, "the result must be at least 8 bits wide");
            return Ok(());
        }
        if !(first.is(INT.bits(8).vector(4)) && self.has(C::DotProductInput4x8Bit)) {
            self.needs(C::DotProductInputAll, "a dot product of these vectors")?;
        }
        ensure!(result.width >= first.width, "the result must be at least as wide as the components");
        ensure!(!unsigned || first.is(UINTS), "the components of {} must be unsigned", IdOperand(i.arg(0)));
        ensure!(!(unsigned || mixed) || second.is(UINTS), "the components of {} must be unsigned", IdOperand(i.arg(1)));
        Ok(())
    }

    /// The mixed-precision dot products of `SPV_VALVE_mixed_float_dot_product`.
    pub fn mixed_dot(&self, i: &Inst) -> Check {
        let narrow = i.op == Op::FDot2MixAcc16VALVE;
        let result = self.expect_operand_type(i, RESULT, FLOAT.bits(if narrow { 16 } else { 32 }))?;
        self.expect_same_type(i, 2, i.ty)?;
        if i.op == Op::FDot4MixAcc32VALVE {
            return self.expect_operand_types(i, 0, &[FLOAT.bits(8).vector(4); 2]);
        }
        let vector = self.expect_operand_type(i, 0, FLOAT.bits(16).vector(2))?;
        self.expect_same_type(i, 1, vector.id)?;
        ensure!(!narrow || vector.component == result.id, "the result must have the type of the components");
        let capability = match (vector.holds(holds::BFLOAT16), narrow) {
            (true, _) => C::DotProductBFloat16AccVALVE,
            (false, true) => C::DotProductFloat16AccFloat16VALVE,
            (false, false) => C::DotProductFloat16AccFloat32VALVE,
        };
        self.needs(capability, "this dot product")
    }

    pub fn shift(&self, i: &Inst) -> Check {
        let ty = self.expect_operand_type(i, RESULT, INTS)?;
        self.expect_count_and_width(i, 0, INTS, ty)?;
        self.expect_component_count(i, 1, INTS, ty).map(drop)
    }

    pub fn bit_field(&self, i: &Inst) -> Check {
        let ty = self.expect_operand_type(i, RESULT, INTS)?;
        let base = self.expect_component_count(i, 0, INTS, ty)?;
        ensure!(
            base.width == 32 || !self.vulkan || self.options.allow_vulkan_32_bit_bitwise,
            vuid = "RuntimeSpirv-None-10824",
            "the base must have 32-bit components"
        );
        if i.op != Op::BitCount {
            self.expect_same_type(i, 0, i.ty)?;
        }
        if i.op == Op::BitFieldInsert {
            self.expect_same_type(i, 1, i.ty)?;
        }
        self.expect_operand_types(i, if i.op == Op::BitFieldInsert { 2 } else { 1 }, &[INT, INT])
    }

    /// The tests and comparisons of floats.
    pub fn float_test(&self, i: &Inst) -> Check {
        let operand = self.expect_component_count(i, 0, FLOATS, self.expect_operand_type(i, RESULT, BOOLS)?)?;
        if i.args.len() > 1 { self.expect_same_type(i, 1, operand.id) } else { Ok(()) }
    }

    pub fn int_comparison(&self, i: &Inst) -> Check {
        let left = self.expect_component_count(i, 0, INTS, self.expect_operand_type(i, RESULT, BOOLS)?)?;
        self.expect_count_and_width(i, 1, INTS, left).map(drop)
    }

    pub fn logical(&self, i: &Inst) -> Check {
        if let Op::Any | Op::All = i.op {
            self.expect_operand_type(i, RESULT, BOOL)?;
            return self.expect_operand_type(i, 0, BOOL.vector(0)).map(drop);
        }
        self.expect_operand_type(i, RESULT, BOOLS)?;
        self.expect_operands_of_result_type(i, 0)
    }

    pub fn select(&self, i: &Inst) -> Check {
        let ty = self.ty(i.ty);
        match ty.op {
            Op::TypePointer | Op::TypeUntypedPointerKHR => ensure!(
                self.addressing != AddressingModel::Logical || self.variable_pointers || self.unlegalized(),
                "selecting a pointer needs VariablePointers or VariablePointersStorageBuffer"
            ),
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage if self.unlegalized() => {}
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
                self.needs(C::BindlessTextureNV, "selecting an image or sampler")?;
            }
            Op::TypeArray | Op::TypeMatrix | Op::TypeStruct => {
                ensure!(self.since(4), "selecting a composite needs SPIR-V 1.4");
            }
            _ => drop(self.expect_operand_type(i, RESULT, SCALAR.or_pointer().or_vector())?),
        }
        let condition = self.expect_operand_type(i, 0, BOOLS)?;
        let fits = match condition.is_vector() {
            true => ty.is_vector() && ty.may_count(condition.count),
            false => !ty.is_vector() || self.since(4),
        };
        self.require(fits, i, 0, format_args!("have as many components as the result"))?;
        self.expect_operands_of_result_type(i, 1)
    }

    pub fn derivative(&self, i: &Inst) -> Check {
        let half = self.ty(i.ty).width == 16 && self.has_extension("SPV_AMD_gpu_shader_half_float");
        self.expect_operand_type(i, RESULT, if half { FLOATS } else { FLOATS.bits(32) })?;
        self.takes_derivatives(i);
        self.expect_operands_of_result_type(i, 0)
    }

    /// Checks an instruction that yields or takes BFloat16 or 8-bit floats, which few instructions compute on.
    pub fn encoded_floats(&self, i: &Inst) -> Check {
        let subject = match i.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FNegate | Op::ExtInst => RESULT,
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT | Op::AtomicLoad | Op::AtomicExchange => RESULT,
            Op::GroupNonUniformRotateKHR | Op::GroupNonUniformBroadcast | Op::GroupNonUniformFAdd => RESULT,
            Op::GroupNonUniformFMul | Op::GroupNonUniformFMin | Op::GroupNonUniformFMax => RESULT,
            op if (Op::GroupNonUniformShuffle..=Op::GroupNonUniformShuffleDown).contains(&op) => RESULT,
            op if (Op::DPdx..=Op::FwidthCoarse).contains(&op) => RESULT,
            op if (Op::IsNan..=Op::Unordered).contains(&op) => 0,
            op if (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op) => 0,
            Op::GroupNonUniformAllEqual => 1,
            Op::FmaKHR => RESULT,
            op if (Op::VectorTimesScalar..=Op::OuterProduct).contains(&op) && !self.ty(i.ty).is_cooperative() => RESULT,
            Op::Dot if self.ty(i.ty).holds(holds::FLOAT8) => RESULT,
            Op::AtomicStore => 3,
            _ => return Ok(()),
        };
        ensure!(self.at(i, subject).marks & mark::ENCODED == 0, "{} cannot compute on BFloat16 or 8-bit floats", i.op);
        Ok(())
    }

    pub fn expect(&self, i: &Inst) -> Check {
        ensure!(self.ty(i.ty).is(INTS) || self.ty(i.ty).is(BOOLS), "the result must be integers or Booleans");
        self.expect_operands_of_result_type(i, 0)
    }
}
