//! Rules for integer arithmetic and bit casts.
//!
//! Signedness comes from the opcode, never from the type. But translators such as naga take it from the operands, so
//! no rule gives an operation operands whose signedness differs from each other's or from the result's.

use spirula_grammar::{Glsl, Op};
use spirula_ir::Id;
use spirula_ir::views::{AccessChain, ExtInst};

use super::FoldingBuilder;

impl FoldingBuilder<'_> {
    pub(super) fn fold_integer(&mut self, id: Id) -> Option<Id> {
        let op = self.module.op(id);
        let (a, b) = self.module.binary_operands(id);
        let width = self.module.get_component_width(self.module.ty(id));
        match op {
            Op::SNegate | Op::Not => {
                return self.match_operands(a, op).and_then(|(inner, _)| self.replace_with_same_bits(id, inner));
            }
            Op::UConvert | Op::SConvert => return self.fold_resize(id, a, width),
            Op::ExtInst => return self.fold_min_max(id),
            _ if self.module.words(id).len() != 2 || !(1..=64).contains(&width) => return None,
            _ => {}
        }
        if let Some(constant) = self.get_splat_bits(b) {
            return self.fold_with_constant(id, a, constant, width);
        }
        match op {
            Op::ISub | Op::BitwiseXor if a == b => self.make_splat(id, 0),
            Op::BitwiseAnd | Op::BitwiseOr if a == b => self.replace_with_same_bits(id, a),
            Op::ISub if self.get_splat_bits(a) == Some(0) => self.rewrite_in_place(id, Op::SNegate, &[b]),
            Op::ShiftLeftLogical
            | Op::ShiftRightLogical
            | Op::ShiftRightArithmetic
            | Op::UDiv
            | Op::SDiv
            | Op::UMod
            | Op::SRem
            | Op::SMod
                if self.get_splat_bits(a) == Some(0) =>
            {
                self.make_splat(id, 0)
            }
            Op::ISub => match (self.match_operands(a, Op::IAdd), self.match_operands(b, Op::SNegate)) {
                (Some((x, y) | (y, x)), _) if y == b => self.replace_with_same_bits(id, x),
                (_, Some((negated, _))) => self.rewrite_in_place(id, Op::IAdd, &[a, negated]),
                _ => None,
            },
            Op::IAdd => {
                [(a, b), (b, a)].into_iter().find_map(|(x, y)| match (self.module.op(y), self.module.args(y)) {
                    (Op::SNegate, &[negated]) => self.rewrite_in_place(id, Op::ISub, &[x, negated]),
                    (Op::ISub, &[whole, taken]) if taken == x => self.replace_with_same_bits(id, whole),
                    _ => None,
                })
            }
            _ => None,
        }
    }

    /// Rules for `a OP constant`.
    fn fold_with_constant(&mut self, id: Id, a: Id, constant: u64, width: u32) -> Option<Id> {
        let (op, ones) = (self.module.op(id), u64::MAX >> (64 - width));
        let is_shift = matches!(op, Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic);
        match (op, constant) {
            (Op::IAdd | Op::ISub | Op::BitwiseOr | Op::BitwiseXor, 0) | (Op::IMul | Op::UDiv | Op::SDiv, 1) => {
                return self.replace_with_same_bits(id, a);
            }
            (_, 0) if is_shift => return self.replace_with_same_bits(id, a),
            (Op::IMul | Op::BitwiseAnd, 0) | (Op::UMod | Op::SRem | Op::SMod, 1) => return self.make_splat(id, 0),
            (Op::BitwiseAnd, _) if self.get_possible_bits(a, ones) & !constant == 0 => {
                return self.replace_with_same_bits(id, a);
            }
            (Op::BitwiseAnd, _) if self.get_possible_bits(a, ones) & constant == 0 => return self.make_splat(id, 0),
            (Op::UMod, _) if self.get_possible_bits(a, ones) < constant => return self.replace_with_same_bits(id, a),
            (Op::UDiv, _) if self.get_possible_bits(a, ones) < constant => return self.make_splat(id, 0),
            (Op::ShiftRightLogical, ..64)
                if constant < width.into() && self.get_possible_bits(a, ones) >> constant == 0 =>
            {
                return self.make_splat(id, 0);
            }
            (Op::BitwiseOr, _) if constant == ones => return self.make_splat(id, ones),
            (Op::BitwiseXor, _) if constant == ones => return self.rewrite_in_place(id, Op::Not, &[a]),
            (Op::IMul, _) if constant == ones => return self.rewrite_in_place(id, Op::SNegate, &[a]),
            _ => {}
        }

        // (x OP inner) OP constant
        let (inner_op, x) = (self.module.op(a), self.module.left_operand(a));
        let is_sum = |op| matches!(op, Op::IAdd | Op::ISub);
        if !(inner_op == op || is_sum(op) && is_sum(inner_op)) || !self.module.same_decorations(id, a) {
            return None;
        }
        let inner = self.get_splat_bits(self.module.right_operand(a))?;
        let signed = |op, value: u64| if op == Op::ISub { value.wrapping_neg() } else { value };
        let (op, joined) = match op {
            Op::IAdd | Op::ISub => match signed(op, constant).wrapping_add(signed(inner_op, inner)) & ones {
                sum if sum > ones / 2 => (Op::ISub, sum.wrapping_neg()),
                sum => (Op::IAdd, sum),
            },
            Op::IMul => (op, constant.wrapping_mul(inner)),
            Op::BitwiseAnd => (op, constant & inner),
            Op::BitwiseOr => (op, constant | inner),
            Op::BitwiseXor => (op, constant ^ inner),
            Op::UDiv => (op, constant.checked_mul(inner).filter(|&product| product != 0 && product <= ones)?),
            _ if is_shift => (op, constant.checked_add(inner).filter(|&sum| sum < width.into())?),
            _ => return None,
        };
        let joined = self.make_splat(id, joined)?;
        self.rewrite_in_place(id, op, &[x, joined])
    }

    /// Turns a multiplication, division or remainder by a power of two into a shift or a mask.
    pub(super) fn reduce_strength(&mut self, id: Id) -> Option<Id> {
        let (op, a, b) = (self.module.op(id), self.module.left_operand(id), self.module.right_operand(id));
        let orders = [(a, b), (b, a)].into_iter().take(if op == Op::IMul { 2 } else { 1 });
        let (x, power) = orders
            .filter_map(|(x, y)| Some((x, self.get_splat_bits(y)?)))
            .find(|(_, power)| power.is_power_of_two())?;
        let (op, bits) = match op {
            Op::IMul => (Op::ShiftLeftLogical, power.ilog2().into()),
            Op::UDiv => (Op::ShiftRightLogical, power.ilog2().into()),
            _ => (Op::BitwiseAnd, power - 1),
        };
        let constant = self.make_splat(id, bits)?;
        self.rewrite_in_place(id, op, &[x, constant])
    }

    /// The bits that may be set in a value, judging by its own instruction.
    fn get_possible_bits(&self, id: Id, ones: u64) -> u64 {
        let module = &*self.module;
        let smeared = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        ones & match (module.op(id), module.args(id)) {
            (Op::UConvert, &[source]) => u64::MAX >> (64 - module.get_component_width(module.ty(source)).clamp(1, 64)),
            (op @ (Op::BitwiseAnd | Op::ShiftRightLogical | Op::ShiftLeftLogical | Op::UMod), &[_, b]) => {
                match (op, self.get_splat_bits(b)) {
                    (Op::BitwiseAnd, Some(mask)) => mask,
                    (Op::ShiftRightLogical, Some(count @ ..64)) => ones >> count,
                    (Op::ShiftLeftLogical, Some(count @ ..64)) => ones << count,
                    (Op::UMod, Some(divisor @ 1..)) => smeared(divisor - 1),
                    _ => ones,
                }
            }
            _ => ones,
        }
    }

    /// A conversion of a conversion that widened.
    fn fold_resize(&mut self, id: Id, source: Id, width: u32) -> Option<Id> {
        let (op, inner_op, origin) = (self.module.op(id), self.module.op(source), self.module.unary_operand(source));
        let width_of = |id| self.module.get_component_width(self.module.ty(id));
        if !matches!(inner_op, Op::UConvert | Op::SConvert)
            || width_of(origin) > width_of(source)
            || !self.has_plain_decorations(source)
        {
            return None;
        }
        if width == width_of(origin) {
            self.replace_with_same_bits(id, origin)
        } else {
            (op == inner_op).then(|| self.rewrite_in_place(id, op, &[origin]))?
        }
    }

    fn fold_min_max(&mut self, id: Id) -> Option<Id> {
        let (a, b) = (ExtInst::new(self.module, id).argument(0), ExtInst::new(self.module, id).argument(1));
        match self.module.glsl(id)? {
            Glsl::UMin | Glsl::UMax | Glsl::SMin | Glsl::SMax if a == b => self.replace_with_same_bits(id, a),
            Glsl::UMax if self.get_splat_bits(b) == Some(0) => self.replace_with_same_bits(id, a),
            _ => None,
        }
    }

    pub(super) fn fold_bitcast(&mut self, id: Id) -> Option<Id> {
        let source = self.module.unary_operand(id);
        if self.module.ty(source) == self.module.ty(id) {
            return Some(source);
        }
        let (origin, _) = self.match_operands(source, Op::Bitcast)?;
        // Not every pair of pointer and number types may be cast directly.
        let pointers = [id, source, origin].map(|value| self.module.is_pointer(self.module.ty(value)));
        let direct = pointers == [false; 3]
            || pointers == [true; 3]
            || self.module.ty(origin) == self.module.ty(id) && !pointers[0];
        (direct && !self.info.is_storage_only(self.module, self.module.ty(origin)))
            .then(|| self.replace_with_same_bits(id, origin))?
    }

    /// The instruction gives the bits of `value`, whose type may differ.
    fn replace_with_same_bits(&mut self, id: Id, value: Id) -> Option<Id> {
        if self.module.ty(value) == self.module.ty(id) {
            Some(value)
        } else {
            self.rewrite_in_place(id, Op::Bitcast, &[value])
        }
    }

    /// The operand of `value` if it is a cast that only changes signedness.
    #[inline]
    fn get_sign_cast_source(&self, value: Id) -> Option<Id> {
        let module = &*self.module;
        if module.op(value) != Op::Bitcast || module.decorations(value).next().is_some() {
            return None;
        }
        let source = module.unary_operand(value);
        let [from, to] = [source, value].map(|value| module.scalar_type(module.ty(value)));
        let is_int = |ty| module.op(ty) == Op::TypeInt;
        (is_int(from) && is_int(to) && module.get_component_width(from) == module.get_component_width(to))
            .then_some(source)
    }

    /// Makes the indices of an access chain skip casts that only change signedness.
    #[inline]
    pub(super) fn strip_index_casts(&mut self, chain: Id) {
        for index in AccessChain::INDICES..self.module.words(chain).len() {
            if let Some(source) = self.get_sign_cast_source(self.module.arg(chain, index)) {
                self.module.set_arg(chain, index, source);
            }
        }
    }

    /// Makes an equality test skip casts that only change signedness, if its operands then have the same type.
    #[inline]
    pub(super) fn strip_equality_casts(&mut self, comparison: Id) {
        let Some(left) = self.get_sign_cast_source(self.module.left_operand(comparison)) else { return };
        let (ty, right) = (self.module.ty(left), self.module.right_operand(comparison));
        let right = match self.get_splat_bits(right) {
            Some(bits) => Some(self.module.constant(ty, bits)),
            None => self.get_sign_cast_source(right),
        };
        if let Some(right) = right.filter(|&right| self.module.ty(right) == ty) {
            self.module.set_binary_operands(comparison, left, right);
        }
    }
}
