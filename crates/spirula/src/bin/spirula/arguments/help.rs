//! Formats a flag table as `--help` text, and suggests a name for a misspelled one.

use spirula::{FlagSpec, FlagValue};

/// The suffix of the error about the unknown name `typed`: the most similar of `known`, or a reference to `--help`.
pub fn format_suggestion<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let typed: String = typed.chars().take(100).collect();
    let similarity = |name: &str| {
        let (typed, name) = (typed.trim_start_matches('-'), name.trim_start_matches('-'));
        strsim::normalized_damerau_levenshtein(typed, name)
            + if name.starts_with(typed) || typed.starts_with(name) { 0.3 } else { 0.0 }
    };
    match known.map(|name| (similarity(name), name)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.45.., name)) => format!("; did you mean {name}?"),
        _ => "; see --help".to_owned(),
    }
}

/// The list of options in `--help`.
pub fn format_help(flags: &[FlagSpec]) -> String {
    const COLUMN: usize = 32;
    let format_row = |flag: &FlagSpec| {
        let usage = match flag.value {
            FlagValue::None => format!("  {}", flag.name),
            FlagValue::Required(value) => format!("  {} {value}", flag.name),
            FlagValue::Optional(value) => format!("  {}[={value}]", flag.name),
        };
        match usage.len() + 2 > COLUMN {
            true => format!("{usage}\n{:COLUMN$}{}\n", "", flag.help),
            false => format!("{usage:COLUMN$}{}\n", flag.help),
        }
    };
    format!("Options:\n{}", flags.iter().map(format_row).collect::<String>())
}
