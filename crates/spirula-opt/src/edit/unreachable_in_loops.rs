//! `--workaround-1209`: replaces each `OpUnreachable` in a loop, which some drivers miscompile, by a branch to the
//! merge block of the innermost loop. A continue construct may not have such a branch, and stays. Linear in the module.

use spirula_grammar::{Capability, Op};
use spirula_ir::{Cfg, Constructs, EpochStorage, Function, Module};

use crate::error::PassResult;
use crate::utils::repair;

pub fn replace_unreachable_in_loops(module: &mut Module) -> PassResult {
    if module.has_capability(Capability::Shader) {
        let mut storage = EpochStorage::default();
        module.edit_functions(|module, function| replace_in_function(module, function, &mut storage));
    }
    Ok(())
}

fn replace_in_function(module: &mut Module, function: &mut Function, storage: &mut EpochStorage) {
    if !function.blocks.iter().any(|block| module.op(block.terminator) == Op::Unreachable) {
        return;
    }
    module.normalize(function);
    let constructs = Constructs::new(module, function, function.block_indices());
    let mut new_predecessors = vec![Vec::new(); function.blocks.len()];
    for index in function.block_indices() {
        if module.op(function[index].terminator) == Op::Unreachable
            && !constructs[index].in_continue
            && let Some(merge) = constructs[index].in_loop.and_then(|header| module.merge_target(&function[header]))
        {
            let target = function[merge].label;
            module.set_branch(&mut function[index], target);
            new_predecessors[merge.index()].push(function[index].label);
        }
    }
    for (block, labels) in function.blocks.iter().zip(new_predecessors) {
        for &phi in block.phis.iter().filter(|_| !labels.is_empty()) {
            let undefined = module.undef(module.ty(phi));
            let mut inputs = module.phi_inputs(phi).to_vec();
            inputs.extend(labels.iter().map(|&label| [undefined, label]));
            module.rewrite_ids(phi, Op::Phi, inputs.as_flattened());
        }
    }
    repair::restore_dominance(module, function, &Cfg::new(module, function), storage);
}
