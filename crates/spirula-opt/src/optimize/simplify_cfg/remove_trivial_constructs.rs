//! Removes the constructs that run once and exist only to be left early: a switch with one target, as an inlined early
//! return leaves, and a loop whose back edge is dead.
//!
//! If nothing leaves one early it is removed. If only one `if` does, that `if` takes over its merge block.

use spirula_grammar::Op;
use spirula_ir::views::{CondBranch, Merge, Switch};
use spirula_ir::{Block, BlockIx, Cfg, Constructs, Function, Id, Module};

use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

pub fn is_single_switch(module: &Module, block: &Block) -> bool {
    module.op(block.terminator) == Op::Switch && module.words(block.terminator).len() == 2 && block.merge.is_some()
}

/// Whether the function has a switch with one target.
pub fn has_single_target_switch(module: &Module, function: &Function) -> bool {
    function.blocks.iter().any(|block| is_single_switch(module, block))
}

pub fn remove_trivial_constructs(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, .. }) = context.split();
    let mut constructs = None;
    let mut changed = false;
    for header in function.block_indices() {
        let Some(merge) = module.merge_target(&function[header]) else { continue };
        let latch = find_dead_latch(module, function, cfg, header);
        if latch.is_none() && !is_single_switch(module, &function[header]) {
            continue;
        }
        let constructs = constructs.get_or_insert_with(|| Constructs::new(module, function, function.block_indices()));
        // What leads to the continue target of a loop must be able to do without one.
        let is_direct = |&block: &BlockIx| {
            module.op(function[block].terminator) == Op::Branch
                && (block == header || constructs[block].header == Some(header))
        };
        let continues = module
            .continue_target(&function[header])
            .filter(|&target| target != header)
            .map_or(&[][..], |target| cfg.preds(target));
        if continues.len() > 1 || !continues.iter().all(is_direct) {
            continue;
        }
        let Some(exit) = find_early_exit(module, function, cfg, constructs, (header, merge), latch)
            .filter(|exit| exit.is_none() || !info.has_maximal_reconvergence)
        else {
            continue;
        };
        let label = function[merge].label;
        function[header].merge = Id::NONE;
        match latch {
            Some(latch) if cfg.succs(latch).len() > 1 => module.set_branch(&mut function[latch], label),
            Some(_) => {}
            None => {
                let target = Switch::new(module, function[header].terminator).default_label();
                module.set_branch(&mut function[header], target);
            }
        }
        match exit {
            Some(exit) if function[exit].merge.is_some() => {
                module.set_arg(function[exit].merge, Merge::MERGE_LABEL, label)
            }
            Some(exit) => function[exit].merge = module.create(Op::SelectionMerge, Id::NONE, &[label.0, 0]),
            None => {}
        }
        changed = true;
    }
    Changes::EDGES.when(changed)
}

/// The block with the back edge of a loop, if that edge is never taken.
fn find_dead_latch(module: &Module, function: &Function, cfg: &Cfg, header: BlockIx) -> Option<BlockIx> {
    let target = module.continue_target(&function[header])?;
    // An unvalidated module may have several back edges, or one that bypasses the continue target.
    let mut latches = cfg.preds(header).iter().copied().filter(|&pred| pred >= header);
    let latch = latches.next().filter(|_| latches.next().is_none())?;
    let taken_label = CondBranch::try_new(module, function[latch].terminator)
        .and_then(|branch| Some(branch.get_label(module.const_bool(branch.condition())?)));
    let goes_elsewhere = taken_label.is_some_and(|label| label != function[header].label);
    (goes_elsewhere || cfg.preds(target).is_empty() && cfg.preds(latch).is_empty()).then_some(latch)
}

/// The one conditional branch at the top level of a construct that all its early exits go through: `Some(None)` if it
/// has no early exits, and `None` if they are spread more widely or deeply.
fn find_early_exit(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    constructs: &Constructs,
    (header, merge): (BlockIx, BlockIx),
    latch: Option<BlockIx>,
) -> Option<Option<BlockIx>> {
    let is_if = |block: BlockIx| {
        module.op(function[block].terminator) == Op::BranchConditional
            && (block == header || !module.is_loop(&function[block]))
    };
    let is_direct = |block: BlockIx| block == header || constructs[block].header == Some(header);
    let header_branches = module.is_loop(&function[header]) && cfg.succs(header).len() > 1 && Some(header) != latch;
    let mut exit = header_branches.then_some(header);
    let mut plain_exits = 0;
    for &pred in cfg.preds(merge).iter().filter(|&&pred| pred < merge) {
        let is_plain =
            cfg.succs(pred).len() == 1 && (pred == header || function[pred].merge.is_none()) || Some(pred) == latch;
        let through = match constructs[pred].header {
            _ if is_direct(pred) && is_plain => {
                plain_exits += 1;
                continue;
            }
            _ if is_direct(pred) => pred,
            Some(inner) if is_plain && is_direct(inner) => inner,
            _ => return None,
        };
        if !is_if(through) || exit.replace(through).is_some_and(|other| other != through) {
            return None;
        }
    }
    let Some(exit) = exit else { return (plain_exits <= 1).then_some(None) };
    let own_merge = module.merge_target(&function[exit]).filter(|_| exit != header);
    own_merge
        .is_none_or(|own_merge| super::has_single_entry(module, function, cfg, exit, own_merge))
        .then_some(Some(exit))
}
