//! Views of buffers as images, and texel addressing.
//!
//! Mip levels are consecutive. Within a level, layers, slices, rows, texels and samples are tightly packed.

use std::hint::select_unpredictable;

use super::format::Format;
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::simd::{LANES, map_lanes};

/// The byte offset and the width, height and depth of each lane's mip level.
pub(super) type LevelLayout = ([u32; LANES], [[u32; LANES]; 3]);

/// A view of a buffer as texels. The shader's type says how many dimensions it has; a cube is six layers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    /// Where the texels are.
    pub buffer: Buffer,
    /// The byte offset of the first.
    pub offset: u32,
    /// Their format.
    pub format: Format,
    /// The width, height and depth of the first level.
    pub size: [u32; 3],
    /// The number of layers.
    pub layers: u32,
    /// The number of mip levels.
    pub levels: u32,
    /// The number of samples of each texel.
    pub samples: u32,
}

impl Image {
    /// One layer, level and sample, at the start of a buffer.
    pub fn new(buffer: Buffer, format: Format, size: [u32; 3]) -> Image {
        Image { buffer, offset: 0, format, size, layers: 1, levels: 1, samples: 1 }
    }

    /// The size of the first level in bytes.
    #[inline]
    pub fn level_bytes(&self) -> u64 {
        let factors = self.size.into_iter().chain([self.layers, self.samples]);
        factors.fold(self.format.bytes().into(), |bytes: u64, factor| bytes.saturating_mul(factor.into()))
    }

    /// The size of all levels in bytes.
    pub fn bytes(&self) -> u64 {
        (0..self.levels.min(32)).fold(0, |bytes, level| self.from_level(level).level_bytes().saturating_add(bytes))
    }

    /// The view of the levels from `level` on.
    pub fn from_level(mut self, level: u32) -> Image {
        for _ in 0..level.min(self.levels).min(32) {
            self.offset = self.offset.saturating_add(self.level_bytes().min(u32::MAX.into()) as u32);
            (self.size, self.levels) = (self.size.map(|side| (side / 2).max(1)), self.levels - 1);
        }
        self
    }

    pub(crate) fn check(&self, buffer_size: usize) -> Result<()> {
        let counts = (1..=16).contains(&self.levels) && self.samples.is_power_of_two() && self.samples <= 64;
        if !counts || self.level_bytes() == 0 {
            return Err(Error::Usage(
                "an image needs texels, 1 to 16 levels, and a power of two of samples up to 64".into(),
            ));
        }
        let needed = self.bytes().saturating_add(self.offset.into());
        if needed > buffer_size as u64 {
            return Err(Error::Usage(format!("an image needs {needed} bytes, but its buffer has {buffer_size}")));
        }
        Ok(())
    }

    /// The layout of each lane's level. `levels` must be below the level count.
    #[inline(always)]
    pub(super) fn get_level_layout(&self, levels: [u32; LANES]) -> LevelLayout {
        let (mut offsets, mut offset) = ([self.offset; LANES], self.offset);
        let texel = self.layers * self.samples * u32::from(self.format.bytes());
        for level in 1..levels.iter().fold(0, |most, &level| level.max(most)) + 1 {
            offset += self.size.iter().fold(texel, |bytes, side| bytes * (side >> (level - 1)).max(1));
            offsets = map_lanes(|lane| select_unpredictable(levels[lane] == level, offset, offsets[lane]));
        }
        let side = |axis: usize| map_lanes(|lane| (self.size[axis] >> (levels[lane] % 32)).max(1));
        (offsets, [side(0), side(1), side(2)])
    }

    /// The byte offsets of the first samples of texels, given x, y, z and the layer.
    #[inline(always)]
    pub(super) fn get_texel_offsets(&self, (starts, size): &LevelLayout, texel: [[u32; LANES]; 4]) -> [u32; LANES] {
        let mut index = texel[3];
        for axis in [2, 1, 0] {
            index = map_lanes(|lane| index[lane].wrapping_mul(size[axis][lane]).wrapping_add(texel[axis][lane]));
        }
        map_lanes(|lane| {
            index[lane].wrapping_mul(self.samples * u32::from(self.format.bytes())).wrapping_add(starts[lane])
        })
    }
}
