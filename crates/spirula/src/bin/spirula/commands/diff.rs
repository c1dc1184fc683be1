//! `spirula diff`, which replaces `spirv-diff`.

use super::{Command, Reported, Tool};
use crate::arguments::Argument;
use crate::io::files::Input;
use crate::io::{console, errors};
use anyhow::{Result, anyhow};
use spirula::{DiffOptions, FlagSpec, TargetEnv};
use std::path::{Path, PathBuf};

pub const COMMAND: Command = Command {
    name: "diff",
    tool: Some(Tool { name: "spirv-diff", malformed_status: 1 }),
    summary: "Compare two modules by structure, whatever their ids are",
    usage: "[OPTIONS] SOURCE DESTINATION",
    flags: || {
        vec![
            FlagSpec::with_value("--context", "N", "Print N common lines around each change [default: 3]"),
            FlagSpec::switch("--full", "Print the whole module, as spirv-diff does"),
            FlagSpec::switch("--exit-code", "Exit with status 1 if the modules differ"),
            FlagSpec::switch("--color", "Colour the changes [default on a terminal]"),
            FlagSpec::switch("--no-color", "Do not colour the changes, even with --color"),
            FlagSpec::switch("--no-indent", "Do not align the opcodes"),
            FlagSpec::switch("--no-header", "Do not compare the version, generator and id bound"),
            FlagSpec::switch("--with-id-map", "Also print the destination id of each source id"),
            FlagSpec::switch("--ignore-set-binding", "Do not match changed variables by set and binding"),
            FlagSpec::switch("--ignore-location", "Do not match changed variables by location"),
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut paths, mut options) = (Vec::new(), DiffOptions::default());
    let (mut sets_status, mut forbids_color) = (false, false);
    options.color = console::may_be_terminal(Path::new("-")) && console::allows_color();
    options.context_lines = options.context_lines.filter(|_| !errors::has_tool_name());
    for argument in arguments {
        match argument.name {
            "--context" => options.context_lines = Some(argument.parse()?),
            "--full" => options.context_lines = None,
            "--exit-code" => sets_status = true,
            "--color" => options.color = true,
            "--no-color" => forbids_color = true,
            "--no-indent" => options.indent = false,
            "--no-header" => options.header = false,
            "--with-id-map" => options.id_map = true,
            "--ignore-set-binding" => options.match_by_binding = false,
            "--ignore-location" => options.match_by_location = false,
            _ => paths.push(argument.path()),
        }
    }
    options.color &= !forbids_color;
    let [source, destination] = <[PathBuf; 2]>::try_from(paths)
        .map_err(|paths| anyhow!("expected 2 modules to compare, but got {}", paths.len()))?;
    let (source, destination) = (Input::read(&source)?, Input::read(&destination)?);
    let (source_words, destination_words) =
        (source.load_module(TargetEnv::default())?, destination.load_module(TargetEnv::default())?);
    let result = spirula::diff(&source_words, &destination_words, &options);
    // The source is read first, so an error belongs to the destination only if the source can be read.
    let is_source_error = result.is_err() && spirula::ir::Module::read(&source_words).is_err();
    let diff = if is_source_error { &source } else { &destination }.locate_error(result)?;
    console::print(diff.text)?;
    if sets_status && diff.changed_line_count > 0 { Err(Reported.into()) } else { Ok(()) }
}
