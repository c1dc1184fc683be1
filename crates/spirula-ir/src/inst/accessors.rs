//! Named operands that several opcodes share, and setters for the literal operands that passes change.

use spirula_grammar::{
    AddressingModel, Capability, ExecutionMode, FunctionControl, ImageFormat, LoopControl, MemoryModel,
};

use crate::{Id, Module};

impl Module {
    /// The first operand of an instruction that derives from or accesses one object: the base of a chain, the pointer
    /// of a memory access, the composite of an extract, the source of a copy, or the image of an image instruction.
    #[inline(always)]
    pub fn get_source_operand(&self, id: Id) -> Id {
        self.arg(id, 0)
    }

    /// Overwrites the operand that [`get_source_operand`](Self::get_source_operand) returns.
    #[inline(always)]
    pub fn set_source_operand(&mut self, id: Id, value: Id) {
        self.set_arg(id, 0, value);
    }

    /// The parameter types in the `OpTypeFunction` of the `OpFunction` `function`.
    #[inline]
    pub fn get_parameter_types(&self, function: Id) -> &[Id] {
        self.args_from(self.arg(function, 1), 1)
    }

    /// Overwrites the hints of an `OpFunction`.
    pub fn set_function_control(&mut self, function: Id, control: FunctionControl) {
        self.set_word(function, 0, control.0);
    }

    /// Overwrites the hints of an `OpLoopMerge`. Their parameters are unchanged.
    pub fn set_loop_control(&mut self, merge: Id, control: LoopControl) {
        self.set_word(merge, 2, control.0);
    }

    /// Overwrites the first parameter of an `OpDecorate`.
    pub fn set_decoration_value(&mut self, decoration: Id, value: u32) {
        self.set_word(decoration, 2, value);
    }

    /// Overwrites the sampled type and the format of an `OpTypeImage`, in place.
    pub fn set_image_format(&mut self, image_type: Id, sampled_type: Id, format: ImageFormat) {
        self.set_arg(image_type, 0, sampled_type);
        self.set_word(image_type, 6, format.0);
    }

    /// The capability that an `OpCapability` declares.
    pub fn get_declared_capability(&self, declaration: Id) -> Capability {
        Capability(self.word(declaration, 0))
    }

    /// The mode that an `OpExecutionMode` or `OpExecutionModeId` declares.
    pub fn get_declared_mode(&self, declaration: Id) -> ExecutionMode {
        ExecutionMode(self.word(declaration, 1))
    }

    /// The memory model that an `OpMemoryModel` declares.
    pub fn get_declared_memory_model(&self, declaration: Id) -> MemoryModel {
        MemoryModel(self.word(declaration, 1))
    }

    /// Overwrites the addressing model of an `OpMemoryModel`.
    pub fn set_declared_addressing_model(&mut self, declaration: Id, model: AddressingModel) {
        self.set_word(declaration, 0, model.0);
    }

    /// The value operand of an `OpAtomicStore` or of an atomic read-modify-write other than a comparison.
    pub fn get_atomic_value(&self, atomic: Id) -> Id {
        self.arg(atomic, 3)
    }

    /// The return type of an `OpTypeFunction`.
    pub fn get_return_type(&self, function_type: Id) -> Id {
        self.arg(function_type, 0)
    }

    /// Overwrites the memory model of an `OpMemoryModel`.
    pub fn set_declared_memory_model(&mut self, declaration: Id, model: MemoryModel) {
        self.set_word(declaration, 1, model.0);
    }
}
