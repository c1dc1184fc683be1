//! Texel formats, read from their Vulkan names, and the conversion of 16 texels at a time.
//!
//! A texel is four words: floats, or integers for the integer formats. Depth is red and stencil is green; a shader
//! reads one aspect at a time, in red. A 64-bit component is two words, so formats have at most two of them.

use spirula_grammar::ImageFormat;
use spirula_ir::scalar::{Primitive, float_to_half, half_to_float};

use crate::memory::Memory;
use crate::simd::{LANES, clamp_to_index, gather, iter_lanes, map_lanes, scatter};

/// The words of 16 texels, component by component.
pub type Texels = [[u32; LANES]; 4];

/// How the bits of a channel stand for a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Numeric {
    #[default]
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Ufloat,
    Sfloat,
    Srgb,
}

/// One component within a texel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    /// Its lowest bit.
    pub shift: u8,
    /// Its width; zero if the format lacks it.
    pub bits: u8,
    /// Its meaning.
    pub numeric: Numeric,
}

/// An uncompressed colour, depth or stencil format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    channels: [Channel; 4],
    bytes: u8,
    packed: bool,
    /// Whether it has four normalized bytes, as most textures do.
    pub(crate) is_color8: bool,
    has_stencil: bool,
}

impl Format {
    /// The format with a Vulkan name such as `R8G8B8A8_UNORM` or `D24_UNORM_S8_UINT`.
    pub fn from_name(name: &str) -> Option<Format> {
        use Numeric::*;
        let (name, packed) = name.rsplit_once("_PACK").map_or((name, false), |(name, _)| (name, true));
        let (mut channels, mut total, mut typed) = (Vec::<(usize, Channel)>::new(), 0u8, 0);
        for part in name.split('_') {
            let names = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "UFLOAT", "SFLOAT", "SRGB"];
            if let Some(at) = names.iter().position(|&name| name == part) {
                let numeric = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Ufloat, Sfloat, Srgb][at];
                for (component, channel) in &mut channels[typed..] {
                    channel.numeric = if numeric == Srgb && *component == 3 { Unorm } else { numeric };
                }
                typed = channels.len();
                continue;
            }
            for (at, letter) in part.match_indices(|c: char| !c.is_ascii_digit()) {
                let digits = part[at + letter.len()..].split(|c: char| !c.is_ascii_digit()).next()?;
                let (bits, component) = (digits.parse::<u8>().ok()?, [0, 1, 2, 3, 0, 1, 4]["RGBADSX".find(letter)?]);
                let halves: &[usize] = if bits == 64 { &[2 * component, 2 * component + 1] } else { &[component] };
                for &component in halves {
                    let bits = Some(bits / halves.len() as u8).filter(|bits| (1..=32).contains(bits))?;
                    channels.push((component, Channel { shift: total, bits, numeric: Unorm }));
                    total = total.checked_add(bits)?;
                }
            }
        }
        let mut format = Format {
            channels: Default::default(),
            bytes: total / 8,
            packed,
            is_color8: false,
            has_stencil: name.contains("S8"),
        };
        for (component, mut channel) in channels.iter().copied().filter(|channel| channel.0 < 4) {
            if packed {
                channel.shift = total - channel.shift - channel.bits;
            }
            let sized = match channel.numeric {
                Sfloat => matches!(channel.bits, 16 | 32),
                Ufloat => matches!(channel.bits, 10 | 11),
                Srgb => channel.bits == 8,
                Unorm | Snorm if channel.bits > 24 => false,
                _ => channel.bits % 8 == 0 || packed && total <= 32,
            };
            format.channels[component] = sized.then_some(channel)?;
        }
        format.is_color8 =
            total == 32 && format.channels.iter().all(|channel| (channel.bits, channel.numeric) == (8, Unorm));
        (typed > 0 && typed == channels.len() && total % 8 == 0 && total <= 128).then_some(format)
    }

    /// The Vulkan name of a format that a shader declares; `None` if it is unknown.
    pub fn name_of(format: ImageFormat) -> Option<String> {
        let name = match format {
            ImageFormat::R11fG11fB10f => "B10G11R11_UFLOAT_PACK32",
            ImageFormat::Rgb10A2 => "A2B10G10R10_UNORM_PACK32",
            ImageFormat::Rgb10a2ui => "A2B10G10R10_UINT_PACK32",
            _ => {
                let name = format.name()?;
                let (letters, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
                let (bits, suffix) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
                let numerics = [("", "UNORM"), ("Snorm", "SNORM"), ("f", "SFLOAT"), ("i", "SINT"), ("ui", "UINT")];
                let channels: String = letters.to_uppercase().chars().map(|letter| format!("{letter}{bits}")).collect();
                return Some(format!("{channels}_{}", numerics.iter().find(|numeric| numeric.0 == suffix)?.1));
            }
        };
        Some(name.to_owned())
    }

    /// The size of a texel.
    #[inline]
    pub fn bytes(&self) -> u8 {
        self.bytes
    }

    /// Red or depth, green or stencil, blue, and alpha.
    #[inline]
    pub fn channels(&self) -> [Channel; 4] {
        self.channels
    }

    /// The format as a view of one aspect has it, in red: stencil if `is_integer` or there is no depth, and else depth.
    /// A format without stencil is unchanged.
    #[inline]
    pub fn select_aspect(self, is_integer: bool) -> Format {
        if !self.has_stencil {
            return self;
        }
        let mut channels = [Channel::default(); 4];
        channels[0] = self.channels[usize::from(is_integer || self.channels[0].bits == 0)];
        Format { channels, has_stencil: false, ..self }
    }

    /// Whether the channels are bit fields of one integer.
    pub fn is_packed(&self) -> bool {
        self.packed
    }

    /// Whether texels are integers.
    #[inline]
    pub fn is_integer(&self) -> bool {
        self.channels
            .iter()
            .find(|channel| channel.bits != 0)
            .is_some_and(|channel| matches!(channel.numeric, Numeric::Uint | Numeric::Sint))
    }

    /// The word of a component's value 1.
    #[inline(always)]
    pub(crate) fn one(&self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// The four words of the texel that `bytes` start with.
    pub fn decode(&self, bytes: &[u8]) -> [u32; 4] {
        let mut texel = [0; 16];
        texel.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        let mut words = [0, 0, 0, self.one()];
        for (word, channel) in words.iter_mut().zip(self.channels).filter(|(_, channel)| channel.bits != 0) {
            *word = channel.decode([(u128::from_le_bytes(texel) >> channel.shift) as u32; LANES])[0];
        }
        words
    }

    /// The bytes of the texel with these four words.
    pub fn encode(&self, words: [u32; 4]) -> Vec<u8> {
        let fields = self.channels.iter().zip(words).filter(|(channel, _)| channel.bits != 0);
        let texel = fields
            .fold(0, |texel, (channel, word)| texel | u128::from(channel.encode([word; LANES])[0]) << channel.shift);
        texel.to_le_bytes()[..self.bytes.into()].to_vec()
    }

    /// The texels at byte offsets. What is outside the memory reads as zero bits.
    #[inline(always)]
    pub(crate) fn read(&self, memory: &Memory, offsets: [u32; LANES]) -> Texels {
        let words = memory.words();
        if self.is_color8 {
            let raw = gather(words, map_lanes(|lane| offsets[lane] / 4));
            let (byte, [r, g, b, a]) = (Channel { shift: 0, bits: 8, numeric: Numeric::Unorm }, self.channels);
            let low = |channel: Channel| map_lanes(|lane| raw[lane] >> (channel.shift % 32));
            return [byte.decode(low(r)), byte.decode(low(g)), byte.decode(low(b)), byte.decode(low(a))];
        }
        let (mut texels, mut raw, mut loaded) =
            ([[0; LANES], [0; LANES], [0; LANES], [self.one(); LANES]], [0; LANES], u8::MAX);
        for (texel, channel) in texels.iter_mut().zip(self.channels).filter(|(_, channel)| channel.bits != 0) {
            let index = u32::from(channel.shift / 32);
            if std::mem::replace(&mut loaded, channel.shift / 32) != channel.shift / 32 {
                raw = gather(words, map_lanes(|lane| offsets[lane] / 4 + index));
                if !self.bytes.is_multiple_of(4) {
                    let next = gather(words, map_lanes(|lane| offsets[lane] / 4 + index + 1));
                    raw = map_lanes(|lane| {
                        ((u64::from(next[lane]) << 32 | u64::from(raw[lane])) >> (offsets[lane] % 4 * 8)) as u32
                    });
                }
            }
            *texel = channel.decode(map_lanes(|lane| raw[lane] >> (channel.shift % 32)));
        }
        texels
    }

    /// Writes some lanes' texels, and of those only the components whose bits are in `components`.
    #[inline(always)]
    pub(crate) fn write(&self, memory: &Memory, offsets: [u32; LANES], mask: u16, texels: &Texels, components: u8) {
        let (mut raw, mut changed) = ([[0; LANES]; 4], [0; 4]);
        for (at, channel) in
            self.channels.iter().enumerate().filter(|(at, channel)| channel.bits != 0 && components >> at & 1 != 0)
        {
            let (field, word) = (channel.encode(texels[at]), usize::from(channel.shift / 32) % 4);
            raw[word] = map_lanes(|lane| raw[word][lane] | field[lane] << (channel.shift % 32));
            changed[word] |= channel.mask() << (channel.shift % 32);
        }
        for word in (0..4).filter(|&word| changed[word] != 0) {
            let words = memory.words();
            if changed[word] == u32::MAX && offsets.iter().fold(0, |bits, offset| bits | offset) % 4 == 0 {
                scatter(words, map_lanes(|lane| offsets[lane] / 4 + word as u32), raw[word], mask);
                continue;
            }
            for lane in iter_lanes(mask) {
                memory.write_bits(offsets[lane] as usize + 4 * word, changed[word].into(), raw[word][lane].into());
            }
        }
    }
}

impl Channel {
    #[inline(always)]
    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    /// The words that the low bits stand for.
    #[inline(always)]
    pub(crate) fn decode(self, raw: [u32; LANES]) -> [u32; LANES] {
        let (mask, spare) = (self.mask(), 32 - self.bits);
        let (unsigned, signed) =
            (map_lanes(|lane| raw[lane] & mask), map_lanes(|lane| (raw[lane] << spare) as i32 >> spare));
        match self.numeric {
            Numeric::Uint => unsigned,
            Numeric::Sint => map_lanes(|lane| signed[lane] as u32),
            Numeric::Unorm => map_lanes(|lane| (unsigned[lane] as i32 as f32 / mask as f32).to_bits()),
            Numeric::Snorm => map_lanes(|lane| (signed[lane] as f32 / (mask >> 1) as f32).max(-1.0).to_bits()),
            Numeric::Uscaled => map_lanes(|lane| (unsigned[lane] as f32).to_bits()),
            Numeric::Sscaled => map_lanes(|lane| (signed[lane] as f32).to_bits()),
            Numeric::Sfloat if self.bits == 32 => raw,
            // A small unsigned float is the top of a half.
            Numeric::Sfloat | Numeric::Ufloat => {
                map_lanes(|lane| half_to_float(unsigned[lane] << 15u8.saturating_sub(self.bits)).to_bits())
            }
            Numeric::Srgb => {
                let table = &*SRGB;
                map_lanes(|lane| table[unsigned[lane] as usize % 256].to_bits())
            }
        }
    }

    /// The bits that are nearest to each word.
    #[inline(always)]
    pub(crate) fn encode(self, words: [u32; LANES]) -> [u32; LANES] {
        let (mask, real) = (self.mask(), map_lanes(|lane| f32::from_bits(words[lane])));
        let (top, half) = (mask as f32, (mask >> 1) as f32);
        let (scale, low, high) = match self.numeric {
            Numeric::Uint | Numeric::Sint => return map_lanes(|lane| words[lane] & mask),
            Numeric::Sfloat if self.bits == 32 => return words,
            Numeric::Sfloat => return map_lanes(|lane| float_to_half(real[lane])),
            Numeric::Ufloat => {
                return map_lanes(
                    |lane| if real[lane] <= 0.0 { 0 } else { float_to_half(real[lane]) >> (15 - self.bits) },
                );
            }
            Numeric::Srgb => return map_lanes(|lane| to_srgb(real[lane])),
            Numeric::Unorm if self.bits < 23 => return map_lanes(|lane| clamp_to_index(real[lane] * top, top)),
            Numeric::Unorm => (top, 0.0, top),
            Numeric::Snorm => (half, -half, half),
            Numeric::Uscaled => (1.0, 0.0, top),
            Numeric::Sscaled => (1.0, -half - 1.0, half),
        };
        map_lanes(
            #[inline(always)]
            |lane| {
                Primitive::FToS.apply((real[lane] * scale).max(low).min(high).round_ties_even().to_bits(), 0, 0) & mask
            },
        )
    }
}

static SRGB: std::sync::LazyLock<[f32; 256]> = std::sync::LazyLock::new(|| {
    let linear = |x: f64| if x <= 0.04045 { x / 12.92 } else { libm::pow((x + 0.055) / 1.055, 2.4) };
    std::array::from_fn(|code| linear(code as f64 / 255.0) as f32)
});

#[inline(never)]
fn to_srgb(x: f32) -> u32 {
    let encoded = if x <= 0.003_130_8 { x * 12.92 } else { 1.055 * libm::powf(x, 1.0 / 2.4) - 0.055 };
    (encoded.clamp(0.0, 1.0) * 255.0 + 0.5) as u32
}
