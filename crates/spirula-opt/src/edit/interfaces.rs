//! Trimming the interfaces of entry points.

use rustc_hash::FxHashSet;
use spirula_ir::{Id, Module};

use crate::analysis::global_uses::find_used_variables;
use crate::analysis::variables::has_implicit_effect;
use crate::error::PassResult;

pub fn remove_unused_variables(module: &mut Module) -> PassResult {
    let listed: FxHashSet<Id> = module.entries().flat_map(|entry| entry.interface).copied().collect();
    let lists = find_used_variables(module, |id| listed.contains(&id));
    for (inst, used) in module.entry_points.clone().into_iter().zip(lists) {
        // Removal from the set drops a variable that is listed twice.
        let mut used = FxHashSet::from_iter(used);
        let kept: Vec<Id> = module
            .entry_point(inst)
            .interface
            .iter()
            .copied()
            .filter(|id| used.remove(id) || has_implicit_effect(module, *id))
            .collect();
        module.set_interface(inst, &kept);
    }
    Ok(())
}
