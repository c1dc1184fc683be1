//! `--convert-to-sampled-image`: the images at listed bindings become combined image samplers.
//!
//! A variable keeps its id, and its pointers and loads change type with it. A pairing with the binding's sampler
//! becomes the loaded value, and any other use gets an `OpImage` of it. Functions keep their shape while every call
//! passes them the same variables; otherwise they are inlined. The module is analysed at most three times.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Decoration, Dim, Op, StorageClass};
use spirula_ir::origin::{AccessPath, Origins};
use spirula_ir::views::{Call, CopyMemory, SampledImage, Store};
use spirula_ir::{Builder, CallGraph, Effect, EpochStorage, Function, Id, IdMap, Module};

use spirula_reflect::{BindingChange, Descriptor, DescriptorType, HostReport, get_binding};

use crate::analysis::resource_types::ResourceTypes;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::pairings::IndexProver;
use crate::resources::{inlining, relocate};
use crate::utils::types::{get_innermost_type, replace_innermost_type};
use crate::utils::{declarations, removal, traversal, types, values};
use crate::{Options, Steps};

/// The variables at the listed bindings.
#[derive(Default)]
struct ListedVariables {
    images: Vec<Id>,
    samplers: Vec<Id>,
    /// Those that are combined already.
    combined: Vec<Id>,
}

pub fn convert_to_sampled_images(
    module: &mut Module,
    options: &Options,
    host: &mut HostReport,
    list: &[(u32, u32)],
) -> PassResult {
    module.resolve_all_aliases();
    let listed = ListedVariables::new(module, list)?;
    if listed.images.is_empty() && listed.samplers.is_empty() {
        return Ok(());
    }
    types::add_missing_parameters(module);
    traversal::normalize_functions_with_phis(module, |module, phi| {
        module.is_handle(module.strip_arrays(module.ty(phi)))
    });
    let reached = Origins::new(module).compute_forward_slice(listed.iter_variables());
    traversal::expand_memory_copies(module, |module, copy| reached[CopyMemory::new(module, copy).source()])?;
    promote_locals(module, options, &listed)?;
    let (origins, elements) = analyze_pairings(module, options, &listed)?;

    let before: Vec<_> = listed.images.iter().chain(&listed.samplers).map(|&id| Descriptor::of(module, id)).collect();
    let mut combiner = Combiner { non_uniform: origins.non_uniform(module), elements, retyped: FxHashMap::default() };
    listed.images.iter().for_each(|&image| combiner.retype(module, image));
    let (is_image, mut scratch) =
        (origins.compute_forward_slice(listed.images.iter().copied()), EpochStorage::default());
    for index in 0..module.functions.len() {
        for param in module.functions[index].params.clone() {
            if is_image[param] && module.is_pointer(module.ty(param)) {
                combiner.retype(module, param);
            }
        }
    }
    let is_listed = origins.compute_forward_slice(listed.iter_variables());
    traversal::try_edit_functions(module, |module, function| {
        if function.insts().any(|id| is_listed[id] || module.ids(id).any(|operand| is_listed[operand])) {
            combiner.rewrite_function(module, function)?;
            traversal::remove_unused_instructions(module, function, |module, id| {
                is_listed[id] && module.derivation(id).is_some()
            });
            traversal::rematerialize_handles(module, function, &mut scratch);
        }
        Ok(())
    })?;

    // A sampler goes to the image at its binding. If that was combined already, so was the host's descriptor.
    let successors: FxHashMap<_, Id> = listed.images.iter().map(|&id| (get_binding(module, id), id)).collect();
    let successor = |&id: &Id| if is_image[id] { Some(id) } else { successors.get(&get_binding(module, id)).copied() };
    let changes = listed.images.iter().chain(&listed.samplers).map(successor).zip(before);
    host.record(changes.filter_map(|(variable, before)| BindingChange::from_variable(module, before, variable?)));
    declarations::finalize_globals(module);
    if !options.preserve_bindings {
        remove_samplers(module, &listed.samplers)?;
    }
    types::remove_unused_types(module, |module, ty| matches!(module.op(ty), Op::TypeImage | Op::TypeSampler));
    Ok(())
}

impl ListedVariables {
    fn new(module: &Module, list: &[(u32, u32)]) -> PassResult<ListedVariables> {
        let (list, mut listed) = (list.iter().copied().collect::<FxHashSet<_>>(), ListedVariables::default());
        for id in declarations::iter_global_variables(module, StorageClass::UniformConstant) {
            let Some(found) = Descriptor::of(module, id).filter(|found| list.contains(&(found.set, found.binding)))
            else {
                continue;
            };
            let is_tile = module
                .image_type(get_innermost_type(module, module.ty(id)))
                .is_some_and(|image| image.dim == Dim::TileImageDataEXT);
            let what = match found.kind {
                _ if is_tile => "a tile image",
                DescriptorType::StorageImage => "a storage image",
                DescriptorType::UniformTexelBuffer | DescriptorType::StorageTexelBuffer => "a texel buffer",
                DescriptorType::InputAttachment => "a subpass input",
                kind => {
                    listed.images.extend((kind == DescriptorType::SampledImage).then_some(id));
                    listed.samplers.extend((kind == DescriptorType::Sampler).then_some(id));
                    listed.combined.extend((kind == DescriptorType::CombinedImageSampler).then_some(id));
                    continue;
                }
            };
            return Err(PassError::new(format!(
                "{} is {what}, which cannot be combined with a sampler",
                format_resource(module, id)
            )));
        }
        let with_image: FxHashSet<_> =
            listed.images.iter().chain(&listed.combined).map(|&id| get_binding(module, id)).collect();
        match listed.samplers.iter().find(|&&id| !with_image.contains(&get_binding(module, id))) {
            Some(&alone) => Err(PassError::new(format!(
                "the sampler {} has no image at its binding",
                format_resource(module, alone)
            ))),
            None => Ok(listed),
        }
    }

    fn iter_variables(&self) -> impl Iterator<Item = Id> + '_ {
        self.images.iter().chain(&self.samplers).chain(&self.combined).copied()
    }

    /// The element that each pairing of a listed sampler stands for.
    fn prove_pairings(&self, module: &Module, origins: &Origins) -> PassResult<FxHashMap<Id, AccessPath>> {
        let (is_image, is_sampler) = (
            origins.compute_forward_slice(self.images.iter().copied()),
            origins.compute_forward_slice(self.samplers.iter().copied()),
        );
        let (prover, mut elements, mut mistyped) =
            (IndexProver::new(module, origins), FxHashMap::default(), Vec::new());
        // Nothing is known of the parameters of a function that never runs, so their pairings stay as they are.
        let graph = CallGraph::new(module, false);
        let unreached = module.functions.iter().zip(&graph.nodes).filter(|(_, node)| !node.is_reached);
        let is_unknown = |&id: &Id| module.op(id) == Op::SampledImage && prover.prove_element(id).is_err();
        let unreached: FxHashSet<Id> =
            unreached.flat_map(|(function, _)| function.insts()).filter(is_unknown).collect();
        for id in traversal::iter_instructions(module) {
            let is_retyped = is_image[id] && module.is_pointer(module.ty(id));
            if is_retyped && (origins.variable(id).is_none() || module.op(id) == Op::FunctionCall) {
                return Err(PassError::at(module, id, "may point to a listed image or to another one"));
            }
            if SampledImage::try_new(module, id).is_some_and(|pair| is_sampler[pair.sampler()])
                && !unreached.contains(&id)
            {
                let element = prover.prove_element(id)?;
                let image_type = |ty| module.image_type(get_innermost_type(module, ty));
                mistyped.extend((image_type(module.ty(element.root)) != image_type(module.ty(id))).then_some(id));
                elements.insert(id, element);
            }
        }
        let is_mistyped = origins.compute_forward_slice(mistyped);
        match module.functions.iter().find(|function| traversal::iter_signature(function).any(|id| is_mistyped[id])) {
            Some(function) => Err(PassError::new(format!(
                "the function {} takes or returns a pair whose Depth operand differs from that of its image",
                module.describe(function.id)
            ))),
            None => Ok(elements),
        }
    }
}

/// Promotes the locals that a listed resource passes through before legalization, since they hide its uses.
fn promote_locals(module: &mut Module, options: &Options, listed: &ListedVariables) -> PassResult {
    let is_listed = Origins::new(module).compute_forward_slice(listed.iter_variables());
    let is_hidden = |id| {
        matches!(module.op(id), Op::Store | Op::CompositeConstruct) && module.ids(id).any(|value| is_listed[value])
    };
    if !traversal::iter_instructions(module).any(is_hidden) {
        return Ok(());
    }
    let resources = ResourceTypes::new(module);
    inlining::inline_functions(module, options, |module, function| {
        function.insts().any(|id| resources.points_to_local_resource(module, id))
    })?;
    inlining::run_optimizer(
        module,
        options,
        Steps::PRIVATES | Steps::PROMOTE | Steps::SPLIT | Steps::FOLD | Steps::DEAD_CODE,
    )?;
    module.resolve_all_aliases();
    let is_sampler = Origins::new(module).compute_forward_slice(listed.samplers.iter().copied());
    match traversal::iter_instructions(module)
        .find(|&id| Store::try_new(module, id).is_some_and(|store| is_sampler[store.value()]))
    {
        Some(store) => {
            Err(PassError::at(module, store, "chooses a listed sampler at run time; run --legalize-hlsl first"))
        }
        None => Ok(()),
    }
}

/// Inlines as little as the proofs require: nothing, then the functions that receive several listed variables, then all
/// that receive a listed resource.
fn analyze_pairings(
    module: &mut Module,
    options: &Options,
    listed: &ListedVariables,
) -> PassResult<(Origins, FxHashMap<Id, AccessPath>)> {
    for only_shared in [true, false] {
        let origins = Origins::new(module);
        if let Ok(elements) = listed.prove_pairings(module, &origins) {
            return Ok((origins, elements));
        }
        let is_listed = origins.compute_forward_slice(listed.iter_variables());
        let blocks_proof = |id| is_listed[id] && !(only_shared && origins.variable(id).is_some());
        inlining::inline_functions(module, options, |_, function| {
            traversal::iter_signature(function).any(blocks_proof)
        })?;
    }
    let origins = Origins::new(module);
    listed.prove_pairings(module, &origins).map(|elements| (origins, elements))
}

struct Combiner {
    non_uniform: IdMap<bool>,
    elements: FxHashMap<Id, AccessPath>,
    /// The former type of each value that held images and now holds combined ones.
    retyped: FxHashMap<Id, Id>,
}

impl Combiner {
    fn retype(&mut self, module: &mut Module, id: Id) {
        let old = module.ty(id);
        let combined = module.intern(Op::TypeSampledImage, Id::NONE, &[get_innermost_type(module, old).0]);
        let new = replace_innermost_type(module, old, combined);
        module.set_ty(id, new);
        self.retyped.insert(id, old);
    }

    fn rewrite_function(&mut self, module: &mut Module, function: &mut Function) -> PassResult {
        types::update_function_type(module, function);
        traversal::visit_instructions(module, function, |builder, id| self.rewrite_instruction(builder, id))?;
        for phi in function.blocks.iter().flat_map(|block| block.phis.clone()).collect::<Vec<Id>>() {
            for position in 0..module.phi_inputs(phi).len() {
                let [value, from] = module.phi_inputs(phi)[position];
                let out = &mut function[module.block_of(from)].body;
                let value = self.convert_to_original_type(&mut Builder::at(module, out, Id::NONE), value, phi)?;
                module.set_phi_value(phi, position, value);
            }
        }
        // This comes last, so that the uses of a pairing are not mistaken for uses of the image.
        for id in function.insts().filter(|id| self.elements.contains_key(id)) {
            module.replace_with_alias(id, module.get_source_operand(id));
        }
        module.resolve_aliases(function);
        Ok(())
    }

    fn rewrite_instruction(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let from = builder.module.get_source_operand(id);
        if let Some(element) = self.elements.get(&id) {
            let is_non_uniform =
                self.non_uniform[id] || self.non_uniform[SampledImage::new(builder.module, id).sampler()];
            let mut combined = from;
            if !self.retyped.contains_key(&from) {
                let pointer = relocate::build_pointer(builder, element.root, &element.path, is_non_uniform);
                combined = builder.load(pointer);
            }
            if is_non_uniform {
                values::mark_non_uniform(builder.module, combined);
            }
            builder.module.rewrite(id, Op::CopyObject, builder.module.ty(combined), &[combined.0]);
        } else if builder.module.op(id) != Op::SampledImage && builder.module.derivation(id).is_some() {
            // The type also changes in copies and images of a pairing whose Depth operand differed.
            let (old, module) = (builder.module.ty(id), &mut *builder.module);
            if module.is_handle(get_innermost_type(module, old))
                && let Some(ty) = types::infer_result_type(module, id)
            {
                module.set_ty(id, ty);
                self.retyped.extend(self.retyped.contains_key(&from).then_some((id, old)));
            }
        } else if builder.module.ids(id).any(|operand| self.retyped.contains_key(&operand))
            && builder.module.effect(id) != Effect::Debug
        {
            for position in 0..builder.module.words(id).len() {
                if builder.module.is_id(id, position) {
                    let value = self.convert_to_original_type(builder, builder.module.arg(id, position), id)?;
                    builder.module.set_arg(id, position, value);
                }
            }
        }
        Ok(())
    }

    /// Returns the replacement of the operand `value` of `user`, with the type that it had.
    fn convert_to_original_type(&self, builder: &mut Builder, value: Id, user: Id) -> PassResult<Id> {
        match self.retyped.get(&value) {
            Some(&old) if !builder.module.is_pointer(old) => {
                extract_images(builder, value, old, self.non_uniform[value], 0)
            }
            Some(_) if builder.module.op(user) != Op::FunctionCall => {
                Err(PassError::at(builder.module, user, "needs a pointer to the image alone"))
            }
            _ => Ok(value),
        }
    }
}

/// Extracts the image of a combined value, or the images of an array of them.
fn extract_images(builder: &mut Builder, combined: Id, ty: Id, is_non_uniform: bool, depth: usize) -> PassResult<Id> {
    if builder.module.op(ty) != Op::TypeImage {
        return values::build_composite(builder, ty, depth, |builder, position, part| {
            let element = builder.extract(combined, &[position]);
            extract_images(builder, element, part, is_non_uniform, depth + 1)
        });
    }
    let image = builder.op(Op::Image, ty, &[combined]);
    if is_non_uniform {
        values::mark_non_uniform(builder.module, image);
    }
    Ok(image)
}

/// Removes each of these samplers that is no more than loaded and passed on, with the parameters that carry it.
fn remove_samplers(module: &mut Module, samplers: &[Id]) -> PassResult {
    let origins = Origins::new(module);
    let is_linked = |id| module.is_decorated(id, Decoration::LinkageAttributes);
    let mut unused: FxHashSet<Id> = samplers.iter().copied().filter(|&id| !is_linked(id)).collect();
    for id in traversal::iter_instructions(module).filter(|&id| module.effect(id) != Effect::Debug) {
        let callee = module.call(id).and_then(|(callee, _)| module.function(callee));
        for (position, operand) in module.ids(id).enumerate() {
            let receiver = match callee {
                Some(callee) => callee.params.get(position.wrapping_sub(Call::ARGUMENTS)).copied().unwrap_or_default(),
                None if module.derivation(id).is_some() => id,
                None => Id::NONE,
            };
            if let Some(variable) = origins.variable(operand).filter(|&from| origins.variable(receiver) != Some(from)) {
                unused.remove(&variable);
            }
        }
    }
    let is_unused = origins.compute_forward_slice(unused.iter().copied());
    traversal::try_edit_functions(module, |module, function| {
        for id in function.insts() {
            if is_unused[id] {
                module.remove(id);
            } else if module.op(id) == Op::FunctionCall && module.ids(id).any(|arg| is_unused[arg]) {
                let args: Vec<Id> = module.ids(id).filter(|&arg| !is_unused[arg]).collect();
                module.rewrite_ids(id, Op::FunctionCall, &args);
            }
        }
        function.params.retain(|&param| !is_unused[param]);
        types::update_function_type(module, function);
        Ok(())
    })?;
    samplers.iter().filter(|&&id| is_unused[id]).for_each(|&id| module.remove(id));
    module.edit_functions(|module, function| removal::purge_removed_instructions(module, function));
    removal::drop_removed_references(module);
    Ok(())
}
