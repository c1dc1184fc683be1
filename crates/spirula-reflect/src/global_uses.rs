//! Which functions and global variables each function and entry point uses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Op, StorageClass};
use spirula_ir::{Id, Module, Reachability};

/// The functions and global variables that each function or initializer references, without duplicates.
pub struct GlobalUses(FxHashMap<Id, Vec<Id>>);

impl GlobalUses {
    /// Scans every function and global initializer of `module`.
    pub fn new(module: &Module) -> GlobalUses {
        let is_variable = |id| matches!(module.op(id), Op::Variable | Op::UntypedVariableKHR);
        let is_global = |&id: &Id| {
            module.op(id) == Op::Function
                || is_variable(id) && module.get_variable_storage_class(id) != StorageClass::Function
        };
        let function_uses = module.functions.iter().map(|function| {
            let mut named: Vec<Id> = function.insts().flat_map(|id| module.ids(id)).filter(is_global).collect();
            named.sort_unstable();
            named.dedup();
            (function.id, named)
        });
        let initializer_uses = module
            .globals
            .iter()
            .filter(|&&id| is_variable(id))
            .map(|&id| (id, module.ids(id).filter(is_global).collect()));
        GlobalUses(function_uses.chain(initializer_uses).collect())
    }

    /// Returns the functions and variables that are reachable from `roots`, including those.
    pub fn find_reachable(&self, roots: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
        let (mut reached, mut worklist) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(id) = worklist.pop() {
            if reached.insert(id) {
                worklist.extend(self.0.get(&id).into_iter().flatten());
            }
        }
        reached
    }
}

/// For each of `module.entry_points`, the global variables that it uses and `is_candidate` accepts, in declaration order.
pub fn find_used_variables(module: &Module, is_candidate: impl Fn(Id) -> bool) -> Vec<Vec<Id>> {
    let uses = GlobalUses::new(module).0;
    // A variable is an inner node, since its initializer may name others. A candidate also has a leaf.
    let variables = module.globals.iter().copied().filter(|id| uses.contains_key(id));
    let nodes: Vec<Id> = variables.clone().chain(module.functions.iter().map(|function| function.id)).collect();
    let leaves: Vec<Id> = variables.filter(|&id| is_candidate(id)).collect();
    let node_indices: FxHashMap<Id, u32> = nodes.iter().copied().zip(0..).collect();
    let leaf_indices: FxHashMap<Id, u32> = leaves.iter().copied().zip(nodes.len() as u32..).collect();
    let mut graph = Reachability::new(nodes.len(), leaves.len(), module.entry_points.len(), |node| {
        let named = uses[&nodes[node]].iter().filter_map(|id| node_indices.get(id));
        named.chain(leaf_indices.get(&nodes[node])).copied()
    });
    let get_root = |&inst: &Id| node_indices.get(&module.entry_point(inst).function).map(|&node| node as usize);
    let mut lists = vec![Vec::new(); module.entry_points.len()];
    let batches = module.entry_points.chunks(Reachability::BATCH_SIZE);
    for (batch, lists) in batches.zip(lists.chunks_mut(Reachability::BATCH_SIZE)) {
        for (leaf, mut entry_mask) in graph.find_leaves(batch.iter().map(get_root)) {
            while entry_mask != 0 {
                lists[entry_mask.trailing_zeros() as usize].push(leaves[leaf]);
                entry_mask &= entry_mask - 1;
            }
        }
    }
    lists
}
