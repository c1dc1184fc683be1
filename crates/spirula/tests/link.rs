//! Linking resolves symbols, merges types, and refuses modules that do not fit together.

#[cfg(feature = "cli")]
mod support;

use spirula::{LinkOptions, Optimizer, TargetEnv};

const MAIN: &str = include_str!("files/link_main.spvasm");
const LIBRARY: &str = include_str!("files/link_library.spvasm");

/// The text of the result, which must be valid, or the error.
fn link(sources: &[&str], options: LinkOptions) -> Result<String, String> {
    let modules: Vec<_> =
        sources.iter().map(|text| spirula::load(text.as_bytes(), TargetEnv::default()).unwrap()).collect();
    let modules: Vec<&[u32]> = modules.iter().map(|module| &**module).collect();
    let linked = spirula::link(&modules, &options).map_err(|error| error.to_string())?;
    Optimizer::default().run(&linked).unwrap();
    Ok(spirula::disassemble(&linked, &Default::default()).unwrap())
}

#[track_caller]
fn refuses(sources: &[&str], expected: &str) {
    let error = link(sources, LinkOptions::default()).unwrap_err();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn imports_are_replaced_and_shared_things_appear_once() {
    for order in [[MAIN, LIBRARY], [LIBRARY, MAIN]] {
        let text = link(&order, LinkOptions::default()).unwrap();
        for once in
            ["OpTypeInt", "OpTypeStruct", "OpTypeForwardPointer", "OpExtInstImport", "Offset", "OpFunctionParameter"]
        {
            assert_eq!(text.matches(once).count(), 1, "{once} in {text}");
        }
        assert!(text.contains("\"main\" %counter %hidden\n") && !text.contains("Linkage"), "{text}");
    }
}

#[test]
fn a_library_keeps_its_exports_and_partial_linkage_its_imports() {
    let library = link(&[MAIN, LIBRARY], LinkOptions { create_library: true, ..Default::default() }).unwrap();
    assert_eq!((library.matches("Export").count(), library.matches("\" Import").count()), (2, 0));
    let partial = link(&[MAIN], LinkOptions { allow_partial_linkage: true, ..Default::default() }).unwrap();
    assert_eq!(partial.matches("\" Import").count(), 2);
}

#[test]
fn a_definition_that_may_be_repeated_is_kept_once() {
    let inline =
        LIBRARY.replace("Export", "LinkOnceODR").replace("%glsl =", "OpExtension \"SPV_KHR_linkonce_odr\"\n%glsl =");
    assert_eq!(link(&[&inline, MAIN, &inline], LinkOptions::default()).unwrap().matches("SSign").count(), 1);
}

#[test]
fn mismatched_pointers_are_cast_on_request() {
    let main = MAIN
        .replace("OpTypeStruct %node_ptr", "OpTypeStruct %node_ptr %int")
        .replace("Offset 0", "Offset 0\nOpMemberDecorate %Node 1 Offset 8");
    refuses(&[&main, LIBRARY], "\"step\" is imported with another type");
    let text = link(&[&main, LIBRARY], LinkOptions { allow_pointer_mismatch: true, ..Default::default() }).unwrap();
    assert_eq!(text.matches("OpBitcast").count(), 1);
}

#[test]
fn versions_must_agree_unless_the_highest_is_asked_for() {
    let older = format!("; Version: 1.5\n{MAIN}");
    refuses(&[&older, LIBRARY], "--use-highest-version");
    assert!(
        link(&[&older, LIBRARY], LinkOptions { use_highest_version: true, ..Default::default() })
            .unwrap()
            .contains("Version: 1.6")
    );
}

#[test]
fn modules_that_do_not_fit_are_refused() {
    refuses(&[], "no modules");
    refuses(&[MAIN], "no module exports it");
    refuses(&[MAIN, LIBRARY, LIBRARY], "exported more than once");
    refuses(&[MAIN, MAIN, LIBRARY], "\"main\" is defined twice");
    refuses(&[MAIN, &LIBRARY.replace("PhysicalStorageBuffer64", "Logical")], "module 2 has another addressing");
    refuses(
        &[&MAIN.replace("OpDecorate %node ", "OpDecorate %counter Volatile\nOpDecorate %node "), LIBRARY],
        "other decorations",
    );
}

#[test]
fn an_invalid_result_is_refused_and_its_cause_named() {
    refuses(&[MAIN, &LIBRARY.replace("SSign", "FSign")], "module 2 is invalid");
    let buffers = "; Version: 1.3\nOpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 \
                   OpDecorate %Data BufferBlock %Data = OpTypeStruct";
    let newer = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450";
    let error = link(&[buffers, newer], LinkOptions { use_highest_version: true, ..Default::default() }).unwrap_err();
    assert!(error.contains("not once they are linked") && error.contains("BufferBlock"), "{error}");
}

#[test]
fn modules_that_await_legalization_can_be_linked() {
    let text = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 %int = OpTypeInt 32 0 \
                %inner = OpTypePointer Private %int %outer = OpTypePointer Private %inner %held = OpVariable %outer Private";
    let module = spirula::load(text.as_bytes(), TargetEnv::default()).unwrap();
    let linked = spirula::link(&[&module], &LinkOptions::default()).unwrap();
    assert!(spirula::validate(&linked, &Default::default()).is_err());
}

#[test]
fn damaged_modules_never_panic() {
    let [main, library] = [MAIN, LIBRARY].map(|text| spirula::load(text.as_bytes(), TargetEnv::default()).unwrap());
    let options = LinkOptions { allow_pointer_mismatch: true, allow_partial_linkage: true, ..Default::default() };
    let mut linked = 0;
    for (at, word) in (0..main.len()).flat_map(|at| (0..20).map(move |word| (at, word))) {
        let mut damaged = main.to_vec();
        damaged[at] = word;
        let _ = spirula::control_flow_graph(&damaged);
        linked += usize::from(spirula::link(&[&damaged, &library], &options).is_ok());
    }
    assert!(linked > 100);
}

#[cfg(feature = "cli")]
#[test]
fn the_command_passes_its_flags_on() {
    let directory = support::TestDirectory::new();
    directory.write("main", MAIN);
    directory.write("library", LIBRARY);
    let linked = |flags: &str| {
        support::text(&directory.run_successfully("dis", directory.run_successfully(&format!("link {flags} -o -"), "")))
    };
    assert!(linked("--create-library --verify-ids main library").contains("Export"));
    assert!(linked("--allow-partial-linkage main").contains("\" Import"));
    directory.assert_failure("link main -o -", "", "no module exports it");
}

#[test]
fn each_entry_point_keeps_its_workgroup_size() {
    let module = |name: &str, constant: &str, x: u32| {
        let id = if constant == "SpecConstant" { "OpDecorate %x SpecId 0" } else { "" };
        format!(
            "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"{name}\"
             OpExecutionMode %main LocalSize 1 1 1 OpDecorate %size BuiltIn WorkgroupSize {id}
             %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %uvec3 = OpTypeVector %uint 3
             %one = OpConstant %uint 1 %x = Op{constant} %uint {x} %size = Op{constant}Composite %uvec3 %x %one %one
             %main = OpFunction %void None %fn %entry = OpLabel OpReturn OpFunctionEnd"
        )
    };
    let text = link(&[&module("a", "Constant", 4), &module("b", "Constant", 64)], LinkOptions::default()).unwrap();
    assert!(
        text.contains("LocalSize 4 1 1") && text.contains("LocalSize 64 1 1") && !text.contains("BuiltIn"),
        "{text}"
    );
    let alike = link(&[&module("a", "SpecConstant", 4), &module("b", "SpecConstant", 4)], LinkOptions::default());
    assert!(alike.unwrap().contains("BuiltIn WorkgroupSize"));
    refuses(&[&module("a", "Constant", 4), &module("b", "SpecConstant", 4)], "workgroup size of module 2");
}
