//! Copying code, for the steps that repeat a part of a function. `map` holds what stands for each id in the copy, and
//! gains every result.

use spirula_grammar::Op;
use spirula_ir::{Block, EpochMap, Id, Module};

/// What stands for an id in the copy.
#[inline]
pub fn get_mapped_id(module: &Module, id: Id, map: &EpochMap<Id>) -> Id {
    map.get(id).unwrap_or_else(|| if module.is_removed(id) { get_mapped_alias(module, id, map) } else { id })
}

#[cold]
fn get_mapped_alias(module: &Module, id: Id, map: &EpochMap<Id>) -> Id {
    let id = module.resolve(id);
    map.get(id).unwrap_or(id)
}

/// Copies an instruction whose operands have been copied, or need no copy.
#[inline(always)]
fn copy_inst(module: &mut Module, id: Id, map: &mut EpochMap<Id>) -> Id {
    let copy = module.duplicate(id);
    module.map_ids(copy, |module, operand| get_mapped_id(module, operand, map));
    map.set(id, copy);
    copy
}

/// Copies a run of blocks in which values are defined before they are used, but in phis. The phis of the first block
/// are left out: `map` must hold their values. `fold` may give a value to use in place of a copied instruction.
pub fn copy_blocks(
    module: &mut Module,
    blocks: &[Block],
    map: &mut EpochMap<Id>,
    mut fold: impl FnMut(&mut Module, Id) -> Option<Id>,
) -> Vec<Block> {
    for block in blocks {
        map.set(block.label, module.create(Op::Label, Id::NONE, &[]));
    }
    let mut copies = Vec::with_capacity(blocks.len());
    for (position, block) in blocks.iter().enumerate() {
        let mut copy = Block {
            label: get_mapped_id(module, block.label, map),
            body: Vec::with_capacity(block.body.len()),
            ..Block::default()
        };
        for &phi in block.phis.iter().filter(|_| position > 0) {
            copy.phis.push(module.duplicate(phi));
            map.set(phi, copy.phis[copy.phis.len() - 1]);
        }
        for &id in &block.body {
            let inst = copy_inst(module, id, map);
            match fold(module, inst) {
                Some(value) => map.set(id, value),
                None => copy.body.push(inst),
            }
        }
        copy.merge = block.merge.some().map_or(Id::NONE, |merge| copy_inst(module, merge, map));
        copy.terminator = copy_inst(module, block.terminator, map);
        copies.push(copy);
    }
    for &phi in copies.iter().flat_map(|copy| &copy.phis) {
        module.map_ids(phi, |module, operand| get_mapped_id(module, operand, map));
    }
    copies
}
