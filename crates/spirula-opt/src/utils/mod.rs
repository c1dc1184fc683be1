//! Edits that several passes share.

pub mod aborts;
pub mod constant_offsets;
pub mod copy;
pub mod debug_info;
pub mod declarations;
pub mod invalid_constants;
pub mod merge_types;
pub mod removal;
pub mod repair;
pub mod traversal;
pub mod types;
pub mod values;
