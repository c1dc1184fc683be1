//! `spirula links`: creates links to this executable that have the names of the Khronos tools.

use super::{COMMANDS, Command};
use crate::arguments::Argument;
use crate::io::console;
use anyhow::{Context, Result, bail};
use spirula::FlagSpec;
use std::path::Path;
use std::{fs, io};

pub const COMMAND: Command = Command {
    name: "links",
    tool: None,
    summary: "Make spirv-opt, spirv-val and the other tools' names in a directory, as links to this program",
    usage: "[--force] DIRECTORY\n\nPut the directory first on PATH, and whatever calls those tools calls Spirula.",
    flags: || vec![FlagSpec::switch("--force", "Replace other files of those names")],
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut directory, mut force) = (None, false);
    for argument in arguments {
        match argument.name {
            "--force" => force = true,
            _ => argument.store_only_input(&mut directory)?,
        }
    }
    let directory = directory
        .filter(|directory| !directory.as_os_str().is_empty())
        .context("name the directory to put the links in")?;
    let program = std::env::current_exe().and_then(fs::canonicalize).context("cannot find this program's file")?;
    let links: Vec<_> = (COMMANDS.iter().filter_map(|command| command.tool.as_ref()))
        .map(|tool| directory.join(tool.name).with_extension(std::env::consts::EXE_EXTENSION))
        .filter(|link| !is_link_current(link, &program))
        .collect();
    if !force && let Some(link) = links.iter().find(|link| link.symlink_metadata().is_ok()) {
        bail!("{} exists already; --force replaces it", link.display());
    }
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
    for link in links {
        if link.symlink_metadata().is_ok() {
            fs::remove_file(&link).with_context(|| format!("cannot replace {}", link.display()))?;
        }
        create_link(&program, &link).with_context(|| format!("cannot create {}", link.display()))?;
        console::report(format_args!("made {}", link.display()));
    }
    Ok(())
}

/// Whether `link` leads to `program`, or on Windows has the same contents.
fn is_link_current(link: &Path, program: &Path) -> bool {
    let is_copy = || fs::read(link).is_ok_and(|contents| fs::read(program).is_ok_and(|expected| contents == expected));
    fs::canonicalize(link).is_ok_and(|target| target == program) || cfg!(windows) && is_copy()
}

#[cfg(unix)]
fn create_link(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

/// A symbolic link needs a privilege, and a hard link the same volume. Wine reports success without creating the first.
#[cfg(windows)]
fn create_link(program: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(program, link)
        .and_then(|()| link.metadata().map(drop))
        .or_else(|_| fs::hard_link(program, link))
        .or_else(|_| fs::copy(program, link).map(drop))
}
