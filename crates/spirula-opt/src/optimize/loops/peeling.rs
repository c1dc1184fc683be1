//! Loop peeling: if a condition has one value in the first iterations and the other in the rest, the first iterations
//! become a loop of their own, and the condition is constant in both loops. Branch folding must follow.

use spirula_grammar::Op;
use spirula_ir::views::CondBranch;
use spirula_ir::{Builder, Function, Id, Module};

use super::shape::{SimpleLoop, transform_simple_loops};
use super::trip_count::{compute_trip_count, list_condition_values};
use crate::optimize::runner::{Changes, FunctionContext};

/// The most iterations of a loop that is peeled.
const MAX_TRIP_COUNT: usize = 1 << 16;

pub fn peel_loops(context: &mut FunctionContext) -> Changes {
    transform_simple_loops(context, |module, function, _, optimizer, found| {
        let size = found.list_instructions(function).into_iter().filter(|&id| module.debug_inst(id).is_none()).count();
        if size > optimizer.options.loop_peeling_threshold.min(optimizer.growth_budget) {
            return None;
        }
        let (header, latch) = (found.get_header(function), found.get_latch_label(function));
        let (test, limit) = ((found.condition, found.exit_value), MAX_TRIP_COUNT.min(optimizer.fuel.remaining()));
        let (trips, tried_count) = compute_trip_count(module, &optimizer.info, header, latch, test, limit);
        optimizer.fuel.try_consume(tried_count);
        let trip_count = trips.filter(|trips| trips.is_exact)?.count;

        // For each branch, its value in the first iteration, and the one iteration in which that changes.
        let mut branches: Vec<(Id, bool, usize)> = Vec::new();
        for block in &function.blocks[found.test + 1..found.blocks.end] {
            if let Some(branch) = CondBranch::try_new(module, block.terminator).filter(|_| !module.is_loop(block))
                && module.op(block.merge) == Op::SelectionMerge
                && optimizer.fuel.try_consume(trip_count)
                && let Some(values) =
                    list_condition_values(module, &optimizer.info, header, latch, branch.condition(), trip_count)
                && let Some(change) = values.iter().position(|&value| value != values[0])
                && !values[change..].contains(&values[0])
            {
                branches.push((block.terminator, values[0], change));
            }
        }
        let peeled_count = branches.first()?.2;
        optimizer.growth_budget -= size;
        let map = &mut optimizer.table_storage.borrow::<Id>();
        let copy_start = found.insert_copy(module, function, map, true);
        for (branch, first_value, _) in branches.into_iter().filter(|branch| branch.2 == peeled_count) {
            for (branch, value) in [(map.get(branch)?, first_value), (branch, !first_value)] {
                let constant = module.constant_bool(value);
                module.set_arg(branch, CondBranch::CONDITION, constant);
            }
        }
        limit_iterations(module, function, &found, copy_start, peeled_count as u32);
        Some(found.blocks.end)
    })
}

/// Makes the copy of `original` that starts at the block `start` exit after `count` iterations.
fn limit_iterations(module: &mut Module, function: &mut Function, original: &SimpleLoop, start: usize, count: u32) {
    let [test, latch] = [original.test, original.blocks.end - 1].map(|index| start + index - original.blocks.start);
    let [zero, one, count] = [0, 1, count].map(|value| module.constant_u32(value));
    let (counter_type, bool_type) = (module.ty(zero), module.type_bool());
    let counter = module.create_phi(counter_type, &[]);
    function.blocks[start].phis.push(counter);

    let block = &mut function.blocks[latch];
    let next = Builder::at(module, &mut block.body, block.terminator).op(Op::IAdd, counter_type, &[counter, one]);
    module.rewrite_ids(
        counter,
        Op::Phi,
        &[zero, function.blocks[original.preheader].label, next, function.blocks[latch].label],
    );

    let block = &mut function.blocks[test];
    let comparison = if original.exit_value { Op::UGreaterThanEqual } else { Op::ULessThan };
    let condition = Builder::at(module, &mut block.body, block.terminator).op(comparison, bool_type, &[counter, count]);
    module.set_arg(block.terminator, CondBranch::CONDITION, condition);
}
