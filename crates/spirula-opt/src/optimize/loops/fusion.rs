//! Loop fusion: two adjacent loops with equal counters become one, if no iteration depends on a later one.
//!
//! The second loop's exit test becomes dead, so dead code elimination must follow.

use rustc_hash::FxHashSet;
use spirula_grammar::Op;
use spirula_ir::views::{CondBranch, LoopMerge};
use spirula_ir::{BlockIx, Cfg, Effect, Function, Id, Module};

use super::dependences::{classify_accesses, is_indexed_by_counter};
use super::shape::{SimpleLoop, UseRanges, estimate_register_pressure, transform_simple_loops};
use crate::optimize::runner::{Changes, FunctionContext};

pub fn fuse_loops(context: &mut FunctionContext, max_register_count: usize) -> Changes {
    let uses = UseRanges::new(context.module, &context.function);
    transform_simple_loops(context, |module, function, cfg, optimizer, first| {
        let second = find_adjacent_loop(module, function, cfg, &first)?;
        let [(first_counter, first_range), (second_counter, second_range)] =
            [describe_counter(module, function, &first)?, describe_counter(module, function, &second)?];
        let (first_code, second_code) = (first.list_instructions(function), second.list_instructions(function));
        let first_values: FxHashSet<Id> = first_code.iter().copied().collect();
        let all_code = [&first_code[..], &second_code].concat();
        // What precedes the second test runs once less afterwards, so no later code may use it.
        let prefix = function.blocks[second.blocks.start..=second.test].iter().enumerate();
        let is_prefix_used_later = prefix
            .flat_map(|(index, block)| block.insts().skip(if index == 0 { block.phis.len() } else { 0 }))
            .any(|id| uses.is_used_outside(id, &second.blocks));
        let is_order_independent = |class: &Vec<Id>| {
            class.iter().all(|id| first_values.contains(id) == first_values.contains(&class[0]))
                || is_indexed_by_counter(module, class, [first_counter, second_counter])
        };
        let latch = BlockIx::new(first.blocks.end - 1);
        let can_fuse = first_range == second_range
            && cfg.preds(latch).len() == 1
            && !second_code.iter().flat_map(|&id| module.ids(id)).any(|operand| first_values.contains(&operand))
            && !is_prefix_used_later
            && estimate_register_pressure(module, &all_code) <= max_register_count
            && classify_accesses(module, &optimizer.info, &all_code)?.iter().all(is_order_independent);
        can_fuse.then(|| {
            join_loops(module, function, &first, &second);
            module.replace_with_alias(second_counter, first_counter);
            second.blocks.end
        })
    })
}

/// The simple loop that follows `first` with no code between them.
fn find_adjacent_loop(module: &Module, function: &Function, cfg: &Cfg, first: &SimpleLoop) -> Option<SimpleLoop> {
    let is_empty = |index: usize| {
        let (block, this) = (&function.blocks[index], BlockIx::new(index));
        (block.phis.is_empty() && block.merge.is_none() && cfg.preds(this).len() == 1)
            && cfg.succs(this) == [BlockIx::new(index + 1)]
            && block.body.iter().all(|&id| module.effect(id) == Effect::Debug)
    };
    SimpleLoop::find(module, function, cfg, (first.blocks.end..cfg.block_count()).find(|&index| !is_empty(index))?)
}

/// The counter of a loop, and a key that is equal for loops whose counters take the same values.
fn describe_counter(module: &Module, function: &Function, found: &SimpleLoop) -> Option<(Id, impl PartialEq + use<>)> {
    let (counter, bound) = module.binary_operands(found.condition);
    let next = module.phi_input(
        *found.get_header(function).phis.iter().find(|&&phi| phi == counter)?,
        found.get_latch_label(function),
    );
    let start = module.phi_input(counter, function.blocks[found.preheader].label);
    let (incremented, step) = module.binary_operands(next);
    let is_comparison = (Op::IEqual.0..=Op::SLessThanEqual.0).contains(&module.op(found.condition).0);
    let is_counted = is_comparison && matches!(module.op(next), Op::IAdd | Op::ISub) && incremented == counter;
    // Equal ids are defined outside both loops, since the second uses no value of the first.
    let to_key = |value: Id| module.const_bits(value).ok_or(value);
    let key = (
        module.ty(counter),
        module.op(found.condition),
        found.exit_value,
        module.op(next),
        [start, bound, step].map(to_key),
    );
    is_counted.then_some((counter, key))
}

/// Appends the body of `second` to that of `first`. The blocks between them become unreachable.
fn join_loops(module: &mut Module, function: &mut Function, first: &SimpleLoop, second: &SimpleLoop) {
    let get_label = |index: usize| function.blocks[index].label;
    let [first_header, first_test, first_merge, entry] =
        [first.blocks.start, first.test, first.blocks.end, first.preheader].map(get_label);
    let [second_header, second_test, merge, second_entry] =
        [second.blocks.start, second.test, second.blocks.end, second.preheader].map(get_label);
    let (first_latch, latch) = (first.get_latch_label(function), second.get_latch_label(function));
    let moved_phis = std::mem::take(&mut function.blocks[second.blocks.start].phis);
    function.blocks[first.blocks.start].phis.extend(moved_phis);
    let relabel = [(first_latch, latch), (second_entry, entry), (second_test, first_test)];
    for (block, renames) in [(first.blocks.start, &relabel[..2]), (second.blocks.end, &relabel[2..])] {
        for &phi in &function.blocks[block].phis {
            module.map_ids(phi, |_, id| renames.iter().find(|rename| rename.0 == id).map_or(id, |rename| rename.1));
        }
    }
    let loop_merge = first.get_header(function).merge;
    module.set_arg(loop_merge, LoopMerge::MERGE_LABEL, merge);
    module.set_arg(loop_merge, LoopMerge::CONTINUE_LABEL, latch);
    module.retarget(function.blocks[first.test].terminator, first_merge, merge);
    module.retarget(function.blocks[first.blocks.end - 1].terminator, first_header, second_header);
    module.retarget(function.blocks[second.blocks.end - 1].terminator, second_header, first_header);
    let body = CondBranch::new(module, function.blocks[second.test].terminator).get_label(!second.exit_value);
    function.blocks[second.blocks.start].merge = Id::NONE;
    module.set_branch(&mut function.blocks[second.test], body);
}
