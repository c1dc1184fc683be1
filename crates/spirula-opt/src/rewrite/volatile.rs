//! `--spread-volatile-semantics`: built-ins that can change within an invocation are read as volatile.
//!
//! Without the Vulkan memory model their variables are decorated. With it, each read gets the memory operand, in the
//! functions that an affected entry point reaches. Linear in the module for each of the three rules.

use spirula_grammar::{BuiltIn, Capability, Decoration, MemoryAccess, Op};
use spirula_ir::origin::Origins;
use spirula_ir::views::{CopyMemory, Load};
use spirula_ir::{CallGraph, Id, Module, VOLATILE_BUILT_INS, VolatileBuiltIns};

use crate::error::PassResult;
use crate::utils::traversal;

pub fn spread_volatile_semantics(module: &mut Module) -> PassResult {
    for VolatileBuiltIns { built_ins, stages, min_minor_version: minor } in VOLATILE_BUILT_INS {
        if !module.is_at_least(minor) || !module.entries().any(|entry| stages.contains(&entry.model)) {
            continue;
        }
        module.resolve_all_aliases();
        let entries = || module.entries().filter(|entry| stages.contains(&entry.model));
        let can_change = |&variable: &Id| {
            let decorations =
                module.decorations(variable).chain(module.decorations(module.pointee(module.ty(variable))));
            let mut found = decorations.filter(|found| found.kind == Decoration::BuiltIn);
            found.any(|found| found.params.iter().any(|&built_in| built_ins.contains(&BuiltIn(built_in))))
        };
        let variables: Vec<Id> = entries().flat_map(|entry| entry.interface).copied().filter(can_change).collect();
        if !module.has_capability(Capability::VulkanMemoryModel) {
            variables.into_iter().for_each(|variable| module.decorate(variable, Decoration::Volatile, &[]));
        } else if !variables.is_empty() {
            let roots = entries().map(|entry| entry.function).collect();
            mark_reads(module, variables, roots);
        }
    }
    Ok(())
}

/// Adds `Volatile` to each read of the variables in these functions, and in those that they call.
fn mark_reads(module: &mut Module, variables: Vec<Id>, functions: Vec<Id>) {
    let can_change = Origins::new(module).compute_forward_slice(variables);
    let roots = functions.into_iter().filter(|&id| module.function(id).is_some()).map(|id| module.function_index(id));
    let (is_called, mut reads) = (CallGraph::new(module, false).find_callees(roots), Vec::new());
    for (function, _) in module.functions.iter().zip(is_called).filter(|&(_, is_called)| is_called) {
        for id in function.insts() {
            match module.op(id) {
                Op::Load if can_change[Load::new(module, id).pointer()] => reads.push((id, Load::POINTER + 1)),
                Op::CopyMemory | Op::CopyMemorySized if can_change[CopyMemory::new(module, id).source()] => {
                    // A single mask holds for both the target and the source.
                    let (first, second) = (
                        traversal::get_target_access_position(module, id),
                        traversal::get_source_access_position(module, id),
                    );
                    reads.push((id, if second < module.words(id).len() { second } else { first }));
                }
                _ => {}
            }
        }
    }
    for (id, position) in reads {
        let mut words = module.words(id).to_vec();
        words.resize(words.len().max(position + 1), 0);
        words[position] |= MemoryAccess::Volatile.0;
        module.set_words(id, &words);
    }
}
