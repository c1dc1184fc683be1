//! Replaces the terminators that prevent inlining a function into a continue construct. Linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{FunctionControl, Op};
use spirula_ir::views::FunctionHeader;
use spirula_ir::{Block, Builder, CallGraph, Cfg, Constructs, Function, Id, Module};

/// Whether `function` has the `DontInline` control.
pub fn has_dont_inline(module: &Module, function: &Function) -> bool {
    FunctionHeader::new(module, function.id).control().contains(FunctionControl::DontInline)
}

/// Returns the indices of the functions that may be called from a continue construct.
fn find_continue_callees(module: &Module) -> Vec<usize> {
    let callees = |block: &Block| block.body.iter().filter_map(|&id| Some(module.call(id)?.0)).collect::<Vec<Id>>();
    let mut direct_callees = Vec::new();
    for function in module.functions.iter().filter(|function| function.insts().any(|id| module.call(id).is_some())) {
        let constructs = Constructs::new(module, function, Cfg::structural(module, function).reverse_postorder());
        let blocks = function.block_indices().filter(|&block| constructs[block].in_continue);
        direct_callees.extend(blocks.flat_map(|block| callees(&function[block])));
    }
    if direct_callees.is_empty() {
        return Vec::new();
    }
    let roots =
        direct_callees.into_iter().filter(|&id| module.function(id).is_some()).map(|id| module.function_index(id));
    let is_called = CallGraph::new(module, false).find_callees(roots);
    (0..is_called.len()).filter(|&index| is_called[index]).collect()
}

/// Replaces each `OpKill` and `OpTerminateInvocation` in a function that a continue construct may call by a call to a
/// wrapper, so that the function can be inlined. Returns whether there were any.
pub fn wrap_aborts(module: &mut Module) -> bool {
    if module.functions.len() == 1 || !module.has_capability(spirula_grammar::Capability::Shader) {
        return false;
    }
    let mut wrappers: FxHashMap<Op, Id> = FxHashMap::default();
    for index in find_continue_callees(module) {
        if has_dont_inline(module, &module.functions[index]) {
            continue;
        }
        module.edit_function(index, |module, function| {
            let result = module.ty(function.id);
            for block in &mut function.blocks {
                let op = module.op(block.terminator);
                if matches!(op, Op::Kill | Op::TerminateInvocation) {
                    let (wrapper, void) =
                        (*wrappers.entry(op).or_insert_with(|| create_abort_wrapper(module, op)), module.type_void());
                    Builder::at(module, &mut block.body, block.terminator).op(Op::FunctionCall, void, &[wrapper]);
                    replace_with_return(module, block.terminator, result);
                }
            }
        });
    }
    !wrappers.is_empty()
}

/// Replaces each `OpUnreachable` with a predecessor, in a function that a continue construct may call, by a return, so
/// that the function can be inlined. Its behavior was undefined. Returns whether there were any.
pub fn return_from_unreachable(module: &mut Module) -> bool {
    if module.functions.len() == 1 || !module.has_capability(spirula_grammar::Capability::Shader) {
        return false;
    }
    let mut changed = false;
    for index in find_continue_callees(module) {
        module.edit_function(index, |module, function| {
            let (result, cfg) = (module.ty(function.id), Cfg::new(module, function));
            for block in function.block_indices().filter(|&block| block.index() == 0 || !cfg.preds(block).is_empty()) {
                if module.op(function[block].terminator) == Op::Unreachable {
                    replace_with_return(module, function[block].terminator, result);
                    changed = true;
                }
            }
        });
    }
    changed
}

fn replace_with_return(module: &mut Module, terminator: Id, result: Id) {
    let value = (module.op(result) != Op::TypeVoid).then(|| module.undef(result));
    module.rewrite_ids(terminator, value.map_or(Op::Return, |_| Op::ReturnValue), value.as_slice());
}

fn create_abort_wrapper(module: &mut Module, abort: Op) -> Id {
    let (void, mut function) = (module.type_void(), Function::default());
    let ty = module.type_function(void, &[]);
    function.id = module.create(Op::Function, void, &[FunctionControl::DontInline.0, ty.0]);
    let (id, block) = (function.id, module.add_block(&mut function));
    module.rewrite_ids(function[block].terminator, abort, &[]);
    module.add_function(function);
    id
}
