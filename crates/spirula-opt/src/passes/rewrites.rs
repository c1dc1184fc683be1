//! The registry rows of the portability rewrites and of legalization.

use super::arguments;
use super::flag::PassFlag;
use super::implementation::{Implementation, Properties, define_passes};
use crate::legalize::{self, calls, forward_references, image_types, interlocks, pointers};
use crate::rewrite::scalarize_descriptors::{self, AggregateKinds};
use crate::rewrite::{
    binding_conflicts, combine, flatten_descriptors, interpolants, r32f, split, variable_index, volatile,
};
use crate::utils::aborts;

const SEE_REWRITES: &str = "See [rewrites](rewrites.md)";

define_passes! {
    /// A portability rewrite, or a step of legalization.
    #[derive(Eq)]
    pub enum Rewrite;

    /// Makes what an HLSL front end emits legal for Vulkan.
    LegalizeHlsl => {
        run: Implementation::legalization("legalize-hlsl", |module, options, host| {
            legalize::legalize_hlsl(module, options, host)
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT | Properties::PRODUCES_LEGAL_OUTPUT),
        flags: [
            PassFlag::switch(
                "--legalize-hlsl",
                Self::LegalizeHlsl,
                "Make what an HLSL front end emits legal for Vulkan",
            )
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Makes the images at these sets and bindings combined image samplers.
    ConvertToSampledImage(bindings: Vec<(u32, u32)>) => {
        run: Implementation::rewrite("convert-to-sampled-image", |module, options, host| {
            combine::convert_to_sampled_images(module, options, host, bindings)
        }),
        flags: [
            PassFlag::with_value(
                "--convert-to-sampled-image",
                "SET:BINDING ...",
                "Make the images at these bindings combined image samplers",
                |text| Ok(Self::ConvertToSampledImage(arguments::parse_bindings(text)?).into()),
            )
            .with_cpp_factory("CreateConvertToSampledImagePass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Makes each combined image sampler an image and a sampler at the same binding.
    SplitCombinedImageSampler => {
        run: Implementation::rewrite("split-combined-image-sampler", |module, options, host| {
            split::split_combined_image_samplers(module, options, host)
        }),
        flags: [
            PassFlag::switch(
                "--split-combined-image-sampler",
                Self::SplitCombinedImageSampler,
                "Make each combined image sampler an image and a sampler",
            )
            .with_cpp_factory("CreateSplitCombinedImageSamplerPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Moves each sampler that shares a binding with an image to the next one, and later bindings as far as needed.
    ResolveBindingConflicts => {
        run: Implementation::rewrite("resolve-binding-conflicts", |module, _, host| {
            binding_conflicts::resolve_conflicts(module, host)
        }),
        flags: [
            PassFlag::switch(
                "--resolve-binding-conflicts",
                Self::ResolveBindingConflicts,
                "Move each sampler that shares an image's binding to the next one",
            )
            .with_cpp_factory("CreateResolveBindingConflictsPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Makes `R32f` storage images `R32ui`, and casts their texels.
    R32fImages => {
        run: Implementation::rewrite("rewrite-r32f-images", |module, options, host| {
            r32f::rewrite_r32f_images(module, options, host)
        }),
        flags: [
            PassFlag::switch(
                "--rewrite-r32f-images",
                Self::R32fImages,
                "Make r32f storage images r32ui, for devices without float atomics",
            )
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Gives each `InterpolateAt` instruction a pointer to the input that its operand came from.
    InterpolateFixup => {
        run: Implementation::rewrite("interpolate-fixup", |module, options, _| {
            interpolants::fix_up_interpolation(module, options)
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT),
        flags: [
            PassFlag::switch(
                "--interpolate-fixup",
                Self::InterpolateFixup,
                "Point InterpolateAt instructions at the input that their operand came from",
            )
            .with_cpp_factory("CreateInterpolateFixupPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Marks the built-ins that can change within an invocation as volatile.
    SpreadVolatileSemantics => {
        run: Implementation::rewrite("spread-volatile-semantics", |module, _, _| {
            volatile::spread_volatile_semantics(module)
        })
        .with_properties(Properties::KEEPS_CODE),
        flags: [
            PassFlag::switch(
                "--spread-volatile-semantics",
                Self::SpreadVolatileSemantics,
                "Make the built-ins that can change within an invocation volatile",
            )
            .with_cpp_factory("CreateSpreadVolatileSemanticsPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Gives each element of descriptor arrays, or each member of structs of resources, a binding of its own.
    DescriptorScalarReplacement {
        /// Split arrays.
        arrays: bool,
        /// Split structs.
        composites: bool,
    } => {
        run: Implementation::rewrite("descriptor-scalar-replacement", |module, options, host| {
            let kinds = AggregateKinds { arrays: *arrays, composites: *composites };
            scalarize_descriptors::scalarize_descriptors(module, options, host, kinds).map(drop)
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT | Properties::KEEPS_CODE),
        flags: [
            PassFlag::switch(
                "--descriptor-scalar-replacement",
                Self::DescriptorScalarReplacement { arrays: true, composites: true },
                "Give each element of arrays and structs of resources its own binding",
            )
            .with_cpp_factory("CreateDescriptorScalarReplacementPass")
            .with_difference(SEE_REWRITES),
            PassFlag::switch(
                "--descriptor-array-scalar-replacement",
                Self::DescriptorScalarReplacement { arrays: true, composites: false },
                "As --descriptor-scalar-replacement, for arrays only",
            )
            .with_cpp_factory("CreateDescriptorArrayScalarReplacementPass")
            .with_difference(SEE_REWRITES),
            PassFlag::switch(
                "--descriptor-composite-scalar-replacement",
                Self::DescriptorScalarReplacement { arrays: false, composites: true },
                "As --descriptor-scalar-replacement, for structs only",
            )
            .with_cpp_factory("CreateDescriptorCompositeScalarReplacementPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Replaces each variable index into a descriptor array by a switch over constant ones.
    ReplaceVariableDescriptorIndices => {
        run: Implementation::rewrite("replace-desc-array-access-using-var-index", |module, options, _| {
            variable_index::replace_variable_indices(module, options, &|_, _| true)
        }),
        flags: [
            PassFlag::switch(
                "--replace-desc-array-access-using-var-index",
                Self::ReplaceVariableDescriptorIndices,
                "Replace variable indices into descriptor arrays by switches",
            )
            .with_cpp_factory("CreateReplaceDescArrayAccessUsingVarIndexPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Gives each descriptor array of several dimensions a single one.
    FlattenDescriptorArrays => {
        run: Implementation::rewrite("legalize-multidim-array", |module, options, _| {
            flatten_descriptors::flatten_arrays(module, options).map(drop)
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT),
        flags: [
            PassFlag::switch(
                "--legalize-multidim-array",
                Self::FlattenDescriptorArrays,
                "Make descriptor arrays one-dimensional",
            )
            .with_cpp_factory("CreateLegalizeMultidimArrayPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Gives each derived pointer the storage class and type of its base.
    FixStorageClass => {
        run: Implementation::rewrite("fix-storage-class", |module, _, _| {
            pointers::fix_types(module)?;
            image_types::propagate_image_types(module);
            Ok(())
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT),
        flags: [
            PassFlag::switch(
                "--fix-storage-class",
                Self::FixStorageClass,
                "Give derived pointers the storage class and type of their base",
            )
            .with_cpp_factory("CreateFixStorageClassPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Passes a temporary variable wherever a call passes an access chain.
    FixCallArguments => {
        run: Implementation::rewrite("fix-func-call-param", |module, _, _| {
            calls::replace_chain_arguments(module);
            Ok(())
        })
        .with_properties(Properties::ACCEPTS_UNLEGALIZED_INPUT),
        flags: [
            PassFlag::switch(
                "--fix-func-call-param",
                Self::FixCallArguments,
                "Pass a variable wherever a call passes an access chain",
            )
            .with_cpp_factory("CreateFixFuncCallArgumentsPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Moves each discard that a continue construct may reach into a function of its own, so that the rest can be
    /// inlined.
    WrapAborts => {
        run: Implementation::rewrite("wrap-opkill", |module, _, _| {
            aborts::wrap_aborts(module);
            Ok(())
        }),
        flags: [
            PassFlag::switch(
                "--wrap-opkill",
                Self::WrapAborts,
                "Move discards that a continue construct reaches into a function",
            )
            .with_cpp_factory("CreateWrapOpKillPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Makes every path through a fragment shader begin and end its interlock exactly once.
    PlaceInterlocks => {
        run: Implementation::rewrite("invocation-interlock-placement", |module, _, _| {
            interlocks::place_interlocks(module);
            Ok(())
        }),
        flags: [
            PassFlag::switch(
                "--invocation-interlock-placement",
                Self::PlaceInterlocks,
                "Begin and end the fragment interlock exactly once on every path",
            )
            .with_cpp_factory("CreateInvocationInterlockPlacementPass")
            .with_difference(SEE_REWRITES),
        ],
    }

    /// Uses `OpExtInstWithForwardRefsKHR` for exactly those extended instructions that name a later result.
    FixExtInstOpcodes => {
        run: Implementation::rewrite("fix-opextinst-opcodes", |module, _, _| forward_references::fix_opcodes(module)),
        flags: [
            PassFlag::switch(
                "--fix-opextinst-opcodes",
                Self::FixExtInstOpcodes,
                "Mark exactly the extended instructions that name a later result",
            )
            .with_cpp_factory("CreateOpExtInstWithForwardReferenceFixupPass")
            .with_difference(SEE_REWRITES),
        ],
    }
}
