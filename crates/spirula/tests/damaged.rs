//! Invalid modules cause no panic, also with validation skipped. `cargo xtask mutate` and `fuzz/` search much further.

use spirula::TargetEnv;
use spirula_generate::{damage::damage, properties};

fn modules(directory: &str) -> Vec<Vec<u32>> {
    let paths = glob::glob(&format!("tests/{directory}/**/*.spvasm")).unwrap();
    let load = |bytes: Vec<u8>| Some(spirula::load(&bytes, TargetEnv::default()).ok()?.into_owned());
    let modules: Vec<_> = paths.filter_map(|path| load(std::fs::read(path.unwrap()).unwrap())).collect();
    assert!(!modules.is_empty());
    modules
}

#[test]
fn damaged_cases_have_the_properties_of_any_input() {
    let (originals, passes) = (modules("cases"), properties::every_pass());
    for seed in 0..2000 {
        let words = damage(&originals[seed % originals.len()], seed as u64);
        properties::check(&words, TargetEnv::default(), passes[seed % passes.len()]);
    }
}

/// Each file once made something panic or hang.
#[test]
fn findings_pass_through_everything() {
    for words in modules("files/invalid") {
        for pass in properties::every_pass() {
            properties::check(&words, TargetEnv::default(), pass);
        }
        (0..4).for_each(|choices| properties::executes(&words, choices));
    }
}
