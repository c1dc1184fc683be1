//! The uniformity analysis, on one function for each rule.

use spirula_grammar::Scope;
use spirula_ir::{Module, Uniformity};

const PREAMBLE: &str = r#"
    OpMemoryModel Logical GLSL450
    OpDecorate %lane_input BuiltIn LocalInvocationIndex
    %void = OpTypeVoid
    %main_type = OpTypeFunction %void
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %zero = OpConstant %uint 0
    %one = OpConstant %uint 1
    %subgroup = OpConstant %uint 3
    %uniform = OpSpecConstantTrue %bool
    %input_pointer = OpTypePointer Input %uint
    %lane_input = OpVariable %input_pointer Input
    %main = OpFunction %void None %main_type
    %entry = OpLabel
    %lane = OpLoad %uint %lane_input
    %divergent = OpIEqual %bool %lane %zero
"#;

/// Whether the result `%probe` of `body` is divergent, and whether its block is in divergent control flow.
fn analyze_probe(body: &str, scope: Scope) -> (bool, bool) {
    let text =
        format!("{PREAMBLE} {body} OpReturn OpFunctionEnd").replace("OpDecorate", "OpName %probe \"probe\" OpDecorate");
    let mut module = Module::read(&spirula_text::assemble(&text, &Default::default()).unwrap()).unwrap();
    module.edit_function(0, |module, function| {
        let cfg = module.normalize(function);
        module.resolve_aliases(function);
        let uniformity = Uniformity::new(module, function, &cfg, scope);
        let probe = function.insts().find(|&id| module.name(id).is_some()).unwrap();
        let block = uniformity.get_block(probe).unwrap();
        (uniformity.is_divergent_at(probe, block), uniformity.is_control_flow_divergent(block))
    })
}

fn build_selection(condition: &str, arm: &str, tail: &str) -> String {
    format!(
        "OpSelectionMerge %join None OpBranchConditional {condition} %then %join
         %then = OpLabel {arm} %join = OpLabel {tail}"
    )
}

/// A loop with the counter `%counter`, whose `body` may branch to `%latch` and `%merge`.
fn build_loop(body: &str, tail: &str) -> String {
    format!(
        "OpBranch %header %header = OpLabel %counter = OpPhi %uint %zero %entry %next %latch
         OpLoopMerge %merge %latch None OpBranch %body %body = OpLabel {body} OpBranch %latch
         %latch = OpLabel %next = OpIAdd %uint %counter %one OpBranchConditional %uniform %header %merge
         %merge = OpLabel {tail}"
    )
}

const COPY_COUNTER: &str = "%probe = OpCopyObject %uint %counter";

#[test]
fn broadcast_is_uniform_only_within_a_subgroup() {
    let body = "%probe = OpGroupNonUniformBroadcastFirst %uint %subgroup %lane";
    assert_eq!(analyze_probe(body, Scope::Subgroup), (false, false));
    assert_eq!(analyze_probe(body, Scope::Workgroup), (true, false));
}

#[test]
fn selection_follows_its_condition_and_reconverges() {
    for (condition, expected) in [("%uniform", false), ("%divergent", true)] {
        let phi = build_selection(condition, "OpBranch %join", "%probe = OpPhi %uint %zero %entry %one %then");
        assert_eq!(analyze_probe(&phi, Scope::Subgroup), (expected, false));
        let arm = build_selection(condition, "%probe = OpCopyObject %uint %one OpBranch %join", "");
        assert_eq!(analyze_probe(&arm, Scope::Subgroup), (false, expected));
        let after_return = build_selection(condition, "OpReturn", "%probe = OpCopyObject %uint %one");
        assert_eq!(analyze_probe(&after_return, Scope::Subgroup), (false, expected));
    }
}

#[test]
fn counter_is_divergent_only_after_a_divergent_break() {
    for (condition, expected) in [("%uniform", false), ("%divergent", true)] {
        let exit = build_selection(condition, "OpBranch %merge", "");
        assert_eq!(analyze_probe(&build_loop(&exit, COPY_COUNTER), Scope::Subgroup), (expected, false));
        let inside = build_loop(&format!("{COPY_COUNTER} {exit}"), "");
        assert_eq!(analyze_probe(&inside, Scope::Subgroup), (false, expected));
    }
}

#[test]
fn divergent_continue_is_no_divergent_exit() {
    let skip = build_selection("%divergent", "OpBranch %latch", "");
    assert_eq!(analyze_probe(&build_loop(&skip, COPY_COUNTER), Scope::Subgroup), (false, false));
    let skipped = build_selection("%divergent", "OpBranch %latch", COPY_COUNTER);
    assert_eq!(analyze_probe(&build_loop(&skipped, ""), Scope::Subgroup), (false, true));
}

#[test]
fn value_of_a_uniform_inner_loop_is_divergent_after_a_divergent_outer_loop() {
    for (condition, expected) in [("%uniform", false), ("%divergent", true)] {
        let inner = "OpBranch %inner %inner = OpLabel %value = OpIAdd %uint %counter %one
                     OpLoopMerge %inner_merge %inner None OpBranchConditional %uniform %inner %inner_merge
                     %inner_merge = OpLabel";
        let body = format!("{inner} {}", build_selection(condition, "OpBranch %merge", ""));
        let outer = build_loop(&body, "%probe = OpCopyObject %uint %value");
        assert_eq!(analyze_probe(&outer, Scope::Subgroup), (expected, false));
    }
}
