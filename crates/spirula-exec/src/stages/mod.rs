//! The stage drivers, which fill batches with invocations and consume their outputs.
//!
//! To add a stage, add a variant to [`Stage`](crate::Stage) and its private words to `abi`, a file to `lower/stages`
//! for its inputs and outputs, and a driver here that calls `WorkQueue::run_parallel`.

mod compute;
pub mod graphics;
pub mod ray_tracing;
pub mod records;
