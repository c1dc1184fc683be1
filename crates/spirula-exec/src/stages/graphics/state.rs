//! The description of a draw. Names and meanings are Vulkan's.

use std::ops::Range;

use crate::image::{CompareOp, Format, Image};
use crate::memory::Buffer;

/// How vertices make primitives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Topology {
    PointList,
    LineList,
    LineStrip,
    #[default]
    TriangleList,
    TriangleStrip,
    TriangleFan,
    LineListWithAdjacency,
    LineStripWithAdjacency,
    TriangleListWithAdjacency,
    TriangleStripWithAdjacency,
    /// Patches of this many vertices.
    PatchList(u32),
}

/// What is drawn of a triangle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PolygonMode {
    #[default]
    Fill,
    Line,
    Point,
}

/// Where the vertex input at one location comes from.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Attribute {
    pub location: u32,
    pub buffer: Buffer,
    pub format: Format,
    pub offset: u32,
    pub stride: u32,
    pub per_instance: bool,
}

/// An index buffer, and the size of an index: 1, 2 or 4 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Indices(pub Buffer, pub u8);

/// The mapping from clip space to the framebuffer.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Viewport {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    pub depth: [f32; 2],
}

/// The depth test and what leads up to it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Depth {
    pub test: bool,
    pub write: bool,
    pub compare: CompareOp,
    /// Clamp to the viewport's range instead of clipping.
    pub clamp: bool,
    /// Let a floating-point attachment hold depths outside 0 to 1.
    pub unrestricted: bool,
    pub bounds: Option<[f32; 2]>,
    pub bias_constant: f32,
    pub bias_clamp: f32,
    pub bias_slope: f32,
}

/// What happens to a stencil value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum StencilOp {
    #[default]
    Keep,
    Zero,
    Replace,
    IncrementAndClamp,
    DecrementAndClamp,
    Invert,
    IncrementAndWrap,
    DecrementAndWrap,
}

/// The stencil test of one face.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Stencil {
    pub fail: StencilOp,
    pub pass: StencilOp,
    pub depth_fail: StencilOp,
    pub compare: CompareOp,
    pub compare_mask: u8,
    pub write_mask: u8,
    pub reference: u8,
}

impl Default for Stencil {
    fn default() -> Self {
        let (keep, compare) = (StencilOp::Keep, CompareOp::Always);
        Stencil {
            fail: keep,
            pass: keep,
            depth_fail: keep,
            compare,
            compare_mask: 0xff,
            write_mask: 0xff,
            reference: 0,
        }
    }
}

/// What a colour is multiplied by before blending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BlendFactor {
    Zero,
    One,
    SrcColor,
    OneMinusSrcColor,
    DstColor,
    OneMinusDstColor,
    SrcAlpha,
    OneMinusSrcAlpha,
    DstAlpha,
    OneMinusDstAlpha,
    ConstantColor,
    OneMinusConstantColor,
    ConstantAlpha,
    OneMinusConstantAlpha,
    SrcAlphaSaturate,
}

/// How two weighted colours combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BlendOp {
    Add,
    Subtract,
    ReverseSubtract,
    Min,
    Max,
}

/// The blending of colour, or of alpha.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct BlendEquation {
    pub source: BlendFactor,
    pub destination: BlendFactor,
    pub op: BlendOp,
}

impl Default for BlendEquation {
    fn default() -> Self {
        BlendEquation { source: BlendFactor::One, destination: BlendFactor::Zero, op: BlendOp::Add }
    }
}

/// The blending of all attachments that do not hold integers.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Blend {
    pub color: BlendEquation,
    pub alpha: BlendEquation,
    pub constant: [f32; 4],
}

/// One draw. The framebuffer is as large as the smallest attachment, or as the viewport if there is none.
#[derive(Clone, Debug, Default)]
pub struct Draw {
    /// How vertices make primitives.
    pub topology: Topology,
    /// The vertices, or the positions in the index buffer.
    pub vertices: Range<u32>,
    /// The instances; by default just instance 0.
    pub instances: Option<Range<u32>>,
    /// The index buffer.
    pub indices: Option<Indices>,
    /// The vertex inputs. One that is missing reads as zero.
    pub attributes: Vec<Attribute>,
    /// By default the whole framebuffer, with depths from 0 to 1.
    pub viewport: Option<Viewport>,
    /// What is drawn of a triangle.
    pub polygon_mode: PolygonMode,
    /// Whether front faces are the clockwise ones.
    pub front_clockwise: bool,
    /// Whether front faces, and back faces, are culled.
    pub cull: [bool; 2],
    /// The depth test.
    pub depth: Depth,
    /// The stencil tests of front and back faces.
    pub stencil: Option<[Stencil; 2]>,
    /// Blending.
    pub blend: Option<Blend>,
    /// The colour attachments, each with its location.
    pub colors: Vec<(u32, Image)>,
    /// The depth and stencil attachment.
    pub depth_stencil: Option<Image>,
    /// Receives the [`vertex_record`](crate::vertex_record)s, each of the vertex shader's
    /// [`record_words`](crate::Interface::record_words), as far as they fit.
    pub vertex_outputs: Option<Buffer>,
}
