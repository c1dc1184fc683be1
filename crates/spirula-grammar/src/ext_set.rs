//! Extended instruction sets: which set an import names, and its instructions.

use crate::info::generated::tables::{INSTRUCTIONS, SETS};
use crate::info::{numbered, row_named};
use crate::{ExtSet, InstInfo, hash};
use std::fmt;

impl ExtSet {
    /// The set that `OpExtInstImport` names so. A set whose name ends in its version is known under any version.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "GLSL.std.450" => Self::Glsl,
            "OpenCL.std" => Self::OpenCl,
            "OpenCL.DebugInfo.100" => Self::OpenClDebugInfo,
            "DebugInfo" => Self::DebugInfo,
            "NonSemantic.DebugPrintf" => Self::DebugPrintf,
            "NonSemantic.DebugBreak" => Self::DebugBreak,
            "SPV_AMD_gcn_shader" => Self::AmdGcnShader,
            "SPV_AMD_shader_ballot" => Self::AmdShaderBallot,
            "SPV_AMD_shader_explicit_vertex_parameter" => Self::AmdExplicitVertexParameter,
            "SPV_AMD_shader_trinary_minmax" => Self::AmdTrinaryMinMax,
            "TOSA.001000.1" => Self::Tosa,
            "Arm.MotionEngine.100" => Self::ArmMotionEngine,
            _ if name.starts_with("Arm.ExperimentalMLOperations.") => Self::ArmExperimentalMl,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::ShaderDebugInfo,
            _ if name.starts_with("NonSemantic.ClspvReflection.") => Self::ClspvReflection,
            _ if name.starts_with("NonSemantic.VkspReflection.") => Self::VkspReflection,
            _ if name.starts_with("NonSemantic.Graph.DebugInfo.") => Self::GraphDebugInfo,
            _ if name.starts_with("NonSemantic.") => Self::NonSemantic,
            _ => return None,
        })
    }

    /// Whether the set's instructions take only ids and can be removed without changing what the module does.
    pub fn is_non_semantic(self) -> bool {
        use ExtSet::*;
        matches!(
            self,
            ShaderDebugInfo
                | DebugPrintf
                | DebugBreak
                | ClspvReflection
                | VkspReflection
                | GraphDebugInfo
                | NonSemantic
        )
    }

    /// Whether it is one of the three sets of source-level debug information.
    pub fn is_debug_info(self) -> bool {
        matches!(self, Self::ShaderDebugInfo | Self::OpenClDebugInfo | Self::DebugInfo)
    }

    /// The set's instructions, by rising number.
    #[inline]
    pub fn instructions(self) -> &'static [InstInfo] {
        SETS[self as usize].of(&INSTRUCTIONS)
    }

    /// The instruction with this number. Its operands are those after the number.
    #[inline]
    pub fn instruction(self, number: u32) -> Option<&'static InstInfo> {
        numbered(self.instructions(), number, InstInfo::number)
    }

    /// The instruction with this name.
    pub fn instruction_named(self, name: impl AsRef<[u8]>) -> Option<&'static InstInfo> {
        row_named(hash::FIRST_SET + self as u16, name.as_ref()).map(|row| &INSTRUCTIONS[row])
    }

    pub(crate) fn fmt_value(self, number: u32, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.instruction(number) {
            Some(info) => f.pad(info.name()),
            None => write!(f, "{number}"),
        }
    }
}
