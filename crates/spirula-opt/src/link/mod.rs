//! Links modules into one, resolving imported functions and variables to the exports of the same name.
//!
//! The modules are joined section by section, equal types and constants are merged, and each import is replaced by its
//! export. It assumes only what the reader checks. It takes time linear in their size, and leaves it to its caller to
//! validate the result.

mod join;
mod symbols;
mod workgroups;

use rustc_hash::FxHashSet;
use spirula_grammar::{Capability, StorageClass};
use spirula_ir::{Id, Module, ReadError, WriteError, WriteOptions};

use crate::analysis::global_uses::find_used_variables;
use crate::utils::merge_types::merge_types;

/// How to link. The defaults are those of `spirv-link`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkOptions {
    /// Keep the exports, so that the result can be linked again.
    pub create_library: bool,
    /// Keep imports that nothing exports, rather than fail.
    pub allow_partial_linkage: bool,
    /// Let a function's import and export differ in what their pointer parameters point to. Calls get casts.
    pub allow_pointer_mismatch: bool,
    /// Accept modules of different versions, and give the result the highest.
    pub use_highest_version: bool,
}

/// Why modules could not be linked. Modules are counted from one.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum LinkError {
    #[error("there are no modules to link")]
    NoModules,
    #[error("module {0}: {1}")]
    Read(usize, ReadError),
    #[error("the modules do not fit together: {0}")]
    Join(ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("module {0} has another SPIR-V version than the first; --use-highest-version accepts that")]
    Version(usize),
    #[error("module {0} has another addressing or memory model than the first")]
    MemoryModel(usize),
    #[error("the entry point {0:?} is defined twice for one stage")]
    DuplicateEntryPoint(String),
    #[error("{0:?} is imported, but no module exports it; --allow-partial-linkage accepts that")]
    Unresolved(String),
    #[error("{0:?} is exported more than once")]
    DuplicateExport(String),
    #[error("{0:?} is imported with another type than it is exported with")]
    TypeMismatch(String),
    #[error("{0:?} is imported with other decorations than it is exported with")]
    DecorationMismatch(String),
    #[error("the specialized workgroup size of module {0} would hold for other modules too; use LocalSizeId")]
    WorkgroupSize(usize),
    #[error("module {0} is invalid: {1}")]
    InvalidInput(usize, String),
    #[error("the modules are valid, but not once they are linked: {0}")]
    InvalidResult(String),
}

/// The generator word that marks a linked module: the registered number of a linker.
const GENERATOR: u32 = 17 << 16;

/// Links `modules`, each of either byte order. The ids of the result are numbered from one.
pub fn link(modules: &[&[u32]], options: &LinkOptions) -> Result<Vec<u32>, LinkError> {
    let mut module = join::join(modules, options)?;
    let mut entries = FxHashSet::default();
    if let Some(twice) = module.entries().find(|entry| !entries.insert((entry.model, entry.name.clone()))) {
        return Err(LinkError::DuplicateEntryPoint(twice.name.into_owned()));
    }
    module.flatten_decoration_groups();
    merge_types(&mut module);
    let has_symbols = symbols::resolve(&mut module, options)?;
    module.resolve_all_aliases();
    module.order_globals();
    complete_interfaces(&mut module);
    // A module without an entry point is valid only as a library.
    if !has_symbols && !options.create_library && !module.entry_points.is_empty() {
        let mut capabilities = std::mem::take(&mut module.capabilities);
        capabilities.retain(|&id| module.get_declared_capability(id) != Capability::Linkage);
        module.capabilities = capabilities;
    }
    Ok(module.write_with(WriteOptions { compact_ids: true, ..WriteOptions::default() })?)
}

/// Adds to each entry point's interface the variables that it now reaches through other modules' functions.
fn complete_interfaces(module: &mut Module) {
    let is_listable = |id| {
        module.is_at_least(4)
            || matches!(module.get_variable_storage_class(id), StorageClass::Input | StorageClass::Output)
    };
    let lists = find_used_variables(module, is_listable);
    for (inst, used) in module.entry_points.clone().into_iter().zip(lists) {
        let mut seen = FxHashSet::default();
        let variables = module.entry_point(inst).interface.iter().copied().chain(used);
        let interface: Vec<Id> = variables.filter(|&id| seen.insert(id)).collect();
        module.set_interface(inst, &interface);
    }
}
