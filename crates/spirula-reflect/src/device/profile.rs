//! A Vulkan profile, as `vulkaninfo --json` and the Vulkan Profiles write it, and the check of a module against it.

use super::requirements::{Declaration, Enabler, Requirement, list_requirements};
use super::workgroup::{WorkgroupUsage, list_workgroup_usage};
use serde::Deserialize;
use serde_json::{Map, Value};
use spirula_grammar::{ExecutionModel, TargetEnv};
use spirula_ir::{Id, Module};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
struct ProfileFile {
    capabilities: BTreeMap<String, CapabilityBlock>,
    profiles: BTreeMap<String, ProfileEntry>,
}

/// The members of each structure, by the structure's name.
type Structures = BTreeMap<String, Map<String, Value>>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct CapabilityBlock {
    extensions: Map<String, Value>,
    features: Structures,
    properties: Structures,
}

#[derive(Deserialize)]
struct ProfileEntry {
    #[serde(rename = "api-version")]
    api_version: String,
    /// Each is the name of a block, or an array of alternatives, of which none is guaranteed.
    capabilities: Vec<Value>,
    #[serde(default)]
    profiles: Vec<String>,
}

/// Why a profile cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum ProfileError {
    #[error("it is not a Vulkan profile: {0}")]
    Json(serde_json::Error),
    #[error("it has {} profiles, so one must be selected by name: {names:?}", names.len())]
    Ambiguous { names: Vec<String> },
    #[error("it does not define the profile {name:?}; it has {names:?}")]
    UnknownProfile { name: String, names: Vec<String> },
    #[error("it does not define the capabilities {0:?}")]
    UnknownBlock(String),
    #[error("its api-version {0:?} is not of the form 1.3.204")]
    ApiVersion(String),
    #[error("its {member} must be {expected}, not {value}")]
    WrongType { member: String, expected: &'static str, value: String },
}

/// Something that a module requires and a device lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnmetRequirement {
    /// The instruction that requires it, unless the module's header does.
    pub instruction: Option<Id>,
    /// The rule's identifier in the Vulkan specification, without the `VUID-` prefix.
    pub vuid: &'static str,
    /// What is required, and what would enable it.
    pub message: String,
}

/// The Vulkan version, extensions, features and properties that a device or a class of devices guarantees.
#[derive(Clone, Debug)]
pub struct DeviceProfile {
    minor_version: u32,
    blocks: Vec<CapabilityBlock>,
}

impl DeviceProfile {
    /// Reads the profile called `name` from `json`, or its only profile if `name` is `None`.
    pub fn parse(json: &[u8], name: Option<&str>) -> Result<Self, ProfileError> {
        let mut file: ProfileFile = serde_json::from_slice(json).map_err(ProfileError::Json)?;
        let names: Vec<_> = file.profiles.keys().cloned().collect();
        let mut pending = match (name, &names[..]) {
            (Some(name), _) => vec![name],
            (None, [name]) => vec![name.as_str()],
            (None, _) => return Err(ProfileError::Ambiguous { names }),
        };
        let (mut visited, mut block_names, mut minor_version) = (BTreeSet::new(), BTreeSet::new(), 0);
        while let Some(name) = pending.pop() {
            if !visited.insert(name) {
                continue;
            }
            let entry = file
                .profiles
                .get(name)
                .ok_or_else(|| ProfileError::UnknownProfile { name: name.to_owned(), names: names.clone() })?;
            let minor = entry.api_version.strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse().ok());
            minor_version =
                minor_version.max(minor.ok_or_else(|| ProfileError::ApiVersion(entry.api_version.clone()))?);
            block_names.extend(entry.capabilities.iter().filter_map(Value::as_str));
            pending.extend(entry.profiles.iter().map(String::as_str));
        }
        let take_block =
            |name: &str| file.capabilities.remove(name).ok_or_else(|| ProfileError::UnknownBlock(name.to_owned()));
        let profile =
            Self { minor_version, blocks: block_names.into_iter().map(take_block).collect::<Result<_, _>>()? };
        profile.check_types().map(|()| profile)
    }

    /// Refuses a feature or a workgroup limit of the wrong JSON type, which would otherwise count as absent.
    fn check_types(&self) -> Result<(), ProfileError> {
        let make_error = |member: &str, expected, value: &Value| ProfileError::WrongType {
            member: member.escape_debug().to_string(),
            expected,
            value: value.to_string(),
        };
        let mut features = self.blocks.iter().flat_map(|block| block.features.values().flatten());
        if let Some((member, value)) = features.find(|(_, value)| !value.is_boolean()) {
            return Err(make_error(member, "true or false", value));
        }
        for stage in ["Compute", "Task", "Mesh"] {
            for suffix in ["WorkGroupSize", "WorkGroupInvocations", "SharedMemorySize"] {
                let (member, is_array) = (format!("max{stage}{suffix}"), suffix == "WorkGroupSize");
                let is_valid = |value: &Value| {
                    if is_array { (0..3).all(|axis| value[axis].is_number()) } else { value.is_number() }
                };
                if let Some((_, value)) = self.find_members(&member).find(|(_, value)| !is_valid(value)) {
                    return Err(make_error(
                        &member,
                        if is_array { "an array of 3 numbers" } else { "a number" },
                        value,
                    ));
                }
            }
        }
        Ok(())
    }

    /// The newest environment that the device supports.
    pub fn get_target_env(&self) -> TargetEnv {
        match self.minor_version {
            0 => TargetEnv::Vulkan1_0,
            1 if self.has_provider("VK_KHR_spirv_1_4") => TargetEnv::Vulkan1_1Spirv1_4,
            1 => TargetEnv::Vulkan1_1,
            2 => TargetEnv::Vulkan1_2,
            3 => TargetEnv::Vulkan1_3,
            _ => TargetEnv::Vulkan1_4,
        }
    }

    /// Whether any structure has the feature `name`, such as `scalarBlockLayout`, set to true.
    pub fn has_feature(&self, name: &str) -> bool {
        self.find_members(name).any(|(_, value)| value == true)
    }

    /// Everything that the valid `module` requires and the device lacks.
    pub fn find_unmet_requirements(&self, module: &Module) -> Vec<UnmetRequirement> {
        let (mut unmet, env) = (Vec::new(), self.get_target_env());
        if module.header.version > env.spirv_version() {
            let message = format!(
                "the device supports {env}, which does not accept SPIR-V 1.{}",
                module.header.version >> 8 & 0xff
            );
            unmet.push(UnmetRequirement { instruction: None, vuid: "VkShaderModuleCreateInfo-pCode-08737", message });
        }
        let is_unmet = |requirement: &Requirement| !requirement.enablers.iter().any(|enabler| self.satisfies(enabler));
        unmet.extend(list_requirements(module).into_iter().filter(is_unmet).map(describe_requirement));
        for usage in list_workgroup_usage(module) {
            self.check_workgroup_limits(&usage, &mut unmet);
        }
        unmet
    }

    /// Whether the device has a version such as `VK_VERSION_1_2`, or an extension.
    fn has_provider(&self, name: &str) -> bool {
        match name.strip_prefix("VK_VERSION_1_").and_then(|minor| minor.parse().ok()) {
            Some(minor) => self.minor_version >= minor,
            None => self.blocks.iter().any(|block| block.extensions.contains_key(name)),
        }
    }

    /// The structure and the value of each feature, property or limit called `member`.
    fn find_members(&self, member: &str) -> impl Iterator<Item = (&str, &Value)> {
        let structures = self.blocks.iter().flat_map(|block| block.features.iter().chain(&block.properties));
        structures.filter_map(move |(name, members)| {
            Some((name.as_str(), members.get(member).or_else(|| members.get("limits")?.get(member))?))
        })
    }

    fn satisfies(&self, enabler: &Enabler) -> bool {
        let has_provider = enabler.providers().any(|name| self.has_provider(name));
        let Some((structure, member)) = enabler.member else { return has_provider };
        let is_enabled = |value: &Value| match (value, enabler.value) {
            // A flag keeps its name, apart from the vendor's suffix, when its extension is promoted.
            (Value::Array(flags), Some(expected)) => flags
                .iter()
                .filter_map(Value::as_str)
                .any(|flag| flag.split("_BIT").next() == expected.split("_BIT").next()),
            _ => value == true,
        };
        // A promoted member also appears in its extension's structure, and this is the only one that was renamed.
        let original = if member == "subgroupSupportedOperations" { "supportedOperations" } else { member };
        let mut members = self.find_members(member).chain(self.find_members(original));
        members.any(|(name, value)| (has_provider || name == structure) && is_enabled(value))
    }

    fn check_workgroup_limits(&self, usage: &WorkgroupUsage, unmet: &mut Vec<UnmetRequirement>) {
        // A limit that the profile omits has the minimum that Vulkan requires.
        let minimum = if self.minor_version >= 4 { 256 } else { 128 };
        let (stage, minimums, vuids) = match usage.model {
            ExecutionModel::GLCompute => (
                "Compute",
                [minimum, minimum, 64, minimum, 16384],
                [
                    "RuntimeSpirv-x-06429",
                    "RuntimeSpirv-y-06430",
                    "RuntimeSpirv-z-06431",
                    "RuntimeSpirv-x-06432",
                    "RuntimeSpirv-Workgroup-06530",
                ],
            ),
            ExecutionModel::TaskEXT => (
                "Task",
                [128, 128, 128, 128, 32768],
                [
                    "RuntimeSpirv-TaskEXT-07291",
                    "RuntimeSpirv-TaskEXT-07292",
                    "RuntimeSpirv-TaskEXT-07293",
                    "RuntimeSpirv-TaskEXT-07294",
                    "RuntimeSpirv-maxTaskSharedMemorySize-08759",
                ],
            ),
            ExecutionModel::MeshEXT => (
                "Mesh",
                [128, 128, 128, 128, 28672],
                [
                    "RuntimeSpirv-MeshEXT-07295",
                    "RuntimeSpirv-MeshEXT-07296",
                    "RuntimeSpirv-MeshEXT-07297",
                    "RuntimeSpirv-MeshEXT-07298",
                    "RuntimeSpirv-maxMeshSharedMemorySize-08754",
                ],
            ),
            _ => return,
        };
        let [x, y, z] = usage.size;
        let quantities = [
            ("x size", x, "WorkGroupSize", Some(0)),
            ("y size", y, "WorkGroupSize", Some(1)),
            ("z size", z, "WorkGroupSize", Some(2)),
            ("invocation count", x.saturating_mul(y).saturating_mul(z), "WorkGroupInvocations", None),
            ("shared memory size", usage.shared_bytes, "SharedMemorySize", None),
        ];
        for (index, (quantity, required, suffix, axis)) in quantities.into_iter().enumerate() {
            let name = format!("max{stage}{suffix}");
            // NVIDIA's mesh shaders have limits of the same names.
            let values = self.find_members(&name).filter(|(structure, _)| !structure.ends_with("NV"));
            let limit = values
                .filter_map(|(_, value)| axis.map_or(value, |axis: usize| &value[axis]).as_f64())
                .map(|limit| limit as u64)
                .max()
                .unwrap_or(minimums[index]);
            if required > limit {
                let subscript = axis.map_or_else(String::new, |axis| format!("[{axis}]"));
                let message =
                    format!("the workgroup's {quantity} is {required}, but the device's {name}{subscript} is {limit}");
                unmet.push(UnmetRequirement { instruction: Some(usage.instruction), vuid: vuids[index], message });
            }
        }
    }
}

fn describe_requirement(Requirement { instruction, declaration, enablers }: Requirement) -> UnmetRequirement {
    let vuid = match (&declaration, enablers.is_empty()) {
        (Declaration::Capability(_), true) => "VkShaderModuleCreateInfo-pCode-08739",
        (Declaration::Capability(_), false) => "VkShaderModuleCreateInfo-pCode-08740",
        (Declaration::Extension(_), true) => "VkShaderModuleCreateInfo-pCode-08741",
        (Declaration::Extension(_), false) => "VkShaderModuleCreateInfo-pCode-08742",
    };
    let alternatives: Vec<_> = enablers.iter().map(Enabler::to_string).collect();
    let message = match alternatives.is_empty() {
        true => format!("Spirula's copy of the Vulkan registry has nothing that enables {declaration}"),
        false => format!("the device lacks {declaration}, which needs {}", alternatives.join(" or ")),
    };
    UnmetRequirement { instruction: Some(instruction), vuid, message }
}
