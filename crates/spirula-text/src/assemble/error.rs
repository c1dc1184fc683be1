//! An assembly error with its place in the text, shown as the line and a caret.

use std::fmt;

/// A long line is shown from this many characters before the caret to as many after it.
const CONTEXT: usize = 80;

/// Where and why a text does not assemble.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct AssembleError {
    /// What is wrong, in one line.
    pub message: String,
    /// The line, from one.
    pub line: usize,
    /// The character within the line, from one.
    pub column: usize,
    /// The offset in bytes from the start of the text.
    pub offset: usize,
    /// The line and, under it, carets that mark the fault.
    pub excerpt: String,
}

impl AssembleError {
    pub(super) fn new(text: &[u8], offset: usize, len: usize, message: String) -> Self {
        let (before, after) = text.split_at(offset);
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let before = shown(before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
        let after = after.split(|&byte| matches!(byte, b'\n' | b'\r')).next().unwrap_or_default();
        let carets = "^".repeat(shown(&after[..len.min(after.len())]).len().clamp(1, CONTEXT));
        let column = before.len() + 1;
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        // Tabs are repeated under the line, so the carets align at any tab width.
        let blank: String = before.iter().map(|&character| if character == '\t' { '\t' } else { ' ' }).collect();
        let source: String = before.iter().copied().chain(shown(after).into_iter().take(CONTEXT)).collect();
        let gutter = " ".repeat(line.to_string().len());
        let excerpt = format!("{line} | {source}\n{gutter} | {blank}{carets}");
        Self { message, line, column, offset, excerpt }
    }
}

/// The characters of `bytes`, with those that could steer a terminal replaced.
fn shown(bytes: &[u8]) -> Vec<char> {
    let visible = |character: char| if character.is_control() && character != '\t' { '\u{fffd}' } else { character };
    String::from_utf8_lossy(bytes).chars().map(visible).collect()
}

impl fmt::Display for AssembleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}\n{}", self.line, self.column, self.message, self.excerpt)
    }
}
