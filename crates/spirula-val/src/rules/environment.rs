//! The header, capabilities, extensions, imports and memory model, and what each client API allows of them.

use crate::context::GLOBAL_SCOPE;

use crate::prelude::*;
use Capability as C;
use spirula_grammar::{ExtSet, OperandKind, TargetEnv, decode_string, version};
use spirula_ir::Id;

const FAMILY: RuleFamily = RuleFamily::Environment;

/// The capabilities of Vulkan that need no SPIR-V extension, and the minor version of Vulkan that added each.
#[rustfmt::skip]
fn vulkan_since(capability: C) -> Option<u32> {
    Some(match capability {
        C::Matrix | C::Shader | C::InputAttachment | C::Sampled1D | C::Image1D | C::SampledBuffer | C::ImageBuffer
        | C::ImageQuery | C::DerivativeControl | C::Geometry | C::Tessellation | C::Float64 | C::Int64 | C::Int16
        | C::TessellationPointSize | C::GeometryPointSize | C::ImageGatherExtended | C::StorageImageMultisample
        | C::UniformBufferArrayDynamicIndexing | C::SampledImageArrayDynamicIndexing
        | C::StorageBufferArrayDynamicIndexing | C::StorageImageArrayDynamicIndexing | C::ClipDistance | C::CullDistance
        | C::ImageCubeArray | C::SampleRateShading | C::SparseResidency | C::MinLod | C::SampledCubeArray
        | C::ImageMSArray | C::StorageImageExtendedFormats | C::InterpolationFunction
        | C::StorageImageReadWithoutFormat | C::StorageImageWriteWithoutFormat | C::MultiViewport | C::Int64Atomics
        | C::TransformFeedback | C::GeometryStreams | C::Float16 | C::Int8 | C::BFloat16TypeKHR | C::Float8EXT => 0,
        C::DeviceGroup | C::MultiView | C::DrawParameters | C::StorageBuffer16BitAccess
        | C::UniformAndStorageBuffer16BitAccess | C::StoragePushConstant16 | C::StorageInputOutput16
        | C::VariablePointersStorageBuffer | C::VariablePointers => 1,
        _ if (C::GroupNonUniform..=C::GroupNonUniformQuad).contains(&capability) => 1,
        C::VulkanMemoryModel | C::VulkanMemoryModelDeviceScope | C::StorageBuffer8BitAccess
        | C::UniformAndStorageBuffer8BitAccess | C::StoragePushConstant8 | C::ShaderViewportIndex | C::ShaderLayer
        | C::PhysicalStorageBufferAddresses => 2,
        _ if (C::DenormPreserve..=C::RoundingModeRTZ).contains(&capability) => 2,
        _ if (C::ShaderNonUniform..=C::StorageTexelBufferArrayNonUniformIndexing).contains(&capability) => 2,
        C::DotProduct | C::DotProductInputAll | C::DotProductInput4x8Bit | C::DotProductInput4x8BitPacked
        | C::DemoteToHelperInvocation  => 3,
        _ => return None,
    })
}

impl Validator<'_> {
    /// Reads the declarations that every other rule depends on.
    pub fn declare_environment(&mut self) {
        let module = self.module;
        for i in self.section(&module.capabilities) {
            self.declare_capability(C(i.args.last().copied().unwrap_or(0)));
        }
        let names =
            self.section(&module.extensions).map(|i| decode_string(i.from(usize::from(i.op != Op::Extension))).0);
        self.extensions = names.collect();
        self.extensions.sort_unstable();
        for &import in &module.imports {
            let name = module.string(import, 0).0;
            let version = name.rsplit('.').next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
            if let Some(slot) = self.slots.get_mut(import.index()) {
                (slot.class, slot.payload, slot.scope) = (Class::Import, self.sets.len() as u32, GLOBAL_SCOPE);
                self.sets.push((module.ext_set(import), version));
            }
        }
        if let Some(i) = self.section(&module.memory_model).find(|i| i.op == Op::MemoryModel) {
            (self.addressing, self.memory_model) = (AddressingModel(i.arg(0)), MemoryModel(i.arg(1)));
        }
        self.logical = matches!(self.addressing, AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64);
        self.shader = self.has(C::Shader);
        self.variable_pointers = self.has(C::VariablePointersStorageBuffer);
        let narrow = [(C::Int8, holds::INT8), (C::Int16, holds::INT16), (C::Float16, holds::FLOAT16)];
        self.limited = narrow.iter().filter(|pair| self.shader && !self.has(pair.0)).map(|pair| pair.1).sum();
    }

    /// Checks the rules that apply to the module as a whole.
    pub fn check_module(&self) {
        self.report(0, self.header());
        self.report(0, self.required_instructions());
    }

    fn header(&self) -> Check {
        let (header, env, limits) = (self.module.header, self.options.env, &self.options.limits);
        ensure!(TargetEnv::universal(header.version).is_some(), "{:#010x} is not a version of SPIR-V", header.version);
        ensure!(
            header.version <= env.spirv_version(),
            category = Version,
            "{env} does not accept SPIR-V 1.{}",
            header.version >> 8 & 0xff
        );
        ensure!(
            header.bound <= limits.id_bound,
            category = Binary,
            "the id bound {} is above the limit, {}; raise that with --max-id-bound",
            header.bound,
            limits.id_bound
        );
        let limit = limits.global_variables;
        ensure!(
            self.globals.len() <= limit as usize,
            "a module may have at most {limit} global variables; raise that with --max-global-variables"
        );
        Ok(())
    }

    fn required_instructions(&self) -> Check {
        let has = |op| self.section(&self.module.memory_model).any(|i| i.op == op);
        ensure!(has(Op::MemoryModel), category = Layout, "a module needs an OpMemoryModel");
        ensure!(
            has(Op::SamplerImageAddressingModeNV) || !self.has(C::BindlessTextureNV),
            category = Layout,
            "BindlessTextureNV needs an OpSamplerImageAddressingModeNV"
        );
        ensure!(
            !self.has(C::GraphARM) || self.instructions().any(|i| i.op == Op::GraphEntryPointARM),
            "GraphARM needs an OpGraphEntryPointARM"
        );
        ensure!(
            !self.entries.is_empty() || self.has_any(&[C::Linkage, C::GraphARM]),
            category = Binary,
            "a module needs an entry point, or the Linkage capability"
        );
        Ok(())
    }

    pub fn capability(&self, capability: C) -> Check {
        let env = self.options.env;
        if capability == C::CooperativeMatrixKHR && self.shader {
            self.require_capability(
                C::VulkanMemoryModel,
                "a cooperative matrix in a shader",
                ErrorCategory::Capability,
            )?;
        }
        let (major, minor) = env.api_version();
        let core = match capability {
            // `spirv-val` has no list for this environment, and builds rely on that.
            _ if env == TargetEnv::Vulkan1_1Spirv1_4 => true,
            _ if self.vulkan => vulkan_since(capability).is_some_and(|since| since <= minor),
            _ if !env.is_opencl() => true,
            C::Addresses | C::Float16Buffer | C::Int16 | C::Int8 | C::Kernel | C::Linkage | C::Vector16 => true,
            C::ImageBasic | C::Float64 | C::Float16 => true,
            C::Int64 => !env.is_opencl_embedded(),
            C::DeviceEnqueue | C::GenericPointer | C::Groups | C::Pipes => major >= 2,
            C::SubgroupDispatch | C::PipeStorage => (major, minor) >= (2, 2),
            C::LiteralSampler | C::Sampled1D | C::Image1D | C::SampledBuffer | C::ImageBuffer => {
                self.has(C::ImageBasic)
            }

            _ => false,
        };
        let mut extensions =
            OperandKind::Capability.enumerant(capability.0).into_iter().flat_map(|info| info.extensions());
        ensure!(
            core || extensions.any(|name| self.has_extension(name)),
            category = Capability,
            "{env} does not have the capability {capability}"
        );
        Ok(())
    }

    pub fn extension(&self, i: &Inst) -> Check {
        let declared = decode_string(i.args).0;
        let first = [
            ("SPV_KHR_vulkan_memory_model", 3),
            ("SPV_QCOM_cooperative_matrix_conversion", 3),
            ("SPV_KHR_workgroup_memory_explicit_layout", 4),
            ("SPV_EXT_mesh_shader", 4),
            ("SPV_KHR_opacity_micromap", 4),
            ("SPV_NV_shader_invocation_reorder", 4),
            ("SPV_EXT_shader_invocation_reorder", 4),
            ("SPV_NV_cluster_acceleration_structure", 4),
            ("SPV_NV_linear_swept_spheres", 4),
            ("SPV_QCOM_image_processing", 4),
            ("SPV_QCOM_image_processing2", 4),
        ];
        for (name, minor) in first.into_iter().filter(|&(_, minor)| self.version < version(1, minor)) {
            ensure!(declared != name, category = Version, "{name} needs SPIR-V 1.{minor}");
        }
        Ok(())
    }

    pub fn import_name(&self, i: &Inst) -> Check {
        let Some((Some(set), version)) = self.import(i.id) else {
            fail!("this set of extended instructions is unknown")
        };
        ensure!(
            !set.is_non_semantic() || self.since(6) || self.has_extension("SPV_KHR_non_semantic_info"),
            "a non-semantic set needs SPIR-V 1.6 or the extension SPV_KHR_non_semantic_info"
        );
        let known = match set {
            ExtSet::ShaderDebugInfo => version >= 100,
            _ if self.module.string(Id(i.id), 0).0.starts_with("NonSemantic.Graph.DebugInfo.") => version == 1,
            _ if self.module.string(Id(i.id), 0).0.starts_with("Arm.ExperimentalMLOperations.") => version == 1,
            _ => true,
        };
        ensure!(known, "the name of the set must end in a known version");
        Ok(())
    }

    pub fn models(&self, i: &Inst, previous: Op) -> Check {
        ensure!(previous != i.op && previous != Op::SamplerImageAddressingModeNV, "a module has one {}", i.op);
        if i.op != Op::MemoryModel {
            ensure!(matches!(i.arg(0), 32 | 64), "a handle takes 32 or 64 bits");
            return Ok(());
        }
        ensure!(
            self.memory_model == MemoryModel::Vulkan || !self.has(C::VulkanMemoryModel),
            "the VulkanMemoryModel capability needs the Vulkan memory model"
        );
        ensure!(
            !self.vulkan || self.logical,
            vuid = "StandaloneSpirv-None-04635",
            "addressing must be Logical or PhysicalStorageBuffer64"
        );
        if self.options.env.is_opencl() {
            ensure!(
                !self.logical && self.memory_model == MemoryModel::OpenCL,
                "OpenCL needs physical addressing and its own memory model"
            );
        }
        Ok(())
    }

    pub fn storage_allowed(&self, storage: StorageClass) -> Check {
        use StorageClass as S;
        let foreign =
            matches!(storage, S::CrossWorkgroup | S::Generic | S::AtomicCounter) || storage >= S::CodeSectionINTEL;
        ensure!(
            !(self.vulkan && foreign),
            vuid = "StandaloneSpirv-None-04643",
            category = Binary,
            "Vulkan has no {storage} storage"
        );
        Ok(())
    }
}
