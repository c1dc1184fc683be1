//! The common transcendental functions and half-float conversions, without branches or tables so that they vectorize.
//!
//! The functions take 32-bit floats widened to 64 bits and work there, so that the rounded result is within one unit
//! in the last place. Sine and cosine lose that accuracy beyond 2^20, far outside the range that Vulkan specifies.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::hint::select_unpredictable as pick;

/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The low 32 bits, in two's complement, of the integer nearest to `x`, which is less than 2^51 in magnitude.
#[inline(always)]
pub(super) fn integer_bits(x: f64) -> u32 {
    (x + ROUNDER).to_bits() as u32
}

const fn reciprocals<const N: usize>(mut values: [f64; N]) -> [f64; N] {
    let mut at = 0;
    while at < N {
        (values[at], at) = (1.0 / values[at], at + 1);
    }
    values
}

/// Horner's rule, from the highest coefficient down.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

/// The sine of `x + quarter * pi / 2`, for a `quarter` of 0 or 1.
#[inline(always)]
fn sine(x: f64, quarter: f64) -> f64 {
    // Pi in two parts, the first short enough for its product with the count to be exact.
    const PI_HIGH: f64 = f64::from_bits(0x4009_21fb_5000_0000);
    const PI_LOW: f64 = 3.178_650_954_705_639e-8;
    let rounded = x * FRAC_1_PI + 0.5 * quarter + ROUNDER;
    let turns = rounded - ROUNDER - 0.5 * quarter;
    let r = (x - turns * PI_HIGH - turns * PI_LOW).clamp(-1.6, 1.6);
    let taylor = const { reciprocals([6_227_020_800.0, -39_916_800.0, 362_880.0, -5040.0, 120.0, -6.0, 1.0]) };
    let sine = f64::from_bits((r * polynomial(r * r, taylor)).to_bits() ^ rounded.to_bits() << 63);
    pick(x.abs() < f64::INFINITY, sine, f64::NAN)
}

#[inline(always)]
pub(super) fn sin(x: f64) -> f64 {
    pick(x == 0.0, x, sine(x, 0.0))
}

#[inline(always)]
pub(super) fn cos(x: f64) -> f64 {
    sine(x, 1.0)
}

#[inline(always)]
pub(super) fn exp2(x: f64) -> f64 {
    let x = x.clamp(-300.0, 300.0);
    let rounded = x + ROUNDER;
    let taylor = const { reciprocals([362_880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0]) };
    polynomial((x - (rounded - ROUNDER)) * LN_2, taylor) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

#[inline(always)]
pub(super) fn log2(x: f64) -> f64 {
    // x = m * 2^exponent with m between 1/sqrt(2) and sqrt(2), and ln m = 2 atanh((m - 1) / (m + 1)).
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub((exponent << 52) as u64));
    let s = (m - 1.0) / (m + 1.0);
    let series = polynomial(s * s, const { reciprocals([13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0]) });
    let finite = f64::from(exponent as i32) + 2.0 * LOG2_E * s * series;
    let positive = pick(x < f64::INFINITY, finite, x);
    let other = pick(x == 0.0, f64::NEG_INFINITY, f64::NAN);
    pick(x > 0.0, positive, other)
}

#[inline(always)]
pub(super) fn pow(x: f64, y: f64) -> f64 {
    exp2(y * log2(x))
}

/// The number that the low 16 bits stand for.
#[inline(always)]
pub fn half_to_float(bits: u32) -> f32 {
    let magnitude = (bits & 0x7fff) << 13;
    let rebiased = magnitude + (112 << 23);
    let subnormal = (f32::from_bits(rebiased + (1 << 23)) - f32::from_bits(113 << 23)).to_bits();
    let finite = pick(magnitude < 0x400 << 13, subnormal, rebiased);
    let unsigned = pick(magnitude >= 0x7c00 << 13, magnitude | 0x7f80_0000, finite);
    f32::from_bits(unsigned | (bits & 0x8000) << 16)
}

/// The bits of the nearest 16-bit float, ties to even.
#[inline(always)]
pub fn float_to_half(x: f32) -> u32 {
    let magnitude = x.abs().to_bits();
    // Adding a half rounds a small number to a multiple of 2^-24.
    let subnormal = (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = magnitude.wrapping_sub(112 << 23).wrapping_add(0xfff + (magnitude >> 13 & 1)) >> 13;
    let unsigned = pick(magnitude < 113 << 23, subnormal, normal.min(0x7c00));
    pick(x.is_nan(), 0x7e00, unsigned | x.to_bits() >> 16 & 0x8000)
}
