//! The whole job of `spirula opt` as one call: read, validate, transform, write, and validate what was written.
//!
//! With validation on, a result is never an invalid module. The output depends on the input and the settings alone.

use crate::validation::check;
use crate::{Edit, Error, Pass, PassOptions, Rewrite, Steps, TargetEnv, ValidateOptions};
use spirula_grammar::FlagSpec;
use spirula_ir::{Module, WriteOptions};
use spirula_opt::StepObserver;
use spirula_opt::{ArgumentError, Outcome, StageInfo};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// When an [`Optimizer`] validates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Validation {
    /// Never, but for the output of legalization. An invalid input may then give an error or an invalid output.
    Skip,
    /// The input and the output.
    #[default]
    InputAndOutput,
    /// The input, and the module after each stage.
    EveryStage,
    /// The module after each stage, but not the input.
    StagesOnly,
}

impl Validation {
    fn from_checks(input: bool, stages: bool) -> Self {
        [[Self::Skip, Self::StagesOnly], [Self::InputAndOutput, Self::EveryStage]][usize::from(input)]
            [usize::from(stages)]
    }

    fn covers_input(self) -> bool {
        matches!(self, Self::InputAndOutput | Self::EveryStage)
    }

    fn covers_stages(self) -> bool {
        matches!(self, Self::EveryStage | Self::StagesOnly)
    }
}

/// A list of passes with their settings. One optimizer can serve any number of modules and threads.
///
/// ```
/// use spirula::{Optimizer, Pass, TargetEnv};
///
/// # let shader = spirula::load(include_bytes!("../tests/files/answer.spvasm"), TargetEnv::default())?;
/// let mut optimizer = Optimizer::performance(TargetEnv::Vulkan1_2).then(Pass::StripDebug);
/// optimizer.options.preserve_bindings = true;
/// let smaller = optimizer.run(&shader)?;
/// assert!(smaller.len() < shader.len());
///
/// let same = Optimizer::from_flags(["--target-env=vulkan1.2", "-O", "--strip-debug", "--preserve-bindings"])?;
/// assert_eq!(same.run(&shader)?, smaller);
/// # Ok::<(), spirula::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Optimizer {
    /// The passes, in order. With none, the output is the input.
    pub passes: Vec<Pass>,
    /// What the passes must preserve, and their limits.
    pub options: PassOptions,
    /// The target environment and the rules to validate by.
    pub validator: ValidateOptions,
    /// When to validate.
    pub validation: Validation,
    /// Whether the input may hold what HLSL front ends leave for legalization. The output may not.
    pub unlegalized_input: bool,
    /// Whether a run may start one thread, which validates the input while the passes run. The result is the same.
    pub validates_concurrently: bool,
}

/// The result of [`Optimizer::run_observed`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The module.
    pub words: Vec<u32>,
    /// The results other than the module, such as the host report.
    pub outcome: Outcome,
}

/// A stage of [`Optimizer::run_observed`] that has just ended.
pub struct Stage<'a> {
    /// Its name, such as `read` or `inline`.
    pub name: &'static str,
    module: Option<(StageInfo, &'a Module)>,
}

impl Stage<'_> {
    /// The module as the stage left it; `None` after a stage that only checks or writes.
    pub fn words(&self) -> Option<Vec<u32>> {
        let (stage, module) = self.module?;
        stage.finalize_module(module).write().ok()
    }
}

/// The flags that [`Optimizer::apply_flag`] accepts, other than passes and validator rules.
pub const SETTING_FLAGS: &[FlagSpec] = &[
    FlagSpec::switch("--preserve-bindings", "Keep descriptor bindings that nothing uses"),
    FlagSpec::switch("--preserve-interface", "Keep inputs and outputs that nothing uses"),
    FlagSpec::switch("--preserve-spec-constants", "Keep specialization constants that nothing uses"),
    FlagSpec::switch("--fast-math", "Allow changes to the bits of float results, as far as Vulkan does"),
    FlagSpec::with_value("--max-growth", "N", "The most instructions that inlining and unrolling may add"),
    FlagSpec::with_value("--loop-peeling-threshold", "N", "The most instructions of a loop that --loop-peeling copies"),
    FlagSpec::switch("--skip-validation", "Validate neither the input nor, unless it was legalized, the output"),
    FlagSpec::switch("--validate-after-all", "Validate after every stage"),
];

impl Optimizer {
    /// An optimizer with no passes yet.
    pub fn new(env: TargetEnv) -> Self {
        Self { validator: ValidateOptions::new(env), ..Self::default() }
    }

    /// The optimizer of `-O`.
    pub fn performance(env: TargetEnv) -> Self {
        Self::new(env).then(Pass::Optimize(Steps::PERFORMANCE))
    }

    /// The optimizer of `-Os`.
    pub fn size(env: TargetEnv) -> Self {
        Self::new(env).then(Pass::Optimize(Steps::SIZE))
    }

    /// The optimizer that flags of `spirula opt` describe. A value is joined to its flag by `=`.
    pub fn from_flags(flags: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let mut optimizer = Self::default();
        flags.into_iter().try_for_each(|flag| optimizer.apply_flag(flag.as_ref()))?;
        Ok(optimizer)
    }

    /// Appends a pass.
    pub fn then(mut self, pass: Pass) -> Self {
        self.push(pass);
        self
    }

    fn push(&mut self, pass: Pass) {
        self.unlegalized_input |= pass.accepts_unlegalized_input();
        self.passes.push(pass);
    }

    /// Applies one flag of `spirula opt`, as `--flag` or `--flag=value`: it appends a pass or changes a setting.
    pub fn apply_flag(&mut self, flag: &str) -> Result<(), Error> {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        match (name, value) {
            ("--preserve-bindings", None) => self.options.preserve_bindings = true,
            ("--preserve-interface", None) => self.options.preserve_interface = true,
            ("--preserve-spec-constants", None) => self.options.preserve_spec_constants = true,
            ("--fast-math", None) => self.options.fast_math = true,
            ("--skip-validation", None) => {
                self.validation = Validation::from_checks(false, self.validation.covers_stages())
            }
            ("--validate-after-all", None) => {
                self.validation = Validation::from_checks(self.validation.covers_input(), true)
            }
            ("--max-growth", Some(value)) => self.options.max_growth = parse_count("--max-growth", value)?,
            ("--loop-peeling-threshold", Some(value)) => {
                self.options.loop_peeling_threshold = parse_count("--loop-peeling-threshold", value)?
            }
            _ if self.validator.apply_flag(flag, || None)? => {
                if name == "--max-id-bound" {
                    self.options.max_id_bound = self.validator.limits.id_bound;
                }
            }
            _ => self.push(Pass::parse(name, value)?),
        }
        Ok(())
    }

    /// Transforms a module of either byte order.
    pub fn run(&self, words: &[u32]) -> Result<Vec<u32>, Error> {
        Ok(self.run_observed(words, &mut |_| {})?.words)
    }

    /// Like [`run`](Self::run), but calls `observe` after each stage, and also returns what the passes report.
    pub fn run_observed(&self, words: &[u32], observe: &mut dyn FnMut(Stage)) -> Result<Optimized, Error> {
        self.run_with_step_observer(words, observe, None)
    }

    /// Like [`run_observed`](Self::run_observed), but also calls `observe_step` after each function-level step of the
    /// optimizer. Steps are then timed, which needs a target that has a clock.
    pub fn run_with_step_observer(
        &self,
        words: &[u32],
        observe: &mut dyn FnMut(Stage),
        observe_step: Option<&StepObserver>,
    ) -> Result<Optimized, Error> {
        catch_panic(|| {
            let module = Module::read(words)?;
            observe(Stage { name: "read", module: Some(("read".into(), &module)) });
            if self.validates_concurrently && self.validation == Validation::InputAndOutput {
                return std::thread::scope(|scope| {
                    let validation = scope.spawn(|| self.check_input(|rules| check_words(words, rules)));
                    let result = catch_panic(|| self.transform(module, words, observe, observe_step));
                    validation.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)).and(result)
                });
            }
            if self.validation.covers_input() {
                self.check_input(|rules| Ok(check(&module, words, rules)?))?;
                observe(Stage { name: "validate input", module: None });
            }
            self.transform(module, words, observe, observe_step)
        })
    }

    /// Runs the passes on `module`, which was read from `words` and needs no validation.
    pub(crate) fn transform(
        &self,
        module: Module,
        words: &[u32],
        observe: &mut dyn FnMut(Stage),
        observe_step: Option<&StepObserver>,
    ) -> Result<Optimized, Error> {
        let optimized = self.apply_passes(module, words, self.validation.covers_stages(), observe, observe_step)?;
        observe(Stage { name: "write", module: None });
        if self.validation == Validation::Skip && self.passes.iter().any(Pass::produces_legal_output) {
            self.check_legalized(&optimized.words).map_err(|error| Error::NotLegalized(Box::new(error)))?;
            observe(Stage { name: "validate output", module: None });
        }
        if self.validation == Validation::Skip || (optimized.words == words && !self.unlegalized_input) {
            return Ok(optimized);
        }
        if let Err(error) = check_words(&optimized.words, &self.output_rules()) {
            if self.unlegalized_input && self.check_input(|rules| check_words(&optimized.words, rules)).is_ok() {
                return Err(Error::NotLegalized(Box::new(error)));
            }
            // The passes are deterministic, so a second run finds the stage that caused it.
            self.apply_passes(Module::read(words)?, words, true, &mut |_| {}, None)?;
            return Err(Error::InvalidOutput { stage: "write", cause: Box::new(error) });
        }
        observe(Stage { name: "validate output", module: None });
        Ok(optimized)
    }

    /// Checks the output of legalization for a compiler that skips validation. Such a compiler does not state the
    /// device's features, so those that legalization cannot affect are assumed. It may also finish the module in a
    /// later run, as DXC does, so an error that those passes remove is accepted.
    fn check_legalized(&self, words: &[u32]) -> Result<(), Error> {
        let mut rules = ValidateOptions {
            skip_block_layout: true,
            allow_local_size_id: true,
            allow_vulkan_32_bit_bitwise: true,
            ..self.output_rules()
        };
        rules.limits.id_bound = rules.limits.id_bound.max(self.options.max_id_bound);
        check_words(words, &rules).or_else(|error| {
            let passes = vec![Rewrite::SpreadVolatileSemantics.into(), Edit::TrimCapabilities.into()];
            let finished = Self { passes, validation: Validation::Skip, ..self.clone() }.run(words);
            finished.map_or(Err(error), |words| check_words(&words, &rules))
        })
    }

    fn apply_passes(
        &self,
        mut module: Module,
        words: &[u32],
        check_stages: bool,
        observe: &mut dyn FnMut(Stage),
        observe_step: Option<&StepObserver>,
    ) -> Result<Optimized, Error> {
        let mut stage_error = None;
        let max_version = self.options.max_version.min(self.validator.env.spirv_version());
        let is_known_valid = self.validation.covers_input() && !self.validates_concurrently;
        let verifies_ir = cfg!(debug_assertions)
            && self.options.verifies_ir
            && (is_known_valid || self.check_input(|rules| check_words(words, rules)).is_ok());
        let options = PassOptions { max_version, verifies_ir, ..self.options.clone() };
        let mut observe_stage = |stage: spirula_opt::StageInfo, module: &Module| {
            observe(Stage { name: stage.name, module: Some((stage, module)) });
            if check_stages {
                let result = self
                    .write(&stage.finalize_module(module))
                    .and_then(|words| self.check_input(|rules| check_words(&words, rules)));
                // Unless the input was valid, the error may originate there.
                let is_input_valid = self.validation.covers_input();
                stage_error =
                    result.err().map(|error| if is_input_valid { attribute_error(stage, error) } else { error });
                observe(Stage { name: "validate stage", module: None });
            }
            if stage_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let outcome = spirula_opt::run(&mut module, &self.passes, &options, &mut observe_stage, observe_step);
        let outcome = stage_error.map_or_else(|| Ok(outcome?), Err)?;
        Ok(Optimized { words: self.write(&module)?, outcome })
    }

    pub(crate) fn write(&self, module: &Module) -> Result<Vec<u32>, Error> {
        Ok(module.write_with(WriteOptions { max_id_bound: self.options.max_id_bound, ..WriteOptions::default() })?)
    }

    /// Checks by the rules for the input. One that awaits legalization need not keep Vulkan's own yet: it may have
    /// nested arrays or structs of resources, and atomics in the wrong storage class.
    fn check_input(&self, check: impl Fn(&ValidateOptions) -> Result<(), Error>) -> Result<(), Error> {
        let before_hlsl_legalization = self.validator.before_hlsl_legalization || self.unlegalized_input;
        let rules = ValidateOptions { before_hlsl_legalization, ..self.validator.clone() };
        check(&rules).or_else(|error| match TargetEnv::universal(rules.env.spirv_version()) {
            Some(env) if self.unlegalized_input && rules.env.is_vulkan() => check(&ValidateOptions { env, ..rules }),
            _ => Err(error),
        })
    }

    /// The output of `--legalize-hlsl` must be valid by the strict rules, even if the input need not be.
    pub(crate) fn output_rules(&self) -> ValidateOptions {
        let is_legalized = self.passes.iter().any(Pass::produces_legal_output);
        let before_hlsl_legalization = self.validator.before_hlsl_legalization && !is_legalized;
        ValidateOptions { before_hlsl_legalization, ..self.validator.clone() }
    }
}

fn parse_count(flag: &'static str, text: &str) -> Result<usize, spirula_opt::Error> {
    text.parse::<usize>().map_err(|error| spirula_opt::Error::BadArgument {
        flag,
        reason: ArgumentError::InvalidNumber { text: text.to_owned(), cause: error.to_string() },
    })
}

fn check_words(words: &[u32], rules: &ValidateOptions) -> Result<(), Error> {
    Ok(crate::validate(words, rules)?)
}

/// Returns the error for a `stage` that made a valid module invalid.
fn attribute_error(stage: StageInfo, cause: Error) -> Error {
    let cause = Box::new(cause);
    match stage.applies_user_values {
        true => Error::UnsuitableValues { stage: stage.name, cause },
        false => Error::InvalidOutput { stage: stage.name, cause },
    }
}

/// Turns a panic into an error, so that a bug in Spirula does not terminate the host process.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Error::Panicked(message.unwrap_or_default().to_owned()))
    })
}
