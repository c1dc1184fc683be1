//! The validator's state, and the queries that rules make of it.
//!
//! Ids are bare words here, since operands are. Every query is total: an id that is missing, or of the wrong kind,
//! yields an empty instruction or summary that no rule accepts. So no input can make a rule panic.

pub(crate) mod state;

use crate::diagnostic::{Check, Diagnostic, Violation};
use crate::summary::{INT, Ty, scalar};
use crate::{MAX_DIAGNOSTICS, Options};
use spirula_grammar::{AddressingModel, ExtSet, MemoryModel, Op};
use spirula_ir::{Id, Module};
use state::{Applied, Callee, Entry, Flow, NumberSet, Restriction, Root, Sources};
use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

/// An instruction. Its operands exclude the result type and the result.
#[derive(Clone, Copy)]
pub(crate) struct Inst<'m> {
    pub id: u32,
    pub op: Op,
    pub ty: u32,
    pub args: &'m [u32],
}

impl<'m> Inst<'m> {
    #[inline(always)]
    pub fn get(&self, n: usize) -> Option<u32> {
        self.args.get(n).copied()
    }

    /// Operand word `n`, or 0.
    #[inline(always)]
    pub fn arg(&self, n: usize) -> u32 {
        self.get(n).unwrap_or(0)
    }

    /// The operand words from `n` on.
    #[inline(always)]
    pub fn from(&self, n: usize) -> &'m [u32] {
        self.args.get(n..).unwrap_or_default()
    }
}

/// What kind of thing an id names, which decides what [`Slot::payload`] holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Class {
    /// Nothing below, or not seen yet. For a pointer, the payload is the variable or other value that it is derived from.
    #[default]
    Other,
    /// The payload is the index of its summary.
    Type,
    /// An `OpConstant` of a 32-bit integer type. The payload is its value.
    Word,
    /// Any other constant or specialization constant.
    Constant,
    /// A variable outside functions. The payload is its index among those.
    Global,
    /// An `OpString`.
    String,
    /// An `OpExtInstImport`. The payload is its index in [`Validator::sets`].
    Import,
    /// A debug instruction. The payload is its number, with the index of its text above the low byte if it is a source.
    Debug,
}

/// Properties of an id that few ids have, as bits. Those of an instruction's operands are tested together.
pub(crate) mod mark {
    pub const DECORATED: u16 = 1;
    pub const SPECIALIZED: u16 = 1 << 1;
    /// A logical pointer that is undefined, or is otherwise not one to dereference.
    pub const NO_TARGET: u16 = 1 << 2;
    /// An instruction that broke a rule, so that errors in its users would not be independent.
    pub const FAULTY: u16 = 1 << 3;
    pub const LOGICAL_POINTER: u16 = 1 << 4;
    pub const TYPE: u16 = 1 << 5;
    /// A function or a function type.
    pub const FUNCTION: u16 = 1 << 6;
    pub const NON_SEMANTIC: u16 = 1 << 7;
    /// The result of `OpSampledImage`.
    pub const PAIRED: u16 = 1 << 8;
    /// A texture that is reserved for block matching or for weights.
    pub const PROCESSED: u16 = 1 << 9;
    /// A result decorated `FPRoundingMode`.
    pub const ROUNDED: u16 = 1 << 10;
    /// A value with 8-bit or 16-bit parts, which the capabilities allow in memory but not in arithmetic.
    pub const LIMITED: u16 = 1 << 11;
    /// A value of BFloat16 or 8-bit floats.
    pub const ENCODED: u16 = 1 << 12;
    /// A pointer into storage that only some execution models have, or the `WorkgroupSize` constant.
    pub const STAGED: u16 = 1 << 13;
    /// A pointer whose pointee must have an explicit layout.
    pub const LAID_OUT: u16 = 1 << 14;
}

/// What is known of one id.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    /// The index of the summary of a value's type.
    pub ty: u32,
    /// Where it can be used without more checks: 0 before its definition, [`GLOBAL_SCOPE`], or the number of a block.
    pub scope: u32,
    pub payload: u32,
    pub marks: u16,
    pub class: Class,
}

/// The scope of an id that every later instruction can use.
pub(crate) const GLOBAL_SCOPE: u32 = 1;

const UNSEEN: Slot = Slot { ty: 0, scope: 0, payload: 0, marks: 0, class: Class::Other };

pub(crate) struct Validator<'m> {
    pub module: &'m Module,
    pub options: &'m Options,
    pub version: u32,
    pub vulkan: bool,
    pub shader: bool,
    pub variable_pointers: bool,
    /// Whether pointers outside `PhysicalStorageBuffer` are logical.
    pub logical: bool,
    pub addressing: AddressingModel,
    pub memory_model: MemoryModel,
    /// The bits of `summary::holds` that make a type [`mark::LIMITED`].
    pub limited: u32,
    pub capabilities: NumberSet,
    /// The opcodes that were found enabled, and whose operands name no enumerants.
    pub plain_opcodes: NumberSet,
    /// For each of the common kinds of enumerant, the values that were found enabled.
    pub enabled_enumerants: [u64; 6],
    /// Sorted.
    pub extensions: Vec<Cow<'m, str>>,
    /// Each import's set if it is known, and the version in its name.
    pub sets: Vec<(Option<ExtSet>, u32)>,

    pub slots: Vec<Slot>,
    /// The first stands for anything that is not a type.
    pub types: Vec<Ty>,
    pub applied: Vec<Applied<'m>>,
    pub entries: Vec<Entry<'m>>,
    /// The execution modes, sorted by entry point and mode.
    pub modes: Vec<Inst<'m>>,
    /// The modes that any entry point has, sorted.
    pub declared_modes: Vec<u32>,
    /// The variables outside functions, each with the execution models that use it.
    pub globals: Vec<(u32, u32)>,
    pub functions: Vec<Callee>,
    pub sources: Sources,

    pub in_function: bool,
    pub flow: Flow<'m>,
    /// The bits of `stage` that the current function has forbidden so far.
    pub forbidden: Cell<u32>,
    pub restrictions: RefCell<Vec<Restriction>>,
    pub layout_roots: RefCell<Vec<Root>>,
    pub matching_types: RefCell<BTreeSet<(u32, u32, bool)>>,
    pub seen_workgroup_matrix: Cell<bool>,
    pub positions: OnceCell<Vec<u32>>,
    diagnostics: RefCell<Vec<Diagnostic>>,
}

impl<'m> Validator<'m> {
    pub fn new(module: &'m Module, options: &'m Options) -> Self {
        // Instructions without a result have ids from the bound up, and need no slot.
        let results = module.id_count().min(module.header.bound as usize);
        let mut types = Vec::with_capacity(module.globals.len().min(256) + 1);
        types.push(Ty::default());
        Self {
            module,
            options,
            version: module.header.version,
            vulkan: options.env.is_vulkan(),
            shader: false,
            variable_pointers: false,
            logical: true,
            addressing: AddressingModel::Logical,
            memory_model: MemoryModel::Simple,
            limited: 0,
            capabilities: NumberSet::default(),
            plain_opcodes: NumberSet::default(),
            enabled_enumerants: [0; 6],
            extensions: Vec::new(),
            sets: Vec::new(),
            slots: vec![UNSEEN; results],
            types,
            applied: Vec::with_capacity(module.annotations.len()),
            entries: Vec::new(),
            modes: Vec::new(),
            declared_modes: Vec::new(),
            globals: Vec::with_capacity(16),
            functions: Vec::with_capacity(module.functions.len()),
            sources: Sources::default(),
            in_function: false,
            flow: Flow::default(),
            forbidden: Cell::new(0),
            restrictions: RefCell::default(),
            layout_roots: RefCell::default(),
            matching_types: RefCell::default(),
            seen_workgroup_matrix: Cell::new(false),
            positions: OnceCell::new(),
            diagnostics: RefCell::default(),
        }
    }

    /// Whether the module is allowed the patterns that legalization removes.
    #[inline]
    pub fn unlegalized(&self) -> bool {
        self.options.before_hlsl_legalization
    }

    /// The instruction that defines an id, whether or not the walk has come to it.
    #[inline(always)]
    pub fn def(&self, id: u32) -> Inst<'m> {
        let module = self.module;
        Inst { id, op: module.op(Id(id)), ty: module.ty(Id(id)).0, args: module.words(Id(id)) }
    }

    /// The instructions of a section.
    pub fn section(&self, ids: &'m [Id]) -> impl Iterator<Item = Inst<'m>> + Clone + use<'m> {
        let module = self.module;
        ids.iter().map(move |&id| Inst { id: id.0, op: module.op(id), ty: module.ty(id).0, args: module.words(id) })
    }

    #[inline(always)]
    pub fn slot(&self, id: u32) -> &Slot {
        self.slots.get(id as usize).unwrap_or(&UNSEEN)
    }

    /// The summary of the type that `id` declares.
    #[inline(always)]
    pub fn ty(&self, id: u32) -> &Ty {
        &self.types[self.type_index(id)]
    }

    #[inline(always)]
    pub fn type_index(&self, id: u32) -> usize {
        let slot = self.slot(id);
        if slot.class == Class::Type { slot.payload as usize } else { 0 }
    }

    /// The summary of the type of the value `id`.
    #[inline(always)]
    pub fn type_of(&self, id: u32) -> &Ty {
        &self.types[self.slot(id).ty as usize]
    }

    #[inline(always)]
    pub fn is_constant(&self, id: u32) -> bool {
        matches!(self.slot(id).class, Class::Word | Class::Constant)
    }

    /// The value of an integer constant that specialization cannot change, extended by the sign of its type.
    #[inline(always)]
    pub fn int(&self, id: u32) -> Option<u64> {
        let (slot, ty) = (self.slot(id), self.type_of(id));
        let extend = |word: u32| if ty.scalar == scalar::SIGNED { word as i32 as u64 } else { word.into() };
        match slot.class {
            Class::Word => Some(extend(slot.payload)),
            Class::Constant if ty.is(INT) => match self.def(id) {
                Inst { op: Op::ConstantNull, .. } => Some(0),
                Inst { op: Op::Constant, args: &[word], .. } => Some(extend(word)),
                Inst { op: Op::Constant, args: &[low, high], .. } => Some(u64::from(high) << 32 | u64::from(low)),
                _ => None,
            },
            _ => None,
        }
    }

    /// What a pointer is derived from through access chains and copies.
    #[inline(always)]
    pub fn root(&self, pointer: u32) -> u32 {
        let slot = self.slot(pointer);
        if slot.class == Class::Other && slot.payload != 0 { slot.payload } else { pointer }
    }

    /// The set that an import names and the version in its name, if `import` is one.
    #[inline(always)]
    pub fn import(&self, import: u32) -> Option<(Option<ExtSet>, u32)> {
        let slot = self.slot(import);
        self.sets.get(slot.payload as usize).copied().filter(|_| slot.class == Class::Import)
    }

    pub fn ext_set(&self, import: u32) -> Option<ExtSet> {
        self.import(import)?.0
    }

    /// The position of an instruction in the file. The table is built for the few modules that need it.
    pub fn position_of(&self, id: u32) -> u32 {
        let positions = self.positions.get_or_init(|| {
            let mut positions = vec![0; self.module.id_count()];
            self.module.source_order().iter().zip(1..).for_each(|(id, position)| positions[id.index()] = position);
            positions
        });
        positions.get(id as usize).copied().unwrap_or(0)
    }

    /// Records the result of a rule about an instruction, or about the module if `id` is 0.
    #[inline(always)]
    pub fn report(&self, id: u32, result: Check) {
        if let Err(violation) = result {
            self.record(id, *violation);
        }
    }

    #[cold]
    #[inline(never)]
    fn record(&self, id: u32, violation: Violation) {
        let mut diagnostics = self.diagnostics.borrow_mut();
        let faulty = |id: Id| self.slot(id.0).marks & mark::FAULTY != 0;
        // A mark is only set beside a diagnostic, so dropping these never changes the verdict.
        let is_consequence = self.module.ids(Id(id)).chain([self.module.ty(Id(id))]).take(64).any(faulty);
        let is_duplicate = diagnostics
            .last()
            .is_some_and(|last| last.instruction == Id(id).some() && last.message == violation.message);
        if !is_consequence && !is_duplicate && diagnostics.len() < MAX_DIAGNOSTICS {
            diagnostics.push(violation.into_diagnostic(Id(id).some(), self.module.op(Id(id))));
        }
    }

    /// The diagnostics in the file's order, with the file's numbers for ids.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        let (module, mut diagnostics) = (self.module, self.diagnostics.take());
        diagnostics.sort_by_key(|diagnostic| diagnostic.instruction.map(|id| self.position_of(id.0)));
        for diagnostic in &mut diagnostics {
            diagnostic.message.map_ids(|id| module.source_id(Id(id)).unwrap_or(id));
        }
        diagnostics
    }
}
