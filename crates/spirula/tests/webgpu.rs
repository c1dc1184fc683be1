//! What the file cases cannot say about the WebGPU rewrites: their host reports, and that they keep the results.

#[path = "support/case.rs"]
#[allow(dead_code, reason = "the expectations are checked by cases.rs")]
mod case;

use case::{Case, list_cases};
use spirula::{HostRequirement, Optimized, Optimizer, SeedInput, Verdict, VerifyOptions};

/// Returns the module of the case `name`, and the result of its flags followed by `extra_flags`.
fn run_case(name: &str, extra_flags: &[&str]) -> (Vec<u32>, Optimized) {
    let case = Case::read(format!("webgpu/{name}.spvasm")).unwrap();
    let mut optimizer =
        Optimizer::from_flags([format!("--target-env={}", case.env)].into_iter().chain(case.flags)).unwrap();
    extra_flags.iter().for_each(|flag| optimizer.apply_flag(flag).unwrap());
    let words = spirula::load(case.source.as_bytes(), optimizer.validator.env).unwrap().to_vec();
    let result = optimizer.run_observed(&words, &mut |_| {}).unwrap_or_else(|error| panic!("{name}: {error}"));
    (words, result)
}

#[test]
fn every_rewrite_keeps_the_results_under_its_host_report() {
    let paths = list_cases().into_iter().filter(|path| path.starts_with("webgpu"));
    let paths: Vec<_> = paths.filter(|path| !Case::read(path).unwrap().expects_error).collect();
    assert!(paths.len() > 15);
    for path in paths {
        let name = path.file_stem().unwrap().to_str().unwrap();
        for extra_flags in [&[][..], &["--legalize-webgpu", "-O"]] {
            let (words, result) = run_case(name, extra_flags);
            let mut options = VerifyOptions::default();
            (options.host, options.runs) = (result.outcome.host, 30);
            let verdict = spirula::verify(&words, &result.words, &options).unwrap().verdict;
            assert_eq!(verdict, Verdict::Same, "{name} with {extra_flags:?}");
        }
    }
}

#[test]
fn nans_and_shared_words_are_no_difference() {
    const NAN: u32 = 0x7fc0_0000;
    for (name, buffer, workgroup_count) in [
        // The rewritten shader stores the bits of a 16-bit NaN.
        ("narrow-storage", &[1, 0x7e00_0000, 0, 0, 0][..], 1),
        // It tests the bits of a NaN, and both workgroups store the same result.
        ("instructions", &[NAN, NAN, 0], 2),
        ("narrow-storage-alone", &[0x0003_0000, 0], 2),
        ("narrow-storage-neighbours", &[1, 2], 1),
    ] {
        let ((words, result), mut seed) = (run_case(name, &[]), SeedInput::default());
        seed.buffers.insert((0, 0), buffer.iter().flat_map(|word| word.to_le_bytes()).collect());
        seed.groups = Some([workgroup_count, 1, 1]);
        let mut options = VerifyOptions::default();
        (options.host, options.runs, options.seed_input) = (result.outcome.host, 1, Some(seed));
        assert_eq!(spirula::verify(&words, &result.words, &options).unwrap().verdict, Verdict::Same, "{name}");
    }
}

#[test]
fn the_report_lists_what_the_host_must_supply() {
    use HostRequirement::*;
    let get_requirements = |name, flags| run_case(name, flags).1.outcome.host.requirements;
    assert_eq!(get_requirements("push-constants", &[]), [PushConstantBuffer { set: 1, binding: 7, size: 64 }]);
    assert_eq!(
        get_requirements("push-constants", &["--switch-descriptorset=1:2"]),
        [PushConstantBuffer { set: 2, binding: 7, size: 64 }]
    );
    assert_eq!(get_requirements("draw-parameters", &[]), [DrawParameterBuffer { set: 0, binding: 999 }]);
    assert_eq!(get_requirements("point-size", &[]), [PointSizeDropped]);
    assert_eq!(get_requirements("storage-cubes", &[]), [1, 2].map(|binding| ArrayView { set: 0, binding }));
    assert_eq!(
        get_requirements("storage-formats", &[]),
        [(1, "Rgba8"), (2, "Rg16f")].map(|(binding, format)| StorageFormat { set: 0, binding, format: format.into() })
    );
    assert_eq!(
        get_requirements("spec-constants", &[]),
        [FrozenSpecConstant { spec_id: 1, bits: 3 }, FrozenSpecConstant { spec_id: 3, bits: 1 }]
    );
}

#[test]
fn stages_agree_on_a_binding_whatever_else_they_declare() {
    let [vertex, fragment] =
        ["bindings-vertex", "bindings-fragment"].map(|name| run_case(name, &[]).1.outcome.host.changes);
    assert_eq!(vertex.len(), 2);
    assert!(vertex.iter().all(|change| fragment.contains(change)));
}

#[test]
fn a_second_run_keeps_the_bindings() {
    let once = run_case("bindings-fragment", &["--legalize-webgpu", "-O"]).1;
    let twice = run_case("bindings-fragment", &["--legalize-webgpu", "-O", "--legalize-webgpu"]).1;
    assert_eq!(once.outcome.host, twice.outcome.host);
}
