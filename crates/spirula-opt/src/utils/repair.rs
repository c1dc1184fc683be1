//! Repairs after edits that move definitions away from their uses.
//!
//! A pointer, image or sampler may not pass through a phi or a variable, so it is computed again where it is used.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_grammar::{Class, Op, StorageClass};
use spirula_ir::views::Load;
use spirula_ir::{
    BlockIx, Builder, Cfg, Dominators, Effect, EpochMap, EpochStorage, Function, Id, Module, is_purely_numeric,
    numeric_effect,
};

use super::removal::purge_removed_instructions;

/// The longest chain of instructions that is computed again. A longer one goes through a variable.
pub const MAX_RECOMPUTED: usize = 64;

/// Adds a local variable.
pub fn add_local(module: &mut Module, function: &mut Function, ty: Id) -> Id {
    let pointer = module.type_pointer(StorageClass::Function, ty);
    function.variables.push(module.create(Op::Variable, pointer, &[StorageClass::Function.0]));
    function.variables[function.variables.len() - 1]
}

/// Whether an instruction gives a pointer or a handle, and would give the same one anywhere.
pub fn is_recomputable(module: &Module, id: Id) -> bool {
    let ty = module.ty(id);
    match module.op(id) {
        Op::Load => {
            module.storage_class(module.ty(Load::new(module, id).pointer())) == Some(StorageClass::UniformConstant)
                && module.is_handle(module.strip_arrays(ty))
        }
        Op::SampledImage | Op::Image => true,
        _ => (module.is_pointer(ty) || module.is_handle(ty)) && module.effect(id) <= Effect::Pure,
    }
}

/// Makes each use of an image or sampler follow, in its own block, the load or `OpSampledImage` that gives it. The
/// function must have no pending aliases.
pub fn rematerialize_handles(module: &mut Module, function: &mut Function, storage: &mut EpochStorage) {
    let def_blocks = &mut storage.borrow::<BlockIx>();
    let (mut any, mut moved) = (false, false);
    let mut copies = FxHashMap::default();
    for index in function.block_indices() {
        let block = &mut function[index];
        let mut out = None;
        copies.clear();
        for (position, &id) in block.body.iter().enumerate() {
            if any
                && numeric_effect(module.op(id)).is_none()
                && !matches!(module.op(id), Op::Load | Op::AccessChain | Op::ExtInst)
                && module.ids(id).any(|operand| {
                    def_blocks
                        .get(operand)
                        .is_some_and(|def_block| def_block != index || needs_copy(module, id, operand))
                })
                && module.effect(id) != Effect::Debug
            {
                let out: &mut Vec<Id> = out.get_or_insert_with(|| block.body[..position].to_vec());
                rematerialize_operands(module, id, 0, (def_blocks, index), &mut copies, out);
                moved = true;
            }
            if module.is_handle(module.ty(id)) && is_recomputable(module, id) {
                def_blocks.set(id, index);
                any = true;
            }
            out.iter_mut().for_each(|out| out.push(id));
        }
        block.body = out.unwrap_or(std::mem::take(&mut block.body));
    }
    if any {
        copy_pairs_into_exits(module, function);
    }
    if moved {
        remove_unused_handles(module, function, def_blocks);
    }
}

/// Only an image instruction or a copy may use an `OpSampledImage` itself.
fn needs_copy(module: &Module, user: Id, operand: Id) -> bool {
    module.op(operand) == Op::SampledImage
        && !matches!(
            module.op(user),
            Op::CopyObject | Op::ConvertSampledImageToUNV | Op::FragmentMaskFetchAMD | Op::FragmentFetchAMD
        )
        && module.op(user).info().is_some_and(|info| info.class() != Class::Image)
}

fn rematerialize_operands(
    module: &mut Module,
    user: Id,
    depth: usize,
    (def_blocks, block): (&EpochMap<BlockIx>, BlockIx),
    copies: &mut FxHashMap<Id, Id>,
    out: &mut Vec<Id>,
) {
    for position in 0..module.words(user).len() {
        let original = module.arg(user, position);
        let Some(def_block) = def_blocks.get(original).filter(|_| module.is_id(user, position)) else { continue };
        let mut operand = original;
        if def_block != block && depth < MAX_RECOMPUTED {
            operand = copies.get(&original).copied().unwrap_or_else(|| {
                let copy = module.duplicate(original);
                module.set_loc(copy, module.loc(user));
                rematerialize_operands(module, copy, depth + 1, (def_blocks, block), copies, out);
                out.push(copy);
                copies.insert(original, copy);
                copy
            });
        }
        if needs_copy(module, user, operand) {
            operand = copy_object(module, operand, out);
        }
        module.set_arg(user, position, operand);
    }
}

fn copy_object(module: &mut Module, value: Id, out: &mut Vec<Id>) -> Id {
    let ty = module.ty(value);
    let copy = Builder::at(module, out, value).op(Op::CopyObject, ty, &[value]);
    module.copy_decorations(value, copy);
    copy
}

/// Phis and returns take a pair from a copy that follows it.
fn copy_pairs_into_exits(module: &mut Module, function: &mut Function) {
    let users = function.blocks.iter().flat_map(|block| block.phis.iter().chain([&block.terminator]));
    let users: Vec<Id> =
        users.copied().filter(|&id| module.ids(id).any(|operand| module.op(operand) == Op::SampledImage)).collect();
    if users.is_empty() {
        return;
    }
    let mut copies: FxHashMap<Id, Id> = users
        .iter()
        .flat_map(|&id| module.ids(id))
        .filter(|&id| module.op(id) == Op::SampledImage)
        .map(|id| (id, id))
        .collect();
    for block in &mut function.blocks {
        for id in std::mem::take(&mut block.body) {
            block.body.push(id);
            copies.entry(id).and_modify(|copy| *copy = copy_object(module, id, &mut block.body));
        }
    }
    users.into_iter().for_each(|id| module.map_ids(id, |_, operand| copies.get(&operand).copied().unwrap_or(operand)));
}

/// Removes the handles in `def_blocks` that no longer have a use.
fn remove_unused_handles(module: &mut Module, function: &mut Function, def_blocks: &mut EpochMap<BlockIx>) {
    const USED: BlockIx = BlockIx(u32::MAX);
    let mark = |module: &Module, def_blocks: &mut EpochMap<BlockIx>, id| {
        for operand in module.ids(id) {
            if def_blocks.get(operand).is_some() {
                def_blocks.set(operand, USED);
            }
        }
    };
    function.blocks.iter().flat_map(|block| &block.phis).for_each(|&phi| mark(module, def_blocks, phi));
    let mut has_removed = false;
    for block in function.blocks.iter().rev() {
        mark(module, def_blocks, block.terminator);
        for &id in block.body.iter().rev() {
            if is_purely_numeric(module.op(id)) {
                continue;
            }
            if def_blocks.get(id).is_some_and(|def_block| def_block != USED) {
                module.remove(id);
                has_removed = true;
            } else if module.effect(id) != Effect::Debug {
                mark(module, def_blocks, id);
            }
        }
    }
    if has_removed {
        purge_removed_instructions(module, function);
    }
}

/// Sends each value that no longer dominates a use through a local variable. The function must be normalized and
/// have no pending aliases, and each definition must still run before its uses do.
pub fn restore_dominance(module: &mut Module, function: &mut Function, cfg: &Cfg, storage: &mut EpochStorage) {
    let def_blocks = &mut storage.borrow::<BlockIx>();
    for (index, block) in function.block_indices().zip(&function.blocks) {
        block.phis.iter().chain(&block.body).for_each(|&id| def_blocks.set(id, index));
    }
    let mut updater = SsaUpdater { dominators: Dominators::new(cfg), def_blocks, spills: FxHashMap::default() };
    for index in function.block_indices() {
        let mut out = Vec::with_capacity(function[index].body.len());
        for id in std::mem::take(&mut function[index].body).into_iter().chain([function[index].terminator]) {
            // Debug information must not change the code, so it is removed instead.
            if module.effect(id) != Effect::Debug
                || !module.ids(id).any(|operand| updater.is_unavailable(operand, index))
            {
                updater.repair_operands(module, function, id, index, 0, &mut out);
                out.push(id);
            }
        }
        out.pop();
        function[index].body = out;
    }
    for phi in function.blocks.iter().flat_map(|block| block.phis.clone()).collect::<Vec<Id>>() {
        for position in 0..module.phi_inputs(phi).len() {
            let [value, label] = module.phi_inputs(phi)[position];
            let from = module.block_of(label);
            let mut out = std::mem::take(&mut function[from].body);
            let value = updater.make_available(module, function, value, from, 0, &mut out);
            module.set_phi_value(phi, position, value);
            function[from].body = out;
        }
    }
    for block in function.blocks.iter_mut().filter(|_| !updater.spills.is_empty()) {
        let body = std::mem::take(&mut block.body);
        for (id, is_phi) in block.phis.iter().map(|&phi| (phi, true)).chain(body.into_iter().map(|id| (id, false))) {
            block.body.extend((!is_phi).then_some(id));
            if let Some(&variable) = updater.spills.get(&id) {
                Builder::at(module, &mut block.body, id).store(variable, id);
            }
        }
    }
}

struct SsaUpdater<'a> {
    dominators: Dominators,
    def_blocks: &'a EpochMap<'a, BlockIx>,
    /// The variable of each value that needs one.
    spills: FxHashMap<Id, Id>,
}

impl SsaUpdater<'_> {
    fn is_unavailable(&self, value: Id, block: BlockIx) -> bool {
        self.def_blocks.get(value).is_some_and(|def_block| {
            self.dominators.is_reachable(block) && !self.dominators.dominates(def_block, block)
        })
    }

    fn repair_operands(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        user: Id,
        block: BlockIx,
        depth: usize,
        out: &mut Vec<Id>,
    ) {
        let positions = (0..module.words(user).len())
            .filter(|&position| module.is_id(user, position) && self.is_unavailable(module.arg(user, position), block));
        for position in positions.collect::<SmallVec<usize, 4>>() {
            let value = self.make_available(module, function, module.arg(user, position), block, depth, out);
            module.set_arg(user, position, value);
        }
    }

    /// The same value, available at the end of `out`.
    fn make_available(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        value: Id,
        block: BlockIx,
        depth: usize,
        out: &mut Vec<Id>,
    ) -> Id {
        if !self.is_unavailable(value, block) {
            return value;
        }
        if depth < MAX_RECOMPUTED && is_recomputable(module, value) {
            let copy = module.duplicate(value);
            self.repair_operands(module, function, copy, block, depth + 1, out);
            out.push(copy);
            return copy;
        }
        let variable = *self.spills.entry(value).or_insert_with(|| add_local(module, function, module.ty(value)));
        let load = Builder::at(module, out, Id::NONE).load(variable);
        if module.is_decorated(value, spirula_grammar::Decoration::NonUniform) {
            module.decorate(load, spirula_grammar::Decoration::NonUniform, &[]);
        }
        load
    }
}
