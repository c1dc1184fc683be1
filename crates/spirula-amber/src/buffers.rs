//! The `BUFFER`, `IMAGE` and `COPY` commands.

use spirula_exec::{Buffer, Image, ScalarClass};

use super::data::{DataType, parse_data_value, parse_value};
use super::lines::{Lines, make_unexpected_error};
use super::{Error, FileKind, Result, Script, find_named, parse_format};

/// A buffer or image of the script.
#[derive(Clone)]
pub struct BufferInfo {
    pub ty: DataType,
    /// `None` until a buffer that has only a format is sized by a framebuffer or a copy.
    pub buffer: Option<Buffer>,
    /// `None` for a plain buffer, which as an image is one row.
    pub size: Option<[u32; 3]>,
    /// Layers, levels and samples.
    pub counts: [u32; 3],
    /// Whether its size was given, and is not that of its latest framebuffer.
    pub fixed: bool,
}

/// The number of elements that are generated per write to a buffer.
const CHUNK_ELEMENTS: usize = 1024;

impl<'s> Script<'s, '_> {
    pub(super) fn declare_buffer(&mut self, lines: &mut Lines<'s>, is_image: bool) -> Result<()> {
        let name = lines.word("a name")?;
        if self.buffers.contains_key(name) {
            return Err(Error::new(format!("there is already a buffer named {name:?}")));
        }
        let ty = if lines.take("FORMAT") {
            let name = lines.word("a format")?;
            DataType::of_format(name, parse_format(name)?)
        } else {
            let name = lines.keyword("DATA_TYPE")?.word("a type")?;
            let std140 = !lines.take("STD430") && lines.take("STD140");
            DataType::named(name, std140, &self.structs)?
        };
        self.reserve_memory(size_of_val(&ty.scalars[..]) as u64)?;
        let mut data = BufferInfo { ty, buffer: None, size: is_image.then_some([1; 3]), counts: [1; 3], fixed: true };
        let (mut elements, mut initializer, mut dimensions) = (None, None, 3);
        while let Some(word) = lines.next_word() {
            match word {
                "DIM_1D" => dimensions = 1,
                "DIM_2D" => dimensions = 2,
                "DIM_3D" => dimensions = 3,
                "SIZE" => elements = Some(lines.parse_number::<u32>("a size")?),
                "WIDTH" => data.size.get_or_insert([1; 3])[0] = lines.parse_number("a width")?,
                "HEIGHT" => data.size.get_or_insert([1; 3])[1] = lines.parse_number("a height")?,
                "DEPTH" => data.size.get_or_insert([1; 3])[2] = lines.parse_number("a depth")?,
                "LAYERS" => data.counts[0] = lines.parse_number("a count")?,
                "MIP_LEVELS" => data.counts[1] = lines.parse_number("a count")?,
                "SAMPLES" => data.counts[2] = lines.parse_number("a count")?,
                "FILE" | "DATA" | "FILL" | "SERIES_FROM" => {
                    initializer = Some(word);
                    break;
                }
                _ => return Err(make_unexpected_error(word)),
            }
        }
        if let Some(size) = data.size {
            if let Some(axis) = (dimensions..3).find(|&axis| size[axis] > 1) {
                return Err(Error::new(format!(
                    "a DIM_{dimensions}D image cannot have {} {}",
                    ["WIDTH", "HEIGHT", "DEPTH"][axis],
                    size[axis]
                )));
            }
            if elements.is_some() {
                return Err(Error::new("an image is sized by WIDTH, HEIGHT and DEPTH, not by SIZE"));
            }
        }
        let (ty, mut bytes) = (&data.ty, Vec::new());
        let (mut file_text, is_from_file) = (None, initializer == Some("FILE"));
        if is_from_file {
            let kind = lines
                .parse_choice(&[("TEXT", FileKind::Text), ("BINARY", FileKind::Binary), ("PNG", FileKind::Png)])
                .unwrap_or(FileKind::Png);
            let (mut contents, size) = self.read_file(lines, kind)?;
            if kind == FileKind::Png {
                let channels = ty
                    .format
                    .map(|format| format.channels())
                    .filter(|channels| channels.iter().all(|channel| channel.bits == 8));
                let channels = channels.ok_or_else(|| {
                    Error::new("a PNG needs a format of four 8-bit components, such as R8G8B8A8_UNORM")
                })?;
                for texel in contents.as_chunks_mut::<4>().0 {
                    let components = *texel;
                    channels
                        .iter()
                        .zip(components)
                        .for_each(|(channel, byte)| texel[usize::from(channel.shift / 8)] = byte);
                }
            }
            data.size = size.map(|[width, height]| [width, height, 1]).or(data.size);
            if kind == FileKind::Text {
                file_text = Some(String::from_utf8_lossy(&contents).into_owned())
            } else {
                bytes = contents
            }
            initializer = Some("DATA");
        }
        if file_text.is_some() || initializer == Some("DATA") && !is_from_file {
            let mut file_lines = file_text.as_deref().map(Lines::new);
            for scalar in ty.sequence() {
                let next = match &mut file_lines {
                    Some(file_lines) => file_lines.start(),
                    None => lines.next_in_block("DATA")?,
                };
                let Some(word) = next else { break };
                if scalar.offset as u64 > self.options.limits.memory {
                    return Err(Error::new("the data passes the limit on memory; raise it with --max-memory"));
                }
                bytes.resize(bytes.len().max((scalar.offset + 1).next_multiple_of(ty.stride)), 0);
                scalar.write(&mut bytes, parse_data_value(scalar, word)?);
            }
        }
        let size = match (data.size, elements) {
            (Some(size), _) => Some(self.image_bytes(&data, size)?),
            (None, Some(count)) => Some(u64::from(count) * ty.stride as u64),
            (None, None) if initializer == Some("DATA") => Some(bytes.len() as u64),
            (None, None) if initializer.is_none() && ty.format.is_some() => None,
            (None, None) => return Err(Error::new("expected SIZE or DATA")),
        };
        if size.is_some_and(|size| size < bytes.len() as u64) {
            return Err(Error::new("there is more data than fits"));
        }
        data.buffer = size.map(|size| self.outcome.resources.zeroed(size)).transpose()?;
        data.fixed = size.is_some();
        match (data.buffer, initializer) {
            (Some(buffer), Some("DATA")) => self.outcome.resources.write(buffer, 0, &bytes),
            (Some(buffer), Some(kind)) => self.fill_series(lines, ty, buffer, kind == "SERIES_FROM")?,
            _ => {}
        }
        self.buffers.insert(name, data);
        Ok(())
    }

    fn fill_series(&mut self, lines: &mut Lines<'s>, ty: &DataType, buffer: Buffer, steps: bool) -> Result<()> {
        let start = lines.word("a value")?;
        let step = if steps { lines.keyword("INC_BY")?.word("a value")? } else { "0" };
        let series =
            ty.scalars.iter().map(|&scalar| Ok((scalar, parse_value(scalar, start)?, parse_value(scalar, step)?)));
        let series = series.collect::<Result<Vec<_>>>()?;
        let size = self.outcome.resources.size(buffer);
        let (mut chunk, mut index) = (vec![0; size.min(CHUNK_ELEMENTS.saturating_mul(ty.stride))], 0u64);
        for offset in (0..size).step_by(chunk.len().max(1)) {
            for element in chunk.chunks_exact_mut(ty.stride).take(if steps || offset == 0 { CHUNK_ELEMENTS } else { 0 })
            {
                for &(scalar, start, step) in &series {
                    let bits = match scalar.class {
                        ScalarClass::Float if steps => {
                            scalar.encode_float(scalar.to_float(start) + index as f64 * scalar.to_float(step))
                        }
                        _ => start.wrapping_add(index.wrapping_mul(step)),
                    };
                    scalar.write(element, bits);
                    index += 1;
                }
            }
            self.outcome.resources.write(buffer, offset, &chunk);
        }
        Ok(())
    }

    fn image_bytes(&self, data: &BufferInfo, size: [u32; 3]) -> Result<u64> {
        let [layers, levels, samples] = data.counts;
        if !(1..=16).contains(&levels) {
            return Err(Error::new("an image has from 1 to 16 levels"));
        }
        let level = |level: u32| size.map(|side| (side >> level).max(1)).into_iter().chain([layers, samples]);
        let bytes =
            |index| level(index).fold(data.ty.stride as u64, |bytes, factor| bytes.saturating_mul(factor.into()));
        Ok((0..levels).map(bytes).fold(0, u64::saturating_add))
    }

    /// Gives a buffer that has only a format the size of a framebuffer.
    pub(super) fn size_attachment(&mut self, name: &'s str, size: [u32; 3]) -> Result<()> {
        let mut data = find_named(&self.buffers, name, "buffer")?.clone();
        if data.size.is_none() || !data.fixed && data.size != Some(size) {
            if !data.fixed {
                let bytes = self.image_bytes(&data, size)?;
                data.buffer = Some(self.outcome.resources.zeroed(bytes)?);
            }
            self.buffers.insert(name, BufferInfo { size: Some(size), ..data });
        }
        Ok(())
    }

    pub(super) fn get_buffer(&self, name: &str) -> Result<(&BufferInfo, Buffer)> {
        let data = find_named(&self.buffers, name, "buffer")?;
        Ok((data, data.buffer.ok_or_else(|| Error::new(format!("the buffer {name:?} has no size yet")))?))
    }

    pub(super) fn get_image(&self, name: &str) -> Result<Image> {
        let (data, buffer) = self.get_buffer(name)?;
        let format = data.ty.format.filter(|format| usize::from(format.bytes()) == data.ty.stride);
        let format = format.ok_or_else(|| Error::new(format!("the type of {name:?} is no texel format")))?;
        let size = data.size.unwrap_or([(self.outcome.resources.size(buffer) / data.ty.stride) as u32, 1, 1]);
        let [layers, levels, samples] = data.counts;
        Ok(Image { layers, levels, samples, ..Image::new(buffer, format, size) })
    }

    pub(super) fn copy_buffer(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        let ((from, source), name) =
            (self.get_buffer(lines.word("a buffer")?)?, lines.keyword("TO")?.word("a buffer")?);
        let (mut to, bytes) =
            (find_named(&self.buffers, name, "buffer")?.clone(), self.outcome.resources.read::<u8>(source));
        if to.buffer.is_none() {
            (to.size, to.counts) = (from.size, from.counts);
            to.buffer = Some(self.outcome.resources.zeroed(bytes.len() as u64)?);
        }
        let buffer = to.buffer.filter(|&buffer| self.outcome.resources.size(buffer) == bytes.len());
        self.outcome.resources.write(buffer.ok_or_else(|| Error::new("the buffers differ in size"))?, 0, &bytes);
        self.buffers.insert(name, to);
        Ok(())
    }
}
