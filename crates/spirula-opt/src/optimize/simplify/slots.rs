//! Decides which locals are promoted, gives each variable its slots, and finds where a slot may need a phi.
//!
//! It reads the accesses that the [`PointerAnalysis`] has listed, in block order. Linear in the leaves that they touch,
//! times the depth of loops.

use spirula_ir::{BlockIx, Cfg, Dominators, Id, Module};

use super::liveness::Slot;
use super::loops::Loops;
use super::pointer_analysis::{Access, BUFFER_SLOT, Class, PointerAnalysis, TrackedVariable};
use crate::Steps;
use crate::analysis::{AliasClass, ModuleInfo};
use crate::optimize::fuel::{Fuel, INSTRUCTION_COST};

/// An aggregate with more leaves is split only if its elements are accessed.
const FEW_LEAVES: u32 = 64;
/// The most leaves that the accesses of a promoted variable may touch on average, which keeps the cost linear.
const MAX_MEAN_LEAVES: u64 = 1024;
/// The same when optimizing for size, since a value that a call takes whole is put together again from all its leaves.
const MAX_MEAN_LEAVES_FOR_SIZE: u64 = 16;
/// How many leaves the copies of large locals may touch in a function, beyond [`FEW_LEAVES`] per instruction.
const MAX_COPIED_LEAVES: u64 = 1 << 18;

impl PointerAnalysis {
    /// How many more leaves than [`FEW_LEAVES`] per access the promotable locals touch, by being copied whole.
    ///
    /// Load forwarding removes most such copies at no cost per leaf, so if there are any, large locals stay in memory
    /// for the first round.
    pub fn count_copied_leaves(&self) -> u64 {
        let is_candidate = |variable: &&TrackedVariable| {
            variable.class == Class::Local && variable.indexed && !variable.dynamic && !variable.escapes
        };
        let count_excess = |variable: &TrackedVariable| {
            variable.leaves_touched.saturating_sub(u64::from(FEW_LEAVES) * u64::from(variable.accesses))
        };
        self.variables.iter().filter(is_candidate).map(count_excess).sum()
    }

    /// Decides what to promote, and assigns the slots.
    pub fn assign_slots(
        &mut self,
        module: &Module,
        info: &ModuleInfo,
        (steps, max_parts): (Steps, u32),
        fuel: &mut Fuel,
        dominators: &Dominators,
        loops: &Loops,
    ) {
        let is_for_size = steps.contains(Steps::INLINE_TO_SHRINK) && !steps.contains(Steps::INLINE);
        let mean_leaves = if is_for_size { MAX_MEAN_LEAVES_FOR_SIZE } else { MAX_MEAN_LEAVES };
        // This applies to all large locals alike: promoting only some would rebuild their values at each copy.
        let keeps_large_locals = self.defers_promotion
            || self.count_copied_leaves() > MAX_COPIED_LEAVES + u64::from(FEW_LEAVES) * self.instructions as u64;
        for variable in self.variables.iter_mut().filter(|variable| variable.class == Class::Local) {
            let ty = module.pointee(module.ty(variable.id));
            variable.split = info.is_splittable(ty) && (variable.indexed || info.leaf_count(ty) <= FEW_LEAVES);
            let affordable = !variable.split
                || variable.leaves_touched <= mean_leaves * u64::from(variable.accesses + 16)
                    && !(keeps_large_locals && info.leaf_count(ty) > FEW_LEAVES && !info.is_opaque(ty));
            let affordable = affordable && !(variable.split && module.element_count(ty) > Some(max_parts));
            if variable.escapes {
                variable.class = Class::Known(AliasClass::Thread);
            } else if steps.contains(Steps::PROMOTE)
                && !variable.dynamic
                && affordable
                && !info.is_storage_only(module, ty)
                && (!variable.split || fuel.try_consume(usize::try_from(variable.leaves_touched).unwrap_or(usize::MAX)))
            {
                variable.class = Class::Promoted;
            }
        }
        self.trace_slots(module, info, dominators, loops);
        if !steps.contains(Steps::LEGALIZE) {
            let mut demoted = false;
            for slot in self.slots.iter().filter(|slot| slot.merges && info.is_opaque(slot.ty)) {
                (self.variables[slot.variable as usize].class, demoted) = (Class::Local, true);
            }
            if demoted {
                self.trace_slots(module, info, dominators, loops);
            }
        }
    }

    fn trace_slots(&mut self, module: &Module, info: &ModuleInfo, dominators: &Dominators, loops: &Loops) {
        self.slots.clear();
        self.writes.clear();
        self.slots.resize(BUFFER_SLOT as usize + 1, Slot { is_version: true, ..Slot::default() });
        for (index, variable) in (0..).zip(&mut self.variables).filter(|(_, variable)| variable.id.is_some()) {
            let promoted = variable.class == Class::Promoted;
            let count =
                if promoted && variable.split { info.leaf_count(module.pointee(module.ty(variable.id))) } else { 1 };
            variable.slot = self.slots.len() as u32;
            let slot = Slot { variable: index, is_version: !promoted, ..Slot::default() };
            self.slots.extend(std::iter::repeat_n(slot, count as usize));
        }
        for &Access { block, pointer, ty, writes } in &self.accesses {
            let variable = &self.variables[pointer.variable as usize];
            if variable.class != Class::Promoted {
                if writes && !loops.is_empty() {
                    self.writes.extend(variable.get_version_slots().into_iter().map(|slot| (block, slot..slot + 1)));
                }
                continue;
            }
            let first = variable.slot + pointer.offset;
            let range = first..first + if variable.split { info.leaf_count(ty) } else { 1 };
            if !writes || pointer.within > 0 {
                let mut slots = self.slots[range.start as usize..range.end as usize].iter_mut();
                visit_leaves(module, info, ty, variable.split, &mut |leaf| {
                    slots.next().into_iter().for_each(|slot| slot.record_load(leaf, block, dominators, loops));
                });
            }
            if writes {
                self.slots[range.start as usize..range.end as usize]
                    .iter_mut()
                    .for_each(|slot| slot.record_store(block));
                self.writes.extend((!loops.is_empty()).then_some((block, range)));
            }
        }
    }

    /// Whether the phis of promoted locals may cost more than `limit`.
    pub fn phis_may_cost(&self, cfg: &Cfg, limit: usize) -> bool {
        let cost = |block| if cfg.preds(block).len() > 1 { get_phi_cost(cfg, block) } else { 0 };
        let mut before = vec![0];
        (0..cfg.block_count()).for_each(|block| before.push(before[block] + cost(BlockIx::new(block))));
        let while_live = |slot: &Slot| {
            let first = if slot.exposed { 0 } else { slot.first_store.index() };
            before[slot.live_until.index() + 1].saturating_sub(before[first])
        };
        self.slots.iter().filter(|slot| slot.merges).map(while_live).fold(0, usize::saturating_add) > limit
    }

    /// The slots that the blocks `first..=last` write, with repeats.
    pub fn iter_written_slots(&self, first: BlockIx, last: BlockIx) -> impl Iterator<Item = u32> + '_ {
        let writes = &self.writes[self.writes.partition_point(|write| write.0 < first)..];
        writes.iter().take_while(move |write| write.0 <= last).flat_map(|write| write.1.clone())
    }
}

/// The [`Fuel`] of a phi in this block.
pub fn get_phi_cost(cfg: &Cfg, block: BlockIx) -> usize {
    INSTRUCTION_COST + 2 * cfg.preds(block).len()
}

/// Visits the type of each leaf, in order.
#[inline]
fn visit_leaves(module: &Module, info: &ModuleInfo, ty: Id, split: bool, visit: &mut dyn FnMut(Id)) {
    if !split || !info.is_splittable(ty) {
        return visit(ty);
    }
    (0..module.element_count(ty).unwrap_or(0))
        .for_each(|index| visit_leaves(module, info, module.element_type(ty, index), true, visit));
}
