//! `spirula dis`, which replaces `spirv-dis`.

use super::{Command, Tool};
use crate::arguments::Argument;
use crate::io::files::{self, Input};
use crate::io::{console, paths};
use anyhow::Result;
use spirula::{DisassembleOptions, FlagSpec, TargetEnv};
use std::path::PathBuf;

pub const COMMAND: Command = Command {
    name: "dis",
    tool: Some(Tool { name: "spirv-dis", malformed_status: 252 }),
    summary: "Print a module as assembly",
    usage: "[OPTIONS] [INPUT]\n\nThe module need not be valid.",
    flags: || {
        vec![
            FlagSpec::with_value("-o", "FILE", "Where to write the text [default: standard output]"),
            FlagSpec::switch("--raw-id", "Show ids as numbers, not names"),
            FlagSpec::switch("--no-header", "Leave out the comments that show the header"),
            FlagSpec::switch("--no-indent", "Do not line up the opcodes"),
            FlagSpec::switch("--nested-indent", "Indent blocks by their nesting in structured control flow"),
            FlagSpec::switch("--reorder-blocks", "Print blocks in structured order"),
            FlagSpec::switch("--offsets", "Show each instruction's offset in bytes"),
            FlagSpec::switch("--comment", "Add headings, and show decorations beside their targets"),
            FlagSpec::switch("--color", "Colour standard output [default on a terminal, unless NO_COLOR is set]"),
            FlagSpec::switch("--no-color", "Do not colour the text"),
            FlagSpec::switch("--handle-unknown-opcodes", "Print instructions newer than the grammar as OpUnknown"),
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut output, mut color) = (None, PathBuf::from("-"), None);
    let mut options = DisassembleOptions::default();
    for argument in arguments {
        match argument.name {
            "-o" => output = argument.path(),
            "--raw-id" => options.friendly_names = false,
            "--no-header" => options.header = false,
            "--no-indent" => options.indent = false,
            "--nested-indent" => options.nested_indent = true,
            "--reorder-blocks" => options.reorder_blocks = true,
            "--offsets" => options.offsets = true,
            "--comment" => options.comment = true,
            "--color" => color = Some(true),
            "--no-color" => color = Some(false),
            "--handle-unknown-opcodes" => options.unknown_opcodes = true,
            _ => argument.store_only_input(&mut input)?,
        }
    }
    let terminal = console::may_be_terminal(&output);
    options.escape_controls = terminal;
    if paths::is_standard_stream(&output) {
        options.color = color.unwrap_or(console::allows_color() && terminal);
    }
    let input = Input::read_or_stdin(input.as_deref())?;
    let text = spirula::text::disassemble_bytes(&input.load_module(TargetEnv::default())?, &options);
    files::write(&output, &input.locate_error(text)?)
}
