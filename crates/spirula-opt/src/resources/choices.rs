//! Lowers the uses of a resource that is selected at run time to switches over its candidates.
//!
//! Each instruction that consumes such a resource becomes a switch, whose cases each build one candidate and clone the
//! instruction; a phi merges the results. If the selection may be divergent, a sample computes its derivatives before
//! the switch, and a level-of-detail query, which has no form with gradients, runs for every candidate. Each block is
//! split once, so the cost is linear in the function and the added code.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::{BlockIx, Builder, Effect, EpochStorage, Function, Id, IdMap, Module};

use super::gradients;
use crate::Options;
use crate::error::{PassError, PassResult};
use crate::utils::{traversal, values};

/// The most cases that SPIR-V allows a switch.
const MAX_CASES: u32 = 16_383;

/// A pointer or handle that is one of several candidates.
#[derive(Clone, Copy)]
pub struct Choice {
    /// The integer that selects the candidate.
    pub selector: Id,
    /// Choices with the same key have selectors that are equal wherever both are used.
    pub key: Id,
    /// The number of candidates; at least one.
    pub count: u32,
}

/// Identifies the instructions that are choices, and builds their candidates.
pub trait ChoiceProvider {
    fn get_choice(&self, module: &Module, id: Id) -> Option<Choice>;

    /// Whether `id`, a value derived from a choice, is dynamically uniform.
    fn is_uniform(&self, module: &Module, id: Id) -> bool;

    /// The value of the selector in a case.
    fn get_case_literal(&self, choice: Id, case: u32) -> u32;

    /// The case that a value of the selector leads to.
    fn find_case(&self, choice: Id, literal: u32) -> Option<u32>;

    /// Builds the candidate of `case`. If it is built unconditionally, `is_chosen` is true where that case is selected.
    fn build_candidate(&mut self, builder: &mut Builder, choice: Id, case: u32, is_chosen: Option<Id>) -> Id;
}

pub struct ChoiceLowering {
    /// For a pointer or handle, the innermost choice that it is derived from.
    source_choices: IdMap<Id>,
    /// For a use that was cloned into switch cases, the key and literal of each enclosing case.
    enclosing_cases: FxHashMap<Id, Vec<(Id, u32)>>,
    /// How many more instructions may be added.
    budget: usize,
    scratch: EpochStorage,
}

/// Whether `id` derives a pointer or handle from others, so that it can be rematerialized anywhere.
fn is_derived(module: &Module, id: Id) -> bool {
    let ty = module.ty(id);
    module.op(id) == Op::ImageTexelPointer
        || (module.is_pointer(ty) || module.is_handle(module.strip_arrays(ty))) && module.derivation(id).is_some()
}

/// One use of a choice.
struct ChoiceUse {
    user: Id,
    choice: Id,
    key: Id,
    /// The instructions that derive the used value from the choice, in topological order.
    intermediates: Vec<Id>,
}

impl ChoiceLowering {
    pub fn new(options: &Options) -> ChoiceLowering {
        ChoiceLowering {
            source_choices: IdMap::default(),
            enclosing_cases: FxHashMap::default(),
            budget: options.max_growth,
            scratch: EpochStorage::default(),
        }
    }

    /// Lowers the choices of `function`, whose operand aliases must be resolved. A choice that is used only by a phi, a
    /// return or a similar instruction remains.
    pub fn lower_function(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        provider: &mut dyn ChoiceProvider,
    ) -> PassResult {
        if !function.insts().any(|id| provider.get_choice(module, id).is_some()) {
            return Ok(());
        }
        module.normalize(function);
        function.insts().for_each(|id| self.track_choice(module, provider, id));
        // For a block that was split, the label of its tail block.
        let mut tail_labels = FxHashMap::default();
        let mut next = 0;
        while next < function.blocks.len() {
            let index = BlockIx::new(next);
            next += 1;
            if !function[index].body.iter().any(|&id| self.find_used_choice(module, id).is_some()) {
                continue;
            }
            if module.is_loop(&function[index]) {
                module.split_block(function, index, 0);
                continue;
            }
            let last = self.split_at_uses(module, function, index, provider)?;
            tail_labels.insert(function[index].label, function[last].label);
        }
        for &phi in function.blocks.iter().flat_map(|block| &block.phis) {
            module.map_ids(phi, |_, id| tail_labels.get(&id).copied().unwrap_or(id));
        }
        module.normalize(function);
        module.resolve_aliases(function);
        traversal::remove_unused_instructions(module, function, |_, id| self.source_choices[id].is_some());
        traversal::rematerialize_handles(module, function, &mut self.scratch);
        Ok(())
    }

    fn track_choice(&mut self, module: &Module, provider: &dyn ChoiceProvider, id: Id) {
        let inherited =
            module.ids(id).find_map(|operand| self.source_choices[operand].some()).filter(|_| is_derived(module, id));
        if let Some(choice) = inherited.or_else(|| provider.get_choice(module, id).map(|_| id)) {
            self.source_choices[id] = choice;
        }
    }

    /// Returns the choice that `id` consumes, if a phi can merge the results of `id`.
    fn find_used_choice(&self, module: &Module, id: Id) -> Option<Id> {
        let ty = module.ty(id);
        let is_logical =
            module.storage_class(ty).is_some_and(|class| class != spirula_grammar::StorageClass::PhysicalStorageBuffer);
        let choice = module.ids(id).find_map(|operand| self.source_choices[operand].some())?;
        (self.source_choices[id].is_none()
            && !is_logical
            && !module.is_handle(ty)
            && module.effect(id) != Effect::Debug)
            .then_some(choice)
    }

    /// Splits the block `index` at each use of a choice. Returns the tail block.
    fn split_at_uses(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        index: BlockIx,
        provider: &mut dyn ChoiceProvider,
    ) -> PassResult<BlockIx> {
        let block = &mut function[index];
        let (mut worklist, merge) = (std::mem::take(&mut block.body), std::mem::take(&mut block.merge));
        let terminator = std::mem::replace(&mut block.terminator, module.create(Op::Unreachable, Id::NONE, &[]));
        let mut tail_block = index;
        worklist.reverse();
        while let Some(user) = worklist.pop() {
            let found = self.find_used_choice(module, user).and_then(|id| Some((id, provider.get_choice(module, id)?)));
            let Some((id, choice)) = found else {
                function[tail_block].body.push(user);
                continue;
            };
            let used = ChoiceUse {
                user,
                choice: id,
                key: choice.key,
                intermediates: self.find_intermediates(module, user, id),
            };
            let literal =
                self.enclosing_cases.get(&user).and_then(|cases| cases.iter().find(|case| case.0 == choice.key));
            let known =
                literal.and_then(|&(_, literal)| provider.find_case(id, literal)).filter(|&case| case < choice.count);
            let known = known.or((choice.count == 1).then_some(0));
            let cost = (used.intermediates.len() + 4).saturating_mul(known.map_or(choice.count as usize, |_| 1));
            self.budget = self.budget.checked_sub(cost).filter(|_| choice.count <= MAX_CASES).ok_or_else(|| {
                let count = choice.count;
                PassError::at(
                    module,
                    user,
                    format!("chooses among {count} resources, more than a switch or --max-growth allows"),
                )
            })?;
            let is_uniform = used.intermediates.iter().chain([&id]).all(|&value| provider.is_uniform(module, value));
            let mut inline = Vec::new();
            let builder = &mut Builder::at(module, &mut inline, user);
            if let Some(case) = known {
                let copy = self.clone_use(builder, provider, &used, case, None);
                let words = builder.module.words(copy).to_vec();
                builder.module.set_words(user, &words);
                inline.pop();
                inline.push(user);
            } else if builder.module.op(user) == Op::ImageQueryLod && !is_uniform {
                self.select_query_results(builder, provider, &used, choice);
            } else {
                if !is_uniform {
                    gradients::make_gradients_explicit(
                        &mut Builder::at(module, &mut function[tail_block].body, user),
                        user,
                    );
                }
                tail_block = self.build_switch(module, function, tail_block, provider, &used, choice);
            }
            worklist.extend(inline.into_iter().rev());
        }
        (function[tail_block].merge, function[tail_block].terminator) = (merge, terminator);
        Ok(tail_block)
    }

    fn find_intermediates(&self, module: &Module, user: Id, choice: Id) -> Vec<Id> {
        let (mut intermediates, mut stack) = (Vec::new(), vec![(user, false)]);
        let (mut seen, mut dependent) = (FxHashSet::from_iter([choice]), FxHashSet::from_iter([choice]));
        while let Some((id, is_finished)) = stack.pop() {
            if !is_finished && seen.insert(id) {
                stack.push((id, true));
                stack.extend(
                    module
                        .ids(id)
                        .filter(|&operand| self.source_choices[operand].is_some())
                        .map(|operand| (operand, false)),
                );
            } else if is_finished && id != user && module.ids(id).any(|operand| dependent.contains(&operand)) {
                dependent.insert(id);
                intermediates.push(id);
            }
        }
        intermediates
    }

    /// Builds one candidate, and clones the instructions from it to the use. Returns the clone of the use.
    fn clone_use(
        &mut self,
        builder: &mut Builder,
        provider: &mut dyn ChoiceProvider,
        used: &ChoiceUse,
        case: u32,
        is_chosen: Option<Id>,
    ) -> Id {
        let mut last = provider.build_candidate(builder, used.choice, case, is_chosen);
        self.track_choice(builder.module, provider, last);
        let mut copies = FxHashMap::from_iter([(used.choice, last)]);
        for &id in used.intermediates.iter().chain([&used.user]) {
            last = builder.module.duplicate(id);
            builder.module.map_ids(last, |_, operand| copies.get(&operand).copied().unwrap_or(operand));
            builder.module.set_loc(last, builder.loc);
            builder.out.push(last);
            self.track_choice(builder.module, provider, last);
            copies.insert(id, last);
        }
        let mut enclosing_cases = self.enclosing_cases.get(&used.user).cloned().unwrap_or_default();
        enclosing_cases.push((used.key, provider.get_case_literal(used.choice, case)));
        self.enclosing_cases.insert(last, enclosing_cases);
        last
    }

    /// Terminates `tail_block` with the switch. Returns its merge block.
    fn build_switch(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        tail_block: BlockIx,
        provider: &mut dyn ChoiceProvider,
        used: &ChoiceUse,
        choice: Choice,
    ) -> BlockIx {
        let (merge, loc, ty) = (module.add_block(function), module.loc(used.user), module.ty(used.user));
        let (merge_label, selector_type) = (function[merge].label, module.ty(choice.selector));
        let width = module.scalar_width(selector_type).unwrap_or(32);
        let (mut operands, mut results) = (vec![choice.selector.0, 0], Vec::new());
        for case in (0..choice.count).take_while(|&case| u64::from(case) >> width.min(32) == 0) {
            let block = module.add_block(function);
            let block = &mut function[block];
            let result =
                self.clone_use(&mut Builder::at(module, &mut block.body, used.user), provider, used, case, None);
            module.set_branch(block, merge_label);
            operands.extend(module.literal_words(selector_type, provider.get_case_literal(used.choice, case).into()));
            // Any other value is out of range, so the last case may as well be the default.
            operands[1] = block.label.0;
            operands.push(block.label.0);
            results.push([result, block.label]);
        }
        module.set_selection(&mut function[tail_block], merge_label, Op::Switch, &operands);
        module.set_loc(function[tail_block].terminator, loc);
        if ty.is_some() && module.op(ty) != Op::TypeVoid {
            module.rewrite_ids(used.user, Op::Phi, results.as_flattened());
            function[merge].phis.push(used.user);
        } else {
            module.remove(used.user);
        }
        merge
    }

    /// Runs a query for every candidate, and selects among the results.
    fn select_query_results(
        &mut self,
        builder: &mut Builder,
        provider: &mut dyn ChoiceProvider,
        used: &ChoiceUse,
        choice: Choice,
    ) {
        let (ty, boolean, mut selected_result) = (builder.module.ty(used.user), builder.module.type_bool(), Id::NONE);
        for case in 0..choice.count {
            let literal = builder
                .module
                .constant(builder.module.ty(choice.selector), provider.get_case_literal(used.choice, case).into());
            let is_chosen = builder.op(Op::IEqual, boolean, &[choice.selector, literal]);
            let result = self.clone_use(builder, provider, used, case, Some(is_chosen));
            selected_result = selected_result.some().map_or(result, |earlier| {
                let condition = values::build_select_condition(builder, is_chosen, ty);
                builder.op(Op::Select, ty, &[condition, result, earlier])
            });
        }
        builder.module.rewrite_ids(used.user, Op::CopyObject, &[selected_result]);
        builder.out.push(used.user);
    }
}
