//! The data types of buffers, laid out by the std430 or std140 rules, and numbers as scripts write them.

use std::collections::HashMap;

use spirula_exec::{Format, Numeric, Scalar, ScalarClass};

use super::lines::{Lines, make_unexpected_error};
use super::{Error, Result};

/// The most scalars that one element may have.
const MAX_SCALARS: usize = 1 << 16;

/// The layout of one element of a buffer. It has at least one scalar.
#[derive(Clone, Debug, PartialEq)]
pub struct DataType {
    /// The scalars, with offsets from the start of the element.
    pub scalars: Vec<Scalar>,
    /// The size of an element in bytes, with padding.
    pub stride: usize,
    alignment: usize,
    /// Its format as a texel or vertex attribute.
    pub format: Option<Format>,
}

/// A struct, laid out by std430 and by std140.
pub struct Struct(pub [DataType; 2]);

impl Struct {
    pub fn parse(lines: &mut Lines<'_>, structs: &HashMap<&str, Struct>) -> Result<Struct> {
        let stride: Option<u32> = lines.option("STRIDE")?;
        let mut layouts = [1, 16].map(|alignment| DataType { scalars: Vec::new(), stride: 0, alignment, format: None });
        while let Some(name) = lines.next_in_block("STRUCT")? {
            lines.word("a member's name")?;
            let (mut offset, mut strides) = (None, [None; 2]);
            while let Some(word) = lines.next_word() {
                *match word {
                    "OFFSET" => &mut offset,
                    "ARRAY_STRIDE" => &mut strides[0],
                    "MATRIX_STRIDE" => &mut strides[1],
                    _ => return Err(make_unexpected_error(word)),
                } = Some(lines.parse_number::<u16>("a number of bytes")?.into());
            }
            for (layout, std140) in layouts.iter_mut().zip([false, true]) {
                let member = DataType::with_strides(name, std140, structs, strides)?;
                let start = offset.unwrap_or(layout.stride.next_multiple_of(member.alignment));
                layout
                    .scalars
                    .extend(member.scalars.iter().map(|&scalar| Scalar { offset: start + scalar.offset, ..scalar }));
                // Something may follow within the padding of a three-component vector.
                let size = member.format.map_or(member.stride, |format| format.bytes().into());
                (layout.stride, layout.alignment) =
                    (layout.stride.max(start + size), layout.alignment.max(member.alignment));
                layout.check_limits()?;
            }
        }
        for layout in &mut layouts {
            layout.stride = layout.stride.next_multiple_of(layout.alignment).max(stride.unwrap_or(0) as usize);
            layout.check_limits()?;
        }
        Ok(Struct(layouts))
    }
}

impl DataType {
    pub(crate) fn named(name: &str, std140: bool, structs: &HashMap<&str, Struct>) -> Result<DataType> {
        DataType::with_strides(name, std140, structs, [None; 2])
    }

    fn with_strides(
        name: &str,
        std140: bool,
        structs: &HashMap<&str, Struct>,
        [array, matrix]: [Option<usize>; 2],
    ) -> Result<DataType> {
        let unknown = || Error::unsupported(format!("the data type {name:?}"));
        let (element, count) = name
            .strip_suffix(']')
            .and_then(|name| name.split_once('['))
            .map_or((name, None), |(name, count)| (name, Some(count)));
        let (shape, scalar) = element.strip_suffix('>').and_then(|name| name.split_once('<')).unwrap_or(("", element));
        let (columns, rows) = match shape.as_bytes() {
            [] => (None, 1),
            [b'v', b'e', b'c', rows @ b'2'..=b'4'] => (None, rows - b'0'),
            [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4'] => (Some(columns - b'0'), rows - b'0'),
            _ => return Err(unknown()),
        };
        let mut ty = match (structs.get(element), Format::from_name(element)) {
            (Some(Struct(layouts)), _) => layouts[usize::from(std140)].clone(),
            (_, Some(format)) => DataType::of_format(element, format),
            _ => DataType::vector(scalar, rows.into()).ok_or_else(unknown)?,
        };
        if let Some(columns) = columns {
            ty = ty.repeat(columns.into(), std140, matrix)?;
        }
        match count {
            None => Ok(ty),
            Some("") => ty.repeat(1, std140, array),
            Some(count) => ty.repeat(count.parse().map_err(|_| unknown())?, std140, array),
        }
    }

    fn vector(scalar: &str, count: usize) -> Option<DataType> {
        let (class, numeric, bits) = match scalar {
            "float" | "float32" => (ScalarClass::Float, "SFLOAT", "32"),
            "float16" => (ScalarClass::Float, "SFLOAT", "16"),
            "double" | "float64" => (ScalarClass::Float, "SFLOAT", "64"),
            _ => scalar
                .strip_prefix("uint")
                .map(|bits| (ScalarClass::Unsigned, "UINT", bits))
                .or(scalar.strip_prefix("int").map(|bits| (ScalarClass::Signed, "SINT", bits)))?,
        };
        let bytes = 1 << ["8", "16", "32", "64"].iter().position(|&known| known == bits)?;
        let channels: String = "RGBA"[..count].chars().map(|letter| format!("{letter}{bits}")).collect();
        let (scalars, stride) = (
            (0..count).map(|index| Scalar { offset: index * bytes, bytes, class }).collect(),
            bytes * count.next_power_of_two(),
        );
        Some(DataType {
            scalars,
            stride,
            alignment: stride,
            format: Format::from_name(&format!("{channels}_{numeric}")),
        })
    }

    /// A texel's channels, red first; a packed one is a single integer.
    pub fn of_format(name: &str, format: Format) -> DataType {
        let stride = usize::from(format.bytes());
        let class = |numeric| match numeric {
            Numeric::Sfloat => ScalarClass::Float,
            Numeric::Snorm | Numeric::Sscaled | Numeric::Sint => ScalarClass::Signed,
            _ => ScalarClass::Unsigned,
        };
        let halves = if name.contains("64") { 2 } else { 1 };
        let channels = format.channels().into_iter().filter(|channel| channel.bits != 0).step_by(halves);
        let scalar = |channel: spirula_exec::Channel| Scalar {
            offset: usize::from(channel.shift / 8),
            bytes: halves * usize::from(channel.bits / 8),
            class: class(channel.numeric),
        };
        let mut scalars: Vec<Scalar> = channels.map(scalar).collect();
        if format.is_packed() || scalars.is_empty() {
            scalars = vec![Scalar { offset: 0, bytes: stride.min(8), class: ScalarClass::Unsigned }];
        }
        DataType { alignment: scalars[0].bytes, scalars, stride, format: Some(format) }
    }

    fn repeat(self, count: usize, std140: bool, stride: Option<usize>) -> Result<DataType> {
        let alignment = self.alignment.max(if std140 { 16 } else { 1 });
        let (stride, count) =
            (stride.unwrap_or(0).max(self.stride.next_multiple_of(alignment)), count.min(MAX_SCALARS + 1));
        let scalars = (0..count).flat_map(|index| {
            self.scalars.iter().map(move |&scalar| Scalar {
                offset: scalar.offset.saturating_add(index.saturating_mul(stride)),
                ..scalar
            })
        });
        let ty = DataType {
            scalars: scalars.take(MAX_SCALARS + 1).collect(),
            stride: stride.saturating_mul(count),
            alignment,
            format: None,
        };
        ty.check_limits()?;
        Ok(ty)
    }

    fn check_limits(&self) -> Result<()> {
        let fits = (1..=MAX_SCALARS).contains(&self.scalars.len()) && self.stride <= 1 << 24;
        if fits {
            Ok(())
        } else {
            Err(Error::new(format!("a type must have from 1 to {MAX_SCALARS} scalars, within 16 MiB")))
        }
    }

    /// The scalars of one element after another, with their offsets from the first.
    pub(crate) fn sequence(&self) -> impl Iterator<Item = Scalar> + '_ {
        (0..).flat_map(move |index: usize| {
            self.scalars.iter().map(move |&scalar| Scalar { offset: index * self.stride + scalar.offset, ..scalar })
        })
    }
}

/// Parses `word` as a value of `scalar`. Hexadecimal gives the bit pattern, also for a float.
pub fn parse_value(scalar: Scalar, word: &str) -> Result<u64> {
    scalar.parse(word).ok_or_else(|| Error::new(format!("{word:?} is not a value of the buffer's type")))
}

/// As [`parse_value`], but rounds a half float toward zero, as the conformance scripts expect of `DATA`.
pub fn parse_data_value(scalar: Scalar, word: &str) -> Result<u64> {
    let bits = parse_value(scalar, word)?;
    let is_rounded_up = |exact: f32| scalar.to_float(bits).abs() > f64::from(exact.abs());
    Ok(bits
        - u64::from((scalar.class, scalar.bytes) == (ScalarClass::Float, 2) && word.parse().is_ok_and(is_rounded_up)))
}
