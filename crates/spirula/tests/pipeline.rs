//! `Optimizer::run_pipeline`: what it removes, what it renders, and its errors.

use spirula::{DisassembleOptions, Optimizer, TargetEnv};

const VERTEX: &str = include_str!("files/pipeline_vertex.spvasm");
const FRAGMENT: &str = include_str!("files/pipeline_fragment.spvasm");
const SCRIPT: &str = "#!amber
SHADER vertex before_vertex GLSL\n0\nEND\nSHADER fragment before_fragment GLSL\n1\nEND
SHADER vertex after_vertex GLSL\n2\nEND\nSHADER fragment after_fragment GLSL\n3\nEND
BUFFER uniforms DATA_TYPE float SIZE 4 FILL 1\n";

fn assemble(text: &str) -> Vec<u32> {
    spirula::load(text.as_bytes(), TargetEnv::Vulkan1_1).unwrap().into_owned()
}

fn optimize_stages(texts: [&str; 2]) -> Result<Vec<Vec<u32>>, String> {
    let stages = Optimizer::performance(TargetEnv::Vulkan1_1).run_pipeline(&[&assemble(texts[0]), &assemble(texts[1])]);
    Ok(stages.map_err(|error| error.to_string())?.into_iter().map(|stage| stage.words).collect())
}

fn disassemble(words: &[u32]) -> String {
    spirula::disassemble(words, &DisassembleOptions::default()).unwrap()
}

#[test]
fn unread_outputs_are_removed_with_their_code_and_bindings() {
    let stages = optimize_stages([FRAGMENT, VERTEX]).unwrap();
    let vertex = disassemble(&stages[1]);
    for removed in ["Location 1", "Location 2", "Location 3", "Binding", " Sin ", " Cos "] {
        assert!(!vertex.contains(removed), "{removed} in {vertex}");
    }
    assert!(vertex.contains("BuiltIn Position") && !disassemble(&stages[0]).contains("Location 2"));
}

#[test]
fn picture_is_unchanged() {
    let modules = [vec![assemble(VERTEX), assemble(FRAGMENT)], optimize_stages([VERTEX, FRAGMENT]).unwrap()].concat();
    let mut script = SCRIPT.to_owned();
    for name in ["before", "after"] {
        script += &format!(
            "BUFFER {name}_frame FORMAT R8G8B8A8_UNORM\nPIPELINE graphics {name}\nATTACH {name}_vertex
ATTACH {name}_fragment\nFRAMEBUFFER_SIZE 16 16\nBIND BUFFER {name}_frame AS color LOCATION 0
BIND BUFFER uniforms AS uniform DESCRIPTOR_SET 0 BINDING 0\nEND
RUN {name} DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3\n"
        );
    }
    script += "EXPECT after_frame EQ_BUFFER before_frame\nEXPECT after_frame IDX 0 0 SIZE 1 1 EQ_RGB 8 8 34\n";
    let mut get_module =
        |source: spirula::amber::Source| Ok(modules[source.text.trim().parse::<usize>().unwrap()].clone());
    let outcome = spirula::amber::run(&script, &Default::default(), &mut get_module).unwrap();
    assert_eq!((outcome.expectations, outcome.failures), (2, Vec::new()));
}

#[test]
fn transform_feedback_outputs_stay() {
    let captured = VERTEX.replace("OpCapability Shader", "OpCapability Shader OpCapability TransformFeedback").replace(
        "OpDecorate %unread Location 1",
        "OpDecorate %unread Location 1 OpDecorate %unread XfbBuffer 0 OpDecorate %unread XfbStride 16 OpDecorate %unread Offset 0",
    );
    let vertex = disassemble(&optimize_stages([&captured, FRAGMENT]).unwrap()[0]);
    assert!(vertex.contains("Location 1") && vertex.contains("Binding 0"), "{vertex}");
}

#[test]
fn mismatched_stages_are_errors() {
    let error = optimize_stages([VERTEX, &FRAGMENT.replace("Location 7", "Location 9")]).unwrap_err();
    assert!(error.contains("module 1: the input at location 9"), "{error}");
    assert!(optimize_stages([VERTEX, VERTEX]).unwrap_err().contains("cannot follow"));
}
