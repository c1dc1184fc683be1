//! What fission, fusion and peeling share: loops with one exit test, and the driver that applies them to a module.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Capability, Op};
use spirula_ir::views::CondBranch;
use spirula_ir::{Block, BlockIx, Cfg, Effect, EpochMap, Function, Id, Module};

use super::exits;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};
use crate::utils::copy::{copy_blocks, get_mapped_id};
use crate::{Options, Steps, Tuning};

/// How often a step is repeated. Each round reaches one more level of a nest, or one more loop of a sequence.
const MAX_ROUNDS: usize = 4;
/// The loop controls that promise nothing about the iterations: `Unroll` and `DontUnroll`.
const UNROLL_HINTS: u32 = 0b11;

/// A loop whose only exit is a test that precedes every side effect of an iteration. Its fields are block indices.
pub struct SimpleLoop {
    /// From the header to the block with the back edge, which is the continue target. The merge block is next.
    pub blocks: Range<usize>,
    /// The only predecessor outside the loop.
    pub preheader: usize,
    pub test: usize,
    pub condition: Id,
    /// The value of `condition` that leaves the loop.
    pub exit_value: bool,
}

impl SimpleLoop {
    pub fn find(module: &Module, function: &Function, cfg: &Cfg, start: usize) -> Option<Self> {
        let header = &function.blocks[start];
        let end = module.merge_target(header).filter(|_| module.is_loop(header))?.index();
        let &[preheader, latch] = cfg.preds(BlockIx::new(start)) else { return None };
        let &[test] = cfg.preds(BlockIx::new(end)) else { return None };
        let branch = CondBranch::try_new(module, function[test].terminator)?;
        let is_straight = |index: usize| cfg.succs(BlockIx::new(index)) == [BlockIx::new(index + 1)];
        let stays_inside = |index: usize| {
            let successors = cfg.succs(BlockIx::new(index));
            !successors.is_empty() && successors.iter().all(|next| (start..=end).contains(&next.index()))
        };
        let is_simple = module.continue_target(header) == Some(latch)
            && latch.index() + 1 == end
            && (start..latch.index()).contains(&test.index())
            && module.loop_control(header).0 & !UNROLL_HINTS == 0
            && (test.index() == start || function[test].merge.is_none())
            && branch.true_label() != branch.false_label()
            && (start..test.index()).all(is_straight)
            && (start..end).all(stays_inside)
            && (function.blocks[start..=test.index()].iter().flat_map(|block| &block.body))
                .all(|&id| is_pure(module, id) || module.op(id) == Op::Load && module.is_plain_access(id));
        is_simple.then(|| Self {
            blocks: start..end,
            preheader: preheader.index(),
            test: test.index(),
            condition: branch.condition(),
            exit_value: branch.true_label() == function.blocks[end].label,
        })
    }

    pub fn get_header<'f>(&self, function: &'f Function) -> &'f Block {
        &function.blocks[self.blocks.start]
    }

    pub fn get_latch_label(&self, function: &Function) -> Id {
        function.blocks[self.blocks.end - 1].label
    }

    pub fn list_instructions(&self, function: &Function) -> Vec<Id> {
        function.blocks[self.blocks.clone()].iter().flat_map(Block::insts).collect()
    }

    /// Inserts a copy of the loop before it, and returns the index of the copy's header. `map` gains each result. The
    /// original's phis start from the copy's last values if `is_continued`, and otherwise from their own first values.
    pub fn insert_copy(
        &self,
        module: &mut Module,
        function: &mut Function,
        map: &mut EpochMap<Id>,
        is_continued: bool,
    ) -> usize {
        let blocks = function.blocks[self.blocks.clone()].to_vec();
        let (header, entry) = (&blocks[0], function.blocks[self.preheader].label);
        let between = module.add_block(function);
        module.set_branch(&mut function[between], header.label);
        map.clear();
        map.set(function.blocks[self.blocks.end].label, function[between].label);
        let phis: Vec<Id> = header.phis.iter().map(|&phi| module.duplicate(phi)).collect();
        header.phis.iter().zip(&phis).for_each(|(&phi, &copy)| map.set(phi, copy));
        let mut copies = copy_blocks(module, &blocks, map, |_, _| None);
        let latch = self.get_latch_label(function);
        for (&phi, &copy) in header.phis.iter().zip(&phis) {
            module.map_ids(copy, |module, operand| get_mapped_id(module, operand, map));
            let first = if is_continued { copy } else { module.phi_input(phi, entry) };
            module.rewrite_ids(phi, Op::Phi, &[first, function[between].label, module.phi_input(phi, latch), latch]);
        }
        copies[0].phis = phis;
        module.retarget(function.blocks[self.preheader].terminator, header.label, copies[0].label);
        let start = function.blocks.len();
        copies.into_iter().for_each(|block| _ = module.push_block(function, block));
        start
    }
}

pub fn is_pure(module: &Module, id: Id) -> bool {
    matches!(module.effect(id), Effect::Speculatable | Effect::Pure | Effect::Debug)
}

/// Calls `transform` on the simple loops of a function, outermost first. It returns the index of the first block that
/// it has left unchanged, or `None` if it did nothing.
pub fn transform_simple_loops(
    context: &mut FunctionContext,
    mut transform: impl FnMut(&mut Module, &mut Function, &Cfg, &mut Optimizer, SimpleLoop) -> Option<usize>,
) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let (mut position, mut changes) = (0, Changes::empty());
    while position < cfg.block_count() {
        let next = SimpleLoop::find(module, function, cfg, position)
            .filter(|found| optimizer.fuel.try_consume_for_copies(module, &function.blocks[found.blocks.clone()], 1))
            .and_then(|found| transform(module, function, cfg, optimizer, found));
        changes |= (Changes::BLOCKS | Changes::ALIASES).when(next.is_some());
        position = next.unwrap_or(position + 1);
    }
    changes
}

/// Runs `step` on every function. Returns whether it changed any; if not, the module is exactly as it was.
pub fn apply_loop_step(
    module: &mut Module,
    options: &Options,
    name: &'static str,
    step: impl Fn(&mut FunctionContext) -> Changes,
) -> bool {
    let mut edited = module.clone();
    let mut optimizer = Optimizer::new(module, options, (Steps::empty(), Tuning::default()), None);
    let info = &optimizer.info;
    if !info.is_structured
        || info.has_volatile
        || info.has_unknown_decorations
        || module.has_capability(Capability::LongCompositesINTEL)
    {
        return false;
    }
    let mut is_changed = false;
    for index in (0..module.functions.len()).filter(|&index| module.functions[index].blocks.len() > 1) {
        optimizer.edit_function(&mut edited, index, None, |context| {
            context.apply_step("insert-preheaders", insert_preheaders);
            is_changed |= (0..MAX_ROUNDS).take_while(|_| !context.run_step(name, &step).is_empty()).count() > 0;
        });
    }
    if is_changed {
        *module = edited;
    }
    is_changed
}

/// Gives each loop a new block as its only entry, so that no header is the merge block of another construct.
fn insert_preheaders(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, _) = context.split();
    let mut preheaders = FxHashMap::default();
    for index in function.block_indices() {
        let latch = cfg.preds(index).last().filter(|&&latch| latch >= index && module.is_loop(&function[index]));
        let Some(latch) = latch.map(|&latch| function[latch].label) else { continue };
        let (mut preheader, first_values) = exits::create_preheader(module, &function[index], latch, false);
        preheader.label = module.create(Op::Label, Id::NONE, &[]);
        for (&phi, first) in function[index].phis.iter().zip(first_values) {
            module.rewrite_ids(phi, Op::Phi, &[first, preheader.label, module.phi_input(phi, latch), latch]);
        }
        preheaders.insert(function[index].label, (index, preheader.label));
        module.push_block(function, preheader);
    }
    for (index, block) in function.block_indices().zip(&function.blocks).take(cfg.block_count()) {
        for id in block.merge.some().into_iter().chain([block.terminator]) {
            module.map_ids(id, |_, label| preheaders.get(&label).filter(|it| index < it.0).map_or(label, |it| it.1));
        }
    }
    Changes::BLOCKS
}

/// For each value, the range of the indices of the blocks that use it.
pub struct UseRanges(FxHashMap<Id, Range<usize>>);

impl UseRanges {
    pub fn new(module: &Module, function: &Function) -> Self {
        let mut ranges: FxHashMap<Id, Range<usize>> = FxHashMap::default();
        for (index, block) in function.blocks.iter().enumerate() {
            for value in block.insts().flat_map(|id| module.ids(id)) {
                ranges.entry(value).or_insert(index..index).end = index + 1;
            }
        }
        Self(ranges)
    }

    pub fn is_used_outside(&self, value: Id, blocks: &Range<usize>) -> bool {
        self.0.get(&value).is_some_and(|uses| uses.start < blocks.start || uses.end > blocks.end)
    }
}

/// Estimates the most values that are live at once in a loop with these `instructions`, in order.
pub fn estimate_register_pressure(module: &Module, instructions: &[Id]) -> usize {
    let code = || instructions.iter().copied().filter(|&id| module.effect(id) != Effect::Debug);
    let is_value = |&id: &Id| {
        module.ty(id).is_some() && !module.is_const(id) && !matches!(module.op(id), Op::Variable | Op::Undef)
    };
    let defined: FxHashSet<Id> = code().collect();
    // Invariants and the operands of phis are live on the back edge.
    let is_carried = |user: Id, operand: Id| module.op(user) == Op::Phi || !defined.contains(&operand);
    let carried = code().flat_map(|user| module.ids(user).filter(move |&operand| is_carried(user, operand)));
    let mut live: FxHashSet<Id> = carried.filter(is_value).collect();
    code().rev().fold(live.len(), |pressure, id| {
        live.remove(&id);
        live.extend(module.ids(id).filter(|operand| module.op(id) != Op::Phi && is_value(operand)));
        pressure.max(live.len())
    })
}
