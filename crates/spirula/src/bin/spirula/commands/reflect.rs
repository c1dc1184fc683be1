//! `spirula reflect`: prints a module's interface as a table or as JSON.

use super::Command;
use crate::arguments::Argument;
use crate::io::files::{self, Input};
use anyhow::Result;
use spirula::{FlagSpec, TargetEnv};
use std::path::PathBuf;

pub const COMMAND: Command = Command {
    name: "reflect",
    tool: None,
    summary: "Print a module's entry points, bindings, layouts and Vulkan requirements",
    usage: "[OPTIONS] [INPUT]",
    flags: || {
        vec![
            FlagSpec::with_value("-o", "FILE", "Where to write the result [default: standard output]"),
            FlagSpec::switch("--json", "Write JSON instead of tables"),
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut output, mut is_json) = (None, PathBuf::from("-"), false);
    for argument in arguments {
        match argument.name {
            "-o" => output = argument.path(),
            "--json" => is_json = true,
            _ => argument.store_only_input(&mut input)?,
        }
    }
    let input = Input::read_or_stdin(input.as_deref())?;
    let reflection = input.locate_error(spirula::reflect(&input.load_module(TargetEnv::default())?))?;
    let text = if is_json { reflection.to_json() } else { reflection.to_string() };
    files::write(&output, text.as_bytes())
}
