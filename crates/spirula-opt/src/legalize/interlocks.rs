//! `--invocation-interlock-placement`: every path through a fragment shader begins and ends its interlock exactly once.
//!
//! HLSL front ends wrap each access to a rasterizer-ordered view in a critical section of its own. They become one,
//! which starts before the first and ends after the last, outside every construct. A return within it ends it too.

use rustc_hash::FxHashSet;
use spirula_grammar::{Capability, ExecutionModel, Op};
use spirula_ir::{BlockIx, CallGraph, Constructs, Function, Id, Module};

use crate::utils::traversal;

fn is_interlock(module: &Module, id: Id) -> bool {
    matches!(module.op(id), Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT)
}

/// Returns whether any interlock moved.
pub fn place_interlocks(module: &mut Module) -> bool {
    let capabilities = [
        Capability::FragmentShaderPixelInterlockEXT,
        Capability::FragmentShaderSampleInterlockEXT,
        Capability::FragmentShaderShadingRateInterlockEXT,
    ];
    if !capabilities.into_iter().any(|capability| module.has_capability(capability)) {
        return false;
    }
    let list_opcodes =
        |module: &Module| traversal::iter_instructions(module).map(|id| module.op(id)).collect::<Vec<Op>>();
    let before = list_opcodes(module);
    let fragments = module.entries().filter(|entry| entry.model == ExecutionModel::Fragment);
    let entries: FxHashSet<Id> = fragments.map(|entry| entry.function).collect();
    // The functions whose calls must lie within the critical section.
    let mut critical = FxHashSet::default();
    for index in CallGraph::new(module, false).bottom_up.into_iter().filter(|_| !entries.is_empty()) {
        module.edit_function(index, |module, function| {
            let is_critical = |module: &Module, id| {
                is_interlock(module, id) || module.call(id).is_some_and(|(callee, _)| critical.contains(&callee))
            };
            if !function.insts().any(|id| is_critical(module, id)) {
                return;
            }
            if entries.contains(&function.id) {
                place_critical_section(module, function, &is_critical);
            } else if !module.is_decorated(function.id, spirula_grammar::Decoration::LinkageAttributes) {
                function.blocks.iter_mut().for_each(|block| block.body.retain(|&id| !is_interlock(module, id)));
                critical.insert(function.id);
            }
        });
    }
    list_opcodes(module) != before
}

fn place_critical_section(module: &mut Module, function: &mut Function, is_critical: &dyn Fn(&Module, Id) -> bool) {
    module.normalize(function);
    let constructs = Constructs::new(module, function, function.block_indices());
    let runs_once = |block: &BlockIx| constructs[*block].header.is_none() && !module.is_loop(&function[*block]);
    let iter_critical = |block: BlockIx| {
        function[block].body.iter().enumerate().filter(|critical_inst| is_critical(module, *critical_inst.1))
    };
    let has_critical = |block: &BlockIx| iter_critical(*block).next().is_some();
    let Some((first, last)) =
        function.block_indices().find(has_critical).zip(function.block_indices().rfind(has_critical))
    else {
        return;
    };
    // Positions count the instructions that stay, so that they hold once the old interlocks are gone.
    let position = |block: BlockIx, index: usize| {
        function[block].body[..index].iter().filter(|&&id| !is_interlock(module, id)).count()
    };
    let begin = function.block_indices().rfind(|block| *block <= first && runs_once(block)).unwrap_or(BlockIx::ENTRY);
    let begin_position = position(
        begin,
        iter_critical(begin).next().map_or(function[begin].body.len(), |critical_inst| critical_inst.0),
    );
    let end = function.block_indices().find(|block| *block >= last && runs_once(block));
    let end_position = end
        .map(|end| (end, position(end, iter_critical(end).next_back().map_or(0, |critical_inst| critical_inst.0 + 1))));
    let is_within = |block: &BlockIx| *block >= begin && end.is_none_or(|end| *block < end);
    let returns =
        function.block_indices().filter(is_within).filter(|&block| module.op(function[block].terminator) == Op::Return);
    let is_reached = |&(block, _): &(BlockIx, usize)| {
        block == last || module.op(function[block].terminator) != Op::Unreachable || !function[block].body.is_empty()
    };
    let ends: Vec<_> = returns
        .map(|block| (block, position(block, function[block].body.len())))
        .chain(end_position.filter(is_reached))
        .collect();

    function.blocks.iter_mut().for_each(|block| block.body.retain(|&id| !is_interlock(module, id)));
    let ends = ends.into_iter().map(|index| (index, Op::EndInvocationInterlockEXT));
    for ((block, index), op) in ends.chain([((begin, begin_position), Op::BeginInvocationInterlockEXT)]) {
        function[block].body.insert(index, module.create(op, Id::NONE, &[]));
    }
}
