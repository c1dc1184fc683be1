//! Analyses. Each is a snapshot that is built in linear time; edits do not update it.

mod call_graph;
mod cfg;
mod constructs;
mod dominators;
pub mod origin;
mod reachability;
mod uniformity;
mod users;

pub use call_graph::{CallGraph, CallGraphNode};
pub use cfg::Cfg;
pub use constructs::{Constructs, Nesting};
pub use dominators::Dominators;
pub use reachability::Reachability;
pub use uniformity::{InvocationGroup, Uniformity};
pub use users::Users;
