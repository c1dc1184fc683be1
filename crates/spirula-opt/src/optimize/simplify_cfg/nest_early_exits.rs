//! Replaces a switch with one target, whose breaks all lie in `if`s, by nested selections.
//!
//! Each `if` that holds a break grows to cover every block that it dominates, and gets a new merge block, which leads to
//! that of the `if` around it. This needs no flag and copies no code, provided that the old merge block of each such
//! `if` joins nothing. Linear in the function, since one switch gives a bounded number of selections.

use spirula_grammar::Op;
use spirula_ir::views::{Merge, Switch};
use spirula_ir::{BlockIx, Cfg, Constructs, Dominators, Function, Id, Module};

use super::remove_trivial_constructs::is_single_switch;
use crate::optimize::runner::{Changes, FunctionContext};

/// The most selections that one switch becomes.
const MAX_SELECTIONS: usize = 32;
/// The depth limits of a switch and of any block, which together keep the result within SPIR-V's 1023 levels.
const MAX_SWITCH_DEPTH: u32 = 16;
const MAX_BLOCK_DEPTH: u32 = 400;

pub fn nest_early_exits(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let constructs = Constructs::new(module, function, function.block_indices());
    if optimizer.info.has_maximal_reconvergence || !is_shallow(function, &constructs) {
        return Changes::empty();
    }
    let plan_switch = |header: BlockIx| {
        let is_candidate = is_single_switch(module, &function[header]) && constructs[header].depth < MAX_SWITCH_DEPTH;
        let merge = module.merge_target(&function[header]).filter(|_| is_candidate)?;
        let exits: Vec<BlockIx> = cfg.preds(merge).iter().copied().filter(|&pred| pred < merge).collect();
        let selections = find_exiting_selections(module, function, cfg, &constructs, Some(header), &exits)?;
        (!selections.is_empty()).then_some(Plan { header, merge, exits, selections })
    };
    let plans: Vec<Plan> = function.block_indices().filter_map(plan_switch).collect();
    if plans.is_empty() {
        return Changes::empty();
    }
    let dominators = Dominators::new(cfg);
    plans.iter().for_each(|plan| replace_switch(module, function, &dominators, plan));
    Changes::BLOCKS
}

/// Whether [`nest_early_exits`] could replace a switch around the whole function, with a break for each of `returns`.
pub fn can_nest_returns(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    constructs: &Constructs,
    returns: &[BlockIx],
) -> bool {
    is_shallow(function, constructs)
        && find_exiting_selections(module, function, cfg, constructs, None, returns).is_some()
}

struct Plan {
    header: BlockIx,
    merge: BlockIx,
    /// The blocks that branch to `merge`.
    exits: Vec<BlockIx>,
    /// The headers of the new selections, in block order. The first dominates the others.
    selections: Vec<BlockIx>,
}

fn is_shallow(function: &Function, constructs: &Constructs) -> bool {
    function.block_indices().all(|block| constructs[block].depth < MAX_BLOCK_DEPTH)
}

/// The conditional branches that decide whether each of `exits` leaves the construct of `boundary`, in block order.
/// Returns `None` if one of them cannot be extended.
fn find_exiting_selections(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    constructs: &Constructs,
    boundary: Option<BlockIx>,
    exits: &[BlockIx],
) -> Option<Vec<BlockIx>> {
    let mut selections = Vec::new();
    for &exit in exits {
        let is_conditional = matches!(module.op(function[exit].terminator), Op::BranchConditional | Op::Switch);
        let innermost = if is_conditional { Some(exit) } else { constructs[exit].header };
        let headers = std::iter::successors(innermost, |&header| constructs[header].header);
        for header in headers.take_while(|&header| Some(header) != boundary) {
            if selections.contains(&header) {
                break;
            }
            let block = &function[header];
            let joins_nothing = |merge| super::has_single_entry(module, function, cfg, header, merge);
            let is_if = module.op(block.terminator) == Op::BranchConditional && !module.is_loop(block);
            if !is_if || selections.len() == MAX_SELECTIONS || !module.merge_target(block).is_none_or(joins_nothing) {
                return None;
            }
            selections.push(header);
        }
    }
    selections.sort_unstable();
    Some(selections)
}

fn replace_switch(module: &mut Module, function: &mut Function, dominators: &Dominators, plan: &Plan) {
    let Plan { header, merge, ref exits, ref selections } = *plan;
    // The index of the innermost of the first `count` selections that holds `block`.
    let find_owner = |block: BlockIx, count: usize| {
        selections[..count].iter().rposition(|&selection| dominators.dominates(selection, block)).unwrap_or(0)
    };
    let merges: Vec<BlockIx> =
        std::iter::once(merge).chain(selections[1..].iter().map(|_| module.add_block(function))).collect();
    let labels: Vec<Id> = merges.iter().map(|&merge| function[merge].label).collect();
    let parents: Vec<usize> = selections.iter().enumerate().map(|(index, &block)| find_owner(block, index)).collect();

    for phi in function[merge].phis.clone() {
        let mut inputs: Vec<Vec<[Id; 2]>> = vec![Vec::new(); selections.len()];
        for &input in module.phi_inputs(phi) {
            let pred = module.block_of(input[1]);
            inputs[if pred < merge { find_owner(pred, selections.len()) } else { 0 }].push(input);
        }
        for index in (1..selections.len()).rev() {
            let inner_phi = module.duplicate(phi);
            module.rewrite_ids(inner_phi, Op::Phi, inputs[index].as_flattened());
            function[merges[index]].phis.push(inner_phi);
            inputs[parents[index]].push([inner_phi, labels[index]]);
        }
        module.rewrite_ids(phi, Op::Phi, inputs[0].as_flattened());
    }
    for &exit in exits {
        module.retarget(function[exit].terminator, labels[0], labels[find_owner(exit, selections.len())]);
    }
    for (index, &selection) in selections.iter().enumerate() {
        match function[selection].merge.some() {
            Some(declaration) => module.set_arg(declaration, Merge::MERGE_LABEL, labels[index]),
            None => function[selection].merge = module.create(Op::SelectionMerge, Id::NONE, &[labels[index].0, 0]),
        }
        if index > 0 {
            module.set_branch(&mut function[merges[index]], labels[parents[index]]);
        }
    }
    let target = Switch::new(module, function[header].terminator).default_label();
    module.set_branch(&mut function[header], target);
}
