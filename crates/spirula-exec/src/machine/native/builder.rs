//! Builds the vector operations of a native region, with value numbering.
//!
//! A result keeps the representation that its instruction gives, and is converted only for a use that needs its bits. So
//! a chain of float operations canonicalizes one NaN, and a comparison feeds a selection directly.

use rustc_hash::FxHashMap;

use super::data::DataLayout;
use super::emit::{FILE, Graph, NO_VALUE, Node, Operation, Value};
use super::encode::{Address, Vex};

/// How a vector represents the words of a register.
#[derive(Clone, Copy, PartialEq)]
pub enum Representation {
    Bits,
    Constant(u32),
    /// Bits with the sign clear.
    NonNegative,
    /// A float in which every NaN stands for the canonical one.
    Float,
    /// All ones for 1, and zero for 0.
    Mask,
}

#[derive(Clone, Copy)]
pub struct Vector {
    pub value: Value,
    pub representation: Representation,
}

impl Representation {
    pub fn wrap(self, value: Value) -> Vector {
        Vector { value, representation: self }
    }
}

impl Vector {
    pub fn get_constant(self) -> Option<u32> {
        if let Representation::Constant(bits) = self.representation { Some(bits) } else { None }
    }

    pub fn is_non_negative(self) -> bool {
        matches!(
            self.representation,
            Representation::NonNegative | Representation::Mask | Representation::Constant(..0x8000_0000)
        )
    }
}

/// The immediates of [`Vex::CMPPS`].
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal = 0x00,
    Unordered = 0x03,
    NotEqual = 0x04,
    Less = 0x11,
    LessEqual = 0x12,
    GreaterEqual = 0x1d,
}

/// The register fields of [`Vex::PSHIFTD`].
#[derive(Clone, Copy)]
pub enum Shift {
    Right = 2,
    RightSigned = 4,
    Left = 6,
}

pub struct Builder<'a> {
    pub graph: Graph,
    pub data: &'a mut DataLayout,
    /// Whether operations go before the loop.
    pub is_uniform: bool,
    known_values: FxHashMap<(Node, bool), Value>,
}

impl<'a> Builder<'a> {
    pub fn new(data: &'a mut DataLayout) -> Builder<'a> {
        data.temporary_count = 0;
        Builder { graph: Graph::default(), data, is_uniform: false, known_values: FxHashMap::default() }
    }

    /// Appends an operation that has an effect or reads memory.
    pub fn append_node(&mut self, operation: Operation, args: &[Value]) -> Value {
        let value = self.graph.nodes.len() as Value;
        self.graph.nodes.push(make_node(operation, args));
        if !matches!(operation, Operation::Memory(_)) {
            self.graph.sections[usize::from(!self.is_uniform)].push(value);
        }
        value
    }

    /// Appends a pure operation, unless the current section has it.
    pub fn intern_node(&mut self, operation: Operation, args: &[Value]) -> Value {
        let next = self.graph.nodes.len() as Value;
        let value = *self.known_values.entry((make_node(operation, args), self.is_uniform)).or_insert(next);
        if value == next { self.append_node(operation, args) } else { value }
    }

    /// The vector at `offset` of the file, which the region does not change.
    pub fn read_invariant(&mut self, offset: u32) -> Value {
        self.intern_node(Operation::Memory(Address::new(FILE, offset)), &[])
    }

    pub fn build_constant(&mut self, bits: u32) -> Value {
        let offset = self.data.intern_constant(bits);
        self.read_invariant(offset)
    }

    pub fn build_unary(&mut self, instruction: Vex, a: Value) -> Value {
        self.intern_node(Operation::Unary(instruction, None), &[a])
    }

    pub fn build_binary(&mut self, instruction: Vex, a: Value, b: Value) -> Value {
        self.intern_node(Operation::Binary(instruction, None), &[a, b])
    }

    pub fn build_with_constant(&mut self, instruction: Vex, a: Value, bits: u32) -> Value {
        let b = self.build_constant(bits);
        self.build_binary(instruction, a, b)
    }

    pub fn build_shift(&mut self, shift: Shift, a: Value, count: u32) -> Value {
        self.intern_node(Operation::Shift { selector: shift as u8, count: count as u8 % 32 }, &[a])
    }

    pub fn build_multiplication(&mut self, a: Value, factor: u32) -> Value {
        match factor.is_power_of_two() {
            true => self.build_shift(Shift::Left, a, factor.ilog2()),
            false => self.build_with_constant(Vex::PMULLD, a, factor),
        }
    }

    pub fn build_comparison(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.intern_node(Operation::Binary(Vex::CMPPS, Some(predicate as u8)), &[a, b])
    }

    /// The mask of the lanes in which `a >= b` as unsigned integers.
    pub fn build_at_least(&mut self, a: Value, b: Value) -> Value {
        let maximum = self.build_binary(Vex::PMAXUD, a, b);
        self.build_binary(Vex::PCMPEQD, maximum, a)
    }

    pub fn build_not(&mut self, a: Value) -> Value {
        self.build_with_constant(Vex::PXOR, a, u32::MAX)
    }

    /// `if_set` in the lanes in which `signs` is negative, and `if_clear` in the others.
    pub fn build_blend(&mut self, signs: Value, if_set: Value, if_clear: Value) -> Value {
        self.intern_node(Operation::Blend, &[if_clear, if_set, signs])
    }

    /// The words that `vector` represents.
    pub fn convert_to_bits(&mut self, Vector { value, representation }: Vector) -> Value {
        match representation {
            Representation::Mask => self.build_shift(Shift::Right, value, 31),
            Representation::Float => {
                let is_nan = self.build_comparison(Predicate::Unordered, value, value);
                let canonical_nan = self.build_constant(0x7fc0_0000);
                self.build_blend(is_nan, canonical_nan, value)
            }
            _ => value,
        }
    }

    /// The floats that `vector` represents, for an operation that treats all NaNs alike.
    pub fn convert_to_float(&mut self, vector: Vector) -> Value {
        if vector.representation == Representation::Float { vector.value } else { self.convert_to_bits(vector) }
    }

    /// The mask of the lanes in which `vector` is not zero.
    pub fn convert_to_mask(&mut self, vector: Vector) -> Value {
        if vector.representation == Representation::Mask {
            return vector.value;
        }
        let is_zero = self.build_with_constant(Vex::PCMPEQD, vector.value, 0);
        self.build_not(is_zero)
    }
}

fn make_node(operation: Operation, args: &[Value]) -> Node {
    Node { operation, args: std::array::from_fn(|index| args.get(index).copied().unwrap_or(NO_VALUE)) }
}
