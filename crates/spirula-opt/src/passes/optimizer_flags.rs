//! The flags that select steps of the optimizer.

use std::num::NonZeroU32;

use super::Pass;
use super::arguments::parse_number;
use super::flag::PassFlag;
use crate::{Steps, Tuning};

pub fn list_step_flags() -> Vec<PassFlag> {
    vec![
        PassFlag::switch("-O", Steps::PERFORMANCE, "Optimize for performance")
            .with_difference("Floats keep their bits; see [the optimizer](optimizer.md)"),
        PassFlag::switch("-Os", Steps::SIZE, "Optimize for size")
            .with_difference("Inlines and unrolls only where that shrinks the module, and keeps unused block members"),
        PassFlag::switch(
            "--ccp",
            Steps::FOLD | Steps::BRANCHES,
            "Propagate constants, and fold the branches that depend on them",
        )
        .with_cpp_factory("CreateCCPPass"),
        PassFlag::switch("--cfg-cleanup", Steps::CONTROL_FLOW, "Remove unreachable and redundant control flow")
            .with_cpp_factory("CreateCFGCleanupPass")
            .with_difference("Also merges blocks"),
        PassFlag::switch(
            "--code-sink",
            Steps::SINK,
            "Move loads of read-only memory into the one block that uses them",
        )
        .with_cpp_factory("CreateCodeSinkingPass"),
        PassFlag::switch("--combine-access-chains", Steps::CHAINS, "Join access chains that start from one another")
            .with_cpp_factory("CreateCombineAccessChainsPass"),
        PassFlag::switch(
            "--convert-local-access-chains",
            Steps::PROMOTE,
            "Replace constant-index accesses to locals by operations on values",
        )
        .with_cpp_factory("CreateLocalAccessChainConvertPass")
        .with_difference("Promotes the variables as well"),
        PassFlag::switch(
            "--copy-propagate-arrays",
            Steps::FORWARD,
            "Read a local copy of an array from where it was copied",
        )
        .with_cpp_factory("CreateCopyPropagateArraysPass")
        .with_difference("Also forwards loads and drops overwritten stores"),
        PassFlag::switch(
            "--eliminate-dead-branches",
            Steps::BRANCHES,
            "Fold constant branches, and remove unreachable code",
        )
        .with_cpp_factory("CreateDeadBranchElimPass"),
        PassFlag::switch(
            "--eliminate-dead-code-aggressive",
            Steps::DEAD_CODE
                | Steps::DEAD_FUNCTIONS
                | Steps::DEAD_VARIABLES
                | Steps::DEAD_INTERFACE
                | Steps::DEAD_CONSTANTS,
            "Remove everything that does not contribute to the output",
        )
        .with_cpp_factory("CreateAggressiveDCEPass"),
        PassFlag::switch("--eliminate-dead-const", Steps::DEAD_CONSTANTS, "Remove unused constants and types")
            .with_cpp_factory("CreateEliminateDeadConstantPass")
            .with_difference("Also removes unused types and strings"),
        PassFlag::switch(
            "--eliminate-dead-functions",
            Steps::DEAD_FUNCTIONS,
            "Remove functions that no entry point or export reaches",
        )
        .with_cpp_factory("CreateEliminateDeadFunctionsPass"),
        PassFlag::switch(
            "--eliminate-dead-inserts",
            Steps::DEAD_CODE,
            "Remove insertions, and other code, whose results are unused",
        )
        .with_cpp_factory("CreateDeadInsertElimPass")
        .with_difference("Removes all dead code in functions"),
        PassFlag::switch(
            "--eliminate-dead-variables",
            Steps::DEAD_VARIABLES,
            "Remove unused global variables that no entry point lists",
        )
        .with_cpp_factory("CreateDeadVariableEliminationPass"),
        PassFlag::switch("--eliminate-insert-extract", Steps::FOLD, "The same as --simplify-instructions")
            .with_cpp_factory("CreateInsertExtractElimPass"),
        PassFlag::switch("--eliminate-local-multi-store", Steps::PROMOTE, "The same as --ssa-rewrite")
            .with_cpp_factory("CreateLocalMultiStoreElimPass"),
        PassFlag::switch("--eliminate-local-single-block", Steps::PROMOTE, "The same as --ssa-rewrite")
            .with_cpp_factory("CreateLocalSingleBlockLoadStoreElimPass"),
        PassFlag::switch("--eliminate-local-single-store", Steps::PROMOTE, "The same as --ssa-rewrite")
            .with_cpp_factory("CreateLocalSingleStoreElimPass"),
        PassFlag::switch("--if-conversion", Steps::IF_CONVERT, "Turn small selections into OpSelect")
            .with_cpp_factory("CreateIfConversionPass")
            .with_difference("Also small switches"),
        PassFlag::switch("--inline-entry-points-exhaustive", Steps::INLINE | Steps::NO_RETURN_SWITCHES, "Inline every call that can be")
            .with_cpp_factory("CreateInlineExhaustivePass")
            .with_difference("Removes the functions that it has inlined everywhere. Without `--merge-return`, also inlines early returns that fit nested selections"),
        PassFlag::switch(
            "--inline-entry-points-opaque",
            Steps::INLINE_OPAQUE | Steps::NO_RETURN_SWITCHES,
            "Inline the functions that take or return images or samplers",
        )
        .with_cpp_factory("CreateInlineOpaquePass"),
        PassFlag::switch("--local-redundancy-elimination", Steps::NUMBER, "Reuse equal values that are already computed")
            .with_cpp_factory("CreateLocalRedundancyEliminationPass"),
        PassFlag::switch(
            "--loop-invariant-code-motion",
            Steps::LOOP_INVARIANTS,
            "Move computations out of the loops in which they do not change",
        )
        .with_cpp_factory("CreateLoopInvariantCodeMotionPass"),
        PassFlag::switch("--loop-unroll", Steps::UNROLL, "Fully unroll the loops that have an Unroll hint")
            .with_cpp_factory("CreateLoopUnrollPass")
            .with_difference(
                "Also unrolls loops with breaks and continues. The counter must be in SSA form. [Some \
                 stay](optimizer.md#what-stays)",
            ),
        PassFlag::switch(
            "--loop-unswitch",
            Steps::UNSWITCH | Steps::BRANCHES,
            "Move branches out of the loops in which their conditions do not change",
        )
        .with_cpp_factory("CreateLoopUnswitchPass")
        .with_difference(
            "Takes any invariant condition, but no loop with barriers, derivatives, subgroup operations or calls",
        ),
        PassFlag::switch("--merge-blocks", Steps::CONTROL_FLOW, "Merge each block with its only predecessor")
            .with_cpp_factory("CreateBlockMergePass")
            .with_difference("Also removes empty blocks and constructs that run once"),
        PassFlag::switch("--merge-return", Steps::MERGE_RETURNS, "Give every function a single return")
            .with_cpp_factory("CreateMergeReturnPass"),
        PassFlag::switch(
            "--private-to-local",
            Steps::PRIVATES,
            "Make private variables local to the entry points that use them",
        )
        .with_cpp_factory("CreatePrivateToLocalPass"),
        PassFlag::switch("--redundancy-elimination", Steps::NUMBER | Steps::HOIST, "Compute equal values once")
            .with_cpp_factory("CreateRedundancyEliminationPass")
            .with_difference("Also shares values between branches"),
        PassFlag::switch("--simplify-instructions", Steps::FOLD, "Fold constants and apply algebraic rules")
            .with_cpp_factory("CreateSimplificationPass"),
        PassFlag::switch("--ssa-rewrite", Steps::PROMOTE, "Replace local variables by SSA values")
            .with_cpp_factory("CreateSSARewritePass"),
        PassFlag::switch(
            "--strength-reduction",
            Steps::STRENGTH,
            "Turn multiplications and divisions by powers of two into shifts",
        )
        .with_cpp_factory("CreateStrengthReductionPass")
        .with_difference("Also unsigned division and remainder"),
        PassFlag::switch("--unify-const", Steps::UNIFY_CONSTANTS, "Remove duplicate constants")
            .with_cpp_factory("CreateUnifyConstantPass"),
        PassFlag::switch(
            "--vector-dce",
            Steps::DEAD_CODE,
            "Remove the computation of vector components, and other code, that is unused",
        )
        .with_cpp_factory("CreateVectorDCEPass")
        .with_difference("Removes all dead code in functions"),
    ]
}

pub fn list_tuning_flags() -> Vec<PassFlag> {
    vec![
        PassFlag::with_optional_value(
            "--scalar-replacement",
            "N",
            "Split local aggregates of up to N elements (default 100; 0 for no limit)",
            |text| {
                let limit = if text.is_empty() { 100 } else { parse_number(text)? };
                let max_parts = Some(if limit == 0 { u32::MAX } else { limit });
                Ok(Pass::OptimizeWith(Steps::PROMOTE | Steps::SPLIT, Tuning { max_parts, ..Tuning::default() }))
            },
        )
        .with_cpp_factory("CreateScalarReplacementPass")
        .with_difference("Promotes the parts as well"),
        PassFlag::with_optional_value(
            "--reduce-load-size",
            "FRACTION",
            "Load only the used elements of a read-only aggregate, if their fraction is below FRACTION (default 0.9)",
            |text| {
                let narrow_below = Some(if text.is_empty() { 0.9 } else { parse_number(text)? });
                Ok(Pass::OptimizeWith(Steps::NARROW_LOADS, Tuning { narrow_below, ..Tuning::default() }))
            },
        )
        .with_cpp_factory("CreateReduceLoadSizePass"),
        PassFlag::with_value(
            "--loop-unroll-partial",
            "FACTOR",
            "Repeat the body of each loop that has an Unroll hint FACTOR times",
            |text| {
                let unroll_factor = Some(parse_number::<NonZeroU32>(text)?.get());
                Ok(Pass::OptimizeWith(Steps::CONTROL_FLOW, Tuning { unroll_factor, ..Tuning::default() }))
            },
        )
        .with_cpp_factory("CreateLoopUnrollPass")
        .with_difference("Needs no known trip count"),
    ]
}
