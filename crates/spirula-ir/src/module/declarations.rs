//! What a module declares about itself: capabilities, extensions, imports, entry points and execution modes.

use std::borrow::Cow;

use spirula_grammar::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, LinkageType, Op, encode_string,
};

use crate::{Id, Module};

/// The most `OpCapability` instructions: several times as many as there are capabilities.
pub(crate) const MAX_CAPABILITIES: usize = 1024;

/// A view of an `OpEntryPoint`.
#[derive(Clone, Debug)]
pub struct EntryPoint<'m> {
    /// The instruction.
    pub inst: Id,
    /// The stage.
    pub model: ExecutionModel,
    /// The `OpFunction`.
    pub function: Id,
    /// The name that the host knows it by.
    pub name: Cow<'m, str>,
    /// Its inputs and outputs; from SPIR-V 1.4, every global variable that it uses.
    pub interface: &'m [Id],
}

/// Whether declaring one capability declares the other too.
pub fn implies(declared: Capability, expected: Capability) -> bool {
    declared == expected
        || declared.info().is_some_and(|info| info.capabilities().iter().any(|&implied| implies(implied, expected)))
}

impl Module {
    /// Whether the module declares the capability, directly or through one that implies it.
    pub fn has_capability(&self, expected: Capability) -> bool {
        let declared = || self.capabilities.iter().filter_map(|&id| self.words(id).last());
        declared().any(|&found| found == expected.0) || declared().any(|&found| implies(Capability(found), expected))
    }

    /// Declares a capability, unless the module has it.
    pub fn add_capability(&mut self, capability: Capability) {
        if !self.has_capability(capability) {
            // A module at the reader's limit is mostly repeats.
            if self.capabilities.len() >= MAX_CAPABILITIES {
                let (mut all, mut seen) = (std::mem::take(&mut self.capabilities), rustc_hash::FxHashSet::default());
                all.retain(|&id| seen.insert(self.word(id, 0)));
                self.capabilities = all;
            }
            let id = self.create(Op::Capability, Id::NONE, &[capability.0]);
            self.capabilities.push(id);
        }
    }

    /// Whether the module declares the extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|&id| self.string(id, 0).0 == name)
    }

    /// Declares an extension, unless the module has it.
    pub fn add_extension(&mut self, name: &str) {
        if !self.has_extension(name) {
            let id = self.create_string(Op::Extension, name);
            self.extensions.push(id);
        }
    }

    /// The import of an extended instruction set. It is added if there is none.
    pub fn import(&mut self, name: &str) -> Id {
        if let Some(&found) = self.imports.iter().find(|&&id| self.string(id, 0).0 == name) {
            return found;
        }
        let id = self.create_string(Op::ExtInstImport, name);
        self.imports.push(id);
        self.register_ext_set(id);
        id
    }

    /// Makes an instruction whose only operand is a string. It is in no list yet.
    pub(crate) fn create_string(&mut self, op: Op, text: &str) -> Id {
        let mut words = Vec::new();
        encode_string(text, &mut words);
        self.create(op, Id::NONE, &words)
    }

    /// Whether other modules can link to the function or variable `id`.
    pub fn is_exported(&self, id: Id) -> bool {
        let linkage = self.decoration(id, Decoration::LinkageAttributes);
        linkage.is_some_and(|params| params.last() != Some(&LinkageType::Import.0))
    }

    /// The addressing model.
    pub fn addressing_model(&self) -> AddressingModel {
        AddressingModel(self.memory_model.first().map_or(0, |&id| self.word(id, 0)))
    }

    /// The view of one of [`entry_points`](Self::entry_points).
    pub fn entry_point(&self, inst: Id) -> EntryPoint<'_> {
        let first = usize::from(self.op(inst) == Op::ConditionalEntryPointINTEL);
        let (name, end) = self.string(inst, first + 2);
        let (model, function) = (ExecutionModel(self.word(inst, first)), self.arg(inst, first + 1));
        EntryPoint { inst, model, function, name, interface: self.args_from(inst, end) }
    }

    /// The views of all entry points.
    pub fn entries(&self) -> impl Iterator<Item = EntryPoint<'_>> {
        self.entry_points.iter().filter(|&&id| !self.is_removed(id)).map(|&id| self.entry_point(id))
    }

    /// Replaces the interface list of an entry point.
    pub fn set_interface(&mut self, entry_point: Id, interface: &[Id]) {
        let words = self.words(entry_point);
        let head = &words[..words.len() - self.entry_point(entry_point).interface.len()];
        let words = [head, bytemuck::cast_slice(interface)].concat();
        self.set_words(entry_point, &words);
    }

    /// Every execution mode: the entry point's function, the mode, and its parameters.
    pub fn modes(&self) -> impl Iterator<Item = (Id, ExecutionMode, &[u32])> {
        let live = self.execution_modes.iter().filter(|&&id| !self.is_removed(id));
        live.map(|&id| (self.arg(id, 0), ExecutionMode(self.word(id, 1)), self.words_from(id, 2)))
    }
}
