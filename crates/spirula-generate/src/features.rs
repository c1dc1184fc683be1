//! Rarer features, each a statement: variable pointers, types that may only be stored, logical copies of buffers,
//! arrays whose length is specialized, results through pointers and in structs, demotion, waterfall loops
//! and memory operands.

use crate::interface::OUTPUT_ROWS;
use crate::subgroups::BufferArray;
use crate::types::Type;
use crate::{Generator, Id, Stage, Value, list};

#[derive(Default)]
pub struct Features {
    /// The type of a pointer into the output buffer, if such pointers may be chosen at run time.
    pub variable_pointer: Option<Id>,
    /// A buffer of 16-bit integers, in a module that cannot compute with them, and that type.
    narrow: Option<(Value, Id)>,
    /// An array of uniform buffers, if the module has waterfall loops.
    pub buffer_array: Option<BufferArray>,
    /// Every local that is passed to a function is a fresh copy.
    pub passes_temporaries: bool,
    statements: Vec<fn(&mut Generator)>,
}

impl Generator {
    pub fn choose_features(&mut self) {
        let mut statements: Vec<fn(&mut Generator)> = vec![Self::special_array, Self::two_results];
        let has_storage_buffer = self.stage == Stage::Compute && self.minor >= 3;
        if has_storage_buffer && self.rng.percent(20) {
            self.require("OpCapability VariablePointers");
            self.features.variable_pointer = Some(self.ty(Type::Pointer("StorageBuffer", self.types.uint)));
            statements.extend([Self::choose_pointer as fn(&mut Generator); 4]);
        }
        if has_storage_buffer && !self.types.int_widths.contains(&16) && self.rng.percent(20) {
            self.require("OpCapability StorageBuffer16BitAccess");
            let short = self.int(16, false, 1);
            let row = self.laid_out(short, 2, 2);
            let rows = self.laid_out(row, OUTPUT_ROWS, 4);
            self.features.narrow = Some((self.buffer("StorageBuffer", "Block", rows, 4), short));
            statements.extend([Self::move_narrow as fn(&mut Generator); 4]);
        }
        if has_storage_buffer && self.rng.percent(30) {
            self.features.buffer_array = Some(self.declare_buffer_array());
            statements.extend([Self::emit_waterfall_loop as fn(&mut Generator); 6]);
        }
        if self.interface.has_vulkan_memory_model {
            statements.extend([Self::emit_ordered_copy as fn(&mut Generator); 4]);
        }
        if self.minor >= 4 {
            statements.extend([Self::copy_buffer as fn(&mut Generator); 2]);
        }
        if self.stage == Stage::Fragment && self.minor == 6 {
            self.require("OpCapability DemoteToHelperInvocation");
            statements.push(|this| this.line("OpDemoteToHelperInvocation".into()));
        }
        self.features.passes_temporaries = self.rng.percent(40);
        statements.extend(Self::IDIOMS);
        self.features.statements = statements;
    }

    pub fn use_feature(&mut self) {
        if !self.features.statements.is_empty() {
            self.rng.pick(&self.features.statements)(self);
        }
    }

    /// A pointer to a word of the output, from a chain, a choice, a call or a variable.
    pub fn variable_pointer(&mut self, ty: Id) -> Value {
        let (known, new) = (self.known(ty), self.output_word());
        let known = known.unwrap_or(new);
        match self.rng.below(5) {
            0 => {
                let condition = self.leaf(self.types.bool);
                self.emit("Select", ty, list([condition, known, new]))
            }
            1 => self.call(Some(ty)).unwrap_or(new),
            2 => known,
            _ => new,
        }
    }

    fn choose_pointer(&mut self) {
        let Some(ty) = self.features.variable_pointer else { return };
        let pointer = self.variable_pointer(ty);
        let holder = self.ty(Type::Pointer("Function", ty));
        match (self.rng.below(4), self.known(holder)) {
            (0, None) => {
                let variable = self.variable(ty, None);
                self.line(format!("OpStore {variable} {pointer}"));
                self.body.scope.push(variable);
            }
            (0, Some(variable)) => self.line(format!("OpStore {variable} {pointer}")),
            (_, Some(variable)) => _ = self.emit("Load", ty, format!("{variable}")),
            _ => self.body.scope.push(pointer),
        }
        self.known(ty).into_iter().for_each(|pointer| self.store(pointer, 1));
    }

    fn move_narrow(&mut self) {
        let Some((buffer, short)) = self.features.narrow else { return };
        let indices = [self.uint(0), self.row(), self.index(2)];
        let pointer = self.chain(buffer, short, &indices);
        let value = match (self.rng.below(4), self.known(short)) {
            (0 | 1, Some(known)) => known,
            (2, _) => {
                let word = self.leaf(self.types.uint);
                self.emit("UConvert", short, format!("{word}"))
            }
            _ => self.emit("Load", short, format!("{pointer}")),
        };
        if self.rng.percent(50) {
            return self.line(format!("OpStore {pointer} {value}"));
        }
        let word = self.emit("UConvert", self.types.uint, format!("{value}"));
        self.observe(word);
    }

    /// Fills a local array from the uniform block, or from this invocation's row of the output.
    fn copy_buffer(&mut self) {
        let (mut source, mut indices) = (self.interface.input, vec![self.uint(0)]);
        if self.stage == Stage::Compute && self.rng.percent(60) {
            source = self.interface.output;
            indices.push(self.row());
        }
        let block = self.pointee(source.ty).expect("a pointer").1;
        let array = indices.iter().fold(block, |ty, _| self.parts(ty)[0]);
        let (pointer, plain) = (self.chain(source, array, &indices), self.ty(self.shape(array)));
        let loaded = self.hidden("Load", array, format!("{pointer}"));
        let (copy, variable) = (self.hidden("CopyLogical", plain, format!("{loaded}")), self.variable(plain, None));
        self.line(format!("OpStore {variable} {copy}"));
        self.body.scope.push(variable);
    }

    /// A local array of at least one element, of which the first comes into scope.
    fn special_array(&mut self) {
        let (uint, element, zero, one) = (self.types.uint, self.any_type(), self.uint(0), self.uint(1));
        let any = self.special(uint);
        let bit = self.global(&format!("OpSpecConstantOp {uint} BitwiseAnd {any} {one}"));
        let length = self.global(&format!("OpSpecConstantOp {uint} IAdd {bit} {one}"));
        let array = self.ty(Type::Other(format!("OpTypeArray {element} {length}")));
        let variable = self.variable(array, None);
        let first = self.chain(variable, element, &[zero]);
        self.store(first, 1);
        self.body.scope.push(first);
    }

    fn two_results(&mut self) {
        let (uint, float) = (self.types.uint, self.types.float);
        if self.rng.percent(50) {
            let (pair, op) = (self.ty(Type::Struct(vec![uint; 2])), self.rng.word("IAddCarry ISubBorrow UMulExtended"));
            let operands = list([0; 2].map(|_| self.operand(uint, 0)));
            let result = self.emit(op, pair, operands);
            return self.observe(result);
        }
        let (whole, word) = (self.pointer_to(float).unwrap_or_else(|| self.local(float)), self.leaf(uint));
        let (number, factor) = (self.emit("ConvertUToF", float, format!("{word}")), self.number(float, 3));
        let quotient = self.emit("FDiv", float, list([number, factor]));
        self.emit("ExtInst", float, format!("%glsl Modf {quotient} {whole}"));
    }
}
