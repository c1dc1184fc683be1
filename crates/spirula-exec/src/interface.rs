//! What a shader needs from its host and gives back, as found while lowering it.

use spirula_grammar::{Decoration, ExecutionMode};
use spirula_ir::Id;
use spirula_ir::scalar::Kind;

use crate::abi::{Stage, vertex_record};
use crate::image::ImageShape;
use crate::types::Types;

/// A descriptor variable that the entry point uses. Several may share a set and binding.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The variable.
    pub variable: Id,
    /// Its descriptor set.
    pub set: u32,
    /// Its binding number.
    pub binding: u32,
    /// Its name, or that of its block.
    pub name: Option<String>,
    /// How many descriptors it takes; `None` for a runtime array.
    pub count: Option<u32>,
    /// The type of a buffer, to be looked up in [`Interface::types`].
    pub block: Option<Id>,
    /// The shape of an image.
    pub image: Option<ImageShape>,
    /// Whether it takes a sampler.
    pub sampler: bool,
    /// Whether the shader may write through this set and binding.
    pub written: bool,
}

impl Binding {
    /// Whether it takes a buffer from [`Resources::acceleration_structure`](crate::Resources::acceleration_structure).
    pub fn is_acceleration_structure(&self) -> bool {
        self.block.is_none() && self.image.is_none() && !self.sampler
    }

    /// How messages refer to it.
    pub fn label(&self) -> String {
        self.name
            .as_ref()
            .map_or_else(|| format!("{}:{}", self.set, self.binding), |name| name.escape_debug().to_string())
    }
}

/// One scalar of an input or output.
#[derive(Clone, Debug)]
pub struct Varying {
    /// Its word in a [`vertex_record`]. Attributes and fragment outputs are numbered the same way.
    pub word: u32,
    /// Its type.
    pub kind: Kind,
    /// Whether it is a signed integer.
    pub signed: bool,
    /// Its variable and path.
    pub name: String,
    /// Its decorations that affect interpolation or invariance, in order.
    pub qualifiers: Vec<Decoration>,
}

/// The records through which a geometry, tessellation, task, mesh or ray-tracing shader gets inputs and gives outputs.
///
/// A record is a row-major matrix of 32-bit words. Column 0 holds what belongs to the whole invocation or patch, and
/// each vertex and primitive has a further column, whose rows are those of a [`vertex_record`]. The position of a scalar
/// depends only on its location or built-in and on the execution modes, so equivalent modules agree on it.
#[derive(Clone, Debug, Default)]
pub struct RecordLayout {
    /// The number of columns of an input record, and of an output record.
    pub columns: [u32; 2],
    /// The output column of the first primitive.
    pub first_primitive_column: u32,
    /// The scalars of an input record, with `word` counted from its start. A 64-bit scalar is two integers.
    pub inputs: Vec<Varying>,
    /// The scalars of an output record.
    pub outputs: Vec<Varying>,
}

impl RecordLayout {
    /// The minimum size in bytes of an input record, and of an output record.
    pub fn get_sizes(&self) -> [u32; 2] {
        [(&self.inputs, self.columns[0]), (&self.outputs, self.columns[1])].map(|(scalars, columns)| {
            4 * scalars.iter().map(|scalar| scalar.word + 1).fold(vertex_record::LOCATIONS * columns.max(1), u32::max)
        })
    }
}

impl Varying {
    /// Its type in a record.
    pub fn widened(&self) -> Kind {
        let bits = self.kind.bits().max(32) as u8;
        if self.kind.is_float() { Kind::Float(bits) } else { Kind::Int(bits) }
    }

    /// Its location and component, unless it is built in.
    pub fn location(&self) -> Option<(u32, u32)> {
        self.word.checked_sub(vertex_record::LOCATIONS).map(|word| (word / 4, word % 4))
    }
}

/// A constant that the host may set.
#[derive(Clone, Debug)]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its name.
    pub name: Option<String>,
    /// Its type.
    pub kind: Kind,
    /// The bits that the module gives it.
    pub default: u64,
}

/// The interface of one entry point.
#[derive(Clone, Debug)]
pub struct Interface {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub stage: Stage,
    /// The size of a workgroup; ones for other stages.
    pub workgroup_size: [u32; 3],
    /// The descriptors that it uses.
    pub bindings: Vec<Binding>,
    /// The type of its push constants.
    pub push_constants: Option<Id>,
    /// Its inputs at locations.
    pub inputs: Vec<Varying>,
    /// Its outputs at locations, and the built-in ones of a vertex shader.
    pub outputs: Vec<Varying>,
    /// The module's specialization constants.
    pub spec_constants: Vec<SpecConstant>,
    /// Whether it writes `FragDepth`.
    pub writes_depth: bool,
    /// Its execution modes, each with its first literal operand or zero.
    pub modes: Vec<(ExecutionMode, u32)>,
    /// Its records, if its stage [uses them](Stage::uses_records).
    pub records: RecordLayout,
    /// The types that it addresses through integers converted to pointers, each with whether the integer is a vector.
    pub integer_pointees: Vec<(Id, bool)>,
    /// The module's types.
    pub types: Types,
}

impl Interface {
    /// The first operand of the execution mode `mode`, if the entry point has that mode.
    pub fn get_mode(&self, mode: ExecutionMode) -> Option<u32> {
        self.modes.iter().find(|found| found.0 == mode).map(|found| found.1)
    }

    /// How many words a vertex record needs to hold this shader's outputs, or a fragment shader's inputs.
    pub fn record_words(&self) -> u32 {
        let varyings = if self.stage == Stage::Fragment { &self.inputs } else { &self.outputs };
        varyings.iter().map(|varying| (varying.word + 2).next_multiple_of(4)).fold(vertex_record::LOCATIONS, u32::max)
    }
}
