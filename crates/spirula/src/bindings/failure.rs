//! The errors of the library, classified for the exceptions of a binding.

use crate::{Error, Finding, OptimizerError, exec};
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt::Display;

/// Selects the exception's class in Python, and is its `kind` in JavaScript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureKind {
    /// An option, a flag or an array is wrong.
    Usage,
    /// The input is not well-formed SPIR-V or assembly.
    Parse,
    /// The module breaks a validation rule.
    Validation,
    /// A pass cannot be applied to the module.
    Pass,
    /// The modules cannot be linked.
    Link,
    /// The shader faulted, exceeded a limit or needs an unsupported feature.
    Execution,
    /// A bug in Spirula.
    Internal,
}

/// Why a call failed.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// The class of the error.
    pub kind: FailureKind,
    /// The text that the command would print.
    pub message: String,
    /// The errors that have a position in the input, in the format of `spirula val --format json`.
    pub diagnostics: Vec<Value>,
}

impl Failure {
    /// A failure without diagnostics.
    pub fn new(kind: FailureKind, message: impl Display) -> Self {
        Failure { kind, message: message.to_string(), diagnostics: Vec::new() }
    }

    pub(super) fn usage(message: impl Display) -> Self {
        Self::new(FailureKind::Usage, message)
    }

    /// Prefixes the message with the `name` of the input that caused it.
    pub(super) fn name_input(self, name: &str) -> Self {
        Failure { message: format!("{name}: {}", self.message), ..self }
    }

    /// The failure as a JSON object.
    pub fn to_json(&self) -> String {
        json!(self).to_string()
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let kind = match &error {
            Error::NotSpirv(_) | Error::Assemble(_) | Error::Parse(_) | Error::Read(_) => FailureKind::Parse,
            Error::Invalid(_) | Error::NotLegalized(_) => FailureKind::Validation,
            Error::Flag(_)
            | Error::SpecValue { .. }
            | Error::Pass(OptimizerError::UnknownFlag(_) | OptimizerError::BadArgument { .. }) => FailureKind::Usage,
            Error::Link(_) => FailureKind::Link,
            Error::InvalidOutput { .. } | Error::Panicked(_) => FailureKind::Internal,
            _ => FailureKind::Pass,
        };
        Failure { diagnostics: list_diagnostics(&error), ..Failure::new(kind, &error) }
    }
}

fn list_diagnostics(error: &Error) -> Vec<Value> {
    match error {
        Error::Invalid(invalid) => invalid.findings.iter().map(Finding::to_json).collect(),
        Error::NotLegalized(cause) | Error::UnsuitableValues { cause, .. } | Error::InvalidOutput { cause, .. } => {
            list_diagnostics(cause)
        }
        Error::Assemble(error) => {
            let source = json!({ "file": "", "line": error.line, "column": error.column, "text": null });
            vec![json!({
                "rule": "assembly", "vuid": null, "message": error.message, "instruction": null, "source": source,
            })]
        }
        _ => Vec::new(),
    }
}

pub(super) fn convert_executor_error(error: exec::Error) -> Failure {
    let kind = match error {
        exec::Error::Usage(_) => FailureKind::Usage,
        exec::Error::Invalid(_) => FailureKind::Validation,
        _ => FailureKind::Execution,
    };
    Failure::new(kind, error)
}

/// Converts a panic in `work` to a failure of the kind `Internal`, on targets that unwind.
pub(super) fn catch_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    crate::optimizer::catch_panic(|| Ok(work()))?
}
