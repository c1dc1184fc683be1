//! The validator and its messages.

#![no_main]

mod binary;

use spirula_generate::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = binary::words(bytes);
    properties::validates(&words, binary::environment(&words));
});
