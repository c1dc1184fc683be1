//! Collects, in one scan, the capabilities that a module's instructions and types require.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use spirula_grammar::{
    AddressingModel, Capability as Cap, Category, Decoration, Dim, GroupOperation, ImageFormat, Op, OperandKind,
    Requirements, Scope, StorageClass, decode,
};
use spirula_ir::image::ImageKind;
use spirula_ir::{Id, IdMap, Module, numeric_effect};

/// A bit of a mask of scalar widths.
const WIDTH_8: u8 = 1;
const WIDTH_16: u8 = 2;

/// The capabilities that allow a type of this width to be declared, besides the arithmetic one.
const STORAGE_8: &[Cap] =
    &[Cap::StorageBuffer8BitAccess, Cap::StoragePushConstant8, Cap::WorkgroupMemoryExplicitLayout8BitAccessKHR];
const STORAGE_16: &[Cap] = &[
    Cap::StorageBuffer16BitAccess,
    Cap::StoragePushConstant16,
    Cap::StorageInputOutput16,
    Cap::WorkgroupMemoryExplicitLayout16BitAccessKHR,
];

/// A key that is equal for instructions with equal requirements; `None` if the instruction must be decoded.
#[inline]
fn get_instruction_kind(module: &Module, id: Id) -> Option<(Op, u32)> {
    let op = module.op(id);
    match (op, module.words(id)) {
        _ if numeric_effect(op).is_some() => Some((op, 0)),
        (Op::Name | Op::MemberName | Op::Constant | Op::ConstantComposite | Op::TypeStruct, _)
        | (Op::Label | Op::Branch | Op::BranchConditional | Op::Phi | Op::AccessChain, _)
        | (Op::CompositeConstruct | Op::CompositeInsert | Op::Select | Op::Bitcast, _)
        | (Op::Load, [_])
        | (Op::Store, [_, _]) => Some((op, 0)),
        (Op::SelectionMerge, &[_, control]) => Some((op, control)),
        (Op::MemberDecorate, &[_, _, decoration, _]) if decoration == Decoration::Offset.0 => Some((op, decoration)),
        _ => module.glsl(id).map(|function| (op, function.0)),
    }
}

#[derive(Default)]
pub struct ModuleRequirements {
    /// Capabilities that must stay enabled if the input enables them.
    pub required: FxHashSet<Cap>,
    /// Lists of which one capability must stay enabled.
    pub alternatives: BTreeSet<Vec<Cap>>,
    /// The grammar rows of the instructions and enumerants in use.
    pub rows: Vec<&'static Requirements>,
    visited_rows: FxHashSet<*const Requirements>,
}

impl ModuleRequirements {
    pub fn collect(module: &Module) -> Self {
        let mut requirements = Self::default();
        // Most instructions repeat an opcode or a decoration whose requirements do not depend on the other operands.
        let (mut visited_kinds, mut previous_kind) = (FxHashSet::default(), None);
        module.insts().filter(|&id| module.op(id) != Op::Capability).for_each(|id| {
            let kind = get_instruction_kind(module, id);
            if kind.is_none_or(|kind| previous_kind.replace(kind) != Some(kind) && visited_kinds.insert(kind)) {
                requirements.add_grammar_rows(module, id);
                requirements.add_image_access(module, id);
                requirements.add_atomic(module, id);
            }
        });
        requirements.add_types(module);
        requirements
    }

    fn require_if(&mut self, condition: bool, capability: Cap) {
        self.required.extend(condition.then_some(capability));
    }

    fn add_row(&mut self, row: &'static Requirements) {
        if row.are_none() || !self.visited_rows.insert(row) {
            return;
        }
        self.rows.push(row);
        match row.capabilities() {
            [] => {}
            &[capability] => self.require_if(true, capability),
            alternatives => _ = self.alternatives.insert(alternatives.to_vec()),
        }
    }

    fn add_grammar_rows(&mut self, module: &Module, id: Id) {
        let (op, words) = (module.op(id), module.words(id));
        let inner = match (module.ext_inst(id), op) {
            (Some((set, number)), _) => set.instruction(number),
            (_, Op::SpecConstantOp) => Op(module.word(id, 0) as u16).info(),
            _ => None,
        };
        op.info().into_iter().chain(inner).for_each(|info| self.add_row(info));
        // The reader has decoded these words already.
        let _ = decode(op, words, module.decode_context(id), |operand| match operand.kind {
            OperandKind::IdScope => self.add_scope(module, module.arg(id, operand.start)),
            OperandKind::IdMemorySemantics => self.add_constancy(module, module.arg(id, operand.start)),
            // Buffer addressing is dropped with its capability, unless it must agree with other modules for linking.
            OperandKind::AddressingModel
                if words[operand.start] == AddressingModel::PhysicalStorageBuffer64.0
                    && !module.has_capability(Cap::Linkage) => {}
            kind if matches!(kind.category(), Category::ValueEnum | Category::BitEnum) => {
                kind.split(words[operand.start]).for_each(|value| self.add_enumerant(op, kind, value));
            }
            _ => {}
        });
    }

    fn add_enumerant(&mut self, op: Op, kind: OperandKind, value: u32) {
        let Some(enumerant) = kind.enumerant(value) else { return };
        self.add_row(enumerant);
        match kind {
            // Which alternative a built-in needs depends on the stage.
            OperandKind::BuiltIn => {
                self.required.extend(enumerant.capabilities());
                if value == spirula_grammar::BuiltIn::PointSize.0 {
                    self.required.extend([Cap::GeometryPointSize, Cap::TessellationPointSize]);
                }
            }
            // The grammar would also accept the clustered or partitioned capability for a plain reduction or scan.
            OperandKind::GroupOperation if value <= GroupOperation::ExclusiveScan.0 => self.require_if(
                op.info().is_some_and(|info| info.capabilities().contains(&Cap::GroupNonUniformArithmetic)),
                Cap::GroupNonUniformArithmetic,
            ),
            _ => {}
        }
    }

    fn add_scope(&mut self, module: &Module, scope: Id) {
        self.add_constancy(module, scope);
        let value = module.const_u32(scope).map(Scope);
        self.require_if(value.is_none_or(|value| value == Scope::Device), Cap::VulkanMemoryModelDeviceScope);
        value.and_then(Scope::info).into_iter().for_each(|enumerant| self.add_row(enumerant));
        // Vulkan 1.0 has subgroups only through these.
        if value == Some(Scope::Subgroup) && !module.is_at_least(3) {
            self.alternatives.insert(vec![Cap::SubgroupBallotKHR, Cap::SubgroupVoteKHR, Cap::GroupNonUniform]);
        }
    }

    /// A scope or memory semantics `operand` may be a specialization constant only with cooperative matrices.
    fn add_constancy(&mut self, module: &Module, operand: Id) {
        if !module.is_const(operand) {
            self.alternatives.insert(vec![Cap::CooperativeMatrixKHR, Cap::CooperativeMatrixNV]);
        }
    }

    fn add_image_access(&mut self, module: &Module, id: Id) {
        let Some(access) = module.image_inst(id) else { return };
        let capability = match access.kind() {
            ImageKind::Read => Cap::StorageImageReadWithoutFormat,
            ImageKind::Write => Cap::StorageImageWriteWithoutFormat,
            _ => return,
        };
        let image = module.image_type(module.ty(access.image()));
        let has_no_format =
            image.is_none_or(|image| image.format == ImageFormat::Unknown && image.dim != Dim::SubpassData);
        self.require_if(has_no_format, capability);
    }

    fn add_atomic(&mut self, module: &Module, id: Id) {
        let op = module.op(id);
        if op.info().is_none_or(|info| info.class() != spirula_grammar::Class::Atomic) {
            return;
        }
        let ty = module.ty(if op == Op::AtomicStore { module.get_atomic_value(id) } else { id });
        self.required.extend(match (op, module.scalar_width(ty)) {
            (Op::AtomicFAddEXT, Some(16)) => Some(Cap::AtomicFloat16AddEXT),
            (Op::AtomicFAddEXT, Some(32)) => Some(Cap::AtomicFloat32AddEXT),
            (Op::AtomicFAddEXT, Some(64)) => Some(Cap::AtomicFloat64AddEXT),
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, Some(16)) => Some(Cap::AtomicFloat16MinMaxEXT),
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, Some(32)) => Some(Cap::AtomicFloat32MinMaxEXT),
            (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, Some(64)) => Some(Cap::AtomicFloat64MinMaxEXT),
            (_, Some(64)) => Some(Cap::Int64Atomics),
            _ => None,
        });
    }

    fn add_types(&mut self, module: &Module) {
        // For each type, the narrow widths that it contains without indirection.
        let mut widths: IdMap<u8> = IdMap::default();
        let mut all_widths = 0;
        for &ty in &module.globals {
            widths[ty] = match module.op(ty) {
                Op::TypeInt | Op::TypeFloat => self.add_scalar_type(module, ty),
                Op::TypePointer | Op::TypeFunction | Op::TypeImage => 0,
                _ if module.ty(ty).is_some() => 0,
                _ => module.ids(ty).fold(0, |mask, element| mask | widths[element]),
            };
            all_widths |= widths[ty];
        }
        for &ty in &module.globals {
            match module.op(ty) {
                Op::TypeImage => self.add_image_type(module, ty),
                Op::TypePointer => self.add_pointer_type(module, ty, widths[module.pointee(ty)]),
                Op::TypeUntypedPointerKHR => self.add_pointer_type(module, ty, all_widths),
                _ => {}
            }
        }
    }

    /// Returns the width mask of `ty`.
    fn add_scalar_type(&mut self, module: &Module, ty: Id) -> u8 {
        let (arithmetic, storage, mask) = match (module.op(ty), module.word(ty, 0)) {
            (Op::TypeInt, 8) => (Cap::Int8, STORAGE_8, WIDTH_8),
            (Op::TypeInt, 16) => (Cap::Int16, STORAGE_16, WIDTH_16),
            (Op::TypeInt, 64) => (Cap::Int64, &[][..], 0),
            (_, 8) => return WIDTH_8,
            (_, 16) => (Cap::Float16, STORAGE_16, WIDTH_16),
            (_, 64) => (Cap::Float64, &[][..], 0),
            _ => return 0,
        };
        self.required.insert(arithmetic);
        self.alternatives.insert([&[arithmetic], storage].concat());
        mask
    }

    fn add_image_type(&mut self, module: &Module, ty: Id) {
        let Some(image) = module.image_type(ty) else { return };
        let (is_storage, is_cube_array) = (image.sampled != 1, image.dim == Dim::Cube && image.arrayed);
        self.require_if(is_storage && image.dim == Dim::_1D, Cap::Image1D);
        self.require_if(is_storage && image.dim == Dim::Rect, Cap::ImageRect);
        self.require_if(is_storage && image.dim == Dim::Buffer, Cap::ImageBuffer);
        self.require_if(is_cube_array, Cap::SampledCubeArray);
        self.require_if(is_storage && is_cube_array, Cap::ImageCubeArray);
        self.require_if(is_storage && image.multisampled, Cap::StorageImageMultisample);
        self.require_if(is_storage && image.multisampled && image.arrayed, Cap::ImageMSArray);
        self.require_if(module.scalar_width(image.sampled_type) == Some(64), Cap::Int64ImageEXT);
    }

    /// Requires the storage capabilities for the `widths` that the pointer type `ty` can reach.
    fn add_pointer_type(&mut self, module: &Module, ty: Id, widths: u8) {
        let (has_8, has_16) = (widths & WIDTH_8 != 0, widths & WIDTH_16 != 0);
        match StorageClass(module.word(ty, 0)) {
            StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer | StorageClass::ShaderRecordBufferKHR => {
                self.require_if(has_8, Cap::StorageBuffer8BitAccess);
                self.require_if(has_16, Cap::StorageBuffer16BitAccess);
            }
            StorageClass::Uniform => {
                // A pointer to a member does not tell which kind of block contains it; the pointer to the block does.
                let block = module.strip_arrays(module.pointee(ty));
                let is_uniform_block = block.is_none() || module.is_decorated(block, Decoration::Block);
                self.require_if(has_8, Cap::UniformAndStorageBuffer8BitAccess);
                self.require_if(has_16, Cap::StorageBuffer16BitAccess);
                self.require_if(has_16 && is_uniform_block, Cap::UniformAndStorageBuffer16BitAccess);
            }
            StorageClass::PushConstant => {
                self.require_if(has_8, Cap::StoragePushConstant8);
                self.require_if(has_16, Cap::StoragePushConstant16);
            }
            StorageClass::Input | StorageClass::Output => self.require_if(has_16, Cap::StorageInputOutput16),
            StorageClass::Workgroup => {
                self.require_if(has_8, Cap::WorkgroupMemoryExplicitLayout8BitAccessKHR);
                self.require_if(has_16, Cap::WorkgroupMemoryExplicitLayout16BitAccessKHR);
            }
            _ => {}
        }
    }
}
