//! `spirula run`: runs an AmberScript, or one shader with resources from flags.

mod debugging;
mod members;
pub mod standalone;

use super::{Command, Status};
use crate::arguments::Argument;
use crate::io::console::escape_message;
use crate::io::files::Input;
use crate::io::{console, glslang, paths, picture};
use anyhow::{Context, Result, bail};
use debugging::Outputs;
use spirula::FlagSpec;
use spirula::exec::{Isa, Limits, Options};
use std::path::Path;

pub const COMMAND: Command = Command {
    name: "run",
    tool: None,
    summary: "Run an AmberScript or a shader on the CPU",
    usage: "[OPTIONS] SCRIPT.amber | SHADER\n\n\
            The exit status is 0 for a pass, 1 for a failure, and 3 for a feature that is not supported.\n\
            A shader's buffers are zeros unless given, and what it can write is printed by its own types.\n\
            BINDING is `2` or `0:2`. VALUES is a list such as `1,2.5,0x3`, or `@FILE` for raw bytes.",
    flags: || {
        let own = [
            FlagSpec::with_value("--png", "FILE", "Save the picture that was drawn, or the storage image"),
            FlagSpec::switch("--check", "Fail on races, undefined values and divergence hazards"),
            FlagSpec::with_value(
                "--trace",
                "X[,Y[,Z]]",
                "Print the values of this invocation, pixel or vertex, and its first NaN",
            ),
            FlagSpec::with_value("--coverage", "FILE", "Save how often each source line ran, as lcov"),
            FlagSpec::with_value("--threads", "N", "How many threads to use [default: one for each core]"),
            FlagSpec::with_value("--simd", "SET", "portable, avx2 or avx512 [default: the widest available]"),
        ];
        [standalone::FLAGS, &own, SHARED_FLAGS].concat()
    },
    run,
};

/// The flags that `verify` has too.
pub const SHARED_FLAGS: &[FlagSpec] = &[
    FlagSpec::with_value("--entry-point", "NAME", "Which entry point to run"),
    FlagSpec::with_value("--subgroup-size", "N", "A power of two from 4 to 128 [default: 32]"),
    FlagSpec::with_value("--max-steps", "N", "The most steps of one batch of invocations"),
    FlagSpec::with_value("--max-work", "N", "The most steps of a whole run or script [default: 274877906944]"),
    FlagSpec::with_value(
        "--max-memory",
        "BYTES",
        "The most memory for resources, and for each thread [default: 536870912]",
    ),
    FlagSpec::with_value("--max-instructions", "N", "The most scalar instructions after inlining [default: 4194304]"),
];

/// Applies one of [`SHARED_FLAGS`]. False for any other argument.
pub fn apply_shared_flag(argument: &Argument, options: &mut Options) -> Result<bool> {
    let Limits { steps, work, memory, instructions } = &mut options.limits;
    match argument.name {
        "--entry-point" => options.entry_point = Some(argument.text()?.into()),
        "--subgroup-size" => options.subgroup_size = argument.parse()?,
        "--max-steps" => *steps = argument.parse()?,
        "--max-work" => *work = argument.parse()?,
        "--max-memory" => *memory = argument.parse()?,
        "--max-instructions" => *instructions = argument.parse()?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut outputs, mut options, mut resources) =
        (None, Outputs::default(), Options::default(), Vec::new());
    for argument in arguments {
        match argument.name {
            _ if apply_shared_flag(&argument, &mut options)? => {}
            "" => argument.store_only_input(&mut input)?,
            "--png" => outputs.png = Some(argument.path()),
            "--check" => outputs.fails_on_hazards = true,
            "--trace" => options.trace = Some(standalone::parse_numbers(&[argument], "--trace", [0; 3])?),
            "--coverage" => (outputs.coverage, options.count_lines) = (Some(argument.path()), true),
            "--threads" => options.threads = argument.parse()?,
            "--simd" => {
                options.isa = match argument.text()? {
                    "portable" => Isa::Portable,
                    "avx2" => Isa::Avx2,
                    "avx512" => Isa::Avx512,
                    other => bail!("--simd takes portable, avx2 or avx512, not {other:?}"),
                };
                if !options.isa.is_available() {
                    console::report(format_args!(
                        "--simd {}: this processor lacks that instruction set",
                        argument.text()?
                    ));
                    return Err(Status(3).into());
                }
            }
            _ => resources.push(argument),
        }
    }
    let saved = standalone::list_saved_files(&resources)?;
    options.check = outputs.fails_on_hazards || options.count_lines || options.trace.is_some();
    let written =
        outputs.png.iter().chain(&outputs.coverage).chain(&saved).filter(|path| !paths::is_standard_stream(path));
    if let Some(output) =
        written.into_iter().find(|output| input.iter().any(|input| paths::is_same_file(input, output)))
    {
        bail!("{} is the input, so it cannot be an output", output.display());
    }
    let directory = input.as_deref().and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
    let input = Input::read_or_stdin(input.as_deref())?;
    let text = if spirula::is_binary(&input.bytes) { Default::default() } else { input.decode_text()? };
    let result = if text.trim_ascii_start().starts_with(b"#!amber")
        || input.name.ends_with(".amber")
        || spirula::amber::is_vkscript(&String::from_utf8_lossy(&text))
    {
        if let Some(argument) = resources.first() {
            bail!("{} is for a shader; a script brings its own resources", argument.name);
        }
        run_script(&input.name, &String::from_utf8_lossy(&text), &options, &outputs, &directory)
    } else {
        standalone::run(&input, &resources, options, &outputs)
    };
    result.map_err(|error| {
        let unsupported = error.is::<glslang::Missing>()
            || error.downcast_ref::<spirula::amber::Error>().is_some_and(|error| error.unsupported)
            || matches!(error.downcast_ref(), Some(spirula::exec::Error::Unsupported(_)));
        if !unsupported {
            return error;
        }
        console::report(format_args!("{error:#}"));
        Status(3).into()
    })
}

fn run_script(name: &str, text: &str, options: &Options, outputs: &Outputs, directory: &Path) -> Result<()> {
    let mut is_compiler_missing = false;
    let read_file = |path: &str, is_png: bool| {
        let path = directory.join(path);
        anyhow::ensure!(path.is_file(), "{} is not a file", path.display());
        if is_png {
            picture::read(&path).map(|(size, bytes)| (bytes, Some(size)))
        } else {
            Ok((Input::read(&path)?.bytes.to_vec(), None))
        }
    };
    let mut compile = |source: spirula::amber::Source<'_>| {
        glslang::compile(&source).map_err(|error| {
            is_compiler_missing = error.is::<glslang::Missing>();
            format!("{error:#}")
        })
    };
    let outcome = spirula::amber::run_with_files(text, options, &mut compile, &mut |path, is_png| {
        read_file(path, is_png).map_err(|error| format!("{error:#}"))
    });
    let outcome = outcome
        .map_err(|error| spirula::amber::Error { unsupported: error.unsupported || is_compiler_missing, ..error });
    let outcome = outcome.with_context(|| name.to_owned())?;
    console::print(outcome.messages.iter().map(|message| escape_message(message)).collect::<String>())?;
    let severity = if outputs.fails_on_hazards { "error" } else { "warning" };
    outcome.faults.iter().for_each(|fault| console::report(format_args!("{severity}: {name}: {fault}")));
    outcome.failures.iter().for_each(|failure| console::report(format_args!("error: {name}: {failure}")));
    outputs.write(options, &outcome.trace, &outcome.line_counts, name)?;
    if let Some(path) = &outputs.png {
        picture::write(path, &outcome.resources, &outcome.picture.context("the script made no picture")?)?;
    }
    outputs.report_hazards(name, &outcome.hazards)?;
    if !outcome.failures.is_empty() || outputs.fails_on_hazards && !outcome.faults.is_empty() {
        return Err(Status(1).into());
    }
    console::print(format!("passed: {} expectations met\n", outcome.expectations))
}
