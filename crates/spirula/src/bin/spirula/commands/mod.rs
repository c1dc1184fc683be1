//! Selects the subcommand, runs it, and converts its error to a message and an exit status.
//!
//! A subcommand is one module with a `COMMAND`, listed in [`COMMANDS`]. When the executable has the name of a Khronos
//! tool, it runs the subcommand that replaces that tool.

mod assemble;
mod cfg;
mod completions;
mod diff;
mod disassemble;
mod link;
mod links;
mod lint;
mod objdump;
mod opt;
mod reduce;
mod reflect;
mod run;
mod val;
mod verify;

use crate::arguments::{self, Argument};
use crate::io::{console, errors};
use anyhow::{Result, bail};
use spirula::FlagSpec;
use std::ffi::OsString;
use std::path::Path;

const COMMANDS: &[Command] = &[
    opt::COMMAND, //
    val::COMMAND,
    run::COMMAND,
    verify::COMMAND,
    assemble::COMMAND,
    disassemble::COMMAND,
    link::COMMAND,
    reflect::COMMAND,
    diff::COMMAND,
    lint::COMMAND,
    objdump::COMMAND,
    reduce::COMMAND,
    cfg::COMMAND,
    links::COMMAND,
    completions::COMMAND,
];

/// A subcommand.
struct Command {
    name: &'static str,
    /// The Khronos tool that it replaces.
    tool: Option<Tool>,
    /// One line for the list of subcommands.
    summary: &'static str,
    /// What follows the name on the usage line, then any paragraphs of help.
    usage: &'static str,
    /// Its flags, excluding `--help` and `--version`.
    flags: fn() -> Vec<FlagSpec>,
    run: fn(Vec<Argument>) -> Result<()>,
}

struct Tool {
    name: &'static str,
    /// The tool's exit status for a module that it cannot read.
    malformed_status: u8,
}

/// An error whose message has already been printed. The exit status is 1.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Reported;

/// An error whose message has already been printed, with its exit status.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Status(u8);

const VERSION: &str = concat!("Spirula ", env!("CARGO_PKG_VERSION"), "\n");

/// Runs the command line `words` and returns the exit status.
pub fn run_command_line(mut words: std::env::ArgsOs) -> u8 {
    let program = words.next().unwrap_or_default();
    let program = Path::new(&program).file_stem().unwrap_or_default();
    let as_tool = COMMANDS
        .iter()
        .find_map(|command| Some((command, command.tool.as_ref().filter(|t| program.eq_ignore_ascii_case(t.name))?)));
    let result = match as_tool {
        Some((command, tool)) => {
            errors::enable_line_numbers();
            parse_and_run(command, tool.name, words)
        }
        None => dispatch(words),
    };
    let Err(error) = result else { return 0 };
    if let Some(&Status(status)) = error.downcast_ref() {
        return status;
    }
    if !error.is::<Reported>() {
        errors::report(&error);
    }
    as_tool.filter(|_| error.is::<spirula::Error>()).map_or(1, |(_, tool)| tool.malformed_status)
}

fn dispatch(mut words: std::env::ArgsOs) -> Result<()> {
    let Some(name) = words.next() else { bail!("no subcommand given\n\n{}", format_overview().trim_end()) };
    match (&*name.to_string_lossy(), words.len()) {
        ("-h" | "--help", _) | ("help", 0) => console::print(format_overview()),
        ("-V" | "--version", _) => console::print(VERSION),
        ("help", _) => {
            run_subcommand(&words.next().unwrap_or_default().to_string_lossy(), ["--help".into()].into_iter())
        }
        (name, _) => run_subcommand(name, words),
    }
}

fn run_subcommand(name: &str, words: impl Iterator<Item = OsString>) -> Result<()> {
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        bail!(
            "unknown subcommand {name:?}{}",
            arguments::format_suggestion(name, COMMANDS.iter().map(|command| command.name))
        );
    };
    let result = parse_and_run(command, &format!("spirula {name}"), words);
    if name == verify::COMMAND.name { result.map_err(verify::report_with_status) } else { result }
}

fn parse_and_run(command: &Command, invoked_as: &str, words: impl Iterator<Item = OsString>) -> Result<()> {
    let flags = command.list_all_flags();
    let arguments = arguments::parse(&flags, words)?;
    match arguments.iter().map(|argument| argument.name).find(|name| matches!(*name, "-h" | "--help" | "--version")) {
        Some("--version") => console::print(VERSION),
        Some(_) => console::print(format!(
            "{}\n\nUsage: {invoked_as} {}\n\n{}",
            command.summary,
            command.usage,
            arguments::format_help(&flags)
        )),
        None => (command.run)(arguments),
    }
}

impl Command {
    fn list_all_flags(&self) -> Vec<FlagSpec> {
        let mut flags = (self.flags)();
        flags.extend([
            FlagSpec::switch("--version", "Print the version"),
            FlagSpec::switch("--help", "Print this help"),
            FlagSpec::switch("-h", "The same as --help"),
        ]);
        flags
    }
}

fn format_overview() -> String {
    let list: String = COMMANDS.iter().map(|command| format!("  {:13}{}\n", command.name, command.summary)).collect();
    format!(
        "A SPIR-V toolchain\n\nUsage: spirula SUBCOMMAND [OPTIONS]\n\nSubcommands:\n{list}\n\
         A module may be a binary or assembly, in a file or on standard input (-).\n\
         `spirula SUBCOMMAND --help` lists a subcommand's options.\n"
    )
}
