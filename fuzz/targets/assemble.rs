//! Text in any encoding, through the assembler and back.

#![no_main]

mod text;

use spirula::AssembleOptions;
use spirula_grammar::Op;
use std::sync::LazyLock;

static OPCODES: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..=u16::MAX).map(Op).filter(|op| op.info().is_some()).map(|op| op.to_string()).collect());

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    text::mutate(bytes, size, max_size, seed, &OPCODES)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match spirula::load(bytes, Default::default()) {
        Ok(words) => spirula_generate::properties::reassembles(&words),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    _ = spirula::assemble_text(bytes, &AssembleOptions { preserve_numeric_ids: true, ..Default::default() });
});
