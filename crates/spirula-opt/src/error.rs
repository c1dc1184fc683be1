//! The errors of flag parsing and of passes. Callers match on their fields, never on their text.

use std::fmt;

use spirula_grammar::{Glsl, Op};
use spirula_ir::{Id, Module, ReadError, WriteError};
use spirula_reflect::{UnknownPackingRule, get_binding};

/// Why a pass could not be parsed or applied. After an error, the module is in an unspecified state.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No pass has this flag.
    #[error("unknown flag {0:?}")]
    UnknownFlag(String),
    /// A flag's argument is missing, unexpected or malformed.
    #[error("{flag}: {reason}")]
    BadArgument {
        /// The flag.
        flag: &'static str,
        /// What is wrong with its argument.
        reason: ArgumentError,
    },
    /// The pass cannot be applied to this module.
    #[error("{pass}: {reason}")]
    Refused {
        /// The stage name of the pass.
        pass: &'static str,
        /// The cause, with the offending instruction if there is one.
        reason: PassError,
    },
    /// The observer requested a stop after this stage.
    #[error("stopped after the stage {0}")]
    Stopped(&'static str),
}

/// Why the argument of a flag was rejected.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum ArgumentError {
    #[error("it takes no argument")]
    Unexpected,
    #[error("it requires an argument: {0}")]
    Missing(&'static str),
    #[error("{text:?} is not of the form {syntax}")]
    Malformed { text: String, syntax: &'static str },
    #[error("{text:?} is not a valid number: {cause}")]
    InvalidNumber { text: String, cause: String },
    #[error("SpecId {0} is specified twice")]
    DuplicateSpecId(u32),
    #[error(transparent)]
    Packing(#[from] UnknownPackingRule),
}

/// The result of a pass, or of a part of one.
pub(crate) type PassResult<T = ()> = Result<T, PassError>;

/// Why a pass cannot be applied to a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassError {
    instruction: Option<Box<InstructionInfo>>,
    message: String,
}

impl PassError {
    /// An error that concerns no single instruction.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { instruction: None, message: message.into() }
    }

    /// An error at the instruction `id`. `predicate` continues a sentence whose subject is that instruction.
    pub(crate) fn at(module: &Module, id: Id, predicate: impl Into<String>) -> Self {
        let instruction = InstructionInfo {
            opcode: module.op(id),
            glsl_instruction: module.glsl(id),
            result_id: module.source_id(id).filter(|_| module.has_result(id)),
            source_line: module.source_line(id).map(|location| (location.file.to_string(), location.line)),
        };
        Self { instruction: Some(Box::new(instruction)), message: predicate.into() }
    }

    /// The offending instruction, if the error concerns one.
    pub fn instruction(&self) -> Option<&InstructionInfo> {
        self.instruction.as_deref()
    }
}

impl fmt::Display for PassError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.instruction {
            Some(instruction) => write!(formatter, "the {instruction} {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for PassError {}

impl From<ReadError> for PassError {
    fn from(error: ReadError) -> Self {
        Self::new(error.to_string())
    }
}

impl From<WriteError> for PassError {
    fn from(error: WriteError) -> Self {
        Self::new(error.to_string())
    }
}

/// Identifies an instruction in a [`PassError`], independently of the module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstructionInfo {
    /// The opcode.
    pub opcode: Op,
    /// The extended instruction, if it is from `GLSL.std.450`.
    pub glsl_instruction: Option<Glsl>,
    /// The result id in the input. `None` if there is no result, or if a pass created the instruction.
    pub result_id: Option<u32>,
    /// The source file and line, if the module has debug information.
    pub source_line: Option<(String, u32)>,
}

impl fmt::Display for InstructionInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.glsl_instruction {
            Some(instruction) => write!(formatter, "{instruction}")?,
            None => write!(formatter, "{}", self.opcode)?,
        }
        if let Some(id) = self.result_id {
            write!(formatter, " %{id}")?;
        }
        if let Some((file, line)) = &self.source_line {
            write!(formatter, " at {}:{line}", file.escape_debug())?;
        }
        Ok(())
    }
}

/// Formats the resource `id` for an error message, with its set and binding if it has them.
pub(crate) fn format_resource(module: &Module, id: Id) -> String {
    let name = module.describe(id);
    let is_in_input = module.name(id).is_some() || module.source_id(id).is_some();
    match get_binding(module, id) {
        Some((set, binding)) if is_in_input => format!("{name} (binding {set}:{binding})"),
        Some((set, binding)) => format!("at binding {set}:{binding}"),
        None => name,
    }
}
