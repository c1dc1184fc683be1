//! The command line and the library around the passes: flags, validation, reports, whole builds and variants.

#![cfg(feature = "cli")]

mod support;

use spirula::{Error, Optimizer, Others, SpecValue, Specializer, TargetEnv};
use support::*;

fn optimized(directory: &TestDirectory, flags: &str) -> String {
    text(&directory.run_successfully("dis", directory.run_successfully(&format!("opt {flags} - -o -"), SHADER)))
}

#[test]
fn without_passes_the_output_is_the_input() {
    let directory = TestDirectory::new();
    let binary = directory.run_successfully("as - -o -", SHADER);
    assert_eq!(directory.run_successfully("opt -o -", &binary), binary);
}

#[test]
fn flags_apply_in_order_and_in_both_spellings() {
    let directory = TestDirectory::new();
    let first = optimized(&directory, "--set-spec-const-default-value 1:9 --freeze-spec-const -O");
    assert!(first.contains("OpConstant %int 54"), "{first}");
    assert_eq!(optimized(&directory, "--set-spec-const-default-value=1:9 --freeze-spec-const -O -O"), first);
    assert!(
        optimized(&directory, "--freeze-spec-const --set-spec-const-default-value 1:9 -O")
            .contains("OpConstant %int 42")
    );
    assert!(!first.contains("Binding 1") && optimized(&directory, "-O --preserve-bindings").contains("Binding 1"));
}

#[test]
fn a_configuration_file_holds_flags() {
    let directory = TestDirectory::new();
    let config =
        "\u{feff}# größe\r\n--set-spec-const-default-value\t\"0:true 1:9\"  # two\r\n\r\n--freeze-spec-const -O";
    directory.write("utf8", config);
    directory.write("utf16", config.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert!(optimized(&directory, "-Oconfig=utf8").contains("OpConstant %int 54"));
    assert_eq!(optimized(&directory, "-Oconfig utf16"), optimized(&directory, "-Oconfig=utf8"));
    for (config, expected) in
        [("-Oconfig=bad", "belongs on"), ("-o x", "belongs on"), ("x.spv", "not a flag"), ("\"", "never closed")]
    {
        directory.write("bad", config);
        directory.assert_failure("opt -Oconfig=bad - -o -", SHADER, expected);
    }
}

#[test]
fn an_invalid_module_is_refused_unless_validation_is_skipped() {
    let directory = TestDirectory::new();
    let invalid = SHADER.replace("OpIMul", "OpFMul");
    directory.assert_failure("opt -O - -o out.spv", &invalid, "OpFMul");
    directory.assert_failure("opt -O --target-env=vulkan1.0 - -o out.spv", SHADER, "vulkan1.0");
    assert!(directory.list_files().is_empty());
    directory.run_successfully("opt --strip-debug --skip-validation - -o out.spv", &invalid);
    for flags in ["--skip-validation --validate-after-all", "--validate-after-all --skip-validation"] {
        directory.assert_failure(&format!("opt --strip-debug {flags} - -o out.spv"), &invalid, "OpFMul");
        let report = text(&directory.run(&format!("opt --strip-debug --time-report {flags} - -o -"), SHADER).stderr);
        assert!(report.contains("validate stage") && !report.contains("validate input"), "{report}");
    }
}

#[test]
fn concurrent_validation_changes_neither_the_output_nor_the_error() {
    let directory = TestDirectory::new();
    assert_eq!(optimized(&directory, "-O --jobs 2"), optimized(&directory, "-O"));
    let invalid = SHADER.replace("OpIMul", "OpFMul");
    let [serial, concurrent] =
        [1, 2].map(|jobs| directory.run(&format!("opt -O --jobs {jobs} - -o out.spv"), &invalid));
    assert!(!concurrent.status.success() && directory.list_files().is_empty());
    assert_eq!(text(&concurrent.stderr), text(&serial.stderr));
}

#[test]
fn ids_are_compacted_after_the_last_pass() {
    let directory = TestDirectory::new();
    let expected = optimized(&directory, "-O --strip-debug --compact-ids");
    assert_eq!(optimized(&directory, "--compact-ids -O --strip-debug"), expected);
    assert_ne!(optimized(&directory, "-O --strip-debug"), expected);
}

#[test]
fn the_optimizer_runs_after_legalization_only_if_a_pass_has_changed_the_code() {
    let source = include_str!("cases/legalize/layout-differs-in-nested-calls.spvasm");
    let binary = spirula::load(source.as_bytes(), TargetEnv::Vulkan1_1).unwrap();
    let has_optimizer_stage = |middle_flag: &str| {
        let mut stages = Vec::new();
        let optimizer = Optimizer::from_flags(["--legalize-hlsl", middle_flag, "-O"]).unwrap();
        optimizer.run_observed(&binary, &mut |stage| stages.push(stage.name)).unwrap();
        stages.contains(&"simplify")
    };
    assert!(!has_optimizer_stage("--descriptor-scalar-replacement"));
    assert!(has_optimizer_stage("--freeze-spec-const"));
}

#[test]
fn mistakes_get_a_hint() {
    let directory = TestDirectory::new();
    directory.assert_failure("opt --strip-debugg - -o -", SHADER, "did you mean --strip-debug?");
    directory.assert_failure("opt -O -", SHADER, "-o FILE");
    directory.assert_failure("opt -O a b -o c", "", "--out-dir");
    directory.assert_failure("opt --max-growth lots - -o -", SHADER, "--max-growth");

    directory.assert_failure("opt -O a --out-dir=", "", "the path after --out-dir is empty");
    for flag in ["--loop-fission=many", "--loop-fusion=-1", "--loop-peeling-threshold=x", "--workaround-1209=1"] {
        directory.assert_failure(&format!("opt {flag} - -o -"), SHADER, flag.split('=').next().unwrap());
    }
}

#[test]
fn reports_go_to_standard_error() {
    let directory = TestDirectory::new();
    let output =
        directory.run("opt -O --strip-debug --summary --time-report --print-all --validate-after-all - -o -", SHADER);
    assert_eq!(output.stdout, directory.run_successfully("opt -O --strip-debug - -o -", SHADER));
    for expected in ["instructions in functions", "validate stage", "total", "after strip-debug\n; SPIR-V"] {
        assert!(text(&output.stderr).contains(expected), "{expected} in {}", text(&output.stderr));
    }
}

#[test]
fn a_batch_keeps_the_layout_and_outlives_a_bad_file() {
    let directory = TestDirectory::new();
    directory.write("in/a.spvasm", SHADER);
    directory.write("in/deep/a.spv", directory.run_successfully("as - -o -", SHADER));
    directory.write("in/notes.txt", "not a module");
    directory.write("single.bin", SHADER);
    directory.run_successfully("opt -O in single.bin in/a.spvasm --out-dir in/out --jobs 3", "");
    directory.write("in/bad.spv", "#version 450");
    directory.assert_failure("opt -O in --out-dir in/out", "", "2 of 3 modules written");
    for name in ["a.spv", "deep/a.spv", "single.bin"] {
        assert_eq!(directory.read(format!("in/out/{name}")), directory.run_successfully("opt -O - -o -", SHADER));
    }
}

#[test]
fn no_output_of_a_batch_overwrites_another_modules_file() {
    let directory = TestDirectory::new();
    for name in ["x/same.spv", "y/same.spv", "y/own.spv", "z/x/same.spv"] {
        directory.write(name, SHADER);
    }
    directory.assert_failure("opt -O x y --out-dir out", "", "1 of 3 modules written");
    assert!(!directory.0.join("out/same.spv").exists());
    directory.assert_failure("opt -O z x/same.spv --out-dir .", "", "conflicts with x/same.spv");
    assert_eq!(directory.read("x/same.spv"), SHADER.as_bytes());
    directory.run_successfully("opt -O y --out-dir y", "");
    assert_eq!(directory.read("y/own.spv"), directory.read("out/own.spv"));
}

#[test]
fn threads_share_a_specializer_which_checks_its_values() {
    let shader = spirula::load(SHADER.as_bytes(), TargetEnv::default()).unwrap();
    let specializer = Specializer::new(&shader, &Optimizer::performance(TargetEnv::Vulkan1_1)).unwrap();
    let variant = |value: SpecValue, others| {
        specializer
            .variant(&[(1, value), (99, true.into())], others)
            .map(|words| spirula::disassemble(&words, &Default::default()).unwrap())
    };
    std::thread::scope(|scope| {
        for factor in [-2, 5] {
            scope.spawn(move || {
                assert!(variant(factor.into(), Others::Freeze).unwrap().contains(&format!("%int {}", 6 * factor)))
            });
        }
    });
    assert_eq!(variant(SpecValue::Bits(3), Others::Keep).unwrap().matches("OpSpecConstant").count(), 1);
    for wrong in [1.5.into(), true.into(), u32::MAX.into()] {
        assert!(matches!(variant(wrong, Others::Keep), Err(Error::SpecValue { id: 1, .. })));
    }
}

#[test]
fn the_host_report_lists_each_changed_binding_with_its_name_as_text() {
    let directory = TestDirectory::new();
    directory.write("shader.spvasm", include_str!("files/textures.spvasm"));
    directory
        .run_successfully("opt --descriptor-scalar-replacement shader.spvasm -o out.spv --host-report host.json", "");
    let report: serde_json::Value = serde_json::from_slice(&directory.read("host.json")).unwrap();
    let change = report["modules"][0]["changes"].as_array().unwrap().last().unwrap();
    assert!(change["name"].as_str().unwrap().starts_with("a\"b"), "{report}");
    assert_eq!([&change["before"]["binding"], &change["first_element"], &change["after"]["binding"]], [2, 1, 3]);
    assert_eq!(change["after"]["descriptor_type"], "VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE");
    directory.assert_failure(
        "opt shader.spvasm -o out.spv --host-report ./shader.spvasm",
        "",
        "specify a different path",
    );

    let old = directory.read("host.json");
    directory.write("in/a.spv", SHADER);
    directory.write("flags", "-O");
    for report in ["in/a.spv", "out/a.spv", "flags"] {
        directory.assert_failure(
            &format!("opt -Oconfig=flags in --out-dir out --host-report {report}"),
            "",
            "specify a different path",
        );
    }
    directory.assert_failure("opt -O missing --out-dir out --host-report host.json", "", "missing");
    assert_eq!(
        [directory.read("in/a.spv"), directory.read("flags"), directory.read("host.json")],
        [SHADER.into(), "-O".into(), old]
    );
}

#[test]
fn any_semantics_of_the_old_memory_model_can_be_upgraded() {
    let optimizer = Optimizer::from_flags(["--upgrade-memory-model"]).unwrap();
    let semantics: Vec<u32> =
        [0, 2, 4, 8, 16].iter().flat_map(|order| [0, 0x40, 0x100, 0x200].map(|of| order | of)).collect();
    let mut upgraded = 0;
    for (first, second) in semantics.iter().flat_map(|first| semantics.iter().map(move |second| (first, second))) {
        let alone = [
            "OpControlBarrier %scope %scope %first",
            "OpMemoryBarrier %scope %first",
            "%old = OpAtomicLoad %int %member %scope %first",
            "OpAtomicStore %member %scope %first %six",
        ];
        let exchange = "%old = OpAtomicCompareExchange %int %member %scope %first %second %six %six";
        for instruction in alone.into_iter().filter(|_| *second == 0).chain([exchange]) {
            let constants = format!(
                "%scope = OpConstant %int 2 %first = OpConstant %int {first} %second = OpConstant %int {second}"
            );
            let text =
                SHADER.replace("%six =", &format!("{constants} %six =")).replace("OpStore %member %value", instruction);
            let words = spirula::load(text.as_bytes(), TargetEnv::default()).unwrap();
            if spirula::validate(&words, &Default::default()).is_ok() {
                optimizer.run(&words).unwrap_or_else(|error| panic!("{instruction}, {first}, {second}: {error}"));
                upgraded += 1;
            }
        }
    }
    assert!(upgraded > 200);
}

#[test]
fn a_binding_conflict_is_a_warning_on_standard_error() {
    let shader = include_str!("cases/legalize/struct-keeps-other-bindings.spvasm");
    let output = TestDirectory::new().run("opt --target-env=vulkan1.1 --legalize-hlsl - -o -", shader);
    let message = text(&output.stderr);
    assert!(output.status.success() && message.contains("share set 0, binding 1"), "{message}");
}

#[test]
fn a_constant_loop_phi_is_folded_in_a_large_function() {
    let padding: String =
        (0..1200).map(|index| format!("%x{} = OpFAdd %float %x{index} %input\n", index + 1)).collect();
    let optimize = |ending: &str| {
        let source = format!(
            r#"OpCapability Shader
            OpCapability Linkage
            OpMemoryModel Logical GLSL450
            OpDecorate %function LinkageAttributes "scale" Export
            %bool = OpTypeBool
            %float = OpTypeFloat 32
            %two = OpConstant %float 2
            %three = OpConstant %float 3
            %signature = OpTypeFunction %float %float
            %function = OpFunction %float None %signature
            %input = OpFunctionParameter %float
            %entry = OpLabel
            OpBranch %header
            %header = OpLabel
            %factor = OpPhi %float %two %entry %factor %body
            %x0 = OpPhi %float %input %entry %x1200 %body
            %repeats = OpFOrdLessThan %bool %x0 %three
            OpLoopMerge %merge %body None
            OpBranchConditional %repeats %body %merge
            %body = OpLabel
            {padding}OpBranch %header
            %merge = OpLabel
            %product = OpFMul %float %factor %three
            {ending}
            OpFunctionEnd"#
        );
        let directory = TestDirectory::new();
        text(&directory.run_successfully("dis", directory.run_successfully("opt -O - -o -", source)))
    };
    assert!(optimize("OpReturnValue %product").contains("OpReturnValue %float_6"));
    let branching = optimize(
        "%is_small = OpFOrdLessThan %bool %product %three
        OpSelectionMerge %large None
        OpBranchConditional %is_small %small %large
        %small = OpLabel
        OpReturnValue %x0
        %large = OpLabel
        OpReturnValue %three",
    );
    assert!(branching.contains("OpReturnValue %float_3") && !branching.contains("OpSelect"));
}

#[test]
fn the_ir_verifier_does_not_blame_a_step_for_an_invalid_input() {
    let words = spirula::load(include_bytes!("files/pointer_operand.spvasm"), TargetEnv::Vulkan1_1).unwrap();
    let result = Optimizer::from_flags(["-O", "--skip-validation"]).unwrap().run(&words);
    assert!(!matches!(result, Err(Error::Panicked(_))), "{result:?}");
}
