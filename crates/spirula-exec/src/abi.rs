//! The contract between lowered code and the stage drivers: stages, memory regions and the words within them.

use spirula_grammar::ExecutionModel;

/// A stage that can be run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
    Geometry,
    TessellationControl,
    TessellationEvaluation,
    Task,
    Mesh,
    RayGeneration,
    Intersection,
    AnyHit,
    ClosestHit,
    Miss,
    Callable,
}

/// Each stage with its execution model, its name in AmberScript, and the file extension of its GLSL.
#[rustfmt::skip]
const STAGES: [(Stage, ExecutionModel, &str, &str); 14] = [
    (Stage::Compute, ExecutionModel::GLCompute, "compute", "comp"),
    (Stage::Vertex, ExecutionModel::Vertex, "vertex", "vert"),
    (Stage::Fragment, ExecutionModel::Fragment, "fragment", "frag"),
    (Stage::Geometry, ExecutionModel::Geometry, "geometry", "geom"),
    (Stage::TessellationControl, ExecutionModel::TessellationControl, "tessellation_control", "tesc"),
    (Stage::TessellationEvaluation, ExecutionModel::TessellationEvaluation, "tessellation_evaluation", "tese"),
    (Stage::Task, ExecutionModel::TaskEXT, "task", "task"),
    (Stage::Mesh, ExecutionModel::MeshEXT, "mesh", "mesh"),
    (Stage::RayGeneration, ExecutionModel::RayGenerationKHR, "ray_generation", "rgen"),
    (Stage::Intersection, ExecutionModel::IntersectionKHR, "intersection", "rint"),
    (Stage::AnyHit, ExecutionModel::AnyHitKHR, "any_hit", "rahit"),
    (Stage::ClosestHit, ExecutionModel::ClosestHitKHR, "closest_hit", "rchit"),
    (Stage::Miss, ExecutionModel::MissKHR, "miss", "rmiss"),
    (Stage::Callable, ExecutionModel::CallableKHR, "callable", "rcall"),
];

/// The descriptor set whose binding 0 supplies the shader record buffer of a ray-tracing shader.
pub const SHADER_RECORD_SET: u32 = 900;
/// The descriptor set that stands for the descriptor heaps, with one binding for each type of descriptor.
pub const HEAP_SET: u32 = 901;

impl Stage {
    /// The stage of an entry point with `model`, or `None` if the executor does not support it.
    pub fn from_execution_model(model: ExecutionModel) -> Option<Stage> {
        STAGES.iter().find(|row| row.1 == model).map(|row| row.0)
    }

    /// The stage that AmberScript calls `name`.
    pub fn from_name(name: &str) -> Option<Stage> {
        STAGES.iter().find(|row| row.2 == name).map(|row| row.0)
    }

    /// Its name in AmberScript, such as `closest_hit`.
    pub fn name(self) -> &'static str {
        STAGES[self as usize].2
    }

    /// The file extension of its GLSL, such as `rchit`.
    pub fn extension(self) -> &'static str {
        STAGES[self as usize].3
    }

    /// Whether it exchanges its inputs and outputs through records; see [`RecordLayout`](crate::RecordLayout).
    pub fn uses_records(self) -> bool {
        !matches!(self, Stage::Compute | Stage::Vertex | Stage::Fragment)
    }

    /// Whether its invocations form workgroups or patches, which can synchronize.
    pub fn has_workgroups(self) -> bool {
        matches!(self, Stage::Compute | Stage::TessellationControl | Stage::Task | Stage::Mesh)
    }

    /// Whether it belongs to a ray-tracing pipeline.
    pub fn is_ray_tracing(self) -> bool {
        self as u8 >= Stage::RayGeneration as u8
    }
}

/// A pointer is a byte offset and a region. A region is a table in its high half and an element in its low half.
pub(crate) mod region {
    /// Each invocation's own words: first those of [`lane`](super::lane), then variables that are indexed.
    pub const PRIVATE: u32 = 1;
    pub const WORKGROUP: u32 = 2;
    pub const PUSH_CONSTANTS: u32 = 3;
    /// The [`vertex_record`](super::vertex_record)s of a draw.
    pub const VERTICES: u32 = 4;
    /// The sample positions of a draw, then its [`primitive`](super::primitive) records.
    pub const PRIMITIVES: u32 = 5;
    /// The arrays of constants that the shader indexes.
    pub const CONSTANTS: u32 = 6;
    /// The input records and the output records of a stage that has them.
    pub const STAGE_INPUT: u32 = 7;
    pub const STAGE_OUTPUT: u32 = 8;
    /// The number of regions above.
    pub const FIXED_COUNT: u32 = 9;
    /// The table of all buffers, which device addresses use.
    pub const ADDRESSES: u32 = 1;
    /// The table of the first binding.
    pub const FIRST_BINDING: u32 = 2;
    /// How many elements a table can have.
    pub const ELEMENTS: u32 = 1 << 16;
}

/// An offset or a region with this bit is out of bounds, and stays so.
pub(crate) const OUT_OF_BOUNDS: u32 = 1 << 31;

/// Locations of vertex attributes and of varyings.
pub(crate) const MAX_LOCATIONS: u32 = 64;
pub(crate) const MAX_ATTACHMENTS: u32 = 8;

/// The private words through which a driver gives an invocation its inputs and takes its outputs.
pub(crate) mod lane {
    /// The position in the batch.
    pub const NUMBER: u32 = 0;

    pub const LOCAL_ID: u32 = 1;
    pub const GROUP_ID: u32 = 4;
    pub const GROUP_COUNT: u32 = 7;
    pub const COMPUTE_WORDS: u32 = 10;
    /// The byte offsets of the records. Such a stage has the compute words too; `GROUP_ID` also holds the launch id,
    /// the tessellation coordinates, or the index of a geometry invocation.
    pub const INPUT_RECORD: u32 = 10;
    pub const OUTPUT_RECORD: u32 = 11;
    pub const RECORD_STAGE_WORDS: u32 = 12;

    pub const VERTEX: u32 = 1;
    pub const INSTANCE: u32 = 2;
    pub const BASE_VERTEX: u32 = 3;
    pub const BASE_INSTANCE: u32 = 4;
    /// The offset of the vertex's record.
    pub const RECORD: u32 = 5;
    /// Four words for each location.
    pub const ATTRIBUTES: u32 = 6;
    pub const VERTEX_WORDS: u32 = ATTRIBUTES + 4 * super::MAX_LOCATIONS;

    /// The offset of the primitive's record.
    pub const PRIMITIVE: u32 = 1;
    /// x, y and z in the framebuffer: of the pixel's centre, or of the sample when each is shaded.
    pub const POSITION: u32 = 2;
    pub const CENTROID: u32 = 5;
    pub const SAMPLE: u32 = 7;
    pub const COVERAGE: u32 = 8;
    pub const DEPTH: u32 = 9;
    pub const SAMPLE_MASK: u32 = 10;
    pub const STENCIL_REFERENCE: u32 = 11;
    /// Four words for each attachment.
    pub const COLORS: u32 = 12;
    pub const FRAGMENT_WORDS: u32 = COLORS + 4 * super::MAX_ATTACHMENTS;
}

/// Where a vertex's outputs lie in its record, in 32-bit words. Narrow values are widened to 32 bits.
pub mod vertex_record {
    /// Four floats.
    pub const POSITION: u32 = 0;
    /// One float.
    pub const POINT_SIZE: u32 = 4;
    /// One integer.
    pub const LAYER: u32 = 5;
    /// One integer.
    pub const VIEWPORT: u32 = 6;
    /// One integer, from a geometry or mesh shader.
    pub const PRIMITIVE_ID: u32 = 7;
    /// Eight floats.
    pub const CLIP_DISTANCES: u32 = 8;
    /// Eight floats.
    pub const CULL_DISTANCES: u32 = 16;
    /// Four words for each location.
    pub const LOCATIONS: u32 = 24;
}

/// The words of a primitive's record.
pub(crate) mod primitive {
    /// The offsets of three vertex records, the provoking one first.
    pub const VERTICES: u32 = 0;
    /// The point of the framebuffer that the planes are relative to.
    pub const ORIGIN: u32 = 3;
    /// Three planes, each a value and its two slopes: `1 / w`, and the weights of vertices 1 and 2 over `w`.
    pub const PLANES: u32 = 5;
    /// The `w` of vertices 1 and 2.
    pub const W: u32 = 14;
    pub const FRONT_FACING: u32 = 16;
    pub const ID: u32 = 17;
    pub const WORDS: usize = 18;
    /// The x and y of 16 samples, and then the framebuffer's height as a float, come before the first record.
    pub const FRAMEBUFFER_HEIGHT: u32 = 32;
    pub const HEADER_WORDS: usize = 33;
}

/// The most vertices of a patch.
pub(crate) const MAX_PATCH_VERTICES: u32 = 32;

/// The rows of column 0 of a graphics stage's record. Per-patch locations and a task payload follow at
/// [`vertex_record::LOCATIONS`].
pub(crate) mod header {
    pub const PRIMITIVE_ID: u32 = 0;
    pub const PATCH_VERTICES: u32 = 1;
    pub const OUTER_LEVELS: u32 = 2;
    pub const INNER_LEVELS: u32 = 6;
    /// Read only by a tessellation evaluation shader that runs alone.
    pub const TESS_COORD: u32 = 8;
    /// The vertices and primitives that were emitted, or the three counts of mesh workgroups.
    pub const COUNTS: u32 = 11;
}

/// The rows of a primitive's column that differ from those of a [`vertex_record`].
pub(crate) mod primitive_column {
    /// From a mesh shader: up to three vertex indices, and whether the primitive is culled.
    pub const INDICES: u32 = 0;
    pub const CULLED: u32 = 3;
    /// From a geometry shader, for each vertex: the index of its strip, and its stream.
    pub const STRIP: u32 = 0;
    pub const STREAM: u32 = 1;
}

/// The words of a ray.
pub(crate) mod ray {
    /// The region of the acceleration structure.
    pub const SCENE: usize = 0;
    pub const FLAGS: usize = 1;
    pub const CULL_MASK: usize = 2;
    pub const ORIGIN: usize = 3;
    pub const T_MIN: usize = 6;
    pub const DIRECTION: usize = 7;
    pub const T_MAX: usize = 10;
    pub const WORDS: usize = 11;
}

/// The words of an intersection.
pub(crate) mod hit {
    /// Zero for none, or one of the next two.
    pub const TYPE: usize = 0;
    pub const TRIANGLE: u32 = 1;
    pub const BOX: u32 = 2;
    pub const T: usize = 1;
    pub const CUSTOM_INDEX: usize = 2;
    pub const INSTANCE: usize = 3;
    pub const TABLE_OFFSET: usize = 4;
    pub const GEOMETRY: usize = 5;
    pub const PRIMITIVE: usize = 6;
    pub const KIND: usize = 7;
    pub const FRONT_FACE: usize = 8;
    pub const OPAQUE: usize = 9;
    pub const OBJECT_ORIGIN: usize = 10;
    pub const OBJECT_DIRECTION: usize = 13;
    /// Four columns of three floats each.
    pub const OBJECT_TO_WORLD: usize = 16;
    pub const WORLD_TO_OBJECT: usize = 28;
    pub const POSITIONS: usize = 40;
    /// The barycentrics of a triangle, or the attributes that an intersection shader reported.
    pub const ATTRIBUTES: usize = 49;
    pub const WORDS: usize = ATTRIBUTES + 16;
}

/// The words of a ray query, which starts with its [`ray`].
pub(crate) mod query {
    /// The next node of the traversal.
    pub const CURSOR: usize = super::ray::WORDS;
    pub const CANDIDATE: usize = CURSOR + 1;
    pub const COMMITTED: usize = CANDIDATE + super::hit::WORDS;
    pub const WORDS: usize = COMMITTED + super::hit::WORDS;
}

/// The words of a call from one ray-tracing shader to others, which starts with a [`ray`].
pub(crate) mod call {
    pub const TABLE_OFFSET: usize = super::ray::WORDS;
    pub const TABLE_STRIDE: usize = TABLE_OFFSET + 1;
    /// The index of the miss or callable shader, or the kind of a reported hit, whose distance is `T_MAX`.
    pub const INDEX: usize = TABLE_STRIDE + 1;
    /// One of the next three. Afterwards, whether a reported hit was accepted.
    pub const KIND: usize = INDEX + 1;
    pub const TRACE: u32 = 1;
    pub const EXECUTE: u32 = 2;
    pub const REPORT: u32 = 3;
    /// The payload, the callable data or the hit attributes.
    pub const DATA: usize = KIND + 1;
    /// A shader that runs alone logs this many calls in entries of this many words.
    pub const LOG_LENGTH: usize = 6;
    pub const ENTRY_WORDS: usize = 48;

    /// The word of a log entry that holds word `index` of a call. Data that does not fit wraps around.
    pub fn get_entry_word(index: usize) -> usize {
        if index < DATA { index } else { DATA + (index - DATA) % (ENTRY_WORDS - DATA) }
    }
}

/// The words of a ray-tracing shader's records. The input starts with a [`ray`].
pub(crate) mod ray_record {
    use super::call::{ENTRY_WORDS, LOG_LENGTH};

    pub const HIT: usize = super::ray::WORDS;
    /// In the output: zero, or one of the next two.
    pub const STATUS: usize = 0;
    pub const IGNORED: u32 = 1;
    pub const TERMINATED: u32 = 2;
    pub const CALL_COUNT: usize = 1;
    /// The results of calls in the input, and their arguments in the output.
    pub const CALLS: usize = HIT + super::hit::WORDS;
    /// In the input, where no call has a result: three words each that are added to the launch id and the launch size.
    /// They let a few invocations that run alone stand for any part of a launch.
    pub const LAUNCH_OFFSETS: usize = CALLS;
    pub const PAYLOAD: usize = CALLS + LOG_LENGTH * ENTRY_WORDS;
}
