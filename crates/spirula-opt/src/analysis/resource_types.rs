//! Classifies the resource types: those that Vulkan forbids in local and private variables, phis and selects.

use spirula_grammar::{AddressingModel, Capability, Op, StorageClass};
use spirula_ir::{Id, IdMap, Module};

/// A snapshot of the module's types.
pub struct ResourceTypes {
    /// Handles, pointers that must have a fixed origin, and aggregates that contain either.
    types: IdMap<bool>,
    /// The module declares a `Function` or `Private` pointer type to resources.
    pub has_local_resources: bool,
}

impl ResourceTypes {
    pub fn new(module: &Module) -> ResourceTypes {
        let mut resources = ResourceTypes { types: IdMap::default(), has_local_resources: false };
        let has = |capability| module.has_capability(capability);
        let is_logical =
            matches!(module.addressing_model(), AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64);
        if !has(Capability::Shader) || !is_logical {
            return resources;
        }
        let (buffers_vary, shared_varies) =
            (has(Capability::VariablePointersStorageBuffer), has(Capability::VariablePointers));
        let is_bindless = has(Capability::BindlessTextureNV);
        for &ty in &module.globals {
            let is_resource = match module.storage_class(ty) {
                Some(StorageClass::PhysicalStorageBuffer | StorageClass::CodeSectionINTEL) => false,
                Some(StorageClass::StorageBuffer) => !buffers_vary,
                Some(StorageClass::Workgroup) => !shared_varies,
                Some(_) => true,
                None if matches!(module.op(ty), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray) => {
                    module.ids(ty).any(|part| resources.types[part])
                }
                None => module.is_handle(ty) && !is_bindless,
            };
            if is_resource {
                resources.types[ty] = true;
                resources.has_local_resources |= resources.is_local_resource_pointer(module, ty);
            }
        }
        resources
    }

    /// Whether a type is a resource or holds one.
    pub fn is_resource(&self, ty: Id) -> bool {
        self.types[ty]
    }

    fn is_local_resource_pointer(&self, module: &Module, ty: Id) -> bool {
        matches!(module.storage_class(ty), Some(StorageClass::Function | StorageClass::Private))
            && self.types[module.pointee(ty)]
    }

    /// Whether a value points to local or private memory that holds resources.
    pub fn points_to_local_resource(&self, module: &Module, pointer: Id) -> bool {
        self.is_local_resource_pointer(module, module.ty(pointer))
    }
}
