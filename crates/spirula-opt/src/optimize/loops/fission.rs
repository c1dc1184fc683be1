//! Loop fission: a loop whose register pressure is above a threshold becomes two loops, if it has independent parts.
//!
//! Both loops repeat the control flow and whatever depends only on it. Dead code elimination must follow.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::{Id, Module};

use super::dependences::{classify_accesses, is_control_flow};
use super::shape::{estimate_register_pressure, transform_simple_loops};
use crate::optimize::runner::{Changes, FunctionContext};

pub fn split_loops(context: &mut FunctionContext, register_threshold: usize) -> Changes {
    transform_simple_loops(context, |module, function, _, optimizer, found| {
        // An earlier split may have replaced a value that this loop uses.
        let instructions = found.list_instructions(function);
        instructions.iter().for_each(|&id| module.resolve_operands(id));
        if estimate_register_pressure(module, &instructions) <= register_threshold {
            return None;
        }
        let classes = classify_accesses(module, &optimizer.info, &instructions)?;
        let (first_part, second_part) = partition_instructions(module, &instructions, &classes)?;
        optimizer.growth_budget = optimizer.growth_budget.checked_sub(instructions.len())?;
        let map = &mut optimizer.table_storage.borrow::<Id>();
        found.insert_copy(module, function, map, false);
        second_part.into_iter().filter_map(|id| map.get(id)).for_each(|copy| module.remove(copy));
        for (id, copy) in first_part.into_iter().filter_map(|id| Some((id, map.get(id)?))) {
            if module.has_result(id) { module.replace_with_alias(id, copy) } else { module.remove(id) }
        }
        Some(found.blocks.end)
    })
}

/// The instructions of only the first loop and of only the second, if there are two independent parts.
fn partition_instructions(module: &Module, instructions: &[Id], classes: &[Vec<Id>]) -> Option<(Vec<Id>, Vec<Id>)> {
    let in_loop: FxHashSet<Id> = instructions.iter().copied().collect();
    let accesses: FxHashSet<Id> = classes.iter().flatten().copied().collect();
    let iter_operands = |id| module.ids(id).filter(|operand| in_loop.contains(operand));
    let mut shared = FxHashSet::default();
    let mut pending: Vec<Id> = instructions.iter().copied().filter(|&id| is_control_flow(module.op(id))).collect();
    while let Some(id) = pending.pop() {
        if accesses.contains(&id) {
            return None;
        }
        if shared.insert(id) {
            pending.extend(iter_operands(id));
        }
    }
    let mut neighbors: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    let mut connect = |a: Id, b: Id| [(a, b), (b, a)].map(|(from, to)| neighbors.entry(from).or_default().push(to));
    for &id in instructions {
        if module.op(id) != Op::Phi && !accesses.contains(&id) && iter_operands(id).all(|it| shared.contains(&it)) {
            shared.insert(id);
        }
    }
    for &id in instructions.iter().filter(|id| !shared.contains(id)) {
        iter_operands(id).filter(|operand| !shared.contains(operand)).for_each(|operand| _ = connect(id, operand));
    }
    classes.iter().flat_map(|class| class.array_windows()).for_each(|&[a, b]| _ = connect(a, b));

    let (mut visited, mut components) = (shared, Vec::new());
    for &root in instructions {
        let (mut component, mut pending) = (Vec::new(), vec![root]);
        while let Some(id) = pending.pop() {
            if visited.insert(id) {
                component.push(id);
                pending.extend(neighbors.get(&id).into_iter().flatten());
            }
        }
        components.extend((!component.is_empty()).then_some(component));
    }
    let (first, second) = components.split_at(components.len() / 2);
    (!first.is_empty()).then(|| (first.concat(), second.concat()))
}
