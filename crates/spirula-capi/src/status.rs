//! `spv_result_t`, and the value for each category of validation error.

use spirula::ErrorCategory;

pub type Status = i32;

pub const SUCCESS: Status = 0;
pub const ERROR_INTERNAL: Status = -1;
pub const ERROR_INVALID_POINTER: Status = -3;
pub const ERROR_INVALID_BINARY: Status = -4;
pub const ERROR_INVALID_TEXT: Status = -5;
pub const ERROR_INVALID_TABLE: Status = -6;
const ERROR_INVALID_VALUE: Status = -7;
pub const ERROR_INVALID_DIAGNOSTIC: Status = -8;
const ERROR_INVALID_ID: Status = -10;
const ERROR_INVALID_CFG: Status = -11;
const ERROR_INVALID_LAYOUT: Status = -12;
const ERROR_INVALID_CAPABILITY: Status = -13;
const ERROR_INVALID_DATA: Status = -14;
const ERROR_MISSING_EXTENSION: Status = -15;
const ERROR_WRONG_VERSION: Status = -16;

pub fn get_status(category: ErrorCategory) -> Status {
    match category {
        ErrorCategory::Binary => ERROR_INVALID_BINARY,
        ErrorCategory::Id => ERROR_INVALID_ID,
        ErrorCategory::ControlFlow => ERROR_INVALID_CFG,
        ErrorCategory::Layout => ERROR_INVALID_LAYOUT,
        ErrorCategory::Capability => ERROR_INVALID_CAPABILITY,
        ErrorCategory::Data => ERROR_INVALID_DATA,
        ErrorCategory::Extension => ERROR_MISSING_EXTENSION,
        ErrorCategory::Value => ERROR_INVALID_VALUE,
        ErrorCategory::Version => ERROR_WRONG_VERSION,
    }
}

#[test]
fn status_follows_the_violated_rule() {
    const PREAMBLE: &str = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450";
    let integers = format!("{PREAMBLE} %int = OpTypeInt 32 1");
    for (text, expected_rule, expected_status) in [
        ("OpCapability Shader OpCapability Linkage".to_owned(), "environment", ERROR_INVALID_LAYOUT),
        ("OpCapability Shader OpMemoryModel Logical GLSL450".to_owned(), "environment", ERROR_INVALID_BINARY),
        (format!("{PREAMBLE} %event = OpTypeEvent"), "features", ERROR_INVALID_CAPABILITY),
        (format!("OpCapability GroupNonUniform {PREAMBLE}"), "features", ERROR_WRONG_VERSION),
        (format!("OpCapability SubgroupBallotKHR {PREAMBLE}"), "features", ERROR_MISSING_EXTENSION),
        (format!("{PREAMBLE} %vector = OpTypeVector %missing 2"), "binary", ERROR_INVALID_ID),
        (format!("{integers} OpCapability Int64"), "binary", ERROR_INVALID_LAYOUT),
        (format!("{integers} %vector = OpTypeVector %int 1"), "types", ERROR_INVALID_DATA),
        (format!("OpCapability DrawParameters {PREAMBLE}"), "features", ERROR_MISSING_EXTENSION),
        (format!("{PREAMBLE} %int = OpTypeInt 32 1 %true = OpConstantTrue %int"), "operand_types", ERROR_INVALID_ID),
    ] {
        let words = spirula::load(text.as_bytes(), spirula::TargetEnv::Universal1_0).unwrap();
        let finding = &spirula::validate(&words, &Default::default()).unwrap_err().findings[0];
        assert_eq!((finding.rule, get_status(finding.category)), (expected_rule, expected_status), "{text}");
    }
}
