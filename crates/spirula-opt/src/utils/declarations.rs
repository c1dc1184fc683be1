//! Queries and edits of module-level declarations: variables, interfaces, extensions, capabilities and the version.

use spirula_grammar::{Op, StorageClass};
use spirula_ir::{Id, Module};

use crate::Options;
use crate::error::{PassError, PassResult};

/// Resolves all operand aliases, and sorts the globals so that definitions precede uses. Required after types were
/// changed in place.
pub fn finalize_globals(module: &mut Module) {
    module.resolve_all_aliases();
    module.order_globals();
}

/// Iterates over the global variables of storage class `class`.
pub fn iter_global_variables(module: &Module, class: StorageClass) -> impl Iterator<Item = Id> + '_ {
    module
        .globals
        .iter()
        .copied()
        .filter(move |&id| module.op(id) == Op::Variable && module.get_variable_storage_class(id) == class)
}

/// Replaces each variable in every entry point interface by its `successors`.
pub fn replace_in_interfaces<I: IntoIterator<Item = Id>>(module: &mut Module, successors: impl Fn(Id) -> I) {
    for entry in module.entries().map(|entry| entry.inst).collect::<Vec<Id>>() {
        let interface: Vec<Id> = module.entry_point(entry).interface.iter().flat_map(|&id| successors(id)).collect();
        module.set_interface(entry, &interface);
    }
}

/// Removes the declaration of an extension.
pub fn remove_extension(module: &mut Module, name: &str) {
    module.extensions = module.extensions.iter().copied().filter(|&id| module.string(id, 0).0 != name).collect();
}

/// Removes the declaration of a capability.
pub fn remove_capability(module: &mut Module, capability: spirula_grammar::Capability) {
    module.capabilities =
        module.capabilities.iter().copied().filter(|&id| module.words(id) != [capability.0]).collect();
}

/// Raises the module to SPIR-V 1.3, which brought subgroups and allows the Vulkan memory model.
pub fn require_spirv_1_3(module: &mut Module, options: &Options) -> PassResult {
    let needed = spirula_grammar::version(1, 3);
    module.header.version = module.header.version.max(needed);
    if options.max_version < needed {
        Err(PassError::new("the result needs SPIR-V 1.3, which the target environment lacks"))
    } else {
        Ok(())
    }
}
