//! The C interface, called as a C program would. Every array and string that it hands out is read to its end, so that
//! AddressSanitizer sees a wrong length.

#![no_main]

mod binary;

extern crate spirula_capi;

use std::ffi::{CStr, CString, c_char, c_void};
use std::hint::black_box;
use std::ptr::null_mut;
use std::slice::from_raw_parts;

type Object = *mut c_void;

#[repr(C)]
struct Buffer<T>(*const T, usize);

#[repr(C)]
struct Diagnostic([usize; 3], *const c_char);

#[repr(C)]
struct Operand {
    offset: u16,
    len: u16,
    rest: [u32; 4],
}

#[repr(C)]
struct Instruction {
    words: *const u32,
    len: u16,
    opcode: u16,
    ids: [u32; 3],
    operands: *const Operand,
    operand_count: u16,
}

type Out<'a, T> = &'a mut *mut T;

unsafe extern "C" {
    fn spvContextCreate(env: u32) -> Object;
    fn spvContextDestroy(context: Object);
    fn spvBinaryDestroy(binary: *mut Buffer<u32>);
    fn spvTextDestroy(text: *mut Buffer<u8>);
    fn spvDiagnosticDestroy(diagnostic: *mut Diagnostic);
    fn spvValidateBinary(context: Object, words: *const u32, len: usize, error: Out<Diagnostic>) -> i32;
    fn spvBinaryToText(
        context: Object,
        words: *const u32,
        len: usize,
        options: u32,
        text: Out<Buffer<u8>>,
        error: Out<Diagnostic>,
    ) -> i32;
    fn spvTextToBinary(
        context: Object,
        text: *const u8,
        len: usize,
        binary: Out<Buffer<u32>>,
        error: Out<Diagnostic>,
    ) -> i32;
    fn spvBinaryParse(
        context: Object,
        user: Object,
        words: *const u32,
        len: usize,
        on_header: Object,
        on_instruction: extern "C" fn(Object, &Instruction) -> i32,
        error: Out<Diagnostic>,
    ) -> i32;
    fn spvOptimizerCreate(env: u32) -> Object;
    fn spvOptimizerDestroy(optimizer: Object);
    fn spvOptimizerRegisterPassFromFlag(optimizer: Object, flag: *const c_char) -> bool;
    fn spvOptimizerRun(
        optimizer: Object,
        words: *const u32,
        len: usize,
        binary: Out<Buffer<u32>>,
        options: Object,
    ) -> i32;
}

extern "C" fn on_instruction(_: Object, instruction: &Instruction) -> i32 {
    // SAFETY: the header promises these lengths.
    let words = unsafe { from_raw_parts(instruction.words, instruction.len.into()) }.to_vec();
    for operand in unsafe { from_raw_parts(instruction.operands, instruction.operand_count.into()) } {
        black_box(&words[operand.offset.into()..][..operand.len.into()]);
    }
    0
}

/// Makes a call that may leave a diagnostic, and reads and destroys that.
fn call(function: impl FnOnce(Out<Diagnostic>) -> i32) {
    let mut diagnostic = null_mut();
    let status = function(&mut diagnostic);
    assert_eq!(status == 0, diagnostic.is_null(), "exactly the failures have a diagnostic");
    // SAFETY: the diagnostic is null or ours.
    unsafe {
        black_box(diagnostic.as_ref().map(|diagnostic| CStr::from_ptr(diagnostic.1).to_owned()));
        spvDiagnosticDestroy(diagnostic);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    /// The option to print the text rather than return it.
    const PRINT: u32 = 2;
    let words = binary::words(bytes);
    let (start, len, choices) = (words.as_ptr(), words.len(), binary::choices(&words));
    let env = (24 + (choices >> 12 & 31)) % 32;
    let tail = CString::new(bytes.rsplit(|&byte| byte == 0).next().unwrap_or_default()).unwrap();
    let (mut text, mut assembled, mut optimized) = (null_mut(), null_mut(), null_mut());
    // SAFETY: every pointer is null or has the length given, and each object is destroyed once.
    unsafe {
        let (context, optimizer) = (spvContextCreate(env), spvOptimizerCreate(env));
        call(|error| spvValidateBinary(context, start, len, error));
        call(|error| spvBinaryParse(context, null_mut(), start, len, null_mut(), on_instruction, error));
        call(|error| spvBinaryToText(context, start, len, choices & !PRINT, &mut text, error));
        let source = text.as_ref().map_or(bytes, |text| from_raw_parts(text.0, text.1 + 1)).to_vec();
        call(|error| spvTextToBinary(context, source.as_ptr(), source.len(), &mut assembled, error));
        spvOptimizerRegisterPassFromFlag(optimizer, c"-Os".as_ptr());
        spvOptimizerRegisterPassFromFlag(optimizer, tail.as_ptr());
        assert_eq!(spvOptimizerRun(optimizer, start, len, &mut optimized, null_mut()) == 0, !optimized.is_null());
        for binary in [assembled, optimized] {
            black_box(binary.as_ref().map(|binary| from_raw_parts(binary.0, binary.1).to_vec()));
            spvBinaryDestroy(binary);
        }
        spvTextDestroy(text);
        spvOptimizerDestroy(optimizer);
        spvContextDestroy(context);
    }
});
