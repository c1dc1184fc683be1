//! `spirula as`, which replaces `spirv-as`.

use super::{Command, Tool};
use crate::arguments::{Argument, TARGET_ENV};
use crate::io::files::{self, Input};
use anyhow::Result;
use spirula::{AssembleOptions, FlagSpec, TargetEnv};
use std::path::PathBuf;

pub const COMMAND: Command = Command {
    name: "as",
    tool: Some(Tool { name: "spirv-as", malformed_status: 251 }),
    summary: "Assemble text into a module",
    usage: "[OPTIONS] [INPUT]\n\nWithout --target-env, a leading `; Version: 1.N` comment gives the module its version.",
    flags: || {
        vec![
            FlagSpec::with_value("-o", "FILE", "Where to write the module; - is standard output [default: out.spv]"),
            FlagSpec::switch("--preserve-numeric-ids", "Keep the number of each id that is written as one"),
            TARGET_ENV,
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut output, mut env) = (None, PathBuf::from("out.spv"), None);
    let mut options = AssembleOptions::default();
    for argument in arguments {
        match argument.name {
            "-o" => output = argument.path(),
            "--preserve-numeric-ids" => options.preserve_numeric_ids = true,
            "--target-env" => env = Some(argument.parse()?),
            _ => argument.store_only_input(&mut input)?,
        }
    }
    let input = Input::read_or_stdin(input.as_deref())?;
    if spirula::is_binary(&input.bytes) {
        // A binary is checked as its text would be, and keeps its ids.
        let mut words = input.load_module(options.target_env)?.into_owned();
        input.locate_error(
            spirula::text::Parser::new(&words).and_then(|mut parser| parser.try_for_each(|parsed| parsed.map(drop))),
        )?;
        words[1] = env.map_or(words[1], TargetEnv::spirv_version);
        return files::write_module(&output, &words);
    }
    let text = input.decode_text()?;
    options.target_env = env.or_else(|| spirula::text_version(&text)).unwrap_or_default();
    files::write_module(&output, &input.locate_error(spirula::assemble_text(&text, &options))?)
}
