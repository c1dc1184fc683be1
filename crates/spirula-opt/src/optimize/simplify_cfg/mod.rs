//! Control-flow clean-up: empty blocks, needless constructs, small and nested selections, and chains of blocks.
//!
//! Each step is one pass over a normalized function, and decides from the graph as it was before that pass, so it only
//! makes edits that cannot disturb one another. The steps repeat, under a cap, while they change anything.

mod if_convert;
mod merge_blocks;
mod merge_nested_selections;
mod nest_early_exits;
mod remove_trivial_constructs;
mod skip_empty_blocks;

use spirula_grammar::{Decoration, Op, SelectionControl};
use spirula_ir::views::Merge;
use spirula_ir::{Block, BlockIx, Cfg, Effect, Function, Id, Module};

use crate::Steps;
use crate::analysis::{ModuleInfo, speculation};
use crate::optimize::runner::{Changes, FunctionContext};
use if_convert::convert_selections;
use merge_blocks::merge_blocks;
use merge_nested_selections::merge_nested_selections;
pub use nest_early_exits::{can_nest_returns, nest_early_exits};
use remove_trivial_constructs::{has_single_target_switch, remove_trivial_constructs};
use skip_empty_blocks::skip_empty_blocks;

const MAX_REPEATS: usize = 4;

/// How much may still be run speculatively to remove one selection.
#[derive(Clone, Copy)]
struct SpeculationBudget(usize);

impl SpeculationBudget {
    fn new(control: SelectionControl) -> SpeculationBudget {
        SpeculationBudget(if control.contains(SelectionControl::Flatten) { 64 } else { 8 })
    }

    /// Takes the cost of these instructions, if they are speculatable and the budget covers them.
    fn try_consume(&mut self, module: &Module, info: &ModuleInfo, body: &[Id]) -> bool {
        body.iter().filter(|&&id| module.effect(id) != Effect::Debug).all(|&id| {
            speculation::is_safe_to_speculate(module, info, id)
                && self.0.checked_sub(speculation::estimate_cost(module, id)).map(|left| self.0 = left).is_some()
        })
    }
}

/// The hints of a selection's header; none for any other block.
fn get_selection_control(module: &Module, block: &Block) -> SelectionControl {
    Merge::try_new(module, block.merge).map_or(SelectionControl::None, Merge::selection_control)
}

/// What a block is to the constructs around it.
#[derive(Clone, Copy, Default)]
struct Role {
    /// The header whose merge block it is.
    merge_of: Option<BlockIx>,
    /// The header whose continue target it is.
    continue_of: Option<BlockIx>,
}

impl Role {
    fn is_plain(self) -> bool {
        self.merge_of.is_none() && self.continue_of.is_none()
    }
}

fn compute_roles(module: &Module, function: &Function) -> Vec<Role> {
    let mut roles = vec![Role::default(); function.blocks.len()];
    for (header, block) in function.block_indices().zip(&function.blocks).filter(|(_, block)| block.merge.is_some()) {
        module.merge_target(block).into_iter().for_each(|merge| roles[merge.index()].merge_of = Some(header));
        module.continue_target(block).into_iter().for_each(|target| roles[target.index()].continue_of = Some(header));
    }
    roles
}

/// Runs the control-flow steps. The result has only [`Changes::ENABLES_SIMPLIFICATION`], if there is more to fold.
pub fn simplify_cfg(context: &mut FunctionContext) -> Changes {
    let (steps, info) = (context.optimizer.steps, &context.optimizer.info);
    let (cleans_up, converts) = (steps.contains(Steps::CONTROL_FLOW), steps.contains(Steps::IF_CONVERT));
    let is_structured = info.is_structured;
    let merges_selections = converts && cleans_up && is_structured && !info.has_maximal_reconvergence;
    let mut changes = context.run_step("remove-trivial-phis", remove_trivial_phis);
    let mut run_cfg_step = |context: &mut FunctionContext, name, step: fn(&mut FunctionContext) -> Changes| {
        let has_changed = context.function.blocks.len() > 1 && !context.run_step(name, step).is_empty();
        if has_changed {
            changes |= context.run_step("remove-trivial-phis", remove_trivial_phis);
        }
        has_changed
    };
    for _ in 0..MAX_REPEATS {
        let removed_constructs =
            cleans_up && is_structured && run_cfg_step(context, "remove-trivial-constructs", remove_trivial_constructs);
        let removed_constructs = removed_constructs
            | (cleans_up
                && is_structured
                && has_single_target_switch(context.module, &context.function)
                && run_cfg_step(context, "nest-early-exits", nest_early_exits));
        let merged_selections = merges_selections && run_cfg_step(context, "merge-selections", merge_nested_selections);
        let converted = converts && run_cfg_step(context, "if-convert", convert_selections) || merged_selections;
        let merged_blocks = cleans_up && run_cfg_step(context, "merge-blocks", merge_blocks);
        let skipped_blocks = cleans_up && run_cfg_step(context, "skip-empty-blocks", skip_empty_blocks);
        let has_trivial_switch = || is_structured && has_single_target_switch(context.module, &context.function);
        if !(skipped_blocks || merged_blocks && (removed_constructs || converted || has_trivial_switch())) {
            break;
        }
    }
    changes & Changes::ENABLES_SIMPLIFICATION
}

/// Replaces each phi that has one input by that input.
fn remove_trivial_phis(context: &mut FunctionContext) -> Changes {
    let (module, function, ..) = context.split();
    let mut changes = Changes::empty();
    for &phi in function.blocks.iter().flat_map(|block| &block.phis) {
        if let &[[value, _]] = module.phi_inputs(phi)
            && !module.is_decorated(phi, Decoration::NonUniform)
        {
            module.replace_with_alias(phi, value);
            changes |= Changes::ALIASES | Changes::ENABLES_SIMPLIFICATION.when(module.is_const(module.resolve(value)));
        }
    }
    changes
}

/// Whether the merge block of an `if` joins nothing, so that it could be a block like any other.
fn has_single_entry(module: &Module, function: &Function, cfg: &Cfg, header: BlockIx, merge: BlockIx) -> bool {
    let mut entries = cfg.preds(merge).iter().filter(|&&pred| pred < merge);
    let is_plain = |&pred: &BlockIx| pred == header || module.op(function[pred].terminator) == Op::Branch;
    entries.next().is_none_or(is_plain) && entries.next().is_none()
}
