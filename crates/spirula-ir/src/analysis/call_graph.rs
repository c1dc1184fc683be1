//! The call graph of a module, and the functions that it reaches from the entry points and exports.

use crate::{Effect, Id, Module};
use spirula_grammar::{Capability, Op};

/// A function in the [`CallGraph`].
#[derive(Clone, Default)]
pub struct CallGraphNode {
    /// The functions that it calls, once for each call.
    pub callees: Vec<usize>,
    /// The functions that it names other than by calling them.
    mentions: Vec<usize>,
    /// How many calls reachable functions make to it.
    pub calls: usize,
    /// It is an entry point, exported, or named other than by a call, so it must stay.
    pub is_root: bool,
    /// A cycle of calls closes at it.
    pub is_recursive: bool,
    /// A root reaches it.
    pub is_reached: bool,
    /// An instruction of it names a function that must come first, so its code cannot move ahead of that.
    pub is_anchored: bool,
}

/// The calls between functions. A function is identified by its index in [`Module::functions`].
pub struct CallGraph {
    /// One node per function.
    pub nodes: Vec<CallGraphNode>,
    /// The reachable functions, each after those that it calls.
    pub bottom_up: Vec<usize>,
}

impl CallGraph {
    /// With `keep_all`, a function that nothing calls counts as a root.
    pub fn new(module: &Module, keep_all: bool) -> CallGraph {
        let mut nodes = vec![CallGraphNode::default(); module.functions.len()];
        let index = |id: Id| module.function(id).map(|_| module.function_index(id));
        let is_weak = |id| module.ext_inst(id).is_some();
        for (node, function) in nodes.iter_mut().zip(&module.functions) {
            node.is_root = module.is_exported(function.id);
            for &id in function.blocks.iter().flat_map(|block| &block.body) {
                match module.op(id) {
                    Op::FunctionCall => node.callees.extend(index(module.arg(id, 0))),
                    // A non-semantic instruction that we do not know stays, and may name anything.
                    op if may_name_function(op) || op == Op::ExtInst && module.effect(id) == Effect::Kept => {
                        node.mentions.extend(module.ids(id).filter_map(index))
                    }
                    _ => {}
                }
            }
            // Only kernels have instructions that may name a later function.
            node.is_anchored = !node.mentions.is_empty() && !module.has_capability(Capability::Kernel);
        }
        let global_users = module
            .entry_points
            .iter()
            .chain(&module.globals)
            .filter(|&&id| may_name_function(module.op(id)) && !is_weak(id));
        global_users.flat_map(|&id| module.ids(id).filter_map(index)).for_each(|root| nodes[root].is_root = true);

        let mut graph = CallGraph { bottom_up: Vec::with_capacity(nodes.len()), nodes };
        let mut on_path = vec![false; graph.nodes.len()];
        let mut roots: Vec<usize> =
            (0..graph.nodes.len()).rev().filter(|&position| graph.nodes[position].is_root).collect();
        let mut rest = (0..graph.nodes.len()).filter(|_| keep_all);
        while let Some(root) = roots.pop().or_else(|| rest.next()) {
            if !graph.nodes[root].is_reached {
                graph.nodes[root].is_root = true;
                graph.visit(root, &mut on_path, &mut roots);
            }
        }
        graph
    }

    /// Returns one flag per function: whether it is in `roots`, or is called from one directly or indirectly.
    pub fn find_callees(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let (mut is_called, mut worklist) = (vec![false; self.nodes.len()], Vec::from_iter(roots));
        while let Some(index) = worklist.pop() {
            if !std::mem::replace(&mut is_called[index], true) {
                worklist.extend(&self.nodes[index].callees);
            }
        }
        is_called
    }

    fn visit(&mut self, root: usize, on_path: &mut [bool], roots: &mut Vec<usize>) {
        let mut stack = vec![(root, 0)];
        (self.nodes[root].is_reached, on_path[root]) = (true, true);
        while let Some((position, next)) = stack.last_mut() {
            let Some(&callee) = self.nodes[*position].callees.get(*next) else {
                for mentioned in std::mem::take(&mut self.nodes[*position].mentions) {
                    self.nodes[mentioned].is_root = true;
                    roots.push(mentioned);
                }
                on_path[*position] = false;
                self.bottom_up.push(*position);
                stack.pop();
                continue;
            };
            *next += 1;
            let node = &mut self.nodes[callee];
            (node.calls, node.is_recursive) = (node.calls + 1, node.is_recursive || on_path[callee]);
            if !std::mem::replace(&mut node.is_reached, true) {
                on_path[callee] = true;
                stack.push((callee, 0));
            }
        }
    }
}

/// Whether an instruction with this opcode, other than a call, can have a function as an operand.
#[inline]
fn may_name_function(op: Op) -> bool {
    op >= Op::EnqueueKernel && op != Op::ExtInstWithForwardRefsKHR && op <= Op(u16::MAX - 1) || op == Op::EntryPoint
}
