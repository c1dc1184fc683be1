//! `spirula val`, and the validation within `spirula opt`.

mod support;

use serde_json::{Value, json};
use support::{SHADER, TestDirectory, text};

/// A shader with two independent errors, of which the first has a source line.
const BROKEN: &str = r#"
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main"
%file = OpString "a \"b\".vert"
OpSource GLSL 450 %file "void main() {
    radius = 1.0;
}"
OpName %radius "radius"
OpDecorate %radius Location 0
%void = OpTypeVoid
%fn = OpTypeFunction %void
%float = OpTypeFloat 32
%one = OpConstant %float 1
%pointer = OpTypePointer Input %float
%radius = OpVariable %pointer Input
%main = OpFunction %void None %fn
%entry = OpLabel
OpLine %file 2 5
OpStore %radius %one
OpReturn
OpFunctionEnd"#;

#[test]
fn a_valid_module_prints_nothing() {
    let output = TestDirectory::new().run("val --target-env vulkan1.2 -", SHADER);
    assert_eq!((output.status.code(), text(&output.stdout), text(&output.stderr)), (Some(0), "".into(), "".into()));
}

#[test]
fn errors_have_names_instructions_and_source_lines() {
    let output = TestDirectory::new().run("val", BROKEN);
    let expected = r#"error: <stdin>: the entry point uses %radius, so it must list it [interfaces]
  word 10: OpEntryPoint Vertex %1 "main"
error: <stdin>: Input storage is read-only [memory]
  word 72: OpStore %radius %float_1
  a "b".vert:2:5: radius = 1.0;
"#;
    assert_eq!((output.status.code(), &*text(&output.stderr)), (Some(1), expected));
}

#[test]
fn json_has_a_line_for_each_module_of_a_directory() {
    let directory = TestDirectory::new();
    directory.write("in/a.spv", directory.run_successfully("as --target-env spv1.3 - -o -", SHADER));
    directory.write("in/deep/b.spv", BROKEN);
    directory.write("in/notes.txt", "not a module");
    let output = directory.run("val --format json in missing.spv", "");
    let lines: Vec<Value> = text(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().map(|line| &line["valid"]).collect::<Vec<_>>(), [true, false, false]);
    let source = json!({ "file": "a \"b\".vert", "line": 2, "column": 5, "text": "    radius = 1.0;" });
    assert_eq!((&lines[1]["errors"][1]["source"], &lines[2]["errors"][0]["rule"]), (&source, &json!("input")));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn vuids_limits_and_unreadable_modules() {
    let directory = TestDirectory::new();
    directory.assert_failure(
        "val --target-env vulkan1.0",
        BROKEN.replace("Input", "CrossWorkgroup"),
        "VUID-StandaloneSpirv-None-04643",
    );
    directory.assert_failure("val --max-global-variables 0", SHADER, "at most 0 global variables");
    directory.assert_failure("val --max-id-bound many", SHADER, "needs a number");
    directory.assert_failure("val", BROKEN.replace("%radius %one", "%radius %two"), "is never defined [binary]");
}

#[test]
fn opt_refuses_an_invalid_input_unless_told_to_skip() {
    let directory = TestDirectory::new();
    directory.assert_failure("opt -O - -o out.spv", BROKEN, "Input storage is read-only");
    assert_eq!(directory.list_files(), [""; 0]);
    directory.run_successfully("opt --skip-validation - -o out.spv", BROKEN);
}
