//! Removes whatever in a function cannot affect its results: values, vector lanes, stores to locals, and constructs.
//!
//! Everything is dead until shown to be needed. A needed instruction needs its operands, lane by lane where it can
//! tell, and the construct around it. A needed construct needs the branches that leave it, and a needed local needs
//! the stores to it. Debug instructions need nothing. Linear in the function.

mod globals;
mod lanes;
mod mark;
mod sweep;

pub use globals::eliminate_dead_globals;

use crate::optimize::runner::{Changes, FunctionContext};

pub fn eliminate_dead_code(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let (table, entries) = mark::mark_needed(module, function, cfg, &optimizer.info, &mut optimizer.table_storage);
    sweep::sweep_unneeded(module, function, &optimizer.info, table, &entries)
}
