//! The properties of a module that decide which constants are invalid as operands.

use spirula_grammar::{Capability, ExecutionMode};
use spirula_ir::Module;

/// The properties of a module that decide which constants are invalid.
#[derive(Clone, Copy)]
pub struct OperandLimits {
    pub is_shader: bool,
    /// The smallest vertex count and primitive count that any entry point declares.
    pub mesh_outputs: [u64; 2],
}

impl OperandLimits {
    pub fn new(module: &Module) -> OperandLimits {
        let find_minimum = |kind: ExecutionMode| {
            let counts = module.modes().filter(|mode| mode.1 == kind).filter_map(|mode| mode.2.first());
            counts.min().map_or(u64::MAX, |&count| count.into())
        };
        OperandLimits {
            is_shader: module.has_capability(Capability::Shader),
            mesh_outputs: [ExecutionMode::OutputVertices, ExecutionMode::OutputPrimitivesEXT].map(find_minimum),
        }
    }
}
