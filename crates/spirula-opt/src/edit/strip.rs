//! Removing debug and non-semantic information.

use spirula_grammar::{Decoration, ExtSet, Op};
use spirula_ir::views::ExtInst;
use spirula_ir::{Id, IdMap, Location, Module};

use crate::error::PassResult;
use crate::utils::declarations;

/// Removes names, source text, lines and the debug instruction sets. Strings that other instructions use stay.
pub fn strip_debug(module: &mut Module) -> PassResult {
    remove_debug_instructions(module, &[])
}

/// As [`strip_debug`], but keeps what reflection reads: the names, and the source language with its version.
pub fn strip_source(module: &mut Module) -> PassResult {
    for id in module.sources.clone() {
        if let (Op::Source, &[language, version, _, ..]) = (module.op(id), module.words(id)) {
            module.set_words(id, &[language, version]);
        }
    }
    remove_debug_instructions(module, &[Op::Name, Op::MemberName, Op::Source])
}

fn remove_debug_instructions(module: &mut Module, kept_opcodes: &[Op]) -> PassResult {
    let is_debug_set = |id| module.ext_set(id).is_some_and(|set| set.is_debug_info());
    let is_debug = |id| match module.op(id) {
        op if kept_opcodes.contains(&op) => false,
        Op::Name | Op::MemberName | Op::ModuleProcessed | Op::Line | Op::NoLine => true,
        Op::Source | Op::SourceContinued | Op::SourceExtension => true,
        _ => is_debug_set(id) || module.debug_inst(id).is_some(),
    };
    let mut used: IdMap<bool> = IdMap::with_len(module.id_count());
    let mut removals: Vec<Id> = Vec::new();
    for id in module.insts() {
        // A non-semantic instruction about debug information goes with it.
        if is_debug(id) || module.ids(id).any(|operand| module.debug_inst(operand).is_some()) {
            removals.push(id);
        } else if module.op(id) != Op::Name {
            module.ids(id).for_each(|operand| used[operand] = true);
        }
    }
    removals.extend(module.sources.iter().filter(|&&id| module.op(id) == Op::String && !used[id]));
    removals.into_iter().for_each(|id| module.remove(id));
    module.edit_locations(|location| *location = Location::default());
    module.resolve_all_aliases();
    Ok(())
}

/// Removes the non-semantic instruction sets, and the decorations that only serve HLSL reflection.
pub fn strip_non_semantic(module: &mut Module) -> PassResult {
    let is_non_semantic = |module: &Module, import| module.ext_set(import).is_some_and(|set| set.is_non_semantic());
    let is_reflection = |id| {
        module.as_decorate(id).is_some_and(|found| {
            matches!(found.kind, Decoration::UserSemantic | Decoration::UserTypeGOOGLE | Decoration::CounterBuffer)
        })
    };
    let should_remove = |&id: &Id| {
        is_reflection(id)
            || is_non_semantic(module, if module.ext_inst(id).is_some() { ExtInst::new(module, id).set() } else { id })
    };
    let has_markers = module.imports.iter().any(|&id| module.ext_set(id) == Some(ExtSet::ShaderDebugInfo));
    module.insts().filter(should_remove).collect::<Vec<Id>>().into_iter().for_each(|id| module.remove(id));
    if has_markers {
        module.edit_locations(|location| *location = Location { line: location.line, ..Location::default() });
    }
    // String and id decorations that stay may have nothing else to allow them.
    let is_needed = !module.is_at_least(4)
        && module
            .annotations
            .iter()
            .any(|&id| matches!(module.op(id), Op::DecorateString | Op::MemberDecorateString | Op::DecorateId));
    let carriers = ["SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_decorate_string"].into_iter().filter(|_| !is_needed);
    carriers
        .chain(["SPV_GOOGLE_user_type", "SPV_KHR_non_semantic_info"])
        .for_each(|name| declarations::remove_extension(module, name));
    Ok(())
}
