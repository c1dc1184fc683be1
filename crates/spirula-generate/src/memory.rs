//! Variables, access chains, loads, stores and copies. A pointer comes into scope only once its memory is written.

use crate::types::Type;
use crate::{Generator, Id, Stage, Value, list};

impl Generator {
    /// A local variable that is not in scope.
    pub fn variable(&mut self, pointee: Id, initializer: Option<Value>) -> Value {
        let (ty, id) = (self.ty(Type::Pointer("Function", pointee)), self.id());
        self.body.variables.push(format!("{id} = OpVariable {ty} Function{}", list(initializer)));
        self.describe_variable(Value { id, ty });
        Value { id, ty }
    }

    pub fn declare_local(&mut self) -> Value {
        let ty = self.any_type();
        self.local(ty)
    }

    /// A local variable with a value: from an initializer, a store, a copy, or a store to each part.
    pub fn local(&mut self, ty: Id) -> Value {
        let (way, parts) = (self.rng.below(8), self.parts(ty));
        let initializer = (way < 2).then(|| self.constant(ty));
        let variable = self.variable(ty, initializer);
        match way {
            0 | 1 => {}
            2 | 3 if (1..=4).contains(&parts.len()) => {
                for (at, part) in (0..).zip(parts) {
                    let (index, pointer_type) = (self.uint(at), self.ty(Type::Pointer("Function", part)));
                    let pointer = self.hidden("AccessChain", pointer_type, format!("{variable} {index}"));
                    self.store(pointer, 0);
                }
            }
            4 | 5 => self.copy_into(variable),
            _ => self.store(variable, 1),
        }
        self.body.scope.push(variable);
        self.body.roots.push(variable);
        variable
    }

    fn target(&self, pointer: Value) -> Id {
        self.pointee(pointer.ty).expect("a pointer").1
    }

    pub fn store(&mut self, pointer: Value, depth: u32) {
        let value = self.value(self.target(pointer), depth);
        let access = self.memory_access();
        self.line(format!("OpStore {pointer} {value}{access}"));
    }

    fn memory_access(&mut self) -> &'static str {
        if self.rng.percent(2) { " Volatile" } else { "" }
    }

    pub fn assign(&mut self) {
        let ty = self.any_type();
        match self.pointer_to(ty) {
            Some(pointer) => self.store(pointer, 2),
            None => _ = self.local(ty),
        }
    }

    pub fn load(&mut self, ty: Id) -> Option<Value> {
        let (pointer, access) = (self.pointer_to(ty)?, self.memory_access());
        Some(self.emit("Load", ty, format!("{pointer}{access}")))
    }

    pub fn copy_memory(&mut self) {
        let ty = self.any_type();
        self.pointer_to(ty).into_iter().for_each(|pointer| self.copy_into(pointer));
    }

    fn copy_into(&mut self, target: Value) {
        let ty = self.target(target);
        match self.pointer_to(ty) {
            Some(source) if self.rng.percent(50) => self.line(format!("OpCopyMemory {target} {source}")),
            Some(source) => {
                let value = self.emit("Load", ty, format!("{source}"));
                self.line(format!("OpStore {target} {value}"));
            }
            None => self.store(target, 1),
        }
    }

    /// Brings a derived pointer into scope, for later blocks to use.
    pub fn keep_pointer(&mut self) {
        let ty = self.any_type();
        if let Some(pointer) = self.pointer_to(ty) {
            let is_copied = self.rng.percent(30);
            let kept = if is_copied { self.hidden("CopyObject", pointer.ty, format!("{pointer}")) } else { pointer };
            self.body.scope.push(kept);
        }
    }

    /// A pointer to a `ty` within memory that is in scope.
    pub fn pointer_to(&mut self, ty: Id) -> Option<Value> {
        let leads_there = |value: &Value| self.pointee(value.ty).is_some_and(|(_, whole)| self.contains(whole, ty));
        let bases: Vec<Value> = self.body.scope.iter().copied().filter(leads_there).collect();
        let mut pointer = self.rng.recent(&bases)?;
        let (class, mut whole) = self.pointee(pointer.ty)?;
        let mut indices = Vec::new();
        for at in self.path(whole, ty) {
            let (parts, is_struct) = (self.parts(whole), matches!(self.shape(whole), Type::Struct(_)));
            indices.push(if !is_struct && self.rng.percent(self.interface.dynamic_share) {
                self.index(parts.len() as u32)
            } else {
                let int = if is_struct { self.int_of_width(32, 1) } else { self.any_int(1) };
                self.number(int, at.into())
            });
            whole = parts[at as usize];
            if whole == ty || self.rng.percent(30) {
                let (op, pointer_type) = (
                    self.rng.word("AccessChain AccessChain InBoundsAccessChain"),
                    self.ty(Type::Pointer(class, whole)),
                );
                pointer = self.hidden(op, pointer_type, format!("{pointer}{}", list(indices.drain(..))));
            }
        }
        Some(pointer)
    }

    /// An index below `count`, which is often constant once a loop is unrolled.
    pub fn index(&mut self, count: u32) -> Value {
        let uint = self.types.uint;
        let counter = self.rng.recent(&self.body.counters).filter(|counter| counter.ty == uint);
        let (any, limit) = (counter.unwrap_or_else(|| self.leaf(uint)), self.uint(count));
        let index = self.emit("UMod", uint, format!("{any} {limit}"));
        let int = self.int_of_width(32, 1);
        if int == uint { index } else { self.emit("Bitcast", int, format!("{index}")) }
    }

    /// A barrier, or an atomic operation on a word that plain accesses reach too.
    pub fn synchronize(&mut self) {
        if self.stage != Stage::Compute {
            return;
        }
        let (workgroup, device, relaxed, ordered) = (self.uint(2), self.uint(1), self.uint(0), self.uint(0x108));
        if self.rng.percent(30) {
            return self.line(format!("OpControlBarrier {workgroup} {workgroup} {ordered}"));
        }
        let shared = self.pointer_to(self.types.uint);
        let shared = shared.filter(|pointer| self.pointee(pointer.ty).is_some_and(|(class, _)| class == "Workgroup"));
        let (pointer, value) = (shared.unwrap_or_else(|| self.output_word()), self.leaf(self.types.uint));
        let op = self.rng.word("AtomicIAdd AtomicExchange AtomicXor");
        self.emit(op, value.ty, format!("{pointer} {device} {relaxed} {value}"));
    }
}
