//! The objects whose fields C reads: binaries, texts and diagnostics. Each owns its buffer.
//!
//! The header's fields come first and only point into the buffer. A caller that edits them does not affect deallocation.

use crate::{ERROR_INVALID_DIAGNOSTIC, SUCCESS, Status};
use std::ffi::c_char;
use std::io::Write;

/// `spv_binary_t` and `spv_text_t`.
#[repr(C)]
pub struct Buffer<T> {
    start: *mut T,
    len: usize,
    storage: Vec<T>,
}

impl<T: Default> Buffer<T> {
    /// A zero follows the elements, so that a text is also a C string.
    pub fn new(mut storage: Vec<T>) -> Option<Box<Self>> {
        let len = storage.len();
        storage.push(T::default());
        Some(Box::new(Self { start: storage.as_mut_ptr(), len, storage }))
    }
}

/// `spv_position_t`. Lines and columns count from zero.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub index: usize,
}

/// `spv_diagnostic_t`.
#[repr(C)]
pub struct Diagnostic {
    pub position: Position,
    pub error: *mut c_char,
    is_text_source: bool,
    storage: Vec<u8>,
}

impl Diagnostic {
    pub fn new(position: Position, message: &[u8], is_text_source: bool) -> Self {
        let mut storage = [message, b"\0"].concat();
        Self { position, error: storage.as_mut_ptr().cast(), is_text_source, storage }
    }

    pub fn get_message(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.storage[..self.storage.len() - 1])
    }
}

#[unsafe(no_mangle)]
extern "C" fn spvBinaryDestroy(_: Option<Box<Buffer<u32>>>) {}

#[unsafe(no_mangle)]
extern "C" fn spvTextDestroy(_: Option<Box<Buffer<u8>>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvDiagnosticCreate(
    position: Option<&Position>,
    message: *const c_char,
) -> Option<Box<Diagnostic>> {
    // SAFETY: the caller's contract.
    Some(Box::new(Diagnostic::new(*position?, unsafe { crate::borrow_c_str(message) }?.to_bytes(), false)))
}

#[unsafe(no_mangle)]
extern "C" fn spvDiagnosticDestroy(_: Option<Box<Diagnostic>>) {}

#[unsafe(no_mangle)]
extern "C" fn spvDiagnosticPrint(diagnostic: Option<&Diagnostic>) -> Status {
    let Some(diagnostic @ Diagnostic { position, is_text_source, .. }) = diagnostic else {
        return ERROR_INVALID_DIAGNOSTIC;
    };
    let location = match (is_text_source, position.index) {
        (true, _) => format!("{}: {}: ", position.line.saturating_add(1), position.column.saturating_add(1)),
        (false, 0) => String::new(),
        (false, index) => format!("{index}: "),
    };
    let _ = writeln!(std::io::stderr(), "error: {location}{}", diagnostic.get_message());
    SUCCESS
}

/// A binary of `len` zero words, for a WebAssembly host, which has no `malloc` with which to pass data in.
#[cfg(target_family = "wasm")]
#[unsafe(no_mangle)]
extern "C" fn spirulaBinaryCreate(len: usize) -> Option<Box<Buffer<u32>>> {
    let mut words = Vec::new();
    words.try_reserve_exact(len.checked_add(1)?).ok()?;
    words.resize(len, 0);
    Buffer::new(words)
}
