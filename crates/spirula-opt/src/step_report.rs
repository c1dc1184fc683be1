//! What the optimizer reports after each function-level step.

use std::time::Duration;

use spirula_ir::{Function, Module};

/// A function-level step that has just ended. The function need not be valid SPIR-V at this point.
pub struct StepReport<'a> {
    /// The step's name, such as `dce` or `if-convert`.
    pub name: &'static str,
    /// The step's time, including the restoration of invariants and excluding nested steps.
    pub duration: Duration,
    pub(crate) module: &'a Module,
    pub(crate) function: &'a Function,
}

impl StepReport<'_> {
    /// The function as the step left it, with the optimizer's own ids.
    pub fn format_function(&self) -> String {
        self.module.format_function(self.function)
    }
}

/// Is called after each function-level step.
pub type StepObserver<'a> = dyn Fn(&StepReport) + 'a;
