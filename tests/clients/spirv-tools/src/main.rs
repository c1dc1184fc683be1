//! Drives the tools on PATH through the `spirv-tools` crate, as rust-gpu does.

use spirv_tools::assembler::{self, Assembler};
use spirv_tools::opt::{self, Optimizer, Passes};
use spirv_tools::val::{self, Validator, ValidatorOptions};
use spirv_tools::TargetEnv;

fn main() {
    let version = std::process::Command::new("spirv-opt").arg("--version").output().unwrap();
    assert!(version.stdout.starts_with(b"Spirula"));

    let env = Some(TargetEnv::Vulkan_1_1);
    let source = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    let (assembler, validator) = (assembler::create(env), val::create(env));
    let module = assembler.assemble(&source, Default::default()).unwrap();
    let rules = ValidatorOptions { scalar_block_layout: true, relax_block_layout: Some(true), ..Default::default() };
    validator.validate(&module, Some(rules.clone())).unwrap();

    let mut optimizer = opt::create(env);
    optimizer
        .register_size_passes()
        .register_pass(Passes::EliminateDeadConstant)
        .register_pass(Passes::StripDebugInfo);
    let options = opt::Options { validator_options: Some(rules), preserve_bindings: true, ..Default::default() };
    let mut messages = Vec::new();
    let optimized = optimizer.optimize(&module, &mut |message| messages.push(message), Some(options)).unwrap();
    assert!(messages.is_empty(), "{messages:?}");
    validator.validate(&optimized, None).unwrap();
    let text = assembler.disassemble(&optimized, Default::default()).unwrap().unwrap();
    assert!(text.contains("Binding 1") && !text.contains("OpFunctionCall") && !text.contains("OpName"), "{text}");

    assert!(assembler.assemble("OpNope", Default::default()).is_err());
    let invalid = assembler.assemble(&source.replace("OpIMul", "OpFMul"), Default::default()).unwrap();
    let error = validator.validate(&invalid, None).unwrap_err();
    for error in [error, optimizer.optimize(&invalid, &mut |_| {}, None).unwrap_err()] {
        let diagnostic = error.diagnostic.unwrap();
        assert!(diagnostic.index == 48 && diagnostic.notes.contains("OpFMul"), "{diagnostic:?}");
    }
}
