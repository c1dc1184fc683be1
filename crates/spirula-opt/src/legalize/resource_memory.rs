//! The last steps of legalization, for resources that remain in debug instructions or in memory.

use spirula_grammar::{Op, ShaderDebug, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::{Id, Module};

use crate::analysis::resource_types::ResourceTypes;
use crate::error::{PassError, PassResult};
use crate::utils::{debug_info, traversal};

/// Removes the debug instructions that would keep an aggregate of resources, or an unused buffer, in the module.
/// Returns whether there were any.
pub fn remove_debug_uses(module: &mut Module, resources: &ResourceTypes) -> bool {
    let retains_resource = |&id: &Id| {
        let subject = module.resolve(module.arg(id, debug_info::SUBJECT));
        let (ty, class) = (module.ty(subject), module.storage_class(module.ty(subject)));
        matches!(module.debug_inst(id), Some(ShaderDebug::DebugValue | ShaderDebug::DebugDeclare))
            && (resources.is_resource(ty) && matches!(module.op(ty), Op::TypeStruct | Op::TypeArray)
                || module.op(subject) == Op::Variable
                    && matches!(class, Some(StorageClass::Uniform | StorageClass::StorageBuffer)))
    };
    let has_debug_info = module.imports.iter().any(|&id| module.ext_set(id).is_some_and(|set| set.is_debug_info()));
    let removals: Vec<Id> = if has_debug_info {
        traversal::iter_instructions(module).filter(retains_resource).collect()
    } else {
        Vec::new()
    };
    removals.iter().for_each(|&id| module.remove(id));
    if !removals.is_empty() {
        module.resolve_all_aliases();
    }
    !removals.is_empty()
}

/// Rejects a module that still stores resources in memory, such as a `Private` or `Workgroup` variable.
pub fn check_variables(module: &Module, resources: &ResourceTypes) -> PassResult {
    let is_illegal = |id| {
        module.op(id) == Op::Variable
            && resources.is_resource(module.pointee(module.ty(id)))
            && !matches!(
                module.get_variable_storage_class(id),
                StorageClass::UniformConstant | StorageClass::TileImageEXT
            )
    };
    if !module.globals.iter().copied().any(is_illegal) {
        return Ok(());
    }
    let origins = Origins::new(module);
    for id in traversal::iter_instructions(module).filter(|&id| matches!(module.op(id), Op::Load | Op::Store)) {
        let pointer = module.get_source_operand(id);
        let variable = origins.variable(pointer).filter(|_| resources.is_resource(module.pointee(module.ty(pointer))));
        // Inline SPIR-V can declare an acceleration structure in a buffer, and validators accept that.
        let is_declared_in_buffer = module.storage_class(module.ty(pointer)) == Some(StorageClass::Uniform)
            && module.op(module.ty(id)) == Op::TypeAccelerationStructureKHR;
        if let Some(variable) = variable.filter(|&variable| is_illegal(variable) && !is_declared_in_buffer) {
            let name = module.describe(variable);
            let storage = match module.get_variable_storage_class(variable) {
                StorageClass::Private => "a static variable of a function that cannot be inlined".to_owned(),
                class => format!("{class} memory"),
            };
            return Err(PassError::at(module, id, format!("uses the resource {name}, which is stored in {storage}")));
        }
    }
    Ok(())
}
