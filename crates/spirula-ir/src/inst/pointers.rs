//! Access chains of every kind, the base of a pointer, and the indices in a chain that select a descriptor.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op, StorageClass};

use super::views::{AccessChain, Load};
use crate::{Id, Module};

/// The most instructions between a pointer or handle and its variable that a query follows.
const MAX_DERIVATIONS: usize = 64;

/// The operands of a typed, untyped, pointer or raw access chain, by role.
#[derive(Clone, Copy, Debug)]
pub struct DecodedAccessChain<'m> {
    /// The base pointer.
    pub base: Id,
    /// The type that `indices` step into. It is [`Id::NONE`] for a raw chain, which addresses bytes.
    pub base_type: Id,
    /// The indices, without the element operand of a pointer access chain.
    pub indices: &'m [Id],
}

/// Whether `op` is an access chain of any kind: typed, untyped, pointer or raw.
#[inline]
pub fn is_access_chain(op: Op) -> bool {
    op == Op::RawAccessChainNV || get_chain_layout(op).is_some()
}

/// Whether `op` is a typed access chain whose first index steps into its base, as [`AccessChain`] views them.
#[inline]
pub fn is_simple_access_chain(op: Op) -> bool {
    matches!(op, Op::AccessChain | Op::InBoundsAccessChain)
}

/// For an access chain with indices, whether it is untyped, and the operand position of the first index.
#[inline]
fn get_chain_layout(op: Op) -> Option<(bool, usize)> {
    match op {
        op if is_simple_access_chain(op) => Some((false, 1)),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => Some((false, 2)),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => Some((true, 2)),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => Some((true, 3)),
        _ => None,
    }
}

impl Module {
    /// The pointer that `pointer` is derived from through simple access chains and copies. After 64 derivations the
    /// result is [`Id::NONE`], which callers treat as memory that anything may read and write.
    #[inline]
    pub fn get_base_pointer(&self, mut pointer: Id) -> Id {
        for _ in 0..MAX_DERIVATIONS {
            pointer = self.resolve(match self.op(pointer) {
                op if is_simple_access_chain(op) => AccessChain::new(self, pointer).base(),
                Op::CopyObject => self.unary_operand(pointer),
                _ => return pointer,
            });
        }
        Id::NONE
    }

    /// As [`get_base_pointer`](Self::get_base_pointer), but also follows the load of an image or sampler.
    pub fn get_handle_base_pointer(&self, value: Id) -> Id {
        let base = self.get_base_pointer(value);
        match Load::try_new(self, base) {
            Some(load) if self.is_handle(self.ty(base)) => self.get_base_pointer(self.resolve(load.pointer())),
            _ => base,
        }
    }

    /// Decodes `id` if it is an access chain of any kind.
    pub fn decode_access_chain(&self, id: Id) -> Option<DecodedAccessChain<'_>> {
        if self.op(id) == Op::RawAccessChainNV {
            return Some(DecodedAccessChain { base: self.resolve(self.arg(id, 0)), base_type: Id::NONE, indices: &[] });
        }
        let (is_untyped, first_index) = get_chain_layout(self.op(id))?;
        let base = self.resolve(self.arg(id, usize::from(is_untyped)));
        let base_type = if is_untyped { self.arg(id, 0) } else { self.pointee(self.ty(base)) };
        Some(DecodedAccessChain { base, base_type, indices: self.args_from(id, first_index) })
    }

    /// Whether `ty`, in storage class `class`, is an array whose elements are separate descriptors.
    pub fn is_descriptor_array(&self, class: StorageClass, ty: Id) -> bool {
        let is_block = |ty| self.is_decorated(ty, Decoration::Block) || self.is_decorated(ty, Decoration::BufferBlock);
        matches!(self.op(ty), Op::TypeArray | Op::TypeRuntimeArray)
            && match class {
                StorageClass::UniformConstant => true,
                StorageClass::Uniform | StorageClass::StorageBuffer => is_block(self.strip_arrays(ty)),
                _ => false,
            }
    }

    /// The non-constant indices of `chain` itself that Vulkan requires to be dynamically uniform, each with the array
    /// type that it indexes: those into arrays of descriptors, and those into arrays in push constants.
    pub fn find_uniform_indices(&self, chain: Id) -> SmallVec<(Id, Id), 2> {
        let mut found = SmallVec::new();
        let Some(DecodedAccessChain { base, base_type: mut ty, indices }) = self.decode_access_chain(chain) else {
            return found;
        };
        let class = self.storage_class(self.ty(base)).unwrap_or(StorageClass::Generic);
        for index in indices.iter().map(|&index| self.resolve(index)) {
            let is_push_constant_array = class == StorageClass::PushConstant && self.op(ty) == Op::TypeArray;
            if !self.is_const(index)
                && !self.is_spec_const(index)
                && (is_push_constant_array || self.is_descriptor_array(class, ty))
            {
                found.push((index, ty));
            }
            ty = self.element_type(ty, self.const_u32(index).unwrap_or(0));
        }
        found
    }

    /// The values that must be dynamically uniform wherever the pointer or handle `resource` is accessed: the
    /// [indices](Self::find_uniform_indices) on its derivation, and the parameter or phi that hides the rest of it.
    /// There are none for a value that is decorated `NonUniform`.
    pub fn find_uniformity_requirements(&self, resource: Id) -> SmallVec<Id, 2> {
        let (mut required, mut pending) = (SmallVec::new(), SmallVec::<Id, 2>::from([resource]));
        let mut remaining_steps = MAX_DERIVATIONS;
        while let Some(value) = pending.pop().map(|value| self.resolve(value)) {
            let ty = self.ty(value);
            let is_bound = self.is_handle(ty)
                || matches!(
                    self.storage_class(ty),
                    Some(
                        StorageClass::UniformConstant
                            | StorageClass::Uniform
                            | StorageClass::StorageBuffer
                            | StorageClass::PushConstant
                            | StorageClass::Image
                    )
                );
            if !is_bound || self.is_decorated(value, Decoration::NonUniform) {
                continue;
            }
            remaining_steps = remaining_steps.saturating_sub(1);
            match (self.op(value), self.decode_access_chain(value)) {
                (Op::Variable | Op::UntypedVariableKHR, _) => {}
                _ if remaining_steps == 0 => required.push(value),
                (_, Some(chain)) => {
                    required.extend(self.find_uniform_indices(value).into_iter().map(|(index, _)| index));
                    pending.push(chain.base);
                }
                (Op::CopyObject | Op::Image | Op::ImageTexelPointer, _) => pending.push(self.arg(value, 0)),
                (Op::Load, _) if self.is_handle(ty) => pending.push(self.arg(value, 0)),
                (Op::SampledImage, _) => pending.extend(self.ids(value)),
                _ => required.push(value),
            }
        }
        required
    }
}
