//! The dependence graph of the uniformity analysis, built in one walk over the blocks in structured order.
//!
//! A node is a value or a fact about control flow, and is divergent if any node with an edge to it is. A *region* is a
//! construct, or the body of a loop up to its continue target: invocations that enter it together reconverge at its
//! end, unless they take an edge to the end of an outer region.

use rustc_hash::FxHashMap;
use spirula_grammar::Op;

use super::sources::{InvocationGroup, Transfer, classify_result};
use crate::{BlockIx, Cfg, Function, Id, Module};

/// The index of a node.
pub type Node = usize;

/// The source of all divergence.
const DIVERGENT: Node = 0;
/// A node without incoming edges.
const UNIFORM: Node = 1;

#[derive(Clone, Copy)]
struct Region {
    end: Option<BlockIx>,
    /// Divergent if invocations that entered the region together may have separated before the current block.
    split: Node,
    /// Divergent if only some of those may branch to the end of an outer region.
    escape: Node,
    /// Divergent if the region as a whole runs in divergent control flow.
    control: Node,
    /// The depth of the outermost region whose end is the target of a branch within this one.
    target_depth: usize,
    is_loop: bool,
}

pub struct Loop {
    pub merge: BlockIx,
    /// The index of the enclosing loop.
    pub parent: Option<usize>,
    /// Divergent if invocations may leave the loop in different iterations.
    pub exit: Node,
    /// The nearest enclosing loop that had not ended at the last query, and the union of the exits below that one.
    ended_below: (Option<usize>, Node),
}

#[derive(Default)]
pub struct Graph {
    /// The successors of each node, as a linked list in `edges`.
    first_edges: Vec<Option<u32>>,
    edges: Vec<(Node, Option<u32>)>,
    /// The node and the block of each instruction.
    pub values: FxHashMap<Id, (Node, BlockIx)>,
    /// For each block, the node of its control flow and the index of its innermost loop. A header is in its own loop.
    pub blocks: Vec<(Node, Option<usize>)>,
    pub loops: Vec<Loop>,
    /// A cycle has no `OpLoopMerge`, so the regions do not describe the function.
    pub is_unstructured: bool,
    regions: Vec<Region>,
    current_loop: Option<usize>,
}

impl Graph {
    pub fn new(module: &Module, function: &Function, cfg: &Cfg, scope: InvocationGroup) -> Graph {
        let mut graph = Graph { first_edges: vec![None; 2], ..Graph::default() };
        let leading = function.params.iter().chain(&function.variables).map(|&id| (id, BlockIx::ENTRY));
        let in_blocks = function.block_indices().flat_map(|block| function[block].insts().map(move |id| (id, block)));
        for (id, block) in leading.chain(in_blocks) {
            let node = graph.add_node([]);
            graph.values.insert(id, (node, block));
        }
        function.params.iter().for_each(|&parameter| graph.add_instruction(module, parameter, BlockIx::ENTRY, scope));
        graph.open_region(None, UNIFORM, false);
        // For a merge block or continue target, the depth of the outermost region that it ends.
        let mut end_depths = vec![usize::MAX; function.blocks.len()];
        // Divergent if only some invocations may have returned or aborted.
        let mut terminated = UNIFORM;
        for (index, block) in function.block_indices().zip(&function.blocks) {
            let join = graph.close_regions(index, terminated);
            let Region { split, control, .. } = *graph.get_region();
            let mut control = graph.add_node([split, control, terminated]);
            let is_join = cfg.preds(index).iter().filter(|&&pred| pred < index).nth(1).is_some();
            if let Some(merge) = module.merge_target(block) {
                let continue_target = module.continue_target(block);
                let ends = [Some(merge), continue_target.filter(|&target| target != index)];
                for end in ends.into_iter().flatten() {
                    end_depths[end.index()] = end_depths[end.index()].min(graph.regions.len());
                    control = graph.open_region(Some(end), control, continue_target.is_some() && end == merge);
                }
            }
            graph.blocks.push((control, graph.current_loop));
            for &phi in &block.phis {
                let node = graph.values[&phi].0;
                graph.add_edge(if is_join { join } else { UNIFORM }, node);
                graph.add_instruction(module, phi, index, scope);
            }
            block.body.iter().for_each(|&id| graph.add_instruction(module, id, index, scope));
            if cfg.succs(index).len() > 1 {
                let condition = graph.get_use_node(module.arg(block.terminator, 0), index);
                let split = graph.get_region().split;
                graph.get_region().split = graph.add_node([split, condition]);
            } else if cfg.succs(index).is_empty() && module.op(block.terminator) != Op::Unreachable {
                terminated = graph.add_node([terminated, control]);
            }
            for &target in cfg.succs(index) {
                if target > index {
                    graph.add_escape(end_depths[target.index()]);
                    continue;
                }
                graph.is_unstructured |= !module.is_loop(&function[target]);
                for &phi in &function[target].phis {
                    let input = graph.get_use_node(module.phi_input(phi, block.label), index);
                    graph.add_edge(input, graph.values[&phi].0);
                }
            }
        }
        graph
    }

    /// Whether each node is reachable from [`DIVERGENT`].
    pub fn find_divergent_nodes(&self) -> Vec<bool> {
        let (mut is_divergent, mut worklist) = (vec![self.is_unstructured; self.first_edges.len()], vec![DIVERGENT]);
        while let Some(node) = worklist.pop() {
            if !std::mem::replace(&mut is_divergent[node], true) {
                let edges = std::iter::successors(self.first_edges[node], |&edge| self.edges[edge as usize].1);
                worklist.extend(edges.map(|edge| self.edges[edge as usize].0));
            }
        }
        is_divergent
    }

    fn add_node<const N: usize>(&mut self, sources: [Node; N]) -> Node {
        let node = self.first_edges.len();
        self.first_edges.push(None);
        sources.into_iter().for_each(|source| self.add_edge(source, node));
        node
    }

    fn add_edge(&mut self, from: Node, to: Node) {
        if from != UNIFORM {
            let next = self.first_edges[from].replace(self.edges.len() as u32);
            self.edges.push((to, next));
        }
    }

    fn add_instruction(&mut self, module: &Module, id: Id, block: BlockIx, scope: InvocationGroup) {
        let node = self.values[&id].0;
        match classify_result(module, id, scope) {
            Transfer::Uniform => {}
            Transfer::Divergent => self.add_edge(DIVERGENT, node),
            Transfer::Operands => {
                for operand in module.ids(id) {
                    let source = self.get_use_node(operand, block);
                    self.add_edge(source, node);
                }
            }
        }
    }

    /// The node of `value` as `block`, the current block, sees it: it includes the exits of the loops between the two.
    fn get_use_node(&mut self, value: Id, block: BlockIx) -> Node {
        let Some(&(node, definition)) = self.values.get(&value) else { return UNIFORM };
        let innermost = self.blocks.get(definition.index()).and_then(|entry| entry.1);
        let Some(innermost) = innermost.filter(|&index| self.loops[index].merge <= block) else { return node };
        let (mut outer, mut exits) = self.loops[innermost].ended_below;
        while let Some(index) = outer.filter(|&index| self.loops[index].merge <= block) {
            let (next, outer_exits) = self.loops[index].ended_below;
            (outer, exits) = (next, self.add_node([exits, outer_exits]));
        }
        self.loops[innermost].ended_below = (outer, exits);
        self.add_node([node, exits])
    }

    fn get_region(&mut self) -> &mut Region {
        self.regions.last_mut().expect("the function's region has no end")
    }

    /// Opens a region that is entered under `control`. Returns the region's own control node.
    fn open_region(&mut self, end: Option<BlockIx>, control: Node, is_loop: bool) -> Node {
        let (escape, control) = (self.add_node([]), self.add_node([control]));
        self.regions.push(Region { end, split: UNIFORM, escape, control, target_depth: usize::MAX, is_loop });
        if let Some(merge) = end.filter(|_| is_loop) {
            let (parent, exit) = (self.current_loop.replace(self.loops.len()), self.add_node([]));
            self.loops.push(Loop { merge, parent, exit, ended_below: (parent, exit) });
        }
        control
    }

    /// Closes the regions that end at `block`. Returns a node that is divergent if invocations may reach `block` over
    /// different edges.
    fn close_regions(&mut self, block: BlockIx, terminated: Node) -> Node {
        let mut join = None;
        while let Some(region) = self.regions.pop_if(|region| region.end == Some(block)) {
            join = Some(self.add_node([join.unwrap_or(UNIFORM), region.split]));
            if let Some(index) = self.current_loop.filter(|_| region.is_loop) {
                // Later iterations run without the invocations that have left.
                self.add_edge(region.split, self.loops[index].exit);
                self.add_edge(region.split, region.control);
                self.add_edge(terminated, region.control);
                self.current_loop = self.loops[index].parent;
            }
            if region.target_depth < self.regions.len() {
                let split = self.get_region().split;
                self.get_region().split = self.add_node([split, region.escape]);
                self.add_escape(region.target_depth);
            }
        }
        join.unwrap_or(self.get_region().split)
    }

    /// Records a branch from the current point to the end of the region at `target_depth`.
    fn add_escape(&mut self, target_depth: usize) {
        if target_depth < self.regions.len() - 1 {
            let region = self.get_region();
            region.target_depth = region.target_depth.min(target_depth);
            let Region { split, escape, .. } = *region;
            self.add_edge(split, escape);
        }
    }
}
