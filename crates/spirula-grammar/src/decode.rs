//! Splits an instruction's words into operands by the grammar, and reads and writes literal strings.
//!
//! The operands that are visited tile the words from the start, in order. Decoding allocates nothing, is linear in the
//! words, and nests only as deeply as the grammar does.

use crate::info::bits;
use crate::{Category, ExtSet, Op, OperandInfo, OperandKind, Quantifier};
use std::borrow::Cow;
use std::fmt;

/// What decoding needs to know from other instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    /// The words in each literal of `OpConstant`, `OpSpecConstant` and `OpSwitch`.
    /// Zero means unknown: a constant then takes all the words, and a case takes one.
    pub literal_words: usize,
    /// The set of an `OpExtInst`. The operands of an unknown set are taken to be ids.
    pub ext_set: Option<ExtSet>,
}

/// One operand: the words `start..start + len` of those given to [`decode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// What it is. Never a pair; the literal of a switch case is a `LiteralContextDependentNumber`.
    pub kind: OperandKind,
    /// The index of its first word.
    pub start: usize,
    /// The number of its words.
    pub len: usize,
}

/// Why words do not fit the grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The grammar has no such opcode.
    UnknownOpcode(Op),
    /// The kind has no such value or bit.
    UnknownEnumerant(OperandKind, u32),
    /// The extended set has no instruction with this number.
    UnknownExtInst(ExtSet, u32),
    /// `OpSpecConstantOp` names an opcode that it cannot perform.
    BadSpecConstantOp(u32),
    /// The words end where an operand of this kind is needed.
    Missing(OperandKind),
    /// This many words follow the last operand.
    Extra(usize),
    /// A string has no terminating zero.
    UnterminatedString,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownOpcode(op) => write!(f, "opcode {} is unknown", op.0),
            Self::UnknownEnumerant(kind, value) => write!(f, "{value} is not a known {}", kind.name()),
            Self::UnknownExtInst(set, number) => write!(f, "the extended set {set:?} has no instruction {number}"),
            Self::BadSpecConstantOp(opcode) => write!(f, "OpSpecConstantOp cannot perform opcode {opcode}"),
            Self::Missing(kind) => write!(f, "the instruction ends before its {} operand", kind.name()),
            Self::Extra(1) => write!(f, "the instruction has a word after its last operand"),
            Self::Extra(count) => write!(f, "the instruction has {count} words after its last operand"),
            Self::UnterminatedString => write!(f, "a string has no terminating zero"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// Calls `visit` with each operand of an instruction. `operands` are the words after the result type and result id.
#[inline]
pub fn decode(op: Op, operands: &[u32], context: Context, mut visit: impl FnMut(Operand)) -> Result<(), DecodeError> {
    let info = op.info().ok_or(DecodeError::UnknownOpcode(op))?;
    let mut decoder = Decoder { words: operands, at: 0, context, visit: &mut visit };
    decoder.list(info.operands())?;
    match operands.len() - decoder.at {
        0 => Ok(()),
        extra => Err(DecodeError::Extra(extra)),
    }
}

struct Decoder<'a, V> {
    words: &'a [u32],
    at: usize,
    context: Context,
    visit: &'a mut V,
}

impl<V: FnMut(Operand)> Decoder<'_, V> {
    fn list(&mut self, operands: &[OperandInfo]) -> Result<(), DecodeError> {
        for &OperandInfo { kind, quantifier, .. } in operands {
            while quantifier == Quantifier::One || self.at < self.words.len() {
                if kind.is_id() || kind == OperandKind::LiteralInteger {
                    self.take(kind, 1)?;
                } else if kind == OperandKind::LiteralExtInstInteger {
                    // The set's grammar replaces the core grammar's trailing ids.
                    return self.extended();
                } else {
                    self.operand(kind)?;
                }
                if quantifier != Quantifier::Many {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Visits the next `len` words as one operand, and returns the first.
    #[inline]
    fn take(&mut self, kind: OperandKind, len: usize) -> Result<u32, DecodeError> {
        let Some(&[first, ..]) = self.words[self.at..].get(..len) else { return Err(DecodeError::Missing(kind)) };
        (self.visit)(Operand { kind, start: self.at, len });
        self.at += len;
        Ok(first)
    }

    fn extended(&mut self) -> Result<(), DecodeError> {
        let number = self.take(OperandKind::LiteralExtInstInteger, 1)?;
        if let Some(set) = self.context.ext_set {
            match set.instruction(number) {
                Some(info) => self.list(info.operands())?,
                None if set.is_non_semantic() => {}
                None => return Err(DecodeError::UnknownExtInst(set, number)),
            }
        }
        // A later version of a non-semantic set may add instructions and operands.
        while self.at < self.words.len() && self.context.ext_set.is_none_or(ExtSet::is_non_semantic) {
            self.take(OperandKind::IdRef, 1)?;
        }
        Ok(())
    }

    fn operand(&mut self, kind: OperandKind) -> Result<(), DecodeError> {
        let rest = &self.words[self.at..];
        let &word = rest.first().ok_or(DecodeError::Missing(kind))?;
        let known = |value| kind.enumerant(value).ok_or(DecodeError::UnknownEnumerant(kind, value));
        match (kind, kind.category()) {
            (_, Category::ValueEnum) => {
                let parameters = known(word)?.parameters();
                self.take(kind, 1)?;
                self.list(parameters)?;
            }
            (_, Category::BitEnum) => {
                bits(word).try_for_each(|bit| known(bit).map(drop))?;
                self.take(kind, 1)?;
                bits(word).try_for_each(|bit| self.list(known(bit)?.parameters()))?;
            }
            (_, Category::Composite) => {
                for half in kind.pair().into_iter().flatten() {
                    let wide = half == OperandKind::LiteralContextDependentNumber;
                    self.take(half, if wide { self.context.literal_words.max(1) } else { 1 })?;
                }
            }
            (OperandKind::LiteralString, _) => {
                let last = rest.iter().position(|&word| has_zero_byte(word)).ok_or(DecodeError::UnterminatedString)?;
                self.take(kind, last + 1)?;
            }
            (OperandKind::LiteralContextDependentNumber, _) => {
                let words = self.context.literal_words;
                self.take(kind, if words == 0 { rest.len() } else { words })?;
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let op = u16::try_from(word).ok().map(Op).filter(|op| op.is_spec_constant_operation());
                let info = op.and_then(Op::info).ok_or(DecodeError::BadSpecConstantOp(word))?;
                self.take(kind, 1)?;
                self.list(info.operands())?;
            }
            _ => drop(self.take(kind, 1)?),
        }
        Ok(())
    }
}

impl Op {
    /// Whether `OpSpecConstantOp` can perform this opcode under some capability.
    #[rustfmt::skip]
    pub fn is_spec_constant_operation(self) -> bool {
        matches!(
            self,
            Op::SConvert | Op::UConvert | Op::FConvert | Op::ConvertFToS | Op::ConvertSToF | Op::ConvertFToU
                | Op::ConvertUToF | Op::ConvertPtrToU | Op::ConvertUToPtr | Op::GenericCastToPtr | Op::PtrCastToGeneric
                | Op::Bitcast | Op::QuantizeToF16 | Op::SNegate | Op::Not | Op::IAdd | Op::ISub | Op::IMul | Op::UDiv
                | Op::SDiv | Op::UMod | Op::SRem | Op::SMod | Op::ShiftRightLogical | Op::ShiftRightArithmetic
                | Op::ShiftLeftLogical | Op::BitwiseOr | Op::BitwiseXor | Op::BitwiseAnd | Op::FNegate | Op::FAdd
                | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::VectorShuffle | Op::CompositeExtract
                | Op::CompositeInsert | Op::LogicalOr | Op::LogicalAnd | Op::LogicalNot | Op::LogicalEqual
                | Op::LogicalNotEqual | Op::Select | Op::IEqual | Op::INotEqual | Op::ULessThan | Op::SLessThan
                | Op::UGreaterThan | Op::SGreaterThan | Op::ULessThanEqual | Op::SLessThanEqual | Op::UGreaterThanEqual
                | Op::SGreaterThanEqual | Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain | Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
                | Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR | Op::CooperativeMatrixLengthNV
                | Op::CooperativeMatrixLengthKHR
        )
    }
}

/// Whether a literal string would end in this word.
#[inline]
pub fn has_zero_byte(word: u32) -> bool {
    word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0
}

/// The string at the start of `words`, and the number of words that it takes.
/// Bytes that are not UTF-8 become U+FFFD, and a string with no terminator takes every word.
pub fn decode_string(words: &[u32]) -> (Cow<'_, str>, usize) {
    let used = words.iter().position(|&word| has_zero_byte(word)).map_or(words.len(), |last| last + 1);
    let mut bytes: Vec<u8> = words[..used].iter().flat_map(|word| word.to_le_bytes()).collect();
    let last_word = bytes.len().saturating_sub(4);
    bytes.truncate(last_word + bytes[last_word..].iter().take_while(|&&byte| byte != 0).count());
    let string =
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    (Cow::Owned(string), used)
}

/// Appends `string` with its terminator and padding.
pub fn encode_string(string: &str, words: &mut Vec<u32>) {
    let (whole, rest) = string.as_bytes().as_chunks();
    words.extend(whole.iter().map(|&chunk| u32::from_le_bytes(chunk)));
    words.push(rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
}
