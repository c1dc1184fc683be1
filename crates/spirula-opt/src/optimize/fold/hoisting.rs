//! Sharing an instruction between branches, by moving it to the nearest block that dominates both.
//!
//! Its operands are available there, since they are in both blocks. It must be safe to speculate, and unless only
//! size counts, must not make the code that skips both branches much slower, nor keep many more registers live. Each
//! move takes logarithmic time.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_ir::{BlockIx, Function, Id, Module};

use super::IncrementalDomTree;
use crate::Steps;
use crate::analysis::{ModuleInfo, speculation};

/// How far up the dominator tree an instruction is hoisted.
const MAX_LEVELS: u32 = 16;
/// About how many scalar operations one pass may add to a block, for branches that may both be skipped.
const MAX_SPECULATED_COST: usize = 64;
/// How many scalar registers the values that one pass moves to a block may occupy.
const MAX_REGISTERS: usize = 16;
/// The same for all values that stay live through a loop, in an entry point of at most [`SMALL_SHADER_SIZE`]
/// instructions. Such a shader is far from the register count that lowers occupancy. Other functions get none.
const MAX_REGISTERS_ACROSS_LOOPS: usize = 8;
const SMALL_SHADER_SIZE: usize = 512;

/// Where a moved value is live. Each range has a register budget.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LiveRange {
    /// From the end of this block, through code without loops.
    After(BlockIx),
    /// Through a whole loop, where a shader's register pressure usually peaks. Such ranges are long, and so overlap.
    AcrossLoop,
}

pub struct Hoisting {
    steps: Steps,
    /// Each move: the instruction, the block that it left and the one that it went to.
    moves: Vec<(Id, BlockIx, BlockIx)>,
    /// The cost of what each block now runs speculatively if no branch needs it.
    speculated_cost: FxHashMap<BlockIx, usize>,
    /// The last block of the latest loop that the simplifier has left.
    pub latest_loop_end: Option<BlockIx>,
    max_registers_across_loops: usize,
    /// About how many scalar registers the moved values occupy in each range.
    live_registers: FxHashMap<LiveRange, usize>,
    /// The range and the registers of each moved value that no other moved value uses.
    live_values: FxHashMap<Id, (LiveRange, usize)>,
}

impl Hoisting {
    pub fn new(steps: Steps) -> Hoisting {
        Hoisting {
            steps,
            latest_loop_end: None,
            max_registers_across_loops: 0,
            moves: Vec::new(),
            speculated_cost: FxHashMap::default(),
            live_registers: FxHashMap::default(),
            live_values: FxHashMap::default(),
        }
    }

    /// Sets the register budget for an entry point that has `instruction_count` instructions.
    pub fn set_shader_size(&mut self, instruction_count: usize) {
        self.max_registers_across_loops =
            if instruction_count <= SMALL_SHADER_SIZE { MAX_REGISTERS_ACROSS_LOOPS } else { 0 };
    }

    /// Plans to move an instruction from the first block to where it also serves the second, if that is profitable.
    pub fn try_hoist(
        &mut self,
        module: &Module,
        info: &ModuleInfo,
        dominator_tree: &IncrementalDomTree,
        id: Id,
        [from, user]: [BlockIx; 2],
    ) -> Option<BlockIx> {
        if !self.steps.contains(Steps::HOIST) || !speculation::is_safe_to_speculate(module, info, id) {
            return None;
        }
        let def_block = dominator_tree.find_common_dominator(from, user);
        let is_profitable = dominator_tree.get_depth(from) - dominator_tree.get_depth(def_block) < MAX_LEVELS
            && (self.steps.contains(Steps::HOIST_TO_SHRINK)
                || (dominator_tree.is_either_run(def_block, [from, user])
                    || speculation::is_free(module, id)
                    || self.try_charge_speculation(module, id, def_block))
                    && self.try_charge_registers(module, info, id, def_block));
        is_profitable.then(|| self.moves.push((id, from, def_block))).map(|()| def_block)
    }

    /// Whether the register budget allows the result of `id` to be live from the end of `def_block`. The operands that
    /// were moved too are assumed to have no other use.
    fn try_charge_registers(&mut self, module: &Module, info: &ModuleInfo, id: Id, def_block: BlockIx) -> bool {
        let (range, budget) = if self.latest_loop_end >= Some(def_block) {
            (LiveRange::AcrossLoop, self.max_registers_across_loops)
        } else {
            (LiveRange::After(def_block), MAX_REGISTERS)
        };
        let register_count = speculation::estimate_registers(module, info, id);
        let mut operands: SmallVec<Id, 4> = module.ids(id).take(4).collect();
        operands.dedup();
        operands
            .retain(|operand| register_count > 0 && self.live_values.get(operand).is_some_and(|live| live.0 == range));
        let released_count: usize = operands.iter().map(|operand| self.live_values[operand].1).sum();
        let live_count = self.live_registers.entry(range).or_default();
        let new_count = (*live_count + register_count).saturating_sub(released_count);
        if new_count > budget {
            return false;
        }
        *live_count = new_count;
        operands.iter().for_each(|operand| _ = self.live_values.remove(operand));
        self.live_values.insert(id, (range, register_count));
        true
    }

    /// Whether a block's budget allows one more instruction that it may run speculatively.
    fn try_charge_speculation(&mut self, module: &Module, id: Id, def_block: BlockIx) -> bool {
        if speculation::is_transcendental(module, id) {
            return false;
        }
        let speculated_cost = self.speculated_cost.entry(def_block).or_default();
        *speculated_cost += module.lanes(module.ty(id)) as usize * speculation::estimate_cost(module, id);
        *speculated_cost <= MAX_SPECULATED_COST
    }

    /// Carries out the moves, once all blocks have their new bodies.
    pub fn apply_moves(&self, function: &mut Function) {
        let def_blocks: FxHashMap<Id, BlockIx> = self.moves.iter().map(|&(id, _, to)| (id, to)).collect();
        let mut left: Vec<BlockIx> = self.moves.iter().map(|&(_, from, _)| from).collect();
        left.sort_unstable();
        left.dedup();
        left.into_iter().for_each(|block| function[block].body.retain(|id| !def_blocks.contains_key(id)));
        self.moves
            .iter()
            .filter(|(id, _, to)| def_blocks[id] == *to)
            .for_each(|&(id, _, to)| function[to].body.push(id));
    }
}
