//! A short soak. `cargo xtask soak` runs the same checks for long, and shrinks what it finds.

use spirula_generate::{generate, soak};

#[test]
fn generated_modules_survive_the_optimizer() {
    let verdicts = (0..30).filter(|&seed| soak::check(seed).unwrap_or_else(|fault| panic!("{fault}"))).count();
    assert!(verdicts >= 22, "only {verdicts} modules reached a verdict");
}

#[test]
fn a_seed_gives_one_module() {
    assert_eq!(generate(7).debug_text, generate(7).debug_text);
    assert_ne!(generate(7).text, generate(8).text);
}
