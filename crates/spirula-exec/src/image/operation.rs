//! The image operation of scalar code, and the positions of its operands.

use spirula_grammar::Dim;

use super::shape::ImageShape;

/// The positions of an image operation's operands. `Read` and `Write` take an offset, the image and a texel instead.
pub(crate) mod operand {
    pub const IMAGE: usize = 0;
    pub const SAMPLER: usize = 1;
    pub const COORDINATE: usize = 2;
    pub const LAYER: usize = 5;
    /// The level, or the bias where there are gradients.
    pub const LOD: usize = 6;
    pub const MIN_LOD: usize = 7;
    pub const REFERENCE: usize = 8;
    pub const SAMPLE: usize = 9;
    pub const OFFSET: usize = 10;
    /// Three along x, then three along y.
    pub const GRADIENTS: usize = 13;
    pub const COUNT: usize = 19;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Sample {
        gradients: bool,
    },
    Gather(u8),
    Lod,
    /// The byte offset of a texel, or [`OUT_OF_BOUNDS`].
    Locate,
    Read,
    Write,
    Size,
    Levels,
    Samples,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ImageOp {
    pub action: Action,
    pub axes: u8,
    pub cube: bool,
    pub arrayed: bool,
    pub compares: bool,
    pub has_offset: bool,
    /// Whether the shader declares integer texels, which selects the stencil aspect.
    pub is_integer: bool,
}

impl ImageOp {
    pub fn new(action: Action, shape: ImageShape, compares: bool) -> ImageOp {
        ImageOp {
            action,
            axes: ImageOp::axes(shape.dim) as u8,
            cube: shape.dim == Dim::Cube,
            arrayed: shape.arrayed,
            compares,
            has_offset: false,
            is_integer: !shape.kind.is_float(),
        }
    }

    /// The dimensions of one layer.
    pub fn axes(dim: Dim) -> usize {
        match dim {
            Dim::_1D | Dim::Buffer => 1,
            Dim::_3D => 3,
            _ => 2,
        }
    }

    /// Which operands are the image and the sampler.
    #[inline]
    pub fn handles(self) -> [usize; 2] {
        if matches!(self.action, Action::Read | Action::Write) { [1, 1] } else { [operand::IMAGE, operand::SAMPLER] }
    }
}
