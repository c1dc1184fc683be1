//! The options and resource limits of a shader.

use crate::abi::Stage;
use crate::error::{Error, Result};
use crate::simd::Isa;

/// Resource limits of a shader.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Steps of one batch of invocations. A step is about one scalar operation on 16 invocations.
    pub steps: u64,
    /// Steps of all batches of a dispatch, or of one stage of a draw, including their startup cost.
    pub work: u64,
    /// Bytes of all resources, and again of the working memory of one thread.
    pub memory: u64,
    /// Scalar instructions after every call is inlined.
    pub instructions: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { steps: 1 << 30, work: 1 << 38, memory: 1 << 29, instructions: 1 << 22 }
    }
}

impl Limits {
    /// Refuses `what` if it takes more steps than [`Limits::work`].
    pub fn allow_work(&self, what: &'static str, steps: u64) -> Result<()> {
        if steps > self.work { Err(Error::Limit { what, name: "work", limit: self.work }) } else { Ok(()) }
    }

    /// Refuses `what` if it takes more bytes than [`Limits::memory`].
    pub fn allow_memory(&self, what: &'static str, bytes: u64) -> Result<()> {
        match bytes {
            _ if bytes > self.memory => Err(Error::Limit { what, name: "memory", limit: self.memory }),
            0..=0x7fff_ffff => Ok(()),
            _ => Err(Error::Usage(format!("{what} would take 2 GiB or more, which the executor cannot address"))),
        }
    }
}

/// How to prepare and run a shader.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of the entry point; by default the first of `stage`.
    pub entry_point: Option<String>,
    /// The stage of the entry point; by default any.
    pub stage: Option<Stage>,
    /// The bits of specialization constants, by `SpecId`.
    pub specialization: Vec<(u32, u64)>,
    /// A power of two from 4 to 128.
    pub subgroup_size: u32,
    /// Look for undefined behaviour, track undefined values and record coverage, on one thread.
    pub check: bool,
    /// Report a fault other than the step limit in [`Report::fault`], and not as an error.
    pub robust: bool,
    /// Let a checked run use texels outside their images, as Vulkan's `robustImageAccess` does. Others always may.
    pub robust_images: bool,
    /// In a checked run, make the bits of a NaN undefined, since no implementation has to keep its sign and payload.
    pub undefined_nan_bits: bool,
    /// In a checked run, fill [`Report::operands`](crate::Report::operands).
    pub record_operands: bool,
    /// In a checked run, also record the results of float arithmetic there.
    pub record_arithmetic: bool,
    /// In a checked run, fill [`Report::trace`](crate::Report::trace) for the invocation with this id: a global
    /// invocation id or launch id, a pixel and sample, or a vertex and instance.
    pub trace: Option<[u32; 3]>,
    /// In a checked run, fill [`Report::line_counts`](crate::Report::line_counts).
    pub count_lines: bool,
    /// Run compute workgroups, and the lanes of each atomic instruction, from last to first.
    pub reverse_order: bool,
    /// The maximum number of threads; zero for one per core.
    pub threads: usize,
    /// An upper bound on the instruction set. [`Isa::is_available`] tells whether the processor has it.
    pub isa: Isa,
    /// Resource limits.
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            entry_point: None,
            stage: None,
            specialization: Vec::new(),
            subgroup_size: 32,
            check: false,
            robust: false,
            robust_images: false,
            undefined_nan_bits: false,
            record_operands: false,
            record_arithmetic: false,
            trace: None,
            count_lines: false,
            reverse_order: false,
            threads: 0,
            isa: Isa::Avx512,
            limits: Limits::default(),
        }
    }
}
