//! `--fix-opextinst-opcodes`: a non-semantic instruction that names a later result is an `OpExtInstWithForwardRefsKHR`,
//! and no other is. Only global instructions can do so. The extension is declared as long as it is needed.

use spirula_grammar::Op;
use spirula_ir::{IdMap, Module};

use crate::error::PassResult;
use crate::utils::declarations::remove_extension;

const EXTENSION: &str = "SPV_KHR_relaxed_extended_instruction";

pub fn fix_opcodes(module: &mut Module) -> PassResult {
    let is_non_semantic = |module: &Module, id| module.ext_inst(id).is_some_and(|(set, _)| set.is_non_semantic());
    if !module.imports.iter().any(|&import| module.ext_set(import).is_some_and(|set| set.is_non_semantic())) {
        return Ok(());
    }
    let (mut is_later, mut is_needed) = (IdMap::<bool>::default(), false);
    for position in (0..module.globals.len()).rev() {
        let id = module.globals[position];
        is_later[id] = true;
        if is_non_semantic(module, id) {
            let has_forward_reference = module.ids(id).any(|operand| is_later[module.resolve(operand)]);
            let op = if has_forward_reference { Op::ExtInstWithForwardRefsKHR } else { Op::ExtInst };
            if op != module.op(id) {
                let words = module.words(id).to_vec();
                module.rewrite(id, op, module.ty(id), &words);
            }
            is_needed |= has_forward_reference;
        }
    }
    if is_needed {
        module.add_extension(EXTENSION);
    } else if module.has_extension(EXTENSION)
        && !module.insts().any(|id| module.op(id) == Op::ExtInstWithForwardRefsKHR)
    {
        remove_extension(module, EXTENSION);
    }
    Ok(())
}
