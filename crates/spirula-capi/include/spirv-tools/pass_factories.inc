// Generated from the pass registry by `BLESS=1 cargo test -p spirula --test cpp_factories`.

// Propagate constants, and fold the branches that depend on them.
SPIRULA_PASS(CreateCCPPass, "--ccp")

// Remove unreachable and redundant control flow.
SPIRULA_PASS(CreateCFGCleanupPass, "--cfg-cleanup")

// Move loads of read-only memory into the one block that uses them.
SPIRULA_PASS(CreateCodeSinkingPass, "--code-sink")

// Join access chains that start from one another.
SPIRULA_PASS(CreateCombineAccessChainsPass, "--combine-access-chains")

// Replace constant-index accesses to locals by operations on values.
SPIRULA_PASS(CreateLocalAccessChainConvertPass, "--convert-local-access-chains")

// Read a local copy of an array from where it was copied.
SPIRULA_PASS(CreateCopyPropagateArraysPass, "--copy-propagate-arrays")

// Fold constant branches, and remove unreachable code.
SPIRULA_PASS(CreateDeadBranchElimPass, "--eliminate-dead-branches")

// Remove everything that does not contribute to the output.
SPIRULA_PASS(CreateAggressiveDCEPass, "--eliminate-dead-code-aggressive")

// Remove unused constants and types.
SPIRULA_PASS(CreateEliminateDeadConstantPass, "--eliminate-dead-const")

// Remove functions that no entry point or export reaches.
SPIRULA_PASS(CreateEliminateDeadFunctionsPass, "--eliminate-dead-functions")

// Remove insertions, and other code, whose results are unused.
SPIRULA_PASS(CreateDeadInsertElimPass, "--eliminate-dead-inserts")

// Remove unused global variables that no entry point lists.
SPIRULA_PASS(CreateDeadVariableEliminationPass, "--eliminate-dead-variables")

// The same as --simplify-instructions.
SPIRULA_PASS(CreateInsertExtractElimPass, "--eliminate-insert-extract")

// The same as --ssa-rewrite.
SPIRULA_PASS(CreateLocalMultiStoreElimPass, "--eliminate-local-multi-store")

// The same as --ssa-rewrite.
SPIRULA_PASS(CreateLocalSingleBlockLoadStoreElimPass, "--eliminate-local-single-block")

// The same as --ssa-rewrite.
SPIRULA_PASS(CreateLocalSingleStoreElimPass, "--eliminate-local-single-store")

// Turn small selections into OpSelect.
SPIRULA_PASS(CreateIfConversionPass, "--if-conversion")

// Inline every call that can be.
SPIRULA_PASS(CreateInlineExhaustivePass, "--inline-entry-points-exhaustive")

// Inline the functions that take or return images or samplers.
SPIRULA_PASS(CreateInlineOpaquePass, "--inline-entry-points-opaque")

// Reuse equal values that are already computed.
SPIRULA_PASS(CreateLocalRedundancyEliminationPass, "--local-redundancy-elimination")

// Move computations out of the loops in which they do not change.
SPIRULA_PASS(CreateLoopInvariantCodeMotionPass, "--loop-invariant-code-motion")

// Move branches out of the loops in which their conditions do not change.
SPIRULA_PASS(CreateLoopUnswitchPass, "--loop-unswitch")

// Merge each block with its only predecessor.
SPIRULA_PASS(CreateBlockMergePass, "--merge-blocks")

// Give every function a single return.
SPIRULA_PASS(CreateMergeReturnPass, "--merge-return")

// Make private variables local to the entry points that use them.
SPIRULA_PASS(CreatePrivateToLocalPass, "--private-to-local")

// Compute equal values once.
SPIRULA_PASS(CreateRedundancyEliminationPass, "--redundancy-elimination")

// Fold constants and apply algebraic rules.
SPIRULA_PASS(CreateSimplificationPass, "--simplify-instructions")

// Replace local variables by SSA values.
SPIRULA_PASS(CreateSSARewritePass, "--ssa-rewrite")

// Turn multiplications and divisions by powers of two into shifts.
SPIRULA_PASS(CreateStrengthReductionPass, "--strength-reduction")

// Remove duplicate constants.
SPIRULA_PASS(CreateUnifyConstantPass, "--unify-const")

// Remove the computation of vector components, and other code, that is unused.
SPIRULA_PASS(CreateVectorDCEPass, "--vector-dce")

// Make each combined image sampler an image and a sampler.
SPIRULA_PASS(CreateSplitCombinedImageSamplerPass, "--split-combined-image-sampler")

// Move each sampler that shares an image's binding to the next one.
SPIRULA_PASS(CreateResolveBindingConflictsPass, "--resolve-binding-conflicts")

// Point InterpolateAt instructions at the input that their operand came from.
SPIRULA_PASS(CreateInterpolateFixupPass, "--interpolate-fixup")

// Make the built-ins that can change within an invocation volatile.
SPIRULA_PASS(CreateSpreadVolatileSemanticsPass, "--spread-volatile-semantics")

// Give each element of arrays and structs of resources its own binding.
SPIRULA_PASS(CreateDescriptorScalarReplacementPass, "--descriptor-scalar-replacement")

// As --descriptor-scalar-replacement, for arrays only.
SPIRULA_PASS(CreateDescriptorArrayScalarReplacementPass, "--descriptor-array-scalar-replacement")

// As --descriptor-scalar-replacement, for structs only.
SPIRULA_PASS(CreateDescriptorCompositeScalarReplacementPass, "--descriptor-composite-scalar-replacement")

// Replace variable indices into descriptor arrays by switches.
SPIRULA_PASS(CreateReplaceDescArrayAccessUsingVarIndexPass, "--replace-desc-array-access-using-var-index")

// Make descriptor arrays one-dimensional.
SPIRULA_PASS(CreateLegalizeMultidimArrayPass, "--legalize-multidim-array")

// Give derived pointers the storage class and type of their base.
SPIRULA_PASS(CreateFixStorageClassPass, "--fix-storage-class")

// Pass a variable wherever a call passes an access chain.
SPIRULA_PASS(CreateFixFuncCallArgumentsPass, "--fix-func-call-param")

// Move discards that a continue construct reaches into a function.
SPIRULA_PASS(CreateWrapOpKillPass, "--wrap-opkill")

// Begin and end the fragment interlock exactly once on every path.
SPIRULA_PASS(CreateInvocationInterlockPlacementPass, "--invocation-interlock-placement")

// Mark exactly the extended instructions that name a later result.
SPIRULA_PASS(CreateOpExtInstWithForwardReferenceFixupPass, "--fix-opextinst-opcodes")

// Replace AMD's ballot, GCN and trinary instructions by core and KHR ones.
SPIRULA_PASS(CreateAmdExtToKhrPass, "--amd-ext-to-khr")

// Number results by a hash of their definitions, so that similar modules compress well.
SPIRULA_PASS(CreateCanonicalizeIdsPass, "--canonicalize-ids")

// Compute RelaxedPrecision arithmetic in 16 bits, and remove that decoration.
SPIRULA_PASS(CreateConvertRelaxedToHalfPass, "--convert-relaxed-to-half")

// Drop the unused last elements of a vertex shader's input arrays.
SPIRULA_PASS(CreateEliminateDeadInputComponentsSafePass, "--eliminate-dead-input-components")

// Drop the unused last elements of input arrays and structs; the previous stage must match.
SPIRULA_PASS(CreateEliminateDeadInputComponentsPass, "--eliminate-dead-input-components-all-stages")

// Drop the unused last elements of output arrays and structs; the next stage must match.
SPIRULA_PASS(CreateEliminateDeadOutputComponentsPass, "--eliminate-dead-output-components")

// Split the input and output arrays and matrices that have only constant indices.
SPIRULA_PASS(CreateInterfaceVariableScalarReplacementPass, "--interface-variable-scalar-replacement")

// Make the pointers into buffers and push constants untyped.
SPIRULA_PASS(CreateConvertToUntypedPass, "--convert-to-untyped")

// Replace OpUnreachable in loops, which some drivers miscompile, by a break.
SPIRULA_PASS(CreateWorkaround1209Pass, "--workaround-1209")

// Remove unused struct members.
SPIRULA_PASS(CreateEliminateDeadMembersPass, "--eliminate-dead-members")

// Replace decoration groups by plain decorations.
SPIRULA_PASS(CreateFlattenDecorationPass, "--flatten-decorations")

// Clamp every index into its range.
SPIRULA_PASS(CreateGraphicsRobustAccessPass, "--graphics-robust-access")

// Mark 32-bit float operations RelaxedPrecision.
SPIRULA_PASS(CreateRelaxFloatOpsPass, "--relax-float-ops")

// Remove the DontInline hint from functions.
SPIRULA_PASS(CreateRemoveDontInlinePass, "--remove-dont-inline")

// Remove repeated capabilities, extensions, types, constants and decorations.
SPIRULA_PASS(CreateRemoveDuplicatesPass, "--remove-duplicates")

// Remove unused variables from the interface of each entry point.
SPIRULA_PASS(CreateRemoveUnusedInterfaceVariablesPass, "--remove-unused-interface-variables")

// Replace derivatives and barriers in a stage that has none.
SPIRULA_PASS(CreateReplaceInvalidOpcodePass, "--replace-invalid-opcode")

// Remove non-semantic instructions and HLSL reflection decorations.
SPIRULA_PASS(CreateStripNonSemanticInfoPass, "--strip-nonsemantic")

// The same as --strip-nonsemantic.
SPIRULA_PASS(CreateStripReflectInfoPass, "--strip-reflect")

// Remove capabilities and extensions that nothing needs.
SPIRULA_PASS(CreateTrimCapabilitiesPass, "--trim-capabilities")

// Change the GLSL450 memory model to the Vulkan one.
SPIRULA_PASS(CreateUpgradeMemoryModelPass, "--upgrade-memory-model")

// Remove names, source text, lines and debug information.
SPIRULA_PASS(CreateStripDebugInfoPass, "--strip-debug")

// Number the results from 1 without gaps.
SPIRULA_PASS(CreateCompactIdsPass, "--compact-ids")

// Fix specialization constants at their default values: all, or those with the given ids.
SPIRULA_PASS(CreateFreezeSpecConstantValuePass, "--freeze-spec-const")

// Run the first or last iterations of a loop apart, where that decides a branch.
SPIRULA_PASS(CreateLoopPeelingPass, "--loop-peeling")

// Fold specialization operations on fixed constants.
SPIRULA_PASS(CreateFoldSpecConstantOpAndCompositePass, "--fold-spec-const-op-composite")
