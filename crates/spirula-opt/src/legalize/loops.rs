//! Unrolls the loops whose counters index arrays of resources or select texel offsets, so that those become constants.
//!
//! This only sets `Unroll` hints and runs the optimizer. A loop is skipped if it has `DontUnroll`, or if the index also
//! depends on a run-time value. The cost is linear in the function, times its loop depth.

use spirula_grammar::{ImageOperands, LoopControl, Op, StorageClass};
use spirula_ir::image::ImageKind;
use spirula_ir::views::{AccessChain, LoopMerge};
use spirula_ir::{Effect, Function, Id, IdMap, Module, is_simple_access_chain};

use crate::Options;
use crate::analysis::resource_types::ResourceTypes;
use crate::error::PassResult;
use crate::resources::inlining;
use crate::rewrite::variable_index;
use crate::utils::traversal;

/// The maximum number of instructions added by unrolling loops without an `Unroll` hint.
const MAX_GROWTH: usize = 100_000;

pub fn unroll_around_descriptors(module: &mut Module, options: &Options) -> PassResult {
    let resources = ResourceTypes::new(module);
    let is_array = |id| {
        let classes = [StorageClass::UniformConstant, StorageClass::Uniform, StorageClass::StorageBuffer];
        let (class, pointee) = (module.storage_class(module.ty(id)), module.pointee(module.ty(id)));
        class.is_some_and(|class| classes.contains(&class)) && module.op(pointee) == Op::TypeArray
            || resources.is_resource(pointee) && !module.is_handle(pointee)
    };
    if !resources.has_local_resources
        && !module.globals.iter().copied().any(is_array)
        && !traversal::iter_instructions(module).any(|id| get_variable_offset(module, id).is_some())
    {
        return Ok(());
    }
    let mut finder = LoopFinder {
        module,
        resources,
        is_counter_derived: IdMap::default(),
        is_seen: IdMap::default(),
        merges: Vec::new(),
    };
    module.functions.iter().for_each(|function| finder.visit_function(function));
    let merges = finder.merges;
    if merges.is_empty() {
        return Ok(());
    }
    let toggle_hints = |module: &mut Module| {
        for &id in &merges {
            if let Some(control) = LoopMerge::try_new(module, id).map(LoopMerge::control) {
                module.set_loop_control(id, LoopControl(control.0 ^ LoopControl::Unroll.0));
            }
        }
    };
    toggle_hints(module);
    inlining::run_optimizer(
        module,
        &Options { max_growth: options.max_growth.min(MAX_GROWTH), ..options.clone() },
        super::STEPS,
    )?;
    toggle_hints(module);
    Ok(())
}

/// Returns the texel offset of the image instruction `id`, if that must be a constant and is not one yet.
fn get_variable_offset(module: &Module, id: Id) -> Option<Id> {
    let image = module.image_inst(id)?;
    let offset = image.operand(ImageOperands::Offset).filter(|_| image.kind() != ImageKind::Gather);
    let offset = offset.or(image.operand(ImageOperands::ConstOffset)).or(image.operand(ImageOperands::ConstOffsets))?;
    (!module.is_const(offset) && !module.is_spec_const(offset)).then_some(offset)
}

struct LoopFinder<'a> {
    module: &'a Module,
    resources: ResourceTypes,
    /// The values that are computed from constants and the counters of loops alone.
    is_counter_derived: IdMap<bool>,
    is_seen: IdMap<bool>,
    /// The `OpLoopMerge` of each loop to unroll.
    merges: Vec<Id>,
}

impl LoopFinder<'_> {
    fn visit_function(&mut self, function: &Function) {
        let (module, mut worklist, mut headers) = (self.module, Vec::new(), rustc_hash::FxHashMap::default());
        let mut offsets = Vec::new();
        for (index, block) in function.block_indices().zip(&function.blocks) {
            for &id in block.phis.iter().chain(&block.body) {
                let is_known = |value| {
                    module.is_const(value) || self.is_counter_derived[value] || module.op(value) == Op::ExtInstImport
                };
                self.is_counter_derived[id] = if module.op(id) == Op::Phi {
                    headers.extend(module.is_loop(block).then_some((id, index)));
                    module.phi_inputs(id).iter().all(|&[value, from]| module.block_of(from) >= index || is_known(value))
                } else {
                    module.effect(id) <= Effect::Pure && module.ids(id).all(is_known)
                };
                let is_chain = is_simple_access_chain(module.op(id));
                let indices = match variable_index::find_variable_index(module, id, &|_, _| true) {
                    Some((first, array)) => {
                        let indices = module.args_from(id, first);
                        &indices[..indices.len().min(module.iter_array_types(array).count())]
                    }
                    None if is_chain && self.resources.points_to_local_resource(module, id) => {
                        AccessChain::new(module, id).indices()
                    }
                    None => &[],
                };
                worklist.extend(indices);
                offsets.extend(get_variable_offset(module, id));
            }
        }
        // An offset is illegal unless it folds, so it is also traced through loads from tables and through selections.
        let mut visited = rustc_hash::FxHashSet::default();
        while let Some(id) = offsets.pop() {
            if self.is_counter_derived[id] {
                worklist.push(id);
            } else if visited.insert(id) {
                offsets.extend(module.ids(id));
            }
        }
        while let Some(id) = worklist.pop() {
            if !self.is_counter_derived[id] || std::mem::replace(&mut self.is_seen[id], true) {
                continue;
            }
            worklist.extend(module.ids(id));
            let Some((&index, header)) = headers.get(&id).map(|index| (index, &function[*index])) else { continue };
            if std::mem::replace(&mut self.is_seen[header.merge], true) {
                continue;
            }
            let is_unhinted = !module.loop_control(header).intersects(LoopControl::Unroll | LoopControl::DontUnroll);
            self.merges.extend(is_unhinted.then_some(header.merge));
            // The trip count may depend on the counter of an enclosing loop.
            let end = LoopMerge::new(module, header.merge).merge_label();
            let blocks = function.blocks.get(index.index()..module.block_of(end).index()).unwrap_or_default();
            let exits = blocks.iter().filter(|block| module.targets(block.terminator).any(|target| target == end));
            worklist.extend(exits.map(|block| module.get_source_operand(block.terminator)));
        }
    }
}
