//! `spirula verify`, `spirula opt --verify`, and the library calls behind them.

#![cfg(feature = "cli")]

mod support;

use spirula::{Difference, Optimizer, Verdict, Verification, VerifyOptions};
use support::*;

const COMPUTE: &str = include_str!("files/verify_compute.spvasm");
const FRAGMENT: &str = include_str!("files/verify_fragment.spvasm");
const VERTEX: &str = include_str!("files/verify_vertex.spvasm");

#[track_caller]
fn edit(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old}");
    text.replace(old, new)
}

fn words(text: &str) -> Vec<u32> {
    let words = spirula::load(text.as_bytes(), Default::default()).unwrap().into_owned();
    spirula::validate(&words, &Default::default()).unwrap();
    words
}

fn verify_with(runs: u32, before: &[u32], after: &[u32]) -> Verification {
    let mut options = VerifyOptions::default();
    options.runs = runs;
    spirula::verify(before, after, &options).unwrap()
}

fn verify(before: &str, after: &str) -> Verification {
    verify_with(16, &words(before), &words(after))
}

/// The difference that an edit makes. Its script must fail on the second module alone.
#[track_caller]
fn difference(before: &str, old: &str, new: &str) -> Difference {
    let Verdict::Different(found) = verify_with(200, &words(before), &words(&edit(before, old, new))).verdict else {
        panic!("{new} was missed")
    };
    let options = spirula::exec::Options { check: true, ..Default::default() };
    let script = found.script.as_ref().unwrap();
    let outcome = spirula::amber::run(script, &options, &mut |_| unreachable!()).unwrap();
    let problems = [outcome.failures, outcome.faults].concat();
    let second_run = 1 + script.lines().position(|line| line.starts_with("RUN after")).unwrap();
    let on_line = |line| problems[0].starts_with(&format!("line {line}:"));
    assert!(problems.len() == 1 && (on_line(second_run) || on_line(second_run + 1)), "{problems:?}");
    *found
}

#[track_caller]
fn assert_inconclusive(text: &str, reason: &str) {
    let found = verify(text, text);
    assert!(matches!(&found.verdict, Verdict::Inconclusive(why) if why.contains(reason)), "{found}");
}

#[test]
fn an_optimized_module_agrees_on_every_block() {
    for text in [COMPUTE, FRAGMENT, VERTEX] {
        let (before, optimizer) = (words(text), Optimizer::performance(Default::default()));
        let found = verify_with(if text == COMPUTE { 200 } else { 12 }, &before, &optimizer.run(&before).unwrap());
        assert!(
            found.verdict == Verdict::Same && found.covered_blocks == found.blocks && found.compared > 10,
            "{found}"
        );
    }
}

#[test]
fn differences_are_named_and_replay() {
    assert!(difference(COMPUTE, "OpIAdd", "OpISub").output.starts_with("data.items[0]"));
    assert!(difference(FRAGMENT, "%textures %one", "%textures %zero").output.starts_with("color[0] at pixel"));
    assert_eq!(difference(FRAGMENT, "OpKill", "OpBranch %keep").before, "not written");
    assert_eq!(difference(FRAGMENT, "OpStore %color %third\n", "").after, "not written");
    assert_eq!(difference(VERTEX, "OpFAdd", "OpFMul").output, "position[0] of vertex 0");
}

#[test]
fn a_modules_strings_stay_text_in_its_script() {
    let named = edit(COMPUTE, "OpName %data \"data\"", "OpName %data \"a\nEND\nRUN nothing 1 1 1 # \\\" \u{1b}[2J\"");
    let script = difference(&named, "OpIAdd", "OpISub").script.unwrap();
    assert!(script.contains("\n\\END\nRUN nothing") && !script.contains('\u{1b}'));
    for name in ["my main", "main#1", "\u{1b}[2J", ""] {
        difference(&edit(COMPUTE, "\"main\"", &format!("\"{name}\"")), "OpIAdd", "OpISub");
    }
}

#[test]
fn inputs_reach_a_constant_of_the_module() {
    difference(COMPUTE, "OpIMul", "OpISub");
}

#[test]
fn specialization_constants_vary_unless_frozen() {
    let always = edit(COMPUTE, "OpIAdd %uint %old %step", "OpIAdd %uint %old %factor");
    difference(&always, "OpIAdd %uint %old %factor", "OpIAdd %uint %old %two");
    let frozen = Optimizer::from_flags(["--freeze-spec-const", "-O"]).unwrap().run(&words(&always)).unwrap();
    assert_eq!(verify_with(16, &words(&always), &frozen).verdict, Verdict::Same);
}

#[test]
fn the_search_sets_what_a_branch_depends_on() {
    let guarded = include_str!("files/verify_guarded.spvasm");
    let found = verify_with(1000, &words(guarded), &words(guarded));
    assert!(found.verdict == Verdict::Same && found.covered_blocks == found.blocks, "{found}");
    let found = verify_with(1000, &words(guarded), &words(&edit(guarded, "OpBitwiseXor", "OpBitwiseOr")));
    assert!(matches!(found.verdict, Verdict::Different(_)), "{found}");
}

#[test]
fn agreement_with_an_empty_shader_is_no_evidence() {
    let pass_through = "OpCapability RayTracingKHR OpExtension \"SPV_KHR_ray_tracing\" OpMemoryModel Logical GLSL450
        OpEntryPoint CallableKHR %main \"main\" %data
        %void = OpTypeVoid %signature = OpTypeFunction %void %float = OpTypeFloat 32
        %pointer = OpTypePointer IncomingCallableDataKHR %float %data = OpVariable %pointer IncomingCallableDataKHR
        %main = OpFunction %void None %signature %entry = OpLabel
        %value = OpLoad %float %data OpStore %data %value OpReturn OpFunctionEnd";
    let found = verify(pass_through, &edit(pass_through, "OpStore %data %value", ""));
    assert!(matches!(&found.verdict, Verdict::Inconclusive(reason) if reason.contains("changes none")), "{found}");
}

#[test]
fn new_undefined_behaviour_is_a_difference() {
    assert_eq!(difference(COMPUTE, "%sum %usual", "%nothing %usual").after, "undefined");
    assert!(difference(COMPUTE, "%zero %index", "%zero %far").after.contains("out-of-bounds"));
}

#[test]
fn what_the_original_leaves_undefined_may_be_anything() {
    let undefined = edit(COMPUTE, "%product %rare", "%nothing %rare");
    assert_eq!(verify(&undefined, COMPUTE).verdict, Verdict::Same);
    // Elements race unless the push constant is zero, and then both modules store what is there.
    let racy =
        edit(&edit(COMPUTE, "%zero %index", "%zero %zero"), "OpIMul %uint %old %factor", "OpIAdd %uint %old %two");
    let found = verify(&racy, &edit(&racy, "OpIAdd %uint %old %step", "OpISub %uint %old %step"));
    assert!(matches!(found.verdict, Verdict::Inconclusive(_)) && found.compared == 0, "{found}");
}

#[test]
fn inputs_on_which_the_original_changes_nothing_are_no_evidence() {
    assert_inconclusive(&edit(COMPUTE, "OpStore %item %new", "OpStore %item %old"), "changes none of its outputs");
    // They can still show that the second module writes.
    difference(&edit(COMPUTE, "OpStore %item %new", "OpStore %item %old"), "OpStore %item %old", "OpStore %item %new");
}

#[test]
fn a_discard_is_an_effect_and_an_empty_shader_needs_none() {
    let empty = "OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main \"main\" OpExecutionMode %main OriginUpperLeft
        %void = OpTypeVoid %signature = OpTypeFunction %void %bool = OpTypeBool %true = OpConstantTrue %bool
        %main = OpFunction %void None %signature %entry = OpLabel OpReturn OpFunctionEnd";
    let branch = "OpSelectionMerge %end None OpBranchConditional %true %kill %end %kill = OpLabel OpKill %end = OpLabel OpReturn";
    let discarding = edit(empty, "OpReturn", branch);
    for text in [empty, &discarding] {
        assert_eq!(verify(text, text).verdict, Verdict::Same);
    }
    assert_inconclusive(&edit(&discarding, "OpConstantTrue", "OpConstantFalse"), "changes none of its outputs");
}

#[test]
fn an_append_buffer_is_compared_as_a_multiset() {
    let append = include_str!("files/verify_append.spvasm");
    assert_eq!(verify(append, append).verdict, Verdict::Same);
    let found = verify_with(50, &words(append), &words(&edit(append, "OpStore %slot %x", "OpStore %slot %one")));
    assert!(matches!(&found.verdict, Verdict::Different(_)), "{found}");
}

#[test]
fn a_new_capability_is_a_difference() {
    let found = verify(COMPUTE, &edit(COMPUTE, "OpCapability Shader", "OpCapability Shader OpCapability Int8"));
    assert!(matches!(&found.verdict, Verdict::Different(found) if found.output == "the capability Int8"), "{found}");
}

#[test]
fn an_original_that_is_never_defined_is_inconclusive() {
    assert_inconclusive(&edit(COMPUTE, "%zero %index", "%zero %far"), "out-of-bounds");
    assert_inconclusive(&edit(COMPUTE, "OpStore %item %new", "OpStore %item %nothing"), "undefined");
    let task = edit(&edit(VERTEX, "Vertex", "TaskNV"), " %corner %position %settings", " %settings");
    let words = spirula::load(task.as_bytes(), Default::default()).unwrap();
    let found = spirula::verify(&words, &words, &Default::default()).unwrap();
    assert!(found.to_string().contains("TaskNV cannot be run"), "{found}");
}

#[test]
fn an_endless_loop_is_discarded_before_and_a_difference_after() {
    let spin =
        "OpBranch %spin\n%spin = OpLabel\nOpLoopMerge %never %spin None\nOpBranch %spin\n%never = OpLabel\nOpReturn";
    let (endless, mut options) = (words(&edit(COMPUTE, "OpReturn", spin)), VerifyOptions::default());
    (options.runs, options.executor.limits.steps) = (10, 5000);
    let says = |before: &[u32], after: &[u32]| spirula::verify(before, after, &options).unwrap().to_string();
    assert!(says(&endless, &words(COMPUTE)).starts_with("inconclusive"));
    assert!(says(&words(COMPUTE), &endless).ends_with("it does not end"));
}

#[test]
fn resources_of_different_kinds_may_share_a_binding() {
    let uniform = edit(COMPUTE, "PushConstant", "Uniform");
    let shared = edit(
        &uniform,
        "OpDecorate %Settings Block",
        "OpDecorate %Settings Block\nOpDecorate %settings DescriptorSet 0\nOpDecorate %settings Binding 0",
    );
    assert_eq!(verify(&shared, &shared).verdict, Verdict::Same);
    difference(&shared, "OpIAdd", "OpISub");
}

#[test]
fn the_same_seed_gives_the_same_result() {
    let changed = edit(COMPUTE, "OpIAdd", "OpISub");
    assert_eq!(verify(COMPUTE, &changed), verify(COMPUTE, &changed));
}

#[test]
fn the_exit_status_tells_the_verdict() {
    let directory = TestDirectory::new();
    directory.write("a.spvasm", COMPUTE);
    directory.write("b.spvasm", edit(COMPUTE, "OpIAdd", "OpISub"));
    directory.write("c.spvasm", edit(COMPUTE, "%zero %index", "%zero %far"));
    directory.write("d.spvasm", edit(COMPUTE, "\"main\"", "\"other\""));
    for (arguments, status, message) in [
        ("a.spvasm a.spvasm", 0, "4 of 4 blocks (100%); this is testing, not proof"),
        ("a.spvasm b.spvasm --counterexample found.amber", 1, "spirula run --check -- found.amber"),
        ("a.spvasm d.spvasm", 1, "missing"),
        ("c.spvasm c.spvasm --runs 8", 3, "inconclusive: all "),
        ("a.spvasm", 2, "two modules"),
        ("a.spvasm none.spv", 2, "none.spv"),
        ("a.spvasm b.spvasm --counterexample ./a.spvasm", 2, "specify a different path"),
        ("a.spvasm b.spvasm --tolerance -1", 2, "not negative"),
        ("a.spvasm b.spvasm --host-report a.spvasm", 2, "is not a host report"),
    ] {
        let output = directory.run(&format!("verify {arguments}"), "");
        let said = text(&[output.stdout, output.stderr].concat());
        assert!(output.status.code() == Some(status) && said.contains(message), "{arguments}: {said}");
    }
    directory.assert_failure("run found.amber", "", "after0 at byte 0");
}

#[test]
fn the_host_report_is_followed() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", FRAGMENT);
    let passes = "--split-combined-image-sampler --descriptor-scalar-replacement --resolve-binding-conflicts";
    let output =
        directory.run(&format!("opt {passes} --verify --runs 8 in.spvasm -o out.spv --host-report host.json"), "");
    assert!(text(&output.stderr).contains("no difference found"), "{}", text(&output.stderr));
    directory.run_successfully("verify --runs 8 in.spvasm out.spv --host-report host.json", "");
    assert_eq!(directory.run("verify in.spvasm out.spv --counterexample found.amber", "").status.code(), Some(1));
}

#[test]
fn a_lookup_agrees_with_its_explicit_gradients() {
    let shader = include_str!("cases/legalize/explicit-gradients.spvasm");
    let output =
        TestDirectory::new().run("opt --target-env=vulkan1.0 --legalize-hlsl --verify --runs 16 - -o -", shader);
    assert!(text(&output.stderr).contains("no difference found"), "{}", text(&output.stderr));
}

#[test]
fn opt_names_the_stage_and_writes_nothing() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", FRAGMENT);
    let strict = "opt --strip-debug -O --fast-math --verify --tolerance 0 --runs 8 --counterexample found.amber";
    directory.assert_failure(
        &format!("{strict} in.spvasm -o out.spv"),
        "",
        "the stage `simplify` changed the behaviour",
    );
    assert_eq!(directory.list_files(), ["found.amber", "in.spvasm"]);
    directory.run_successfully("opt -O --fast-math --verify --runs 8 in.spvasm -o out.spv", "");
    directory.assert_failure("opt -O --seed 1 in.spvasm -o out.spv", "", "--seed needs --verify");
}

#[test]
fn opt_steps_over_a_pass_that_changes_results_on_purpose() {
    let output = TestDirectory::new()
        .run("opt --set-spec-const-default-value 3:9 --freeze-spec-const -O --verify --runs 8 - -o out.spv", COMPUTE);
    assert!(text(&output.stderr).contains("no difference found"), "{}", text(&output.stderr));
}
