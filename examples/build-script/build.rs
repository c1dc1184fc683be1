//! Optimizes a shader while the crate is built. A shader that is not valid fails the build.

use spirula::{Optimizer, TargetEnv};
use std::path::Path;

/// A binary or assembly.
const SHADER: &str = "../../crates/spirula/tests/files/answer.spvasm";

fn main() {
    println!("cargo::rerun-if-changed={SHADER}");
    if let Err(error) = optimize() {
        format!("{SHADER}: {error}").lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn optimize() -> Result<(), Box<dyn std::error::Error>> {
    let env = TargetEnv::Vulkan1_2;
    let words = Optimizer::performance(env).run(&spirula::load(&std::fs::read(SHADER)?, env)?)?;
    // An array of words is aligned as Vulkan needs, which the bytes of `include_bytes!` are not.
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("answer.rs"), format!("{words:?}"))?)
}
