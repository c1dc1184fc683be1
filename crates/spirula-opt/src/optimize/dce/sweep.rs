//! The sweep phase: removes the instructions, operands and constructs that were not marked.

use spirula_grammar::{Op, ShaderDebug};
use spirula_ir::views::{ExtInst, Insert, Merge};
use spirula_ir::{Effect, EpochMap, Function, Id, Module};

use super::lanes::{ALL, is_short_vector, visit_operand_lanes};
use super::mark::Entry;
use crate::analysis::ModuleInfo;
use crate::optimize::runner::Changes;
use crate::utils::debug_info;

/// `table` gives the index of each instruction in `entries`.
pub fn sweep_unneeded(
    module: &mut Module,
    function: &mut Function,
    info: &ModuleInfo,
    table: EpochMap<u32>,
    entries: &[Entry],
) -> Changes {
    Sweeper { table, entries, info, bypassed: false }.sweep_function(module, function)
}

struct Sweeper<'a> {
    table: EpochMap<'a, u32>,
    entries: &'a [Entry],
    info: &'a ModuleInfo,
    /// An insertion has been replaced by what it inserts into.
    bypassed: bool,
}

impl Sweeper<'_> {
    fn sweep_function(mut self, module: &mut Module, function: &mut Function) -> Changes {
        // The entries are in the order of the lists.
        let mut entries = self.entries.iter();
        let mut lanes = || entries.next().map_or(ALL, |entry| entry.lanes);
        function.variables.retain(|_| lanes() != 0);
        let mut edges_changed = false;
        for block in &mut function.blocks {
            block.phis.retain(|_| lanes() != 0);
            block.body.retain(|&id| match lanes() {
                ALL if !matches!(module.op(id), Op::CompositeInsert | Op::VectorShuffle) => true,
                lanes => self.trim_operands(module, id, lanes),
            });
            if lanes() == 0 && module.merge_target(block).is_some() {
                let merge = Merge::new(module, std::mem::take(&mut block.merge)).merge_label();
                module.set_branch(block, merge);
                edges_changed = true;
            }
        }
        Changes::EDGES.when(edges_changed) | Changes::ALIASES.when(self.bypassed)
    }

    /// Frees an instruction of the operands that its needed lanes do not depend on. Returns whether it stays.
    #[inline(never)]
    fn trim_operands(&mut self, module: &mut Module, id: Id, lanes: u16) -> bool {
        let needed = |id| self.table.get(id).map_or(ALL, |position| self.entries[position as usize].lanes);
        let op = module.op(id);
        if lanes == 0 {
            let is_debug = self.info.has_debug_info && op == Op::ExtInst && module.effect(id) == Effect::Debug;
            return is_debug && keep_debug_instruction(module, id, &needed);
        }
        if !matches!(op, Op::CompositeInsert | Op::VectorShuffle | Op::CompositeConstruct) {
            return true;
        }
        // An insertion that was bypassed no longer has a width.
        module.resolve_operands(id);
        if op == Op::CompositeInsert
            && is_short_vector(module, id)
            && lanes >> (get_inserted_lane(module, id) % 16) & 1 == 0
        {
            module.replace_with_alias(id, Insert::new(module, id).composite());
            self.bypassed = true;
            return false;
        }
        let mut unneeded = smallvec::SmallVec::<(usize, Id), 4>::new();
        visit_operand_lanes(module, id, lanes, |position, operand, lanes| {
            if lanes == 0 && needed(operand) == 0 {
                unneeded.push((position, operand));
            }
        });
        for (position, operand) in unneeded {
            let undef = module.undef(module.ty(operand));
            module.set_arg(id, position, undef);
        }
        true
    }
}

fn get_inserted_lane(module: &Module, insert: Id) -> u32 {
    Insert::new(module, insert).path().first().copied().unwrap_or(0)
}

/// A `DebugValue` of a removed value states that the variable is undefined.
fn keep_debug_instruction(module: &mut Module, id: Id, needed: &impl Fn(Id) -> u16) -> bool {
    let subject = module.arg(id, debug_info::SUBJECT);
    if ExtInst::new(module, id).number() != ShaderDebug::DebugValue.0 {
        return module.ids(id).all(|operand| operand.is_some() && needed(operand) != 0)
            && !debug_info::is_void_declare(module, id);
    }
    if needed(subject) == 0 {
        let ty = module.ty(subject);
        if module.is_pointer(ty) || module.is_handle(ty) || module.op(ty) == Op::TypeVoid || module.is_removed(subject)
        {
            return false;
        }
        let undef = module.undef(ty);
        module.set_arg(id, debug_info::SUBJECT, undef);
    }
    subject.is_some() && module.args_from(id, debug_info::INDICES).iter().all(|&index| needed(index) != 0)
}
