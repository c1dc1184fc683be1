//! The whole job of `spirula opt --pipeline` as one call.

use crate::optimizer::catch_panic;
use crate::{Error, Optimized, Optimizer, Validation};
use spirula_ir::Module;

/// Why [`Optimizer::run_pipeline`] failed.
#[derive(Debug, thiserror::Error)]
#[error("module {module_index}: {cause}")]
#[non_exhaustive]
pub struct StageError {
    /// The index of the module that the error concerns.
    pub module_index: usize,
    /// The error.
    pub cause: Error,
}

impl Optimizer {
    /// Runs the passes on each stage of one graphics pipeline, and then optimizes the interfaces between the stages.
    ///
    /// `modules` may be in any order, and the results are in the same one. They work only with one another.
    pub fn run_pipeline(&self, modules: &[&[u32]]) -> Result<Vec<Optimized>, StageError> {
        let run_stage =
            |(index, words): (usize, &&[u32])| self.run_observed(words, &mut |_| {}).map_err(attribute_to(index));
        let mut stages = modules.iter().enumerate().map(run_stage).collect::<Result<Vec<_>, _>>()?;
        self.optimize_interfaces(&mut stages)?;
        Ok(stages)
    }

    /// The second half of [`run_pipeline`](Self::run_pipeline), for the results of running the passes on each stage.
    pub fn optimize_interfaces(&self, stages: &mut [Optimized]) -> Result<(), StageError> {
        let read_stage = |(index, stage): (usize, &Optimized)| {
            Module::read(&stage.words).map_err(|error| attribute_to(index)(error.into()))
        };
        let mut modules = stages.iter().enumerate().map(read_stage).collect::<Result<Vec<_>, _>>()?;
        catch_panic(|| Ok(spirula_opt::optimize_pipeline(&mut modules, &self.options)?)).map_err(|cause| {
            attribute_to(if let Error::Pipeline(error) = &cause { error.module_index() } else { 0 })(cause)
        })?;
        for (index, (stage, module)) in stages.iter_mut().zip(&modules).enumerate() {
            stage.words = self.write(module).map_err(attribute_to(index))?;
            if self.validation != Validation::Skip {
                let to_error =
                    |cause: crate::Invalid| Error::InvalidOutput { stage: "pipeline", cause: Box::new(cause.into()) };
                crate::validate(&stage.words, &self.output_rules()).map_err(to_error).map_err(attribute_to(index))?;
            }
        }
        Ok(())
    }
}

fn attribute_to(module_index: usize) -> impl Fn(Error) -> StageError {
    move |cause| StageError { module_index, cause }
}
