//! The options of each function. The keys are those of the JavaScript package, so that errors name them as typed.

use super::failure::Failure;
use crate::{FlagValue, ModuleReport, TargetEnv, exec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

/// Parses the JSON object `text`. An error names the option.
pub fn parse_options<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    let value: serde_json::Value = serde_json::from_str(text).map_err(Failure::usage)?;
    serde_path_to_error::deserialize(value).map_err(|error| Failure::usage(format_args!("invalid option: {error}")))
}

pub fn parse_target_env(name: Option<&str>) -> Result<Option<TargetEnv>, Failure> {
    name.map(str::parse).transpose().map_err(Failure::usage)
}

/// Joins each flag that requires a value to the next element of `words`, unless it has a value after `=`.
pub fn join_flag_values(words: Vec<String>) -> impl Iterator<Item = String> {
    let requires_value = |word: &str| {
        let passes = crate::PASS_FLAGS.iter().map(|flag| &flag.spec);
        let mut flags = passes.chain(crate::SETTING_FLAGS).chain(crate::VALIDATOR_FLAGS);
        word == "--target-env" || flags.any(|flag| flag.name == word && matches!(flag.value, FlagValue::Required(_)))
    };
    let mut words = words.into_iter();
    std::iter::from_fn(move || {
        let word = words.next()?;
        let value = (words.len() > 0 && requires_value(&word)).then(|| words.next()).flatten();
        Some(value.map(|value| format!("{word}={value}")).unwrap_or(word))
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Optimize {
    pub flags: Vec<String>,
    /// Whether the reply has the host report even if there is no warning.
    pub report: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Validate {
    pub flags: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Assemble {
    pub target_env: Option<String>,
    pub preserve_numeric_ids: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Disassemble {
    pub header: Option<bool>,
    pub indent: Option<bool>,
    pub raw_id: bool,
    pub nested_indent: bool,
    pub reorder_blocks: bool,
    pub offsets: bool,
    pub comment: bool,
    pub color: bool,
    pub handle_unknown_opcodes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Link {
    pub create_library: bool,
    pub allow_partial_linkage: bool,
    pub allow_pointer_mismatch: bool,
    pub use_highest_version: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Verify {
    pub target_env: Option<String>,
    pub entry_point: Option<String>,
    pub runs: Option<NonZeroU32>,
    pub seed: u64,
    pub tolerance: Option<f64>,
    pub min_coverage: f64,
    pub allow_new_capabilities: bool,
    pub host_report: Option<ModuleReport>,
}

/// How to prepare a shader.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Shader {
    pub entry_point: Option<String>,
    /// The text of each value, by `SpecId` or name.
    pub specialization: BTreeMap<String, String>,
    pub check: bool,
    pub subgroup_size: Option<u32>,
    pub threads: usize,
    pub max_steps: Option<u64>,
    pub max_work: Option<u64>,
    pub max_memory: Option<u64>,
    pub max_instructions: Option<u64>,
}

impl Shader {
    /// The executor's options, without the specialization constants.
    pub fn to_executor_options(&self) -> exec::Options {
        let mut options = exec::Options {
            entry_point: self.entry_point.clone(),
            stage: Some(exec::Stage::Compute),
            check: self.check,
            threads: self.threads,
            ..Default::default()
        };
        options.subgroup_size = self.subgroup_size.unwrap_or(options.subgroup_size);
        let limits = &mut options.limits;
        limits.steps = self.max_steps.unwrap_or(limits.steps);
        limits.work = self.max_work.unwrap_or(limits.work);
        limits.memory = self.max_memory.unwrap_or(limits.memory);
        limits.instructions = self.max_instructions.unwrap_or(limits.instructions);
        options
    }
}

/// One dispatch. Its inputs are the contents of `arrays`, in order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dispatch {
    pub groups: Vec<u32>,
    pub arrays: Vec<Array>,
}

/// The description of an array of the host.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Array {
    /// `BINDING`, `SET:BINDING` or a variable's name; `None` for the push constants.
    pub key: Option<String>,
    /// The class of its elements and their size in bytes; `None` for records.
    pub element: Option<(ElementClass, u8)>,
    /// Its dimensions, outermost first.
    pub shape: Vec<u32>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum ElementClass {
    Int,
    Uint,
    Float,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub shader: Shader,
    pub dispatch: Dispatch,
}
