//! Merges each block into its only predecessor, where that one has no other successor.

use spirula_grammar::Op;
use spirula_ir::views::{Branch, Store};
use spirula_ir::{Block, Constructs, Id};

use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

pub fn merge_blocks(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, .. }) = context.split();
    let mut roles = super::compute_roles(module, function);
    let has_loops = info.is_structured && roles.iter().any(|role| role.continue_of.is_some());
    let constructs = has_loops.then(|| Constructs::new(module, function, function.block_indices()));
    let mut changed = false;
    for first in function.block_indices() {
        while module.op(function[first].terminator) == Op::Branch {
            let next = module.block_of(Branch::new(module, function[first].terminator).target());
            let (role, heads_loop) = (roles[next.index()], function[first].merge.is_some());
            if next <= first || cfg.preds(next).len() != 1 || role.merge_of.is_some() {
                break;
            }
            // A loop header ends in a plain or conditional branch, and cannot have a second merge instruction.
            if heads_loop
                && (function[next].merge.is_some()
                    || !matches!(module.op(function[next].terminator), Op::Branch | Op::BranchConditional))
            {
                break;
            }
            if let Some(header) = role.continue_of {
                // `first` becomes the continue target, so it must lie in no other construct, and may call nothing that
                // aborts. SPIRV-Cross can fail on a called function whose continue block stores through a pointer.
                let is_excluded = |&id: &Id| match module.op(id) {
                    Op::Store => {
                        !info.is_entry_point(function.id) && module.op(Store::new(module, id).pointer()) != Op::Variable
                    }
                    op => op == Op::FunctionCall,
                };
                let is_free = roles[first.index()].is_plain()
                    && !info.has_maximal_reconvergence
                    && !function[first].body.iter().any(is_excluded);
                let constructs = constructs.as_ref().filter(|constructs| constructs[first].header == Some(header));
                if !(is_free && !heads_loop && constructs.is_some()) {
                    break;
                }
                roles[first.index()].continue_of = Some(header);
            }
            let label = function[first].label;
            let Block { label: old_label, phis, mut body, merge, terminator } = std::mem::take(&mut function[next]);
            for phi in phis {
                // It has one input and a decoration to keep, or it would be gone.
                module.rewrite_ids(phi, Op::CopyObject, &[module.get_phi_value(phi, 0)]);
                function[first].body.push(phi);
            }
            let block = &mut function[first];
            if block.body.is_empty() {
                block.body = body
            } else {
                block.body.append(&mut body)
            }
            block.merge = block.merge.some().unwrap_or(merge);
            let unused_terminator = std::mem::replace(&mut block.terminator, terminator);
            module.rewrite(unused_terminator, Op::Unreachable, Id::NONE, &[]);
            function[next] = Block { label: old_label, terminator: unused_terminator, ..Block::default() };
            module.replace_with_alias(old_label, label);
            changed = true;
        }
    }
    (Changes::LABELS | Changes::EDGES).when(changed)
}
