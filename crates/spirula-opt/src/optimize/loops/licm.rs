//! Loop-invariant code motion. The cost is the function's size times the depth of its loops.

use spirula_ir::{BlockIx, Constructs, Dominators, Effect};

use crate::analysis::speculation;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

/// Moves each speculatable instruction out of the loops in which its operands do not change.
pub fn hoist_loop_invariants(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, table_storage, .. }) = context.split();
    let (constructs, dominators) = (Constructs::new(module, function, function.block_indices()), Dominators::new(cfg));
    let mut def_blocks = table_storage.borrow::<BlockIx>();
    for index in function.block_indices() {
        function[index].phis.iter().for_each(|&phi| def_blocks.set(phi, index));
        for id in std::mem::take(&mut function[index].body) {
            let latest = module.ids(id).filter_map(|operand| def_blocks.get(operand)).max();
            let is_speculatable = speculation::is_safe_to_speculate(module, info, id);
            let mut def_block = index;
            while let Some(header) =
                constructs.get_enclosing_loop(module, function, def_block).filter(|&header| latest < Some(header))
            {
                // A header runs whenever its loop is entered, so moving its instructions before the loop speculates
                // nothing.
                let Some(before) = dominators.idom(header) else { break };
                let is_certain = def_block == header && cfg.succs(before).len() == 1;
                let may_move = is_speculatable
                    || is_certain && (info.get_effect(module, id) == Effect::Pure || info.is_constant_load(module, id));
                if !may_move || constructs.get_enclosing_loop(module, function, before) != constructs[header].in_loop {
                    break;
                }
                def_block = before;
            }
            def_blocks.set(id, def_block);
            function[def_block].body.push(id);
        }
    }
    Changes::empty()
}
