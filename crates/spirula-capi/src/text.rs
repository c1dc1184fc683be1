//! Assembling and disassembling.

use crate::context::Context;
use crate::owned::{Buffer, Diagnostic, Position};
use crate::{ERROR_INVALID_TEXT, Failure, Out, Status, borrow_slice, run_with_diagnostic};
use spirula::{AssembleOptions, DisassembleOptions};
use std::io::Write;

/// Bit numbers in `spv_text_to_binary_options_t`.
const PRESERVE_NUMERIC_IDS: u32 = 1;
/// Bit numbers in `spv_binary_to_text_options_t`.
const PRINT: u32 = 1;
const COLOR: u32 = 2;
const INDENT: u32 = 3;
const SHOW_BYTE_OFFSET: u32 = 4;
const NO_HEADER: u32 = 5;
const FRIENDLY_NAMES: u32 = 6;
const COMMENT: u32 = 7;
const NESTED_INDENT: u32 = 8;
const REORDER_BLOCKS: u32 = 9;
const HANDLE_UNKNOWN_OPCODES: u32 = 10;

#[unsafe(no_mangle)]
unsafe extern "C" fn spvTextToBinary(
    context: Option<&Context>,
    text: *const u8,
    len: usize,
    binary: Out<Buffer<u32>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    // SAFETY: the same contract.
    unsafe { spvTextToBinaryWithOptions(context, text, len, 0, binary, diagnostic) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvTextToBinaryWithOptions(
    context: Option<&Context>,
    text: *const u8,
    len: usize,
    options: u32,
    binary: Out<Buffer<u32>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    run_with_diagnostic(context, diagnostic, || {
        let target_env = context.ok_or_else(|| Failure::null("context"))?.env;
        let binary = binary.ok_or_else(|| Failure::null("output pointer for the binary"))?;
        if text.is_null() {
            return Err(Failure::new(ERROR_INVALID_TEXT, 0, "the text is null"));
        }
        // SAFETY: the caller's contract.
        let text = unsafe { borrow_slice(text, len) };
        let text = std::ffi::CStr::from_bytes_until_nul(text).map_or(text, std::ffi::CStr::to_bytes);
        let options = AssembleOptions { target_env, preserve_numeric_ids: options >> PRESERVE_NUMERIC_IDS & 1 != 0 };
        let words = spirula::text::assemble_bytes(text, &options).map_err(|error| {
            let position = Position { line: error.line - 1, column: error.column - 1, index: error.offset };
            Failure {
                status: ERROR_INVALID_TEXT,
                diagnostic: Some(Diagnostic::new(position, error.message.as_bytes(), true)),
            }
        })?;
        binary.write(Buffer::new(words));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvBinaryToText(
    context: Option<&Context>,
    words: *const u32,
    len: usize,
    options: u32,
    out: Out<Buffer<u8>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    run_with_diagnostic(context, diagnostic, || {
        context.ok_or_else(|| Failure::null("context"))?;
        let has = |bit: u32| options >> bit & 1 != 0;
        let options = DisassembleOptions {
            header: !has(NO_HEADER),
            indent: has(INDENT),
            friendly_names: has(FRIENDLY_NAMES),
            nested_indent: has(NESTED_INDENT),
            reorder_blocks: has(REORDER_BLOCKS),
            offsets: has(SHOW_BYTE_OFFSET),
            comment: has(COMMENT),
            color: has(COLOR),
            unknown_opcodes: has(HANDLE_UNKNOWN_OPCODES),
            escape_controls: false,
        };
        // SAFETY: the caller's contract.
        let text = spirula::text::disassemble_bytes(unsafe { borrow_slice(words, len) }, &options)?;
        if has(PRINT) {
            let _ = std::io::stdout().write_all(&text);
        } else {
            out.ok_or_else(|| Failure::null("output pointer for the text"))?.write(Buffer::new(text));
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::MaybeUninit;
    use std::ptr::null;

    #[test]
    fn null_pointers_are_errors() {
        let (context, text) = (Context::default(), b"OpNop");
        let mut binary = MaybeUninit::uninit();
        // SAFETY: each pointer is null or has the length given.
        let statuses = unsafe {
            [
                spvTextToBinary(None, text.as_ptr(), text.len(), Some(&mut binary), None),
                spvTextToBinary(Some(&context), null(), 5, Some(&mut binary), None),
                spvTextToBinary(Some(&context), text.as_ptr(), text.len(), None, None),
                spvBinaryToText(Some(&context), null(), 5, 0, None, None),
            ]
        };
        use crate::{ERROR_INVALID_BINARY, ERROR_INVALID_POINTER, ERROR_INVALID_TABLE};
        assert_eq!(statuses, [ERROR_INVALID_TABLE, ERROR_INVALID_TEXT, ERROR_INVALID_POINTER, ERROR_INVALID_BINARY]);
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(run_with_diagnostic(None, None, || panic!("on purpose")), crate::ERROR_INTERNAL);
    }
}
