//! Everything that an application must know to build a pipeline from a module. Linear in the module and the result.

use rustc_hash::FxHashMap;
use spirula_grammar::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};
use spirula_ir::views::UntypedVariable;
use spirula_ir::{Id, Module, scalar};

use crate::access::{Access, AccessAnalysis};
use crate::descriptor::{Descriptor, DescriptorType};
use crate::device::requirements::{Declaration, Enabler, Requirement, list_requirements};
use crate::global_uses::find_used_variables;
use crate::types::{StructInfo, TypeInfo, TypeTable, format_type_name, get_default_bits};

/// The interface of a module. Its `Display` form is a table, and it serializes to the JSON of `spirula reflect --json`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Reflection {
    /// The SPIR-V version, such as `1.3`.
    pub version: String,
    /// The entry points, in the module's order.
    pub entry_points: Vec<EntryPointInfo>,
    /// The descriptor bindings, by set and binding number.
    pub bindings: Vec<BindingInfo>,
    /// The push constant blocks.
    pub push_constants: Vec<PushConstantInfo>,
    /// The specialization constants, by id.
    pub spec_constants: Vec<SpecConstantInfo>,
    /// The structs that the other fields refer to.
    pub structs: Vec<StructInfo>,
    /// The declared SPIR-V capabilities.
    pub capabilities: Vec<String>,
    /// The declared SPIR-V extensions.
    pub extensions: Vec<String>,
    /// What a Vulkan device must support for each of those capabilities and extensions.
    pub vulkan_requirements: Vec<VulkanRequirement>,
}

/// The Vulkan versions, features or extensions that enable a capability or a SPIR-V extension.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct VulkanRequirement {
    /// The capability or the SPIR-V extension.
    pub name: String,
    /// The alternatives, of which one is sufficient, such as `VK_VERSION_1_1`, `VK_KHR_ray_query` or
    /// `VkPhysicalDeviceFeatures::shaderInt64`. It is empty if the Vulkan registry does not list `name`.
    pub any_of: Vec<String>,
}

/// An entry point and its stage interface.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EntryPointInfo {
    /// The name that a pipeline selects it by.
    pub name: String,
    /// The execution model, such as `Fragment` or `GLCompute`.
    pub stage: String,
    /// The workgroup size of a stage that has one.
    pub workgroup_size: Option<[WorkgroupDimension; 3]>,
    /// The inputs, by location and then built-ins.
    pub inputs: Vec<InterfaceVariable>,
    /// The outputs, by location and then built-ins.
    pub outputs: Vec<InterfaceVariable>,
}

/// One dimension of a workgroup size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct WorkgroupDimension {
    /// The size, or its default; `None` if that cannot be computed.
    pub size: Option<u32>,
    /// The specialization constant that sets it.
    pub spec_id: Option<u32>,
}

/// An input or output of a stage.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct InterfaceVariable {
    /// Its `OpName`, or an empty string.
    pub name: String,
    /// Its type, including the array per vertex that some stages have.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    pub ty: TypeInfo,
    /// Its first location.
    pub location: Option<u32>,
    /// Its first component within that location.
    pub component: Option<u32>,
    /// The built-in that it is.
    pub built_in: Option<String>,
    /// Its interpolation and rate decorations, such as `Flat` and `Patch`.
    pub qualifiers: Vec<String>,
}

/// A descriptor binding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BindingInfo {
    /// The variable's `OpName`, or an empty string.
    pub name: String,
    /// The descriptor set.
    pub set: u32,
    /// The binding number.
    pub binding: u32,
    /// The descriptor type.
    #[cfg_attr(feature = "serde", serde(serialize_with = "crate::descriptor::type_name::serialize"))]
    pub descriptor_type: DescriptorType,
    /// The descriptor count, or `None` if the host or a specialization constant determines it.
    pub count: Option<u32>,
    /// The variable's type. For a buffer, it leads to the layout of the block.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    pub ty: TypeInfo,
    /// The properties of an image or texel buffer.
    pub image: Option<ImageInfo>,
    /// The index of an input attachment.
    pub input_attachment_index: Option<u32>,
    /// What the entry points do with its contents.
    pub access: Access,
    /// The indices of the entry points that use it statically.
    pub used_by: Vec<usize>,
}

/// The type of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ImageInfo {
    /// The dimensionality, such as `2D` or `Cube`.
    pub dimension: String,
    /// The type of a texel's components.
    pub sampled_type: String,
    /// The declared texel format, such as `Rgba8`, or `Unknown`.
    pub format: String,
    /// Whether it has layers.
    pub is_arrayed: bool,
    /// Whether it has samples.
    pub is_multisampled: bool,
    /// Whether it is declared as a depth image.
    pub is_depth: bool,
}

/// A push constant block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PushConstantInfo {
    /// The variable's `OpName`, or an empty string.
    pub name: String,
    /// Its type, which leads to the layout of the block.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    pub ty: TypeInfo,
    /// The offset of its first member, for `VkPushConstantRange::offset`.
    pub offset: u32,
    /// The bytes from there to the end of its last member, for `VkPushConstantRange::size`.
    pub size: Option<u64>,
    /// The indices of the entry points that use it statically.
    pub used_by: Vec<usize>,
}

/// A specialization constant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SpecConstantInfo {
    /// Its `OpName`, or an empty string.
    pub name: String,
    /// Its `SpecId`.
    pub id: u32,
    /// Its scalar type.
    #[cfg_attr(feature = "serde", serde(rename = "type"))]
    pub ty: TypeInfo,
    /// Its default value, as a decimal number, `true` or `false`.
    pub default_value: String,
}

impl Reflection {
    /// The JSON text of `spirula reflect --json`.
    #[cfg(feature = "serde")]
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the fields have no maps and no fallible serializers") + "\n"
    }

    /// Describes a module whose decoration groups have been flattened. Computed array lengths and workgroup sizes are read
    /// from `defaults`: the same module, or a copy in which specialization operations have their default values.
    pub fn new(module: &Module, defaults: &Module) -> Reflection {
        let mut types = TypeTable::new(module, defaults);
        let entry_points = describe_entry_points(module, &mut types);
        let (bindings, push_constants) = describe_resources(module, &mut types);
        let mut spec_constants: Vec<SpecConstantInfo> =
            module.globals.iter().filter_map(|&id| describe_spec_constant(module, &mut types, id)).collect();
        spec_constants.sort_by_key(|constant| constant.id);
        let capabilities = module.capabilities.iter().filter_map(|&id| module.words(id).last());
        Reflection {
            version: format!("{}.{}", module.header.version >> 16 & 0xFF, module.header.version >> 8 & 0xFF),
            entry_points,
            bindings,
            push_constants,
            spec_constants,
            structs: types.describe_structs(),
            capabilities: capabilities.map(|&capability| Capability(capability).to_string()).collect(),
            vulkan_requirements: list_requirements(module).into_iter().map(describe_requirement).collect(),
            extensions: module.extensions.iter().map(|&id| module.string(id, 0).0.into()).collect(),
        }
    }
}

fn describe_requirement(requirement: Requirement) -> VulkanRequirement {
    let format_enabler = |enabler: &Enabler| match (enabler.member, enabler.value) {
        (Some((structure, member)), None) => format!("{structure}::{member}"),
        (Some((structure, member)), Some(value)) => format!("{structure}::{member}={value}"),
        (None, _) => enabler.providers().collect::<Vec<_>>().join(" or "),
    };
    let name = match requirement.declaration {
        Declaration::Capability(capability) => capability.to_string(),
        Declaration::Extension(name) => name,
    };
    VulkanRequirement { name, any_of: requirement.enablers.iter().map(format_enabler).collect() }
}

fn get_name(module: &Module, id: Id) -> String {
    module.name(id).unwrap_or_default().into()
}

fn get_data_type(module: &Module, variable: Id) -> Id {
    UntypedVariable::try_new(module, variable).map_or(module.pointee(module.ty(variable)), UntypedVariable::data_type)
}

fn describe_entry_points(module: &Module, types: &mut TypeTable) -> Vec<EntryPointInfo> {
    let defaults = types.defaults;
    let describe_constant = |id: Id| WorkgroupDimension {
        size: get_default_bits(defaults, id).and_then(|bits| bits.try_into().ok()),
        spec_id: module.decoration_value(id, Decoration::SpecId),
    };
    let is_size = |&&id: &&Id| module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0);
    // The built-in constant overrides the execution modes of every entry point.
    let constant_size = module.globals.iter().filter(is_size).find_map(|&id| <[Id; 3]>::try_from(module.args(id)).ok());
    let mut mode_sizes = FxHashMap::default();
    for (function, mode, params) in module.modes() {
        match (mode, <[u32; 3]>::try_from(params)) {
            (ExecutionMode::LocalSize, Ok(sizes)) => {
                mode_sizes.insert(function, sizes.map(|size| WorkgroupDimension { size: Some(size), spec_id: None }))
            }
            (ExecutionMode::LocalSizeId, Ok(ids)) => mode_sizes.insert(function, ids.map(Id).map(describe_constant)),
            _ => continue,
        };
    }
    let describe_entry_point = |entry: spirula_ir::EntryPoint| {
        let mut describe_interface = |class: StorageClass| {
            let variables = entry.interface.iter().filter(|&&id| module.storage_class(module.ty(id)) == Some(class));
            let mut variables: Vec<_> = variables.map(|&id| describe_interface_variable(module, types, id)).collect();
            variables.sort_by_key(|variable| (variable.location.is_none(), variable.location, variable.component));
            variables
        };
        let mode_size = mode_sizes.get(&entry.function).cloned();
        let has_workgroups = mode_size.is_some() || entry.model == spirula_grammar::ExecutionModel::GLCompute;
        EntryPointInfo {
            stage: entry.model.to_string(),
            workgroup_size: constant_size
                .filter(|_| has_workgroups)
                .map(|ids| ids.map(describe_constant))
                .or(mode_size),
            inputs: describe_interface(StorageClass::Input),
            outputs: describe_interface(StorageClass::Output),
            name: entry.name.into(),
        }
    };
    module.entries().map(describe_entry_point).collect()
}

fn describe_interface_variable(module: &Module, types: &mut TypeTable, variable: Id) -> InterfaceVariable {
    use Decoration as D;
    let qualifiers = [
        D::Flat,
        D::NoPerspective,
        D::Centroid,
        D::Sample,
        D::Patch,
        D::PerPrimitiveEXT,
        D::PerVertexKHR,
        D::Invariant,
    ];
    InterfaceVariable {
        name: get_name(module, variable),
        ty: types.describe_type(get_data_type(module, variable)),
        location: module.decoration_value(variable, D::Location),
        component: module.decoration_value(variable, D::Component),
        built_in: module.decoration_value(variable, D::BuiltIn).map(|built_in| BuiltIn(built_in).to_string()),
        qualifiers: qualifiers.iter().filter(|&&kind| module.is_decorated(variable, kind)).map(D::to_string).collect(),
    }
}

fn describe_resources(module: &Module, types: &mut TypeTable) -> (Vec<BindingInfo>, Vec<PushConstantInfo>) {
    let is_push_constant = |id| module.storage_class(module.ty(id)) == Some(StorageClass::PushConstant);
    let is_resource = |id| is_push_constant(id) || module.is_decorated(id, Decoration::Binding);
    let mut users = FxHashMap::<Id, Vec<usize>>::default();
    for (index, variables) in find_used_variables(module, is_resource).into_iter().enumerate() {
        variables.into_iter().for_each(|variable| users.entry(variable).or_default().push(index));
    }
    let accesses = AccessAnalysis::new(module);
    let (mut bindings, mut push_constants) = (Vec::new(), Vec::new());
    for &variable in module.globals.iter().filter(|&&id| is_resource(id)) {
        let (ty, name) = (get_data_type(module, variable), get_name(module, variable));
        let used_by = users.remove(&variable).unwrap_or_default();
        if is_push_constant(variable) {
            let offsets = module.decorations(ty).filter(|found| found.kind == Decoration::Offset);
            let offset = offsets.filter_map(|found| found.params.first().copied()).min().unwrap_or(0);
            let size = types.get_struct_size(ty).map(|end| end.saturating_sub(offset.into()));
            push_constants.push(PushConstantInfo { name, ty: types.describe_type(ty), offset, size, used_by });
        } else if let Some(Descriptor { set, binding, kind, count, .. }) =
            Descriptor::with_pointee(module, variable, ty)
        {
            use DescriptorType::{StorageBuffer, StorageImage, StorageTexelBuffer};
            bindings.push(BindingInfo {
                name,
                set,
                binding,
                descriptor_type: kind,
                count,
                ty: types.describe_type(ty),
                image: describe_image(module, module.strip_arrays(ty)),
                input_attachment_index: module.decoration_value(variable, Decoration::InputAttachmentIndex),
                access: accesses.get_access(
                    module,
                    variable,
                    matches!(kind, StorageBuffer | StorageImage | StorageTexelBuffer),
                ),
                used_by,
            });
        }
    }
    bindings.sort_by_key(|binding| (binding.set, binding.binding));
    (bindings, push_constants)
}

fn describe_image(module: &Module, ty: Id) -> Option<ImageInfo> {
    let image = module.image_type(ty)?;
    Some(ImageInfo {
        dimension: image.dim.to_string(),
        sampled_type: format_type_name(module, image.sampled_type),
        format: image.format.to_string(),
        is_arrayed: image.arrayed,
        is_multisampled: image.multisampled,
        is_depth: image.depth == 1,
    })
}

fn describe_spec_constant(module: &Module, types: &mut TypeTable, constant: Id) -> Option<SpecConstantInfo> {
    let id = module.decoration_value(constant, Decoration::SpecId)?;
    let (ty, bits) = (module.ty(constant), get_default_bits(module, constant)?);
    let default_value = match (module.op(ty), module.get_component_width(ty)) {
        (Op::TypeBool, _) => (bits != 0).to_string(),
        (Op::TypeFloat, 16) => scalar::half_to_float(bits as u32).to_string(),
        (Op::TypeFloat, 32) => f32::from_bits(bits as u32).to_string(),
        (Op::TypeFloat, 64) => f64::from_bits(bits).to_string(),
        (_, width @ 1..=64) if module.is_signed(ty) => {
            ((bits << (64 - width)).cast_signed() >> (64 - width)).to_string()
        }
        _ => bits.to_string(),
    };
    Some(SpecConstantInfo { name: get_name(module, constant), id, ty: types.describe_type(ty), default_value })
}
