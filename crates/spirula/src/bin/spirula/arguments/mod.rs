//! Splits a command line by a table of flags, which also gives the help, the suggestions and the completions.
//!
//! The Khronos tools' syntax rules out the usual parsers: `-Os` and `-Oconfig=FILE` are single flags, and order and
//! repetition carry meaning. Values stay `OsString`s, so any path passes through.

mod config;
mod help;

use anyhow::{Context, Result, anyhow, bail};
pub use config::split_config_file;
pub use help::{format_help, format_suggestion};
use spirula::{FlagSpec, FlagValue};
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

pub const TARGET_ENV: FlagSpec = FlagSpec::with_value(
    "--target-env",
    "ENV",
    "The client API, such as vulkan1.3, spv1.5 or opencl2.2 [default: spv1.6]",
);

/// One flag with its value, or one positional argument.
pub struct Argument {
    /// The name of a flag from the table, or the empty string for a positional argument.
    pub name: &'static str,
    pub value: Option<OsString>,
}

impl Argument {
    pub fn path(&self) -> PathBuf {
        self.value.clone().unwrap_or_default().into()
    }

    pub fn text(&self) -> Result<&str> {
        let value = self.value.as_deref().unwrap_or_default();
        value.to_str().with_context(|| format!("{} {value:?} is not UTF-8", self.name))
    }

    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T> {
        let text = self.text()?;
        text.parse().map_err(|error| anyhow!("{} {text}: {error}", self.name))
    }

    /// Stores the path of a subcommand's only input.
    pub fn store_only_input(&self, input: &mut Option<PathBuf>) -> Result<()> {
        match input.replace(self.path()) {
            Some(first) => bail!("expected one input, but got {first:?} and {:?}", self.path()),
            None => Ok(()),
        }
    }
}

/// The arguments in order. Everything after `--` is positional, and so is `-`.
pub fn parse(flags: &[FlagSpec], mut words: impl Iterator<Item = OsString>) -> Result<Vec<Argument>> {
    let positional = |word| Argument { name: "", value: Some(word) };
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        if word == "--" {
            arguments.extend(words.by_ref().map(positional));
        } else if word == "-" || !word.as_encoded_bytes().starts_with(b"-") {
            arguments.push(positional(word));
        } else {
            let (name, attached) = split_at_equals(&word)?;
            let Some(flag) = flags.iter().find(|flag| flag.name == name) else {
                bail!("unknown flag {name}{}", format_suggestion(&name, flags.iter().map(|flag| flag.name)));
            };
            let value = match (flag.value, attached) {
                (FlagValue::None, Some(boolean)) if boolean == "true" => None,
                (FlagValue::None, Some(boolean)) if boolean == "false" => continue,
                (FlagValue::None, Some(_)) => bail!("{name} takes no value"),
                (FlagValue::Required(placeholder), None) => {
                    Some(words.next().with_context(|| format!("{name} needs a value: {placeholder}"))?)
                }
                (_, attached) => attached,
            };
            if matches!(flag.value, FlagValue::Required("FILE" | "DIRECTORY"))
                && value.as_ref().is_some_and(|path| path.is_empty())
            {
                bail!("the path after {name} is empty");
            }
            arguments.push(Argument { name: flag.name, value });
        }
    }
    Ok(arguments)
}

/// Splits `word` into a name and the value after its first `=`.
pub fn split_at_equals(word: &OsStr) -> Result<(String, Option<OsString>)> {
    let mut parts = word.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
    Ok((name, parts.next().map(to_os_string).transpose()?))
}

/// Converts `bytes` to an argument.
pub fn to_os_string(bytes: &[u8]) -> Result<OsString> {
    #[cfg(unix)]
    return Ok(<OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).to_owned());
    #[cfg(not(unix))]
    return Ok(std::str::from_utf8(bytes).context("an argument is not Unicode")?.into());
}
