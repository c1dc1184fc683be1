//! The built-in inputs whose value can change within an invocation.

use spirula_grammar::{BuiltIn, ExecutionModel};

/// Built-ins that must be read as volatile in some stages.
pub struct VolatileBuiltIns {
    /// The built-ins.
    pub built_ins: &'static [BuiltIn],
    /// The stages in which they can change.
    pub stages: &'static [ExecutionModel],
    /// The minor version of SPIR-V from which they must be marked volatile.
    pub min_minor_version: u32,
}

/// Every built-in that can change within an invocation.
pub const VOLATILE_BUILT_INS: [VolatileBuiltIns; 3] = [
    // A ray-tracing invocation can move to another subgroup: VUID-StandaloneSpirv-VulkanMemoryModel-04678 and -04679.
    VolatileBuiltIns {
        built_ins: &[
            BuiltIn::SMIDNV,
            BuiltIn::WarpIDNV,
            BuiltIn::SubgroupSize,
            BuiltIn::SubgroupLocalInvocationId,
            BuiltIn::SubgroupEqMask,
            BuiltIn::SubgroupGeMask,
            BuiltIn::SubgroupGtMask,
            BuiltIn::SubgroupLeMask,
            BuiltIn::SubgroupLtMask,
        ],
        stages: &[
            ExecutionModel::RayGenerationKHR,
            ExecutionModel::ClosestHitKHR,
            ExecutionModel::MissKHR,
            ExecutionModel::IntersectionKHR,
            ExecutionModel::CallableKHR,
        ],
        min_minor_version: 0,
    },
    // Reporting a hit changes it.
    VolatileBuiltIns {
        built_ins: &[BuiltIn::RayTmaxKHR],
        stages: &[ExecutionModel::IntersectionKHR],
        min_minor_version: 0,
    },
    // Demotion changes it.
    VolatileBuiltIns {
        built_ins: &[BuiltIn::HelperInvocation],
        stages: &[ExecutionModel::Fragment],
        min_minor_version: 6,
    },
];

impl VolatileBuiltIns {
    /// Whether `built_in` can change within an invocation of any stage.
    pub fn includes(built_in: BuiltIn) -> bool {
        VOLATILE_BUILT_INS.iter().any(|rule| rule.built_ins.contains(&built_in))
    }
}
