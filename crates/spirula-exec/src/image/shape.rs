//! The image type that a shader declares.

use spirula_grammar::{Dim, ImageFormat};
use spirula_ir::scalar::Kind;

use super::format::Format;

/// The operands of an `OpTypeImage`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImageShape {
    /// The dimensionality.
    pub dim: Dim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has samples.
    pub multisampled: bool,
    /// Whether it is a storage image.
    pub storage: bool,
    /// The declared format.
    pub format: ImageFormat,
    /// The type of a texel's components.
    pub kind: Kind,
    /// Whether they are signed integers.
    pub signed: bool,
}

impl ImageShape {
    /// The Vulkan name of the declared format, or else of one that holds the texel type exactly.
    pub fn format_name(&self) -> String {
        Format::name_of(self.format).unwrap_or_else(|| {
            let channels = if self.kind == Kind::Int(64) { "R64" } else { "R32G32B32A32" };
            format!(
                "{channels}_{}",
                if self.kind.is_float() { "SFLOAT" } else { ["UINT", "SINT"][usize::from(self.signed)] }
            )
        })
    }
}
