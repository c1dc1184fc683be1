//! `spirula val`, which replaces `spirv-val`.

use super::{Command, Reported, Tool};
use crate::arguments::{Argument, TARGET_ENV};
use crate::io::files::Input;
use crate::io::{console, errors, paths};
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;
use spirula::{DeviceProfile, Finding, FlagSpec, Invalid, ProfileError, ValidateOptions};
use std::path::Path;

pub const COMMAND: Command = Command {
    name: "val",
    tool: Some(Tool { name: "spirv-val", malformed_status: 1 }),
    summary: "Check that modules are valid",
    usage: "[OPTIONS] [INPUT...]\n\nA directory means all .spv files under it. Valid modules print nothing.",
    flags: || {
        let format =
            FlagSpec::with_value("--format", "FORMAT", "text, or json for one line on each module [default: text]");
        let profile =
            FlagSpec::with_value("--profile", "FILE", "Report what the device in this Vulkan profile (JSON) lacks");
        let profile_name =
            FlagSpec::with_value("--profile-name", "NAME", "The profile to use, if the file has several");
        [TARGET_ENV, format, profile, profile_name]
            .into_iter()
            .chain(spirula::VALIDATOR_FLAGS.iter().copied())
            .collect()
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut options, mut json, mut inputs) = (ValidateOptions::default(), false, Vec::new());
    let (mut profile_path, mut profile_name, mut has_target_env) = (None, None, false);
    for argument in arguments {
        has_target_env |= argument.name == TARGET_ENV.name;
        match (argument.name, argument.text()) {
            ("", _) => inputs.push(argument.path()),
            ("--format", Ok(format @ ("text" | "json"))) => json = format == "json",
            ("--format", other) => bail!("--format is text or json, not {:?}", other?),
            ("--profile", _) => profile_path = Some(argument.path()),
            ("--profile-name", name) => profile_name = Some(name?.to_owned()),
            (name, value) => {
                let value = value?.to_owned();
                options.apply_flag(name, || Some(value))?;
            }
        }
    }
    ensure!(profile_path.is_some() || profile_name.is_none(), "--profile-name needs --profile");
    let device = profile_path.map(|path| read_profile(&path, profile_name.as_deref())).transpose()?;
    if let Some(device) = device.as_ref().filter(|_| !has_target_env) {
        options.env = device.get_target_env();
    }
    let mut all_valid = true;
    let mut validate_input = |name: &str, input: Result<Input>| {
        let verdict = input.and_then(|input| {
            let words = input.load_module(options.env)?;
            let verdict = match &device {
                Some(device) => spirula::validate_for_device(&words, &options, device),
                None => spirula::validate(&words, &options),
            };
            Ok(verdict.map_err(|invalid| (invalid, errors::make_line_finder(&words))))
        });
        all_valid &= matches!(verdict, Ok(Ok(())));
        print_verdict(name, verdict, json)
    };
    if inputs.is_empty() {
        validate_input("<stdin>", Input::read_or_stdin(None))?;
    }
    for path in inputs {
        let is_directory = !paths::is_standard_stream(&path) && path.is_dir();
        for file in if is_directory { paths::find_files(&path, &["spv"], None) } else { vec![Ok(path)] } {
            let file = file?;
            let name = if paths::is_standard_stream(&file) { "<stdin>".into() } else { file.display().to_string() };
            validate_input(&name, Input::read(&file))?;
        }
    }
    if all_valid { Ok(()) } else { Err(Reported.into()) }
}

fn read_profile(path: &Path, name: Option<&str>) -> Result<DeviceProfile> {
    let input = Input::read(path)?;
    DeviceProfile::parse(&input.decode_text()?, name).map_err(|error| {
        let hint = if matches!(error, ProfileError::Ambiguous { .. }) { "; use --profile-name" } else { "" };
        anyhow!("{}: {error}{hint}", path.display())
    })
}

/// Prints the verdict on one input, or the reason why there is none.
fn print_verdict(
    name: &str,
    verdict: Result<Result<(), (Invalid, impl Fn(usize) -> usize)>>,
    json: bool,
) -> Result<()> {
    if json {
        let errors: Vec<_> = match verdict {
            Ok(verdict) => {
                verdict.err().iter().flat_map(|(invalid, _)| &invalid.findings).map(Finding::to_json).collect()
            }
            Err(error) => vec![json!({ "rule": "input", "message": format!("{error:#}") })],
        };
        return console::print(format!("{}\n", json!({ "file": name, "valid": errors.is_empty(), "errors": errors })));
    }
    match verdict {
        Ok(Ok(())) => {}
        Ok(Err((invalid, line_at))) => {
            for finding in &invalid.findings {
                let line = finding.instruction.as_ref().map_or(0, |(offset, _)| line_at(*offset));
                errors::report_at(
                    line,
                    format_args!("{}: {finding}", errors::ErrorLocation { name: name.into(), line }),
                );
            }
        }
        Err(error) => errors::report(&error),
    }
    Ok(())
}
