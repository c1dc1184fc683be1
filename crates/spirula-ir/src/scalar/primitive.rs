//! The functions of words from which every instruction is made.
//!
//! Each is total: where SPIR-V leaves a result undefined, it still gives fixed bits. The 32-bit forms have no
//! branches that a compiler cannot turn into selects, so a loop over one primitive vectorizes.

use std::hint::select_unpredictable as pick;

use super::math;

macro_rules! primitives {
    (|$a:ident, $b:ident, $c:ident| $($(#[$doc:meta])* $name:ident / $arity:literal => $result:expr,)*) => {
        /// A function of up to three words. Comparisons give 0 or 1; the names follow SPIR-V's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Primitive { $($(#[$doc])* $name,)* }

        impl Primitive {
            /// Every primitive, at the index of its discriminant.
            pub const ALL: &[Primitive] = &[$(Primitive::$name,)*];

            /// How many operands it reads.
            pub const fn arity(self) -> usize {
                match self { $(Primitive::$name => $arity,)* }
            }

            /// The result on 32-bit words.
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
            pub fn apply(self, $a: u32, $b: u32, $c: u32) -> u32 {
                use narrow::*;
                match self { $(Primitive::$name => $result,)* }
            }

            /// The result on 64-bit words.
            #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
            pub fn apply_wide(self, $a: u64, $b: u64, $c: u64) -> u64 {
                use wide::*;
                match self { $(Primitive::$name => $result,)* }
            }
        }
    };
}

primitives! { |a, b, c|
    Add/2 => a.wrapping_add(b),
    Sub/2 => a.wrapping_sub(b),
    Mul/2 => a.wrapping_mul(b),
    UMulHigh/2 => ((a as Double * b as Double) >> Word::BITS) as Word,
    SMulHigh/2 => ((a as Signed as Double).wrapping_mul(b as Signed as Double) >> Word::BITS) as Word,
    UDiv/2 => divide(a, b),
    SDiv/2 => divide_signed(a, b),
    URem/2 => a.wrapping_sub(divide(a, b).wrapping_mul(b)),
    SRem/2 => a.wrapping_sub(divide_signed(a, b).wrapping_mul(b)),
    And/2 => a & b,
    Or/2 => a | b,
    Xor/2 => a ^ b,
    ShiftLeft/2 => a.wrapping_shl(b as u32),
    ShiftRight/2 => a.wrapping_shr(b as u32),
    ShiftRightSigned/2 => (a as Signed).wrapping_shr(b as u32) as Word,
    Equal/2 => (a == b).into(),
    NotEqual/2 => (a != b).into(),
    ULess/2 => (a < b).into(),
    ULessEqual/2 => (a <= b).into(),
    SLess/2 => ((a as Signed) < b as Signed).into(),
    SLessEqual/2 => (a as Signed <= b as Signed).into(),
    UMin/2 => a.min(b),
    UMax/2 => a.max(b),
    SMin/2 => (a as Signed).min(b as Signed) as Word,
    SMax/2 => (a as Signed).max(b as Signed) as Word,
    /// The second operand if the first is not zero, or else the third.
    Select/3 => pick(a != 0, b, c),
    BitCount/1 => a.count_ones().into(),
    BitReverse/1 => a.reverse_bits(),
    LeadingZeros/1 => a.leading_zeros().into(),
    FAdd/2 => word(real(a) + real(b)),
    FSub/2 => word(real(a) - real(b)),
    FMul/2 => word(real(a) * real(b)),
    FDiv/2 => word(real(a) / real(b)),
    /// `a * b + c`, rounded once.
    Fma/3 => word(real(a).mul_add(real(b), real(c))),
    /// `a * b + c`, rounded twice: the same as `FMul` and then `FAdd`.
    FMulAdd/3 => word(real(a) * real(b) + real(c)),
    /// `a ^ a >> b`: the same as `ShiftRight` and then `Xor`.
    XorShift/2 => a ^ a.wrapping_shr(b as u32),
    /// Ignores a NaN, and takes -0 as less than +0.
    FMin/2 => pick(real(a) == real(b), a | b, pick((real(b) < real(a)) | real(a).is_nan(), b, a)),
    /// Ignores a NaN, and takes -0 as less than +0.
    FMax/2 => pick(real(a) == real(b), a & b, pick((real(b) > real(a)) | real(a).is_nan(), b, a)),
    Sqrt/1 => word(real(a).sqrt()),
    Floor/1 => word(real(a).floor()),
    Ceil/1 => word(real(a).ceil()),
    Trunc/1 => word(real(a).trunc()),
    RoundEven/1 => word(real(a).round_ties_even()),
    FEqual/2 => (real(a) == real(b)).into(),
    /// True if either operand is a NaN.
    FNotEqual/2 => (real(a) != real(b)).into(),
    FLess/2 => (real(a) < real(b)).into(),
    FLessEqual/2 => (real(a) <= real(b)).into(),
    /// Saturates; a NaN gives 0.
    FToS/1 => to_signed(real(a)),
    /// Saturates; a NaN gives 0.
    FToU/1 => to_unsigned(real(a)),
    SToF/1 => word(a as Signed as Real),
    UToF/1 => word(a as Real),
    /// From the low 16 bits.
    FromHalf/1 => word(math::half_to_float(a as u32) as Real),
    ToHalf/1 => to_half(real(a)).into(),
    Sin/1 => word(math::sin(real(a).into()) as Real),
    Cos/1 => word(math::cos(real(a).into()) as Real),
    Exp/1 => word(math::exp2(f64::from(real(a)) * std::f64::consts::LOG2_E) as Real),
    Exp2/1 => word(math::exp2(real(a).into()) as Real),
    Log/1 => word((math::log2(real(a).into()) * std::f64::consts::LN_2) as Real),
    Log2/1 => word(math::log2(real(a).into()) as Real),
    Pow/2 => word(math::pow(real(a).into(), real(b).into()) as Real),
    Tan/1 => by(libm::tan, a),
    Asin/1 => by(libm::asin, a),
    Acos/1 => by(libm::acos, a),
    Atan/1 => by(libm::atan, a),
    Sinh/1 => by(libm::sinh, a),
    Cosh/1 => by(libm::cosh, a),
    Tanh/1 => by(libm::tanh, a),
    Asinh/1 => by(libm::asinh, a),
    Acosh/1 => by(libm::acosh, a),
    Atanh/1 => by(libm::atanh, a),
    Atan2/2 => word(libm::atan2(real(a).into(), real(b).into()) as Real),
    Ldexp/2 => word(libm::ldexp(real(a).into(), (b as Signed).clamp(-4096, 4096) as i32) as Real),
    Significand/1 => word(libm::frexp(real(a).into()).0 as Real),
    Exponent/1 => libm::frexp(real(a).into()).1 as Signed as Word,
    /// From the 32-bit float in the low bits.
    FromSingle/1 => word(f32::from_bits(a as u32) as Real),
    /// To a 32-bit float in the low bits, as are the next two.
    ToSingle/1 => narrow::word(real(a) as f32).into(),
    SToSingle/1 => narrow::word(a as Signed as f32).into(),
    UToSingle/1 => narrow::word(a as f32).into(),
}

/// What the table above needs for one width.
macro_rules! width {
    ($word:ty, $signed:ty, $double:ty, $real:ty, $nan:literal) => {
        pub type Word = $word;
        pub type Signed = $signed;
        pub type Double = $double;
        pub type Real = $real;

        #[inline(always)]
        pub fn real(bits: Word) -> Real {
            Real::from_bits(bits)
        }

        /// Hosts disagree on the sign and payload of a computed NaN, so all become one.
        #[inline(always)]
        pub fn word(real: Real) -> Word {
            if real.is_nan() { $nan } else { real.to_bits() }
        }

        pub fn by(function: fn(f64) -> f64, bits: Word) -> Word {
            word(function(real(bits).into()) as Real)
        }

        #[inline(always)]
        pub fn divide_signed(a: Word, b: Word) -> Word {
            let quotient = divide((a as Signed).unsigned_abs(), (b as Signed).unsigned_abs());
            if ((a ^ b) as Signed) < 0 { quotient.wrapping_neg() } else { quotient }
        }
    };
}

mod narrow {
    use super::math::{float_to_half, integer_bits};

    width!(u32, i32, u64, f32, 0x7fc0_0000);

    /// Processors have no vector integer division, but a 64-bit float holds this quotient exactly enough.
    #[inline(always)]
    pub fn divide(a: u32, b: u32) -> u32 {
        integer_bits((f64::from(a) / f64::from(b.max(1))).trunc()) | u32::from(b == 0).wrapping_neg()
    }

    /// The whole part of a float's magnitude, saturating, and 0 for a NaN. A cast would not vectorize.
    #[inline(always)]
    fn magnitude(x: f32) -> u32 {
        let shift = 158u32.wrapping_sub(x.to_bits() >> 23 & 0xff);
        let beyond = u32::from(x.abs() >= 4_294_967_296.0).wrapping_neg();
        (x.to_bits() << 8 | 1 << 31).wrapping_shr(shift) & u32::from(shift < 32).wrapping_neg() | beyond
    }

    #[inline(always)]
    pub fn to_signed(x: f32) -> u32 {
        let sign = (x.to_bits() as i32 >> 31) as u32;
        (magnitude(x).min((i32::MAX as u32).wrapping_sub(sign)) ^ sign).wrapping_sub(sign)
    }

    #[inline(always)]
    pub fn to_unsigned(x: f32) -> u32 {
        magnitude(x) & !(x.to_bits() as i32 >> 31) as u32
    }

    #[inline(always)]
    pub fn to_half(x: f32) -> u32 {
        float_to_half(x)
    }
}

mod wide {
    width!(u64, i64, u128, f64, 0x7ff8_0000_0000_0000);

    pub fn divide(a: u64, b: u64) -> u64 {
        a.checked_div(b).unwrap_or(u64::MAX)
    }

    pub fn to_signed(x: f64) -> u64 {
        x as i64 as u64
    }

    pub fn to_unsigned(x: f64) -> u64 {
        x as u64
    }

    /// Rounding to odd on the way through 32 bits keeps the second rounding right.
    pub fn to_half(x: f64) -> u32 {
        let near = x as f32;
        let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > x.abs());
        super::math::float_to_half(f32::from_bits(toward_zero | u32::from(f64::from(near) != x)))
    }
}
