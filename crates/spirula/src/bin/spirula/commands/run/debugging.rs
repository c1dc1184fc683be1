//! The debugging output of `spirula run`: hazards, traces and coverage.

use crate::commands::Status;
use crate::io::console::{self, escape_message};
use crate::io::files;
use anyhow::{Result, ensure};
use spirula::exec::{Options, TraceEntry};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

/// The flags that ask for output besides the results.
#[derive(Default)]
pub struct Outputs {
    pub png: Option<PathBuf>,
    pub coverage: Option<PathBuf>,
    /// Whether `--check` was given, and not only implied by another flag.
    pub fails_on_hazards: bool,
}

fn format_line(entry: &TraceEntry) -> String {
    let line = entry.line.as_ref().map(|(file, line)| format!("{}:{line}", file.escape_debug()));
    line.unwrap_or_else(|| format!("{} shader, no source line", entry.stage.name()))
}

impl Outputs {
    /// Prints `trace` and saves `line_counts`, in which an empty file name stands for `script`.
    pub fn write(
        &self,
        options: &Options,
        trace: &[TraceEntry],
        line_counts: &BTreeMap<(String, u32), u64>,
        script: &str,
    ) -> Result<()> {
        if let Some([x, y, z]) = options.trace {
            ensure!(!trace.is_empty(), "--trace {x},{y},{z}: no invocation with that id computed a value");
            let mut text = String::new();
            for entries in trace.chunk_by(|a, b| (a.stage, &a.line) == (b.stage, &b.line)) {
                text += &escape_message(&format_line(&entries[0]));
                text.extend(
                    entries.iter().map(|entry| escape_message(&format!("  {} = {}", entry.target, entry.value))),
                );
            }
            let first_nan = trace.iter().find(|entry| entry.has_nan);
            text.extend(
                first_nan.map(|entry| {
                    escape_message(&format!("the first NaN is {} ({})", entry.target, format_line(entry)))
                }),
            );
            console::print(text)?;
        }
        let Some(path) = &self.coverage else { return Ok(()) };
        ensure!(!line_counts.is_empty(), "--coverage needs a shader with source lines; compile it with -g");
        let mut text = String::new();
        for lines in Vec::from_iter(line_counts).chunk_by(|a, b| a.0.0 == b.0.0) {
            let file = if lines[0].0.0.is_empty() { script } else { &lines[0].0.0 };
            text += &format!("SF:{}\n", file.replace(char::is_control, " "));
            text.extend(lines.iter().map(|((_, line), count)| format!("DA:{line},{count}\n")));
            text +=
                &format!("LF:{}\nLH:{}\nend_of_record\n", lines.len(), lines.iter().filter(|line| *line.1 > 0).count());
        }
        files::write(path, text.as_bytes())
    }

    /// Reports each of `hazards` in the input `name`, and fails if there is one and `--check` was given.
    pub fn report_hazards(&self, name: &str, hazards: &[impl Display]) -> Result<()> {
        let severity = if self.fails_on_hazards { "error" } else { "warning" };
        hazards.iter().for_each(|hazard| console::report(format_args!("{severity}: {name}: {hazard}")));
        if self.fails_on_hazards && !hazards.is_empty() { Err(Status(1).into()) } else { Ok(()) }
    }
}
