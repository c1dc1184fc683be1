//! Checks every VUID that a rule can print against Khronos's `validusage.json`.

use std::path::Path;

/// The string literals under `directory` that have the form of a VUID without its prefix.
fn collect_literal_vuids(directory: &Path, vuids: &mut Vec<String>) {
    for path in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect_literal_vuids(&path, vuids);
            continue;
        }
        let is_vuid = |text: &&str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
                && matches!(text.split('-').collect::<Vec<_>>()[..], [_, _, number] if number.parse::<u32>().is_ok())
        };
        vuids.extend(std::fs::read_to_string(path).unwrap().split('"').filter(is_vuid).map(str::to_owned));
    }
}

#[test]
#[ignore = "needs VULKAN_REGISTRY, which tests/checks/validator.sh sets"]
fn every_vuid_exists() {
    let directory = std::env::var("VULKAN_REGISTRY").expect("VULKAN_REGISTRY names the directory of validusage.json");
    let registry = std::fs::read_to_string(Path::new(&directory).join("validusage.json")).unwrap();
    let known: std::collections::HashSet<_> =
        registry.split('"').filter_map(|text| text.strip_prefix("VUID-")).collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut vuids = crate::rules::builtins::list_builtin_vuids();
    collect_literal_vuids(&root.join("src"), &mut vuids);
    collect_literal_vuids(&root.join("../spirula-reflect/src"), &mut vuids);
    assert!(vuids.len() > 400, "only {} VUIDs were found", vuids.len());
    vuids.retain(|vuid| !known.contains(vuid.as_str()));
    vuids.sort();
    vuids.dedup();
    // These are newer than the registry. `tests/checks/validator/compare_errors.py` finds each in spirv-val's output.
    let expected = std::fs::read_to_string(root.join("../../tests/expected/validator-newer-vuids.txt")).unwrap();
    assert_eq!(vuids, expected.lines().collect::<Vec<_>>());
}
