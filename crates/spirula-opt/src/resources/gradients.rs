//! Converts an implicit-LOD sample to one with explicit gradients, so that it may run in divergent control flow.

use spirula_grammar::{Dim, Glsl, ImageOperands, Op};
use spirula_ir::image::ImageKind;
use spirula_ir::{Builder, Id};

/// Builds the derivatives of the coordinate of the sample `id`, and adds them as its `Grad` operand. Other instructions
/// are unchanged.
pub fn make_gradients_explicit(builder: &mut Builder, id: Id) {
    let module = &*builder.module;
    let Some(lookup) = module.image_inst(id).filter(|inst| inst.kind() == ImageKind::Sample && inst.has_implicit_lod())
    else {
        return;
    };
    let axes = match module.image_type(module.ty(lookup.image())).map(|image| image.dim) {
        Some(Dim::_1D) => 1,
        Some(Dim::_3D | Dim::Cube) => 3,
        _ => 2,
    };
    let (coordinate, bias, is_projective) =
        (lookup.coordinate(), lookup.operand(ImageOperands::Bias), lookup.is_projective());
    let (mask_position, mask) =
        (lookup.mask_position(), lookup.mask().0 & !ImageOperands::Bias.0 | ImageOperands::Grad.0);

    let float = builder.module.type_float(32);
    let ty = builder.module.type_vector(float, axes);
    let coordinate = convert_to_float32(builder, coordinate);
    let mut position = match axes {
        _ if builder.module.ty(coordinate) == ty => coordinate,
        1 => builder.extract(coordinate, &[0]),
        _ => builder.inst(Op::VectorShuffle, ty, &[coordinate.0; 2].into_iter().chain(0..axes).collect::<Vec<_>>()),
    };
    let scale = |builder: &mut Builder, value, factor| {
        builder.op(if axes == 1 { Op::FMul } else { Op::VectorTimesScalar }, ty, &[value, factor])
    };
    if is_projective {
        let (one, divisor) =
            (builder.module.constant(float, 1f32.to_bits().into()), builder.extract(coordinate, &[axes]));
        let factor = builder.op(Op::FDiv, float, &[one, divisor]);
        position = scale(builder, position, factor);
    }
    // A bias adds to the logarithm of the gradients' length.
    let factor = bias.map(|bias| {
        let bias = convert_to_float32(builder, bias);
        builder.glsl(Glsl::Exp2, float, &[bias])
    });
    let gradients = [Op::DPdx, Op::DPdy].map(|op| {
        let gradient = builder.op(op, ty, &[position]);
        factor.map_or(gradient, |factor| scale(builder, gradient, factor)).0
    });

    let module = &mut *builder.module;
    let others = module.words_from(id, mask_position + 1 + usize::from(bias.is_some()));
    let words = [&module.words(id)[..mask_position], &[mask], &gradients, others].concat();
    // Each explicit-LOD opcode directly follows its implicit-LOD counterpart.
    module.rewrite(id, Op(module.op(id).0 + 1), module.ty(id), &words);
}

/// Converts `value` to 32-bit floats, which derivatives require.
fn convert_to_float32(builder: &mut Builder, value: Id) -> Id {
    let (old, float) = (builder.module.ty(value), builder.module.type_float(32));
    let ty = builder.module.type_vector(float, builder.module.lanes(old));
    if ty == old { value } else { builder.op(Op::FConvert, ty, &[value]) }
}
