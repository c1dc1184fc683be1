//! Sharing equal subgroup operations in straight-line code.
//!
//! Their results depend on the set of active invocations, which a branch, a merge, a call or a demotion may change. So only the
//! operations since the last of those are compared, and only the latest few, which keeps the cost linear.

use spirula_grammar::{Class, Op};
use spirula_ir::{BlockIx, Function, Id};

use super::Simplifier;
use crate::Steps;

const MAX_COMPARISONS: usize = 16;

pub fn is_subgroup_operation(op: Op) -> bool {
    op.info().is_some_and(|info| info.class() == Class::NonUniform)
}

impl Simplifier<'_> {
    /// Forgets the earlier operations at the start of `block`, unless it only continues the block before it.
    #[inline]
    pub(super) fn track_reconvergence(&mut self, function: &Function, block: BlockIx) {
        let module = &*self.builder.module;
        let is_continuation = matches!(*self.cfg.preds(block), [pred] if pred.0 + 1 == block.0 && module.op(function[pred].terminator) == Op::Branch);
        if !is_continuation || self.reconverges[block.index()] {
            self.subgroup_operations.clear();
        }
        for target in module.merge_target(&function[block]).into_iter().chain(module.continue_target(&function[block]))
        {
            self.reconverges[target.index()] = true;
        }
    }

    pub(super) fn simplify_subgroup_operation(&mut self, id: Id) {
        let module = &*self.builder.module;
        let get_parts = |id| (module.op(id), module.ty(id), module.words(id));
        let is_equal = |&&earlier: &&Id| get_parts(earlier) == get_parts(id) && module.same_decorations(earlier, id);
        match self.subgroup_operations.iter().rev().take(MAX_COMPARISONS).find(is_equal) {
            Some(&earlier) if self.steps.contains(Steps::NUMBER) => self.replace_instruction(id, earlier),
            _ => {
                self.subgroup_operations.push(id);
                self.builder.out.push(id);
            }
        }
    }
}
