//! Removes the output stores and variables that the next stage does not need. Linear in the module.
//!
//! An output stays if the shader reads it back, if transform feedback captures it, or if fixed-function stages use it.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, ExecutionModel, Op, StorageClass};
use spirula_ir::views::{Store, Variable};
use spirula_ir::{Id, Module};

use super::accesses::{Interface, InterfaceVariable, Region, get_stage, is_mesh_stage};
use super::liveness::RegionSet;
use crate::error::{PassError, PassResult};
use crate::utils::{declarations, removal, traversal};

/// Removes the stores to outputs outside `live`. A vector's dead lanes are stored as zero, which frees their code.
pub fn eliminate_dead_stores(module: &mut Module, mut live: RegionSet) -> PassResult {
    use ExecutionModel as Model;
    let has_next_stage = |&stage: &Model| {
        matches!(stage, Model::Vertex | Model::TessellationControl | Model::TessellationEvaluation | Model::Geometry)
            || is_mesh_stage(stage)
    };
    let stage = get_stage(module).filter(has_next_stage).ok_or_else(|| {
        PassError::new("the entry points must all be of one vertex, tessellation, geometry or mesh stage")
    })?;
    let outputs = Interface::new(module, stage, StorageClass::Output);
    live.insert_reads(module, &outputs);
    let mut live_lanes: FxHashMap<Id, Vec<bool>> = FxHashMap::default();
    for access in outputs.variables.iter().flat_map(|variable| &variable.accesses) {
        let Some(value) = access.get_stored_value(module) else { continue };
        if !outputs.list_regions(module, access.cursor).iter().any(|region| live.overlaps(region)) {
            module.remove(access.inst);
        } else if let Some((location, components)) = access.cursor.get_exact_components(module) {
            let lanes: Vec<bool> = components.map(|component| live.get_mask(location) >> component & 1 != 0).collect();
            let is_computed = !module.is_const(value) && module.op(value) != Op::Load;
            if lanes.contains(&false) && is_computed && module.get_component_width(access.cursor.ty) == 32 {
                live_lanes.insert(access.inst, lanes);
            }
        }
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, store| {
            if let Some(lanes) = live_lanes.get(&store) {
                let value = Store::new(builder.module, store).value();
                let ty = builder.module.ty(value);
                let mut operands = vec![value.0, builder.module.null(ty).0];
                operands
                    .extend((0..).zip(lanes).map(|(lane, &is_live)| if is_live { lane } else { lanes.len() as u32 }));
                let masked = builder.inst(Op::VectorShuffle, ty, &operands);
                builder.module.set_arg(store, Store::VALUE, masked);
            }
            Ok(())
        })
    })
}

/// Removes the outputs with a location that no instruction accesses, and that overlap nothing in `declared`.
pub fn remove_unused_outputs(module: &mut Module, declared: &RegionSet) -> PassResult {
    let Some(stage) = get_stage(module) else { return Ok(()) };
    let outputs = Interface::new(module, stage, StorageClass::Output);
    for variable in &outputs.variables {
        if variable.accesses.is_empty()
            && Variable::new(module, variable.id).initializer().is_none()
            && is_unmatched(module, &outputs, variable, declared)
        {
            variable.chains.iter().chain([&variable.id]).for_each(|&id| module.remove(id));
        }
    }
    traversal::try_edit_functions(module, |module, function| {
        removal::purge_removed_instructions(module, function);
        Ok(())
    })?;
    removal::drop_removed_references(module);
    Ok(())
}

/// Makes each output that overlaps nothing in `declared` private, if the shader reads it or initializes it.
pub fn privatize_unmatched_outputs(module: &mut Module, stage: ExecutionModel, declared: &RegionSet) {
    // In these stages, invocations share their outputs.
    if stage == ExecutionModel::TessellationControl || is_mesh_stage(stage) {
        return;
    }
    let outputs = Interface::new(module, stage, StorageClass::Output);
    let mut privates = rustc_hash::FxHashSet::default();
    for variable in outputs.variables.iter().filter(|variable| !variable.cursor.is_arrayed) {
        let is_local =
            variable.accesses.iter().all(|it| it.is_plain_load(module) || it.get_stored_value(module).is_some());
        // A block has decorations that only an interface may have, and a 16-bit type may be allowed only there.
        let is_plain_type = module.get_component_width(module.strip_arrays(variable.cursor.ty)) >= 32;
        if !(is_local && is_plain_type && is_unmatched(module, &outputs, variable, declared)) {
            continue;
        }
        for &pointer in variable.chains.iter().chain([&variable.id]) {
            let ty = module.type_pointer(StorageClass::Private, module.pointee(module.ty(pointer)));
            module.set_ty(pointer, ty);
        }
        module.set_word(variable.id, Variable::STORAGE_CLASS, StorageClass::Private.0);
        module.remove_annotations(variable.id, |module, id| {
            module.as_decorate(id).is_some_and(|found| found.kind != Decoration::RelaxedPrecision)
        });
        privates.insert(variable.id);
    }
    if !module.is_at_least(4) {
        declarations::replace_in_interfaces(module, |id| (!privates.contains(&id)).then_some(id));
    }
    declarations::finalize_globals(module);
}

fn is_unmatched(module: &Module, outputs: &Interface, variable: &InterfaceVariable, declared: &RegionSet) -> bool {
    let is_free = |region: &Region| matches!(region, Region::Locations(..)) && !declared.overlaps(region);
    !variable.is_pinned && outputs.list_regions(module, variable.cursor).iter().all(is_free)
}
