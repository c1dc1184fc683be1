//! The binary reader.
//!
//! It loses nothing, and checks what every consumer of the IR relies on: the grammar of each instruction, the order of
//! sections, the shape of functions and blocks, and that each id is defined once, before its uses unless SPIR-V lets
//! it come later, and within the function that uses it. So chains of operands end, and branches name blocks of their
//! own function. Types and dominance are the validator's business. One pass, linear in the input.

mod error;
mod layout;

use rustc_hash::FxHashMap;
use spirula_grammar::{
    Class, InstInfo, MAGIC, MemoryAccess, Op, OperandInfo, OperandKind, Quantifier, StorageClass, has_zero_byte,
};

use crate::module::annotations::is_annotation;
use crate::module::operands::{IdSlots, MASK_BITS, id_mask, takes_only_ids};
use crate::module::{EMPTY_INST, Inst, append_words};
use crate::{Id, Module};
pub use error::{ReadError, ReadErrorKind};
use layout::{GLOBALS, Open, section_of};

const HEADER_WORDS: usize = 5;

/// The largest module that can be read: 1 GiB.
pub const MAX_WORDS: usize = 1 << 28;

/// The most words of decorations that groups may stand for.
const MAX_GROUPED_WORDS: usize = 1 << 22;

impl Module {
    /// Reads a binary of either byte order.
    pub fn read(words: &[u32]) -> Result<Module, ReadError> {
        match words {
            _ if words.len() > MAX_WORDS => Err(ReadError::TooLong(words.len())),
            [MAGIC, _, _, _, _, ..] => Reader::new(words).run(),
            [first, _, _, _, _, ..] if first.swap_bytes() == MAGIC => {
                let native: Vec<u32> = words.iter().map(|word| word.swap_bytes()).collect();
                let mut module = Reader::new(&native).run()?;
                module.header.swapped = true;
                Ok(module)
            }
            [first, _, _, _, _, ..] => Err(ReadError::Magic(*first)),
            _ => Err(ReadError::TooShort(words.len())),
        }
    }
}

struct Reader<'w> {
    words: &'w [u32],
    module: Module,
    /// Our id for each of the file's, when those are too sparse to index a table.
    sparse: Option<FxHashMap<u32, Id>>,
    /// For each result: zero until it is defined, then [`GLOBAL`] or the mark of its function.
    owners: Vec<u32>,
    /// The mark of the open function, or [`GLOBAL`].
    owner: u32,
    /// Uses of ids that were not defined yet: the user, the id, and the user's owner.
    early: Vec<(Id, Id, u32)>,
    section: usize,
    open: Open,
}

const GLOBAL: u32 = 1;

impl<'w> Reader<'w> {
    fn new(words: &'w [u32]) -> Self {
        let mut module = Module::new(words[1]);
        (module.header.generator, module.header.bound, module.header.schema) = (words[2], words[3], words[4]);
        let dense = words[3] as usize <= words.len() + 1024;
        let slots = if dense { words[3].max(1) as usize } else { 1 };
        module.insts.reserve(slots + words.len() / 4);
        module.insts.resize(slots, EMPTY_INST);
        module.pool.reserve(words.len());
        module.source_order.reserve(words.len() / 3);
        // In a small module, these would else be moved several times as they grow.
        let few = (words.len() / 4).min(128);
        for list in [&mut module.names, &mut module.annotations, &mut module.globals] {
            list.reserve(few);
        }
        module.source_ids = (!dense).then(Vec::new);
        let sparse = (!dense).then(FxHashMap::default);
        let (owners, early) = (vec![0; slots], Vec::with_capacity(few));
        Reader { words, module, sparse, owners, owner: GLOBAL, early, section: 0, open: Open::with_room(few) }
    }

    fn run(mut self) -> Result<Module, ReadError> {
        let mut offset = HEADER_WORDS;
        while let Some(&first) = self.words.get(offset) {
            let (op, count) = (Op(first as u16), (first >> 16) as usize);
            if let Err(problem) = self.instruction(op, &self.words[offset + 1..], count.wrapping_sub(1)) {
                return Err(ReadError::Instruction { offset, op, problem });
            }
            offset += count;
        }
        if self.owner != GLOBAL {
            return Err(self
                .make_error_at(self.open.function.id, ReadErrorKind::Misplaced("the function has no OpFunctionEnd")));
        }
        for &(user, id, owner) in &self.early {
            // Most of these are a label of the same function, or a result that a name or decoration refers to.
            let definer = self.owners[id.index()];
            if definer == owner && self.module.op(id) == Op::Label
                || definer != 0 && is_annotation(self.module.op(user))
            {
                continue;
            }
            self.check_early(user, id, owner).map_err(|problem| self.make_error_at(user, problem))?;
        }
        if let Some(&id) = self.module.capabilities.get(crate::module::declarations::MAX_CAPABILITIES) {
            return Err(self.make_error_at(
                id,
                ReadErrorKind::TooMany(crate::module::declarations::MAX_CAPABILITIES, "capabilities"),
            ));
        }
        let module = &mut self.module;
        // Linking pushes to the front, so going backwards leaves each list in file order.
        let lists = [&mut module.names, &mut module.annotations].map(std::mem::take);
        for &annotation in lists.iter().flatten().rev() {
            if is_annotation(module.op(annotation)) {
                module.link_annotation(annotation);
            }
        }
        [module.names, module.annotations] = lists;
        module.resolved_pool_length = Some(module.pool.len());
        self.check_groups()?;
        Ok(self.module)
    }

    /// A group multiplies its decorations by its targets, so a small module could stand for a vast one.
    fn check_groups(&self) -> Result<(), ReadError> {
        let (module, mut total) = (&self.module, 0usize);
        let is_use = |&&id: &&Id| matches!(module.op(id), Op::GroupDecorate | Op::GroupMemberDecorate);
        for &id in module.annotations.iter().filter(is_use) {
            let words: usize =
                module.annotations_of(module.arg(id, 0)).map(|annotation| 1 + module.words(annotation).len()).sum();
            total = total.saturating_add(words.saturating_mul(module.args_from(id, 1).len().max(1)));
            if total > MAX_GROUPED_WORDS {
                return Err(self
                    .make_error_at(id, ReadErrorKind::TooMany(MAX_GROUPED_WORDS, "words of decorations from groups")));
            }
        }
        Ok(())
    }

    /// An error about an instruction that has been read.
    #[cold]
    fn make_error_at(&self, inst: Id, problem: ReadErrorKind) -> ReadError {
        let before = self.module.source_order.iter().take_while(|&&id| id != inst);
        let offset = before.fold(HEADER_WORDS, |offset, _| offset + (self.words[offset] >> 16) as usize);
        ReadError::Instruction { offset, op: self.module.op(inst), problem }
    }

    fn number(&self, id: Id) -> u32 {
        self.module.source_id(id).unwrap_or(0)
    }

    /// Our id for one of the file's.
    #[inline]
    fn id(&mut self, number: u32) -> Result<Id, ReadErrorKind> {
        if number == 0 || number >= self.module.header.bound {
            return Err(ReadErrorKind::OutOfBound(number));
        }
        Ok(if self.sparse.is_some() { self.sparse_id(number) } else { Id(number) })
    }

    #[cold]
    fn sparse_id(&mut self, number: u32) -> Id {
        let (module, owners) = (&mut self.module, &mut self.owners);
        *self.sparse.get_or_insert_default().entry(number).or_insert_with(|| {
            let numbers = module.source_ids.get_or_insert_default();
            numbers.resize(module.insts.len(), 0);
            numbers.push(number);
            module.insts.push(EMPTY_INST);
            owners.resize(module.insts.len(), 0);
            Id(module.insts.len() as u32 - 1)
        })
    }

    /// Reads the instruction whose words, after the first, are the first `count` of `rest`.
    #[inline(always)]
    fn instruction(&mut self, op: Op, rest: &[u32], count: usize) -> Result<(), ReadErrorKind> {
        let words = rest.get(..count).ok_or(ReadErrorKind::WordCount)?;
        let info = op.info().ok_or(ReadErrorKind::UnknownOpcode)?;
        let id = match self.define_usual(op, info, words, rest) {
            Some(id) => id,
            None => self.define(op, info, words)?,
        };
        self.module.source_order.push(id);
        self.place(id, op, info)
    }

    /// A shortcut past [`define`](Self::define) for most of a module: a short instruction that is plainly well-formed,
    /// and whose ids are ours as they are. Gives `None` for any other. `rest` is `words` and all that follows them.
    #[inline(always)]
    fn define_usual(&mut self, op: Op, info: &InstInfo, words: &[u32], rest: &[u32]) -> Option<Id> {
        let (owners, owner) = (&mut self.owners[..], self.owner);
        let (ty, result, operands) = match *words {
            _ if self.sparse.is_some() => return None,
            _ if !info.has_result() => (0, None, words),
            [ty, result, ref operands @ ..] if info.has_type() => {
                (*owners.get(ty as usize)? == GLOBAL).then_some((ty, Some(result), operands))?
            }
            [result, ref operands @ ..] if !info.has_type() => (0, Some(result), operands),
            _ => return None,
        };
        let module = &mut self.module;
        let literals = checked_mask(module, op, info, Id(ty), operands).filter(|_| operands.len() <= MASK_BITS)?;
        let (id, ids) = (Id(result.unwrap_or(module.insts.len() as u32)), id_mask(literals, operands.len()));
        let mut bits = u32::from(ids);
        while bits != 0 {
            let number = *operands.get(bits.trailing_zeros() as usize)?;
            let found = *owners.get(number as usize)?;
            if found != owner && found != GLOBAL {
                (found == 0 && number != 0).then(|| self.early.push((id, Id(number), owner)))?;
            }
            bits &= bits - 1;
        }
        let start = module.pool.len();
        let inst = Inst { op, ids, ty: Id(ty), start: start as u32, len: operands.len() as u32, ..EMPTY_INST };
        if result.is_some() {
            *owners.get_mut(id.index()).filter(|found| **found == 0 && id.is_some())? = owner;
            module.insts[id.index()] = inst;
        } else {
            module.insts.push(inst);
        }
        append_words(&mut module.pool, &rest[words.len() - operands.len()..], operands.len());
        Some(id)
    }

    /// Checks an instruction against the grammar, and adds it to the arena.
    #[inline(never)]
    fn define(&mut self, op: Op, info: &InstInfo, words: &[u32]) -> Result<Id, ReadErrorKind> {
        let (head, operands) = words
            .split_at_checked(usize::from(info.has_type()) + usize::from(info.has_result()))
            .ok_or(ReadErrorKind::WordCount)?;
        let ty = if info.has_type() { self.id(head[0])? } else { Id::NONE };
        if ty.is_some() && self.owners[ty.index()] != GLOBAL {
            return Err(ReadErrorKind::WrongKind(head[0], "a type that is declared before it"));
        }
        let id = match head.last().filter(|_| info.has_result()) {
            Some(&number) => {
                let id = self.id(number)?;
                if self.owners[id.index()] != 0 {
                    return Err(ReadErrorKind::Redefined(number));
                }
                id
            }
            None => {
                self.module.insts.push(EMPTY_INST);
                Id(self.module.insts.len() as u32 - 1)
            }
        };
        let start = self.module.pool.len();
        self.module.pool.extend_from_slice(operands);
        self.module.insts[id.index()] = Inst { op, ty, start: start as u32, len: operands.len() as u32, ..EMPTY_INST };
        self.operands(id, info, operands)?;
        if info.has_result() {
            self.owners[id.index()] = self.owner;
        }
        Ok(id)
    }

    /// Checks the operands against the grammar, and turns the file's ids into ours.
    #[inline]
    fn operands(&mut self, id: Id, info: &InstInfo, operands: &[u32]) -> Result<(), ReadErrorKind> {
        let op = self.module.op(id);
        // What follows the first operand of these depends on what it names.
        if self.sparse.is_some() && matches!(op, Op::Switch | Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            let first = self.id(operands.first().copied().unwrap_or(0))?;
            self.module.set_arg(id, 0, first);
        }
        let literals = checked_mask(&self.module, op, info, self.module.ty(id), self.module.words(id));
        self.module.classify(id, literals)?;
        let inst = self.module.inst(id);
        let (start, mut slots) = (inst.start as usize, IdSlots::of(inst));
        while let Some(slot) = slots.next(&self.module.pool) {
            let number = operands[slot - start];
            let owner = self.owners.get(number as usize).copied().unwrap_or(0);
            if self.sparse.is_none() && (owner == GLOBAL || owner == self.owner) {
                continue;
            }
            let operand = self.id(number)?;
            self.module.pool[slot] = operand.0;
            match self.owners[operand.index()] {
                GLOBAL => {}
                0 => self.early.push((id, operand, self.owner)),
                owner if owner == self.owner || self.owner == GLOBAL => {}
                _ => return Err(ReadErrorKind::Foreign(number)),
            }
        }
        Ok(())
    }

    /// Judges any other use that came before the definition.
    #[inline(never)]
    fn check_early(&self, user: Id, id: Id, user_owner: u32) -> Result<(), ReadErrorKind> {
        let (module, owner) = (&self.module, self.owners[id.index()]);
        if owner == 0 {
            return Err(ReadErrorKind::Undefined(self.number(id)));
        }
        if owner != GLOBAL && user_owner != GLOBAL && owner != user_owner {
            return Err(ReadErrorKind::Foreign(self.number(id)));
        }

        let class = module.op(user).info().map(|info| info.class());
        let allowed = match (module.op(user), module.op(id)) {
            (_, Op::Label) => user_owner != GLOBAL || class == Some(Class::Annotation),
            (Op::Phi | Op::ExtInstWithForwardRefsKHR | Op::TypeForwardPointer, _)
            | (_, Op::Function | Op::GraphARM) => true,
            (Op::ExtInst, _) => module.debug_inst(user).is_some() && user_owner == GLOBAL && owner == GLOBAL,
            (Op::TypePointer, _) => false,
            (_, Op::TypePointer | Op::TypeUntypedPointerKHR) if class == Some(Class::TypeDeclaration) => true,
            (op, _) => section_of(op, class).is_some_and(|section| section < GLOBALS),
        };
        let forward_pointee =
            module.op(user) == Op::TypePointer && matches!(module.op(id), Op::TypePointer | Op::TypeUntypedPointerKHR);
        if allowed || forward_pointee { Ok(()) } else { Err(ReadErrorKind::UsedEarly(self.number(id))) }
    }
}

/// The literal mask of a common instruction whose operands can be checked without walking the grammar.
#[inline(always)]
fn checked_mask(module: &Module, op: Op, info: &InstInfo, ty: Id, operands: &[u32]) -> Option<u16> {
    let is_counted = |info: &InstInfo, count| info.is_plain() && (info.min_words()..=info.max_words()).contains(&count);
    let is_string = |words: &[u32]| match words {
        [text @ .., last] => last >> 24 == 0 && !text.iter().any(|&word| has_zero_byte(word)),
        [] => false,
    };
    match (op, operands) {
        _ if is_counted(info, operands.len()) => info.literal_mask(),
        (Op::Load, [_]) | (Op::Store, [_, _]) | (Op::BranchConditional, [_, _, _]) => Some(0),
        (Op::Load, &[_, access, _]) if access == MemoryAccess::Aligned.0 => Some(!0b1),
        (Op::Store, &[_, _, access, _]) if access == MemoryAccess::Aligned.0 => Some(!0b11),
        (Op::SelectionMerge, [_, 0]) => Some(0b10),
        (Op::LoopMerge, [_, _, 0]) => Some(0b100),
        (Op::Variable, &[class]) | (Op::TypePointer, &[class, _]) if class <= StorageClass::StorageBuffer.0 => Some(1),
        (Op::Function, [0, _]) | (Op::TypeFloat, [_]) => Some(1),
        (Op::Decorate, [_, kind, params @ ..]) | (Op::MemberDecorate, [_, _, kind, params @ ..]) => {
            let expected = OperandKind::Decoration.enumerant(*kind)?.parameters();
            let is_number =
                |param: &OperandInfo| param.kind == OperandKind::LiteralInteger && param.quantifier == Quantifier::One;
            (expected.len() == params.len() && expected.iter().all(is_number)).then_some(!0b1)
        }
        (Op::Constant, [_]) if module.scalar_width(ty) == Some(32) => Some(1),
        (Op::Name, [_, text @ ..]) | (Op::MemberName, [_, _, text @ ..]) if is_string(text) => Some(!0b1),
        (Op::String, text) if is_string(text) => Some(!0),
        (Op::Phi, _) if operands.len().is_multiple_of(2) => Some(0),
        (Op::ExtInst, [set, number, arguments @ ..]) => {
            let set = module.get_used_ext_set(Id(*set)).filter(|&set| takes_only_ids(set))?;
            is_counted(set.instruction(*number)?, arguments.len()).then_some(0b10)
        }
        _ => None,
    }
}
