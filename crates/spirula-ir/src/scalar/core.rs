//! Recipes of the core instructions. Each arm matches only operands of the kinds that the instruction allows.

use smallvec::SmallVec;
use spirula_grammar::Op;

use super::number::by_lane;
use super::{Kind, Number, Numbers, Primitive as P, linear};

pub(super) fn expand<'m>(op: Op, result: Kind, lanes: usize, operands: &[Numbers<'m>]) -> Option<Numbers<'m>> {
    let one = |number: Option<Number<'m>>| Some(SmallVec::from([number?]));
    match (op, operands) {
        (Op::Bitcast, [a]) => bitcast(a, result, lanes),
        (Op::Any, [a]) => one(a.iter().copied().reduce(|a, b| a | b)),
        (Op::All, [a]) => one(a.iter().copied().reduce(|a, b| a & b)),
        (Op::SDot | Op::SDotAccSat, _) => one(integer_dot(operands, result, [true, true], op != Op::SDot)),
        (Op::UDot | Op::UDotAccSat, _) => one(integer_dot(operands, result, [false, false], op != Op::UDot)),
        (Op::SUDot | Op::SUDotAccSat, _) => one(integer_dot(operands, result, [true, false], op != Op::SUDot)),
        (
            Op::Dot | Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::OuterProduct,
            [a, b],
        ) => linear::product(op, a, b, lanes),
        _ => by_lane(operands, |lane| match (op, lane) {
            (Op::Select, &[c, a, b]) if c.kind == Kind::Bool && a.kind == b.kind => Some(c.select(a, b)),
            _ if lane.iter().all(|number| number.kind.is_int()) => integer(op, result, lane),
            _ if lane.iter().any(|number| number.kind != lane[0].kind) => None,
            _ if lane[0].kind.is_float() => float(op, result, lane),
            _ => logical(op, lane),
        }),
    }
}

fn logical<'m>(op: Op, lane: &[Number<'m>]) -> Option<Number<'m>> {
    Some(match (op, lane) {
        (Op::LogicalNot, &[a]) => !a,
        (Op::LogicalAnd, &[a, b]) => a & b,
        (Op::LogicalOr, &[a, b]) => a | b,
        (Op::LogicalEqual, &[a, b]) => a.equals(b),
        (Op::LogicalNotEqual, &[a, b]) => a ^ b,
        _ => return None,
    })
}

fn integer<'m>(op: Op, result: Kind, lane: &[Number<'m>]) -> Option<Number<'m>> {
    let shift = |primitive, a: Number<'m>, count: Number<'m>| {
        a.binary(primitive, count.resize(a.kind, false)).undefined_if(|| count.int(a.bits()).at_most(count))
    };
    Some(match (op, lane) {
        (Op::SNegate, &[a]) => -a,
        (Op::Not, &[a]) => !a,
        (Op::BitCount, &[a]) if result.is_int() => a.unary(P::BitCount).resize(result, false),
        (Op::BitReverse, &[a]) => {
            let wide = a.widen(false);
            (wide.unary(P::BitReverse) >> wide.int(wide.bits() - a.bits())).cast(a.kind)
        }
        (Op::UConvert | Op::SConvert, &[a]) if result.is_int() => a.resize(result, op == Op::SConvert),
        (Op::ConvertUToF | Op::ConvertSToF, &[a]) if result.is_float() => a.to_float(result, op == Op::ConvertSToF),
        (Op::ShiftLeftLogical, &[a, b]) => shift(P::ShiftLeft, a, b),
        (Op::ShiftRightLogical, &[a, b]) => shift(P::ShiftRight, a, b),
        (Op::ShiftRightArithmetic, &[a, b]) => shift(P::ShiftRightSigned, a, b),
        (Op::BitFieldInsert, &[a, b, offset, count]) if a.kind == b.kind => {
            bit_field(a, offset, count, |offset, _, mask| a & !(mask << offset) | (b & mask) << offset)
        }
        (Op::BitFieldUExtract, &[a, offset, count]) => {
            bit_field(a, offset, count, |offset, _, mask| a >> offset & mask)
        }
        (Op::BitFieldSExtract, &[a, offset, count]) => bit_field(a, offset, count, |offset, count, mask| {
            let sign = a.int(1) << (count - a.int(1)) & mask;
            (a >> offset & mask ^ sign) - sign
        }),
        (_, &[a, b]) if a.kind == b.kind => integer_pair(op, a, b)?,
        _ => return None,
    })
}

fn integer_pair<'m>(op: Op, a: Number<'m>, b: Number<'m>) -> Option<Number<'m>> {
    let overflows = || b.is_zero() | a.equals(a.sign_bit()) & b.equals(b.int(-1));
    Some(match op {
        Op::IAdd => a + b,
        Op::ISub => a - b,
        Op::IMul => a * b,
        Op::UDiv => (a / b).undefined_if(|| b.is_zero()),
        Op::UMod => a.binary(P::URem, b).undefined_if(|| b.is_zero()),
        Op::SDiv => a.binary(P::SDiv, b).undefined_if(overflows),
        Op::SRem => a.binary(P::SRem, b).undefined_if(overflows),
        Op::SMod => {
            let rest = a.binary(P::SRem, b);
            (!rest.is_zero() & (rest ^ b).is_negative()).select(rest + b, rest).undefined_if(overflows)
        }
        Op::BitwiseAnd => a & b,
        Op::BitwiseOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual => a.equals(b),
        Op::INotEqual => a.test(P::NotEqual, b),
        Op::ULessThan => a.below(b),
        Op::ULessThanEqual => a.at_most(b),
        Op::UGreaterThan => b.below(a),
        Op::UGreaterThanEqual => b.at_most(a),
        Op::SLessThan => a.test(P::SLess, b),
        Op::SLessThanEqual => a.test(P::SLessEqual, b),
        Op::SGreaterThan => b.test(P::SLess, a),
        Op::SGreaterThanEqual => b.test(P::SLessEqual, a),
        _ => return None,
    })
}

/// Calls `recipe` with the offset, the count and a mask of `count` low bits, all of the base's type.
fn bit_field<'m>(
    base: Number<'m>,
    offset: Number<'m>,
    count: Number<'m>,
    recipe: impl Fn(Number<'m>, Number<'m>, Number<'m>) -> Number<'m>,
) -> Number<'m> {
    let (start, length, width) =
        (offset.resize(base.kind, false), count.resize(base.kind, false), base.int(base.bits()));
    let mask = length.below(width).select(!(base.int(-1) << length), base.int(-1));
    let too_big = |number: Number<'m>| number.int(base.bits()).below(number);
    recipe(start, length, mask).undefined_if(|| too_big(offset) | too_big(count) | too_big(start + length))
}

fn float<'m>(op: Op, result: Kind, lane: &[Number<'m>]) -> Option<Number<'m>> {
    Some(match (op, lane) {
        (Op::FNegate, &[a]) => -a,
        (Op::IsNan, &[a]) => a.is_nan(),
        (Op::IsInf, &[a]) => a.abs().equals(a.real(f64::INFINITY)),
        (Op::FConvert, &[a]) if result.is_float() => a.convert(result),
        (Op::ConvertFToU | Op::ConvertFToS, &[a]) if result.is_int() => a.to_int(result, op == Op::ConvertFToS),
        (Op::QuantizeToF16, &[a]) => {
            let near = a.convert(Kind::Float(16)).convert(a.kind);
            near.abs().below(a.real(1.0 / 16384.0)).select(a & a.sign_bit(), near)
        }
        (Op::FAdd, &[a, b]) => a + b,
        (Op::FSub, &[a, b]) => a - b,
        (Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar, &[a, b]) => a * b,
        (Op::FDiv, &[a, b]) => a / b,
        // Vulkan defines both remainders by these formulas.
        (Op::FRem, &[a, b]) => (a - b * (a / b).unary(P::Trunc)).undefined_if(|| b.is_zero()),
        (Op::FMod, &[a, b]) => (a - b * (a / b).unary(P::Floor)).undefined_if(|| b.is_zero()),
        (Op::FOrdEqual, &[a, b]) => a.equals(b),
        (Op::FUnordNotEqual, &[a, b]) => a.test(P::FNotEqual, b),
        (Op::FOrdNotEqual, &[a, b]) => a.below(b) | b.below(a),
        (Op::FUnordEqual, &[a, b]) => !(a.below(b) | b.below(a)),
        (Op::FOrdLessThan, &[a, b]) => a.below(b),
        (Op::FOrdLessThanEqual, &[a, b]) => a.at_most(b),
        (Op::FOrdGreaterThan, &[a, b]) => b.below(a),
        (Op::FOrdGreaterThanEqual, &[a, b]) => b.at_most(a),
        (Op::FUnordLessThan, &[a, b]) => !b.at_most(a),
        (Op::FUnordLessThanEqual, &[a, b]) => !b.below(a),
        (Op::FUnordGreaterThan, &[a, b]) => !a.at_most(b),
        (Op::FUnordGreaterThanEqual, &[a, b]) => !a.below(b),
        _ => return None,
    })
}

/// One lane of the integer instructions with two results.
pub(super) fn pair<'m>(op: Op, a: Number<'m>, b: Number<'m>) -> Option<(Number<'m>, Number<'m>)> {
    if !a.kind.is_int() || a.kind != b.kind {
        return None;
    }
    let high = |signed| match a.bits() {
        8 | 16 => ((a.widen(signed) * b.widen(signed)) >> a.widen(false).int(a.bits())).narrow(a.kind),
        _ => a.binary(if signed { P::SMulHigh } else { P::UMulHigh }, b),
    };
    Some(match op {
        Op::IAddCarry => (a + b, (a + b).below(a).cast(a.kind)),
        Op::ISubBorrow => (a - b, a.below(b).cast(a.kind)),
        Op::UMulExtended => (a * b, high(false)),
        Op::SMulExtended => (a * b, high(true)),
        _ => return None,
    })
}

/// The same bits cut into `lanes` numbers of another type, lowest first.
pub(super) fn bitcast<'m>(from: &[Number<'m>], kind: Kind, lanes: usize) -> Option<Numbers<'m>> {
    let (old, new) = (from[0].kind.bits() as usize, kind.bits() as usize);
    if old == 1 || new == 1 || old * from.len() != new * lanes {
        return None;
    }
    let (old_int, new_int) = (Kind::Int(old as u8), Kind::Int(new as u8));
    // The sign and payload of a NaN are not the shader's to rely on.
    let bits = |a: Number<'m>| if a.kind.is_float() { a.undefined_if(|| a.is_nan()).cast(old_int) } else { a };
    let lane = |i: usize| {
        if new <= old {
            let (whole, at) = (bits(from[i * new / old]), i * new % old);
            if new == old {
                return whole;
            }
            let word = Number::from_word(whole.machine, Kind::Int(32), whole.words[at / 32]);
            return (word >> word.int(at as i64 % 32)).narrow(new_int);
        }
        let mut words = [Number::new(from[0].machine, Kind::Int(32), 0); 2];
        for (k, &part) in from[i * new / old..][..new / old].iter().enumerate() {
            let word = &mut words[k * old / 32];
            *word = *word | bits(part).widen(false) << word.int((k * old % 32) as i64);
        }
        Number { words: words.map(|word| word.words[0]), ..from[0] }
    };
    Some((0..lanes).map(|i| lane(i).cast(kind)).collect())
}

fn integer_dot<'m>(operands: &[Numbers<'m>], kind: Kind, signed: [bool; 2], accumulates: bool) -> Option<Number<'m>> {
    let all_int = kind.is_int() && operands.iter().all(|numbers| numbers[0].kind.is_int());
    if !all_int || operands.len() != 2 + usize::from(accumulates) || operands[0].len() != operands[1].len() {
        return None;
    }
    let [a, b] = [0, 1].map(|i| match operands[i].len() {
        1 => bitcast(&operands[i], Kind::Int(8), 4),
        _ => Some(operands[i].clone()),
    });
    let (a, b) = (a?, b?);
    let sum = |kind| {
        let products = a.iter().zip(&b).map(|(a, b)| a.resize(kind, signed[0]) * b.resize(kind, signed[1]));
        products.reduce(|a, b| a + b)
    };
    let dot = sum(kind)?;
    let Some(addend) = operands.get(2) else { return Some(dot) };
    let addend = Some(addend[0]).filter(|addend| addend.kind == kind)?;
    let total = dot + addend;
    let saturated = if signed[0] {
        let limit = addend.is_negative().select(dot.sign_bit(), !dot.sign_bit());
        ((dot ^ total) & (addend ^ total)).is_negative().select(limit, total)
    } else {
        total.below(dot).select(dot.int(-1), total)
    };
    // Only the last addition saturates; an overflow before it is undefined.
    Some(saturated.undefined_if(|| !dot.resize(Kind::Int(64), signed[0]).equals(sum(Kind::Int(64)).unwrap_or(dot))))
}
