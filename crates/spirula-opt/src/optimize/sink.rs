//! Sinks access chains and loads of read-only memory to their users. Linear in the function.

use spirula_ir::{BlockIx, Constructs, Effect, EpochMap, Id, is_simple_access_chain};

use super::runner::{Changes, FunctionContext, Optimizer};

/// Moves each access chain, and each load of read-only memory, to the one block that uses it, unless that is in another
/// loop.
pub fn sink_loads(context: &mut FunctionContext) -> Changes {
    let (module, function, _, Optimizer { info, table_storage, .. }) = context.split();
    const SEVERAL: BlockIx = BlockIx(u32::MAX);
    let constructs = Constructs::new(module, function, function.block_indices());
    // For each value, the only block that uses it.
    let mut user_blocks = table_storage.borrow::<BlockIx>();
    let note_uses = |user_blocks: &mut EpochMap<BlockIx>, id: Id, block: BlockIx| {
        for operand in module.ids(id) {
            let known = user_blocks.get(operand);
            user_blocks.set(operand, if known.is_none_or(|known| known == block) { block } else { SEVERAL });
        }
    };
    function.blocks.iter().flat_map(|block| &block.phis).for_each(|&phi| note_uses(&mut user_blocks, phi, SEVERAL));
    // What has sunk into each block, last first.
    let mut sunk: Vec<Vec<Id>> = vec![Vec::new(); function.blocks.len()];
    let mut moves = Vec::new();
    for index in function.block_indices().rev() {
        note_uses(&mut user_blocks, function[index].terminator, index);
        let mut kept = Vec::new();
        for id in std::mem::take(&mut function[index].body).into_iter().rev() {
            if module.effect(id) == Effect::Debug {
                kept.push(id);
                continue;
            }
            let user = user_blocks.get(id).filter(|&user| user != SEVERAL && user > index);
            let is_movable = is_simple_access_chain(module.op(id)) && !info.is_pinned(module, id)
                || info.is_constant_load(module, id);
            let def_block = user.filter(|&user| {
                is_movable
                    && constructs.get_enclosing_loop(module, function, user)
                        == constructs.get_enclosing_loop(module, function, index)
            });
            note_uses(&mut user_blocks, id, def_block.unwrap_or(index));
            def_block.map_or(&mut kept, |def_block| &mut sunk[def_block.index()]).push(id);
            moves.extend(def_block.map(|def_block| (id, def_block)));
        }
        kept.reverse();
        function[index].body = kept;
    }
    let mut def_blocks = table_storage.borrow::<BlockIx>();
    moves.into_iter().for_each(|(id, def_block)| def_blocks.set(id, def_block));
    for (index, sunk) in function.block_indices().zip(sunk) {
        // Only debug instructions can be left with an operand that has sunk elsewhere.
        function[index].body.retain(|&id| {
            module.ids(id).all(|operand| def_blocks.get(operand).is_none_or(|def_block| def_block == index))
        });
        function[index].body.splice(0..0, sunk.into_iter().rev());
    }
    Changes::empty()
}
