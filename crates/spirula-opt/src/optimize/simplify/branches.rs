//! Leaving a block: deciding its branch where the condition is known, within the rules of structured control flow.

use spirula_grammar::Op;
use spirula_ir::views::{CondBranch, Switch};
use spirula_ir::{BlockIx, Function, Id};

use super::Simplifier;
use crate::Steps;
use crate::optimize::fold::constants;

impl Simplifier<'_> {
    /// Records the value of the branch condition of `pred`, the only predecessor of `block`.
    #[inline]
    pub(super) fn record_condition(&mut self, function: &Function, pred: BlockIx, block: BlockIx) {
        let (module, branch) = (&*self.builder.module, function[pred].terminator);
        if module.op(branch) == Op::BranchConditional
            && CondBranch::new(module, branch).true_label() != CondBranch::new(module, branch).false_label()
            && self.steps.contains(Steps::BRANCHES)
        {
            self.conditions.insert(
                CondBranch::new(module, branch).condition(),
                (block, CondBranch::new(module, branch).true_label() == function[block].label),
            );
        }
    }

    /// Replaces the condition at operand `position` by a constant, if a dominating branch has tested it.
    #[inline]
    pub(super) fn use_known_condition(&mut self, id: Id, position: usize) {
        if let Some(&(block, truth)) = self.conditions.get(&self.builder.module.arg(id, position))
            && self.builder.dominator_tree.dominates(block, self.builder.block)
        {
            let constant = self.builder.module.constant_bool(truth);
            self.builder.module.set_arg(id, position, constant);
        }
    }

    /// Simplifies a block's terminator. Returns its one feasible successor, if it has others that are not.
    #[inline]
    pub(super) fn fold_terminator(&mut self, function: &mut Function, index: BlockIx) -> Option<BlockIx> {
        let branch = function[index].terminator;
        self.builder.module.resolve_operands(branch);
        if !self.steps.contains(Steps::BRANCHES) {
            return None;
        }
        let target = match self.builder.module.op(branch) {
            Op::BranchConditional => self.decide_conditional(branch)?,
            Op::Switch => self.decide_switch(branch)?,
            _ => return None,
        };
        let (module, is_structured) = (&mut *self.builder.module, self.builder.info.is_structured);
        let (only, is_switch) = (module.block_of(target), module.op(branch) == Op::Switch);
        let merge = module.merge_target(&function[index]).filter(|_| !module.is_loop(&function[index]));
        // A conditional branch without a merge of its own may depends on this construct: by leaving an `if` early, or
        // by falling through to another case or arm.
        let requires_construct = |target: BlockIx| {
            self.cfg.preds(target).iter().any(|&pred| {
                pred != index && pred < target && module.op(function[pred].terminator) == Op::BranchConditional
            })
        };
        let is_construct_required = match merge {
            Some(merge) => {
                !is_switch && requires_construct(merge)
                    || self.cfg.succs(index).iter().any(|&case| case < merge && requires_construct(case))
            }
            None => false,
        };
        if is_structured && is_construct_required {
            return None;
        }
        if is_structured && self.cfg.succs(index).iter().any(|&succ| succ <= index && succ != only) {
            // A loop keeps its back edge, even a dead one.
            return Some(only);
        }
        if is_switch && is_structured {
            self.edges_changed |= self.cfg.succs(index).len() > 1;
            let (zero, module) = (self.builder.module.constant_u32(0), &mut *self.builder.module);
            module.rewrite(branch, Op::Switch, Id::NONE, &[zero.0, target.0]);
        } else {
            module.set_branch(&mut function[index], target);
            self.edges_changed = true;
        }
        Some(only)
    }

    fn decide_conditional(&mut self, branch: Id) -> Option<Id> {
        let module = &mut *self.builder.module;
        if module.op(CondBranch::new(module, branch).condition()) == Op::LogicalNot {
            module.set_arg(
                branch,
                CondBranch::CONDITION,
                module.unary_operand(CondBranch::new(module, branch).condition()),
            );
            // The labels, and the weights if there are any.
            for position in [CondBranch::TRUE_LABEL, CondBranch::WEIGHTS] {
                let pair = [module.word(branch, position), module.word(branch, position + 1)];
                module.set_word(branch, position, pair[1]);
                module.set_word(branch, position + 1, pair[0]);
            }
        }
        self.use_known_condition(branch, CondBranch::CONDITION);
        let branch = CondBranch::new(self.builder.module, branch);
        let has_one_target = branch.true_label() == branch.false_label();
        let truth = self.builder.module.const_bool(branch.condition()).or(has_one_target.then_some(true))?;
        Some(branch.get_label(truth))
    }

    fn decide_switch(&self, branch: Id) -> Option<Id> {
        let module = &*self.builder.module;
        let (selector, default) = (Switch::new(module, branch).selector(), Switch::new(module, branch).default_label());
        let Some(bits) = module.const_bits(selector) else {
            return module.targets(branch).all(|target| target == default).then_some(default);
        };
        Some(constants::select_case(module, branch, bits))
    }
}
