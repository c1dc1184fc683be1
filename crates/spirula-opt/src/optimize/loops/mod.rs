//! Loop transformations. They require structured control flow.

mod constant_phis;
mod dependences;
mod exits;
mod fission;
mod fusion;
mod licm;
mod peeling;
mod shape;
mod trip_count;
mod unroll;
mod unroll_plan;
mod unswitch;

pub use constant_phis::propagate_loop_constants;
pub use fission::split_loops;
pub use fusion::fuse_loops;
pub use licm::hoist_loop_invariants;
pub use peeling::peel_loops;
pub use shape::apply_loop_step;
pub use unroll::unroll_loops;
pub use unswitch::unswitch_loops;
