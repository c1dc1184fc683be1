//! Blocks, branches and phis: the rules of control flow that hold whether or not it is structured.
//!
//! The reader has checked that every target is a block of the same function. A function's graph and dominators are
//! built before its instructions are walked, so that each use is judged as it is met.

use crate::context::GLOBAL_SCOPE;
use crate::context::state::{Flow, Phase};
use crate::prelude::*;
use spirula_grammar::{ExtSet, LoopControl, SelectionControl};
use spirula_ir::{BlockIx, Cfg, Dominators, Function, Id};

const FAMILY: RuleFamily = RuleFamily::ControlFlow;

impl<'m> Validator<'m> {
    pub fn begin_function(&mut self, i: &Inst<'m>) {
        self.begin_callee(i.id);
        self.in_function = true;
        self.forbidden.set(0);
        let (module, flow) = (self.module, &mut self.flow);
        flow.phase = Phase::Variables;
        (flow.function, flow.next_block, flow.block) = (module.function(Id(i.id)), 0, BlockIx::ENTRY);
        let Some(function) = flow.function else { return };
        // Most small functions are one block that returns, and their graphs are all alike.
        let straight = matches!(&function.blocks[..], [only] if module.targets(only.terminator).next().is_none());
        if !(straight && std::mem::replace(&mut flow.is_straight, true)) {
            flow.is_straight = straight;
            flow.cfg = Cfg::new(module, function);
            flow.dominators = Dominators::new(&flow.cfg);
        }
        for block in &function.blocks {
            if let Some(slot) = self.slots.get_mut(block.label.index()) {
                slot.scope = GLOBAL_SCOPE;
            }
        }
    }

    #[inline]
    pub fn begin_block(&mut self) {
        let flow = &mut self.flow;
        flow.block = BlockIx(flow.next_block);
        flow.next_block += 1;
        (flow.scope, flow.phase) =
            if flow.block.0 == 0 { (GLOBAL_SCOPE, flow.phase) } else { (flow.base + flow.block.0, Phase::Phis) };
    }

    pub fn end_function(&mut self) {
        if let Some(function) = self.flow.function.filter(|function| !function.blocks.is_empty()) {
            self.check_phis();
            for block in function.block_indices() {
                self.report(function[block].label.0, self.block_order(function, block));
            }
            self.check_structure(function, &self.flow.cfg);
        }
        let flow = &mut self.flow;
        (flow.base, flow.scope, flow.phase) = (flow.base + flow.next_block + 1, GLOBAL_SCOPE, Phase::Body);
        (flow.next_block, self.in_function) = (0, false);
    }

    fn block_order(&self, function: &Function, block: BlockIx) -> Check {
        let Flow { cfg, dominators, .. } = &self.flow;
        ensure!(
            block != BlockIx::ENTRY || cfg.preds(block).is_empty(),
            category = ControlFlow,
            "no branch can target a function's first block"
        );
        if let Some(dominator) = dominators.idom(block) {
            ensure!(
                dominator < block,
                category = ControlFlow,
                "the block comes before {}, which dominates it",
                IdOperand(function[dominator].label.0)
            );
        }
        Ok(())
    }

    /// Checks that an instruction may come at this point of its block.
    #[inline(always)]
    pub fn position(&mut self, i: &Inst) -> Check {
        let ordered =
            matches!(i.op, Op::Phi | Op::Variable | Op::UntypedVariableKHR | Op::SelectionMerge | Op::LoopMerge);
        if self.flow.phase == Phase::Body && !ordered { Ok(()) } else { self.ordered_position(i) }
    }

    fn ordered_position(&mut self, i: &Inst) -> Check {
        let phase = std::mem::take(&mut self.flow.phase);
        if phase == Phase::Branch {
            let merge = self.flow.function.map_or(Op::Nop, |function| self.module.op(function[self.flow.block].merge));
            let other = if merge == Op::LoopMerge { Op::Branch } else { Op::Switch };
            ensure!(
                i.op == Op::BranchConditional || i.op == other,
                "{merge} must be followed by OpBranchConditional or {other}"
            );
            return Ok(());
        }
        self.flow.phase = match i.op {
            Op::Label | Op::Line | Op::NoLine | Op::Function | Op::FunctionParameter => phase,
            // The older debug sets may come before phis and variables; non-semantic instructions may not.
            Op::ExtInst if matches!(self.ext_set(i.arg(0)), Some(ExtSet::OpenClDebugInfo | ExtSet::DebugInfo)) => phase,
            Op::Phi => {
                ensure!(
                    phase == Phase::Phis,
                    category = Data,
                    "a phi must be at the start of a block other than the first"
                );
                phase
            }
            Op::Variable | Op::UntypedVariableKHR if self.in_function => {
                ensure!(
                    phase == Phase::Variables,
                    category = Data,
                    "a function's variables must be at the start of its first block"
                );
                phase
            }
            Op::SelectionMerge => {
                self.flow.phase = Phase::Branch;
                let both = SelectionControl::Flatten | SelectionControl::DontFlatten;
                ensure!(
                    !SelectionControl(i.arg(1)).contains(both),
                    category = Data,
                    "Flatten and DontFlatten exclude each other"
                );
                Phase::Branch
            }
            Op::LoopMerge => Phase::Branch,
            _ => Phase::Body,
        };
        Ok(())
    }

    fn check_phis(&mut self) {
        let mut phis = std::mem::take(&mut self.flow.phis);
        // For each block: the last block found to be its successor, and the last phi that named it.
        let mut stamps = vec![(u32::MAX, 0); if phis.is_empty() { 0 } else { self.flow.cfg.block_count() }];
        for of_block in phis.chunk_by(|a, b| a.1 == b.1) {
            let block = of_block[0].1;
            self.flow.cfg.preds(block).iter().for_each(|parent| stamps[parent.index()].0 = block.0);
            of_block.iter().for_each(|(phi, _)| self.report(phi.id, self.phi(phi, block, &mut stamps)));
        }
        phis.clear();
        self.flow.phis = phis;
    }

    fn phi(&self, i: &Inst, block: BlockIx, stamps: &mut [(u32, u32)]) -> Check {
        let ty = self.ty(i.ty);
        ensure!(!ty.is_void(), category = Data, "a phi cannot be void");
        let handle = matches!(ty.op, Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage);
        ensure!(
            !handle || self.unlegalized() || self.has(Capability::BindlessTextureNV),
            "a phi cannot choose an {}",
            ty.op
        );
        ensure!(
            !ty.is_pointer()
                || self.addressing != AddressingModel::Logical
                || self.variable_pointers
                || self.unlegalized(),
            "a phi of pointers needs VariablePointers or VariablePointersStorageBuffer"
        );
        let parents = self.flow.cfg.preds(block).len();
        ensure!(i.args.len() == 2 * parents, "the phi needs one value for each of the block's {parents} predecessors");
        for (n, &[value, label]) in i.args.as_chunks().0.iter().enumerate() {
            self.expect_same_type(i, 2 * n, i.ty)?;
            let parent = self.module.block_of(Id(label));
            let stamp = stamps.get_mut(parent.index()).filter(|stamp| stamp.0 == block.0);
            let Some(stamp) = stamp else { fail!("{} does not branch to the phi's block", IdOperand(label)) };
            ensure!(std::mem::replace(&mut stamp.1, i.id) != i.id, "the phi names {} twice", IdOperand(label));
            let slot = self.slot(value);
            ensure!(
                slot.class == Class::Global || self.flow.available(slot.scope, parent),
                "the definition of {} does not dominate {}",
                IdOperand(value),
                IdOperand(label)
            );
            if slot.marks >= mark::TYPE {
                self.marked_operand(i, value)?;
            }
        }
        Ok(())
    }

    pub fn conditional_branch(&self, i: &Inst) -> Check {
        ensure!(matches!(i.args.len(), 3 | 5), "a conditional branch has two weights or none");
        self.expect_operand_type(i, 0, BOOL)?;
        if i.arg(1) == i.arg(2) {
            ensure!(!self.since(6), "from SPIR-V 1.6, the two targets must differ");
            self.forbid(i.id, stage::MAXIMAL_RECONVERGENCE, "under maximal reconvergence, the two targets must differ");
        }
        Ok(())
    }

    pub fn switch(&self, i: &Inst) -> Check {
        let selector = self.expect_operand_type(i, 0, INT)?;
        let words = selector.width.div_ceil(32).max(1) as usize;
        let (cases, limit) = (i.from(2).chunks_exact(words + 1), self.options.limits.switch_branches);
        ensure!(
            cases.len() <= limit as usize,
            "a switch may have at most {limit} cases; raise that with --max-switch-branches"
        );
        cases.into_iter().try_for_each(|case| self.literal_extended(selector, case[words - 1]))
    }

    pub fn loop_merge(&self, i: &Inst) -> Check {
        use LoopControl as L;
        ensure!(i.arg(0) != i.arg(1), "the merge block and the continue target must differ");
        ensure!(self.module.block_of(Id(i.arg(0))) != self.flow.block, "a loop's header cannot be its merge block");
        let control = L(i.arg(2));
        let unrolls = control & (L::Unroll | L::PeelCount | L::PartialCount);
        ensure!(
            !control.contains(L::DontUnroll) || unrolls.0 == 0,
            category = Data,
            "DontUnroll and {unrolls} exclude each other"
        );
        let before = (control & (L::DependencyLength | L::MinIterations | L::MaxIterations)).bits().count();
        ensure!(
            !control.contains(L::IterationMultiple) || i.arg(3 + before) != 0,
            category = Data,
            "IterationMultiple must be positive"
        );
        Ok(())
    }

    pub fn return_(&self, i: &Inst) -> Check {
        let returned = self.ty(self.flow.function.map_or(0, |function| self.module.ty(function.id).0));
        if i.op == Op::Return {
            ensure!(
                returned.is_void(),
                category = ControlFlow,
                "the function must return a value of type {}",
                IdOperand(returned.id)
            );
            return Ok(());
        }
        ensure!(!returned.is_void(), "a void function cannot return a value");
        self.expect_same_type(i, 0, returned.id)?;
        ensure!(
            !returned.is_pointer()
                || self.addressing != AddressingModel::Logical
                || self.variable_pointers
                || self.relaxed_pointers(),
            "returning a pointer needs VariablePointers or VariablePointersStorageBuffer"
        );
        Ok(())
    }

    pub fn abort(&self, i: &Inst) -> Check {
        let (declared, message) = (self.named_type(i, 0)?, self.at(i, 1));
        ensure!(
            self.logically_match(declared.id, message.id, false),
            "the message must logically match {}",
            IdOperand(declared.id)
        );
        Ok(())
    }
}
