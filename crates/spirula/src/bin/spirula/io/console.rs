//! Standard output and standard error.

use super::paths::is_standard_stream;
use anyhow::{Context, Result};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

static PIPE_HAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Writes to standard output.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let result = stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush());
    ignore_broken_pipe(result).context("cannot write to standard output")
}

/// Treats `BrokenPipe` as success, so that the command still writes its other outputs and sets its exit status.
pub fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => PIPE_HAS_CLOSED.store(true, Ordering::Relaxed),
        other => other?,
    }
    Ok(())
}

/// Buffers text of any length for standard output.
pub struct Printer {
    pending: String,
    result: Result<()>,
}

impl Printer {
    pub fn new() -> Self {
        Printer { pending: String::new(), result: Ok(()) }
    }

    /// Appends the result of `format_text`, which is not called after a write error or a closed pipe.
    pub fn add(&mut self, format_text: impl FnOnce() -> String) {
        if self.result.is_ok() && !PIPE_HAS_CLOSED.load(Ordering::Relaxed) {
            self.pending += &format_text();
            if self.pending.len() >= 1 << 16 {
                self.result = print(std::mem::take(&mut self.pending));
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        self.result.and_then(|()| print(self.pending))
    }
}

/// Whether what is written to `path` may appear on a terminal.
pub fn may_be_terminal(path: &Path) -> bool {
    #[cfg(unix)]
    if !is_standard_stream(path) {
        return path
            .metadata()
            .is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type()));
    }
    is_standard_stream(path) && io::stdout().is_terminal()
}

/// Returns `message` with control characters escaped and one final newline.
pub fn escape_message(message: &str) -> String {
    let mut lines = String::new();
    for character in message.trim_end_matches('\n').chars() {
        match character {
            '\n' | '\t' => lines.push(character),
            _ if character.is_control() => lines.extend(character.escape_debug()),
            _ => lines.push(character),
        }
    }
    lines + "\n"
}

/// Writes a line to standard error, escaped by [`escape_message`].
pub fn report(message: impl std::fmt::Display) {
    // A failure to write to standard error cannot be reported.
    let _ = io::stderr().write_all(escape_message(&message.to_string()).as_bytes());
}

/// Whether output to a terminal should be coloured, which the `NO_COLOR` convention turns off.
/// On Windows this also enables the console's ANSI escapes, which `--color` needs too.
pub fn allows_color() -> bool {
    #[cfg(windows)]
    if !super::windows::enable_ansi_escapes() {
        return false;
    }
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Quotes `path` for the platform's shells, in a command that the user may copy.
pub fn quote_path(path: &Path) -> String {
    let path = path.to_string_lossy();
    let is_plain = path.chars().all(|character| character.is_alphanumeric() || r"\/:._-".contains(character));
    match (cfg!(windows), is_plain) {
        (true, true) => path.into_owned(),
        // cmd.exe has no single quotes, and a Windows path cannot contain a double quote.
        (true, false) => format!("\"{path}\""),
        (false, _) => shlex::try_quote(&path).unwrap_or_default().into_owned(),
    }
}
