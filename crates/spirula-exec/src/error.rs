//! Why a shader could not be prepared or did not run to its end.

use std::fmt;

use spirula_ir::{Id, Module, ReadError};

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module breaks a rule of SPIR-V.
    #[error("invalid module: {0}")]
    Invalid(String),
    /// The module or the draw needs the named feature.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// One of the [`Limits`](crate::Limits) would be passed.
    #[error("{what} passes the limit of {limit}; raise it with --max-{name} or `Limits::{name}`")]
    Limit {
        /// What is too large.
        what: &'static str,
        /// The field of [`Limits`](crate::Limits).
        name: &'static str,
        /// Its value.
        limit: u64,
    },
    /// The resources or settings do not suit the shader.
    #[error("{0}")]
    Usage(String),
    /// The shader did something wrong while it ran.
    #[error("{0}")]
    Fault(Fault),
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Error::Invalid(error.to_string())
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What a running shader did wrong. Those from `Race` on are found only with [`Options::check`](crate::Options::check).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It used an index, a descriptor or an address beyond what exists. Only a checked run finds that of a texel.
    OutOfBounds,
    /// It ran for longer than [`Limits::steps`](crate::Limits::steps).
    StepLimit,
    /// It reached `OpUnreachable`.
    Unreachable,
    /// It used a depth-reference instruction with a sampler whose [`compare_enable`](crate::Sampler) is false.
    ComparisonDisabled,
    /// Two invocations used the same memory, one of them writing, with no barrier between.
    Race,
    /// It branched on an undefined value.
    UndefinedBranch,
    /// It wrote through an undefined address.
    UndefinedAddress,
    /// Only some invocations of a workgroup executed a barrier.
    DivergentBarrier,
    /// Only some invocations of a quad computed a derivative.
    DivergentDerivative,
    /// Invocations of a subgroup used different elements of a descriptor array through an operand without `NonUniform`.
    DivergentDescriptor,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            FaultKind::OutOfBounds => "out-of-bounds access",
            FaultKind::StepLimit => "step limit reached",
            FaultKind::Unreachable => "unreachable code reached",
            FaultKind::ComparisonDisabled => "depth comparison through a sampler with comparison disabled",
            FaultKind::DivergentBarrier => "barrier in divergent control flow",
            FaultKind::DivergentDerivative => "derivative in divergent control flow",
            FaultKind::DivergentDescriptor => "divergent descriptor index without NonUniform",
            FaultKind::Race => "data race",
            FaultKind::UndefinedBranch => "branch on an undefined value",
            FaultKind::UndefinedAddress => "write through an undefined address",
        })
    }
}

/// A fault and where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The instruction, with its result and first operand.
    pub instruction: String,
    /// The source file and line, if the module tells them.
    pub line: Option<(String, u32)>,
    /// The invocation, the resource and the calls.
    pub details: Box<FaultDetails>,
}

/// The context of a [`Fault`]. Only a checked run knows more than the call stack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultDetails {
    /// The instruction in the module.
    pub instruction_id: Id,
    /// For an access past the end of a buffer, the size in bytes that would have contained its address.
    pub required_size: Option<u64>,
    /// The invocation, such as `invocation (3, 0, 0)` or `pixel (5, 7)`.
    pub invocation: Option<String>,
    /// The resource and the index within it.
    pub resource: Option<String>,
    /// The calls that led to the instruction, innermost first.
    pub call_stack: Vec<String>,
    /// For a race, the earlier access.
    pub other_access: Option<String>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at `{}`", self.kind, self.instruction)?;
        if let Some((file, line)) = &self.line {
            write!(f, " ({}:{line})", file.escape_debug())?;
        }
        if self.kind == FaultKind::StepLimit {
            f.write_str(": the loop may be endless; if not, raise the limit with --max-steps or `Limits::steps`")?;
        }
        let FaultDetails { invocation, resource, call_stack, other_access, .. } = &*self.details;
        invocation.iter().try_for_each(|invocation| write!(f, "\n  in {invocation}"))?;
        resource.iter().try_for_each(|resource| write!(f, "\n  accessing {resource}"))?;
        call_stack.iter().try_for_each(|call| write!(f, "\n  in {call}"))?;
        other_access.iter().try_for_each(|access| write!(f, "\n  the other access is {access}"))?;
        Ok(())
    }
}

/// The error for control flow that is not structured.
pub(crate) fn make_unstructured_error() -> Error {
    Error::Unsupported("unstructured control flow".into())
}

/// How messages show an instruction.
pub(crate) fn format_instruction(module: &Module, id: Id) -> String {
    let result = if module.has_result(id) { format!("{} = ", module.describe(id)) } else { String::new() };
    let operand = module.ids(id).next().map(|first| format!(" {}", module.describe(first)));
    format!("{result}{}{}", module.op(id), operand.unwrap_or_default())
}
