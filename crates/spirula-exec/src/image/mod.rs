//! Images, samplers and texel formats. A texel outside an image reads as zero and is not written.

mod bilinear;
mod cube;
mod execute;
mod format;
mod operation;
mod sample;
mod sampler;
mod shape;
mod view;

pub(crate) use bilinear::{is_bilinear, sample_bilinear};
pub(crate) use execute::execute;
pub(crate) use format::Texels;
pub use format::{Channel, Format, Numeric};
pub(crate) use operation::{Action, ImageOp, operand};
pub use sampler::{AddressMode, CompareOp, Filter, Sampler};
pub use shape::ImageShape;
pub use view::Image;
