//! Inspecting, rebuilding and removing the types of resources.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::views::{AccessChain, ArrayType, Extract, FunctionHeader};
use spirula_ir::{Function, Id, IdMap, Module, is_simple_access_chain};

/// Returns `ty` without its pointer and array types.
pub fn get_innermost_type(module: &Module, ty: Id) -> Id {
    module.strip_arrays(module.pointee(ty).some().unwrap_or(ty))
}

/// Marks each type that satisfies `test`, and each array of one, in a single pass over the globals.
pub fn find_types_and_arrays(module: &Module, test: impl Fn(Id) -> bool) -> IdMap<bool> {
    let mut found: IdMap<bool> = IdMap::default();
    for &id in &module.globals {
        let is_array = matches!(module.op(id), Op::TypeArray | Op::TypeRuntimeArray);
        found[id] = if is_array { found[module.element_type(id, 0)] } else { test(id) };
    }
    found
}

/// Returns the type that has the pointer and array types of `ty` around `element`.
pub fn replace_innermost_type(module: &mut Module, ty: Id, element: Id) -> Id {
    let arrays: Vec<Id> = module.iter_array_types(module.pointee(ty).some().unwrap_or(ty)).collect();
    let inner = arrays.into_iter().rev().fold(element, |inner, array| {
        module.intern(module.op(array), Id::NONE, &[&[inner.0], module.words_from(array, ArrayType::LENGTH)].concat())
    });
    module.storage_class(ty).map_or(inner, |class| module.type_pointer(class, inner))
}

/// Infers the result type of an access chain, load, copy, extract or `OpImage` from its operand.
pub fn infer_result_type(module: &mut Module, id: Id) -> Option<Id> {
    let from = module.ty(module.get_source_operand(id));
    match module.op(id) {
        op if is_simple_access_chain(op) => {
            let pointee = module.pointee_at(from, AccessChain::new(module, id).indices()).some()?;
            let (class, old) = (module.storage_class(from)?, module.ty(id));
            let is_unchanged = module.pointee(old) == pointee && module.storage_class(old) == Some(class);
            Some(if is_unchanged { old } else { module.type_pointer(class, pointee) })
        }
        Op::CompositeExtract => module.type_at(from, Extract::new(module, id).path()).some(),
        Op::Load => module.pointee(from).some(),
        Op::CopyObject => from.some(),
        Op::Image => module.image_within(from).some(),
        _ => None,
    }
}

/// Adds the parameters that a function's type declares but the function lacks, which validators accept.
pub fn add_missing_parameters(module: &mut Module) {
    for index in 0..module.functions.len() {
        let function = &module.functions[index];
        if module.op(FunctionHeader::new(module, function.id).function_type()) != Op::TypeFunction {
            continue;
        }
        for ty in module.get_parameter_types(function.id).get(function.params.len()..).unwrap_or_default().to_vec() {
            let param = module.create(Op::FunctionParameter, ty, &[]);
            module.functions[index].params.push(param);
        }
    }
}

/// Sets the type of `function` from its current parameters.
pub fn update_function_type(module: &mut Module, function: &Function) {
    let params: Vec<Id> = function.params.iter().map(|&param| module.ty(param)).collect();
    if module.get_parameter_types(function.id) != params {
        let ty = module.type_function(module.ty(function.id), &params);
        module.set_arg(function.id, FunctionHeader::FUNCTION_TYPE, ty);
    }
}

/// Removes the unused pointer, array and function types that satisfy `is_obsolete` or depend on a type that does.
pub fn remove_unused_types(module: &mut Module, is_obsolete: impl Fn(&Module, Id) -> bool) {
    let (mut is_candidate, mut is_used) = (IdMap::<bool>::default(), IdMap::<bool>::default());
    let is_wrapper = |op| matches!(op, Op::TypePointer | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeFunction);
    for &id in &module.globals {
        let depends_on_obsolete = || module.ids(id).any(|part| is_candidate[part] || is_obsolete(module, part));
        is_candidate[id] = is_wrapper(module.op(id)) && (is_obsolete(module, id) || depends_on_obsolete());
    }
    for id in module.insts().filter(|&id| !is_candidate[id] && module.annotation_target(id).is_none()) {
        module.ids(id).chain([module.ty(id)]).for_each(|used| is_used[used] = true);
    }
    for position in (0..module.globals.len()).rev() {
        match module.globals[position] {
            id if is_candidate[id] && is_used[id] => module.ids(id).for_each(|used| is_used[used] = true),
            id if is_candidate[id] => module.remove(id),
            _ => {}
        }
    }
    module.retain_globals(|module, id| !module.is_removed(id));
}

/// Merges the equal image types that satisfy `is_selected`, and the types built on them. Structs and decorated types
/// stay apart.
pub fn merge_image_types(module: &mut Module, is_selected: impl Fn(&Module, Id) -> bool) {
    let (mut representatives, mut affected) = (FxHashMap::default(), FxHashSet::default());
    for ty in module.globals.clone() {
        let op = module.op(ty);
        let is_wrapper = matches!(
            op,
            Op::TypePointer | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeFunction | Op::TypeSampledImage
        );
        if is_selected(module, ty) || is_wrapper && module.ids(ty).any(|part| affected.contains(&part)) {
            affected.insert(ty);
            module.resolve_operands(ty);
            if matches!(op, Op::TypeImage | Op::TypeSampledImage | Op::TypeFunction)
                || module.decorations(ty).next().is_none()
            {
                match representatives.entry((op, module.words(ty).to_vec())) {
                    Entry::Occupied(first) => module.replace_with_alias(ty, *first.get()),
                    Entry::Vacant(first) => _ = first.insert(ty),
                }
            }
        }
    }
}
