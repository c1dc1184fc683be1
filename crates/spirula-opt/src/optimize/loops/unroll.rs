//! Unrolling of loops with a known number of iterations: those with an `Unroll` hint, and those that it shrinks. Given
//! a factor, a hinted loop that is not unrolled in full keeps its back edge, and holds that many copies of its body.
//!
//! The exit test runs once more than the body, so there is one copy more than there are iterations. Constants are
//! folded while copying, which shows the iterations of the loops within each copy, and those are unrolled in the same
//! run.

use std::ops::Range;

use spirula_grammar::Op;
use spirula_ir::views::{CondBranch, LoopMerge};
use spirula_ir::{Block, BlockIx, Constructs, Effect, Function, Id, Module};

use super::exits;
use super::unroll_plan::{UnrollPlan, plan_unrolling};
use crate::optimize::fold::constants;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};
use crate::utils::copy::{copy_blocks, get_mapped_id};

pub fn unroll_loops(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let mut plans = plan_outermost_loops(module, function, 0..function.blocks.len(), optimizer, true);
    if plans.iter().any(|plan| plan.has_breaks) {
        // The last copy may end in an `OpUnreachable`, which a continue construct cannot contain.
        let constructs = Constructs::new(module, function, function.block_indices());
        plans.retain(|plan| !plan.has_breaks || plan.is_partial || !constructs[plan.merge()].in_continue);
        plans.retain(|plan| !plan.has_continues || constructs.has_room(plan.blocks.clone()));
        let loops: Vec<Range<usize>> =
            plans.iter().filter(|plan| plan.has_breaks).map(|plan| plan.blocks.clone()).collect();
        let mut is_closed = exits::form_lcssa(module, function, cfg, &loops, optimizer).into_iter();
        plans.retain(|plan| !plan.has_breaks || is_closed.next() == Some(true));
    }
    let unrolled = !plans.is_empty();
    plans.reverse();
    while let Some(plan) = plans.pop() {
        for copy in unroll_loop(module, function, &plan, optimizer).into_iter().rev() {
            plans.extend(self::plan_outermost_loops(module, function, copy, optimizer, false).into_iter().rev());
        }
    }
    (Changes::BLOCKS | Changes::ALIASES).when(unrolled)
}

/// Plans for the outermost loops among these blocks that can be unrolled, and charges them to the budget.
fn plan_outermost_loops(
    module: &Module,
    function: &Function,
    blocks: Range<usize>,
    optimizer: &mut Optimizer,
    may_break: bool,
) -> Vec<UnrollPlan> {
    let (mut plans, mut position) = (Vec::new(), blocks.start);
    while position < blocks.end {
        match plan_unrolling(module, function, position, optimizer) {
            Some(plan) => {
                position = plan.blocks.end;
                // One that breaks is deferred to the next round, which sees the whole function in order.
                let blocks = &function.blocks[plan.blocks.clone()];
                if (may_break || !plan.has_breaks) && optimizer.fuel.try_consume_for_copies(module, blocks, plan.copies)
                {
                    optimizer.growth_budget = optimizer.growth_budget.saturating_sub(plan.growth);
                    plans.push(plan);
                }
            }
            None => position += 1,
        }
    }
    plans
}

/// Appends the copies of a loop and leads its header to them. Returns the runs of new blocks that hold loops.
fn unroll_loop(
    module: &mut Module,
    function: &mut Function,
    plan: &UnrollPlan,
    optimizer: &mut Optimizer,
) -> Vec<Range<usize>> {
    let (map, info) = (&mut optimizer.table_storage.borrow::<Id>(), &optimizer.info);
    let blocks = function.blocks[plan.blocks.clone()].to_vec();
    let (head, latch, test) = (&blocks[0], blocks[blocks.len() - 1].label, plan.test - plan.blocks.start);
    let has_inner_loops = blocks[1..].iter().any(|block| module.is_loop(block));
    let (mut entry, mut carried) = exits::create_preheader(module, head, latch, plan.is_partial);
    let mut exits = exits::collect_exit_phis(module, function, &plan.blocks);

    let mut runs = Vec::new();
    // The terminator that leads into the next copy, and the label that it names so far.
    let mut entry_edge = (entry.terminator, head.label);
    for copy in 1..=plan.copies {
        map.clear();
        head.phis.iter().zip(&carried).for_each(|(&phi, value)| map.set(phi, *value));
        let mut copies = copy_blocks(module, &blocks, map, |module, id| {
            (module.effect(id) <= Effect::Pure).then(|| constants::fold_arithmetic(module, info, id))?
        });
        let (first_label, last_branch, is_last) =
            (copies[0].label, copies[copies.len() - 1].terminator, copy == plan.copies);
        let continues = LoopMerge::new(module, std::mem::take(&mut copies[0].merge)).continue_label();
        if is_last && !plan.is_partial {
            fold_exit_branch(module, &mut copies[test], plan.exit_condition);
        } else if plan.is_exact && (copy > 1 || !plan.is_partial) {
            fold_exit_branch(module, &mut copies[test], !plan.exit_condition);
        }
        if plan.has_continues {
            let (wrapper, zero) = (module.add_block(function), module.constant_u32(0));
            module.set_selection(&mut function[wrapper], continues, Op::Switch, &[zero.0, first_label.0]);
            module.retarget(entry_edge.0, entry_edge.1, function[wrapper].label);
        } else {
            module.retarget(entry_edge.0, entry_edge.1, first_label);
        }
        entry_edge = (last_branch, first_label);
        let start = function.blocks.len();
        runs.extend(
            has_inner_loops.then_some(start..start + if is_last && !plan.is_partial { test } else { copies.len() }),
        );
        copies.into_iter().for_each(|block| _ = module.push_block(function, block));
        for exits::ExitPhi { from_loop, inputs, .. } in exits.iter_mut().filter(|_| is_last || plan.has_breaks) {
            inputs.extend(from_loop.iter().map(|input| input.map(|id| get_mapped_id(module, id, map))));
        }
        carried = head.phis.iter().map(|&phi| get_mapped_id(module, module.phi_input(phi, latch), map)).collect();
    }
    let (after, unreached) = (module.add_block(function), module.add_block(function));
    module.retarget(entry_edge.0, entry_edge.1, function[after].label);
    exits.into_iter().for_each(|exit| module.rewrite_ids(exit.phi, Op::Phi, exit.inputs.as_flattened()));
    if plan.is_partial {
        module.set_branch(&mut function[after], head.label);
        for (&phi, value) in entry.phis.iter().zip(carried) {
            module.rewrite_ids(phi, Op::Phi, &[module.args(phi), &[value, function[after].label]].concat());
        }
    }
    // What follows the loop sees the values of the last copy.
    for id in blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body)) {
        module.replace_with_alias(*id, map.get(*id).unwrap_or(Id::NONE));
    }
    if plan.has_breaks {
        let continues = function[if plan.is_partial { after } else { unreached }].label;
        entry.merge = module.create(Op::LoopMerge, Id::NONE, &[function[plan.merge()].label.0, continues.0, 0]);
    }
    function[plan.header()] = entry;
    for index in plan.blocks.clone().skip(1).map(BlockIx::new) {
        function[index].merge = Id::NONE;
    }
    runs
}

/// Makes a conditional branch take one side. The header of an `if` keeps both, for the next round to fold.
fn fold_exit_branch(module: &mut Module, block: &mut Block, condition: bool) {
    if block.merge.is_some() {
        let truth = module.constant_bool(condition);
        module.set_arg(block.terminator, CondBranch::CONDITION, truth);
    } else {
        module.set_branch(block, CondBranch::new(module, block.terminator).get_label(condition));
    }
}
