//! `--legalize-webgpu`, and the rewrites that it consists of.
//!
//! Each rewrite takes a valid Vulkan module to a valid one, does nothing where it is not needed, and records in the
//! [`HostReport`] what the application must change. `features` then refuses what no rewrite could remove.

pub mod access_modes;
pub mod bindings;
pub mod buffer_layouts;
pub mod comparisons;
mod components;
mod features;
pub mod images;
pub mod instructions;
pub mod narrow_types;
pub mod parameters;
pub mod spec_constants;
mod variables;
pub mod varyings;
mod wgsl_layout;

use spirula_grammar::FunctionControl;
use spirula_ir::Module;
use spirula_reflect::HostReport;

use crate::edit::strip;
use crate::error::PassResult;
use crate::resources::inlining;
use crate::{Options, Steps};

pub fn legalize_webgpu(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult {
    features::check_stages(module)?;
    strip::strip_non_semantic(module)?;
    spec_constants::freeze_structural_constants(module, host)?;
    // WGSL has no inlining hints. Dead code is removed first, so that it causes neither a rewrite nor a refusal.
    for index in 0..module.functions.len() {
        module.set_function_control(module.functions[index].id, FunctionControl(0));
    }
    optimize_module(module, options)?;

    images::convert_subpass_inputs(module, host)?;
    images::convert_storage_cubes(module, host)?;
    access_modes::legalize_access_modes(module)?;
    bindings::assign_bindings(module, options, host)?;
    parameters::convert_push_constants(module, options, host, parameters::PUSH_CONSTANT_BINDING)?;
    parameters::convert_draw_parameters(module, options, host, parameters::DRAW_PARAMETER_BINDING)?;
    buffer_layouts::flatten_buffers(module, options)?;
    narrow_types::widen_storage_types(module, options)?;
    varyings::drop_point_size(module, options, host)?;
    varyings::split_varyings(module, options)?;
    varyings::decorate_flat_integers(module)?;
    instructions::lower_instructions(module)?;
    spec_constants::lower_spec_operations(module)?;

    optimize_module(module, options)?;
    features::check_features(module)
}

fn optimize_module(module: &mut Module, options: &Options) -> PassResult {
    module.resolve_all_aliases();
    inlining::run_optimizer(module, options, Steps::PERFORMANCE)?;
    module.resolve_all_aliases();
    Ok(())
}
