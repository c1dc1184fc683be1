//! Setting, freezing and folding specialization constants. Each keeps its id, so its uses and decorations hold.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, Module};
use spirula_text::NumberType;

use crate::error::{PassError, PassResult};

/// The scalar specialization constants, each with its `SpecId` if it has one.
fn list_scalar_constants(module: &mut Module) -> Vec<(Id, Option<u32>)> {
    module.flatten_decoration_groups();
    let is_scalar =
        |&&id: &&Id| matches!(module.op(id), Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse);
    module.globals.iter().filter(is_scalar).map(|&id| (id, module.decoration_value(id, Decoration::SpecId))).collect()
}

fn set_default(module: &mut Module, id: Id, bits: u64) {
    match module.op(id) {
        Op::SpecConstant => module.set_words(id, &module.literal_words(module.ty(id), bits)),
        _ => module.rewrite_ids(id, if bits != 0 { Op::SpecConstantTrue } else { Op::SpecConstantFalse }, &[]),
    }
}

/// Sets defaults from their bits. As in Vulkan, an id that the module does not have is ignored.
pub fn set_bits(module: &mut Module, values: &[(u32, u64)]) -> PassResult {
    for (id, spec_id) in list_scalar_constants(module) {
        values.iter().filter(|value| Some(value.0) == spec_id).for_each(|value| set_default(module, id, value.1));
    }
    Ok(())
}

/// Sets defaults from literals of each constant's type.
pub fn set_literals(module: &mut Module, values: &[(u32, String)]) -> PassResult {
    for (id, spec_id) in list_scalar_constants(module) {
        let Some((spec_id, text)) = values.iter().find(|value| Some(value.0) == spec_id) else { continue };
        let ty = module.ty(id);
        let bits = match (NumberType::declared_by(module.op(ty), module.words(ty)), text.as_str()) {
            (Some(number), _) => number.parse(text.as_bytes()),
            (None, "true" | "1") => Ok(1),
            (None, "false" | "0") => Ok(0),
            (None, _) => Err("it is neither true nor false".to_owned()),
        };
        set_default(
            module,
            id,
            bits.map_err(|reason| {
                PassError::new(format!("{text:?} is no value for the constant with id {spec_id}: {reason}"))
            })?,
        );
    }
    Ok(())
}

/// Makes scalar specialization constants ordinary: all, or those with the given `SpecId`s.
pub fn freeze_constants(module: &mut Module, only: Option<&[u32]>) -> PassResult {
    freeze_selected_constants(module, |_, spec_id| {
        only.is_none_or(|only| spec_id.is_some_and(|spec_id| only.contains(&spec_id)))
    })
}

/// Makes the scalar specialization constants ordinary whose id and `SpecId` satisfy `is_selected`.
pub fn freeze_selected_constants(module: &mut Module, is_selected: impl Fn(Id, Option<u32>) -> bool) -> PassResult {
    for (id, _) in list_scalar_constants(module).into_iter().filter(|&(id, spec_id)| is_selected(id, spec_id)) {
        let op = match module.op(id) {
            Op::SpecConstant => Op::Constant,
            Op::SpecConstantTrue => Op::ConstantTrue,
            _ => Op::ConstantFalse,
        };
        let words = module.words(id).to_vec();
        module.rewrite(id, op, module.ty(id), &words);
        module.undecorate(id, Decoration::SpecId);
    }
    module.retain_globals(|_, _| true);
    crate::utils::invalid_constants::wrap_all_invalid_constant_operands(module);
    Ok(())
}
