//! Inlining.
//!
//! A function with one caller is moved into it, and its own calls are then expanded in place, so a chain of them is
//! handled top-down and nothing is copied. Any other callee is expanded and optimized first, and then copied to each
//! call. A call stays if its callee is recursive or marked `DontInline`, could abort within a continue construct,
//! would lose a decoration, or would take the module past its growth or nesting limit.

mod by_value;
mod cost;
mod decorations;
mod prepare;
mod specialize;
mod splice;

use spirula_grammar::Op;
use spirula_ir::views::Call;
use spirula_ir::{Block, BlockIx, CallGraph, Cfg, Function, Id, Module};

use super::function_pipeline::optimize_function;
use super::merge_returns::merge_returns;
use super::runner::{Changes, FunctionContext, Optimizer};
use crate::Steps;
use crate::utils::{removal, repair};
pub use by_value::pass_temporaries_by_value;
use cost::InlineDecision;
use prepare::{Callee, Site};
pub use specialize::specialize_calls;
use splice::CallSite;

/// SPIR-V allows constructs to nest 1023 deep. Later steps may add a few levels.
const MAX_DEPTH: u32 = 1000;

/// The state of inlining. Each vector is indexed like the module's functions.
struct Inliner {
    decisions: Vec<InlineDecision>,
    callees: Vec<Option<Callee>>,
    /// The graph of each function that is known to be normalized.
    cfgs: Vec<Option<Cfg>>,
    /// The functions whose calls must be expanded next, including those that were to be moved but have to stay.
    worklist: Vec<usize>,
    /// How many ids the module will have after the copies that have been decided on.
    planned_id_count: usize,
}

/// Inlines as the steps ask, and removes the functions that are no longer called. Returns the index and graph of each
/// remaining function that has a body. Those are normalized, and may have pending aliases and invalid constant operands.
pub fn inline_calls(module: &mut Module, optimizer: &mut Optimizer) -> Vec<(usize, Cfg)> {
    let steps = optimizer.steps;
    let graph = CallGraph::new(module, !steps.contains(Steps::DEAD_FUNCTIONS));
    let nodes = module.functions.iter().zip(&graph.nodes);
    let decisions = nodes.map(|(function, node)| cost::decide_inlining(module, function, node, optimizer)).collect();
    let (callees, cfgs) = graph.nodes.iter().map(|_| (None, None)).unzip();
    let mut inliner = Inliner { decisions, callees, cfgs, worklist: Vec::new(), planned_id_count: module.id_count() };
    if steps.intersects(Steps::INLINE | Steps::INLINE_TO_SHRINK | Steps::INLINE_OPAQUE) {
        for &index in &graph.bottom_up {
            if inliner.decisions[index] != InlineDecision::Move {
                inliner.worklist.push(index);
            }
            while let Some(caller_index) = inliner.worklist.pop() {
                inliner.expand_function(module, optimizer, caller_index);
            }
            if inliner.decisions[index] == InlineDecision::Copy {
                inliner.optimize_callee(module, optimizer, index, graph.nodes[index].calls);
            }
        }
    }

    let cfgs: Vec<(Id, Option<Cfg>)> = module.functions.iter().map(|function| function.id).zip(inliner.cfgs).collect();
    remove_uncalled_functions(module, &graph, &inliner.decisions);
    let mut remaining = Vec::new();
    for (id, cfg) in cfgs {
        if module.function(id).is_some_and(|function| !function.blocks.is_empty()) {
            let index = module.function_index(id);
            let ((), cfg) = optimizer.edit_function(module, index, cfg, |context| {
                if steps.contains(Steps::MERGE_RETURNS) {
                    merge_returns(context);
                }
            });
            remaining.push((index, cfg));
        }
    }
    remaining
}

/// Removes the functions that `graph` does not reach, and those whose every call was inlined.
fn remove_uncalled_functions(module: &mut Module, graph: &CallGraph, decisions: &[InlineDecision]) {
    let is_inlined = |index: usize| decisions[index] != InlineDecision::Never && !graph.nodes[index].is_root;
    if (0..graph.nodes.len()).all(|index| !is_inlined(index) && graph.nodes[index].is_reached) {
        return;
    }
    let mut is_called = vec![false; graph.nodes.len()];
    let top_down = || graph.bottom_up.iter().copied().rev();
    for index in top_down().filter(|&index| !is_inlined(index)).chain(top_down().filter(|&index| is_inlined(index))) {
        if !is_inlined(index) || is_called[index] {
            let instructions = module.functions[index].blocks.iter().flat_map(|block| &block.body);
            let callees = instructions.filter_map(|&id| Call::try_new(module, id)).map(Call::callee);
            for callee in callees.filter(|&callee| module.function(callee).is_some()) {
                is_called[module.function_index(callee)] = true;
            }
        }
    }
    removal::remove_functions(module, |index| {
        graph.nodes[index].is_reached && (is_called[index] || !is_inlined(index))
    });
}

impl Inliner {
    /// Optimizes a function that has several callers, and decides whether to copy it to them.
    fn optimize_callee(&mut self, module: &mut Module, optimizer: &mut Optimizer, index: usize, call_count: usize) {
        let ((), cfg) = optimizer.edit_function(module, index, self.cfgs[index].take(), |context| {
            if !context.optimizer.steps.inlines_only_to_shrink() {
                merge_returns(context);
            }
            optimize_function(context);
        });
        self.cfgs[index] = Some(cfg);
        let function = &module.functions[index];
        if cost::try_charge_copies(module, function, call_count, optimizer) {
            self.planned_id_count +=
                call_count * function.blocks.iter().map(|block| block.body.len() + 4).sum::<usize>();
        } else {
            self.decisions[index] = InlineDecision::Never;
        }
    }

    /// Inlines the calls in the function at `index`.
    fn expand_function(&mut self, module: &mut Module, optimizer: &mut Optimizer, index: usize) {
        let is_candidate = |&id: &Id| {
            let decision =
                Call::try_new(module, id).and_then(|call| self.decisions.get(module.function_index(call.callee())));
            decision.is_some_and(|&decision| decision != InlineDecision::Never)
        };
        if !module.functions[index].blocks.iter().flat_map(|block| &block.body).any(is_candidate) {
            return;
        }
        if self.decisions[index] == InlineDecision::Never {
            // Grow the tables once, with spare capacity for what the optimizer adds.
            let id_count = self.planned_id_count.max(module.id_count()) * 4 / 3;
            module.reserve(id_count - module.id_count());
            optimizer.table_storage.reserve(id_count);
        }
        let ((), cfg) = optimizer.edit_function(module, index, self.cfgs[index].take(), |context| {
            let mut may_separate_handles = false;
            context.apply_step("inline", |context| {
                may_separate_handles = self.expand_calls(context);
                Changes::BLOCKS | Changes::DEFERRED_ALIASES
            });
            if may_separate_handles {
                context.apply_step("rematerialize-handles", |context| {
                    let (module, function, _, optimizer) = context.split();
                    module.resolve_aliases(function);
                    repair::rematerialize_handles(module, function, &mut optimizer.table_storage);
                    Changes::empty()
                });
            }
        });
        self.cfgs[index] = Some(cfg);
    }

    /// Splices in every callee that can be inlined, also for the calls that moved bodies bring. Returns whether a block
    /// with an `OpSampledImage` was split.
    fn expand_calls(&mut self, context: &mut FunctionContext) -> bool {
        let mut sites = prepare::compute_sites(context.module, &context.function);
        // For a block that was split at calls, the label of the block that has its terminator.
        let mut tail_labels: Vec<Id> = Vec::new();
        let (mut next_index, mut may_separate_handles) = (0, false);
        while next_index < context.function.blocks.len() {
            let (head, site) = (BlockIx::new(next_index), sites[next_index]);
            next_index += 1;
            let (module, function, _, optimizer) = context.split();
            let is_inlinable = |&id: &Id| self.find_callee(module, optimizer, id, site).is_some();
            if site.is_expanded || !function[head].body.iter().any(is_inlinable) {
                continue;
            }
            if module.is_loop(&function[head]) {
                module.split_block(function, head, 0);
                sites.resize(function.blocks.len(), Site { depth: site.depth + 1, ..site });
                continue;
            }
            let Block { body, merge, terminator, .. } = &mut function[head];
            let (body, merge) = (std::mem::take(body), std::mem::take(merge));
            let terminator = std::mem::replace(terminator, module.create(Op::Unreachable, Id::NONE, &[]));
            let mut tail = head;
            for id in body {
                may_separate_handles |= context.module.op(id) == Op::SampledImage;
                let Some(callee_index) = self.find_callee(context.module, context.optimizer, id, site) else {
                    context.function[tail].body.push(id);
                    continue;
                };
                let callee = self.callees[callee_index].as_ref().expect("find_callee prepares the callee");
                if callee.template.is_none() {
                    self.cfgs[callee_index] = None;
                }
                tail = splice::splice_callee(
                    context,
                    &mut sites,
                    CallSite { call: id, block: tail, site, callee_index },
                    callee,
                );
            }
            let tail = &mut context.function[tail];
            (tail.merge, tail.terminator) = (merge, terminator);
            tail_labels.resize(next_index, Id::NONE);
            tail_labels[head.index()] = tail.label;
        }
        update_phi_labels(context.module, &context.function, &tail_labels);
        may_separate_handles
    }

    /// The index of the function that `id` calls, if it is a call that can be inlined at `site`.
    #[inline]
    fn find_callee(&mut self, module: &mut Module, optimizer: &mut Optimizer, id: Id, site: Site) -> Option<usize> {
        let call = Call::try_new(module, id)?;
        let (index, params) = (module.function_index(call.callee()), &module.function(call.callee())?.params);
        if self.decisions[index] == InlineDecision::Never {
            return None;
        }
        let is_lossy =
            |(&param, &argument)| decorations::loses_memory_decorations(module, param, argument, optimizer.steps);
        let arguments_fit = params.len() == call.arguments().len()
            && !(optimizer.info.has_volatile && params.iter().zip(call.arguments()).any(is_lossy));
        let is_moved = self.decisions[index] == InlineDecision::Move;
        let callee = self.callees[index].get_or_insert_with(|| {
            let (callee, cfg) = optimizer.edit_function(module, index, self.cfgs[index].take(), |context| {
                prepare::prepare_callee(context, is_moved)
            });
            self.cfgs[index] = Some(cfg);
            callee
        });
        let fits_site = site.depth + callee.max_depth < MAX_DEPTH && !(site.in_continue && callee.may_abort);
        if arguments_fit && callee.has_single_exit && fits_site {
            return Some(index);
        }
        if is_moved {
            self.decisions[index] = InlineDecision::Never;
            self.worklist.push(index);
        }
        None
    }
}

/// Makes each phi input from a block that was split name the block that now has its terminator.
fn update_phi_labels(module: &mut Module, function: &Function, tail_labels: &[Id]) {
    for &phi in function.blocks.iter().flat_map(|block| &block.phis) {
        for index in 0..module.phi_inputs(phi).len() {
            let [_, label] = module.phi_inputs(phi)[index];
            if let Some(tail_label) = tail_labels.get(module.block_of(label).index()).and_then(|label| label.some()) {
                module.set_phi_label(phi, index, tail_label);
            }
        }
    }
}
