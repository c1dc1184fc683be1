//! `spirula reduce`: shrinks a module while a command still succeeds on it.
//!
//! Each candidate is written to a private temporary directory. The output file always contains the smallest result, so the search may be
//! stopped at any time.

use super::Command;
use crate::arguments::{Argument, TARGET_ENV};
use crate::io::files::{self, Input};
use crate::io::{child, console, paths};
use anyhow::{Context, Result, bail};
use spirula::{FlagSpec, ValidateOptions};
use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

pub const COMMAND: Command = Command {
    name: "reduce",
    tool: None,
    summary: "Shrink a module while a command still succeeds on it",
    usage: "[OPTIONS] INPUT -o FILE -- COMMAND [ARGUMENT]...\n\n\
        COMMAND is run on valid, ever smaller modules, and exits with 0 if one still reproduces the problem.\n\
        The module's path replaces each argument {}, or else comes last. Names and source text are removed.",
    flags: || {
        vec![
            FlagSpec::with_value("-o", "FILE", "Where to write the module; - is standard output"),
            FlagSpec::with_value(
                "--timeout",
                "SECONDS",
                "Count a run of the command that takes longer as failed [default: 60]",
            ),
            FlagSpec::switch("--before-hlsl-legalization", "Count what only legalization will fix as valid"),
            TARGET_ENV,
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut output, mut timeout, mut validator_options) = (None, Duration::from_secs(60), ValidateOptions::default());
    let mut words: Vec<OsString> = Vec::new();
    for argument in arguments {
        match argument.name {
            "-o" => output = Some(argument.path()),
            "--timeout" => timeout = Duration::try_from_secs_f64(argument.parse()?).context("--timeout")?,
            "--target-env" => validator_options.env = argument.parse()?,
            "--before-hlsl-legalization" => validator_options.before_hlsl_legalization = true,
            _ => words.extend(argument.value),
        }
    }
    let ([input, program, rest @ ..], Some(output)) = (&words[..], output) else {
        bail!("expected an input, -o FILE, and a command after --; see --help");
    };
    let input = Input::read(input.as_ref())?;
    let module = input.load_module(validator_options.env)?;
    input.locate_error(spirula::validate(&module, &validator_options))?;

    let directory = create_private_directory()?;
    let candidate = directory.path().join("candidate.spv");
    let mut command = std::process::Command::new(program);
    command.args(rest.iter().map(|word| if word == "{}" { candidate.as_os_str() } else { word }));
    command.args((!rest.iter().any(|word| word == "{}")).then_some(&candidate));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

    let mut run_count = 0;
    let saves_progress =
        !paths::is_standard_stream(&output) && output.metadata().map_or(true, |metadata| metadata.is_file());
    let reduced = spirula::reduce(&module, &validator_options, |words| -> Result<bool> {
        files::write_module(&candidate, words)?;
        let succeeded =
            child::run_with_timeout(&mut command, timeout).with_context(|| format!("cannot run {program:?}"))?;
        run_count += 1;
        if succeeded && saves_progress {
            files::write_module(&output, words)?;
        }
        Ok(succeeded)
    })?;
    let reduced = reduced.with_context(|| format!("the command does not succeed on {} as it is", input.name))?;
    if !saves_progress {
        files::write_module(&output, &reduced.words)?;
    }
    console::report(format_args!("{} bytes became {}, in {run_count} runs", 4 * module.len(), 4 * reduced.words.len()));
    if !reduced.is_stripped {
        console::report(
            "warning: the command needs some names or debug information, so look before you share the result",
        );
    }
    Ok(())
}

/// A new temporary directory that only its owner can enter: the shader may be secret.
fn create_private_directory() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("spirula-reduce-").tempdir().context("cannot create a temporary directory")
}
