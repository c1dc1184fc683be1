//! `spirula verify`, and what `spirula opt --verify` shares with it: the flags, and reporting a difference.

use super::run::standalone::{SEED_FLAGS, build_seed_input};
use super::run::{SHARED_FLAGS, apply_shared_flag};
use super::{Command, Status};
use crate::arguments::{Argument, TARGET_ENV};
use crate::io::console::escape_message;
use crate::io::files::{self, Input};
use crate::io::{console, host_report, paths};
use anyhow::{Result, bail, ensure};
use spirula::{Difference, FlagSpec, TargetEnv, Verdict, VerifyOptions};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub const COMMAND: Command = Command {
    name: "verify",
    tool: None,
    summary: "Check that a transformation kept a shader's behaviour",
    usage: "[OPTIONS] BEFORE AFTER\n\n\
        Runs both modules on the same generated inputs, and compares all that they write. This is testing, not proof.\n\
        Exit status: 0 if no difference was found, 1 for a difference, 2 for an error, 3 if it is inconclusive.",
    flags: || {
        let own = [
            FlagSpec::with_value("--host-report", "FILE", "Bind AFTER as this report of `spirula opt` says"),
            FlagSpec::with_value(
                "--min-coverage",
                "SHARE",
                "Be inconclusive unless this share of blocks, from 0 to 1, is reached",
            ),
            FlagSpec::switch("--allow-new-capabilities", "Let AFTER require capabilities that BEFORE does not"),
            FlagSpec::switch("--json", "Print the result as JSON"),
            TARGET_ENV,
        ];
        [&FLAGS, &own[..], SEED_FLAGS, SHARED_FLAGS].concat()
    },
    run,
};

/// Reports an error and gives it the exit status 2, since 1 stands for a difference.
pub fn report_with_status(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Status>() {
        return error;
    }
    crate::io::errors::report(&error);
    Status(2).into()
}

pub const FLAGS: [FlagSpec; 4] = [
    FlagSpec::with_value(
        "--tolerance",
        "X",
        "When verifying, let floats differ by this relative error, or absolute error below 1",
    ),
    FlagSpec::with_value(
        "--runs",
        "N",
        "When verifying, try at most this many inputs on each entry point [default: 1000]",
    ),
    FlagSpec::with_value("--seed", "N", "When verifying, choose other inputs [default: 0]"),
    FlagSpec::with_value(
        "--counterexample",
        "FILE",
        "Where to save a difference as AmberScript [default: a new temporary file]",
    ),
];

#[derive(Default)]
pub struct Settings {
    pub options: VerifyOptions,
    pub counterexample: Option<PathBuf>,
    /// A flag that was given.
    pub given: Option<&'static str>,
}

impl Settings {
    /// Applies an argument if it is one of [`FLAGS`].
    pub fn apply(&mut self, argument: &Argument) -> Result<bool> {
        match argument.name {
            "--tolerance" => {
                let tolerance: f64 = argument.parse()?;
                ensure!(tolerance.is_finite() && tolerance >= 0.0, "--tolerance needs a number that is not negative");
                self.options.tolerance = Some(tolerance);
            }
            "--runs" => self.options.runs = argument.parse::<NonZeroU32>()?.get(),
            "--seed" => self.options.seed = argument.parse()?,
            "--counterexample" => self.counterexample = Some(argument.path()),
            _ => return Ok(false),
        }
        self.given = Some(argument.name);
        Ok(true)
    }

    /// Refuses a counterexample that would replace one of these files.
    pub fn check_counterexample_path<'a>(&self, mut paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let has_conflict =
            self.counterexample.as_ref().is_some_and(|own| paths.any(|path| crate::io::paths::is_same_file(path, own)));
        ensure!(!has_conflict, "the --counterexample path is also an input or output path; specify a different path");
        Ok(())
    }

    fn save_script(&self, script: &str) -> Result<PathBuf> {
        match &self.counterexample {
            Some(path) => files::write(path, script.as_bytes()).map(|()| path.clone()),
            None => save_temporary(script),
        }
    }

    /// Saves any counterexample, and formats `verification` as JSON.
    fn format_json(&self, verification: &spirula::Verification) -> Result<String> {
        let mut json = spirula::describe_verification(verification);
        if let Verdict::Different(found) = &verification.verdict {
            let path = found.script.as_deref().map(|script| self.save_script(script)).transpose()?;
            json["difference"]["counterexample"] = path.as_deref().map(Path::to_string_lossy).into();
        }
        Ok(json.to_string())
    }

    /// Saves the counterexample, and describes the difference and where that is.
    pub fn describe(&self, difference: &Difference) -> String {
        let Some(script) = &difference.script else { return difference.to_string() };
        match self.save_script(script) {
            Ok(path) => {
                format!("{difference}\nreplay it with: spirula run --check -- {}", console::quote_path(&path))
            }
            Err(error) => format!("{difference}\nthe counterexample was not saved: {error:#}"),
        }
    }
}

/// Writes a file that did not exist, which only its owner can read: the shader may be secret.
fn save_temporary(script: &str) -> Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("spirula-").suffix(".amber").tempfile()?;
    std::io::Write::write_all(&mut file, script.as_bytes())?;
    Ok(file.keep()?.1)
}

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut settings, mut paths, mut report, mut env) = (Settings::default(), Vec::new(), None, TargetEnv::default());
    let (seed_arguments, arguments): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|argument| SEED_FLAGS.iter().any(|flag| flag.name == argument.name));
    for argument in &arguments {
        match argument.name {
            "--target-env" => env = argument.parse()?,
            "--json" => {}
            "--allow-new-capabilities" => settings.options.allow_new_capabilities = true,
            "--min-coverage" => {
                settings.options.min_coverage = argument.parse()?;
                ensure!(
                    (0.0..=1.0).contains(&settings.options.min_coverage),
                    "--min-coverage needs a share from 0 to 1"
                );
            }
            "--host-report" => report = Some(argument.path()),
            _ if settings.apply(argument)? || apply_shared_flag(argument, &mut settings.options.executor)? => {}
            _ => paths.push(argument.path()),
        }
    }
    let [before, after] = &paths[..] else { bail!("expected two modules, BEFORE and AFTER; see --help") };
    settings.check_counterexample_path(paths.iter().chain(&report))?;
    if let Some(report) = &report {
        settings.options.host = host_report::read(report, &before.display().to_string())?;
    }
    let (before, after) = (load(before, env)?, load(after, env)?);
    if !seed_arguments.is_empty() {
        settings.options.seed_input = Some(build_seed_input(&before, &seed_arguments, &mut settings.options.executor)?);
    }
    let verification = spirula::verify(&before, &after, &settings.options)?;
    let status = match &verification.verdict {
        Verdict::Same => 0,
        Verdict::Different(_) => 1,
        Verdict::Inconclusive(_) => 3,
    };
    let text = match &verification.verdict {
        _ if arguments.iter().any(|argument| argument.name == "--json") => settings.format_json(&verification)?,
        Verdict::Different(difference) => settings.describe(difference),
        _ => verification.to_string(),
    };
    let printed = if settings.counterexample.as_deref().is_some_and(paths::is_standard_stream) {
        console::report(text);
        Ok(())
    } else {
        console::print(escape_message(&text))
    };
    if status == 0 { printed } else { Err(Status(status).into()) }
}

/// Reads a module that is valid, or will be once it is legalized.
fn load(path: &Path, env: TargetEnv) -> Result<Vec<u32>> {
    let input = Input::read(path)?;
    input.locate_error(spirula::load_for_verification(&input.bytes, env))
}
