//! A validator for SPIR-V modules, after the SPIR-V specification and the environments of Vulkan, OpenGL and OpenCL.
//!
//! [`Module::read`] has checked the grammar of each instruction, the order of sections and that ids are defined;
//! a module that it refuses is invalid. [`validate`] checks the rest in one pass, and reports every independent error.
//!
//! ```
//! use spirula_grammar::{Capability, TargetEnv};
//! use spirula_ir::Module;
//! use spirula_val::{Options, validate};
//!
//! let mut module = Module::new(0x1_0000);
//! module.add_capability(Capability::Shader);
//! let module = Module::read(&module.write()?)?;
//! let errors = validate(&module, &Options::new(TargetEnv::Vulkan1_0)).unwrap_err();
//! assert_eq!(errors[0].message.to_string(), "a module needs an OpMemoryModel");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod context;
mod decorations;
mod diagnostic;
mod dispatch;
mod family;
mod features;
mod message;
mod operand_types;
mod options;
mod rules;
mod stages;
mod summary;
#[cfg(test)]
mod vuid_tests;
mod walk;

/// The imports of every rule family.
mod prelude {
    pub(crate) use crate::context::state::{Applied, Subject};
    pub(crate) use crate::context::{Class, Inst, Validator, mark};
    pub(crate) use crate::decorations::WHOLE;
    pub(crate) use crate::diagnostic::{Check, Violation, ensure, fail};
    pub(crate) use crate::family::{ErrorCategory, RuleFamily};
    pub(crate) use crate::message::IdOperand;
    pub(crate) use crate::operand_types::RESULT;
    pub(crate) use crate::stages::stage;
    pub(crate) use crate::summary::*;
    pub(crate) use spirula_grammar::{
        AddressingModel, BuiltIn, Capability, Decoration, Dim, ExecutionMode, MemoryAccess, MemoryModel, Op, Scope,
        StorageClass,
    };
}

pub use diagnostic::Diagnostic;
pub use family::{ErrorCategory, RuleFamily};
pub use message::Message;
pub use options::{DescriptorLayout, FLAGS, FlagError, Limits, Options};
use spirula_ir::Module;

/// The most errors that one run reports.
pub const MAX_DIAGNOSTICS: usize = 1000;

/// Checks a module that [`Module::read`] returned and that has not been edited since.
///
/// The errors are in the order of their instructions, after those about the module as a whole.
pub fn validate(module: &Module, options: &Options) -> Result<(), Vec<Diagnostic>> {
    let mut validator = context::Validator::new(module, options);
    validator.run();
    let diagnostics = validator.into_diagnostics();
    if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics) }
}
