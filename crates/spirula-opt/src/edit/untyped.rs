//! `--convert-to-untyped`: makes the pointers into buffers and push constants untyped. Linear in the module.
//!
//! A storage class stays typed if an instruction takes its meaning from the pointee type, as the stride of a
//! cooperative matrix does.

use spirula_grammar::{Capability, Class, Op, StorageClass};
use spirula_ir::views::CopyMemory;
use spirula_ir::{Id, Module};

use crate::error::PassResult;
use crate::utils::{declarations, merge_types::merge_types, traversal};

pub fn convert_to_untyped(module: &mut Module) -> PassResult {
    let mut classes = vec![StorageClass::StorageBuffer, StorageClass::Uniform, StorageClass::PushConstant];
    for id in traversal::iter_instructions(module).filter(|&id| !accepts_untyped_pointers(module, id)) {
        for value in module.ids(id).chain([id]) {
            classes.retain(|&class| module.storage_class(module.ty(value)) != Some(class));
        }
    }
    let is_converted = |module: &Module, ty: Id| {
        module.op(ty) == Op::TypePointer && module.storage_class(ty).is_some_and(|class| classes.contains(&class))
    };
    let types: Vec<Id> = module.globals.iter().copied().filter(|&ty| is_converted(module, ty)).collect();
    if types.is_empty() {
        return Ok(());
    }
    traversal::expand_memory_copies(module, |module, id| {
        let copy = CopyMemory::new(module, id);
        [copy.target(), copy.source()].iter().any(|&pointer| is_converted(module, module.ty(pointer)))
    })?;
    for id in module.insts().collect::<Vec<Id>>() {
        let Some(op) = get_untyped_opcode(module.op(id)) else { continue };
        // The data type is the second operand of a variable, and the first of the other instructions.
        let (pointer, position) =
            if op == Op::UntypedVariableKHR { (id, 1) } else { (module.get_source_operand(id), 0) };
        if is_converted(module, module.ty(pointer)) {
            let mut operands = module.words(id).to_vec();
            operands.insert(position, module.pointee(module.ty(pointer)).0);
            module.rewrite(id, op, module.ty(id), &operands);
        }
    }
    for ty in types {
        module.rewrite(ty, Op::TypeUntypedPointerKHR, Id::NONE, &[module.word(ty, 0)]);
    }
    module.add_capability(Capability::UntypedPointersKHR);
    module.add_extension("SPV_KHR_untyped_pointers");
    module.retain_globals(|_, _| true);
    merge_types(module);
    declarations::finalize_globals(module);
    Ok(())
}

fn get_untyped_opcode(op: Op) -> Option<Op> {
    Some(match op {
        Op::Variable => Op::UntypedVariableKHR,
        Op::AccessChain => Op::UntypedAccessChainKHR,
        Op::InBoundsAccessChain => Op::UntypedInBoundsAccessChainKHR,
        Op::PtrAccessChain => Op::UntypedPtrAccessChainKHR,
        Op::InBoundsPtrAccessChain => Op::UntypedInBoundsPtrAccessChainKHR,
        Op::ArrayLength => Op::UntypedArrayLengthKHR,
        _ => return None,
    })
}

fn accepts_untyped_pointers(module: &Module, id: Id) -> bool {
    let op = module.op(id);
    get_untyped_opcode(op).is_some()
        || module.decode_access_chain(id).is_some_and(|chain| chain.base_type.is_some())
        || matches!(op, Op::Load | Op::Store | Op::CopyMemory | Op::CopyObject | Op::Phi | Op::Select | Op::Undef)
        || matches!(op, Op::FunctionCall | Op::FunctionParameter | Op::ReturnValue | Op::UntypedArrayLengthKHR)
        || op.info().is_some_and(|info| info.class() == Class::Atomic)
        || module.debug_inst(id).is_some()
}
