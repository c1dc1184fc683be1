//! The JSON of `--host-report`: what the application must change in its descriptor sets.

use super::files::{self, Input};
use anyhow::{Context, Result};
use spirula::{HostReport, HostReportFile};
use std::path::Path;

/// Writes `reports`, each with the path of its input.
pub fn write(path: &Path, reports: Vec<(String, HostReport)>) -> Result<()> {
    files::write(path, HostReportFile::new(reports).to_json().as_bytes())
}

/// Reads the report on `input`, or else the only report in the file.
pub fn read(path: &Path, input: &str) -> Result<HostReport> {
    let file = Input::read(path)?;
    let reports = HostReportFile::from_json(&file.decode_text()?)
        .with_context(|| format!("{} is not a host report", file.name))?;
    let is_input = |name: &str| super::paths::is_same_file(name.as_ref(), input.as_ref());
    reports.find_report(is_input).with_context(|| format!("{} has no report on {input}", file.name))
}
