//! Chooses the next candidate of a search: a new input, or a mutation of one in the corpus.
//!
//! A mutation is random, or aims at a target, or varies the operands of a seldom executed instruction, or tries to repair
//! a fault. The last three change only what the instruction depends on, which may be a specialization constant.

use std::collections::BTreeMap;
use std::rc::Rc;

use spirula_exec::{Fault, FaultKind, Kind, SpecConstant};
use spirula_ir::Module;

use super::corpus::{Candidate, Corpus, RELATIONS, Target};
use super::dependencies::{Dependencies, Slice, Source};
use super::inputs::{InputGenerator, SEED_INPUT_COUNT, SMALL_POSITIVE_SEEDS};
use super::planner::get_max_array_bytes;
use super::steering::{select_scalars, steer_scalars};
use super::variants::{ARRAY_LENGTHS, StopReason, Variant, VariantFactory};

/// The default of a workgroup size that is a specialization constant is often a placeholder of 1.
const WORKGROUP_SIZES: [u64; 4] = [128, 256, 32, 64];

pub struct Mutator<'s, 'a> {
    pub module: &'a Module,
    pub generator: &'s mut InputGenerator<'a>,
    pub dependencies: &'s mut Dependencies<'a>,
    pub factory: VariantFactory<'a>,
    pub corpus: Corpus<'a>,
    /// The variant with the defaults, and the specialization constants that may be varied.
    pub default_variant: Variant,
    pub free_constants: Vec<SpecConstant>,
    pub new_input_count: u32,
}

impl Mutator<'_, '_> {
    /// `has_effect` tells whether any input has made the original change an output.
    pub fn create_candidate(&mut self, has_effect: bool) -> Result<Candidate, StopReason> {
        let seed_count = SEED_INPUT_COUNT * (1 + u32::from(self.find_size_constant().is_some()));
        let choice = if self.new_input_count < seed_count { 0 } else { self.generator.next_index(16) };
        let repair_share = if has_effect { 2 } else { 5 };
        match choice {
            0 | 1 => self.generate_candidate(has_effect),
            _ if choice < 2 + repair_share
                && let Some(entry) = self.corpus.choose_entry(self.generator, false) =>
            {
                self.repair_candidate(entry.candidate.clone(), entry.fault.as_ref())
            }
            ..10 if let Some(target) = self.corpus.choose_target(self.generator) => self.aim_at_target(&target),
            ..13 if let Some((inst, entry)) = self.corpus.choose_instruction(self.generator) => {
                let (slice, count) = (self.dependencies.get_slice(inst), self.generator.choose(&[1, 1, 2]));
                self.mutate_sources(entry.candidate.clone(), &slice, &[], count)
            }
            _ if let Some(entry) = self.corpus.choose_entry(self.generator, true) => {
                self.mutate_randomly(entry.candidate.clone())
            }
            _ => self.generate_candidate(has_effect),
        }
    }

    /// The `SpecId` of the first side of the workgroup size that may be varied.
    fn find_size_constant(&self) -> Option<u32> {
        let is_free = |id: &u32| self.free_constants.iter().any(|constant| constant.id == *id);
        self.dependencies.workgroup_size_ids.iter().copied().find(is_free)
    }

    fn generate_candidate(&mut self, has_effect: bool) -> Result<Candidate, StopReason> {
        let (mut number, mut variant, mut changes) = (self.new_input_count, self.default_variant.clone(), Vec::new());
        self.new_input_count += 1;
        let size_constant = self.find_size_constant();
        if let Some(id) = size_constant
            && let Some(index) = number.checked_sub(SEED_INPUT_COUNT).filter(|&index| index < SEED_INPUT_COUNT)
        {
            changes.push((id, WORKGROUP_SIZES[index as usize % WORKGROUP_SIZES.len()]));
            number = SMALL_POSITIVE_SEEDS[index as usize % SMALL_POSITIVE_SEEDS.len()];
        } else if number >= SEED_INPUT_COUNT && self.generator.next_index(4) != 0 {
            match self.corpus.choose_entry(self.generator, true).filter(|_| has_effect) {
                Some(entry) => variant = entry.candidate.variant.clone(),
                None => {
                    changes.extend(size_constant.map(|id| (id, self.generator.choose(&WORKGROUP_SIZES))));
                    changes.extend(self.choose_specialization());
                    let seed = self.generator.choose(&SMALL_POSITIVE_SEEDS);
                    number = self.generator.choose(&[seed, seed, seed, number]);
                }
            }
        }
        let input = self.generator.generate_input(&variant.plan, number);
        self.specialize_candidate(Candidate { variant, input }, changes)
    }

    fn choose_specialization(&mut self) -> Option<(u32, u64)> {
        let index = self.generator.try_choose(&Vec::from_iter(0..self.free_constants.len()))?;
        self.mutate_constant(self.free_constants[index].id, &[])
    }

    /// A new value for the specialization constant `id`, unless it may not be varied.
    fn mutate_constant(&mut self, id: u32, integers: &[u64]) -> Option<(u32, u64)> {
        let constant = self.free_constants.iter().find(|constant| constant.id == id)?;
        let value = match constant.kind {
            Kind::Int(_)
                if self.dependencies.workgroup_size_ids.first() == Some(&id) && self.generator.next_index(4) != 0 =>
            {
                self.generator.choose(&WORKGROUP_SIZES)
            }
            Kind::Int(_) if !integers.is_empty() && self.generator.next_index(2) == 0 => {
                self.generator.choose_early(integers)
            }
            kind => self.generator.generate_specialization(kind, constant.default),
        };
        Some((id, value & constant.kind.mask()))
    }

    fn specialize_candidate(
        &mut self,
        candidate: Candidate,
        changes: Vec<(u32, u64)>,
    ) -> Result<Candidate, StopReason> {
        if changes.is_empty() {
            return Ok(candidate);
        }
        let values =
            BTreeMap::from_iter(candidate.variant.pair.borrow().options.specialization.iter().copied().chain(changes));
        let variant = self.factory.create_variant(values.into_iter().collect(), candidate.variant.length_index)?;
        Ok(self.move_candidate(candidate, variant))
    }

    fn move_candidate(&mut self, Candidate { variant: old, mut input }: Candidate, variant: Variant) -> Candidate {
        if !Rc::ptr_eq(&old.plan, &variant.plan) {
            input = self.generator.resize_input(&variant.plan, &input);
        }
        Candidate { variant, input }
    }

    /// `candidate` with runtime arrays that are long enough to avoid `fault`, if a length up to `max_length_index` is.
    pub fn grow_candidate(
        &mut self,
        candidate: &Candidate,
        fault: &Fault,
        max_length_index: usize,
    ) -> Option<Candidate> {
        let size = fault.details.required_size.filter(|_| candidate.variant.plan.can_grow)?;
        let is_enough = |&index: &usize| size <= get_max_array_bytes(ARRAY_LENGTHS[index]);
        let length_index = (candidate.variant.length_index + 1..=max_length_index).find(is_enough)?;
        let variant = self.factory.add_plan(candidate.variant.pair.clone(), length_index).ok()?;
        Some(self.move_candidate(candidate.clone(), variant))
    }

    fn mutate_randomly(&mut self, mut candidate: Candidate) -> Result<Candidate, StopReason> {
        let change = (self.generator.next_index(8) == 0).then(|| self.choose_specialization()).flatten();
        if self.generator.next_index(6) == 0
            && let Some(other) = self.corpus.choose_entry(self.generator, true)
        {
            self.generator.cross_inputs(&candidate.variant.plan, &mut candidate.input, &other.candidate.input);
        } else if change.is_none() {
            self.generator.mutate_input(&candidate.variant.plan, &mut candidate.input);
        }
        self.specialize_candidate(candidate, Vec::from_iter(change))
    }

    fn repair_candidate(&mut self, mut candidate: Candidate, fault: Option<&Fault>) -> Result<Candidate, StopReason> {
        let Some(fault) = fault else { return Ok(candidate) };
        if self.generator.next_index(3) == 0
            && let Some(grown) = self.grow_candidate(&candidate, fault, ARRAY_LENGTHS.len() - 1)
        {
            return Ok(grown);
        }
        if self.generator.next_index(2) == 0 {
            candidate.input.groups = [1; 3];
        }
        let slice = self.dependencies.get_slice(fault.details.instruction_id);
        // A smaller index is in bounds, and a larger stride separates the addresses of invocations.
        let integers: &[u64] = if fault.kind == FaultKind::Race { &[64, 256, 32, 1, 8, 1024] } else { &[0, 1, 2, 4] };
        let count = self.generator.choose(&[1, 2, 3, 6]);
        self.mutate_sources(candidate, &slice, integers, count)
    }

    fn aim_at_target(&mut self, Target { inst, relation, entry }: &Target) -> Result<Candidate, StopReason> {
        let (slice, mut candidate) = (self.dependencies.get_slice(*inst), entry.candidate.clone());
        let ordinal = relation.map_or_else(|| self.generator.choose(&[0, 0, 1, 2, 3]), |relation| relation.0);
        let find_comparison = |&id| entry.comparisons.get(&(id, ordinal)).or(entry.comparisons.get(&(id, 0)));
        let comparisons =
            Vec::from_iter(slice.comparisons.iter().filter_map(find_comparison).take(if relation.is_some() {
                1
            } else {
                4
            }));
        if !comparisons.is_empty() && !slice.sources.is_empty() && self.generator.next_index(2) == 0 {
            let (comparison, source) =
                (self.generator.choose_early(&comparisons), self.generator.choose_early(&slice.sources));
            // Equality is the least likely to occur by chance.
            let [less, equal, greater] = RELATIONS;
            let missing =
                Vec::from_iter([less, equal, equal, greater].into_iter().filter(|bit| comparison.relations & bit == 0));
            let relation = relation.map(|relation| relation.1).or(self.generator.try_choose(&missing));
            if let (Source::Variable(..) | Source::StageInputs, Some(relation)) = (source, relation) {
                let pair = entry.candidate.variant.pair.borrow();
                let context = (self.module, pair.shaders[0].interface(), &*entry.candidate.variant.plan);
                if let Some(selection) = select_scalars(self.generator, context, source) {
                    steer_scalars(self.generator, &mut candidate.input, &selection, comparison, relation);
                    return Ok(candidate);
                }
            }
        }
        let count = self.generator.choose(&[1, 1, 2, 3]);
        self.mutate_sources(candidate, &slice, &slice.integers, count)
    }

    /// Mutates `count` random sources of `slice`. The new values are often among `integers`.
    fn mutate_sources(
        &mut self,
        mut candidate: Candidate,
        slice: &Slice,
        integers: &[u64],
        count: usize,
    ) -> Result<Candidate, StopReason> {
        if slice.sources.is_empty() {
            return self.mutate_randomly(candidate);
        }
        let (mut changes, variant) = (Vec::new(), candidate.variant.clone());
        for _ in 0..count {
            match self.generator.choose_early(&slice.sources) {
                Source::Specialization(id) => changes.extend(self.mutate_constant(id, integers)),
                Source::WorkgroupCount => candidate.input.groups = self.generator.generate_groups(),
                source => {
                    let pair = variant.pair.borrow();
                    let context = (self.module, pair.shaders[0].interface(), &*variant.plan);
                    if let Some(selection) = select_scalars(self.generator, context, source) {
                        self.generator.mutate_scalars(&variant.plan, &mut candidate.input, &selection, integers);
                    }
                }
            }
        }
        self.specialize_candidate(candidate, changes)
    }
}
