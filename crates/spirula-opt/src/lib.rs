//! Transformations of SPIR-V modules: the optimizer, legalization, portability rewrites, edits and the linker.
//!
//! [`run`] applies a list of [`Pass`]es to a valid module and leaves it valid. [`FLAGS`] lists their command-line flags.
//!
//! A module imports only from the lines above it:
//!
//! | Modules | Contents |
//! | --- | --- |
//! | `options`, `error`, `step_report` | Settings, errors and reports |
//! | `analysis` | Queries that modify nothing |
//! | `utils` | Edits that several passes share |
//! | `context` | The state of a run |
//! | `optimize` | The optimizer |
//! | `resources` | Lowering of resource accesses, shared by the rewrites and legalization |
//! | `rewrite`, `edit`, `stages`, `link` | The portability rewrites, the other passes, the interfaces between stages, and the linker |
//! | `legalize` | The HLSL legalization pipeline and its passes |
//! | `webgpu` | The WebGPU legalization pipeline and its rewrites |
//! | `passes` | The registry, with one row per pass |

mod analysis;
mod context;
mod edit;
mod error;
mod legalize;
mod link;
mod optimize;
mod options;
mod passes;
mod resources;
mod rewrite;
mod stages;
mod step_report;
mod utils;
mod webgpu;

pub(crate) use context::Context;
pub use context::{LiveInputs, Observer, Outcome, StageInfo};
pub use error::{ArgumentError, Error, InstructionInfo, PassError};
pub use link::{LinkError, LinkOptions, link};
pub use options::{Options, Steps, Tuning};
pub use passes::{Edit, FLAGS, Pass, PassFlag, Rewrite, WebGpuRewrite, run};
pub use spirula_reflect::{
    BindingChange, BindingConflict, Descriptor, DescriptorType, HostReport, HostRequirement, Packing,
};
pub use stages::pipeline::{PipelineError, optimize_pipeline};
pub use step_report::{StepObserver, StepReport};
pub use webgpu::images::StorageFormat;
