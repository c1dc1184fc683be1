//! The state that the passes of one run share, and the observer that they report their stages to.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use spirula_ir::Module;
use spirula_reflect::HostReport;

use crate::error::Error;
use crate::options::{Options, Steps};
use crate::step_report::StepObserver;
use crate::utils::invalid_constants::wrap_all_invalid_constant_operands;

/// The results of the passes other than the module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// What the application must change in its descriptor sets.
    pub host: HostReport,
    /// The result of `--analyze-live-input`, if that pass ran.
    pub live_inputs: Option<LiveInputs>,
}

/// What a stage reads from the stage before it. Its text is a value of `--eliminate-dead-output-stores`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveInputs {
    /// The locations.
    pub locations: BTreeSet<u32>,
    /// The numbers of the live built-ins among `PointSize`, `ClipDistance` and `CullDistance`. Others are always live.
    pub built_ins: BTreeSet<u32>,
}

impl std::fmt::Display for LiveInputs {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let built_ins = self.built_ins.iter().map(|built_in| format!("builtin:{built_in}"));
        formatter.write_str(&self.locations.iter().map(u32::to_string).chain(built_ins).collect::<Vec<_>>().join(" "))
    }
}

/// A part of a run after which the module can be observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageInfo {
    /// The name that users see, such as `inline`.
    pub name: &'static str,
    /// The stage applies values that the user chose, so an invalid result is an error in those and not in Spirula.
    pub applies_user_values: bool,
    /// The stage may leave constant operands that validators reject, for a later one to wrap.
    leaves_invalid_constants: bool,
}

impl StageInfo {
    /// The folding of specialization constants, which is both a pass and a stage of the optimizer.
    pub(crate) const FOLD_SPEC_CONSTANTS: Self = Self::new("fold-spec-const-op-composite").with_user_values();

    pub(crate) const INLINE: Self = Self { leaves_invalid_constants: true, ..Self::new("inline") };

    /// The `module` that this stage left, in a form that can be written and validated.
    pub fn finalize_module(self, module: &Module) -> Cow<'_, Module> {
        let mut module = Cow::Borrowed(module);
        if self.leaves_invalid_constants {
            wrap_all_invalid_constant_operands(module.to_mut());
        }
        module
    }

    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, applies_user_values: false, leaves_invalid_constants: false }
    }

    pub(crate) const fn with_user_values(self) -> Self {
        Self { applies_user_values: true, ..self }
    }
}

impl From<&'static str> for StageInfo {
    fn from(name: &'static str) -> Self {
        Self::new(name)
    }
}

/// Receives the module after each stage, and may stop the run. See [`StageInfo::finalize_module`].
pub type Observer<'a> = dyn FnMut(StageInfo, &Module) -> ControlFlow<()> + 'a;

/// The module, settings and results of a run.
pub(crate) struct Context<'a, 'o> {
    pub module: &'a mut Module,
    pub options: &'a Options,
    pub outcome: Outcome,
    pub step_observer: Option<&'a StepObserver<'a>>,
    /// The steps that legalization has applied to the code as it is now, so that repeating them would gain little.
    pub applied_steps: Steps,
    observer: &'a mut Observer<'o>,
}

impl<'a, 'o> Context<'a, 'o> {
    pub fn new(module: &'a mut Module, options: &'a Options, observer: &'a mut Observer<'o>) -> Self {
        Self {
            module,
            options,
            outcome: Outcome::default(),
            step_observer: None,
            applied_steps: Steps::empty(),
            observer,
        }
    }

    /// Reports the end of `stage` to the observer.
    pub fn report_stage(&mut self, stage: impl Into<StageInfo>) -> Result<(), Error> {
        let stage = stage.into();
        match (self.observer)(stage, self.module) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Stopped(stage.name)),
        }
    }
}
