//! `--lower-spec-constants`: leaves only scalar specialization constants, which become WGSL's `override`s.
//!
//! A constant that a type, a workgroup size or another constant operand depends on is frozen at its default value. The
//! remaining operations on constants become ordinary instructions. Linear in the input and the output.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{BuiltIn, Decoration, ExecutionMode, ImageOperands, Op};
use spirula_ir::{Builder, Effect, Id, Module};
use spirula_reflect::{HostReport, HostRequirement};

use super::variables::{self, get_built_in};
use crate::edit::specialize;
use crate::error::PassResult;
use crate::optimize;
use crate::utils::{declarations, removal, traversal};

pub fn lower_spec_constants(module: &mut Module, host: &mut HostReport) -> PassResult {
    freeze_structural_constants(module, host)?;
    lower_spec_operations(module)
}

/// Lists the operands of the function-level instruction `id` that may have to be constants.
fn list_constant_operands(module: &Module, id: Id) -> Vec<Id> {
    if let Some(access) = module.image_inst(id) {
        let offsets = [ImageOperands::ConstOffset, ImageOperands::ConstOffsets].map(|kind| access.operand(kind));
        return offsets.into_iter().chain([access.component()]).flatten().collect();
    }
    let op = module.op(id);
    let needs_constants = matches!(op, Op::Variable | Op::ControlBarrier | Op::MemoryBarrier)
        || (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op);
    module.ids(id).filter(|_| needs_constants).collect()
}

pub fn freeze_structural_constants(module: &mut Module, host: &mut HostReport) -> PassResult {
    module.resolve_all_aliases();
    let is_size = |module: &Module, id| get_built_in(module, id) == Some(BuiltIn::WorkgroupSize);
    let is_structural = |&&id: &&Id| is_size(module, id) || !module.is_spec_const(id) && module.ext_inst(id).is_none();
    let declarations = module.globals.iter().filter(is_structural).chain(&module.execution_modes);
    let mut worklist: Vec<Id> = declarations.flat_map(|&id| module.ids(id)).collect();
    worklist.extend(traversal::iter_instructions(module).flat_map(|id| list_constant_operands(module, id)));
    let mut visited = FxHashSet::default();
    while let Some(id) = worklist.pop() {
        if module.is_spec_const(id) && visited.insert(id) {
            worklist.extend(module.ids(id));
            if let Some(spec_id) = module.decoration_value(id, Decoration::SpecId) {
                let bits = module.literal_bits(id).unwrap_or((module.op(id) == Op::SpecConstantTrue).into());
                host.require(HostRequirement::FrozenSpecConstant { spec_id, bits });
            }
        }
    }
    if !visited.is_empty() {
        specialize::freeze_selected_constants(module, |id, _| visited.contains(&id))?;
        optimize::fold_spec_constants(module);
        module.resolve_all_aliases();
    }
    // Translators read only `LocalSize`, although the built-in takes precedence over it.
    let built_in_size = module.globals.iter().copied().find(|&id| is_size(module, id) && module.is_const(id));
    for mode in module.execution_modes.clone() {
        let sizes = match (module.get_declared_mode(mode), built_in_size) {
            (ExecutionMode::LocalSize | ExecutionMode::LocalSizeId, Some(size)) => module.args(size),
            (ExecutionMode::LocalSizeId, None) => module.args_from(mode, 2),
            _ => continue,
        };
        if let Some(sizes @ [_, _, _]) =
            sizes.iter().map(|&id| module.const_u32(id)).collect::<Option<Vec<u32>>>().as_deref()
        {
            let words = [&[module.get_source_operand(mode).0, ExecutionMode::LocalSize.0], sizes].concat();
            module.rewrite(mode, Op::ExecutionMode, Id::NONE, &words);
        }
    }
    Ok(())
}

/// Computes each operation on specialization constants at the start of the functions that use it.
pub fn lower_spec_operations(module: &mut Module) -> PassResult {
    let is_operation = |module: &Module, id| matches!(module.op(id), Op::SpecConstantOp | Op::SpecConstantComposite);
    let operations: Vec<Id> = module.globals.iter().copied().filter(|&id| is_operation(module, id)).collect();
    if operations.is_empty() {
        return Ok(());
    }
    let order: FxHashMap<Id, usize> = operations.iter().copied().zip(0..).collect();
    for index in 0..module.functions.len() {
        let users: Vec<Id> = module.functions[index].insts().filter(|&id| module.effect(id) != Effect::Debug).collect();
        let (mut worklist, mut copies) = (users.clone(), FxHashMap::default());
        while let Some(id) = worklist.pop() {
            worklist.extend(module.ids(id).filter(|id| order.contains_key(id) && copies.insert(*id, *id).is_none()));
        }
        let mut used: Vec<Id> = copies.keys().copied().collect();
        used.sort_unstable_by_key(|id| order[id]);
        if used.is_empty() {
            continue;
        }
        variables::prepend_code(module, index, |builder| {
            copies.extend(used.into_iter().map(|operation| (operation, build_instruction(builder, operation))));
        });
        let prepended = module.functions[index].blocks[0].body[..copies.len()].to_vec();
        for id in prepended.into_iter().chain(users) {
            module.map_ids(id, |_, operand| copies.get(&operand).copied().unwrap_or(operand));
        }
    }
    let is_strong_user = |&id: &Id| !order.contains_key(&id) && module.annotation_target(id).is_none();
    let mut used: FxHashSet<Id> = module.insts().filter(is_strong_user).flat_map(|id| module.ids(id)).collect();
    for operation in operations.into_iter().rev() {
        match used.contains(&operation) || get_built_in(module, operation).is_some() {
            true => used.extend(module.ids(operation)),
            false => module.remove(operation),
        }
    }
    removal::drop_removed_references(module);
    declarations::finalize_globals(module);
    Ok(())
}

fn build_instruction(builder: &mut Builder, operation: Id) -> Id {
    let (ty, words) = (builder.module.ty(operation), builder.module.words(operation).to_vec());
    match builder.module.op(operation) {
        Op::SpecConstantOp => builder.inst(Op(words[0] as u16), ty, &words[1..]),
        _ => builder.inst(Op::CompositeConstruct, ty, &words),
    }
}
