//! The one error type of the library.

use crate::{AssembleError, ParseError};

/// Why a call failed. The message is meant for the person who supplied the module.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are neither a SPIR-V binary nor SPIR-V assembly.
    #[error("{0}")]
    NotSpirv(&'static str),
    /// The assembly has a syntax error.
    #[error(transparent)]
    Assemble(#[from] AssembleError),
    /// The words do not fit the grammar.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// The module's instructions are out of order, or use ids that are not there.
    #[error(transparent)]
    Read(#[from] spirula_ir::ReadError),
    /// The module breaks rules of SPIR-V or of its environment.
    #[error(transparent)]
    Invalid(#[from] crate::Invalid),
    /// The result passes a limit of the binary format.
    #[error(transparent)]
    Write(#[from] spirula_ir::WriteError),
    /// A flag of the validator has a bad value.
    #[error(transparent)]
    Flag(#[from] crate::FlagError),
    /// A flag names no pass, or a pass cannot be applied to the module.
    #[error(transparent)]
    Pass(#[from] spirula_opt::Error),
    /// The modules do not fit together.
    #[error(transparent)]
    Link(#[from] crate::LinkError),
    /// The modules are not the matching stages of one pipeline.
    #[error(transparent)]
    Pipeline(#[from] crate::PipelineError),
    /// A specialization constant cannot hold the value that it was given.
    #[error("{value:?} is not a value of the type of specialization constant {id}")]
    SpecValue {
        /// The constant's `SpecId`.
        id: u32,
        /// The value.
        value: crate::SpecValue,
    },
    /// The module needed legalization, and is still not valid after it.
    #[error("the module is still not legal after legalization: {0}")]
    NotLegalized(Box<Error>),
    /// The values that a pass was given, such as specialization constants or a packing rule, do not suit the module.
    #[error("with the values that `{stage}` applies, the module is invalid: {cause}")]
    UnsuitableValues {
        /// The stage that applied them.
        stage: &'static str,
        /// The rule that the result breaks.
        cause: Box<Error>,
    },
    /// A valid module became invalid, which is a bug in Spirula.
    #[error("a bug in Spirula: the stage `{stage}` made the module invalid, so there is no output: {cause}")]
    InvalidOutput {
        /// The first stage after which the module was invalid.
        stage: &'static str,
        /// The rule that it broke.
        cause: Box<Error>,
    },
    /// Spirula panicked, which is a bug in it. The text is the panic's message.
    #[error("a bug in Spirula stopped it: {0}")]
    Panicked(String),
}
