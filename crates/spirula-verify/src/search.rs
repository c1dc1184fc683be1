//! The search for an input on which one entry point differs between two modules.
//!
//! It ends after its number of runs, when their estimated cost passes a budget, or when many runs in a row find nothing
//! new.
//!
//! Agreement counts only on an input on which the original has an observable effect. A mismatch is never discarded: if
//! it does not prove a difference, the verdict is inconclusive.

use std::collections::BTreeMap;
use std::sync::Arc;

use spirula_exec::{Fault, FaultKind, Options, Report, Stage};
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::{Effect, Id, IdMap, Module};

use super::corpus::{Candidate, Corpus, compute_score};
use super::dependencies::Dependencies;
use super::inputs::{Dictionary, InputGenerator, SEED_INPUT_COUNT};
use super::mutation::Mutator;
use super::oracle::{Oracle, Outcome};
use super::variants::{StopReason, VariantFactory};
use super::{Verdict, VerifyOptions};

/// What an average run may cost, in the executor's steps.
const COST_OF_RUN: u64 = 1 << 18;
/// The original's step limit is divided by this, unless no run in half of the search terminates. The cost of a run that
/// times out is divided by it too, since the steps of an infinite loop are mostly cheap.
const INITIAL_STEP_DIVISOR: u64 = 8;
/// The search ends when a fifth of its runs in a row, and at least this many, give no new feature. While a branch
/// has not been taken, it takes twice as many.
const MIN_FRUITLESS_RUNS: u32 = 200;

pub struct Search<'a> {
    modules: &'a [Arc<Module>; 2],
    options: &'a VerifyOptions,
    generator: InputGenerator<'a>,
    dependencies: Dependencies<'a>,
    pub statistics: Statistics,
}

#[derive(Default)]
pub struct Statistics {
    pub covered: IdMap<bool>,
    pub compared: u32,
    pub discarded: u32,
}

/// What the runs of one entry point have shown.
#[derive(Default)]
struct Evidence {
    compared_count: u32,
    timeout_count: u32,
    /// Why inputs were discarded: a count and an example for each kind of cause.
    causes: BTreeMap<String, (u32, String)>,
    /// Why a mismatch could be neither confirmed nor dismissed.
    unresolved_mismatch: Option<String>,
}

impl Evidence {
    fn record_cause(&mut self, kind: &str, format_example: impl FnOnce() -> String) {
        self.causes.entry(kind.into()).or_insert_with(|| (0, format_example())).0 += 1;
    }

    fn record_fault(&mut self, fault: &Fault) {
        self.timeout_count += u32::from(fault.kind == FaultKind::StepLimit);
        self.record_cause(&fault.kind.to_string(), || match fault.kind {
            FaultKind::StepLimit => "the original does not end within the limit; raise it with --max-steps".into(),
            _ => format!("{fault} in the original"),
        });
    }
}

/// Whether `function` has no code with an effect, so that no input could show one.
fn is_empty_function(module: &Module, function: Id) -> bool {
    // Reading, computing and branching have no effect, and neither has a store to a local variable.
    let is_inert = |id: Id| match module.op(id) {
        Op::Label | Op::Return | Op::Branch | Op::BranchConditional | Op::Load | Op::Variable => true,
        Op::RayQueryInitializeKHR => true,
        Op::Store => module.storage_class(module.ty(module.arg(id, 0))) == Some(StorageClass::Function),
        _ => module.effect(id) <= Effect::Debug,
    };
    module.function(function).is_some_and(|function| function.insts().all(is_inert))
}

impl<'a> Search<'a> {
    pub fn new(modules: &'a [Arc<Module>; 2], dictionary: &'a Dictionary, options: &'a VerifyOptions) -> Self {
        let generator = InputGenerator::new(options.seed, dictionary, options.tolerance.is_some());
        let statistics = Statistics { covered: IdMap::with_len(modules[0].id_count()), ..Statistics::default() };
        Search { modules, options, generator, dependencies: Dependencies::new(&modules[0]), statistics }
    }

    /// `functions` are those of the entry point in both modules.
    pub fn verify_entry_point(&mut self, name: String, functions: [Id; 2], stage: Stage) -> Verdict {
        let (original, mut evidence) = (&self.modules[0], Evidence::default());
        let subject =
            if original.entries().nth(1).is_some() { format!("the entry point {name:?}: ") } else { String::new() };
        let record_arithmetic = self.options.tolerance.is_none()
            && original.insts().any(|id| original.is_decorated(id, Decoration::NoContraction));
        let settings = Options {
            entry_point: Some(name),
            stage: Some(stage),
            check: true,
            record_arithmetic,
            ..self.options.executor.clone()
        };
        let is_empty = [0, 1].map(|side| is_empty_function(&self.modules[side], functions[side]));
        match self.run_candidates(settings, is_empty, &mut evidence) {
            Err(StopReason::Different(difference)) => Verdict::Different(difference),
            Err(StopReason::Impossible(reason)) => Verdict::Inconclusive(subject + &reason),
            Err(StopReason::SecondModule(error)) => {
                Verdict::Inconclusive(format!("{subject}in the second module, {error}"))
            }
            Ok(()) if let Some(reason) = &evidence.unresolved_mismatch => Verdict::Inconclusive(subject + reason),
            Ok(()) if evidence.compared_count > 0 => Verdict::Same,
            Ok(()) => {
                let count: u32 = evidence.causes.values().map(|cause| cause.0).sum();
                let most_common = evidence.causes.values().max().map_or("", |cause| &cause.1);
                Verdict::Inconclusive(format!(
                    "{subject}all {count} inputs were discarded, most often for this: {most_common}"
                ))
            }
        }
    }

    fn run_candidates(
        &mut self,
        settings: Options,
        is_empty: [bool; 2],
        evidence: &mut Evidence,
    ) -> Result<(), StopReason> {
        let Search { modules, options, generator, dependencies, statistics } = self;
        let (fixed_constants, module) = (settings.specialization.clone(), &*modules[0]);
        let mut factory = VariantFactory::new(modules, options, settings);
        let default_variant = factory.create_variant(fixed_constants.clone(), 0)?;
        // A constant that the result lacks was frozen or is unused, so it keeps its default.
        let [mut free_constants, kept] =
            [0, 1].map(|side| default_variant.pair.borrow().shaders[side].interface().spec_constants.clone());
        free_constants.retain(|own| {
            kept.iter().any(|other| other.id == own.id) && fixed_constants.iter().all(|fixed| fixed.0 != own.id)
        });
        let mut pending = options.seed_input.as_ref().map(|seed| {
            let mut input = generator.generate_input(&default_variant.plan, 0);
            seed.apply(&default_variant.plan, &mut input);
            Candidate { variant: default_variant.clone(), input }
        });
        let max_steps = options.executor.limits.steps;
        let step_limit = if pending.is_some() { max_steps } else { max_steps.div_ceil(INITIAL_STEP_DIVISOR) };
        let mut oracle = Oracle { modules, options, step_limit };
        let new_input_count = if pending.is_some() { 2 * SEED_INPUT_COUNT } else { 0 };
        let corpus = Corpus::new(module);
        (generator.cost, factory.cost) = (0, 0);
        let mut mutator = Mutator {
            module,
            generator,
            dependencies,
            factory,
            corpus,
            default_variant,
            free_constants,
            new_input_count,
        };

        let (run_count, mut run_cost, mut last_progress) = (options.runs.max(1), 0, 0);
        let (budget, max_fruitless_runs) = (u64::from(run_count) * COST_OF_RUN, MIN_FRUITLESS_RUNS.max(run_count / 5));
        for run in 0..run_count {
            let cost = run_cost + mutator.generator.cost + mutator.factory.cost;
            let is_stuck = evidence.timeout_count > 0 && evidence.compared_count == 0;
            let is_exhausted = match (run - last_progress) / max_fruitless_runs {
                0 => false,
                1 => !is_stuck && !mutator.corpus.has_unreached_successor(),
                _ => true,
            };
            if is_exhausted || cost >= budget && run > 0 {
                break;
            }
            if is_stuck && (cost > budget / 2 || run >= max_fruitless_runs.min(run_count / 2)) {
                oracle.step_limit = max_steps;
            }
            let mut is_default = false;
            let candidate = pending.take().map_or_else(|| mutator.create_candidate(evidence.compared_count > 0), Ok);
            let result = candidate.and_then(|mut candidate| {
                is_default = std::rc::Rc::ptr_eq(&candidate.variant.pair, &mutator.default_variant.pair);
                candidate.input.groups = if is_stuck { [1; 3] } else { candidate.input.groups };
                run_cost += candidate.variant.plan.count_bytes() / 8;
                Ok((oracle.run_candidate(&candidate)?, candidate))
            });
            let (outcome, candidate) = match result {
                Ok(result) => result,
                // Other values may well be unsuitable, such as zero for the length of an array.
                Err(StopReason::Impossible(_)) if !is_default => continue,
                Err(StopReason::SecondModule(error)) if !is_default => {
                    let reason = format!("in the second module, with other specialization constants, {error}");
                    evidence.unresolved_mismatch.get_or_insert(reason);
                    continue;
                }
                Err(reason) => return Err(reason),
            };
            let (mut is_compared, mut score) = (false, i32::MIN / 2);
            let report: Report = match outcome {
                Outcome::Stopped(fault) => {
                    evidence.record_fault(&fault);
                    run_cost += oracle.step_limit / INITIAL_STEP_DIVISOR;
                    statistics.discarded += 1;
                    continue;
                }
                Outcome::Faulted(report) => {
                    if let Some(fault) = &report.fault {
                        evidence.record_fault(fault);
                        pending = mutator.grow_candidate(&candidate, fault, 1);
                    }
                    report
                }
                Outcome::Undefined(report) => {
                    evidence.record_cause("undefined", || "all that the original writes is undefined".into());
                    report
                }
                Outcome::Unresolved(report, reason) => {
                    evidence.unresolved_mismatch.get_or_insert(reason);
                    report
                }
                Outcome::Agreed { report, has_effect, distinct_output_count } => {
                    // Agreement with an empty shader shows that the input triggered no effect.
                    is_compared = has_effect && !is_empty[1] || is_empty[0];
                    if is_compared {
                        score = compute_score(&candidate, &report, distinct_output_count);
                    } else {
                        evidence.record_cause("no effect", || "the original changes none of its outputs".into());
                    }
                    report.covered.iter().for_each(|&label| statistics.covered[label] = true);
                    run_cost += report.work;
                    report
                }
            };
            run_cost += report.work;
            evidence.compared_count += u32::from(is_compared);
            *if is_compared { &mut statistics.compared } else { &mut statistics.discarded } += 1;
            if mutator.corpus.add_run(candidate, report, score) {
                last_progress = run + 1;
            }
        }
        Ok(())
    }
}
