//! The optimizer.
//!
//! `pipeline` orders the module-level stages, and `function_pipeline` the function-level steps. Every step runs through
//! `runner`, which restores the function's invariants, verifies them in debug builds, and reports the step. Each other
//! module is one step or one family of steps.

mod dce;
mod escaping_pointers;
mod fold;
mod fuel;
mod function_pipeline;
mod global_variables;
mod inline;
mod loops;
mod merge_returns;
mod module_size;
mod narrow_loads;
mod null_stores;
mod pipeline;
mod private_to_local;
mod read_only_copies;
mod runner;
mod simplify;
mod simplify_cfg;
mod sink;
mod sroa;
mod unify_constants;

pub(crate) use fold::spec_constants::fold_spec_constants;
pub(crate) use loops::{apply_loop_step, fuse_loops, peel_loops, split_loops};
pub(crate) use pipeline::{optimize_module, optimize_module_with};
pub(crate) use runner::{Changes, FunctionContext};
