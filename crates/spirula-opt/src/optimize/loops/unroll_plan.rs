//! Whether a loop can be unrolled, and what its copies need around them.

use std::ops::Range;

use spirula_grammar::{LoopControl, Op, StorageClass};
use spirula_ir::views::{AccessChain, CondBranch, LoopMerge, Merge};
use spirula_ir::{Block, BlockIx, Function, Id, Module, is_simple_access_chain};

use super::trip_count::{self, TripCount};
use crate::Steps;
use crate::optimize::runner::Optimizer;

/// The most iterations that are unrolled.
const MAX_TRIPS: usize = 1 << 16;
const FEW_TRIPS: usize = 32;
/// About how many instructions the construct, the counter and the test of a loop take.
const LOOP_OVERHEAD: usize = 8;

pub struct UnrollPlan {
    /// The loop's blocks: the header first, and the one with the back edge last. The merge block follows.
    pub blocks: Range<usize>,
    /// The block whose test ends the loop, and the value of its condition that does.
    pub test: usize,
    pub exit_condition: bool,
    /// How many times the test runs.
    pub copies: usize,
    /// Whether the loop may also end earlier, or through other blocks. The copies then go inside a loop that runs once.
    pub has_breaks: bool,
    /// Whether an iteration may skip to the continue target. Each copy of the body then goes inside a switch.
    pub has_continues: bool,
    /// The test is known to be passed in all copies but the last.
    pub is_exact: bool,
    /// The loop stays, around the copies. Its first copy always keeps its test.
    pub is_partial: bool,
    pub growth: usize,
}

/// Plans for the loop with this header, if it should be unrolled. Its blocks must lie in structured order.
pub fn plan_unrolling(
    module: &Module,
    function: &Function,
    header: usize,
    optimizer: &mut Optimizer,
) -> Option<UnrollPlan> {
    let head = &function.blocks[header];
    let (continues, end) = (module.continue_target(head)?.index(), module.merge_target(head)?.index());
    let (control, blocks) = (module.loop_control(head), function.blocks.get(header..end)?);
    if control.contains(LoopControl::DontUnroll)
        || !iter_successors(module, blocks.last()?).any(|target| target == header)
    {
        return None;
    }
    let is_hinted = control.contains(LoopControl::Unroll);
    let is_requested = is_hinted && optimizer.steps.contains(Steps::UNROLL);
    let factor = optimizer.tuning.unroll_factor.map(|factor| factor as usize).filter(|&factor| is_hinted && factor > 1);
    let has_counter = head
        .phis
        .iter()
        .any(|&phi| module.phi_inputs(phi).iter().any(|input| module.is_const(module.resolve(input[0]))));
    let may_shrink = |optimizer: &Optimizer| {
        optimizer.steps.contains(Steps::UNROLL_TO_SHRINK) && has_small_trip_count(module, blocks, optimizer)
    };
    if factor.is_none() && !(has_counter && (is_requested || may_shrink(optimizer))) {
        return None;
    }

    // Each loop of a nest looks at all those within it.
    if !optimizer.fuel.try_consume(blocks.iter().map(|block| 2 + block.body.len() / 8).sum()) {
        return None;
    }
    if !optimizer.steps.contains(Steps::LEGALIZE)
        && factor.is_none()
        && blocks[1..].iter().any(|block| awaits_specialization(module, block))
    {
        return None;
    }
    let is_requested =
        is_requested && (optimizer.steps.contains(Steps::LEGALIZE) || !only_copies_loops(module, blocks, optimizer));
    let size = count_instructions(module, blocks);
    let affordable = (optimizer.growth_budget / size).min(MAX_TRIPS);
    let most = if is_requested || factor.is_some() { affordable } else { LOOP_OVERHEAD };
    // A test that ends the loop soon wins over an earlier one that ends it late or never.
    let mut limits = [FEW_TRIPS, FEW_TRIPS * FEW_TRIPS].into_iter().filter(|&limit| limit < most).chain([most]);
    let ending = limits.find_map(|limit| find_exit_test(module, blocks, header, limit, optimizer));
    let growth_in_full = |&(test, _, ref trips): &ExitTest| {
        (trips.count * size + count_instructions(module, &blocks[..=test - header])).saturating_sub(size)
    };
    let is_full =
        |ending: &ExitTest| is_requested || growth_in_full(ending) <= LOOP_OVERHEAD || Some(ending.2.count) <= factor;
    let mut plan = UnrollPlan {
        blocks: header..end,
        test: header,
        exit_condition: false,
        copies: 0,
        has_breaks: true,
        has_continues: false,
        is_exact: false,
        is_partial: false,
        growth: 0,
    };
    match ending {
        Some(ref ending @ (test, exit_condition, ref trips)) if is_full(ending) => {
            let block = &function.blocks[test];
            let is_plain = (test == header || block.merge.is_none())
                && iter_successors(module, block).nth(usize::from(!exit_condition)) == Some(end);
            let (copies, is_exact, growth) = (trips.count + 1, trips.is_exact, growth_in_full(ending));
            plan = UnrollPlan {
                test,
                exit_condition,
                copies,
                is_exact,
                growth,
                has_breaks: !is_exact || !is_plain,
                ..plan
            };
        }
        _ => {
            let copies = factor.filter(|&factor| factor <= affordable)?;
            plan = UnrollPlan { copies, is_partial: true, growth: (copies - 1) * size, ..plan };
            // If the factor divides the iterations, the loop can only end at the first of the tests.
            if let Some((test, exit_condition, _)) =
                ending.filter(|(_, _, trips)| trips.is_exact && trips.count.is_multiple_of(copies))
            {
                plan = UnrollPlan { test, exit_condition, is_exact: true, ..plan };
            }
        }
    }
    plan.find_jumps(module, blocks, continues)?;
    // Breaks and continues need constructs around the copies, which cost no more than the loop if its body runs once.
    (is_requested || factor.is_some() || !plan.has_breaks || plan.copies <= 2).then_some(plan)
}

/// Whether the block heads a hinted loop that runs up to a specialization constant. The driver will unroll the whole
/// nest once it knows that, so copying the inner loop now would only make the module larger.
fn awaits_specialization(module: &Module, block: &Block) -> bool {
    let is_special = |id| module.is_spec_const(module.resolve(id));
    let Some(branch) = CondBranch::try_new(module, block.terminator) else { return false };
    let test = module.resolve(branch.condition());
    module.loop_control(block).contains(LoopControl::Unroll)
        && module
            .ids(test)
            .any(|bound| is_special(bound) || module.op(bound) != Op::Phi && module.ids(bound).any(is_special))
}

/// Whether these blocks hold a loop that will stay one, and index nothing that constant indices would take out of
/// memory. Copies of them would take a driver several times as long to compile, and run no faster.
fn only_copies_loops(module: &Module, blocks: &[Block], optimizer: &mut Optimizer) -> bool {
    let is_unhinted =
        |block: &Block| module.is_loop(block) && !module.loop_control(block).contains(LoopControl::Unroll);
    if !blocks[1..].iter().any(is_unhinted) {
        return false;
    }
    // What unrolling leaves around breaks is a loop whose continue target nothing leads to.
    let mut entered = optimizer.table_storage.borrow::<u32>();
    blocks.iter().flat_map(|block| module.targets(block.terminator)).for_each(|label| entered.set(label, 0));
    let stays = |block: &Block| {
        is_unhinted(block) && entered.get(LoopMerge::new(module, block.merge).continue_label()).is_some()
    };
    let indexes_own_memory = |&id: &Id| {
        is_simple_access_chain(module.op(id))
            && matches!(
                module.storage_class(module.ty(id)),
                Some(StorageClass::Function | StorageClass::Private | StorageClass::UniformConstant)
            )
            && !AccessChain::new(module, id).indices().iter().all(|&index| module.is_const(module.resolve(index)))
    };
    blocks[1..].iter().any(stays) && !blocks.iter().flat_map(|block| &block.body).any(indexes_own_memory)
}

fn iter_successors(module: &Module, block: &Block) -> impl Iterator<Item = usize> {
    module.targets(block.terminator).map(|label| module.block_of(label).index())
}

fn count_instructions(module: &Module, blocks: &[Block]) -> usize {
    blocks.iter().flat_map(Block::insts).filter(|&id| module.debug_inst(id).is_none()).count()
}

/// The block whose test ends a loop, the value of its condition that does, and the trip count.
type ExitTest = (usize, bool, TripCount);

/// Finds a test that every iteration passes through, and that ends the loop within `limit` iterations.
fn find_exit_test(
    module: &Module,
    blocks: &[Block],
    header: usize,
    limit: usize,
    optimizer: &mut Optimizer,
) -> Option<ExitTest> {
    let range = header..header + blocks.len();
    // Whether another iteration can follow each block. A block that branches back within an inner loop counts as such.
    let mut can_continue = vec![false; blocks.len()];
    for (position, block) in range.clone().zip(blocks).rev() {
        can_continue[position - header] = iter_successors(module, block)
            .any(|target| range.contains(&target) && (target <= position || can_continue[target - header]));
    }
    let can_continue = |block: usize| range.contains(&block) && can_continue[block - header];
    let mut farthest = header;
    range.clone().zip(blocks).find_map(|(position, block)| {
        // An inner loop keeps its back edge, so that branch cannot be decided.
        let closes_inner = iter_successors(module, block).any(|target| header < target && target <= position);
        let is_always_run = farthest <= position
            && can_continue(position)
            && module.op(block.terminator) == Op::BranchConditional
            && !closes_inner;
        farthest = iter_successors(module, block).filter(|&target| can_continue(target)).fold(farthest, usize::max);
        let exit_condition =
            iter_successors(module, block).position(|target| !can_continue(target)).filter(|_| is_always_run)? == 0;
        let test = (CondBranch::new(module, block.terminator).condition(), exit_condition);
        let (trips, tried) = trip_count::compute_trip_count(
            module,
            &optimizer.info,
            &blocks[0],
            blocks[blocks.len() - 1].label,
            test,
            limit.min(optimizer.growth_budget),
        );
        optimizer.growth_budget = optimizer.growth_budget.saturating_sub(if trips.is_none() { tried } else { 0 });
        Some((position, exit_condition, trips?))
    })
}

/// Whether the test in the header or in the last block ends the loop within the few iterations that could shrink it.
fn has_small_trip_count(module: &Module, blocks: &[Block], optimizer: &Optimizer) -> bool {
    let (head, latch) = (&blocks[0], &blocks[blocks.len() - 1]);
    let limit = if blocks.len() > 3 || head.body.len() + latch.body.len() > LOOP_OVERHEAD { 1 } else { 3 };
    [head, latch].into_iter().any(|block| {
        let side =
            module.targets(block.terminator).position(|label| label == Merge::new(module, head.merge).merge_label());
        let test = side
            .filter(|_| module.op(block.terminator) == Op::BranchConditional)
            .map(|side| (CondBranch::new(module, block.terminator).condition(), side == 0));
        test.is_some_and(|test| {
            trip_count::compute_trip_count(module, &optimizer.info, head, latch.label, test, limit).0.is_some()
        })
    })
}

impl UnrollPlan {
    /// Looks for breaks and continues. Gives `None` if the copies could not be given a valid structure.
    fn find_jumps(&mut self, module: &Module, blocks: &[Block], continues: usize) -> Option<()> {
        let Range { start: header, end } = self.blocks;
        // The inner constructs that are open: where each ends, and whether it is a switch.
        let mut open: Vec<(usize, bool)> = Vec::new();
        for (position, block) in (header..).zip(blocks) {
            open.pop_if(|&mut (merge, _)| merge == position);
            open.extend(
                module
                    .merge_target(block)
                    .filter(|_| position > header)
                    .map(|merge| (merge.index(), module.op(block.terminator) == Op::Switch)),
            );
            let leaves = iter_successors(module, block).any(|target| target == end);
            let is_plain = open.is_empty() && (module.op(block.terminator) == Op::Branch || leaves);
            self.has_breaks |= leaves && position != self.test;
            if continues != header && !is_plain && iter_successors(module, block).any(|target| target == continues) {
                // From within a switch, no break could leave the one around the body.
                if open.iter().any(|&(_, is_switch)| is_switch) {
                    return None;
                }
                (self.has_continues, self.has_breaks) = (true, true);
            }
        }
        let forks_within = module.op(blocks[0].terminator) == Op::BranchConditional
            && iter_successors(module, &blocks[0]).all(|target| target != end && target != continues);
        (!forks_within).then_some(())
    }

    pub fn header(&self) -> BlockIx {
        BlockIx::new(self.blocks.start)
    }

    pub fn merge(&self) -> BlockIx {
        BlockIx::new(self.blocks.end)
    }
}
