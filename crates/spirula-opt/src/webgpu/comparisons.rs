//! `--separate-depth-comparisons`: duplicates each image and sampler that is used with and without a depth comparison.
//!
//! WGSL has distinct types for the two uses. The duplicate serves the comparisons, and has the same binding until
//! `--assign-webgpu-bindings` moves it. Linear in the module.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Decoration, Op};
use spirula_ir::origin::Origins;
use spirula_ir::views::SampledImage;
use spirula_ir::{Builder, Id, Module};

use super::variables;
use crate::Options;
use crate::error::{PassError, PassResult};
use crate::utils::types::get_innermost_type;
use crate::utils::{declarations, traversal, values};

/// Returns the image and the sampler that `handle` pairs, or else `handle` alone.
fn get_paired_handles(module: &Module, mut handle: Id) -> Vec<Id> {
    while module.op(handle) == Op::CopyObject {
        handle = module.get_source_operand(handle);
    }
    SampledImage::try_new(module, handle).map_or(vec![handle], |pair| vec![pair.image(), pair.sampler()])
}

/// Returns the variables that image instructions use with a depth comparison, or those that they use without one.
pub fn find_used_variables(module: &Module, origins: &Origins, with_comparison: bool) -> FxHashSet<Id> {
    let accesses = traversal::iter_instructions(module).filter_map(|id| module.image_inst(id));
    let matching = accesses.filter(|access| access.dref().is_some() == with_comparison);
    let handles = matching.flat_map(|access| get_paired_handles(module, access.image()));
    handles.map(|handle| origins.get_access_path(module, handle).root).collect()
}

pub fn separate_comparisons(module: &mut Module, options: &Options) -> PassResult {
    if !traversal::iter_instructions(module)
        .any(|id| module.image_inst(id).is_some_and(|access| access.dref().is_some()))
    {
        return Ok(());
    }
    let handles = variables::list_variables(module, |id| module.is_handle(get_innermost_type(module, module.ty(id))));
    variables::inline_users(module, options, &handles)?;
    let origins = Origins::new(module);
    let [compared, sampled] =
        [true, false].map(|with_comparison| find_used_variables(module, &origins, with_comparison));
    let mut duplicates = FxHashMap::default();
    for variable in handles.into_iter().filter(|id| compared.contains(id) && sampled.contains(id)) {
        let duplicate = module.duplicate(variable);
        module.globals.push(duplicate);
        if let Some(name) = module.name(variable).map(|name| format!("{name}_comparison")) {
            module.set_name(duplicate, &name);
        }
        duplicates.insert(variable, duplicate);
    }
    let is_non_uniform = origins.non_uniform(module);
    variables::visit_module(module, |builder, id| {
        let Some(access) = builder.module.image_inst(id).filter(|access| access.dref().is_some()) else {
            return Ok(());
        };
        let operand = access.image();
        let handles = get_paired_handles(builder.module, operand);
        let mut replacements = Vec::new();
        for &handle in &handles {
            let root = origins.get_access_path(builder.module, handle).root;
            if builder.module.op(root) != Op::Variable {
                return Err(PassError::at(builder.module, id, "uses an image or sampler that is selected at run time"));
            }
            let duplicate = duplicates.get(&root).copied();
            replacements
                .push(duplicate.map_or(handle, |duplicate| reload_handle(builder, &origins, handle, duplicate)));
        }
        if replacements != handles {
            let replacement = match replacements[..] {
                [combined] => combined,
                _ => builder.op(Op::SampledImage, builder.module.ty(operand), &replacements),
            };
            if is_non_uniform[operand] || builder.module.is_decorated(operand, Decoration::NonUniform) {
                replacements
                    .into_iter()
                    .chain([replacement])
                    .for_each(|id| values::mark_non_uniform(builder.module, id));
            }
            builder.module.set_source_operand(id, replacement);
        }
        Ok(())
    })?;
    declarations::replace_in_interfaces(module, |id| std::iter::once(id).chain(duplicates.get(&id).copied()));
    Ok(())
}

/// Loads from `variable` the element that `handle` was loaded from in another variable.
fn reload_handle(builder: &mut Builder, origins: &Origins, handle: Id, variable: Id) -> Id {
    let path = origins.get_access_path(builder.module, handle).path;
    let indices: Vec<Id> = path.iter().map(|index| index.operand(builder.module)).collect();
    let pointer = builder.access_chain(variable, &indices);
    let (value, ty) = (builder.load(pointer), builder.module.ty(handle));
    if builder.module.ty(value) == ty { value } else { builder.op(Op::Image, ty, &[value]) }
}
