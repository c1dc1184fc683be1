//! `--modify-maximal-reconvergence`: adds or removes the `MaximallyReconvergesKHR` execution mode.

use spirula_grammar::{Capability, ExecutionMode, Op};
use spirula_ir::{BlockIx, Cfg, Function, Id, Module};

use crate::analysis::global_uses::GlobalUses;
use crate::error::{PassError, PassResult};
use crate::utils::declarations::remove_extension;

const RECONVERGENCE: &str = "SPV_KHR_maximal_reconvergence";

pub fn set_reconvergence(module: &mut Module, is_enabled: bool) -> PassResult {
    let mode = ExecutionMode::MaximallyReconvergesKHR;
    let declared: Vec<Id> =
        module.execution_modes.iter().copied().filter(|&id| module.get_declared_mode(id) == mode).collect();
    if !is_enabled {
        declared.into_iter().for_each(|id| module.remove(id));
        remove_extension(module, RECONVERGENCE);
        return Ok(());
    }
    let mut functions: Vec<Id> = module.entries().map(|entry| entry.function).collect();
    functions.sort_unstable();
    functions.dedup();
    if !functions.is_empty() && !module.has_capability(Capability::Shader) {
        return Err(PassError::new("only shaders can reconverge maximally"));
    }
    let reached = GlobalUses::new(module).find_reachable(functions.iter().copied());
    if let Some(function) =
        module.functions.iter().find(|function| reached.contains(&function.id) && has_undeclared_join(module, function))
    {
        return Err(PassError::new(format!(
            "in the function {}, branches meet in a block that is no merge block",
            module.describe(function.id)
        )));
    }
    let code = module.functions.iter().filter(|function| reached.contains(&function.id)).flat_map(Function::insts);
    let repack = code.into_iter().find(|&id| is_repack_opcode(module.op(id)));
    if let Some(repack) = repack {
        return Err(PassError::at(module, repack, "may move invocations between subgroups"));
    }
    let has_mode: rustc_hash::FxHashSet<Id> = declared.iter().map(|&id| module.get_source_operand(id)).collect();
    for function in functions.into_iter().filter(|function| !has_mode.contains(function)) {
        module.add_extension(RECONVERGENCE);
        let id = module.create(Op::ExecutionMode, Id::NONE, &[function.0, mode.0]);
        module.execution_modes.push(id);
    }
    Ok(())
}

/// Whether the opcode is one of the invocation repack instructions of ray tracing.
fn is_repack_opcode(op: Op) -> bool {
    matches!(op, Op::TraceRayKHR | Op::TraceRayMotionNV | Op::ExecuteCallableKHR | Op::ReportIntersectionKHR)
}

/// Whether the function has control flow that maximal reconvergence forbids.
fn has_undeclared_join(module: &Module, function: &Function) -> bool {
    let (cfg, mut may_join) = (Cfg::new(module, function), vec![false; function.blocks.len()]);
    for (index, block) in function.block_indices().zip(&function.blocks) {
        let cases = cfg.succs(index).iter().copied().filter(|_| module.op(block.terminator) == Op::Switch);
        let declared = module
            .merge_target(block)
            .into_iter()
            .chain(module.continue_target(block))
            .chain(module.is_loop(block).then_some(index));
        declared.chain(cases).for_each(|block| may_join[block.index()] = true);
    }
    let has_equal_sides =
        |block: BlockIx| module.op(function[block].terminator) == Op::BranchConditional && cfg.succs(block).len() == 1;
    function
        .block_indices()
        .any(|block| cfg.preds(block).len() > 1 && !may_join[block.index()] || has_equal_sides(block))
}
