//! `--lower-webgpu-instructions`: replaces instructions that WGSL or its translators lack by equivalent ones.
//!
//! Linear in the input and the output.

use spirula_grammar::{Decoration, Dim, FunctionControl, ImageOperands, Op};
use spirula_ir::image::ImageKind;
use spirula_ir::{Builder, Function, Id, Module};

use super::components::{build_vector, extract_components};
use super::variables;
use crate::error::PassResult;
use crate::utils::traversal;
use crate::utils::values::build_composite;

pub fn lower_instructions(module: &mut Module) -> PassResult {
    let has_demotion = traversal::iter_instructions(module).any(|id| module.op(id) == Op::DemoteToHelperInvocation);
    let discard_function = if has_demotion { add_discard_function(module) } else { Id::NONE };
    variables::visit_module(module, |builder, id| {
        let (op, ty) = (builder.module.op(id), builder.module.ty(id));
        let replacement = match op {
            Op::TerminateInvocation => {
                builder.module.rewrite_ids(id, Op::Kill, &[]);
                id
            }
            // Translators write `OpKill` as `discard`, which demotes the invocation.
            Op::DemoteToHelperInvocation => {
                builder.op(Op::FunctionCall, builder.module.ty(discard_function), &[discard_function]);
                builder.module.remove(id);
                return Ok(());
            }
            Op::CopyLogical => build_logical_copy(builder, builder.module.unary_operand(id), ty, 0)?,
            Op::UMulExtended | Op::IAddCarry | Op::ISubBorrow => build_extended_arithmetic(builder, id),
            Op::IsNan | Op::IsInf => build_float_classification(builder, id),
            // WebGPU has no sparse textures, so every texel is resident.
            Op::ImageSparseTexelsResident => builder.module.constant_bool(true),
            _ if builder.module.image_inst(id).is_some() => lower_image_instruction(builder, id),
            _ => id,
        };
        builder.module.replace_with_alias(id, replacement);
        Ok(())
    })
}

fn add_discard_function(module: &mut Module) -> Id {
    let void = module.type_void();
    let (function_type, mut function) = (module.type_function(void, &[]), Function::default());
    let id = module.create(Op::Function, void, &[FunctionControl(0).0, function_type.0]);
    function.id = id;
    let block = module.add_block(&mut function);
    function[block].terminator = module.create(Op::Kill, Id::NONE, &[]);
    module.add_function(function);
    id
}

fn build_logical_copy(builder: &mut Builder, value: Id, ty: Id, depth: usize) -> PassResult<Id> {
    if builder.module.ty(value) == ty {
        return Ok(value);
    }
    build_composite(builder, ty, depth, |builder, index, element_type| {
        let element = builder.extract(value, &[index]);
        build_logical_copy(builder, element, element_type, depth + 1)
    })
}

/// Builds the result of a 32-bit `OpUMulExtended`, `OpIAddCarry` or `OpISubBorrow`.
fn build_extended_arithmetic(builder: &mut Builder, id: Id) -> Id {
    let module = &mut *builder.module;
    let ((left, right), op, result_type) = (module.binary_operands(id), module.op(id), module.ty(id));
    let ty = module.ty(left);
    if module.get_component_width(ty) != 32 {
        return id;
    }
    let [zero, one, half_width, low_mask] = [0, 1, 16, 0xFFFF].map(|bits| {
        let scalar = module.constant(module.scalar_type(ty), bits);
        let lane_count = module.lanes(ty) as usize;
        if lane_count == 1 { scalar } else { module.constant_composite(ty, &vec![scalar; lane_count]) }
    });
    let parts = if op == Op::UMulExtended {
        let mut build = |op, left, right| builder.op(op, ty, &[left, right]);
        let [left_low, right_low] = [left, right].map(|value| build(Op::BitwiseAnd, value, low_mask));
        let [left_high, right_high] = [left, right].map(|value| build(Op::ShiftRightLogical, value, half_width));
        // A product of two halves plus a half cannot overflow.
        let mut carry = build(Op::IMul, left_low, right_low);
        carry = build(Op::ShiftRightLogical, carry, half_width);
        let mut high = build(Op::IMul, left_high, right_high);
        for (first, second) in [(left_high, right_low), (left_low, right_high)] {
            let product = build(Op::IMul, first, second);
            let sum = build(Op::IAdd, product, carry);
            let overflow = build(Op::ShiftRightLogical, sum, half_width);
            (high, carry) = (build(Op::IAdd, high, overflow), build(Op::BitwiseAnd, sum, low_mask));
        }
        [build(Op::IMul, left, right), high]
    } else {
        let boolean = module.type_bool();
        let condition_type = module.type_vector(boolean, module.lanes(ty));
        let low = builder.op(if op == Op::IAddCarry { Op::IAdd } else { Op::ISub }, ty, &[left, right]);
        let operands = if op == Op::IAddCarry { [low, left] } else { [left, right] };
        let wraps = builder.op(Op::ULessThan, condition_type, &operands);
        [low, builder.op(Op::Select, ty, &[wraps, one, zero])]
    };
    builder.op(Op::CompositeConstruct, result_type, &parts)
}

/// Adds the offset of a fetch to its coordinate, and gives it an explicit level.
fn lower_fetch_operands(builder: &mut Builder, id: Id) {
    let Some(fetch) = builder.module.image_inst(id).filter(|access| access.kind() == ImageKind::Fetch) else { return };
    let (image, mut coordinate, lod, sample) = (fetch.image(), fetch.coordinate(), fetch.lod(), fetch.sample());
    let offset = fetch.operand(ImageOperands::ConstOffset).or(fetch.operand(ImageOperands::Offset));
    let is_buffer = builder.module.image_type(builder.module.ty(image)).is_some_and(|image| image.dim == Dim::Buffer);
    if is_buffer || offset.is_none() && lod.or(sample).is_some() {
        return;
    }
    // The remaining image operands of a fetch are hints, except these two.
    let extension_mask = fetch.mask().0 & (ImageOperands::SignExtend.0 | ImageOperands::ZeroExtend.0);
    if let Some(offset) = offset {
        let mut components = extract_components(builder, coordinate);
        for (component, offset) in components.iter_mut().zip(extract_components(builder, offset)) {
            *component = builder.op(Op::IAdd, builder.module.ty(*component), &[*component, offset]);
        }
        coordinate = build_vector(builder, &components);
    }
    let module = &mut *builder.module;
    let int = module.type_int(32, true);
    let (kind, operand) = match sample {
        Some(sample) => (ImageOperands::Sample, sample),
        None => (ImageOperands::Lod, lod.unwrap_or_else(|| module.constant(int, 0))),
    };
    module.rewrite(id, module.op(id), module.ty(id), &[image.0, coordinate.0, kind.0 | extension_mask, operand.0]);
}

/// Builds the result of an `OpIsNan` or `OpIsInf` from the bits of its operand.
fn build_float_classification(builder: &mut Builder, id: Id) -> Id {
    let module = &mut *builder.module;
    let (mut value, result_type) = (module.unary_operand(id), module.scalar_type(module.ty(id)));
    let comparison = if module.op(id) == Op::IsNan { Op::UGreaterThan } else { Op::IEqual };
    let (uint, float) = (module.type_int(32, false), module.type_float(32));
    let [magnitude_mask, infinity] = [u32::MAX >> 1, f32::INFINITY.to_bits()].map(|bits| module.constant_u32(bits));
    match module.get_component_width(module.ty(value)) {
        32 => {}
        16 => {
            let wide_type = module.type_vector(float, module.lanes(module.ty(value)));
            value = builder.op(Op::FConvert, wide_type, &[value]);
        }
        _ => return id,
    }
    let mut components = extract_components(builder, value);
    for component in &mut components {
        let bits = builder.op(Op::Bitcast, uint, &[*component]);
        let magnitude = builder.op(Op::BitwiseAnd, uint, &[bits, magnitude_mask]);
        *component = builder.op(comparison, result_type, &[magnitude, infinity]);
    }
    build_vector(builder, &components)
}

/// Lowers the operands of a fetch, and makes a sparse access an ordinary one. Returns the value that replaces `id`.
fn lower_image_instruction(builder: &mut Builder, id: Id) -> Id {
    lower_fetch_operands(builder, id);
    let module = &mut *builder.module;
    if !module.image_inst(id).is_some_and(|access| access.is_sparse()) {
        return id;
    }
    let op = match module.op(id) {
        Op::ImageSparseRead => Op::ImageRead,
        op => Op(op.0 - Op::ImageSparseSampleImplicitLod.0 + Op::ImageSampleImplicitLod.0),
    };
    let (ty, words) = (module.ty(id), module.words(id).to_vec());
    let (residency_code, texel_type) = (module.null(module.element_type(ty, 0)), module.element_type(ty, 1));
    let texel = builder.inst(op, texel_type, &words);
    if builder.module.is_decorated(id, Decoration::RelaxedPrecision) {
        builder.module.decorate(texel, Decoration::RelaxedPrecision, &[]);
    }
    builder.op(Op::CompositeConstruct, ty, &[residency_code, texel])
}
