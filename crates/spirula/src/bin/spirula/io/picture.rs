//! Images of the executor to and from PNG, with 8 bits a channel and no change of colour space.

use super::files::{self, Input};
use anyhow::{Context, Result};
use png::{BitDepth, ColorType, Decoder, Encoder, Transformations};
use spirula::exec::{Format, Image, Numeric, Resources};
use std::path::Path;

pub fn get_rgba8_format() -> Format {
    Format::from_name("R8G8B8A8_UNORM").expect("the format name is valid")
}

/// Saves the first layer, slice and sample.
pub fn write(path: &Path, resources: &Resources, image: &Image) -> Result<()> {
    let ([width, height, _], format) = (image.size, image.format.select_aspect(false));
    let texel = usize::from(format.bytes()) * image.samples as usize;
    let bytes = resources
        .bytes(image.buffer, image.offset as usize..image.offset as usize + width as usize * height as usize * texel);
    let rgba = get_rgba8_format();
    let pixel = |texel: &[u8]| {
        let mut words = format.decode(texel);
        if format.is_integer() {
            let clamped = words.map(|word| word.min(255) as u8);
            return [clamped[0], clamped[1], clamped[2], if format.channels()[3].bits == 0 { 255 } else { clamped[3] }]
                .to_vec();
        }
        // A PNG holds what an sRGB image stores.
        for (word, channel) in
            words.iter_mut().zip(format.channels()).filter(|(_, channel)| channel.numeric == Numeric::Srgb)
        {
            *word = (f32::from(texel[usize::from(channel.shift / 8)]) / 255.0).to_bits();
        }
        rgba.encode(words)
    };
    let pixels: Vec<u8> =
        if format == rgba && image.samples == 1 { bytes } else { bytes.chunks(texel).flat_map(pixel).collect() };
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width, height);
    encoder.set_color(ColorType::Rgba);
    encoder.set_depth(BitDepth::Eight);
    encoder.write_header()?.write_image_data(&pixels)?;
    files::write(path, &file)
}

/// The size of a PNG, and its pixels as RGBA.
pub fn read(path: &Path) -> Result<([u32; 2], Vec<u8>)> {
    let input = Input::read(path)?;
    let mut decoder = Decoder::new(std::io::Cursor::new(&input.bytes));
    decoder.set_transformations(Transformations::normalize_to_color8() | Transformations::ALPHA);
    let mut reader = decoder.read_info().with_context(|| input.name.clone())?;
    let size = reader.output_buffer_size().filter(|&size| size <= 1 << 28);
    let mut pixels = vec![0; size.with_context(|| format!("{} has more than 256 MiB of pixels", input.name))?];
    let frame = reader.next_frame(&mut pixels).with_context(|| input.name.clone())?;
    if frame.color_type == ColorType::GrayscaleAlpha {
        pixels = pixels.chunks(2).flat_map(|pixel| [pixel[0], pixel[0], pixel[0], pixel[1]]).collect();
    }
    Ok(([frame.width, frame.height], pixels))
}
