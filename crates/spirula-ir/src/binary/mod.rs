//! The binary reader and writer. Reading a module and writing it gives the same words.

mod read;
mod write;

pub use read::{MAX_WORDS, ReadError, ReadErrorKind};
pub use write::{DEFAULT_MAX_ID_BOUND, WriteError, WriteOptions};
