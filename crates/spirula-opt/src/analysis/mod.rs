//! What the passes need to know about a module beyond the IR's own analyses. Nothing here changes a module.

mod alias_classes;

pub mod module_info;
mod operand_limits;
pub mod resource_types;
pub mod speculation;
mod type_shapes;
pub mod variables;

pub use alias_classes::AliasClass;
pub use module_info::{MAX_INDICES, MAX_LANES, ModuleInfo};
pub use operand_limits::OperandLimits;
pub use spirula_reflect::global_uses;
