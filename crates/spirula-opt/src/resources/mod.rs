//! The lowering of resource accesses that the rewrites and legalization share.

pub mod bindings;
pub mod choices;
mod gradients;
pub mod inlining;
pub mod limits;
pub mod pairings;
pub mod relocate;
