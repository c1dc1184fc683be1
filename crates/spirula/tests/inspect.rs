//! The tools that inspect modules: `reflect`, `diff`, `lint` and `objdump`.

#![cfg(feature = "cli")]

mod support;

use serde_json::{Value, json};
use spirula::{DiffOptions, Lint, Optimizer, TargetEnv};
use support::{TestDirectory, text};

const MATERIAL: &str = include_str!("files/inspect_material.spvasm");
const BARRIER: &str = include_str!("files/inspect_barrier.spvasm");

fn load(assembly: &str) -> Vec<u32> {
    spirula::load(assembly.as_bytes(), TargetEnv::Vulkan1_1).unwrap().into()
}

fn reflect_json(assembly: &str) -> Value {
    serde_json::from_slice(&TestDirectory::new().run_successfully("reflect --json", assembly)).unwrap()
}

fn collect_changes(before: &[u32], after: &[u32]) -> Vec<String> {
    let mut options = DiffOptions::default();
    (options.header, options.indent) = (false, false);
    let diff = spirula::diff(before, after, &options).unwrap();
    let changes: Vec<_> = diff.text.lines().filter(|line| line.starts_with(['-', '+'])).map(String::from).collect();
    assert_eq!(changes.len(), diff.changed_line_count);
    changes
}

#[test]
fn reflect_lists_bindings_with_their_access() {
    let reflection = reflect_json(MATERIAL);
    let keys = ["set", "binding", "descriptor_type", "count", "access", "used_by"];
    let rows: Vec<_> =
        reflection["bindings"].as_array().unwrap().iter().map(|binding| keys.map(|key| &binding[key])).collect();
    let expected = json!([
        [0, 1, "VK_DESCRIPTOR_TYPE_STORAGE_IMAGE", 1, "write", [0]],
        [0, 2, "VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER", 1, "read", [0]],
        [0, 3, "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER", 1, "read_write", [0]],
        [1, 0, "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER", 4, "read", [0]],
        [2, 0, "VK_DESCRIPTOR_TYPE_SAMPLER", 1, "none", []],
    ]);
    assert_eq!(json!(rows), expected);
    assert_eq!(reflection["bindings"][0]["image"]["format"], "Rgba8");
}

#[test]
fn reflect_describes_layouts_constants_and_interfaces() {
    let reflection = spirula::reflect(&load(MATERIAL)).unwrap();
    let camera = &reflection.structs[reflection.bindings[1].ty.struct_index.unwrap()];
    let members: Vec<_> =
        camera.members.iter().map(|member| (member.ty.to_string(), member.offset, member.size)).collect();
    assert_eq!(members, [("mat4x3".into(), Some(0), Some(48)), ("vec3[2]".into(), Some(48), Some(32))]);
    assert_eq!(camera.size, Some(80));
    assert_eq!((reflection.push_constants[0].offset, reflection.push_constants[0].size), (16, Some(4)));
    assert_eq!((reflection.spec_constants[0].id, &*reflection.spec_constants[0].default_value), (3, "-2"));
    let indexing =
        reflection.vulkan_requirements.iter().find(|row| row.name == "SampledImageArrayNonUniformIndexing").unwrap();
    assert!(indexing.any_of[0].ends_with("Features::shaderSampledImageArrayNonUniformIndexing"), "{indexing:?}");
    let input = &reflection.entry_points[0].inputs[1];
    assert_eq!((&*input.name, input.location, &input.qualifiers[..]), ("material", Some(1), &["Flat".to_owned()][..]));
    let expected = json!([{"size": 64, "spec_id": 7}, {"size": 2, "spec_id": null}, {"size": 1, "spec_id": null}]);
    assert_eq!(reflect_json(BARRIER)["entry_points"][0]["workgroup_size"], expected);
}

#[test]
fn reflect_escapes_control_characters_in_its_table() {
    let table =
        text(&TestDirectory::new().run_successfully("reflect", MATERIAL.replace("\"target\"", "\"tar\x1bget\"")));
    assert!(table.contains("tar\\u{1b}get") && table.contains("2D Rgba8") && !table.contains('\x1b'), "{table}");
}

#[test]
fn diff_ignores_renumbering() {
    let original = load(MATERIAL);
    for flag in ["--compact-ids", "--canonicalize-ids"] {
        let renumbered = Optimizer::from_flags(["--target-env=vulkan1.1", flag]).unwrap().run(&original).unwrap();
        assert_eq!(spirula::diff(&original, &renumbered, &DiffOptions::default()).unwrap().text, "");
    }
}

#[test]
fn diff_shows_an_edit_without_its_users() {
    let original = load(MATERIAL);
    let changes = collect_changes(&original, &load(&MATERIAL.replacen("OpFOrdGreaterThan", "OpFOrdLessThan", 1)));
    assert_eq!(changes.len(), 2, "{changes:?}");
    assert_eq!(changes[0][1..].replace("Greater", "Less"), changes[1][1..]);
    let changes = collect_changes(&original, &load(&MATERIAL.replace("%target Binding 1", "%target Binding 5")));
    assert!(
        matches!(&changes[..], [before, after] if before.ends_with("Binding 1") && after.ends_with("Binding 5")),
        "{changes:?}"
    );
}

#[test]
fn full_diff_lists_every_instruction_of_both_modules() {
    let (before, mut options) = (load(MATERIAL), DiffOptions::default());
    (options.context_lines, options.header) = (None, false);
    let count = |words: &[u32]| spirula::ir::Module::read(words).unwrap().source_order().len();
    for after in [Optimizer::performance(TargetEnv::Vulkan1_1).run(&before).unwrap(), load(BARRIER)] {
        let diff = spirula::diff(&before, &after, &options).unwrap().text;
        let count_without = |sign| diff.lines().filter(|line| !line.starts_with(sign)).count();
        assert_eq!((count_without('+'), count_without('-')), (count(&before), count(&after)));
    }
}

#[test]
fn diff_command_sets_its_status_on_request() {
    let directory = TestDirectory::new();
    directory.write("a.spvasm", MATERIAL);
    directory.write("b.spvasm", MATERIAL.replace("Location 1", "Location 2"));
    assert!(text(&directory.run_successfully("diff --color a.spvasm b.spvasm", "")).contains("\x1b[32m+"));
    assert_eq!(directory.run("diff --exit-code a.spvasm b.spvasm", "").status.code(), Some(1));
    assert_eq!(directory.run_successfully("diff --exit-code a.spvasm a.spvasm", ""), b"");
    directory.assert_failure("diff a.spvasm", "", "expected 2 modules");
}

#[test]
fn lint_reports_each_source_line_once() {
    let summarize = |assembly| {
        let warnings = spirula::lint(&load(assembly), &Default::default()).unwrap().into_iter();
        let get_line = |position: Option<spirula::SourcePosition>| position.map(|position| position.line);
        warnings.map(|warning| (warning.lint, get_line(warning.source), get_line(warning.branch))).collect::<Vec<_>>()
    };
    let expected = [(Lint::DivergentDerivative, Some(13), Some(16)), (Lint::MissingNonUniform, Some(18), None)];
    assert_eq!(summarize(MATERIAL), expected);
    assert_eq!(summarize(BARRIER), [(Lint::DivergentBarrier, Some(7), None)]);
    TestDirectory::new().assert_failure("lint --deny-warnings", BARRIER, "barrier.comp:7:0: barrier();");
}

#[test]
fn lint_expects_no_uniform_index_in_an_opencl_kernel() {
    let kernel = r#"
        OpCapability Addresses
        OpCapability Kernel
        OpCapability Linkage
        OpMemoryModel Physical32 OpenCL
        OpDecorate %function LinkageAttributes "look_up" Export
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %length = OpConstant %uint 4
        %array = OpTypeArray %uint %length
        %array_pointer = OpTypePointer UniformConstant %array
        %uint_pointer = OpTypePointer UniformConstant %uint
        %null = OpConstantNull %array
        %table = OpVariable %array_pointer UniformConstant %null
        %signature = OpTypeFunction %uint %uint
        %function = OpFunction %uint None %signature
        %index = OpFunctionParameter %uint
        %entry = OpLabel
        %element = OpInBoundsPtrAccessChain %uint_pointer %table %zero %index
        %value = OpLoad %uint %element
        OpReturnValue %value
        OpFunctionEnd"#;
    assert_eq!(spirula::lint(&load(kernel), &Default::default()).unwrap(), []);
}

#[test]
fn objdump_exports_sources_only_inside_the_output_directory() {
    let (directory, module) =
        (TestDirectory::new(), BARRIER.replace("\"barrier.comp\"", "\"/../../shaders/barrier.comp\""));
    assert_eq!(directory.run_successfully("objdump --entrypoint", &module), b"main\n");
    assert!(text(&directory.run_successfully("objdump --compiler-cmd", &module)).contains("target-env vulkan1.1"));
    assert_eq!(directory.run_successfully("objdump --source --list", &module), b"/../../shaders/barrier.comp\n");
    directory.run_successfully("objdump --source --outdir out", &module);
    assert!(text(&directory.read("out/shaders/barrier.comp")).ends_with("    barrier();\n}\n"));
    directory.write("out/shaders/barrier.comp", "edited");
    directory.assert_failure("objdump --source --outdir out", &module, "exists already");
    assert_eq!(directory.read("out/shaders/barrier.comp"), b"edited");
    directory.run_successfully("objdump --source --outdir out -f", &module);
    assert_ne!(directory.read("out/shaders/barrier.comp"), b"edited");
}
