//! Marking float arithmetic `RelaxedPrecision`, and computing what is so marked in 16 bits.

use spirula_grammar::{Capability, Decoration, Glsl, Op};
use spirula_ir::{Builder, Function, Id, IdMap, Module};

use crate::error::PassResult;
use crate::utils::traversal;

/// Whether the type is a scalar, vector or matrix of 32-bit floats.
fn is_float32(module: &Module, ty: Id) -> bool {
    module.op(module.scalar_type(ty)) == Op::TypeFloat && module.words(module.scalar_type(ty)) == [32]
}

/// Whether the instruction works the same at any width of floats.
fn is_arithmetic(module: &Module, id: Id) -> bool {
    let is_listed = |function| {
        (Glsl::Round..=Glsl::MatrixInverse).contains(&function)
            || (Glsl::FMin..=Glsl::Fma).contains(&function)
            || (Glsl::Length..=Glsl::Reflect).contains(&function)
            || (Glsl::NMin..=Glsl::NClamp).contains(&function)
    };
    match module.op(id) {
        Op::Phi | Op::Select | Op::ConvertSToF | Op::ConvertUToF | Op::Transpose => true,
        op if (Op::VectorExtractDynamic..=Op::CopyObject).contains(&op) || (Op::FNegate..=Op::Dot).contains(&op) => {
            true
        }
        _ => module.glsl(id).is_some_and(is_listed),
    }
}

fn is_comparison(module: &Module, id: Id) -> bool {
    (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&module.op(id))
}

pub fn relax_float_operations(module: &mut Module) -> PassResult {
    let is_float = |&id: &Id| {
        let has_float_result = is_arithmetic(module, id)
            || matches!(module.op(id), Op::Load | Op::FConvert)
            || module.image_inst(id).is_some();
        has_float_result && is_float32(module, module.ty(id))
            || is_comparison(module, id) && is_float32(module, module.ty(module.left_operand(id)))
    };
    if module.has_capability(Capability::Shader) {
        traversal::iter_instructions(module)
            .filter(is_float)
            .collect::<Vec<Id>>()
            .into_iter()
            .for_each(|id| module.decorate(id, Decoration::RelaxedPrecision, &[]));
    }
    Ok(())
}

/// Duplicates each relaxed instruction in 16 bits, and rewrites the original as a conversion for the users that need 32
/// bits.
pub fn convert_relaxed_to_half(module: &mut Module) -> PassResult {
    traversal::normalize_functions_with_phis(module, |module, phi| {
        module.is_decorated(phi, Decoration::RelaxedPrecision)
    });
    // Only scalars and vectors can be converted.
    let is_convertible = |ty| matches!(module.op(ty), Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector);
    let is_relaxed = |&id: &Id| {
        let operands = module.ids(id).map(|operand| module.ty(operand)).filter(|ty| ty.is_some());
        module.is_decorated(id, Decoration::RelaxedPrecision)
            && (is_arithmetic(module, id) && is_float32(module, module.ty(id))
                || is_comparison(module, id) && is_float32(module, module.ty(module.left_operand(id))))
            && operands.chain([module.ty(id)]).all(is_convertible)
    };
    let relaxed: Vec<Id> = traversal::iter_instructions(module).filter(is_relaxed).collect();
    let hints = module
        .annotations
        .iter()
        .filter(|&&id| module.as_decorate(id).is_some_and(|found| found.kind == Decoration::RelaxedPrecision));
    hints.copied().collect::<Vec<Id>>().into_iter().for_each(|id| module.remove(id));
    if relaxed.is_empty() {
        return Ok(());
    }
    module.add_capability(Capability::Float16);
    let mut half_values: IdMap<Id> = IdMap::default();
    for id in relaxed {
        half_values[id] = module.duplicate(id);
        if is_float32(module, module.ty(id)) {
            let ty = get_half_type(module, id);
            module.set_ty(half_values[id], ty);
        }
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            if let Some(half_value) = half_values[id].some() {
                narrow_operands(builder, half_value, &half_values);
                builder.out.push(half_value);
                if is_comparison(builder.module, id) {
                    builder.module.replace_with_alias(id, half_value)
                } else {
                    builder.module.rewrite_ids(id, Op::FConvert, &[half_value])
                }
            }
            Ok(())
        })?;
        convert_phis(module, function, &half_values);
        module.resolve_aliases(function);
        traversal::remove_unused_instructions(module, function, |_, id| half_values[id].is_some());
        Ok(())
    })
}

fn get_half_type(module: &mut Module, value: Id) -> Id {
    let half = module.type_float(16);
    module.type_vector(half, module.lanes(module.ty(value)))
}

/// Converts `value` to 16 bits, if it is a 32-bit float.
fn convert_to_half(builder: &mut Builder, value: Id, half_values: &IdMap<Id>) -> Id {
    if !is_float32(builder.module, builder.module.ty(value)) {
        return value;
    }
    half_values[value].some().unwrap_or_else(|| {
        let ty = get_half_type(builder.module, value);
        builder.op(Op::FConvert, ty, &[value])
    })
}

fn narrow_operands(builder: &mut Builder, id: Id, half_values: &IdMap<Id>) {
    for position in 0..builder.module.words(id).len() {
        if builder.module.is_id(id, position) {
            let operand =
                convert_to_half(builder, builder.module.resolve(builder.module.arg(id, position)), half_values);
            builder.module.set_arg(id, position, operand);
        }
    }
}

fn convert_phis(module: &mut Module, function: &mut Function, half_values: &IdMap<Id>) {
    for index in function.block_indices() {
        let relaxed: Vec<Id> = function[index].phis.iter().copied().filter(|&phi| half_values[phi].is_some()).collect();
        for &phi in &relaxed {
            for (position, [value, label]) in module.phi_inputs(phi).to_vec().into_iter().enumerate() {
                let from = module.block_of(label);
                let value =
                    convert_to_half(&mut Builder::at(module, &mut function[from].body, Id::NONE), value, half_values);
                module.set_phi_value(half_values[phi], position, value);
            }
            module.rewrite_ids(phi, Op::FConvert, &[half_values[phi]]);
        }
        function[index].phis.iter_mut().for_each(|phi| *phi = half_values[*phi].some().unwrap_or(*phi));
        function[index].body.splice(0..0, relaxed);
    }
}
