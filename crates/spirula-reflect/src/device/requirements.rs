//! The Vulkan versions, extensions and features that enable each capability and extension of a module.
//!
//! The generated table is text, so it needs no relocation when the command starts. A query indexes it once.

use rustc_hash::FxHashMap;
use spirula_grammar::{Capability, Op};
use spirula_ir::{Id, Module};
use std::fmt;

const REGISTRY: &str = include_str!("registry.tsv");

/// A capability or an extension that a module declares.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Declaration {
    /// The operand of an `OpCapability`.
    Capability(Capability),
    /// The operand of an `OpExtension`.
    Extension(String),
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capability(capability) => write!(f, "the capability {capability}"),
            Self::Extension(name) => write!(f, "the extension {}", name.escape_debug()),
        }
    }
}

/// One way in which a device can enable a [`Declaration`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Enabler {
    /// The structure and member of a feature or property, unless a version or an extension is sufficient.
    pub member: Option<(&'static str, &'static str)>,
    /// For a property, `VK_TRUE` or the flag that it must contain.
    pub value: Option<&'static str>,
    providers: &'static str,
}

impl Enabler {
    /// The versions, such as `VK_VERSION_1_2`, and the extensions of which the device must have one.
    pub fn providers(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.providers.split(',')
    }
}

impl fmt::Display for Enabler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.member, self.value) {
            (Some((structure, member)), None) => write!(f, "the feature {structure}::{member}"),
            (Some((structure, member)), Some(value)) => write!(f, "{value} in the property {structure}::{member}"),
            (None, _) => match self.providers.strip_prefix("VK_VERSION_") {
                Some(version) => write!(f, "Vulkan {}", version.replace('_', ".")),
                None => write!(f, "the device extension {}", self.providers),
            },
        }
    }
}

/// What one declaration of a module requires of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requirement {
    /// The first instruction that declares it.
    pub instruction: Id,
    /// What is declared.
    pub declaration: Declaration,
    /// The alternatives, of which one is sufficient. It is empty if the Vulkan registry does not list the declaration.
    pub enablers: Vec<Enabler>,
}

/// The requirement of each distinct capability and extension that `module` declares, in the module's order.
pub fn list_requirements(module: &Module) -> Vec<Requirement> {
    let mut table = FxHashMap::<Declaration, Vec<Enabler>>::default();
    for row in REGISTRY.lines().filter(|row| !row.starts_with('#')) {
        let mut cells = row.split('\t');
        let [name, structure, member, value, providers] = std::array::from_fn(|_| cells.next().unwrap_or(""));
        // `from_name` resolves aliases, which the registry uses for some capabilities.
        let declaration = Capability::from_name(name)
            .map_or_else(|| Declaration::Extension(name.to_owned()), Declaration::Capability);
        let (member, value) =
            ((!member.is_empty()).then_some((structure, member)), (!value.is_empty()).then_some(value));
        table.entry(declaration).or_default().push(Enabler { member, value, providers });
    }
    let mut seen = rustc_hash::FxHashSet::default();
    let get_requirement = |&instruction: &Id| {
        let declaration = match module.op(instruction) {
            Op::Capability => Declaration::Capability(Capability(module.word(instruction, 0))),
            Op::Extension => Declaration::Extension(module.string(instruction, 0).0.into_owned()),
            _ => return None,
        };
        let enablers = table.remove(&declaration).unwrap_or_default();
        seen.insert(declaration.clone()).then_some(Requirement { instruction, declaration, enablers })
    };
    module.capabilities.iter().chain(&module.extensions).filter_map(get_requirement).collect()
}
