//! Prepares a callee once, for all the calls that inline it.

use spirula_grammar::Op;
use spirula_ir::{Block, BlockIx, Constructs, Function, Id, InlineTemplate, Module, is_abort};

use crate::optimize::merge_returns::{is_return, merge_returns};
use crate::optimize::runner::FunctionContext;
use crate::utils::debug_info;

/// The position of a block in the construct tree of the function whose calls are being expanded.
#[derive(Clone, Copy, Default)]
pub struct Site {
    pub in_continue: bool,
    pub depth: u32,
    /// The block has no call that is still to be examined.
    pub is_expanded: bool,
}

/// A function that is ready for inlining: normalized, and with its returns merged if they can be.
pub struct Callee {
    /// One entry per block.
    pub sites: Vec<Site>,
    /// It has at most one return, outside every construct.
    pub has_single_exit: bool,
    pub max_depth: u32,
    /// It may end the invocation, or never return.
    pub may_abort: bool,
    /// The template of its copies; `None` if its body is moved.
    pub template: Option<InlineTemplate>,
    /// The indices of the blocks with debug instructions that inlining affects.
    pub debug_blocks: Vec<usize>,
}

pub fn prepare_callee(context: &mut FunctionContext, is_moved: bool) -> Callee {
    let has_single_exit = merge_returns(context);
    let (module, function, cfg, optimizer) = context.split();
    let contains =
        |block: &Block, predicate: fn(&Module, Id) -> bool| block.body.iter().any(|&id| predicate(module, id));
    let mut sites = compute_sites(module, function);
    for (site, block) in sites.iter_mut().zip(&function.blocks) {
        site.is_expanded = !is_moved || !contains(block, |module, id| module.op(id) == Op::FunctionCall);
    }
    let ends_invocation = |block: BlockIx| {
        let op = module.op(function[block].terminator);
        is_abort(op) || op == Op::Unreachable && (block == BlockIx::ENTRY || !cfg.preds(block).is_empty())
    };
    let has_debug_info = optimizer.info.has_debug_info;
    let is_debug_block =
        |&index: &usize| has_debug_info && contains(&function.blocks[index], debug_info::is_tied_to_function);
    Callee {
        has_single_exit,
        max_depth: sites.iter().map(|site| site.depth).max().unwrap_or(0),
        may_abort: function.block_indices().any(ends_invocation)
            || !function.blocks.iter().any(|block| is_return(module, block)),
        template: (!is_moved).then(|| InlineTemplate::new(module, function, &mut optimizer.table_storage)),
        debug_blocks: (0..function.blocks.len()).filter(is_debug_block).collect(),
        sites,
    }
}

/// The site of each block of a normalized function.
pub fn compute_sites(module: &Module, function: &Function) -> Vec<Site> {
    let constructs = Constructs::new(module, function, function.block_indices());
    let get_site =
        |block| Site { in_continue: constructs[block].in_continue, depth: constructs[block].depth, is_expanded: false };
    function.block_indices().map(get_site).collect()
}
