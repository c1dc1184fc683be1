//! The limits, and inputs that are long or deep, on the small stack that a library may be given.

use spirula_grammar::{FlagSpec, FlagValue};
use spirula_ir::Module;
use spirula_text::assemble;
use spirula_val::{FLAGS, MAX_DIAGNOSTICS, Options, validate};

fn repeat(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn module(entries: &str, globals: &str, body: &str, functions: &str) -> String {
    format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint Vertex %main \"main\" {entries}
         %void = OpTypeVoid %fn = OpTypeFunction %void %bool = OpTypeBool %true = OpConstantTrue %bool
         %int = OpTypeInt 32 0 %zero = OpConstant %int 0 %s0 = OpTypeStruct %int {globals}
         %main = OpFunction %void None %fn %entry = OpLabel {body} OpReturn OpFunctionEnd {functions}"
    )
}

fn errors(text: &str, flags: &[&str]) -> Vec<String> {
    let mut options = Options::default();
    flags.iter().for_each(|flag| assert_eq!(options.apply_flag(flag, || None), Ok(true)));
    let module = Module::read(&assemble(text, &Default::default()).unwrap()).unwrap();
    let errors = std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        small.spawn_scoped(scope, || validate(&module, &options)).unwrap().join().unwrap()
    });
    errors.err().into_iter().flatten().map(|error| error.message.to_string()).collect()
}

fn nested(depth: usize) -> String {
    let open = repeat(depth, |n| {
        format!("OpSelectionMerge %m{n} None OpBranchConditional %true %t{n} %m{n} %t{n} = OpLabel ")
    });
    open + &repeat(depth, |n| format!("OpBranch %m{0} %m{0} = OpLabel ", depth - 1 - n))
}

fn structs(depth: usize) -> String {
    repeat(depth - 1, |n| format!("%s{} = OpTypeStruct %s{n} ", n + 1))
}

fn switch(cases: usize) -> String {
    let targets = repeat(cases, |n| format!("{n} %c{n} "));
    let blocks = repeat(cases, |n| format!("%c{n} = OpLabel OpBranch %c{} ", n + 1));
    format!("OpSelectionMerge %c{cases} None OpSwitch %zero %c{cases} {targets} {blocks} %c{cases} = OpLabel ")
}

#[test]
fn each_limit_is_exact() {
    let variables = |storage: &str| repeat(3, |n| format!("%v{n} = OpVariable %p {storage} "));
    let chain = "%v = OpVariable %p Function %e = OpAccessChain %q %v %zero %zero %zero";
    let cases = [
        ("--max-struct-members", module("", "%s = OpTypeStruct %int %int %int", "", "")),
        ("--max-struct-depth", module("", &structs(3), "", "")),
        ("--max-local-variables", module("", "%p = OpTypePointer Function %int", &variables("Function"), "")),
        (
            "--max-global-variables",
            module("", &format!("%p = OpTypePointer Private %int {}", variables("Private")), "", ""),
        ),
        ("--max-switch-branches", module("", "", &switch(3), "")),
        ("--max-function-args", module("", "%f = OpTypeFunction %void %int %int %int", "", "")),
        ("--max-control-flow-nesting-depth", module("", "", &nested(3), "")),
        (
            "--max-access-chain-indexes",
            module("", &(structs(3) + "%p = OpTypePointer Function %s2 %q = OpTypePointer Function %int"), chain, ""),
        ),
    ];
    for (flag, text) in cases {
        assert_eq!(errors(&text, &[&format!("{flag}=3")]), [""; 0], "{flag}");
        let refusal = &errors(&text, &[&format!("{flag}=2")])[0];
        assert!(refusal.contains("at most 2") && refusal.ends_with(flag), "{refusal}");
    }
    assert_eq!(
        errors(&module("", "", "", ""), &["--max-id-bound=9"]),
        ["the id bound 10 is above the limit, 9; raise that with --max-id-bound"]
    );
}

#[test]
fn long_and_deep_modules_are_valid() {
    const SIZE: usize = 10_000;
    let blocks = repeat(SIZE, |n| format!("OpBranch %b{n} %b{n} = OpLabel "));
    let function = |name: &str, callee: usize| {
        let call = if callee < SIZE { format!("%r{name} = OpFunctionCall %void %f{callee}") } else { String::new() };
        format!("%{name} = OpFunction %void None %fn %l{name} = OpLabel {call} OpReturn OpFunctionEnd ")
    };
    let functions =
        repeat(SIZE, |n| function(&format!("f{n}"), n + 1)) + &repeat(200, |n| function(&format!("e{n}"), n));
    let entries = repeat(200, |n| format!("OpEntryPoint Vertex %e{n} \"{n}\" "));
    let text = module(&entries, &structs(SIZE), &(blocks + &nested(SIZE) + &switch(SIZE)), &functions);
    assert_eq!(errors(&text, &["--max-struct-depth=10000", "--max-control-flow-nesting-depth=10000"]), [""; 0]);
}

#[test]
fn independent_errors_are_all_reported_up_to_a_limit() {
    let wrong = |count| module("", "", &repeat(count, |n| format!("%x{n} = OpFAdd %int %zero %zero ")), "");
    assert_eq!(errors(&wrong(7), &[]).len(), 7);
    assert_eq!(errors(&wrong(2 * MAX_DIAGNOSTICS), &[]).len(), MAX_DIAGNOSTICS);
}

#[test]
fn the_users_of_a_bad_type_are_not_blamed() {
    let text = module("", "%bad = OpTypeVector %s0 2 %u = OpUndef %bad", "%x = OpIAdd %bad %u %u", "");
    assert_eq!(errors(&text, &[]), ["the components of a vector must be scalars"]);
}

#[test]
fn every_listed_flag_changes_the_options() {
    for &FlagSpec { name: flag, value, .. } in FLAGS {
        let mut options = Options::default();
        assert_eq!(
            options.apply_flag(flag, || Some(if value == FlagValue::Required("N") { "7" } else { "8:8" }.into())),
            Ok(true)
        );
        assert_ne!(options, Options::default(), "{flag}");
    }
    assert!(Options::default().apply_flag("--image-descriptor-layout=8:3", || None).is_err());
}
