//! Applies the requirements of a host report to the two modules, so that the same inputs serve both.

use spirula_grammar::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::{Function, Id, Module};
use spirula_reflect::{HostReport, HostRequirement, get_binding};

pub fn apply_requirements([original, result]: &mut [Module; 2], host: &HostReport) {
    for requirement in &host.requirements {
        match *requirement {
            HostRequirement::PushConstantBuffer { set, binding, .. } => bind_push_constants(original, set, binding),
            // Every draw of a trial has zero for all of these parameters.
            HostRequirement::DrawParameterBuffer { set, binding } => replace_loads_by_zero(result, (set, binding)),
            HostRequirement::PointSizeDropped => remove_point_size_stores(original),
            // A host that binds a view of the format has a device that supports it.
            HostRequirement::StorageFormat { .. } => original.add_capability(Capability::StorageImageExtendedFormats),
            _ => {}
        }
    }
}

/// Makes the push constants a uniform buffer with the same layout.
fn bind_push_constants(module: &mut Module, set: u32, binding: u32) {
    for id in module.globals.clone() {
        if module.op(id) == Op::Variable && module.get_variable_storage_class(id) == StorageClass::PushConstant {
            module.decorate(id, Decoration::DescriptorSet, &[set]);
            module.decorate(id, Decoration::Binding, &[binding]);
        }
    }
    module.replace_storage_class(StorageClass::PushConstant, StorageClass::Uniform);
}

fn list_instructions(module: &Module, op: Op) -> Vec<Id> {
    module.functions.iter().flat_map(Function::insts).filter(|&id| module.op(id) == op).collect()
}

fn replace_loads_by_zero(module: &mut Module, binding: (u32, u32)) {
    for load in list_instructions(module, Op::Load) {
        if get_binding(module, module.get_base_pointer(module.get_source_operand(load))) == Some(binding) {
            let zero = module.null(module.ty(load));
            module.rewrite_ids(load, Op::CopyObject, &[zero]);
        }
    }
}

/// Leaves `PointSize` undefined, which exempts it from the comparison.
fn remove_point_size_stores(module: &mut Module) {
    let origins = Origins::new(module);
    for store in list_instructions(module, Op::Store) {
        let target = origins.get_access_path(module, module.get_target_pointer(store));
        let built_in = match target.path.first().and_then(|index| index.literal()) {
            Some(member) => {
                module.member_decoration(module.pointee(module.ty(target.root)), member, Decoration::BuiltIn)
            }
            None => module.decoration(target.root, Decoration::BuiltIn),
        };
        if built_in == Some(&[BuiltIn::PointSize.0]) {
            module.remove(store);
        }
    }
    module.resolve_all_aliases();
}
