//! The optional operands of image instructions.

use super::images::{Image, Usage, scalar_of_format};
use crate::prelude::*;
use Capability as C;
use spirula_grammar::ImageOperands as I;

const FAMILY: RuleFamily = RuleFamily::ImageOperands;

impl Validator<'_> {
    /// Checks the mask at operand `at`, if there is one, and the operands that it announces.
    pub fn image_operands(&self, i: &Inst, at: usize, usage: Usage, image: &Image) -> Check {
        let mask = I(i.arg(at));
        ensure!(image.multisampled == mask.contains(I::Sample), "Sample is for exactly the multisampled images");
        ensure!(!usage.explicit_lod || mask.0 != 0, "an explicit level of detail needs Lod or Grad");
        ensure!(!mask.contains(I::Lod | I::Grad), "Lod and Grad exclude each other");
        let offsets = mask & (I::Offset | I::ConstOffset | I::ConstOffsets | I::Offsets);
        ensure!(offsets.0.count_ones() <= 1, "there can be only one kind of offset, not {offsets}");
        ensure!(offsets.0 == 0 || image.dim != Dim::Cube, "a cube has no offsets");
        if self.options.env.is_opencl() {
            ensure!(
                !(mask.contains(I::ConstOffset) || (usage.writes && i.args.len() > at)),
                "OpenCL does not allow these image operands"
            );
        }
        let mut n = at + 1;
        for bit in mask.bits() {
            self.image_operand(i, n, bit, mask, usage, image)?;
            n += bit.info().map_or(0, |info| info.parameters().len());
        }
        Ok(())
    }

    fn image_operand(&self, i: &Inst, n: usize, bit: I, mask: I, usage: Usage, image: &Image) -> Check {
        let planar = |n, pattern| {
            ensure!(
                self.expect_operand_type(i, n, pattern)?.count == image.plane(),
                "{bit} must have {} components",
                image.plane()
            );
            Ok(())
        };
        let gathers_lod = usage.gathers && !usage.compares && self.has(C::ImageGatherBiasLodAMD);
        let applies = match bit {
            I::Bias => usage.implicit_lod || gathers_lod,
            I::Lod => {
                let stores_lod = self.has(C::ImageReadWriteLodAMD) || self.has(C::ImageMipmap);
                usage.explicit_lod || usage.fetches || gathers_lod || ((usage.reads || usage.writes) && stores_lod)
            }
            I::Grad => usage.explicit_lod,
            I::ConstOffsets => usage.gathers,
            I::Sample => !usage.filters(),
            I::MinLod => usage.implicit_lod || mask.contains(I::Grad),
            I::MakeTexelAvailable => usage.writes,
            I::MakeTexelVisible => usage.reads,
            _ => true,
        };
        ensure!(applies, "{bit} does not apply to this {}", i.op);
        match bit {
            I::Bias | I::Lod | I::MinLod => {
                self.expect_operand_type(i, n, if usage.filters() { F32 } else { I32 })?;
                ensure!(image.has_levels() && !image.multisampled, "{bit} needs an image with levels of detail");
            }
            I::Grad => (n..n + 2).try_for_each(|n| planar(n, FLOATS.bits(32)))?,
            I::ConstOffset => {
                planar(n, INTS.bits(32))?;
                ensure!(self.is_constant(i.arg(n)) || self.unlegalized(), "ConstOffset must be a constant");
            }
            I::Offset => {
                planar(n, INTS.bits(32))?;
                let allowed = usage.gathers || self.unlegalized() || self.options.allow_offset_texture_operand;
                ensure!(
                    allowed || !self.vulkan,
                    vuid = "RuntimeSpirv-Offset-10213",
                    "only a gather can have an Offset; others take ConstOffset"
                );
            }
            I::ConstOffsets => {
                let ty = self.expect_type_opcode(i, n, Op::TypeArray)?;
                ensure!(
                    ty.count == 4 && self.ty(ty.inner).is(I32.vector(2)),
                    "ConstOffsets must be four pairs of 32-bit integers"
                );
                ensure!(self.is_constant(i.arg(n)), "ConstOffsets must be a constant");
            }
            I::Sample => drop(self.expect_operand_type(i, n, I32)?),
            I::MakeTexelAvailable | I::MakeTexelVisible => {
                ensure!(mask.contains(I::NonPrivateTexel), "{bit} needs NonPrivateTexel");
                self.memory_scope(i, i.arg(n))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that texels are extended as their format and their type say.
    pub fn texel_signedness(&self, mask: I, usage: Usage, image: &Image, texel: &Ty) -> Check {
        let extends = mask & (I::SignExtend | I::ZeroExtend);
        ensure!(
            extends.0 == 0 || usage.writes || usage.sparse || texel.is(INTS),
            "{extends} needs a texel of integers"
        );
        ensure!(
            !extends.contains(I::ZeroExtend) || usage.writes || usage.sparse || texel.is(UINTS),
            "ZeroExtend needs an unsigned texel"
        );
        if !self.vulkan || !texel.is(INTS) {
            return Ok(());
        }

        let accessed = if extends.contains(I::SignExtend) {
            scalar::SIGNED
        } else if extends.0 != 0 {
            scalar::UNSIGNED
        } else {
            texel.scalar
        };
        ensure!(
            scalar_of_format(image.format).is_none_or(|stored| stored == accessed),
            vuid = "StandaloneSpirv-Image-04965",
            "the access and the format {} differ in signedness",
            image.format
        );
        Ok(())
    }
}
