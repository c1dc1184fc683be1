//! A text form of one function, for debugging passes. Unlike disassembly, it works on IR that is not valid SPIR-V.

use std::fmt::Write;

use crate::id::Id;
use crate::module::{Function, Module};

impl Module {
    /// One line per label and instruction of `function`, with the module's own ids and the index of each block.
    pub fn format_function(&self, function: &Function) -> String {
        let mut text = format!("function {}\n", self.describe(function.id));
        let prologue = function.params.iter().chain(&function.variables);
        prologue.for_each(|&id| self.append_instruction(id, &mut text));
        for (index, block) in function.blocks.iter().enumerate() {
            _ = writeln!(text, "%{}: ; block {index}", block.label.0);
            block.insts().for_each(|id| self.append_instruction(id, &mut text));
        }
        text
    }

    fn append_instruction(&self, id: Id, text: &mut String) {
        if self.is_removed(id) {
            _ = writeln!(text, "  %{} -> %{}", id.0, self.resolve(id).0);
            return;
        }
        _ = write!(text, "  %{} = {}", id.0, self.op(id));
        if self.ty(id).is_some() {
            _ = write!(text, " %{}", self.ty(id).0);
        }
        for (index, word) in self.words(id).iter().enumerate() {
            _ = write!(text, " {}{word}", if self.is_id(id, index) { "%" } else { "" });
        }
        text.push('\n');
    }
}
