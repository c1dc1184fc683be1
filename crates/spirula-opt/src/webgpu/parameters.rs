//! `--push-constants-to-uniform` and `--draw-parameters-to-uniform`: values that WebGPU supplies only in buffers.
//!
//! Both buffers have a binding and a layout that do not depend on the stage. Linear in the module.

use spirula_grammar::{BuiltIn, Capability, Decoration, Op, StorageClass};
use spirula_ir::{Id, Module};
use spirula_reflect::{HostReport, HostRequirement, get_binding};

use super::components::build_bitcast;
use super::variables::{self, get_built_in, get_pointee_type, list_variables};
use super::{buffer_layouts, wgsl_layout};
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::utils::declarations;

/// The default set and binding of the push constants.
pub const PUSH_CONSTANT_BINDING: (u32, u32) = (0, 998);
/// The default set and binding of the draw parameters.
pub const DRAW_PARAMETER_BINDING: (u32, u32) = (0, 999);
/// The members of the buffer of draw parameters, which take one word each.
const DRAW_PARAMETERS: [BuiltIn; 4] =
    [BuiltIn::BaseVertex, BuiltIn::BaseInstance, BuiltIn::DrawIndex, BuiltIn::ViewIndex];

fn check_binding_is_free(module: &Module, location: (u32, u32), purpose: &str) -> PassResult {
    let occupants = list_variables(module, |id| get_binding(module, id) == Some(location));
    occupants.first().map_or(Ok(()), |&occupant| {
        let resource = format_resource(module, occupant);
        Err(PassError::at(module, occupant, format!("declares {resource} at the binding of the {purpose}")))
    })
}

fn decorate_binding(module: &mut Module, variable: Id, (set, binding): (u32, u32)) {
    module.decorate(variable, Decoration::DescriptorSet, &[set]);
    module.decorate(variable, Decoration::Binding, &[binding]);
}

pub fn convert_push_constants(
    module: &mut Module,
    options: &Options,
    host: &mut HostReport,
    (set, binding): (u32, u32),
) -> PassResult {
    let blocks: Vec<Id> = declarations::iter_global_variables(module, StorageClass::PushConstant).collect();
    if blocks.is_empty() {
        return Ok(());
    }
    check_binding_is_free(module, (set, binding), "push constants")?;
    let layouts = wgsl_layout::compute_layouts(module);
    let size = blocks.iter().map(|&block| layouts[get_pointee_type(module, block)].declared_size).max().unwrap_or(0);
    let size = size.next_multiple_of(wgsl_layout::UNIFORM_ALIGNMENT);
    host.require(HostRequirement::PushConstantBuffer { set, binding, size });
    module.replace_storage_class(StorageClass::PushConstant, StorageClass::Uniform);
    blocks.iter().for_each(|&block| decorate_binding(module, block, (set, binding)));
    if module.has_capability(Capability::StoragePushConstant16) {
        module.add_capability(Capability::UniformAndStorageBuffer16BitAccess);
    }
    let selected = rustc_hash::FxHashSet::from_iter(blocks);
    buffer_layouts::flatten_selected_buffers(module, options, |id| selected.contains(&id))
}

pub fn convert_draw_parameters(
    module: &mut Module,
    options: &Options,
    host: &mut HostReport,
    (set, binding): (u32, u32),
) -> PassResult {
    let get_member_index =
        |module: &Module, id| DRAW_PARAMETERS.iter().position(|&built_in| get_built_in(module, id) == Some(built_in));
    let inputs = list_variables(module, |id| get_member_index(module, id).is_some());
    if inputs.is_empty() {
        return Ok(());
    }
    check_binding_is_free(module, (set, binding), "draw parameters")?;
    variables::inline_users(module, options, &inputs)?;
    let uint = module.type_int(32, false);
    let block = module.add_global(Op::TypeStruct, Id::NONE, &DRAW_PARAMETERS.map(|_| uint.0));
    module.decorate(block, Decoration::Block, &[]);
    (0..DRAW_PARAMETERS.len() as u32)
        .for_each(|index| module.decorate_member(block, index, Decoration::Offset, &[4 * index]));
    let buffer = variables::add_variable(module, StorageClass::Uniform, block);
    module.set_name(buffer, "draw_parameters");
    decorate_binding(module, buffer, (set, binding));
    for (function_index, listed) in variables::list_entry_variables(module, &inputs) {
        variables::prepend_code(module, function_index, |builder| {
            for input in listed {
                let index = get_member_index(builder.module, input).unwrap_or(0);
                let index = builder.module.constant_u32(index as u32);
                let pointer = builder.access_chain(buffer, &[index]);
                let word = builder.load(pointer);
                let value = build_bitcast(builder, get_pointee_type(builder.module, input), word);
                builder.store(input, value);
            }
        });
    }
    let successors = Vec::from_iter(module.is_at_least(4).then_some(buffer));
    variables::make_private(module, &inputs, |_| successors.clone());
    host.require(HostRequirement::DrawParameterBuffer { set, binding });
    Ok(())
}
