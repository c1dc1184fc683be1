//! What a module requires of a Vulkan device, and whether a device's profile provides it.

#[cfg(feature = "serde")]
pub mod profile;
pub mod requirements;
pub mod workgroup;
