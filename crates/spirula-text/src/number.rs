//! Literal numbers of every width, to and from text.
//!
//! Printing and then parsing gives the same bits. Normal floats of 32 and 64 bits print as C's `%.9g` and `%.17g`, all
//! others as hexadecimal floats, where the exponent above the greatest stands for infinities and NaNs. Narrowing rounds
//! toward zero, as `spirv-as` does.

use spirula_grammar::{FPEncoding, Op};
use std::io::Write;

/// The type that gives a literal its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberType {
    /// An unsigned integer of this many bits.
    Unsigned(u32),
    /// A signed integer of this many bits.
    Signed(u32),
    /// A float of this many bits; IEEE 754 unless it has an encoding.
    Float(u32, Option<FPEncoding>),
}

impl NumberType {
    pub(crate) const F32: Self = Self::Float(32, None);

    /// The type that an instruction declares, given its words after the result id.
    #[inline]
    pub fn declared_by(op: Op, operands: &[u32]) -> Option<Self> {
        match (op, operands) {
            (Op::TypeInt, &[bits, 0]) => Some(Self::Unsigned(bits)),
            (Op::TypeInt, &[bits, _]) => Some(Self::Signed(bits)),
            (Op::TypeFloat, &[bits]) => Some(Self::Float(bits, None)),
            (Op::TypeFloat, &[bits, encoding]) => Some(Self::Float(bits, Some(FPEncoding(encoding)))),
            _ => None,
        }
    }

    /// The width in bits.
    pub fn bits(self) -> u32 {
        let (Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits, _)) = self;
        bits
    }

    /// The number of words in a literal.
    pub fn words(self) -> usize {
        self.bits().div_ceil(32).max(1) as usize
    }

    /// The value of `byte` in E8M0 or MXInt8, the encodings that are not a sign, an exponent and a fraction. The NaN of
    /// E8M0 is spelled as the next power of two, as the other formats spell theirs. `None` for any other type.
    fn decode_microscaling_byte(self, byte: u8) -> Option<f64> {
        match self {
            Self::Float(8, Some(FPEncoding::Float8UnsignedE8M0EXT)) => {
                Some(f64::from_bits((u64::from(byte) + 1023 - 127) << 52))
            }
            Self::Float(8, Some(FPEncoding::MXInt8EXT)) => Some(f64::from(byte.cast_signed()) / 64.0),
            _ => None,
        }
    }

    /// Appends the literal in `words`. One that has no spelling is written as raw words, `!0x...`.
    pub(crate) fn print(self, words: &[u32], out: &mut Vec<u8>) {
        let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
        match (self, words.len(), Format::of(self)) {
            _ if let Some(value) = u8::try_from(bits).ok().and_then(|byte| self.decode_microscaling_byte(byte)) => {
                out.extend((value < 0.0).then_some(b'-'));
                print_hexadecimal(Format::DOUBLE.unpack(value.to_bits()), out);
            }
            (Self::Unsigned(_), 1 | 2, _) => print_integer(bits, out),
            (Self::Signed(_), 1, _) => print_signed_integer((bits as i32).into(), out),
            (Self::Signed(_), 2, _) => print_signed_integer(bits as i64, out),
            (_, _, Some(format)) => format.print(bits, out),
            _ => {
                for (index, word) in words.iter().enumerate() {
                    let _ = write!(out, "{}!{word:#010x}", if index == 0 { "" } else { " " });
                }
            }
        }
    }

    /// The bits of the literal `text`, sign-extended where the type is signed, or why it has none.
    pub fn parse(self, text: &[u8]) -> Result<u64, String> {
        let width = self.bits();
        let unsupported = || format!("a literal of {width} bits of this type can only be written as raw !words");
        if self.decode_microscaling_byte(0).is_some() {
            let value = std::str::from_utf8(text).ok().and_then(|text| Format::DOUBLE.parse(text)).map(f64::from_bits);
            let byte = (0..=u8::MAX).find(|&byte| self.decode_microscaling_byte(byte) == value);
            return byte.map(u64::from).ok_or_else(|| "expected a number that this encoding represents exactly".into());
        }
        if let Self::Float(..) = self {
            let format = Format::of(self).ok_or_else(unsupported)?;
            let bits = std::str::from_utf8(text).ok().and_then(|text| format.parse(text));
            return bits.ok_or_else(|| format!("expected a number within the range of this {width}-bit float type"));
        }
        if !(1..=64).contains(&width) {
            return Err(unsupported());
        }
        let signed = matches!(self, Self::Signed(_));
        let (negative, digits) = split_sign(text);
        let (magnitude, radix) = parse_magnitude(digits).ok_or("expected an integer of at most 64 bits")?;
        let (unused, sign_bit) = (64 - width, 1 << (width - 1));
        match (signed, negative) {
            (false, true) => Err("expected an unsigned integer".into()),
            (false, false) if magnitude.leading_zeros() >= unused => Ok(magnitude),
            (true, true) if magnitude <= sign_bit => Ok(magnitude.wrapping_neg()),
            // Hexadecimal gives the bit pattern, so it may set the sign bit.
            (true, false) if magnitude < sign_bit || (radix == 16 && magnitude.leading_zeros() >= unused) => {
                Ok(((magnitude << unused) as i64 >> unused) as u64)
            }
            _ => Err(format!("this does not fit {width} bits, {}", if signed { "signed" } else { "unsigned" })),
        }
    }
}

#[inline]
pub(crate) fn print_integer(value: impl Into<u64>, out: &mut Vec<u8>) {
    match value.into() {
        digit @ ..10 => out.push(b'0' + digit as u8),
        value => out.extend_from_slice(value.format_into(&mut core::fmt::NumBuffer::new()).as_bytes()),
    }
}

fn print_signed_integer(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(value.format_into(&mut core::fmt::NumBuffer::new()).as_bytes());
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// An integer as C writes it, and its radix.
#[inline]
pub(crate) fn parse_magnitude(text: &[u8]) -> Option<(u64, u32)> {
    let (digits, radix) = match text {
        [] | [b'0', b'x' | b'X'] => return None,
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', digits @ ..] => (digits, 8),
        digits => (digits, 10),
    };
    let value = digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    });
    Some((value?, radix))
}

/// The layout of a binary float with a sign bit.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// How many of the greatest magnitudes are not finite.
    not_finite: u64,
}

impl Format {
    const SINGLE: Self = Self::ieee(8, 23);
    const DOUBLE: Self = Self::ieee(11, 52);

    const fn ieee(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self { exponent_bits, fraction_bits, not_finite: 1 << fraction_bits }
    }

    fn of(number: NumberType) -> Option<Self> {
        let NumberType::Float(bits, encoding) = number else { return None };
        Some(match (bits, encoding) {
            (16, None) => Self::ieee(5, 10),
            (32, None) => Self::SINGLE,
            (64, None) => Self::DOUBLE,
            (16, Some(FPEncoding::BFloat16KHR)) => Self::ieee(8, 7),
            (8, Some(FPEncoding::Float8E5M2EXT)) => Self::ieee(5, 2),
            (8, Some(FPEncoding::Float8E4M3EXT)) => Self { not_finite: 1, ..Self::ieee(4, 3) },
            (6, Some(FPEncoding::Float6E2M3EXT)) => Self { not_finite: 0, ..Self::ieee(2, 3) },
            (6, Some(FPEncoding::Float6E3M2EXT)) => Self { not_finite: 0, ..Self::ieee(3, 2) },
            (4, Some(FPEncoding::Float4E2M1EXT)) => Self { not_finite: 0, ..Self::ieee(2, 1) },
            _ => return None,
        })
    }

    fn bias(self) -> i64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn is_finite(self, magnitude: u64) -> bool {
        magnitude < self.sign_bit() - self.not_finite
    }

    /// The magnitude in `bits` as a significand and the power of two that scales it.
    fn unpack(self, bits: u64) -> (u64, i64) {
        let one = 1 << self.fraction_bits;
        let exponent = ((bits & (self.sign_bit() - 1)) >> self.fraction_bits) as i64;
        let significand = bits & (one - 1) | if exponent == 0 { 0 } else { one };
        (significand, exponent.max(1) - self.bias() - i64::from(self.fraction_bits))
    }

    /// The magnitude next below `significand * 2^power`; `None` if the exponent has no room for it.
    fn pack(self, significand: u64, power: i64) -> Option<u64> {
        let Some(top) = significand.checked_ilog2() else { return Some(0) };
        let exponent = power + i64::from(top) + self.bias();
        if exponent >= 1 << self.exponent_bits {
            return None;
        }
        let shift = i64::from(63 - self.fraction_bits) + (1 - exponent).max(0);
        let kept = (significand << (63 - top)).unbounded_shr(shift.min(64) as u32);
        Some((((exponent.max(1) - 1) as u64) << self.fraction_bits) + kept)
    }

    fn print(self, bits: u64, out: &mut Vec<u8>) {
        let magnitude = bits & (self.sign_bit() - 1);
        if bits & self.sign_bit() != 0 {
            out.push(b'-');
        }
        let decimal = magnitude == 0 || (magnitude >> self.fraction_bits != 0 && self.is_finite(magnitude));
        match self {
            Self::SINGLE if decimal => print_decimal(f32::from_bits(magnitude as u32).into(), 9, out),
            Self::DOUBLE if decimal => print_decimal(f64::from_bits(magnitude), 17, out),
            _ => print_hexadecimal(self.unpack(magnitude), out),
        }
    }

    fn parse(self, text: &str) -> Option<u64> {
        let (negative, rest) = split_sign(text.as_bytes());
        let digits = &text[text.len() - rest.len()..];
        let magnitude = match rest {
            [b'0', b'x' | b'X', ..] => {
                let (significand, power) = parse_hexadecimal(&digits[2..])?;
                let infinity = (self.not_finite != 0).then(|| self.sign_bit() - (1 << self.fraction_bits));
                self.pack(significand, power).or(infinity)?
            }
            [b'0'..=b'9' | b'.', ..] if self == Self::DOUBLE => {
                digits.parse::<f64>().ok().filter(|value| value.is_finite())?.to_bits()
            }
            [b'0'..=b'9' | b'.', ..] => {
                let single = digits.parse::<f32>().ok().filter(|value| value.is_finite())?;
                let (significand, power) = Self::SINGLE.unpack(single.to_bits().into());
                self.pack(significand, power).filter(|&magnitude| self.is_finite(magnitude))?
            }
            _ => return None,
        };
        Some(magnitude | if negative { self.sign_bit() } else { 0 })
    }
}

/// C's `%.{precision}g` of a value that is not negative.
fn print_decimal(value: f64, precision: usize, out: &mut Vec<u8>) {
    if value < 1e9 && value == f64::from(value as u32) {
        return print_integer(value as u32, out);
    }
    let scientific = format!("{value:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let mantissa = mantissa.trim_end_matches('0').trim_end_matches('.');
    let (first, rest) = (&mantissa[..1], mantissa.get(2..).unwrap_or(""));
    let _ = match exponent.unsigned_abs() as usize {
        places if (-4..0).contains(&exponent) => write!(out, "0.{}{first}{rest}", &"000"[..places - 1]),
        places if exponent < 0 || places >= precision => write!(out, "{mantissa}e{exponent:+03}"),
        places if places < rest.len() => write!(out, "{first}{}.{}", &rest[..places], &rest[places..]),
        places => write!(out, "{first}{rest:0<places$}"),
    };
}

fn print_hexadecimal((significand, power): (u64, i64), out: &mut Vec<u8>) {
    let Some(top) = significand.checked_ilog2() else { return out.extend_from_slice(b"0x0p+0") };
    let fraction = format!(".{:016x}", significand.unbounded_shl(64 - top));
    let _ = write!(out, "0x1{}p{:+}", fraction.trim_end_matches(['0', '.']), power + i64::from(top));
}

/// What follows `0x`, as a significand and a power of two. Digits beyond the first sixty bits are dropped.
fn parse_hexadecimal(text: &str) -> Option<(u64, i64)> {
    let (digits, power) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut power = power.parse::<i64>().ok()?.clamp(-1 << 40, 1 << 40) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand >> 60 == 0 {
            significand = significand << 4 | digit;
        } else {
            power += 4;
        }
    }
    (whole.len() + fraction.len() > 0).then_some((significand, power))
}
