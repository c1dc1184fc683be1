//! The C interface of SPIRV-Tools, as its header `spirv-tools/libspirv.h` declares it, served by Spirula.
//!
//! # Safety
//!
//! Every function has the header's contract: a pointer is null or valid for its type and length, and an object is
//! destroyed once, by its own function. Single objects are taken as `Option<&T>` or `Option<Box<T>>`, which have the
//! ABI of a nullable pointer, so `unsafe` is left only for arrays and strings. A null pointer is an error or is
//! ignored, never followed, and no panic leaves a function.

#![allow(unsafe_code, reason = "exporting symbols and reading C's arrays both need it")]
#![allow(non_snake_case, reason = "the header chooses the names")]
#![allow(clippy::missing_safety_doc, reason = "one contract, stated above, holds for every function")]

#[cfg(not(target_family = "wasm"))]
mod bridge;
mod context;
mod optimize;
mod owned;
mod parse;
mod reflect;
mod status;
mod text;
mod unused_options;
mod validate;

use owned::{Diagnostic, Position};
use status::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// An output parameter for a new object. Its previous value may be uninitialized, so it is never read.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<Option<Box<T>>>>;

/// Why a call failed.
struct Failure {
    status: Status,
    /// `None` if a callback stopped the call, which needs no message.
    diagnostic: Option<Diagnostic>,
}

impl Failure {
    /// A failure at a position in a binary.
    fn new(status: Status, index: usize, message: impl std::fmt::Display) -> Self {
        let position = Position { index, ..Position::default() };
        Self { status, diagnostic: Some(Diagnostic::new(position, message.to_string().as_bytes(), false)) }
    }

    fn null(parameter: &str) -> Self {
        let status = if parameter == "context" { ERROR_INVALID_TABLE } else { ERROR_INVALID_POINTER };
        Self::new(status, 0, format_args!("the {parameter} is null"))
    }
}

impl From<spirula::ParseError> for Failure {
    fn from(error: spirula::ParseError) -> Self {
        Self::new(ERROR_INVALID_BINARY, error.offset, error)
    }
}

/// Runs `operation`, and converts a panic to a failure.
fn catch_panic(operation: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    let panicked = |_| Err(Failure::new(ERROR_INTERNAL, 0, "a bug in Spirula stopped the call"));
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(panicked)
}

/// Runs `operation`, stores its diagnostic or null in `out`, and returns its status. Without `out`, the
/// diagnostic goes to the consumer of `context`.
fn run_with_diagnostic(
    context: Option<&context::Context>,
    out: Out<Diagnostic>,
    operation: impl FnOnce() -> Result<(), Failure>,
) -> Status {
    let Failure { status, diagnostic } =
        catch_panic(operation).err().unwrap_or(Failure { status: SUCCESS, diagnostic: None });
    if let Some(out) = out {
        out.write(diagnostic.map(Box::new));
    } else if let Some((consumer, diagnostic)) = context.and_then(|context| context.consumer.as_ref()).zip(diagnostic) {
        // SAFETY: `consume` accepts `data`, and the message outlives the call.
        unsafe { (consumer.consume)(consumer.data, &diagnostic.position, diagnostic.error) };
    }
    status
}

/// The caller's array; empty if it is null.
unsafe fn borrow_slice<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: by the header's contract, a pointer that is not null has `len` elements for the length of the call.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// The caller's string, unless it is null.
unsafe fn borrow_c_str<'a>(start: *const std::ffi::c_char) -> Option<&'a std::ffi::CStr> {
    // SAFETY: by the header's contract, a string that is not null ends in a zero.
    (!start.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(start) })
}
