//! Folds the specialization operations and composites whose operands are ordinary constants.

use spirula_grammar::Op;
use spirula_ir::views::ArrayType;
use spirula_ir::{Id, Module};

use super::FoldingBuilder;
use crate::analysis::ModuleInfo;

/// Turns each specialization operation or composite whose operands are ordinary constants into one.
pub fn fold_spec_constants(module: &mut Module) {
    let is_known =
        |module: &Module, id| module.ids(id).all(|operand| module.is_const(operand) || module.op(operand) == Op::Undef);
    let is_derived = |module: &Module, id| {
        matches!(module.op(id), Op::SpecConstantOp | Op::SpecConstantComposite | Op::SpecConstantCompositeReplicateEXT)
    };
    if !module.globals.iter().any(|&id| is_derived(module, id) && is_known(module, id)) {
        return;
    }
    let info = ModuleInfo::new(module);
    let arrays = module.globals.iter().filter(|&&id| module.op(id) == Op::TypeArray);
    let lengths: rustc_hash::FxHashSet<Id> = arrays.map(|&id| ArrayType::new(module, id).length()).collect();
    let mut folding_builder = FoldingBuilder::for_single_instructions(module, &info);
    for id in folding_builder.module.globals.clone() {
        if !is_derived(folding_builder.module, id) || !is_known(folding_builder.module, id) {
            continue;
        }
        let (ty, mut words) = (folding_builder.module.ty(id), folding_builder.module.words(id).to_vec());
        let op = match folding_builder.module.op(id) {
            Op::SpecConstantComposite => Op::ConstantComposite,
            Op::SpecConstantCompositeReplicateEXT => Op::ConstantCompositeReplicateEXT,
            _ => {
                let value = folding_builder.emit(Op(words[0] as u16), ty, &words[1..]);
                // An array may be left without elements by defaults that are never used as they are.
                if !folding_builder.module.is_const(value)
                    || lengths.contains(&id) && !is_positive(folding_builder.module, value)
                {
                    continue;
                }
                words = folding_builder.module.words(value).to_vec();
                folding_builder.module.op(value)
            }
        };
        folding_builder.module.rewrite(id, op, ty, &words);
    }
    module.order_globals();
    crate::utils::invalid_constants::wrap_all_invalid_constant_operands(module);
}

fn is_positive(module: &Module, constant: Id) -> bool {
    let sign = module
        .is_signed(module.ty(constant))
        .then(|| module.get_component_width(module.ty(constant)).wrapping_sub(1) % 64);
    module.const_bits(constant).is_some_and(|bits| bits != 0 && sign.is_none_or(|sign| bits >> sign == 0))
}
