//! Removing functions, and dropping what is removed or refers to a removed result. Linear in the module.

use spirula_grammar::{Op, ShaderDebug};
use spirula_ir::{Function, Id, Module, numeric_effect};

use super::debug_info;

/// Removes the functions that `is_kept` refuses, by index, and updates what mentioned them.
pub fn remove_functions(module: &mut Module, is_kept: impl Fn(usize) -> bool) {
    let removed: Vec<Id> = (0..module.functions.len())
        .filter(|&position| !is_kept(position))
        .map(|position| module.functions[position].id)
        .collect();
    if !removed.is_empty() {
        removed.into_iter().for_each(|id| module.remove(id));
        module.retain_functions(|module, function| !module.is_removed(function.id));
        drop_removed_references(module);
    }
}

/// Whether an instruction outside functions may name a variable or function that does not stay for its sake.
fn has_weak_operands(module: &Module, id: Id) -> bool {
    match module.op(id) {
        Op::DecorateId => true,
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => module
            .debug_inst(id)
            .is_none_or(|kind| matches!(kind, ShaderDebug::DebugGlobalVariable | ShaderDebug::DebugFunction)),
        _ => false,
    }
}

/// Updates whatever mentions a global or function that has been [removed](Module::remove): interface lists drop it,
/// debug instructions name `DebugInfoNone` instead, and other non-semantic instructions, names and decorations are
/// removed with it.
pub fn drop_removed_references(module: &mut Module) {
    let is_deleted = |module: &Module, id: Id| id.is_some() && module.resolve(id).is_none();
    for position in 0..module.entry_points.len() {
        let entry = module.entry_point(module.entry_points[position]);
        if entry.interface.iter().any(|&id| is_deleted(module, id)) {
            let kept: Vec<Id> = entry.interface.iter().copied().filter(|&id| !is_deleted(module, id)).collect();
            module.set_interface(entry.inst, &kept);
        }
    }
    let mut nones = Vec::new();
    let mut update_list = |module: &mut Module, list: Vec<Id>| {
        let mut kept: Vec<Id> = Vec::with_capacity(list.len());
        for id in list.into_iter() {
            if has_weak_operands(module, id) && module.ids(id).any(|operand| is_deleted(module, operand)) {
                if module.debug_inst(id).is_none() {
                    module.remove(id);
                    continue;
                }
                let known = nones.len();
                let none = debug_info::get_or_create_info_none(module, id, &mut nones);
                kept.extend(&nones[known..]);
                module.map_ids(id, |module, operand| if is_deleted(module, operand) { none } else { operand });
            }
            // A line that covers nothing any more.
            if matches!(module.op(id), Op::Line | Op::NoLine) {
                kept.pop_if(|last| module.op(*last) == Op::Line);
            }
            if !module.is_removed(id) {
                kept.push(id);
            }
        }
        kept
    };
    let globals = std::mem::take(&mut module.globals);
    let loses_some = globals.iter().any(|&id| module.is_removed(id));
    module.globals = update_list(module, globals);
    if loses_some {
        // The interned types and constants are then looked up afresh.
        module.retain_globals(|_, _| true);
    }
    let (mut names, mut annotations) = (std::mem::take(&mut module.names), std::mem::take(&mut module.annotations));
    names.retain(|&id| !module.is_removed(module.annotation_target(id)));
    annotations.retain(|&id| !module.is_removed(id) && !module.is_removed(module.annotation_target(id)));
    module.names = names;
    let has_id_operands = annotations.iter().any(|&id| module.op(id) == Op::DecorateId);
    module.annotations = if has_id_operands { update_list(module, annotations) } else { annotations };
    for index in 0..module.functions.len() {
        let preceding = std::mem::take(&mut module.functions[index].preceding);
        module.functions[index].preceding = update_list(module, preceding);
    }
    let trailing = std::mem::take(&mut module.trailing);
    module.trailing = update_list(module, trailing);
}

/// Erases removed instructions from the blocks, with the debug instructions that reference them.
pub fn purge_removed_instructions(module: &Module, function: &mut Function) {
    let is_deleted = |id| module.is_removed(id) && module.resolve(id).is_none();
    for block in &mut function.blocks {
        block.body.retain(|&id| {
            numeric_effect(module.op(id)).is_some() || !module.is_removed(id) && !module.ids(id).any(is_deleted)
        });
    }
}
