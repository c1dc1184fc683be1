//! Wraps the constants that validators reject as operands, such as a negative index.
//!
//! Folding, inlining and unrolling make them of values that were computed, in code that a test at run time keeps from
//! running. A copy of the constant means the same, and is valid. One pass over a function.

use spirula_grammar::{Capability, Class, Decoration, MemorySemantics, Op, OperandKind, RayFlags, Scope};
use spirula_ir::views::AccessChain;
use spirula_ir::{Builder, Function, Id, Module, is_simple_access_chain, numeric_effect};

use crate::analysis::OperandLimits;

/// [`wrap_invalid_constant_operands`] in every function.
pub fn wrap_all_invalid_constant_operands(module: &mut Module) {
    let limits = OperandLimits::new(module);
    for index in 0..module.functions.len() {
        module.edit_function(index, |module, function| wrap_invalid_constant_operands(module, function, limits));
    }
}

pub fn wrap_invalid_constant_operands(module: &mut Module, function: &mut Function, limits: OperandLimits) {
    for block in &mut function.blocks {
        let is_affected =
            |&id: &Id| numeric_effect(module.op(id)).is_none() && find_invalid_operand(module, limits, id).is_some();
        let Some(first) = block.body.iter().position(is_affected) else { continue };
        for id in block.body.split_off(first) {
            while let Some(position) = find_invalid_operand(module, limits, id) {
                let constant = module.resolve(module.arg(id, position));
                let ty = module.ty(constant);
                let copy = Builder::at(module, &mut block.body, id).op(Op::CopyObject, ty, &[constant]);
                module.set_arg(id, position, copy);
            }
            block.body.push(id);
        }
    }
}

/// The position of an operand that could be computed, but may not be this constant.
#[inline]
fn find_invalid_operand(module: &Module, limits: OperandLimits, id: Id) -> Option<usize> {
    match module.op(id) {
        Op::Load
        | Op::Store
        | Op::ExtInst
        | Op::CompositeConstruct
        | Op::CompositeInsert
        | Op::Select
        | Op::Bitcast => None,
        op if is_simple_access_chain(op) => find_negative_index(module, limits, id, AccessChain::INDICES),
        _ => find_invalid_operand_of_rare_op(module, limits, id),
    }
}

#[inline]
fn find_negative_index(module: &Module, limits: OperandLimits, chain: Id, first: usize) -> Option<usize> {
    let position =
        module.args_from(chain, first).iter().position(|&index| is_negative(module, module.resolve(index)))?;
    limits.is_shader.then_some(first + position)
}

#[inline]
fn is_negative(module: &Module, value: Id) -> bool {
    module.op(value) == Op::Constant
        && module.words(value).last().is_some_and(|&high| high.cast_signed() < 0)
        && module.is_signed(module.ty(value))
}

fn find_invalid_operand_of_rare_op(module: &Module, limits: OperandLimits, id: Id) -> Option<usize> {
    let (op, arg) = (module.op(id), |position| module.resolve(module.arg(id, position)));
    let value = |position| module.const_bits(arg(position));
    // A pointer to a block cannot be offset.
    let offsets = |start: Id, position: usize| {
        let is_block =
            [Decoration::Block, Decoration::BufferBlock].iter().any(|&kind| module.is_decorated(start, kind));
        (is_block && value(position) > Some(0))
            .then_some(position)
            .or_else(|| find_negative_index(module, limits, id, position + 1))
    };
    match op {
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => find_negative_index(module, limits, id, 2),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => offsets(module.pointee(module.ty(arg(0))), 1),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => offsets(arg(0), 2),
        Op::CopyMemorySized => {
            let size = value(2)?;
            (size == 0 || is_negative(module, arg(2)) || limits.is_shader && size % 4 != 0).then_some(2)
        }
        Op::SetMeshOutputsEXT => (0..2).find(|&index| value(index) > Some(limits.mesh_outputs[index])),
        Op::TensorQuerySizeARM => (value(1)? >= module.const_bits(module.arg(module.ty(arg(0)), 1))?).then_some(1),
        _ => {
            let info = op.info()?;
            let is_rejected = |&(position, operand): &(usize, &spirula_grammar::OperandInfo)| {
                let Some(word) = module.const_u32(arg(position)).filter(|_| module.is_id(id, position)) else {
                    return false;
                };
                match operand.kind {
                    // In a shader these are constants from the start.
                    OperandKind::IdScope if !limits.is_shader => match info.class() {
                        Class::NonUniform if op != Op::GroupNonUniformRotateKHR => word != Scope::Subgroup.0,
                        _ => word > Scope::Invocation.0,
                    },
                    OperandKind::IdMemorySemantics if !limits.is_shader => is_invalid_semantics(
                        op,
                        position,
                        MemorySemantics(word),
                        module.const_u32(arg(2)).map(MemorySemantics),
                    ),
                    _ => {
                        RayFlags(word).contains(RayFlags::ForceOpacityMicromap2StateEXT)
                            && matches!(operand.name(), "Ray Flags" | "RayFlags")
                            && !module.has_capability(Capability::RayTracingOpacityMicromapEXT)
                    }
                }
            };
            (0..module.words(id).len()).zip(info.operands()).find(is_rejected).map(|(position, _)| position)
        }
    }
}

/// Whether a kernel's instruction cannot have these semantics at this position. `first` are those of an atomic.
fn is_invalid_semantics(op: Op, position: usize, semantics: MemorySemantics, first: Option<MemorySemantics>) -> bool {
    use MemorySemantics as M;
    let excluded = match op {
        Op::AtomicLoad => M::Release | M::AcquireRelease,
        Op::AtomicStore | Op::AtomicFlagClear => M::Acquire | M::AcquireRelease,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak if position == 3 => {
            M::Release | M::AcquireRelease | first.map_or(M(0), |first| M::SequentiallyConsistent.without(first))
        }
        _ => M(0),
    };
    let orders = M::Acquire | M::Release | M::AcquireRelease | M::SequentiallyConsistent;
    let of_shaders = M::UniformMemory | M::OutputMemory | M::MakeAvailable | M::MakeVisible | M::Volatile;
    semantics.intersects(excluded | of_shaders) || (semantics & orders).0.count_ones() > 1
}
