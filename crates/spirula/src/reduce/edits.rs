//! The edits that shrink a module. None need keep its meaning, and one that makes it invalid is simply not taken.

use spirula_grammar::Op;
use spirula_ir::{Block, Cfg, Function, Id, IdMap, Module};

/// Asked once at each site, in a fixed order: whether to edit there.
type Choose<'a> = &'a mut dyn FnMut() -> bool;

pub type Edit = fn(&mut Module, Choose);

/// Those that remove most come first.
pub const ALL: [Edit; 16] = [
    remove_declarations,
    remove_functions,
    |module, choose| edit_branches(module, choose, skip_construct),
    |module, choose| edit_branches(module, choose, return_early),
    |module, choose| edit_branches(module, choose, |module, _, block| take_side(module, block, 0)),
    |module, choose| edit_branches(module, choose, |module, _, block| take_side(module, block, 1)),
    |module, choose| edit_branches(module, choose, |module, _, block| drop_case(module, block)),
    remove_unused,
    |module, choose| replace_values(module, choose, |module, id| constant(module, id, 0)),
    remove_unused,
    |module, choose| replace_values(module, choose, |module, id| operand(module, id, 0)),
    |module, choose| replace_values(module, choose, |module, id| operand(module, id, 1)),
    |module, choose| replace_values(module, choose, |module, id| constant(module, id, 1)),
    remove_unused,
    run_loops_once,
    fuse_blocks,
];

/// Capabilities, extensions, entry points, modes, names and decorations.
fn remove_declarations(module: &mut Module, choose: Choose) {
    let sections = [
        &module.capabilities,
        &module.extensions,
        &module.entry_points,
        &module.execution_modes,
        &module.sources,
        &module.names,
        &module.annotations,
    ];
    let chosen: Vec<Id> =
        sections.into_iter().flatten().copied().filter(|&id| !module.has_result(id) && choose()).collect();
    chosen.into_iter().for_each(|id| module.remove(id));
}

/// Functions that nothing names.
fn remove_functions(module: &mut Module, choose: Choose) {
    let mut is_named: IdMap<bool> = IdMap::default();
    let users = module.source_order().iter().filter(|&&id| module.op(id) != Op::Name);
    users.flat_map(|&id| module.ids(id)).for_each(|operand| is_named[operand] = true);
    module.retain_functions(|_, function| is_named[function.id] || !choose());
}

/// Instructions and variables whose results only other such instructions use, stores and calls included.
fn remove_unused(module: &mut Module, choose: Choose) {
    module.edit_functions(|module, function| {
        let mut uses: IdMap<u32> = IdMap::default();
        function.insts().flat_map(|id| module.ids(id)).for_each(|operand| uses[operand] += 1);
        let code = function.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body));
        for &id in function.variables.iter().chain(code).rev() {
            // What has no effect goes along with its last use.
            let is_idle = module.effect(id).is_removable();
            if uses[id] == 0 && choose() || uses[id] == u32::MAX && is_idle {
                for operand in module.ids(id) {
                    uses[operand] = uses[operand].checked_sub(1).filter(|&left| left > 0).unwrap_or(u32::MAX);
                }
                module.remove(id);
            }
        }
    });
}

fn replace_values(module: &mut Module, choose: Choose, stand_in: fn(&mut Module, Id) -> Option<Id>) {
    module.edit_functions(|module, function| {
        for &id in function.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body)) {
            if let Some(value) = stand_in(module, id).filter(|&value| module.resolve(value) != id && choose()) {
                module.replace_with_alias(id, value);
            }
        }
    });
}

/// A constant of the instruction's type, if it has any.
fn constant(module: &mut Module, id: Id, bits: u64) -> Option<Id> {
    let ty = module.ty(id);
    match module.op(module.scalar_type(module.strip_arrays(ty))) {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeStruct if bits == 0 => Some(module.null(ty)),
        Op::TypeBool | Op::TypeInt if module.scalar_type(ty) == ty => Some(module.constant(ty, bits)),
        _ => None,
    }
}

/// One of the operands that have the instruction's own type.
fn operand(module: &mut Module, id: Id, nth: usize) -> Option<Id> {
    let fits = |&operand: &Id| module.ty(operand) == module.ty(id) && module.op(operand) != Op::Function;
    module.ids(id).filter(fits).nth(nth).filter(|_| module.ty(id).is_some())
}

/// The new ending of a block: whether it keeps its merge instruction, and the opcode and operands of its terminator.
type Ending = (bool, Op, Vec<u32>);

fn edit_branches(module: &mut Module, choose: Choose, ending: fn(&mut Module, Id, &Block) -> Option<Ending>) {
    module.edit_functions(|module, function| {
        let mut changed = false;
        for block in &mut function.blocks {
            if let Some((keeps_merge, op, words)) = ending(module, function.id, block).filter(|_| choose()) {
                module.rewrite(block.terminator, op, Id::NONE, &words);
                block.merge = if keeps_merge { block.merge } else { Id::NONE };
                changed = true;
            }
        }
        if changed {
            tidy(module, function);
        }
    });
}

/// Drops the blocks that can no longer be reached. Whatever else used their values gets `OpUndef`.
fn tidy(module: &mut Module, function: &mut Function) {
    let before: Vec<Id> = function.insts().filter(|&id| module.ty(id).is_some()).collect();
    module.normalize(function);
    let mut stays: IdMap<bool> = IdMap::default();
    function.insts().for_each(|id| stays[id] = true);
    for id in before.into_iter().filter(|&id| !stays[id]) {
        if function.insts().any(|user| module.ids(user).any(|operand| operand == id)) {
            let undef = module.undef(module.ty(id));
            module.replace_with_alias(id, undef);
        }
    }
}

fn skip_construct(module: &mut Module, _: Id, block: &Block) -> Option<Ending> {
    module.merge_target(block).map(|_| (false, Op::Branch, vec![module.word(block.merge, 0)]))
}

fn return_early(module: &mut Module, function: Id, block: &Block) -> Option<Ending> {
    module.targets(block.terminator).next()?;
    Some(match module.op(module.ty(function)) {
        Op::TypeVoid => (false, Op::Return, Vec::new()),
        _ => (false, Op::ReturnValue, vec![constant(module, function, 0)?.0]),
    })
}

fn take_side(module: &mut Module, block: &Block, side: usize) -> Option<Ending> {
    let target = module.targets(block.terminator).nth(side).filter(|_| module.op(block.terminator) != Op::Branch)?;
    Some((module.is_loop(block), Op::Branch, vec![target.0]))
}

fn drop_case(module: &mut Module, block: &Block) -> Option<Ending> {
    let (words, cases) = (module.words(block.terminator), module.targets(block.terminator).count().saturating_sub(1));
    (module.op(block.terminator) == Op::Switch && cases > 0)
        .then(|| (true, Op::Switch, words[..words.len() - (words.len() - 2) / cases].to_vec()))
}

/// Leads the back edge of a loop to its merge block.
fn run_loops_once(module: &mut Module, choose: Choose) {
    module.edit_functions(|module, function| {
        let (cfg, mut changed) = (Cfg::new(module, function), false);
        for header in function.block_indices() {
            if let Some(&latch) = cfg.preds(header).last().filter(|_| module.is_loop(&function[header]) && choose()) {
                let merge = module.arg(std::mem::take(&mut function[header].merge), 0);
                module.set_branch(&mut function[latch], merge);
                changed = true;
            }
        }
        if changed {
            tidy(module, function);
        }
    });
}

/// Joins a block to its only predecessor, if that has no other successor.
fn fuse_blocks(module: &mut Module, choose: Choose) {
    module.edit_functions(|module, function| {
        let (cfg, mut changed) = (Cfg::new(module, function), false);
        for first in function.block_indices().rev() {
            let &[next] = cfg.succs(first) else { continue };
            let is_plain = module.op(function[first].terminator) == Op::Branch && function[next].phis.is_empty();
            let has_room = function[first].merge.is_none() || function[next].merge.is_none();
            if next > first && cfg.preds(next).len() == 1 && is_plain && has_room && choose() {
                let spare =
                    Block { label: function[next].label, terminator: function[first].terminator, ..Block::default() };
                module.rewrite(spare.terminator, Op::Unreachable, Id::NONE, &[]);
                let (moved, block) = (std::mem::replace(&mut function[next], spare), &mut function[first]);
                block.body.extend(moved.body);
                (block.merge, block.terminator) = (block.merge.some().unwrap_or(moved.merge), moved.terminator);
                module.replace_with_alias(moved.label, block.label);
                changed = true;
            }
        }
        if changed {
            module.resolve_aliases(function);
            tidy(module, function);
        }
    });
}
