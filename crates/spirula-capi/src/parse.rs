//! `spvBinaryParse`: passes each instruction to a callback, with its decoded operands.

use crate::context::Context;
use crate::owned::Diagnostic;
use crate::{Failure, Out, SUCCESS, Status, borrow_slice, run_with_diagnostic};
use spirula::grammar::{Category, ExtSet, FPEncoding, OperandKind as K};
use spirula::text::{Instruction, NumberType, Parser, native_order};
use std::ffi::c_void;

/// `spv_parsed_operand_t`.
#[repr(C)]
struct ParsedOperand {
    offset: u16,
    num_words: u16,
    kind: u32,
    number_kind: u32,
    number_bit_width: u32,
    fp_encoding: u32,
}

/// `spv_parsed_instruction_t`.
#[repr(C)]
struct ParsedInstruction {
    words: *const u32,
    num_words: u16,
    opcode: u16,
    ext_inst_type: u32,
    type_id: u32,
    result_id: u32,
    operands: *const ParsedOperand,
    num_operands: u16,
}

type HeaderCallback = unsafe extern "C" fn(*mut c_void, u32, u32, u32, u32, u32, u32) -> Status;
type InstructionCallback = unsafe extern "C" fn(*mut c_void, &ParsedInstruction) -> Status;

/// The runs of `spv_operand_type_t` that operands can have: the first value, and the kinds from there on.
#[rustfmt::skip]
const OPERAND_TYPES: &[(u32, &[K])] = &[
    (1, &[
        K::IdRef, K::IdResultType, K::IdResult, K::IdMemorySemantics, K::IdScope, K::LiteralInteger,
        K::LiteralExtInstInteger, K::LiteralSpecConstantOpInteger, K::LiteralContextDependentNumber, K::LiteralFloat,
        K::LiteralString, K::SourceLanguage, K::ExecutionModel, K::AddressingModel, K::MemoryModel, K::ExecutionMode,
        K::StorageClass, K::Dim, K::SamplerAddressingMode, K::SamplerFilterMode, K::ImageFormat, K::ImageChannelOrder,
        K::ImageChannelDataType, K::FPRoundingMode, K::LinkageType, K::AccessQualifier, K::FunctionParameterAttribute,
        K::Decoration, K::BuiltIn, K::GroupOperation, K::KernelEnqueueFlags, K::KernelProfilingInfo, K::Capability,
        K::FPEncoding, K::ImageOperands, K::FPFastMathMode, K::SelectionControl, K::LoopControl, K::FunctionControl,
        K::MemoryAccess, K::FragmentShadingRate,
    ]),
    (56, &[
        K::LegacyDebugInfoFlags, K::LegacyDebugBaseTypeAttributeEncoding, K::LegacyDebugCompositeType,
        K::LegacyDebugTypeQualifier, K::LegacyDebugOperation, K::OpenClDebugInfoFlags,
        K::OpenClDebugBaseTypeAttributeEncoding, K::OpenClDebugCompositeType, K::OpenClDebugTypeQualifier,
        K::OpenClDebugOperation, K::OpenClDebugImportedEntity, K::FPDenormMode, K::FPOperationMode,
        K::QuantizationModes, K::OverflowModes, K::RayFlags, K::RayQueryIntersection,
        K::RayQueryCommittedIntersectionType, K::RayQueryCandidateIntersectionType, K::PackedVectorFormat,
    ]),
    (77, &[K::CooperativeMatrixOperands]),
    (79, &[
        K::CooperativeMatrixLayout, K::CooperativeMatrixUse, K::InitializationModeQualifier, K::HostAccessQualifier,
        K::LoadCacheControl, K::StoreCacheControl, K::NamedMaximumNumberOfRegisters, K::RawAccessChainOperands,
    ]),
    (88, &[K::TensorClampMode, K::CooperativeMatrixReduce, K::TensorAddressingOperands, K::MatrixMultiplyAccumulateOperands]),
    (93, &[
        K::CooperativeVectorMatrixLayout, K::ComponentType, K::KernelPropertyFlags, K::ShaderBuildIdentifierFlags,
        K::ShaderDebugBaseTypeAttributeEncoding, K::ShaderDebugCompositeType, K::ShaderDebugImportedEntity,
        K::ShaderDebugInfoFlags, K::ShaderDebugOperation, K::ShaderDebugTypeQualifier, K::TensorOperands,
    ]),
];

fn operand_types() -> impl Iterator<Item = (u32, K)> {
    OPERAND_TYPES.iter().flat_map(|&(first, kinds)| (first..).zip(kinds.iter().copied()))
}

#[unsafe(no_mangle)]
extern "C" fn spvOperandIsConcrete(operand_type: u32) -> bool {
    operand_types().any(|(value, _)| value == operand_type)
}

#[unsafe(no_mangle)]
extern "C" fn spvOperandIsConcreteMask(operand_type: u32) -> bool {
    operand_types().any(|(value, kind)| value == operand_type && kind.category() == Category::BitEnum)
}

/// `spv_ext_inst_type_t`.
fn ext_inst_type(set: ExtSet) -> u32 {
    match set {
        ExtSet::Glsl => 1,
        ExtSet::OpenCl => 2,
        ExtSet::AmdExplicitVertexParameter => 3,
        ExtSet::AmdTrinaryMinMax => 4,
        ExtSet::AmdGcnShader => 5,
        ExtSet::AmdShaderBallot => 6,
        ExtSet::DebugInfo => 7,
        ExtSet::OpenClDebugInfo => 8,
        ExtSet::ClspvReflection => 9,
        ExtSet::GraphDebugInfo => 10,
        ExtSet::ShaderDebugInfo => 11,
        ExtSet::VkspReflection => 12,
        ExtSet::Tosa => 13,
        ExtSet::ArmMotionEngine => 14,
        ExtSet::ArmExperimentalMl => 15,
        ExtSet::DebugPrintf => 16,
        ExtSet::DebugBreak | ExtSet::NonSemantic => 17,
    }
}

fn operand(instruction: &Instruction, kind: K, offset: usize, len: usize) -> ParsedOperand {
    let number = match kind {
        K::LiteralInteger => Some(NumberType::Unsigned(32)),
        K::LiteralFloat => Some(NumberType::Float(32, None)),
        K::LiteralContextDependentNumber => instruction.number,
        _ => None,
    };
    // The values of `spv_number_kind_t` and `spv_fp_encoding_t`.
    let (number_kind, fp_encoding) = match number {
        None => (0, 0),
        Some(NumberType::Unsigned(_)) => (1, 0),
        Some(NumberType::Signed(_)) => (2, 0),
        Some(NumberType::Float(_, Some(FPEncoding::BFloat16KHR))) => (3, 4),
        Some(NumberType::Float(_, Some(FPEncoding::Float8E4M3EXT))) => (3, 5),
        Some(NumberType::Float(_, Some(FPEncoding::Float8E5M2EXT))) => (3, 6),
        Some(NumberType::Float(_, Some(FPEncoding::Float6E2M3EXT))) => (3, 7),
        Some(NumberType::Float(_, Some(FPEncoding::Float6E3M2EXT))) => (3, 8),
        Some(NumberType::Float(_, Some(FPEncoding::Float4E2M1EXT))) => (3, 9),
        Some(NumberType::Float(_, Some(FPEncoding::Float8UnsignedE8M0EXT))) => (3, 10),
        Some(NumberType::Float(_, Some(FPEncoding::MXInt8EXT))) => (3, 11),
        Some(NumberType::Float(..)) => (3, 0),
    };
    let kind = operand_types().find(|&(_, known)| known == kind).map_or(0, |(value, _)| value);
    let number_bit_width = number.map_or(0, NumberType::bits);
    ParsedOperand { offset: offset as u16, num_words: len as u16, kind, number_kind, number_bit_width, fp_encoding }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvBinaryParse(
    context: Option<&Context>,
    user_data: *mut c_void,
    words: *const u32,
    len: usize,
    on_header: Option<HeaderCallback>,
    on_instruction: Option<InstructionCallback>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    run_with_diagnostic(context, diagnostic, || {
        context.ok_or_else(|| Failure::null("context"))?;
        let check_callback_status =
            |status| if status == SUCCESS { Ok(()) } else { Err(Failure { status, diagnostic: None }) };
        // SAFETY: the caller's contract.
        let input_words = unsafe { borrow_slice(words, len) };
        let words = native_order(input_words);
        let parser = Parser::new(&words)?;
        if let Some(callback) = on_header {
            let is_big_endian = input_words[0].to_ne_bytes() == spirula::grammar::MAGIC.to_be_bytes();
            // SAFETY: the callback has the header's signature.
            check_callback_status(unsafe {
                callback(user_data, is_big_endian.into(), input_words[0], words[1], words[2], words[3], words[4])
            })?;
        }
        let mut operands = Vec::new();
        for instruction in parser {
            let instruction = instruction?;
            let results = [(instruction.ty, K::IdResultType), (instruction.result, K::IdResult)];
            let results = (1..).zip(results.iter().filter(|(id, _)| *id != 0));
            operands.clear();
            operands.extend(results.map(|(offset, &(_, kind))| operand(&instruction, kind, offset, 1)));
            let first = 1 + operands.len();
            instruction.decode(|decoded| {
                operands.push(operand(&instruction, decoded.kind, first + decoded.start, decoded.len))
            })?;
            let parsed = ParsedInstruction {
                words: words[instruction.offset..].as_ptr(),
                num_words: (first + instruction.operands.len()) as u16,
                opcode: instruction.op.0,
                ext_inst_type: instruction.ext_set.map_or(0, ext_inst_type),
                type_id: instruction.ty,
                result_id: instruction.result,
                operands: operands.as_ptr(),
                num_operands: operands.len() as u16,
            };
            // SAFETY: the callback has the header's signature, and `parsed` outlives the call.
            check_callback_status(on_instruction.map_or(SUCCESS, |callback| unsafe { callback(user_data, &parsed) }))?;
        }
        Ok(())
    })
}
