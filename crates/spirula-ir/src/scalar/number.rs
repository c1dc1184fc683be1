//! Typed arithmetic on the words of a machine: the language in which recipes are written.
//!
//! A number narrower than 32 bits is kept zero-extended, and is computed on by widening, applying the 32-bit primitive
//! and narrowing. For 16-bit floats that rounds `+`, `-`, `*`, `/` and square roots correctly.

use std::ops;

use smallvec::SmallVec;

use super::{Kind, Primitive, float_to_half, split};

/// What carries out primitives. A word is whatever the machine uses to name 32 bits.
pub trait Machine {
    /// The word that holds `bits`.
    fn constant(&self, bits: u32) -> u32;
    /// [`Primitive::apply`]. Operands beyond the arity mean nothing.
    fn apply(&self, primitive: Primitive, operands: [u32; 3]) -> u32;
    /// [`Primitive::apply_wide`], on low and high words.
    fn apply_wide(&self, primitive: Primitive, operands: [[u32; 2]; 3]) -> [u32; 2];
    /// Whether the machine wants to hear of undefined results.
    fn checks(&self) -> bool;
    /// `word`, which the specification leaves undefined if `condition` is not zero.
    fn undefined_if(&self, word: u32, condition: u32) -> u32;
}

/// A scalar on a machine. Operators follow its kind; integer division and right shifts are unsigned.
#[derive(Clone, Copy)]
pub struct Number<'m> {
    /// Where the words live.
    pub machine: &'m dyn Machine,
    /// The type.
    pub kind: Kind,
    /// The low and the high word; the high one is the constant zero unless the type has 64 bits.
    pub words: [u32; 2],
}

/// A scalar, a vector, or the columns of a matrix in order.
pub type Numbers<'m> = SmallVec<Number<'m>, 4>;

impl<'m> Number<'m> {
    /// A constant with the low bits of `bits`.
    pub fn new(machine: &'m dyn Machine, kind: Kind, bits: u64) -> Self {
        Number { machine, kind, words: split(bits & kind.mask()).map(|word| machine.constant(word)) }
    }

    /// A number of at most 32 bits.
    pub fn from_word(machine: &'m dyn Machine, kind: Kind, word: u32) -> Self {
        Number { machine, kind, words: [word, machine.constant(0)] }
    }

    /// A constant of the same kind, by its bits.
    pub fn int(self, bits: i64) -> Self {
        Number::new(self.machine, self.kind, bits as u64)
    }

    /// A constant of the same floating-point kind.
    pub fn real(self, value: f64) -> Self {
        self.int(match self.kind.bits() {
            16 => float_to_half(value as f32).into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits() as i64,
        })
    }

    /// The same bits as another type, which must be able to hold them.
    pub fn cast(self, kind: Kind) -> Self {
        Number { kind, ..self }
    }

    pub(super) fn bits(self) -> i64 {
        self.kind.bits().into()
    }

    pub(super) fn is_wide(self) -> bool {
        self.bits() == 64
    }

    /// The primitive on the words as they are.
    pub(super) fn raw(self, primitive: Primitive, b: Self, c: Self) -> Self {
        let words = match self.is_wide() {
            true => self.machine.apply_wide(primitive, [self.words, b.words, c.words]),
            false => [self.machine.apply(primitive, [self.words[0], b.words[0], c.words[0]]), self.words[1]],
        };
        Number { words, ..self }
    }

    pub(super) fn low(self, kind: Kind) -> Self {
        Number::from_word(self.machine, kind, self.words[0])
    }

    fn through_wide(self, primitive: Primitive, kind: Kind) -> Self {
        let wide = self.cast(Kind::Int(64));
        let result = wide.raw(primitive, wide, wide).cast(kind);
        if result.is_wide() { result } else { result.low(kind) }
    }

    /// The value in at least 32 bits.
    pub fn widen(self, signed: bool) -> Self {
        match self.kind {
            Kind::Float(16) => self.raw(Primitive::FromHalf, self, self).cast(Kind::Float(32)),
            Kind::Int(8 | 16) if signed => {
                let (word, spare) = (self.cast(Kind::Int(32)), self.int(32 - self.bits()));
                word.raw(Primitive::ShiftLeft, spare, spare).raw(Primitive::ShiftRightSigned, spare, spare)
            }
            Kind::Int(8 | 16) => self.cast(Kind::Int(32)),
            _ => self,
        }
    }

    /// Undoes [`Number::widen`].
    pub fn narrow(self, kind: Kind) -> Self {
        match kind {
            Kind::Float(16) => self.raw(Primitive::ToHalf, self, self).low(kind),
            Kind::Int(8 | 16) => self.raw(Primitive::And, self.int(kind.mask() as i64), self).low(kind),
            _ => self.cast(kind),
        }
    }

    /// A primitive of one operand, at this number's width.
    pub fn unary(self, primitive: Primitive) -> Self {
        let wide = self.widen(false);
        wide.raw(primitive, wide, wide).narrow(self.kind)
    }

    /// A primitive of two operands, at this number's width.
    pub fn binary(self, primitive: Primitive, other: Self) -> Self {
        self.widened(primitive, other).narrow(self.kind)
    }

    /// A comparing primitive.
    pub fn test(self, primitive: Primitive, other: Self) -> Self {
        self.widened(primitive, other).low(Kind::Bool)
    }

    fn widened(self, primitive: Primitive, other: Self) -> Self {
        use Primitive::{SDiv, SLess, SLessEqual, SMax, SMin, SRem, ShiftRightSigned};
        let signed = matches!(primitive, SDiv | SRem | SLess | SLessEqual | SMin | SMax | ShiftRightSigned);
        let (a, b) = (self.widen(signed), other.widen(signed));
        a.raw(primitive, b, b)
    }

    /// Ordered equality.
    pub fn equals(self, other: Self) -> Self {
        self.test(if self.kind.is_float() { Primitive::FEqual } else { Primitive::Equal }, other)
    }

    /// Ordered, or unsigned, `<`.
    pub fn below(self, other: Self) -> Self {
        self.test(if self.kind.is_float() { Primitive::FLess } else { Primitive::ULess }, other)
    }

    /// Ordered, or unsigned, `<=`.
    pub fn at_most(self, other: Self) -> Self {
        self.test(if self.kind.is_float() { Primitive::FLessEqual } else { Primitive::ULessEqual }, other)
    }

    pub(super) fn is_negative(self) -> Self {
        self.test(if self.kind.is_float() { Primitive::FLess } else { Primitive::SLess }, self.int(0))
    }

    pub(super) fn is_zero(self) -> Self {
        self.equals(self.int(0))
    }

    pub(super) fn is_nan(self) -> Self {
        self.test(Primitive::FNotEqual, self)
    }

    pub(super) fn is_finite(self) -> Self {
        self.abs().below(self.real(f64::INFINITY))
    }

    pub(super) fn sign_bit(self) -> Self {
        self.int(1 << (self.bits() - 1))
    }

    /// The magnitude of a float, or of a signed integer.
    pub fn abs(self) -> Self {
        if self.kind.is_float() { self & !self.sign_bit() } else { self.binary(Primitive::SMax, -self) }
    }

    /// `yes` if this boolean is true, or else `no`.
    pub fn select(self, yes: Self, no: Self) -> Self {
        yes.each_word(|i| self.machine.apply(Primitive::Select, [self.words[0], yes.words[i], no.words[i]]))
    }

    fn each_word(self, word: impl Fn(usize) -> u32) -> Self {
        Number { words: [word(0), if self.is_wide() { word(1) } else { self.words[1] }], ..self }
    }

    fn bitwise(self, primitive: Primitive, other: Self) -> Self {
        self.each_word(|i| self.machine.apply(primitive, [self.words[i], other.words[i], other.words[i]]))
    }

    /// This number, of which the specification says nothing when `condition` holds.
    pub fn undefined_if(self, condition: impl FnOnce() -> Self) -> Self {
        if !self.machine.checks() {
            return self;
        }
        let condition = condition().words[0];
        self.each_word(|i| self.machine.undefined_if(self.words[i], condition))
    }

    /// An integer, extended or cut to `kind`.
    pub fn resize(self, kind: Kind, signed: bool) -> Self {
        if self.kind == kind {
            return self;
        }
        let low = self.widen(signed).low(Kind::Int(32));
        if kind.bits() < 64 {
            return low.narrow(kind);
        }
        let high = if signed { low.binary(Primitive::ShiftRightSigned, low.int(31)) } else { low.int(0) };
        Number { kind, words: [low.words[0], high.words[0]], ..self }
    }

    /// A float as another floating-point type, rounded to nearest.
    pub fn convert(self, kind: Kind) -> Self {
        match (self.bits(), kind.bits()) {
            (64, 32) => self.through_wide(Primitive::ToSingle, kind),
            (16 | 32, 64) => self.widen(false).through_wide(Primitive::FromSingle, kind),
            _ if self.kind == kind => self,
            _ => self.widen(false).narrow(kind),
        }
    }

    /// An integer as the nearest float.
    pub fn to_float(self, kind: Kind, signed: bool) -> Self {
        use Primitive::{SToF, SToSingle, UToF, UToSingle};
        if kind.bits() == 64 {
            return self.resize(Kind::Int(64), signed).through_wide(if signed { SToF } else { UToF }, kind);
        }
        let single = match self.is_wide() {
            true => self.through_wide(if signed { SToSingle } else { UToSingle }, Kind::Float(32)),
            false => self.widen(signed).unary(if signed { SToF } else { UToF }).cast(Kind::Float(32)),
        };
        single.narrow(kind)
    }

    /// A float as an integer, rounded toward zero.
    pub fn to_int(self, kind: Kind, signed: bool) -> Self {
        let real = if kind.bits() == 64 { self.convert(Kind::Float(64)) } else { self.widen(false) };
        let whole = real.unary(if signed { Primitive::FToS } else { Primitive::FToU });
        whole.cast(Kind::Int(real.bits() as u8)).resize(kind, signed).undefined_if(|| {
            let (real, end) = (real.unary(Primitive::Trunc), (1u128 << (kind.bits() - u32::from(signed))) as f64);
            !(real.real(if signed { -end } else { 0.0 }).at_most(real) & real.below(real.real(end)))
        })
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl ops::$name for Number<'_> {
            type Output = Self;

            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $result
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.binary(if a.kind.is_float() { Primitive::FAdd } else { Primitive::Add }, b);
    Sub sub |a, b| a.binary(if a.kind.is_float() { Primitive::FSub } else { Primitive::Sub }, b);
    Mul mul |a, b| a.binary(if a.kind.is_float() { Primitive::FMul } else { Primitive::Mul }, b);
    Div div |a, b| a.binary(if a.kind.is_float() { Primitive::FDiv } else { Primitive::UDiv }, b);
    Shl shl |a, b| a.binary(Primitive::ShiftLeft, b);
    Shr shr |a, b| a.binary(Primitive::ShiftRight, b);
    BitAnd bitand |a, b| a.bitwise(Primitive::And, b);
    BitOr bitor |a, b| a.bitwise(Primitive::Or, b);
    BitXor bitxor |a, b| a.bitwise(Primitive::Xor, b);
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ self.int(-1)
    }
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.kind.is_float() { self ^ self.sign_bit() } else { self.int(0) - self }
    }
}

/// Applies `recipe` lane by lane. A scalar operand serves every lane.
pub(super) fn by_lane<'m>(
    operands: &[Numbers<'m>],
    recipe: impl Fn(&[Number<'m>]) -> Option<Number<'m>>,
) -> Option<Numbers<'m>> {
    let lanes = operands.iter().map(|numbers| numbers.len()).max()?;
    let pick = |numbers: &Numbers<'m>, lane| match numbers[..] {
        [scalar] => Some(scalar),
        _ => numbers.get(lane).copied(),
    };
    (0..lanes).map(|lane| recipe(&operands.iter().map(|n| pick(n, lane)).collect::<Option<Numbers>>()?)).collect()
}
