//! Turns `if (a) { if (b) ... }` into `if (a && b) ...`, where `b` is cheap and failing either test leads to the same
//! values.
//!
//! Blocks are visited first to last, so a whole nest is joined in one pass, under one speculation budget.

use spirula_grammar::{Op, SelectionControl};
use spirula_ir::views::CondBranch;
use spirula_ir::{BlockIx, Builder, Cfg, Effect, Function, Id, Module};

use super::SpeculationBudget;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

/// The most phis of an inner merge block, which are searched once for each phi of the outer one.
const MAX_PHIS: usize = 64;

pub fn merge_nested_selections(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, .. }) = context.split();
    // The block that holds the latest joined test, and what is left for the tests within it.
    let mut latest = None;
    for outer in function.block_indices().filter(|&outer| cfg.succs(outer).len() == 2) {
        let Some(nest) = find_nest(module, function, cfg, outer) else { continue };
        let mut budget = match latest {
            Some((joined, left)) if joined == outer => left,
            _ => SpeculationBudget::new(super::get_selection_control(module, &function[outer])),
        };
        if budget.try_consume(module, info, &function[nest.inner].body) {
            merge_conditions(module, function, outer, &nest);
            latest = Some((nest.inner, budget));
        }
    }
    Changes::EDGES.when(latest.is_some())
}

struct Nest {
    /// The block with the second test, which is all that the first one guards.
    inner: BlockIx,
    /// Where failing the second test leads: the merge block of the first, or an empty block before it.
    skip: BlockIx,
    /// For each test, the value on which it is passed.
    passes_on: [bool; 2],
}

fn find_nest(module: &Module, function: &Function, cfg: &Cfg, outer: BlockIx) -> Option<Nest> {
    let may_flatten = |block| !super::get_selection_control(module, block).contains(SelectionControl::DontFlatten);
    // For an `if` with no `else`: the value on which it does not go to `skip`, and where it goes then.
    let passing = |block: BlockIx, skip: BlockIx| {
        let (block, skip) = (&function[block], function[skip].label);
        let &[_, on_true, on_false, ..] = module.args(block.terminator) else { return None };
        let is_if = module.op(block.terminator) == Op::BranchConditional && !module.is_loop(block);
        (is_if && (on_true == skip) != (on_false == skip) && may_flatten(block))
            .then(|| (on_false == skip, module.block_of(if on_false == skip { on_true } else { on_false })))
    };
    let merge = module.merge_target(&function[outer])?;
    let (first, inner) = passing(outer, merge)?;
    let skip = module.merge_target(&function[inner]).unwrap_or(merge);
    let (second, _) = passing(inner, skip)?;
    if !(outer < inner && inner < merge && cfg.preds(inner).len() == 1 && function[inner].phis.is_empty()) {
        return None;
    }
    let is_empty = |block: BlockIx| {
        module.op(function[block].terminator) == Op::Branch
            && function[block].merge.is_none()
            && function[block].body.iter().all(|&id| module.effect(id) == Effect::Debug)
    };
    let keeps_its_value = |&phi: &Id| {
        let from = |phi, block: BlockIx| module.phi_input(phi, function[block].label);
        let through = from(phi, if skip == merge { inner } else { skip });
        let is_passed_on = skip != merge && module.op(through) == Op::Phi && function[skip].phis.contains(&through);
        from(phi, outer) == if is_passed_on { from(through, inner) } else { through }
    };
    let has_equal_values = (skip == merge || is_empty(skip) && cfg.preds(merge) == [outer, skip])
        && function[skip].phis.len() <= MAX_PHIS
        && function[merge].phis.iter().all(keeps_its_value);
    has_equal_values.then_some(Nest { inner, skip, passes_on: [first, second] })
}

/// Moves the first test into the block of the second.
fn merge_conditions(
    module: &mut Module,
    function: &mut Function,
    outer: BlockIx,
    &Nest { inner, skip, passes_on }: &Nest,
) {
    if function[inner].merge.is_none() {
        function[inner].merge = std::mem::take(&mut function[outer].merge);
    } else {
        function[skip].body.clear();
    }
    let (first, label) = (CondBranch::new(module, function[outer].terminator).condition(), function[inner].label);
    module.set_branch(&mut function[outer], label);

    let (block, truth) = (&mut function[inner], module.ty(first));
    let branch = CondBranch::new(module, block.terminator);
    let (second, on_true, on_false) = (branch.condition(), branch.true_label(), branch.false_label());
    // What the block tells a debugger is no longer true whenever it runs.
    block.body.retain(|&id| module.effect(id) != Effect::Debug);
    // Where the first test fails, the second may be poison, as after too long a shift. Only a select ignores that.
    let failed = module.constant(truth, (!passes_on[1]).into());
    let [x, y] = if passes_on[0] { [second, failed] } else { [failed, second] };
    let both = Builder::at(module, &mut block.body, block.terminator).op(Op::Select, truth, &[first, x, y]);
    module.rewrite_ids(block.terminator, Op::BranchConditional, &[both, on_true, on_false]);
}
