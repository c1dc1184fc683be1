//! The weighted sampling and block matching of `SPV_QCOM_image_processing`, whose textures are reserved for them.

use crate::prelude::*;
use Decoration as D;

const FAMILY: RuleFamily = RuleFamily::ImageProcessing;

impl Validator<'_> {
    pub fn image_processing(&self, i: &Inst) -> Check {
        let windowed = matches!(i.op, Op::ImageBlockMatchWindowSSDQCOM | Op::ImageBlockMatchWindowSADQCOM);
        match i.op {
            Op::ImageBoxFilterQCOM => Ok(()),
            Op::ImageSampleWeightedQCOM => self.reserved(i.arg(2), 0, D::WeightTextureQCOM),
            _ => [i.arg(0), i.arg(2)].into_iter().try_for_each(|operand| {
                self.reserved(operand, 0, D::BlockMatchTextureQCOM)?;
                if windowed { self.reserved(operand, 1, D::BlockMatchSamplerQCOM) } else { Ok(()) }
            }),
        }
    }

    /// Checks that the image (`half` 0) or the sampler (1) of a sampled image is loaded from a decorated variable.
    fn reserved(&self, sampled_image: u32, half: usize, kind: D) -> Check {
        let pair = self.def(sampled_image);
        let load = if pair.op == Op::SampledImage { self.def(pair.arg(half)) } else { pair };
        ensure!(load.op == Op::Load, "{} must be loaded from its variable", IdOperand(load.id));
        let is_decorated = self.decorated(load.arg(0), kind) || self.decorated(self.root(load.arg(0)), kind);
        ensure!(is_decorated, "{} must be decorated {kind}", IdOperand(load.arg(0)));
        Ok(())
    }

    /// Checks an instruction that takes a reserved texture.
    pub fn processed_texture_use(&self, i: &Inst) -> Check {
        let ordinary = (Op::ImageSampleImplicitLod..=Op::ImageQuerySamples).contains(&i.op)
            || (Op::ImageSparseSampleImplicitLod..=Op::ImageSparseDrefGather).contains(&i.op)
            || i.op == Op::ImageSparseRead;
        ensure!(!ordinary, "a texture for weights or block matching cannot be used by {}", i.op);
        Ok(())
    }

    /// Checks the Mode operand of `OpImageGatherQCOM`.
    pub fn check_gather_mode(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, 3, I32)?;
        let capability = match self.int(i.arg(3)) {
            None => return Ok(()),
            Some(0) => Capability::ImageGatherLinearQCOM,
            Some(1..=3) => Capability::ImageGatherExtendedModesQCOM,
            Some(mode) => fail!("{mode} is not a gather mode"),
        };
        self.require_capability(capability, "this gather mode", ErrorCategory::Capability)
    }
}
