//! The syntax of `-Oconfig` files.

use anyhow::{Result, bail};
use std::ffi::OsString;

/// Splits a configuration file into arguments. White space separates them, except within double quotes.
pub fn split_config_file(text: &[u8]) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for (line_number, mut line) in (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)) {
        while !matches!(line, [] | [b'#', ..]) {
            let mut quoted = false;
            let ends_word = |&byte: &u8| {
                quoted ^= byte == b'"';
                !quoted && byte.is_ascii_whitespace()
            };
            let (word, rest) = line.split_at(line.iter().position(ends_word).unwrap_or(line.len()));
            if quoted {
                bail!("a quote on line {line_number} is never closed");
            }
            words.push(super::to_os_string(&word.split(|&byte| byte == b'"').collect::<Vec<_>>().concat())?);
            line = rest.trim_ascii_start();
        }
    }
    Ok(words)
}
