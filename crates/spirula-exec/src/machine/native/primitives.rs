//! The AVX2 form of each [`Primitive`] that has one. A test holds each against [`Primitive::apply`], bit for bit.

use spirula_ir::scalar::Primitive::{self, *};

use super::builder::Representation::{Bits, Float, Mask, NonNegative};
use super::builder::{Builder, Predicate, Shift, Vector};
use super::emit::{Operation, Value};
use super::encode::Vex;

#[rustfmt::skip]
pub fn is_supported(primitive: Primitive) -> bool {
    matches!(primitive,
        Add | Sub | Mul | And | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned | XorShift | Equal | NotEqual
        | ULess | ULessEqual | SLess | SLessEqual | UMin | UMax | SMin | SMax | Select | FAdd | FSub | FMul | FDiv | Fma
        | FMulAdd | FMin | FMax | Sqrt | Floor | Ceil | Trunc | RoundEven | FEqual | FNotEqual | FLess | FLessEqual
        | FToS | FToU | SToF | UToF)
}

impl Builder<'_> {
    /// Builds a `primitive` that [`is_supported`].
    pub fn build_primitive(&mut self, primitive: Primitive, [a, b, c]: [Vector; 3]) -> Vector {
        let is_boolean = |vector: Vector| vector.representation == Mask || matches!(vector.get_constant(), Some(0 | 1));
        match primitive {
            Select => self.build_selection(a, b, c),
            XorShift => {
                let shifted = self.build_primitive(ShiftRight, [a, b, c]);
                self.build_primitive(Xor, [a, shifted, c])
            }
            FMulAdd => {
                let product = self.build_primitive(FMul, [a, b, c]);
                self.build_primitive(FAdd, [product, c, c])
            }
            And | Or | Xor | Equal | NotEqual if is_boolean(a) && is_boolean(b) => {
                let [a, b] = [a, b].map(|vector| match vector.get_constant() {
                    Some(bit) => self.build_constant(bit.wrapping_neg()),
                    None => vector.value,
                });
                Mask.wrap(self.build_binary(get_instruction(if primitive == NotEqual { Xor } else { primitive }), a, b))
            }
            // The absolute value of the canonical NaN is that NaN.
            And if a.representation == Float && b.get_constant() == Some(u32::MAX >> 1) => {
                Float.wrap(self.build_binary(Vex::PAND, a.value, b.value))
            }
            FMin | FMax => self.build_extremum(primitive, a, b),
            FAdd | FSub | FMul | FDiv | Fma | Sqrt | Floor | Ceil | Trunc | RoundEven | FEqual | FNotEqual | FLess
            | FLessEqual | FToS | FToU => {
                let mut args = [a.value; 3];
                for (arg, vector) in args.iter_mut().zip([a, b, c]).take(primitive.arity()) {
                    *arg = self.convert_to_float(vector);
                }
                self.build_float_primitive(primitive, args)
            }
            SToF | UToF => Bits.wrap(self.build_conversion_to_float(a, primitive == SToF || a.is_non_negative())),
            _ => self.build_integer_primitive(primitive, a, b),
        }
    }

    fn build_selection(&mut self, condition: Vector, if_true: Vector, if_false: Vector) -> Vector {
        let is_shared = if_true.representation == if_false.representation && if_true.get_constant().is_none();
        let [a, b] =
            [if_true, if_false].map(|vector| if is_shared { vector.value } else { self.convert_to_bits(vector) });
        let value = if condition.representation == Mask {
            self.build_blend(condition.value, a, b)
        } else {
            let is_false = self.build_with_constant(Vex::PCMPEQD, condition.value, 0);
            self.build_blend(is_false, b, a)
        };
        if is_shared { if_true.representation } else { Bits }.wrap(value)
    }

    fn build_integer_primitive(&mut self, primitive: Primitive, left: Vector, right: Vector) -> Vector {
        let [a, b] = [left, right].map(|vector| self.convert_to_bits(vector));
        let mask = match (primitive, right.get_constant()) {
            (Equal | NotEqual, _) => self.build_binary(Vex::PCMPEQD, a, b),
            (ULess, _) => self.build_at_least(a, b),
            (ULessEqual, _) => self.build_at_least(b, a),
            (SLess, _) => self.build_binary(Vex::PCMPGTD, b, a),
            (SLessEqual, _) => self.build_binary(Vex::PCMPGTD, a, b),
            (Mul, Some(factor)) => return Bits.wrap(self.build_multiplication(a, factor)),
            (ShiftLeft, Some(count)) => return Bits.wrap(self.build_shift(Shift::Left, a, count)),
            (ShiftRightSigned, Some(count)) => return Bits.wrap(self.build_shift(Shift::RightSigned, a, count)),
            (ShiftRight, Some(count)) => {
                return if count % 32 == 0 { Bits } else { NonNegative }.wrap(self.build_shift(Shift::Right, a, count));
            }
            (ShiftLeft | ShiftRight | ShiftRightSigned, None) => {
                let count = self.build_with_constant(Vex::PAND, b, 31);
                return Bits.wrap(self.build_binary(get_instruction(primitive), a, count));
            }
            _ => {
                let is_non_negative = primitive == And && (left.is_non_negative() || right.is_non_negative());
                let value = self.build_binary(get_instruction(primitive), a, b);
                return if is_non_negative { NonNegative } else { Bits }.wrap(value);
            }
        };
        Mask.wrap(if matches!(primitive, NotEqual | ULess | SLessEqual) { self.build_not(mask) } else { mask })
    }

    fn build_float_primitive(&mut self, primitive: Primitive, [a, b, c]: [Value; 3]) -> Vector {
        let mut build_rounding = |mode: u8| self.intern_node(Operation::Unary(Vex::ROUNDPS, Some(8 | mode)), &[a]);
        match primitive {
            RoundEven => Float.wrap(build_rounding(0)),
            Floor => Float.wrap(build_rounding(1)),
            Ceil => Float.wrap(build_rounding(2)),
            Trunc => Float.wrap(build_rounding(3)),
            Sqrt => Float.wrap(self.build_unary(Vex::SQRTPS, a)),
            Fma => Float.wrap(self.intern_node(Operation::MultiplyAdd, &[a, b, c])),
            FEqual => Mask.wrap(self.build_comparison(Predicate::Equal, a, b)),
            FNotEqual => Mask.wrap(self.build_comparison(Predicate::NotEqual, a, b)),
            FLess => Mask.wrap(self.build_comparison(Predicate::Less, a, b)),
            FLessEqual => Mask.wrap(self.build_comparison(Predicate::LessEqual, a, b)),
            FToS => Bits.wrap(self.build_conversion_to_signed(a)),
            FToU => Bits.wrap(self.build_conversion_to_unsigned(a)),
            _ => Float.wrap(self.build_binary(get_instruction(primitive), a, b)),
        }
    }

    /// The instruction gives its second operand if the operands are equal or unordered.
    fn build_extremum(&mut self, primitive: Primitive, left: Vector, right: Vector) -> Vector {
        let [a, b] = [left, right].map(|vector| self.convert_to_float(vector));
        let is_exact =
            |bits: u32| !f32::from_bits(bits).is_nan() && (bits << 1 != 0 || (bits == 0) == (primitive == FMax));
        if right.get_constant().is_some_and(is_exact) {
            return Bits.wrap(self.build_binary(get_instruction(primitive), a, b));
        }
        let (predicate, select, combine) = match primitive {
            FMin => (Predicate::Equal, Vex::PAND, Vex::POR),
            _ => (Predicate::NotEqual, Vex::POR, Vex::PAND),
        };
        let extremum = self.build_binary(get_instruction(primitive), b, a);
        let equality = self.build_comparison(predicate, a, b);
        let sign = self.build_binary(select, equality, b);
        let signed = self.build_binary(combine, extremum, sign);
        let is_nan = self.build_comparison(Predicate::Unordered, a, a);
        // The result is a NaN only if it is the second operand.
        if right.representation == Float { Float } else { Bits }.wrap(self.build_blend(is_nan, b, signed))
    }

    /// The instruction gives `i32::MIN` for a NaN and on overflow.
    fn build_conversion_to_signed(&mut self, a: Value) -> Value {
        let (truncated, limit) = (self.build_unary(Vex::CVTTPS2DQ, a), self.build_constant(2f32.powi(31).to_bits()));
        let overflows = self.build_comparison(Predicate::GreaterEqual, a, limit);
        let saturated = self.build_binary(Vex::PXOR, truncated, overflows);
        let is_nan = self.build_comparison(Predicate::Unordered, a, a);
        self.build_binary(Vex::PANDN, is_nan, saturated)
    }

    fn build_conversion_to_unsigned(&mut self, a: Value) -> Value {
        let (clamped, limit) =
            (self.build_with_constant(Vex::MAXPS, a, 0), self.build_constant(2f32.powi(32).to_bits()));
        let excess = self.build_with_constant(Vex::SUBPS, clamped, 2f32.powi(31).to_bits());
        let [low, high] = [clamped, excess].map(|value| self.build_unary(Vex::CVTTPS2DQ, value));
        let is_high = self.build_shift(Shift::RightSigned, low, 31);
        let high = self.build_binary(Vex::PAND, high, is_high);
        let truncated = self.build_binary(Vex::POR, low, high);
        let overflows = self.build_comparison(Predicate::GreaterEqual, clamped, limit);
        self.build_binary(Vex::POR, truncated, overflows)
    }

    fn build_conversion_to_float(&mut self, integer: Vector, is_signed: bool) -> Value {
        let a = self.convert_to_bits(integer);
        if is_signed {
            return self.build_unary(Vex::CVTDQ2PS, a);
        }
        // Both halves convert exactly, so only their sum is rounded.
        let halves = [self.build_with_constant(Vex::PAND, a, 0xffff), self.build_shift(Shift::Right, a, 16)];
        let [low, high] = halves.map(|half| self.build_unary(Vex::CVTDQ2PS, half));
        let high = self.build_with_constant(Vex::MULPS, high, 65536f32.to_bits());
        self.build_binary(Vex::ADDPS, high, low)
    }

    /// The byte of `word` at `shift`, divided by 255. The two products give that quotient for every byte.
    pub fn build_unpack_unorm8(&mut self, word: Vector, shift: Vector) -> Vector {
        let shifted = self.build_primitive(ShiftRight, [word, shift, shift]).value;
        let byte = self.build_with_constant(Vex::PAND, shifted, 255);
        let float = self.build_unary(Vex::CVTDQ2PS, byte);
        let tripled = self.build_with_constant(Vex::MULPS, float, 3f32.to_bits());
        Bits.wrap(self.build_with_constant(Vex::MULPS, tripled, 765f32.recip().to_bits()))
    }
}

fn get_instruction(primitive: Primitive) -> Vex {
    match primitive {
        Add => Vex::PADDD,
        Sub => Vex::PSUBD,
        Mul => Vex::PMULLD,
        And => Vex::PAND,
        Or => Vex::POR,
        Xor => Vex::PXOR,
        Equal => Vex::PCMPEQD,
        ShiftLeft => Vex::PSLLVD,
        ShiftRight => Vex::PSRLVD,
        ShiftRightSigned => Vex::PSRAVD,
        UMin => Vex::PMINUD,
        UMax => Vex::PMAXUD,
        SMin => Vex::PMINSD,
        SMax => Vex::PMAXSD,
        FAdd => Vex::ADDPS,
        FSub => Vex::SUBPS,
        FMul => Vex::MULPS,
        FDiv => Vex::DIVPS,
        FMin => Vex::MINPS,
        FMax => Vex::MAXPS,
        _ => unreachable!("{primitive:?} is not one instruction"),
    }
}
