//! What the reader says about a binary that it refuses.

use spirula_grammar::{DecodeError, Op};

use super::MAX_WORDS;

/// Why a binary could not be read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// There is no whole header.
    #[error("the module has {0} words, too few for a SPIR-V header")]
    TooShort(usize),
    /// The first word is wrong.
    #[error("the module starts with {0:#010x}, not with the SPIR-V magic number")]
    Magic(u32),
    /// The module is past the reader's limit.
    #[error("the module has {0} words, and the limit is {MAX_WORDS}")]
    TooLong(usize),
    /// One instruction is at fault.
    #[error("{op} at word {offset}: {problem}")]
    Instruction {
        /// Its position in the binary, in words.
        offset: usize,
        /// Its opcode.
        op: Op,
        /// What is wrong with it.
        problem: ReadErrorKind,
    },
}

/// What is wrong with an instruction. Ids are given by their numbers in the file.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum ReadErrorKind {
    #[error("its word count is too small, or runs past the end of the module")]
    WordCount,
    #[error("the opcode is unknown")]
    UnknownOpcode,
    #[error("{0}")]
    Operands(#[from] DecodeError),
    #[error("id %{0} is zero or not below the module's id bound")]
    OutOfBound(u32),
    #[error("id %{0} is defined twice")]
    Redefined(u32),
    #[error("id %{0} is never defined")]
    Undefined(u32),
    #[error("id %{0} is used before it is defined")]
    UsedEarly(u32),
    #[error("id %{0} belongs to another function")]
    Foreign(u32),
    #[error("id %{0} is not {1}")]
    WrongKind(u32, &'static str),
    #[error("it takes the module past the limit of {0} {1}")]
    TooMany(usize, &'static str),
    #[error("{0}")]
    Misplaced(&'static str),
}
