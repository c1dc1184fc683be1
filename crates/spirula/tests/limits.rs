//! Extreme modules through the library, on a stack of 1 MiB. `cargo xtask limits` times all of them at full size.

use spirula::exec::{self, Resources, Shader};
use spirula::{Error, Optimizer, TargetEnv, ValidateOptions};
use spirula_generate::properties::{self, every_pass};
use spirula_generate::shapes::{SHAPES, shape};

const ENV: TargetEnv = TargetEnv::Universal1_4;
const PIPELINES: [&str; 3] = ["-O", "-Os", "--legalize-hlsl"];

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

fn module(name: &str, size: usize) -> Vec<u32> {
    spirula::load(shape(name).text(size).as_bytes(), ENV).unwrap().into()
}

/// The output, which has been validated, as has the input.
fn optimized(words: &[u32], flags: &str) -> Vec<u32> {
    Optimizer::from_flags(flags.split(' ')).unwrap().run(words).unwrap_or_else(|error| panic!("{flags}: {error:.400}"))
}

fn count(words: &[u32], opcode: &str) -> usize {
    spirula::disassemble(words, &Default::default()).unwrap().matches(opcode).count()
}

fn result(words: &[u32], input: u32) -> Result<u32, exec::Error> {
    let limits = exec::Limits { instructions: 1 << 18, ..Default::default() };
    let options = exec::Options { entry_point: Some("main".into()), threads: 1, limits, ..Default::default() };
    let mut resources = Resources::new();
    let buffer = resources.bind_slice(0, 0, &[input])?;
    Shader::with_options(words, options)?.dispatch(&mut resources, [1, 1, 1])?;
    Ok(resources.read::<u32>(buffer)[0])
}

#[test]
fn every_pass_keeps_the_result_of_every_shape() {
    for shape in SHAPES {
        let words = module(shape.name, 4);
        properties::reassembles(&words);
        let results = |words: &[u32]| [0, 2].map(|input| result(words, input).ok());
        let expected = results(&words);
        for flag in PIPELINES.into_iter().filter(|_| expected[0].is_some()) {
            assert_eq!(results(&optimized(&words, flag)), expected, "{} {flag}", shape.name);
        }
        if words.len() < 2000 {
            every_pass().into_iter().for_each(|flag| properties::transforms(&words, ENV, true, flag));
        }
    }
}

#[test]
fn a_doubling_call_tree_is_inlined_up_to_the_growth_limit() {
    on_small_stack(|| {
        let words = module("doubling_calls", 40);
        let output = optimized(&words, "-O --max-growth=20000");
        assert!(count(&output, "OpFunctionCall") > 0 && output.len() < 5 * 20_000);
        assert!(optimized(&words, "-Os").len() <= words.len());
        assert!(result(&words, 1).unwrap_err().to_string().contains("instructions"));
        let words = module("doubling_calls", 10);
        assert_eq!(result(&optimized(&words, "-O --max-growth=100"), 3).unwrap(), result(&words, 3).unwrap());
    });
}

#[test]
fn recursion_stays_or_is_refused() {
    on_small_stack(|| {
        let words = module("recursion", 1000);
        PIPELINES.into_iter().for_each(|flag| assert!(count(&optimized(&words, flag), "OpFunctionCall") > 0));
        assert!(spirula::validate(&words, &ValidateOptions::new(TargetEnv::Vulkan1_1)).is_err());
        assert!(result(&words, 1).is_err());
    });
}

#[test]
fn a_loop_of_a_billion_trips_stays_a_loop() {
    on_small_stack(|| {
        let words = module("long_loop", 1_000_000_000);
        PIPELINES.into_iter().for_each(|flag| assert_eq!(count(&optimized(&words, flag), "Unroll"), 1));
        let mut shader = Shader::new(&words).unwrap();
        shader.set_step_limit(1000);
        let mut resources = Resources::new();
        resources.bind_slice(0, 0, &[0u32]).unwrap();
        assert!(shader.dispatch(&mut resources, [1, 1, 1]).unwrap_err().to_string().contains("step"));
    });
}

#[test]
fn a_huge_local_is_optimized_but_not_run() {
    on_small_stack(|| {
        for words in [module("huge_array", 1 << 31), module("doubling_structs", 60)] {
            PIPELINES.into_iter().for_each(|flag| assert!(optimized(&words, flag).len() <= words.len()));
            assert!(matches!(result(&words, 1), Err(exec::Error::Limit { .. })));
        }
    });
}

#[test]
fn the_largest_id_bound_costs_nothing() {
    on_small_stack(|| {
        let mut words = module("many_calls", 3);
        words[3] = u32::MAX;
        let error = Optimizer::performance(ENV).run(&words).unwrap_err().to_string();
        assert!(error.contains("4194303"), "{error}");
        let output = optimized(&words, "-O --max-id-bound=4294967295");
        assert_eq!(result(&output, 1).unwrap(), 7);
        assert_eq!(count(&words, "; Bound: 4294967295"), 1);
    });
}

#[test]
fn the_deepest_constructs_get_no_deeper() {
    on_small_stack(|| {
        for name in ["nested_selections", "nested_loops", "deep_return", "deep_unrolling", "nested_calls"] {
            let words = module(name, shape(name).size);
            for flag in ["-O", "--merge-return", "--inline-entry-points-exhaustive", "--loop-unroll", "--loop-unswitch"]
            {
                optimized(&words, flag);
            }
        }
    });
}

#[test]
fn the_deepest_types_take_no_more_indices_than_allowed() {
    on_small_stack(|| {
        for (name, size) in [("deep_structs", 255), ("deep_arrays", 2000), ("deep_extracts", 2000)] {
            let words = module(name, size);
            for flag in PIPELINES.into_iter().chain(["--combine-access-chains"]) {
                optimized(&words, flag);
            }
        }
    });
}

#[test]
fn a_chain_of_blocks_becomes_one() {
    on_small_stack(|| {
        let words = module("block_chain", 100_000);
        let output = optimized(&words, "-O");
        assert_eq!((count(&words, "OpLabel"), count(&output, "OpLabel")), (100_002, 1));
        assert_eq!(result(&output, 3).unwrap(), (0..10_000).fold(3u32, |sum, _| sum.wrapping_mul(sum).wrapping_add(1)));
    });
}

#[test]
fn growth_that_the_count_of_instructions_misses_is_capped_too() {
    on_small_stack(|| {
        let words = module("fat_loop", 10_000);
        assert_eq!(count(&optimized(&words, "-O"), "Unroll"), 1);
        let words = module("fat_calls", 10_000);
        assert_eq!(count(&optimized(&words, "-O"), "OpFunctionCall"), 10_000);
        let words = module("locals_in_switch", 4000);
        assert_eq!(count(&optimized(&words, "--ssa-rewrite"), "OpPhi"), 0);
    });
}

#[test]
fn linking_completes_the_interfaces_of_many_entry_points() {
    let complete = shape("entry_point_variables").text(150);
    let without_interfaces =
        (0..150).fold(complete.clone(), |text, index| text.replace(&format!(" %used %input{index}\n"), "\n"));
    assert!(without_interfaces.len() < complete.len());
    let [expected, actual] = [complete, without_interfaces]
        .map(|text| spirula::link(&[&spirula::load(text.as_bytes(), ENV).unwrap()], &Default::default()).unwrap());
    assert_eq!(count(&actual, "OpEntryPoint"), 301);
    assert_eq!(actual.len(), expected.len());
}

#[test]
fn each_of_many_entry_points_keeps_what_it_reaches() {
    let chain = shape("entry_points").text(300);
    // The chain of calls becomes a ring, which the entry points come into after the use.
    let ring = chain
        .replace("%last = OpLoad %int %used", "%again = OpFunctionCall %int %f0 %one")
        .replace("%a0 =", "%first = OpLoad %int %used %a0 =")
        .replace("%o = OpFunctionCall %int %work", "%o = OpFunctionCall %int %f7");
    for text in [chain, ring] {
        let text = text.replace("%r200 = OpFunctionCall %void %main2", "%r200 = OpLoad %int %unused");
        let words = optimized(&spirula::load(text.as_bytes(), ENV).unwrap(), "--remove-unused-interface-variables");
        let output = spirula::disassemble(&words, &Default::default()).unwrap();
        let lists: Vec<_> =
            output.lines().filter_map(|line| Some(line.split_once("OpEntryPoint")?.1.rsplit_once('"')?.1)).collect();
        assert!(lists.iter().all(|list| list.matches('%').count() == 1));
        assert_eq!(lists.iter().filter(|&&list| list != lists[0]).collect::<Vec<_>>(), [&lists[201]]);
    }
}

#[test]
fn a_long_name_is_not_repeated_without_end() {
    let text = |size| spirula::disassemble(&module("long_name", size), &Default::default()).unwrap();
    assert!(text(1000).contains("OpIAdd %nnn"));
    assert!(text(20_000).len() < 2 << 20);
}

#[test]
fn a_module_over_a_gibibyte_is_refused_unread() {
    // The zeros are never touched, so they take no memory.
    let (mut words, start) = (vec![0; (1 << 28) + 1], module("sums", 1));
    words[..start.len()].copy_from_slice(&start);
    let error = Optimizer::performance(ENV).run(&words).unwrap_err().to_string();
    assert!(error.contains("the limit is 268435456"), "{error}");
}

#[test]
fn a_capability_can_be_added_at_the_limit() {
    let text = shape("sums").text(1).replace("OpCapability Shader", &"OpCapability Shader ".repeat(1024));
    let words = spirula::load(text.as_bytes(), ENV).unwrap();
    assert_eq!(count(&optimized(&words, "--upgrade-memory-model"), "OpCapability"), 2);
}

#[test]
fn rewrites_refuse_resources_with_too_many_dimensions() {
    let split = Optimizer::from_flags(["--split-combined-image-sampler"]).unwrap();
    assert_eq!(count(&split.run(&module("deep_textures", 255)).unwrap(), "OpTypeSampler"), 1);
    assert!(split.run(&module("deep_textures", 256)).unwrap_err().to_string().contains("255 dimensions"));
}

#[test]
fn the_readers_limits_are_named() {
    for (name, size, limit) in [("many_capabilities", 1024, "1024 capabilities"), ("decoration_group", 2000, "groups")]
    {
        let error = Optimizer::default().run(&module(name, size)).unwrap_err();
        assert!(matches!(error, Error::Read(_)) && error.to_string().contains(limit), "{error}");
    }
}
