//! The registry rows of `--legalize-webgpu` and its rewrites.

use super::arguments;
use super::flag::PassFlag;
use super::implementation::{Implementation, define_passes};
use crate::StageInfo;
use crate::webgpu::images::StorageFormat;
use crate::webgpu::parameters::{DRAW_PARAMETER_BINDING, PUSH_CONSTANT_BINDING};
use crate::webgpu::{
    self, access_modes, bindings, buffer_layouts, comparisons, images, instructions, narrow_types, parameters,
    spec_constants, varyings,
};

const SEE_WEBGPU: &str = "Not in `spirv-opt`. See [WebGPU](webgpu.md)";

define_passes! {
    /// A rewrite for WebGPU.
    #[derive(Eq)]
    pub enum WebGpuRewrite;

    /// Applies every rewrite that WebGPU needs, and refuses what it cannot do.
    Legalize => {
        run: Implementation::rewrite("legalize-webgpu", |module, options, host| {
            webgpu::legalize_webgpu(module, options, host)
        }),
        flags: [
            PassFlag::switch(
                "--legalize-webgpu",
                Self::Legalize,
                "Apply every rewrite that WebGPU needs, and refuse what it cannot do",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Gives each image, sampler, buffer and array element its own binding.
    AssignBindings => {
        run: Implementation::rewrite("assign-webgpu-bindings", |module, options, host| {
            bindings::assign_bindings(module, options, host)
        }),
        flags: [
            PassFlag::switch(
                "--assign-webgpu-bindings",
                Self::AssignBindings,
                "Give each image, sampler, buffer and array element its own binding",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Duplicates images and samplers that are used with and without comparison.
    SeparateComparisons => {
        run: Implementation::edit("separate-depth-comparisons", |module, options, _| {
            comparisons::separate_comparisons(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--separate-depth-comparisons",
                Self::SeparateComparisons,
                "Duplicate images and samplers that are used with and without comparison",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Reads the push constants from a uniform buffer at this set and binding.
    PushConstantsToUniform(binding: (u32, u32)) => {
        run: Implementation::edit("push-constants-to-uniform", |module, options, host| {
            parameters::convert_push_constants(module, options, host, *binding)
        }),
        flags: [
            PassFlag::with_optional_value(
                "--push-constants-to-uniform",
                "SET:BINDING",
                "Read the push constants from a uniform buffer",
                |text| Ok(Self::PushConstantsToUniform(arguments::parse_binding_or(text, PUSH_CONSTANT_BINDING)?).into()),
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Reads `BaseVertex`, `BaseInstance`, `DrawIndex` and `ViewIndex` from a uniform buffer at this set and binding.
    DrawParametersToUniform(binding: (u32, u32)) => {
        run: Implementation::edit("draw-parameters-to-uniform", |module, options, host| {
            parameters::convert_draw_parameters(module, options, host, *binding)
        }),
        flags: [
            PassFlag::with_optional_value(
                "--draw-parameters-to-uniform",
                "SET:BINDING",
                "Read BaseVertex, BaseInstance, DrawIndex and ViewIndex from a uniform buffer",
                |text| Ok(Self::DrawParametersToUniform(arguments::parse_binding_or(text, DRAW_PARAMETER_BINDING)?).into()),
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Accesses buffers whose layout WGSL cannot express as arrays of words.
    FlattenBufferLayouts => {
        run: Implementation::edit("flatten-buffer-layouts", |module, options, _| {
            buffer_layouts::flatten_buffers(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--flatten-buffer-layouts",
                Self::FlattenBufferLayouts,
                "Access buffers whose layout WGSL cannot express as arrays of words",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Replaces 8-bit and 16-bit storage by 32-bit accesses.
    WidenStorageTypes => {
        run: Implementation::edit("widen-storage-types", |module, options, _| {
            narrow_types::widen_storage_types(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--widen-storage-types",
                Self::WidenStorageTypes,
                "Replace 8-bit and 16-bit storage by 32-bit accesses",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Makes write-only buffers readable, and narrows the access of storage images.
    LegalizeAccessModes => {
        run: Implementation::edit("legalize-access-modes", |module, _, _| {
            access_modes::legalize_access_modes(module)
        }),
        flags: [
            PassFlag::switch(
                "--legalize-access-modes",
                Self::LegalizeAccessModes,
                "Make write-only buffers readable, and narrow the access of storage images",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Fetches subpass inputs from textures.
    SubpassInputsToTextures => {
        run: Implementation::edit("subpass-inputs-to-textures", |module, _, host| {
            images::convert_subpass_inputs(module, host)
        }),
        flags: [
            PassFlag::switch(
                "--subpass-inputs-to-textures",
                Self::SubpassInputsToTextures,
                "Fetch subpass inputs from textures",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Makes cube storage images 2D arrays.
    StorageCubesToArrays => {
        run: Implementation::edit("storage-cubes-to-arrays", |module, _, host| {
            images::convert_storage_cubes(module, host)
        }),
        flags: [
            PassFlag::switch(
                "--storage-cubes-to-arrays",
                Self::StorageCubesToArrays,
                "Make cube storage images 2D arrays",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Gives these formats to the storage images that have none.
    SetStorageFormats(formats: Vec<StorageFormat>) => {
        run: Implementation::edit("storage-image-format", |module, options, host| {
            images::set_storage_formats(module, options, host, formats)
        }),
        flags: [
            PassFlag::with_value(
                "--storage-image-format",
                "[SET:BINDING:]FORMAT ...",
                "Give these formats to the storage images that have none",
                |text| Ok(Self::SetStorageFormats(arguments::parse_storage_formats(text)?).into()),
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Splits struct, array and matrix inputs and outputs into scalars and vectors.
    SplitVaryings => {
        run: Implementation::edit("split-varyings", |module, options, _| {
            varyings::split_varyings(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--split-varyings",
                Self::SplitVaryings,
                "Split struct, array and matrix inputs and outputs into scalars and vectors",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Decorates the integer outputs of vertex shaders `Flat`.
    FlatIntegerVaryings => {
        run: Implementation::edit("flat-integer-varyings", |module, _, _| {
            varyings::decorate_flat_integers(module)
        }),
        flags: [
            PassFlag::switch(
                "--flat-integer-varyings",
                Self::FlatIntegerVaryings,
                "Decorate the integer outputs of vertex shaders Flat",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Removes the `PointSize` output.
    DropPointSize => {
        run: Implementation::edit("drop-point-size", |module, options, host| {
            varyings::drop_point_size(module, options, host)
        }),
        flags: [
            PassFlag::switch(
                "--drop-point-size",
                Self::DropPointSize,
                "Remove the PointSize output",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Freezes specialization constants that size something, and computes the rest in code.
    LowerSpecConstants => {
        run: Implementation::edit(StageInfo::new("lower-spec-constants").with_user_values(), |module, _, host| {
            spec_constants::lower_spec_constants(module, host)
        }),
        flags: [
            PassFlag::switch(
                "--lower-spec-constants",
                Self::LowerSpecConstants,
                "Freeze specialization constants that size something, and compute the rest in code",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }

    /// Replaces instructions that WGSL lacks by equivalent ones.
    LowerInstructions => {
        run: Implementation::edit("lower-webgpu-instructions", |module, _, _| {
            instructions::lower_instructions(module)
        }),
        flags: [
            PassFlag::switch(
                "--lower-webgpu-instructions",
                Self::LowerInstructions,
                "Replace instructions that WGSL lacks by equivalent ones",
            )
            .with_difference(SEE_WEBGPU),
        ],
    }
}
