//! Rules for float arithmetic. Those that apply by default keep every bit, NaNs counting as alike.

use spirula_grammar::{Decoration, Glsl, Op};
use spirula_ir::Id;
use spirula_ir::views::ExtInst;

use super::FoldingBuilder;

impl FoldingBuilder<'_> {
    pub(super) fn fold_float(&mut self, id: Id) -> Option<Id> {
        if self.info.has_float_modes {
            return None;
        }
        // An operation with `NoContraction` keeps those before and after it from being fused, even if it changes
        // nothing.
        let is_precise = |values: &Self, id| values.module.is_decorated(id, Decoration::NoContraction);
        let folded = self.fold_exactly(id);
        folded
            .filter(|&value| !is_precise(self, id) || is_precise(self, value))
            .or_else(|| self.may_relax(id).then(|| self.fold_fast(id))?)
    }

    fn fold_exactly(&mut self, id: Id) -> Option<Id> {
        let (op, a, b) = (self.module.op(id), self.module.left_operand(id), self.module.right_operand(id));
        let negated = |value| self.match_operands(value, Op::FNegate).map(|(inner, _)| inner);
        let may_enable_rule = |value| {
            self.module.is_const(value) || matches!(self.module.op(value), Op::FNegate | Op::CompositeConstruct)
        };
        match op {
            // Most arithmetic is on values that no rule below looks into.
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::VectorTimesScalar
                if !may_enable_rule(a) && !may_enable_rule(b) =>
            {
                None
            }
            Op::FNegate => negated(a),
            Op::FAdd => match (negated(a), negated(b)) {
                _ if self.is_float(b, -0.0) => Some(a),
                (_, Some(b)) => self.rewrite_in_place(id, Op::FSub, &[a, b]),
                (Some(a), _) => self.rewrite_in_place(id, Op::FSub, &[b, a]),
                _ => None,
            },
            Op::FSub if self.is_float(b, 0.0) => Some(a),
            Op::FSub => negated(b).and_then(|b| self.rewrite_in_place(id, Op::FAdd, &[a, b])),
            Op::FMul | Op::FDiv | Op::VectorTimesScalar | Op::MatrixTimesScalar if self.is_float(b, 1.0) => Some(a),
            Op::FMul | Op::FDiv | Op::VectorTimesScalar if self.is_float(b, -1.0) => {
                self.rewrite_in_place(id, Op::FNegate, &[a])
            }
            Op::FMul if self.is_float(b, 0.0) && self.is_finite_and_positive(a) => Some(b),
            Op::FMul | Op::FDiv => match (negated(a), negated(b)) {
                (Some(a), Some(b)) => self.rewrite_in_place(id, op, &[a, b]),
                _ if op == Op::FMul => {
                    let (vector, scalar) =
                        [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((x, self.get_broadcast_scalar(y)?)))?;
                    self.rewrite_in_place(id, Op::VectorTimesScalar, &[vector, scalar])
                }
                _ => None,
            },
            Op::FConvert => {
                // Widening loses nothing, so converting back gives the same number.
                let (origin, _) = self.match_operands(a, Op::FConvert)?;
                let shape = |value| self.module.words(self.module.scalar_type(self.module.ty(value)));
                let widened = matches!((shape(origin), shape(a)), ([from], [to]) if from < to);
                (widened && self.module.ty(origin) == self.module.ty(id) && !self.module.has_annotations(a))
                    .then_some(origin)
            }
            Op::Transpose => self.match_operands(a, op).map(|(inner, _)| inner),
            Op::ExtInst => {
                let (function, x) = (self.module.glsl(id)?, ExtInst::new(self.module, id).argument(0));
                match function {
                    Glsl::FAbs | Glsl::Floor | Glsl::Ceil | Glsl::Trunc | Glsl::RoundEven
                        if self.module.glsl(x) == Some(function) =>
                    {
                        Some(x)
                    }
                    Glsl::FAbs => {
                        negated(x).and_then(|inner| self.rewrite_words_in_place(id, op, &[a.0, function.0, inner.0]))
                    }
                    Glsl::FMin | Glsl::FMax | Glsl::NMin | Glsl::NMax
                        if x == ExtInst::new(self.module, id).argument(1) =>
                    {
                        Some(x)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether every lane of `value` is finite and has a clear sign bit, judging by its own instruction.
    fn is_finite_and_positive(&self, value: Id) -> bool {
        let is_valid_bound = |bound| {
            let bits = self.get_splat_bits(bound).zip(self.get_float_bits(bound, f32::INFINITY));
            bits.is_some_and(|(bits, infinity)| bits < infinity)
        };
        match self.module.glsl(value) {
            Some(Glsl::FClamp | Glsl::NClamp) => {
                [1, 2].into_iter().all(|index| is_valid_bound(ExtInst::new(self.module, value).argument(index)))
            }
            function => function == Some(Glsl::Step),
        }
    }

    /// Rules that ignore signed zeros, infinities, NaNs or the order of rounding.
    fn fold_fast(&mut self, id: Id) -> Option<Id> {
        let (op, ty, a, b) =
            (self.module.op(id), self.module.ty(id), self.module.left_operand(id), self.module.right_operand(id));
        let is_zero = |value| self.is_float(value, 0.0) || self.is_float(value, -0.0);
        match op {
            Op::FAdd | Op::FSub if is_zero(b) => Some(a),
            Op::FSub if is_zero(a) => self.rewrite_in_place(id, Op::FNegate, &[b]),
            Op::FSub if a == b => self.make_splat(id, 0),
            Op::FMul | Op::VectorTimesScalar | Op::Dot if is_zero(a) || is_zero(b) => self.make_splat(id, 0),
            Op::FDiv if is_zero(a) => self.make_splat(id, 0),
            Op::FDiv if self.module.is_const(b) => {
                let one = self.make_splat(id, self.get_float_bits(id, 1.0)?)?;
                let inverse = self.fold_finite_constant(Op::FDiv, ty, [one, b])?;
                self.rewrite_in_place(id, Op::FMul, &[a, inverse])
            }
            Op::FSub if self.module.is_const(b) => {
                let opposite = self.emit_ids(Op::FNegate, ty, &[b]);
                self.module.is_const(opposite).then(|| self.rewrite_in_place(id, Op::FAdd, &[a, opposite]))?
            }
            Op::FAdd | Op::FMul | Op::VectorTimesScalar if self.module.is_const(b) => {
                let (x, inner) = self
                    .match_operands(a, op)
                    .filter(|&(_, inner)| self.module.is_const(inner) && self.may_relax(a))?;
                let joined = self.fold_finite_constant(
                    if op == Op::FAdd { op } else { Op::FMul },
                    self.module.ty(b),
                    [inner, b],
                )?;
                self.rewrite_in_place(id, op, &[x, joined])
            }
            Op::ExtInst => match (self.module.glsl(id)?, ExtInst::new(self.module, id).arguments()) {
                (Glsl::FMix, &[x, y, weight]) if is_zero(weight) || x == y => Some(x),
                (Glsl::FMix, &[_, y, weight]) if self.is_float(weight, 1.0) => Some(y),
                (Glsl::Pow, &[x, power]) if self.is_float(power, 1.0) => Some(x),
                (Glsl::Pow, &[x, power]) if self.is_float(power, 2.0) => self.rewrite_in_place(id, Op::FMul, &[x, x]),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline]
    fn may_relax(&self, id: Id) -> bool {
        self.fast_math
            && !self
                .module
                .decorations(id)
                .any(|found| matches!(found.kind, Decoration::NoContraction | Decoration::FPFastMathMode))
    }

    /// The constant `a OP b`, unless a lane of it overflows or is undefined.
    fn fold_finite_constant(&mut self, op: Op, ty: Id, operands: [Id; 2]) -> Option<Id> {
        // It is only evaluated: placing it would apply the rule that asks for it once more, if it has no value.
        let operation = self.module.create_ids(op, ty, &operands);
        let constant = super::constants::fold_arithmetic(self.module, self.info, operation)?;
        let infinity = self.get_float_bits(constant, f32::INFINITY)?;
        super::constants::get_constant_value(self.module, constant)?
            .lanes
            .iter()
            .all(|lane| lane & infinity != infinity)
            .then_some(constant)
    }

    /// The scalar that fills every lane of a constructed vector.
    fn get_broadcast_scalar(&self, vector: Id) -> Option<Id> {
        let (module, first) = (&*self.module, self.module.args(vector).first().copied().unwrap_or_default());
        let is_full = module.op(vector) == Op::CompositeConstruct
            && module.args(vector).len() == module.lanes(module.ty(vector)) as usize;
        (is_full
            && module.op(module.ty(vector)) == Op::TypeVector
            && module.args(vector).iter().all(|&lane| lane == first))
        .then_some(first)
    }

    /// Whether every lane of a value is a constant with the bits of `number`.
    #[inline]
    fn is_float(&self, id: Id, number: f32) -> bool {
        self.get_splat_bits(id).is_some_and(|bits| Some(bits) == self.get_float_bits(id, number))
    }

    /// The bits of `number` in the float format of a value.
    fn get_float_bits(&self, id: Id, number: f32) -> Option<u64> {
        match self.module.words(self.module.scalar_type(self.module.ty(id))) {
            [16] => Some(spirula_ir::scalar::float_to_half(number).into()),
            [32] => Some(number.to_bits().into()),
            [64] => Some(f64::from(number).to_bits()),
            _ => None,
        }
    }
}
