//! Finds arrays that hold one constant and are indexed dynamically, and places each once in shared read-only memory.
//!
//! Front ends copy such a constant to a local variable before every lookup. The analysis is linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, StorageClass};
use spirula_ir::views::{Store, Variable};
use spirula_ir::{Id, Module, is_simple_access_chain};

use super::Lowering;
use crate::abi::region;
use crate::error::Result;

struct Candidate {
    /// The initializer, or the value of the only store.
    value: Id,
    /// The label of the only block that the store is known to dominate; `None` if it dominates every later use.
    scope: Option<Id>,
    is_indexed: bool,
}

/// Maps each variable that is a constant table to its constant.
pub(super) fn find_constant_tables(module: &Module) -> FxHashMap<Id, Id> {
    let locals = module.functions.iter().flat_map(|function| &function.variables);
    let (mut candidates, mut roots) = (FxHashMap::default(), FxHashMap::default());
    for &id in module.globals.iter().chain(locals) {
        if let Some(variable) = Variable::try_new(module, id)
            && matches!(StorageClass(module.word(id, 0)), StorageClass::Function | StorageClass::Private)
            && module.op(module.pointee(module.ty(id))) == Op::TypeArray
        {
            candidates.insert(id, Candidate { value: variable.initializer(), scope: None, is_indexed: false });
            roots.insert(id, id);
        }
    }
    let functions = module.functions.iter().take(if candidates.is_empty() { 0 } else { usize::MAX });
    for (block_index, block) in functions.flat_map(|function| function.blocks.iter().enumerate()) {
        for inst in block.insts().filter(|&inst| module.debug_inst(inst).is_none()) {
            for (position, operand) in module.ids(inst).enumerate() {
                let Some(&root) = roots.get(&operand) else { continue };
                let Some(candidate) = candidates.get_mut(&root) else { continue };
                let is_readable = candidate.value.is_some() && candidate.scope.is_none_or(|label| label == block.label);
                let is_local = StorageClass(module.word(root, 0)) == StorageClass::Function;
                match module.op(inst) {
                    Op::Store if position == 0 && operand == root && is_local && candidate.value.is_none() => {
                        candidate.value = Store::new(module, inst).value();
                        candidate.scope = (block_index != 0).then_some(block.label);
                    }
                    Op::Load if is_readable => {}
                    op if is_simple_access_chain(op) && position == 0 && is_readable => {
                        candidate.is_indexed |= module.ids(inst).skip(1).any(|index| !module.is_const(index));
                        roots.insert(inst, root);
                    }
                    _ => drop(candidates.remove(&root)),
                }
            }
        }
    }
    let tables = candidates.into_iter().filter(|(_, found)| found.is_indexed && module.is_const(found.value));
    tables.map(|(variable, found)| (variable, found.value)).collect()
}

impl Lowering<'_> {
    /// Defines the variable `id` as a pointer to its constant, if it is a constant table. Returns whether it is one.
    pub(super) fn lower_constant_table(&mut self, id: Id) -> Result<bool> {
        let Some(&value) = self.constant_tables.get(&id) else { return Ok(false) };
        if !self.constant_offsets.contains_key(&value) {
            let words = self.get_words(value)?;
            let Some(bits) = words.iter().map(|&word| self.code.get_constant(word)).collect::<Option<Vec<_>>>() else {
                self.constant_tables.remove(&id);
                return Ok(false);
            };
            self.constant_offsets.insert(value, 4 * self.properties.constant_tables.len() as u64);
            self.properties.constant_tables.extend(bits);
        }
        let mut pointer = self.make_root_pointer(StorageClass::Function, self.get_variable_type(id), region::CONSTANTS);
        pointer.layout.offset = self.constant_offsets[&value];
        let bytes = pointer.layout.offset..pointer.layout.offset + 4 * self.get_word_count(pointer.layout.ty) as u64;
        self.properties.variables.push((region::CONSTANTS, bytes, id));
        self.define_pointer(id, pointer);
        Ok(true)
    }
}
