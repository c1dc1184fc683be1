//! A compiled entry point.

use std::sync::Arc;

use spirula_ir::Module;

use crate::abi::Stage;
use crate::compile::compile;
use crate::error::{Error, Result};
use crate::interface::Interface;
use crate::lower::lower;
use crate::machine::{BatchResults, Executable};
use crate::options::Options;
use crate::report::{Report, Reporter};
use crate::resources::{Resources, Slot};

/// An entry point, ready to run any number of times.
pub struct Shader {
    pub(crate) interface: Interface,
    pub(crate) executable: Executable,
}

impl Shader {
    /// Prepares the first entry point of a binary.
    pub fn new(words: &[u32]) -> Result<Shader> {
        Shader::with_options(words, Options::default())
    }

    /// Prepares an entry point of a binary. An invalid module gives an error or meaningless results.
    pub fn with_options(words: &[u32], options: Options) -> Result<Shader> {
        Shader::from_module(Arc::new(Module::read(words)?), options)
    }

    /// Prepares an entry point of a module that has been read.
    pub fn from_module(module: Arc<Module>, mut options: Options) -> Result<Shader> {
        if !options.subgroup_size.is_power_of_two() || !(4..=128).contains(&options.subgroup_size) {
            return Err(Error::Usage("the subgroup size must be a power of two from 4 to 128".into()));
        }
        options.isa = options.isa.limit_to_available();
        let (code, interface, properties) = lower(&module, &options)?;
        let program = compile(code, &interface, &properties, &options)?;
        let executable = Executable::new(program, module, &interface, properties, options)?;
        Ok(Shader { interface, executable })
    }

    /// The shader's bindings, inputs and outputs.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Roughly how many bytes its code takes.
    pub fn code_bytes(&self) -> u64 {
        self.executable.get_code_size()
    }

    /// Changes [`Limits::steps`] for later runs.
    pub fn set_step_limit(&mut self, steps: u64) {
        self.executable.set_step_limit(steps);
    }

    /// Builds the region tables through which this shader addresses `resources`.
    pub(crate) fn build_tables<'r>(&self, resources: &'r Resources) -> Result<Vec<Vec<Slot<'r>>>> {
        resources.build_tables(&self.interface.bindings, &self.executable.properties().tables)
    }

    pub(crate) fn expect_stage(&self, stage: Stage) -> Result<()> {
        let found = self.interface.stage;
        if found == stage {
            Ok(())
        } else {
            Err(Error::Usage(format!("expected a {stage:?} shader, not a {found:?} one")))
        }
    }

    /// Adds `results` to `report`, or returns the fault or exceeded limit that fails the run.
    pub(crate) fn merge_batch_results(&self, results: BatchResults, report: &mut Report) -> Result<()> {
        Reporter { executable: &self.executable, interface: &self.interface }.merge_results(results, report)
    }
}
