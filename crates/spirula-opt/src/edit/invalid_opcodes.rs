//! `--replace-invalid-opcode`: replaces the derivatives and barriers that the stage of the entry points lacks.

use spirula_grammar::{Capability, Class, ExecutionMode, ExecutionModel, Op};
use spirula_ir::Module;

use crate::error::PassResult;
use crate::utils::traversal;

/// What an instruction that the stage lacks gives instead, as in `spirv-opt`.
const PLACEHOLDER: u64 = 0xDEAD_BEEF_DEAD_BEEF;

/// Replaces derivatives where there are none, and barriers where there are none, if all entry points have one stage.
pub fn replace_invalid_opcodes(module: &mut Module) -> PassResult {
    let Some(model) = module.entries().next().map(|entry| entry.model) else { return Ok(()) };
    if module.entries().any(|entry| entry.model != model)
        || model == ExecutionModel::Kernel
        || module.has_capability(Capability::Linkage)
    {
        return Ok(());
    }
    let has_quads = module.modes().any(|(_, mode, _)| {
        matches!(mode, ExecutionMode::DerivativeGroupQuadsKHR | ExecutionMode::DerivativeGroupLinearKHR)
    });
    let has_derivatives = model == ExecutionModel::Fragment || has_quads;
    let lacks_barriers = !module.is_at_least(3)
        && matches!(
            model,
            ExecutionModel::Vertex
                | ExecutionModel::TessellationEvaluation
                | ExecutionModel::Geometry
                | ExecutionModel::Fragment
        );
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            let module = &mut *builder.module;
            let is_derivative = module.op(id).info().is_some_and(|info| info.class() == Class::Derivative)
                || module.image_inst(id).is_some_and(|image| image.has_implicit_lod());
            if is_derivative && !has_derivatives {
                let ty = module.ty(id);
                let value =
                    if module.op(ty) == Op::TypeStruct { module.null(ty) } else { module.constant(ty, PLACEHOLDER) };
                module.replace_with_alias(id, value);
            } else if module.op(id) == Op::ControlBarrier && lacks_barriers {
                module.remove(id);
            }
            Ok(())
        })
    })
}
