//! The executor, on valid and invalid modules.

#![no_main]

mod binary;

use spirula_generate::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = binary::words(bytes);
    properties::executes(&words, binary::choices(&words));
});
