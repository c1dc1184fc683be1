//! Which values and which blocks of a function may differ between the invocations that execute it together.
//!
//! A value is *divergent* if it comes from per-invocation state, from a divergent operand, or from a phi whose edge a
//! divergent branch chose. A value that is uniform inside a loop is divergent after it if invocations may leave the
//! loop in different iterations. A block is in *divergent control flow* if only some invocations may reach it.
//!
//! The answers are conservative: "uniform" is proved, and "divergent" is not. Parameters, call results and loads of
//! locals count as divergent, so the analysis is most precise after inlining and promotion. The cost is linear in the
//! function, plus the number of loops times their depth.

mod graph;
mod sources;

use rustc_hash::FxHashMap;

use crate::{BlockIx, Cfg, Function, Id, Module};
use graph::Graph;
pub use sources::InvocationGroup;

#[derive(Clone, Copy)]
struct BlockInfo {
    is_divergent: bool,
    is_in_loop: bool,
    /// The merge block of the innermost loop that contains the block and has a divergent exit.
    divergent_loop_merge: Option<BlockIx>,
}

/// A snapshot of the divergent values and blocks of one function.
pub struct Uniformity {
    /// For each instruction, its block and whether its result is divergent there.
    values: FxHashMap<Id, (BlockIx, bool)>,
    blocks: Vec<BlockInfo>,
    is_unstructured: bool,
}

impl Uniformity {
    /// Analyses a normalized and resolved function, whose graph is `cfg`, for the invocations of one instance of
    /// `scope`: a quad for derivatives, a subgroup for descriptor indices, a workgroup for barriers.
    pub fn new(module: &Module, function: &Function, cfg: &Cfg, scope: impl Into<InvocationGroup>) -> Uniformity {
        let graph = Graph::new(module, function, cfg, scope.into());
        let is_divergent = graph.find_divergent_nodes();
        let mut merges: Vec<Option<BlockIx>> = Vec::with_capacity(graph.loops.len());
        for info in &graph.loops {
            let inherited = info.parent.and_then(|parent| merges[parent]);
            merges.push(is_divergent[info.exit].then_some(info.merge).or(inherited));
        }
        let blocks = graph.blocks.iter().map(|&(control, innermost_loop)| BlockInfo {
            is_divergent: is_divergent[control],
            is_in_loop: innermost_loop.is_some() || graph.is_unstructured,
            divergent_loop_merge: innermost_loop.and_then(|index| merges[index]),
        });
        Uniformity {
            values: graph.values.iter().map(|(&id, &(node, block))| (id, (block, is_divergent[node]))).collect(),
            blocks: blocks.collect(),
            is_unstructured: graph.is_unstructured,
        }
    }

    /// The block of an instruction of the function; `None` for a global, or for an instruction newer than the snapshot.
    pub fn get_block(&self, id: Id) -> Option<BlockIx> {
        self.values.get(&id).map(|entry| entry.0)
    }

    /// Whether `value` may differ between the invocations that use it in `block`. Globals are uniform.
    pub fn is_divergent_at(&self, value: Id, block: BlockIx) -> bool {
        self.values
            .get(&value)
            .is_some_and(|&(definition, is_divergent)| is_divergent || self.leaves_divergent_loop(definition, block))
    }

    /// Whether only some of the invocations that entered the function together may execute `block` together.
    pub fn is_control_flow_divergent(&self, block: BlockIx) -> bool {
        self.blocks[block.index()].is_divergent
    }

    /// Whether `block` may run more than once in one call.
    pub fn is_in_loop(&self, block: BlockIx) -> bool {
        self.blocks[block.index()].is_in_loop
    }

    /// Whether the invocations that meet in `to`, a later block, may have executed `from` in different iterations.
    pub fn leaves_divergent_loop(&self, from: BlockIx, to: BlockIx) -> bool {
        self.is_unstructured || self.blocks[from.index()].divergent_loop_merge.is_some_and(|merge| merge <= to)
    }

    /// Whether an access through the pointer or handle `resource` may move from the block `from` to `to`, which `from`
    /// dominates. The access proves that its indices are uniform in `from`, even where the analysis cannot.
    pub fn can_move_access(&self, module: &Module, resource: Id, from: BlockIx, to: BlockIx) -> bool {
        !self.leaves_divergent_loop(from, to)
            || !module.find_uniformity_requirements(resource).iter().any(|&index| self.is_divergent_at(index, to))
    }
}
