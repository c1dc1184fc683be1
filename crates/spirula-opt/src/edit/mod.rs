//! The passes that neither optimize nor rewrite resources.

pub mod amd;
pub mod capabilities;
pub mod descriptor_sets;
pub mod dont_inline;
pub mod duplicates;
pub mod half;
pub mod ids;
pub mod interfaces;
pub mod invalid_opcodes;
pub mod members;
pub mod memory_model;
pub mod packing;
pub mod reconvergence;
pub mod robust;
pub mod specialize;
pub mod strip;
pub mod unreachable_in_loops;
pub mod untyped;
