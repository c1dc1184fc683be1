//! The binary reader and writer, and the disassembler.

#![no_main]

mod binary;

use spirula_generate::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = binary::words(bytes);
    properties::rewrites_the_same(&words);
    properties::reassembles(&words);
});
