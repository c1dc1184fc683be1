//! Repairs the pointers that HLSL front ends leave illegal: `--fix-storage-class`, atomics on images in locals, and
//! local copies of descriptor arrays. Each step is linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::views::{Select, Store};
use spirula_ir::{Builder, Cfg, Dominators, Effect, Function, Id, Module, is_simple_access_chain};

use crate::analysis::resource_types::ResourceTypes;
use crate::error::{PassError, PassResult};
use crate::resources::relocate;
use crate::utils::{traversal, types, values};

/// Returns the type that the operands of the pointer `id` imply, if it differs from the declared type.
#[inline]
fn infer_pointer_type(module: &mut Module, id: Id) -> Option<Id> {
    let ty = match module.op(id) {
        op if is_simple_access_chain(op) || op == Op::CopyObject => types::infer_result_type(module, id)?,
        Op::Phi => module.ty(module.get_phi_value(id, 0)),
        Op::Select => module.ty(Select::new(module, id).true_value()),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
            let (class, old) = (module.storage_class(module.ty(module.get_source_operand(id)))?, module.ty(id));
            let pointee = module.pointee(old).some().filter(|_| module.storage_class(old) != Some(class))?;
            module.type_pointer(class, pointee)
        }
        _ => return None,
    };
    (ty != module.ty(id) && module.op(ty) == Op::TypePointer && module.op(module.ty(id)) == Op::TypePointer)
        .then_some(ty)
}

/// Returns the pointee type of a load or store, if that is an aggregate and differs from the type of the value.
#[inline]
fn find_mismatched_pointee(module: &Module, id: Id) -> Option<Id> {
    let moved = match module.op(id) {
        Op::Load => module.ty(id),
        Op::Store => module.ty(Store::new(module, id).value()),
        _ => return None,
    };
    let stored = module.pointee(module.ty(module.get_source_operand(id)));
    // Arrays of images that differ in format have no conversion; `image_types` retypes their loads.
    let is_retyped = || {
        let element = module.strip_arrays(stored);
        module.is_handle(element) && element != module.strip_arrays(moved)
    };
    (moved != stored && matches!(module.op(stored), Op::TypeStruct | Op::TypeArray) && !is_retyped()).then_some(stored)
}

/// Gives each derived pointer the storage class and type of its base. An aggregate that is then loaded or stored as a
/// type with another layout is converted. Returns whether anything changed.
pub fn fix_types(module: &mut Module) -> PassResult<bool> {
    let mut changed = false;
    traversal::try_edit_functions(module, |module, function| {
        let mut has_mismatch = false;
        for block in &function.blocks {
            for &id in block.phis.iter().chain(&block.body) {
                if let Some(ty) = infer_pointer_type(module, id) {
                    module.set_ty(id, ty);
                    changed = true;
                }
                has_mismatch |= find_mismatched_pointee(module, id).is_some();
            }
        }
        changed |= has_mismatch;
        if has_mismatch { traversal::visit_instructions(module, function, convert_access) } else { Ok(()) }
    })?;
    Ok(changed)
}

fn convert_access(builder: &mut Builder, id: Id) -> PassResult {
    let Some(stored) = find_mismatched_pointee(builder.module, id) else { return Ok(()) };
    if builder.module.op(id) == Op::Store {
        let value = convert_value(builder, Store::new(builder.module, id).value(), stored, id, 0)?;
        builder.module.set_arg(id, Store::VALUE, value);
    } else {
        let load = builder.module.duplicate(id);
        builder.module.set_ty(load, stored);
        builder.out.push(load);
        let value = convert_value(builder, load, builder.module.ty(id), id, 0)?;
        builder.module.replace_with_alias(id, value);
    }
    Ok(())
}

/// Converts `value` element by element to `ty`, which must have the same shape. Errors are reported at `access`.
fn convert_value(builder: &mut Builder, value: Id, ty: Id, access: Id, depth: usize) -> PassResult<Id> {
    let (module, old) = (&*builder.module, builder.module.ty(value));
    if old == ty {
        return Ok(value);
    }
    // DXC types some integer matrices, which are arrays of vectors, with the wrong signedness.
    let get_integer_shape = |ty| {
        let is_integer =
            module.op(if module.op(ty) == Op::TypeVector { module.scalar_type(ty) } else { ty }) == Op::TypeInt;
        is_integer.then(|| (module.scalar_width(ty), module.lanes(ty)))
    };
    if get_integer_shape(ty).is_some() && get_integer_shape(ty) == get_integer_shape(old) {
        return Ok(builder.op(Op::Bitcast, ty, &[value]));
    }
    let is_sequence = |ty| matches!(module.op(ty), Op::TypeArray | Op::TypeMatrix);
    let is_struct = |ty| module.op(ty) == Op::TypeStruct;
    let is_same_kind = is_sequence(old) && is_sequence(ty) || is_struct(old) && is_struct(ty);
    if !is_same_kind || module.element_count(old) != module.element_count(ty) {
        return Err(PassError::at(
            module,
            access,
            format!(
                "accesses a value as the types {} and {}, which differ in more than layout",
                module.describe(old),
                module.describe(ty)
            ),
        ));
    }
    let element = module.strip_arrays(ty);
    if module.is_at_least(4) && (is_struct(element) || element == module.strip_arrays(old)) {
        return Ok(builder.op(Op::CopyLogical, ty, &[value]));
    }
    values::build_composite(builder, ty, depth, |builder, position, part| {
        let value = builder.extract(value, &[position]);
        convert_value(builder, value, part, access, depth + 1)
    })
}

/// Refuses a module in which a load, a store or a call still disagrees with the type of its pointer or parameter.
pub fn check_types(module: &Module) -> PassResult {
    let differs = |pointer, ty| module.pointee(module.ty(pointer)).some().is_some_and(|pointee| pointee != ty);
    let is_mismatched = |&id: &Id| match module.op(id) {
        Op::Load => differs(module.get_source_operand(id), module.ty(id)),
        Op::Store => differs(module.get_source_operand(id), module.ty(Store::new(module, id).value())),
        _ => module.call(id).is_some_and(|(callee, arguments)| {
            let parameter_types = module.get_parameter_types(callee);
            arguments.iter().zip(parameter_types).any(|(&argument, &ty)| module.ty(argument) != ty)
        }),
    };
    traversal::iter_instructions(module).find(is_mismatched).map_or(Ok(()), |id| {
        Err(PassError::at(module, id, "has a value whose type differs from that of its pointer or parameter"))
    })
}

/// Replaces the image operand of each texel pointer by the result of `edit`, if `is_selected` accepts its type. Returns
/// whether there were any.
fn edit_texel_pointers(
    module: &mut Module,
    is_selected: impl Fn(&Module, Id) -> bool,
    mut edit: impl FnMut(&mut Builder, Id) -> PassResult<Id>,
) -> PassResult<bool> {
    let is_selected = |module: &Module, id| {
        module.op(id) == Op::ImageTexelPointer && is_selected(module, module.ty(module.get_source_operand(id)))
    };
    if !traversal::iter_instructions(module).any(|id| is_selected(module, id)) {
        return Ok(false);
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            if is_selected(builder.module, id) {
                let image = edit(builder, id)?;
                builder.module.set_source_operand(id, image);
            }
            Ok(())
        })
    })?;
    Ok(true)
}

/// Makes texel pointers take the image itself in place of a pointer to a local, which can then be promoted.
/// [`point_to_atomic_images`] must follow.
pub fn load_atomic_images(module: &mut Module) -> PassResult {
    let is_local =
        |module: &Module, ty| matches!(module.storage_class(ty), Some(StorageClass::Function | StorageClass::Private));
    edit_texel_pointers(module, is_local, |builder, id| Ok(builder.load(builder.module.get_source_operand(id))))
        .map(drop)
}

/// Gives each texel pointer that takes an image the pointer which that was loaded from. Returns whether there were any.
pub fn point_to_atomic_images(module: &mut Module) -> PassResult<bool> {
    let origins = Origins::new(module);
    let non_uniform = origins.non_uniform(module);
    edit_texel_pointers(module, Module::is_handle, |builder, id| {
        let (module, image) = (&*builder.module, builder.module.get_source_operand(id));
        let access_path = origins.get_access_path(module, image);
        if !module.is_pointer(module.ty(access_path.root)) {
            return Err(PassError::at(module, id, "takes an image that is never assigned, or comes from no binding"));
        }
        Ok(relocate::build_pointer(builder, access_path.root, &access_path.path, non_uniform[image]))
    })
}

/// Replaces each local that only ever holds one copy of an array or struct of descriptors by a pointer to that.
/// Returns whether there were any.
pub fn forward_copied_arrays(module: &mut Module) -> PassResult<bool> {
    let (resources, origins, mut changed) = (ResourceTypes::new(module), Origins::new(module), false);
    traversal::try_edit_functions(module, |module, function| {
        let stores = find_single_stores(module, function, &resources, &origins);
        if stores.is_empty() {
            return Ok(());
        }
        changed = true;
        traversal::visit_instructions(module, function, |builder, id| {
            let module = &*builder.module;
            if let Some(&variable) = stores.get(&id) {
                let access_path = origins.get_access_path(module, Store::new(module, id).value());
                let is_non_uniform = access_path.path.iter().any(|index| {
                    matches!(index, spirula_ir::origin::Index::Value(id) if module.is_decorated(*id, spirula_grammar::Decoration::NonUniform))
                });
                let pointer = relocate::build_pointer(builder, access_path.root, &access_path.path, is_non_uniform);
                builder.module.replace_with_alias(variable, pointer);
                builder.module.remove(id);
            }
            Ok(())
        })?;
        module.resolve_aliases(function);
        Ok(())
    })?;
    fix_types(module)?;
    Ok(changed)
}

/// Maps each store of a descriptor that is the only write to a local, and dominates all its reads, to that local.
/// Removes the debug instructions on those locals.
fn find_single_stores(
    module: &mut Module,
    function: &Function,
    resources: &ResourceTypes,
    origins: &Origins,
) -> FxHashMap<Id, Id> {
    let locals = function.variables.iter().filter(|&&id| resources.points_to_local_resource(module, id));
    let mut first_stores: FxHashMap<Id, Option<_>> = locals.map(|&id| (id, None)).collect();
    if first_stores.is_empty() {
        return FxHashMap::default();
    }
    let (dominators, mut debug_uses) = (Dominators::new(&Cfg::new(module, function)), Vec::new());
    for (block, id) in function.block_indices().flat_map(|block| function[block].insts().map(move |id| (block, id))) {
        for operand in module.ids(id).filter(|&operand| module.is_pointer(module.ty(operand))) {
            let Some(variable) = origins.variable(operand) else { continue };
            let is_descriptor = || {
                let root = origins.get_access_path(module, Store::new(module, id).value()).root;
                module.storage_class(module.ty(root)) == Some(StorageClass::UniformConstant)
            };
            match first_stores.get_mut(&variable) {
                None => {}
                Some(_) if module.effect(id) == Effect::Debug => debug_uses.push((variable, id)),
                Some(first @ None) if module.op(id) == Op::Store && operand == variable && is_descriptor() => {
                    *first = Some((block, id));
                }
                Some(Some((store_block, _)))
                    if module.derivation(id).is_some() && dominators.dominates(*store_block, block) => {}
                Some(_) => _ = first_stores.remove(&variable),
            }
        }
    }
    debug_uses
        .into_iter()
        .filter(|debug_use| first_stores.get(&debug_use.0).is_some_and(Option::is_some))
        .for_each(|debug_use| module.remove(debug_use.1));
    first_stores.into_iter().filter_map(|(variable, first)| Some((first?.1, variable))).collect()
}
