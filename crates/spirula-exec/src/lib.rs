//! Runs SPIR-V shaders on the CPU: compute dispatches, draws through a small rasterizer, and ray tracing.
//!
//! ```
//! use spirula_exec::{Resources, Shader};
//!
//! # let words = spirula_text::assemble(include_str!("../tests/double.spvasm"), &Default::default())?;
//! let shader = Shader::new(&words)?;
//! let mut resources = Resources::new();
//! let data = resources.bind_slice(0, 0, &[1u32, 2, 3, 4])?;
//! shader.dispatch(&mut resources, [4, 1, 1])?;
//! assert_eq!(resources.read::<u32>(data), [2, 4, 6, 8]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It is an interpreter over batches of a few hundred invocations, so it starts at once. Where it can, it compiles
//! arithmetic and loads to AVX2 code.
//!
//! | Step | Module | Does |
//! | --- | --- | --- |
//! | Lower | `lower` | Inlines calls and splits every value into 32-bit words, giving `code` |
//! | Compile | `compile` | Forwards variables, drops dead code, finds uniform values, assigns registers |
//! | Run | `machine` | Runs each instruction over all active lanes, 16 at a time; optionally checks for undefined behaviour |
//! | Drive | `stages` | Fill batches with workgroups, vertices, fragments or records, on several threads |
//!
//! Whatever the module, a run touches only its own resources and ends within [`Limits`].

mod abi;
mod code;
mod compile;
mod error;
mod image;
mod interface;
mod lower;
mod machine;
mod memory;
mod observations;
mod options;
mod printf;
mod properties;
mod report;
mod resources;
mod scalar;
mod scene;
mod shader;
mod simd;
mod stages;
mod types;

pub use abi::{HEAP_SET, SHADER_RECORD_SET, Stage, vertex_record};
pub use error::{Error, Fault, FaultDetails, FaultKind};
pub use image::{AddressMode, Channel, CompareOp, Filter, Format, Image, ImageShape, Numeric, Sampler};
pub use interface::{Binding, Interface, RecordLayout, SpecConstant, Varying};
pub use memory::Buffer;
pub use observations::{Comparison, Operands};
pub use options::{Limits, Options};
pub use report::{Report, TraceEntry};
pub use resources::{Descriptor, Resources};
pub use scalar::{Scalar, ScalarClass, parse_scalar, show_scalar};
pub use scene::{Geometry, Instance, Primitives};
pub use shader::Shader;
pub use simd::Isa;
pub use spirula_ir::scalar::Kind;
pub use stages::graphics::{
    Attribute, Blend, BlendEquation, BlendFactor, BlendOp, Depth, Draw, Indices, PolygonMode, Stencil, StencilOp,
    Topology, Viewport, forwarding_shader, position_location,
};
pub use stages::ray_tracing::{HitGroup, RayPipeline};
pub use stages::records::RecordBuffers;
pub use types::{Field, Step, Types};
