//! Makes an image instruction's `Offset` a `ConstOffset` once it is a constant. Outside gathers, Vulkan has only that.

use spirula_grammar::{ImageOperands, Op};
use spirula_ir::{Function, Module, numeric_effect};

pub fn convert_constant_offsets(module: &mut Module, function: &Function) {
    for &id in function.blocks.iter().flat_map(|block| &block.body) {
        if numeric_effect(module.op(id)).is_none()
            && !matches!(module.op(id), Op::Load | Op::Store | Op::AccessChain | Op::ExtInst)
            && let Some(image) = module.image_inst(id)
            && let Some(offset) = image.operand(ImageOperands::Offset).map(|offset| module.resolve(offset))
            && (module.is_const(offset) || module.is_spec_const(offset))
            && !image.mask().contains(ImageOperands::ConstOffset)
        {
            // No bit lies between the two, so the operand keeps its position.
            let (position, mask) = (image.mask_position(), image.mask().without(ImageOperands::Offset));
            module.set_word(id, position, (mask | ImageOperands::ConstOffset).0);
        }
    }
}
