//! What every loop transformation needs: a preheader, and phis for the values that come out.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op};
use spirula_ir::{Block, BlockIx, Cfg, Effect, Function, Id, Module};

use crate::optimize::runner::Optimizer;
use crate::utils::repair;

/// Converts the disjoint block ranges in `loops` to LCSSA form. Loop-invariant pointers and handles are rematerialized
/// in the merge block. Returns one flag per loop, false if a live-out value could not be converted.
pub fn form_lcssa(
    module: &mut Module,
    function: &mut Function,
    cfg: &Cfg,
    loops: &[Range<usize>],
    optimizer: &mut Optimizer,
) -> Vec<bool> {
    let mut owners = optimizer.table_storage.borrow::<u32>();
    for (position, blocks) in (0..).zip(loops) {
        function.blocks[blocks.clone()].iter().flat_map(Block::insts).for_each(|id| owners.set(id, position));
    }
    let mut is_closed = vec![true; loops.len()];
    let mut phis: FxHashMap<Id, Id> = FxHashMap::default();
    let (mut new_phis, mut copies, mut described) = (Vec::new(), Vec::new(), Vec::new());
    for (index, id) in
        function.blocks.iter().enumerate().flat_map(|(index, block)| block.insts().map(move |id| (index, id)))
    {
        for position in 0..module.words(id).len() {
            let value = module.arg(id, position);
            let Some(owner) = owners.get(value).filter(|_| module.is_id(id, position)).map(|owner| owner as usize)
            else {
                continue;
            };
            let used_in =
                if module.op(id) == Op::Phi { module.block_of(module.arg(id, position + 1)).index() } else { index };
            let (ty, merge) = (module.ty(value), BlockIx::new(loops[owner].end));
            if loops[owner].contains(&used_in) {
                continue;
            }
            if module.effect(id) == Effect::Debug {
                described.push((id, position));
                continue;
            }
            if optimizer.info.has_no_phi(module, ty) {
                if !repair::is_recomputable(module, value) || module.ids(value).any(|id| owners.get(id).is_some()) {
                    is_closed[owner] = false;
                    continue;
                }
                let copy = *phis.entry(value).or_insert_with(|| {
                    let copy = module.duplicate(value);
                    copies.push((merge, copy));
                    copy
                });
                module.set_arg(id, position, copy);
                continue;
            }
            let phi = *phis.entry(value).or_insert_with(|| {
                let phi = module.create_phi(ty, &[]);
                let inputs: Vec<[Id; 2]> = cfg
                    .preds(merge)
                    .iter()
                    .map(|&pred| [if pred < merge { value } else { phi }, function[pred].label])
                    .collect();
                module.rewrite_ids(phi, Op::Phi, inputs.as_flattened());
                if module.is_decorated(value, Decoration::NonUniform) {
                    module.decorate(phi, Decoration::NonUniform, &[]);
                }
                new_phis.push((merge, phi));
                phi
            });
            module.set_arg(id, position, phi);
        }
    }
    // Debug information may share a phi, but gets none of its own.
    for (id, position) in described {
        match phis.get(&module.arg(id, position)) {
            Some(&phi) => module.set_arg(id, position, phi),
            None => module.remove(id),
        }
    }
    new_phis.into_iter().for_each(|(merge, phi)| function[merge].phis.push(phi));
    copies.into_iter().for_each(|(merge, copy)| function[merge].body.insert(0, copy));
    module.resolve_aliases(function);
    is_closed
}

/// A block to replace a loop's header, with a new terminator, and the first value of each of the header's
/// phis. The block has a phi for each that depends on the entry edge, or for all if `always`.
pub fn create_preheader(module: &mut Module, head: &Block, latch: Id, always: bool) -> (Block, Vec<Id>) {
    let mut entry = Block {
        label: head.label,
        terminator: module.create(Op::Branch, Id::NONE, &[head.label.0]),
        ..Block::default()
    };
    let first_value = |&phi: &Id| {
        let outside: Vec<[Id; 2]> = module.phi_inputs(phi).iter().copied().filter(|input| input[1] != latch).collect();
        if let ([[only, _]], false) = (&outside[..], always) {
            return module.resolve(*only);
        }
        let joined = module.duplicate(phi);
        module.rewrite_ids(joined, Op::Phi, outside.as_flattened());
        entry.phis.push(joined);
        joined
    };
    let values = head.phis.iter().map(first_value).collect();
    (entry, values)
}

/// A phi of the merge block of a loop.
pub struct ExitPhi {
    pub phi: Id,
    /// What it takes from the loop.
    pub from_loop: Vec<[Id; 2]>,
    /// Its new inputs; at first, the others.
    pub inputs: Vec<[Id; 2]>,
}

pub fn collect_exit_phis(module: &Module, function: &Function, blocks: &Range<usize>) -> Vec<ExitPhi> {
    let exit = |&phi: &Id| {
        let (from_loop, inputs) =
            module.phi_inputs(phi).iter().partition(|input| blocks.contains(&module.block_of(input[1]).index()));
        ExitPhi { phi, from_loop, inputs }
    };
    function.blocks[blocks.end].phis.iter().map(exit).collect()
}
