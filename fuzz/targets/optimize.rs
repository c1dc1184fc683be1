//! `-O` and one other pass, with validation if the module is valid, and else without.

#![no_main]

mod binary;

use spirula_generate::properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words = binary::words(bytes);
    static PASSES: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(properties::every_pass);
    let env = binary::environment(&words);
    let is_valid = properties::validates(&words, env);
    for pass in ["-O", PASSES[binary::choices(&words) as usize % PASSES.len()]] {
        properties::transforms(&words, env, is_valid, pass);
    }
});
