//! Building the components of scalars and vectors, and reinterpreting their bits.

use spirula_grammar::{Glsl, Op};
use spirula_ir::{Builder, Id};

/// Reinterprets `value` as the type `ty`, unless it has that type.
pub fn build_bitcast(builder: &mut Builder, ty: Id, value: Id) -> Id {
    if builder.module.ty(value) == ty { value } else { builder.op(Op::Bitcast, ty, &[value]) }
}

/// Builds a vector of `components`, or returns the only one.
pub fn build_vector(builder: &mut Builder, components: &[Id]) -> Id {
    let ty = builder.module.type_vector(builder.module.ty(components[0]), components.len() as u32);
    if let [scalar] = *components { scalar } else { builder.op(Op::CompositeConstruct, ty, components) }
}

/// Extracts the components of a vector, or returns a scalar.
pub fn extract_components(builder: &mut Builder, value: Id) -> Vec<Id> {
    match builder.module.lanes(builder.module.ty(value)) {
        0 | 1 => vec![value],
        // No valid vector has more than 16 components.
        count => (0..count.min(16)).map(|index| builder.extract(value, &[index])).collect(),
    }
}

/// Converts the 32-bit float `value` to half precision, in the low bits of a word.
pub fn build_pack_half(builder: &mut Builder, value: Id) -> Id {
    let zero = builder.module.constant(builder.module.ty(value), 0);
    let (pair, uint) = (build_vector(builder, &[value, zero]), builder.module.type_int(32, false));
    builder.glsl(Glsl::PackHalf2x16, uint, &[pair])
}

/// Converts the half-precision float in the low bits of `word` to 32 bits.
pub fn build_unpack_half(builder: &mut Builder, word: Id) -> Id {
    let float = builder.module.type_float(32);
    let pair_type = builder.module.type_vector(float, 2);
    let pair = builder.glsl(Glsl::UnpackHalf2x16, pair_type, &[word]);
    builder.extract(pair, &[0])
}
