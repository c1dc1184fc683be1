//! What must hold of any input at all, valid or not. The fuzz targets, `cargo xtask mutate` and the tests share these.
//!
//! Each function panics if its property fails. The library turns panics of its own into errors; here they count.

use spirula::{AssembleOptions, DisassembleOptions, Error, Optimizer, TargetEnv, ValidateOptions, Validation};
use spirula_exec::{Descriptor, Format, Limits, Resources, Sampler, Shader};
use spirula_grammar::FlagValue;
use spirula_opt::FLAGS;

/// A value for each flag that needs one.
const VALUES: [&str; 6] = [
    "--convert-to-sampled-image=0:0",
    "--loop-unroll-partial=3",
    "--modify-maximal-reconvergence=add",
    "--set-spec-const-default-value=0:1",
    "--struct-packing=s:std430",
    "--switch-descriptorset=0:1",
];

/// Every pass that there is, as a flag. `-O` is the first.
pub fn every_pass() -> Vec<&'static str> {
    let plain =
        FLAGS.iter().filter(|flag| !matches!(flag.spec.value, FlagValue::Required(_))).map(|flag| flag.spec.name);
    plain.chain(VALUES).filter(|&flag| Optimizer::from_flags([flag]).is_ok()).collect()
}

/// A module that can be read is written as it was.
pub fn rewrites_the_same(words: &[u32]) {
    if let Ok(module) = spirula_ir::Module::read(words)
        && let Ok(written) = module.write()
    {
        assert!(written == words, "reading and writing changed the module");
    }
}

/// Disassembly reassembles to the same instructions, and no way of showing a module fails where another works.
pub fn reassembles(words: &[u32]) {
    let everything =
        DisassembleOptions { nested_indent: true, reorder_blocks: true, comment: true, ..Default::default() };
    let (named, _) = (spirula::disassemble(words, &everything), spirula::control_flow_graph(words));
    let raw =
        spirula_text::disassemble_bytes(words, &DisassembleOptions { friendly_names: false, ..Default::default() });
    assert_eq!(raw.is_ok(), named.is_ok(), "disassembly depends on its options");
    // Text has no way to spell some faults, such as bits beyond a literal's width.
    let (Ok(text), true) = (raw, validates(words, TargetEnv::default())) else { return };
    let options = AssembleOptions { preserve_numeric_ids: true, ..Default::default() };
    let again = spirula_text::assemble_bytes(&text, &options).unwrap_or_else(|error| panic!("in disassembly, {error}"));
    // Nor can it spell stray bytes after the end of a string, which validators let pass.
    let is_same = |(&new, &old): (&u32, &u32)| {
        new == old
            || [0, 8, 16].into_iter().any(|end| new == old & !(u32::MAX << end) && new == old & !(u32::MAX << end << 8))
    };
    let old = spirula_text::native_order(words);
    assert!(again.len() == old.len() && again.iter().zip(&*old).skip(5).all(is_same), "reassembly changed the module");
}

/// Whether the module is valid. The messages are worded too.
pub fn validates(words: &[u32], env: TargetEnv) -> bool {
    spirula::validate(words, &ValidateOptions::new(env)).map_err(|invalid| invalid.to_string()).is_ok()
}

/// A pass makes a valid module of a valid one, or refuses it. With validation skipped, it ends on any other.
pub fn transforms(words: &[u32], env: TargetEnv, is_valid: bool, flag: &str) {
    let mut optimizer = Optimizer::new(env);
    optimizer.apply_flag(flag).expect("a flag of the optimizer");
    optimizer.validation = if is_valid { Validation::InputAndOutput } else { Validation::Skip };
    match optimizer.run(words) {
        Err(Error::Panicked(message)) => panic!("{flag} panicked: {message}"),
        Err(error @ Error::InvalidOutput { .. }) => panic!("{}", error.to_string().replace('\n', " ")),
        Err(error) if is_valid && flag.starts_with("-O") => panic!("{flag} refused a valid module: {error}"),
        _ => {}
    }
}

/// Every property of a binary, for `-O` and one other pass.
pub fn check(words: &[u32], env: TargetEnv, other_pass: &str) {
    rewrites_the_same(words);
    reassembles(words);
    let is_valid = validates(words, env);
    transforms(words, env, is_valid, "-O");
    transforms(words, env, is_valid, other_pass);
    executes(words, words.iter().fold(0, |sum, word| sum ^ word));
}

/// The executor ends on any module, with a result or an error. The bits of `choices` pick its options.
pub fn executes(words: &[u32], choices: u32) {
    let limits = Limits { steps: 20_000, work: 1 << 20, memory: 1 << 22, instructions: 1 << 15 };
    let (check, robust, subgroup_size) = (choices & 1 != 0, choices & 2 != 0, 4 << (choices >> 2 & 3));
    let options = spirula_exec::Options { check, robust, subgroup_size, threads: 1, limits, ..Default::default() };
    let format = Format::from_name("R32G32B32A32_SFLOAT").expect("a format");
    let run = || {
        let (shader, mut resources) = (Shader::with_options(words, options)?, Resources::with_limits(limits));
        let data: Vec<u32> = (0..256).map(|word| word * choices.count_ones() % 7).collect();
        resources.push_constants(&data[..32]);
        for binding in shader.interface().bindings.iter().take(16) {
            let element = match binding.block {
                Some(_) => resources.buffer(&data)?.into(),
                None => Descriptor::Combined(resources.image(format, 4, 4)?, Sampler::default()),
            };
            resources.bind(binding.set, binding.binding, vec![element; binding.count.unwrap_or(2).min(8) as usize]);
        }
        shader.dispatch(&mut resources, [2, 1, 1])
    };
    _ = run().map_err(|error| error.to_string());
}
