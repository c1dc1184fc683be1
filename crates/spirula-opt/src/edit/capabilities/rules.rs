//! Which capabilities can be decided, and the rules that look at a module as a whole.
//!
//! The lists are explicit because the grammar does not say when an extension has further rules in prose. For example,
//! `LongVectorEXT` also allows ordinary vector types to have more components.

use spirula_grammar::{Capability as Cap, Op, RayFlags, StorageClass};
use spirula_ir::views::{Call, Store};
use spirula_ir::{Id, Module};

use super::requirements::ModuleRequirements;
use crate::DescriptorType;
use crate::utils::traversal;

/// The capabilities that are needed only by the instructions and enumerants whose grammar rows name them.
#[rustfmt::skip]
const GRAMMAR_DECIDED: &[Cap] = &[
    Cap::BitInstructions, Cap::ClipDistance, Cap::ComputeDerivativeGroupLinearKHR,
    Cap::ComputeDerivativeGroupQuadsKHR, Cap::CooperativeMatrixKHR, Cap::CooperativeMatrixNV, Cap::CoreBuiltinsARM,
    Cap::CullDistance, Cap::DemoteToHelperInvocation, Cap::DenormFlushToZero, Cap::DenormPreserve,
    Cap::DerivativeControl, Cap::DeviceGroup, Cap::DotProduct, Cap::DrawParameters, Cap::ExpectAssumeKHR, Cap::FMAKHR,
    Cap::FloatControls2, Cap::FragmentBarycentricKHR, Cap::FragmentDensityEXT, Cap::FragmentFullyCoveredEXT,
    Cap::FragmentMaskAMD, Cap::FragmentShaderPixelInterlockEXT, Cap::FragmentShaderSampleInterlockEXT,
    Cap::FragmentShaderShadingRateInterlockEXT, Cap::FragmentShadingRateKHR, Cap::Geometry,
    Cap::GeometryShaderPassthroughNV, Cap::GeometryStreams, Cap::GroupNonUniform, Cap::GroupNonUniformArithmetic,
    Cap::GroupNonUniformBallot, Cap::GroupNonUniformClustered, Cap::GroupNonUniformPartitionedEXT,
    Cap::GroupNonUniformQuad, Cap::GroupNonUniformRotateKHR, Cap::GroupNonUniformShuffle,
    Cap::GroupNonUniformShuffleRelative, Cap::GroupNonUniformVote, Cap::GroupUniformArithmeticKHR, Cap::Groups,
    Cap::ImageFootprintNV, Cap::ImageGatherExtended, Cap::ImageQuery, Cap::InputAttachment,
    Cap::InterpolationFunction, Cap::MeshShadingEXT, Cap::MeshShadingNV, Cap::MinLod, Cap::MultiView,
    Cap::MultiViewport, Cap::PerViewAttributesNV, Cap::PhysicalStorageBufferAddresses, Cap::QuadControlKHR,
    Cap::RawAccessChainsNV, Cap::RayCullMaskKHR, Cap::RayQueryKHR, Cap::RayQueryPositionFetchKHR, Cap::RayTracingKHR,
    Cap::RayTracingMotionBlurNV, Cap::RayTracingNV, Cap::RayTracingPositionFetchKHR, Cap::ReplicatedCompositesEXT,
    Cap::RoundingModeRTE, Cap::RoundingModeRTZ, Cap::SampleMaskOverrideCoverageNV, Cap::SampleMaskPostDepthCoverage,
    Cap::SampleRateShading, Cap::Sampled1D, Cap::SampledBuffer, Cap::SampledRect, Cap::ShaderClockKHR,
    Cap::ShaderInvocationReorderEXT, Cap::ShaderInvocationReorderNV, Cap::ShaderLayer, Cap::ShaderNonUniform,
    Cap::ShaderSMBuiltinsNV, Cap::ShaderStereoViewNV, Cap::ShaderViewportIndex, Cap::ShaderViewportIndexLayerEXT,
    Cap::ShaderViewportMaskNV, Cap::SignedZeroInfNanPreserve, Cap::SparseResidency, Cap::StencilExportEXT,
    Cap::StorageImageExtendedFormats, Cap::SubgroupBallotKHR, Cap::SubgroupVoteKHR, Cap::Tessellation,
    Cap::TextureBlockMatch2QCOM, Cap::TextureBlockMatchQCOM, Cap::TextureBoxFilterQCOM,
    Cap::TextureSampleWeightedQCOM, Cap::TileImageColorReadAccessEXT, Cap::TileImageDepthReadAccessEXT,
    Cap::TileImageStencilReadAccessEXT, Cap::TransformFeedback,
];

/// The capabilities whose other uses [`ModuleRequirements`] derives from types and operands.
#[rustfmt::skip]
const TYPE_DECIDED: &[Cap] = &[
    Cap::AtomicFloat16AddEXT, Cap::AtomicFloat16MinMaxEXT, Cap::AtomicFloat32AddEXT, Cap::AtomicFloat32MinMaxEXT,
    Cap::AtomicFloat64AddEXT, Cap::AtomicFloat64MinMaxEXT, Cap::Float16, Cap::Float64, Cap::GeometryPointSize,
    Cap::Image1D, Cap::ImageBuffer, Cap::ImageCubeArray, Cap::ImageMSArray, Cap::ImageRect, Cap::Int16, Cap::Int64,
    Cap::Int64Atomics, Cap::Int64ImageEXT, Cap::Int8, Cap::SampledCubeArray, Cap::StorageBuffer16BitAccess,
    Cap::StorageBuffer8BitAccess, Cap::StorageImageMultisample, Cap::StorageImageReadWithoutFormat,
    Cap::StorageImageWriteWithoutFormat, Cap::StorageInputOutput16, Cap::StoragePushConstant16,
    Cap::StoragePushConstant8, Cap::TessellationPointSize, Cap::UniformAndStorageBuffer16BitAccess,
    Cap::UniformAndStorageBuffer8BitAccess, Cap::VulkanMemoryModelDeviceScope,
    Cap::WorkgroupMemoryExplicitLayout16BitAccessKHR, Cap::WorkgroupMemoryExplicitLayout8BitAccessKHR,
];

/// Whether `capability` is needed for a reason that `requirements` does not list; `None` if that cannot be decided.
pub fn is_needed(module: &Module, requirements: &ModuleRequirements, capability: Cap) -> Option<bool> {
    use DescriptorType as Type;
    let has_array_of = |kinds: &[Type]| has_descriptor_array(module, |_, kind| kind.is_none_or(|k| kinds.contains(&k)));
    Some(match capability {
        Cap::Linkage => {
            module.entry_points.is_empty() || module.functions.iter().any(|function| function.blocks.is_empty())
        }
        Cap::VariablePointers | Cap::VariablePointersStorageBuffer => has_variable_pointers(module),
        Cap::RayTraversalPrimitiveCullingKHR => may_cull_primitives(module),
        Cap::DotProductInputAll | Cap::DotProductInput4x8Bit | Cap::DotProductInput4x8BitPacked => {
            requirements.required.contains(&Cap::DotProduct)
        }
        Cap::RuntimeDescriptorArray => has_descriptor_array(module, |array, _| module.op(array) != Op::TypeArray),
        // An index that is only subgroup-uniform needs the non-uniform capability but no decoration.
        Cap::UniformBufferArrayDynamicIndexing | Cap::UniformBufferArrayNonUniformIndexing => {
            has_array_of(&[Type::UniformBuffer])
        }
        Cap::StorageBufferArrayDynamicIndexing | Cap::StorageBufferArrayNonUniformIndexing => {
            has_array_of(&[Type::StorageBuffer])
        }
        Cap::SampledImageArrayDynamicIndexing | Cap::SampledImageArrayNonUniformIndexing => {
            has_array_of(&[Type::SampledImage, Type::Sampler, Type::CombinedImageSampler])
        }
        Cap::StorageImageArrayDynamicIndexing | Cap::StorageImageArrayNonUniformIndexing => {
            has_array_of(&[Type::StorageImage])
        }
        Cap::InputAttachmentArrayDynamicIndexing | Cap::InputAttachmentArrayNonUniformIndexing => {
            has_array_of(&[Type::InputAttachment])
        }
        Cap::UniformTexelBufferArrayDynamicIndexing | Cap::UniformTexelBufferArrayNonUniformIndexing => {
            has_array_of(&[Type::UniformTexelBuffer])
        }
        Cap::StorageTexelBufferArrayDynamicIndexing | Cap::StorageTexelBufferArrayNonUniformIndexing => {
            has_array_of(&[Type::StorageTexelBuffer])
        }
        _ if GRAMMAR_DECIDED.contains(&capability) || TYPE_DECIDED.contains(&capability) => false,
        _ => return None,
    })
}

/// Whether a descriptor array satisfies `predicate`, which takes its type and its descriptor type, if that is known.
/// An untyped variable or a struct of resources may hold any array.
fn has_descriptor_array(module: &Module, predicate: impl Fn(Id, Option<DescriptorType>) -> bool) -> bool {
    module.globals.iter().any(|&id| {
        let class = module.storage_class(module.ty(id));
        let Some(class @ (StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer)) = class
        else {
            return false;
        };
        let ty = module.pointee(module.ty(id));
        match module.op(ty) {
            Op::TypeArray | Op::TypeRuntimeArray => predicate(ty, DescriptorType::from_type(module, class, ty)),
            Op::TypeStruct => class == StorageClass::UniformConstant,
            _ => module.op(id) == Op::UntypedVariableKHR,
        }
    })
}

/// Whether the flags of any ray may include `SkipTrianglesKHR` or `SkipAABBsKHR`. The flags are an id operand.
fn may_cull_primitives(module: &Module) -> bool {
    // The operand positions of the ray flags.
    const TRACE_RAY_FLAGS: usize = 1;
    const RAY_QUERY_FLAGS: usize = 2;
    let culling_flags = RayFlags::SkipTrianglesKHR.0 | RayFlags::SkipAABBsKHR.0;
    // Hit objects take flags in many instructions.
    let is_hit_object = |&id: &Id| matches!(module.op(id), Op::TypeHitObjectNV | Op::TypeHitObjectEXT);
    module.globals.iter().any(is_hit_object)
        || traversal::iter_instructions(module).any(|id| {
            let flags = match module.op(id) {
                Op::TraceRayKHR | Op::TraceNV | Op::TraceMotionNV | Op::TraceRayMotionNV => {
                    module.arg(id, TRACE_RAY_FLAGS)
                }
                Op::RayQueryInitializeKHR => module.arg(id, RAY_QUERY_FLAGS),
                _ => return false,
            };
            module.const_u32(flags).is_none_or(|flags| flags & culling_flags != 0)
        })
}

/// Whether a logical pointer is selected, stored, offset, compared, returned, or passed in a way that plain logical
/// addressing forbids.
fn has_variable_pointers(module: &Module) -> bool {
    let is_logical = |ty| module.storage_class(ty).is_some_and(|class| class != StorageClass::PhysicalStorageBuffer);
    let is_restricted_argument = |&argument: &Id| match module.storage_class(module.ty(argument)) {
        Some(StorageClass::StorageBuffer) => true,
        Some(StorageClass::Workgroup) => !matches!(module.op(argument), Op::Variable | Op::FunctionParameter),
        _ => false,
    };
    module.globals.iter().copied().chain(traversal::iter_instructions(module)).any(|id| match module.op(id) {
        Op::TypePointer | Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray => module.ids(id).any(is_logical),
        Op::TypeFunction => is_logical(module.get_return_type(id)),
        Op::Select | Op::Phi | Op::Load | Op::ConstantNull | Op::Undef => is_logical(module.ty(id)),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => is_logical(module.ty(id)),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => is_logical(module.ty(id)),
        Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => is_logical(module.ty(module.left_operand(id))),
        Op::Store => is_logical(module.ty(Store::new(module, id).value())),
        Op::FunctionParameter => module.storage_class(module.ty(id)) == Some(StorageClass::StorageBuffer),
        Op::FunctionCall => Call::new(module, id).arguments().iter().any(is_restricted_argument),
        _ => false,
    })
}
