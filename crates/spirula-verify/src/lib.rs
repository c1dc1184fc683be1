//! Checks that a transformation kept a shader's behaviour, by running both modules on the same generated inputs.
//!
//! | Step | Module |
//! | --- | --- |
//! | Set apart resources that share a binding | `registers` |
//! | Lay out the memory and bindings of both shaders | `plan`, `planner` |
//! | Prepare both shaders for a set of specialization constants | `variants` |
//! | Generate inputs | `inputs` |
//! | Choose which input to vary next, and how | `seeds`, `corpus`, `dependencies`, `steering`, `mutation` |
//! | Run a shader on one | `trial` |
//! | Compare the outputs | `compare` |
//! | Compare what the outputs cannot show | `declarations` |
//! | Decide whether a mismatch is a difference | `oracle` |
//! | Repeat within a budget | `search` |
//! | Write a counterexample | `script` |
//!
//! This crate does not depend on the optimizer, so a fault there cannot hide itself.
//! Work is bounded by counts and never by time, so the same modules and options always give the same result.

mod compare;
mod corpus;
mod declarations;
mod dependencies;
mod host_requirements;
mod inputs;
mod mutation;
mod oracle;
mod plan;
mod planner;
mod registers;
mod script;
mod search;
mod seeds;
mod steering;
mod trial;
mod variants;

pub use seeds::SeedInput;
use spirula_exec::{self as exec, Stage};
use spirula_ir::views::Call;
use spirula_ir::{CallGraph, Cfg, Id, IdMap, Module, ReadError};
use spirula_reflect::HostReport;
use std::fmt;
use std::sync::Arc;

/// The settings of [`verify`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Chooses the inputs.
    pub seed: u64,
    /// The most inputs to try on each entry point. Costly shaders get fewer, and the search ends early once new
    /// inputs reach nothing new.
    pub runs: u32,
    /// How far floats may differ: relatively, or absolutely below 1. By default their bits must be the same.
    pub tolerance: Option<f64>,
    /// An input to start from, which is tried first and then varied.
    pub seed_input: Option<SeedInput>,
    /// The share of blocks, from 0 to 1, below which finding no difference is inconclusive.
    pub min_coverage: f64,
    /// Whether the second module may require capabilities that the first does not.
    pub allow_new_capabilities: bool,
    /// Where the second module expects the first one's descriptors.
    pub host: HostReport,
    /// The entry point (by default, all), specialization constants that must not be varied, subgroup size and limits.
    /// An input on which the first module passes the limit on steps is discarded.
    pub executor: exec::Options,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        let executor =
            exec::Options { limits: exec::Limits { steps: 1 << 23, ..Default::default() }, ..Default::default() };
        VerifyOptions {
            seed: 0,
            runs: 1000,
            tolerance: None,
            seed_input: None,
            min_coverage: 0.0,
            allow_new_capabilities: false,
            host: HostReport::default(),
            executor,
        }
    }
}

/// What [`verify`] concluded.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Verdict {
    /// Every entry point was compared on some inputs, and no difference was found. This is not a proof.
    #[default]
    Same,
    /// The modules differ on an input on which the first is well defined.
    Different(Box<Difference>),
    /// No difference was proven, but some entry point could not be compared, for this reason.
    Inconclusive(String),
}

/// An output that two modules disagree on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The name of the entry point.
    pub entry_point: String,
    /// The output, such as `lights.items[2].color[0] (byte 32)`.
    pub output: String,
    /// What the first module gave.
    pub before: String,
    /// What the second module gave.
    pub after: String,
    /// An AmberScript that runs both modules on the input; the expectation on the second fails.
    /// `None` if the difference is in a declaration, and needs no input.
    pub script: Option<String>,
    /// The first stage that made a difference, from `spirula::Optimizer::verify`.
    pub stage: Option<&'static str>,
}

impl Difference {
    fn new(
        entry_point: &str,
        compare::Mismatch { output, values: [before, after], .. }: compare::Mismatch,
    ) -> Box<Self> {
        Box::new(Difference { entry_point: entry_point.into(), output, before, after, script: None, stage: None })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Difference { entry_point, output, before, after, .. } = self;
        write!(f, "the entry point {entry_point:?} differs in {output}\n  before: {before}\n  after:  {after}")
    }
}

/// The result of [`verify`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verification {
    /// The conclusion.
    pub verdict: Verdict,
    /// On how many inputs the modules were compared.
    pub compared: u32,
    /// How many inputs were dropped, because the first module is undefined on them, does not end, or changes no output.
    pub discarded: u32,
    /// How many of the first module's blocks the compared inputs reached.
    pub covered_blocks: usize,
    /// How many of its blocks a path leads to.
    pub blocks: usize,
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verification { compared, discarded, covered_blocks, blocks, .. } = self;
        match &self.verdict {
            Verdict::Different(difference) => difference.fmt(f),
            Verdict::Inconclusive(reason) => write!(f, "inconclusive: {reason}"),
            Verdict::Same => write!(
                f,
                "no difference found on {compared} inputs ({discarded} more discarded), which reached \
                 {covered_blocks} of {blocks} blocks ({}%); this is testing, not proof",
                100 * covered_blocks / blocks.max(&1)
            ),
        }
    }
}

/// Runs two modules on the same generated inputs, and compares all that they write.
///
/// Both should be valid: an invalid one gives an error or a meaningless verdict.
pub fn verify(before: &[u32], after: &[u32], options: &VerifyOptions) -> Result<Verification, ReadError> {
    let (mut modules, mut options) = ([read(before)?, read(after)?], options.clone());
    host_requirements::apply_requirements(&mut modules, &options.host);
    registers::separate_register_classes(&mut modules, &mut options.host);
    let (modules, options) = (modules.map(Arc::new), &options);
    let dictionary = inputs::Dictionary::new([&modules[0], &modules[1]]);
    let mut search = search::Search::new(&modules, &dictionary, options);
    let mut verdict = Verdict::Same;
    let selected_name = options.executor.entry_point.as_deref();
    let entries: Vec<_> =
        modules[0].entries().filter(|entry| selected_name.is_none_or(|name| name == entry.name)).collect();
    for entry in &entries {
        let name = entry.name.to_string();
        let kept = modules[1].entries().find(|other| other.name == entry.name && other.model == entry.model);
        let found = match (kept, Stage::from_execution_model(entry.model)) {
            (None, _) => Verdict::Different(Box::new(Difference {
                entry_point: name,
                output: "whether it exists".into(),
                before: "present".into(),
                after: "missing".into(),
                script: None,
                stage: None,
            })),
            (Some(kept), Some(stage)) => search.verify_entry_point(name, [entry.function, kept.function], stage),
            (_, None) => Verdict::Inconclusive(format!("shaders of the stage {} cannot be run", entry.model)),
        };
        if matches!(found, Verdict::Different(_)) {
            verdict = found;
            break;
        } else if verdict == Verdict::Same {
            verdict = found;
        }
    }
    if entries.is_empty() {
        let named = selected_name.map(|name| format!(" named {name:?}")).unwrap_or_default();
        verdict = Verdict::Inconclusive(format!("the module has no entry point{named}"));
    }
    let blocks = find_reachable_blocks(&modules[0], entries.iter().map(|entry| entry.function).collect());
    let covered_blocks = blocks.iter().filter(|&&label| search.statistics.covered[label]).count();
    let capability =
        declarations::find_new_capability([&modules[0], &modules[1]]).filter(|_| !options.allow_new_capabilities);
    match (&verdict, capability.zip(entries.first())) {
        (Verdict::Different(_), _) => {}
        (_, Some((mismatch, entry))) => verdict = Verdict::Different(Difference::new(&entry.name, mismatch)),
        (Verdict::Same, _) if (covered_blocks as f64) < options.min_coverage * blocks.len() as f64 => {
            let (total, minimum) = (blocks.len(), options.min_coverage);
            verdict = Verdict::Inconclusive(format!(
                "no difference was found, but the inputs reached {covered_blocks} of {total} blocks, below the minimum coverage of {minimum}"
            ));
        }
        _ => {}
    }
    Ok(Verification {
        verdict,
        compared: search.statistics.compared,
        discarded: search.statistics.discarded,
        covered_blocks,
        blocks: blocks.len(),
    })
}

fn read(words: &[u32]) -> Result<Module, ReadError> {
    let mut module = Module::read(words)?;
    module.flatten_decoration_groups();
    Ok(module)
}

/// The labels of the blocks that are reachable from the functions `roots`, which are entry points.
fn find_reachable_blocks(module: &Module, roots: Vec<Id>) -> Vec<Id> {
    let (mut labels, mut is_called) = (Vec::new(), IdMap::<bool>::with_len(module.id_count()));
    roots.into_iter().for_each(|root| is_called[root] = true);
    for &index in CallGraph::new(module, false).bottom_up.iter().rev() {
        let function = &module.functions[index];
        if !is_called[function.id] || function.blocks.is_empty() {
            continue;
        }
        for block in Cfg::new(module, function).reverse_postorder() {
            labels.push(function[block].label);
            for call in function[block].insts().filter_map(|inst| Call::try_new(module, inst)) {
                is_called[call.callee()] = true;
            }
        }
    }
    labels
}
