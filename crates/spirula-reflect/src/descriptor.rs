//! The Vulkan descriptor that a resource variable requires.

use spirula_grammar::{Decoration, Dim, ImageFormat, Op, StorageClass};
use spirula_ir::{Id, Module};

/// A `VkFormat` without `VK_FORMAT_`. The alias keeps `serde` from borrowing the string from its input.
type FormatName = &'static str;

/// The image formats that a rewrite can change, with their Vulkan names.
const VIEW_FORMATS: [(ImageFormat, FormatName); 2] =
    [(ImageFormat::R32f, "R32_SFLOAT"), (ImageFormat::R32ui, "R32_UINT")];

/// A `VkDescriptorType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DescriptorType {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
    AccelerationStructure,
}

impl DescriptorType {
    /// Every type.
    pub const ALL: &[Self] = &[
        Self::Sampler,
        Self::CombinedImageSampler,
        Self::SampledImage,
        Self::StorageImage,
        Self::UniformTexelBuffer,
        Self::StorageTexelBuffer,
        Self::UniformBuffer,
        Self::StorageBuffer,
        Self::InputAttachment,
        Self::AccelerationStructure,
    ];

    /// Vulkan's name, without `VK_DESCRIPTOR_TYPE_`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sampler => "SAMPLER",
            Self::CombinedImageSampler => "COMBINED_IMAGE_SAMPLER",
            Self::SampledImage => "SAMPLED_IMAGE",
            Self::StorageImage => "STORAGE_IMAGE",
            Self::UniformTexelBuffer => "UNIFORM_TEXEL_BUFFER",
            Self::StorageTexelBuffer => "STORAGE_TEXEL_BUFFER",
            Self::UniformBuffer => "UNIFORM_BUFFER",
            Self::StorageBuffer => "STORAGE_BUFFER",
            Self::InputAttachment => "INPUT_ATTACHMENT",
            Self::AccelerationStructure => "ACCELERATION_STRUCTURE_KHR",
        }
    }

    /// Classifies a resource of type `ty`, or an array of them, in storage class `class`.
    pub fn from_type(module: &Module, class: StorageClass, ty: Id) -> Option<Self> {
        let ty = module.strip_arrays(ty);
        if let Some(image) = module.image_type(ty) {
            return Some(match (image.dim, image.sampled == 2) {
                (Dim::SubpassData, _) => Self::InputAttachment,
                (Dim::Buffer, true) => Self::StorageTexelBuffer,
                (Dim::Buffer, false) => Self::UniformTexelBuffer,
                (_, true) => Self::StorageImage,
                _ if module.op(ty) == Op::TypeSampledImage => Self::CombinedImageSampler,
                _ => Self::SampledImage,
            });
        }
        match (module.op(ty), class) {
            (Op::TypeSampler, _) => Some(Self::Sampler),
            (Op::TypeAccelerationStructureKHR, _) => Some(Self::AccelerationStructure),
            (_, StorageClass::Uniform) if !module.is_decorated(ty, Decoration::BufferBlock) => {
                Some(Self::UniformBuffer)
            }
            (_, StorageClass::Uniform | StorageClass::StorageBuffer) => Some(Self::StorageBuffer),
            _ => None,
        }
    }
}

/// One binding of a descriptor set, as a shader sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Descriptor {
    /// The descriptor set.
    pub set: u32,
    /// The binding number.
    pub binding: u32,
    /// The descriptor type.
    #[cfg_attr(feature = "serde", serde(rename = "descriptor_type", with = "type_name"))]
    pub kind: DescriptorType,
    /// The descriptor count, or `None` if the host or a specialization constant determines it.
    pub count: Option<u32>,
    /// The `VkFormat` of the view, without `VK_FORMAT_`, for the storage images that a rewrite can change.
    #[cfg_attr(feature = "serde", serde(default, with = "format_name"))]
    pub view_format: Option<FormatName>,
}

impl Descriptor {
    /// The descriptor of a global variable that has a binding.
    pub fn of(module: &Module, variable: Id) -> Option<Descriptor> {
        Descriptor::with_pointee(module, variable, module.pointee(module.ty(variable)))
    }

    /// The descriptor that `variable` would have if its pointee type were `ty`.
    pub fn with_pointee(module: &Module, variable: Id, ty: Id) -> Option<Descriptor> {
        let (set, binding) = get_binding(module, variable)?;
        let image = module.image_type(module.strip_arrays(ty)).filter(|image| image.sampled == 2);
        Some(Descriptor {
            set,
            binding,
            kind: DescriptorType::from_type(module, module.storage_class(module.ty(variable))?, ty)?,
            count: module
                .iter_array_types(ty)
                .try_fold(1u32, |count, array| count.checked_mul(module.element_count(array)?)),
            view_format: image.and_then(|image| Some(VIEW_FORMATS.iter().find(|row| row.0 == image.format)?.1)),
        })
    }
}

/// Returns the image format whose SPIR-V name is `name` in any letter case, other than `Unknown`.
pub fn parse_image_format(name: &str) -> Option<ImageFormat> {
    let mut formats = (ImageFormat::Rgba32f.0..=ImageFormat::R8ui.0).map(ImageFormat);
    formats.find(|format| format.name().is_some_and(|known| known.eq_ignore_ascii_case(name)))
}

/// Returns the set and binding of `variable`. The set defaults to zero, as in OpenGL.
pub fn get_binding(module: &Module, variable: Id) -> Option<(u32, u32)> {
    let binding = module.decoration_value(variable, Decoration::Binding)?;
    Some((module.decoration_value(variable, Decoration::DescriptorSet).unwrap_or(0), binding))
}

#[cfg(feature = "serde")]
pub(crate) mod type_name {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::DescriptorType;

    const PREFIX: &str = "VK_DESCRIPTOR_TYPE_";

    pub fn serialize<S: Serializer>(kind: &DescriptorType, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{PREFIX}{}", kind.name()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DescriptorType, D::Error> {
        let name = String::deserialize(deserializer)?;
        let kind = DescriptorType::ALL.iter().find(|kind| name.strip_prefix(PREFIX) == Some(kind.name()));
        kind.copied().ok_or_else(|| Error::custom(format_args!("unknown descriptor_type {name:?}")))
    }
}

#[cfg(feature = "serde")]
mod format_name {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use super::{FormatName, VIEW_FORMATS};

    const PREFIX: &str = "VK_FORMAT_";

    pub fn serialize<S: Serializer>(format: &Option<FormatName>, serializer: S) -> Result<S::Ok, S::Error> {
        format.map(|name| format!("{PREFIX}{name}")).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<FormatName>, D::Error> {
        let Some(name) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
        let format = VIEW_FORMATS.iter().map(|row| row.1).find(|&known| name.strip_prefix(PREFIX) == Some(known));
        format.map(Some).ok_or_else(|| Error::custom(format_args!("unknown view_format {name:?}")))
    }
}
