//! Replaces the load of a large read-only aggregate by loads of the few elements that are extracted from it.
//!
//! Each new load takes the position of its extraction, so the pointer's indices must be uniform there too.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, Scope};
use spirula_ir::views::{Extract, Load};
use spirula_ir::{Builder, Effect, Id, Module, Uniformity, is_purely_numeric};

use super::runner::{Changes, FunctionContext};
use crate::analysis::AliasClass;

/// An aggregate with fewer leaves is loaded whole.
const MIN_LEAVES: u32 = 8;

pub fn narrow_loads(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let info = &optimizer.info;
    let (min_leaves, share) = optimizer.tuning.narrow_below.map_or((MIN_LEAVES, 0.5), |share| (2, share));
    let get_leaf_budget = |id| {
        if share > 1.0 {
            u32::MAX
        } else {
            ((f64::from(info.leaf_count(module.ty(id))) * share).ceil() as u32).saturating_sub(1)
        }
    };
    let is_wide = |&id: &Id| {
        module.op(id) == Op::Load
            && info.leaf_count(module.ty(id)) >= min_leaves
            && module.words(id).len() == 1
            && module.pointee(module.ty(Load::new(module, id).pointer())).is_some()
            && [id, Load::new(module, id).pointer()]
                .iter()
                .all(|&value| !module.is_decorated(value, Decoration::NonUniform))
            && !info.is_pinned(module, id)
            && info.get_alias_class(module, module.get_base_pointer(Load::new(module, id).pointer()))
                == AliasClass::Constant
    };
    // For each candidate, how many leaves may still be extracted before narrowing becomes unprofitable.
    let mut remaining_leaves: FxHashMap<Id, u32> = function
        .blocks
        .iter()
        .flat_map(|block| &block.body)
        .copied()
        .filter(is_wide)
        .map(|id| (id, get_leaf_budget(id)))
        .collect();
    if remaining_leaves.is_empty() {
        return Changes::empty();
    }
    let has_uniform_indices =
        |&load: &Id| !module.find_uniformity_requirements(Load::new(module, load).pointer()).is_empty();
    let uniformity = remaining_leaves
        .keys()
        .any(has_uniform_indices)
        .then(|| Uniformity::new(module, function, cfg, Scope::Subgroup));
    let can_move = |load: Id, user: Id| {
        uniformity.as_ref().is_none_or(|uniformity| {
            let blocks = uniformity.get_block(load).zip(uniformity.get_block(user));
            blocks.is_some_and(|(from, to)| {
                uniformity.can_move_access(module, Load::new(module, load).pointer(), from, to)
            })
        })
    };

    for id in function.insts().filter(|&id| !is_purely_numeric(module.op(id)) && module.effect(id) != Effect::Debug) {
        for operand in module.ids(id).filter(|&operand| module.op(operand) == Op::Load) {
            let left = remaining_leaves
                .remove(&operand)
                .filter(|_| module.op(id) == Op::CompositeExtract && can_move(operand, id))
                .and_then(|left| left.checked_sub(info.leaf_count(module.ty(id))));
            remaining_leaves.extend(left.map(|left| (operand, left)));
        }
    }
    let is_candidate = |module: &Module, id| module.op(id) == Op::Load && remaining_leaves.contains_key(&id);
    for block in function.blocks.iter_mut().filter(|_| !remaining_leaves.is_empty()) {
        let capacity = block.body.len();
        for id in std::mem::replace(&mut block.body, Vec::with_capacity(capacity)) {
            let uses_candidate =
                !is_purely_numeric(module.op(id)) && module.ids(id).any(|operand| is_candidate(module, operand));
            if uses_candidate && module.op(id) == Op::CompositeExtract {
                let indices: Vec<Id> = Extract::new(module, id)
                    .path()
                    .to_vec()
                    .into_iter()
                    .map(|index| module.constant_u32(index))
                    .collect();
                let whole = Load::new(module, Extract::new(module, id).composite()).pointer();
                let pointer = Builder::at(module, &mut block.body, id).access_chain(whole, &indices);
                module.rewrite_ids(id, Op::Load, &[pointer]);
            } else if uses_candidate || is_candidate(module, id) {
                continue;
            }
            block.body.push(id);
        }
    }
    Changes::empty()
}
