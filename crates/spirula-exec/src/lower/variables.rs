//! Variables and descriptor bindings.
//!
//! A `Function`, `Private`, `Input` or `Output` variable is a range of cells until it is indexed dynamically or a
//! pointer to it is materialized. It then moves to private memory, with all its accesses.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::Machine;
use spirula_ir::views::Variable;

use super::Lowering;
use super::pointer::{Local, Pointer};
use crate::abi::{HEAP_SET, SHADER_RECORD_SET, region};
use crate::code::{Opcode, UNDEFINED};
use crate::error::{Error, Result};
use crate::interface::Binding;
use crate::types::Shape;

/// A variable with more words is always in private memory.
const MAX_CELLS: usize = 256;

impl Lowering<'_> {
    pub(super) fn get_variable_type(&self, id: Id) -> Id {
        if self.module.op(id) == Op::Variable {
            self.module.pointee(self.module.ty(id))
        } else {
            self.module.arg(id, 1)
        }
    }

    pub(super) fn get_initializer(&self, id: Id) -> Option<Id> {
        Variable::try_new(self.module, id).map_or(self.module.arg(id, 2), Variable::initializer).some()
    }

    /// Allocates and initializes the per-invocation variable `id`.
    pub(super) fn lower_local_variable(&mut self, id: Id) -> Result<Pointer> {
        let (ty, class) = (self.get_variable_type(id), StorageClass(self.module.word(id, 0)));
        self.check_supported(ty)?;
        let size = self.get_word_count(ty);
        let count = if size <= MAX_CELLS { size } else { 0 };
        let first = self.new_cells(count)?;
        let pointer =
            Pointer { local: Some(self.locals.len() as u32), ..self.make_root_pointer(class, ty, region::PRIVATE) };
        self.locals.push(Local { variable: id, cells: first..first + count as u32, offset: None });
        self.define_pointer(id, pointer);
        if count < size {
            let offset = self.move_to_private_memory(self.locals.len() - 1)?;
            self.code.emit(Opcode::ResetPrivate, &[offset, size as u32].map(|bits| self.code.constant(bits)), 0);
        }
        let words = match self.get_initializer(id) {
            // A variable that is its own initializer, or that of the next, would recurse.
            Some(initializer) if self.module.op(initializer) == Op::Variable && class != StorageClass::Function => {
                return Err(Error::Unsupported("a global variable that is initialized with a pointer".into()));
            }
            Some(initializer) if self.module.op(initializer) == Op::UntypedVariableKHR => {
                return Err(self.make_invalid_error());
            }
            Some(initializer) => self.get_words(initializer)?,
            None if count < size || class == StorageClass::Input => return Ok(pointer),
            None => smallvec::from_elem(UNDEFINED, size),
        };
        self.store(pointer, &words)?;
        Ok(pointer)
    }

    pub(super) fn lower_global_variable(&mut self, id: Id) -> Result<()> {
        let (ty, class) = (self.get_variable_type(id), StorageClass(self.module.word(id, 0)));
        self.check_supported(ty)?;
        if self.lower_constant_table(id)? {
            return Ok(());
        }
        if self.interface.stage.uses_records() && self.lower_record_variable(id, class)? {
            return Ok(());
        }
        let pointer = match class {
            StorageClass::Private | StorageClass::Input | StorageClass::Output => {
                return self.in_prologue(|this| {
                    this.lower_local_variable(id).and_then(|pointer| this.connect_stage_variable(id, pointer))
                });
            }
            StorageClass::Workgroup => self.allocate_workgroup_variable(id)?,
            StorageClass::PushConstant => {
                self.interface.push_constants = Some(ty);
                self.make_root_pointer(class, ty, region::PUSH_CONSTANTS)
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant
                if !self.is_descriptor_heap(id) =>
            {
                let slot = [Decoration::DescriptorSet, Decoration::Binding]
                    .map(|kind| self.module.decoration_value(id, kind).unwrap_or(0));
                self.declare_binding(id, ty, slot)?
            }
            StorageClass::ShaderRecordBufferKHR => self.declare_binding(id, ty, [SHADER_RECORD_SET, 0])?,
            StorageClass::UniformConstant => return Err(Error::Unsupported("this use of a descriptor heap".into())),
            _ => return Err(Error::Unsupported(format!("the storage class {class}"))),
        };
        self.define_pointer(id, pointer);
        Ok(())
    }

    /// Runs `lower` with its code going to block 0, which every invocation executes first.
    pub(super) fn in_prologue(&mut self, lower: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let resume = std::mem::take(&mut self.code.code().current);
        let result = lower(self);
        self.code.code().current = resume;
        result
    }

    /// Allocates the variable `id` in the memory that a workgroup shares.
    pub(super) fn allocate_workgroup_variable(&mut self, id: Id) -> Result<Pointer> {
        let (ty, start) = (self.get_variable_type(id), self.properties.workgroup_bytes);
        let mut pointer = self.make_root_pointer(StorageClass(self.module.word(id, 0)), ty, region::WORKGROUP);
        // Blocks with an explicit layout all start at zero, and so overlap.
        let bytes = match pointer.layout.explicit {
            true => 0..self.types().size(ty, 0),
            false => start..start + 4 * self.get_word_count(ty) as u64,
        };
        self.options.limits.allow_memory("workgroup memory", bytes.end)?;
        pointer.layout.offset = bytes.start;
        self.properties.workgroup_bytes = start.max(bytes.end.next_multiple_of(4));
        self.properties.variables.push((region::WORKGROUP, bytes.clone(), id));
        self.properties.initialized.extend(self.get_initializer(id).map(|_| bytes));
        Ok(pointer)
    }

    pub(super) fn is_descriptor_heap(&self, id: Id) -> bool {
        self.module.op(id) == Op::UntypedVariableKHR && self.module.is_decorated(id, Decoration::BuiltIn)
    }

    /// A pointer to the descriptor heap `id`, viewed as the array `ty`. Each type of descriptor has its own binding.
    pub(super) fn get_heap_pointer(&mut self, id: Id, ty: Id) -> Result<Pointer> {
        let binding = match self.types().get(self.module.strip_arrays(ty)).shape {
            Shape::Handle { image: None, sampler } => u32::from(!sampler),
            Shape::Handle { image: Some(shape), .. } => {
                let flags = [shape.kind.is_int(), shape.storage, shape.multisampled, shape.arrayed];
                flags.into_iter().fold(shape.dim.0 + 1, |binding, flag| 2 * binding + u32::from(flag))
            }
            _ => return Err(Error::Unsupported("a buffer in a descriptor heap".into())),
        };
        self.declare_binding(id, ty, [HEAP_SET, binding])
    }

    /// Adds the descriptor variable `id` of type `ty` to the interface, and returns a pointer to it.
    fn declare_binding(&mut self, id: Id, ty: Id, [set, binding]: [u32; 2]) -> Result<Pointer> {
        let (module, descriptors) = (self.module, self.types().get(ty).descriptors);
        if !(1..=region::ELEMENTS).contains(&descriptors) || self.interface.bindings.len() >= 4096 {
            return Err(Error::Unsupported(format!("the uniform variable {}", module.describe(id))));
        }
        let element = module.strip_arrays(ty);
        let (block, image, sampler) = match self.types().get(element).shape {
            Shape::Handle { image, sampler } => (None, image, sampler),
            _ => (Some(element), None, false),
        };
        let mut decorations = module.decorations(id).chain(module.decorations(element));
        self.properties.may_wait |=
            decorations.any(|found| matches!(found.kind, Decoration::Volatile | Decoration::Coherent));
        let name =
            [id, element].into_iter().find_map(|id| module.name(id).filter(|name| !name.is_empty())).map(Into::into);
        let count = (module.op(ty) != Op::TypeRuntimeArray).then_some(descriptors);
        if set != HEAP_SET || self.interface.bindings.iter().all(|known| (known.set, known.binding) != (set, binding)) {
            self.interface.bindings.push(Binding {
                variable: id,
                set,
                binding,
                name,
                count,
                block,
                image,
                sampler,
                written: false,
            });
        }
        let tables = &mut self.properties.tables;
        let table = tables.iter().position(|table| (table.0, table.1) == (set, binding)).unwrap_or_else(|| {
            tables.push((set, binding, false));
            tables.len() - 1
        });
        let (class, table) = (StorageClass(module.word(id, 0)), table as u32);
        Ok(Pointer {
            table: Some(table),
            ..self.make_root_pointer(class, ty, (region::FIRST_BINDING + table) * region::ELEMENTS)
        })
    }

    /// Moves the variable `local` to private memory if necessary, and returns its byte offset.
    pub(super) fn move_to_private_memory(&mut self, local: usize) -> Result<u32> {
        let Local { variable, cells, offset } = self.locals[local].clone();
        if let Some(offset) = offset {
            return Ok(offset);
        }
        let bytes = 4 * self.get_word_count(self.get_variable_type(variable)) as u64;
        let offset = *self.private_offsets.entry(variable).or_insert_with(|| {
            let start = self.properties.private_bytes;
            self.properties.variables.push((region::PRIVATE, start..start + bytes, variable));
            self.properties.private_bytes += bytes;
            (self.properties.private_bytes - bytes) as u32
        });
        self.options.limits.allow_memory("the size of an invocation's variables", self.properties.private_bytes)?;
        self.locals[local].offset = Some(offset);
        for (cell, word) in cells.zip(0..) {
            self.code.code().cells[cell as usize] = Some(offset + 4 * word);
        }
        Ok(offset)
    }
}
