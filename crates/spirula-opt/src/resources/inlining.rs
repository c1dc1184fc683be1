//! Runs the optimizer from within another pass, mainly to inline the functions that the pass cannot handle.

use std::ops::ControlFlow;

use spirula_grammar::{FunctionControl, Op};
use spirula_ir::views::FunctionHeader;
use spirula_ir::{Function, Id, Module};

use crate::error::{PassError, PassResult};
use crate::utils::aborts;
use crate::utils::types::get_innermost_type;
use crate::{Context, Options, Steps, optimize};

/// Runs `steps` without reporting stages, since the module need not be valid in the middle of a pass.
pub fn run_optimizer(module: &mut Module, options: &Options, steps: Steps) -> PassResult {
    let observer = &mut |_, _: &Module| ControlFlow::Continue(());
    let mut context = Context::new(module, options, observer);
    optimize::optimize_module(&mut context, steps).map_err(|error| PassError::new(error.to_string()))
}

/// Inlines exactly the functions that satisfy `is_selected`, regardless of their hints. Returns whether there were any.
pub fn inline_functions(
    module: &mut Module,
    options: &Options,
    is_selected: impl Fn(&Module, &Function) -> bool,
) -> PassResult<bool> {
    let hint = |function: &Function| {
        (function.id, FunctionHeader::new(module, function.id).control(), is_selected(module, function))
    };
    let hints: Vec<_> = module.functions.iter().map(hint).collect();
    if !hints.iter().any(|hint| hint.2) {
        return Ok(false);
    }
    for &(id, _, is_selected) in &hints {
        module.set_function_control(id, if is_selected { FunctionControl(0) } else { FunctionControl::DontInline });
    }
    aborts::wrap_aborts(module);
    // Multiple return values merge in a local. A handle may be stored in one only if the module already has such
    // locals.
    let is_handle = |id: Id| module.is_handle(get_innermost_type(module, module.ty(id)));
    let joins_handles = |function: &Function| {
        is_handle(function.id) && function.insts().filter(|&id| module.op(id) == Op::ReturnValue).nth(1).is_some()
    };
    let may_join = module.functions.iter().flat_map(|function| &function.variables).copied().any(is_handle)
        || !module.functions.iter().any(joins_handles);
    run_optimizer(module, options, if may_join { Steps::INLINE | Steps::LEGALIZE } else { Steps::INLINE })?;
    hints.into_iter().for_each(|(id, control, _)| module.set_function_control(id, control));
    module.resolve_all_aliases();
    Ok(true)
}
