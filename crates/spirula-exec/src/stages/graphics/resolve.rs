//! Clears and multisample resolves of attachments.

use crate::error::{Error, Result};
use crate::image::Image;
use crate::resources::Resources;
use crate::simd::{LANES, map_lanes};

impl Resources {
    /// Sets every texel of an image's first level. See [`Format::encode`](crate::Format::encode) for the words.
    pub fn clear(&mut self, image: &Image, words: [u32; 4]) -> Result<()> {
        self.get_image_memory(image)?;
        let texel = image.format.encode(words);
        self.write(image.buffer, image.offset as usize, &texel.repeat(image.level_bytes() as usize / texel.len()));
        Ok(())
    }

    /// Averages the samples of `from` into `to`, which has the same size and one sample. Integers take the first.
    pub fn resolve(&mut self, from: &Image, to: &Image) -> Result<()> {
        let (source, destination) = (self.get_image_memory(from)?, self.get_image_memory(to)?);
        if from.size != to.size || to.samples != 1 {
            return Err(Error::Usage("a resolve needs a single-sampled image of the same size".into()));
        }
        let (count, samples) = (to.size[0] * to.size[1], if from.format.is_integer() { 1 } else { from.samples });
        for first in (0..count).step_by(LANES) {
            let get_sample_offsets = |image: &Image, sample: u32| {
                let index = |lane: usize| (first + lane as u32).min(count - 1) * image.samples + sample;
                map_lanes(|lane| image.offset + index(lane) * u32::from(image.format.bytes()))
            };
            let mut texels = from.format.read(source, get_sample_offsets(from, 0));
            for sample in 1..samples {
                let more = from.format.read(source, get_sample_offsets(from, sample));
                let divisor = if sample + 1 == samples { samples as f32 } else { 1.0 };
                for (sum, word) in texels.as_flattened_mut().iter_mut().zip(more.as_flattened()) {
                    *sum = ((f32::from_bits(*sum) + f32::from_bits(*word)) / divisor).to_bits();
                }
            }
            to.format.write(destination, get_sample_offsets(to, 0), u16::MAX, &texels, 0xf);
        }
        Ok(())
    }
}
