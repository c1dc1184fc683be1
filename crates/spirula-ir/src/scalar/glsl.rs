//! Recipes of GLSL.std.450, by the formulas of its specification.

use std::f64::consts::PI;

use spirula_grammar::Glsl;

use super::core::bitcast;
use super::number::by_lane;
use super::{Kind, Number, Numbers, Primitive as P, linear};

const SINGLE: Kind = Kind::Float(32);

pub(super) fn expand<'m>(op: Glsl, result: Kind, operands: &[Numbers<'m>]) -> Option<Numbers<'m>> {
    let (first, kind) = (&operands[0], operands[0][0].kind);
    let normalized = match op {
        Glsl::PackSnorm4x8 | Glsl::UnpackSnorm4x8 => Some((8, true)),
        Glsl::PackUnorm4x8 | Glsl::UnpackUnorm4x8 => Some((8, false)),
        Glsl::PackSnorm2x16 | Glsl::UnpackSnorm2x16 => Some((16, true)),
        Glsl::PackUnorm2x16 | Glsl::UnpackUnorm2x16 => Some((16, false)),
        _ => None,
    };
    match (op, kind, normalized) {
        (_, SINGLE, Some((bits, signed))) => pack(first, bits, signed),
        (_, Kind::Int(32), Some((bits, signed))) => unpack(first, bits, signed),
        (Glsl::PackHalf2x16, SINGLE, _) => {
            bitcast(&first.iter().map(|a| a.convert(Kind::Float(16))).collect::<Numbers>(), Kind::Int(32), 1)
        }
        (Glsl::UnpackHalf2x16, Kind::Int(32), _) => {
            Some(bitcast(first, Kind::Float(16), 2)?.iter().map(|a| a.convert(SINGLE)).collect())
        }
        (Glsl::PackDouble2x32, Kind::Int(32), _) => bitcast(first, Kind::Float(64), 1),
        (Glsl::UnpackDouble2x32, Kind::Float(64), _) => bitcast(first, Kind::Int(32), 2),
        _ => by_lane(operands, |lane| match (op, lane) {
            (Glsl::Ldexp, &[a, exponent]) if kind.is_float() && exponent.kind.is_int() => Some(ldexp(a, exponent)),
            _ if lane.iter().any(|number| number.kind != kind) => None,
            _ if kind.is_int() => integer(op, result, lane),
            _ if kind.is_float() => float(op, lane).or_else(|| transcendental(op, lane)),
            _ => None,
        })
        .or_else(|| if kind.is_float() { linear::geometry(op, operands) } else { None }),
    }
}

fn integer<'m>(op: Glsl, result: Kind, lane: &[Number<'m>]) -> Option<Number<'m>> {
    let highest_bit = |a: Number<'m>| {
        let a = a.widen(false);
        result.is_int().then(|| (a.int(a.bits() - 1) - a.unary(P::LeadingZeros)).resize(result, true))
    };
    let clamp = |x: Number<'m>, low, high: Number<'m>, [max, min, less]: [P; 3]| {
        x.binary(max, low).binary(min, high).undefined_if(|| high.test(less, low))
    };
    Some(match (op, lane) {
        (Glsl::SAbs, &[a]) => a.abs(),
        (Glsl::SSign, &[a]) => a.binary(P::SMax, a.int(-1)).binary(P::SMin, a.int(1)),
        (Glsl::FindILsb, &[a]) => highest_bit(a & -a)?,
        (Glsl::FindUMsb, &[a]) => highest_bit(a)?,
        (Glsl::FindSMsb, &[a]) => highest_bit(a.is_negative().select(!a, a))?,
        (Glsl::UMin, &[a, b]) => a.binary(P::UMin, b),
        (Glsl::UMax, &[a, b]) => a.binary(P::UMax, b),
        (Glsl::SMin, &[a, b]) => a.binary(P::SMin, b),
        (Glsl::SMax, &[a, b]) => a.binary(P::SMax, b),
        (Glsl::UClamp, &[x, low, high]) => clamp(x, low, high, [P::UMax, P::UMin, P::ULess]),
        (Glsl::SClamp, &[x, low, high]) => clamp(x, low, high, [P::SMax, P::SMin, P::SLess]),
        _ => return None,
    })
}

fn clamp<'m>(x: Number<'m>, low: Number<'m>, high: Number<'m>) -> Number<'m> {
    x.binary(P::FMax, low).binary(P::FMin, high)
}

fn float<'m>(op: Glsl, lane: &[Number<'m>]) -> Option<Number<'m>> {
    let real = |value| lane[0].real(value);
    Some(match (op, lane) {
        // `Round` may take halves either way.
        (Glsl::Round | Glsl::RoundEven, &[a]) => a.unary(P::RoundEven),
        (Glsl::Trunc, &[a]) => a.unary(P::Trunc),
        (Glsl::Floor, &[a]) => a.unary(P::Floor),
        (Glsl::Ceil, &[a]) => a.unary(P::Ceil),
        (Glsl::Fract, &[a]) => a - a.unary(P::Floor),
        (Glsl::FAbs, &[a]) => a.abs(),
        (Glsl::FSign, &[a]) => real(0.0).below(a.abs()).select(a & a.sign_bit() | real(1.0), real(0.0)),
        (Glsl::Radians, &[a]) => a * real(PI / 180.0),
        (Glsl::Degrees, &[a]) => a * real(180.0 / PI),
        (Glsl::Sqrt, &[a]) => a.unary(P::Sqrt).undefined_if(|| a.is_negative()),
        (Glsl::InverseSqrt, &[a]) => (real(1.0) / a.unary(P::Sqrt)).undefined_if(|| a.at_most(real(0.0))),
        (Glsl::NMin, &[a, b]) => a.binary(P::FMin, b),
        (Glsl::NMax, &[a, b]) => a.binary(P::FMax, b),
        (Glsl::FMin, &[a, b]) => a.binary(P::FMin, b).undefined_if(|| a.is_nan() | b.is_nan()),
        (Glsl::FMax, &[a, b]) => a.binary(P::FMax, b).undefined_if(|| a.is_nan() | b.is_nan()),
        (Glsl::Step, &[edge, x]) => x.below(edge).select(real(0.0), real(1.0)),
        (Glsl::NClamp, &[x, low, high]) => clamp(x, low, high).undefined_if(|| high.below(low)),
        (Glsl::FClamp, &[x, low, high]) => clamp(x, low, high).undefined_if(|| !low.at_most(high) | x.is_nan()),
        (Glsl::FMix, &[x, y, a]) => x * (real(1.0) - a) + y * a,
        (Glsl::SmoothStep, &[low, high, x]) => {
            let t = clamp((x - low) / (high - low), real(0.0), real(1.0));
            (t * t * (real(3.0) - real(2.0) * t)).undefined_if(|| !low.below(high) | x.is_nan())
        }
        (Glsl::Fma, &[a, b, c]) => a.widen(false).raw(P::Fma, b.widen(false), c.widen(false)).narrow(a.kind),
        _ => return None,
    })
}

/// These instructions have no 64-bit form.
fn transcendental<'m>(op: Glsl, lane: &[Number<'m>]) -> Option<Number<'m>> {
    let real = |value| lane[0].real(value);
    Some(match (op, lane) {
        _ if lane[0].is_wide() => return None,
        (Glsl::Sin, &[a]) => a.unary(P::Sin),
        (Glsl::Cos, &[a]) => a.unary(P::Cos),
        (Glsl::Tan, &[a]) => a.unary(P::Tan),
        (Glsl::Asin, &[a]) => a.unary(P::Asin).undefined_if(|| real(1.0).below(a.abs())),
        (Glsl::Acos, &[a]) => a.unary(P::Acos).undefined_if(|| real(1.0).below(a.abs())),
        (Glsl::Atan, &[a]) => a.unary(P::Atan),
        (Glsl::Sinh, &[a]) => a.unary(P::Sinh),
        (Glsl::Cosh, &[a]) => a.unary(P::Cosh),
        (Glsl::Tanh, &[a]) => a.unary(P::Tanh),
        (Glsl::Asinh, &[a]) => a.unary(P::Asinh),
        (Glsl::Acosh, &[a]) => a.unary(P::Acosh).undefined_if(|| a.below(real(1.0))),
        (Glsl::Atanh, &[a]) => a.unary(P::Atanh).undefined_if(|| real(1.0).at_most(a.abs())),
        (Glsl::Exp, &[a]) => a.unary(P::Exp),
        (Glsl::Exp2, &[a]) => a.unary(P::Exp2),
        (Glsl::Log, &[a]) => a.unary(P::Log).undefined_if(|| a.at_most(real(0.0))),
        (Glsl::Log2, &[a]) => a.unary(P::Log2).undefined_if(|| a.at_most(real(0.0))),
        (Glsl::Atan2, &[y, x]) => y.binary(P::Atan2, x).undefined_if(|| y.is_zero() & x.is_zero()),
        (Glsl::Pow, &[x, y]) => {
            x.binary(P::Pow, y).undefined_if(|| x.is_negative() | x.is_zero() & y.at_most(real(0.0)))
        }
        _ => return None,
    })
}

fn ldexp<'m>(a: Number<'m>, exponent: Number<'m>) -> Number<'m> {
    let (wide, exponent) = (a.widen(false), exponent.widen(true));
    let exponent = exponent.binary(P::SMax, exponent.int(-4096)).binary(P::SMin, exponent.int(4096));
    let operand = exponent.resize(Kind::Int(wide.bits() as u8), true);
    let result = wide.raw(P::Ldexp, operand, operand).narrow(a.kind);
    let largest = exponent.int(if a.is_wide() { 1024 } else { 128 });
    result.undefined_if(|| largest.test(P::SLess, exponent) | a.is_finite() & !result.is_finite())
}

/// One lane of the instructions with two results.
pub(super) fn pair<'m>(op: Glsl, a: Number<'m>) -> Option<(Number<'m>, Number<'m>)> {
    match op {
        _ if !a.kind.is_float() => None,
        Glsl::Modf | Glsl::ModfStruct => {
            let whole = a.unary(P::Trunc);
            let fraction = a.equals(whole).select(a.int(0), a - whole);
            Some((fraction.abs() | a & a.sign_bit(), whole))
        }
        Glsl::Frexp | Glsl::FrexpStruct => {
            let exponent = a.widen(false).unary(P::Exponent).low(Kind::Int(32));
            Some((a.unary(P::Significand).undefined_if(|| !a.is_finite()), exponent.undefined_if(|| !a.is_finite())))
        }
        _ => None,
    }
}

fn scale(bits: u8, signed: bool) -> f64 {
    f64::from((1u32 << (bits - u8::from(signed))) - 1)
}

fn pack<'m>(vector: &[Number<'m>], bits: u8, signed: bool) -> Option<Numbers<'m>> {
    let field = |&a: &Number<'m>| {
        let scaled = clamp(a, a.real(if signed { -1.0 } else { 0.0 }), a.real(1.0)) * a.real(scale(bits, signed));
        scaled.unary(P::RoundEven).to_int(Kind::Int(bits), signed).undefined_if(|| a.is_nan())
    };
    bitcast(&vector.iter().map(field).collect::<Numbers>(), Kind::Int(32), 1)
}

fn unpack<'m>(word: &[Number<'m>], bits: u8, signed: bool) -> Option<Numbers<'m>> {
    let component = |field: &Number<'m>| {
        let real = field.to_float(SINGLE, signed);
        let quotient = real / real.real(scale(bits, signed));
        if signed { quotient.binary(P::FMax, real.real(-1.0)) } else { quotient }
    };
    Some(bitcast(word, Kind::Int(bits), 32 / usize::from(bits))?.iter().map(component).collect())
}
