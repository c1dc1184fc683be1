//! `--resolve-binding-conflicts`: moves each sampler that shares a binding with another resource to the next one.
//!
//! A binding number only increases, and by no more than the preceding bindings require. Variables that alias one
//! descriptor move together. The numbers apply to the whole module, since its entry points may share a set layout.

use rustc_hash::FxHashSet;
use spirula_ir::Module;

use spirula_reflect::{BindingChange, Descriptor, DescriptorType, HostReport};

use crate::error::{PassError, PassResult};
use crate::resources::bindings;
use crate::resources::bindings::BindingAssignment;

/// Increases binding numbers until no assignments overlap.
fn shift_overlapping_bindings(assignments: &mut [BindingAssignment]) -> PassResult {
    assignments.sort_unstable();
    for set in assignments.chunk_by_mut(|a, b| a.set == b.set) {
        let mut next_free = 0;
        for aliases in set.chunk_by_mut(|a, b| (a.binding, a.rank) == (b.binding, b.rank)) {
            let BindingAssignment { set, binding, .. } = aliases[aliases.len() - 1];
            let first = u64::from(binding).max(next_free);
            next_free = first + 1;
            if next_free > 1 << 32 {
                return Err(PassError::new(format!("there are no binding numbers left after {set}:{binding}")));
            }
            aliases.iter_mut().for_each(|assignment| assignment.binding = first as u32);
        }
    }
    Ok(())
}

/// Sets the binding of the assignment's variable. Returns the change for the host report, even if the number is the
/// same.
fn apply_assignment(module: &mut Module, assignment: &BindingAssignment) -> Option<BindingChange> {
    let before = Descriptor::of(module, assignment.variable);
    bindings::set_binding(module, assignment.variable, assignment.binding);
    BindingChange::from_variable(module, before, assignment.variable)
}

pub fn resolve_conflicts(module: &mut Module, host: &mut HostReport) -> PassResult {
    module.resolve_all_aliases();
    let mut assignments = bindings::list_assignments(module);
    let is_sampler = |id| Descriptor::of(module, id).is_some_and(|found| found.kind == DescriptorType::Sampler);
    let others = assignments.iter().filter(|assignment| !is_sampler(assignment.variable));
    let taken: FxHashSet<(u32, u32)> = others.map(|assignment| (assignment.set, assignment.binding)).collect();
    for assignment in &mut assignments {
        assignment.rank =
            (is_sampler(assignment.variable) && taken.contains(&(assignment.set, assignment.binding))).into();
    }
    shift_overlapping_bindings(&mut assignments)?;
    host.record(assignments.iter().filter_map(|assignment| apply_assignment(module, assignment)));
    Ok(())
}
