//! What a SPIR-V module requires of the application: its descriptors and the layouts of its buffers.
//!
//! | To | Use |
//! | --- | --- |
//! | Describe a whole module | [`Reflection`] |
//! | Read the embedded source | [`collect_source_files`], [`collect_compiler_commands`] |
//! | Describe a resource variable | [`Descriptor`], [`get_binding`] |
//! | Compute member offsets by a packing rule | [`Packing`], [`LayoutCalculator`] |
//! | List what a Vulkan device must support | [`list_requirements`], [`list_workgroup_usage`]; with the `serde` feature, `DeviceProfile` |
//! | Track descriptors through transformations | [`HostReport`]; with the `serde` feature, `HostReportFile` |
//!
//! Nothing here modifies a module.

mod access;
mod descriptor;
mod device;
pub mod global_uses;
mod host_report;
mod layout;
mod reflection;
#[cfg(feature = "serde")]
mod report_file;
mod sources;
mod table;
mod types;

pub use access::Access;
pub use descriptor::{Descriptor, DescriptorType, get_binding, parse_image_format};
#[cfg(feature = "serde")]
pub use device::profile::{DeviceProfile, ProfileError, UnmetRequirement};
pub use device::requirements::{Declaration, Enabler, Requirement, list_requirements};
pub use device::workgroup::{WorkgroupUsage, list_workgroup_usage};
pub use host_report::{BindingChange, BindingConflict, HostReport, HostRequirement};
pub use layout::{
    LayoutCalculator, MemberDecorations, MemberOffset, Packing, StructLayout, TypeLayout, UnknownPackingRule,
    get_member_decorations,
};
pub use reflection::{
    BindingInfo, EntryPointInfo, ImageInfo, InterfaceVariable, PushConstantInfo, Reflection, SpecConstantInfo,
    VulkanRequirement, WorkgroupDimension,
};
#[cfg(feature = "serde")]
pub use report_file::{HostReportFile, ModuleReport};
pub use sources::{SourceFile, collect_compiler_commands, collect_source_files};
pub use types::{MemberInfo, StructInfo, TypeInfo};
