//! The classification of errors: the rule family that users see, and the category that selects a C status code.

use spirula_grammar::{Class, Op};
use spirula_ir::{ReadError, ReadErrorKind};

/// The kind of an error. Each category corresponds to one `spv_result_t` value of the C interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCategory {
    /// The words do not form a module.
    Binary,
    /// An id is undefined, or names the wrong kind of instruction.
    Id,
    /// The control-flow graph is invalid.
    ControlFlow,
    /// An instruction is missing or is in the wrong section.
    Layout,
    /// A capability is undeclared or unavailable.
    Capability,
    /// An operand has an invalid type or value.
    Data,
    /// An extension is undeclared.
    Extension,
    /// A literal is out of range for its type.
    Value,
    /// The module's SPIR-V version does not allow a feature.
    Version,
}

impl From<&ReadError> for ErrorCategory {
    fn from(error: &ReadError) -> Self {
        use ReadErrorKind::*;
        match error {
            ReadError::Instruction { problem: WordCount | UnknownOpcode | Operands(_) | TooMany(..), .. } => {
                Self::Binary
            }
            ReadError::Instruction { problem: Misplaced(_), .. } => Self::Layout,
            ReadError::Instruction { .. } => Self::Id,
            _ => Self::Binary,
        }
    }
}

/// Defines [`RuleFamily`] from rows of variant, user-visible name and default category.
macro_rules! define_families {
    ($($variant:ident = $name:literal, $category:ident;)*) => {
        /// A group of related rules.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum RuleFamily {
            $(#[doc = concat!("Reported as `", $name, "`.")] $variant,)*
        }

        impl RuleFamily {
            /// The name in messages and JSON reports. It is part of the stable interface.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The category of a rule that specifies none, when an instruction with opcode `op` violates it.
            pub(crate) fn get_default_category(self, op: Op) -> ErrorCategory {
                match self {
                    Self::OperandTypes | Self::AccessChains | Self::Memory if has_data_category(op) => ErrorCategory::Data,
                    Self::OperandTypes if has_non_value_operands(op) => ErrorCategory::Id,
                    Self::OperandTypes | Self::Composites | Self::Cooperative | Self::Tensors if has_id_category(op) => {
                        ErrorCategory::Id
                    }
                    $(Self::$variant => ErrorCategory::$category,)*
                }
            }
        }
    };
}

define_families! {
    AccessChains = "access_chains", Id;
    Annotations = "annotations", Id;
    Arithmetic = "arithmetic", Data;
    Binary = "binary", Binary;
    BlockLayout = "block_layout", Id;
    Builtins = "builtins", Data;
    Calls = "calls", Id;
    Composites = "composites", Data;
    Constants = "constants", Id;
    ControlFlow = "control_flow", Id;
    Conversions = "conversions", Data;
    Cooperative = "cooperative", Data;
    DebugInfo = "debug_info", Data;
    Device = "device", Capability;
    EntryPoints = "entry_points", Data;
    Environment = "environment", Data;
    Extended = "extended", Data;
    Features = "features", Data;
    Glsl = "glsl", Data;
    Graphs = "graphs", Data;
    Groups = "groups", Data;
    Ids = "ids", Id;
    ImageOperands = "image_operands", Data;
    ImageProcessing = "image_processing", Data;
    Images = "images", Data;
    Interfaces = "interfaces", Id;
    Locations = "locations", Data;
    LogicalPointers = "logical_pointers", Data;
    Memory = "memory", Id;
    Opencl = "opencl", Data;
    OperandTypes = "operand_types", Data;
    PipelineStages = "pipeline_stages", Data;
    RayTracing = "ray_tracing", Data;
    Stages = "stages", Id;
    Structure = "structure", ControlFlow;
    Synchronization = "synchronization", Data;
    Tensors = "tensors", Data;
    Types = "types", Id;
    Variables = "variables", Id;
}

/// Whether `spirv-val` reports the operand errors of `op` as invalid data, although `op` takes a pointer.
fn has_data_category(op: Op) -> bool {
    matches!(op, Op::RawAccessChainNV | Op::LifetimeStart | Op::LifetimeStop | Op::ImageTexelPointer)
}

/// Whether `spirv-val` reports the operand errors of `op` as invalid ids, although `op` computes with values.
fn has_id_category(op: Op) -> bool {
    let prefixes = [
        "OpCooperativeVector",
        "OpCooperativeMatrixLength",
        "OpCooperativeMatrixLoad",
        "OpCooperativeMatrixStore",
        "OpTensorLayout",
        "OpTensorView",
        "OpTypeTensor",
        "OpTypeCooperative",
    ];
    matches!(
        op,
        Op::VectorShuffle
            | Op::CopyLogical
            | Op::CooperativeMatrixPerElementOpNV
            | Op::CooperativeMatrixGetCoordinateEXT
    ) || (op != Op::SpecConstantOp && op.info().is_some_and(|info| info.class() == Class::ConstantCreation))
        || op.name().is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

/// Whether `op` takes pointers, functions, labels or types, as opposed to values to compute with.
fn has_non_value_operands(op: Op) -> bool {
    let class = op.info().map(|info| info.class());
    matches!(class, Some(Class::Memory | Class::Function | Class::ControlFlow | Class::TypeDeclaration))
}
