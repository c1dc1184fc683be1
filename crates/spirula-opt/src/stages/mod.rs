//! The interfaces between graphics stages: which locations a stage reads, and what the stage before it may then drop.

pub mod accesses;
mod constants;
pub mod liveness;
pub mod outputs;
pub mod pipeline;
pub mod scalarize;
pub mod shorten;
