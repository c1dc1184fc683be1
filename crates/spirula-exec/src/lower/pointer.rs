//! Pointers and address arithmetic.
//!
//! A pointer is tracked statically, and is materialized as two words only if it is stored, selected or compared.

use spirula_grammar::{Op, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::Machine;

use super::{Lowering, Value};
use crate::abi::{OUT_OF_BOUNDS, region};
use crate::code::{Opcode, Word, ZERO};
use crate::error::Result;
use crate::types::{Shape, ValueLayout};

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    /// The part of the offset that is known only at run time; the rest is in `layout`.
    pub base: Word,
    pub region: Word,
    pub layout: ValueLayout,
    pub class: StorageClass,
    /// The index of the per-invocation variable that the offset is relative to, if any.
    pub local: Option<u32>,
    /// The table of descriptors, if it is known.
    pub table: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Local {
    pub variable: Id,
    pub cells: std::ops::Range<u32>,
    /// Its byte offset in private memory, once it has moved there.
    pub offset: Option<u32>,
}

impl Lowering<'_> {
    pub(super) fn make_root_pointer(&self, class: StorageClass, ty: Id, region: u32) -> Pointer {
        use StorageClass as S;
        let explicit = matches!(
            class,
            S::Uniform
                | S::StorageBuffer
                | S::PushConstant
                | S::PhysicalStorageBuffer
                | S::Image
                | S::ShaderRecordBufferKHR
        ) || class == S::Workgroup && self.explicit_workgroup;
        Pointer {
            base: ZERO,
            region: self.code.constant(region),
            layout: ValueLayout::new(ty, explicit),
            class,
            local: None,
            table: None,
        }
    }

    pub(super) fn define_pointer(&mut self, id: Id, pointer: Pointer) {
        self.values[id] = Value::Pointer(self.pointers.len() as u32);
        self.pointers.push(pointer);
    }

    /// The constant part of a pointer's offset within its region.
    pub(super) fn get_constant_offset(&mut self, pointer: Pointer, offset: u64) -> Result<u32> {
        let start = pointer.local.map_or(Ok(0), |local| self.move_to_private_memory(local as usize))?;
        Ok(offset.saturating_add(start.into()).min(OUT_OF_BOUNDS.into()) as u32)
    }

    pub(super) fn materialize(&mut self, pointer: Pointer) -> Result<[Word; 2]> {
        let fixed = self.get_constant_offset(pointer, pointer.layout.offset)?;
        let offset = if fixed == 0 {
            pointer.base
        } else {
            self.emit_index(pointer.base, self.int(fixed).words[0], 1, OUT_OF_BOUNDS)
        };
        Ok([offset, pointer.region])
    }

    pub(super) fn get_pointer(&mut self, id: Id) -> Result<Pointer> {
        if let Value::Pointer(index) = self.get_value(id)? {
            return Ok(self.pointers[index as usize]);
        }
        match (self.get_words(id)?.as_slice(), &self.types().get(self.module.ty(id)).shape) {
            (&[base, region], &Shape::Pointer { class, pointee, .. }) => {
                Ok(Pointer { base, region, ..self.make_root_pointer(class, pointee, 0) })
            }
            _ => Err(self.make_invalid_error()),
        }
    }

    /// The pointer `id`. If it is untyped, its pointee is taken to have type `ty`.
    pub(super) fn get_typed_pointer(&mut self, id: Id, ty: Id) -> Result<Pointer> {
        let mut pointer = self.get_pointer(id)?;
        if self.module.op(self.module.ty(id)) == Op::TypeUntypedPointerKHR {
            let offset = pointer.layout.offset;
            pointer.layout = ValueLayout::new(ty, pointer.layout.explicit);
            pointer.layout.offset = offset;
        }
        Ok(pointer)
    }

    pub(super) fn emit_index(&self, base: Word, index: Word, stride: u32, length: u32) -> Word {
        let length = length.min(OUT_OF_BOUNDS / stride.max(1));
        self.code.emit(Opcode::Index, &[base, index, self.code.constant(stride), self.code.constant(length)], 1)
    }

    pub(super) fn apply_indices(&mut self, mut pointer: Pointer, indices: &[Id]) -> Result<Pointer> {
        use StorageClass as S;
        for &index in indices {
            let index = self.get_index(index, true)?.words[0];
            let part = self.code.get_constant(index).and_then(|index| self.types().get_element(pointer.layout, index));
            let of_descriptors = matches!(pointer.class, S::Uniform | S::StorageBuffer | S::UniformConstant);
            match (self.types().elements(pointer.layout), part) {
                (Some((first, _, count)), _) if of_descriptors && self.types().get(first.ty).descriptors != 0 => {
                    let descriptor_count = self.types().get(first.ty).descriptors;
                    pointer.region = self.emit_index(
                        pointer.region,
                        index,
                        descriptor_count,
                        count.unwrap_or(region::ELEMENTS / descriptor_count),
                    );
                    pointer.layout = first;
                }
                (_, Some(part)) => pointer.layout = part,
                (Some((first, stride, count)), None) => {
                    pointer.base = self.emit_index(pointer.base, index, stride, count.unwrap_or(u32::MAX));
                    pointer.layout = first;
                }
                (None, None) => return Err(self.make_invalid_error()),
            }
        }
        Ok(pointer)
    }

    /// The stride in bytes of pointer arithmetic on `id`.
    pub(super) fn get_element_stride(&self, id: Id, pointer: Pointer) -> u32 {
        match self.types().get(self.module.ty(id)).shape {
            Shape::Pointer { stride, .. } if pointer.layout.explicit => stride,
            _ => self.types().get(pointer.layout.ty).words.saturating_mul(4),
        }
    }
}
