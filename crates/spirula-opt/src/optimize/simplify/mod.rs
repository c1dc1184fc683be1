//! The simplifier: one walk over a function that promotes locals, folds, numbers values, forwards loads and decides
//! branches.
//!
//! Blocks are visited in order, so all but back edges have been seen when a block is reached, and a block that no
//! feasible edge leads to is skipped. The contents of memory travel along the edges as a persistent array. Where edges
//! meet, the slots that differ get a phi or a new version; at a loop header, so do those that the loop writes. The cost
//! is linear in the instructions and phis, times the depth of loops.

mod branches;
mod liveness;
mod locals;
mod loops;
mod memory;
mod phis;
mod pointer_analysis;
mod refold;
mod slots;
mod state;
mod subgroups;

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op};
use spirula_ir::views::Select;
use spirula_ir::{BlockIx, Cfg, Dominators, Effect, EpochMap, Function, Id, Module, is_simple_access_chain};

use super::fold::{FoldingBuilder, IncrementalDomTree};
use crate::Steps;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};
use loops::Loops;
use pointer_analysis::PointerAnalysis;
use state::{State, States};

/// The most predecessors that a new phi can hold.
const MAX_PHI_INPUTS: usize = 32_000;
/// Phis take no [fuel](super::fuel) as long as they are in this proportion to the function.
const PHI_COST_PER_INSTRUCTION: usize = 16;

/// A function with fewer instructions gets another round for any constant phi, since that costs little.
const MIN_REFOLDED_SIZE: usize = 1000;

/// What is known of a block once the simplifier has passed it.
#[derive(Clone, Copy, Default)]
struct Exit {
    reached: bool,
    /// The only successor that it can continue to.
    only: Option<BlockIx>,
    state: State,
}

struct Simplifier<'a> {
    builder: FoldingBuilder<'a>,
    steps: Steps,
    cfg: &'a Cfg,
    loops: &'a Loops,
    analysis: PointerAnalysis,
    /// Positions in [`PointerAnalysis::pointers`].
    table: EpochMap<'a, u32>,
    states: States,
    state: State,
    exits: Vec<Exit>,
    memory: memory::MemoryState,
    phi_builder: phis::PhiBuilder,
    /// For a condition, a block that is only entered when it has the given value.
    conditions: FxHashMap<Id, (BlockIx, bool)>,
    /// The subgroup operations since the set of active invocations could last have changed.
    subgroup_operations: Vec<Id>,
    /// Whether each block is the merge block or continue target of a header that has been visited.
    reconverges: Vec<bool>,
    edges_changed: bool,
    /// Something became known too late for this pass to make use of it: a pointer, a constant, or that a copy is idle.
    needs_another_round: bool,
    /// A phi has been replaced by a constant after its users were visited.
    has_constant_phis: bool,
    /// The fuel that new phis have consumed. Past `max_phi_cost`, the simplifier stops and its edits must be rolled
    /// back.
    phi_cost: usize,
    max_phi_cost: usize,
}

/// Simplifies the function in one pass over its blocks, and resolves its pending aliases. `splittable_locals` receives
/// the local structs that stay in memory only because of a dynamic index into one of their members.
pub fn simplify_function(
    context: &mut FunctionContext,
    is_first_round: bool,
    splittable_locals: &mut Vec<Id>,
) -> Changes {
    let steps = context.optimizer.steps;
    // Promotion can need a phi for every local in every block. Where the fuel does not cover that, locals stay in
    // memory.
    let (changes, locals) = try_simplify_function(context, steps, is_first_round)
        .or_else(|| try_simplify_function(context, steps - Steps::PROMOTE, false))
        .unwrap_or((Changes::ALIASES, Vec::new()));
    *splittable_locals = locals;
    changes
}

/// Returns `None`, and changes nothing, if the new phis would need more fuel than remains.
fn try_simplify_function(
    context: &mut FunctionContext,
    mut steps: Steps,
    is_first_round: bool,
) -> Option<(Changes, Vec<Id>)> {
    let (module, function, cfg, optimizer) = context.split();
    let dominators = Dominators::new(cfg);
    let loops = Loops::new(cfg, &dominators);
    if loops.irreducible || function.block_indices().any(|block| cfg.preds(block).len() > MAX_PHI_INPUTS) {
        steps -= Steps::PROMOTE | Steps::FORWARD | Steps::BRANCHES;
    }
    let Optimizer { info, table_storage, options, tuning, fuel, .. } = optimizer;
    let mut table = table_storage.borrow::<u32>();
    let mut analysis = PointerAnalysis::new(module, function, info, &mut table);
    analysis.defers_promotion =
        is_first_round && steps.contains(Steps::PROMOTE | Steps::FORWARD) && analysis.count_copied_leaves() > 0;
    analysis.assign_slots(module, info, (steps, tuning.max_parts.unwrap_or(u32::MAX)), fuel, &dominators, &loops);
    let free_phi_cost = PHI_COST_PER_INSTRUCTION * (analysis.instructions + function.blocks.len());
    let max_phi_cost = fuel.remaining().saturating_add(free_phi_cost);
    let may_exhaust_fuel = function.blocks.len() > 1 && analysis.phis_may_cost(cfg, max_phi_cost);
    if may_exhaust_fuel && fuel.remaining() == 0 {
        return None;
    }
    let checkpoint = may_exhaust_fuel.then(|| (module.clone(), function.clone()));
    let dominator_tree = IncrementalDomTree::new(&dominators, function.blocks.len());
    let mut builder =
        FoldingBuilder::new(module, info, dominator_tree, steps, options.fast_math, analysis.instructions / 2);
    if info.is_entry_point(function.id) {
        builder.hoisting.set_shader_size(analysis.instructions - analysis.debug_instructions);
    }
    let max_phi_cost = if may_exhaust_fuel { max_phi_cost } else { usize::MAX };
    let mut simplifier = Simplifier::new(builder, steps, (cfg, &loops), (analysis, table), max_phi_cost);
    simplifier.initialize_locals(function);
    for block in function.block_indices() {
        simplifier.simplify_block(function, block);
        if simplifier.phi_cost > max_phi_cost {
            fuel.try_consume(fuel.remaining());
            (*module, *function) = checkpoint?;
            return None;
        }
    }
    fuel.try_consume(simplifier.phi_cost.saturating_sub(free_phi_cost));
    Some(simplifier.finish_function(function))
}

impl<'a> Simplifier<'a> {
    fn new(
        builder: FoldingBuilder<'a>,
        steps: Steps,
        (cfg, loops): (&'a Cfg, &'a Loops),
        (analysis, table): (PointerAnalysis, EpochMap<'a, u32>),
        max_phi_cost: usize,
    ) -> Self {
        Simplifier {
            builder,
            steps,
            cfg,
            loops,
            states: States::new(analysis.slots.len() as u32),
            state: State::default(),
            exits: vec![Exit::default(); cfg.block_count()],
            memory: Default::default(),
            phi_builder: Default::default(),
            conditions: FxHashMap::default(),
            subgroup_operations: Vec::new(),
            reconverges: vec![false; cfg.block_count()],
            edges_changed: false,
            needs_another_round: false,
            has_constant_phis: false,
            phi_cost: 0,
            max_phi_cost,
            analysis,
            table,
        }
    }

    /// Applies the deferred edits. Returns the changes and the locals that could be split.
    fn finish_function(mut self, function: &mut Function) -> (Changes, Vec<Id>) {
        self.builder.hoisting.apply_moves(function);
        let has_removed_phis = self.complete_loop_phis(function);
        let (module, analysis) = (self.builder.module, self.analysis);
        if !has_removed_phis && !self.loops.is_empty() {
            // Only the inputs on back edges can have been replaced after their phi was visited.
            function.blocks.iter().flat_map(|block| &block.phis).for_each(|&phi| module.resolve_operands(phi));
        }
        let has_new_constant_indices =
            analysis.variables.iter().any(|variable| variable.had_dynamic_chains && variable.dynamic_chains == 0);
        let needs_another_round = self.needs_another_round
            || has_new_constant_indices
            || analysis.defers_promotion
            || self.has_constant_phis
                && (analysis.instructions - analysis.debug_instructions < MIN_REFOLDED_SIZE
                    || self.builder.fast_math
                    || !self.steps.contains(Steps::FOLD | Steps::BRANCHES)
                    || refold::refold_users(module, self.builder.info, function, |block| {
                        self.exits[block.index()].reached
                    }));
        let changes = Changes::EDGES.when(self.edges_changed)
            | Changes::ALIASES.when(has_removed_phis)
            | Changes::ENABLES_SIMPLIFICATION.when(needs_another_round);
        (changes, if self.steps.contains(Steps::SPLIT) { analysis.find_splittable_locals(module) } else { Vec::new() })
    }

    fn simplify_block(&mut self, function: &mut Function, index: BlockIx) {
        self.builder.block = index;
        if !self.merge_predecessor_states(function, index) {
            return;
        }
        self.memory.start_block();
        self.track_reconvergence(function, index);
        for &id in &function[index].body {
            self.simplify_instruction(id);
        }
        if std::mem::take(&mut self.memory.removed_store) {
            self.builder.out.retain(|&id| !self.builder.module.is_removed(id));
        }
        function[index].body.clone_from(&self.builder.out);
        self.builder.out.clear();
        let only = self.fold_terminator(function, index);
        self.exits[index.index()] = Exit { reached: true, only, state: self.state };
        if self.cfg.succs(index).iter().any(|&succ| succ <= index) {
            self.builder.hoisting.latest_loop_end = Some(index);
        }
        self.states.freeze();
    }

    #[inline]
    fn simplify_instruction(&mut self, id: Id) {
        let module = &mut *self.builder.module;
        if module.is_removed(id) {
            return;
        }
        module.resolve_operands(id);
        self.builder.loc = module.loc(id);
        match (module.op(id), self.builder.info.get_effect(module, id)) {
            (Op::Load, Effect::Reads | Effect::Pinned) => self.simplify_load(id),
            (Op::Store, Effect::Writes) => self.simplify_store(id),
            (Op::CopyMemory, Effect::Writes) if pointer_analysis::is_simple_copy(module, self.builder.info, id) => {
                self.simplify_memory_copy(id)
            }
            (op, effect) if is_simple_access_chain(op) || op == Op::CopyObject && module.is_pointer(module.ty(id)) => {
                self.simplify_access_chain(id, effect)
            }
            (op, effect @ (Effect::Speculatable | Effect::Pure | Effect::Pinned)) => {
                if op == Op::Select {
                    self.use_known_condition(id, Select::CONDITION);
                }
                let value = self.builder.fold_and_insert(id, effect);
                self.replace_instruction(id, value);
            }
            (op, Effect::Reads) if subgroups::is_subgroup_operation(op) => self.simplify_subgroup_operation(id),
            (Op::Nop, _) => {}
            (Op::LifetimeStart | Op::LifetimeStop, _) => {
                let pointer = module.get_target_pointer(id);
                self.builder.out.extend(self.get_promoted_pointer(pointer).is_none().then_some(id));
            }
            (_, Effect::Debug) => self.simplify_debug_instruction(id),
            (_, effect) => self.keep_opaque_instruction(id, effect),
        }
    }

    /// Makes `value` stand for an instruction, unless it is that instruction. `NonUniform` is not lost on the way.
    #[inline]
    fn replace_instruction(&mut self, id: Id, mut value: Id) {
        if value == id {
            return;
        }
        let module = &mut *self.builder.module;
        let is_uniform =
            |module: &Module| module.is_const(value) || matches!(module.op(value), Op::Variable | Op::Undef);
        if module.has_annotations(id)
            && module.is_decorated(id, Decoration::NonUniform)
            && !module.is_decorated(value, Decoration::NonUniform)
            && !is_uniform(module)
        {
            let ty = module.ty(id);
            if module.is_handle(ty) || module.is_pointer(ty) {
                module.decorate(value, Decoration::NonUniform, &[]);
            } else {
                module.rewrite_ids(id, Op::CopyObject, &[value]);
                value = self.builder.find_or_insert_value(id, Effect::Pure);
                self.builder.out.extend((value == id).then_some(id));
            }
        }
        self.builder.module.replace_with_alias(id, value);
    }
}
