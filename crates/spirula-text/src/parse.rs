//! Walks the instructions of a binary module, keeping the little that decoding needs: numeric types and imports.
//!
//! It checks the grammar and that no id is zero or defined twice, and nothing else. One pass; no allocation per
//! instruction.

use crate::id_map::IdMap;
use crate::{HEADER_WORDS, NumberType};
use spirula_grammar::{
    Context, DecodeError, ExtSet, InstInfo, MAGIC, Op, Operand, OperandKind, decode, decode_string, has_zero_byte,
};
use std::borrow::Cow;

/// Where and why a binary cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ParseError {
    /// The index of the instruction's first word; zero for the header.
    pub offset: usize,
    /// The instruction's opcode; `None` for the header.
    pub op: Option<Op>,
    /// What is wrong.
    pub fault: ParseFault,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.op {
            Some(op) => write!(f, "{} at word {}: {}", op.name().unwrap_or("instruction"), self.offset, self.fault),
            None => self.fault.fmt(f),
        }
    }
}

/// What is wrong with a binary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ParseFault {
    #[error("the module does not start with the SPIR-V magic number")]
    Magic,
    #[error("the module ends within its header")]
    ShortHeader,
    #[error("its word count is zero")]
    ZeroLength,
    #[error("it runs past the end of the module")]
    Truncated,
    #[error("it has the id 0")]
    ZeroId,
    #[error("%{0} is already defined")]
    Redefined(u32),
    #[error("%{0} has no integer or float type to give the literal its width")]
    NotNumeric(u32),
    #[error("the selector %{0} is not an integer defined earlier")]
    Selector(u32),
    #[error("%{0} is not an OpExtInstImport")]
    NotImport(u32),
    #[error("the extended instruction set {0:?} is unknown")]
    UnknownSet(String),
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

/// The module in this machine's byte order.
pub fn native_order(words: &[u32]) -> Cow<'_, [u32]> {
    match words.first() {
        Some(magic) if magic.swap_bytes() == MAGIC => words.iter().map(|word| word.swap_bytes()).collect(),
        _ => Cow::Borrowed(words),
    }
}

/// Appends the bytes of the string literal in `words`, without its terminator.
#[inline]
pub(crate) fn append_string(words: &[u32], out: &mut Vec<u8>) {
    out.reserve(4 * words.len());
    for &word in words {
        let bytes = word.to_le_bytes();
        if has_zero_byte(word) {
            return out.extend(bytes.into_iter().take_while(|&byte| byte != 0));
        }
        out.extend_from_slice(&bytes);
    }
}

/// What is known of an id.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Definition {
    #[default]
    None,
    Other,
    Import(ExtSet),
    /// A numeric type, as an index into `Definitions::numbers`.
    Number(u32),
    /// A value of the type with this id.
    Value(u32),
}

/// The definitions so far that decide how later instructions are encoded.
pub(crate) struct Definitions {
    by_id: IdMap<Definition>,
    numbers: Vec<NumberType>,
}

impl Definitions {
    pub fn new(size: usize) -> Self {
        Self { by_id: IdMap::new(size), numbers: Vec::new() }
    }

    /// Records the result of an instruction, given its words after the result id. Returns what the id was before.
    #[inline(always)]
    pub fn define(&mut self, op: Op, ty: u32, result: u32, operands: &[u32]) -> Result<Definition, ParseFault> {
        let definition = if ty != 0 {
            Definition::Value(ty)
        } else if op == Op::ExtInstImport {
            let name = decode_string(operands).0;
            Definition::Import(ExtSet::from_name(&name).ok_or_else(|| ParseFault::UnknownSet(name.into_owned()))?)
        } else if let Some(number) = NumberType::declared_by(op, operands) {
            self.numbers.push(number);
            Definition::Number(self.numbers.len() as u32 - 1)
        } else {
            Definition::Other
        };
        Ok(std::mem::replace(self.by_id.get_mut(result), definition))
    }

    pub fn number(&self, ty: u32) -> Option<NumberType> {
        let Definition::Number(index) = self.by_id.get(ty) else { return None };
        Some(self.numbers[index as usize])
    }

    pub fn selector(&self, value: u32) -> Option<NumberType> {
        let Definition::Value(ty) = self.by_id.get(value) else { return None };
        self.number(ty).filter(|number| !matches!(number, NumberType::Float(..)))
    }

    pub fn import(&self, id: u32) -> Option<ExtSet> {
        let Definition::Import(set) = self.by_id.get(id) else { return None };
        Some(set)
    }

    /// The type of an instruction's literals and its extended set, where it has them.
    #[inline(always)]
    pub fn context(
        &self,
        op: Op,
        ty: u32,
        operands: &[u32],
    ) -> Result<(Option<NumberType>, Option<ExtSet>), ParseFault> {
        Ok(match (op, operands) {
            (Op::Constant | Op::SpecConstant, [_, ..]) => {
                (Some(self.number(ty).ok_or(ParseFault::NotNumeric(ty))?), None)
            }
            (Op::Switch, &[value, _, _, ..]) => (Some(self.selector(value).ok_or(ParseFault::Selector(value))?), None),
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, ..]) => {
                (None, Some(self.import(set).ok_or(ParseFault::NotImport(set))?))
            }
            _ => (None, None),
        })
    }
}

/// One instruction, split but with its operands not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    /// The index of its first word in the module.
    pub offset: usize,
    /// Its opcode.
    pub op: Op,
    /// Its grammar.
    pub info: &'static InstInfo,
    /// Its result type, or zero.
    pub ty: u32,
    /// Its result id, or zero.
    pub result: u32,
    /// Its words after the result type and result id.
    pub operands: &'a [u32],
    /// The type of its literals, for a constant or a switch.
    pub number: Option<NumberType>,
    /// Its set, for an extended instruction.
    pub ext_set: Option<ExtSet>,
}

impl<'a> Instruction<'a> {
    /// Splits `words`, which are one whole instruction.
    #[inline(always)]
    pub(crate) fn split(words: &'a [u32], offset: usize, definitions: &Definitions) -> Result<Self, ParseFault> {
        let (&first, mut operands) = words.split_first().ok_or(ParseFault::ZeroLength)?;
        let op = Op(first as u16);
        let info = op.info().ok_or(DecodeError::UnknownOpcode(op))?;
        let mut take = |present: bool, kind| match present.then(|| operands.split_off_first()) {
            None => Ok(0),
            Some(None) => Err(ParseFault::Decode(DecodeError::Missing(kind))),
            Some(Some(0)) => Err(ParseFault::ZeroId),
            Some(Some(&id)) => Ok(id),
        };
        let ty = take(info.has_type(), OperandKind::IdResultType)?;
        let result = take(info.has_result(), OperandKind::IdResult)?;
        let (number, ext_set) = definitions.context(op, ty, operands)?;
        Ok(Self { offset, op, info, ty, result, operands, number, ext_set })
    }

    /// Calls `visit` with each operand, counted from the start of `self.operands`.
    #[inline]
    pub fn decode(&self, mut visit: impl FnMut(Operand)) -> Result<(), ParseError> {
        let context = Context { literal_words: self.number.map_or(0, NumberType::words), ext_set: self.ext_set };
        let mut zero_id = false;
        let decoded = decode(self.op, self.operands, context, |operand| {
            zero_id |= operand.kind.is_id() && self.operands[operand.start] == 0;
            visit(operand);
        });
        let fault = decoded.err().map(ParseFault::Decode).or(zero_id.then_some(ParseFault::ZeroId));
        fault.map_or(Ok(()), |fault| Err(ParseError { offset: self.offset, op: Some(self.op), fault }))
    }
}

/// An iterator over the instructions of a module. After an error it goes on with the next one, if it can find it.
pub struct Parser<'a> {
    words: &'a [u32],
    at: usize,
    pub(crate) definitions: Definitions,
}

impl<'a> Parser<'a> {
    /// Checks the header of a module that is in [`native_order`].
    pub fn new(words: &'a [u32]) -> Result<Self, ParseError> {
        let fault = match words {
            [MAGIC, _, _, _, _, ..] => return Ok(Self::at(words, HEADER_WORDS)),
            [] | [MAGIC, ..] => ParseFault::ShortHeader,
            _ => ParseFault::Magic,
        };
        Err(ParseError { offset: 0, op: None, fault })
    }

    pub(crate) fn at(words: &'a [u32], at: usize) -> Self {
        Self { words, at, definitions: Definitions::new(words.len()) }
    }

    #[inline(always)]
    fn instruction(&mut self, len: usize) -> Result<Instruction<'a>, ParseFault> {
        let offset = self.at;
        self.at = if len == 0 { usize::MAX } else { offset + len };
        let words = self.words.get(offset..offset + len).ok_or(ParseFault::Truncated)?;
        let instruction = Instruction::split(words, offset, &self.definitions)?;
        let Instruction { op, ty, result, operands, .. } = instruction;
        if result != 0 && self.definitions.define(op, ty, result, operands)? != Definition::None {
            return Err(ParseFault::Redefined(result));
        }
        Ok(instruction)
    }
}

impl<'a> Iterator for Parser<'a> {
    type Item = Result<Instruction<'a>, ParseError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (offset, &first) = (self.at, self.words.get(self.at)?);
        let located = |fault| ParseError { offset, op: Some(Op(first as u16)), fault };
        Some(self.instruction((first >> 16) as usize).map_err(located))
    }
}
