//! `--widen-storage-types`: removes 8-bit and 16-bit integers, and 16-bit floats that are only stored and converted.
//!
//! Buffers that contain them are flattened first. Each such type then becomes its 32-bit counterpart, which holds the
//! same value: an integer is extended by the signedness of its type. Linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Capability, Decoration, Op, StorageClass};
use spirula_ir::{Builder, Effect, Id, IdMap, Module};

use super::components::{build_bitcast, build_pack_half, build_unpack_half, build_vector, extract_components};
use super::features::make_refusal;
use super::variables;
use crate::Options;
use crate::error::{PassError, PassResult};
use crate::utils::types::get_innermost_type;
use crate::utils::{declarations, traversal};

/// Rounds each component of the 32-bit float `value` to half precision.
fn build_round_to_half(builder: &mut Builder, value: Id) -> Id {
    let mut components = extract_components(builder, value);
    for component in &mut components {
        let bits = build_pack_half(builder, *component);
        *component = build_unpack_half(builder, bits);
    }
    build_vector(builder, &components)
}

fn is_widened(module: &Module, ty: Id) -> bool {
    match (module.op(ty), module.words(ty)) {
        (Op::TypeInt, [8 | 16, _]) => true,
        (Op::TypeFloat, [16]) => !module.has_capability(Capability::Float16),
        _ => false,
    }
}

pub fn widen_storage_types(module: &mut Module, options: &Options) -> PassResult {
    if !module.globals.iter().any(|&ty| is_widened(module, ty)) {
        return Ok(());
    }
    let mut contains_narrow_type = IdMap::<bool>::default();
    for &id in &module.globals {
        let mut parts = module.ids(id).chain([module.ty(id)]);
        contains_narrow_type[id] = is_widened(module, id) || parts.any(|part| contains_narrow_type[part]);
    }
    if let Some(variable) = declarations::iter_global_variables(module, StorageClass::PushConstant)
        .find(|&variable| contains_narrow_type[variable])
    {
        let message = "declares push constants with 8-bit or 16-bit members; run --push-constants-to-uniform first";
        return Err(PassError::at(module, variable, message));
    }
    super::buffer_layouts::flatten_selected_buffers(module, options, |variable| contains_narrow_type[variable])?;

    check_remaining_uses(module, &contains_narrow_type)?;

    let mut wide_types = IdMap::<Id>::default();
    let globals = module.globals.clone();
    for &ty in &globals {
        wide_types[ty] = match module.op(ty) {
            Op::TypeInt if is_widened(module, ty) => module.type_int(32, module.is_signed(ty)),
            Op::TypeFloat if is_widened(module, ty) => module.type_float(32),
            Op::TypeVector if wide_types[module.scalar_type(ty)].is_some() => {
                module.type_vector(wide_types[module.scalar_type(ty)], module.lanes(ty))
            }
            op @ (Op::TypeMatrix | Op::TypeFunction) if module.ids(ty).any(|part| wide_types[part].is_some()) => {
                let widen_operand = |(index, &word): (usize, &u32)| match module.is_id(ty, index) {
                    true => wide_types[Id(word)].some().map_or(word, |wide| wide.0),
                    false => word,
                };
                let words: Vec<u32> = module.words(ty).iter().enumerate().map(widen_operand).collect();
                module.intern(op, Id::NONE, &words)
            }
            _ => continue,
        };
    }
    // A replacement has the wide type, so the original types of the operands are recorded first.
    let is_narrow = |id: Id| wide_types[module.ty(id)].is_some();
    let affected = traversal::iter_instructions(module).filter(|&id| is_narrow(id) || module.ids(id).any(is_narrow));
    let operand_types: FxHashMap<Id, Vec<Id>> =
        affected.map(|id| (id, module.ids(id).map(|operand| module.ty(operand)).collect())).collect();
    if let Some(&constant) = globals.iter().find(|&&id| module.is_spec_const(id) && is_narrow(id)) {
        return Err(make_refusal(module, constant, "8-bit or 16-bit specialization constants"));
    }
    variables::visit_module(module, |builder, id| {
        if let Some(operand_types) = operand_types.get(&id) {
            let value = widen_instruction(builder, id, operand_types, &wide_types)?;
            builder.module.replace_with_alias(id, value);
        }
        Ok(())
    })?;
    for ty in globals.into_iter().filter(|&ty| wide_types[ty].is_some()) {
        module.replace_with_alias(ty, wide_types[ty]);
    }
    declarations::finalize_globals(module);
    // The types of the flattened buffers are unused, and their offsets no longer fit their members.
    crate::resources::inlining::run_optimizer(module, options, crate::Steps::DEAD_CONSTANTS)
}

/// Refuses the narrow types that are still part of a memory layout, or of a type that cannot be widened.
fn check_remaining_uses(module: &Module, contains_narrow_type: &IdMap<bool>) -> PassResult {
    use StorageClass as C;
    const BUFFER_CLASSES: [StorageClass; 3] = [C::Uniform, C::StorageBuffer, C::Workgroup];
    let is_unsupported = |&id: &Id| match (module.op(id), module.storage_class(id)) {
        (Op::TypeUntypedPointerKHR, _) => true,
        (Op::Variable, _) => {
            let block = get_innermost_type(module, module.ty(id));
            contains_narrow_type[block]
                && module.decorations(block).any(|found| found.kind == Decoration::Offset)
                && BUFFER_CLASSES.contains(&module.get_variable_storage_class(id))
        }
        _ if !contains_narrow_type[id] || module.ty(id).is_some() => false,
        (_, Some(class)) => {
            !matches!(class, C::Function | C::Private | C::Input | C::Output) && !BUFFER_CLASSES.contains(&class)
        }
        (Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix, _) => false,
        (op, _) => !matches!(op, Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct | Op::TypeFunction),
    };
    let unsupported = module.globals.iter().copied().find(is_unsupported);
    unsupported.map_or(Ok(()), |id| Err(make_refusal(module, id, "8-bit or 16-bit numbers in such a type or memory")))
}

/// Returns the value that replaces `id`, which may be `id` itself.
#[rustfmt::skip]
fn widen_instruction(builder: &mut Builder, id: Id, operand_types: &[Id], wide_types: &IdMap<Id>) -> PassResult<Id> {
    let (op, result_type) = (builder.module.op(id), builder.module.ty(id));
    let has_signed_operands = match op {
        Op::FConvert | Op::SConvert | Op::UConvert => {
            return Ok(build_conversion(builder, id, operand_types[0], wide_types));
        }
        Op::Bitcast => return build_regrouped_bits(builder, id, operand_types[0], wide_types),
        Op::Load | Op::Store | Op::CopyObject | Op::Select | Op::CompositeConstruct | Op::CompositeExtract
        | Op::CompositeInsert | Op::VectorShuffle | Op::VectorExtractDynamic | Op::VectorInsertDynamic | Op::Undef
        | Op::AccessChain | Op::InBoundsAccessChain | Op::FunctionCall | Op::ReturnValue | Op::Switch
        | Op::Variable => return Ok(id),
        _ if builder.module.effect(id) == Effect::Debug => return Ok(id),
        Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::Not | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor
        | Op::ShiftLeftLogical | Op::ConvertFToS | Op::ConvertFToU => None,
        Op::IEqual | Op::INotEqual | Op::UDiv | Op::UMod | Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan
        | Op::UGreaterThanEqual | Op::ShiftRightLogical | Op::ConvertUToF | Op::BitCount => Some(false),
        Op::SDiv | Op::SMod | Op::SRem | Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan
        | Op::SGreaterThanEqual | Op::ShiftRightArithmetic | Op::ConvertSToF => Some(true),
        _ => return Err(make_refusal(builder.module, id, "8-bit or 16-bit integers")),
    };
    let mut operands = builder.module.args(id).to_vec();
    for (operand, &ty) in operands.iter_mut().zip(operand_types).filter(|(_, ty)| wide_types[**ty].is_some()) {
        *operand = has_signed_operands.map_or(*operand, |is_signed| build_extension(builder, *operand, ty, is_signed));
    }
    let value = builder.op(op, result_type, &operands);
    let is_signed = builder.module.is_signed(builder.module.scalar_type(result_type));
    Ok(wide_types[result_type].some().map_or(value, |_| build_extension(builder, value, result_type, is_signed)))
}

/// Builds the 32-bit equivalent of the `OpBitcast` `id`, whose operand had the type `source_type`.
fn build_regrouped_bits(builder: &mut Builder, id: Id, source_type: Id, wide_types: &IdMap<Id>) -> PassResult<Id> {
    let module = &mut *builder.module;
    let (result_type, operand, uint, float) =
        (module.ty(id), module.unary_operand(id), module.type_int(32, false), module.type_float(32));
    let [source_scalar, result_scalar] = [source_type, result_type].map(|ty| module.scalar_type(ty));
    let (Some(source_width @ 8..=32), Some(result_width @ 8..=32)) =
        (module.scalar_width(source_scalar), module.scalar_width(result_scalar))
    else {
        return Err(make_refusal(module, id, "64-bit numbers"));
    };
    let is_half = |module: &Module, ty| (module.op(ty), module.scalar_width(ty)) == (Op::TypeFloat, Some(16));
    let mut words = extract_components(builder, operand);
    for word in &mut words {
        *word = if is_half(builder.module, source_scalar) {
            let value = builder.op(Op::FConvert, float, &[*word]);
            build_pack_half(builder, value)
        } else {
            build_bitcast(builder, uint, *word)
        };
    }
    let field_width = source_width.min(result_width);
    let mut components = Vec::new();
    for first_bit in (0..builder.module.lanes(result_type)).map(|index| index * result_width) {
        let mut bits = builder.module.constant_u32(0);
        for bit in (first_bit..first_bit + result_width).step_by(field_width as usize) {
            let [source_offset, result_offset, mask] =
                [bit % source_width, bit - first_bit, u32::MAX >> (32 - field_width)]
                    .map(|value| builder.module.constant_u32(value));
            let word = words.get((bit / source_width) as usize).copied().unwrap_or_default();
            let shifted = builder.op(Op::ShiftRightLogical, uint, &[word, source_offset]);
            let field = builder.op(Op::BitwiseAnd, uint, &[shifted, mask]);
            let moved = builder.op(Op::ShiftLeftLogical, uint, &[field, result_offset]);
            bits = builder.op(Op::BitwiseOr, uint, &[bits, moved]);
        }
        components.push(if is_half(builder.module, result_scalar) {
            let value = build_unpack_half(builder, bits);
            builder.op(Op::FConvert, result_scalar, &[value])
        } else if result_width < 32 {
            build_extension(builder, bits, result_scalar, builder.module.is_signed(result_scalar))
        } else {
            build_bitcast(builder, result_scalar, bits)
        });
    }
    let ty = wide_types[result_type].some().unwrap_or(result_type);
    Ok(if let [scalar] = components[..] { scalar } else { builder.op(Op::CompositeConstruct, ty, &components) })
}

/// Builds the 32-bit equivalent of `conversion`, whose operand had the type `source_type`.
fn build_conversion(builder: &mut Builder, conversion: Id, source_type: Id, wide_types: &IdMap<Id>) -> Id {
    let module = &*builder.module;
    let (op, result_type, mut value) = (module.op(conversion), module.ty(conversion), module.unary_operand(conversion));
    let [source, result] = [source_type, result_type].map(|ty| wide_types[ty].some().unwrap_or(ty));
    let is_signed_result = module.is_signed(module.scalar_type(result_type));
    let needs_conversion = module.get_component_width(source) != module.get_component_width(result);
    if op != Op::FConvert && source != source_type {
        value = build_extension(builder, value, source_type, op == Op::SConvert);
    }
    value = match op {
        _ if needs_conversion => builder.op(op, result, &[value]),
        Op::FConvert => value,
        _ => build_bitcast(builder, result, value),
    };
    match op {
        _ if result == result_type => value,
        Op::FConvert => build_round_to_half(builder, value),
        _ => build_extension(builder, value, result_type, is_signed_result),
    }
}

/// Extends the bits of `value` that `narrow_type` has to 32 bits. The operand has the signedness of the operation,
/// because translators choose the operation by the type.
fn build_extension(builder: &mut Builder, value: Id, narrow_type: Id, is_signed: bool) -> Id {
    let module = &mut *builder.module;
    let [offset, count] = [0, module.get_component_width(narrow_type)].map(|value| module.constant_u32(value));
    let [ty, result_type] = [is_signed, module.is_signed(module.scalar_type(narrow_type))].map(|is_signed| {
        let scalar = module.type_int(32, is_signed);
        module.type_vector(scalar, module.lanes(narrow_type))
    });
    let operand = build_bitcast(builder, ty, value);
    let op = if is_signed { Op::BitFieldSExtract } else { Op::BitFieldUExtract };
    let extended = builder.op(op, ty, &[operand, offset, count]);
    build_bitcast(builder, result_type, extended)
}
