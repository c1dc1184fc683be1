//! `--trim-capabilities`: removes the capabilities and extensions that nothing needs. Linear in the module.
//!
//! A capability is removed only if every reason to need it is known, from the grammar or from [`rules`]; any other is
//! kept. Where several capabilities or extensions would enable an instruction, one is enough. The result never enables
//! anything that the input did not.

mod requirements;
mod rules;

use std::collections::BTreeSet;

use spirula_grammar::{AddressingModel, Capability, Op, Requirements};
use spirula_ir::{Module, implies};

use requirements::ModuleRequirements;

use crate::error::PassResult;
use crate::utils::declarations::{remove_capability, remove_extension};

/// Extensions that have no capability, and add only what the grammar attributes to them.
const GRAMMAR_DECIDED_EXTENSIONS: &[&str] = &[
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
    "SPV_KHR_maximal_reconvergence",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_relaxed_extended_instruction",
    "SPV_KHR_subgroup_uniform_control_flow",
    "SPV_KHR_terminate_invocation",
];

pub fn trim_capabilities(module: &mut Module) -> PassResult {
    let unconditional = module.capabilities.iter().filter(|&&id| module.op(id) == Op::Capability);
    let declared: BTreeSet<Capability> = unconditional.map(|&id| module.get_declared_capability(id)).collect();
    let requirements = ModuleRequirements::collect(module);
    let retained = select_capabilities(module, &declared, &requirements);
    let enabled = compute_closure(&retained);

    let capability_rows = retained.iter().filter_map(|capability| capability.info()).map(|info| &**info);
    let rows: Vec<&Requirements> = requirements.rows.iter().copied().chain(capability_rows).collect();
    let available = compute_closure(&declared);
    let dropped = available.difference(&enabled).chain(declared.difference(&retained));
    let candidates = dropped.copied().filter_map(Capability::info).flat_map(|info| info.extensions());
    for name in candidates.chain(GRAMMAR_DECIDED_EXTENSIONS.iter().copied()) {
        if module.has_extension(name) && !is_extension_needed(module, name, &rows) {
            remove_extension(module, name);
        }
    }

    if module.addressing_model() == AddressingModel::PhysicalStorageBuffer64
        && !enabled.contains(&Capability::PhysicalStorageBufferAddresses)
    {
        let declaration = module.memory_model.iter().copied().find(|&id| module.op(id) == Op::MemoryModel);
        declaration.into_iter().for_each(|id| module.set_declared_addressing_model(id, AddressingModel::Logical));
    }
    declared.difference(&retained).for_each(|&capability| remove_capability(module, capability));
    retained.difference(&declared).for_each(|&capability| module.add_capability(capability));
    Ok(())
}

/// Returns `capabilities` together with all that they imply.
fn compute_closure(capabilities: &BTreeSet<Capability>) -> BTreeSet<Capability> {
    let (mut closure, mut worklist) = (BTreeSet::new(), Vec::from_iter(capabilities.iter().copied()));
    while let Some(capability) = worklist.pop() {
        if closure.insert(capability) {
            worklist.extend(capability.info().map_or(&[][..], |info| info.capabilities()));
        }
    }
    closure
}

/// Returns the capabilities to declare. Each is in `declared`, or implied by one that is.
fn select_capabilities(
    module: &Module,
    declared: &BTreeSet<Capability>,
    requirements: &ModuleRequirements,
) -> BTreeSet<Capability> {
    let available = compute_closure(declared);
    let is_needed = |capability: &Capability| {
        requirements.required.contains(capability) || rules::is_needed(module, requirements, *capability) != Some(false)
    };
    let mut needed: BTreeSet<Capability> = available.iter().copied().filter(is_needed).collect();
    for alternatives in &requirements.alternatives {
        let enabled = compute_closure(&needed);
        if !alternatives.iter().any(|capability| enabled.contains(capability)) {
            let find_in = |set: &BTreeSet<Capability>| alternatives.iter().find(|capability| set.contains(capability));
            needed.extend(find_in(declared).or_else(|| find_in(&available)));
        }
    }

    let mut retained: BTreeSet<Capability> = declared.intersection(&needed).copied().collect();
    for &capability in needed.difference(declared) {
        if retained.iter().any(|&other| implies(other, capability)) {
            continue;
        }
        // Only a removed capability implied it. It may be too new to be declared on its own.
        if capability.info().is_some_and(|info| is_enabled_without(module, info, "")) {
            retained.insert(capability);
        } else {
            retained.extend(declared.iter().find(|&&other| implies(other, capability)));
        }
    }
    retained
}

/// Whether the module's version, or a declared extension other than `excluded`, enables the grammar `row`.
fn is_enabled_without(module: &Module, row: &Requirements, excluded: &str) -> bool {
    row.min_version().is_some_and(|version| version <= module.header.version)
        || row.extensions().any(|name| name != excluded && module.has_extension(name))
}

fn is_extension_needed(module: &Module, name: &str, rows: &[&Requirements]) -> bool {
    let is_sole_enabler =
        |row: &&Requirements| row.extensions().any(|other| other == name) && !is_enabled_without(module, row, name);
    rows.iter().any(is_sole_enabler) || module.imports.iter().any(|&id| module.string(id, 0).0 == name)
}
