//! Queries on single instructions: their operands by role, their effects, and the origin of their pointers.

mod accessors;
mod built_ins;
mod effects;
pub mod image;
mod parts;
mod pointers;
pub mod views;

pub use built_ins::{VOLATILE_BUILT_INS, VolatileBuiltIns};
pub use effects::{Effect, is_known_decoration, is_purely_numeric, numeric_effect};
pub use parts::InstParts;
pub use pointers::{DecodedAccessChain, is_access_chain, is_simple_access_chain};
