//! Replaces duplicate constants by their first definition. Linear in the globals.

use spirula_grammar::Op;
use spirula_ir::{Id, Module};

/// Replaces each constant and global `OpUndef` by the first that equals it.
pub fn unify_constants(module: &mut Module) {
    if !module.has_duplicate_constants() {
        return;
    }
    // These types may differ only in the ids of equal constants, and duplicate types are invalid.
    let is_distinguished_by_constants = |&&id: &&Id| {
        matches!(
            module.op(id),
            Op::TypeCooperativeMatrixKHR
                | Op::TypeCooperativeMatrixNV
                | Op::TypeVectorIdEXT
                | Op::TypeTensorARM
                | Op::TypeTensorLayoutNV
                | Op::TypeTensorViewNV
        )
    };
    let pinned: rustc_hash::FxHashSet<Id> =
        module.globals.iter().filter(is_distinguished_by_constants).flat_map(|&ty| module.ids(ty)).collect();
    let mut unified = false;
    for is_composite in [false, true] {
        for position in 0..module.globals.len() {
            let id = module.globals[position];
            let op = module.op(id);
            if !(module.is_const(id) || op == Op::Undef)
                || (op == Op::ConstantComposite) != is_composite
                || module.decorations(id).next().is_some()
            {
                continue;
            }
            let words: smallvec::SmallVec<u32, 4> = module.words(id).into();
            if let Some(first) =
                module.find_interned(op, module.ty(id), &words).filter(|&first| first != id && !pinned.contains(&id))
            {
                module.replace_with_alias(id, first);
                unified = true;
            }
        }
        if std::mem::take(&mut unified) {
            let mut globals = std::mem::take(&mut module.globals);
            module.resolve_list_aliases(&mut globals);
            module.globals = globals;
            module.retain_globals(|_, _| true);
        }
    }
}
