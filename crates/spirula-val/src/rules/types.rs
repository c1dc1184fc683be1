//! Type declarations: their summaries, and the rules that each must keep.
//!
//! Parts are declared before the types that hold them, except through pointers, so one visit summarizes a type.

use crate::prelude::*;
use Capability as C;
use spirula_grammar::FPEncoding;

const FAMILY: RuleFamily = RuleFamily::Types;

impl Validator<'_> {
    /// The summary of the type that `i` declares.
    pub fn summarize(&self, i: &Inst) -> Ty {
        let mut ty = Ty { id: i.id, op: i.op, leaf: i.id, ..Ty::default() };
        let inner = self.ty(i.arg(0));
        let scalar = |scalar, width: u32, holds| {
            let largest = width.div_ceil(8).min(128) as u8;
            Ty { scalar, shape: shape::SCALAR, width, count: 1, component: i.id, holds, largest, locations: 1, ..ty }
        };
        let holding = |count: u32, holds: u32| {
            let (locations, holds) = (inner.locations.saturating_mul(count.max(1)), inner.holds | holds);
            Ty { count, inner: inner.id, holds, largest: inner.largest, locations, ..ty }
        };
        let arranging = |shape, count, holds| {
            let Ty { scalar, width, component, .. } = *inner;
            Ty { scalar, shape, width, component, ..holding(count, holds) }
        };
        let length = |n| self.int(i.arg(n)).map_or(0, |length| length.min(u32::MAX.into()) as u32);
        ty = match i.op {
            Op::TypeBool => scalar(scalar::BOOL, 0, holds::BOOL | holds::USER_BOOL),
            Op::TypeInt => {
                let narrow = [(8, holds::INT8), (16, holds::INT16)].iter().find(|pair| pair.0 == i.arg(0));
                let holds = narrow.map_or(0, |pair| pair.1);
                scalar(if i.arg(1) == 0 { scalar::UNSIGNED } else { scalar::SIGNED }, i.arg(0), holds)
            }
            Op::TypeFloat => {
                let holds = match (i.arg(0), i.get(1).map(FPEncoding)) {
                    (_, Some(FPEncoding::BFloat16KHR)) => holds::BFLOAT16,
                    (_, Some(_)) => holds::FLOAT8,
                    (16, None) => holds::FLOAT16,
                    _ => 0,
                };
                scalar(scalar::FLOAT, i.arg(0), holds)
            }
            Op::TypeVector | Op::TypeVectorIdEXT => {
                let by_id = i.op == Op::TypeVectorIdEXT;
                let count = if by_id { length(1) } else { i.arg(1) };
                let holds = if by_id { holds::ID_VECTOR } else { 0 }
                    | if count == 0 { holds::SPECIALIZED_VECTOR } else { 0 }
                    | if count == 0 || count > 4 { holds::LONG_VECTOR } else { 0 };
                let locations = inner.locations * if inner.width == 64 && count > 2 { 2 } else { 1 };
                Ty { locations, ..arranging(shape::VECTOR, count, holds) }
            }
            Op::TypeMatrix => arranging(shape::MATRIX, i.arg(1), holds::MATRIX),
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {
                arranging(shape::COOPERATIVE, 0, holds::COOPERATIVE_MATRIX)
            }
            Op::TypeArray => Ty { leaf: inner.leaf, depth: inner.depth, ..holding(length(1), 0) },
            Op::TypeRuntimeArray => {
                let holds = holds::RUNTIME_ARRAY | holds::NO_NULL;
                Ty { leaf: inner.leaf, depth: inner.depth, ..holding(0, holds) }
            }
            Op::TypeNodePayloadArrayAMDX => Ty { inner: inner.id, holds: holds::NO_NULL, ..ty },
            Op::TypeStruct => self.summarize_struct(i, ty),
            Op::TypePointer | Op::TypeUntypedPointerKHR => self.summarize_pointer(i.id, i.op, i.arg(0), i.arg(1)),
            Op::TypeImage | Op::TypeSampler => Ty { holds: holds::IMAGE_OR_SAMPLER | holds::NO_NULL, ..ty },
            Op::TypeSampledImage => Ty { inner: inner.id, holds: holds::SAMPLED_IMAGE | holds::NO_NULL, ..ty },
            Op::TypeAccelerationStructureKHR | Op::TypeBufferEXT => {
                Ty { holds: holds::OTHER_DESCRIPTOR | holds::NO_NULL, ..ty }
            }
            Op::TypeTensorARM => {
                let holds = holds::OTHER_DESCRIPTOR | if i.args.len() < 3 { holds::NO_NULL } else { 0 };
                Ty { inner: inner.id, holds, ..ty }
            }
            Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId | Op::TypeQueue => {
                Ty { holds: holds::OTHER_OPAQUE, ..ty }
            }
            Op::TypeFunction => Ty { inner: i.arg(0), holds: holds::NO_NULL, ..ty },
            Op::TypeVoid | Op::TypeRayQueryKHR | Op::TypeHitObjectNV | Op::TypeHitObjectEXT => {
                Ty { holds: holds::NO_NULL, ..ty }
            }
            _ => Ty { holds: holds::OTHER_OPAQUE | holds::NO_NULL, ..ty },
        };
        if ty.is_array() && self.has_stride(ty.id) {
            ty.holds |= holds::LAYOUT;
        }
        if ty.holds(self.limited) {
            ty.marks |= mark::LIMITED;
        }
        if ty.shape != 0 && ty.holds(holds::BFLOAT16 | holds::FLOAT8) {
            ty.marks |= mark::ENCODED;
        }
        ty
    }

    pub fn summarize_pointer(&self, id: u32, op: Op, storage: u32, inner: u32) -> Ty {
        let storage = StorageClass(storage);
        let physical = storage == StorageClass::PhysicalStorageBuffer;
        let holds = match storage {
            _ if physical => holds::PHYSICAL_POINTER | holds::NO_NULL,
            StorageClass::StorageBuffer => holds::BUFFER_POINTER,
            StorageClass::Workgroup => holds::WORKGROUP_POINTER,
            _ => holds::OTHER_POINTER,
        };
        let marks = if self.logical && !physical { mark::LOGICAL_POINTER } else { 0 }
            | if self.stages_of_storage(storage).is_some() { mark::STAGED } else { 0 }
            | if physical && self.vulkan { mark::LAID_OUT } else { 0 };
        let (scalar, shape, locations) = (scalar::POINTER, shape::SCALAR, physical.into());
        let base = Ty { id, op, leaf: id, component: id, count: 1, largest: 8, ..Ty::default() };
        Ty { scalar, shape, inner, storage, holds, marks, locations, ..base }
    }

    fn summarize_struct(&self, i: &Inst, mut ty: Ty) -> Ty {
        for member in i.args.iter().map(|&member| self.ty(member)) {
            ty.holds |= member.holds;
            ty.depth = ty.depth.max(member.depth);
            ty.largest = ty.largest.max(member.largest);
            ty.locations = ty.locations.saturating_add(member.locations);
        }
        for applied in self.decorations(i.id) {
            use Decoration as D;
            ty.is_block |= applied.kind == D::Block;
            ty.is_buffer_block |= applied.kind == D::BufferBlock;
            ty.has_builtin_members |= applied.kind == D::BuiltIn;
            ty.has_invariant_members |= applied.kind == D::Invariant;
            ty.holds |= match applied.kind {
                D::Location => holds::PLACED_MEMBER,
                D::Offset => holds::LAYOUT | holds::OFFSET,
                D::Block | D::BufferBlock | D::OffsetIdEXT | D::MatrixStride | D::RowMajor | D::ColMajor => {
                    holds::LAYOUT
                }
                _ => 0,
            };
        }
        if ty.is_any_block() {
            ty.holds |= holds::BLOCK;
        }
        if ty.has_builtin_members {
            ty.holds &= !holds::USER_BOOL;
        }
        Ty { count: i.args.len() as u32, depth: ty.depth + 1, ..ty }
    }

    pub fn has_stride(&self, id: u32) -> bool {
        self.decorated(id, Decoration::ArrayStride) || self.decorated(id, Decoration::ArrayStrideIdEXT)
    }

    /// The type that operand `n` names.
    pub fn named_type(&self, i: &Inst, n: usize) -> Check<&Ty> {
        let ty = self.ty(i.arg(n));
        ensure!(ty.exists(), "{} must be a type", self.describe_operand(i, n));
        Ok(ty)
    }

    fn named_data_type(&self, i: &Inst, n: usize) -> Check<&Ty> {
        let ty = self.named_type(i, n)?;
        ensure!(!ty.is_void(), "{} cannot be void", self.describe_operand(i, n));
        Ok(ty)
    }

    pub fn type_declaration(&self, i: &Inst) -> Check {
        match i.op {
            Op::TypeInt => self.int_type(i),
            Op::TypeFloat => self.float_type(i),
            Op::TypeVector | Op::TypeVectorIdEXT => self.vector_type(i),
            Op::TypeMatrix => {
                ensure!(
                    self.ty(i.arg(0)).is(FLOAT.vector(0)),
                    category = Data,
                    "the columns of a matrix must be float vectors"
                );
                ensure!((2..=4).contains(&i.arg(1)), category = Data, "a matrix has 2, 3 or 4 columns");
                Ok(())
            }
            Op::TypeArray | Op::TypeRuntimeArray => self.array_type(i),
            Op::TypeStruct => self.struct_type(i),
            Op::TypePointer => self.named_type(i, 1).and_then(|_| self.storage_allowed(StorageClass(i.arg(0)))),
            Op::TypeUntypedPointerKHR => self.untyped_pointer_type(StorageClass(i.arg(0))),
            Op::TypeFunction => {
                self.named_type(i, 0)?;
                let limit = self.options.limits.function_args as usize;
                ensure!(
                    i.args.len() - 1 <= limit,
                    "a function may have at most {limit} parameters; raise that with --max-function-args"
                );
                (1..i.args.len()).try_for_each(|n| self.named_data_type(i, n).map(drop))
            }
            Op::TypeImage => self.image_type(i),
            Op::TypeSampledImage => self.sampled_image_type(i),
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => self.cooperative_matrix_type(i),
            Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => self.tensor_addressing_type(i),
            Op::TypeTensorARM => self.tensor_type(i),
            Op::TypeBufferEXT => {
                let buffer = matches!(StorageClass(i.arg(0)), StorageClass::StorageBuffer | StorageClass::Uniform);
                ensure!(buffer, "a buffer descriptor is for StorageBuffer or Uniform storage");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn has_16_bit_storage(&self) -> bool {
        self.has_any(&[
            C::StorageBuffer16BitAccess,
            C::StoragePushConstant16,
            C::StorageInputOutput16,
            C::WorkgroupMemoryExplicitLayout16BitAccessKHR,
        ])
    }

    fn int_type(&self, i: &Inst) -> Check {
        let width = i.arg(0);
        let enabled = match width {
            4 => self.has(C::Int4TypeINTEL),
            8 => self.has_any(&[
                C::Int8,
                C::StorageBuffer8BitAccess,
                C::StoragePushConstant8,
                C::WorkgroupMemoryExplicitLayout8BitAccessKHR,
            ]),
            16 => self.has(C::Int16) || self.has_16_bit_storage() || self.has_extension("SPV_AMD_gpu_shader_int16"),
            32 => true,
            64 => self.has(C::Int64),
            _ => false,
        };
        let arbitrary = !matches!(width, 0 | 8 | 16 | 64) && self.has(C::ArbitraryPrecisionIntegersALTERA);
        ensure!(enabled || arbitrary, category = Data, "no declared capability allows {width}-bit integers");
        ensure!(i.arg(1) <= 1, "the signedness must be 0 or 1");
        ensure!(
            i.arg(1) == 0 || !self.has(C::Kernel),
            category = Binary,
            "under the Kernel capability, integers have signedness 0"
        );
        Ok(())
    }

    fn float_type(&self, i: &Inst) -> Check {
        let width = i.arg(0);
        if let Some(encoding) = i.get(1).map(FPEncoding) {
            let expected = match encoding {
                FPEncoding::BFloat16KHR => 16,
                FPEncoding::Float6E2M3EXT | FPEncoding::Float6E3M2EXT => 6,
                FPEncoding::Float4E2M1EXT => 4,
                _ => 8,
            };
            ensure!(width == expected, category = Data, "the encoding {encoding} takes {expected} bits");
            return Ok(());
        }
        let enabled = match width {
            16 => {
                self.has_any(&[C::Float16, C::Float16Buffer])
                    || self.has_16_bit_storage()
                    || self.has_extension("SPV_AMD_gpu_shader_half_float")
                    || self.has_extension("SPV_AMD_gpu_shader_half_float_fetch")
            }
            32 => true,
            64 => self.has(C::Float64),
            _ => false,
        };
        ensure!(enabled, category = Data, "no declared capability allows {width}-bit floats");
        Ok(())
    }

    fn vector_type(&self, i: &Inst) -> Check {
        let component = self.ty(i.arg(0));
        let gathered = component.is_pointer() && self.has(C::MaskedGatherScatterINTEL);
        ensure!(component.is(SCALAR) || gathered, "the components of a vector must be scalars");
        if i.op == Op::TypeVectorIdEXT {
            ensure!(component.is(NUMBER) || self.has(C::LongVectorEXT), "a cooperative vector must hold numbers");
            return self.length(i, 1);
        }
        let count = i.arg(1);
        let enabled = (2..=4).contains(&count)
            || (matches!(count, 8 | 16) && self.has(C::Vector16))
            || (count > 0 && self.has(C::LongVectorEXT))
            || (count > 1 && self.has(C::VectorAnyINTEL));
        ensure!(enabled, category = Data, "no declared capability allows vectors of {count} components");
        Ok(())
    }

    /// Checks that operand `n` is a constant whose value, if it is fixed, is positive.
    fn length(&self, i: &Inst, n: usize) -> Check {
        self.expect_constant_operand(i, n, INT)?;
        let (length, ty) = (self.def(i.arg(n)), self.at(i, n));
        if let Op::Constant | Op::ConstantNull = length.op {
            let negative = ty.scalar == scalar::SIGNED && length.args.last().is_some_and(|&high| high >> 31 != 0);
            ensure!(!negative && length.args.iter().any(|&word| word != 0), "the length must be at least 1");
        }
        Ok(())
    }

    fn array_type(&self, i: &Inst) -> Check {
        let element = self.named_data_type(i, 0)?;
        ensure!(
            !(self.shader && element.is_any_block() && self.has_stride(i.id)),
            "an array of blocks cannot have a stride"
        );
        ensure!(
            !(self.vulkan && element.op == Op::TypeRuntimeArray),
            vuid = "StandaloneSpirv-OpTypeRuntimeArray-04680",
            "a runtime array cannot be the element of an array"
        );
        if i.op == Op::TypeArray { self.length(i, 1) } else { Ok(()) }
    }

    fn struct_type(&self, i: &Inst) -> Check {
        let (ty, limits) = (self.ty(i.id), &self.options.limits);
        ensure!(
            ty.count <= limits.struct_members,
            "a structure may have at most {} members; raise that with --max-struct-members",
            limits.struct_members
        );
        ensure!(
            ty.depth <= limits.struct_depth,
            "structures may nest at most {} deep; raise that with --max-struct-depth",
            limits.struct_depth
        );
        for n in 0..i.args.len() {
            let member = self.named_data_type(i, n)?;
            ensure!(
                !member.has_builtin_members,
                "{} has built-in members, so it cannot be a member",
                IdOperand(member.id)
            );
            ensure!(!(ty.is_any_block() && member.holds(holds::BLOCK)), "member {n} nests a block within a block");
            ensure!(
                !(self.vulkan && member.op == Op::TypeRuntimeArray) || (n + 1 == i.args.len() && ty.is_any_block()),
                vuid = "StandaloneSpirv-OpTypeRuntimeArray-04680",
                "a runtime array must be the last member of a Block or BufferBlock"
            );
        }
        if ty.has_builtin_members {
            let built_in = |member| self.member_decoration(i.id, member, Decoration::BuiltIn).is_some();
            ensure!((0..ty.count).all(built_in), "if one member is a built-in, all must be");
        }
        if self.vulkan && !self.options.before_hlsl_legalization {
            // Like spirv-val, this allows acceleration structures and tensors, which DXC leaves in structures.
            let mut opaque = holds::IMAGE_OR_SAMPLER | holds::SAMPLED_IMAGE | holds::OTHER_OPAQUE;
            if self.has(C::BindlessTextureNV) {
                opaque &= !(holds::IMAGE_OR_SAMPLER | holds::SAMPLED_IMAGE);
            }
            if self.has(C::DescriptorHeapEXT) {
                opaque &= !holds::IMAGE_OR_SAMPLER;
            }
            ensure!(
                !ty.holds(opaque),
                vuid = "StandaloneSpirv-None-04667",
                "a structure cannot contain an opaque type"
            );
        }
        Ok(())
    }

    fn untyped_pointer_type(&self, storage: StorageClass) -> Check {
        use StorageClass as S;
        match storage {
            _ if !self.vulkan => Ok(()),
            S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform | S::PushConstant => Ok(()),
            S::Workgroup => self.needs(C::WorkgroupMemoryExplicitLayoutKHR, "an untyped Workgroup pointer"),
            S::UniformConstant | S::Image if self.has(C::DescriptorHeapEXT) => Ok(()),
            _ => fail!(
                vuid = "StandaloneSpirv-OpTypeUntypedPointerKHR-11417",
                "an untyped pointer needs storage with an explicit layout"
            ),
        }
    }

    /// Checks an `OpTypeForwardPointer`, once every type is declared.
    pub fn forward_pointer(&self, i: &Inst) -> Check {
        let pointer = self.ty(i.arg(0));
        ensure!(pointer.is_pointer(), "{} must be a pointer type", IdOperand(i.arg(0)));
        ensure!(pointer.storage.0 == i.arg(1), "the storage class differs from that of {}", IdOperand(pointer.id));
        ensure!(
            pointer.is_untyped_pointer() || self.ty(pointer.inner).is_struct(),
            "a forward pointer must point to a structure"
        );
        ensure!(
            !self.vulkan || pointer.storage == StorageClass::PhysicalStorageBuffer,
            vuid = "StandaloneSpirv-OpTypeForwardPointer-04711",
            "a forward pointer must be for PhysicalStorageBuffer storage"
        );
        Ok(())
    }

    /// Reports each repeated declaration of a type that is neither an aggregate nor a pointer.
    pub fn check_unique_types(&self) {
        if self.has_extension("SPV_VALIDATOR_ignore_type_decl_unique") {
            return;
        }
        let may_repeat =
            |ty: &Ty| ty.is_array() || ty.is_struct() || ty.is_pointer() || ty.op == Op::TypeNodePayloadArrayAMDX;
        let forward = self.section(&self.module.globals).filter(|i| i.op == Op::TypeForwardPointer);
        let mut unique: Vec<_> =
            self.types[1..].iter().filter(|ty| !may_repeat(ty)).map(|ty| self.def(ty.id)).chain(forward).collect();
        unique.sort_by_key(|i| (i.op, i.args));
        for [first, second] in unique.array_windows() {
            let distinct = || {
                ensure!(
                    (first.op, first.args) != (second.op, second.args),
                    category = Data,
                    "the type is already declared"
                );
                Ok(())
            };
            self.report(second.id, distinct());
        }
    }

    /// Whether two types differ only in their ids and decorations. With `layout`, offsets must not differ either.
    pub fn logically_match(&self, a: u32, b: u32, layout: bool) -> bool {
        // Pairs stay proved between calls, so shared parts are compared once.
        let mut proved = self.matching_types.borrow_mut();
        let mut pending = vec![(a, b)];
        while let Some((a, b)) = pending.pop() {
            if a == b || !proved.insert((a, b, layout)) {
                continue;
            }
            let (x, y) = (self.def(a), self.def(b));
            let offset = |id, member| self.member_decoration(id, member, Decoration::Offset).map(Applied::value);
            let agree = |member| offset(a, member).zip(offset(b, member)).is_none_or(|(x, y)| x == y);
            match (x.op, y.op) {
                (Op::TypeArray, Op::TypeArray) if x.arg(1) == y.arg(1) => pending.push((x.arg(0), y.arg(0))),
                (Op::TypeStruct, Op::TypeStruct)
                    if x.args.len() == y.args.len() && (!layout || (0..x.args.len() as u32).all(agree)) =>
                {
                    pending.extend(x.args.iter().copied().zip(y.args.iter().copied()));
                }
                _ => {
                    proved.clear();
                    return false;
                }
            }
        }
        true
    }
}
