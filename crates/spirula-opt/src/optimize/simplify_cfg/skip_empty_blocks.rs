//! Lets a conditional branch skip an empty block, and drops the merge of a selection that only breaks or continues.

use spirula_grammar::Op;
use spirula_ir::views::{Branch, CondBranch};
use spirula_ir::{BlockIx, Effect, Function, Id, Module};

use super::Role;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

pub fn skip_empty_blocks(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, .. }) = context.split();
    let roles = super::compute_roles(module, function);
    let mut changed = false;
    for index in function.block_indices() {
        let branch = function[index].terminator;
        if module.op(branch) != Op::BranchConditional
            || CondBranch::new(module, branch).true_label() == CondBranch::new(module, branch).false_label()
        {
            continue;
        }
        let own_merge = module.merge_target(&function[index]);
        // Whether a conditional branch may lead there without a merge of its own.
        let is_exit = |module: &Module, function: &Function, target: BlockIx| match roles[target.index()] {
            _ if info.has_maximal_reconvergence || Some(target) == own_merge && !module.is_loop(&function[index]) => {
                false
            }
            Role { continue_of: Some(header), .. } => header != target,
            Role { merge_of: Some(header), .. } => {
                module.is_loop(&function[header]) || module.op(function[header].terminator) == Op::Switch
            }
            _ => false,
        };
        for side in [CondBranch::FALSE_LABEL, CondBranch::TRUE_LABEL] {
            let empty = module.block_of(module.arg(branch, side));
            let block = &function[empty];
            let is_empty = block.phis.is_empty()
                && block.merge.is_none()
                && block.body.iter().all(|&id| module.effect(id) == Effect::Debug);
            if !is_empty
                || module.op(block.terminator) != Op::Branch
                || cfg.preds(empty).len() != 1
                || !roles[empty.index()].is_plain()
            {
                continue;
            }
            let label = Branch::new(module, block.terminator).target();
            let target = module.block_of(label);
            let is_allowed = !info.is_structured || Some(target) == own_merge || is_exit(module, function, target);
            if is_allowed && target > empty && !module.targets(branch).any(|other| other == label) {
                module.set_arg(branch, side, label);
                module.replace_with_alias(block.label, function[index].label);
                changed = true;
            }
        }

        let Some(merge) = own_merge.filter(|_| info.is_structured && !module.is_loop(&function[index])) else {
            continue;
        };
        let leaves = module.targets(branch).any(|label| is_exit(module, function, module.block_of(label)));
        if leaves && super::has_single_entry(module, function, cfg, index, merge) {
            function[index].merge = Id::NONE;
            changed = true;
        }
    }
    (Changes::LABELS | Changes::EDGES).when(changed)
}
