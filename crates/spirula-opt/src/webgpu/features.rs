//! Refuses what WebGPU cannot do, and removes the declarations that the rewrites made unnecessary.
//!
//! The optional features `shader-f16`, `subgroups`, `clip-distances`, `dual-source-blending` and `primitive-index`
//! count as available. Linear in the module.

use spirula_grammar::{
    BuiltIn, Capability, Decoration, Dim, ExecutionMode, ExecutionModel, Glsl, GroupOperation, ImageFormat,
    ImageOperands, Op, StorageClass,
};
use spirula_ir::image::ImageType;
use spirula_ir::{Id, Module};

use super::variables::get_pointee_type;
use crate::edit::capabilities::trim_capabilities;
use crate::error::{PassError, PassResult};
use crate::utils::types::get_innermost_type;
use crate::utils::{declarations, traversal};

#[rustfmt::skip]
const SUPPORTED_CAPABILITIES: &[Capability] = {
    use Capability as C;
    &[
        C::Matrix, C::Shader, C::VulkanMemoryModel, C::VulkanMemoryModelDeviceScope, C::ClipDistance, C::CullDistance,
        C::SampleRateShading, C::DerivativeControl, C::ImageQuery, C::Sampled1D, C::Image1D, C::SampledCubeArray,
        C::StorageImageExtendedFormats, C::Float16, C::Geometry, C::StorageBuffer16BitAccess, C::ImageGatherExtended,
        C::UniformAndStorageBuffer16BitAccess, C::StorageInputOutput16, C::GroupNonUniform, C::GroupNonUniformVote,
        C::GroupNonUniformArithmetic, C::GroupNonUniformBallot, C::GroupNonUniformShuffle,
        C::GroupNonUniformShuffleRelative, C::GroupNonUniformQuad,
    ]
};

/// The capabilities that nothing needs once the rewrites have run and every instruction has been checked.
#[rustfmt::skip]
const OBSOLETE_CAPABILITIES: &[Capability] = {
    use Capability as C;
    &[
        C::Int8, C::Int16,
        C::DrawParameters, C::MultiView, C::InputAttachment, C::ImageCubeArray, C::SparseResidency, C::MinLod,
        C::DemoteToHelperInvocation, C::StoragePushConstant16, C::StoragePushConstant8, C::StorageBuffer8BitAccess,
        C::UniformAndStorageBuffer8BitAccess, C::StorageImageReadWithoutFormat, C::StorageImageWriteWithoutFormat,
        C::ShaderNonUniform, C::RuntimeDescriptorArray, C::UniformBufferArrayDynamicIndexing,
        C::SampledImageArrayDynamicIndexing, C::StorageBufferArrayDynamicIndexing, C::StorageImageArrayDynamicIndexing,
        C::InputAttachmentArrayDynamicIndexing, C::UniformBufferArrayNonUniformIndexing,
        C::SampledImageArrayNonUniformIndexing, C::StorageBufferArrayNonUniformIndexing,
        C::StorageImageArrayNonUniformIndexing, C::InputAttachmentArrayNonUniformIndexing,
    ]
};

/// The operand position of the `GroupOperation` of a subgroup reduction.
const GROUP_OPERATION: usize = 1;

const OBSOLETE_EXTENSIONS: [&str; 7] = [
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_multiview",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_terminate_invocation",
    "SPV_EXT_demote_to_helper_invocation",
    "SPV_EXT_descriptor_indexing",
    "SPV_GOOGLE_decorate_string",
];

#[rustfmt::skip]
const SUPPORTED_BUILT_INS: &[BuiltIn] = {
    use BuiltIn as B;
    &[
        B::Position, B::ClipDistance, B::VertexIndex, B::InstanceIndex, B::FragCoord, B::FragDepth, B::FrontFacing,
        B::PrimitiveId, B::SampleId, B::SampleMask, B::GlobalInvocationId, B::LocalInvocationId,
        B::LocalInvocationIndex, B::WorkgroupId, B::WorkgroupSize, B::NumWorkgroups, B::NumSubgroups, B::SubgroupId,
        B::SubgroupSize, B::SubgroupLocalInvocationId,
    ]
};

const NORMALIZED_16_BIT_FORMATS: [ImageFormat; 6] = {
    use ImageFormat as F;
    [F::R16, F::Rg16, F::Rgba16, F::R16Snorm, F::Rg16Snorm, F::Rgba16Snorm]
};

/// The error for an instruction `id` that needs the missing `feature`.
pub fn make_refusal(module: &Module, id: Id, feature: &str) -> PassError {
    PassError::at(module, id, format!("needs {feature}, which WebGPU lacks"))
}

pub fn check_stages(module: &Module) -> PassResult {
    let stages = [ExecutionModel::Vertex, ExecutionModel::Fragment, ExecutionModel::GLCompute];
    let unsupported = module.entries().find(|entry| !stages.contains(&entry.model));
    unsupported.map_or(Ok(()), |entry| Err(make_refusal(module, entry.inst, &format!("the {} stage", entry.model))))
}

pub fn check_features(module: &mut Module) -> PassResult {
    // Code comes first, since it has source lines.
    for id in traversal::iter_instructions(module).chain(module.globals.iter().copied()) {
        if let Some(feature) = find_missing_feature(module, id) {
            return Err(make_refusal(module, id, &feature));
        }
    }
    for entry in module.entries().filter(|entry| entry.model == ExecutionModel::Vertex) {
        let targets = entry.interface.iter().flat_map(|&id| [id, get_pointee_type(module, id)]);
        let mut decorations = targets.flat_map(|id| module.decorations(id));
        if !decorations.any(|found| (found.kind, found.params) == (Decoration::BuiltIn, &[BuiltIn::Position.0])) {
            return Err(PassError::at(module, entry.inst, "has no Position output, which WebGPU requires"));
        }
    }
    remove_reconvergence_mode(module);
    OBSOLETE_CAPABILITIES.iter().for_each(|&capability| declarations::remove_capability(module, capability));
    OBSOLETE_EXTENSIONS.iter().for_each(|name| declarations::remove_extension(module, name));
    module.resolve_all_aliases();
    module.add_capability(Capability::Shader);
    if module
        .globals
        .iter()
        .any(|&ty| module.image_type(ty).is_some_and(|image| image.dim == Dim::Cube && image.arrayed))
    {
        module.add_capability(Capability::SampledCubeArray);
    }
    trim_capabilities(module)?;
    module.resolve_all_aliases();
    for &id in &module.capabilities {
        let capability = module.get_declared_capability(id);
        if !SUPPORTED_CAPABILITIES.contains(&capability) {
            return Err(make_refusal(module, id, &format!("the capability {capability}")));
        }
    }
    Ok(())
}

/// Removes `MaximallyReconvergesKHR` from a module without subgroup operations, where it has no effect.
fn remove_reconvergence_mode(module: &mut Module) {
    let subgroup_operations = Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap;
    if !traversal::iter_instructions(module).any(|id| subgroup_operations.contains(&module.op(id))) {
        for mode in module.execution_modes.clone() {
            if module.get_declared_mode(mode) == ExecutionMode::MaximallyReconvergesKHR {
                module.remove(mode);
            }
        }
        declarations::remove_extension(module, "SPV_KHR_maximal_reconvergence");
    }
}

fn find_missing_feature(module: &Module, id: Id) -> Option<String> {
    let op = module.op(id);
    let capabilities: &[Capability] = op.info().map_or(&[], |info| info.capabilities());
    if let [first, ..] = capabilities
        && !capabilities.iter().any(|capability| SUPPORTED_CAPABILITIES.contains(capability))
    {
        return Some(format!("the capability {first}"));
    }
    if let Some(access) = module.image_inst(id) {
        let unsupported = [ImageOperands::Offset, ImageOperands::ConstOffsets, ImageOperands::MinLod];
        if let Some(operand) = unsupported.into_iter().find(|&operand| access.mask().contains(operand)) {
            return Some(format!("the image operand {operand}"));
        }
    }
    if (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&op)
        && module.word(id, GROUP_OPERATION) == GroupOperation::ClusteredReduce.0
    {
        return Some("clustered subgroup operations".into());
    }
    let scalar = module.scalar_type(module.ty(id));
    match (op, module.op(scalar), module.scalar_width(scalar)) {
        (_, Op::TypeInt, Some(width @ (8 | 16 | 64))) => Some(format!("{width}-bit integers")),
        (_, Op::TypeFloat, Some(width @ (8 | 64))) => Some(format!("{width}-bit floats")),
        (Op::ImageTexelPointer, ..) => Some("image atomics".into()),
        (Op::ImageQueryLod, ..) => Some("level-of-detail queries".into()),
        (Op::Variable, ..) => find_missing_variable_feature(module, id),
        _ if module.storage_class(module.ty(id)) == Some(StorageClass::PhysicalStorageBuffer) => {
            Some("buffer device addresses".into())
        }
        _ => matches!(
            module.glsl(id)?,
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset
        )
        .then(|| "explicit interpolation".into()),
    }
}

fn find_missing_variable_feature(module: &Module, variable: Id) -> Option<String> {
    let decoration = module.decorations(variable).find_map(|found| match (found.kind, found.params) {
        (Decoration::BuiltIn, &[built_in]) if !SUPPORTED_BUILT_INS.contains(&BuiltIn(built_in)) => {
            Some(format!("the built-in {}", BuiltIn(built_in)))
        }
        (Decoration::Component, [1..=3]) => Some("the Component decoration".into()),
        _ => None,
    });
    decoration.or_else(|| match module.image_type(get_innermost_type(module, module.ty(variable)))? {
        ImageType { dim: Dim::Buffer, .. } => Some("texel buffers".into()),
        ImageType { dim: Dim::_1D, arrayed: true, .. } => Some("1D array textures".into()),
        ImageType { multisampled: true, arrayed: true, .. } => Some("multisampled array textures".into()),
        ImageType { multisampled: true, sampled: 2, .. } => Some("multisampled storage images".into()),
        ImageType { sampled: 2, format, .. } if NORMALIZED_16_BIT_FORMATS.contains(&format) => {
            Some(format!("the storage format {format}"))
        }
        ImageType { sampled: 2, format: ImageFormat::Unknown, .. } => {
            Some("a format from --storage-image-format, or else formatless storage images".into())
        }
        _ => None,
    })
}
