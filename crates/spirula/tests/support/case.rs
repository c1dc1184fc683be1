//! Parses the case files under `tests/cases`. A case is an assembly file that starts with these lines:
//!
//! ```text
//! ; about: one sentence
//! ; env: the target environment
//! ; flags: flags of `spirula opt`, quoted as in a shell
//! ; expect: ok | error
//! ; has: a regular expression that the output's disassembly, with raw ids, must match (any number)
//! ; lacks: one that it must not match (any number)
//! ; build: flags of `spirula as` (optional)
//! ; before: the words of the buffer at set 0, binding 0 (optional)
//! ; after: those words once the output has run as one workgroup
//! ; max-bytes: the largest size of the output (optional)
//!
//! ; message: text that standard error must contain (any number; at least one with `expect: error`)
//! ```
//!
//! The header ends at the first blank line, and holds for any optimizer with the command line of `spirv-opt`. The
//! `message` lines are specific to Spirula, so they follow that blank line.
//!
//! If a file with the same stem and the extension `snap` exists, it is a snapshot of the output's disassembly.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::{Regex, RegexBuilder};

pub const CASE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

const SINGLE_KEYS: [&str; 8] = ["about", "env", "flags", "expect", "build", "before", "after", "max-bytes"];
const REPEATABLE_KEYS: [&str; 2] = ["has", "lacks"];

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Case {
    pub source: String,
    pub env: String,
    pub flags: Vec<String>,
    pub assembler_flags: Vec<String>,
    pub expects_error: bool,
    pub messages: Vec<String>,
    pub required_patterns: Vec<Regex>,
    pub forbidden_patterns: Vec<Regex>,
    /// The buffer's words before and after execution.
    pub execution: Option<(Vec<u32>, Vec<u32>)>,
    pub max_bytes: Option<usize>,
    pub snapshot_path: Option<PathBuf>,
}

/// The paths of all cases, relative to [`CASE_DIRECTORY`], sorted.
pub fn list_cases() -> Vec<PathBuf> {
    let pattern = format!("{}/**/*.spvasm", glob::Pattern::escape(CASE_DIRECTORY));
    glob::glob(&pattern).unwrap().map(|path| path.unwrap().strip_prefix(CASE_DIRECTORY).unwrap().to_owned()).collect()
}

impl Case {
    /// Reads the case at `path`, which is relative to [`CASE_DIRECTORY`].
    pub fn read(path: impl AsRef<Path>) -> Result<Case> {
        let path = Path::new(CASE_DIRECTORY).join(path);
        Case::parse(&fs::read_to_string(&path)?, Some(path.with_extension("snap")).filter(|path| path.exists()))
    }

    pub fn parse(source: &str, snapshot_path: Option<PathBuf>) -> Result<Case> {
        let fields = parse_header(source)?;
        let get_all = |key: &'static str| fields.iter().filter(move |field| field.0 == key).map(|field| field.1);
        let get = |key| get_all(key).next();
        let require = |key| get(key).ok_or_else(|| format!("the header has no `{key}` line"));
        let split_flags = |flags| shlex::split(flags).ok_or_else(|| format!("unbalanced quotes in `{flags}`"));
        let compile = |pattern| Ok(RegexBuilder::new(pattern).backtrack_limit(usize::MAX).build()?);
        let messages = source.lines().filter_map(|line| line.strip_prefix("; message:"));

        require("about")?;
        let case = Case {
            source: source.to_owned(),
            env: require("env")?.to_owned(),
            flags: split_flags(require("flags")?)?,
            assembler_flags: split_flags(get("build").unwrap_or_default())?,
            expects_error: match require("expect")? {
                "ok" => false,
                "error" => true,
                other => return Err(format!("`expect` must be `ok` or `error`, not `{other}`").into()),
            },
            messages: messages.map(|message| message.trim().to_owned()).filter(|text| !text.is_empty()).collect(),
            required_patterns: get_all("has").map(compile).collect::<Result<_>>()?,
            forbidden_patterns: get_all("lacks").map(compile).collect::<Result<_>>()?,
            execution: match (get("before"), get("after")) {
                (None, None) => None,
                _ => Some((parse_words(require("before")?)?, parse_words(require("after")?)?)),
            },
            max_bytes: get("max-bytes").map(str::parse).transpose()?,
            snapshot_path,
        };
        match (case.expects_error, case.checks_output()) {
            (true, true) => Err("a case with `expect: error` has no output to check".into()),
            (true, false) if case.messages.is_empty() => Err("`expect: error` requires a `message` line".into()),
            (false, false) => Err("the case checks nothing: add `has`, `lacks`, `after` or a snapshot".into()),
            _ => Ok(case),
        }
    }

    fn checks_output(&self) -> bool {
        !self.required_patterns.is_empty()
            || !self.forbidden_patterns.is_empty()
            || self.execution.is_some()
            || self.max_bytes.is_some()
            || self.snapshot_path.is_some()
    }
}

/// The keys and values of the leading comment lines.
fn parse_header(source: &str) -> Result<Vec<(&str, &str)>> {
    let mut fields: Vec<(&str, &str)> = Vec::new();
    for line in source.lines().map_while(|line| line.strip_prefix(';')) {
        let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
        let error = match key {
            "message" => "must follow the blank line after the header",
            _ if !SINGLE_KEYS.contains(&key) && !REPEATABLE_KEYS.contains(&key) => "is not a header key",
            _ if SINGLE_KEYS.contains(&key) && fields.iter().any(|field| field.0 == key) => "is repeated",
            _ if value.is_empty() => "has no value",
            _ => {
                fields.push((key, value));
                continue;
            }
        };
        return Err(format!("`{key}` {error}").into());
    }
    Ok(fields)
}

fn parse_words(text: &str) -> Result<Vec<u32>> {
    let parse_word = |word| Ok(spirula::exec::parse_scalar(spirula::exec::Kind::Int(32), word)? as u32);
    text.split_whitespace().map(parse_word).collect()
}
