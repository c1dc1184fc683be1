//! Unswitching: a loop that branches on a value from outside becomes an `if` on that value, with a copy on each side.
//!
//! A loop with barriers, derivatives, subgroup operations or calls stays, since its invocations might diverge.

use std::ops::Range;

use spirula_grammar::Op;
use spirula_ir::views::CondBranch;
use spirula_ir::{Block, BlockIx, Constructs, Effect, Function, Id, Module};

use super::exits;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};
use crate::utils::copy::{copy_blocks, get_mapped_id};

/// Unswitches each outermost loop that can be on one condition.
pub fn unswitch_loops(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    if !Constructs::new(module, function, function.block_indices()).has_room(0..function.blocks.len()) {
        return Changes::empty();
    }
    let mut def_blocks = optimizer.table_storage.borrow::<BlockIx>();
    for (index, block) in function.block_indices().zip(&function.blocks) {
        block.insts().for_each(|id| def_blocks.set(id, index));
    }
    let (mut loops, mut conditions, mut position) = (Vec::new(), Vec::new(), 0);
    while let Some(head) = function.blocks.get(position) {
        let end = module.merge_target(head).filter(|_| module.is_loop(head)).map_or(position, BlockIx::index);
        let blocks = function.blocks.get(position..end).unwrap_or_default();
        let tests = blocks
            .iter()
            .filter(|block| module.op(block.terminator) == Op::BranchConditional)
            .map(|block| CondBranch::new(module, block.terminator).condition());
        let mut invariant = tests.filter(|&test| {
            !module.is_const(test) && def_blocks.get(test).is_none_or(|def_block| def_block.index() < position)
        });
        let is_invocation_local = |id| {
            matches!(module.effect(id), Effect::Speculatable | Effect::Pure | Effect::Debug | Effect::Writes)
                || module.op(id) == Op::Load
        };
        let size = blocks.iter().flat_map(Block::insts).filter(|&id| module.debug_inst(id).is_none()).count();
        match invariant
            .next()
            .filter(|_| {
                size <= optimizer.growth_budget
                    && blocks.iter().flat_map(|block| &block.body).copied().all(is_invocation_local)
            })
            .filter(|_| optimizer.fuel.try_consume_for_copies(module, blocks, 1))
        {
            Some(condition) => {
                optimizer.growth_budget -= size;
                loops.push(position..end);
                conditions.push(condition);
                position = end;
            }
            None => position += 1,
        }
    }
    if loops.is_empty() {
        return Changes::empty();
    }
    // Closing a loop may put a phi in place of a later loop's condition, so each is found again through its branch.
    let branches: Vec<Id> = loops
        .iter()
        .zip(conditions)
        .filter_map(|(blocks, condition)| {
            function.blocks[blocks.clone()].iter().map(|block| block.terminator).find(|&branch| {
                CondBranch::try_new(module, branch).is_some_and(|branch| branch.condition() == condition)
            })
        })
        .collect();
    let is_closed = exits::form_lcssa(module, function, cfg, &loops, optimizer);
    for ((blocks, branch), _) in loops.into_iter().zip(branches).zip(&is_closed).filter(|(_, is_closed)| **is_closed) {
        unswitch_loop(module, function, blocks, branch, optimizer);
    }
    (Changes::BLOCKS | Changes::ALIASES).when(is_closed.contains(&true))
}

fn unswitch_loop(
    module: &mut Module,
    function: &mut Function,
    range: Range<usize>,
    branch: Id,
    optimizer: &mut Optimizer,
) {
    let (map, blocks) = (&mut optimizer.table_storage.borrow::<Id>(), function.blocks[range.clone()].to_vec());
    let (head, latch, merge) = (&blocks[0], blocks[blocks.len() - 1].label, function.blocks[range.end].label);
    let condition = module.resolve(CondBranch::new(module, branch).condition());
    let (mut entry, first_values) = exits::create_preheader(module, head, latch, false);
    let mut exits = exits::collect_exit_phis(module, function, &range);
    let sides = [true, false].map(|truth| {
        map.clear();
        let way_out = module.add_block(function);
        map.set(merge, function[way_out].label);
        map.set(condition, module.constant_bool(truth));
        let phis: Vec<Id> = head.phis.iter().map(|&phi| module.duplicate(phi)).collect();
        head.phis.iter().zip(&phis).for_each(|(&phi, copy)| map.set(phi, *copy));
        let mut copies = copy_blocks(module, &blocks, map, |_, _| None);
        for ((&phi, &copy), &first) in head.phis.iter().zip(&phis).zip(&first_values) {
            let next = [module.phi_input(phi, latch), latch].map(|id| get_mapped_id(module, id, map));
            module.rewrite_ids(copy, Op::Phi, &[first, head.label, next[0], next[1]]);
        }
        copies[0].phis = phis;
        for exit in &mut exits {
            let inputs: Vec<[Id; 2]> =
                exit.from_loop.iter().map(|input| input.map(|id| get_mapped_id(module, id, map))).collect();
            let phi = module.duplicate(exit.phi);
            module.rewrite_ids(phi, Op::Phi, inputs.as_flattened());
            function[way_out].phis.push(phi);
            exit.inputs.push([phi, function[way_out].label]);
        }
        module.set_branch(&mut function[way_out], merge);
        let first = copies[0].label;
        copies.into_iter().for_each(|block| _ = module.push_block(function, block));
        first.0
    });
    exits.into_iter().for_each(|exit| module.rewrite_ids(exit.phi, Op::Phi, exit.inputs.as_flattened()));
    module.set_selection(&mut entry, merge, Op::BranchConditional, &[condition.0, sides[0], sides[1]]);
    function.blocks[range.start] = entry;
}
