//! Variables: where they may live, and what each storage class may hold.

use crate::prelude::*;
use {Capability as C, Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Variables;

impl Validator<'_> {
    /// The type of what a variable holds; it does not exist if an untyped variable names none.
    pub fn data_type(&self, variable: &Inst) -> &Ty {
        self.ty(if variable.op == Op::UntypedVariableKHR { variable.arg(1) } else { self.ty(variable.ty).inner })
    }

    pub fn variable(&self, i: &Inst) -> Check {
        let untyped = i.op == Op::UntypedVariableKHR;
        let pointer =
            self.expect_type_opcode(i, RESULT, if untyped { Op::TypeUntypedPointerKHR } else { Op::TypePointer })?;
        let (storage, data) = (S(i.arg(0)), self.data_type(i));
        ensure!(
            (storage == S::Function) == self.in_function,
            category = Layout,
            "Function storage is for the variables of functions alone"
        );
        ensure!(storage == pointer.storage, "the storage class must be that of {}", IdOperand(i.ty));

        if untyped {
            self.untyped_variable(i, storage)?;
        }
        if let Some(initializer) = i.get(if untyped { 2 } else { 1 }) {
            self.initializer(initializer, storage, data)?;
        }
        if data.holds(holds::LOGICAL_POINTER) && self.logical && !self.relaxed_pointers() {
            ensure!(!data.holds(holds::OTHER_POINTER), "a variable holds only StorageBuffer and Workgroup pointers");
            self.require_capability(
                C::VariablePointersStorageBuffer,
                "a variable that holds a pointer",
                ErrorCategory::Id,
            )?;
            if data.holds(holds::WORKGROUP_POINTER) {
                self.require_capability(
                    C::VariablePointers,
                    "a variable that holds a Workgroup pointer",
                    ErrorCategory::Id,
                )?;
            }
            ensure!(matches!(storage, S::Function | S::Private), "only Function and Private variables hold pointers");
        }
        if data.holds(self.limited | holds::PHYSICAL_POINTER | holds::LOGICAL_POINTER) {
            self.narrow_storage(storage, data)?;
        }
        if storage != S::Function {
            self.global_variable(i, storage, data)?;
        }
        if self.vulkan { self.vulkan_variable(i, storage, data) } else { Ok(()) }
    }

    fn untyped_variable(&self, i: &Inst, storage: S) -> Check {
        if i.args.len() > 1 {
            return self.named_type(i, 1).map(drop);
        }
        ensure!(!matches!(storage, S::Function | S::Private | S::Workgroup), "{storage} storage needs a data type");
        if self.vulkan {
            ensure!(
                storage == S::UniformConstant,
                vuid = "StandaloneSpirv-OpUntypedVariableKHR-11167",
                "{storage} storage needs a data type"
            );
            ensure!(
                self.is_heap(i.id),
                vuid = "StandaloneSpirv-OpUntypedVariableKHR-11347",
                "only a descriptor heap may lack a data type"
            );
        }
        Ok(())
    }

    pub fn is_heap(&self, variable: u32) -> bool {
        matches!(self.builtin(variable), Some(BuiltIn::SamplerHeapEXT | BuiltIn::ResourceHeapEXT))
    }

    fn initializer(&self, value: u32, storage: S, data: &Ty) -> Check {
        let global = self.slot(value).class == Class::Global;
        ensure!(
            global || self.is_constant(value),
            "the initializer {} must be a constant or a global variable",
            IdOperand(value)
        );
        ensure!(
            self.type_of(value).id == data.id,
            "the initializer {} must have type {}",
            IdOperand(value),
            IdOperand(data.id)
        );
        match storage {
            S::Input | S::TaskPayloadWorkgroupEXT | S::HitObjectAttributeNV | S::HitObjectAttributeEXT
                if !self.vulkan =>
            {
                fail!("a variable in {storage} storage cannot have an initializer")
            }
            _ if !self.vulkan => {}
            S::Output | S::Private | S::Function => {}
            S::Workgroup => ensure!(
                self.def(value).op == Op::ConstantNull,
                vuid = "StandaloneSpirv-OpVariable-04734",
                "a Workgroup variable can be initialized only with OpConstantNull"
            ),
            _ => fail!(
                vuid = "StandaloneSpirv-OpVariable-04651",
                "a variable in {storage} storage cannot have an initializer"
            ),
        }
        Ok(())
    }

    /// Checks that a capability lets the storage class hold the 8-bit and 16-bit types that no arithmetic allows.
    fn narrow_storage(&self, storage: S, data: &Ty) -> Check {
        let (storage, data) =
            if data.op == Op::TypePointer { (data.storage, self.ty(data.inner)) } else { (storage, data) };
        for (bits, narrow) in [(8, holds::INT8), (16, holds::INT16 | holds::FLOAT16)] {
            let pick = |of_8, of_16| self.has(if bits == 8 { of_8 } else { of_16 });
            let buffers = pick(C::StorageBuffer8BitAccess, C::StorageBuffer16BitAccess);
            let allowed = match storage {
                S::StorageBuffer | S::PhysicalStorageBuffer => buffers,
                S::Uniform => {
                    pick(C::UniformAndStorageBuffer8BitAccess, C::UniformAndStorageBuffer16BitAccess)
                        || (buffers && self.ty(data.leaf).is_buffer_block)
                }
                S::PushConstant => pick(C::StoragePushConstant8, C::StoragePushConstant16),
                S::Input | S::Output => bits == 16 && self.has(C::StorageInputOutput16),
                S::Workgroup => {
                    pick(C::WorkgroupMemoryExplicitLayout8BitAccessKHR, C::WorkgroupMemoryExplicitLayout16BitAccessKHR)
                }
                _ => false,
            };
            ensure!(
                allowed || !data.holds(self.limited & narrow),
                "no declared capability allows {bits}-bit types in {storage} storage"
            );
        }
        Ok(())
    }

    fn global_variable(&self, i: &Inst, storage: S, data: &Ty) -> Check {
        ensure!(!matches!(storage, S::Generic | S::PhysicalStorageBuffer), "no variable can be in {storage} storage");
        match storage {
            S::Input | S::Output => ensure!(
                !data.holds(holds::USER_BOOL) || self.builtin(i.id).is_some(),
                vuid = "StandaloneSpirv-Input-07290",
                "a Boolean in {storage} storage must be a built-in"
            ),
            S::Uniform
            | S::StorageBuffer
            | S::PushConstant
            | S::AtomicCounter
            | S::Image
            | S::ShaderRecordBufferKHR => {
                ensure!(!data.holds(holds::BOOL), "a Boolean has no size, so it cannot be in {storage} storage");
            }
            S::TileImageEXT => {
                let leaf = self.ty(data.leaf);
                ensure!(
                    leaf.op == Op::TypeImage && self.image(leaf).dim == Dim::TileImageDataEXT,
                    vuid = "StandaloneSpirv-None-08724",
                    "TileImageEXT storage holds only tile images"
                );
            }
            S::TileAttachmentQCOM => {
                ensure!(!data.holds(holds::BOOL), "a Boolean has no size, so it cannot be in {storage} storage");
                let image = if data.op == Op::TypeSampledImage { self.ty(data.inner) } else { data };
                let flat = image.op != Op::TypeImage || self.def(image.id).arg(1) == Dim::_2D.0;
                ensure!(flat, vuid = "StandaloneSpirv-OpTypeImage-10693", "a tile attachment must be a 2D image");
                ensure!(
                    self.decorated(i.id, D::DescriptorSet) && self.decorated(i.id, D::Binding),
                    vuid = "StandaloneSpirv-TileAttachmentQCOM-10695",
                    "a tile attachment needs DescriptorSet and Binding"
                );
                ensure!(
                    !self.decorated(i.id, D::Component),
                    vuid = "StandaloneSpirv-TileAttachmentQCOM-10696",
                    "a tile attachment has no Component"
                );
            }
            _ => {}
        }
        if storage != S::Private {
            ensure!(!data.holds(holds::COOPERATIVE_MATRIX), "a cooperative matrix cannot be in {storage} storage");
            ensure!(
                !data.holds(holds::ID_VECTOR) || self.has(C::LongVectorEXT),
                "a cooperative vector cannot be in {storage} storage"
            );
        }
        Ok(())
    }

    fn vulkan_variable(&self, i: &Inst, storage: S, data: &Ty) -> Check {
        let element = if data.is_array() { self.ty(data.inner) } else { data };
        match storage {
            _ if !data.exists() => {}
            S::PushConstant => {
                ensure!(
                    data.is_struct(),
                    vuid = "StandaloneSpirv-PushConstant-06808",
                    "push constants must be a structure"
                );
                ensure!(
                    data.is_block,
                    vuid = "StandaloneSpirv-PushConstant-06675",
                    "{} must be decorated Block",
                    IdOperand(data.id)
                );
            }
            S::UniformConstant => ensure!(
                (element.holds(holds::DESCRIPTOR) && element.leaf == element.id && !element.is_struct())
                    || self.is_heap(i.id),
                vuid = "StandaloneSpirv-UniformConstant-04655",
                "UniformConstant storage holds an opaque resource, or an array of them"
            ),
            S::Uniform | S::StorageBuffer => {
                ensure!(
                    element.is_struct(),
                    vuid = "StandaloneSpirv-Uniform-06807",
                    "{storage} storage holds a structure, or an array of them"
                );
                if storage == S::Uniform {
                    ensure!(
                        element.is_any_block(),
                        vuid = "StandaloneSpirv-Uniform-06676",
                        "{} must be a Block or BufferBlock",
                        IdOperand(element.id)
                    );
                } else {
                    let block = element.is_block && !element.is_buffer_block;
                    ensure!(
                        block,
                        vuid = "StandaloneSpirv-PushConstant-06675",
                        "{} must be decorated Block",
                        IdOperand(element.id)
                    );
                }
            }
            S::Input | S::Output => {
                ensure!(
                    !data.holds(holds::BFLOAT16),
                    vuid = "StandaloneSpirv-OpTypeFloat-10370",
                    "BFloat16 cannot be in {storage} storage"
                );
                ensure!(
                    !data.holds(holds::FLOAT8),
                    vuid = "StandaloneSpirv-OpTypeFloat-10823",
                    "8-bit floats cannot be in {storage} storage"
                );
            }
            _ => {}
        }
        ensure!(
            storage != S::Function || self.builtin(i.id).is_none(),
            "a built-in cannot be a variable of a function"
        );
        ensure!(
            !self.ty(data.leaf).has_builtin_members || !self.decorated(i.id, D::Location),
            vuid = "StandaloneSpirv-Location-04915",
            "a structure of built-ins has no Location"
        );
        if !matches!(storage, S::Input | S::Output) {
            let invariant = self.decorated(i.id, D::Invariant) || data.has_invariant_members;
            ensure!(!invariant, vuid = "StandaloneSpirv-Invariant-04677", "Invariant is for Input and Output storage");
        }
        if data.holds(holds::LONG_VECTOR) && self.has(C::LongVectorEXT) {
            let private = matches!(storage, S::Function | S::Private) || (storage == S::Workgroup && !data.is_block);
            let laid_out = matches!(
                storage,
                S::StorageBuffer | S::Uniform | S::PushConstant | S::Workgroup | S::ShaderRecordBufferKHR
            );
            ensure!(
                private || laid_out,
                vuid = "StandaloneSpirv-Type-12297",
                "a long vector cannot be in {storage} storage"
            );
            ensure!(
                private || !data.holds(holds::SPECIALIZED_VECTOR),
                vuid = "StandaloneSpirv-Function-12294",
                "a vector of specialized length cannot have an explicit layout"
            );
        }
        if data.holds(holds::RUNTIME_ARRAY) {
            self.runtime_array_storage(storage, data)?;
        }
        self.layout_of_variable(i, storage, data)
    }

    fn runtime_array_storage(&self, storage: S, data: &Ty) -> Check {
        if data.op == Op::TypeRuntimeArray {
            ensure!(
                self.has(C::RuntimeDescriptorArray)
                    && matches!(storage, S::StorageBuffer | S::Uniform | S::UniformConstant),
                vuid = "StandaloneSpirv-OpTypeRuntimeArray-04680",
                "only descriptors form a runtime array, under RuntimeDescriptorArray"
            );
        } else if data.is_struct()
            && self.def(data.id).args.last().is_some_and(|&m| self.ty(m).op == Op::TypeRuntimeArray)
        {
            ensure!(
                (storage == S::StorageBuffer && data.is_block) || storage == S::Uniform,
                vuid = "StandaloneSpirv-OpTypeRuntimeArray-04680",
                "a structure that ends in a runtime array must be a storage buffer"
            );
        }
        Ok(())
    }
}
