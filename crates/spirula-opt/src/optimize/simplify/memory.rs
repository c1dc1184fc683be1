//! The simplifier's loads and stores of memory that stays.
//!
//! A pointer's value is remembered with the versions of the memory behind it, and serves any later load that sees the
//! same versions. A local that was filled from other memory is read from there while neither has changed.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{CopyMemory, Load, PointerStep, Store};
use spirula_ir::{BlockIx, Builder, Effect, Id};

use super::Simplifier;
use super::pointer_analysis::{ANY_SLOT, Class, Pointer, SHARED_SLOT, THREAD_SLOT, UNKNOWN, get_clobbered_variable};
use crate::Steps;
use crate::analysis::AliasClass;
use crate::analysis::MAX_INDICES;

type Versions = [u32; 2];

/// What is remembered of one pointer.
#[derive(Clone, Copy, Default)]
struct AvailableValue {
    value: Id,
    versions: Versions,
    block: BlockIx,
    /// The latest store through it, and the clock then.
    store: Id,
    stored_at: u32,
}

/// A local that holds a copy.
#[derive(Clone, Copy)]
struct Copied {
    /// The local's versions after the copy.
    versions: Versions,
    source: Id,
    source_versions: Versions,
    /// The block that loaded through `source`.
    source_block: BlockIx,
}

#[derive(Default)]
pub struct MemoryState {
    /// By position in the pointer analysis's pointers.
    known: Vec<AvailableValue>,
    /// By variable.
    copies: FxHashMap<u32, Copied>,
    /// Counts events. It also supplies new versions.
    clock: u32,
    /// The clock when anything could last have been read: at the start of the block, or at an opaque instruction.
    last_read: u32,
    /// A store that the current block had kept has been removed.
    pub removed_store: bool,
}

impl MemoryState {
    pub fn advance_clock(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    pub fn start_block(&mut self) {
        self.last_read = self.advance_clock();
    }

    fn get_entry(&mut self, pointer: usize) -> &mut AvailableValue {
        if pointer >= self.known.len() {
            self.known.resize(pointer + 16, AvailableValue::default());
        }
        &mut self.known[pointer]
    }
}

impl Simplifier<'_> {
    #[inline]
    fn find_pointer(&mut self, id: Id) -> (usize, Pointer, Class) {
        let position =
            self.analysis.find_or_add_pointer(self.builder.module, self.builder.info, &mut self.table, id, false);
        let pointer = self.analysis.pointers[position];
        (position, pointer, self.analysis.variables[pointer.variable as usize].class)
    }

    /// The versions that a load from this variable depends on; `None` if it may never be forwarded.
    #[inline]
    fn get_versions(&self, variable: u32) -> Option<Versions> {
        let variable = &self.analysis.variables[variable as usize];
        let version = |slot| self.states.get(self.state, slot);
        match variable.class {
            _ if !self.steps.contains(Steps::FORWARD) => None,
            Class::Known(AliasClass::Constant) => Some([0, 0]),
            Class::Known(AliasClass::Volatile) | Class::Promoted | Class::Barrier => None,
            Class::Known(AliasClass::Thread) => Some([version(variable.slot), version(THREAD_SLOT)]),
            Class::Known(AliasClass::Shared | AliasClass::Buffer) => {
                Some([version(variable.slot), version(SHARED_SLOT)])
            }
            Class::Local => Some([version(variable.slot), 0]),
            Class::Unknown => Some([version(ANY_SLOT), 0]),
        }
    }

    /// The value that a pointer is known to hold.
    #[inline]
    fn get_available_value(&mut self, position: usize, versions: Option<Versions>) -> Option<Id> {
        let known = *self.memory.get_entry(position);
        let is_valid =
            Some(known.versions) == versions && self.builder.dominator_tree.dominates(known.block, self.builder.block);
        known.value.some().filter(|_| is_valid)
    }

    #[inline]
    fn set_available_value(&mut self, position: usize, versions: Option<Versions>, value: Id) {
        let known = self.memory.get_entry(position);
        (known.value, known.versions, known.block) =
            (versions.map_or(Id::NONE, |_| value), versions.unwrap_or_default(), self.builder.block);
    }

    #[inline]
    fn clobber_variable(&mut self, variable: u32) {
        let version = self.memory.advance_clock();
        for slot in self.analysis.variables[variable as usize].get_version_slots() {
            self.states.set(&mut self.state, slot, version);
        }
    }

    #[inline]
    fn record_read(&mut self, variable: u32, class: Class) {
        let now = self.memory.advance_clock();
        self.analysis.variables[variable as usize].last_read = now;
        match class {
            Class::Unknown | Class::Known(AliasClass::Volatile) => self.memory.last_read = now,
            Class::Known(_) => self.analysis.variables[UNKNOWN as usize].last_read = now,
            _ => {}
        }
    }

    #[inline]
    pub(super) fn simplify_access_chain(&mut self, id: Id, effect: Effect) {
        let (_, pointer, class) = self.find_pointer(id);
        if class == Class::Promoted {
            // A step without indices is skipped, which keeps the path to the variable short.
            if let &[base] = self.builder.module.args(id) {
                self.builder.module.replace_with_alias(id, base);
            }
            return;
        }
        let module = &*self.builder.module;
        if pointer.is_dynamic && !PointerStep::new(module, id).indices().iter().all(|&index| module.is_const(index)) {
            self.analysis.variables[pointer.variable as usize].dynamic_chains += 1;
        }
        let value = self.builder.fold_and_insert(id, effect);
        self.replace_instruction(id, value);
    }

    #[inline]
    pub(super) fn simplify_load(&mut self, id: Id) {
        let pointer_id = Load::new(self.builder.module, id).pointer();
        let (position, pointer, class) = self.find_pointer(pointer_id);
        let versions = self.get_versions(pointer.variable);
        let value = match class {
            Class::Promoted => Some(self.load_local(id, pointer_id, pointer)),
            _ => self.get_available_value(position, versions),
        };
        if let Some(value) = value.filter(|&value| class == Class::Promoted || self.can_replace_load(value, id)) {
            self.needs_another_round |= class == Class::Promoted && self.builder.module.op(value) == Op::Variable;
            return self.replace_instruction(id, value);
        }
        if class == Class::Local && self.read_from_source(id, pointer_id, pointer.variable, versions) {
            return self.simplify_load(id);
        }
        if class == Class::Local
            && let Some(aggregate) = self.get_stored_aggregate(pointer.variable, versions)
            && let Some(element) = self.extract_loaded_element(id, pointer_id, aggregate)
        {
            return self.replace_instruction(id, element);
        }
        if class == Class::Known(AliasClass::Constant) && self.share_load(id, position) {
            return;
        }
        self.record_read(pointer.variable, class);
        self.set_available_value(position, versions, id);
        self.builder.out.push(id);
    }

    /// Records that a local in memory starts with the constant `value`.
    pub(super) fn record_initializer(&mut self, variable: Id, value: Id) {
        let (index, pointer, class) = self.find_pointer(variable);
        if class == Class::Local && self.builder.module.is_const(value) {
            self.set_available_value(index, self.get_versions(pointer.variable), value);
        }
    }

    /// The whole value of a local in memory, if loads of its elements should be taken from there. Where a dynamic index
    /// keeps the local alive, only a constant qualifies: any other value would stay in registers beside the local.
    fn get_stored_aggregate(&mut self, variable: u32, versions: Option<Versions>) -> Option<Id> {
        let variable = &self.analysis.variables[variable as usize];
        let (id, is_dynamic) = (variable.id, variable.dynamic);
        let value = self.get_available_value(self.table.get(id)? as usize, versions)?;
        let module = &*self.builder.module;
        let is_own_load = module.op(value) == Op::Load && Load::new(module, value).pointer() == id;
        let is_excluded = is_dynamic || is_own_load || self.builder.info.is_opaque(module.ty(value));
        (module.is_const(value) || !is_excluded).then_some(value)
    }

    /// Whether what a pointer was last seen to hold may replace a load.
    #[inline]
    fn can_replace_load(&self, value: Id, load: Id) -> bool {
        let module = &*self.builder.module;
        let is_relaxed = |id| module.is_decorated(id, Decoration::RelaxedPrecision);
        // A relaxed load may have lost bits that the memory has. In a shader, a rounded value may only be stored.
        let is_unusable = || match module.op(value) {
            Op::Load => is_relaxed(value) && !is_relaxed(load),
            op => op == Op::FConvert && module.is_decorated(value, Decoration::FPRoundingMode),
        };
        module.ty(value) == module.ty(load) && !(module.has_annotations(value) && is_unusable())
    }

    /// Replaces a load of read-only memory by an equal one from another branch, hoisted. Returns whether it did.
    fn share_load(&mut self, id: Id, position: usize) -> bool {
        let (module, AvailableValue { value, block, .. }) = (&*self.builder.module, *self.memory.get_entry(position));
        let is_equal = module.op(value) == Op::Load
            && (module.ty(value), module.words(value)) == (module.ty(id), module.words(id))
            && module.same_decorations(value, id);
        let Some(def_block) = is_equal.then(|| self.builder.try_hoist(value, block)).flatten() else { return false };
        self.memory.get_entry(position).block = def_block;
        self.replace_instruction(id, value);
        true
    }

    #[inline]
    pub(super) fn simplify_store(&mut self, id: Id) {
        let (pointer_id, value) =
            (Store::new(self.builder.module, id).pointer(), Store::new(self.builder.module, id).value());
        let (position, pointer, class) = self.find_pointer(pointer_id);
        if class == Class::Promoted {
            return self.store_local(pointer_id, pointer, value);
        }
        let (module, versions) = (&*self.builder.module, self.get_versions(pointer.variable));
        let is_undefined = module.op(value) == Op::Undef
            && (class == Class::Local || module.storage_class(module.ty(pointer_id)) == Some(StorageClass::Output));
        if versions.is_some() && (is_undefined || self.get_available_value(position, versions) == Some(value)) {
            return;
        }
        let last_read = self.memory.last_read.max(self.analysis.variables[pointer.variable as usize].last_read);
        let (now, known) = (self.memory.advance_clock(), self.memory.get_entry(position));
        let earlier = std::mem::replace(&mut known.store, id);
        let is_overwritten = std::mem::replace(&mut known.stored_at, now) > last_read;
        if is_overwritten
            && versions.is_some()
            && Store::try_new(self.builder.module, earlier)
                .is_some_and(|earlier| self.builder.module.ty(earlier.value()) == self.builder.module.ty(value))
        {
            self.builder.module.remove(earlier);
            self.memory.removed_store = true;
        }
        let source = self
            .find_copy_source(value)
            .filter(|_| class == Class::Local && self.analysis.variables[pointer.variable as usize].id == pointer_id);
        self.clobber_variable(pointer.variable);
        let versions = self.get_versions(pointer.variable);
        self.set_available_value(position, versions, value);
        if let (Some(versions), Some((source, source_versions, source_block))) =
            (versions, source.filter(|&(source, ..)| source != pointer_id))
        {
            self.memory.copies.insert(pointer.variable, Copied { versions, source, source_versions, source_block });
        }
        self.builder.out.push(id);
    }

    /// The pointer that an aggregate was loaded through, its versions and the block of the load, if it still holds that
    /// value.
    fn find_copy_source(&mut self, mut value: Id) -> Option<(Id, Versions, BlockIx)> {
        let module = &*self.builder.module;
        if module.op(value) == Op::CopyLogical {
            value = module.unary_operand(value);
        }
        let load = Load::try_new(module, value)?;
        let source = load.pointer();
        let is_aggregate = matches!(module.op(module.ty(value)), Op::TypeArray | Op::TypeStruct | Op::TypeMatrix);
        let is_plain = !load.has_memory_operands() && module.pointee(module.ty(source)).is_some();
        if !is_aggregate || !is_plain {
            return None;
        }
        let (position, pointer, _) = self.find_pointer(source);
        let versions = self.get_versions(pointer.variable);
        (self.get_available_value(position, versions) == Some(value)).then_some((
            source,
            versions?,
            self.memory.get_entry(position).block,
        ))
    }

    /// Redirects a load from a local to the memory that the local is a copy of. Returns whether it did.
    fn read_from_source(&mut self, load: Id, pointer_id: Id, variable: u32, versions: Option<Versions>) -> bool {
        let Some(copy) = self.memory.copies.get(&variable).copied().filter(|copy| Some(copy.versions) == versions)
        else {
            return false;
        };
        let (_, source, source_class) = self.find_pointer(copy.source);
        let (module, indices) = (&*self.builder.module, self.collect_indices(pointer_id));
        let loaded = module.pointee_at(module.ty(copy.source), &indices);
        // A chain of copies is not followed further: the load of the source was redirected itself, if it could be.
        let is_chained = source_class == Class::Local
            && self.memory.copies.get(&source.variable).is_some_and(|older| older.versions == copy.source_versions);
        // Vulkan allows only uniform indices into push constants and descriptor arrays, which is why shaders copy them.
        let (class, copied) = (module.storage_class(module.ty(copy.source)), module.pointee(module.ty(copy.source)));
        let is_restricted = class.is_some_and(|class| {
            class == StorageClass::PushConstant
                || class != StorageClass::UniformConstant && module.is_descriptor_array(class, copied)
        });
        // No uniformity analysis is valid for a function that is being rebuilt, so any loop may have a divergent exit.
        let leaves_loop = self.loops.get_innermost_end(copy.source_block).is_some_and(|last| last < self.builder.block);
        let may_diverge = is_restricted
            && !indices.iter().all(|&index| module.is_const(index) || module.is_spec_const(index))
            || leaves_loop && !module.find_uniformity_requirements(copy.source).is_empty();
        let is_unusable = loaded != module.ty(load) || is_chained || may_diverge || indices.len() > MAX_INDICES;
        if self.get_versions(source.variable) != Some(copy.source_versions) || is_unusable {
            return false;
        }
        let mut unplaced = Vec::new();
        let mut pointer = Builder::at(self.builder.module, &mut unplaced, load).access_chain(copy.source, &indices);
        if !unplaced.is_empty() {
            if self.builder.module.is_decorated(copy.source, Decoration::NonUniform) {
                self.builder.module.decorate(pointer, Decoration::NonUniform, &[]);
            }
            self.analysis.add_pointer(&mut self.table, pointer, Pointer { is_dynamic: false, ..source });
            pointer = self.builder.fold_and_insert(pointer, Effect::Pure);
        }
        self.builder.module.set_arg(load, Load::POINTER, pointer);
        self.needs_another_round = true;
        true
    }

    pub(super) fn simplify_memory_copy(&mut self, id: Id) {
        let (target, source) =
            (CopyMemory::new(self.builder.module, id).target(), CopyMemory::new(self.builder.module, id).source());
        let ((_, to, to_class), (_, from, from_class)) = (self.find_pointer(target), self.find_pointer(source));
        let is_local = |class| matches!(class, Class::Promoted | Class::Local);
        let promotes = to_class == Class::Promoted || from_class == Class::Promoted;
        if promotes
            || self.steps.contains(Steps::FORWARD)
                && is_local(to_class)
                && !self
                    .builder
                    .info
                    .is_storage_only(self.builder.module, self.builder.module.pointee(self.builder.module.ty(source)))
        {
            let mut pair = Vec::new();
            let mut builder = Builder::at(self.builder.module, &mut pair, id);
            let value = builder.load(source);
            builder.store(target, value);
            pair.into_iter().for_each(|id| self.simplify_instruction(id));
        } else {
            self.record_read(from.variable, from_class);
            self.clobber_variable(to.variable);
            self.builder.out.push(id);
        }
    }

    /// An instruction that stays as it is, and may read or write memory.
    pub(super) fn keep_opaque_instruction(&mut self, id: Id, effect: Effect) {
        self.memory.last_read = self.memory.advance_clock();
        if effect > Effect::Writes {
            self.subgroup_operations.clear();
        }
        if let Some(variable) = get_clobbered_variable(self.builder.module, id, effect) {
            self.clobber_variable(variable);
        }
        self.builder.out.push(id);
    }
}
