//! Image types, and the instructions that pair, sample, read, write and query images.

use crate::prelude::*;
use spirula_grammar::{ImageFormat as F, ImageOperands};
use {Capability as C, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Images;

/// The operands of an `OpTypeImage`.
#[derive(Clone, Copy)]
pub(crate) struct Image {
    pub texel: u32,
    pub dim: Dim,
    pub depth: u32,
    pub arrayed: u32,
    pub multisampled: bool,
    pub sampled: u32,
    pub format: F,
}

impl Image {
    /// The coordinates that address one layer.
    pub fn plane(&self) -> u32 {
        match self.dim {
            Dim::_1D | Dim::Buffer => 1,
            Dim::_3D | Dim::Cube => 3,
            _ => 2,
        }
    }

    /// Whether its dimensionality has levels of detail.
    pub fn has_levels(&self) -> bool {
        self.dim <= Dim::Cube
    }
}

/// What an instruction that reaches texels does, by its opcode.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub implicit_lod: bool,
    pub explicit_lod: bool,
    pub projects: bool,
    pub compares: bool,
    pub gathers: bool,
    pub fetches: bool,
    pub reads: bool,
    pub writes: bool,
    pub sparse: bool,
}

impl Usage {
    fn of(op: Op) -> Self {
        let op = if op == Op::ImageGatherQCOM { Op::ImageGather } else { op };
        let sparse = op >= Op::ImageSparseSampleImplicitLod;
        // The sparse instructions are numbered like the others.
        let op = match op {
            Op::ImageSparseRead => Op::ImageRead,
            _ if sparse => Op(op.0 - Op::ImageSparseSampleImplicitLod.0 + Op::ImageSampleImplicitLod.0),
            _ => op,
        };
        let (samples, variant) = (op < Op::ImageFetch, op.0 - Op::ImageSampleImplicitLod.0);
        Self {
            implicit_lod: samples && variant & 1 == 0,
            explicit_lod: samples && variant & 1 != 0,
            projects: samples && variant & 4 != 0,
            compares: (samples && variant & 2 != 0) || op == Op::ImageDrefGather,
            gathers: matches!(op, Op::ImageGather | Op::ImageDrefGather),
            fetches: op == Op::ImageFetch,
            reads: op == Op::ImageRead,
            writes: op == Op::ImageWrite,
            sparse,
        }
    }

    /// Whether it takes a sampled image.
    pub fn filters(&self) -> bool {
        self.implicit_lod || self.explicit_lod || self.gathers
    }
}

/// The kind of scalar that a format's texels are read as.
pub(crate) fn scalar_of_format(format: F) -> Option<u8> {
    match format {
        F::Unknown => None,
        _ if format < F::Rgba32i => Some(scalar::FLOAT),
        _ if format < F::Rgba32ui || format == F::R64i => Some(scalar::SIGNED),
        _ => Some(scalar::UNSIGNED),
    }
}

impl Validator<'_> {
    /// The image type that `ty` is, or that it pairs with a sampler.
    pub fn image(&self, ty: &Ty) -> Image {
        let i = self.def(if ty.op == Op::TypeSampledImage { ty.inner } else { ty.id });
        let (texel, dim, depth, arrayed) = (i.arg(0), Dim(i.arg(1)), i.arg(2), i.arg(3).min(1));
        Image { texel, dim, depth, arrayed, multisampled: i.arg(4) != 0, sampled: i.arg(5), format: F(i.arg(6)) }
    }

    pub fn image_type(&self, i: &Inst) -> Check {
        let image = self.image(self.ty(i.id));
        let texel = self.ty(image.texel);
        ensure!(texel.is_void() || texel.is(NUMBER), "the sampled type must be void or a numeric scalar");

        ensure!(image.depth <= 2 && image.sampled <= 2, "Depth and Sampled must be 0, 1 or 2");
        ensure!(i.arg(3) <= 1 && i.arg(4) <= 1, "Arrayed and MS must be 0 or 1");
        if let Dim::SubpassData | Dim::TileImageDataEXT = image.dim {
            ensure!(
                image.sampled == 2 || image.dim != Dim::SubpassData,
                vuid = "StandaloneSpirv-OpTypeImage-06214",
                "subpass data must have Sampled 2"
            );
            ensure!(
                image.sampled == 2 && image.format == F::Unknown,
                "an attachment has Sampled 2 and an Unknown format"
            );
            let plain = !texel.is_void() && image.depth == 0 && image.arrayed == 0;
            ensure!(
                plain || image.dim == Dim::SubpassData,
                "a tile image needs a sampled type, and Depth and Arrayed 0"
            );
        } else if image.multisampled && image.sampled == 2 {
            self.needs(C::StorageImageMultisample, "a multisampled storage image")?;
        }
        if self.options.env.is_opencl() {
            ensure!(
                texel.is_void() && !image.multisampled && image.sampled == 0,
                "an OpenCL image is void, with MS and Sampled 0"
            );
            ensure!(image.arrayed == 0 || image.dim <= Dim::_2D, "only 1D and 2D images can be arrayed in OpenCL");
            ensure!(i.args.len() > 7, "an OpenCL image needs an access qualifier");
        }
        if self.vulkan {
            let half = texel.is(FLOAT.bits(16)) && self.has(C::Float16ImageAMD);
            ensure!(
                texel.is(NUMBER.bits(32)) || texel.is(INT.bits(64)) || half,
                vuid = "StandaloneSpirv-OpTypeImage-04656",
                "the sampled type must be a 32-bit number or a 64-bit integer"
            );
            ensure!(image.sampled != 0, vuid = "StandaloneSpirv-OpTypeImage-04657", "Sampled must be 1 or 2");
            ensure!(
                image.dim != Dim::SubpassData || image.arrayed == 0,
                vuid = "StandaloneSpirv-OpTypeImage-06214",
                "subpass data cannot be arrayed"
            );
            ensure!(image.dim != Dim::Rect, vuid = "StandaloneSpirv-OpTypeImage-09638", "Vulkan has no Rect images");
            let wide = matches!(image.format, F::R64i | F::R64ui);
            let agrees = |scalar| (scalar == scalar::FLOAT) == texel.is(FLOAT) && wide == (texel.width == 64);
            ensure!(
                scalar_of_format(image.format).is_none_or(agrees),
                vuid = "StandaloneSpirv-Image-04965",
                "the format {} does not match the sampled type",
                image.format
            );
        }
        Ok(())
    }

    pub fn sampled_image_type(&self, i: &Inst) -> Check {
        ensure!(self.ty(i.arg(0)).op == Op::TypeImage, "{} must be an image type", IdOperand(i.arg(0)));
        let image = self.image(self.ty(i.id));
        ensure!(
            image.sampled <= 1,
            vuid = "StandaloneSpirv-OpTypeImage-04657",
            "a storage image cannot have a sampler"
        );
        ensure!(image.dim != Dim::Buffer || !self.since(6), "from SPIR-V 1.6, a buffer image cannot have a sampler");
        Ok(())
    }

    pub fn sampled_image(&self, i: &Inst) -> Check {
        let (result, image) =
            (self.expect_type_opcode(i, RESULT, Op::TypeSampledImage)?, self.expect_type_opcode(i, 0, Op::TypeImage)?);
        let (a, b) = (self.def(result.inner).args, self.def(image.id).args);
        ensure!(
            a.get(..2) == b.get(..2) && a.get(3..) == b.get(3..),
            "the image's type may differ from {} only in Depth",
            IdOperand(result.inner)
        );
        self.expect_type_opcode(i, 1, Op::TypeSampler).map(drop)
    }

    pub fn texel_pointer(&self, i: &Inst) -> Check {
        let at = usize::from(i.op == Op::UntypedImageTexelPointerEXT);
        let result = self.expect_operand_type(i, RESULT, POINTER)?;
        ensure!(result.storage == S::Image, "the result must point to Image storage");
        let pointer = self.expect_operand_type(i, at, POINTER)?;
        let ty = self.ty(if at == 1 { i.arg(0) } else { pointer.inner });
        ensure!(ty.op == Op::TypeImage, "{} must point to an image", IdOperand(i.arg(at)));
        let (image, pointee) = (self.image(ty), self.ty(result.inner));
        let halves = self.has(C::AtomicFloat16VectorNV)
            && ((pointee.is(FLOAT.bits(16).vector(2)) && image.format == F::Rg16f)
                || (pointee.is(FLOAT.bits(16).vector(4)) && image.format == F::Rgba16f));
        ensure!(
            result.is_untyped_pointer() || pointee.id == image.texel || halves,
            "the result must point to the image's sampled type"
        );
        ensure!(!matches!(image.dim, Dim::SubpassData | Dim::TileImageDataEXT), "an attachment has no texel pointers");
        let count = match image.dim {
            _ if image.arrayed == 0 => image.plane(),
            Dim::_1D => 2,
            Dim::_2D | Dim::Cube => 3,
            dim => fail!("an arrayed {dim} image has no texel pointers"),
        };
        ensure!(
            self.expect_operand_type(i, at + 1, INTS.bits(32))?.count == count,
            "the coordinate must have {count} components"
        );
        self.expect_operand_type(i, at + 2, INT)?;
        ensure!(
            image.multisampled || self.int(i.arg(at + 2)) == Some(0),
            "without multisampling, the sample must be the constant 0"
        );
        let atomic = matches!(image.format, F::R64i | F::R64ui | F::R32f | F::R32i | F::R32ui) || halves;
        let vuid = if at == 1 {
            "StandaloneSpirv-OpUntypedImageTexelPointerEXT-11416"
        } else {
            "StandaloneSpirv-OpImageTexelPointer-04658"
        };
        ensure!(atomic || !self.vulkan, vuid = "{vuid}", "the format {} has no atomics", image.format);
        Ok(())
    }

    /// `OpImage` and the queries.
    pub fn image_query(&self, i: &Inst) -> Check {
        let paired = matches!(i.op, Op::Image | Op::ImageQueryLod);
        let ty = self.expect_type_opcode(i, 0, if paired { Op::TypeSampledImage } else { Op::TypeImage })?;
        let image = self.image(ty);
        if let Op::ImageQuerySizeLod | Op::ImageQueryLod | Op::ImageQueryLevels = i.op {
            ensure!(image.has_levels(), "a {} image has no levels of detail", image.dim);
            ensure!(
                image.sampled == 1 || !self.vulkan,
                vuid = "StandaloneSpirv-OpImageQuerySizeLod-04659",
                "only a sampled image has levels of detail"
            );
        }
        match i.op {
            Op::Image => self.expect_same_type(i, RESULT, ty.inner),
            Op::ImageQuerySizeLod | Op::ImageQuerySize => {
                if i.op == Op::ImageQuerySizeLod {
                    ensure!(!image.multisampled, "a multisampled image has no levels of detail");
                    self.expect_operand_type(i, 1, I32)?;
                } else {
                    let single = image.multisampled || image.sampled != 1;
                    ensure!(
                        matches!(image.dim, Dim::Buffer | Dim::Rect) || (image.has_levels() && single),
                        "this image's size needs a level of detail"
                    );
                }
                let count = image.plane() - u32::from(image.dim == Dim::Cube) + image.arrayed;
                ensure!(
                    self.expect_operand_type(i, RESULT, INTS)?.count == count,
                    "the result must have {count} components"
                );
                Ok(())
            }
            Op::ImageQueryLod => {
                self.takes_derivatives(i);
                self.expect_operand_type(i, RESULT, FLOAT.vector(2))?;
                self.coordinate(i, if self.has(C::Kernel) { NUMBERS } else { FLOATS }, image.plane())
            }
            _ => {
                let counted = image.dim == Dim::_2D && image.multisampled;
                ensure!(image.dim != Dim::TileImageDataEXT, "a tile image cannot be queried");
                ensure!(i.op != Op::ImageQuerySamples || counted, "only a multisampled 2D image has samples");
                self.expect_operand_type(i, RESULT, INT).map(drop)
            }
        }
    }

    fn coordinate(&self, i: &Inst, pattern: TypePattern, count: u32) -> Check {
        ensure!(
            self.expect_operand_type(i, 1, pattern)?.count >= count,
            "the coordinate needs at least {count} components"
        );
        Ok(())
    }

    /// The instructions that sample, gather, fetch, read and write.
    pub fn image_access(&self, i: &Inst) -> Check {
        let usage = Usage::of(i.op);
        let image = self.image(self.expect_type_opcode(
            i,
            0,
            if usage.filters() { Op::TypeSampledImage } else { Op::TypeImage },
        )?);
        let texel = self.texel(i, usage, &image)?;
        let stores = usage.reads || usage.writes;
        let count = if stores && image.dim == Dim::Cube {
            3
        } else {
            image.plane() + image.arrayed + u32::from(usage.projects)
        };
        let coordinate = match () {
            () if stores => NUMBERS,
            () if !usage.filters() => INTS,
            () if usage.compares || usage.gathers => FLOATS,

            () if usage.explicit_lod && !usage.projects => NUMBERS,
            () => FLOATS,
        };
        let has_any_width = usage.filters() && !usage.compares && !usage.gathers && self.has(C::Float16ImageAMD);
        self.coordinate(i, if has_any_width { coordinate } else { coordinate.bits(32) }, count)?;
        ensure!(!(usage.filters() && image.multisampled), "a multisampled image cannot be sampled");
        if usage.implicit_lod {
            self.takes_derivatives(i);
        }
        if usage.projects {
            ensure!(
                image.dim != Dim::Cube && image.dim <= Dim::Rect && image.arrayed == 0,
                "only a 1D, 2D, 3D or Rect image without layers can be projected"
            );
        }
        if usage.compares {
            self.expect_operand_type(i, 2, F32)?;
            ensure!(
                image.dim != Dim::_3D || !self.vulkan,
                vuid = "StandaloneSpirv-OpImage-04777",
                "a 3D image has no depth comparison"
            );
        } else if usage.gathers {
            self.expect_operand_type(i, 2, I32)?;
            ensure!(
                self.is_constant(i.arg(2)) || !self.vulkan,
                vuid = "StandaloneSpirv-OpImageGather-04664",
                "the component must be a constant"
            );
        }
        ensure!(
            !usage.gathers || matches!(image.dim, Dim::_2D | Dim::Cube | Dim::Rect),
            "only 2D, Cube and Rect images can be gathered"
        );
        ensure!(
            !usage.fetches || (image.dim != Dim::Cube && image.sampled == 1),
            "a fetch needs a sampled image that is not a cube"
        );
        if stores {
            self.storage_image(i, usage, &image)?;
        }
        let at =
            2 + usize::from(usage.compares || usage.gathers || usage.writes) + usize::from(i.op == Op::ImageGatherQCOM);
        self.texel_signedness(ImageOperands(i.arg(at)), usage, &image, texel)?;
        self.image_operands(i, at, usage, &image)
    }

    /// The type of the texel that is yielded or written.
    fn texel(&self, i: &Inst, usage: Usage, image: &Image) -> Check<&Ty> {
        let mut texel = self.at(i, if usage.writes { 2 } else { RESULT });
        if usage.sparse {
            let members = self.def(self.expect_type_opcode(i, RESULT, Op::TypeStruct)?.id);
            ensure!(
                members.args.len() == 2 && self.ty(members.arg(0)).is(INT),
                "the result must be an integer and a texel"
            );
            texel = self.ty(members.arg(1));
        }
        let opencl = self.options.env.is_opencl();
        let pattern = match () {
            () if usage.reads && opencl && image.depth == 1 => FLOAT,
            () if usage.writes || (usage.reads && !self.vulkan && !opencl) => NUMBERS,
            () if usage.compares && !usage.gathers => NUMBER,
            () => NUMBER.vector(4),
        };
        ensure!(
            texel.is(pattern) || !(usage.reads && self.vulkan),
            vuid = "StandaloneSpirv-Result-04780",
            "the texel must be {pattern}"
        );
        ensure!(texel.is(pattern), "the texel must be {pattern}");
        let untyped = self.ty(image.texel).is_void() && !usage.compares;
        ensure!(
            untyped || texel.component == image.texel,
            "the texel must be made of the image's sampled type {}",
            IdOperand(image.texel)
        );
        Ok(texel)
    }

    fn storage_image(&self, i: &Inst, usage: Usage, image: &Image) -> Check {
        ensure!(image.dim != Dim::TileImageDataEXT, "a tile image has instructions of its own");
        ensure!(image.sampled != 1, "a sampled image cannot be read or written as storage");
        if image.dim == Dim::SubpassData {
            ensure!(i.op == Op::ImageRead, "subpass data can only be read, with OpImageRead");
            self.only_in(i, stage::FRAGMENT, "reading subpass data");
            let at = self.def(i.arg(1));
            let origin = at.op == Op::ConstantNull
                || (at.op == Op::ConstantComposite && at.args.iter().all(|&part| self.int(part) == Some(0)));
            ensure!(
                origin || !self.vulkan,
                vuid = "StandaloneSpirv-SubpassData-04660",
                "subpass data is read at the constant (0, 0)"
            );
        } else if self.vulkan && image.format == F::Unknown {
            let capability =
                if usage.writes { C::StorageImageWriteWithoutFormat } else { C::StorageImageReadWithoutFormat };
            self.needs(capability, "a storage image of Unknown format")?;
        }
        let needs = [
            (image.dim == Dim::_1D, C::Image1D),
            (image.dim == Dim::Rect, C::ImageRect),
            (image.dim == Dim::Buffer, C::ImageBuffer),
            (image.dim == Dim::Cube && image.arrayed == 1, C::ImageCubeArray),
            (image.multisampled && image.arrayed == 1, C::ImageMSArray),
        ];
        needs
            .iter()
            .filter(|pair| pair.0 && image.sampled == 2)
            .try_for_each(|pair| self.needs(pair.1, "this storage image"))
    }

    pub fn tile_image_read(&self, i: &Inst) -> Check {
        self.only_in(i, stage::FRAGMENT, "reading an attachment");
        let color = i.op == Op::ColorAttachmentReadEXT;
        let result = self.expect_operand_type(
            i,
            RESULT,
            if color {
                NUMBERS
            } else if i.op == Op::DepthAttachmentReadEXT {
                F32
            } else {
                I32
            },
        )?;
        if color {
            let image = self.image(self.expect_type_opcode(i, 0, Op::TypeImage)?);
            ensure!(image.dim == Dim::TileImageDataEXT, "the attachment must be a tile image");
            ensure!(result.component == image.texel, "the result must be made of the image's sampled type");
        }
        self.expect_operand_types(i, usize::from(color), &[INT])
    }
}
