//! Loads, stores and copies, and their memory operands.

use crate::prelude::*;
use {Capability as C, MemoryAccess as A, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Memory;

/// What one set of memory operands applies to.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub read: Option<&'a Ty>,
    pub written: Option<&'a Ty>,
    /// The type of the data moved, if the instruction has one.
    pub data: &'a Ty,
}

impl Validator<'_> {
    /// The type of operand `n`, which must be a pointer that can be dereferenced.
    #[inline(always)]
    pub fn dereferenced(&self, i: &Inst, n: usize) -> Check<&Ty> {
        let pointer = self.expect_operand_type(i, n, POINTER)?;
        ensure!(
            self.slot(i.arg(n)).marks & mark::NO_TARGET == 0,
            "{} does not point to any object",
            IdOperand(i.arg(n))
        );
        Ok(pointer)
    }

    /// Whether an access through `pointer` with no memory operands needs no more checks.
    #[inline(always)]
    fn plain_access(pointer: &Ty, data: &Ty) -> bool {
        matches!(pointer.storage, S::Function | S::Private)
            && pointer.inner == data.id
            && data.marks & mark::LIMITED == 0
            && !data.holds(holds::RUNTIME_ARRAY | holds::DESCRIPTOR)
            && data.op != Op::TypeVoid
    }

    #[inline(always)]
    pub fn load(&self, i: &Inst) -> Check {
        let (pointer, data) = (self.dereferenced(i, 0)?, self.ty(i.ty));
        if i.args.len() == 1 && Self::plain_access(pointer, data) { Ok(()) } else { self.any_load(i, pointer, data) }
    }

    /// DXC loads a variable that has `[[vk::image_format]]` with the default format of its HLSL type.
    fn differ_only_in_image_format(&self, first_type: u32, second_type: u32) -> bool {
        let [first, second] = [first_type, second_type].map(|ty| self.def(ty));
        first.op == Op::TypeImage && second.op == Op::TypeImage && first.args.get(..6) == second.args.get(..6)
    }

    #[inline(never)]
    fn any_load(&self, i: &Inst, pointer: &Ty, data: &Ty) -> Check {
        if pointer.is_untyped_pointer() {
            self.untyped_access(i, pointer, data);
        } else if !(self.unlegalized() && self.differ_only_in_image_format(data.id, pointer.inner)) {
            self.expect_same_type(i, RESULT, pointer.inner)?;
        }
        ensure!(!data.holds(holds::RUNTIME_ARRAY) || self.unlegalized(), "a runtime array cannot be loaded");
        self.narrow_access(data)?;
        if pointer.storage == S::Output && self.vulkan {
            self.forbid(
                i.id,
                stage::MESH_EXT,
                Subject::with_vuid("StandaloneSpirv-MeshEXT-07107", "reading an output"),
            );
        }
        if data.holds(holds::DESCRIPTOR) && self.vulkan && self.has(C::DescriptorHeapEXT) {
            self.heap_load(i, data)?;
        }
        self.memory_operands(i, 1, Access { read: Some(pointer), written: None, data }).map(drop)
    }

    fn heap_load(&self, i: &Inst, data: &Ty) -> Check {
        let root = self.root(i.arg(0));
        let (heap, vuid) = match data.op {
            Op::TypeSampler => (BuiltIn::SamplerHeapEXT, "StandaloneSpirv-Result-11336"),
            Op::TypeImage => (BuiltIn::ResourceHeapEXT, "StandaloneSpirv-Result-11337"),
            Op::TypeAccelerationStructureKHR => (BuiltIn::ResourceHeapEXT, "StandaloneSpirv-Result-11339"),
            _ => return Ok(()),
        };
        let bound = self.decorated(root, Decoration::DescriptorSet) || self.decorated(root, Decoration::Binding);
        ensure!(
            bound || self.slot(root).class != Class::Global || self.builtin(root) == Some(heap),
            vuid = "{vuid}",
            "this descriptor must come from a binding or from {heap}"
        );
        Ok(())
    }

    fn narrow_access(&self, data: &Ty) -> Check {
        ensure!(
            data.marks & mark::LIMITED == 0 || data.shape & (shape::SCALAR | shape::VECTOR | shape::MATRIX) != 0,
            "the declared capabilities move 8-bit and 16-bit types only as scalars, vectors and matrices"
        );
        Ok(())
    }

    #[inline(always)]
    pub fn store(&self, i: &Inst) -> Check {
        let (pointer, data) = (self.dereferenced(i, 0)?, self.at(i, 1));
        let plain = i.args.len() == 2 && data.exists() && Self::plain_access(pointer, data);
        if plain { Ok(()) } else { self.any_store(i, pointer, data) }
    }

    #[inline(never)]
    fn any_store(&self, i: &Inst, pointer: &Ty, data: &Ty) -> Check {
        ensure!(data.exists() && !data.is_void(), "{} is not an object to store", IdOperand(i.arg(1)));
        self.writable(i, pointer)?;
        if pointer.is_untyped_pointer() {
            self.untyped_access(i, pointer, data);
        } else if !(self.options.relax_struct_store
            && data.is_struct()
            && self.logically_match(pointer.inner, data.id, true))
        {
            self.expect_same_type(i, 1, pointer.inner)?;
        }
        self.narrow_access(data)?;
        ensure!(
            !(data.holds(holds::DESCRIPTOR) && self.vulkan) || self.unlegalized(),
            vuid = "StandaloneSpirv-OpTypeImage-06924",
            "images, samplers and acceleration structures cannot be stored"
        );
        self.memory_operands(i, 2, Access { read: None, written: Some(pointer), data }).map(drop)
    }

    /// Checks that the first operand, of type `pointer`, may be written through.
    fn writable(&self, i: &Inst, pointer: &Ty) -> Check {
        match pointer.storage {
            S::UniformConstant | S::Input | S::PushConstant | S::ShaderRecordBufferKHR => {
                fail!("{} storage is read-only", pointer.storage)
            }
            S::HitAttributeKHR => {
                let what = Subject::with_vuid("StandaloneSpirv-HitAttributeKHR-04703", "writing a hit attribute");
                self.forbid(i.id, stage::ANY_HIT | stage::CLOSEST_HIT, what);
            }
            S::Uniform if self.vulkan => {
                ensure!(
                    !self.points_into_block(i.arg(0)),
                    vuid = "StandaloneSpirv-Uniform-06925",
                    "a Block in Uniform storage is read-only"
                )
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a pointer is known to point into a variable of `Block` type, or an array of them.
    pub fn points_into_block(&self, pointer: u32) -> bool {
        let root = self.root(pointer);
        self.slot(root).class == Class::Global && self.ty(self.data_type(&self.def(root)).leaf).is_block
    }

    pub fn copy_memory(&self, i: &Inst) -> Check {
        let (target, source) = (self.expect_operand_type(i, 0, POINTER)?, self.expect_operand_type(i, 1, POINTER)?);
        let (to, from) = (self.ty(target.inner), self.ty(source.inner));
        let data = if to.exists() { to } else { from };
        let mut at = 2;
        if i.op == Op::CopyMemory {
            ensure!(data.exists(), "one of the two pointers must be typed");
            ensure!(!to.is_void() && !from.is_void(), "void cannot be copied");
            ensure!(!from.exists() || from.id == data.id, "both pointers must point to the same type");
            ensure!(
                data.marks & mark::LIMITED == 0,
                "the declared capabilities allow no copies of 8-bit or 16-bit types"
            );
            [target, source].iter().filter(|p| p.is_untyped_pointer()).for_each(|p| self.untyped_access(i, p, data));
        } else {
            self.copy_size(i, target, source)?;
            at = 3;
        }
        let both = Access { read: Some(source), written: Some(target), data };
        let first = A(i.arg(at));
        let second = at + 1 + first.bits().filter(|bit| bit.info().is_some_and(|e| !e.parameters().is_empty())).count();
        if second >= i.args.len() {
            return self.memory_operands(i, at, both).map(drop);
        }
        ensure!(self.since(4), category = Data, "separate memory operands for the source need SPIR-V 1.4");
        self.memory_operands(i, at, Access { read: None, ..both })?;
        self.memory_operands(i, second, Access { written: None, ..both }).map(drop)
    }

    fn copy_size(&self, i: &Inst, target: &Ty, source: &Ty) -> Check {
        let ty = self.expect_operand_type(i, 2, INT)?;
        let Some(size) = self.int(i.arg(2)) else { return Ok(()) };
        ensure!(size != 0 && !(ty.scalar == scalar::SIGNED && (size as i64) < 0), "the size must be positive");
        let granule = |pointer: &Ty| {
            let (of_8, of_16) = match pointer.storage {
                S::StorageBuffer => (C::StorageBuffer8BitAccess, C::StorageBuffer16BitAccess),
                S::Uniform => (C::UniformAndStorageBuffer8BitAccess, C::UniformAndStorageBuffer16BitAccess),
                S::PushConstant => (C::StoragePushConstant8, C::StoragePushConstant16),
                S::Workgroup => {
                    (C::WorkgroupMemoryExplicitLayout8BitAccessKHR, C::WorkgroupMemoryExplicitLayout16BitAccessKHR)
                }
                S::Input | S::Output => (C::Int8, C::StorageInputOutput16),
                _ => (C::Int8, C::Int16),
            };
            if self.has_any(&[of_8, C::Int8]) { 1 } else { 4 >> u32::from(self.has_any(&[of_16, C::Int16])) }
        };
        let granule = granule(target).max(granule(source));
        ensure!(
            !self.shader || size % granule == 0,
            vuid = "RuntimeSpirv-Size-11165",
            "with the declared capabilities, the size must be a multiple of {granule}"
        );
        Ok(())
    }

    /// Checks the memory operands that start at word `at`, if any do, and returns where they end.
    pub fn memory_operands(&self, i: &Inst, at: usize, access: Access) -> Check<usize> {
        let mask = A(i.arg(at));
        let pointers = || access.read.into_iter().chain(access.written);
        let physical = pointers().any(|pointer| pointer.storage == S::PhysicalStorageBuffer);
        let mut next = at + 1;
        let mut take = || {
            next += 1;
            i.arg(next - 1)
        };
        if mask.contains(A::Aligned) {
            let (alignment, largest) = (take(), u32::from(access.data.largest));
            ensure!(alignment.is_power_of_two(), "the alignment {alignment} must be a power of two");
            ensure!(
                !physical || alignment >= largest,
                vuid = "StandaloneSpirv-PhysicalStorageBuffer64-06314",
                "the largest scalar needs an alignment of {largest}"
            );
        } else {
            ensure!(
                !physical,
                vuid = "StandaloneSpirv-PhysicalStorageBuffer64-04708",
                "an access to PhysicalStorageBuffer must be Aligned"
            );
        }
        for (bit, pointer) in [(A::MakePointerAvailable, access.written), (A::MakePointerVisible, access.read)] {
            if mask.contains(bit) {
                ensure!(pointer.is_some(), "{bit} does not apply to this access");
                ensure!(mask.contains(A::NonPrivatePointer), "{bit} needs NonPrivatePointer");
                self.memory_scope(i, take())?;
            }
        }
        if mask.contains(A::NonPrivatePointer) {
            for storage in pointers().map(|pointer| pointer.storage) {
                let shared = matches!(
                    storage,
                    S::Uniform
                        | S::Workgroup
                        | S::CrossWorkgroup
                        | S::Generic
                        | S::Image
                        | S::StorageBuffer
                        | S::PhysicalStorageBuffer
                );
                ensure!(
                    shared || storage == S::TaskPayloadWorkgroupEXT,
                    "NonPrivatePointer does not apply to {storage} storage"
                );
            }
        }
        Ok(next + (mask & (A::AliasScopeINTELMask | A::NoAliasINTELMask)).bits().count())
    }

    pub fn lifetime(&self, i: &Inst) -> Check {
        let pointer = self.expect_type_opcode(i, 0, Op::TypePointer)?;
        ensure!(pointer.storage == S::Function, "only Function storage has a lifetime");
        if i.arg(1) != 0 {
            self.needs(C::Addresses, "a lifetime with a size")?;
        }
        Ok(())
    }

    /// Checks `OpPredicatedLoadINTEL` or `OpPredicatedStoreINTEL`.
    pub fn check_predicated_access(&self, i: &Inst) -> Check {
        let (pointer, is_load) = (self.dereferenced(i, 0)?, i.op == Op::PredicatedLoadINTEL);
        let (value, predicate) = if is_load { (RESULT, 1) } else { (1, 2) };
        let data = self.expect_operand_type(i, value, NUMBERS)?;
        if !pointer.is_untyped_pointer() {
            self.expect_same_type(i, value, pointer.inner)?;
        }
        self.expect_operand_type(i, predicate, BOOL)?;
        if is_load {
            self.expect_same_type(i, 2, i.ty)?
        } else {
            self.writable(i, pointer)?
        }
        ensure!(!A(i.arg(3)).contains(A::Volatile), "a predicated access cannot be Volatile");
        let access = Access { read: is_load.then_some(pointer), written: (!is_load).then_some(pointer), data };
        self.memory_operands(i, 3, access).map(drop)
    }
}
