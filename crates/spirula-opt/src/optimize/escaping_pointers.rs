//! Rematerializes each logical pointer that is used after the construct that defines it.
//!
//! Value numbering and hoisting can share an access chain between a loop and the code after it. That is valid, but a
//! translator to a block-structured language needs a variable for a value that leaves its scope, and there are no
//! variables of pointer type. The cost is linear in the function's size.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::{BlockIx, Constructs, Effect, EpochMap, Function, Id, Module, numeric_effect};

use super::runner::{Changes, FunctionContext, Optimizer};
use crate::utils::{removal, repair};

/// Copies each escaping pointer into the blocks that use it.
pub fn rematerialize_escaping_pointers(context: &mut FunctionContext) -> Changes {
    let (module, function, _, Optimizer { info, table_storage, .. }) = context.split();
    if function.blocks.len() == 1 {
        return Changes::empty();
    }
    let constructs = Constructs::new(module, function, function.block_indices());
    let scope_ends = table_storage.borrow::<BlockIx>();
    let mut rematerializer = Rematerializer { scope_ends, copies: FxHashMap::default(), copied: FxHashSet::default() };
    for block in function.block_indices() {
        // A loop header is part of its loop's body, while a selection header precedes its selection.
        let header = if module.is_loop(&function[block]) { Some(block) } else { constructs[block].header };
        let scope_end = header.and_then(|header| module.merge_target(&function[header]));
        let body = &mut function[block].body;
        let mut insertions = Vec::new();
        rematerializer.copies.clear();
        for (index, &id) in body.iter().enumerate() {
            if numeric_effect(module.op(id)).is_some() {
                continue;
            }
            if module.ids(id).any(|operand| rematerializer.is_out_of_scope(operand, block))
                && module.effect(id) != Effect::Debug
            {
                rematerializer.copy_operands(module, id, block, 0, &mut |copy| insertions.push((index, copy)));
            }
            if let Some(scope_end) = scope_end
                && info.is_logical_pointer(module, module.ty(id))
                && repair::is_recomputable(module, id)
            {
                rematerializer.scope_ends.set(id, scope_end);
            }
        }
        if !insertions.is_empty() {
            let mut insertions = insertions.into_iter().peekable();
            for (index, id) in std::mem::take(body).into_iter().enumerate() {
                body.extend(std::iter::from_fn(|| insertions.next_if(|next| next.0 == index)).map(|(_, copy)| copy));
                body.push(id);
            }
        }
    }
    remove_unused_pointers(module, function, rematerializer.copied);
    Changes::empty()
}

struct Rematerializer<'a> {
    /// For each pointer that is defined inside a construct, the merge block of the innermost one.
    scope_ends: EpochMap<'a, BlockIx>,
    /// The copy of each pointer in the current block.
    copies: FxHashMap<Id, Id>,
    /// Every pointer that has been copied.
    copied: FxHashSet<Id>,
}

impl Rematerializer<'_> {
    fn is_out_of_scope(&self, pointer: Id, block: BlockIx) -> bool {
        self.scope_ends.get(pointer).is_some_and(|scope_end| scope_end <= block)
    }

    /// Replaces each operand of `user` that is out of scope in `block` by a copy, which is passed to `insert`.
    fn copy_operands(
        &mut self,
        module: &mut Module,
        user: Id,
        block: BlockIx,
        depth: usize,
        insert: &mut dyn FnMut(Id),
    ) {
        for index in 0..module.words(user).len() {
            let pointer = module.arg(user, index);
            if !module.is_id(user, index) || !self.is_out_of_scope(pointer, block) || depth == repair::MAX_RECOMPUTED {
                continue;
            }
            if !self.copies.contains_key(&pointer) {
                let copy = module.duplicate(pointer);
                module.set_loc(copy, module.loc(user));
                self.copy_operands(module, copy, block, depth + 1, insert);
                insert(copy);
                self.copies.insert(pointer, copy);
                self.copied.insert(pointer);
            }
            module.set_arg(user, index, self.copies[&pointer]);
        }
    }
}

/// Removes the `candidates` that have no use, and the debug instructions that name those.
fn remove_unused_pointers(module: &mut Module, function: &mut Function, mut candidates: FxHashSet<Id>) {
    if candidates.is_empty() {
        return;
    }
    let phis = function.blocks.iter().flat_map(|block| block.phis.iter().copied());
    for id in phis.chain(function.blocks.iter().rev().flat_map(|block| block.insts().rev())) {
        if numeric_effect(module.op(id)).is_none() && !candidates.contains(&id) && module.effect(id) != Effect::Debug {
            module.ids(id).for_each(|operand| _ = candidates.remove(&operand));
        }
    }
    if !candidates.is_empty() {
        candidates.into_iter().for_each(|pointer| module.remove(pointer));
        removal::purge_removed_instructions(module, function);
    }
}
