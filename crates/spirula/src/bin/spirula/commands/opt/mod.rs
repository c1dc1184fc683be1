//! `spirula opt`, which replaces `spirv-opt`. The library's `Optimizer` knows the passes and their settings; this
//! adds files, whole builds and reports.

mod batch;
mod pipeline;

use super::{Command, Tool, verify};
use crate::arguments::{self, Argument};
use crate::io::files::{self, Input};
use crate::io::{console, host_report, paths};
use anyhow::{Context, Result, bail};
use spirula::{DisassembleOptions, FlagSpec, Optimized, Optimizer, Stage, Verdict};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub const COMMAND: Command = Command {
    name: "opt",
    tool: Some(Tool { name: "spirv-opt", malformed_status: 1 }),
    summary: "Optimize, legalize or rewrite modules",
    usage: "[OPTIONS] [PASSES] [INPUT] -o OUTPUT\n       or the same with INPUT... --out-dir DIRECTORY\n\n\
            Passes run in the order given, and may repeat. Most people want -O, or -Os for the least size.\n\
            The input and the output are validated, and nothing is written unless both are valid.",
    flags: list_flags,
    run,
};

fn list_flags() -> Vec<FlagSpec> {
    let command_flags = [
        FlagSpec::with_value("-o", "FILE", "Where to write the module; - is standard output"),
        FlagSpec::with_value("--out-dir", "DIRECTORY", "Take many files and directories, and write their modules here"),
        FlagSpec::switch(
            "--pipeline",
            "With --out-dir, optimize the inputs together, as the stages of one graphics pipeline",
        ),
        FlagSpec::with_value(
            "--jobs",
            "N",
            "How many threads to use [default: one for each core with --out-dir, and otherwise 1]",
        ),
        FlagSpec::with_value("-Oconfig", "FILE", "Read more flags from a file, in which # starts a comment"),
        FlagSpec::with_value(
            "--host-report",
            "FILE",
            "Write, as JSON, what the application must change in its descriptor sets",
        ),
        FlagSpec::switch(
            "--verify",
            "Run the input and the result on generated inputs, and write nothing if they differ",
        ),
        FlagSpec::switch("--summary", "Print the change in size and instruction count"),
        FlagSpec::switch("--time-report", "Print the time that each stage and each step of the optimizer takes"),
        FlagSpec::switch("--print-all", "Print the module after each stage, to standard error"),
        FlagSpec::switch("--print-steps", "Print the function after each step of the optimizer, to standard error"),
    ];
    let passes = spirula::PASS_FLAGS.iter().map(|pass| pass.spec);
    let library = spirula::SETTING_FLAGS.iter().copied().chain(passes);
    command_flags
        .into_iter()
        .chain(verify::FLAGS)
        .chain(library)
        .chain([arguments::TARGET_ENV])
        .chain(spirula::VALIDATOR_FLAGS.iter().copied())
        .collect()
}

#[derive(Default)]
struct Request {
    optimizer: Optimizer,
    inputs: Vec<PathBuf>,
    configurations: Vec<PathBuf>,
    output: Option<PathBuf>,
    out_dir: Option<PathBuf>,
    host_report: Option<PathBuf>,
    jobs: Option<NonZeroUsize>,
    pipeline: bool,
    verify: bool,
    verification: verify::Settings,
    summary: bool,
    time_report: bool,
    print_all: bool,
    print_steps: bool,
}

fn run(arguments: Vec<Argument>) -> Result<()> {
    let mut request = Request::default();
    arguments.iter().try_for_each(|argument| request.apply(argument))?;
    request.optimizer.validates_concurrently = request.out_dir.is_none() && request.jobs > Some(NonZeroUsize::MIN);
    let named_paths = || request.inputs.iter().chain(&request.configurations).chain(&request.output);
    if let Some(report) = &request.host_report
        && named_paths().any(|path| paths::is_same_file(path, report))
        && (!paths::is_standard_stream(report) || request.output.as_ref() == Some(report))
    {
        bail!("--host-report path {report:?} is also an input, output or -Oconfig path; specify a different path");
    }
    match request.verification.given {
        Some(flag) if !request.verify => bail!("{flag} needs --verify"),
        _ if request.verification.counterexample.is_some() && request.out_dir.is_some() => {
            bail!("--counterexample is for one module; with --out-dir, each gets a temporary file")
        }
        _ => request.verification.check_counterexample_path(named_paths().chain(&request.host_report))?,
    }
    let reports = Mutex::new(Vec::new());
    let optimize = |input: &Input| {
        let optimized = request.optimize(input)?;
        reports.lock().expect("pushing does not panic").push((input.name.clone(), optimized.outcome.host.clone()));
        Ok(optimized)
    };
    let convert = |input: &Input| optimize(input).map(|optimized| optimized.words);
    let write_report = || {
        let reports = std::mem::take(&mut *reports.lock().expect("pushing does not panic"));
        let path = request.host_report.as_ref().filter(|_| !reports.is_empty());
        path.map_or(Ok(()), |path| host_report::write(path, reports))
    };
    match (&request.output, &request.out_dir, &request.inputs[..]) {
        (_, None, _) if request.pipeline => bail!("--pipeline needs --out-dir"),
        _ if request.pipeline && (request.verify || request.jobs.is_some()) => {
            bail!("--pipeline cannot be combined with --verify or --jobs")
        }
        (Some(_), Some(_), _) => bail!("specify either -o or --out-dir"),
        (None, None, _) => bail!("name the output with -o FILE, or -o - for standard output; see --help"),
        (None, Some(_), inputs) if inputs.is_empty() || inputs.iter().any(|input| paths::is_standard_stream(input)) => {
            bail!("--out-dir needs files or directories as its inputs")
        }
        (None, Some(directory), inputs) if request.pipeline => {
            let outputs = pipeline::list_output_paths(inputs, directory, request.host_report.as_deref())?;
            let stages = pipeline::optimize_stages(inputs, &request.optimizer, &optimize)?;
            std::fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
            write_report()?;
            outputs.iter().zip(&stages).try_for_each(|(path, stage)| files::write_module(path, &stage.words))
        }
        (None, Some(directory), inputs) => {
            batch::run(inputs, directory, request.host_report.as_deref(), request.jobs, &convert).and(write_report())
        }

        (Some(_), None, [_, _, ..]) => bail!("-o takes one input; for several, use --out-dir"),
        (Some(_), None, [directory]) if directory.is_dir() => {
            bail!("{} is a directory; use --out-dir", directory.display())
        }
        (Some(output), None, input) => {
            let words = convert(&Input::read_or_stdin(input.first().map(PathBuf::as_path))?)?;
            // A rewritten module is unusable without its report, so the report is written first.
            write_report()?;
            files::write_module(output, &words)
        }
    }
}

impl Request {
    fn apply(&mut self, argument: &Argument) -> Result<()> {
        match argument.name {
            "" => self.inputs.push(argument.path()),
            "-o" => self.output = Some(argument.path()),
            "--out-dir" => self.out_dir = Some(argument.path()),
            "--host-report" => self.host_report = Some(argument.path()),
            "--jobs" => self.jobs = Some(argument.parse()?),
            "-Oconfig" => self.apply_config_file(&argument.path())?,
            "--pipeline" => self.pipeline = true,
            "--verify" => self.verify = true,
            _ if self.verification.apply(argument)? => {}
            "--summary" => self.summary = true,
            "--time-report" => self.time_report = true,
            "--print-all" => self.print_all = true,
            "--print-steps" => self.print_steps = true,
            name if argument.value.is_some() => self.optimizer.apply_flag(&format!("{name}={}", argument.text()?))?,
            name => self.optimizer.apply_flag(name)?,
        }
        Ok(())
    }

    /// Applies the flags in a file of `-Oconfig`. Such a file cannot choose what is read or written.
    fn apply_config_file(&mut self, path: &Path) -> Result<()> {
        let file = Input::read(path)?;
        self.configurations.push(path.to_owned());
        let text = file.decode_text()?;
        let mut apply_all = || {
            arguments::parse(&list_flags(), arguments::split_config_file(&text)?.into_iter())?.iter().try_for_each(
                |argument| match argument.name {
                    "" => bail!("{:?} is not a flag", argument.path()),
                    name @ ("-o" | "--out-dir" | "--host-report" | "--counterexample" | "-Oconfig") => {
                        bail!("{name} belongs on the command line")
                    }
                    _ => self.apply(argument),
                },
            )
        };
        apply_all().with_context(|| file.name.clone())
    }

    fn optimize(&self, input: &Input) -> Result<Optimized> {
        let words = input.load_module(self.optimizer.validator.env)?;
        let started = Instant::now();
        let (mut times, mut last) = (Vec::<(&str, Duration)>::new(), started);
        let mut observe = |stage: Stage| {
            add_time(&mut times, stage.name, last.elapsed());
            if let Some(words) = self.print_all.then(|| stage.words()).flatten() {
                let text = spirula::disassemble(&words, &DisassembleOptions::default());
                console::report(format_args!(
                    "; {} after {}\n{}",
                    input.name,
                    stage.name,
                    text.unwrap_or_else(|error| format!("; {error}"))
                ));
            }
            last = Instant::now();
        };
        let step_times = std::cell::RefCell::new(Vec::new());
        let observe_step = |step: &spirula::StepReport| {
            add_time(&mut step_times.borrow_mut(), step.name, step.duration);
            if self.print_steps {
                console::report(format_args!("; {} after step {}\n{}", input.name, step.name, step.format_function()));
            }
        };
        let observe_step = (self.time_report || self.print_steps).then_some(&observe_step as &spirula::StepObserver);
        let optimized =
            input.locate_error(self.optimizer.run_with_step_observer(&words, &mut observe, observe_step))?;
        for conflict in &optimized.outcome.host.conflicts {
            console::report(format_args!("warning: {}: {conflict}", input.name));
        }
        if let Some(live) = &optimized.outcome.live_inputs {
            console::report(format_args!("{}: live inputs: {live}", input.name));
        }
        if self.verify {
            self.verify_result(input, &words, &optimized)?;
        }
        let total: Duration = times.iter().map(|(_, time)| *time).sum();
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        if self.time_report {
            times.push(("total", total));
            let rows = times.iter().map(|&(name, time)| format!("\n  {name:32}{:10.3} ms", milliseconds(time)));
            let format_step = |(name, time)| format!("\n    step {name:25}{:10.3} ms", milliseconds(time));
            let rows = rows.chain(step_times.take().into_iter().map(format_step));
            console::report(format_args!("{}:{}", input.name, rows.collect::<String>()));
        }
        if self.summary {
            let (before, after) = (&words, &optimized.words);
            let (size, time) = (batch::format_size_change(4 * before.len(), 4 * after.len()), milliseconds(total));
            let (before, after) = (count_function_instructions(before), count_function_instructions(after));
            console::report(format_args!(
                "{}: {size}, {before} -> {after} instructions in functions, {time:.1} ms",
                input.name
            ));
        }
        Ok(optimized)
    }

    /// Fails if the result behaves differently. An inconclusive verdict is a warning.
    fn verify_result(&self, input: &Input, words: &[u32], optimized: &Optimized) -> Result<()> {
        let verification = input.locate_error(self.optimizer.verify(words, optimized, &self.verification.options))?;
        match &verification.verdict {
            Verdict::Same => console::report(format_args!("{}: {verification}", input.name)),
            Verdict::Inconclusive(reason) => {
                console::report(format_args!("warning: {}: not verified: {reason}", input.name))
            }
            Verdict::Different(difference) => {
                let cause = difference.stage.map_or("the passes".into(), |stage| format!("the stage `{stage}`"));
                let details = self.verification.describe(difference);
                bail!("{}: {cause} changed the behaviour, so there is no output: {details}", input.name)
            }
        }
        Ok(())
    }
}

/// The number of instructions from the first function on.
fn count_function_instructions(words: &[u32]) -> usize {
    let instructions = spirula::text::Parser::new(words).into_iter().flatten().flatten();
    instructions.skip_while(|instruction| instruction.op != spirula::grammar::Op::Function).count()
}

/// Adds `duration` to the row called `name`, or appends that row.
fn add_time(rows: &mut Vec<(&'static str, Duration)>, name: &'static str, duration: Duration) {
    match rows.iter_mut().find(|row| row.0 == name) {
        Some((_, total)) => *total += duration,
        None => rows.push((name, duration)),
    }
}
