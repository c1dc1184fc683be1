//! `cargo xtask seeds [DIR]`: fills the corpus of each fuzz target, under `fuzz/corpus`, from the project's own test
//! files, generated modules and extreme shapes.

use crate::Result;
use spirula_generate::{generate, shapes::SHAPES};
use std::path::Path;

/// Larger inputs would slow the fuzzers down more than they would help them.
const MAX_BYTES: usize = 8 << 10;

pub fn run(arguments: &[String]) -> Result {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let corpus = arguments.first().map_or_else(|| root.join("fuzz/corpus"), Into::into);
    let files = |extension: &str| -> Result<Vec<Vec<u8>>> {
        let pattern = format!("{}/crates/**/*.{extension}", glob::Pattern::escape(&root.to_string_lossy()));
        glob::glob(&pattern)?.map(|path| Ok(std::fs::read(path?)?)).collect()
    };
    let mut texts = files("spvasm")?;
    texts.extend((0..1000).map(generate).flat_map(|program| [program.text.into(), program.debug_text.into()]));
    texts.extend(SHAPES.iter().map(|shape| shape.text(3).into()));
    let load = |text: &Vec<u8>| {
        Some(spirula::load(text, Default::default()).ok()?.iter().flat_map(|word| word.to_le_bytes()).collect())
    };
    let binaries: Vec<Vec<u8>> = texts.iter().filter_map(load).collect();
    let scripts = files("amber")?;
    let binary_targets = ["read", "validate", "optimize", "execute", "c_interface"].map(|target| (target, &binaries));
    for (target, seeds) in binary_targets.into_iter().chain([("assemble", &texts), ("amber", &scripts)]) {
        std::fs::create_dir_all(corpus.join(target))?;
        for (number, seed) in seeds.iter().enumerate().filter(|(_, seed)| seed.len() <= MAX_BYTES) {
            std::fs::write(corpus.join(target).join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}
