//! Which instructions introduce divergence, and which remove it.

use spirula_grammar::{BuiltIn, Decoration, Glsl, GroupOperation, Op, Scope, StorageClass};

use crate::{Effect, Id, Module};

/// The invocations that a value is compared between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvocationGroup {
    /// The invocations that a derivative combines. They belong to one primitive and one subgroup.
    Quad,
    /// A subgroup.
    Subgroup,
    /// A workgroup, or any larger group.
    Workgroup,
}

impl From<Scope> for InvocationGroup {
    fn from(scope: Scope) -> Self {
        if scope == Scope::Subgroup { Self::Subgroup } else { Self::Workgroup }
    }
}

/// How the uniformity of a result follows from its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// It is uniform whatever the operands are.
    Uniform,
    /// It is uniform if every operand is.
    Operands,
    /// It may be divergent whatever the operands are.
    Divergent,
}

/// Classifies the result of `id` for the invocations of one instance of `scope`.
pub fn classify_result(module: &Module, id: Id, scope: InvocationGroup) -> Transfer {
    let is_interpolation = || {
        matches!(
            module.glsl(id),
            Some(Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset)
        )
    };
    match module.op(id) {
        _ if module.is_decorated(id, Decoration::NonUniform) => Transfer::Divergent,
        _ if scope != InvocationGroup::Workgroup && is_subgroup_uniform(module, id) => Transfer::Uniform,
        Op::Variable | Op::UntypedVariableKHR | Op::Phi => Transfer::Operands,
        Op::Load if module.is_plain_access(id) && is_shared_memory(module, module.arg(id, 0), scope) => {
            Transfer::Operands
        }
        Op::Load | Op::FunctionParameter => Transfer::Divergent,
        _ if module.effect(id) <= Effect::Pinned && !is_interpolation() => Transfer::Operands,
        _ => Transfer::Divergent,
    }
}

/// Whether `id` gives every active invocation of a subgroup the same result.
fn is_subgroup_uniform(module: &Module, id: Id) -> bool {
    match module.op(id) {
        Op::GroupNonUniformAll
        | Op::GroupNonUniformAny
        | Op::GroupNonUniformAllEqual
        | Op::GroupNonUniformBroadcast
        | Op::GroupNonUniformBroadcastFirst
        | Op::GroupNonUniformBallot
        | Op::SubgroupBallotKHR
        | Op::SubgroupFirstInvocationKHR
        | Op::SubgroupReadInvocationKHR
        | Op::SubgroupAllKHR
        | Op::SubgroupAnyKHR
        | Op::SubgroupAllEqualKHR => true,
        op if (Op::GroupNonUniformIAdd.0..=Op::GroupNonUniformLogicalXor.0).contains(&op.0) => {
            module.word(id, 1) == GroupOperation::Reduce.0
        }
        _ => module.is_decorated(id, Decoration::Uniform),
    }
}

/// Whether all invocations of `scope` that load through `pointer` together read the same value.
fn is_shared_memory(module: &Module, pointer: Id, scope: InvocationGroup) -> bool {
    match module.storage_class(module.ty(pointer)) {
        Some(StorageClass::Input) => {
            let variable = module.decode_access_chain(pointer).map_or(pointer, |chain| chain.base);
            match module.decoration_value(variable, Decoration::BuiltIn).map(BuiltIn) {
                Some(
                    BuiltIn::FrontFacing
                    | BuiltIn::PrimitiveId
                    | BuiltIn::Layer
                    | BuiltIn::ViewportIndex
                    | BuiltIn::ViewIndex,
                ) => scope == InvocationGroup::Quad,
                None => {
                    let is_per_primitive = |kind| module.is_decorated(variable, kind);
                    scope == InvocationGroup::Quad
                        && [Decoration::Flat, Decoration::PerPrimitiveEXT].into_iter().any(is_per_primitive)
                }
                Some(BuiltIn::SubgroupId | BuiltIn::SubgroupSize) => scope != InvocationGroup::Workgroup,
                built_in => matches!(
                    built_in,
                    Some(
                        BuiltIn::WorkgroupId
                            | BuiltIn::NumWorkgroups
                            | BuiltIn::WorkgroupSize
                            | BuiltIn::NumSubgroups
                            | BuiltIn::DrawIndex
                            | BuiltIn::DeviceIndex
                    )
                ),
            }
        }
        class => matches!(
            class,
            Some(
                StorageClass::UniformConstant
                    | StorageClass::Uniform
                    | StorageClass::PushConstant
                    | StorageClass::StorageBuffer
                    | StorageClass::PhysicalStorageBuffer
                    | StorageClass::Workgroup
                    | StorageClass::TaskPayloadWorkgroupEXT
            )
        ),
    }
}
