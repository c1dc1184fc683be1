//! The extended instructions of `OpenCL.std`. Their arguments start at operand 2.

use crate::prelude::*;
use StorageClass as S;
use spirula_grammar::OpenCl as O;

const FAMILY: RuleFamily = RuleFamily::Opencl;

impl Validator<'_> {
    pub fn opencl(&self, i: &Inst) -> Check {
        let (number, result, last) = (O(i.arg(1)), self.ty(i.ty), i.args.len().saturating_sub(1));
        let uniform = |pattern, end: usize| {
            self.expect_operand_type(i, RESULT, pattern)?;
            (2..end).try_for_each(|n| self.expect_same_type(i, n, i.ty))
        };
        match number {
            O::fract | O::modf | O::sincos | O::frexp | O::lgamma_r | O::remquo => {
                uniform(FLOATS, last)?;
                let pointee = self.kernel_pointee(i, last, false)?;
                let floats = matches!(number, O::fract | O::modf | O::sincos);
                let fits = if floats {
                    pointee.id == i.ty
                } else {
                    pointee.is(INTS.bits(32)) && pointee.count == result.count
                };
                self.require(fits || !pointee.exists(), i, last, format_args!("point to the type of the second result"))
            }
            O::ilogb => {
                self.expect_component_count(i, 2, FLOATS, self.expect_operand_type(i, RESULT, INTS.bits(32))?).map(drop)
            }
            O::ldexp | O::pown | O::rootn => uniform(FLOATS, last)
                .and_then(|()| self.expect_component_count(i, last, INTS.bits(32), result).map(drop)),
            O::nan => self.expect_count_and_width(i, 2, INTS, self.expect_operand_type(i, RESULT, FLOATS)?).map(drop),
            O::cross | O::normalize | O::fast_normalize => {
                ensure!(
                    result.count <= 4 && (number != O::cross || result.count >= 3),
                    "{number} does not take {} components",
                    result.count
                );
                uniform(FLOATS, last + 1)
            }
            O::distance | O::length | O::fast_distance | O::fast_length => {
                let point = self.expect_operand_type(i, 2, FLOATS)?;
                ensure!(point.count <= 4, "{number} takes at most 4 components");
                self.expect_same_type(i, RESULT, point.component)?;
                self.expect_same_type(i, last, point.id)
            }
            O::u_upsample | O::s_upsample => {
                let half = self.expect_component_count(i, 2, INTS, self.expect_operand_type(i, RESULT, INTS)?)?;
                ensure!(
                    matches!(half.width, 8 | 16 | 32) && result.width == 2 * half.width,
                    "the result must be twice as wide as the halves"
                );
                self.expect_same_type(i, 3, half.id)
            }
            O::s_mad24 | O::u_mad24 | O::s_mul24 | O::u_mul24 => uniform(INTS.bits(32), last + 1),
            O::bitselect => uniform(NUMBERS, last + 1),
            O::select => {
                uniform(NUMBERS, last).and_then(|()| self.expect_count_and_width(i, last, INTS, result).map(drop))
            }
            O::shuffle | O::shuffle2 => {
                let source = self.expect_operand_type(i, 2, NUMBER.vector(0))?;
                self.expect_count_and_width(
                    i,
                    last,
                    INT.vector(0),
                    self.expect_operand_type(i, RESULT, NUMBER.vector(0))?,
                )?;
                ensure!(
                    source.component == result.component && source.count != 3 && result.count != 3,
                    "a shuffle takes vectors of one component type, of 2, 4, 8 or 16"
                );
                self.expect_same_type(i, last - 1, source.id)
            }
            O::printf => {
                self.expect_operand_type(i, RESULT, I32)?;
                let format = self.expect_operand_type(i, 2, POINTER)?;
                let relaxed = self.has_extension("SPV_EXT_relaxed_printf_string_address_space")
                    && matches!(format.storage, S::CrossWorkgroup | S::Workgroup | S::Function | S::Generic);
                ensure!(
                    format.storage == S::UniformConstant || relaxed,
                    "the format must be in UniformConstant storage"
                );
                ensure!(
                    format.is_untyped_pointer() || self.ty(self.ty(format.inner).leaf).is(INT.bits(8)),
                    "the format must be made of bytes"
                );
                Ok(())
            }
            O::prefetch => {
                let pointer = self.expect_operand_type(i, 2, POINTER)?;
                ensure!(
                    result.is_void() && pointer.storage == S::CrossWorkgroup,
                    "a prefetch is void, and reads CrossWorkgroup storage"
                );
                ensure!(pointer.is_untyped_pointer() || self.ty(pointer.inner).is(NUMBERS), "a prefetch reads numbers");
                self.expect_operand_type(i, 3, self.size_type()).map(drop)
            }
            _ if (O::vloadn..=O::vstorea_halfn_r).contains(&number) => self.vector_data(i, number),
            _ if number >= O::s_abs => uniform(INTS, last + 1),
            _ => uniform(FLOATS, last + 1),
        }
    }

    /// What the pointer at operand `n` points to, which does not exist if the pointer is untyped.
    fn kernel_pointee(&self, i: &Inst, n: usize, reads: bool) -> Check<&Ty> {
        let pointer = self.expect_operand_type(i, n, POINTER)?;
        let writable = matches!(pointer.storage, S::Generic | S::CrossWorkgroup | S::Workgroup | S::Function);
        ensure!(
            writable || (reads && pointer.storage == S::UniformConstant),
            "the pointer cannot be into {} storage",
            pointer.storage
        );
        Ok(self.ty(pointer.inner))
    }

    /// The loads and stores of vectors and of halves.
    fn vector_data(&self, i: &Inst, number: O) -> Check {
        let loads = matches!(number, O::vloadn | O::vload_half | O::vload_halfn | O::vloada_halfn);
        let halves = !matches!(number, O::vloadn | O::vstoren);
        let single = matches!(number, O::vload_half | O::vstore_half | O::vstore_half_r);
        let pattern = if halves { FLOAT } else { NUMBER };
        let data = self.expect_operand_type(
            i,
            if loads { RESULT } else { 2 },
            if single { pattern } else { pattern.vector(0) },
        )?;
        ensure!(loads || self.ty(i.ty).is_void(), "the result of a store must be void");
        ensure!(!self.logical, "{number} needs physical addressing");
        let at = 2 + usize::from(!loads);
        self.expect_operand_type(i, at, self.size_type())?;
        let pointee = self.kernel_pointee(i, at + 1, loads)?;
        let fits = if halves { pointee.is(FLOAT.bits(16)) } else { pointee.id == data.component };
        self.require(fits || !pointee.exists(), i, at + 1, format_args!("point to the components as they are stored"))?;
        ensure!(!loads || single || i.arg(4) == data.count, "n must be the number of components of the result");
        Ok(())
    }
}
