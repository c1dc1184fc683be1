//! Traversing the instructions of a module, and removing those that a pass has left unused.

use rustc_hash::FxHashSet;
use spirula_grammar::{MemoryAccess, Op};
use spirula_ir::views::CopyMemory;
use spirula_ir::{Builder, Effect, EpochStorage, Function, Id, Module};

use super::removal::purge_removed_instructions;
use super::repair;
use crate::error::PassResult;

/// Iterates over the instructions of all functions.
pub fn iter_instructions(module: &Module) -> impl Iterator<Item = Id> + '_ {
    module.functions.iter().flat_map(Function::insts)
}

/// Iterates over the parameters of `function`, and then its `OpFunction`, which represents the result.
pub fn iter_signature(function: &Function) -> impl Iterator<Item = Id> + '_ {
    function.params.iter().copied().chain([function.id])
}

/// Runs `edit` on each function, including declarations, and stops at the first error.
pub fn try_edit_functions(
    module: &mut Module,
    mut edit: impl FnMut(&mut Module, &mut Function) -> PassResult,
) -> PassResult {
    (0..module.functions.len()).try_for_each(|index| module.edit_function(index, &mut edit))
}

/// Calls `visit` on each body instruction and terminator, with its operand aliases resolved. The builder inserts before
/// the instruction, which stays unless it was removed or replaced.
pub fn visit_instructions(
    module: &mut Module,
    function: &mut Function,
    mut visit: impl FnMut(&mut Builder, Id) -> PassResult,
) -> PassResult {
    for block in &mut function.blocks {
        let capacity = block.body.len();
        for id in std::mem::replace(&mut block.body, Vec::with_capacity(capacity)).into_iter().chain([block.terminator])
        {
            if !module.is_removed(id) {
                module.resolve_operands(id);
                visit(&mut Builder::at(module, &mut block.body, id), id)?;
                block.body.extend((id != block.terminator && !module.is_removed(id)).then_some(id));
            }
        }
    }
    function.blocks.iter().flat_map(|block| &block.phis).for_each(|&phi| module.resolve_operands(phi));
    Ok(())
}

/// Removes the instructions that satisfy `is_candidate` and have no uses other than debug instructions.
pub fn remove_unused_instructions(
    module: &mut Module,
    function: &mut Function,
    is_candidate: impl Fn(&Module, Id) -> bool,
) {
    let mut used = FxHashSet::default();
    let phis = function.blocks.iter().flat_map(|block| &block.phis).copied();
    for id in phis.chain(function.blocks.iter().rev().flat_map(|block| block.insts().rev())) {
        if is_candidate(module, id) && !used.contains(&id) {
            module.remove(id);
        } else if module.effect(id) != Effect::Debug {
            used.extend(module.ids(id).filter(|&operand| is_candidate(module, operand)));
        }
    }
    purge_removed_instructions(module, function);
}

/// Rebuilds each `OpSampledImage`, with its loads, in the blocks that use it.
pub fn rematerialize_handles(module: &mut Module, function: &mut Function, scratch: &mut EpochStorage) {
    module.resolve_aliases(function);
    repair::rematerialize_handles(module, function, scratch);
}

/// Replaces each `OpCopyMemory` that satisfies `is_selected` by a load and a store.
pub fn expand_memory_copies(module: &mut Module, is_selected: impl Fn(&Module, Id) -> bool) -> PassResult {
    let is_selected = |module: &Module, id| module.op(id) == Op::CopyMemory && is_selected(module, id);
    if !iter_instructions(module).any(|id| is_selected(module, id)) {
        return Ok(());
    }
    try_edit_functions(module, |module, function| {
        visit_instructions(module, function, |builder, id| {
            if is_selected(builder.module, id) {
                let copy = CopyMemory::new(builder.module, id);
                let (target, source) = (copy.target(), copy.source());
                let first = get_target_access_position(builder.module, id);
                let accesses = builder.module.words_from(id, first).to_vec();
                let (target_access, source_access) =
                    accesses.split_at(get_source_access_position(builder.module, id) - first);
                let ty = builder.module.pointee(builder.module.ty(source));
                // A single set of memory operands applies to both pointers.
                let source_access = if source_access.is_empty() { target_access } else { source_access };
                let source_access = &remove_memory_operand(source_access, MemoryAccess::MakePointerAvailable)[..];
                let target_access = &remove_memory_operand(target_access, MemoryAccess::MakePointerVisible)[..];
                let value = builder.inst(Op::Load, ty, &[&[source.0], source_access].concat());
                builder.module.rewrite(id, Op::Store, Id::NONE, &[&[target.0, value.0], target_access].concat());
            }
            Ok(())
        })
    })
}

/// Returns `operands`, a mask and its parameters, without the operand `removed`, which has one parameter.
fn remove_memory_operand(operands: &[u32], removed: MemoryAccess) -> Vec<u32> {
    let mut operands = operands.to_vec();
    if let Some(mask) = operands.first().map(|&mask| MemoryAccess(mask)).filter(|mask| mask.contains(removed)) {
        let earlier = mask.bits().take_while(|&bit| bit != removed).filter_map(MemoryAccess::info);
        operands.remove(1 + earlier.map(|info| info.parameters().len()).sum::<usize>());
        operands[0] &= !removed.0;
    }
    operands
}

/// Returns the position after the first set of memory operands of `copy`, where those of its source begin if it has its
/// own.
pub fn get_source_access_position(module: &Module, copy: Id) -> usize {
    let first = get_target_access_position(module, copy);
    let bits = MemoryAccess(module.word(copy, first)).bits();
    let parameters: usize = bits.filter_map(MemoryAccess::info).map(|info| info.parameters().len()).sum();
    (first + 1 + parameters).min(module.words(copy).len())
}

/// Normalizes each function with a phi that satisfies `is_edited`. A phi input from an unreachable block may be defined
/// later, so code that uses it could not be inserted in that block.
pub fn normalize_functions_with_phis(module: &mut Module, is_edited: impl Fn(&Module, Id) -> bool) {
    module.edit_functions(|module, function| {
        if function.blocks.iter().flat_map(|block| &block.phis).any(|&phi| is_edited(module, phi)) {
            module.normalize(function);
            module.resolve_aliases(function);
        }
    });
}

/// Returns the position of the first memory operand mask of `copy`, which follows the size if there is one.
pub fn get_target_access_position(module: &Module, copy: Id) -> usize {
    CopyMemory::SOURCE + 1 + usize::from(module.op(copy) == Op::CopyMemorySized)
}
