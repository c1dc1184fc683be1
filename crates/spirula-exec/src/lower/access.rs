//! Loads, stores, and the other instructions of the grammar's memory class.

use spirula_grammar::{Op, StorageClass};
use spirula_ir::scalar::{Kind, Primitive};
use spirula_ir::views::{CopyMemory, Load, Store};
use spirula_ir::{DecodedAccessChain, Id};

use super::pointer::{Local, Pointer};
use super::{INT, Lowering, flatten_numbers};
use crate::abi::OUT_OF_BOUNDS;
use crate::code::{Access, Opcode, Word, Words, ZERO};
use crate::error::{Error, Result};
use crate::types::count_words;

/// Where one word of a variable is stored.
enum WordLocation {
    Cell(u32),
    Memory(Access),
}

impl Lowering<'_> {
    /// The location of each word of the pointee.
    fn locate_words(&mut self, pointer: Pointer) -> Result<Vec<WordLocation>> {
        let size = self.get_word_count(pointer.layout.ty);
        self.consume_budget(size as u64)?;
        let first = pointer.layout.offset / 4;
        if let Some(Local { cells, offset: None, .. }) = pointer.local.map(|local| &self.locals[local as usize])
            && pointer.base == ZERO
            && first + size as u64 <= cells.len() as u64
        {
            return Ok(cells.clone().skip(first as usize).take(size).map(WordLocation::Cell).collect());
        }
        let (start, mut accesses) = (self.get_constant_offset(pointer, 0)?, Vec::with_capacity(size));
        let mut add = |offset: u64, bytes: u32| {
            let offset = offset.saturating_add(start.into()).min(OUT_OF_BOUNDS.into()) as u32;
            accesses.push(WordLocation::Memory(Access { offset, bytes: bytes as u8 }));
        };
        if !pointer.layout.explicit {
            (0..size as u64).for_each(|word| add(pointer.layout.offset.saturating_add(4 * word), 4));
        } else if self.types().get(pointer.layout.ty).unbounded {
            return Err(self.make_invalid_error());
        } else {
            self.types().walk_fields(pointer.layout, u64::MAX, &mut |field, _| {
                for offset in field.offsets() {
                    (0..count_words(field.kind))
                        .for_each(|word| add(offset.saturating_add(4 * u64::from(word)), field.bytes().min(4)));
                }
            });
        }
        Ok(accesses)
    }

    pub(super) fn load(&mut self, pointer: Pointer) -> Result<Words> {
        if pointer.class == StorageClass::UniformConstant {
            let (size, count) =
                (self.get_word_count(pointer.layout.ty), self.types().get(pointer.layout.ty).descriptors as usize);
            self.consume_budget(size as u64)?;
            let handle = |word: usize| self.wrap_word(INT, pointer.region) + self.int((word * count / size) as u32);
            return Ok(flatten_numbers((0..size).map(handle)));
        }
        let read = |location| match location {
            WordLocation::Cell(cell) => self.code.emit(Opcode::Get(cell), &[], 1),
            WordLocation::Memory(access) => self.code.emit(Opcode::Load(access), &[pointer.base, pointer.region], 1),
        };
        Ok(self.locate_words(pointer)?.into_iter().map(read).collect())
    }

    pub(super) fn store(&mut self, pointer: Pointer, words: &[Word]) -> Result<()> {
        let locations = self.locate_words(pointer)?;
        if locations.len() != words.len() {
            return Err(self.make_invalid_error());
        }
        if matches!(
            pointer.class,
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer
        ) {
            self.record_write(pointer.table);
        }
        for (location, &word) in locations.into_iter().zip(words) {
            match location {
                WordLocation::Cell(cell) => self.code.emit(Opcode::Set(cell), &[word], 0),
                WordLocation::Memory(access) => {
                    self.code.emit(Opcode::Store(access), &[pointer.base, pointer.region, word], 0)
                }
            };
        }
        Ok(())
    }

    /// Marks the descriptor `table` as written, or every table if it is `None`.
    pub(super) fn record_write(&mut self, table: Option<u32>) {
        self.properties.has_effects = true;
        match table.and_then(|table| self.properties.tables.get_mut(table as usize)) {
            Some(table) => table.2 = true,
            None => self.properties.tables.iter_mut().for_each(|table| table.2 = true),
        }
    }

    pub(super) fn lower_memory_instruction(&mut self, id: Id) -> Result<()> {
        let (module, op) = (self.module, self.module.op(id));
        match op {
            Op::Variable | Op::UntypedVariableKHR => self.lower_local_variable(id).map(drop),
            Op::Load => {
                let pointer = self.get_typed_pointer(Load::new(module, id).pointer(), module.ty(id))?;
                let words = self.load(pointer)?;
                self.define(id, &words)
            }
            Op::Store if self.constant_tables.contains_key(&Store::new(module, id).pointer()) => Ok(()),
            Op::Store => {
                let store = Store::new(module, id);
                let pointer = self.get_typed_pointer(store.pointer(), module.ty(store.value()))?;
                let words = self.get_words(store.value())?;
                self.store(pointer, &words)
            }
            Op::CopyMemory => {
                let copy = CopyMemory::new(module, id);
                let ty =
                    module.pointee(module.ty(copy.target())).some().unwrap_or(module.pointee(module.ty(copy.source())));
                let (target, source) =
                    (self.get_typed_pointer(copy.target(), ty)?, self.get_typed_pointer(copy.source(), ty)?);
                let words = self.load(source)?;
                self.store(target, &words)
            }
            Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => self.lower_matrix_access(id),
            Op::ArrayLength | Op::UntypedArrayLengthKHR => self.lower_array_length(id),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => self.lower_pointer_comparison(id),
            _ => match module.decode_access_chain(id) {
                Some(chain) if op != Op::RawAccessChainNV => self.lower_access_chain(id, chain),
                _ => Err(Error::Unsupported(op.to_string())),
            },
        }
    }

    fn lower_access_chain(&mut self, id: Id, chain: DecodedAccessChain<'_>) -> Result<()> {
        let mut pointer = match self.is_descriptor_heap(chain.base) {
            true => self.get_heap_pointer(chain.base, chain.base_type)?,
            false => self.get_typed_pointer(chain.base, chain.base_type)?,
        };
        if matches!(
            self.module.op(id),
            Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain
                | Op::UntypedPtrAccessChainKHR
                | Op::UntypedInBoundsPtrAccessChainKHR
        ) {
            // The Element operand precedes the indices.
            let element =
                self.module.args(id).iter().nth_back(chain.indices.len()).ok_or_else(|| self.make_invalid_error())?;
            let element = self.get_number(*element)?.resize(INT, true);
            let [offset, region] = self.materialize(pointer)?.map(|word| self.wrap_word(INT, word));
            let stride = self.get_element_stride(chain.base, pointer);
            (pointer.local, pointer.layout.offset) = (None, 0);
            pointer.base = (offset + element * self.int(stride)).words[0];
            if stride == 0 && self.types().get(pointer.layout.ty).descriptors == 1 {
                pointer.region = (region + element).words[0];
            }
        }
        let pointer = self.apply_indices(pointer, chain.indices)?;
        self.define_pointer(id, pointer);
        Ok(())
    }

    fn lower_array_length(&mut self, id: Id) -> Result<()> {
        let (block_type, block, member) = match *self.module.args(id) {
            [block, member] => (Id::NONE, block, member),
            [block_type, block, member] => (block_type, block, member),
            _ => return Err(self.make_invalid_error()),
        };
        let pointer = self.get_typed_pointer(block, block_type)?;
        let array = self.types().get_element(pointer.layout, member.0).and_then(|array| self.types().elements(array));
        let (first, stride, _) = array.ok_or_else(|| self.make_invalid_error())?;
        let start = self.wrap_word(INT, pointer.base) + self.int(first.offset.min(OUT_OF_BOUNDS.into()) as u32);
        let size = self.wrap_word(INT, self.code.emit(Opcode::Size, &[pointer.region], 1));
        let length = (size.binary(Primitive::UMax, start) - start) / self.int(stride);
        self.define_numbers(id, [length.resize(self.get_scalar_type(self.module.ty(id))?.0, false)])
    }

    fn lower_pointer_comparison(&mut self, id: Id) -> Result<()> {
        let (left_id, right_id) = self.module.binary_operands(id);
        let (left, right) = (self.get_pointer(left_id)?, self.get_pointer(right_id)?);
        let stride = self.int(self.get_element_stride(left_id, left));
        let [left, right] =
            [self.materialize(left)?, self.materialize(right)?].map(|words| self.group_words(&words, Kind::Int(64))[0]);
        let result = match self.module.op(id) {
            Op::PtrEqual => left.equals(right),
            Op::PtrNotEqual => !left.equals(right),
            _ => (left.resize(INT, false) - right.resize(INT, false))
                .binary(Primitive::SDiv, stride)
                .resize(self.get_scalar_type(self.module.ty(id))?.0, true),
        };
        self.define_numbers(id, [result])
    }
}
