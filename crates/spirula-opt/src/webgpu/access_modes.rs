//! `--legalize-access-modes`: gives storage buffers and storage images the access modes that WGSL has.
//!
//! A buffer cannot be write-only, and is read-only as a whole. Most image formats cannot be both read and written, so
//! an image gets the narrowest mode that its uses allow. Linear in the module.

use spirula_grammar::{Decoration, Op};
use spirula_ir::Module;
use spirula_ir::image::ImageKind;
use spirula_ir::origin::Origins;
use spirula_reflect::{Descriptor, DescriptorType};

use super::variables::list_variables;
use crate::error::PassResult;
use crate::utils::traversal;
use crate::utils::types::get_innermost_type;

pub fn legalize_access_modes(module: &mut Module) -> PassResult {
    let origins = Origins::new(module);
    let [is_read, is_written] = [ImageKind::Read, ImageKind::Write].map(|kind| {
        let accesses = traversal::iter_instructions(module).filter_map(|id| module.image_inst(id));
        let matching = accesses.filter(|access| access.kind() == kind || access.kind() == ImageKind::TexelPointer);
        origins.compute_backward_slice(matching.map(|access| access.image()))
    });
    // `Origins` does not follow a handle through memory.
    let stores_handles = traversal::iter_instructions(module).any(|id| {
        module.op(id) == Op::Store && module.ids(id).any(|id| module.is_handle(module.strip_arrays(module.ty(id))))
    });
    for variable in list_variables(module, |_| true) {
        match Descriptor::of(module, variable).map(|descriptor| descriptor.kind) {
            Some(DescriptorType::StorageBuffer) => {
                let block = get_innermost_type(module, module.ty(variable));
                for id in [variable, block] {
                    module.remove_annotations(id, |module, annotation| {
                        module.as_decorate(annotation).is_some_and(|found| found.kind == Decoration::NonReadable)
                    });
                }
                // Translators read the decorations of the members only in a `BufferBlock`.
                if module.is_decorated(block, Decoration::Block) && super::wgsl_layout::is_read_only(module, variable) {
                    module.decorate(variable, Decoration::NonWritable, &[]);
                }
            }
            Some(DescriptorType::StorageImage) if !stores_handles => match (is_read[variable], is_written[variable]) {
                (false, true) => module.decorate(variable, Decoration::NonReadable, &[]),
                (true, false) => module.decorate(variable, Decoration::NonWritable, &[]),
                _ => {}
            },
            _ => {}
        }
    }
    Ok(())
}
