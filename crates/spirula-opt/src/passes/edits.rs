//! The registry rows of the passes in [`crate::edit`] and [`crate::stages`].

use spirula_grammar::{ExecutionModel, StorageClass};
use spirula_reflect::Packing;

use super::arguments;
use super::flag::{ONLY_IN_CPP, PassFlag};
use super::implementation::{Implementation, Properties, define_passes};
use crate::stages::{liveness, outputs, scalarize, shorten};
use crate::{LiveInputs, StageInfo, edit};

define_passes! {
    /// A pass that neither optimizes nor rewrites resources.
    pub enum Edit;

    /// Replaces the instructions of three AMD extensions by core and KHR ones.
    AmdExtensionsToKhr => {
        run: Implementation::edit("amd-ext-to-khr", |module, options, _| {
            edit::amd::replace_amd_extensions(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--amd-ext-to-khr",
                Self::AmdExtensionsToKhr,
                "Replace AMD's ballot, GCN and trinary instructions by core and KHR ones",
            )
            .with_cpp_factory("CreateAmdExtToKhrPass")
            .with_difference(
                "Raises the module to SPIR-V 1.3 if it needs subgroup operations; refused if the environment lacks \
                 that",
            ),
        ],
    }

    /// Numbers results by a hash of their definitions, so that similar modules compress well together.
    CanonicalizeIds => {
        run: Implementation::edit("canonicalize-ids", |module, options, _| {
            edit::ids::canonicalize_ids(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--canonicalize-ids",
                Self::CanonicalizeIds,
                "Number results by a hash of their definitions, so that similar modules compress well",
            )
            .with_cpp_factory("CreateCanonicalizeIdsPass")
            .with_difference("The numbers differ from those of `spirv-opt`"),
        ],
    }

    /// Computes `RelaxedPrecision` arithmetic in 16 bits.
    RelaxedToHalf => {
        run: Implementation::edit("convert-relaxed-to-half", |module, _, _| {
            edit::half::convert_relaxed_to_half(module)
        })
        .with_properties(Properties::CHANGES_RESULTS),
        flags: [
            PassFlag::switch(
                "--convert-relaxed-to-half",
                Self::RelaxedToHalf,
                "Compute RelaxedPrecision arithmetic in 16 bits, and remove that decoration",
            )
            .with_cpp_factory("CreateConvertRelaxedToHalfPass")
            .with_difference("Matrix arithmetic and image results stay in 32 bits"),
        ],
    }

    /// Shortens the input arrays and structs of vertex shaders to the elements in use.
    DeadInputComponents => {
        run: Implementation::edit("eliminate-dead-input-components", |module, _, _| {
            shorten::shorten_aggregates(module, StorageClass::Input, |stage| stage == ExecutionModel::Vertex)
        }),
        flags: [
            PassFlag::switch(
                "--eliminate-dead-input-components",
                Self::DeadInputComponents,
                "Drop the unused last elements of a vertex shader's input arrays",
            )
            .with_cpp_factory("CreateEliminateDeadInputComponentsSafePass"),
        ],
    }

    /// Reports what the stage reads, in [`Outcome::live_inputs`](crate::Outcome::live_inputs).
    AnalyzeLiveInputs => {
        run: Implementation::analysis("analyze-live-input", |module, outcome| {
            outcome.live_inputs = Some(liveness::analyze_live_inputs(module)?);
            Ok(())
        }),
        flags: [
            PassFlag::switch(
                "--analyze-live-input",
                Self::AnalyzeLiveInputs,
                "Print the input locations and built-ins that the stage reads",
            )
            .with_cpp_factory("CreateAnalyzeLiveInputPass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Removes the stores to the outputs that the next stage does not read.
    DeadOutputStores(live: LiveInputs) => {
        run: Implementation::edit("eliminate-dead-output-stores", |module, _, _| {
            outputs::eliminate_dead_stores(module, live.into())
        })
        .with_properties(Properties::CHANGES_RESULTS),
        flags: [
            PassFlag::with_value(
                "--eliminate-dead-output-stores",
                "LIVE ...",
                "Remove the stores to all outputs but those that --analyze-live-input lists for the next stage",
                |text| Ok(Self::DeadOutputStores(arguments::parse_live_inputs(text)?).into()),
            )
            .with_cpp_factory("CreateEliminateDeadOutputStoresPass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Shortens the input arrays and structs of any stage. The stage before it must be shortened to match.
    DeadInputComponentsInAllStages => {
        run: Implementation::edit("eliminate-dead-input-components-all-stages", |module, _, _| {
            shorten::shorten_aggregates(module, StorageClass::Input, |_| true)
        }),
        flags: [
            PassFlag::switch(
                "--eliminate-dead-input-components-all-stages",
                Self::DeadInputComponentsInAllStages,
                "Drop the unused last elements of input arrays and structs; the previous stage must match",
            )
            .with_cpp_factory("CreateEliminateDeadInputComponentsPass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Shortens output arrays and structs. The stage after it must be shortened to match.
    DeadOutputComponents => {
        run: Implementation::edit("eliminate-dead-output-components", |module, _, _| {
            shorten::shorten_aggregates(module, StorageClass::Output, |_| true)
        }),
        flags: [
            PassFlag::switch(
                "--eliminate-dead-output-components",
                Self::DeadOutputComponents,
                "Drop the unused last elements of output arrays and structs; the next stage must match",
            )
            .with_cpp_factory("CreateEliminateDeadOutputComponentsPass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Removes the outputs with a location that no instruction accesses, unless the interface is preserved.
    UnusedOutputs => {
        run: Implementation::edit("remove-unused-outputs", |module, options, _| {
            if options.preserve_interface { Ok(()) } else { outputs::remove_unused_outputs(module, &Default::default()) }
        }),
        flags: [
            PassFlag::switch(
                "--remove-unused-outputs",
                Self::UnusedOutputs,
                "Remove the outputs that no instruction accesses; the next stage must not declare them",
            )
            .with_difference("In SPIRV-Tools, the `remove_outputs` parameter of `CreateAggressiveDCEPass`"),
        ],
    }

    /// Splits interface arrays and matrices into scalars and vectors at the same locations.
    ScalarizeInterface => {
        run: Implementation::edit("interface-variable-scalar-replacement", |module, _, _| {
            scalarize::scalarize_interface(module)
        }),
        flags: [
            PassFlag::switch(
                "--interface-variable-scalar-replacement",
                Self::ScalarizeInterface,
                "Split the input and output arrays and matrices that have only constant indices",
            )
            .with_cpp_factory("CreateInterfaceVariableScalarReplacementPass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Makes the pointers into buffers and push constants untyped.
    ConvertToUntyped => {
        run: Implementation::edit("convert-to-untyped", |module, _, _| {
            edit::untyped::convert_to_untyped(module)
        }),
        flags: [
            PassFlag::switch(
                "--convert-to-untyped",
                Self::ConvertToUntyped,
                "Make the pointers into buffers and push constants untyped",
            )
            .with_cpp_factory("CreateConvertToUntypedPass")
            .with_difference("Physical pointers stay typed, as does a storage class that cooperative matrices use"),
        ],
    }

    /// Replaces each `OpUnreachable` in a loop by a branch out of the loop.
    ReplaceUnreachableInLoops => {
        run: Implementation::edit("workaround-1209", |module, _, _| {
            edit::unreachable_in_loops::replace_unreachable_in_loops(module)
        }),
        flags: [
            PassFlag::switch(
                "--workaround-1209",
                Self::ReplaceUnreachableInLoops,
                "Replace OpUnreachable in loops, which some drivers miscompile, by a break",
            )
            .with_cpp_factory("CreateWorkaround1209Pass"),
        ],
    }

    /// Removes unused struct members.
    DeadMembers => {
        run: Implementation::edit("eliminate-dead-members", |module, _, _| {
            edit::members::eliminate_dead_members(module)
        }),
        flags: [
            PassFlag::switch("--eliminate-dead-members", Self::DeadMembers, "Remove unused struct members")
                .with_cpp_factory("CreateEliminateDeadMembersPass"),
        ],
    }

    /// Replaces decoration groups by plain decorations.
    FlattenDecorations => {
        run: Implementation::basic("flatten-decorations", |module, _, _| {
            module.flatten_decoration_groups();
            module.resolve_all_aliases();
            Ok(())
        }),
        flags: [
            PassFlag::switch(
                "--flatten-decorations",
                Self::FlattenDecorations,
                "Replace decoration groups by plain decorations",
            )
            .with_cpp_factory("CreateFlattenDecorationPass"),
        ],
    }

    /// Clamps every index.
    RobustAccess => {
        run: Implementation::edit("graphics-robust-access", |module, _, _| edit::robust::clamp_indices(module)),
        flags: [
            PassFlag::switch("--graphics-robust-access", Self::RobustAccess, "Clamp every index into its range")
                .with_cpp_factory("CreateGraphicsRobustAccessPass")
                .with_difference(
                    "Also clamps dynamic vector indices. Refused for kernels, for physical, variable or untyped \
                     pointers, and where a runtime array of descriptors is indexed",
                ),
        ],
    }

    /// Adds the `MaximallyReconvergesKHR` mode to every entry point, or removes it.
    MaximalReconvergence(is_enabled: bool) => {
        run: Implementation::edit("modify-maximal-reconvergence", |module, _, _| {
            edit::reconvergence::set_reconvergence(module, *is_enabled)
        }),
        flags: [
            PassFlag::with_value(
                "--modify-maximal-reconvergence",
                "add|remove",
                "Add the MaximallyReconvergesKHR mode to every entry point, or remove it",
                |text| Ok(Self::MaximalReconvergence(arguments::parse_add_or_remove(text)?).into()),
            )
            .with_cpp_factory("CreateModifyMaximalReconvergencePass")
            .with_difference(
                "Adding is refused where the result would be invalid: kernels, undeclared joins, ray tracing calls",
            ),
        ],
    }

    /// Marks 32-bit float operations `RelaxedPrecision`.
    RelaxFloats => {
        run: Implementation::edit("relax-float-ops", |module, _, _| edit::half::relax_float_operations(module)),
        flags: [
            PassFlag::switch("--relax-float-ops", Self::RelaxFloats, "Mark 32-bit float operations RelaxedPrecision")
                .with_cpp_factory("CreateRelaxFloatOpsPass"),
        ],
    }

    /// Removes the `DontInline` hint from functions.
    RemoveDontInline => {
        run: Implementation::edit("remove-dont-inline", |module, _, _| edit::dont_inline::remove_dont_inline(module)),
        flags: [
            PassFlag::switch(
                "--remove-dont-inline",
                Self::RemoveDontInline,
                "Remove the DontInline hint from functions",
            )
            .with_cpp_factory("CreateRemoveDontInlinePass"),
        ],
    }

    /// Removes repeated capabilities, extensions, imports, types, constants and decorations.
    RemoveDuplicates => {
        run: Implementation::edit("remove-duplicates", |module, _, _| edit::duplicates::remove_duplicates(module)),
        flags: [
            PassFlag::switch(
                "--remove-duplicates",
                Self::RemoveDuplicates,
                "Remove repeated capabilities, extensions, types, constants and decorations",
            )
            .with_cpp_factory("CreateRemoveDuplicatesPass"),
        ],
    }

    /// Removes unused variables from the interface of each entry point.
    UnusedInterfaceVariables => {
        run: Implementation::edit("remove-unused-interface-variables", |module, _, _| {
            edit::interfaces::remove_unused_variables(module)
        }),
        flags: [
            PassFlag::switch(
                "--remove-unused-interface-variables",
                Self::UnusedInterfaceVariables,
                "Remove unused variables from the interface of each entry point",
            )
            .with_cpp_factory("CreateRemoveUnusedInterfaceVariablesPass"),
        ],
    }

    /// Replaces the instructions that the module's stage does not have.
    ReplaceInvalidOpcodes => {
        run: Implementation::edit("replace-invalid-opcode", |module, _, _| {
            edit::invalid_opcodes::replace_invalid_opcodes(module)
        }),
        flags: [
            PassFlag::switch(
                "--replace-invalid-opcode",
                Self::ReplaceInvalidOpcodes,
                "Replace derivatives and barriers in a stage that has none",
            )
            .with_cpp_factory("CreateReplaceInvalidOpcodePass")
            .with_difference("Its input is invalid, so it needs `--skip-validation`"),
        ],
    }

    /// Removes non-semantic instructions and HLSL reflection decorations.
    StripNonSemantic => {
        run: Implementation::edit("strip-nonsemantic", |module, _, _| edit::strip::strip_non_semantic(module)),
        flags: [
            PassFlag::switch(
                "--strip-nonsemantic",
                Self::StripNonSemantic,
                "Remove non-semantic instructions and HLSL reflection decorations",
            )
            .with_cpp_factory("CreateStripNonSemanticInfoPass"),
            PassFlag::switch("--strip-reflect", Self::StripNonSemantic, "The same as --strip-nonsemantic")
                .with_cpp_factory("CreateStripReflectInfoPass"),
        ],
    }

    /// Lays out the members of the struct with this name again.
    PackStruct(name: String, packing: Packing) => {
        run: Implementation::edit(StageInfo::new("struct-packing").with_user_values(), |module, _, _| {
            edit::packing::pack_struct(module, name, *packing)
        })
        .with_properties(Properties::CHANGES_RESULTS),
        flags: [
            PassFlag::with_value(
                "--struct-packing",
                "NAME:RULE",
                "Lay out the struct NAME by a rule such as std140, std430, hlslCbuffer or scalar",
                |text| arguments::parse_packing(text).map(|(name, packing)| Self::PackStruct(name, packing).into()),
            )
            .with_cpp_factory("CreateStructPackingPass")
            .with_difference(
                "Keeps existing strides. Refused if no struct has the name, or if the result breaks the layout rules \
                 in force",
            ),
        ],
    }

    /// Moves every binding of one descriptor set to another.
    SwitchDescriptorSet {
        /// The old set.
        from: u32,
        /// The new set.
        to: u32,
    } => {
        run: Implementation::edit("switch-descriptorset", |module, _, host| {
            edit::descriptor_sets::switch_set(module, host, *from, *to)
        }),
        flags: [
            PassFlag::with_value(
                "--switch-descriptorset",
                "FROM:TO",
                "Move every binding of one descriptor set to another",
                |text| arguments::parse_set_pair(text).map(|(from, to)| Self::SwitchDescriptorSet { from, to }.into()),
            )
            .with_cpp_factory("CreateSwitchDescriptorSetPass")
            .with_difference("Appears in the host report"),
        ],
    }

    /// Removes capabilities and extensions that nothing needs.
    TrimCapabilities => {
        run: Implementation::edit("trim-capabilities", |module, _, _| edit::capabilities::trim_capabilities(module)),
        flags: [
            PassFlag::switch(
                "--trim-capabilities",
                Self::TrimCapabilities,
                "Remove capabilities and extensions that nothing needs",
            )
            .with_cpp_factory("CreateTrimCapabilitiesPass")
            .with_difference(
                "Leaves the capabilities whose every use it cannot see. Keeps `RayTraversalPrimitiveCullingKHR` if \
                 ray flags may need it. Without buffer addresses, the addressing model becomes `Logical`",
            ),
        ],
    }

    /// Changes the GLSL450 memory model to the Vulkan one.
    UpgradeMemoryModel => {
        run: Implementation::edit("upgrade-memory-model", |module, options, _| {
            edit::memory_model::upgrade_memory_model(module, options)
        }),
        flags: [
            PassFlag::switch(
                "--upgrade-memory-model",
                Self::UpgradeMemoryModel,
                "Change the GLSL450 memory model to the Vulkan one",
            )
            .with_cpp_factory("CreateUpgradeMemoryModelPass")
            .with_difference("Raises the module to SPIR-V 1.3; refused if the environment lacks that"),
        ],
    }
}
