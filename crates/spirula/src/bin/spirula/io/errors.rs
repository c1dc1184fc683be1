//! Formats errors. Under a Khronos tool's name each starts `error: line N: `, which that tool's callers parse.
//!
//! N counts the lines of assembly that has a syntax error, and otherwise a module's instructions, from 1. It is 0 for
//! an error that has no location.

use super::console;
use spirula::ir::ReadError;
use spirula::{Error, LinkError};
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_LINES: AtomicBool = AtomicBool::new(false);

/// Selects, for all later errors, the format of the Khronos tools.
pub fn enable_line_numbers() {
    HAS_LINES.store(true, Ordering::Relaxed);
}

/// Whether the program runs under the name of a Khronos tool.
pub fn has_tool_name() -> bool {
    HAS_LINES.load(Ordering::Relaxed)
}

/// The input that an error is about, and the error's line in it.
#[derive(Debug, thiserror::Error)]
#[error("{}", name.replace('\n', "\\n"))]
pub struct ErrorLocation {
    pub name: String,
    pub line: usize,
}

pub fn report(error: &anyhow::Error) {
    report_at(error.downcast_ref::<ErrorLocation>().map_or(0, |location| location.line), format_args!("{error:#}"));
}

pub fn report_at(line: usize, message: impl Display) {
    if HAS_LINES.load(Ordering::Relaxed) {
        console::report(format_args!("error: line {line}: {message}"));
    } else {
        console::report(format_args!("error: {message}"));
    }
}

/// The line of an error about the contents of a file.
#[cold]
pub fn find_line(error: &Error, bytes: &[u8]) -> usize {
    let offset = match error {
        Error::Assemble(error) => return error.line,
        Error::Parse(error) => error.offset,
        Error::Invalid(invalid) => invalid.findings[0].instruction.as_ref().map_or(0, |(offset, _)| *offset),
        Error::Read(ReadError::Instruction { offset, .. })
        | Error::Link(LinkError::Read(_, ReadError::Instruction { offset, .. })) => *offset,
        _ => return 0,
    };
    spirula::load(bytes, Default::default()).map_or(0, |words| make_line_finder(&words)(offset))
}

/// Returns a function that maps a word offset to the line of the instruction containing it.
pub fn make_line_finder(words: &[u32]) -> impl Fn(usize) -> usize + use<> {
    let next = |&start: &usize| Some(start + (*words.get(start)? as usize >> 16).max(1));
    let starts: Vec<usize> = std::iter::successors(Some(spirula::text::HEADER_WORDS), next).collect();
    move |offset| starts.partition_point(|&start| start <= offset)
}
