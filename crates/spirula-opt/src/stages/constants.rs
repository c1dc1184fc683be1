//! Forwards the output components that always have one constant value into the next stage. Linear in both modules.
//!
//! An output that is not written is undefined, so a component is constant if every store to it has the same value.

use rustc_hash::FxHashMap;
use spirula_grammar::Op;
use spirula_ir::views::{Load, Variable};
use spirula_ir::{Id, Module};

use super::accesses::{Interface, Region};
use super::liveness::RegionSet;
use crate::error::PassResult;
use crate::utils::traversal;

/// The bits of each constant output, by location and component.
pub type ConstantOutputs = FxHashMap<(u32, u32), u64>;

pub fn find_constant_outputs(module: &mut Module, outputs: &Interface) -> ConstantOutputs {
    let (mut constants, mut varying) = (ConstantOutputs::default(), RegionSet::default());
    for variable in &outputs.variables {
        if variable.is_pinned || Variable::new(module, variable.id).initializer().is_some() {
            outputs.list_regions(module, variable.cursor).into_iter().for_each(|region| varying.insert(region));
        }
        for access in &variable.accesses {
            let position = access.cursor.get_exact_components(module);
            if let Some((value, (location, components))) = access.get_stored_value(module).zip(position) {
                for (lane, component) in (0..).zip(components) {
                    let bits = get_lane_bits(module, value, lane);
                    if bits.is_none_or(|bits| *constants.entry((location, component)).or_insert(bits) != bits) {
                        varying.insert(Region::Locations(location..location + 1, 1 << component));
                    }
                }
            } else if !access.is_plain_load(module) {
                outputs.list_regions(module, access.cursor).into_iter().for_each(|region| varying.insert(region));
            }
        }
    }
    constants.retain(|&(location, component), _| varying.get_mask(location) >> component & 1 == 0);
    constants
}

/// The bits of one lane of a scalar or vector, if they are constant.
fn get_lane_bits(module: &mut Module, value: Id, lane: u32) -> Option<u64> {
    let lane_count = module.lanes(module.ty(value));
    let scalar = match module.op(value) {
        _ if lane_count == 1 => value,
        Op::CompositeConstruct => {
            let parts = module.args(value).iter();
            *parts
                .flat_map(|part| std::iter::repeat_n(part, module.lanes(module.ty(*part)) as usize))
                .nth(lane as usize)?
        }
        _ => module.const_element(value, lane)?,
    };
    module.const_bits(scalar).filter(|_| module.lanes(module.ty(scalar)) == 1)
}

/// Replaces the lanes of input loads that `constants` determines.
pub fn replace_constant_inputs(module: &mut Module, inputs: &Interface, constants: &ConstantOutputs) -> PassResult {
    let mut loads: FxHashMap<Id, Vec<Option<u64>>> = FxHashMap::default();
    for access in inputs.variables.iter().filter(|input| !input.is_pinned).flat_map(|input| &input.accesses) {
        // A module may be allowed 16-bit inputs and no such constants.
        if let Some((location, components)) = access.cursor.get_exact_components(module)
            && access.is_plain_load(module)
            && module.get_component_width(access.cursor.ty) == 32
        {
            loads.insert(access.inst, components.map(|index| constants.get(&(location, index)).copied()).collect());
        }
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, load| {
            let Some(lanes) = loads.get(&load).filter(|lanes| lanes.iter().any(Option::is_some)) else { return Ok(()) };
            let ty = builder.module.ty(load);
            let scalar_type = builder.module.scalar_type(ty);
            let parts: Vec<Id> =
                lanes.iter().map(|bits| builder.module.constant(scalar_type, bits.unwrap_or(0))).collect();
            let constant =
                if let [scalar] = parts[..] { scalar } else { builder.module.constant_composite(ty, &parts) };
            if !lanes.contains(&None) {
                builder.module.replace_with_alias(load, constant);
                return Ok(());
            }
            let value = builder.load(Load::new(builder.module, load).pointer());
            builder.module.copy_decorations(load, value);
            let selectors = (0..).zip(lanes).map(|(lane, bits)| bits.map_or(lane, |_| lane + lanes.len() as u32));
            let operands: Vec<u32> = [value.0, constant.0].into_iter().chain(selectors).collect();
            builder.module.rewrite(load, Op::VectorShuffle, ty, &operands);
            Ok(())
        })
    })?;
    module.resolve_all_aliases();
    Ok(())
}
