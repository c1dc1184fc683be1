//! The order of the function-level steps.

use spirula_ir::Id;

use super::dce::eliminate_dead_code;
use super::escaping_pointers::rematerialize_escaping_pointers;
use super::loops::{hoist_loop_invariants, propagate_loop_constants, unroll_loops, unswitch_loops};
use super::narrow_loads::narrow_loads;
use super::null_stores::expand_null_stores;
use super::read_only_copies::forward_read_only_copies;
use super::runner::{Changes, FunctionContext};
use super::simplify::simplify_function;
use super::simplify_cfg::simplify_cfg;
use super::sink::sink_loads;
use super::sroa::split_local_structs;
use crate::Steps;
use crate::utils::{constant_offsets, debug_info, invalid_constants, repair};

/// The most rounds for one function. Each level of a loop nest whose trip count depends on promotion takes one.
const MAX_ROUNDS: usize = 12;

/// Repeats the main steps until a round enables nothing more. The function may have pending aliases on entry.
pub fn optimize_function(context: &mut FunctionContext) {
    let steps = context.optimizer.steps;
    for round in 1..=MAX_ROUNDS {
        let mut splittable_locals = Vec::new();
        let mut changes = if steps.intersects(Steps::SIMPLIFIER) {
            context.run_step("simplify", |context| simplify_function(context, round == 1, &mut splittable_locals))
        } else {
            context.run_step("resolve-aliases", |_| Changes::ALIASES)
        };
        if steps.contains(Steps::DEAD_CODE) {
            context.apply_step("dce", eliminate_dead_code);
        }
        changes |= simplify_cfg(context);
        if round == MAX_ROUNDS {
            break;
        }
        if transform_loops(context) {
            // The next round runs in any case.
            let _: Changes = simplify_cfg(context);
        } else if !changes.contains(Changes::ENABLES_SIMPLIFICATION) && !run_late_steps(context, &splittable_locals) {
            break;
        }
    }
    if context.optimizer.info.has_debug_info && steps.contains(Steps::DEAD_CODE) {
        context.apply_step("drop-debug-values", |context| {
            let (module, function, _, optimizer) = context.split();
            debug_info::drop_superseded_values(module, function, &mut optimizer.table_storage);
            Changes::empty()
        });
    }
}

/// Runs the steps that need a fully simplified function. Returns whether they enable another round.
fn run_late_steps(context: &mut FunctionContext, splittable_locals: &[Id]) -> bool {
    if !splittable_locals.is_empty()
        && !context.run_step("sroa", |context| split_local_structs(context, splittable_locals)).is_empty()
    {
        return true;
    }
    let (steps, is_structured) = (context.optimizer.steps, context.optimizer.info.is_structured);
    let mut changes = Changes::empty();
    if is_structured && steps.contains(Steps::FORWARD) && !context.function.variables.is_empty() {
        changes |= context.run_step("read-only-copies", forward_read_only_copies);
    }
    if is_structured && steps.contains(Steps::FOLD | Steps::BRANCHES) && context.function.blocks.len() > 1 {
        changes |= context.run_step("loop-constants", propagate_loop_constants);
    }
    changes.contains(Changes::ENABLES_SIMPLIFICATION)
}

/// Unrolls loops or, if there is none to unroll, unswitches them. Returns whether it did either.
fn transform_loops(context: &mut FunctionContext) -> bool {
    let (steps, tuning) = (context.optimizer.steps, context.optimizer.tuning);
    let unrolls = steps.intersects(Steps::UNROLL | Steps::UNROLL_TO_SHRINK) || tuning.unroll_factor.is_some();
    context.optimizer.info.is_structured
        && (unrolls && !context.run_step("unroll", unroll_loops).is_empty()
            || steps.contains(Steps::UNSWITCH) && !context.run_step("unswitch", unswitch_loops).is_empty())
}

/// The last steps, for an optimized function that will not be inlined anywhere. They make it valid SPIR-V again.
pub fn finalize_function(context: &mut FunctionContext) {
    let (steps, info) = (context.optimizer.steps, &context.optimizer.info);
    let (is_structured, has_handles) = (info.is_structured, info.has_handles);
    if is_structured
        && steps.contains(Steps::NULL_STORE_LOOPS)
        && !context.run_step("null-stores", expand_null_stores).is_empty()
    {
        let _: Changes = simplify_cfg(context);
    }
    if is_structured && steps.contains(Steps::LOOP_INVARIANTS) {
        context.apply_step("licm", hoist_loop_invariants);
    }
    if is_structured && steps.contains(Steps::SINK) {
        context.apply_step("sink", sink_loads);
    }
    if steps.contains(Steps::NARROW_LOADS) {
        context.apply_step("narrow-loads", narrow_loads);
    }
    if has_handles {
        context.apply_step("rematerialize-handles", |context| {
            let (module, function, _, optimizer) = context.split();
            repair::rematerialize_handles(module, function, &mut optimizer.table_storage);
            Changes::empty()
        });
    }
    if is_structured {
        context.apply_step("rematerialize-pointers", rematerialize_escaping_pointers);
    }
    if has_handles && is_structured && steps.contains(Steps::FOLD) {
        context.apply_step("constant-offsets", |context| {
            constant_offsets::convert_constant_offsets(context.module, &context.function);
            Changes::empty()
        });
    }
    context.apply_step("wrap-invalid-constants", wrap_invalid_constants);
}

/// The step that wraps each constant operand that validators reject in an `OpCopyObject`.
fn wrap_invalid_constants(context: &mut FunctionContext) -> Changes {
    let limits = context.optimizer.info.operand_limits;
    invalid_constants::wrap_invalid_constant_operands(context.module, &mut context.function, limits);
    Changes::empty()
}
