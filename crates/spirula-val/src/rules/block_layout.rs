//! Vulkan's explicit layouts: offsets, strides and alignments, and the storage that must not have them.
//!
//! The walk notes each type that some storage lays out. Sizes and alignments are then computed bottom-up, and each type
//! is checked once for each set of rules and each offset modulo 16 at which it appears.

use crate::context::state::{Alignment, Root};
use crate::prelude::*;
use {Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::BlockLayout;

#[derive(Clone, Copy)]
struct Extent {
    /// For an array: only the distance from its first leaf to its last, or `None` if its length is not fixed.
    size: Option<u64>,
    alignments: [u64; 3],
}

/// The decorations of a member that lay out the matrices in it.
#[derive(Clone, Copy, Default)]
struct Matrices {
    stride: u64,
    row_major: bool,
}

/// A type at an offset modulo 16.
#[derive(Clone, Copy)]
struct Placement {
    ty: u32,
    offset: u64,
}

struct Layouts<'a, 'm> {
    validator: &'a Validator<'m>,
    /// Whether vectors need only the alignment of their components.
    relaxed: bool,
    extents: Vec<Extent>,
    /// For each type and set of rules, a bit for each offset at which it has been checked.
    seen: Vec<[u16; 3]>,
    pending: Vec<Placement>,
}

impl Validator<'_> {
    /// Notes the layout that a variable needs, or checks that it has none.
    pub fn layout_of_variable(&self, i: &Inst, storage: S, data: &Ty) -> Check {
        let explicit = match storage {
            S::Uniform | S::StorageBuffer | S::PushConstant => {
                self.needs_layout(i, storage, data);
                true
            }
            S::Workgroup | S::ShaderRecordBufferKHR if data.is_block => {
                self.needs_layout(i, storage, data);
                true
            }
            S::Function | S::Private => !self.since(5),
            S::Workgroup => false,
            S::UniformConstant => self.is_heap(i.id),
            _ => true,
        };
        ensure!(
            explicit || !data.holds(holds::LAYOUT),
            vuid = "StandaloneSpirv-None-10684",
            "a type in {storage} storage cannot have an explicit layout"
        );
        Ok(())
    }

    /// Notes that an untyped pointer is used to reach a `ty`.
    pub fn untyped_access(&self, i: &Inst, pointer: &Ty, ty: &Ty) {
        if self.vulkan {
            self.needs_layout(i, pointer.storage, ty);
        }
    }

    pub fn needs_layout(&self, i: &Inst, storage: S, ty: &Ty) {
        let (options, leaf) = (self.options, self.ty(ty.leaf));
        // An array of blocks is an array of descriptors, not of memory.
        let ty = if leaf.is_any_block() && storage != S::PhysicalStorageBuffer && storage != S::UniformConstant {
            leaf
        } else {
            ty
        };
        let rules = match storage {
            _ if !(ty.is_struct() || ty.is_array()) || options.skip_block_layout => return,
            S::Workgroup if options.workgroup_scalar_block_layout => Alignment::Scalar,
            S::Workgroup => Alignment::Base,
            _ if options.scalar_block_layout => Alignment::Scalar,
            S::Uniform if !ty.is_buffer_block && !options.uniform_buffer_standard_layout => Alignment::Extended,
            _ => Alignment::Base,
        };
        self.layout_roots.borrow_mut().push(Root { ty: ty.id, rules, instruction: i.id });
    }

    pub fn check_layouts(&self) {
        let roots = self.layout_roots.take();
        if roots.is_empty() {
            return;
        }
        let seen = vec![[0; 3]; self.types.len()];
        let relaxed = self.options.relax_block_layout || self.options.env.api_version() > (1, 0);
        let mut layouts =
            Layouts { validator: self, relaxed, extents: Vec::with_capacity(seen.len()), seen, pending: Vec::new() };
        for ty in &self.types {
            layouts.extents.push(layouts.measure(ty));
        }
        for Root { ty, rules, instruction } in roots {
            layouts.place(ty, 0, rules);
            while let Some(placement) = layouts.pending.pop() {
                self.report(instruction, layouts.check(placement, rules));
            }
        }
    }
}

impl Layouts<'_, '_> {
    /// The value of a decoration, or of its form that takes an id. `Some(None)` is a value that is decided later.
    fn number(&self, id: u32, member: u32, literal: D, by_id: D) -> Option<Option<u64>> {
        let find = |kind| self.validator.member_decoration(id, member, kind).map(Applied::value);
        find(literal).map(|value| Some(value.into())).or_else(|| find(by_id).map(|id| self.validator.int(id)))
    }

    fn offset(&self, id: u32, member: u32) -> Option<Option<u64>> {
        self.number(id, member, D::Offset, D::OffsetIdEXT)
    }

    fn stride(&self, id: u32) -> Option<Option<u64>> {
        self.number(id, WHOLE, D::ArrayStride, D::ArrayStrideIdEXT)
    }

    fn matrices(&self, id: u32, member: u32) -> Matrices {
        let find = |kind| self.validator.member_decoration(id, member, kind).map(Applied::value);
        Matrices { stride: find(D::MatrixStride).unwrap_or(0).into(), row_major: find(D::RowMajor).is_some() }
    }

    fn known(&self, id: u32) -> Extent {
        self.extents.get(self.validator.type_index(id)).copied().unwrap_or(Extent { size: Some(0), alignments: [1; 3] })
    }

    /// The extent of a type, from those of its parts.
    fn measure(&self, ty: &Ty) -> Extent {
        let v = self.validator;
        let uniform = |size: u64, alignment: u64| Extent { size: Some(size), alignments: [alignment.max(1); 3] };
        let descriptor = |layout: Option<crate::DescriptorLayout>| {
            let bindless = v
                .section(&v.module.memory_model)
                .nth(1)
                .filter(|_| ty.holds(holds::IMAGE_OR_SAMPLER | holds::SAMPLED_IMAGE));
            let handle = bindless.map(|mode| u64::from(mode.arg(0) / 8));
            let given = layout.map(|layout| uniform(layout.size.into(), layout.alignment.into()));
            given.or(handle.map(|bytes| uniform(bytes, bytes))).unwrap_or(uniform(0, 1))
        };
        match ty.op {
            Op::TypeInt | Op::TypeFloat | Op::TypePointer | Op::TypeUntypedPointerKHR => {
                uniform(ty.largest.into(), ty.largest.into())
            }
            Op::TypeVector | Op::TypeVectorIdEXT => vector(ty, ty.count),
            Op::TypeArray | Op::TypeRuntimeArray => {
                let inner = if v.ty(ty.inner).is_array() { self.known(ty.inner).size } else { Some(0) };
                let steps = u64::from(ty.count).checked_sub(1).zip(self.stride(ty.id).flatten());
                let size =
                    steps.zip(inner).map(|((steps, stride), inner)| steps.saturating_mul(stride).saturating_add(inner));
                Extent { size, alignments: [1; 3] }
            }
            Op::TypeStruct => {
                let mut extent = Extent { size: Some(0), alignments: [1, 1, 16] };
                for (&member_type, member) in v.def(ty.id).args.iter().zip(0..) {
                    let mut part = self.extent(v.ty(member_type), self.matrices(ty.id, member));
                    if self.relaxed && v.ty(member_type).is_vector() {
                        part.alignments = [part.alignments[0]; 3];
                    }
                    let end = self.offset(ty.id, member).flatten().unwrap_or(0).saturating_add(part.size.unwrap_or(0));
                    extent.size = extent.size.max(Some(end));
                    extent.alignments = std::array::from_fn(|kind| extent.alignments[kind].max(part.alignments[kind]));
                }
                extent
            }
            Op::TypeImage | Op::TypeSampledImage => descriptor(v.options.image_descriptor_layout),
            Op::TypeSampler => descriptor(v.options.sampler_descriptor_layout),
            Op::TypeBufferEXT | Op::TypeAccelerationStructureKHR => descriptor(v.options.buffer_descriptor_layout),
            Op::TypeTensorARM => descriptor(v.options.tensor_descriptor_layout),
            _ => uniform(0, 1),
        }
    }

    /// The whole extent of a type, as a member with these decorations.
    fn extent(&self, ty: &Ty, Matrices { stride, row_major }: Matrices) -> Extent {
        let leaf = self.validator.ty(ty.leaf);
        let mut extent = self.known(leaf.id);
        if leaf.op == Op::TypeMatrix {
            let (columns, rows) = (leaf.count, self.validator.ty(leaf.inner).count);
            extent = vector(leaf, if row_major { columns } else { rows });
            let strides = u64::from(if row_major { rows.saturating_sub(1) } else { columns }) * stride;
            extent.size = extent.size.map(|row| if row_major { strides.saturating_add(row) } else { strides });
        }
        if ty.is_array() {
            extent.size = self.known(ty.id).size.zip(extent.size).map(|(span, last)| span.saturating_add(last));
        }
        if ty.is_array() || leaf.op == Op::TypeMatrix {
            extent.alignments[2] = extent.alignments[2].next_multiple_of(16);
        }
        extent
    }

    fn place(&mut self, ty: u32, offset: u64, rules: Alignment) {
        let (seen, offset) = (&mut self.seen[self.validator.type_index(ty)][rules as usize], offset % 16);
        if *seen >> offset & 1 == 0 {
            *seen |= 1 << offset;
            self.pending.push(Placement { ty, offset });
        }
    }

    fn check(&mut self, Placement { ty, offset }: Placement, rules: Alignment) -> Check {
        let ty = self.validator.ty(ty);
        match ty.op {
            Op::TypeStruct => self.structure(ty, offset, rules),
            Op::TypeArray | Op::TypeRuntimeArray => self.array(ty, offset, None, rules),
            _ => Ok(()),
        }
    }

    /// Checks the outermost dimension of an array. Without its member's decorations, the size of a matrix is unknown.
    fn array(&mut self, ty: &Ty, offset: u64, matrices: Option<Matrices>, rules: Alignment) -> Check {
        let (v, id) = (self.validator, ty.id);
        let stride = match self.stride(id) {
            None if v.ty(ty.inner).is_any_block() => Some(0),
            None => fail!("the array {} needs an ArrayStride", IdOperand(id)),
            Some(Some(0)) => fail!("the array {} cannot have a stride of 0", IdOperand(id)),
            Some(stride) => stride,
        };
        if let Some(stride @ 1..) = stride.filter(|_| matrices.is_some() || v.ty(ty.leaf).op != Op::TypeMatrix) {
            let matrices = matrices.unwrap_or_default();
            let alignment = self.extent(ty, matrices).alignments[rules as usize];
            ensure!(
                stride % alignment == 0,
                "the stride of {}, {stride}, must be a multiple of {alignment}",
                IdOperand(id)
            );
            let size = self.extent(v.ty(ty.inner), matrices).size.unwrap_or(0);
            ensure!(
                size <= stride,
                "the stride of {}, {stride}, is less than the size of an element, {size}",
                IdOperand(id)
            );
        }
        let elements = if ty.op == Op::TypeArray { ty.count.clamp(1, 16) } else { 1 };
        (0..u64::from(elements))
            .for_each(|element| self.place(ty.inner, offset + element * (stride.unwrap_or(0) % 16), rules));
        Ok(())
    }

    fn structure(&mut self, ty: &Ty, start: u64, rules: Alignment) -> Check {
        let (v, id) = (self.validator, ty.id);
        let mut members = Vec::with_capacity(ty.count as usize);
        for (&member_type, member) in v.def(id).args.iter().zip(0..) {
            let Some(offset) = self.offset(id, member) else {
                fail!("member {member} of {} needs an Offset", IdOperand(id))
            };
            members.extend(offset.map(|offset| (offset, member, v.ty(member_type))));
        }
        members.sort_by_key(|member| member.0);
        let mut before_last = members.iter().rev().skip(1);
        ensure!(
            before_last.all(|member| member.2.op != Op::TypeRuntimeArray),
            vuid = "StandaloneSpirv-OpTypeRuntimeArray-04680",
            "the runtime array of {} must have the largest offset",
            IdOperand(id)
        );
        let mut free = 0;
        for (offset, member, part) in members {
            let (matrices, leaf) = (self.matrices(id, member), v.ty(part.leaf));
            let extent = self.extent(part, matrices);
            let (size, alignment) = (extent.size.unwrap_or(0), extent.alignments[rules as usize]);
            if leaf.op == Op::TypeMatrix {
                let has = |kind| v.member_decoration(id, member, kind).is_some();
                ensure!(matrices.stride != 0, "member {member} of {} needs a MatrixStride", IdOperand(id));
                let line = u64::from(if matrices.row_major { leaf.count } else { v.ty(leaf.inner).count })
                    * u64::from(leaf.largest);
                ensure!(
                    matrices.stride >= line,
                    "the matrix stride of member {member} of {} must be at least {line}",
                    IdOperand(id)
                );
                ensure!(
                    has(D::RowMajor) || has(D::ColMajor),
                    "member {member} of {} needs RowMajor or ColMajor",
                    IdOperand(id)
                );
                ensure!(
                    matrices.stride % alignment == 0,
                    "the matrix stride of member {member} of {} must be a multiple of {alignment}",
                    IdOperand(id)
                );
            }
            let loose = self.relaxed && part.is_vector() && rules != Alignment::Scalar;
            let needed = if loose { extent.alignments[0] } else { alignment };
            ensure!(
                offset % needed == 0,
                "member {member} of {} is at offset {offset}, which is not a multiple of {needed}",
                IdOperand(id)
            );
            ensure!(
                offset >= free,
                "member {member} of {} is at offset {offset}, but the bytes before {free} are taken",
                IdOperand(id)
            );
            let within = (start + offset % 16) % 16;
            ensure!(
                !loose || within == 0 || within + size <= 16,
                "member {member} of {} straddles a multiple of 16 bytes",
                IdOperand(id)
            );
            if part.is_array() {
                // Only the member knows a matrix's layout, so its arrays are checked here, to a bounded depth.
                let dimensions =
                    std::iter::successors(Some(part), |array| Some(v.ty(array.inner)).filter(|inner| inner.is_array()));
                for array in dimensions.take(if leaf.op == Op::TypeMatrix { 16 } else { 1 }) {
                    self.array(array, within, Some(matrices), rules)?;
                }
            } else if part.is_struct() {
                self.place(part.id, within, rules);
            }
            free = offset.saturating_add(size);
            if rules != Alignment::Scalar && (part.is_array() || part.is_struct()) {
                free = free.checked_next_multiple_of(alignment).unwrap_or(free);
            }
        }
        Ok(())
    }
}

/// The extent of `count` of the scalars of `ty`.
fn vector(ty: &Ty, count: u32) -> Extent {
    let scalar = u64::from(ty.largest.max(1));
    let aligned = scalar * u64::from(count.clamp(1, 4).next_power_of_two());

    Extent { size: Some(scalar * u64::from(count)), alignments: [scalar, aligned, aligned] }
}
