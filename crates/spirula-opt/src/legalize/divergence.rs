//! Legalizes descriptor indices that are uniform where the source indexes an array, but not where it uses the result.
//!
//! A resource that one iteration of a loop stores in a local reaches its use together with those of other iterations,
//! so the access that legalization creates there has a divergent index. Such accesses are first marked `NonUniform`.
//! If the module does not declare the capability for that, they become switches over constant indices, which need no
//! device feature. Only an array that is too long for a switch adds the capability. Linear in the module.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Capability, Decoration, Dim, Op, Scope, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::views::Store;
use spirula_ir::{BlockIx, Cfg, Constructs, Effect, Function, Id, IdMap, Module, Uniformity, is_purely_numeric};

use crate::Options;
use crate::analysis::resource_types::ResourceTypes;
use crate::error::PassResult;
use crate::rewrite::variable_index;
use crate::utils::{traversal, values};

/// The most elements of an array for which a switch is preferred to a new capability.
const MAX_SWITCH_CASES: u32 = 64;

/// The descriptor array types that have gained a `NonUniform` access, each with the capability that this needs.
pub type DivergentArrays = Vec<(Id, Capability)>;

/// Decorates each access chain `NonUniform` whose index may be divergent where its result is used.
pub fn mark_divergent_chains(module: &mut Module) -> DivergentArrays {
    let mut arrays = DivergentArrays::new();
    let is_indexed = |module: &Module, id| {
        module.find_uniform_indices(id).iter().any(|&(_, array)| get_capability(module, id, array).is_some())
    };
    if !traversal::iter_instructions(module).any(|id| is_indexed(module, id)) {
        return arrays;
    }
    let resources = ResourceTypes::new(module);
    if !module.functions.iter().any(|function| may_mix_resources(module, function, &resources)) {
        return arrays;
    }
    module.resolve_all_aliases();
    let non_uniform = Origins::new(module).non_uniform(module);
    // Normalizing may reorder blocks, and a function that needs no change must stay as it is.
    let mut copy = None;
    for function_index in 0..module.functions.len() {
        let function = &module.functions[function_index];
        let is_candidate = |module: &Module, id| is_indexed(module, id) && !non_uniform[id];
        let may_diverge = |id| matches!(module.op(id), Op::LoopMerge | Op::ImageQueryLod);
        if !function.insts().any(|id| is_candidate(module, id)) || !function.insts().any(may_diverge) {
            continue;
        }
        let chains = copy.get_or_insert_with(|| module.clone()).edit_function(function_index, |module, function| {
            let cfg = module.normalize(function);
            module.resolve_aliases(function);
            let uniformity = Uniformity::new(module, function, &cfg, Scope::Subgroup);
            find_divergent_sources(module, function, &resources, &uniformity)
        });
        for chain in chains {
            if is_candidate(module, chain) {
                let indices = module.find_uniform_indices(chain);
                arrays.extend(indices.iter().filter_map(|&(_, ty)| Some((ty, get_capability(module, chain, ty)?))));
                values::mark_non_uniform(module, chain);
            }
        }
    }
    arrays
}

/// A quick test for what [`find_divergent_sources`] starts from: a resource that is stored or chosen, or that is used
/// after the loop that defines it. The function may have pending aliases.
fn may_mix_resources(module: &Module, function: &Function, resources: &ResourceTypes) -> bool {
    let is_resource = |id| resources.is_resource(module.ty(id)) || module.is_pointer(module.ty(id));
    let order = Cfg::structural(module, function).reverse_postorder();
    let constructs = Constructs::new(module, function, order.iter().copied());
    // For each resource that a loop defines, the merge block of that loop.
    let (mut loop_ends, mut is_passed) = (IdMap::<BlockIx>::default(), vec![false; function.blocks.len()]);
    for index in order {
        is_passed[index.index()] = true;
        let header = constructs.get_enclosing_loop(module, function, index);
        let loop_end = header.and_then(|header| module.merge_target(&function[header]));
        for id in function[index].insts().filter(|&id| !is_purely_numeric(module.op(id))) {
            let is_mixed = match module.op(id) {
                Op::Phi | Op::Select => is_resource(id),
                Op::Store => is_resource(module.resolve(Store::new(module, id).value())),
                _ => false,
            };
            let has_left_loop = |operand| {
                let end = loop_ends[module.resolve(operand)];
                end != BlockIx::ENTRY && is_passed[end.index()]
            };
            if is_mixed || module.ids(id).any(has_left_loop) {
                return true;
            }
            if let Some(end) = loop_end.filter(|_| is_resource(id)) {
                loop_ends[id] = end;
            }
        }
    }
    function.variables.iter().any(|&variable| resources.points_to_local_resource(module, variable))
}

/// The access chains from which a resource flows to a use that invocations with different indices execute together.
fn find_divergent_sources(
    module: &Module,
    function: &Function,
    resources: &ResourceTypes,
    uniformity: &Uniformity,
) -> Vec<Id> {
    let is_resource = |id| resources.is_resource(module.ty(id)) || module.is_pointer(module.ty(id));
    // For a resource, or a local that holds some, the resources that flow into it.
    let mut sources: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    let (mut mixed_iterations, mut queried) = (Vec::new(), Vec::new());
    for (index, block) in function.block_indices().zip(&function.blocks) {
        for id in block.insts().filter(|&id| module.effect(id) != Effect::Debug) {
            let is_loop_phi = module.op(id) == Op::Phi && module.is_loop(block);
            for operand in module.ids(id).filter(|&operand| is_resource(operand)) {
                let definition = uniformity.get_block(operand).unwrap_or(BlockIx::ENTRY);
                let is_stored = Store::try_new(module, id).is_some_and(|store| operand == store.value());
                if is_stored
                    || is_loop_phi && uniformity.is_divergent_at(id, index)
                    || uniformity.leaves_divergent_loop(definition, index)
                {
                    mixed_iterations.push(operand);
                }
                let receiver = if is_stored { module.get_base_pointer(Store::new(module, id).pointer()) } else { id };
                sources.entry(receiver).or_default().push(operand);
            }
            queried.extend((module.op(id) == Op::ImageQueryLod).then_some(id));
        }
    }
    let find_ancestors = |mut worklist: Vec<Id>| {
        let mut visited = FxHashSet::default();
        while let Some(id) = worklist.pop() {
            if visited.insert(id) {
                worklist.extend(sources.get(&id).into_iter().flatten());
            }
        }
        visited
    };
    // A level-of-detail query runs for every candidate of a choice, with index zero where another one was chosen.
    let is_divergent_choice = |&id: &Id| {
        let is_divergent = uniformity.get_block(id).is_some_and(|block| uniformity.is_divergent_at(id, block));
        is_divergent && matches!(module.op(id), Op::Phi | Op::Select) || resources.points_to_local_resource(module, id)
    };
    let in_queried_choice = find_ancestors(find_ancestors(queried).into_iter().filter(is_divergent_choice).collect());
    let in_mixed_iterations = find_ancestors(mixed_iterations);
    let is_invariant = |&(index, _): &(Id, Id)| {
        uniformity
            .get_block(index)
            .is_none_or(|block| !uniformity.is_in_loop(block) && !uniformity.is_divergent_at(index, block))
    };
    let is_divergent = |id: &Id| {
        in_queried_choice.contains(id)
            || in_mixed_iterations.contains(id)
                && uniformity.get_block(*id).is_some_and(|block| uniformity.is_in_loop(block))
                && !module.find_uniform_indices(*id).iter().all(is_invariant)
    };
    function.insts().filter(is_divergent).collect()
}

/// The capability that a `NonUniform` index of `chain` into `array` needs, if that is an array of descriptors.
fn get_capability(module: &Module, chain: Id, array: Id) -> Option<Capability> {
    let element = module.strip_arrays(array);
    Some(match module.storage_class(module.ty(module.decode_access_chain(chain)?.base))? {
        StorageClass::Uniform if module.is_decorated(element, Decoration::Block) => {
            Capability::UniformBufferArrayNonUniformIndexing
        }
        StorageClass::Uniform | StorageClass::StorageBuffer => Capability::StorageBufferArrayNonUniformIndexing,
        StorageClass::UniformConstant => {
            match module.image_type(element).map(|image| (image.dim, image.sampled == 2)) {
                Some((Dim::SubpassData, _)) => Capability::InputAttachmentArrayNonUniformIndexing,
                Some((Dim::Buffer, true)) => Capability::StorageTexelBufferArrayNonUniformIndexing,
                Some((Dim::Buffer, false)) => Capability::UniformTexelBufferArrayNonUniformIndexing,
                Some((_, true)) => Capability::StorageImageArrayNonUniformIndexing,
                _ => Capability::SampledImageArrayNonUniformIndexing,
            }
        }
        _ => return None,
    })
}

/// Makes the accesses that [`mark_divergent_chains`] marked legal, once each use has one origin. Returns whether there
/// were any.
pub fn legalize_marked_accesses(module: &mut Module, options: &Options, arrays: &DivergentArrays) -> PassResult<bool> {
    if arrays.is_empty() {
        return Ok(false);
    }
    let mut switched = FxHashSet::default();
    for &(array, capability) in arrays {
        if !module.has_capability(capability)
            && module.element_count(array).is_some_and(|count| count <= MAX_SWITCH_CASES)
        {
            switched.insert(array);
        } else {
            module.add_capability(Capability::ShaderNonUniform);
            module.add_capability(capability);
            if !module.is_at_least(5) {
                module.add_extension("SPV_EXT_descriptor_indexing");
            }
        }
    }
    decorate_derived_resources(module);
    variable_index::replace_variable_indices(module, options, &|_, array| switched.contains(&array))?;
    if !module.has_capability(Capability::ShaderNonUniform) {
        for id in traversal::iter_instructions(module).collect::<Vec<Id>>() {
            module.undecorate(id, Decoration::NonUniform);
        }
    }
    Ok(true)
}

/// Vulkan reads `NonUniform` from the operand of the access itself, so it goes on everything made from a marked chain.
fn decorate_derived_resources(module: &mut Module) {
    module.resolve_all_aliases();
    let non_uniform = Origins::new(module).non_uniform(module);
    for id in traversal::iter_instructions(module).filter(|&id| non_uniform[id]).collect::<Vec<Id>>() {
        values::mark_non_uniform(module, id);
    }
}
