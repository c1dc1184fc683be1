//! The module: its sections, and the arena that owns every instruction.
//!
//! An instruction is 24 bytes, and its operands lie in one shared pool. Sections and blocks are lists of ids. Every
//! accessor is total: an operand that is not there reads as zero, so a malformed module gives nonsense, not a panic.

pub(crate) mod annotations;
mod constants;
pub(crate) mod declarations;
pub(crate) mod function;
mod location;
pub(crate) mod operands;
mod types;

use std::borrow::Cow;

use spirula_grammar::{ExtSet, Glsl, Op, decode_string};

use crate::{BlockIx, Id};
pub use annotations::Decorate;
pub use declarations::{EntryPoint, implies};
pub(crate) use function::is_terminator;
pub use function::{Block, Function, is_abort};
pub use location::{Loc, Location, SourceLine};
use operands::IdSlots;
use types::InternTable;

/// The opcode of an instruction that was removed, or replaced by the id in its `ty` field.
const TOMBSTONE: Op = Op(0xFFFF);
/// Few instructions have more operand words than this.
const SHORT_WORD_COUNT: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Inst {
    pub op: Op,
    /// Which of the first operand words are ids. See [`crate::module::operands`].
    pub ids: u16,
    pub ty: Id,
    pub start: u32,
    pub len: u32,
    /// A location; for a label or a function, which need none, its position in its list.
    pub location_or_index: u32,
    /// The first name or decoration of this result; in a name or decoration, the next one of the same target.
    pub annotations: Id,
}

pub(crate) const EMPTY_INST: Inst =
    Inst { op: Op::Nop, ids: 0, ty: Id::NONE, start: 0, len: 0, location_or_index: 0, annotations: Id::NONE };

/// The first five words of a binary, less the magic number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The SPIR-V version, as `0x00MMmm00`.
    pub version: u32,
    /// The tool that made the module.
    pub generator: u32,
    /// The id bound of the file that was read.
    pub bound: u32,
    /// Reserved; zero in a valid module.
    pub schema: u32,
    /// Whether the words were byte-swapped. They are written the same way.
    pub swapped: bool,
}

/// A SPIR-V module. The public lists are its sections, in the order in which they are written.
#[derive(Clone)]
pub struct Module {
    /// The version and generator.
    pub header: Header,
    /// `OpCapability`.
    pub capabilities: Vec<Id>,
    /// `OpExtension`.
    pub extensions: Vec<Id>,
    /// `OpExtInstImport`.
    pub imports: Vec<Id>,
    /// `OpMemoryModel`, then `OpSamplerImageAddressingModeNV` if there is one.
    pub memory_model: Vec<Id>,
    /// `OpEntryPoint`.
    pub entry_points: Vec<Id>,
    /// `OpExecutionMode` and `OpExecutionModeId`.
    pub execution_modes: Vec<Id>,
    /// `OpString` and the `OpSource` family.
    pub sources: Vec<Id>,
    /// `OpName` and `OpMemberName`. Those whose target is gone are not written.
    pub names: Vec<Id>,
    /// `OpModuleProcessed`.
    pub processes: Vec<Id>,
    /// Decorations and decoration groups. Those whose target is gone are not written.
    pub annotations: Vec<Id>,
    /// Types, constants, global variables, and the lines and extended instructions among them.
    pub globals: Vec<Id>,
    /// Declarations and definitions. Add and remove with [`add_function`](Self::add_function) and
    /// [`retain_functions`](Self::retain_functions); to edit one beside the module, `std::mem::take` it and put it
    /// back.
    pub functions: Vec<Function>,
    /// What follows the last function: non-semantic instructions and graphs.
    pub trailing: Vec<Id>,

    pub(crate) insts: Vec<Inst>,
    pub(crate) pool: Vec<u32>,
    pub(crate) locations: Vec<Location>,
    pub(crate) source_order: Vec<Id>,
    /// The file's number for each id, when the file's ids were too sparse to be used as they are.
    pub(crate) source_ids: Option<Vec<u32>>,
    /// The sets that `imports` name, where the grammar knows them. An import's `location_or_index` is its position
    /// here, from 1.
    pub(crate) sets: Vec<ExtSet>,
    /// The first two of those with their imports, since few modules have more.
    first_sets: [(Id, Option<ExtSet>); 2],
    /// The interned types and constants. Built on first use.
    pub(crate) interned: Option<InternTable>,
    /// The length of `pool` when all aliases were last resolved; `None` once an instruction has changed in place.
    pub(crate) resolved_pool_length: Option<usize>,
    /// Whether the writer numbers all results afresh, from 1.
    pub(crate) has_compact_ids: bool,
}

impl Module {
    /// An empty module of the given version (`0x00MMmm00`).
    pub fn new(version: u32) -> Module {
        Module {
            header: Header { version, generator: 0, bound: 1, schema: 0, swapped: false },
            capabilities: Vec::new(),
            extensions: Vec::new(),
            imports: Vec::new(),
            memory_model: Vec::new(),
            entry_points: Vec::new(),
            execution_modes: Vec::new(),
            sources: Vec::new(),
            names: Vec::new(),
            processes: Vec::new(),
            annotations: Vec::new(),
            globals: Vec::new(),
            functions: Vec::new(),
            trailing: Vec::new(),
            insts: vec![EMPTY_INST],
            pool: Vec::new(),
            locations: vec![Location::default()],
            source_order: Vec::new(),
            source_ids: None,
            sets: Default::default(),
            first_sets: Default::default(),
            interned: None,
            resolved_pool_length: None,
            has_compact_ids: false,
        }
    }

    /// Every instruction of the file that was read, in its order, line and scope markers included. Edits do not
    /// update it.
    pub fn source_order(&self) -> &[Id] {
        &self.source_order
    }

    /// One more than the highest id: the length of a table with an entry for each.
    #[inline]
    pub fn id_count(&self) -> usize {
        self.insts.len()
    }

    /// Reserves capacity for this many more instructions of usual length, so that the arena need not be moved as they
    /// come.
    pub fn reserve(&mut self, instructions: usize) {
        self.insts.reserve(instructions);
        self.pool.reserve(if self.has_locations() { 4 } else { 3 } * instructions);
    }

    /// The number that the file gave this result, or `None` for an instruction made since or without a result.
    #[inline]
    pub fn source_id(&self, id: Id) -> Option<u32> {
        match &self.source_ids {
            None => (id.0 < self.header.bound).then_some(id.0),
            Some(numbers) => numbers.get(id.index()).copied().filter(|&number| number != 0),
        }
    }

    /// Sets the number that each id is written with. They must differ; an id with zero gets a new one.
    pub fn renumber(&mut self, numbers: Vec<u32>) {
        self.header.bound = numbers.iter().max().map_or(1, |most| most + 1);
        (self.source_ids, self.has_compact_ids) = (Some(numbers), false);
    }

    /// Makes the writer number all results from 1, in the order in which they are first mentioned.
    pub fn compact_ids(&mut self) {
        self.has_compact_ids = true;
    }

    /// Whether the module's version is at least `1.minor`.
    pub fn is_at_least(&self, minor: u32) -> bool {
        self.header.version >= (0x1_0000 | minor << 8)
    }

    #[inline]
    pub(crate) fn inst(&self, id: Id) -> &Inst {
        self.insts.get(id.index()).unwrap_or(&EMPTY_INST)
    }

    /// The opcode.
    #[inline]
    pub fn op(&self, id: Id) -> Op {
        self.inst(id).op
    }

    /// The result type, or [`Id::NONE`].
    #[inline]
    pub fn ty(&self, id: Id) -> Id {
        self.inst(id).ty
    }

    /// The operand words, which exclude the result type and the result.
    #[inline]
    pub fn words(&self, id: Id) -> &[u32] {
        let inst = self.inst(id);
        &self.pool[inst.start as usize..inst.start as usize + inst.len as usize]
    }

    /// The operand words from position `first` on.
    #[inline]
    pub fn words_from(&self, id: Id, first: usize) -> &[u32] {
        self.words(id).get(first..).unwrap_or_default()
    }

    /// The operand word at `index`, or zero.
    #[inline]
    pub fn word(&self, id: Id, index: usize) -> u32 {
        let inst = self.inst(id);
        if index < inst.len as usize { self.pool[inst.start as usize + index] } else { 0 }
    }

    /// The operand words, each seen as an id.
    #[inline]
    pub fn args(&self, id: Id) -> &[Id] {
        bytemuck::cast_slice(self.words(id))
    }

    /// The operand words from position `first` on, each seen as an id.
    #[inline]
    pub fn args_from(&self, id: Id, first: usize) -> &[Id] {
        bytemuck::cast_slice(self.words_from(id, first))
    }

    /// The id operand at `index`, or [`Id::NONE`].
    #[inline]
    pub fn arg(&self, id: Id, index: usize) -> Id {
        Id(self.word(id, index))
    }

    /// The string that starts at operand word `first`, and the position of the word after it.
    pub fn string(&self, id: Id, first: usize) -> (Cow<'_, str>, usize) {
        let (text, used) = decode_string(self.words_from(id, first));
        (text, first + used)
    }

    /// Whether the instruction has a result id.
    #[inline]
    pub fn has_result(&self, id: Id) -> bool {
        self.ty(id).is_some() || self.op(id).info().is_some_and(|info| info.has_result())
    }

    /// The extended set that an `OpExtInstImport` names, if the grammar knows it or it is non-semantic.
    #[inline]
    pub fn ext_set(&self, import: Id) -> Option<ExtSet> {
        let inst = self.inst(import);
        self.sets
            .get((inst.location_or_index as usize).wrapping_sub(1))
            .copied()
            .filter(|_| inst.op == Op::ExtInstImport)
    }

    /// A quicker [`ext_set`](Self::ext_set) for an import that an instruction names, so that it has not been removed.
    #[inline(always)]
    pub(crate) fn get_used_ext_set(&self, import: Id) -> Option<ExtSet> {
        match self.first_sets {
            [(first, set), _] | [_, (first, set)] if first == import => set,
            _ => {
                std::hint::cold_path();
                self.ext_set(import)
            }
        }
    }

    /// Looks up the set that a new `OpExtInstImport` names.
    pub(crate) fn register_ext_set(&mut self, import: Id) {
        if let Some(set) = ExtSet::from_name(&self.string(import, 0).0) {
            if let Some(entry) = self.first_sets.get_mut(self.sets.len()) {
                *entry = (import, Some(set));
            }
            self.sets.push(set);
            self.insts[import.index()].location_or_index = self.sets.len() as u32;
        }
    }

    /// The set and number of an extended instruction. Its arguments start at operand word 2.
    #[inline(always)]
    pub fn ext_inst(&self, id: Id) -> Option<(ExtSet, u32)> {
        if !matches!(self.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return None;
        }
        let &[set, number] = self.words(id).first_chunk()?;
        Some((self.get_used_ext_set(Id(set))?, number))
    }

    /// Which GLSL.std.450 instruction this is, if it is one.
    #[inline]
    pub fn glsl(&self, id: Id) -> Option<Glsl> {
        self.ext_inst(id).filter(|&(set, _)| set == ExtSet::Glsl).map(|(_, number)| Glsl(number))
    }

    /// The position of a label's block in its function.
    #[inline]
    pub fn block_of(&self, label: Id) -> BlockIx {
        BlockIx(self.inst(label).location_or_index)
    }

    /// The position of an `OpFunction` in [`functions`](Self::functions).
    #[inline]
    pub fn function_index(&self, function: Id) -> usize {
        self.inst(function).location_or_index as usize
    }

    /// The function that an `OpFunction` opens.
    pub fn function(&self, function: Id) -> Option<&Function> {
        self.functions.get(self.function_index(function)).filter(|found| found.id == function)
    }

    /// Makes an instruction that is in no list yet. `words` excludes the result type and the result.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = Id(self.insts.len() as u32);
        self.insts.push(EMPTY_INST);
        self.rewrite(id, op, ty, words);
        id
    }

    /// [`create`](Self::create), for operands that are all ids.
    #[inline]
    pub fn create_ids(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        self.create(op, ty, bytemuck::cast_slice(args))
    }

    /// Turns an instruction into another. It keeps its id, location, names and decorations.
    pub fn rewrite(&mut self, id: Id, op: Op, ty: Id, words: &[u32]) {
        let (start, literals) = (self.pool.len() as u32, self.literal_mask(op, words));
        self.pool.extend(words.iter().copied());
        let inst = &mut self.insts[id.index()];
        (inst.op, inst.ty, inst.start, inst.len) = (op, ty, start, words.len() as u32);
        // Operands that do not fit the grammar are caught when the module is next read.
        let _ = self.classify(id, literals);
    }

    /// [`rewrite`](Self::rewrite), for operands that are all ids, keeping the result type.
    #[inline]
    pub fn rewrite_ids(&mut self, id: Id, op: Op, args: &[Id]) {
        self.rewrite(id, op, self.ty(id), bytemuck::cast_slice(args));
    }

    /// Replaces all operands of an instruction.
    pub fn set_words(&mut self, id: Id, words: &[u32]) {
        self.rewrite(id, self.op(id), self.ty(id), words);
    }

    /// Overwrites one operand word. The change must not alter which of the others are ids.
    #[inline]
    pub fn set_word(&mut self, id: Id, index: usize, word: u32) {
        let inst = *self.inst(id);
        if index < inst.len as usize {
            self.pool[inst.start as usize + index] = word;
            self.resolved_pool_length = None;
        }
    }

    /// Overwrites one id operand.
    #[inline]
    pub fn set_arg(&mut self, id: Id, index: usize, arg: Id) {
        self.set_word(id, index, arg.0);
    }

    /// Changes the result type.
    #[inline]
    pub fn set_ty(&mut self, id: Id, ty: Id) {
        self.insts[id.index()].ty = ty;
        self.resolved_pool_length = None;
    }

    /// Copies an instruction with its location and decorations, but not its names. The copy is in no list yet.
    #[inline(always)]
    pub fn duplicate(&mut self, id: Id) -> Id {
        let source = *self.inst(id);
        let (copy, start, len) = (Id(self.insts.len() as u32), source.start as usize, source.len as usize);
        self.insts.push(Inst { start: self.pool.len() as u32, annotations: Id::NONE, ..source });
        match self.pool[start..].first_chunk() {
            Some(&words) if len <= SHORT_WORD_COUNT => append_short(&mut self.pool, &words, len),
            _ => self.pool.extend_from_within(start..start + source.extent()),
        }
        if source.annotations.is_some() && self.has_result(id) {
            self.copy_decorations(id, copy);
        }
        copy
    }

    /// Removes an instruction that nothing uses. Lists drop it when they are next resolved or written.
    #[inline]
    pub fn remove(&mut self, id: Id) {
        self.replace_with_alias(id, Id::NONE);
    }

    /// Removes `old`, and makes `new` stand for it wherever it is used. Its names and decorations are removed with it.
    ///
    /// Uses are not touched: they change when [resolved](Self::resolve), [resolved](Self::resolve_aliases) or written.
    #[inline]
    pub fn replace_with_alias(&mut self, old: Id, new: Id) {
        let new = self.resolve(new);
        if old != new {
            let inst = &mut self.insts[old.index()];
            (inst.op, inst.ids, inst.ty, inst.len) = (TOMBSTONE, 0, new, 0);
            self.resolved_pool_length = None;
        }
    }

    /// Whether the instruction was removed or replaced.
    #[inline]
    pub fn is_removed(&self, id: Id) -> bool {
        self.inst(id).is_removed()
    }

    /// What stands for `id` now: itself, its replacement, or [`Id::NONE`] if it was removed.
    #[inline]
    pub fn resolve(&self, mut id: Id) -> Id {
        while self.is_removed(id) {
            id = self.ty(id);
        }
        id
    }

    /// Resolves the id operands of one instruction.
    #[inline(always)]
    pub fn resolve_operands(&mut self, id: Id) {
        let mut slots = IdSlots::of(self.inst(id));
        while let Some(slot) = slots.next(&self.pool) {
            let operand = self.inst(Id(self.pool[slot]));
            if operand.is_removed() {
                let next = operand.ty;
                self.pool[slot] =
                    if self.is_removed(next) { self.compress_alias_chain(Id(self.pool[slot])) } else { next }.0;
            }
        }
    }

    /// Resolves a removed id and shortens its chain of replacements, so that no chain is walked twice.
    #[cold]
    fn compress_alias_chain(&mut self, mut id: Id) -> Id {
        let end = self.resolve(id);
        while id != end {
            id = std::mem::replace(&mut self.insts[id.index()].ty, end);
        }
        end
    }

    /// Where the instruction came from in the shader's source.
    #[inline]
    pub fn loc(&self, id: Id) -> Loc {
        let inst = self.inst(id);
        if matches!(inst.op, Op::Label | Op::Function | Op::ExtInstImport) {
            Loc::ANY
        } else {
            Loc(inst.location_or_index)
        }
    }

    /// Sets the location of an instruction within a block.
    #[inline]
    pub fn set_loc(&mut self, id: Id, loc: Loc) {
        self.insts[id.index()].location_or_index = loc.0;
    }
}

impl Inst {
    #[inline]
    pub(crate) fn is_removed(&self) -> bool {
        self.op == TOMBSTONE
    }
}

/// Appends the first `count` of some words.
#[inline(always)]
pub(crate) fn append_words(pool: &mut Vec<u32>, words: &[u32], count: usize) {
    match words.first_chunk() {
        Some(chunk) if count <= SHORT_WORD_COUNT => append_short(pool, chunk, count),
        _ => pool.extend_from_slice(&words[..count]),
    }
}

/// A copy of fixed size needs no call.
#[inline(always)]
fn append_short(pool: &mut Vec<u32>, words: &[u32; SHORT_WORD_COUNT], count: usize) {
    let end = pool.len() + count;
    pool.extend_from_slice(words);
    pool.truncate(end);
}
