//! A SPIR-V toolchain in pure Rust: optimizer, validator, assembler, disassembler and linker.
//!
//! A module is a slice of 32-bit words. Nothing here does I/O, and the same input always gives the same output.
//!
//! ```
//! use spirula::{Optimizer, TargetEnv};
//!
//! # let bytes = include_bytes!("../tests/files/answer.spvasm");
//! let shader = spirula::load(bytes, TargetEnv::Vulkan1_2)?;
//! let optimized = Optimizer::performance(TargetEnv::Vulkan1_2).run(&shader)?;
//! assert!(!spirula::disassemble(&optimized, &Default::default())?.contains("OpFunctionCall"));
//! # Ok::<(), spirula::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Read a binary or assembly from a file's bytes | [`load`] |
//! | Optimize, legalize or rewrite | [`Optimizer`] |
//! | Check that a module is valid | [`validate`] |
//! | Make variants by fixing specialization constants | [`Specializer`] |
//! | Convert to and from text | [`assemble`], [`disassemble`], [`control_flow_graph`] |
//! | Run shaders on the CPU | [`exec`], [`amber`] |
//! | Describe a module's interface | [`reflect()`] |
//! | Compare two modules, or find code that depends on divergence | [`diff()`], [`lint()`] |
//! | Link | [`link()`] |
//! | Check that a transformation kept a shader's behaviour | [`verify`], [`Optimizer::verify`] |
//! | Shrink a module that shows a fault | [`reduce`] |

pub mod amber;
#[cfg(feature = "serde")]
#[doc(hidden)]
pub mod bindings;
mod diff;
mod error;
pub mod exec;
mod graph;
#[cfg(feature = "serde")]
mod json;
mod link;
mod lint;
mod load;
mod optimizer;
mod pipeline;
mod reduce;
pub mod reflect;
mod source;
mod spec_value;
mod specializer;
mod validation;
mod verify;

// The lower layers, for the command and the language bindings. They are not part of the stable interface.
#[cfg(feature = "serde")]
#[doc(hidden)]
pub use json::describe_verification;
#[doc(hidden)]
pub use verify::load_for_verification;
#[doc(hidden)]
pub use {spirula_grammar as grammar, spirula_ir as ir, spirula_text as text};

pub use diff::{DiffOptions, ModuleDiff, diff};
pub use error::Error;
pub use graph::control_flow_graph;
pub use link::link;
pub use lint::{Lint, Warning, lint};
pub use load::{assemble_text, decode_text, is_binary, load, text_version};
pub use optimizer::{Optimized, Optimizer, SETTING_FLAGS, Stage, Validation};
pub use pipeline::StageError;
pub use reduce::{Reduced, reduce};
pub use reflect::{Reflection, reflect};
pub use source::SourcePosition;
pub use spec_value::SpecValue;
pub use specializer::{Others, Specializer};
pub use spirula_grammar::{FlagSpec, FlagValue, TargetEnv};
pub use spirula_opt::link as link_unvalidated;
pub use spirula_opt::{
    ArgumentError, Error as OptimizerError, FLAGS as PASS_FLAGS, InstructionInfo, PassError, PassFlag,
};
pub use spirula_opt::{
    BindingChange, BindingConflict, Descriptor, DescriptorType, HostReport, HostRequirement, Rewrite, StorageFormat,
    WebGpuRewrite,
};
pub use spirula_opt::{
    Edit, LinkError, LinkOptions, Options as PassOptions, Outcome, Packing, Pass, StepObserver, StepReport, Steps,
    Tuning,
};
pub use spirula_opt::{LiveInputs, PipelineError};
#[cfg(feature = "serde")]
pub use spirula_reflect::{DeviceProfile, HostReportFile, ModuleReport, ProfileError};
pub use spirula_text::{AssembleError, AssembleOptions, DisassembleOptions, ParseError, assemble, disassemble};
pub use spirula_val::{
    DescriptorLayout, ErrorCategory, FLAGS as VALIDATOR_FLAGS, FlagError, Limits, Options as ValidateOptions,
};
#[cfg(feature = "serde")]
pub use validation::validate_for_device;
pub use validation::{Finding, Invalid, validate, validate_with_numeric_ids};
pub use verify::{Difference, SeedInput, Verdict, Verification, VerifyOptions, verify};
