//! Decorations: which instruction states each, what it may decorate, and which may not meet on one target.

use crate::prelude::*;
use spirula_grammar::{FPFastMathMode, FPRoundingMode, LinkageType};
use spirula_ir::Id;
use {Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Annotations;

#[rustfmt::skip]
fn never_on_members(kind: D) -> bool {
    matches!(
        kind,
        D::SpecId | D::Block | D::BufferBlock | D::ArrayStride | D::GLSLShared | D::GLSLPacked | D::CPacked | D::Aliased
            | D::Constant | D::Uniform | D::UniformId | D::SaturatedConversion | D::Index | D::Binding
            | D::FuncParamAttr | D::FPRoundingMode | D::FPFastMathMode | D::LinkageAttributes | D::NoContraction
            | D::InputAttachmentIndex | D::Alignment | D::MaxByteOffset | D::AlignmentId | D::MaxByteOffsetId
            | D::NoSignedWrap | D::NoUnsignedWrap | D::NonUniform | D::RestrictPointer | D::AliasedPointer
            | D::CounterBuffer | D::ArrayStrideIdEXT | D::DescriptorSet
    )
}

fn may_repeat(kind: D) -> bool {
    matches!(kind, D::UserSemantic | D::FuncParamAttr | D::CacheControlLoadINTEL | D::CacheControlStoreINTEL)
}

const EXCLUSIVE: [(D, D); 7] = [
    (D::AliasedPointer, D::RestrictPointer),
    (D::Block, D::BufferBlock),
    (D::RowMajor, D::ColMajor),
    (D::Restrict, D::Aliased),
    (D::Offset, D::OffsetIdEXT),
    (D::ArrayStride, D::ArrayStrideIdEXT),
    (D::FPFastMathMode, D::NoContraction),
];

impl Validator<'_> {
    /// Checks the form of one instruction of the annotation section.
    pub fn annotation(&self, i: &Inst) -> Check {
        let takes_ids =
            |kind: D| kind.info().is_some_and(|info| info.parameters().iter().any(|operand| operand.kind.is_id()));
        match i.op {
            Op::Decorate | Op::DecorateId => {
                let kind = D(i.arg(1));
                ensure!(
                    takes_ids(kind) == (i.op == Op::DecorateId),
                    "OpDecorateId is for exactly the decorations that take ids"
                );
                if self.def(i.arg(0)).op == Op::DecorationGroup {
                    ensure!(i.op == Op::Decorate, "a group cannot have decorations that take ids");
                    return Ok(());
                }
                ensure!(
                    !matches!(kind, D::RowMajor | D::ColMajor | D::MatrixStride),
                    "{kind} is for members of structures"
                );
                self.decoration_target(&self.def(i.arg(0)), kind, i.arg(2))
            }
            Op::MemberDecorate | Op::MemberDecorateIdEXT => {
                let kind = D(i.arg(2));
                self.member_exists(i.arg(0), i.arg(1))?;
                ensure!(!never_on_members(kind), "{kind} cannot decorate a member");
                ensure!(
                    (kind == D::OffsetIdEXT) == (i.op != Op::MemberDecorate),
                    "OpMemberDecorateIdEXT is for OffsetIdEXT alone"
                );
                Ok(())
            }
            Op::GroupDecorate | Op::GroupMemberDecorate => {
                let is_group = |id| self.def(id).op == Op::DecorationGroup;
                ensure!(
                    is_group(i.arg(0)) && self.position_of(i.arg(0)) < self.position_of(i.id),
                    "{} must be an earlier decoration group",
                    IdOperand(i.arg(0))
                );
                if i.op == Op::GroupDecorate {
                    ensure!(!i.from(1).iter().copied().any(is_group), "a group cannot be applied to a group");
                    let mut targets = i.from(1).to_vec();
                    targets.sort_unstable();
                    ensure!(targets.array_windows().all(|[a, b]| a != b), "a target can be listed only once");
                    return Ok(());
                }
                i.from(1).as_chunks().0.iter().try_for_each(|&[id, member]| self.member_exists(id, member))
            }
            _ => Ok(()),
        }
    }

    /// Checks what a decoration is put on.
    fn decoration_target(&self, target: &Inst, kind: D, value: u32) -> Check {
        let variable = matches!(target.op, Op::Variable | Op::UntypedVariableKHR);
        let ty = self.ty(target.id);
        ensure!(
            !(self.vulkan && matches!(kind, D::GLSLShared | D::GLSLPacked)),
            vuid = "StandaloneSpirv-GLSLShared-04669",
            "Vulkan has no {kind} layout"
        );
        let (fits, what) = match kind {
            D::SpecId => (
                matches!(
                    target.op,
                    Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantDataKHR
                ),
                "a scalar specialization constant",
            ),
            D::Block | D::BufferBlock | D::GLSLShared | D::GLSLPacked | D::CPacked => {
                (ty.is_struct(), "a structure type")
            }
            D::ArrayStride => (ty.is_array() || ty.is_pointer(), "an array or pointer type"),
            D::ArrayStrideIdEXT => (ty.is_array(), "an array type"),
            D::BuiltIn if self.shader && value == BuiltIn::WorkgroupSize.0 => {
                (self.is_constant(target.id), "a constant")
            }
            D::BuiltIn
            | D::Invariant
            | D::Constant
            | D::Location
            | D::Index
            | D::Binding
            | D::DescriptorSet
            | D::InputAttachmentIndex => (variable, "a variable"),
            D::NoPerspective
            | D::Flat
            | D::Patch
            | D::Centroid
            | D::Sample
            | D::Restrict
            | D::Aliased
            | D::Volatile
            | D::Coherent
            | D::NonWritable
            | D::NonReadable
            | D::XfbBuffer
            | D::XfbStride
            | D::Component
            | D::Stream
            | D::RestrictPointer
            | D::AliasedPointer
            | D::PerVertexKHR
            | D::PerPrimitiveEXT => {
                let declares = variable
                    || matches!(target.op, Op::FunctionParameter | Op::RawAccessChainNV | Op::BufferPointerEXT);
                (declares && self.ty(target.ty).is_pointer(), "a variable or a pointer parameter")
            }
            _ => return Ok(()),
        };
        ensure!(
            fits || kind != D::BuiltIn || variable || self.is_constant(target.id),
            category = Data,
            "{kind} must decorate {what}"
        );
        ensure!(fits, "{kind} must decorate {what}");
        if !self.vulkan {
            return Ok(());
        }
        let storage = self.ty(target.ty).storage;
        let interface = matches!(storage, S::Input | S::Output);
        match kind {
            D::Location | D::Component => ensure!(
                interface
                    || (S::CallableDataKHR..=S::ShaderRecordBufferKHR).contains(&storage)
                    || matches!(storage, S::HitObjectAttributeNV | S::HitObjectAttributeEXT | S::TileImageEXT),
                vuid = "StandaloneSpirv-Location-06672",
                "{storage} storage has no {kind}"
            ),
            D::Index => ensure!(storage == S::Output, "Index is for Output storage"),
            D::Binding | D::DescriptorSet => ensure!(
                matches!(storage, S::StorageBuffer | S::Uniform | S::UniformConstant | S::TileAttachmentQCOM),
                vuid = "StandaloneSpirv-DescriptorSet-06491",
                "{storage} storage has no {kind}"
            ),
            D::InputAttachmentIndex => ensure!(
                storage == S::UniformConstant,
                vuid = "StandaloneSpirv-InputAttachmentIndex-06678",
                "an input attachment is UniformConstant"
            ),
            D::Flat | D::NoPerspective | D::Centroid | D::Sample => {
                ensure!(interface, vuid = "StandaloneSpirv-Flat-04670", "{kind} is for Input and Output storage")
            }
            D::PerVertexKHR => ensure!(
                storage == S::Input,
                vuid = "StandaloneSpirv-PerVertexKHR-06777",
                "PerVertexKHR is for Input storage"
            ),
            _ => {}
        }
        Ok(())
    }

    /// Checks every decoration as applied, directly or through a group.
    pub fn check_decorations(&self) {
        for together in self.applied.chunk_by(|a, b| (a.target, a.member) == (b.target, b.member)) {
            let target = self.def(together[0].target);

            for (n, applied) in together.iter().enumerate() {
                let outcome =
                    self.coexists(applied, &together[n + 1..]).and_then(|()| self.applied_decoration(&target, applied));
                self.report(applied.source, outcome);
            }
        }
        if self.has_mode_anywhere(ExecutionMode::FPFastMathDefault) {
            self.check_fast_math_defaults();
        }
    }

    fn coexists(&self, applied: &Applied, later: &[Applied]) -> Check {
        let Applied { target, kind, member, .. } = *applied;
        // Groups may overlap, as long as they agree.
        let direct = |applied: &Applied| self.def(applied.source).arg(0) == target;
        let clashes = |next: &Applied| next.parameters != applied.parameters || (direct(applied) && direct(next));
        let repeats = later.first().is_some_and(|next| next.kind == kind && clashes(next));
        ensure!(!repeats || may_repeat(kind), "{} has the decoration {kind} more than once", IdOperand(target));
        for (_, other) in EXCLUSIVE.into_iter().filter(|pair| pair.0 == kind) {
            ensure!(self.member_decoration(target, member, other).is_none(), "{kind} and {other} exclude each other");
        }
        Ok(())
    }

    fn applied_decoration(&self, target: &Inst, applied: &Applied) -> Check {
        let (kind, value) = (applied.kind, applied.value());
        if target.op == Op::DecorationGroup {
            return Ok(());
        }
        if self.def(applied.source).arg(0) != target.id {
            // It comes through a group, and must suit its target all the same.
            match applied.member {
                // These only name a packing rule, so they have no effect on other targets.
                WHOLE if matches!(kind, D::GLSLShared | D::GLSLPacked) && !self.vulkan => {}
                WHOLE => self.decoration_target(target, kind, value)?,
                _ => ensure!(!never_on_members(kind), "{kind} cannot decorate a member"),
            }
        }
        let ty = self.ty(target.ty);
        if matches!(self.def(applied.source).op, Op::DecorateId | Op::MemberDecorateIdEXT) && kind != D::CounterBuffer {
            let earlier = |&id: &u32| self.position_of(id) < self.position_of(target.id);
            ensure!(applied.parameters.iter().all(earlier), "the operands of {kind} must be defined before its target");
        }
        match kind {
            D::RelaxedPrecision => {
                let on_type = self.ty(target.id).exists() && applied.member == WHOLE;
                ensure!(!on_type, "RelaxedPrecision cannot decorate a type");
            }
            D::Block | D::BufferBlock => ensure!(target.op == Op::TypeStruct, "{kind} must decorate a structure type"),
            D::Location if applied.member == WHOLE => {
                ensure!(
                    matches!(target.op, Op::Variable | Op::UntypedVariableKHR),
                    "Location must decorate a variable or a member"
                );
            }
            D::Component => self.component(target, applied)?,
            D::Coherent | D::Volatile => {
                ensure!(self.memory_model != MemoryModel::Vulkan, "the Vulkan memory model has no {kind} decoration")
            }
            D::NonWritable | D::NonReadable if applied.member == WHOLE => self.restricted_access(target, kind)?,
            D::Uniform | D::UniformId => {
                ensure!(ty.exists() && !ty.is_void(), "{kind} must decorate a value");
                if kind == D::UniformId {
                    self.execution_scope(&self.def(applied.source), value)?;
                }
            }
            D::NoSignedWrap | D::NoUnsignedWrap => ensure!(
                matches!(target.op, Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical | Op::SNegate | Op::ExtInst),
                "{kind} cannot decorate an {}",
                target.op
            ),
            D::FPFastMathMode => self.fast_math_flags(FPFastMathMode(value))?,
            D::FPRoundingMode => self.rounding_mode(target, FPRoundingMode(value))?,
            D::LinkageAttributes if target.op == Op::Variable => {
                ensure!(
                    target.args.len() < 2 || self.linkage(target.id) != Some(LinkageType::Import),
                    "an imported variable cannot have an initializer"
                );
            }
            D::BuiltIn if value == BuiltIn::WorkgroupSize.0 => {
                let empty =
                    target.op == Op::ConstantComposite && target.args.iter().any(|&size| self.int(size) == Some(0));
                ensure!(!empty, "a workgroup cannot be empty");
            }
            D::BuiltIn if self.vulkan => ensure!(
                !self.decorated(target.id, D::Location) && !self.decorated(target.id, D::Component),
                vuid = "StandaloneSpirv-Location-04915",
                "a built-in has no Location or Component"
            ),
            D::CooperativeMatrixTransposeEXT => ensure!(
                ty.is_cooperative()
                    && ((Op::ConvertFToU..=Op::FConvert).contains(&target.op)
                        || target.op == Op::CooperativeMatrixConvertNV),
                "{kind} must decorate a conversion of a cooperative matrix"
            ),
            D::UTFEncodedKHR => {
                let array = self.ty(target.id);
                ensure!(
                    array.is_array() && self.ty(array.inner).is(INT),
                    "UTFEncodedKHR must decorate an array of integers"
                );
            }
            D::ConditionalINTEL => ensure!(
                self.type_of(value).is(BOOL) && self.is_constant(value),
                "the condition {} must be a Boolean constant",
                IdOperand(value)
            ),
            D::ArrayStrideIdEXT | D::OffsetIdEXT => {
                ensure!(
                    self.type_of(value).is(I32) && self.is_constant(value),
                    "{} must be a 32-bit integer constant",
                    IdOperand(value)
                );
                ensure!(kind == D::OffsetIdEXT || self.int(value) != Some(0), "a stride cannot be 0");
                ensure!(self.ty(target.id).holds(holds::DESCRIPTOR), "{kind} is for types that contain descriptors");
            }
            _ => {}
        }
        Ok(())
    }

    fn component(&self, target: &Inst, applied: &Applied) -> Check {
        let ty = if applied.member == WHOLE {
            let pointer = self.ty(target.ty);
            ensure!(
                matches!(target.op, Op::Variable | Op::FunctionParameter),
                "Component must decorate a variable or a member"
            );
            ensure!(
                target.op != Op::Variable || matches!(pointer.storage, S::Input | S::Output),
                "Component is for Input and Output storage"
            );
            self.ty(pointer.inner)
        } else {
            self.ty(target.arg(applied.member as usize))
        };
        if !self.vulkan {
            return Ok(());
        }
        let (sized, ty, first) = (!ty.holds(holds::RUNTIME_ARRAY), self.ty(ty.leaf), applied.value());
        ensure!(
            ty.is(NUMBERS) && sized,
            vuid = "StandaloneSpirv-Component-10583",
            "Component is for scalars, vectors and arrays of them"
        );
        ensure!(first <= 3, vuid = "StandaloneSpirv-Component-04920", "a location has components 0 to 3");
        if ty.width == 64 {
            ensure!(
                ty.count <= 2,
                vuid = "StandaloneSpirv-Component-07703",
                "a 64-bit vector with a Component has at most two"
            );
            ensure!(
                first % 2 == 0,
                vuid = "StandaloneSpirv-Component-04923",
                "a 64-bit value starts at component 0 or 2"
            );
            ensure!(
                first + 2 * ty.count <= 4,
                vuid = "StandaloneSpirv-Component-04922",
                "the value runs past the end of its location"
            );
        }
        ensure!(
            first.saturating_add(ty.count) <= 4,
            vuid = "StandaloneSpirv-Component-04921",
            "the value runs past the end of its location"
        );
        Ok(())
    }

    fn restricted_access(&self, target: &Inst, kind: D) -> Check {
        let pointer = self.ty(target.ty);
        let data = self.ty(self.data_type(target).leaf);
        let fits = match pointer.storage {
            _ if !pointer.is_pointer() => false,
            _ if target.op == Op::RawAccessChainNV => true,
            storage if target.op == Op::BufferPointerEXT => storage != S::Uniform || kind == D::NonReadable,
            S::Function | S::Private => self.since(4) && target.op != Op::FunctionParameter && kind == D::NonWritable,
            S::Uniform => data.is_any_block() || !data.exists(),
            S::TileAttachmentQCOM => true,
            S::StorageBuffer => data.is_block || pointer.is_untyped_pointer(),
            S::UniformConstant => {
                (data.op == Op::TypeImage && self.def(data.id).arg(5) == 2)
                    || data.op == Op::TypeTensorARM
                    || pointer.is_untyped_pointer()
            }
            _ => false,
        };
        ensure!(fits, "{kind} cannot decorate {}, which is not a storage image or a buffer", IdOperand(target.id));
        Ok(())
    }

    fn rounding_mode(&self, target: &Inst, mode: FPRoundingMode) -> Check {
        if self.shader {
            ensure!(target.op == Op::FConvert, "in a shader, FPRoundingMode must decorate an OpFConvert");
            let usual = matches!(mode, FPRoundingMode::RTE | FPRoundingMode::RTZ);
            ensure!(
                usual || !self.vulkan,
                vuid = "StandaloneSpirv-FPRoundingMode-04675",
                "the rounding mode must be RTE or RTZ"
            );
        } else if target.op == Op::FDiv
            || (target.op == Op::ExtInst && target.arg(1) == spirula_grammar::OpenCl::sqrt.0)
        {
            ensure!(
                self.has_extension("SPV_INTEL_rounded_divide_sqrt"),
                "a division or square root has no rounding mode"
            );
        } else {
            let converts = (Op::ConvertFToU..=Op::ConvertUToF).contains(&target.op) || target.op == Op::FConvert;
            ensure!(converts, "FPRoundingMode must decorate a conversion to or from floats");
        }
        Ok(())
    }

    /// Checks a shader's use of a conversion that has a rounding mode.
    pub fn rounded_use(&self, i: &Inst, value: u32) -> Check {
        if i.op == Op::FConvert {
            return Ok(());
        }
        let pointer = self.at(i, 0);
        ensure!(
            i.op == Op::Store && i.arg(1) == value,
            "{} has a rounding mode, so it can only be stored",
            IdOperand(value)
        );
        ensure!(self.type_of(value).is(FLOATS.bits(16)), "a value with a rounding mode must be made of 16-bit floats");
        ensure!(
            matches!(
                pointer.storage,
                S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform | S::PushConstant | S::Input | S::Output
            ),
            "a value with a rounding mode cannot be stored to {} storage",
            pointer.storage
        );
        Ok(())
    }

    /// Reports `NoContraction` and `Fast` on instructions that entry points with fast-math defaults use.
    fn check_fast_math_defaults(&self) {
        let governed = self
            .module
            .functions
            .iter()
            .zip(&self.functions)
            .filter(|pair| pair.1.reached_by & stage::FAST_MATH_DEFAULT != 0);
        for id in governed.flat_map(|pair| pair.0.insts()) {
            let plain = || {
                for Id(id) in self.module.ids(id).filter(|operand| self.is_constant(operand.0)).chain([id]) {
                    let fast = self
                        .decoration(id, D::FPFastMathMode)
                        .is_some_and(|flags| FPFastMathMode(flags).contains(FPFastMathMode::Fast));
                    ensure!(
                        !fast && !self.decorated(id, D::NoContraction),
                        category = Data,
                        "under FPFastMathDefault, {} can be neither Fast nor NoContraction",
                        IdOperand(id)
                    );
                }
                Ok(())
            };
            self.report(id.0, plain());
        }
    }
}
