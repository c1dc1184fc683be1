//! The rows of the generated tables, and the lookups over them.
//!
//! A row names other rows by a `Span` of indices. Instructions of one set and enumerants of one kind are sorted by
//! number.

mod newtypes;

#[rustfmt::skip]
#[allow(missing_docs, non_upper_case_globals)]
pub(crate) mod generated {
    pub mod names;
    pub mod tables;
}

use self::generated::tables::*;
use crate::{Capability, Class, OperandKind, hash};
use std::fmt;

/// A run of rows or of bytes: the start in the upper 20 bits, the length in the lower 12.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span(pub u32);

impl Span {
    #[inline]
    fn range(self) -> std::ops::Range<usize> {
        let start = (self.0 >> 12) as usize;
        start..start + (self.0 & 0xfff) as usize
    }

    #[inline]
    pub(crate) fn of<T>(self, table: &'static [T]) -> &'static [T] {
        &table[self.range()]
    }

    #[inline]
    fn text(self) -> &'static str {
        /// A static, so that the program holds one copy of the text.
        static SHARED_TEXT: &str = TEXT;
        &SHARED_TEXT[self.range()]
    }
}

/// The row that `name` has in `namespace`.
pub(crate) fn row_named(namespace: u16, name: &[u8]) -> Option<usize> {
    hash::probe(namespace, name)
        .map_while(|slot| NAMES.get(usize::from(NAME_SLOTS[slot]).wrapping_sub(1)))
        .find(|entry| entry.1 == namespace && entry.0.text().as_bytes() == name)
        .map(|entry| usize::from(entry.2))
}

/// The set bits of a mask, lowest first.
#[inline]
pub(crate) fn bits(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = mask.isolate_lowest_one();
        mask ^= bit;
        (bit != 0).then_some(bit)
    })
}

/// An opcode. Its constants are named without the `Op` prefix.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Op(pub u16);

impl Op {
    /// The grammar's entry, if it has one.
    #[inline]
    pub fn info(self) -> Option<&'static InstInfo> {
        INSTRUCTIONS.get(usize::from(*OPCODE_ROWS.get(usize::from(self.0))?))
    }

    /// The name with its prefix, such as `OpLoad`, if the grammar has one.
    pub fn name(self) -> Option<&'static str> {
        self.info().map(InstInfo::name)
    }

    /// The opcode with this name or alias, such as `OpLoad`.
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        row_named(hash::OPCODES, name.as_ref()).map(|row| INSTRUCTIONS[row].op())
    }

    /// Every opcode of the grammar, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        INSTRUCTIONS[..CORE_INSTRUCTIONS].iter().map(InstInfo::op)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "opcode {}", self.0),
        }
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a module needs before it may use an instruction or an enumerant.
#[derive(Debug)]
pub struct Requirements {
    capabilities: Span,
    extensions: Span,
    first_minor: u8,
    last_minor: u8,
}

impl Requirements {
    /// Whether every module may use it, whatever its version and capabilities.
    #[inline]
    pub fn are_none(&self) -> bool {
        self.capabilities.range().is_empty() && self.first_minor == 0 && self.last_minor == u8::MAX
    }

    /// Any one of these enables it. For a capability: those that it declares implicitly.
    #[inline]
    pub fn capabilities(&self) -> &'static [Capability] {
        self.capabilities.of(&CAPABILITIES)
    }

    /// Any one of these enables it before `min_version`.
    #[inline]
    pub fn extensions(&self) -> impl ExactSizeIterator<Item = &'static str> + Clone + use<> {
        self.extensions.of(&EXTENSIONS).iter().map(|name| name.text())
    }

    /// The header word of the first version whose core has it; `None` if no core version does.
    #[inline]
    pub fn min_version(&self) -> Option<u32> {
        (self.first_minor != u8::MAX).then(|| crate::version(1, self.first_minor))
    }

    /// The header word of the last version that has it; `None` if it has not been removed.
    #[inline]
    pub fn last_version(&self) -> Option<u32> {
        (self.last_minor != u8::MAX).then(|| crate::version(1, self.last_minor))
    }
}

/// The grammar of a core or extended instruction. It dereferences to its [`Requirements`].
#[derive(Debug)]
pub struct InstInfo {
    name: Span,
    operands: Span,
    requirements: Requirements,
    number: u16,
    literal_mask: Option<u16>,
    max_words: u16,
    min_words: u8,
    class: Class,
    has_type: bool,
    has_result: bool,
    plain: bool,
}

impl InstInfo {
    /// The name as assembly spells it: `OpLoad`, `FMix`.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name.text()
    }

    /// The opcode of a core instruction.
    #[inline]
    pub fn op(&self) -> Op {
        Op(self.number)
    }

    /// The opcode, or the number within the extended set.
    #[inline]
    pub fn number(&self) -> u32 {
        u32::from(self.number)
    }

    /// The section of the specification that lists it.
    #[inline]
    pub fn class(&self) -> Class {
        self.class
    }

    /// Whether it has a result type.
    #[inline]
    pub fn has_type(&self) -> bool {
        self.has_type
    }

    /// Whether it has a result id.
    #[inline]
    pub fn has_result(&self) -> bool {
        self.has_result
    }

    /// The operands after the result type and the result id.
    #[inline]
    pub fn operands(&self) -> &'static [OperandInfo] {
        self.operands.of(&OPERANDS)
    }

    /// Which words of the operands are not ids, if the opcode alone decides that.
    /// Bit `i` stands for word `i`, and bit 15 also for all later words.
    #[inline]
    pub fn literal_mask(&self) -> Option<u16> {
        self.literal_mask
    }

    /// The least number of words that the operands take.
    #[inline]
    pub fn min_words(&self) -> usize {
        usize::from(self.min_words)
    }

    /// The greatest number of words that the operands take; 65535 if they can fill an instruction.
    #[inline]
    pub fn max_words(&self) -> usize {
        usize::from(self.max_words)
    }

    /// Whether the operands are only ids and one-word integers, so that counting their words checks them fully.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.plain
    }
}

impl std::ops::Deref for InstInfo {
    type Target = Requirements;
    #[inline]
    fn deref(&self) -> &Requirements {
        &self.requirements
    }
}

/// How often an operand appears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// Exactly once.
    One,
    /// Once or not at all.
    Optional,
    /// Any number of times.
    Many,
}

/// One operand of an instruction, or one parameter of an enumerant.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo {
    /// What it is.
    pub kind: OperandKind,
    /// How often it appears.
    pub quantifier: Quantifier,
    name: Span,
}

impl OperandInfo {
    /// Its name in the specification, which may be empty.
    pub fn name(&self) -> &'static str {
        self.name.text()
    }
}

/// One named value, or one named bit, of an operand kind. It dereferences to its [`Requirements`].
#[derive(Debug)]
pub struct Enumerant {
    name: Span,
    value: u32,
    parameters: Span,
    requirements: Requirements,
}

impl Enumerant {
    /// The name as assembly spells it.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.name.text()
    }

    /// The value or the bit.
    #[inline]
    pub fn value(&self) -> u32 {
        self.value
    }

    /// The operands that follow it.
    #[inline]
    pub fn parameters(&self) -> &'static [OperandInfo] {
        self.parameters.of(&OPERANDS)
    }
}

impl std::ops::Deref for Enumerant {
    type Target = Requirements;
    #[inline]
    fn deref(&self) -> &Requirements {
        &self.requirements
    }
}

/// The families of operand kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// A reference to an instruction.
    Id,
    /// A number or a string.
    Literal,
    /// One of several named values.
    ValueEnum,
    /// A mask of named bits.
    BitEnum,
    /// A pair of operands.
    Composite,
}

impl OperandKind {
    /// The kind's name in the grammar.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].0.text()
    }

    /// The kind's family.
    #[inline]
    pub fn category(self) -> Category {
        KINDS[self as usize].1
    }

    /// Whether an operand of this kind is an id.
    #[inline]
    pub fn is_id(self) -> bool {
        matches!(self, Self::IdResultType | Self::IdResult | Self::IdMemorySemantics | Self::IdScope | Self::IdRef)
    }

    /// The halves of a pair. The literal of a switch case is as wide as the selector.
    #[inline]
    pub fn pair(self) -> Option<[Self; 2]> {
        match self {
            Self::PairIdRefIdRef => Some([Self::IdRef, Self::IdRef]),
            Self::PairIdRefLiteralInteger => Some([Self::IdRef, Self::LiteralInteger]),
            Self::PairLiteralIntegerIdRef => Some([Self::LiteralContextDependentNumber, Self::IdRef]),
            _ => None,
        }
    }

    /// The kind's enumerants, by rising value.
    #[inline]
    pub fn enumerants(self) -> &'static [Enumerant] {
        KINDS[self as usize].2.of(&ENUMERANTS)
    }

    /// The enumerant with exactly this value.
    #[inline]
    pub fn enumerant(self, value: u32) -> Option<&'static Enumerant> {
        numbered(self.enumerants(), value, Enumerant::value)
    }

    /// The enumerant with this name or alias.
    pub fn enumerant_named(self, name: impl AsRef<[u8]>) -> Option<&'static Enumerant> {
        row_named(self as u16, name.as_ref()).map(|row| &ENUMERANTS[row])
    }

    /// The values that a word of this kind names: each set bit of a mask, lowest first, or else the word itself.
    #[inline]
    pub fn split(self, word: u32) -> impl Iterator<Item = u32> {
        let whole = word == 0 || self.category() != Category::BitEnum;
        whole.then_some(word).into_iter().chain(bits(if whole { 0 } else { word }))
    }

    pub(crate) fn fmt_value(self, word: u32, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, value) in self.split(word).enumerate() {
            f.write_str(if index == 0 { "" } else { "|" })?;
            match self.enumerant(value) {
                Some(enumerant) => f.write_str(enumerant.name())?,
                None => write!(f, "{value}")?,
            }
        }
        Ok(())
    }
}

/// The row with this number among sorted `rows`. Most lie in an unbroken run from the first row.
#[inline]
pub(crate) fn numbered<T>(rows: &[T], number: u32, key: impl Fn(&T) -> u32) -> Option<&T> {
    let guess = |at: usize| rows.get(at).filter(|row| key(row) == number);
    // The debug sets end in a run of high numbers, which is found from the last row.
    guess(number.wrapping_sub(key(rows.first()?)) as usize)
        .or_else(|| guess(rows.len().wrapping_sub(1).wrapping_sub(key(rows.last()?).wrapping_sub(number) as usize)))
        .or_else(|| rows.binary_search_by_key(&number, &key).ok().map(|row| &rows[row]))
}

// Short constructors for the generated tables.

const fn r(capabilities: Span, extensions: Span, first_minor: u8, last_minor: u8) -> Requirements {
    Requirements { capabilities, extensions, first_minor, last_minor }
}

const fn o(kind: OperandKind, quantifier: Quantifier, name: Span) -> OperandInfo {
    OperandInfo { kind, quantifier, name }
}

const fn e(name: Span, value: u32, parameters: Span, requirements: Requirements) -> Enumerant {
    Enumerant { name, value, parameters, requirements }
}

const fn i(
    name: Span,
    number: u16,
    class: Class,
    (has_type, has_result): (bool, bool),
    operands: Span,
    (literal_mask, min_words, max_words, plain): (Option<u16>, u8, u16, bool),
    requirements: Requirements,
) -> InstInfo {
    InstInfo {
        name,
        operands,
        requirements,
        number,
        literal_mask,
        max_words,
        min_words,
        class,
        has_type,
        has_result,
        plain,
    }
}
