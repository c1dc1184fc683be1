//! Entering a block: joining the states of its feasible edges, and making and simplifying its phis.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op};
use spirula_ir::{BlockIx, Effect, Function, Id, Loc, Module};

use super::Simplifier;
use super::refold::is_control_constant;
use crate::Steps;

/// How many passes the search for redundant loop phis may take before it gives up.
const MAX_PASSES: usize = 16;

#[derive(Default)]
pub struct PhiBuilder {
    /// The feasible forward edges into the current block, by position among its predecessors.
    edges: Vec<(usize, BlockIx)>,
    slots: Vec<u32>,
    /// For each slot, one more than the block for which it was last listed.
    listed: Vec<u32>,
    /// The phis made for slots at loop headers, whose back edges are still to be filled in.
    open: Vec<(Id, u32)>,
}

impl Simplifier<'_> {
    fn is_feasible(&self, from: BlockIx, to: BlockIx) -> bool {
        let exit = self.exits[from.index()];
        exit.reached && exit.only.is_none_or(|only| only == to)
    }

    /// Sets the state at the start of a block. Returns false if the block cannot be reached.
    #[inline]
    pub(super) fn merge_predecessor_states(&mut self, function: &mut Function, block: BlockIx) -> bool {
        let preds = self.cfg.preds(block);
        let mut edges = std::mem::take(&mut self.phi_builder.edges);
        edges.clear();
        edges.extend(
            preds.iter().copied().enumerate().filter(|&(_, pred)| pred < block && self.is_feasible(pred, block)),
        );
        self.phi_builder.edges = edges;
        let Some(&(_, first)) = self.phi_builder.edges.first() else { return block == BlockIx::ENTRY };
        if self.loops.irreducible {
            self.builder.dominator_tree.add_unchanged_block(block);
        } else {
            let is_chosen = self.phi_builder.edges.len() == 1 && self.exits[first.index()].only.is_none();
            let ways = if is_chosen { self.cfg.succs(first).len() } else { 1 };
            self.builder.dominator_tree.add_block(block, self.phi_builder.edges.iter().map(|edge| edge.1), ways);
        }
        self.state = self.exits[first.index()].state;
        self.builder.loc = Loc::ANY;
        if preds.len() == 1 {
            self.record_condition(function, first, block);
        }
        if !function[block].phis.is_empty() {
            self.simplify_phis(function, block);
        }
        if self.phi_builder.edges.len() > 1 || self.loops.get_loop_end(block).is_some() {
            self.merge_slots(function, block);
        }
        true
    }

    fn simplify_phis(&mut self, function: &mut Function, block: BlockIx) {
        let is_header = self.cfg.preds(block).last().is_some_and(|&last| last >= block)
            && (self.loops.get_loop_end(block).is_some() || self.loops.irreducible);
        let mut phis = std::mem::take(&mut function[block].phis);
        phis.retain(|&phi| {
            let module = &mut *self.builder.module;
            if module.is_removed(phi) || is_header {
                return !module.is_removed(phi);
            }
            module.resolve_operands(phi);
            let inputs = self.phi_builder.edges.iter().map(|&(position, _)| module.get_phi_value(phi, position));
            let value = find_common_value(module, inputs)
                .unwrap_or_else(|| self.builder.find_or_insert_value(phi, Effect::Pinned));
            self.replace_instruction(phi, value);
            value == phi
        });
        function[block].phis = phis;
    }

    fn merge_slots(&mut self, function: &mut Function, block: BlockIx) {
        let last = self.loops.get_loop_end(block);
        let Simplifier { phi_builder, analysis, states, exits, .. } = self;
        phi_builder.listed.resize(analysis.slots.len(), 0);
        let mut list = |slot: u32| {
            if analysis.slots[slot as usize].is_live_in(block)
                && std::mem::replace(&mut phi_builder.listed[slot as usize], block.0 + 1) != block.0 + 1
            {
                phi_builder.slots.push(slot);
            }
        };
        last.into_iter().flat_map(|last| analysis.iter_written_slots(block, last)).for_each(&mut list);
        for pair in phi_builder.edges.windows(2) {
            states.visit_differences(exits[pair[0].1.index()].state, exits[pair[1].1.index()].state, &mut list);
        }

        let mut slots = std::mem::take(&mut self.phi_builder.slots);
        for slot in slots.drain(..) {
            let value = if self.analysis.slots[slot as usize].is_version {
                self.memory.advance_clock()
            } else {
                self.phi_cost += super::slots::get_phi_cost(self.cfg, block);
                if self.phi_cost > self.max_phi_cost {
                    break;
                }
                self.build_slot_phi(function, block, slot).0
            };
            self.states.set(&mut self.state, slot, value);
        }
        self.phi_builder.slots = slots;
    }

    /// The value of a slot where its values meet.
    fn build_slot_phi(&mut self, function: &mut Function, block: BlockIx, slot: u32) -> Id {
        let (ty, variable) = (self.analysis.slots[slot as usize].ty, self.analysis.slots[slot as usize].variable);
        let (module, is_header) = (&mut *self.builder.module, self.loops.get_loop_end(block).is_some());
        let mut inputs: SmallVec<[Id; 2], 4> = SmallVec::new();
        for &(_, pred) in &self.phi_builder.edges {
            let value = Id(self.states.get(self.exits[pred.index()].state, slot));
            inputs.push([value.some().unwrap_or_else(|| module.undef(ty)), function[pred].label]);
        }
        if is_header {
            let latches = self.cfg.preds(block).iter().filter(|&&pred| pred >= block);
            inputs.extend(latches.map(|&latch| [Id::NONE, function[latch].label]));
        } else if let Some(value) = find_common_value(module, inputs.iter().map(|input| input[0])) {
            return value;
        }
        self.edges_changed |= inputs.len() != self.cfg.preds(block).len();
        let phi = module.create_phi(ty, &inputs);
        let (id, split) =
            (self.analysis.variables[variable as usize].id, self.analysis.variables[variable as usize].split);
        if module.is_decorated(id, Decoration::RelaxedPrecision) {
            module.decorate(phi, Decoration::RelaxedPrecision, &[]);
        }
        let value = if is_header { phi } else { self.builder.find_or_insert_value(phi, Effect::Pinned) };
        self.phi_builder.open.extend(is_header.then_some((phi, slot)));
        function[block].phis.extend((value == phi).then_some(phi));
        if self.builder.info.has_debug_info && !split {
            self.emit_debug_value(variable, value, &[]);
        }
        value
    }

    /// Fills in the back edges of loop phis, and removes those that only pass one value around. Returns whether any
    /// went.
    pub(super) fn complete_loop_phis(&mut self, function: &Function) -> bool {
        if self.loops.is_empty() {
            return false;
        }
        for (phi, slot) in std::mem::take(&mut self.phi_builder.open) {
            for position in 0..self.builder.module.phi_inputs(phi).len() {
                let module = &mut *self.builder.module;
                if let [Id::NONE, label] = module.phi_inputs(phi)[position] {
                    let value = Id(self.states.get(self.exits[module.block_of(label).index()].state, slot));
                    let value = value.some().unwrap_or_else(|| module.undef(module.ty(phi)));
                    module.set_phi_value(phi, position, value);
                }
            }
        }
        // Each phi with its feasible inputs.
        let (mut phis, mut inputs) = (Vec::new(), Vec::new());
        self.table.clear();
        for block in function.block_indices().filter(|block| self.exits[block.index()].reached) {
            for &phi in function[block].phis.iter().filter(|&&phi| !self.builder.module.is_removed(phi)) {
                let (module, first) = (&*self.builder.module, inputs.len());
                let feasible =
                    module.phi_inputs(phi).iter().filter(|input| self.is_feasible(module.block_of(input[1]), block));
                inputs.extend(feasible.map(|input| module.resolve(input[0])));
                self.table.set(phi, phis.len() as u32);
                phis.push((phi, first..inputs.len()));
            }
        }
        if self.loops.irreducible || !self.steps.intersects(Steps::PROMOTE | Steps::FOLD) {
            return false;
        }

        // Optimistically, a phi equals its first input until its inputs turn out to differ, which is then final. Each
        // pass starts afresh from those, and one more checks the back edges against what the first has assumed.
        let mut distinct = vec![false; phis.len()];
        let mut equals = vec![Id::NONE; phis.len()];
        let is_stable = (0..MAX_PASSES).any(|_| {
            let mut stable = true;
            equals.fill(Id::NONE);
            for is_check in [false, true] {
                for (position, (phi, range)) in phis.iter().enumerate() {
                    let stands_for =
                        |&input: &Id| self.table.get(input).map_or(input, |position| equals[position as usize]).some();
                    let mut known = inputs[range.clone()].iter().filter_map(stands_for);
                    let first = known.next().unwrap_or(*phi);
                    let differs = !distinct[position] && known.any(|other| other != first);
                    distinct[position] |= differs;
                    stable &= !(differs && is_check);
                    if !is_check {
                        equals[position] = if distinct[position] { *phi } else { first };
                    }
                }
            }
            stable
        });
        let mut removed = false;
        for ((phi, _), value) in phis.into_iter().zip(equals).filter(|((phi, _), value)| is_stable && phi != value) {
            if !self.builder.module.is_decorated(phi, Decoration::NonUniform) {
                self.builder.module.replace_with_alias(phi, value);
                self.needs_another_round |= is_control_constant(self.builder.module, value);
                self.has_constant_phis |= self.builder.module.is_const(value);
                removed = true;
            }
        }
        removed
    }
}

/// The one value that all inputs have. An undefined input may count as a constant, which is available everywhere.
fn find_common_value(module: &Module, inputs: impl Iterator<Item = Id> + Clone) -> Option<Id> {
    let mut defined = inputs.clone().filter(|&input| module.op(input) != Op::Undef);
    let value = defined.next().or_else(|| inputs.clone().next())?;
    let is_everywhere = module.is_const(value) || module.is_spec_const(value);
    (inputs.clone().all(|input| input == value) || is_everywhere && defined.all(|input| input == value))
        .then_some(value)
}
