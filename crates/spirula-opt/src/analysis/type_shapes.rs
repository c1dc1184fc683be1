//! How each type splits into leaves: scalars, vectors, matrices and opaque values. Linear in the types.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, IdMap, Module};

/// The most leaves and levels of an aggregate that is split. Larger ones are handled as one value.
const MAX_LEAVES: u64 = 1 << 14;
const MAX_DEPTH: u8 = 16;

/// How a type splits. Scalars, vectors, matrices and everything opaque are leaves.
#[derive(Clone, Copy, Default)]
pub struct TypeShape {
    /// Zero for a leaf.
    pub leaves: u16,
    depth: u8,
    /// It holds an image, a sampler or a logical pointer, of which there may be no phi.
    pub opaque: bool,
    /// One of its members, at any depth, is volatile or coherent.
    pub volatile: bool,
    /// It is a `Block`, or an array of them.
    pub block: bool,
    /// For a struct, where the offsets of its members start in [`TypeShapes::offsets`].
    offsets: u32,
}

#[derive(Default)]
pub struct TypeShapes {
    shapes: IdMap<TypeShape>,
    /// For each member of each aggregate, the number of leaves that precede it.
    offsets: Vec<u32>,
}

impl TypeShapes {
    #[inline]
    pub fn get(&self, ty: Id) -> TypeShape {
        self.shapes[ty]
    }

    /// How many leaves `ty` has; 1 if it does not split.
    #[inline]
    pub fn leaf_count(&self, ty: Id) -> u32 {
        self.shapes[ty].leaves.max(1).into()
    }

    /// How many leaves precede the element at `index` of a type that splits.
    #[inline]
    pub fn get_leaf_offset(&self, module: &Module, ty: Id, index: u32) -> u32 {
        match module.op(ty) {
            Op::TypeStruct => self.offsets[(self.shapes[ty].offsets + index) as usize],
            _ => index * self.leaf_count(module.element_type(ty, 0)),
        }
    }

    pub fn add_opaque(&mut self, ty: Id) {
        self.shapes[ty].opaque = true;
    }

    /// Adds the struct or array `ty`, which holds `repeats` times the types in `parts`. Those must have been added.
    pub fn add_aggregate(&mut self, module: &Module, ty: Id, parts: &[Id], repeats: u32, volatile: bool) {
        let is_struct = module.op(ty) == Op::TypeStruct;
        let block = if is_struct { module.is_decorated(ty, Decoration::Block) } else { self.shapes[parts[0]].block };
        let mut shape = TypeShape { volatile, block, offsets: self.offsets.len() as u32, ..TypeShape::default() };
        let mut leaves = 0;
        for &part in parts {
            self.offsets.push(leaves as u32);
            leaves += u64::from(self.leaf_count(part));
            let part = self.shapes[part];
            shape = TypeShape {
                depth: shape.depth.max(part.depth + 1),
                opaque: shape.opaque | part.opaque,
                volatile: shape.volatile | part.volatile,
                ..shape
            };
        }
        match leaves * u64::from(repeats) {
            leaves @ 1..=MAX_LEAVES if shape.depth <= MAX_DEPTH => shape.leaves = leaves as u16,
            _ => shape.depth = 0,
        }
        self.shapes[ty] = shape;
    }
}
