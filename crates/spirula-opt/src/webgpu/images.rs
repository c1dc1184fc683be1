//! The rewrites of image types that WGSL lacks: subpass inputs, storage cubes and storage images without a format.
//!
//! Each is linear in the module.

use spirula_grammar::{
    BuiltIn, Capability, Decoration, Dim, ExecutionModel, ImageFormat, ImageOperands, Op, StorageClass,
};
use spirula_ir::image::ImageType;
use spirula_ir::origin::Origins;
use spirula_ir::{Id, Module};
use spirula_reflect::{BindingChange, Descriptor, HostReport, HostRequirement, get_binding};

use super::components::{build_vector, extract_components};
use super::variables::{self, get_built_in, list_variables};
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::utils::types::{self, get_innermost_type};
use crate::utils::{declarations, traversal};

/// The format of the formatless storage images at one set and binding, or of all that no other entry names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StorageFormat {
    /// The set and binding, or `None` for the default.
    pub binding: Option<(u32, u32)>,
    /// The texel format.
    pub format: ImageFormat,
}

/// Returns the image type of an image, of an array of images, or of a pointer to either.
fn get_image_type(module: &Module, value: Id) -> Option<ImageType> {
    module.image_type(get_innermost_type(module, module.ty(value)))
}

fn encode_image_type(image: ImageType) -> Vec<u32> {
    let ImageType { sampled_type, dim, depth, arrayed, multisampled, sampled, format, access } = image;
    let words = [sampled_type.0, dim.0, depth, arrayed.into(), multisampled.into(), sampled, format.0];
    words.into_iter().chain(access).collect()
}

/// Replaces each image type for which `convert` returns another, and merges the types that become equal.
pub fn convert_image_types(module: &mut Module, convert: impl Fn(ImageType) -> Option<ImageType>) {
    for ty in module.globals.clone() {
        if let Some(image) = module.image_type(ty).filter(|_| module.op(ty) == Op::TypeImage).and_then(&convert) {
            module.set_words(ty, &encode_image_type(image));
        }
    }
    types::merge_image_types(module, |module, ty| module.op(ty) == Op::TypeImage);
    declarations::finalize_globals(module);
}

/// Returns the `FragCoord` input, which is declared if necessary and added to every fragment entry point.
fn get_or_declare_frag_coord(module: &mut Module) -> Id {
    let existing = list_variables(module, |id| get_built_in(module, id) == Some(BuiltIn::FragCoord));
    let variable = existing.first().copied().unwrap_or_else(|| {
        let float = module.type_float(32);
        let ty = module.type_vector(float, 4);
        let variable = variables::add_variable(module, StorageClass::Input, ty);
        module.decorate(variable, Decoration::BuiltIn, &[BuiltIn::FragCoord.0]);
        variable
    });
    // An entry point may list a built-in only once, so all share one variable.
    existing.iter().skip(1).for_each(|&other| module.replace_with_alias(other, variable));
    module.resolve_all_aliases();
    let entries = module.entries().filter(|entry| entry.model == ExecutionModel::Fragment);
    for (entry, interface) in
        entries.map(|entry| (entry.inst, [entry.interface, &[variable]].concat())).collect::<Vec<_>>()
    {
        module.set_interface(entry, &interface);
    }
    variables::remove_interface_duplicates(module);
    variable
}

pub fn convert_subpass_inputs(module: &mut Module, host: &mut HostReport) -> PassResult {
    let get_subpass_type =
        |module: &Module, id| get_image_type(module, id).filter(|image| image.dim == Dim::SubpassData);
    let inputs = list_variables(module, |id| get_subpass_type(module, id).is_some());
    if inputs.is_empty() {
        return Ok(());
    }
    let frag_coord = get_or_declare_frag_coord(module);
    variables::visit_module(module, |builder, id| {
        let Some(read) = builder.module.image_inst(id) else { return Ok(()) };
        let (image, offset, sample) = (read.image(), read.coordinate(), read.sample());
        if get_subpass_type(builder.module, image).is_some() {
            let (int, position) = (builder.module.type_int(32, true), builder.load(frag_coord));
            let components = [0, 1].map(|index| builder.extract(position, &[index]));
            let (position, ty) = (build_vector(builder, &components), builder.module.type_vector(int, 2));
            let pixel = builder.op(Op::ConvertFToS, ty, &[position]);
            let coordinate = builder.op(Op::IAdd, ty, &[pixel, offset]);
            let (mask, operand) = match sample {
                Some(sample) => (ImageOperands::Sample, sample),
                None => (ImageOperands::Lod, builder.module.constant(int, 0)),
            };
            let words = [image.0, coordinate.0, mask.0, operand.0];
            builder.module.rewrite(id, Op::ImageFetch, builder.module.ty(id), &words);
        }
        Ok(())
    })?;
    let before: Vec<_> = inputs.iter().map(|&id| Descriptor::of(module, id)).collect();
    for &input in &inputs {
        [Decoration::InputAttachmentIndex, Decoration::NonWritable]
            .into_iter()
            .for_each(|kind| module.undecorate(input, kind));
    }
    convert_image_types(module, |image| {
        (image.dim == Dim::SubpassData).then_some(ImageType { dim: Dim::_2D, sampled: 1, ..image })
    });
    host.record(
        inputs.into_iter().zip(before).filter_map(|(id, before)| BindingChange::from_variable(module, before, id)),
    );
    Ok(())
}

pub fn convert_storage_cubes(module: &mut Module, host: &mut HostReport) -> PassResult {
    const FACE_COUNT: u64 = 6;
    let is_storage_cube = |image: &ImageType| (image.dim, image.sampled) == (Dim::Cube, 2);
    let cubes = list_variables(module, |id| get_image_type(module, id).is_some_and(|image| is_storage_cube(&image)));
    if cubes.is_empty() {
        return Ok(());
    }
    for descriptor in cubes.into_iter().filter_map(|id| Descriptor::of(module, id)) {
        let (set, binding) = host.find_input_binding(descriptor);
        host.require(HostRequirement::ArrayView { set, binding });
    }
    // Texel coordinates already count faces as layers, so only the size changes.
    variables::visit_module(module, |builder, id| {
        let Some(query) = builder.module.image_inst(id).filter(|_| builder.module.op(id) == Op::ImageQuerySize) else {
            return Ok(());
        };
        let image = query.image();
        let Some(cube) = get_image_type(builder.module, image).filter(is_storage_cube) else { return Ok(()) };
        let int = builder.module.scalar_type(builder.module.ty(id));
        let size_type = builder.module.type_vector(int, 3);
        let size = builder.op(Op::ImageQuerySize, size_type, &[image]);
        let mut components = extract_components(builder, size);
        if let Some(layer_count) = components.pop().filter(|_| cube.arrayed) {
            let divisor = builder.module.constant(int, FACE_COUNT);
            let op = if builder.module.is_signed(int) { Op::SDiv } else { Op::UDiv };
            components.push(builder.op(op, int, &[layer_count, divisor]));
        }
        builder.module.rewrite_ids(id, Op::CompositeConstruct, &components);
        Ok(())
    })?;
    convert_image_types(module, |image| {
        is_storage_cube(&image).then_some(ImageType { dim: Dim::_2D, arrayed: true, ..image })
    });
    Ok(())
}

pub fn set_storage_formats(
    module: &mut Module,
    options: &Options,
    host: &mut HostReport,
    formats: &[StorageFormat],
) -> PassResult {
    let is_formatless =
        |image: ImageType| (image.sampled, image.format) == (2, ImageFormat::Unknown) && image.dim != Dim::SubpassData;
    let images = list_variables(module, |id| get_image_type(module, id).is_some_and(is_formatless));
    variables::inline_users(module, options, &images)?;
    for &variable in &images {
        let find_format = |binding| formats.iter().rfind(|entry| entry.binding == binding);
        let entry = find_format(get_binding(module, variable)).or_else(|| find_format(None));
        let (Some(&StorageFormat { format, .. }), Some(image), Some(before)) =
            (entry, get_image_type(module, variable), Descriptor::of(module, variable))
        else {
            continue;
        };
        if format.to_string().ends_with('i') != (module.op(image.sampled_type) == Op::TypeInt) {
            let resource = format_resource(module, variable);
            let message = format!("declares {resource}, whose sampled type does not match the format {format}");
            return Err(PassError::at(module, variable, message));
        }
        let image_type = module.intern(Op::TypeImage, Id::NONE, &encode_image_type(ImageType { format, ..image }));
        let ty = types::replace_innermost_type(module, module.ty(variable), image_type);
        module.set_ty(variable, ty);
        let capabilities: &[Capability] = format.info().map_or(&[], |info| info.capabilities());
        capabilities.iter().take(1).for_each(|&capability| module.add_capability(capability));
        let (set, binding) = host.find_input_binding(before);
        host.require(HostRequirement::StorageFormat { set, binding, format: format.to_string() });
        host.record(BindingChange::from_variable(module, Some(before), variable));
    }
    let is_derived = Origins::new(module).compute_forward_slice(images);
    for id in traversal::iter_instructions(module).filter(|&id| is_derived[id]).collect::<Vec<Id>>() {
        if let Some(ty) = types::infer_result_type(module, id) {
            module.set_ty(id, ty);
        }
    }
    declarations::finalize_globals(module);
    Ok(())
}
