//! Replaces one call by the body of its callee.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{Call, Return, Variable};
use spirula_ir::{Block, BlockIx, Builder, Function, Id, Loc, Module};

use super::decorations::transfer_memory_decorations;
use super::prepare::{Callee, Site};
use crate::optimize::merge_returns::is_return;
use crate::optimize::runner::{FunctionContext, Optimizer};
use crate::utils::debug_info::{self, InlinedAt};

/// A call that has been taken out of the end of `block`.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub call: Id,
    pub block: BlockIx,
    pub site: Site,
    /// The callee's index among the module's functions.
    pub callee_index: usize,
}

/// Appends the body of `callee` at `call_site`, and extends `sites` by the new blocks. Returns the block in which the
/// caller continues.
pub fn splice_callee(
    context: &mut FunctionContext,
    sites: &mut Vec<Site>,
    call_site: CallSite,
    callee: &Callee,
) -> BlockIx {
    let (module, function, _, optimizer) = context.split();
    let CallSite { call, block, site, .. } = call_site;
    let arguments = prepare_arguments(module, &mut function[block].body, call_site);
    let (variables, mut blocks) = instantiate_body(module, optimizer, call_site, callee, &arguments);
    for variable in variables {
        if let Some(initializer) = Variable::try_new(module, variable).and_then(|view| view.initializer().some()) {
            // An initializer runs at every call.
            module.set_words(variable, &[StorageClass::Function.0]);
            Builder::at(module, &mut function[block].body, call).store(variable, initializer);
        }
        function.variables.push(variable);
    }

    let return_index = blocks.iter().position(|block| is_return(module, block));
    let result = return_index.and_then(|index| Return::new(module, blocks[index].terminator).value().some());
    let mut continuation = block;
    if let ([only], Some(_), [Site { is_expanded: true, .. }]) = (&mut blocks[..], return_index, &callee.sites[..]) {
        function[block].body.append(&mut only.body);
    } else {
        module.set_branch(&mut function[block], blocks[0].label);
        let first_index = function.blocks.len();
        blocks.into_iter().for_each(|block| _ = module.push_block(function, block));
        sites.extend(callee.sites.iter().map(|inner| Site {
            in_continue: site.in_continue || inner.in_continue,
            depth: site.depth + inner.depth,
            ..*inner
        }));
        continuation = module.add_block(function);
        sites.push(Site { is_expanded: true, ..site });
        if let Some(return_index) = return_index {
            let label = function[continuation].label;
            module.set_branch(&mut function.blocks[first_index + return_index], label);
        }
    }
    replace_call_result(module, &mut function[continuation].body, call, result);
    continuation
}

/// The values that replace the callee's parameters. They take over the parameters' decorations.
fn prepare_arguments(
    module: &mut Module,
    body: &mut Vec<Id>,
    CallSite { call, callee_index, .. }: CallSite,
) -> SmallVec<Id, 16> {
    let mut arguments = SmallVec::new();
    for index in 0..module.functions[callee_index].params.len() {
        let param = module.functions[callee_index].params[index];
        let mut argument = module.resolve(Call::new(module, call).arguments()[index]);
        if module.is_decorated(param, Decoration::NonUniform) {
            let ty = module.ty(param);
            argument = Builder::at(module, body, call).op(Op::CopyObject, ty, &[argument]);
            module.decorate(argument, Decoration::NonUniform, &[]);
        }
        if module.has_annotations(param) {
            transfer_memory_decorations(module, param, argument);
        }
        arguments.push(argument);
    }
    arguments
}

/// Copies or moves the callee's variables and blocks, with their debug locations under the call's.
fn instantiate_body(
    module: &mut Module,
    optimizer: &mut Optimizer,
    call_site: CallSite,
    callee: &Callee,
    arguments: &[Id],
) -> (Vec<Id>, Vec<Block>) {
    let mut inlined_at = InlinedAt::new(module, call_site.call, &mut optimizer.table_storage);
    let relocate = |module: &mut Module, loc| inlined_at.relocate(module, loc);
    let (variables, mut blocks) = match &callee.template {
        Some(template) => template.instantiate(module, arguments, relocate),
        None => {
            let relocate = optimizer.info.has_debug_info.then_some(relocate);
            module
                .edit_function(call_site.callee_index, |module, callee| take_body(module, callee, arguments, relocate))
        }
    };
    for &index in &callee.debug_blocks {
        blocks[index].body.retain(|&id| debug_info::survives_inlining(module, id));
    }
    (variables, blocks)
}

/// Takes the variables and blocks out of a function, with `arguments` in place of its parameters.
fn take_body(
    module: &mut Module,
    callee: &mut Function,
    arguments: &[Id],
    relocate: Option<impl FnMut(&mut Module, Loc) -> Loc>,
) -> (Vec<Id>, Vec<Block>) {
    callee.params.iter().zip(arguments).for_each(|(&param, &argument)| module.replace_with_alias(param, argument));
    if let Some(mut relocate) = relocate {
        callee.blocks.iter().flat_map(Block::insts).for_each(|id| {
            let loc = relocate(module, module.loc(id));
            module.set_loc(id, loc);
        });
    }
    (std::mem::take(&mut callee.variables), std::mem::take(&mut callee.blocks))
}

/// Makes `result` stand for `call`. `body` is that of the block in which the caller continues.
fn replace_call_result(module: &mut Module, body: &mut Vec<Id>, call: Id, result: Option<Id>) {
    match result {
        Some(result) if module.is_decorated(call, Decoration::NonUniform) => {
            module.rewrite_ids(call, Op::CopyObject, &[result]);
            body.push(call);
        }
        Some(result) => module.replace_with_alias(call, result),
        None if module.op(module.ty(call)) == Op::TypeVoid => module.remove(call),
        None => {
            let undef = module.undef(module.ty(call));
            module.replace_with_alias(call, undef);
        }
    }
}
