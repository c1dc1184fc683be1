//! The errors of passes carry their causes as data.

use spirula::{ArgumentError, Error, Optimizer, OptimizerError, TargetEnv};
use spirula_grammar::Op;

/// Returns the error for the source of a case file, with the environment and flags of its header.
fn get_error(source: &str) -> Error {
    let get_value = |key| source.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    let env_flag = format!("--target-env={}", get_value("; env: "));
    let optimizer =
        Optimizer::from_flags(shlex::split(get_value("; flags: ")).unwrap().iter().chain([&env_flag])).unwrap();
    let env: TargetEnv = optimizer.validator.env;
    optimizer.run(&spirula::load(source.as_bytes(), env).unwrap()).unwrap_err()
}

#[test]
fn a_pass_error_identifies_the_instruction() {
    let error = get_error(include_str!("cases/legalize/refuse-resource-in-shared-memory.spvasm"));
    let Error::Pass(OptimizerError::Refused { pass: "legalize-hlsl", reason }) = error else { panic!("{error}") };
    let instruction = reason.instruction().unwrap();
    assert_eq!((instruction.opcode, instruction.result_id), (Op::Store, None));
    assert_eq!(instruction.source_line, Some(("shared.hlsl".to_owned(), 7)));
}

#[test]
fn an_invalid_result_of_user_values_is_not_reported_as_a_bug() {
    let error = get_error(include_str!("cases/flags/refuse-frozen-overlap.spvasm"));
    assert!(matches!(error, Error::UnsuitableValues { stage: "fold-spec-const-op-composite", .. }), "{error}");
}

#[test]
fn an_argument_error_has_a_kind() {
    let get_reason = |flag| match Optimizer::from_flags([flag]) {
        Err(Error::Pass(OptimizerError::BadArgument { reason, .. })) => reason,
        other => panic!("{flag}: {other:?}"),
    };
    assert!(matches!(get_reason("--ccp=1"), ArgumentError::Unexpected));
    assert!(matches!(get_reason("--struct-packing"), ArgumentError::Missing("NAME:RULE")));
    assert!(matches!(get_reason("--struct-packing=Light:tight"), ArgumentError::Packing(_)));
    assert!(matches!(get_reason("--loop-unroll-partial=0"), ArgumentError::InvalidNumber { .. }));
    assert!(matches!(get_reason("--set-spec-const-default-value=3:1 3:2"), ArgumentError::DuplicateSpecId(3)));
}
