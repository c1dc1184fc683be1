//! Estimates of a module's size that do not depend on its debug information. Linear in the module.

use spirula_grammar::{LoopControl, Op};
use spirula_ir::{CallGraph, Function, Id, IdMap, Module};

/// About how many words the `OpName` of a function, a parameter or a variable takes.
const NAME_WORDS: usize = 4;

/// The words of the code and of the globals that it uses, as if each declaration had a name.
pub fn estimate_word_count(module: &Module) -> usize {
    let mut is_counted: IdMap<bool> = IdMap::with_len(module.id_count());
    let mut word_count = 0;
    let mut worklist: Vec<Id> = Vec::new();
    for function in &module.functions {
        let labels = function.blocks.iter().map(|block| block.label);
        worklist.extend(iter_code(module, function).chain(labels).chain([function.id]));
    }
    while let Some(id) = worklist.pop() {
        if id.is_none() || std::mem::replace(&mut is_counted[id], true) {
            continue;
        }
        let is_named = matches!(module.op(id), Op::Function | Op::FunctionParameter | Op::Variable);
        word_count += 1 + usize::from(module.ty(id).is_some()) + usize::from(module.has_result(id));
        word_count += module.words(id).len() + if is_named { NAME_WORDS } else { 0 };
        worklist.extend(module.ids(id).chain([module.ty(id)]).filter(|&operand| !is_counted[operand]));
    }
    word_count
}

/// The instruction count of the module, if inlining its calls or unrolling its hinted loops might lower that.
pub fn count_expandable_instructions(module: &Module) -> Option<usize> {
    let is_hinted = |block| module.loop_control(block).contains(LoopControl::Unroll);
    if module.functions.len() <= 1 && !module.functions.iter().flat_map(|function| &function.blocks).any(is_hinted) {
        return None;
    }
    let graph = CallGraph::new(module, false);
    let sizes: Vec<usize> = module.functions.iter().map(|function| iter_code(module, function).count()).collect();
    let mut expanded_sizes = sizes.clone();
    for &index in &graph.bottom_up {
        let callee_sizes = graph.nodes[index].callees.iter().map(|&callee| expanded_sizes[callee]);
        expanded_sizes[index] = callee_sizes.fold(sizes[index], usize::saturating_add);
    }
    let root_sizes = graph.nodes.iter().zip(expanded_sizes).filter(|(node, _)| node.is_root).map(|(_, size)| size);
    let size: usize = sizes.iter().sum();
    // Optimizing the inlined code seldom removes more than half of it.
    (root_sizes.fold(0, usize::saturating_add) <= 2 * size).then_some(size)
}

fn iter_code<'a>(module: &'a Module, function: &'a Function) -> impl Iterator<Item = Id> + 'a {
    function.insts().filter(|&id| !module.is_removed(id) && module.debug_inst(id).is_none())
}
