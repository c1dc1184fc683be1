//! `--legalize-hlsl`: makes what HLSL front ends emit legal for Vulkan.
//!
//! The optimizer does most of the work: after inlining and promotion, each resource is an SSA value with one origin.
//! The steps here prepare what it cannot trace and repair the rest: loops that index descriptors are unrolled,
//! aggregates of resources are split or flattened, and the uses of a resource that is selected at run time move into a
//! switch. Each step first tests whether it is needed, so a module that needs none costs one run of the optimizer.

pub mod calls;
mod divergence;
pub mod forward_references;
mod heaps;
pub mod image_types;
pub mod interlocks;
mod loops;
mod packed_matrices;
pub mod pointers;
mod resource_memory;
mod resource_tags;

use spirula_grammar::{LoopControl, Op};
use spirula_ir::Module;
use spirula_ir::views::{CondBranch, CopyMemory, LoopMerge};

use spirula_reflect::HostReport;

use crate::analysis::resource_types::ResourceTypes;
use crate::error::PassResult;
use crate::resources::inlining;
use crate::rewrite::scalarize_descriptors::AggregateKinds;
use crate::rewrite::{flatten_descriptors, interpolants, scalarize_descriptors};
use crate::utils::{aborts, constant_offsets, traversal};
use crate::{Options, Steps};

/// Everything of `-O`, and promotion even where it makes phis of resources.
const STEPS: Steps = Steps::PERFORMANCE.union(Steps::LEGALIZE);
/// Below this instruction count, another optimizer run may still remove a large fraction, so it is repeated.
const SMALL_MODULE_SIZE: usize = 256;
const MAX_RUNS: usize = 4;

/// Returns the steps of the optimizer that the result has had since its last change.
pub fn legalize_hlsl(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult<Steps> {
    let resources = ResourceTypes::new(module);
    let has_interpolants = interpolants::has_invalid_interpolant(module);
    if has_interpolants {
        interpolants::load_interpolants(module)?;
    }
    if resources.has_local_resources {
        traversal::expand_memory_copies(module, |module, copy| {
            resources.points_to_local_resource(module, CopyMemory::new(module, copy).target())
        })?;
        pointers::load_atomic_images(module)?;
    }
    calls::allow_inlining(module, &resources, has_interpolants);
    inline_mismatched_calls(module, options)?;
    let is_optimized = optimize_to_fixed_point(module, options)?;
    // Unrolling may have moved a call out of its continue construct, which makes it inlinable.
    if aborts::wrap_aborts(module) | aborts::return_from_unreachable(module) || calls::has_inlinable_call(module) {
        inlining::run_optimizer(module, options, STEPS)?;
    }

    let mut changed = packed_matrices::convert_to_arrays(module);
    changed |= pointers::fix_types(module)?;
    if resources.has_local_resources && pointers::forward_copied_arrays(module)? {
        inlining::run_optimizer(module, options, STEPS)?;
    }
    loops::unroll_around_descriptors(module, options)?;
    let divergent_arrays = divergence::mark_divergent_chains(module);
    changed |= resource_tags::lower_resource_choices(module, options)?;
    if resources.has_local_resources {
        changed |= pointers::point_to_atomic_images(module)?;
    }
    changed |= divergence::legalize_marked_accesses(module, options, &divergent_arrays)?;
    changed |= image_types::propagate_image_types(module);
    changed |= scalarize_descriptors::scalarize_descriptors(
        module,
        options,
        host,
        AggregateKinds { arrays: false, composites: true },
    )?;
    changed |= flatten_descriptors::flatten_arrays(module, options)?;
    if has_interpolants {
        interpolants::fix_interpolants(module)?;
    }
    changed |= calls::replace_chain_arguments(module);
    changed |= interlocks::place_interlocks(module);
    if changed || has_interpolants {
        pointers::fix_types(module)?;
        inlining::run_optimizer(module, options, Steps::PERFORMANCE)?;
    }
    // The optimizer does this too, but `optimize_to_fixed_point` may have discarded its result.
    (0..module.functions.len()).for_each(|index| {
        module.edit_function(index, |module, function| constant_offsets::convert_constant_offsets(module, function))
    });
    forward_references::fix_opcodes(module)?;
    let resources = ResourceTypes::new(module);
    let has_debug_uses = resource_memory::remove_debug_uses(module, &resources);
    if has_debug_uses {
        inlining::run_optimizer(
            module,
            options,
            Steps::DEAD_VARIABLES | Steps::DEAD_INTERFACE | Steps::DEAD_CONSTANTS,
        )?;
    }
    resource_memory::check_variables(module, &resources)?;
    pointers::check_types(module)?;
    Ok(if is_optimized && !has_debug_uses { Steps::PERFORMANCE } else { Steps::empty() })
}

/// Makes the types of pointers match, as the optimizer assumes. That takes inlining the calls whose arguments do not.
fn inline_mismatched_calls(module: &mut Module, options: &Options) -> PassResult {
    // Each inlined argument may reach further calls, and the last run inlines all functions.
    for run in 1..=MAX_RUNS {
        let callees = calls::find_mismatched_callees(module);
        if callees.is_empty() && run > 1 {
            break;
        }
        if run == MAX_RUNS {
            inlining::run_optimizer(module, options, Steps::INLINE | Steps::LEGALIZE | Steps::DEAD_FUNCTIONS)?;
            module.resolve_all_aliases();
        } else {
            inlining::inline_functions(module, options, |_, function| callees.contains(&function.id))?;
        }
        if !pointers::fix_types(module)? && callees.is_empty() {
            break;
        }
    }
    Ok(())
}

/// Runs the optimizer, but discards a run that only reorders or slightly shrinks the module. Each run may find a little
/// more, and legalization must be idempotent. Returns whether any run was kept.
fn optimize_to_fixed_point(module: &mut Module, options: &Options) -> PassResult<bool> {
    let has_calls = calls::has_inlinable_call(module);
    let mut is_optimized = has_calls;
    if has_calls {
        inlining::run_optimizer(module, options, STEPS)?;
    }
    for run in usize::from(has_calls)..MAX_RUNS {
        if run > 0
            && traversal::iter_instructions(module)
                .filter(|&id| module.debug_inst(id).is_none())
                .nth(SMALL_MODULE_SIZE)
                .is_some()
        {
            break;
        }
        let mut simplified = module.clone();
        inlining::run_optimizer(&mut simplified, options, STEPS)?;
        if !count_instructions(&simplified).improves_on(&count_instructions(module)) {
            break;
        }
        (*module, is_optimized) = (simplified, true);
    }
    Ok(is_optimized)
}

/// The size of a module's code, and the number of each construct that legalization must remove.
#[derive(Default)]
struct InstructionCounts {
    /// All instructions in functions, except debug instructions.
    total: usize,
    global_variables: usize,
    functions: usize,
    local_variables: usize,
    /// Loops without an `Unroll` hint.
    plain_loops: usize,
    /// Loops with an `Unroll` hint.
    hinted_loops: usize,
    constant_branches: usize,
}

impl InstructionCounts {
    /// Whether there are over 1/16 fewer instructions than in `old`, or fewer of any construct.
    fn improves_on(&self, old: &Self) -> bool {
        self.total + old.total / 16 < old.total
            || self.global_variables < old.global_variables
            || self.functions < old.functions
            || self.local_variables < old.local_variables
            || self.plain_loops < old.plain_loops
            || self.hinted_loops < old.hinted_loops
            || self.constant_branches < old.constant_branches
    }
}

fn count_instructions(module: &Module) -> InstructionCounts {
    let is_variable = |&&id: &&_| module.op(id) == Op::Variable && !module.is_removed(id);
    let global_variables = module.globals.iter().filter(is_variable).count();
    let mut counts = InstructionCounts { global_variables, functions: module.functions.len(), ..Default::default() };
    for id in traversal::iter_instructions(module).filter(|&id| module.debug_inst(id).is_none()) {
        counts.total += 1;
        match module.op(id) {
            Op::Variable => counts.local_variables += 1,
            Op::LoopMerge if LoopMerge::new(module, id).control().contains(LoopControl::Unroll) => {
                counts.hinted_loops += 1
            }
            Op::LoopMerge => counts.plain_loops += 1,
            Op::BranchConditional if module.is_const(module.resolve(CondBranch::new(module, id).condition())) => {
                counts.constant_branches += 1
            }
            _ => {}
        }
    }
    counts
}
