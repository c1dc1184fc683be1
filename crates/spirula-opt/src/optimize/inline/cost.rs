//! Decides which functions are inlined: first from the call graph, then from the size of the optimized callee.

use spirula_grammar::{Decoration, FunctionControl, FunctionParameterAttribute};
use spirula_ir::views::FunctionHeader;
use spirula_ir::{Block, CallGraphNode, Function, Id, Module};

use crate::Steps;
use crate::optimize::runner::Optimizer;

/// How the calls to a function are inlined.
#[derive(Clone, Copy, PartialEq)]
pub enum InlineDecision {
    Never,
    /// Its body is moved into its only caller.
    Move,
    /// It is optimized once, and copied to each call.
    Copy,
}

/// The decision for `function` before its size is known.
pub fn decide_inlining(
    module: &Module,
    function: &Function,
    node: &CallGraphNode,
    optimizer: &Optimizer,
) -> InlineDecision {
    let Optimizer { steps, info, .. } = optimizer;
    let is_by_value = |&param: &Id| {
        module.decorations(param).any(|found| {
            found.kind == Decoration::FuncParamAttr && found.params == [FunctionParameterAttribute::ByVal.0]
        })
    };
    let is_opaque = |id: Id| info.is_opaque(module.pointee(module.ty(id)).some().unwrap_or(module.ty(id)));
    let is_requested = steps.intersects(Steps::INLINE | Steps::INLINE_TO_SHRINK)
        || steps.contains(Steps::INLINE_OPAQUE) && function.params.iter().copied().chain([function.id]).any(is_opaque);
    // Its results would merge in a phi or a variable, and an opaque type allows neither.
    let merges_opaque_results =
        info.is_opaque(module.ty(function.id)) && !steps.contains(Steps::LEGALIZE) && function.blocks.len() > 1;
    let is_excluded = FunctionHeader::new(module, function.id).control().contains(FunctionControl::DontInline)
        || function.params.iter().any(is_by_value)
        || function.params.iter().chain([&function.id]).any(|&id| info.is_pinned(module, id))
        || merges_opaque_results
        || node.is_anchored
        || node.is_recursive
        || function.blocks.is_empty();
    match node.calls {
        _ if !is_requested || is_excluded => InlineDecision::Never,
        0 => InlineDecision::Never,
        1 if !node.is_root => InlineDecision::Move,
        _ => InlineDecision::Copy,
    }
}

/// Charges `call_count` copies of the optimized `function` to the growth budget and the fuel. Returns false, and
/// charges nothing, if they are not affordable or not profitable.
pub fn try_charge_copies(module: &Module, function: &Function, call_count: usize, optimizer: &mut Optimizer) -> bool {
    let size = count_instructions(module, function, optimizer.info.has_debug_info);
    // A call takes an instruction, and a variable and a store for each pointer, which the callee then loads.
    let pointer_count = function.params.iter().filter(|&&param| module.is_pointer(module.ty(param))).count();
    let inlined_size = size.saturating_sub(2 + pointer_count).saturating_mul(call_count);
    let outlined_size =
        size + function.params.len() + 4 + call_count * (1 + 2 * pointer_count + function.params.len() / 4);
    let is_profitable = inlined_size <= outlined_size || !optimizer.steps.inlines_only_to_shrink();
    let growth = size.saturating_mul(call_count);
    let is_charged = is_profitable
        && growth <= optimizer.growth_budget
        && optimizer.fuel.try_consume_for_copies(module, &function.blocks, call_count);
    if is_charged {
        optimizer.growth_budget -= growth;
    }
    is_charged
}

/// The number of instructions and labels in `function`, without debug instructions.
pub fn count_instructions(module: &Module, function: &Function, has_debug_info: bool) -> usize {
    let is_code = |&&id: &&Id| !has_debug_info || module.debug_inst(id).is_none();
    let count_block = |block: &Block| {
        block.phis.len() + block.body.iter().filter(is_code).count() + usize::from(block.merge.is_some()) + 2
    };
    function.variables.len() + function.blocks.iter().map(count_block).sum::<usize>()
}
