//! The module-level stages of the optimizer, in order: constants, inlining, the remaining functions, unused globals.

use std::ops::ControlFlow;

use spirula_grammar::Capability;
use spirula_ir::{Cfg, Module};

use super::dce::eliminate_dead_globals;
use super::fold::spec_constants::fold_spec_constants;
use super::function_pipeline::{finalize_function, optimize_function};
use super::global_variables::simplify_global_variables;
use super::inline::{inline_calls, pass_temporaries_by_value, specialize_calls};
use super::module_size::{count_expandable_instructions, estimate_word_count};
use super::private_to_local::convert_privates_to_locals;
use super::runner::Optimizer;
use super::unify_constants::unify_constants;
use crate::{Context, Error, Options, StageInfo, Steps, Tuning};

pub(crate) fn optimize_module(context: &mut Context, steps: Steps) -> Result<(), Error> {
    optimize_module_with(context, steps, Tuning::default())
}

pub(crate) fn optimize_module_with(context: &mut Context, mut steps: Steps, tuning: Tuning) -> Result<(), Error> {
    if context.module.has_capability(Capability::LongCompositesINTEL) {
        // A composite may then continue in the instructions after it, which no step reads.
        steps &= Steps::DEAD_FUNCTIONS;
    }
    context.module.flatten_decoration_groups();
    if steps.contains(Steps::FOLD) {
        fold_spec_constants(context.module);
        context.report_stage(StageInfo::FOLD_SPEC_CONSTANTS)?;
    }
    if steps.contains(Steps::UNIFY_CONSTANTS) {
        unify_constants(context.module);
    }
    let options = context.options;
    if !Steps::GLOBAL.contains(steps) {
        let mut optimizer = Optimizer::new(context.module, options, (steps, tuning), context.step_observer);
        // Only a module whose uncalled functions are removed can afford versions of them.
        let specializes =
            steps.inlines_only_to_shrink() && steps.contains(Steps::DEAD_FUNCTIONS) && optimizer.info.is_structured;
        if specializes && context.module.functions.len() > 1 {
            context.module.resolve_all_aliases();
            pass_temporaries_by_value(context.module, &mut optimizer);
        }
        let mut functions = inline_calls(context.module, &mut optimizer);
        context.report_stage(StageInfo::INLINE)?;
        functions = optimize_functions(context.module, &mut optimizer, functions);
        if specializes && functions.len() > 1 && specialize_calls(context.module, &mut optimizer) {
            functions = inline_calls(context.module, &mut optimizer);
            functions = optimize_functions(context.module, &mut optimizer, functions);
        }
        for (index, cfg) in functions {
            optimizer.edit_function(context.module, index, Some(cfg), finalize_function);
        }
        context.report_stage("simplify")?;
    }
    if steps.intersects(Steps::GLOBAL) {
        eliminate_dead_globals(context.module, steps, options);
        context.report_stage("dead-globals")?;
    }
    if steps.contains(Steps::SIZE) && steps.inlines_only_to_shrink() && expand_if_smaller(context, (steps, tuning))? {
        context.report_stage("expand")?;
    }
    Ok(())
}

/// Inlines and unrolls a copy of the module as `-O` does, and keeps the copy if it is smaller. The cost model of `-Os`
/// cannot foresee what will fold. Returns whether the module was replaced.
fn expand_if_smaller(context: &mut Context, (steps, tuning): (Steps, Tuning)) -> Result<bool, Error> {
    let Some(instruction_count) = count_expandable_instructions(context.module) else { return Ok(false) };
    let mut expanded = context.module.clone();
    let options = Options { max_growth: context.options.max_growth.min(2 * instruction_count), ..*context.options };
    let mut observer = |_, _: &Module| ControlFlow::Continue(());
    optimize_module_with(
        &mut Context::new(&mut expanded, &options, &mut observer),
        steps | Steps::PERFORMANCE,
        tuning,
    )?;
    let is_smaller = estimate_word_count(&expanded) < estimate_word_count(context.module);
    if is_smaller {
        *context.module = expanded;
    }
    Ok(is_smaller)
}

/// Simplifies the global variables, and then optimizes each of `functions`, given by its index and its graph.
fn optimize_functions(
    module: &mut Module,
    optimizer: &mut Optimizer,
    functions: Vec<(usize, Cfg)>,
) -> Vec<(usize, Cfg)> {
    if optimizer.steps.contains(Steps::PRIVATES) {
        convert_privates_to_locals(module, &mut optimizer.table_storage);
    }
    if optimizer.steps.contains(Steps::DEAD_CODE | Steps::DEAD_VARIABLES) && optimizer.info.is_structured {
        simplify_global_variables(module, optimizer);
    }
    let optimize = |(index, cfg)| (index, optimizer.edit_function(module, index, Some(cfg), optimize_function).1);
    functions.into_iter().map(optimize).collect()
}
