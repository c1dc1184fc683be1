//! What arithmetic instructions compute: the one definition behind constant folding and execution.
//!
//! An instruction is a recipe ([`expand`]) over a few total functions of 32- and 64-bit words ([`Primitive`]). A
//! [`Machine`] carries the recipe out: the one behind [`evaluate`] computes at once, the executor's records code. So
//! both give the same bits, on every host: no platform `libm` is used, and arithmetic yields one canonical NaN.
//! Nothing here panics on ill-shaped operands.

mod core;
mod glsl;
mod linear;
mod math;
mod number;
mod primitive;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use smallvec::SmallVec;
use spirula_grammar::{Glsl, Op};

pub use math::{float_to_half, half_to_float};
pub use number::{Machine, Number, Numbers};
pub use primitive::Primitive;

/// A scalar type, with its width in bits. Signedness belongs to the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// False is 0 and true is 1.
    Bool,
    /// An integer of 8, 16, 32 or 64 bits.
    Int(u8),
    /// An IEEE 754 number of 16, 32 or 64 bits.
    Float(u8),
}

impl Kind {
    /// The width in bits; 1 for a boolean.
    pub fn bits(self) -> u32 {
        match self {
            Kind::Bool => 1,
            Kind::Int(bits) | Kind::Float(bits) => bits.into(),
        }
    }

    /// Whether this module can compute with the type.
    pub fn is_supported(self) -> bool {
        matches!(self, Kind::Bool | Kind::Int(8 | 16 | 32 | 64) | Kind::Float(16 | 32 | 64))
    }

    /// Whether this is an integer type.
    pub fn is_int(self) -> bool {
        matches!(self, Kind::Int(_))
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Kind::Float(_))
    }

    /// A word with all of the type's bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }
}

/// A scalar, a vector, or the columns of a matrix in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// The type of each lane.
    pub kind: Kind,
    /// The bits of each lane, zero-extended.
    pub lanes: SmallVec<u64, 4>,
}

/// An instruction that computes a value from values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A core instruction.
    Core(Op),
    /// An instruction of GLSL.std.450.
    Glsl(Glsl),
}

/// Carries out `operation` on the machine of its operands. `None` for an unknown operation or ill-shaped operands.
///
/// An integer dot product takes a 32-bit scalar as four packed bytes; its format literal is not an operand.
pub fn expand<'m>(operation: Operation, result: Kind, lanes: usize, operands: &[Numbers<'m>]) -> Option<Numbers<'m>> {
    if !result.is_supported() || !(1..=16).contains(&lanes) || !well_formed(operands) {
        return None;
    }
    let numbers = match operation {
        Operation::Core(op) => core::expand(op, result, lanes, operands),
        Operation::Glsl(op) => glsl::expand(op, result, operands),
    }?;
    (numbers.len() == lanes && numbers.iter().all(|number| number.kind == result)).then_some(numbers)
}

/// [`expand`] for the instructions that give two values. The exponent of `FrexpStruct` has 32 bits.
pub fn expand_pair<'m>(operation: Operation, operands: &[Numbers<'m>]) -> Option<(Numbers<'m>, Numbers<'m>)> {
    if !well_formed(operands) {
        return None;
    }
    match (operation, operands) {
        (Operation::Core(op), [a, b]) if a.len() == b.len() => {
            a.iter().zip(b).map(|(&a, &b)| core::pair(op, a, b)).collect()
        }
        (Operation::Glsl(op), [a]) => a.iter().map(|&a| glsl::pair(op, a)).collect(),
        _ => None,
    }
}

fn well_formed(operands: &[Numbers<'_>]) -> bool {
    let sound = |numbers: &Numbers<'_>| {
        (1..=16).contains(&numbers.len()) && numbers.iter().all(|n| n.kind == numbers[0].kind && n.kind.is_supported())
    };
    !operands.is_empty() && operands.iter().all(sound)
}

/// The result of `operation`. `None` means an unknown operation, ill-shaped operands, or a result that the
/// specification leaves undefined.
pub fn evaluate(operation: Operation, result: Kind, result_lanes: usize, operands: &[Value]) -> Option<Value> {
    let machine = Immediate::default();
    machine.value(&expand(operation, result, result_lanes, &machine.numbers(operands))?)
}

/// [`evaluate`] for `IAddCarry`, `ISubBorrow`, `UMulExtended`, `SMulExtended`, `ModfStruct` and `FrexpStruct`, whose
/// exponent has 32 bits.
pub fn evaluate_pair(operation: Operation, operands: &[Value]) -> Option<(Value, Value)> {
    let machine = Immediate::default();
    let (first, second) = expand_pair(operation, &machine.numbers(operands))?;
    Some((machine.value(&first)?, machine.value(&second)?))
}

/// The machine whose words are their own bits.
#[derive(Default)]
struct Immediate {
    undefined: Cell<bool>,
}

impl Immediate {
    fn numbers(&self, values: &[Value]) -> SmallVec<Numbers<'_>, 3> {
        let numbers = |value: &Value| value.lanes.iter().map(|&bits| Number::new(self, value.kind, bits)).collect();
        values.iter().map(numbers).collect()
    }

    fn value(&self, numbers: &[Number<'_>]) -> Option<Value> {
        let lanes = numbers.iter().map(|number| join(number.words)).collect();
        (!self.undefined.get()).then_some(Value { kind: numbers.first()?.kind, lanes })
    }
}

impl Machine for Immediate {
    fn constant(&self, bits: u32) -> u32 {
        bits
    }

    fn apply(&self, primitive: Primitive, [a, b, c]: [u32; 3]) -> u32 {
        primitive.apply(a, b, c)
    }

    fn apply_wide(&self, primitive: Primitive, operands: [[u32; 2]; 3]) -> [u32; 2] {
        let [a, b, c] = operands.map(join);
        split(primitive.apply_wide(a, b, c))
    }

    fn checks(&self) -> bool {
        true
    }

    fn undefined_if(&self, word: u32, condition: u32) -> u32 {
        self.undefined.set(self.undefined.get() || condition != 0);
        word
    }
}

/// The 64 bits of a low and a high word.
#[inline]
pub fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// The low and the high word of 64 bits.
#[inline]
pub fn split(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}
