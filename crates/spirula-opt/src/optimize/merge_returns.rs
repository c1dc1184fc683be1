//! Gives a function a single return, outside every construct.
//!
//! The body goes inside a switch with one target, and each return becomes a break from it, with the result in a
//! variable. A return within a loop or another switch sets a flag and leaves that, and the flag is tested after it.

use spirula_grammar::Op;
use spirula_ir::views::{Merge, Return};
use spirula_ir::{Block, BlockIx, Builder, Cfg, Constructs, Effect, EpochMap, Function, Id, Module};

use super::runner::{Changes, FunctionContext, Optimizer};
use super::simplify_cfg::{can_nest_returns, nest_early_exits};
use crate::Steps;
use crate::utils::repair;

pub fn is_return(module: &Module, block: &Block) -> bool {
    matches!(module.op(block.terminator), Op::Return | Op::ReturnValue)
}

/// Gives the function a single return, outside every construct. Returns false, and changes nothing, if a value would
/// have to be kept in a variable and its type allows none, or if the steps forbid the switch and it cannot be
/// replaced by nested selections. The function may have pending aliases.
pub fn merge_returns(context: &mut FunctionContext) -> bool {
    let (module, function, cfg, optimizer) = context.split();
    let is_structured = optimizer.info.is_structured;
    let returns: Vec<BlockIx> = function.block_indices().filter(|&block| is_return(module, &function[block])).collect();
    if returns.is_empty() || returns.len() == 1 && (function.blocks.len() == 1 || !is_structured) {
        return true;
    }
    let constructs = Constructs::new(module, function, function.block_indices());
    let ty = module.ty(function.id);
    if returns.len() == 1 && constructs[returns[0]].header.is_none() {
        return true;
    }
    let is_gated = returns.iter().any(|&block| constructs[block].breakable.is_some());
    let must_nest = is_structured && optimizer.steps.forbids_return_switches();
    let can_nest =
        || !optimizer.info.has_maximal_reconvergence && can_nest_returns(module, function, cfg, &constructs, &returns);
    let is_refused = must_nest && !can_nest()
        || optimizer.info.is_opaque(ty) && !optimizer.steps.contains(Steps::LEGALIZE)
        || optimizer.info.is_storage_only(module, ty)
        || is_structured && !constructs.has_room(0..function.blocks.len());
    if is_refused || is_gated && has_unspillable_live_out(module, function, &constructs, optimizer) {
        return false;
    }

    context.apply_step("merge-returns", |context| route_returns(context, &constructs, returns));
    if must_nest {
        context.apply_step("nest-early-exits", |context| nest_early_exits(context) | Changes::DEFERRED_ALIASES);
    }
    true
}

/// Replaces each of `returns` by a branch towards a new exit block.
fn route_returns(context: &mut FunctionContext, constructs: &Constructs, returns: Vec<BlockIx>) -> Changes {
    let (module, function, cfg, optimizer) = context.split();
    let (is_structured, ty) = (optimizer.info.is_structured, module.ty(function.id));
    let has_result = module.op(ty) != Op::TypeVoid;
    let result = if has_result { repair::add_local(module, function, ty) } else { Id::NONE };
    let exit = module.add_block(function);
    if has_result {
        let value = Builder::at(module, &mut function[exit].body, Id::NONE).load(result);
        module.rewrite_ids(function[exit].terminator, Op::ReturnValue, &[value]);
    } else {
        module.rewrite_ids(function[exit].terminator, Op::Return, &[]);
    }
    let mut router =
        Router { cfg, constructs, is_structured, exit, flag: Id::NONE, gates: vec![None; function.blocks.len()] };
    for block in returns {
        let (target, ending) = (router.get_exit_target(module, function, block), function[block].terminator);
        let returning = (target != exit).then(|| module.constant_bool(true));
        let value = Return::new(module, ending).value();
        let mut builder = Builder::at(module, &mut function[block].body, ending);
        if has_result {
            builder.store(result, value);
        }
        if let Some(truth) = returning {
            builder.store(router.flag, truth);
        }
        let label = function[target].label;
        module.set_branch(&mut function[block], label);
    }

    let flag = router.flag;
    if is_structured {
        let definition =
            |module: &Module, id| module.debug_inst(id) == Some(spirula_grammar::ShaderDebug::DebugFunctionDefinition);
        let body = module.split_block(function, BlockIx::ENTRY, 0);
        function[BlockIx::ENTRY].body = function[body].body.extract_if(.., |&mut id| definition(module, id)).collect();
        if flag.is_some() {
            let no = module.constant_bool(false);
            Builder::at(module, &mut function[BlockIx::ENTRY].body, Id::NONE).store(flag, no);
        }
        let (zero, body, exit) = (module.constant_u32(0), function[body].label, function[exit].label);
        module.set_selection(&mut function[BlockIx::ENTRY], exit, Op::Switch, &[zero.0, body.0]);
    }
    if flag.is_some() {
        // A gate adds paths on which a definition no longer dominates its uses.
        let cfg = module.normalize(function);
        module.resolve_aliases(function);
        repair::restore_dominance(module, function, &cfg, &mut optimizer.table_storage);
    }
    Changes::BLOCKS | Changes::DEFERRED_ALIASES
}

/// Whether a value that can be neither kept in a variable nor computed again is used after its loop or switch.
fn has_unspillable_live_out(
    module: &Module,
    function: &Function,
    constructs: &Constructs,
    optimizer: &mut Optimizer,
) -> bool {
    let info = &optimizer.info;
    let must_preserve_handles = info.has_handles && !optimizer.steps.contains(Steps::LEGALIZE);
    if !must_preserve_handles && !info.has_storage_only() {
        return false;
    }
    let ends = &mut optimizer.table_storage.borrow::<BlockIx>();
    let end_of =
        |ends: &EpochMap<BlockIx>, id| module.ids(id).filter_map(|operand| ends.get(module.resolve(operand))).min();
    for (index, block) in function.block_indices().zip(&function.blocks) {
        let header = if module.is_loop(block) { Some(index) } else { constructs[index].breakable };
        let merge = header.and_then(|header| module.merge_target(&function[header]));
        for id in block.insts().filter(|&id| !module.is_removed(id) && module.effect(id) != Effect::Debug) {
            let (ty, end) = (module.ty(id), end_of(ends, id));
            if end.is_some_and(|end| index >= end) {
                return true;
            }
            if must_preserve_handles && module.is_handle(module.strip_arrays(ty)) || info.is_storage_only(module, ty) {
                let own = merge.filter(|_| !repair::is_recomputable(module, id));
                own.or(end).into_iter().for_each(|end| ends.set(id, end));
            }
        }
    }
    false
}

struct Router<'a> {
    cfg: &'a Cfg,
    constructs: &'a Constructs,
    is_structured: bool,
    exit: BlockIx,
    /// The variable that says whether the function is returning.
    flag: Id,
    /// For a header, the block that has become its merge block and tests the flag.
    gates: Vec<Option<BlockIx>>,
}

impl Router<'_> {
    /// The construct that a return in this block leaves first. A break may leave switches on its way out of a loop.
    fn get_first_exited_construct(&self, block: BlockIx) -> Option<BlockIx> {
        let nesting = self.constructs[block];
        nesting.in_loop.or(nesting.breakable).filter(|_| self.is_structured)
    }

    /// Where a return in this block branches to.
    fn get_exit_target(&mut self, module: &mut Module, function: &mut Function, block: BlockIx) -> BlockIx {
        let ungated: Vec<BlockIx> = std::iter::successors(self.get_first_exited_construct(block), |&header| {
            self.get_first_exited_construct(header)
        })
        .take_while(|header| self.gates[header.index()].is_none())
        .collect();
        let gate_of = |router: &Self, block| {
            router
                .get_first_exited_construct(block)
                .and_then(|header| router.gates[header.index()])
                .unwrap_or(router.exit)
        };
        for &header in ungated.iter().rev() {
            let onward = gate_of(self, header);
            self.gates[header.index()] = Some(self.add_gate(module, function, header, onward));
        }
        gate_of(self, block)
    }

    /// Puts a block between a construct and its merge block that branches to `onward` if the flag is set.
    fn add_gate(&mut self, module: &mut Module, function: &mut Function, header: BlockIx, onward: BlockIx) -> BlockIx {
        if self.flag.is_none() {
            let bool = module.type_bool();
            self.flag = repair::add_local(module, function, bool);
        }
        let merge = module.block_of(Merge::new(module, function[header].merge).merge_label());
        let gate = module.add_block(function);
        let (old, new) = (function[merge].label, function[gate].label);
        module.set_arg(function[header].merge, Merge::MERGE_LABEL, new);
        for &pred in self.cfg.preds(merge).iter().filter(|&&pred| pred < merge) {
            module.retarget(function[pred].terminator, old, new);
        }
        for phi in function[merge].phis.clone() {
            let is_back_edge =
                |input: &[Id; 2]| (merge..BlockIx::new(self.gates.len())).contains(&module.block_of(input[1]));
            let (mut kept, moved): (Vec<[Id; 2]>, Vec<[Id; 2]>) =
                module.phi_inputs(phi).iter().copied().partition(is_back_edge);
            let early = module.duplicate(phi);
            module.rewrite_ids(early, Op::Phi, moved.as_flattened());
            function[gate].phis.push(early);
            kept.push([early, new]);
            module.rewrite_ids(phi, Op::Phi, kept.as_flattened());
        }
        let returning = Builder::at(module, &mut function[gate].body, Id::NONE).load(self.flag);
        module.rewrite_ids(function[gate].terminator, Op::BranchConditional, &[returning, function[onward].label, old]);
        gate
    }
}
