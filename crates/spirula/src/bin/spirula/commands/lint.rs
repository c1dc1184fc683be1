//! `spirula lint`, which replaces `spirv-lint`.

use super::{Command, Reported, Tool};
use crate::arguments::Argument;
use crate::io::console;
use crate::io::files::Input;
use anyhow::Result;
use spirula::{FlagSpec, ValidateOptions};

pub const COMMAND: Command = Command {
    name: "lint",
    tool: Some(Tool { name: "spirv-lint", malformed_status: 1 }),
    summary: "Warn about derivatives, barriers and descriptor indices that depend on divergent values",
    usage: "[OPTIONS] [INPUT...]\n\nWarnings name source lines if the module was compiled with debug information.",
    flags: || vec![FlagSpec::switch("--deny-warnings", "Exit with status 1 if there is a warning")],
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut paths, mut denies_warnings, mut has_warnings) = (Vec::new(), false, false);
    for argument in arguments {
        match argument.name {
            "--deny-warnings" => denies_warnings = true,
            _ => paths.push(Some(argument.path())),
        }
    }
    if paths.is_empty() {
        paths.push(None);
    }
    // The analysis does not depend on the layout of blocks, for which the target's rules are unknown here.
    let options = ValidateOptions { skip_block_layout: true, ..ValidateOptions::default() };
    for path in paths {
        let input = Input::read_or_stdin(path.as_deref())?;
        for warning in input.locate_error(spirula::lint(&input.load_module(options.env)?, &options))? {
            console::report(format_args!("warning: {}: {warning}", input.name));
            has_warnings = true;
        }
    }
    if denies_warnings && has_warnings { Err(Reported.into()) } else { Ok(()) }
}
