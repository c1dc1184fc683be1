//! `--legalize-multidim-array`: makes each descriptor array one-dimensional, in the element order that Vulkan uses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::origin::{AccessPath, Index};
use spirula_ir::{Builder, Id, Module};
use spirula_reflect::Descriptor;

use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::bindings::is_descriptor_variable;
use crate::resources::relocate;
use crate::resources::relocate::ElementMapping;
use crate::utils::types::get_innermost_type;
use crate::utils::{declarations, types, values};

/// Lays arrays of arrays out in one dimension, with the last index running fastest, as Vulkan numbers them.
struct FlatMapping {
    /// For each variable, its former array types.
    arrays: FxHashMap<Id, Vec<Id>>,
}

impl ElementMapping for FlatMapping {
    fn is_split(&self, module: &Module, ty: Id) -> bool {
        module.iter_array_types(ty).next().is_some()
    }

    fn locate_element(&mut self, builder: &mut Builder, element: &AccessPath, _: Id) -> PassResult<AccessPath> {
        let uint = builder.module.type_int(32, false);
        let compute = |builder: &mut Builder, op, a: Index, b: Index| match (op, a, b) {
            (Op::IMul, Index::Literal(a), Index::Literal(b)) => Index::Literal(a.saturating_mul(b)),
            (_, Index::Literal(a), Index::Literal(b)) => Index::Literal(a.saturating_add(b)),
            (Op::IMul, Index::Literal(0), _) => a,
            (Op::IAdd, Index::Literal(0), other) | (Op::IAdd, other, Index::Literal(0)) => other,
            _ => {
                let args = [a, b].map(|operand| {
                    let id = operand.operand(builder.module);
                    let is_wide = builder.module.scalar_width(builder.module.ty(id)) != Some(32);
                    if is_wide { values::convert_index_to_u32(builder, id) } else { id }
                });
                Index::Value(builder.op(op, uint, &args))
            }
        };
        let mut position = element.path[0];
        for (&array, &index) in self.arrays[&element.root].iter().zip(&element.path).skip(1) {
            let length = Index::of(builder.module, builder.module.get_array_length(array));
            let first = compute(builder, Op::IMul, position, length);
            position = compute(builder, Op::IAdd, first, index);
        }
        Ok(AccessPath { root: element.root, path: [position][..].into() })
    }
}

/// Makes each descriptor array one-dimensional. Returns whether any was not.
pub fn flatten_arrays(module: &mut Module, options: &Options) -> PassResult<bool> {
    let arrays = |id| module.iter_array_types(module.pointee(module.ty(id)));
    let is_resource =
        |id| Descriptor::of(module, id).is_some() || module.is_handle(get_innermost_type(module, module.ty(id)));
    let is_selected = |&id: &Id| is_descriptor_variable(module, id) && arrays(id).nth(1).is_some() && is_resource(id);
    let variables: Vec<Id> = module.globals.iter().copied().filter(is_selected).collect();
    if variables.is_empty() {
        return Ok(false);
    }
    let mut mapping = FlatMapping { arrays: variables.iter().map(|&id| (id, arrays(id).collect())).collect() };
    module.resolve_all_aliases();
    relocate::inline_aggregate_functions(module, options, &variables, &mapping)?;
    let typed: Vec<(Id, Id)> = variables.iter().map(|&id| (id, module.pointee(module.ty(id)))).collect();
    for variable in variables {
        let make_length_error = |module: &Module| {
            PassError::new(format!(
                "the length of {} does not fit one 32-bit number",
                format_resource(module, variable)
            ))
        };
        let array = create_flat_type(module, &mapping.arrays[&variable]).ok_or_else(|| make_length_error(module))?;
        let pointer = module.type_pointer(module.get_variable_storage_class(variable), array);
        module.set_ty(variable, pointer);
    }
    relocate::rewrite_accesses(module, &typed, &mut mapping)?;
    declarations::finalize_globals(module);
    let old_types: FxHashSet<Id> = mapping.arrays.into_values().flatten().collect();
    types::remove_unused_types(module, |_, ty| old_types.contains(&ty));
    Ok(true)
}

/// The array with as many elements as nested ones have in all.
fn create_flat_type(module: &mut Module, arrays: &[Id]) -> Option<Id> {
    let element = module.strip_arrays(arrays[0]);
    if module.op(arrays[0]) == Op::TypeRuntimeArray {
        let are_sized = arrays[1..].iter().all(|&array| module.op(array) == Op::TypeArray);
        return are_sized.then(|| module.intern(Op::TypeRuntimeArray, Id::NONE, &[element.0]));
    }
    let known = arrays.iter().filter_map(|&array| module.element_count(array)).try_fold(1u32, u32::checked_mul)?;
    let mut length = module.constant_u32(known);
    for &array in arrays {
        let factor = module.get_array_length(array);
        if module.element_count(array).is_none() {
            (module.scalar_width(module.ty(factor)) == Some(32)).then_some(())?;
            length = module.add_global(Op::SpecConstantOp, module.ty(length), &[Op::IMul.0.into(), length.0, factor.0]);
        }
    }
    Some(module.intern(Op::TypeArray, Id::NONE, &[element.0, length.0]))
}
