//! Checks of an instruction's result type and operand types, which most rules share.
//!
//! Each check is a few loads and comparisons when it passes. Messages name operands as the grammar does.

use crate::prelude::*;
use spirula_grammar::{ExtSet, Quantifier};
use std::fmt;

const FAMILY: RuleFamily = RuleFamily::OperandTypes;

/// The result type, where the index of an operand is expected.
pub(crate) const RESULT: usize = usize::MAX;

impl<'m> Validator<'m> {
    /// The type of operand `n`, or the result type.
    #[inline(always)]
    pub fn at(&self, i: &Inst, n: usize) -> &Ty {
        if n == RESULT { self.ty(i.ty) } else { self.type_of(i.arg(n)) }
    }

    /// The type of operand `n`, which must match a pattern.
    #[inline(always)]
    pub fn expect_operand_type(&self, i: &Inst, n: usize, pattern: TypePattern) -> Check<&Ty> {
        let ty = self.at(i, n);
        if ty.is(pattern) { Ok(ty) } else { Err(self.make_pattern_error(i, n, pattern)) }
    }

    /// Checks consecutive operands from `first` against patterns, as far as the instruction has them.
    pub fn expect_operand_types(&self, i: &Inst, first: usize, patterns: &[TypePattern]) -> Check {
        (first..i.args.len())
            .zip(patterns)
            .try_for_each(|(n, &pattern)| self.expect_operand_type(i, n, pattern).map(drop))
    }

    /// The type of operand `n`, which must be declared by `op`.
    #[inline(always)]
    pub fn expect_type_opcode(&self, i: &Inst, n: usize, op: Op) -> Check<&Ty> {
        let ty = self.at(i, n);
        if ty.op == op { Ok(ty) } else { Err(self.make_mismatch_error(i, n, format_args!("be an {op}"))) }
    }

    /// Checks that operand `n` has exactly the type `ty`.
    #[inline(always)]
    pub fn expect_same_type(&self, i: &Inst, n: usize, ty: u32) -> Check {
        if self.at(i, n).id == ty && ty != 0 { Ok(()) } else { Err(self.make_type_error(i, n, ty)) }
    }

    /// Checks that every operand from `first` has the result type.
    #[inline(always)]
    pub fn expect_operands_of_result_type(&self, i: &Inst, first: usize) -> Check {
        (first..i.args.len()).try_for_each(|n| self.expect_same_type(i, n, i.ty))
    }

    /// The type of operand `n`, which must match a pattern and have as many components as `reference`.
    #[inline(always)]
    pub fn expect_component_count(&self, i: &Inst, n: usize, pattern: TypePattern, reference: &Ty) -> Check<&Ty> {
        let ty = self.expect_operand_type(i, n, pattern)?;
        if ty.count != reference.count || ty.shape != reference.shape || ty.is_cooperative() {
            self.expect_same_extent(i, n, ty, reference)?;
        }
        Ok(ty)
    }

    /// As [`Self::expect_component_count`], and the components must be as wide as those of `reference`.
    #[inline(always)]
    pub fn expect_count_and_width(&self, i: &Inst, n: usize, pattern: TypePattern, reference: &Ty) -> Check<&Ty> {
        let ty = self.expect_component_count(i, n, pattern, reference)?;
        if ty.width == reference.width {
            return Ok(ty);
        }
        Err(self.make_mismatch_error(
            i,
            n,
            format_args!("have {}-bit components, like {}", reference.width, IdOperand(reference.id)),
        ))
    }

    #[inline(never)]
    fn expect_same_extent(&self, i: &Inst, n: usize, ty: &Ty, reference: &Ty) -> Check {
        if ty.is_cooperative() && reference.is_cooperative() {
            return self.expect_same_matrix_shape(i, ty, reference);
        }
        let matches = !ty.is_cooperative() && !reference.is_cooperative() && ty.may_count(reference.count);
        self.require(matches, i, n, format_args!("have as many components as {}", IdOperand(reference.id)))
    }

    /// Checks a condition on the type of operand `n`; `requirement` completes "must".
    #[inline(always)]
    pub fn require(&self, condition: bool, i: &Inst, n: usize, requirement: fmt::Arguments<'_>) -> Check {
        if condition { Ok(()) } else { Err(self.make_mismatch_error(i, n, requirement)) }
    }

    /// Checks that operand `n` is a constant or a specialization constant of the given pattern.
    pub fn expect_constant_operand(&self, i: &Inst, n: usize, pattern: TypePattern) -> Check {
        self.expect_operand_type(i, n, pattern)?;
        ensure!(self.is_constant(i.arg(n)), "{} must be a constant", self.describe_operand(i, n));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn make_pattern_error(&self, i: &Inst, n: usize, pattern: TypePattern) -> Box<Violation> {
        self.make_mismatch_error(i, n, format_args!("be {pattern}"))
    }

    #[cold]
    #[inline(never)]
    fn make_type_error(&self, i: &Inst, n: usize, ty: u32) -> Box<Violation> {
        self.make_mismatch_error(
            i,
            n,
            format_args!("{} {}", if n == RESULT { "be" } else { "have type" }, IdOperand(ty)),
        )
    }

    #[cold]
    #[inline(never)]
    fn make_mismatch_error(&self, i: &Inst, n: usize, requirement: fmt::Arguments<'_>) -> Box<Violation> {
        let actual = fmt::from_fn(|f| match self.at(i, n).id {
            _ if n == RESULT => Ok(()),
            0 => f.write_str(", but it is not a value"),
            ty => write!(f, ", but its type is {}", IdOperand(ty)),
        });
        let is_type = n != RESULT && self.ty(i.arg(n)).exists();
        Violation::new(
            FAMILY,
            is_type.then_some(ErrorCategory::Id),
            None,
            format_args!("{} must {requirement}{actual}", self.describe_operand(i, n)),
        )
    }

    /// Describes operand `n`, as in "the Coordinate operand" followed by its id.
    #[cold]
    pub fn describe_operand(&self, i: &Inst, n: usize) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            if n == RESULT {
                return write!(f, "the result type {}", IdOperand(i.ty));
            }
            let set = self.ext_set(i.arg(0)).filter(|_| matches!(i.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR));
            let (info, skipped) = set.map_or((i.op.info(), 0), |set: ExtSet| (set.instruction(i.arg(1)), 2));
            let operand = info.and_then(|info| info.operands().get(n.wrapping_sub(skipped)));
            let id = IdOperand(i.arg(n));
            match operand.filter(|operand| operand.quantifier != Quantifier::Many).map_or("", |operand| operand.name())
            {
                name if name.is_empty() || name.starts_with("Operand") => write!(f, "the operand {id}"),
                name => write!(f, "the {name} operand {id}"),
            }
        })
    }
}
