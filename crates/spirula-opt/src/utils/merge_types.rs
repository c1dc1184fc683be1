//! Merges the equal types and constants of a module, such as those that linking duplicates.
//!
//! Two are equal if their opcodes, operands and decorations are. Recursive types are compared by partition refinement:
//! all forward-declared pointers start in one class, and each round splits classes.

use rustc_hash::FxHashMap;
use spirula_grammar::{Class, Op};
use spirula_ir::{Id, IdMap, Module};

/// After this many rounds, recursive types are left distinct. That keeps the cost linear.
const MAX_ROUNDS: usize = 64;

pub fn merge_types(module: &mut Module) {
    let is_mergeable = |&id: &Id| match module.op(id) {
        Op::Constant | Op::ConstantTrue | Op::ConstantFalse | Op::ConstantNull | Op::ConstantComposite => true,
        op => {
            module.has_result(id)
                && op
                    .info()
                    .is_some_and(|info| info.class() == Class::TypeDeclaration || info.name().starts_with("OpType"))
        }
    };
    // An instruction that is followed by a continuation has more operands than its own words.
    let is_continuation =
        |id: &Id| matches!(module.op(*id), Op::TypeStructContinuedINTEL | Op::ConstantCompositeContinuedINTEL);
    let complete_globals = module
        .globals
        .iter()
        .enumerate()
        .filter(|(position, _)| !module.globals.get(position + 1).is_some_and(is_continuation));
    let candidates: Vec<Id> = complete_globals.map(|(_, &id)| id).filter(is_mergeable).collect();
    let forward_pointers: Vec<Id> = module
        .globals
        .iter()
        .filter(|&&id| module.op(id) == Op::TypeForwardPointer)
        .map(|&id| module.unary_operand(id))
        .collect();

    // The first instruction of each instruction's class; `Id::NONE` means itself.
    let mut representatives = IdMap::<Id>::with_len(module.id_count());
    forward_pointers.iter().for_each(|&pointer| representatives[pointer] = forward_pointers[0]);
    let has_converged = (0..MAX_ROUNDS).any(|_| {
        let before: Vec<Id> = forward_pointers.iter().map(|&pointer| representatives[pointer]).collect();
        refine_classes(module, &candidates, &forward_pointers, &mut representatives);
        forward_pointers.iter().map(|&pointer| representatives[pointer]).eq(before)
    });
    if !has_converged {
        forward_pointers.iter().for_each(|&pointer| representatives[pointer] = pointer);
        refine_classes(module, &candidates, &forward_pointers, &mut representatives);
        forward_pointers.iter().for_each(|&pointer| representatives[pointer] = pointer);
    }
    candidates.iter().for_each(|&id| module.replace_with_alias(id, representatives[id]));
    module.resolve_all_aliases();

    // A logical copy must change the type.
    let code: Vec<Id> = module
        .functions
        .iter()
        .flat_map(|function| function.insts())
        .filter(|&id| module.op(id) == Op::CopyLogical)
        .collect();
    for copy in code {
        if module.ty(copy) == module.ty(module.unary_operand(copy)) {
            module.rewrite_ids(copy, Op::CopyObject, &[module.unary_operand(copy)]);
        }
    }
}

/// Performs one round of refinement. Uses of `forward_pointers` see the classes of the previous round.
fn refine_classes(module: &Module, candidates: &[Id], forward_pointers: &[Id], representatives: &mut IdMap<Id>) {
    let previous: FxHashMap<Id, Id> =
        forward_pointers.iter().map(|&pointer| (pointer, representatives[pointer])).collect();
    let mut classes = FxHashMap::default();
    for &id in candidates {
        let class = |id: Id| previous.get(&id).copied().or(representatives[id].some()).unwrap_or(id).0;
        let key = |inst: Id, from: usize| -> Vec<u32> {
            let operands = module.args(inst).iter().enumerate().skip(from);
            let operands =
                operands.map(|(position, &arg)| if module.is_id(inst, position) { class(arg) } else { arg.0 });
            [module.op(inst).0.into(), class(module.ty(inst))].into_iter().chain(operands).collect()
        };
        let mut decorations: Vec<_> = module.decorations(id).map(|decoration| key(decoration.inst, 1)).collect();
        decorations.sort_unstable();
        decorations.dedup();
        let key = (key(id, 0), decorations);
        representatives[id] = *classes.entry(key).or_insert(id);
    }
}
