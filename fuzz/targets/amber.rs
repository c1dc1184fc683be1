//! AmberScript: the parser, and the executor and rasterizer behind it.

#![no_main]

mod text;

use spirula_exec::{Limits, Options};
use std::sync::LazyLock;

/// The one-word strings of the parser's source, and some formats.
static KEYWORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let sources = [
        include_str!("../../crates/spirula-amber/src/buffers.rs"),
        include_str!("../../crates/spirula-amber/src/data.rs"),
        include_str!("../../crates/spirula-amber/src/expect.rs"),
        include_str!("../../crates/spirula-amber/src/lib.rs"),
        include_str!("../../crates/spirula-amber/src/pipeline.rs"),
        include_str!("../../crates/spirula-amber/src/ray_tracing.rs"),
        include_str!("../../crates/spirula-amber/src/run_command.rs"),
        include_str!("../../crates/spirula-amber/src/state.rs"),
    ];
    let is_word =
        |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let layouts = ["R8", "B8G8R8", "R16G16", "R32G32B32A32", "R64", "D16", "A2B10G10R10", "R5G6B5"];
    let formats =
        layouts.into_iter().flat_map(|layout| ["UNORM", "SINT", "SFLOAT"].map(|kind| format!("{layout}_{kind}")));
    sources.iter().flat_map(|source| source.split('"')).filter(is_word).map(String::from).chain(formats).collect()
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    text::mutate(bytes, size, max_size, seed, &KEYWORDS)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let limits = Limits { steps: 20_000, work: 1 << 17, memory: 1 << 20, instructions: 1 << 15 };
    let options = Options { threads: 1, check: text.len().is_multiple_of(2), limits, ..Default::default() };
    _ = spirula::amber::run(text, &options, &mut |_| Err("no compiler".into())).map_err(|error| error.to_string());
});
