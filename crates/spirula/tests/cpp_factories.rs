//! The C++ pass factories are generated from the pass registry. `BLESS=1` rewrites the file.

use spirula::{FlagValue, PASS_FLAGS};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../spirula-capi/include/spirv-tools/pass_factories.inc");
/// The factories that take parameters although their flag has no value. `cpp/optimizer.cpp` defines them, with those
/// of the flags that have one.
const FACTORIES_WITH_PARAMETERS: [&str; 2] = ["CreateAnalyzeLiveInputPass", "CreateLoopUnrollPass"];
/// The factory that takes no parameter although its flag has an optional value.
const FREEZE_FACTORY: &str = "CreateFreezeSpecConstantValuePass";

#[test]
fn generated_factories_match_the_registry() {
    let mut expected =
        "// Generated from the pass registry by `BLESS=1 cargo test -p spirula --test cpp_factories`.\n".to_owned();
    for flag in PASS_FLAGS
        .iter()
        .filter(|flag| matches!(flag.spec.value, FlagValue::None) || flag.cpp_factory == Some(FREEZE_FACTORY))
    {
        if let Some(factory) = flag.cpp_factory.filter(|factory| !FACTORIES_WITH_PARAMETERS.contains(factory)) {
            expected += &format!("\n// {}.\nSPIRULA_PASS({factory}, \"{}\")\n", flag.spec.help, flag.spec.name);
        }
    }
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(PATH, &expected).unwrap();
    }
    assert_eq!(std::fs::read_to_string(PATH).unwrap(), expected, "run this test with BLESS=1");
}
