//! Edits of global variables that several WebGPU rewrites share. Each is linear in the module.

use rustc_hash::FxHashSet;
use spirula_grammar::{BuiltIn, Decoration, Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::{Builder, Id, Module};

use crate::Options;
use crate::error::PassResult;
use crate::resources::inlining;
use crate::utils::{declarations, traversal};

/// Lists the global variables that satisfy `is_selected`.
pub fn list_variables(module: &Module, is_selected: impl Fn(Id) -> bool) -> Vec<Id> {
    module.globals.iter().copied().filter(|&id| module.op(id) == Op::Variable && is_selected(id)).collect()
}

/// Returns the type of the value that `pointer` points to.
pub fn get_pointee_type(module: &Module, pointer: Id) -> Id {
    module.pointee(module.ty(pointer))
}

pub fn get_built_in(module: &Module, id: Id) -> Option<BuiltIn> {
    module.decoration_value(id, Decoration::BuiltIn).map(BuiltIn)
}

pub fn add_variable(module: &mut Module, class: StorageClass, ty: Id) -> Id {
    let pointer_type = module.type_pointer(class, ty);
    module.add_global(Op::Variable, pointer_type, &[class.0])
}

/// Inlines the functions that take or return a pointer or handle derived from `variables`.
pub fn inline_users(module: &mut Module, options: &Options, variables: &[Id]) -> PassResult {
    let is_derived = Origins::new(module).compute_forward_slice(variables.iter().copied());
    inlining::inline_functions(module, options, |module, function| {
        traversal::iter_signature(function).any(|id| {
            is_derived[id] && (module.is_pointer(module.ty(id)) || module.is_handle(module.strip_arrays(module.ty(id))))
        })
    })
    .map(drop)
}

/// Calls `visit` on every body instruction and terminator, as [`traversal::visit_instructions`] does.
pub fn visit_module(module: &mut Module, mut visit: impl FnMut(&mut Builder, Id) -> PassResult) -> PassResult {
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, &mut visit)
    })?;
    declarations::finalize_globals(module);
    Ok(())
}

/// Inserts what `build` emits at the start of the function at `index`, if it has a body.
pub fn prepend_code(module: &mut Module, index: usize, build: impl FnOnce(&mut Builder)) {
    module.edit_function(index, |module, function| {
        let (mut body, Some(block)) = (Vec::new(), function.blocks.first_mut()) else { return };
        build(&mut Builder::at(module, &mut body, block.label));
        block.body.splice(..0, body);
    });
}

/// Lists the index of each entry point's function once, with those of `variables` that are in its interface.
pub fn list_entry_variables(module: &Module, variables: &[Id]) -> Vec<(usize, Vec<Id>)> {
    let (selected, mut visited) = (FxHashSet::from_iter(variables), FxHashSet::default());
    let entries =
        module.entries().filter(|entry| module.op(entry.function) == Op::Function && visited.insert(entry.function));
    entries
        .map(|entry| {
            let listed = entry.interface.iter().copied().filter(|id| selected.contains(id));
            (module.function_index(entry.function), listed.collect())
        })
        .collect()
}

/// Makes the inputs or outputs `variables` private, and replaces each in the interfaces by its `successors`.
pub fn make_private(module: &mut Module, variables: &[Id], successors: impl Fn(Id) -> Vec<Id>) {
    let is_derived = Origins::new(module).compute_forward_slice(variables.iter().copied());
    let is_pointer = |&id: &Id| is_derived[id] && module.op(module.ty(id)) == Op::TypePointer;
    for pointer in module.insts().filter(is_pointer).collect::<Vec<Id>>() {
        let ty = module.type_pointer(StorageClass::Private, get_pointee_type(module, pointer));
        module.set_ty(pointer, ty);
    }
    for &variable in variables {
        module.set_word(variable, 0, StorageClass::Private.0);
        module.remove_annotations(variable, |module, annotation| {
            module.as_decorate(annotation).is_some_and(|found| found.kind != Decoration::RelaxedPrecision)
        });
    }
    let (selected, lists_all_globals) = (FxHashSet::from_iter(variables), module.is_at_least(4));
    declarations::replace_in_interfaces(module, |id| match selected.contains(&id) {
        true => successors(id).into_iter().chain(lists_all_globals.then_some(id)).collect(),
        false => vec![id],
    });
    remove_interface_duplicates(module);
    declarations::finalize_globals(module);
}

pub fn remove_interface_duplicates(module: &mut Module) {
    for entry in module.entries().map(|entry| entry.inst).collect::<Vec<Id>>() {
        let (mut interface, mut visited) = (module.entry_point(entry).interface.to_vec(), FxHashSet::default());
        interface.retain(|&id| visited.insert(id));
        module.set_interface(entry, &interface);
    }
}
