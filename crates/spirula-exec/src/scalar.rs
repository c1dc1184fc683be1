//! Parsing, formatting and byte encoding of the scalars that scripts and command lines put in buffers.

use spirula_ir::scalar::{Kind, Primitive, half_to_float};

use crate::error::Error;

/// How the bits of a [`Scalar`] are interpreted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum ScalarClass {
    Signed,
    Unsigned,
    Float,
}

/// The type and position of a little-endian scalar in a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    /// Its byte offset.
    pub offset: usize,
    /// Its size, from 1 to 8 bytes.
    pub bytes: usize,
    /// Its interpretation.
    pub class: ScalarClass,
}

impl Scalar {
    /// A scalar of type `kind` at offset zero. A boolean takes four bytes.
    pub fn from_kind(kind: Kind, signed: bool) -> Scalar {
        let class = match (kind, signed) {
            (Kind::Float(_), _) => ScalarClass::Float,
            (_, true) => ScalarClass::Signed,
            _ => ScalarClass::Unsigned,
        };
        Scalar { offset: 0, bytes: if kind == Kind::Bool { 4 } else { kind.bits() as usize / 8 }, class }
    }

    /// Parses a decimal value or a hexadecimal bit pattern, truncated to the scalar's width.
    pub fn parse(self, text: &str) -> Option<u64> {
        let float = text.parse::<f64>().ok();
        let bits = match (text.strip_prefix("0x"), self.class) {
            (Some(digits), _) => u64::from_str_radix(digits, 16).ok()?,
            (None, ScalarClass::Float) => self.encode_float(float?),
            (None, _) => {
                let integral_float = float.filter(|float| float.fract() == 0.0).map(|float| float as i128);
                text.parse::<i128>().ok().or(integral_float)? as u64
            }
        };
        Some(bits & u64::MAX >> (64 - 8 * self.bytes))
    }

    /// The bits of the float of this width that is nearest to `value`.
    pub fn encode_float(self, value: f64) -> u64 {
        match self.bytes {
            2 => Primitive::ToHalf.apply_wide(value.to_bits(), 0, 0),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// Extends `bits` according to the scalar's signedness.
    pub fn to_integer(self, bits: u64) -> i128 {
        let shift = 64 - 8 * self.bytes;
        if self.class == ScalarClass::Signed { ((bits << shift) as i64 >> shift).into() } else { bits.into() }
    }

    /// The numeric value of `bits`.
    pub fn to_float(self, bits: u64) -> f64 {
        match (self.class, self.bytes) {
            (ScalarClass::Float, 2) => half_to_float(bits as u32).into(),
            (ScalarClass::Float, 4) => f32::from_bits(bits as u32).into(),
            (ScalarClass::Float, _) => f64::from_bits(bits),
            _ => self.to_integer(bits) as f64,
        }
    }

    /// Formats `bits` in decimal.
    pub fn format(self, bits: u64) -> String {
        match (self.class, self.bytes) {
            (ScalarClass::Float, 8) => format!("{:?}", self.to_float(bits)),
            (ScalarClass::Float, _) => format!("{:?}", self.to_float(bits) as f32),
            _ => self.to_integer(bits).to_string(),
        }
    }

    /// Reads the scalar's bits, or returns `None` if it is not within `bytes`.
    pub fn read(self, bytes: &[u8]) -> Option<u64> {
        Some(bytes.get(self.offset..)?.get(..self.bytes)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Writes the scalar's bits, if it is within `bytes`.
    #[inline]
    pub fn write(self, bytes: &mut [u8], bits: u64) {
        match bytes.get_mut(self.offset..self.offset + self.bytes) {
            Some(word @ [_, _, _, _]) => word.copy_from_slice(&(bits as u32).to_le_bytes()),
            Some(other) => other.copy_from_slice(&bits.to_le_bytes()[..self.bytes]),
            None => {}
        }
    }
}

/// Parses a scalar of type `kind` from decimal, `true` or `false`, or a hexadecimal bit pattern. Fails on overflow.
pub fn parse_scalar(kind: Kind, text: &str) -> Result<u64, Error> {
    let scalar = Scalar::from_kind(kind, false);
    let parsed = scalar.parse(text).or(text.parse::<bool>().ok().filter(|_| !kind.is_float()).map(u64::from));
    let integer = match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None if kind.is_float() => None,
        None => text.parse().ok().or(text.parse::<f64>().ok().map(|float| float as i128)),
    };
    let bits = 8 * scalar.bytes;
    match parsed {
        Some(_) if integer.is_some_and(|integer| !(-1 << (bits - 1)..1 << bits).contains(&integer)) => {
            Err(Error::Usage(format!("{text} does not fit in {bits} bits")))
        }
        Some(parsed) => Ok(parsed),
        None => {
            Err(Error::Usage(format!("{text:?} is not {}", if kind.is_float() { "a number" } else { "an integer" })))
        }
    }
}

/// Formats the scalar of type `kind` at the start of `bytes` in decimal.
pub fn show_scalar(kind: Kind, signed: bool, bytes: &[u8]) -> String {
    let scalar = Scalar::from_kind(kind, signed);
    scalar.read(bytes).map_or("missing".into(), |bits| scalar.format(bits))
}
