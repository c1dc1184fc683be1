//! Converts a file's bytes to a module, from any supported format.
//!
//! A binary in this machine's byte order is borrowed. Everything else is converted, or refused with the likely mistake.

use crate::{AssembleOptions, Error, TargetEnv};
use encoding_rs::{Encoding, UTF_8};
use spirula_grammar::{MAGIC, version};
use std::borrow::Cow;

/// The module in `bytes`: a binary of either byte order, assembly, or a hexadecimal dump of a binary.
///
/// Assembly gets the version in its `; Version:` comment, or else the newest that `env` accepts.
///
/// ```
/// let words = spirula::load(b"OpCapability Shader\r\n", spirula::TargetEnv::Vulkan1_1)?;
/// assert_eq!(words[1], 0x0001_0300);
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn load(bytes: &[u8], env: TargetEnv) -> Result<Cow<'_, [u32]>, Error> {
    if is_binary(bytes) {
        return load_binary(bytes);
    }
    let text = decode_text(bytes)?;
    if let Some(bytes) = parse_hex_dump(&text) {
        return Ok(Cow::Owned(load_binary(&bytes)?.into_owned()));
    }
    let options = AssembleOptions { target_env: text_version(&text).unwrap_or(env), ..Default::default() };
    assemble_text(&text, &options).map(Cow::Owned)
}

/// Assembles the result of [`decode_text`]. Empty text is an error, and the error for source code names its language.
pub fn assemble_text(text: &[u8], options: &AssembleOptions) -> Result<Vec<u32>, Error> {
    if text.trim_ascii().is_empty() {
        return Err(Error::NotSpirv("the input is empty"));
    }
    spirula_text::assemble_bytes(text, options)
        .map_err(|error| detect_source_language(text).map_or(error.into(), Error::NotSpirv))
}

/// Whether `bytes` start as a SPIR-V binary of either byte order does.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

fn load_binary(bytes: &[u8]) -> Result<Cow<'_, [u32]>, Error> {
    if !bytes.len().is_multiple_of(4) {
        return Err(Error::NotSpirv("the binary's size is not a multiple of 4: it was cut short, or copied as text"));
    }
    let mut words = bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec::<u8, u32>(bytes)), Cow::Borrowed);
    if words[0] != MAGIC {
        words.to_mut().iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    Ok(words)
}

/// The text in `bytes` as UTF-8 with no byte-order mark. UTF-16 needs its mark.
///
/// If the first line ends in CRLF, every CRLF becomes LF, also within strings. So does every CR of a text with no LF.
/// Other bytes are kept as they are.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    let (encoding, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = match &bytes[bom_length..] {
        // SPIR-V strings may contain invalid UTF-8, which must be preserved.
        content if encoding == UTF_8 => Cow::Borrowed(content),
        content => encoding
            .decode_without_bom_handling_and_without_replacement(content)
            .map(|text| Cow::Owned(text.into_owned().into_bytes()))
            .ok_or(Error::NotSpirv("the UTF-16 text is damaged"))?,
    };
    // A C string's terminator may have been saved along with it.
    let head = &text[..text.len().saturating_sub(1).min(64)];
    if head.contains(&0) {
        return Err(Error::NotSpirv(match head {
            _ if is_binary(bytes) => "expected text, but this is a SPIR-V binary",
            [3, 2, b'#', 7, ..] => "this is a SPIR-V binary saved as text, as PowerShell's `>` does; write it with -o",
            [b'D', b'X', b'B', b'C', ..] => "this is DXIL or DXBC, not SPIR-V; compile with `dxc -spirv`",
            [b'B', b'C', 0xc0, 0xde, ..] => "this is LLVM bitcode, not SPIR-V",
            [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] => {
                "this looks like UTF-16 with no byte-order mark; save it as UTF-8"
            }
            _ => "this is neither text nor SPIR-V, which starts with the word 0x07230203",
        }));
    }
    if !text.contains(&b'\n') && text.contains(&b'\r') {
        return Ok(text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect());
    }
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    if !lines.clone().next().is_some_and(|line| line.ends_with(b"\r\n")) {
        return Ok(text);
    }
    let parts = lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]));
    Ok(Cow::Owned(parts.collect::<Vec<_>>().concat()))
}

/// The version that the comments at the start of a disassembly state, as `; Version: 1.3`.
pub fn text_version(text: &[u8]) -> Option<TargetEnv> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    lines.take_while(|line| line.starts_with(b";")).find_map(|line| match line.strip_prefix(b"; Version: 1.")? {
        &[minor @ b'0'..=b'9'] => TargetEnv::universal(version(1, minor - b'0')),
        _ => None,
    })
}

/// The bytes of a binary that is written out as hexadecimal words or bytes, as in a C array.
fn parse_hex_dump(text: &[u8]) -> Option<Vec<u8>> {
    let mut values = Vec::new();
    for number in text.split(|&byte| byte.is_ascii_whitespace() || byte == b',').filter(|number| !number.is_empty()) {
        let ([b'0', b'x' | b'X', digits @ ..] | [b'x' | b'X', digits @ ..] | digits) = number;
        let value = u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?;
        values.push(value);
    }
    let bytes = match values.first()? {
        0..=0xff => values.into_iter().map(|byte| u8::try_from(byte).ok()).collect::<Option<_>>()?,
        _ => values.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    };
    is_binary(&bytes).then_some(bytes)
}

/// Returns an error message that names the language of `text`, if it is recognized and is not assembly.
fn detect_source_language(text: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(text);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';'));
    if lines.clone().next()?.starts_with(['%', 'O', '!']) {
        return None;
    }
    lines.find_map(|line| {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
        if starts(&["#!amber"]) {
            Some("this is an AmberScript, not SPIR-V")
        } else if starts(&["#version", "layout(", "layout ("]) {
            Some("this is GLSL source, not SPIR-V; compile it first, as with `glslang -V`")
        } else if starts(&["@compute", "@vertex", "@fragment", "@group"]) {
            Some("this is WGSL source, not SPIR-V; compile it first")
        } else if starts(&["[numthreads", "[shader(", "cbuffer ", "float4 "]) {
            Some("this is HLSL or Slang source, not SPIR-V; compile it first, as with `dxc -spirv`")
        } else {
            None
        }
    })
}
