//! The binary writer, and the one place that checks the id bound and word counts for overflow.
//!
//! Results keep their numbers from the file, and new ones follow the file's bound; if that would pass the limit,
//! everything is numbered afresh. Removed instructions are skipped, with their names and decorations, and replaced
//! operands are resolved. A function whose instructions are all in place is written with the markers that it had;
//! otherwise markers are derived from locations. Two passes, linear in the output.

use spirula_grammar::{MAGIC, Op};

use crate::module::Inst;
use crate::module::annotations::is_annotation;
use crate::module::operands::{IdSlots, MASK_BITS};
use crate::{Function, Id, Loc, Location, Module};

/// The id bound that every Vulkan driver accepts.
pub const DEFAULT_MAX_ID_BOUND: u32 = 0x3F_FFFF;

/// How to number results.
#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    /// Number all results from 1, in the order in which they are first mentioned.
    pub compact_ids: bool,
    /// The largest id bound that new results may bring about.
    pub max_id_bound: u32,
}

impl Default for WriteOptions {
    fn default() -> Self {
        WriteOptions { compact_ids: false, max_id_bound: DEFAULT_MAX_ID_BOUND }
    }
}

/// Why a module could not be written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// There are too many results, even when numbered densely.
    #[error("the module needs an id bound of {0}, past the limit of {1}; raise it with --max-id-bound")]
    IdBound(u64, u32),
    /// An instruction is too long for its 16-bit word count.
    #[error("an {0} needs {1} words, and SPIR-V allows 65535")]
    WordCount(Op, usize),
    /// An instruction uses one that is in no list.
    #[error("an {0} uses a result that is not in the module")]
    Dangling(Op),
}

impl Module {
    /// Writes the binary. A module that was only read gives its own words back.
    pub fn write(&self) -> Result<Vec<u32>, WriteError> {
        self.write_with(WriteOptions::default())
    }

    /// Writes the binary, numbering results as asked.
    pub fn write_with(&self, mut options: WriteOptions) -> Result<Vec<u32>, WriteError> {
        options.compact_ids |= self.has_compact_ids;
        let first_new = if options.compact_ids { 1 } else { u64::from(self.header.bound) };
        let numbers = Numbers { module: self, of: vec![0; self.insts.len()], next: first_new, error: None };
        let mut writer = Writer { module: self, compact: options.compact_ids, numbers, out: Vec::new() };
        writer.run();
        let Writer { numbers: Numbers { next, error, .. }, mut out, .. } = writer;
        if next > first_new.max(options.max_id_bound.into()) {
            return match options.compact_ids {
                true => Err(WriteError::IdBound(next, options.max_id_bound)),
                false => self.write_with(WriteOptions { compact_ids: true, ..options }),
            };
        }
        out[3] = next as u32;
        if self.header.swapped {
            out.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        error.map_or(Ok(out), Err)
    }
}

/// In [`Numbers::of`]: the result is written, and gets a new number when first mentioned.
const UNNUMBERED: u32 = u32::MAX;

struct Writer<'m> {
    module: &'m Module,
    compact: bool,
    numbers: Numbers<'m>,
    out: Vec<u32>,
}

struct Numbers<'m> {
    module: &'m Module,
    /// Zero for what is not written.
    of: Vec<u32>,
    next: u64,
    error: Option<WriteError>,
}

impl<'m> Writer<'m> {
    fn run(&mut self) {
        let module = self.module;
        let mut size = 5;
        for &id in module.sections().into_iter().flatten().chain(&module.trailing) {
            size += self.admit(id);
        }
        for function in &module.functions {
            for &id in &function.preceding {
                size += self.admit(id);
            }
            size += self.admit(function.id) + 1;
            function.walk(true, |id| size += self.admit(id));
        }
        let verbatim: Vec<Option<&[Id]>> = module.functions.iter().map(|function| self.verbatim(function)).collect();
        for &id in verbatim.iter().flatten().copied().flatten() {
            if self.numbers.of[id.index()] == 0 {
                self.admit(id);
            }
        }

        self.out.reserve(if module.has_locations() { size * 2 } else { size });
        self.out.extend([MAGIC, module.header.version, module.header.generator, 0, module.header.schema]);
        for &id in module.sections().into_iter().flatten() {
            if !is_annotation(module.op(id)) || self.numbers.of[module.arg(id, 0).index()] != 0 {
                self.inst(id);
            }
        }
        for (function, verbatim) in module.functions.iter().zip(verbatim) {
            self.list(&function.preceding);
            self.inst(function.id);
            match verbatim {
                Some(source_order) => self.list(source_order),
                None => self.function(function),
            }
            self.out.push(1 << 16 | u32::from(Op::FunctionEnd.0));
        }
        self.list(&module.trailing);
    }

    /// Notes that an instruction is written. Returns a bound on its word count.
    #[inline(always)]
    fn admit(&mut self, id: Id) -> usize {
        let inst = self.module.inst(id);
        if !inst.is_removed() {
            self.numbers.of[id.index()] = match self.module.source_id(id) {
                _ if self.compact => UNNUMBERED,
                Some(number) => number,
                None if self.module.has_result(id) => self.numbers.fresh(),
                None => UNNUMBERED,
            };
        }
        inst.len as usize + 3
    }

    /// The function as it lay in the file, if that still describes it.
    fn verbatim(&self, function: &Function) -> Option<&'m [Id]> {
        let module = self.module;
        let verbatim = function.verbatim.as_ref().filter(|verbatim| function.layout() == verbatim.layout)?;
        let source_order = &module.source_order[verbatim.source_order.clone()];
        let is_marker = |id: Id| module.apply_marker(id, &mut Location::default());
        let is_written = |id: Id| self.numbers.of[module.resolve(id).index()] != 0 || is_marker(id);
        let mut markers = source_order.iter().filter(|id| self.numbers.of[id.index()] == 0);
        markers
            .all(|&marker| module.ids(marker).chain(module.ty(marker).some()).all(is_written))
            .then_some(source_order)
    }

    fn function(&mut self, function: &Function) {
        self.list(&function.params);
        for (index, block) in function.blocks.iter().enumerate() {
            self.inst(block.label);
            let mut current = (Loc::ANY, Location::default());
            let variables = if index == 0 { &function.variables[..] } else { &[] };
            for &id in variables.iter().chain(&block.phis) {
                // Only `OpLine` may precede variables and phis.
                if self.module.loc(id) != Loc::ANY && !self.module.is_removed(id) {
                    self.marker(&mut current.1.line, self.module.location(self.module.loc(id)).line);
                }
                self.inst(id);
            }
            for &id in &block.body {
                self.locate(id, &mut current);
                self.inst(id);
            }
            self.locate(block.terminator, &mut current);
            if block.merge.is_some() {
                self.inst(block.merge);
            }
            self.inst(block.terminator);
        }
    }

    /// Writes the markers that bring an instruction's location into force.
    #[inline]
    fn locate(&mut self, id: Id, (current_loc, current): &mut (Loc, Location)) {
        let loc = self.module.loc(id);
        if loc != *current_loc && loc != Loc::ANY && !self.module.is_removed(id) {
            let expected = self.module.location(loc);
            self.marker(&mut current.scope, expected.scope);
            self.marker(&mut current.line, expected.line);
            self.marker(&mut current.debug_line, expected.debug_line);
            *current_loc = loc;
        }
    }

    #[inline]
    fn marker(&mut self, current: &mut Id, expected: Id) {
        let module = self.module;
        if *current == expected || module.words(*current).iter().eq(module.words(expected)) {
            return;
        }
        if expected.is_some() {
            // The marker may also have a number, in a function that is written as it was read.
            let number = std::mem::replace(&mut self.numbers.of[expected.index()], UNNUMBERED);
            self.inst(expected);
            self.numbers.of[expected.index()] = number;
        } else if module.op(*current) == Op::Line {
            self.out.push(1 << 16 | u32::from(Op::NoLine.0));
        } else {
            // `DebugNoScope` and `DebugNoLine` each have the number after the marker that they end.
            let [ty, set] = [module.ty(*current), module.arg(*current, 0)].map(|id| self.numbers.get(id, Op::ExtInst));
            let result = self.numbers.fresh();
            self.out.extend([5 << 16 | u32::from(Op::ExtInst.0), ty, result, set, module.word(*current, 1) + 1]);
        }
        *current = expected;
    }

    fn list(&mut self, ids: &[Id]) {
        ids.iter().for_each(|&id| self.inst(id));
    }

    #[inline]
    fn inst(&mut self, id: Id) {
        let Writer { module, numbers, out, .. } = self;
        let inst @ &Inst { op, ty, ids, .. } = module.inst(id);
        if inst.is_removed() {
            return;
        }
        let words = module.words(id);
        let first = |head: usize| ((head + words.len()) as u32) << 16 | u32::from(op.0);
        let position = out.len();
        if ty.is_some() {
            out.extend([first(3), numbers.get(ty, op), numbers.get(id, op)]);
        } else if module.has_result(id) {
            out.extend([first(2), numbers.get(id, op)]);
        } else {
            out.push(first(1));
        }
        if words.len() <= MASK_BITS {
            let mut ids = u32::from(ids) << 1;
            for &word in words {
                ids >>= 1;
                out.push(if ids & 1 != 0 { numbers.get(Id(word), op) } else { word });
            }
        } else {
            self.long_operands(id, position);
        }
    }

    /// Writes the operands of an instruction that starts at the word `position`.
    #[inline(never)]
    fn long_operands(&mut self, id: Id, position: usize) {
        let (module, inst) = (self.module, self.module.inst(id));
        let shift = self.out.len().wrapping_sub(inst.start as usize);
        self.out.extend_from_slice(module.words(id));
        let mut slots = IdSlots::of(inst);
        while let Some(slot) = slots.next(&module.pool) {
            self.out[slot.wrapping_add(shift)] = self.numbers.get(Id(module.pool[slot]), inst.op);
        }
        if self.out.len() - position > 0xFFFF {
            self.numbers.error = Some(WriteError::WordCount(inst.op, self.out.len() - position));
        }
    }
}

impl Numbers<'_> {
    /// The number of a result that an instruction with the opcode `user` mentions.
    #[inline(always)]
    fn get(&mut self, id: Id, user: Op) -> u32 {
        match self.of.get(id.index()) {
            Some(&number) if number != 0 && number != UNNUMBERED => number,
            _ => self.assign(id, user),
        }
    }

    #[cold]
    fn assign(&mut self, id: Id, user: Op) -> u32 {
        let id = self.module.resolve(id);
        match self.of.get(id.index()).copied().unwrap_or(0) {
            0 => {
                self.error = Some(WriteError::Dangling(user));
                0
            }
            UNNUMBERED => {
                self.of[id.index()] = self.fresh();
                self.of[id.index()]
            }
            number => number,
        }
    }

    fn fresh(&mut self) -> u32 {
        self.next += 1;
        (self.next - 1) as u32
    }
}
