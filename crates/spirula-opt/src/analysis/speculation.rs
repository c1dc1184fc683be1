//! Which instructions may run where they did not before, and about what that costs. Each answer looks at a few
//! operands.

use spirula_grammar::{Glsl, Op, StorageClass};
use spirula_ir::views::{AccessChain, Load};
use spirula_ir::{Effect, Id, Module, is_simple_access_chain};

use super::{AliasClass, ModuleInfo};

/// Whether running the instruction speculatively has no effect and no undefined behaviour.
#[inline]
pub fn is_safe_to_speculate(module: &Module, info: &ModuleInfo, id: Id) -> bool {
    match module.op(id) {
        _ if info.is_pinned(module, id) => false,
        op if is_simple_access_chain(op) => {
            AccessChain::new(module, id).indices().iter().all(|&index| module.is_const(index))
        }
        Op::UDiv | Op::UMod => module.const_bits(module.right_operand(id)).is_some_and(|divisor| divisor != 0),
        Op::Load => {
            module.effect(id) == Effect::Reads && is_always_readable(module, info, Load::new(module, id).pointer())
        }
        _ => module.may_speculate(id),
    }
}

/// Whether the pointer leads into push constants or an input, which are there whenever a shader names them. A buffer
/// may be unbound or short, and so may an array of inputs for each vertex.
fn is_always_readable(module: &Module, info: &ModuleInfo, pointer: Id) -> bool {
    let (root, indices) = match module.op(pointer) {
        op if is_simple_access_chain(op) => {
            (AccessChain::new(module, pointer).base(), AccessChain::new(module, pointer).indices())
        }
        _ => (pointer, &[][..]),
    };
    let whole = module.pointee(module.ty(root));
    let step = |ty, &index: &Id| {
        let index = module.const_u32(index).filter(|&index| Some(index) < module.element_count(ty))?;
        Some(module.element_type(ty, index))
    };
    module.op(root) == Op::Variable
        && matches!(module.get_variable_storage_class(root), StorageClass::PushConstant | StorageClass::Input)
        && module.op(whole) != Op::TypeArray
        && indices.iter().try_fold(whole, step).is_some_and(|ty| info.leaf_count(ty) == 1)
        && info.get_alias_class(module, root) == AliasClass::Constant
}

/// About how many simple operations a speculatable instruction takes.
pub fn estimate_cost(module: &Module, id: Id) -> usize {
    match module.op(id) {
        op if is_simple_access_chain(op) => 0,
        Op::MatrixTimesMatrix | Op::MatrixTimesVector | Op::VectorTimesMatrix | Op::FRem | Op::FMod => 4,
        Op::ExtInst | Op::FDiv | Op::UDiv | Op::UMod => 2,
        _ => 1,
    }
}

/// Whether the instruction is a trigonometric or exponential function, which some devices take dozens of operations
/// for.
pub fn is_transcendental(module: &Module, id: Id) -> bool {
    module.glsl(id).is_some_and(|function| (Glsl::Sin.0..=Glsl::Log2.0).contains(&function.0))
}

/// Whether a speculatable instruction only names a value or an address, so that a driver makes no code for it.
pub fn is_free(module: &Module, id: Id) -> bool {
    match module.op(id) {
        Op::CompositeExtract | Op::CompositeConstruct | Op::VectorShuffle | Op::Bitcast => true,
        Op::Load => {
            module.storage_class(module.ty(Load::new(module, id).pointer())) == Some(StorageClass::PushConstant)
        }
        op => {
            is_simple_access_chain(op)
                || module.ids(id).all(|operand| module.is_const(operand) || module.is_spec_const(operand))
        }
    }
}

/// About how many scalar registers the result of a speculatable instruction occupies beyond those of its operands.
pub fn estimate_registers(module: &Module, info: &ModuleInfo, id: Id) -> usize {
    let ty = module.ty(id);
    match module.op(ty) {
        _ if is_free(module, id) => 0,
        Op::TypeMatrix => (module.element_count(ty).unwrap_or(1) * module.lanes(module.element_type(ty, 0))) as usize,
        _ => (module.lanes(ty) * info.leaf_count(ty)) as usize,
    }
}
