//! Classifies memory by who can write it, which decides what invalidates a load.

use spirula_grammar::{BuiltIn, Decoration, Op, StorageClass};
use spirula_ir::views::Load;
use spirula_ir::{Effect, Id, Module, VolatileBuiltIns};

use super::{ModuleInfo, module_info};

/// Who can write a variable's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AliasClass {
    /// Nothing.
    Constant,
    /// This invocation, through this variable or an unknown pointer.
    Thread,
    /// Other invocations too, which shows at barriers and atomics.
    Shared,
    /// As [`AliasClass::Shared`], and through any other buffer.
    Buffer,
    /// Anything, at any time. Every access stays.
    Volatile,
}

impl ModuleInfo {
    /// Whether `id` is a plain load of memory that nothing can write.
    pub fn is_constant_load(&self, module: &Module, id: Id) -> bool {
        Load::try_new(module, id).is_some_and(|load| {
            self.get_effect(module, id) == Effect::Reads
                && self.get_alias_class(module, module.get_base_pointer(load.pointer())) == AliasClass::Constant
        })
    }

    /// The alias class of the memory behind a variable, or behind a pointer of unknown origin.
    pub fn get_alias_class(&self, module: &Module, root: Id) -> AliasClass {
        let is_variable = module.op(root) == Op::Variable;
        let class = module.storage_class(module.ty(root)).unwrap_or(StorageClass::Generic);
        let shape = self.get_type_shape(module.pointee(module.ty(root)));
        let is_private = matches!(class, StorageClass::Function | StorageClass::Private);
        // On an image, `Volatile` and `Coherent` speak of the texels, not of the handle.
        if self.has_volatile
            && class != StorageClass::UniformConstant
            && (shape.volatile
                || module.decorations(root).any(|found| module_info::is_volatile(found.kind))
                || !(is_variable || is_private))
        {
            return AliasClass::Volatile;
        }
        match class {
            StorageClass::Input if !is_variable => AliasClass::Volatile,
            StorageClass::Input => match module.decoration_value(root, Decoration::BuiltIn).map(BuiltIn) {
                Some(BuiltIn::HelperInvocation) => AliasClass::Volatile,
                // Only a ray-tracing instruction changes the others, and it counts as a write to all memory.
                Some(built_in) if VolatileBuiltIns::includes(built_in) => AliasClass::Thread,
                _ => AliasClass::Constant,
            },
            StorageClass::UniformConstant | StorageClass::PushConstant => AliasClass::Constant,
            StorageClass::Uniform if is_variable && shape.block => AliasClass::Constant,
            _ if is_private => AliasClass::Thread,
            StorageClass::Workgroup if shape.block || module.is_decorated(root, Decoration::Aliased) => {
                AliasClass::Buffer
            }
            StorageClass::Workgroup | StorageClass::Output | StorageClass::Generic => AliasClass::Shared,
            StorageClass::Uniform
            | StorageClass::CrossWorkgroup
            | StorageClass::AtomicCounter
            | StorageClass::Image
            | StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer
            | StorageClass::TileImageEXT
            | StorageClass::TileAttachmentQCOM
            | StorageClass::CallableDataKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::RayPayloadKHR
            | StorageClass::IncomingRayPayloadKHR
            | StorageClass::HitAttributeKHR
            | StorageClass::ShaderRecordBufferKHR
            | StorageClass::TaskPayloadWorkgroupEXT => AliasClass::Buffer,
            _ => AliasClass::Volatile,
        }
    }
}
