//! Small compute shaders through the library: results on every path, faults, the checked mode, and the limits.

use spirula_exec::{Error, FaultKind, Isa, Limits, Options, Report, Resources, Shader};

/// A shader of 64 invocations. `%x` is the invocation's number and `%own` points to its word of the buffer.
fn shader(globals: &str, body: &str) -> Vec<u32> {
    let text = format!(
        r#"OpCapability Shader
        OpExtension "SPV_KHR_non_semantic_info"
        %glsl = OpExtInstImport "GLSL.std.450"
        %printf = OpExtInstImport "NonSemantic.DebugPrintf"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %id %data
        OpExecutionMode %main LocalSize 64 1 1
        %file = OpString "test.comp"
        %format = OpString "lane %u"
        OpDecorate %id BuiltIn GlobalInvocationId
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %data DescriptorSet 0
        OpDecorate %data Binding 0
        %void = OpTypeVoid %signature = OpTypeFunction %void %bool = OpTypeBool %float = OpTypeFloat 32
        %uint = OpTypeInt 32 0 %uvec3 = OpTypeVector %uint 3 %words = OpTypeRuntimeArray %uint %block = OpTypeStruct %words
        %input = OpTypePointer Input %uvec3 %storage = OpTypePointer StorageBuffer %block
        %element = OpTypePointer StorageBuffer %uint
        %u0 = OpConstant %uint 0 %u1 = OpConstant %uint 1 %u2 = OpConstant %uint 2 %true = OpConstantTrue %bool
        %id = OpVariable %input Input %data = OpVariable %storage StorageBuffer
        {globals}
        %main = OpFunction %void None %signature %entry = OpLabel
        %xyz = OpLoad %uvec3 %id %x = OpCompositeExtract %uint %xyz 0 %own = OpAccessChain %element %data %u0 %x
        {body}
        OpReturn OpFunctionEnd"#
    );
    spirula_text::assemble(&text, &Default::default()).unwrap()
}

fn run(words: &[u32], options: Options, groups: u32) -> Result<(Report, Vec<Option<u32>>), Error> {
    let mut resources = Resources::new();
    let input: Vec<u32> = (0..64 * groups).map(|at| at.wrapping_mul(0x9e37_79b9)).collect();
    let data = resources.bind_slice(0, 0, &input)?;
    let report = Shader::with_options(words, options)?.dispatch(&mut resources, [groups, 1, 1])?;
    let defined = |(at, word)| (!resources.is_undefined(data, 4 * at..4 * at + 4)).then_some(word);
    Ok((report, resources.read(data).into_iter().enumerate().map(defined).collect()))
}

fn checked() -> Options {
    Options { check: true, ..Options::default() }
}

#[track_caller]
fn fault(words: &[u32], options: Options) -> spirula_exec::Fault {
    match run(words, options, 1) {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[test]
fn values_leave_a_divergent_loop_with_their_own_lane() {
    // Two phis that swap, a uniform counter, and a sum that is read after the loop.
    let words = shader(
        "",
        "OpBranch %head %head = OpLabel
        %i = OpPhi %uint %u0 %entry %next %latch %a = OpPhi %uint %u0 %entry %b %latch %b = OpPhi %uint %u1 %entry %sum %latch
        %sum = OpIAdd %uint %a %b %more = OpULessThan %bool %i %x
        OpLoopMerge %done %latch None OpBranchConditional %more %latch %done
        %latch = OpLabel %next = OpIAdd %uint %i %u1 OpBranch %head
        %done = OpLabel %both = OpBitwiseXor %uint %sum %i OpStore %own %both",
    );
    let fibonacci = std::iter::successors(Some((0u32, 1u32)), |&(a, b)| Some((b, a.wrapping_add(b))));
    let expected: Vec<_> = fibonacci.zip(0..320).map(|((a, b), i)| Some(a.wrapping_add(b) ^ i)).collect();
    for options in [Options::default(), checked()] {
        assert_eq!(run(&words, options, 5).unwrap().1, expected);
    }
}

#[test]
fn every_path_gives_the_same_bits() {
    for op in ["Sin %f", "Log2 %f", "Exp %f", "Pow %f %f", "Fma %f %f %f", "NMin %f %g", "RoundEven %f", "Sqrt %f"] {
        let body = format!(
            "%w = OpLoad %uint %own %f = OpBitcast %float %w %g = OpConvertUToF %float %x
            %r = OpExtInst %float %glsl {op} %bits = OpBitcast %uint %r OpStore %own %bits"
        );
        let on = |isa, threads| run(&shader("", &body), Options { isa, threads, ..Options::default() }, 9).unwrap().1;
        assert!(on(Isa::Portable, 1) == on(Isa::Avx2, 2) && on(Isa::Portable, 1) == on(Isa::Avx512, 3), "{op}");
    }
}

#[test]
fn an_access_out_of_bounds_is_contained_and_placed() {
    let words =
        shader("", "OpLine %file 7 1 %y = OpIAdd %uint %x %u1 %p = OpAccessChain %element %data %u0 %y OpStore %p %x");
    let found = fault(&words, Options::default());
    assert_eq!((found.kind, found.line), (FaultKind::OutOfBounds, Some(("test.comp".into(), 7))));
    assert!(found.instruction.starts_with("OpStore"));
    let (report, results) = run(&words, Options { robust: true, ..Options::default() }, 1).unwrap();
    assert_eq!((report.fault.is_some(), results[63]), (true, Some(62)));
}

#[test]
fn float_controls_are_obeyed_or_refused() {
    let with = |mode: &str| {
        let body =
            "%w = OpBitcast %float %u1 %twice = OpFAdd %float %w %w %bits = OpBitcast %uint %twice OpStore %own %bits";
        let text = spirula_text::disassemble(&shader("", body), &Default::default()).unwrap();
        let (start, rest) = text.split_once("LocalSize").unwrap();
        let main = start.split_whitespace().last().unwrap();
        let text = format!("{start} {mode} 32 OpExecutionMode {main} LocalSize {rest}");
        run(&spirula_text::assemble(&text, &Default::default()).unwrap(), Options::default(), 1)
    };
    for mode in ["DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve"] {
        assert_eq!(with(mode).unwrap().1[0], Some(2));
    }
    for mode in ["DenormFlushToZero", "RoundingModeRTZ"] {
        assert!(matches!(with(mode), Err(Error::Unsupported(_))), "{mode}");
    }
}

#[test]
fn an_endless_loop_ends() {
    let words =
        shader("", "OpBranch %l %l = OpLabel OpLoopMerge %m %l None OpBranchConditional %true %l %m %m = OpLabel");
    let limits = Limits { steps: 10_000, ..Limits::default() };
    assert_eq!(fault(&words, Options { limits, ..Options::default() }).kind, FaultKind::StepLimit);
}

#[test]
fn a_whole_run_has_a_limit() {
    let words = shader("", "%w = OpLoad %uint %own %y = OpIMul %uint %w %w OpStore %own %y");
    let mut resources = Resources::new();
    resources.bind_slice(0, 0, &[0u32]).unwrap();
    let huge = Shader::new(&words).unwrap().dispatch(&mut resources, [u32::MAX; 3]);
    assert!(huge.unwrap_err().to_string().contains("--max-work"));
    let needed = run(&words, Options::default(), 4000).unwrap().0.work;
    for threads in [1, 3] {
        let within = |work| Options { threads, limits: Limits { work, ..Limits::default() }, ..Options::default() };
        assert_eq!(run(&words, within(needed), 4000).unwrap().0.work, needed);
        assert!(matches!(run(&words, within(needed - 1), 4000), Err(Error::Limit { name: "work", .. })));
    }
}

#[test]
fn a_barrier_settles_a_race() {
    let with = |barrier: &str| {
        let globals = "%u64 = OpConstant %uint 64 %row = OpTypeArray %uint %u64 %to_row = OpTypePointer Workgroup %row
            %to_word = OpTypePointer Workgroup %uint %shared = OpVariable %to_row Workgroup %order = OpConstant %uint 264";
        let body = format!(
            "%mine = OpAccessChain %to_word %shared %x OpStore %mine %x {barrier} %y = OpBitwiseXor %uint %x %u1
            %theirs = OpAccessChain %to_word %shared %y %v = OpLoad %uint %theirs OpStore %own %v"
        );
        shader(globals, &body)
    };
    let race = fault(&with(""), checked());
    assert_eq!((race.kind, race.details.invocation.as_deref()), (FaultKind::Race, Some("invocation (0, 0, 0)")));
    assert!(race.details.resource.unwrap().ends_with("[1]"));
    assert!(race.details.other_access.unwrap().ends_with("in invocation (1, 0, 0)"));
    assert_eq!(run(&with("OpControlBarrier %u2 %u2 %order"), checked(), 1).unwrap().1[..2], [Some(1), Some(0)]);
}

#[test]
fn undefined_values_are_followed() {
    let results = run(&shader("", "%q = OpUDiv %uint %u2 %x OpStore %own %q"), checked(), 1).unwrap().1;
    assert_eq!(results[..3], [None, Some(2), Some(1)]);
    let body = "%c = OpUndef %bool OpSelectionMerge %m None OpBranchConditional %c %t %m %t = OpLabel OpBranch %m %m = OpLabel";
    assert_eq!(fault(&shader("", body), checked()).kind, FaultKind::UndefinedBranch);
}

#[test]
fn messages_come_in_order() {
    let messages =
        run(&shader("", "%p = OpExtInst %void %printf 1 %format %x"), Options::default(), 20).unwrap().0.messages;
    assert_eq!(messages, (0..1280).map(|lane| format!("lane {lane}")).collect::<Vec<_>>());
}

#[test]
fn huge_shaders_run_or_are_refused_on_a_small_stack() {
    let function = |name: u32, body: &str| {
        format!("%f{name} = OpFunction %void None %signature %l{name} = OpLabel {body} OpReturn OpFunctionEnd\n")
    };
    let call = |from: u32, copy: u32| format!("%c{from}_{copy} = OpFunctionCall %void %f{} ", from + 1);
    let tree: String = (0..40).map(|at| function(at, &(call(at, 0) + &call(at, 1)))).collect();
    let chain: String = (0..20_000).map(|at| function(at, &call(at, 0))).collect();
    let array = "%n = OpConstant %uint 2147483648 %big = OpTypeArray %uint %n %to = OpTypePointer Function %big\n";
    let start = "%r = OpFunctionCall %void %f0";
    let blocks: String = (0..100_000).map(|at| format!("OpBranch %b{at} %b{at} = OpLabel\n")).collect();
    let nested: String = (0..1000).map(|at| format!("%s{} = OpTypeStruct %s{at}\n", at + 1)).collect();
    let cases = [
        (shader(&(tree + &function(40, "")), start), "--max-instructions"),
        (shader(&(array.to_owned() + &function(0, "%v = OpVariable %to Function")), start), "--max-memory"),
        (shader(&function(0, "%again = OpFunctionCall %void %f0"), start), "recursion"),
        (shader(&(chain + &function(20_000, "")), start), "ran"),
        (shader("", &blocks), "ran"),
        (
            shader(
                &format!("%s0 = OpTypeStruct %uint {nested} %nil = OpConstantNull %s1000"),
                "%c = OpCopyObject %s1000 %nil",
            ),
            "ran",
        ),
    ];
    let all = move || {
        for (words, expected) in cases {
            let options =
                Options { limits: Limits { instructions: 1 << 19, ..Limits::default() }, ..Options::default() };
            let outcome = run(&words, options, 1).map_or_else(|error| error.to_string(), |_| "ran".into());
            assert!(outcome.contains(expected), "{outcome}");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(all).unwrap().join().unwrap();
}

#[test]
fn a_damaged_module_never_panics() {
    let words = shader(
        "%u4 = OpConstant %uint 4 %row = OpTypeArray %uvec3 %u4 %to_row = OpTypePointer Private %row
        %to_word = OpTypePointer Private %uint %nil = OpConstantNull %row %table = OpVariable %to_row Private %nil",
        "OpBranch %head %head = OpLabel %i = OpPhi %uint %u0 %entry %next %latch %more = OpULessThan %bool %i %u2
        OpLoopMerge %done %latch None OpBranchConditional %more %pick %done
        %pick = OpLabel OpSelectionMerge %join None OpSwitch %x %join 1 %one %one = OpLabel
        %p = OpAccessChain %to_word %table %i %x %v = OpVectorShuffle %uvec3 %xyz %xyz 4 1 0
        %w = OpVectorExtractDynamic %uint %v %i OpStore %p %w %old = OpAtomicIAdd %uint %own %u1 %u0 %w OpBranch %join
        %join = OpLabel OpBranch %latch %latch = OpLabel %next = OpExtInst %uint %glsl UMax %u2 %i OpBranch %head
        %done = OpLabel %all = OpLoad %row %table %part = OpCompositeExtract %uint %all 1 1 OpStore %own %part",
    );
    let (mut state, mut ran) = (1u64, 0);
    let mut below = |count: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % count
    };
    for round in 0..4000 {
        let (mut damaged, at) = (words.clone(), 5 + below(words.len() - 5));
        damaged[at] = if round % 8 == 0 {
            !0 >> below(32)
        } else {
            damaged[at] & !0xffff | below(if at % 2 == 0 { 60 } else { 400 }) as u32
        };
        let limits = Limits { steps: 5000, memory: 1 << 20, instructions: 1 << 14, ..Limits::default() };
        ran += usize::from(
            run(&damaged, Options { check: round % 2 == 0, robust: true, limits, ..Options::default() }, 1).is_ok(),
        );
    }
    assert!(ran > 100);
}

/// Runs `body` in workgroups of `size` invocations, interpreted and as native code, and returns the common result.
#[track_caller]
fn run_on_every_path(globals: &str, body: &str, size: u32) -> (Option<spirula_exec::Fault>, Vec<u32>) {
    let mut words = shader(globals, body);
    let size_index = words.windows(4).position(|mode| mode == [17, 64, 1, 1]).unwrap() + 1;
    words[size_index] = size;
    let [interpreted, native] = [Isa::Portable, Isa::Avx512].map(|isa| {
        let mut resources = Resources::new();
        let input = Vec::from_iter((0..3 * size).map(|index| index.wrapping_mul(0x9e37_79b9)));
        let data = resources.bind_slice(0, 0, &input).unwrap();
        let shader = Shader::with_options(&words, Options { isa, robust: true, threads: 1, ..Options::default() });
        (shader.unwrap().dispatch(&mut resources, [3, 1, 1]).unwrap().fault, resources.read::<u32>(data))
    });
    assert_eq!(interpreted, native);
    native
}

#[test]
fn native_code_keeps_more_values_than_it_has_registers() {
    let mut body = String::from("%v0 = OpLoad %uint %own %s0 = OpCopyObject %uint %x\n");
    body.extend((1..40).map(|i| format!("%t{i} = OpIMul %uint %v{0} %v{0} %v{i} = OpISub %uint %t{i} %x\n", i - 1)));
    body.extend((1..40).map(|i| format!("%s{i} = OpISub %uint %v{} %s{}\n", 40 - i, i - 1)));
    for size in [1, 24, 1000] {
        assert_eq!(run_on_every_path("", &format!("{body} OpStore %own %s39"), size).0, None);
    }
}

#[test]
fn native_code_checks_the_bounds_of_active_lanes() {
    let globals = "%u5 = OpConstant %uint 5 %u7 = OpConstant %uint 7 %u29 = OpConstant %uint 29
        %array = OpTypeArray %uint %u5 %private = OpTypePointer Private %array %slot = OpTypePointer Private %uint
        %zeros = OpConstantNull %array %stack = OpVariable %private Private %zeros";
    // The index is from 0 to 7, and is used only if it is below `limit`.
    let make_body = |limit: &str| {
        format!(
            "%w = OpLoad %uint %own %i = OpShiftRightLogical %uint %w %u29 %inside = OpULessThan %bool %i {limit}
            OpSelectionMerge %done None OpBranchConditional %inside %write %done
            %write = OpLabel %target = OpAccessChain %slot %stack %i OpStore %target %w OpBranch %done
            %done = OpLabel %j = OpUMod %uint %x %u5 %source = OpAccessChain %slot %stack %j %v = OpLoad %uint %source
            OpStore %own %v"
        )
    };
    for size in [7, 64, 1024] {
        let get_expected = |x: u32| Some(x.wrapping_mul(0x9e37_79b9)).filter(|word| word >> 29 == x % 5).unwrap_or(0);
        let expected = Vec::from_iter((0..3 * size).map(get_expected));
        assert_eq!(run_on_every_path(globals, &make_body("%u5"), size), (None, expected.clone()));
        let (fault, words) = run_on_every_path(globals, &make_body("%u7"), size);
        assert!(fault.unwrap().instruction.starts_with("OpStore") && words == expected);
        let shifted = "%i = OpIAdd %uint %x %u2 %next = OpAccessChain %element %data %u0 %i %v = OpLoad %uint %next OpStore %own %v";
        let (fault, words) = run_on_every_path("", shifted, size);
        assert!(fault.is_some() && words.ends_with(&[(3 * size - 1).wrapping_mul(0x9e37_79b9), 0, 0]));
    }
}

#[test]
fn unordered_stores_of_one_value_are_no_race() {
    let body = "%i = OpBitwiseAnd %uint %x %u1 %target = OpAccessChain %element %data %u0 %i";
    let (report, words) = run(&shader("", &format!("{body} OpStore %target %i")), checked(), 2).unwrap();
    assert!(report.has_benign_race && words[..2] == [Some(0), Some(1)]);
    assert_eq!(fault(&shader("", &format!("{body} OpStore %target %x")), checked()).kind, FaultKind::Race);
}

#[test]
fn the_bits_of_a_nan_are_undefined_only_on_request() {
    let body =
        "%f = OpConvertUToF %float %x %nan = OpFDiv %float %f %f %bits = OpBitcast %uint %nan OpStore %own %bits";
    let get_first = |options| run(&shader("", body), options, 1).unwrap().1[0];
    assert_eq!(get_first(checked()), Some(0x7fc0_0000));
    assert_eq!(get_first(Options { undefined_nan_bits: true, ..checked() }), None);
}
