//! The IR verifier, which checks the invariants that function-level steps rely on.
//!
//! It is not the SPIR-V validator: it knows nothing of types, and it accepts intermediate states that are not valid
//! SPIR-V. The optimizer runs it after every step in debug builds. The cost is linear in the function's size.

use rustc_hash::FxHashMap;
use spirula_grammar::{Capability, Op, StorageClass};

use crate::analysis::{Cfg, Dominators};
use crate::id::{BlockIx, Id};
use crate::inst::views::Variable;
use crate::inst::{Effect, numeric_effect};
use crate::module::{Function, Module, is_terminator};

/// A violated invariant. Ids are the module's own, as [`Module::format_function`] prints them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum VerifyError {
    #[error("%{} is in a block, but it was removed or replaced", .0.0)]
    RemovedInstruction(Id),
    #[error("%{} is listed more than once", .0.0)]
    DuplicateInstruction(Id),
    #[error("stale operand: {op} %{} uses %{}, which was removed or replaced", user.0, operand.0)]
    StaleOperand { op: Op, user: Id, operand: Id },
    #[error("{op} %{} uses %{}, whose definition does not dominate it", user.0, operand.0)]
    NotDominated { op: Op, user: Id, operand: Id },
    #[error("block {} ends in {op}, which is not a terminator", block.0)]
    MissingTerminator { block: BlockIx, op: Op },
    #[error("label %{} does not map to a block of the function", .0.0)]
    UnknownLabel(Id),
    #[error("stale CFG: it differs from the function's branches")]
    StaleCfg,
    #[error("block {} is not in structured order: {reason}", block.0)]
    BlockOrder { block: BlockIx, reason: &'static str },
    #[error("phi %{} in block {} does not have one input per predecessor, in their order", phi.0, block.0)]
    PhiInputs { phi: Id, block: BlockIx },
}

/// Whether a function may still list or use instructions that were removed or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliases {
    /// It may not.
    Resolved,
    /// It may, and what each operand resolves to is checked instead.
    Pending,
}

impl Module {
    /// Checks that `function` is normalized, that `cfg` is its current graph, and that each operand is resolved and is
    /// dominated by its definition.
    pub fn verify_function(&self, function: &Function, cfg: &Cfg, aliases: Aliases) -> Result<(), VerifyError> {
        self.verify_labels(function)?;
        // Predecessors are in block order, so they do not depend on which side of a branch names a successor.
        let current_cfg = Cfg::new(self, function);
        let has_same_edges = cfg.block_count() == function.blocks.len()
            && function.block_indices().all(|block| cfg.preds(block) == current_cfg.preds(block));
        if !has_same_edges {
            return Err(VerifyError::StaleCfg);
        }
        self.verify_block_order(function, cfg)?;
        self.verify_phi_inputs(function, cfg)?;
        self.verify_operands(function, cfg, aliases)
    }

    /// Checks that every label that is defined or named maps to its block, which building a [`Cfg`] relies on.
    fn verify_labels(&self, function: &Function) -> Result<(), VerifyError> {
        for (block, contents) in function.block_indices().zip(&function.blocks) {
            let op = self.op(contents.terminator);
            if !is_terminator(op) {
                return Err(VerifyError::MissingTerminator { block, op });
            }
            let declared = self.ids(contents.merge).filter(|_| self.op(contents.merge) != Op::LoopControlINTEL);
            for label in [contents.label].into_iter().chain(self.targets(contents.terminator)).chain(declared) {
                if function.blocks.get(self.block_of(label).index()).is_none_or(|found| found.label != label) {
                    return Err(VerifyError::UnknownLabel(label));
                }
            }
        }
        Ok(())
    }

    fn verify_block_order(&self, function: &Function, cfg: &Cfg) -> Result<(), VerifyError> {
        let is_structured = self.has_capability(Capability::Shader);
        let mut is_declared = vec![false; function.blocks.len()];
        // The merge block of each open construct, innermost last.
        let mut open_merges: Vec<BlockIx> = Vec::new();
        for (block, contents) in function.block_indices().zip(&function.blocks) {
            let require =
                |holds: bool, reason| if holds { Ok(()) } else { Err(VerifyError::BlockOrder { block, reason }) };
            let has_earlier_pred = cfg.preds(block).first().is_some_and(|&pred| pred < block);
            let is_entered = block == BlockIx::ENTRY || has_earlier_pred || is_declared[block.index()];
            require(is_entered, "no earlier block branches to it or declares it")?;
            if !is_structured {
                continue;
            }
            let has_back_edge = cfg.preds(block).last().is_some_and(|&pred| pred >= block);
            require(
                !has_back_edge || self.is_loop(contents),
                "a later block branches to it, but it is no loop header",
            )?;
            open_merges.pop_if(|merge| *merge == block);
            if let Some(merge) = self.merge_target(contents) {
                let is_nested = block < merge && open_merges.last().is_none_or(|&outer| merge < outer);
                require(is_nested, "its construct is not nested in the enclosing one")?;
                let continue_target = self.continue_target(contents).unwrap_or(block);
                require((block..merge).contains(&continue_target), "its continue target is outside its loop")?;
                open_merges.push(merge);
                (is_declared[merge.index()], is_declared[continue_target.index()]) = (true, true);
            }
        }
        Ok(())
    }

    fn verify_phi_inputs(&self, function: &Function, cfg: &Cfg) -> Result<(), VerifyError> {
        for (block, contents) in function.block_indices().zip(&function.blocks) {
            for &phi in contents.phis.iter().filter(|&&phi| !self.is_removed(phi)) {
                let expected_labels = cfg.preds(block).iter().map(|&pred| function[pred].label);
                if self.op(phi) != Op::Phi || !self.phi_inputs(phi).iter().map(|input| input[1]).eq(expected_labels) {
                    return Err(VerifyError::PhiInputs { phi, block });
                }
            }
        }
        Ok(())
    }

    fn verify_operands(&self, function: &Function, cfg: &Cfg, aliases: Aliases) -> Result<(), VerifyError> {
        let prologue = function.params.iter().chain(&function.variables).map(|&id| (id, BlockIx::ENTRY));
        let blocks = function.block_indices().zip(&function.blocks);
        let instructions: Vec<(Id, BlockIx)> =
            prologue.chain(blocks.flat_map(|(block, contents)| contents.insts().map(move |id| (id, block)))).collect();
        let mut positions = FxHashMap::with_capacity_and_hasher(instructions.len(), Default::default());
        for (position, &(id, _)) in instructions.iter().enumerate() {
            if self.is_removed(id) && aliases == Aliases::Resolved {
                return Err(VerifyError::RemovedInstruction(id));
            }
            if positions.insert(id, position).is_some() {
                return Err(VerifyError::DuplicateInstruction(id));
            }
        }
        let dominators = Dominators::new(cfg);
        for (position, &(user, block)) in instructions.iter().enumerate() {
            let op = self.op(user);
            // Checks a use in `block` that follows the instructions before `end`.
            let verify_use = |operand: Id, block: BlockIx, end: usize| {
                let operand = if aliases == Aliases::Pending { self.resolve(operand) } else { operand };
                // Dead-code elimination drops a debug instruction whose subject was removed.
                if operand.is_none() && self.effect(user) != Effect::Debug || self.is_removed(operand) {
                    return Err(VerifyError::StaleOperand { op, user, operand });
                }
                let is_available = match positions.get(&operand) {
                    None => !self.is_function_scoped(operand),
                    Some(_) if !dominators.is_reachable(block) || op == Op::ExtInstWithForwardRefsKHR => true,
                    Some(&definition) => definition < end && dominators.dominates(instructions[definition].1, block),
                };
                if is_available { Ok(()) } else { Err(VerifyError::NotDominated { op, user, operand }) }
            };
            if op == Op::Phi {
                for &[value, label] in self.phi_inputs(user) {
                    verify_use(value, self.block_of(label), usize::MAX)?;
                }
            } else {
                self.ids(user).try_for_each(|operand| verify_use(operand, block, position))?;
            }
        }
        Ok(())
    }

    /// Whether `id` is one of the common instructions that exist only inside a function.
    fn is_function_scoped(&self, id: Id) -> bool {
        match self.op(id) {
            Op::Variable => Variable::new(self, id).storage_class() == StorageClass::Function,
            Op::Phi | Op::Load | Op::AccessChain | Op::FunctionParameter | Op::FunctionCall | Op::Select => true,
            Op::CompositeConstruct | Op::CompositeInsert | Op::CopyObject | Op::Bitcast | Op::SampledImage => true,
            op => numeric_effect(op).is_some() || self.glsl(id).is_some(),
        }
    }
}
