//! Which rule checks which opcode.

use crate::prelude::*;
use crate::rules::access_chains::Chain;

/// Whether an opcode is among those from one to another, by number.
macro_rules! between {
    ($op:expr, $first:ident, $last:ident) => {
        (Op::$first.0..=Op::$last.0).contains(&$op.0)
    };
}

impl<'m> Validator<'m> {
    /// Checks an instruction among the types or in a function. The commonest opcodes come first, and are inlined.
    #[inline(always)]
    pub fn dispatch(&mut self, i: &Inst<'m>) -> Check {
        match i.op {
            Op::Load => self.load(i),
            Op::Store => self.store(i),
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(i, Chain { base: 0, offsets: false }),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended(i),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FNegate => self.float_arithmetic(i),
            Op::Variable | Op::UntypedVariableKHR => self.variable(i),
            Op::Label | Op::Branch | Op::NoLine | Op::FunctionEnd | Op::Unreachable | Op::SelectionMerge => Ok(()),
            Op::Phi => {
                self.flow.phis.push((*i, self.flow.block));
                Ok(())
            }
            Op::FunctionCall => {
                self.note_call(i.arg(0));
                self.call(i)
            }
            _ => self.operation(i),
        }
    }

    /// Checks an instruction that changes no state, which may be the operation of an `OpSpecConstantOp`.
    #[inline(never)]
    pub fn operation(&self, i: &Inst) -> Check {
        match i.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FNegate | Op::FmaKHR => {
                self.float_arithmetic(i)
            }
            Op::IAdd
            | Op::ISub
            | Op::IMul
            | Op::SDiv
            | Op::SRem
            | Op::SMod
            | Op::SNegate
            | Op::BitwiseOr
            | Op::BitwiseXor
            | Op::BitwiseAnd
            | Op::Not => self.int_arithmetic(i),
            Op::UDiv | Op::UMod => self.unsigned_arithmetic(i),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.extended_arithmetic(i),
            Op::Dot
            | Op::VectorTimesScalar
            | Op::MatrixTimesScalar
            | Op::VectorTimesMatrix
            | Op::MatrixTimesVector
            | Op::MatrixTimesMatrix
            | Op::OuterProduct => self.linear_algebra(i),
            Op::ShiftRightLogical | Op::ShiftRightArithmetic | Op::ShiftLeftLogical => self.shift(i),
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract | Op::BitReverse | Op::BitCount => {
                self.bit_field(i)
            }
            Op::Any
            | Op::All
            | Op::LogicalEqual
            | Op::LogicalNotEqual
            | Op::LogicalOr
            | Op::LogicalAnd
            | Op::LogicalNot => self.logical(i),
            Op::Select => self.select(i),
            Op::ConvertFToU
            | Op::ConvertFToS
            | Op::ConvertSToF
            | Op::ConvertUToF
            | Op::UConvert
            | Op::SConvert
            | Op::FConvert
            | Op::SatConvertSToU
            | Op::SatConvertUToS => self.numeric_conversion(i),
            Op::QuantizeToF16 => self.quantize(i),
            Op::ConvertPtrToU | Op::ConvertUToPtr => self.address_conversion(i),
            Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => self.generic_cast(i),
            Op::Bitcast => self.bitcast(i),

            Op::CompositeConstruct => self.construct(i),
            Op::CompositeExtract => self.extract(i),
            Op::CompositeInsert => self.insert(i),
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => self.dynamic_component(i),
            Op::VectorShuffle => self.shuffle(i),
            Op::CopyObject => self.copy_object(i),
            Op::Transpose => self.transpose(i),
            Op::Undef | Op::PoisonKHR => self.undef(i),
            Op::FreezeKHR => self.copy_object(i),
            Op::Line => self.line(i),

            Op::Function => self.function(i),
            Op::FunctionParameter => Ok(()),
            Op::BranchConditional => self.conditional_branch(i),
            Op::Switch => self.switch(i),
            Op::LoopMerge => self.loop_merge(i),
            Op::Return | Op::ReturnValue => self.return_(i),

            op if between!(op, IEqual, SLessThanEqual) => self.int_comparison(i),
            op if between!(op, FOrdEqual, FUnordGreaterThanEqual) || between!(op, IsNan, Unordered) => {
                self.float_test(i)
            }
            _ if self.is_constant(i.id) && !self.in_function && self.def(i.id).op == i.op => self.constant(i),
            _ if self.slot(i.id).class == Class::Type => self.type_declaration(i),
            _ => self.rare_operation(i),
        }
    }

    fn rare_operation(&self, i: &Inst) -> Check {
        self.operands_are_values(i)?;
        match i.op {
            op if let Some(chain) = Chain::of(op) => self.access_chain(i, chain),
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(i),
            Op::ArrayLength | Op::UntypedArrayLengthKHR => self.array_length(i),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => self.pointer_comparison(i),
            Op::RawAccessChainNV => self.raw_access_chain(i),
            Op::BufferPointerEXT => self.buffer_pointer(i),
            Op::LifetimeStart | Op::LifetimeStop => self.lifetime(i),
            Op::CopyLogical => self.copy_logical(i),
            Op::ConstantPipeStorage => self.expect_type_opcode(i, RESULT, Op::TypePipeStorage).map(drop),
            Op::PredicatedLoadINTEL | Op::PredicatedStoreINTEL => self.check_predicated_access(i),
            Op::BitcastExtractEXT => self.check_bitcast_extract(i),
            Op::ImageGatherQCOM => self.image_access(i).and_then(|()| self.check_gather_mode(i)),
            Op::ControlBarrierArriveEXT | Op::ControlBarrierWaitEXT => self.barrier(i),
            Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR => {
                self.expect_operand_type(i, RESULT, BOOL).and_then(|_| self.expect_same_type(i, 0, i.ty))
            }
            Op::CooperativeMatrixGetCoordinateEXT => self.check_matrix_coordinate(i),
            Op::CompositeConstructReplicateEXT => self.replicate(i),
            Op::FDot2MixAcc32VALVE | Op::FDot2MixAcc16VALVE | Op::FDot4MixAcc32VALVE => self.mixed_dot(i),
            Op::ExpectKHR => self.expect(i),
            Op::AssumeTrueKHR => self.expect_operand_type(i, 0, BOOL).map(drop),
            Op::ConvertUToAccelerationStructureKHR => self.acceleration_structure_conversion(i),
            Op::AbortKHR => self.abort(i),
            op if between!(op, SDot, SUDotAccSat) => self.integer_dot(i),
            op if between!(op, DPdx, FwidthCoarse) => self.derivative(i),

            Op::SampledImage => self.sampled_image(i),
            Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => self.texel_pointer(i),
            Op::ImageSparseTexelsResident => {
                self.expect_operand_type(i, RESULT, BOOL).and_then(|_| self.expect_operand_types(i, 0, &[INT]))
            }
            op if between!(op, Image, ImageQuerySamples) => self.image_query(i),
            op if between!(op, ImageSampleImplicitLod, ImageWrite) => self.image_access(i),
            op if between!(op, ImageSparseSampleImplicitLod, ImageSparseDrefGather) || op == Op::ImageSparseRead => {
                self.image_access(i)
            }
            Op::ColorAttachmentReadEXT | Op::DepthAttachmentReadEXT | Op::StencilAttachmentReadEXT => {
                self.tile_image_read(i)
            }
            op if between!(op, ImageSampleWeightedQCOM, ImageBlockMatchSADQCOM) => self.image_processing(i),
            op if between!(op, ImageBlockMatchWindowSSDQCOM, ImageBlockMatchGatherSADQCOM) => self.image_processing(i),

            Op::ControlBarrier | Op::MemoryBarrier | Op::NamedBarrierInitialize | Op::MemoryNamedBarrier => {
                self.barrier(i)
            }
            Op::AtomicFlagTestAndSet
            | Op::AtomicFlagClear
            | Op::AtomicFAddEXT
            | Op::AtomicFMinEXT
            | Op::AtomicFMaxEXT => self.atomic(i),
            op if between!(op, AtomicLoad, AtomicXor) => self.atomic(i),
            Op::ReadClockKHR => self.read_clock(i),
            op if between!(op, GroupNonUniformElect, GroupNonUniformQuadSwap) || op == Op::GroupNonUniformRotateKHR => {
                self.non_uniform(i)
            }
            op if between!(op, GroupAsyncCopy, GroupSMax) => self.group(i),
            op if between!(op, ReadPipe, GroupCommitWritePipe) => self.pipe(i),

            Op::BitCastArrayQCOM | Op::ExtractSubArrayQCOM => self.array_view(i),
            Op::CompositeConstructCoopMatQCOM | Op::CompositeExtractCoopMatQCOM => self.matrix_from_rows(i),
            Op::CooperativeMatrixLengthKHR | Op::CooperativeMatrixLengthNV => self.matrix_length(i),
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => self.matrix_multiply(i),
            Op::CooperativeMatrixLoadKHR
            | Op::CooperativeMatrixStoreKHR
            | Op::CooperativeMatrixLoadNV
            | Op::CooperativeMatrixStoreNV => self.matrix_transfer(i),
            Op::CooperativeMatrixConvertNV | Op::CooperativeMatrixTransposeNV => self.matrix_conversion(i),
            Op::CooperativeVectorOuterProductAccumulateNV | Op::CooperativeVectorReduceSumAccumulateNV => {
                self.vector_accumulate(i)
            }
            Op::CooperativeMatrixReduceNV => self.matrix_reduction(i),
            Op::CooperativeMatrixPerElementOpNV => self.matrix_per_element(i),
            Op::CooperativeVectorLoadNV | Op::CooperativeVectorStoreNV => self.vector_transfer(i),
            Op::CooperativeVectorMatrixMulNV | Op::CooperativeVectorMatrixMulAddNV => self.vector_multiply(i),
            Op::CooperativeMatrixLoadTensorNV | Op::CooperativeMatrixStoreTensorNV => self.tensor_transfer(i),
            Op::TensorViewSetClipNV | Op::TensorLayoutSetBlockSizeNV => self.tensor_addressing(i),
            op if between!(op, CreateTensorLayoutNV, TensorViewSetStrideNV) => self.tensor_addressing(i),
            Op::TensorReadARM | Op::TensorWriteARM | Op::TensorQuerySizeARM => self.tensor_access(i),
            _ => self.pipeline_stage(i).and_then(|()| self.ray_tracing(i)),
        }
    }

    /// Checks an instruction that comes before the types.
    pub fn preamble(&self, i: &Inst, previous: Op) -> Check {
        match i.op {
            Op::Capability => self.capability(Capability(i.arg(0))),
            Op::Extension => self.extension(i),
            Op::ExtInstImport => self.import_name(i),
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => self.models(i, previous),
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_mode(i),
            Op::Source | Op::SourceContinued | Op::Name | Op::MemberName => self.source_or_name(i, previous),
            Op::EntryPoint | Op::String => Ok(()),
            _ => self.annotation(i),
        }
    }
}
