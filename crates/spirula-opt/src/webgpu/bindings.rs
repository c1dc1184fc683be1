//! `--assign-webgpu-bindings`: gives every image, sampler, buffer and array element a binding of its own.
//!
//! The new number depends only on the resource's old number, class and array index, so stages that are compiled apart
//! agree on it. A module with only compute entry points has no other stage, so a resource that has no such number takes
//! any free one. The cost is that of sorting the resources, and of the rewrites that split them.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Decoration, ExecutionModel, Op, encode_string};
use spirula_ir::image::ImageType;
use spirula_ir::origin::Origins;
use spirula_ir::{Id, Module};
use spirula_reflect::{BindingChange, Descriptor, DescriptorType, HostReport};

use super::{comparisons, images, parameters, variables, wgsl_layout};
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::bindings::set_binding;
use crate::rewrite::scalarize_descriptors::{AggregateKinds, scalarize_descriptors};
use crate::rewrite::split::split_combined_image_samplers;

/// The `OpSourceExtension` that marks a module whose bindings are assigned, so that a second run keeps them.
const MARKER: &str = "SPIRULA_webgpu_bindings";
/// The numbers from this one up to WebGPU's limit of 1000 are for push constants and draw parameters.
const FIRST_RESERVED: u32 = parameters::PUSH_CONSTANT_BINDING.1;
/// How many numbers each class has for single resources and the first elements of arrays.
const CLASS_SIZE: u32 = 50;
/// The later elements of arrays have numbers from here, if the old binding and the index are below these limits.
const FIRST_ELEMENT_BINDING: u32 = 7 * CLASS_SIZE;
const ARRAY_BINDING_LIMIT: u32 = 14;
const ARRAY_LENGTH_LIMIT: u32 = 16;

/// The resources that can share a binding number in the input, in the order of their ranges in the output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ResourceClass {
    UniformBuffer,
    Texture,
    Sampler,
    WritableStorage,
    ReadOnlyBuffer,
    DepthTexture,
    ComparisonSampler,
}

impl ResourceClass {
    fn new(module: &Module, variable: Id, kind: DescriptorType, is_compared: bool) -> Self {
        match kind {
            DescriptorType::UniformBuffer => Self::UniformBuffer,
            DescriptorType::Sampler if is_compared => Self::ComparisonSampler,
            DescriptorType::Sampler => Self::Sampler,
            DescriptorType::StorageBuffer if wgsl_layout::is_read_only(module, variable) => Self::ReadOnlyBuffer,
            DescriptorType::StorageBuffer | DescriptorType::StorageImage => Self::WritableStorage,
            _ if is_compared => Self::DepthTexture,
            _ => Self::Texture,
        }
    }

    /// Computes the stage-independent number of the array element `index` of the resource at `binding`.
    fn compute_binding(self, binding: u32, index: u32) -> Option<u32> {
        let group = match self {
            Self::Texture | Self::DepthTexture => 0,
            Self::Sampler | Self::ComparisonSampler => 1,
            _ => 2,
        };
        match (binding, index) {
            (FIRST_RESERVED..1000, 0) if self == Self::UniformBuffer => Some(binding),
            (..CLASS_SIZE, 0) => Some(self as u32 * CLASS_SIZE + binding),
            (..ARRAY_BINDING_LIMIT, 1..ARRAY_LENGTH_LIMIT) => Some(
                FIRST_ELEMENT_BINDING + (group * ARRAY_BINDING_LIMIT + binding) * (ARRAY_LENGTH_LIMIT - 1) + index - 1,
            ),
            _ => None,
        }
    }
}

pub fn assign_bindings(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult {
    if module.sources.iter().any(|&id| module.op(id) == Op::SourceExtension && module.string(id, 0).0 == MARKER) {
        return Ok(());
    }
    module.resolve_all_aliases();
    // Each resource first gets a range of numbers of its own, so that the number of a part identifies its source.
    let (mut sources, mut next_binding) = (Vec::new(), 0u32);
    for (variable, descriptor) in list_descriptors(module) {
        let end = descriptor.count.and_then(|count| next_binding.checked_add(count)).ok_or_else(|| {
            let resource = format_resource(module, variable);
            let message = format!("declares {resource} as a descriptor array of unknown length, which WebGPU lacks");
            PassError::at(module, variable, message)
        })?;
        sources.push((next_binding, descriptor));
        set_binding(module, variable, next_binding);
        next_binding = end;
    }
    let intermediate_report = &mut HostReport::default();
    split_combined_image_samplers(module, options, intermediate_report)?;
    scalarize_descriptors(module, options, intermediate_report, AggregateKinds { arrays: true, composites: false })?;
    module.resolve_all_aliases();
    comparisons::separate_comparisons(module, options)?;
    // Vulkan ignores `Depth`, but translators take it for a depth texture even without a comparison.
    images::convert_image_types(module, |image| Some(ImageType { depth: 0, ..image }));
    for id in module.insts().filter(|&id| module.is_decorated(id, Decoration::NonUniform)).collect::<Vec<Id>>() {
        module.undecorate(id, Decoration::NonUniform);
    }

    let compared = comparisons::find_used_variables(module, &Origins::new(module), true);
    let mut parts = Vec::new();
    for (variable, descriptor) in list_descriptors(module) {
        let (first_binding, before) = sources[sources.partition_point(|source| source.0 <= descriptor.binding) - 1];
        let index = descriptor.binding - first_binding;
        let class = ResourceClass::new(module, variable, descriptor.kind, compared.contains(&variable));
        set_binding(module, variable, before.binding);
        parts.push((variable, before, index, class, class.compute_binding(before.binding, index)));
    }
    let is_compute = module.entries().all(|entry| entry.model == ExecutionModel::GLCompute);
    let users = spirula_reflect::global_uses::find_used_variables(module, |id| Descriptor::of(module, id).is_some());
    let bindings = parts.iter().filter_map(|&(variable, before, .., binding)| Some((variable, (before.set, binding?))));
    let bindings: FxHashMap<Id, (u32, u32)> = bindings.collect();
    let aliases = find_aliases(&users, &bindings);
    let occupied: FxHashSet<(u32, u32)> = bindings.values().copied().collect();
    let (mut changes, mut free_bindings) = (Vec::new(), 0..FIRST_RESERVED);
    for (variable, before, index, class, binding) in parts {
        let is_alias = aliases.contains(&variable);
        let may_move = is_compute && !(is_alias && class == ResourceClass::WritableStorage);
        let find_free = || free_bindings.find(|&free| may_move && !occupied.contains(&(before.set, free)));
        let Some(binding) = binding.filter(|_| !is_alias).or_else(find_free) else {
            let reason = match is_alias {
                true => "which aliases another resource; WebGPU has no aliasing",
                false => "whose binding or array length is too large for WebGPU's 1000 binding numbers",
            };
            return Err(PassError::at(
                module,
                variable,
                format!("declares {}, {reason}", format_resource(module, variable)),
            ));
        };
        set_binding(module, variable, binding);
        let change = BindingChange::from_variable(module, Some(before), variable);
        changes.extend(change.map(|change| change.with_first_element(index)));
    }
    host.record(changes);
    let mut words = Vec::new();
    encode_string(MARKER, &mut words);
    let marker = module.create(Op::SourceExtension, Id::NONE, &words);
    module.sources.push(marker);
    Ok(())
}

fn list_descriptors(module: &Module) -> Vec<(Id, Descriptor)> {
    let variables = variables::list_variables(module, |_| true).into_iter();
    variables.filter_map(|id| Some((id, Descriptor::of(module, id)?))).collect()
}

/// Finds the variables that share their entry in `bindings` with an earlier one in any list of `users`.
fn find_aliases(users: &[Vec<Id>], bindings: &FxHashMap<Id, (u32, u32)>) -> FxHashSet<Id> {
    let mut aliases = FxHashSet::default();
    for variables in users {
        let mut occupied = FxHashSet::default();
        aliases.extend(variables.iter().filter(|id| bindings.get(id).is_some_and(|binding| !occupied.insert(binding))));
    }
    aliases
}
