//! Gives each loaded image the type of the variable that it comes from. Linear in the module.
//!
//! DXC applies `[[vk::image_format]]` to the variable alone: loads, locals and parameters keep the format that the HLSL
//! type implies. Once inlining and promotion have removed the locals and parameters, the declared type can be propagated.

use spirula_grammar::Op;
use spirula_ir::views::SampledImage;
use spirula_ir::{Id, Module};

use crate::utils::{traversal, types};

/// Returns whether any type changed. Requires definitions to precede their uses in block order.
pub fn propagate_image_types(module: &mut Module) -> bool {
    let image_types = types::find_types_and_arrays(module, |ty| module.image_type(ty).is_some());
    let values: Vec<Id> = traversal::iter_instructions(module).filter(|&id| image_types[module.ty(id)]).collect();
    let mut changed = false;
    for id in values {
        let expected = match module.op(id) {
            Op::SampledImage => {
                let image = module.ty(SampledImage::new(module, id).image());
                let is_mismatched = module.op(image) == Op::TypeImage && image != module.image_within(module.ty(id));
                is_mismatched.then(|| module.intern(Op::TypeSampledImage, Id::NONE, &[image.0]))
            }
            _ => types::infer_result_type(module, id).filter(|&ty| image_types[ty]),
        };
        if let Some(expected) = expected.filter(|&ty| ty != module.ty(id)) {
            module.set_ty(id, expected);
            changed = true;
        }
    }
    changed
}
