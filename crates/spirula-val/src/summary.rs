//! A compact summary of each type, and patterns over summaries.
//!
//! A summary is computed once, from those of the type's parts, so no rule ever walks a type to answer a question.

use spirula_grammar::{Op, StorageClass};
use std::fmt;

/// The kinds of scalar, as bits.
pub(crate) mod scalar {
    pub const BOOL: u8 = 1;
    pub const SIGNED: u8 = 2;
    pub const UNSIGNED: u8 = 4;
    pub const FLOAT: u8 = 8;
    pub const POINTER: u8 = 16;
    pub const INT: u8 = SIGNED | UNSIGNED;
}

/// The arrangements of scalars, as bits.
pub(crate) mod shape {
    pub const SCALAR: u8 = 1;
    pub const VECTOR: u8 = 2;
    pub const MATRIX: u8 = 4;
    pub const COOPERATIVE: u8 = 8;
}

/// What a type is or contains, not looking through pointers.
pub(crate) mod holds {
    pub const BOOL: u32 = 1;
    /// A Boolean outside any structure of built-ins.
    pub const USER_BOOL: u32 = 1 << 1;
    pub const INT8: u32 = 1 << 2;
    pub const INT16: u32 = 1 << 3;
    pub const FLOAT16: u32 = 1 << 4;
    pub const BFLOAT16: u32 = 1 << 5;
    pub const FLOAT8: u32 = 1 << 6;
    pub const MATRIX: u32 = 1 << 7;
    pub const RUNTIME_ARRAY: u32 = 1 << 8;
    pub const COOPERATIVE_MATRIX: u32 = 1 << 9;
    /// A vector whose length is an id.
    pub const ID_VECTOR: u32 = 1 << 10;
    /// A vector of more than four components, or of a specialized number.
    pub const LONG_VECTOR: u32 = 1 << 11;
    pub const SPECIALIZED_VECTOR: u32 = 1 << 12;
    pub const IMAGE_OR_SAMPLER: u32 = 1 << 13;
    pub const SAMPLED_IMAGE: u32 = 1 << 14;
    /// A buffer, tensor or acceleration structure.
    pub const OTHER_DESCRIPTOR: u32 = 1 << 15;
    pub const OTHER_OPAQUE: u32 = 1 << 16;
    pub const BLOCK: u32 = 1 << 17;
    pub const NO_NULL: u32 = 1 << 18;
    pub const PHYSICAL_POINTER: u32 = 1 << 19;
    pub const BUFFER_POINTER: u32 = 1 << 20;
    pub const WORKGROUP_POINTER: u32 = 1 << 21;
    pub const OTHER_POINTER: u32 = 1 << 22;
    /// A decoration that belongs to an explicit layout.
    pub const LAYOUT: u32 = 1 << 23;
    /// A member with a `Location`.
    pub const PLACED_MEMBER: u32 = 1 << 24;
    /// A member with an `Offset`.
    pub const OFFSET: u32 = 1 << 25;
    pub const DESCRIPTOR: u32 = IMAGE_OR_SAMPLER | SAMPLED_IMAGE | OTHER_DESCRIPTOR;
    pub const LOGICAL_POINTER: u32 = BUFFER_POINTER | WORKGROUP_POINTER | OTHER_POINTER;
    pub const NO_LOCATION: u32 =
        BOOL | RUNTIME_ARRAY | COOPERATIVE_MATRIX | DESCRIPTOR | OTHER_OPAQUE | LOGICAL_POINTER;
}

/// The summary of a type. The default stands for anything that is not a type, and matches no pattern.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ty {
    pub id: u32,
    pub op: Op,
    /// A bit of [`scalar`], for scalars and for what [`shape`] arranges.
    pub scalar: u8,
    /// A bit of [`shape`].
    pub shape: u8,
    /// The bits of the scalar.
    pub width: u32,
    /// Components, columns, elements or members: 1 for a scalar, 0 if specialization decides.
    pub count: u32,
    /// The component, column, element, pointee, image, or return type.
    pub inner: u32,
    /// The scalar type of anything with a shape.
    pub component: u32,
    /// The type with its arrays stripped.
    pub leaf: u32,
    /// Where a pointer points.
    pub storage: StorageClass,
    /// Bits of [`holds`].
    pub holds: u32,
    /// How deeply structures nest.
    pub depth: u32,
    /// The locations that it takes in a stage's interface.
    pub locations: u32,
    /// The marks that every value of the type gets.
    pub marks: u16,
    /// The bytes of its largest scalar.
    pub largest: u8,
    pub is_block: bool,
    pub is_buffer_block: bool,
    pub has_builtin_members: bool,
    pub has_invariant_members: bool,
}

impl Ty {
    pub fn exists(&self) -> bool {
        self.id != 0
    }

    #[inline(always)]
    pub fn is(&self, pattern: TypePattern) -> bool {
        self.scalar & pattern.scalars != 0
            && self.shape & pattern.shapes != 0
            && (pattern.width == 0 || self.width == u32::from(pattern.width))
            && (pattern.count == 0 || self.count == u32::from(pattern.count))
    }

    pub fn holds(&self, any: u32) -> bool {
        self.holds & any != 0
    }

    pub fn is_void(&self) -> bool {
        self.op == Op::TypeVoid
    }

    pub fn is_struct(&self) -> bool {
        self.op == Op::TypeStruct
    }

    pub fn is_vector(&self) -> bool {
        self.shape == shape::VECTOR
    }

    pub fn is_cooperative(&self) -> bool {
        self.shape == shape::COOPERATIVE
    }

    /// Whether it is an array, sized or not.
    pub fn is_array(&self) -> bool {
        matches!(self.op, Op::TypeArray | Op::TypeRuntimeArray)
    }

    /// Whether it is a pointer, typed or not.
    pub fn is_pointer(&self) -> bool {
        self.scalar == scalar::POINTER && self.shape == shape::SCALAR
    }

    pub fn is_untyped_pointer(&self) -> bool {
        self.op == Op::TypeUntypedPointerKHR
    }

    pub fn is_any_block(&self) -> bool {
        self.is_block || self.is_buffer_block
    }

    /// Whether it has this many components, or specialization could make it so.
    pub fn may_count(&self, count: u32) -> bool {
        self.count == count || self.count == 0 || count == 0
    }
}

/// A pattern over scalars and their arrangements.
#[derive(Clone, Copy)]
pub(crate) struct TypePattern {
    scalars: u8,
    shapes: u8,
    width: u8,
    count: u8,
}

pub(crate) const BOOL: TypePattern = TypePattern::scalar(scalar::BOOL);
pub(crate) const INT: TypePattern = TypePattern::scalar(scalar::INT);
pub(crate) const UINT: TypePattern = TypePattern::scalar(scalar::UNSIGNED);
pub(crate) const FLOAT: TypePattern = TypePattern::scalar(scalar::FLOAT);
pub(crate) const NUMBER: TypePattern = TypePattern::scalar(scalar::INT | scalar::FLOAT);
pub(crate) const SCALAR: TypePattern = TypePattern::scalar(scalar::INT | scalar::FLOAT | scalar::BOOL);
pub(crate) const POINTER: TypePattern = TypePattern::scalar(scalar::POINTER);
pub(crate) const I32: TypePattern = INT.bits(32);
pub(crate) const U32: TypePattern = UINT.bits(32);
pub(crate) const F32: TypePattern = FLOAT.bits(32);
pub(crate) const BOOLS: TypePattern = BOOL.or_vector();
pub(crate) const INTS: TypePattern = INT.or_vector();
pub(crate) const UINTS: TypePattern = UINT.or_vector();
pub(crate) const FLOATS: TypePattern = FLOAT.or_vector();
pub(crate) const NUMBERS: TypePattern = NUMBER.or_vector();

impl TypePattern {
    const fn scalar(scalars: u8) -> Self {
        Self { scalars, shapes: shape::SCALAR, width: 0, count: 0 }
    }

    pub const fn bits(self, width: u8) -> Self {
        Self { width, ..self }
    }

    pub const fn or_vector(self) -> Self {
        Self { shapes: self.shapes | shape::VECTOR, ..self }
    }

    pub const fn or_cooperative(self) -> Self {
        Self { shapes: self.shapes | shape::COOPERATIVE, ..self }
    }

    pub const fn or_pointer(self) -> Self {
        Self { scalars: self.scalars | scalar::POINTER, ..self }
    }

    /// A vector of `count` components, or of any number if that is 0.
    pub const fn vector(self, count: u8) -> Self {
        Self { shapes: shape::VECTOR, count, ..self }
    }

    /// A matrix of `count` columns, or of any number if that is 0.
    pub const fn matrix(self, count: u8) -> Self {
        Self { shapes: shape::MATRIX, count, ..self }
    }

    pub const fn cooperative(self) -> Self {
        Self { shapes: shape::COOPERATIVE, ..self }
    }
}

impl fmt::Display for TypePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |mask: u8, names: &[(u8, &'static str)]| {
            let mut remaining = mask;
            let mut take = |bits: u8| (remaining & bits == bits).then(|| remaining &= !bits).is_some();
            names.iter().filter(|name| take(name.0)).map(|name| name.1).collect::<Vec<_>>().join(" or ")
        };
        use {scalar::*, shape::*};
        let scalars = [
            (INT, "integer"),
            (UNSIGNED, "unsigned integer"),
            (FLOAT, "float"),
            (BOOL, "Boolean"),
            (POINTER, "pointer"),
        ];
        let shapes = [(SCALAR, "scalar"), (VECTOR, "vector"), (MATRIX, "matrix"), (COOPERATIVE, "cooperative matrix")];
        let width = if self.width == 0 { String::new() } else { format!("{}-bit ", self.width) };
        let kind = width + &list(self.scalars, &scalars);
        let article = if kind.starts_with(['i', 'u', '8']) { "an" } else { "a" };
        if self.scalars == POINTER && self.shapes == SCALAR {
            return f.write_str("a pointer");
        }
        write!(f, "{article} {kind} {}", list(self.shapes, &shapes))?;
        match (self.count, self.shapes) {
            (0, _) => Ok(()),
            (count, MATRIX) => write!(f, " of {count} columns"),
            (count, _) => write!(f, " of {count} components"),
        }
    }
}
