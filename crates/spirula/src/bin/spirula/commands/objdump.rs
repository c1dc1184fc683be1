//! `spirula objdump`, which replaces `spirv-objdump`.

use super::{Command, Tool};
use crate::arguments::Argument;
use crate::io::files::{self, Input};
use crate::io::{console, paths};
use anyhow::{Context, Result, bail};
use spirula::reflect::{self, SourceFile};
use spirula::{FlagSpec, TargetEnv};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const COMMAND: Command = Command {
    name: "objdump",
    tool: Some(Tool { name: "spirv-objdump", malformed_status: 1 }),
    summary: "Extract the source files, entry point names or compiler command from a module",
    usage: "[OPTIONS] [INPUT]\n\nAt least one of --source, --entrypoint and --compiler-cmd is required.",
    flags: || {
        vec![
            FlagSpec::switch("--source", "Extract the source files that the debug information embeds"),
            FlagSpec::switch("--entrypoint", "Print the name of each entry point"),
            FlagSpec::switch("--compiler-cmd", "Print the command line or the steps that the compiler recorded"),
            FlagSpec::switch("--list", "With --source, print only the files' names"),
            FlagSpec::with_value(
                "--outdir",
                "DIRECTORY",
                "With --source, write the files here [default: -, standard output]",
            ),
            FlagSpec::switch("--force", "With --outdir, replace existing files"),
            FlagSpec::switch("-f", "The same as --force"),
        ]
    },
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut output_directory, mut switches) = (None, None, Vec::new());
    for argument in arguments {
        match argument.name {
            "--outdir" => output_directory = Some(argument.path()).filter(|path| !paths::is_standard_stream(path)),
            "-f" => switches.push("--force"),
            name if name.starts_with('-') => switches.push(name),
            _ => argument.store_only_input(&mut input)?,
        }
    }
    let [source, entry_points, command, list, force] =
        ["--source", "--entrypoint", "--compiler-cmd", "--list", "--force"].map(|name| switches.contains(&name));
    if !(source || entry_points || command) {
        bail!("specify --source, --entrypoint or --compiler-cmd");
    }
    if (list || output_directory.is_some()) && !source || list && output_directory.is_some() {
        bail!("--list and --outdir each require --source, and exclude each other");
    }
    let input = Input::read_or_stdin(input.as_deref())?;
    let words = input.load_module(TargetEnv::default())?;
    let mut lines = Vec::new();
    if entry_points {
        lines.extend(input.locate_error(spirula::reflect(&words))?.entry_points.into_iter().map(|entry| entry.name));
    }
    if command {
        lines.extend(input.locate_error(reflect::extract_compiler_commands(&words))?);
    }
    if source {
        let mut sources = input.locate_error(reflect::extract_source_files(&words))?;
        if sources.is_empty() {
            console::report(format_args!(
                "warning: {}: the module names no source file; compile it with -g",
                input.name
            ));
        }
        sources.retain(|file| list || !file.text.is_empty());
        match &output_directory {
            Some(directory) => lines.extend(export_files(directory, &sources, force)?),
            None if list => lines.extend(sources.into_iter().map(|file| file.name)),
            None => lines.extend(sources.into_iter().map(|file| format!("{}:\n{}\n", file.name, file.text))),
        }
    }
    let is_terminal = console::may_be_terminal(Path::new("-"));
    let format_line = |line: String| if is_terminal { console::escape_message(&line) } else { line + "\n" };
    console::print(lines.into_iter().map(format_line).collect::<String>())
}

/// Writes each file below `directory`, and returns one line of output per file. Nothing is written if any path is taken.
fn export_files(directory: &Path, sources: &[SourceFile], force: bool) -> Result<Vec<String>> {
    let (mut texts, mut canonical_paths) = (BTreeMap::new(), paths::CanonicalPaths::default());
    for (index, file) in sources.iter().enumerate() {
        let path = directory.join(make_relative_path(&file.name).unwrap_or_else(|| format!("unnamed-{index}").into()));
        if !force && path.symlink_metadata().is_ok() {
            bail!("{} exists already; --force replaces it", path.display());
        }
        if texts.entry(canonical_paths.canonicalize(&path)).or_insert((path.clone(), &file.text)).1 != &file.text {
            bail!("two source files with different text would both be written to {}", path.display());
        }
    }
    let write_file = |(path, text): (PathBuf, &String)| {
        let parent = path.parent().unwrap_or(directory);
        std::fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
        files::write(&path, text.as_bytes())?;
        Ok(format!("Exporting {path:?}"))
    };
    texts.into_values().map(write_file).collect()
}

/// The recorded `name` without its root, drive and `..` components, so that it stays inside the output directory.
fn make_relative_path(name: &str) -> Option<PathBuf> {
    let components = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..") && !part.contains(':'));
    Some(components.map(paths::make_valid_file_name).collect::<PathBuf>()).filter(|path| !path.as_os_str().is_empty())
}
