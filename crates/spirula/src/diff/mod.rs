//! Compares two modules by structure, so that renumbering shows no difference, and formats a unified diff.

mod lines;
mod matching;

use crate::error::Error;
use crate::optimizer::catch_panic;
use lines::{Line, Listing};
use matching::{IdentityDecorations, Matching, Side};
use spirula_ir::Module;
use spirula_text::{DisassembleOptions, HEADER_WORDS, Printer};
use std::fmt::Write;

/// The column of the opcode in indented disassembly.
const OPCODE_COLUMN: usize = 15;

/// What [`diff`] matches by, and what it prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiffOptions {
    /// How many common lines surround each change. `None` prints the whole module, without hunk headers.
    pub context_lines: Option<usize>,
    /// Colour the removed and added lines with ANSI escapes.
    pub color: bool,
    /// Align the opcodes in a column.
    pub indent: bool,
    /// Compare the header: the version, the generator and the id bound.
    pub header: bool,
    /// End with the destination id of each source id.
    pub id_map: bool,
    /// Match a variable whose type changed by its set and binding.
    pub match_by_binding: bool,
    /// Match a variable whose type changed by its location.
    pub match_by_location: bool,
}

impl Default for DiffOptions {
    fn default() -> Self {
        Self {
            context_lines: Some(3),
            color: false,
            indent: true,
            header: true,
            id_map: false,
            match_by_binding: true,
            match_by_location: true,
        }
    }
}

/// The result of [`diff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleDiff {
    /// The unified diff, in the source's ids. Control characters in strings are escaped.
    pub text: String,
    /// The number of lines that were removed or added.
    pub changed_line_count: usize,
}

/// Compares two modules of either byte order. They need not be valid.
///
/// ```
/// use spirula::{Optimizer, TargetEnv};
///
/// let shader = spirula::load(include_bytes!("../../tests/files/answer.spvasm"), TargetEnv::default())?;
/// let renumbered = Optimizer::from_flags(["--canonicalize-ids"])?.run(&shader)?;
/// assert_eq!(spirula::diff(&shader, &renumbered, &Default::default())?.changed_line_count, 0);
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn diff(source_words: &[u32], destination_words: &[u32], options: &DiffOptions) -> Result<ModuleDiff, Error> {
    catch_panic(|| compare_modules(source_words, destination_words, options))
}

fn compare_modules(
    source_words: &[u32],
    destination_words: &[u32],
    options: &DiffOptions,
) -> Result<ModuleDiff, Error> {
    let (source, destination) = (Side::new(Module::read(source_words)?), Side::new(Module::read(destination_words)?));
    let decorations =
        IdentityDecorations { uses_binding: options.match_by_binding, uses_location: options.match_by_location };
    let matching = Matching::new(&source, &destination, decorations);
    let listings = [&Listing::new(source_words), &lines::renumber_destination(&source, &destination, &matching)?];
    let lines = lines::collect_lines([&source, &destination], listings, &matching);

    let mut rows = if options.header { compare_headers(listings)? } else { Vec::new() };
    rows.extend(lines.into_iter().map(Row::Instruction));
    let changed_line_count = rows.iter().filter(|row| row.get_sign() != ' ').count();
    let mut text = String::new();
    let hunks = find_hunks(&rows, options.context_lines);
    if !hunks.is_empty() {
        write_hunks(&mut text, &rows, &hunks, listings, options);
    }
    if options.id_map {
        write_id_map(&mut text, &source.module, &destination.module, &matching);
    }
    Ok(ModuleDiff { text, changed_line_count })
}

enum Row {
    Header(char, String),
    Instruction(Line),
}

impl Row {
    fn get_sign(&self) -> char {
        match *self {
            Row::Header(sign, _) => sign,
            Row::Instruction(Line::Common(_)) => ' ',
            Row::Instruction(Line::Removed(_)) => '-',
            Row::Instruction(Line::Added(_)) => '+',
        }
    }
}

fn compare_headers(listings: [&Listing; 2]) -> Result<Vec<Row>, Error> {
    let [before, after] = listings
        .map(|listing| spirula_text::disassemble(&listing.words[..HEADER_WORDS], &DisassembleOptions::default()));
    let mut rows = Vec::new();
    for (before, after) in before?.lines().zip(after?.lines()) {
        if before == after {
            rows.push(Row::Header(' ', before.into()));
        } else {
            rows.extend([Row::Header('-', before.into()), Row::Header('+', after.into())]);
        }
    }
    Ok(rows)
}

/// The ranges of rows to print: each change with `context_lines` around it, or everything.
fn find_hunks(rows: &[Row], context_lines: Option<usize>) -> Vec<std::ops::Range<usize>> {
    let Some(context) = context_lines else { return std::iter::once(0..rows.len()).collect() };
    let mut hunks: Vec<std::ops::Range<usize>> = Vec::new();
    for index in (0..rows.len()).filter(|&index| rows[index].get_sign() != ' ') {
        let (start, end) = (index.saturating_sub(context), rows.len().min((index + 1).saturating_add(context)));
        match hunks.last_mut() {
            Some(last) if last.end >= start => last.end = end,
            _ => hunks.push(start..end),
        }
    }
    hunks
}

fn write_hunks(
    text: &mut String,
    rows: &[Row],
    hunks: &[std::ops::Range<usize>],
    listings: [&Listing; 2],
    options: &DiffOptions,
) {
    let printers = listings.map(|listing| Printer::with_numeric_ids(&listing.words));
    let get_colors = |code| if options.color { (code, "\x1b[0m") } else { ("", "") };
    let count_lines =
        |rows: &[Row]| ['+', '-'].map(|other_sign| rows.iter().filter(|row| row.get_sign() != other_sign).count());
    let (mut line_numbers, mut previous_start) = ([1, 1], 0);
    for hunk in hunks {
        let (skipped, lengths) = (count_lines(&rows[previous_start..hunk.start]), count_lines(&rows[hunk.clone()]));
        (line_numbers, previous_start) = ([0, 1].map(|side| line_numbers[side] + skipped[side]), hunk.start);
        if options.context_lines.is_some() {
            let (color, reset) = get_colors("\x1b[36m");
            _ = writeln!(
                text,
                "{color}@@ -{},{} +{},{} @@{reset}",
                line_numbers[0], lengths[0], line_numbers[1], lengths[1]
            );
        }
        for row in &rows[hunk.clone()] {
            let line = match *row {
                Row::Header(_, ref line) => line.clone(),
                Row::Instruction(Line::Common(index) | Line::Removed(index)) => {
                    printers[0].instruction(listings[0].get_instruction(index))
                }
                Row::Instruction(Line::Added(index)) => printers[1].instruction(listings[1].get_instruction(index)),
            };
            // A line break in a string would start a line without a sign.
            let line = line.replace('\n', "\\n");
            let is_indented = options.indent && matches!(row, Row::Instruction(_));
            let indent = if is_indented { OPCODE_COLUMN.saturating_sub(line.find("Op").unwrap_or(0)) } else { 0 };
            let (color, reset) = match row.get_sign() {
                '-' => get_colors("\x1b[31m"),
                '+' => get_colors("\x1b[32m"),
                _ => ("", ""),
            };
            _ = writeln!(text, "{color}{}{:indent$}{line}{reset}", row.get_sign(), "");
        }
    }
}

fn write_id_map(text: &mut String, source: &Module, destination: &Module, matching: &Matching) {
    let results = source.source_order().iter().filter(|&&id| source.has_result(id));
    let get_row =
        |&id| Some((source.source_id(id)?, destination.source_id(matching.destinations[id].some()?)?, source.op(id)));
    let mut rows: Vec<_> = results.filter_map(get_row).collect();
    rows.sort_unstable();
    text.push_str(" Src ->  Dst\n");
    for (source_id, destination_id, op) in rows {
        _ = writeln!(text, "{source_id:4} -> {destination_id:4} [{}]", op.to_string().trim_start_matches("Op"));
    }
}
