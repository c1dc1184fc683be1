//! The mark phase: finds the instructions and lanes that the function's effects depend on.

use spirula_grammar::Op;
use spirula_ir::views::{CopyMemory, Load};
use spirula_ir::{BlockIx, Cfg, Constructs, Effect, EpochMap, EpochStorage, Function, Id, Module, numeric_effect};

use super::lanes::{ALL, selects_lanes, visit_operand_lanes};
use crate::analysis::{AliasClass, ModuleInfo, module_info};

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    id: Id,
    block: BlockIx,
    /// Which lanes are needed; any bit for what is no vector.
    pub lanes: u16,
    /// The first of the instructions that are needed as soon as this one is, in [`Marker::followers`].
    followers: u32,
}

struct Marker<'a, 't> {
    module: &'a Module,
    function: &'a Function,
    /// The position of each instruction in `entries`.
    table: EpochMap<'t, u32>,
    entries: Vec<Entry>,
    /// Linked lists: an instruction, and the next link.
    followers: Vec<(Id, u32)>,
    /// For each block, the header whose branch decides whether it runs.
    controllers: Vec<Option<BlockIx>>,
    /// The entries are visited from the last to the first, and this is the latest one. Most need only earlier ones.
    cursor: u32,
    /// Those from the cursor on that have to be visited again.
    work: Vec<u32>,
}

/// Marks the needed instructions. Returns the index of each instruction in the entries, and the entries, which are in
/// the order of the function's lists.
pub fn mark_needed<'t>(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    info: &ModuleInfo,
    storage: &'t mut EpochStorage,
) -> (EpochMap<'t, u32>, Vec<Entry>) {
    let mut table = storage.borrow::<u32>();
    let mut entries = Vec::with_capacity(
        function.variables.len()
            + function.blocks.iter().map(|block| block.phis.len() + block.body.len() + 1).sum::<usize>(),
    );
    let mut add = |ids: &[Id], block: BlockIx| {
        (entries.len() as u32..).zip(ids).for_each(|(position, &id)| table.set(id, position));
        entries.extend(ids.iter().map(|&id| Entry { id, block, lanes: 0, followers: END }));
    };
    add(&function.variables, BlockIx::ENTRY);
    for (index, block) in function.block_indices().zip(&function.blocks) {
        [&block.phis[..], &block.body, &[block.terminator]].into_iter().for_each(|ids| add(ids, index));
    }
    let (followers, controllers, work) = Default::default();
    let cursor = entries.len() as u32;
    let mut marker = Marker { module, function, table, entries, followers, controllers, cursor, work };
    marker.seed_branches(cfg, info);
    marker.seed_instructions(info);
    marker.propagate_marks();
    (marker.table, marker.entries)
}

impl Marker<'_, '_> {
    #[inline(always)]
    fn mark_lanes(&mut self, id: Id, lanes: u16) {
        if let Some(position) = self.table.get(id) {
            let entry = &mut self.entries[position as usize];
            if position >= self.cursor && entry.lanes | lanes != entry.lanes {
                self.work.push(position);
            }
            entry.lanes |= lanes;
        }
    }

    /// Makes `follower` needed as soon as `leader` is.
    fn add_dependency(&mut self, leader: Id, follower: Id) {
        match self.table.get(leader) {
            Some(position) => {
                let next =
                    std::mem::replace(&mut self.entries[position as usize].followers, self.followers.len() as u32);
                self.followers.push((follower, next));
            }
            None => self.mark_lanes(follower, ALL),
        }
    }

    fn seed_branches(&mut self, cfg: &Cfg, info: &ModuleInfo) {
        let (module, function) = (self.module, self.function);
        self.controllers = vec![None; function.blocks.len()];
        if !info.is_structured || function.blocks.len() == 1 {
            return function.blocks.iter().for_each(|block| self.mark_lanes(block.terminator, ALL));
        }
        let constructs = Constructs::new(module, function, function.block_indices());
        let mut owners = vec![None; function.blocks.len()];
        for (header, block) in function.block_indices().zip(&function.blocks) {
            module
                .merge_target(block)
                .into_iter()
                .chain(module.continue_target(block).filter(|&target| target != header))
                .for_each(|target| owners[target.index()] = Some(header));
        }
        let is_stub = |block: BlockIx| block != BlockIx::ENTRY && cfg.preds(block).is_empty();
        // A loop that does not end may be all that keeps execution from an `OpUnreachable`.
        let loops_guard = function
            .block_indices()
            .any(|block| module.op(function[block].terminator) == Op::Unreachable && !is_stub(block));
        for (index, block) in function.block_indices().zip(&function.blocks) {
            let (header, branch) = (constructs[index].header, block.terminator);
            self.controllers[index.index()] = if module.is_loop(block) { Some(index) } else { header };
            if cfg.succs(index).is_empty() && !is_stub(index)
                || module.is_loop(block) && (loops_guard || module.merge_target(block).is_some_and(is_stub))
            {
                self.mark_lanes(branch, ALL);
            }
            if block.merge.is_none() && cfg.succs(index).len() > 1 || module.op(block.merge) == Op::LoopControlINTEL {
                self.add_dependency(header.map_or(Id::NONE, |header| function[header].terminator), branch);
            }
            // A break or continue matters when the construct that it leaves does.
            for owner in cfg.succs(index).iter().filter_map(|succ| owners[succ.index()]) {
                if owner != index && (Some(owner) != header || block.merge.is_some()) {
                    self.add_dependency(function[owner].terminator, branch);
                }
            }
        }
        for (index, block) in function.block_indices().zip(&function.blocks).filter(|(_, block)| module.is_loop(block))
        {
            if let Some(outer) = constructs[index].header {
                self.add_dependency(block.terminator, function[outer].terminator);
            }
        }
    }

    fn seed_instructions(&mut self, info: &ModuleInfo) {
        let (module, function) = (self.module, self.function);
        let is_volatile = |pointer| {
            info.has_volatile && info.get_alias_class(module, module.get_base_pointer(pointer)) == AliasClass::Volatile
        };
        let mut seed = |id: Id| match (module.effect(id), module.op(id)) {
            (Effect::Writes, _) | (_, Op::LifetimeStart | Op::LifetimeStop) => {
                let root = module.get_base_pointer(module.get_target_pointer(id));
                let is_observable = module.op(root) != Op::Variable
                    || is_volatile(root)
                    || module.op(id) == Op::CopyMemory && is_volatile(CopyMemory::new(module, id).source());
                self.add_dependency(if is_observable { Id::NONE } else { root }, id);
            }
            (Effect::Reads, Op::Load) if is_volatile(Load::new(module, id).pointer()) => self.mark_lanes(id, ALL),
            (Effect::Reads, Op::ImageRead | Op::ImageSparseRead) if info.has_volatile => {
                let image = module.get_handle_base_pointer(module.image_inst(id).map_or(Id::NONE, |read| read.image()));
                if module.op(image) != Op::Variable
                    || module.decorations(image).any(|found| module_info::is_volatile(found.kind))
                {
                    self.mark_lanes(id, ALL);
                }
            }
            (effect, _) if effect > Effect::Debug => self.mark_lanes(id, ALL),
            _ => {}
        };
        for block in &function.blocks {
            block.body.iter().filter(|&&id| numeric_effect(module.op(id)).is_none()).for_each(|&id| seed(id));
        }
        if info.has_unknown_decorations {
            function.insts().filter(|&id| info.is_pinned(module, id)).for_each(|id| self.mark_lanes(id, ALL));
        }
    }

    /// The next entry to visit.
    #[inline(always)]
    fn pop_entry(&mut self) -> Option<u32> {
        self.work.pop().or_else(|| {
            self.cursor = self.entries[..self.cursor as usize].iter().rposition(|entry| entry.lanes != 0)? as u32;
            Some(self.cursor)
        })
    }

    fn propagate_marks(&mut self) {
        let (module, function) = (self.module, self.function);
        while let Some(position) = self.pop_entry() {
            let Entry { id, block, lanes, .. } = self.entries[position as usize];
            let mut link = std::mem::replace(&mut self.entries[position as usize].followers, END);
            while let Some(&(follower, next)) = self.followers.get(link as usize) {
                self.mark_lanes(follower, ALL);
                link = next;
            }
            if let Some(header) = self.controllers[block.index()].take() {
                self.mark_lanes(function[header].terminator, ALL);
            }
            if module.op(id) == Op::Phi {
                for &[value, label] in module.phi_inputs(id) {
                    self.mark_lanes(value, lanes);
                    self.mark_lanes(function[module.block_of(label)].terminator, ALL);
                }
            } else if lanes == ALL && !selects_lanes(module.op(id)) {
                module.ids(id).for_each(|operand| self.mark_lanes(operand, ALL));
            } else {
                visit_operand_lanes(module, id, lanes, |_, operand, lanes| self.mark_lanes(operand, lanes));
            }
        }
    }
}
