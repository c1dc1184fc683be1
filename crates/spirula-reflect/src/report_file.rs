//! The JSON file of `--host-report`, format 1. Every later release must read it.

use serde::{Deserialize, Serialize};

use crate::{BindingChange, HostReport, HostRequirement};

/// The host reports of several modules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostReportFile {
    /// One entry per input module.
    pub modules: Vec<ModuleReport>,
}

/// The binding changes of one module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModuleReport {
    /// The path of the input module, as the user specified it.
    #[serde(default)]
    pub input: String,
    /// The changes, sorted by the input's set and binding.
    pub changes: Vec<BindingChange>,
    /// Everything else that the application must do. The key is omitted if there is nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<HostRequirement>,
}

impl HostReportFile {
    /// Collects pairs of an input path and its report, sorted by path.
    pub fn new(reports: impl IntoIterator<Item = (String, HostReport)>) -> Self {
        let mut modules: Vec<_> = reports
            .into_iter()
            .map(|(input, report)| ModuleReport { input, changes: report.changes, requirements: report.requirements })
            .collect();
        modules.sort_by(|left, right| left.input.cmp(&right.input));
        Self { modules }
    }

    /// Parses the contents of a file. Unknown keys are ignored.
    pub fn from_json(json: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice(json)
    }

    /// Formats the contents of a file, with a final newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a host report has only string keys") + "\n"
    }

    /// Returns the only report, or else the first whose input path satisfies `is_input`.
    pub fn find_report(&self, is_input: impl Fn(&str) -> bool) -> Option<HostReport> {
        let module = self.modules.iter().find(|module| self.modules.len() == 1 || is_input(&module.input))?;
        Some(HostReport {
            changes: module.changes.clone(),
            requirements: module.requirements.clone(),
            ..HostReport::default()
        })
    }
}
