//! Properties of a shader that lowering computes for the compiler, the machine and the stage drivers.

use std::ops::Range;

use spirula_ir::Id;

use crate::code::Source;
use crate::printf::PrintFormat;

/// Properties of a shader that are not part of its public interface.
#[derive(Debug, Default)]
pub struct ShaderProperties {
    /// The set and binding of each table of descriptors, and whether it is written.
    pub tables: Vec<(u32, u32, bool)>,
    pub private_bytes: u64,
    pub workgroup_bytes: u64,
    /// The bytes of workgroup memory that have an initializer.
    pub initialized: Vec<Range<u64>>,
    /// The words of [`region::CONSTANTS`](crate::abi::region::CONSTANTS).
    pub constant_tables: Vec<u32>,
    /// Each inlined call.
    pub calls: Vec<Source>,
    /// The region, the bytes and the id of each variable in private, workgroup or constant memory.
    pub variables: Vec<(u32, Range<u64>, Id)>,
    pub formats: Vec<PrintFormat>,
    pub uses_subgroups: bool,
    /// Whether it writes memory other than its outputs.
    pub has_effects: bool,
    /// Whether it might wait for another workgroup.
    pub may_wait: bool,
    pub per_sample: bool,
    pub uses_centroid: bool,
    /// Whether it reads the depth that the rasterizer computed.
    pub reads_depth: bool,
    pub early_tests: bool,
    pub discards: bool,
    pub writes_sample_mask: bool,
    pub writes_stencil: bool,
    /// A bit for each colour attachment that it writes.
    pub attachments: u8,
}
