//! Folds the users of loop phis that turned out to be float constants.
//!
//! Such a constant rarely decides a branch or an index, so one pass over its users replaces a whole further round.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{BlockIx, Effect, Function, Id, Module};

use crate::analysis::ModuleInfo;
use crate::optimize::fold::FoldingBuilder;

/// Whether `value` is a constant that a branch or an index could depend on directly.
pub fn is_control_constant(module: &Module, value: Id) -> bool {
    module.is_const(value) && module.op(module.scalar_type(module.ty(value))) != Op::TypeFloat
}

/// Folds each instruction that has a replaced operand, in the blocks that satisfy `is_reached`.
/// Returns whether that gave a [control
/// constant](is_control_constant), or left a phi with constant inputs only.
pub fn refold_users(
    module: &mut Module,
    info: &ModuleInfo,
    function: &mut Function,
    is_reached: impl Fn(BlockIx) -> bool,
) -> bool {
    let mut builder = FoldingBuilder::for_single_instructions(module, info);
    let mut enables_more = false;
    for index in function.block_indices().filter(|&index| is_reached(index)) {
        let block = &mut function[index];
        let has_only_constants = |&phi: &Id| {
            let module = &*builder.module;
            let inputs = module.phi_inputs(phi);
            inputs.iter().any(|input| module.is_removed(input[0]))
                && inputs.iter().all(|input| module.is_const(module.resolve(input[0])))
        };
        enables_more |= block.phis.iter().any(has_only_constants);
        let is_affected = |module: &Module, id| module.ids(id).any(|operand| module.is_removed(operand));
        let Some(first) = block.body.iter().position(|&id| is_affected(builder.module, id)) else { continue };
        let rest = block.body.split_off(first);
        builder.out = std::mem::take(&mut block.body);
        for id in rest {
            let effect = info.get_effect(builder.module, id);
            let may_fold = effect <= Effect::Pure && is_affected(builder.module, id);
            builder.module.resolve_operands(id);
            if !may_fold || builder.module.is_decorated(id, Decoration::NonUniform) {
                builder.out.push(id);
                continue;
            }
            builder.loc = builder.module.loc(id);
            let value = builder.fold_and_insert(id, effect);
            builder.module.replace_with_alias(id, value);
            enables_more |= is_control_constant(builder.module, value);
        }
        block.body = std::mem::take(&mut builder.out);
    }
    enables_more
}
