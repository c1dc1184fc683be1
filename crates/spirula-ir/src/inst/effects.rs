//! What each instruction does besides giving its result. An instruction that is not listed is [`Effect::Unknown`].

use spirula_grammar::{Class, Decoration, ExtSet, Glsl, ImageOperands, MemoryAccess, Op, OpenCl};

use crate::{Id, Module};

/// The freedom that an optimizer has with an instruction, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A function of its operands. It may be removed, shared, and [run where it did not](Module::may_speculate).
    Speculatable,
    /// A function of its operands, but undefined or costly for some: it may be removed and shared.
    Pure,
    /// It may be removed, but shared only within its block: a derivative, or a handle that must stay by its users.
    Pinned,
    /// Reads memory, other invocations or hidden state. It may be removed.
    Reads,
    /// Describes the code to a debugger, and has no bearing on it.
    Debug,
    /// Writes through its first operand, and does nothing else.
    Writes,
    /// Must run, but changes no memory that a load could see.
    Kept,
    /// Must run, writes through any pointer operand, and lets in the writes of other invocations.
    Synchronizes,
    /// Must run, and may change any memory that it can reach.
    Unknown,
}

impl Effect {
    /// Whether an instruction whose result is unused can go.
    #[inline]
    pub fn is_removable(self) -> bool {
        self <= Effect::Reads
    }
}

/// The effect of an opcode of core arithmetic, none of whose operands can be a pointer or a handle.
#[inline(always)]
pub fn numeric_effect(op: Op) -> Option<Effect> {
    const RUNS: [(Op, Op, Effect); 12] = [
        (Op::VectorExtractDynamic, Op::VectorInsertDynamic, Effect::Pure),
        (Op::VectorShuffle, Op::VectorShuffle, Effect::Speculatable),
        (Op::CompositeExtract, Op::CompositeExtract, Effect::Speculatable),
        (Op::ConvertFToU, Op::ConvertFToS, Effect::Pure),
        (Op::ConvertSToF, Op::QuantizeToF16, Effect::Speculatable),
        (Op::SNegate, Op::FMul, Effect::Speculatable),
        (Op::UDiv, Op::SDiv, Effect::Pure),
        (Op::FDiv, Op::FDiv, Effect::Speculatable),
        (Op::UMod, Op::SMod, Effect::Pure),
        (Op::FRem, Op::LogicalNot, Effect::Speculatable),
        (Op::IEqual, Op::FUnordGreaterThanEqual, Effect::Speculatable),
        (Op::ShiftRightLogical, Op::BitCount, Effect::Speculatable),
    ];
    static TABLE: [Option<Effect>; 256] = {
        let (mut table, mut run) = ([None; 256], 0);
        while run < RUNS.len() {
            let (Op(mut op), Op(last), effect) = RUNS[run];
            while op <= last {
                table[op as usize] = Some(effect);
                op += 1;
            }
            run += 1;
        }
        table
    };
    TABLE.get(usize::from(op.0)).copied().flatten()
}

/// Whether the opcode's operands and result are never aggregates, pointers or handles. False says nothing.
#[inline(always)]
pub fn is_purely_numeric(op: Op) -> bool {
    numeric_effect(op).is_some() && op != Op::CompositeExtract
}

/// Whether the optimizer knows all that `decoration` means. Any other one keeps its target alive and in place.
pub fn is_known_decoration(decoration: Decoration) -> bool {
    decoration.0 <= Decoration::MaxByteOffsetId.0
        || matches!(
            decoration,
            Decoration::SaturatedToLargestFloat8NormalConversionEXT
                | Decoration::NoSignedWrap
                | Decoration::NoUnsignedWrap
                | Decoration::WeightTextureQCOM
                | Decoration::BlockMatchTextureQCOM
                | Decoration::BlockMatchSamplerQCOM
                | Decoration::ExplicitInterpAMD
                | Decoration::NodeSharesPayloadLimitsWithAMDX
                | Decoration::NodeMaxPayloadsAMDX
                | Decoration::TrackFinishWritingAMDX
                | Decoration::PayloadNodeNameAMDX
                | Decoration::PayloadNodeBaseIndexAMDX
                | Decoration::PayloadNodeSparseArrayAMDX
                | Decoration::PayloadNodeArraySizeAMDX
                | Decoration::PayloadDispatchIndirectAMDX
                | Decoration::ArrayStrideIdEXT
                | Decoration::OffsetIdEXT
                | Decoration::PerPrimitiveEXT
                | Decoration::PerViewNV
                | Decoration::PerTaskNV
                | Decoration::PerVertexKHR
                | Decoration::NonUniform
                | Decoration::RestrictPointer
                | Decoration::AliasedPointer
                | Decoration::BindlessSamplerNV
                | Decoration::BindlessImageNV
                | Decoration::BoundSamplerNV
                | Decoration::BoundImageNV
                | Decoration::CounterBuffer
                | Decoration::UserSemantic
                | Decoration::UserTypeGOOGLE
        )
}

impl Module {
    /// Whether `id` or one of its members has a decoration that is not [known](is_known_decoration).
    pub fn has_unknown_decoration(&self, id: Id) -> bool {
        self.decorations(id).any(|found| !is_known_decoration(found.kind))
    }

    /// The effect of an instruction in a block's phis or body. Volatile variables are not looked at here.
    #[inline(always)]
    pub fn effect(&self, id: Id) -> Effect {
        let inst = self.inst(id);
        match (inst.op, inst.len) {
            (op, _) if let Some(effect) = numeric_effect(op) => effect,
            (Op::Load, 1) if !self.is_handle(inst.ty) => Effect::Reads,
            (Op::Store, 2) => Effect::Writes,
            (Op::CompositeConstruct | Op::CompositeInsert | Op::Select | Op::Bitcast, _) => Effect::Speculatable,
            (Op::AccessChain, _) => Effect::Pure,
            (Op::ExtInst, _) => self.extended_effect(id),
            (op, _) => self.rarer_effect(id, op),
        }
    }

    /// Whether the instruction may run where it did not before. Overflow under a promise of none is undefined
    /// behaviour.
    #[inline]
    pub fn may_speculate(&self, id: Id) -> bool {
        let is_promise = |kind| matches!(kind, Decoration::NoSignedWrap | Decoration::NoUnsignedWrap);
        self.effect(id) == Effect::Speculatable && !self.decorations(id).any(|found| is_promise(found.kind))
    }

    /// Whether a load, store or copy has no memory operand but hints about alignment and caching.
    #[inline]
    pub fn is_plain_access(&self, id: Id) -> bool {
        let position = if self.op(id) == Op::Load { 1 } else { 2 };
        let (access, hints) =
            (MemoryAccess(self.word(id, position)), MemoryAccess::Aligned | MemoryAccess::Nontemporal);
        let len = position + 1 + usize::from(access.contains(MemoryAccess::Aligned));
        hints.contains(access) && self.words(id).len() <= len
    }

    fn rarer_effect(&self, id: Id, op: Op) -> Effect {
        match op {
            Op::ExtInstWithForwardRefsKHR => self.extended_effect(id),
            Op::Load | Op::Store if !self.is_plain_access(id) => Effect::Synchronizes,
            Op::Load if self.is_handle(self.ty(id)) => Effect::Pinned,
            Op::Load => Effect::Reads,
            Op::Store => Effect::Writes,
            Op::CopyMemory => {
                if self.is_plain_access(id) {
                    Effect::Writes
                } else {
                    Effect::Synchronizes
                }
            }
            Op::Phi | Op::Variable | Op::UntypedVariableKHR | Op::Nop => Effect::Reads,
            Op::Undef | Op::ImageSparseTexelsResident | Op::ExpectKHR => Effect::Speculatable,
            Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain
            | Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR
            | Op::RawAccessChainNV
            | Op::ImageTexelPointer
            | Op::ArrayLength
            | Op::UntypedArrayLengthKHR
            | Op::PtrEqual
            | Op::PtrNotEqual
            | Op::PtrDiff
            | Op::SizeOf
            | Op::BitcastExtractEXT
            | Op::CooperativeMatrixLengthKHR
            | Op::CooperativeMatrixLengthNV
            | Op::ImageQueryFormat
            | Op::ImageQueryOrder
            | Op::ImageQuerySizeLod
            | Op::ImageQuerySize
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => Effect::Pure,
            Op::SampledImage | Op::Image | Op::ImageQueryLod => Effect::Pinned,
            Op::CooperativeMatrixMulAddKHR
            | Op::CooperativeMatrixMulAddNV
            | Op::CooperativeMatrixConvertUseEXT
            | Op::CooperativeMatrixGetCoordinateEXT
            | Op::CooperativeMatrixTransposeNV
            | Op::CompositeConstructCoopMatQCOM
            | Op::CompositeExtractCoopMatQCOM
            | Op::IsHelperInvocationEXT
            | Op::SubgroupBallotKHR
            | Op::SubgroupFirstInvocationKHR
            | Op::SubgroupAllKHR
            | Op::SubgroupAnyKHR
            | Op::SubgroupAllEqualKHR
            | Op::SubgroupReadInvocationKHR
            | Op::GroupNonUniformRotateKHR => Effect::Reads,
            Op::CooperativeMatrixLoadKHR | Op::PredicatedLoadINTEL
                if MemoryAccess::Aligned.contains(MemoryAccess(self.word(id, 3))) =>
            {
                Effect::Reads
            }
            Op::DemoteToHelperInvocation | Op::AssumeTrueKHR | Op::SetMeshOutputsEXT | Op::ReadClockKHR => Effect::Kept,
            Op::CooperativeMatrixLoadKHR
            | Op::CooperativeMatrixStoreKHR
            | Op::CooperativeMatrixLoadNV
            | Op::CooperativeMatrixStoreNV
            | Op::CopyMemorySized
            | Op::PredicatedLoadINTEL
            | Op::PredicatedStoreINTEL
            | Op::ImageWrite
            | Op::BeginInvocationInterlockEXT
            | Op::EndInvocationInterlockEXT => Effect::Synchronizes,
            Op::CooperativeMatrixReduceNV | Op::CompositeConstructContinuedINTEL => Effect::Unknown,
            _ => match op.info().map(|info| info.class()) {
                Some(
                    Class::Arithmetic | Class::Bit | Class::RelationalAndLogical | Class::Conversion | Class::Composite,
                ) => Effect::Speculatable,
                Some(Class::Derivative) => Effect::Pinned,
                Some(Class::NonUniform) => Effect::Reads,
                Some(Class::Image) => self.image_effect(id),
                Some(Class::Atomic | Class::Barrier) => Effect::Synchronizes,
                _ => Effect::Unknown,
            },
        }
    }

    fn image_effect(&self, id: Id) -> Effect {
        let Some(image) = self.image_inst(id) else { return Effect::Reads };
        // Every other operand, such as `VolatileTexel` and `MakeTexelVisible`, makes the access observable.
        let addressing = ImageOperands(ImageOperands::MinLod.0 * 2 - 1) | ImageOperands::Offsets;
        let hints = ImageOperands::SignExtend | ImageOperands::ZeroExtend | ImageOperands::Nontemporal;
        if !(addressing | hints | ImageOperands::NonPrivateTexel).contains(image.mask()) {
            Effect::Kept
        } else if image.kind() == crate::image::ImageKind::Read || image.mask().contains(ImageOperands::NonPrivateTexel)
        {
            Effect::Reads
        } else if image.has_implicit_lod() {
            Effect::Pinned
        } else {
            Effect::Pure
        }
    }

    #[inline(always)]
    fn extended_effect(&self, id: Id) -> Effect {
        match self.ext_inst(id) {
            Some((ExtSet::Glsl, number)) => match Glsl(number) {
                Glsl::Modf | Glsl::Frexp => Effect::Synchronizes,
                Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => Effect::Pinned,
                _ => Effect::Speculatable,
            },
            Some((ExtSet::ShaderDebugInfo, _)) => Effect::Debug,
            Some((set, number)) => self.rarer_extended_effect(id, set, number),
            None => Effect::Unknown,
        }
    }

    fn rarer_extended_effect(&self, id: Id, set: ExtSet, number: u32) -> Effect {
        let takes_pointer = || self.ids(id).any(|arg| self.is_pointer(self.ty(arg)));
        match set {
            ExtSet::OpenCl if OpenCl(number) != OpenCl::printf && !takes_pointer() => Effect::Pure,
            _ if set.is_debug_info() => Effect::Debug,
            _ if set.is_non_semantic() => Effect::Kept,
            _ => Effect::Unknown,
        }
    }
}
