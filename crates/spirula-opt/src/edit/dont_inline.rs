//! `--remove-dont-inline`: clears the `DontInline` function control.

use spirula_grammar::FunctionControl;
use spirula_ir::views::FunctionHeader;
use spirula_ir::{Id, Module};

use crate::error::PassResult;

pub fn remove_dont_inline(module: &mut Module) -> PassResult {
    for id in module.functions.iter().map(|function| function.id).collect::<Vec<Id>>() {
        module.set_function_control(id, FunctionHeader::new(module, id).control().without(FunctionControl::DontInline));
    }
    Ok(())
}
