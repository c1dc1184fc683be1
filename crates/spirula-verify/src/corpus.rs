//! The corpus of a coverage-guided search.
//!
//! A *feature* is something that a run of the original can do: reach a block, repeat a loop a number of times, or make a
//! comparison less, equal or greater. The corpus keeps one input for each feature that has occurred. A later input
//! replaces it unless its score is clearly lower, so each input takes a random walk through the inputs that have its
//! feature. An input that faults is kept only until a valid one has the feature, since a repair may remove the fault.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirula_exec::{Comparison, Fault, Report};
use spirula_ir::{Block, Id, Module};

use super::inputs::{InputGenerator, TestInput};
use super::variants::Variant;

/// The bits of [`Comparison::relations`] for less, equal and greater.
pub const RELATIONS: [u8; 3] = [1, 2, 4];
/// How far the score of an input may be below the best one of a feature, and still replace its input.
const SCORE_TOLERANCE: i32 = 4;
/// More iterations of a loop are no further feature.
const MAX_ITERATIONS: u64 = 3;

/// An input with its variant.
#[derive(Clone)]
pub struct Candidate {
    pub variant: Variant,
    pub input: TestInput,
}

/// A candidate that has been run.
pub struct Entry {
    pub candidate: Candidate,
    pub comparisons: FxHashMap<(Id, u8), Comparison>,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Feature {
    Block(Id),
    /// The header of a loop, and its average number of iterations.
    Iterations(Id, u8),
    /// A comparison, and one of [`RELATIONS`].
    Relation((Id, u8), u8),
}

struct FeatureState {
    feature: Feature,
    entry: Rc<Entry>,
    best_score: i32,
    /// How many valid inputs have had it, plus how often its input has been chosen.
    use_count: u32,
    /// How often the search has tried to go beyond it.
    attempt_count: u32,
}

/// A branch with a successor that no valid input has reached, or a comparison with a relation that none has had.
pub struct Target {
    pub inst: Id,
    /// For a comparison, its index within the instruction and the missing relation.
    pub relation: Option<(u8, u8)>,
    pub entry: Rc<Entry>,
}

pub struct Corpus<'a> {
    module: &'a Module,
    /// By label.
    blocks: FxHashMap<Id, &'a Block>,
    states: Vec<FeatureState>,
    indices: FxHashMap<Feature, usize>,
}

impl<'a> Corpus<'a> {
    pub fn new(module: &'a Module) -> Corpus<'a> {
        let blocks = module.functions.iter().flat_map(|function| &function.blocks);
        let blocks = blocks.map(|block| (block.label, block));
        Corpus { module, blocks: blocks.collect(), states: Vec::new(), indices: FxHashMap::default() }
    }

    fn list_features(&self, report: &Report) -> Vec<Feature> {
        let get_count = |label: Id| report.covered.binary_search(&label).map(|index| report.block_counts[index]).ok();
        let mut features = Vec::new();
        for (&label, &count) in report.covered.iter().zip(&report.block_counts) {
            features.push(Feature::Block(label));
            let header = self.blocks.get(&label).filter(|block| self.module.is_loop(block));
            let exit_count = header.and_then(|header| get_count(self.module.arg(header.merge, 0)));
            if let Some(visits) = exit_count.and_then(|exit_count| count.checked_div(exit_count)) {
                features.push(Feature::Iterations(label, visits.saturating_sub(1).min(MAX_ITERATIONS) as u8));
            }
        }
        for (&key, comparison) in &report.operands.comparisons {
            let relations = RELATIONS.into_iter().filter(|bit| comparison.relations & bit != 0);
            features.extend(relations.map(|relation| Feature::Relation(key, relation)));
        }
        features.sort_unstable();
        features
    }

    /// Adds a run of the original. Returns whether it is valid and has a feature that no valid run had.
    pub fn add_run(&mut self, candidate: Candidate, report: Report, score: i32) -> bool {
        let (features, is_valid) = (self.list_features(&report), report.fault.is_none());
        let entry = Rc::new(Entry { candidate, comparisons: report.operands.comparisons, fault: report.fault });
        let mut is_new = false;
        for feature in features {
            let new_state =
                || FeatureState { feature, entry: entry.clone(), best_score: score, use_count: 0, attempt_count: 0 };
            let index = *self.indices.entry(feature).or_insert_with(|| {
                is_new |= is_valid;
                self.states.push(new_state());
                self.states.len() - 1
            });
            let state = &mut self.states[index];
            match (state.entry.fault.is_none(), is_valid) {
                (true, true) if score >= state.best_score - SCORE_TOLERANCE => {
                    (state.entry, state.best_score) = (entry.clone(), state.best_score.max(score))
                }
                (false, true) => (*state, is_new) = (new_state(), true),
                (false, false) => state.entry = entry.clone(),
                _ => {}
            }
            state.use_count += u32::from(is_valid);
        }
        is_new
    }

    fn has_valid_input(&self, feature: Feature) -> bool {
        self.indices.get(&feature).is_some_and(|&index| self.states[index].entry.fault.is_none())
    }

    /// Chooses a valid input or one that faults, and favors those with rare features.
    pub fn choose_entry(&mut self, generator: &mut InputGenerator<'_>, is_valid: bool) -> Option<Rc<Entry>> {
        let get_weight = |state: &FeatureState| {
            let importance = if matches!(state.feature, Feature::Relation(..)) { 1 } else { 4 };
            if state.entry.fault.is_none() == is_valid { importance * weigh_count(state.use_count) } else { 0 }
        };
        let index = generator.choose_weighted(&Vec::from_iter(self.states.iter().map(get_weight)))?;
        self.states[index].use_count += 1;
        Some(self.states[index].entry.clone())
    }

    /// Chooses an instruction of a block that valid inputs have seldom reached, with the input of that block.
    pub fn choose_instruction(&mut self, generator: &mut InputGenerator<'_>) -> Option<(Id, Rc<Entry>)> {
        let get_body = |state: &FeatureState| match state.feature {
            Feature::Block(label) if state.entry.fault.is_none() => {
                self.blocks.get(&label).map_or(&[][..], |block| &block.body)
            }
            _ => &[],
        };
        let get_weight = |state| get_body(state).len().min(16) as u64 * weigh_count(state.use_count);
        let index = generator.choose_weighted(&Vec::from_iter(self.states.iter().map(get_weight)))?;
        let inst = generator.choose(get_body(&self.states[index]));
        self.states[index].use_count += 1;
        Some((inst, self.states[index].entry.clone()))
    }

    /// Whether a block that a valid input has reached has a successor that none has.
    pub fn has_unreached_successor(&self) -> bool {
        let is_open = |state: &FeatureState| matches!(state.feature, Feature::Block(label) if self.count_unreached_successors(label) > 0);
        self.states.iter().any(|state| state.entry.fault.is_none() && is_open(state))
    }

    fn count_unreached_successors(&self, label: Id) -> usize {
        let targets = self.blocks.get(&label).into_iter().flat_map(|block| self.module.targets(block.terminator));
        targets.filter(|&target| !self.has_valid_input(Feature::Block(target))).count()
    }

    /// Chooses a target, and favors those that have seldom been tried.
    pub fn choose_target(&mut self, generator: &mut InputGenerator<'_>) -> Option<Target> {
        let get_weight = |state: &FeatureState| match state.feature {
            _ if state.entry.fault.is_some() => 0,
            Feature::Block(label) => {
                16 * self.count_unreached_successors(label).min(8) as u64 * weigh_count(state.attempt_count)
            }
            Feature::Relation(key, _) if !self.list_missing_relations(key).is_empty() => {
                weigh_count(state.attempt_count)
            }
            _ => 0,
        };
        let index = generator.choose_weighted(&Vec::from_iter(self.states.iter().map(get_weight)))?;
        self.states[index].attempt_count += 1;
        let entry = self.states[index].entry.clone();
        Some(match self.states[index].feature {
            Feature::Relation(key, _) => Target {
                inst: key.0,
                relation: Some((key.1, generator.choose(&self.list_missing_relations(key)))),
                entry,
            },
            Feature::Block(label) | Feature::Iterations(label, _) => {
                Target { inst: self.blocks[&label].terminator, relation: None, entry }
            }
        })
    }

    fn list_missing_relations(&self, key: (Id, u8)) -> Vec<u8> {
        RELATIONS.into_iter().filter(|&relation| !self.has_valid_input(Feature::Relation(key, relation))).collect()
    }
}

/// A weight that falls with the square of `count`.
fn weigh_count(count: u32) -> u64 {
    1 + (1 << 24) / (u64::from(count) + 4).pow(2)
}

/// Rates how likely an input is to expose a difference, for its cost. A difference is easily masked where few blocks
/// run, where outputs are zero or equal to each other, and where the integers that control the shader are 0 or 1.
pub fn compute_score(Candidate { variant, input }: &Candidate, report: &Report, distinct_output_count: usize) -> i32 {
    let stores = variant.plan.stores.iter().enumerate().filter(|(_, store)| store.is_control_input());
    let cells = stores.flat_map(|(index, store)| store.cells.iter().map(move |&cell| (index, cell)));
    let integers = Vec::from_iter(
        cells.filter(|(_, cell)| cell.kind.is_int()).map(|(index, cell)| input.read_scalar(index, cell)),
    );
    let input_variety = 8 * integers.iter().map(|&value| value.min(2) as usize).sum::<usize>() / integers.len().max(1);
    let output_variety = distinct_output_count.checked_ilog2().map_or(0, |doublings| 10 + 3 * doublings);
    let coverage = (report.covered.len().max(1) as u128).saturating_pow(8).ilog2() * 2;
    (input_variety as u32 + output_variety + coverage) as i32 - 2 * report.work.max(1 << 16).ilog2() as i32
}
