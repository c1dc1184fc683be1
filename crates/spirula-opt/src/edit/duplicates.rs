//! `--remove-duplicates`: merges equal types and constants, and removes repeated declarations and decorations.

use rustc_hash::FxHashMap;
use spirula_ir::{Id, Module};

use crate::error::PassResult;
use crate::utils::merge_types::merge_types;

pub fn remove_duplicates(module: &mut Module) -> PassResult {
    merge_types(module);
    module.order_globals();
    let lists = [&module.capabilities, &module.extensions, &module.imports, &module.annotations];
    let mut first = FxHashMap::default();
    let candidates = lists.into_iter().flatten().filter(|&&id| !module.has_result(id) || module.imports.contains(&id));
    let repeats: Vec<(Id, Id)> =
        candidates.map(|&id| (id, *first.entry((module.op(id), module.words(id))).or_insert(id))).collect();
    repeats.into_iter().for_each(|(id, first)| module.replace_with_alias(id, first));
    Ok(())
}
