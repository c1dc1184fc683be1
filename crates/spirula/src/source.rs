//! Maps instructions to the lines of the shader's source, for messages.

use spirula_ir::{Id, Module};
use std::collections::BTreeMap;
use std::fmt;

/// A location in a shader's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourcePosition {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, or 0.
    pub column: u32,
    /// The text of the line, if the module embeds the source.
    pub text: Option<String>,
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", escape_control_characters(&self.file), self.line, self.column)?;
        self.text.iter().try_for_each(|text| write!(f, ": {}", escape_control_characters(text.trim())))
    }
}

/// The embedded lines of each source file, by the `OpString` that names it.
pub(crate) struct SourceLines(BTreeMap<Id, Vec<String>>);

impl SourceLines {
    pub fn new(module: &Module) -> SourceLines {
        let files = spirula_reflect::collect_source_files(module).into_iter();
        SourceLines(files.map(|file| (file.name_id, file.text.lines().map(truncate_excerpt).collect())).collect())
    }

    /// The source position of the instruction `id`, if the module records it.
    pub fn locate(&self, module: &Module, id: Id) -> Option<SourcePosition> {
        let location = module.source_line(id)?;
        let text = self.0.get(&location.file_id).and_then(|lines| lines.get((location.line as usize).wrapping_sub(1)));
        let file = truncate_excerpt(&location.file);
        Some(SourcePosition { file, line: location.line, column: location.column, text: text.cloned() })
    }
}

/// Escapes control characters but tabs. Quotes and the backslashes of a path stay as they are.
fn escape_control_characters(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\t' { c.escape_debug().to_string() } else { c.into() }).collect()
}

/// The maximum length in characters of an instruction or of a source line that a finding shows.
const MAX_EXCERPT_LENGTH: usize = 400;

pub(crate) fn truncate_excerpt(text: &str) -> String {
    text.char_indices()
        .nth(MAX_EXCERPT_LENGTH)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
