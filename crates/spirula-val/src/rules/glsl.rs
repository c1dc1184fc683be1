//! The extended instructions of `GLSL.std.450`. Their arguments start at operand 2.

use crate::prelude::*;
use spirula_grammar::Glsl as G;

const FAMILY: RuleFamily = RuleFamily::Glsl;

impl Validator<'_> {
    pub fn glsl(&self, i: &Inst) -> Check {
        let (number, result) = (G(i.arg(1)), self.ty(i.ty));
        let uniform = |pattern| {
            self.expect_operand_type(i, RESULT, pattern).and_then(|_| self.expect_operands_of_result_type(i, 2))
        };
        let converts =
            |to, from| self.expect_operand_type(i, RESULT, to).and_then(|_| self.expect_operand_types(i, 2, &[from]));
        match number {
            _ if (G::Radians..=G::Log2).contains(&number) => {
                ensure!(matches!(result.width, 16 | 32), "{number} takes floats of 16 or 32 bits");
                uniform(FLOATS)
            }
            G::SAbs
            | G::SSign
            | G::UMin
            | G::SMin
            | G::UMax
            | G::SMax
            | G::UClamp
            | G::SClamp
            | G::FindILsb
            | G::FindSMsb
            | G::FindUMsb => {
                self.expect_operand_type(
                    i,
                    RESULT,
                    if matches!(number, G::FindSMsb | G::FindUMsb) { INTS.bits(32) } else { INTS },
                )?;
                (2..i.args.len()).try_for_each(|n| self.expect_count_and_width(i, n, INTS, result).map(drop))
            }
            G::Determinant | G::MatrixInverse => {
                let matrix = self.expect_operand_type(i, 2, FLOAT.matrix(0))?;
                ensure!(matrix.count == self.ty(matrix.inner).count, "the matrix must be square");
                self.expect_same_type(i, RESULT, if number == G::Determinant { matrix.component } else { matrix.id })
            }
            G::Modf | G::Frexp | G::ModfStruct | G::FrexpStruct => self.split_float(i, number),
            G::Ldexp => {
                self.expect_component_count(i, 3, INTS, self.expect_operand_type(i, RESULT, FLOATS)?)?;
                self.expect_same_type(i, 2, i.ty)
            }
            G::PackSnorm4x8 | G::PackUnorm4x8 => converts(I32, F32.vector(4)),
            G::PackSnorm2x16 | G::PackUnorm2x16 | G::PackHalf2x16 => converts(I32, F32.vector(2)),
            G::PackDouble2x32 => converts(FLOAT.bits(64), I32.vector(2)),
            G::UnpackSnorm4x8 | G::UnpackUnorm4x8 => converts(F32.vector(4), I32),
            G::UnpackSnorm2x16 | G::UnpackUnorm2x16 | G::UnpackHalf2x16 => converts(F32.vector(2), I32),
            G::UnpackDouble2x32 => converts(I32.vector(2), FLOAT.bits(64)),
            G::Length | G::Distance => {
                let point = self.expect_operand_type(i, 2, FLOATS)?;
                self.expect_same_type(i, RESULT, point.component)?;
                self.expect_same_type(i, i.args.len() - 1, point.id)
            }
            G::Cross => uniform(FLOAT.vector(3)),
            G::Refract => {
                self.expect_operand_type(i, RESULT, FLOATS)?;
                (2..4).try_for_each(|n| self.expect_same_type(i, n, i.ty))?;
                self.expect_operand_type(i, 4, FLOAT).map(drop)
            }
            G::InterpolateAtCentroid | G::InterpolateAtSample | G::InterpolateAtOffset => self.interpolate(i, number),
            G::IMix => fail!("IMix is reserved"),
            _ => uniform(FLOATS),
        }
    }

    /// The instructions that yield two parts of a float, through a pointer or in a structure.
    fn split_float(&self, i: &Inst, number: G) -> Check {
        let x = self.expect_operand_type(i, 2, FLOATS)?;
        let second = if let G::Modf | G::Frexp = number {
            self.expect_same_type(i, RESULT, x.id)?;
            let pointer = self.expect_operand_type(i, 3, POINTER)?;
            if pointer.is_untyped_pointer() {
                return Ok(());
            }
            self.ty(pointer.inner)
        } else {
            let members = self.def(self.expect_type_opcode(i, RESULT, Op::TypeStruct)?.id);
            ensure!(
                members.args.len() == 2 && members.arg(0) == x.id,
                "the result must have two members, the first of type {}",
                IdOperand(x.id)
            );
            self.ty(members.arg(1))
        };
        if let G::Modf | G::ModfStruct = number {
            ensure!(second.id == x.id, "the whole part must have type {}", IdOperand(x.id));
        } else {
            let narrow = second.width == 16 && self.has_extension("SPV_AMD_gpu_shader_int16");
            ensure!(
                second.is(INTS) && (second.width == 32 || narrow) && second.count == x.count,
                "the exponent needs a 32-bit integer for each component"
            );
        }
        Ok(())
    }

    fn interpolate(&self, i: &Inst, number: G) -> Check {
        self.require_capability(Capability::InterpolationFunction, "interpolation", ErrorCategory::Capability)?;
        self.only_in(i, stage::FRAGMENT, "interpolation");
        let half = self.ty(i.ty).width == 16 && self.has_extension("SPV_AMD_gpu_shader_half_float");
        self.expect_operand_type(i, RESULT, if half { FLOATS } else { FLOATS.bits(32) })?;
        let has_half_offset = self.at(i, 3).width == 16 && self.has_extension("SPV_AMD_gpu_shader_half_float");
        let offset = FLOAT.bits(if has_half_offset { 16 } else { 32 }).vector(2);
        self.expect_operand_types(i, 3, &[if number == G::InterpolateAtSample { I32 } else { offset }])?;
        let interpolant = self.at(i, 2);
        if self.unlegalized() {
            // Legalization traces any value or pointer to the input that it came from.
            return if interpolant.inner == i.ty && interpolant.is_pointer() {
                Ok(())
            } else {
                self.expect_same_type(i, 2, i.ty)
            };
        }
        ensure!(
            interpolant.is_pointer() && interpolant.storage == StorageClass::Input,
            "the interpolant must be a pointer to an input"
        );
        ensure!(interpolant.inner == i.ty, "the interpolant must point to the result type");
        Ok(())
    }
}
