//! Sampler state, with Vulkan's names and meanings.

use std::hint::select_unpredictable;

/// The filter between texels, or between mip levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// How coordinates outside an image are mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AddressMode {
    #[default]
    Repeat,
    MirroredRepeat,
    ClampToEdge,
    ClampToBorder,
    MirrorClampToEdge,
}

/// A comparison of a reference with a stored value, in Vulkan's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum CompareOp {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    #[default]
    Always,
}

impl CompareOp {
    /// The discriminant has one bit each for less, equal and greater.
    #[inline(always)]
    pub(crate) fn compare_values<T: PartialOrd>(self, reference: T, stored: T) -> bool {
        let relation = select_unpredictable(reference < stored, 1, select_unpredictable(reference == stored, 2, 4));
        self as u32 & relation != 0
    }
}

/// How an image is filtered. The fields are those of `VkSamplerCreateInfo`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Sampler {
    pub mag_filter: Filter,
    pub min_filter: Filter,
    pub mipmap_mode: Filter,
    pub address_modes: [AddressMode; 3],
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    /// If false, an instruction with a depth reference is a fault. Other instructions never compare.
    pub compare_enable: bool,
    /// Used by the instructions that take a depth reference.
    pub compare: CompareOp,
    /// Converted to integers for an integer image.
    pub border: [f32; 4],
    pub unnormalized: bool,
}

impl Default for Sampler {
    /// Nearest, repeating, over all levels.
    fn default() -> Self {
        Sampler {
            mag_filter: Filter::Nearest,
            min_filter: Filter::Nearest,
            mipmap_mode: Filter::Nearest,
            address_modes: [AddressMode::Repeat; 3],
            lod_bias: 0.0,
            min_lod: 0.0,
            max_lod: 1000.0,
            compare_enable: true,
            compare: CompareOp::LessOrEqual,
            border: [0.0; 4],
            unnormalized: false,
        }
    }
}
