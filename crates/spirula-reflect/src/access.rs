//! Whether a module's code reads or writes each resource. Linear in the module, but for one sort.

use spirula_grammar::{Decoration, Op};
use spirula_ir::image::ImageKind;
use spirula_ir::origin::Origins;
use spirula_ir::views::{CopyMemory, Load, Store};
use spirula_ir::{CallGraph, Effect, Id, IdMap, Module};

/// What the code that an entry point reaches may do with a resource's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Access {
    /// It is unused, or only its size is queried.
    None,
    /// It is read, and never written.
    Read,
    /// It is written, and never read.
    Write,
    /// It is read and written, or passed to an instruction that may do both.
    ReadWrite,
}

/// The variables that are read, and those that are written.
pub struct AccessAnalysis {
    is_read: IdMap<bool>,
    is_written: IdMap<bool>,
}

impl AccessAnalysis {
    pub fn new(module: &Module) -> AccessAnalysis {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for index in CallGraph::new(module, false).bottom_up {
            for &id in module.functions[index].blocks.iter().flat_map(|block| &block.body) {
                visit_accesses(module, id, |operand, access| {
                    reads.extend(matches!(access, Access::Read | Access::ReadWrite).then_some(operand));
                    writes.extend(matches!(access, Access::Write | Access::ReadWrite).then_some(operand));
                });
            }
        }
        let origins = Origins::new(module);
        AccessAnalysis {
            is_read: origins.compute_backward_slice(reads),
            is_written: origins.compute_backward_slice(writes),
        }
    }

    /// The access to `variable`. `is_writable` is false for a kind of descriptor that no shader can write.
    pub fn get_access(&self, module: &Module, variable: Id, is_writable: bool) -> Access {
        let is_read = self.is_read[variable] && !module.is_decorated(variable, Decoration::NonReadable);
        let is_written =
            is_writable && self.is_written[variable] && !module.is_decorated(variable, Decoration::NonWritable);
        match (is_read, is_written) {
            (false, false) => Access::None,
            (true, false) => Access::Read,
            (false, true) => Access::Write,
            (true, true) => Access::ReadWrite,
        }
    }
}

/// Visits the pointers and handles whose memory the instruction `id` may access.
fn visit_accesses(module: &Module, id: Id, mut visit: impl FnMut(Id, Access)) {
    let is_resource =
        |&value: &Id| module.is_pointer(module.ty(value)) || module.is_handle(module.strip_arrays(module.ty(value)));
    let access = match module.op(id) {
        Op::Load if module.is_handle(module.strip_arrays(module.ty(id))) => return,
        Op::Load => return visit(Load::new(module, id).pointer(), Access::Read),
        Op::Store => {
            let store = Store::new(module, id);
            // A stored pointer or handle cannot be followed any further.
            Some(store.value()).filter(is_resource).into_iter().for_each(|value| visit(value, Access::ReadWrite));
            return visit(store.pointer(), Access::Write);
        }
        Op::CopyMemory | Op::CopyMemorySized => {
            visit(CopyMemory::new(module, id).source(), Access::Read);
            return visit(CopyMemory::new(module, id).target(), Access::Write);
        }
        // `Origins` follows the image of a pair, so only the sampler counts as read here.
        Op::SampledImage => return visit(spirula_ir::views::SampledImage::new(module, id).sampler(), Access::Read),
        Op::AtomicLoad | Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixLoadNV => Access::Read,
        Op::AtomicStore | Op::CooperativeMatrixStoreKHR | Op::CooperativeMatrixStoreNV => Access::Write,
        Op::FunctionCall | Op::Select | Op::ArrayLength | Op::UntypedArrayLengthKHR => return,
        _ if module.derivation(id).is_some() || module.effect(id) == Effect::Debug => return,
        _ => match module.image_inst(id).map(|image| image.kind()) {
            Some(ImageKind::Query) => return,
            Some(ImageKind::Write) => Access::Write,
            Some(ImageKind::TexelPointer) | None => Access::ReadWrite,
            Some(_) => Access::Read,
        },
    };
    module.ids(id).filter(is_resource).for_each(|operand| visit(operand, access));
}
