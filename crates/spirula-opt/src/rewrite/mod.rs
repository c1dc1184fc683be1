//! The portability rewrites: passes that change how a shader declares or accesses its resources and built-ins.
//!
//! Each traces resources with [`Origins`](spirula_ir::origin::Origins), is idempotent, and records its descriptor
//! changes in the [`HostReport`](spirula_reflect::HostReport).

pub mod binding_conflicts;
pub mod combine;
pub mod flatten_descriptors;
pub mod interpolants;
pub mod r32f;
pub mod scalarize_descriptors;
pub mod split;
pub mod variable_index;
pub mod volatile;
