//! `--split-combined-image-sampler`: each combined variable and parameter becomes an image and a sampler.
//!
//! Every pointer to combined descriptors is duplicated for the sampler, and a load becomes two loads and an
//! `OpSampledImage`, which is rematerialized in each block that uses it. A parameter stays combined only if a call
//! passes a value whose components are unknown, such as one from a local variable. A texel buffer has no sampler, and
//! becomes only an image.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Decoration, Dim, Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::views::{Call, CopyMemory, SampledImage};
use spirula_ir::{Builder, Effect, EpochStorage, Function, Id, IdMap, Module};

use spirula_reflect::{BindingChange, Descriptor, HostReport};

use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::inlining;
use crate::utils::types::{get_innermost_type, replace_innermost_type};
use crate::utils::{declarations, traversal, types, values};

/// An image and a sampler, or pointers to them, or arrays of them. The sampler of a texel buffer is [`Id::NONE`].
type ImageSamplerPair = [Id; 2];

struct Splitter {
    non_uniform: IdMap<bool>,
    /// The image and sampler of each value that is split.
    components: FxHashMap<Id, ImageSamplerPair>,
    /// The operands of the input's `OpSampledImage` instructions, also for their copies.
    paired: FxHashMap<Id, ImageSamplerPair>,
    /// For a function, which of its parameters become two.
    signatures: FxHashMap<Id, Vec<bool>>,
    /// The instructions to remove if they end up unused.
    removable: FxHashSet<Id>,
}

fn is_combined(module: &Module, id: Id) -> bool {
    module.op(get_innermost_type(module, module.ty(id))) == Op::TypeSampledImage
}

pub fn split_combined_image_samplers(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult {
    module.resolve_all_aliases();
    let variables: Vec<Id> = declarations::iter_global_variables(module, StorageClass::UniformConstant)
        .filter(|&id| is_combined(module, id))
        .collect();
    let takes_combined = |function: &Function| function.params.iter().any(|&param| is_combined(module, param));
    if variables.is_empty() && !module.functions.iter().any(takes_combined) {
        return Ok(());
    }
    types::add_missing_parameters(module);
    // A function has one result, so one that returns a combined value is inlined.
    if !variables.is_empty() {
        inlining::inline_functions(module, options, |module, function| is_combined(module, function.id))?;
    }
    let reached = Origins::new(module).compute_forward_slice(variables.iter().copied());
    traversal::expand_memory_copies(module, |module, copy| reached[CopyMemory::new(module, copy).source()])?;

    let mut splitter = Splitter::new(module);
    let mut changes = Vec::new();
    for &variable in &variables {
        let before = Descriptor::of(module, variable);
        let components = splitter.split_declaration(module, variable, variable);
        module.globals.extend(components[1].some());
        changes.extend(
            components.into_iter().filter_map(|component| BindingChange::from_variable(module, before, component)),
        );
    }
    host.record(changes);
    let successors =
        |id| splitter.components.get(&id).copied().unwrap_or([id, Id::NONE]).into_iter().filter(|id| id.is_some());
    declarations::replace_in_interfaces(module, successors);

    let mut scratch = EpochStorage::default();
    traversal::try_edit_functions(module, |module, function| {
        if function.insts().any(|id| is_combined(module, id) || module.op(id) == Op::FunctionCall) {
            splitter.split_function(module, function, &mut scratch)?;
        }
        Ok(())
    })?;
    declarations::finalize_globals(module);
    types::remove_unused_types(module, |module, ty| module.op(ty) == Op::TypeSampledImage);
    Ok(())
}

/// Returns the image and sampler types that replace the combined type `ty`.
fn get_component_types(module: &mut Module, ty: Id) -> ImageSamplerPair {
    let image = module.image_within(get_innermost_type(module, ty));
    let has_sampler = module.image_type(image).is_some_and(|image| image.dim != Dim::Buffer);
    let sampler = has_sampler.then(|| module.intern(Op::TypeSampler, Id::NONE, &[]));
    [Some(image), sampler]
        .map(|element| element.map_or(Id::NONE, |element| replace_innermost_type(module, ty, element)))
}

impl Splitter {
    fn new(module: &Module) -> Splitter {
        let origins = Origins::new(module);
        let is_local =
            |id| module.storage_class(module.ty(id)).is_some_and(|class| class != StorageClass::UniformConstant);
        let has_unknown_components = |&id: &Id| {
            is_combined(module, id)
                && match module.op(id) {
                    Op::Variable | Op::FunctionParameter => is_local(id),
                    Op::SampledImage => {
                        module.ty(SampledImage::new(module, id).image()) != module.image_within(module.ty(id))
                    }
                    _ => module.derivation(id).is_none_or(|(from, _)| !is_combined(module, from)),
                }
        };
        let stays_combined = origins.compute_forward_slice(
            module.globals.iter().copied().chain(traversal::iter_instructions(module)).filter(has_unknown_components),
        );
        let splits = |&param: &Id| is_combined(module, param) && !stays_combined[param];
        let signatures = module.functions.iter().filter(|function| function.params.iter().any(splits));
        Splitter {
            non_uniform: origins.non_uniform(module),
            signatures: signatures
                .map(|function| (function.id, function.params.iter().map(splits).collect()))
                .collect(),
            components: FxHashMap::default(),
            paired: FxHashMap::default(),
            removable: FxHashSet::default(),
        }
    }

    /// Splits the variable or parameter `id`. `image` is `id` or a duplicate of it. Neither result is inserted into a
    /// list.
    fn split_declaration(&mut self, module: &mut Module, id: Id, image: Id) -> ImageSamplerPair {
        let [image_type, sampler_type] = get_component_types(module, module.ty(id));
        let components = [image, sampler_type.some().map_or(Id::NONE, |_| module.duplicate(id))];
        let name = module.name(id).map(String::from).filter(|name| !name.is_empty());
        for (component, ty, suffix) in [(image, image_type, ""), (components[1], sampler_type, "_sampler")] {
            if component.is_some() {
                module.set_ty(component, ty);
                name.iter()
                    .filter(|_| component != id)
                    .for_each(|name| module.set_name(component, &format!("{name}{suffix}")));
            }
        }
        self.components.insert(id, components);
        components
    }

    fn split_function(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        scratch: &mut EpochStorage,
    ) -> PassResult {
        let (splits, mut pairs) = (self.signatures.get(&function.id).cloned().unwrap_or_default(), Vec::new());
        for (position, param) in std::mem::take(&mut function.params).into_iter().enumerate() {
            if splits.get(position) != Some(&true) {
                function.params.push(param);
                continue;
            }
            let image = if module.is_pointer(module.ty(param)) { param } else { module.duplicate(param) };
            let components = self.split_declaration(module, param, image);
            function.params.extend(components.into_iter().filter(|component| component.is_some()));
            if module.op(module.ty(param)) == Op::TypeSampledImage && !function.blocks.is_empty() {
                self.rewrite_as_sampled_image(module, param, components);
                pairs.push(param);
            }
        }
        types::update_function_type(module, function);
        traversal::visit_instructions(module, function, |builder, id| self.split_instruction(builder, id))?;
        if let Some(entry) = function.blocks.first_mut() {
            entry.body.splice(0..0, pairs);
        }
        let is_unbuilt = |id| self.components.contains_key(&id) && module.op(module.ty(id)) != Op::TypeSampledImage;
        let mut phis = function.blocks.iter().flat_map(|block| &block.phis);
        if let Some(&phi) = phis.find(|&&phi| module.ids(phi).any(is_unbuilt)) {
            return Err(PassError::at(module, phi, "chooses between combined descriptors; run --legalize-hlsl first"));
        }
        if function.insts().any(|id| self.removable.contains(&id)) {
            traversal::remove_unused_instructions(module, function, |_, id| self.removable.contains(&id));
            for id in function.insts() {
                if SampledImage::try_new(module, id).is_some_and(|pair| pair.image() == pair.sampler()) {
                    let sampler = get_undefined_sampler(module);
                    module.set_arg(id, SampledImage::SAMPLER, sampler);
                }
            }
            traversal::rematerialize_handles(module, function, scratch);
        }
        Ok(())
    }

    /// Rewrites `id` as an `OpSampledImage` of the given image and sampler.
    fn rewrite_as_sampled_image(&mut self, module: &mut Module, id: Id, [image, sampler]: ImageSamplerPair) {
        // A texel buffer's image is a placeholder for its sampler, until it is known whether the result is used.
        module.rewrite_ids(id, Op::SampledImage, &[image, sampler.some().unwrap_or(image)]);
        if self.non_uniform[id] {
            [id, image, sampler].into_iter().for_each(|value| values::mark_non_uniform(module, value));
        }
        self.removable.insert(id);
    }

    fn split_instruction(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let (op, ty, from) = (builder.module.op(id), builder.module.ty(id), builder.module.get_source_operand(id));
        let source = builder.module.derivation(id).and_then(|_| self.components.get(&from).copied());
        match (op, source) {
            (Op::SampledImage, _) => {
                _ = self.paired.insert(id, [from, SampledImage::new(builder.module, id).sampler()])
            }
            (Op::CopyObject, None) => self.paired.extend(self.paired.get(&from).map(|&components| (id, components))),
            (Op::Image, Some([image, _])) => {
                if self.non_uniform[id] {
                    values::mark_non_uniform(builder.module, image);
                }
                builder.module.replace_with_alias(id, image);
            }
            (Op::CopyObject, Some(components)) if builder.module.op(ty) == Op::TypeSampledImage => {
                self.components.insert(id, components);
                self.rewrite_as_sampled_image(builder.module, id, components);
            }
            (_, Some(source)) => self.split_derivation(builder, id, source),
            _ if self.signatures.contains_key(&from) && op == Op::FunctionCall => self.split_call(builder, id)?,
            _ if builder.module.ids(id).any(|operand| self.components.contains_key(&operand)) => {
                for position in 0..builder.module.words(id).len() {
                    if builder.module.is_id(id, position) {
                        let combined = self.get_combined_operand(builder, builder.module.arg(id, position), id)?;
                        builder.module.set_arg(id, position, combined);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Duplicates an access chain, load, copy or extract for the image and for the sampler.
    fn split_derivation(&mut self, builder: &mut Builder, id: Id, source: ImageSamplerPair) {
        let (ty, module) = (builder.module.ty(id), &mut *builder.module);
        let (types, mut components) = (get_component_types(module, ty), ImageSamplerPair::default());
        for side in (0..2).filter(|&side| source[side].is_some()) {
            components[side] = module.duplicate(id);
            module.set_ty(components[side], types[side]);
            module.set_source_operand(components[side], source[side]);
            if self.non_uniform[id] {
                values::mark_non_uniform(module, components[side]);
            }
            builder.out.push(components[side]);
            self.removable.insert(components[side]);
        }
        self.components.insert(id, components);
        self.removable.insert(id);
        if module.op(ty) == Op::TypeSampledImage {
            self.rewrite_as_sampled_image(module, id, components);
        }
    }

    fn split_call(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let mut args = vec![Call::new(builder.module, id).callee()];
        for (arg, &splits) in
            Call::new(builder.module, id).arguments().to_vec().into_iter().zip(&self.signatures[&args[0]])
        {
            let Some(&components) = self.components.get(&arg).or(self.paired.get(&arg)).filter(|_| splits) else {
                args.push(self.get_combined_operand(builder, arg, id)?);
                continue;
            };
            // A variable or parameter has the type of its image by now.
            let is_texel_buffer = builder.module.image_type(get_innermost_type(builder.module, builder.module.ty(arg)));
            let count = if is_texel_buffer.is_some_and(|image| image.dim == Dim::Buffer) { 1 } else { 2 };
            args.extend(&components[..count]);
            if builder.module.is_decorated(arg, Decoration::NonUniform) {
                components.into_iter().for_each(|component| values::mark_non_uniform(builder.module, component));
            }
            self.removable.extend(self.paired.contains_key(&arg).then_some(arg));
        }
        builder.module.rewrite_ids(id, Op::FunctionCall, &args);
        Ok(())
    }

    /// Returns the replacement of the operand `value` for a `user` that cannot take an image and a sampler separately.
    fn get_combined_operand(&self, builder: &mut Builder, value: Id, user: Id) -> PassResult<Id> {
        let (module, ty) = (&*builder.module, builder.module.ty(value));
        match self.components.get(&value) {
            None => Ok(value),
            Some(components) if module.effect(user) == Effect::Debug => Ok(components[0]),
            Some(_) if module.op(ty) == Op::TypeSampledImage => Ok(value),
            Some(_) if module.is_pointer(ty) => Err(PassError::at(
                module,
                user,
                format!(
                    "needs a pointer to the combined descriptor {}; run --legalize-hlsl first",
                    format_resource(module, value)
                ),
            )),
            Some(&components) => build_combined(builder, components, ty, 0),
        }
    }
}

fn get_undefined_sampler(module: &mut Module) -> Id {
    let ty = module.intern(Op::TypeSampler, Id::NONE, &[]);
    module.undef(ty)
}

/// Builds an array of combined values from an array of images and an array of samplers.
fn build_combined(builder: &mut Builder, components: ImageSamplerPair, ty: Id, depth: usize) -> PassResult<Id> {
    if builder.module.op(ty) == Op::TypeSampledImage {
        let sampler = components[1].some().unwrap_or_else(|| get_undefined_sampler(builder.module));
        return Ok(builder.op(Op::SampledImage, ty, &[components[0], sampler]));
    }
    values::build_composite(builder, ty, depth, |builder, position, part| {
        let components = components
            .map(|component| component.some().map_or(component, |component| builder.extract(component, &[position])));
        build_combined(builder, components, part, depth + 1)
    })
}
