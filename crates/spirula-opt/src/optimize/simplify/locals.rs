//! The simplifier's loads and stores of promoted locals, which become reads and writes of slots.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op, ShaderDebug};
use spirula_ir::views::{PointerStep, Variable};
use spirula_ir::{Function, Id};

use super::Simplifier;
use super::pointer_analysis::{Class, Pointer};
use crate::analysis::MAX_INDICES;
use crate::utils::debug_info;

type Indices = SmallVec<Id, 4>;

impl Simplifier<'_> {
    /// Where a pointer into a promoted local points.
    #[inline]
    pub(super) fn get_promoted_pointer(&self, id: Id) -> Option<Pointer> {
        let pointer = self.analysis.pointers[self.table.get(id)? as usize];
        (self.analysis.variables[pointer.variable as usize].class == Class::Promoted).then_some(pointer)
    }

    /// Stores the initializers of promoted locals, and takes those off the function's list.
    pub(super) fn initialize_locals(&mut self, function: &mut Function) {
        function.variables.retain(|&id| {
            if self.builder.module.is_removed(id) {
                return false;
            }
            self.builder.module.resolve_operands(id);
            let initializer =
                Variable::try_new(self.builder.module, id).and_then(|variable| variable.initializer().some());
            let promoted = self.get_promoted_pointer(id);
            match (initializer, promoted) {
                (Some(value), Some(pointer)) => {
                    self.scatter_value(value, self.get_slot(pointer), self.is_split(pointer))
                }
                (Some(value), None) => self.record_initializer(id, value),
                _ => {}
            }
            promoted.is_none()
        });
    }

    #[inline]
    fn get_slot(&self, pointer: Pointer) -> u32 {
        self.analysis.variables[pointer.variable as usize].slot + pointer.offset
    }

    #[inline]
    fn is_split(&self, pointer: Pointer) -> bool {
        self.analysis.variables[pointer.variable as usize].split
    }

    /// Runs `build`. The instructions that it emits inherit `RelaxedPrecision` from `origin`.
    #[inline]
    fn emit_with_precision_of(&mut self, origin: Id, build: impl FnOnce(&mut Self) -> Id) -> Id {
        self.builder.is_relaxed = self.builder.module.is_decorated(origin, Decoration::RelaxedPrecision);
        let value = build(self);
        self.builder.is_relaxed = false;
        value
    }

    /// The value that `load` reads through the pointer `pointer_id`.
    #[inline]
    pub(super) fn load_local(&mut self, load: Id, pointer_id: Id, pointer: Pointer) -> Id {
        let ty = self.builder.module.pointee(self.builder.module.ty(pointer_id));
        if pointer.within == 0 {
            return self.gather_value(ty, self.get_slot(pointer), self.is_split(pointer));
        }
        let leaf = self.gather_value(pointer.leaf, self.get_slot(pointer), false);
        let (path, lane) = self.get_path_in_leaf(pointer_id, pointer);
        self.emit_with_precision_of(load, |this| {
            let part = this.builder.emit_extract(leaf, &path);
            lane.map_or(part, |lane| this.builder.emit_ids(Op::VectorExtractDynamic, ty, &[part, lane]))
        })
    }

    /// The value that `load` reads from a local in memory whose whole value is `aggregate`. Returns `None` unless
    /// every index of the pointer `pointer_id` is a constant in range.
    pub(super) fn extract_loaded_element(&mut self, load: Id, pointer_id: Id, aggregate: Id) -> Option<Id> {
        let module = &*self.builder.module;
        let (mut path, mut ty) = (SmallVec::<u32, 4>::new(), module.ty(aggregate));
        for index in self.collect_indices(pointer_id) {
            let index = module.const_u32(index).filter(|&index| Some(index) < module.element_count(ty))?;
            path.push(index);
            ty = module.element_type(ty, index);
        }
        let is_extractable = ty == module.ty(load)
            && (1..=MAX_INDICES).contains(&path.len())
            && !self.builder.info.is_storage_only(module, ty);
        is_extractable.then(|| self.emit_with_precision_of(load, |this| this.builder.emit_extract(aggregate, &path)))
    }

    #[inline]
    pub(super) fn store_local(&mut self, pointer_id: Id, pointer: Pointer, mut value: Id) {
        if pointer.within > 0 {
            let leaf = self.gather_value(pointer.leaf, self.get_slot(pointer), false);
            let (path, lane) = self.get_path_in_leaf(pointer_id, pointer);
            value = self.emit_with_precision_of(self.analysis.variables[pointer.variable as usize].id, |this| {
                if let Some(lane) = lane {
                    let vector = this.builder.emit_extract(leaf, &path);
                    let ty = this.builder.module.ty(vector);
                    value = this.builder.emit_ids(Op::VectorInsertDynamic, ty, &[vector, value, lane]);
                }
                if path.is_empty() {
                    return value;
                }
                let words: SmallVec<u32, 4> = [value.0, leaf.0].into_iter().chain(path).collect();
                this.builder.emit(Op::CompositeInsert, pointer.leaf, &words)
            });
        }
        self.scatter_value(value, self.get_slot(pointer), self.is_split(pointer));
        if self.builder.info.has_debug_info {
            let mut indices = self.collect_indices(pointer_id);
            indices.truncate(indices.len() - pointer.within as usize);
            self.emit_debug_value(pointer.variable, value, &indices);
        }
    }

    /// Every index between a pointer and its variable.
    pub(super) fn collect_indices(&self, mut pointer: Id) -> Indices {
        let (module, mut indices) = (&*self.builder.module, Indices::new());
        while let Some(step) = PointerStep::try_new(module, pointer) {
            indices.insert_from_slice_copy(0, step.indices());
            pointer = step.base();
        }
        indices
    }

    /// The indices that lead into a vector or matrix: the constant ones, and then the lane if it is not constant.
    fn get_path_in_leaf(&self, pointer_id: Id, pointer: Pointer) -> (SmallVec<u32, 2>, Option<Id>) {
        let (module, indices) = (&*self.builder.module, self.collect_indices(pointer_id));
        let (mut path, mut ty) = (SmallVec::new(), pointer.leaf);
        for &index in &indices[indices.len() - pointer.within as usize..] {
            match module.const_u32(index).filter(|&index| Some(index) < module.element_count(ty)) {
                Some(constant) => path.push(constant),
                None => return (path, Some(index)),
            }
            ty = module.element_type(ty, 0);
        }
        (path, None)
    }

    /// Puts a value together from the slots that start at `slot`.
    #[inline]
    fn gather_value(&mut self, ty: Id, slot: u32, split: bool) -> Id {
        if split && self.builder.info.is_splittable(ty) {
            return self.gather_elements(ty, slot);
        }
        Id(self.states.get(self.state, slot)).some().unwrap_or_else(|| self.builder.module.undef(ty))
    }

    fn gather_elements(&mut self, ty: Id, mut slot: u32) -> Id {
        let mut parts: SmallVec<Id, 16> = SmallVec::new();
        for index in 0..self.builder.module.element_count(ty).unwrap_or(0) {
            let part = self.builder.module.element_type(ty, index);
            parts.push(self.gather_value(part, slot, true));
            slot += self.builder.info.leaf_count(part);
        }
        self.builder.emit_ids(Op::CompositeConstruct, ty, &parts)
    }

    /// Splits a value into the slots that start at `slot`. Leaves that are never loaded are left out.
    #[inline]
    fn scatter_value(&mut self, value: Id, slot: u32, split: bool) {
        if split && self.builder.info.is_splittable(self.builder.module.ty(value)) {
            self.scatter_elements(value, slot);
        } else if self.analysis.slots.get(slot as usize).is_some_and(|slot| slot.ty.is_some()) {
            let value = if self.builder.module.op(value) == Op::Undef { Id::NONE } else { value };
            self.states.set(&mut self.state, slot, value.0);
        }
    }

    fn scatter_elements(&mut self, value: Id, mut slot: u32) {
        let ty = self.builder.module.ty(value);
        for index in 0..self.builder.module.element_count(ty).unwrap_or(0) {
            let leaves = self.builder.info.leaf_count(self.builder.module.element_type(ty, index));
            if self.analysis.slots.iter().skip(slot as usize).take(leaves as usize).any(|slot| slot.ty.is_some()) {
                let is_built = self.builder.module.op(value) == Op::CompositeConstruct;
                let part = if is_built {
                    self.builder.module.arg(value, index as usize)
                } else {
                    self.builder.emit_extract(value, &[index])
                };
                self.scatter_value(part, slot, true);
            }
            slot += leaves;
        }
    }

    /// Emits a `DebugValue`: a promoted local, or the part of it at `indices`, now has this value.
    pub(super) fn emit_debug_value(&mut self, variable: u32, value: Id, indices: &[Id]) {
        self.analysis.variables[variable as usize].described_in = self.builder.block;
        let [first, latest] = self.analysis.variables[variable as usize].declares;
        let module = &mut *self.builder.module;
        // The latest is another name for the variable, such as the parameter of an inlined function, while in its
        // scope.
        let is_in_scope = latest != first
            && latest.is_some()
            && debug_info::have_same_scope(module, module.loc(latest), self.builder.loc);
        for declare in first.some().into_iter().chain(is_in_scope.then_some(latest)) {
            self.builder.out.push(debug_info::create_debug_value(module, declare, value, indices, self.builder.loc));
        }
    }

    pub(super) fn simplify_debug_instruction(&mut self, id: Id) {
        let module = &*self.builder.module;
        let subject = module.arg(id, debug_info::SUBJECT);
        let kind =
            module.debug_inst(id).filter(|&kind| matches!(kind, ShaderDebug::DebugDeclare | ShaderDebug::DebugValue));
        let Some(pointer) = kind.and_then(|_| self.get_promoted_pointer(subject)) else {
            // No other instruction may name a promoted local.
            let is_void = module.ids(id).any(|operand| self.get_promoted_pointer(operand).is_some());
            return self.builder.out.extend((!is_void).then_some(id));
        };
        let variable = &mut self.analysis.variables[pointer.variable as usize];
        if kind == Some(ShaderDebug::DebugDeclare) && variable.id == subject {
            variable.declares[1] = id;
            let value = Id(if variable.split { 0 } else { self.states.get(self.state, variable.slot) });
            let is_current = self.builder.dominator_tree.dominates(variable.described_in, self.builder.block);
            if value.is_some() && is_current && variable.declares[0] != id {
                self.builder.out.push(debug_info::create_debug_value(
                    self.builder.module,
                    id,
                    value,
                    &[],
                    self.builder.loc,
                ));
            }
        }
    }
}
