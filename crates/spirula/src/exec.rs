//! Runs shaders on the CPU. See [`Shader`] for compute, and [`Draw`] for graphics.
//!
//! ```
//! use spirula::exec::{Resources, Shader};
//!
//! # let words = spirula::load(include_bytes!("../tests/files/answer.spvasm"), Default::default())?;
//! let mut resources = Resources::new();
//! let answer = resources.bind_slice(0, 0, &[0u32])?;
//! Shader::new(&words)?.dispatch(&mut resources, [1, 1, 1])?;
//! assert_eq!(resources.read::<u32>(answer), [42]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use spirula_exec::*;

/// The rules that a module is held to before it runs. They allow what HLSL front ends leave for legalization, such as
/// a choice between textures, since the executor needs no such step.
pub fn rules() -> crate::ValidateOptions {
    crate::ValidateOptions { before_hlsl_legalization: true, ..Default::default() }
}

/// Parses `BINDING` or `SET:BINDING` into a set and a binding number.
#[doc(hidden)]
pub fn parse_binding(key: &str) -> Option<(u32, u32)> {
    let (set, binding) = key.split_once(':').unwrap_or(("0", key));
    set.parse().ok().zip(binding.parse().ok())
}

/// The element of [`Options::specialization`] that gives `value` to the constant whose `SpecId` or name is `key`.
#[doc(hidden)]
pub fn parse_specialization(interface: &Interface, key: &str, value: &str) -> Result<(u32, u64), Error> {
    let mut constants = interface.spec_constants.iter();
    let constant = constants.find(|constant| key.parse() == Ok(constant.id) || constant.name.as_deref() == Some(key));
    let constant = constant.ok_or_else(|| Error::Usage(format!("there is no specialization constant {key:?}")))?;
    Ok((constant.id, parse_scalar(constant.kind, value)?))
}
