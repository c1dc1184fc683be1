//! Rules for comparisons, Boolean operations and selects.

use smallvec::SmallVec;
use spirula_grammar::Op;
use spirula_ir::Id;
use spirula_ir::views::Select;

use super::FoldingBuilder;

/// Each comparison beside its negation.
const OPPOSITES: [(Op, Op); 12] = [
    (Op::IEqual, Op::INotEqual),
    (Op::LogicalEqual, Op::LogicalNotEqual),
    (Op::ULessThan, Op::UGreaterThanEqual),
    (Op::SLessThan, Op::SGreaterThanEqual),
    (Op::UGreaterThan, Op::ULessThanEqual),
    (Op::SGreaterThan, Op::SLessThanEqual),
    (Op::FOrdEqual, Op::FUnordNotEqual),
    (Op::FOrdNotEqual, Op::FUnordEqual),
    (Op::FOrdLessThan, Op::FUnordGreaterThanEqual),
    (Op::FOrdGreaterThan, Op::FUnordLessThanEqual),
    (Op::FOrdLessThanEqual, Op::FUnordGreaterThan),
    (Op::FOrdGreaterThanEqual, Op::FUnordLessThan),
];
/// The comparisons from here on in [`OPPOSITES`] stay as written: many translators lose the order of NaNs.
const ORDERED_FLOATS: usize = 7;

impl FoldingBuilder<'_> {
    pub(super) fn fold_boolean(&mut self, id: Id) -> Option<Id> {
        let op = self.module.op(id);
        if matches!(op, Op::IEqual | Op::INotEqual) {
            self.strip_equality_casts(id);
        }
        let (a, b) = self.module.binary_operands(id);
        match (op, self.get_splat_bits(b)) {
            (Op::LogicalNot, _) if self.module.op(a) == op => Some(self.module.unary_operand(a)),
            (Op::LogicalNot, _) => {
                let inner = self.module.op(a);
                let opposite = OPPOSITES[..ORDERED_FLOATS]
                    .iter()
                    .find_map(|&(x, y)| [(x, y), (y, x)].into_iter().find(|pair| pair.0 == inner))?
                    .1;
                let operands = [self.module.left_operand(a), self.module.right_operand(a)];
                self.module.same_decorations(id, a).then(|| self.rewrite_in_place(id, opposite, &operands))?
            }
            (Op::LogicalAnd | Op::LogicalEqual, Some(1)) | (Op::LogicalOr | Op::LogicalNotEqual, Some(0)) => Some(a),
            (Op::LogicalAnd, Some(0)) | (Op::LogicalOr, Some(1)) => Some(b),
            (Op::LogicalEqual, Some(0)) | (Op::LogicalNotEqual, Some(1)) => {
                self.rewrite_in_place(id, Op::LogicalNot, &[a])
            }
            (Op::LogicalAnd | Op::LogicalOr, _) if a == b => Some(a),
            (Op::ULessThan, Some(0)) => self.make_splat(id, 0),
            (Op::UGreaterThanEqual, Some(0)) => self.make_splat(id, 1),
            (
                Op::IEqual
                | Op::ULessThanEqual
                | Op::SLessThanEqual
                | Op::UGreaterThanEqual
                | Op::SGreaterThanEqual
                | Op::LogicalEqual,
                _,
            ) if a == b => self.make_splat(id, 1),
            (
                Op::INotEqual
                | Op::ULessThan
                | Op::SLessThan
                | Op::UGreaterThan
                | Op::SGreaterThan
                | Op::LogicalNotEqual,
                _,
            ) if a == b => self.make_splat(id, 0),
            (_, Some(_)) if self.module.op(a) == Op::Select && OPPOSITES.iter().any(|&(x, y)| op == x || op == y) => {
                self.fold_compared_select(id, a, b)
            }
            _ => None,
        }
    }

    /// Comparing a choice of two constants with a third is a choice of two answers.
    fn fold_compared_select(&mut self, id: Id, choice: Id, constant: Id) -> Option<Id> {
        let (op, ty) = (self.module.op(id), self.module.ty(id));
        let &[condition, x, y] = self.module.args(choice) else { return None };
        if !self.module.is_const(x) || !self.module.is_const(y) || self.module.ty(condition) != ty {
            return None;
        }
        let [x, y] = [x, y].map(|side| self.emit_ids(op, ty, &[side, constant]));
        self.rewrite_in_place(id, Op::Select, &[condition, x, y])
    }

    pub(super) fn fold_select(&mut self, id: Id) -> Option<Id> {
        let &[condition, x, y] = self.module.args(id) else { return None };
        let is_same_test =
            |value| self.module.op(value) == Op::Select && Select::new(self.module, value).condition() == condition;
        match self.get_splat_bits(condition) {
            Some(truth) => Some(if truth != 0 { x } else { y }),
            _ if x == y || self.module.op(y) == Op::Undef => Some(x),
            _ if self.module.op(x) == Op::Undef => Some(y),
            _ if self.module.op(condition) == Op::LogicalNot => {
                self.rewrite_in_place(id, Op::Select, &[self.module.unary_operand(condition), y, x])
            }
            _ if is_same_test(x) => {
                self.rewrite_in_place(id, Op::Select, &[condition, Select::new(self.module, x).true_value(), y])
            }
            _ if is_same_test(y) => {
                self.rewrite_in_place(id, Op::Select, &[condition, x, Select::new(self.module, y).false_value()])
            }
            _ if self.module.is_const(condition) => {
                let truths = super::constants::get_constant_value(self.module, condition)?.lanes;
                let picks =
                    (0..).zip(&truths).map(|(lane, &truth)| if truth != 0 { lane } else { lane + truths.len() as u32 });
                let words: SmallVec<u32, 6> = [x.0, y.0].into_iter().chain(picks).collect();
                self.rewrite_words_in_place(id, Op::VectorShuffle, &words)
            }
            _ if self.module.ty(condition) != self.module.ty(id) => None,
            _ => match (self.get_splat_bits(x), self.get_splat_bits(y)) {
                (Some(0), Some(1)) => self.rewrite_in_place(id, Op::LogicalNot, &[condition]),
                (Some(1), Some(0)) => Some(condition),
                // These do not become `OpLogicalOr` and `OpLogicalAnd`, which the side not chosen could poison.
                _ if x == condition => {
                    self.make_splat(id, 1).and_then(|x| self.rewrite_in_place(id, Op::Select, &[condition, x, y]))
                }
                _ if y == condition => {
                    self.make_splat(id, 0).and_then(|y| self.rewrite_in_place(id, Op::Select, &[condition, x, y]))
                }
                _ => None,
            },
        }
    }
}
