//! The parsers of flag values.

use std::fmt::Display;
use std::str::FromStr;

use spirula_reflect::Packing;

use crate::webgpu::images::StorageFormat;
use crate::{ArgumentError, LiveInputs};

fn make_syntax_error(text: &str, syntax: &'static str) -> ArgumentError {
    ArgumentError::Malformed { text: text.to_owned(), syntax }
}

pub fn parse_number<T: FromStr<Err: Display>>(text: &str) -> Result<T, ArgumentError> {
    T::from_str(text).map_err(|error| ArgumentError::InvalidNumber { text: text.to_owned(), cause: error.to_string() })
}

/// Parses `add` as true and `remove` as false.
pub fn parse_add_or_remove(text: &str) -> Result<bool, ArgumentError> {
    match text {
        "add" | "remove" => Ok(text == "add"),
        _ => Err(make_syntax_error(text, "add|remove")),
    }
}

/// Parses `NAME:RULE`.
pub fn parse_packing(text: &str) -> Result<(String, Packing), ArgumentError> {
    let (name, rule) = text.rsplit_once(':').ok_or_else(|| make_syntax_error(text, "NAME:RULE"))?;
    Ok((name.to_owned(), rule.parse()?))
}

/// Parses `FROM:TO`.
pub fn parse_set_pair(text: &str) -> Result<(u32, u32), ArgumentError> {
    let (from, to) = text.split_once(':').ok_or_else(|| make_syntax_error(text, "FROM:TO"))?;
    Ok((parse_number(from)?, parse_number(to)?))
}

/// Parses one or more `SET:BINDING`, in decimal or hexadecimal.
pub fn parse_bindings(list: &str) -> Result<Vec<(u32, u32)>, ArgumentError> {
    let parse_integer = |text: &str| match text.strip_prefix("0x") {
        _ if text.contains('+') => None,
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let parse_pair = |item: &str| {
        let pair = item.split_once(':').and_then(|(set, binding)| parse_integer(set).zip(parse_integer(binding)));
        pair.ok_or_else(|| make_syntax_error(item, "SET:BINDING"))
    };
    let pairs = list.split_whitespace().map(parse_pair).collect::<Result<Vec<_>, _>>()?;
    if pairs.is_empty() { Err(ArgumentError::Missing("at least one SET:BINDING")) } else { Ok(pairs) }
}

/// Parses any number of `ID:VALUE`. The values stay text, since their syntax depends on each constant's type.
pub fn parse_spec_defaults(list: &str) -> Result<Vec<(u32, String)>, ArgumentError> {
    let mut pairs: Vec<(u32, String)> = Vec::new();
    for item in list.split_whitespace() {
        let pair = item.split_once(':').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
        let pair = pair.filter(|(_, value)| !value.is_empty()).ok_or_else(|| make_syntax_error(item, "ID:VALUE"))?;
        if pairs.iter().any(|other| other.0 == pair.0) {
            return Err(ArgumentError::DuplicateSpecId(pair.0));
        }
        pairs.push(pair);
    }
    Ok(pairs)
}

/// Parses any number of `ID:BITS`.
pub fn parse_spec_bits(list: &str) -> Result<Vec<(u32, u64)>, ArgumentError> {
    parse_spec_defaults(list)?.into_iter().map(|(id, bits)| Ok((id, parse_number(&bits)?))).collect()
}

/// Parses any number of `LOCATION` and `builtin:NUMBER`.
pub fn parse_live_inputs(list: &str) -> Result<LiveInputs, ArgumentError> {
    let mut live = LiveInputs::default();
    for item in list.split_whitespace() {
        match item.strip_prefix("builtin:") {
            Some(number) => live.built_ins.insert(parse_number(number)?),
            None => live.locations.insert(parse_number(item)?),
        };
    }
    Ok(live)
}

/// Parses one `SET:BINDING`, or returns `default` for an empty text.
pub fn parse_binding_or(text: &str, default: (u32, u32)) -> Result<(u32, u32), ArgumentError> {
    if text.is_empty() {
        return Ok(default);
    }
    let [binding] = parse_bindings(text)?[..] else { return Err(make_syntax_error(text, "SET:BINDING")) };
    Ok(binding)
}

/// Parses one or more `[SET:BINDING:]FORMAT`, where the format has its SPIR-V name in any letter case.
pub fn parse_storage_formats(list: &str) -> Result<Vec<StorageFormat>, ArgumentError> {
    let parse_entry = |item: &str| {
        let (binding, name) = item.rsplit_once(':').map_or((None, item), |(binding, name)| (Some(binding), name));
        let format = spirula_reflect::parse_image_format(name)
            .ok_or_else(|| make_syntax_error(item, "[SET:BINDING:]FORMAT, with a SPIR-V format such as Rgba8"))?;
        let binding = binding.map(parse_bindings).transpose()?.map(|bindings| bindings[0]);
        Ok(StorageFormat { binding, format })
    };
    let formats = list.split_whitespace().map(parse_entry).collect::<Result<Vec<_>, ArgumentError>>()?;
    if formats.is_empty() { Err(ArgumentError::Missing("at least one FORMAT")) } else { Ok(formats) }
}
