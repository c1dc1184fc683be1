//! The decoded view of image types and image instructions, with operands by role.

use spirula_grammar::{Dim, ImageFormat, ImageOperands, Op};

use crate::{Id, Module};

/// The operands of an `OpTypeImage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    /// The type of a texel's components.
    pub sampled_type: Id,
    /// The dimensionality.
    pub dim: Dim,
    /// 0 for colour, 1 for depth, 2 for either.
    pub depth: u32,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has samples.
    pub multisampled: bool,
    /// 1 for a texture, 2 for a storage image, 0 if only known at run time.
    pub sampled: u32,
    /// The texel format.
    pub format: ImageFormat,
    /// The access qualifier of a kernel's image.
    pub access: Option<u32>,
}

/// What an image instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// Filters a sampled image.
    Sample,
    /// Gathers one component of four texels of a sampled image.
    Gather,
    /// Reads one texel of a texture.
    Fetch,
    /// Reads one texel of a storage image or subpass input.
    Read,
    /// Writes one texel of a storage image.
    Write,
    /// Points to a texel, for atomics. Its image operand is a pointer.
    TexelPointer,
    /// Asks for a size, a count, a format or a level of detail.
    Query,
}

/// An instruction that accesses or queries an image.
#[derive(Clone, Copy)]
pub struct ImageInst<'m> {
    op: Op,
    kind: ImageKind,
    args: &'m [Id],
    /// How many operands precede the image operands mask.
    fixed: usize,
}

impl Module {
    /// The image type of an `OpTypeImage` or `OpTypeSampledImage`.
    pub fn image_type(&self, ty: Id) -> Option<ImageType> {
        let ty = if self.op(ty) == Op::TypeSampledImage { self.arg(ty, 0) } else { ty };
        match (self.op(ty), self.words(ty)) {
            (Op::TypeImage, &[sampled_type, dim, depth, arrayed, multisampled, sampled, format, ref access @ ..]) => {
                Some(ImageType {
                    sampled_type: Id(sampled_type),
                    dim: Dim(dim),
                    depth,
                    arrayed: arrayed != 0,
                    multisampled: multisampled != 0,
                    sampled,
                    format: ImageFormat(format),
                    access: access.first().copied(),
                })
            }
            _ => None,
        }
    }

    /// The view of an instruction that accesses or queries an image. Vendor instructions have none.
    pub fn image_inst(&self, id: Id) -> Option<ImageInst<'_>> {
        let op = self.op(id);
        let (kind, fixed) = match op {
            Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather | Op::ImageSparseDrefGather => {
                (ImageKind::Gather, 3)
            }
            Op::ImageFetch | Op::ImageSparseFetch => (ImageKind::Fetch, 2),
            Op::ImageRead | Op::ImageSparseRead => (ImageKind::Read, 2),
            Op::ImageWrite => (ImageKind::Write, 3),
            Op::ImageTexelPointer => (ImageKind::TexelPointer, 3),
            Op::ImageQuerySizeLod | Op::ImageQueryLod => (ImageKind::Query, 2),
            Op::ImageQueryFormat
            | Op::ImageQueryOrder
            | Op::ImageQuerySize
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => (ImageKind::Query, 1),
            _ => (ImageKind::Sample, 2 + usize::from(sample_variant(op)? & DREF != 0)),
        };
        Some(ImageInst { op, kind, args: self.args(id), fixed })
    }
}

const EXPLICIT_LOD: u16 = 1;
const DREF: u16 = 2;
const PROJ: u16 = 4;

/// The eight sampling opcodes, and their sparse twins, are numbered by these three bits.
fn sample_variant(op: Op) -> Option<u16> {
    [Op::ImageSampleImplicitLod, Op::ImageSparseSampleImplicitLod]
        .iter()
        .map(|first| op.0.wrapping_sub(first.0))
        .find(|&variant| variant < 8)
}

impl ImageInst<'_> {
    fn arg(&self, position: usize) -> Id {
        self.args.get(position).copied().unwrap_or_default()
    }

    /// What it does.
    pub fn kind(&self) -> ImageKind {
        self.kind
    }

    /// Whether its result is a struct of a residency code and the texel.
    pub fn is_sparse(&self) -> bool {
        (Op::ImageSparseSampleImplicitLod..=Op::ImageSparseDrefGather).contains(&self.op)
            || self.op == Op::ImageSparseRead
    }

    /// Whether the coordinate is divided by its last component.
    pub fn is_projective(&self) -> bool {
        sample_variant(self.op).is_some_and(|variant| variant & PROJ != 0)
    }

    /// Whether it takes derivatives of its coordinate.
    pub fn has_implicit_lod(&self) -> bool {
        sample_variant(self.op).is_some_and(|variant| variant & EXPLICIT_LOD == 0)
            || self.op == Op::ImageQueryLod
            || self.mask().contains(ImageOperands::Bias)
    }

    /// The image or sampled image, which is always the first operand.
    pub fn image(&self) -> Id {
        self.arg(0)
    }

    /// The coordinate; [`Id::NONE`] for a query that has none.
    pub fn coordinate(&self) -> Id {
        if self.kind != ImageKind::Query || self.op == Op::ImageQueryLod { self.arg(1) } else { Id::NONE }
    }

    /// The reference value of a depth comparison.
    pub fn dref(&self) -> Option<Id> {
        let compares = matches!(self.op, Op::ImageDrefGather | Op::ImageSparseDrefGather)
            || (self.kind, self.fixed) == (ImageKind::Sample, 3);
        compares.then(|| self.arg(2))
    }

    /// Which component a gather takes.
    pub fn component(&self) -> Option<Id> {
        matches!(self.op, Op::ImageGather | Op::ImageSparseGather).then(|| self.arg(2))
    }

    /// The value that a write stores.
    pub fn texel(&self) -> Option<Id> {
        (self.kind == ImageKind::Write).then(|| self.arg(2))
    }

    /// The explicit level of detail, also of a size query.
    pub fn lod(&self) -> Option<Id> {
        if self.op == Op::ImageQuerySizeLod { Some(self.arg(1)) } else { self.operand(ImageOperands::Lod) }
    }

    /// The sample index, also of a texel pointer.
    pub fn sample(&self) -> Option<Id> {
        if self.kind == ImageKind::TexelPointer { Some(self.arg(2)) } else { self.operand(ImageOperands::Sample) }
    }

    /// The explicit derivatives in x and y.
    pub fn grad(&self) -> Option<(Id, Id)> {
        self.position(ImageOperands::Grad).map(|position| (self.arg(position), self.arg(position + 1)))
    }

    /// Which image operands it has.
    pub fn mask(&self) -> ImageOperands {
        ImageOperands(self.arg(self.fixed).0)
    }

    /// The position of the image operands mask among the operand words, whether or not it is there.
    pub fn mask_position(&self) -> usize {
        self.fixed
    }

    /// The id that goes with one image operand, such as `Bias`, `ConstOffset` or `MinLod`.
    pub fn operand(&self, which: ImageOperands) -> Option<Id> {
        self.position(which).map(|position| self.arg(position))
    }

    /// The position among the operand words of the first id that goes with one image operand.
    pub fn position(&self, which: ImageOperands) -> Option<usize> {
        let earlier = self.mask().bits().take_while(|&bit| bit != which);
        let skipped: usize = earlier.map(|bit| bit.info().map_or(0, |info| info.parameters().len())).sum();
        self.mask().contains(which).then_some(self.fixed + 1 + skipped)
    }
}
