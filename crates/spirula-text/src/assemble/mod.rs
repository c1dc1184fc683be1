//! Turns assembly into words, with the syntax of `spirv-as`.
//!
//! One pass, led by the grammar. Names get their ids in order of first appearance, a result type before its result, so
//! the words are those of `spirv-as`. Only syntax is checked: an invalid module assembles.

mod error;
mod lexer;

pub use error::AssembleError;

use crate::NumberType;
use crate::id_map::IdMap;
use crate::number::parse_magnitude;
use crate::parse::{Definition, Definitions};
use lexer::{Lexer, Token};
use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Category, InstInfo, MAGIC, Op, OperandInfo, OperandKind, Quantifier, TargetEnv};

/// The header's generator word. Tools look for the registered number of an assembler here, as `spirv-as` writes it.
const GENERATOR: u32 = 7 << 16;

/// How to assemble. The defaults are those of `spirv-as`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AssembleOptions {
    /// Gives the module its version. Instructions of later versions are refused.
    pub target_env: TargetEnv,
    /// An id written as a number keeps that number; named ids fill the gaps.
    pub preserve_numeric_ids: bool,
}

/// The module that `text` describes.
pub fn assemble(text: &str, options: &AssembleOptions) -> Result<Vec<u32>, AssembleError> {
    assemble_bytes(text.as_bytes(), options)
}

/// Like [`assemble`], but strings and comments may hold bytes that are not UTF-8.
pub fn assemble_bytes(text: &[u8], options: &AssembleOptions) -> Result<Vec<u32>, AssembleError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut words = Vec::with_capacity(text.len() / 8 + 16);
    words.extend([MAGIC, options.target_env.spirv_version(), GENERATOR, 0, 0]);
    let mut assembler = Assembler {
        text,
        options,
        lexer: Lexer::new(text),
        words,
        start: 0,
        raw: false,
        definitions: Definitions::new(text.len() / 4),
        named: FxHashMap::with_capacity_and_hasher(text.len().min(1 << 15) / 96, Default::default()),
        numbered: IdMap::new(text.len() / 4),
        reserved: FxHashSet::default(),
        next_id: 1,
        bound: 1,
    };
    if options.preserve_numeric_ids {
        let mut lexer = Lexer::new(text);
        while let [first, name @ ..] = lexer.take().text {
            assembler.reserved.extend(parse_word(name).filter(|_| *first == b'%'));
        }
    }
    while !assembler.lexer.current.text.is_empty() {
        assembler.instruction().map_err(|error| *error)?;
    }
    assembler.words[3] = assembler.bound.max(assembler.next_id);
    Ok(assembler.words)
}

fn parse_word(text: &[u8]) -> Option<u32> {
    u32::try_from(parse_magnitude(text)?.0).ok()
}

/// Boxed, so that the common result is small.
type Outcome<T = ()> = Result<T, Box<AssembleError>>;

struct Assembler<'a> {
    text: &'a [u8],
    options: &'a AssembleOptions,
    lexer: Lexer<'a>,
    words: Vec<u32>,
    /// Where the current instruction starts in `words`.
    start: usize,
    /// Whether the current instruction has had a `!word`, after which the grammar no longer applies.
    raw: bool,
    definitions: Definitions,
    named: FxHashMap<&'a [u8], u32>,
    /// The ids of names that are decimal numbers, which most are.
    numbered: IdMap<u32>,
    reserved: FxHashSet<u32>,
    next_id: u32,
    /// One more than the greatest preserved id.
    bound: u32,
}

impl<'a> Assembler<'a> {
    #[cold]
    fn fail<T>(&self, token: Token, message: impl Into<String>) -> Outcome<T> {
        Err(Box::new(AssembleError::new(self.text, token.offset, token.text.len(), message.into())))
    }

    fn instruction(&mut self) -> Outcome {
        self.start = self.words.len();
        self.raw = false;
        let mut token = self.lexer.take();
        if token.text[0] == b'!' {
            self.raw_operand(token)?;
            return self.raw_operands();
        }
        let mut result = None;
        if token.text[0] == b'%' {
            if self.lexer.take().text != b"=" {
                return self.fail(token, "an operand too many, or a result id without ` = ` after it");
            }
            result = Some(std::mem::replace(&mut token, self.lexer.take()));
        }
        if token.text == b"OpUnknown" && result.is_none() {
            return self.unknown_instruction();
        }
        let info = self.opcode(token)?;
        self.words.push(info.number());
        if info.has_type() {
            self.operand(OperandKind::IdResultType)?;
        }
        match (result, info.has_result()) {
            (Some(result), true) => self.id(result)?,
            (Some(result), false) => return self.fail(result, format!("{} has no result", info.name())),
            (None, true) => {
                return self.fail(token, format!("{0} needs a result id, as in `%name = {0}`", info.name()));
            }
            (None, false) => {}
        }
        let operands = self.words.len();
        self.operands(info.operands())?;
        if self.raw {
            self.raw_operands()?;
        }
        let Ok(count) = u16::try_from(self.words.len() - self.start) else {
            return self.fail(token, "an instruction can have at most 65535 words");
        };
        self.words[self.start] = u32::from(count) << 16 | info.number();
        let Some(result) = result else { return Ok(()) };
        let ty = if info.has_type() { self.words[self.start + 1] } else { 0 };
        match self.definitions.define(info.op(), ty, self.words[operands - 1], &self.words[operands..]) {
            Ok(before) if before != Definition::None && info.name().starts_with("OpType") => {
                self.fail(result, "this id is already defined")
            }
            Ok(_) => Ok(()),
            Err(fault) => self.fail(token, fault.to_string()),
        }
    }

    fn opcode(&self, token: Token) -> Outcome<&'static InstInfo> {
        let Some(info) = Op::from_name(token.text).and_then(Op::info) else {
            return match token.text {
                b"OpUnknown" => self.fail(token, "OpUnknown takes its result id as an operand"),
                [b'O', b'p', ..] => self.fail(token, "unknown opcode"),
                _ => self.fail(token, "expected an opcode or a result id"),
            };
        };
        let env = self.options.target_env;
        if info.min_version() > Some(env.spirv_version())
            && info.capabilities().is_empty()
            && info.extensions().len() == 0
        {
            return self.fail(token, format!("{} is newer than the target environment {env}", info.name()));
        }
        Ok(info)
    }

    /// `OpUnknown(opcode, word count)` and that many words less one.
    fn unknown_instruction(&mut self) -> Outcome {
        let [open, opcode, comma, count, close] = std::array::from_fn(|_| self.lexer.take());
        let half = |token: Token| parse_word(token.text).filter(|&value| value <= 0xffff);
        let (b"(", Some(opcode), b",", Some(len @ 1..), b")") =
            (open.text, half(opcode), comma.text, half(count), close.text)
        else {
            return self.fail(open, "expected `(opcode, word count)`");
        };
        self.words.push(len << 16 | opcode);
        while self.words.len() - self.start < len as usize && self.lexer.at_operand() {
            let token = self.lexer.take();
            self.raw_operand(token)?;
        }
        match self.words.len() - self.start {
            found if found == len as usize => Ok(()),
            found => self.fail(count, format!("the instruction has {found} words")),
        }
    }

    fn operands(&mut self, operands: &[OperandInfo]) -> Outcome {
        for &OperandInfo { kind, quantifier, .. } in operands {
            while !self.raw && (quantifier == Quantifier::One || self.lexer.at_operand()) {
                self.operand(kind)?;
                if kind == OperandKind::LiteralExtInstInteger {
                    // The set's grammar has replaced the core grammar's trailing ids.
                    return Ok(());
                }
                if quantifier != Quantifier::Many {
                    break;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn operand(&mut self, kind: OperandKind) -> Outcome {
        if kind.is_id() && self.lexer.at_operand() && self.lexer.current.text[0] == b'%' {
            let token = self.lexer.take();
            return self.id(token);
        }
        self.other_operand(kind)
    }

    fn other_operand(&mut self, kind: OperandKind) -> Outcome {
        if !self.lexer.at_operand() {
            let end = Token { text: b"", offset: self.lexer.taken_to };
            return self.fail(end, format!("the instruction ends before its {} operand", kind.name()));
        }
        if let Some([first, second]) = kind.pair() {
            return self.pair(first, second);
        }
        let token = self.lexer.take();
        if token.text[0] == b'!' {
            self.raw = true;
            self.raw_operand(token)
        } else if kind.is_id() {
            self.id(token)
        } else {
            self.literal(kind, token)
        }
    }

    fn pair(&mut self, first: OperandKind, second: OperandKind) -> Outcome {
        self.operand(first)?;
        if self.raw { Ok(()) } else { self.operand(second) }
    }

    fn literal(&mut self, kind: OperandKind, token: Token<'a>) -> Outcome {
        match (kind, kind.category()) {
            (_, Category::ValueEnum | Category::BitEnum) => self.enumerants(kind, token),
            (OperandKind::LiteralString, _) => self.string(token),
            (OperandKind::LiteralFloat, _) => self.number(NumberType::F32, token),
            (OperandKind::LiteralContextDependentNumber, _) => {
                // A constant has had its type and result by now, and a switch its selector and default.
                let id = self.words[self.start + 1];
                let is_switch = Op(self.words[self.start] as u16) == Op::Switch;
                match if is_switch { self.definitions.selector(id) } else { self.definitions.number(id) } {
                    Some(number) => self.number(number, token),
                    None => {
                        self.fail(token, "a literal needs an integer or float type, or selector, defined before it")
                    }
                }
            }
            (OperandKind::LiteralExtInstInteger, _) => self.extended(token),
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let op = Op::from_name([b"Op", token.text].concat()).filter(|op| op.is_spec_constant_operation());
                let Some(info) = op.and_then(Op::info) else {
                    return self.fail(token, "expected an operation of OpSpecConstantOp, such as IAdd");
                };
                self.words.push(info.number());
                self.operands(info.operands())
            }
            _ => self.number(NumberType::Unsigned(32), token),
        }
    }

    fn enumerants(&mut self, kind: OperandKind, token: Token) -> Outcome {
        let mut word = 0;
        if kind.category() == Category::ValueEnum
            && let Some(enumerant) = kind.enumerant_named(token.text)
        {
            self.words.push(enumerant.value());
            return self.operands(enumerant.parameters());
        }
        let parts = if kind.category() == Category::BitEnum { usize::MAX } else { 1 };
        for name in token.text.splitn(parts, |&byte| byte == b'|') {
            let Some(enumerant) = kind.enumerant_named(name) else {
                return self.fail(token, format!("expected a {}", kind.name()));
            };
            word |= enumerant.value();
        }
        self.words.push(word);
        let mut enumerants = kind.split(word).filter_map(|value| kind.enumerant(value));
        enumerants.try_for_each(|enumerant| self.operands(enumerant.parameters()))
    }

    fn extended(&mut self, token: Token) -> Outcome {
        let Some(set) = self.definitions.import(self.words[self.words.len() - 1]) else {
            return self.fail(token, "the id before this is not an OpExtInstImport defined earlier");
        };
        if let Some(info) = set.instruction_named(token.text) {
            self.words.push(info.number());
            self.operands(info.operands())?;
        } else if let Some(number) = parse_word(token.text).filter(|_| set.is_non_semantic()) {
            self.words.push(number);
        } else {
            return self.fail(token, "the extended set has no such instruction");
        }
        while set.is_non_semantic() && !self.raw && self.lexer.at_operand() {
            self.operand(OperandKind::IdRef)?;
        }
        Ok(())
    }

    fn number(&mut self, number: NumberType, token: Token) -> Outcome {
        let bits = number.parse(token.text).or_else(|message| self.fail(token, message))?;
        self.words.extend(&[bits as u32, (bits >> 32) as u32][..number.words()]);
        Ok(())
    }

    fn string(&mut self, token: Token) -> Outcome {
        let [b'"', rest @ ..] = token.text else { return self.fail(token, "expected a string in double quotes") };
        let mut bytes = Vec::with_capacity(rest.len() + 4);
        let plain_length = rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).unwrap_or(0);
        bytes.extend_from_slice(&rest[..plain_length]);
        let mut rest = rest[plain_length..].iter();
        loop {
            match rest.next() {
                Some(b'"') if rest.len() == 0 => break,
                Some(b'"') => return self.fail(token, "expected white space after the string"),
                Some(b'\\') => bytes.extend(rest.next()),
                Some(&byte) => bytes.push(byte),
                None => return self.fail(token, "this string is never closed"),
            }
        }
        if bytes.contains(&0) {
            return self.fail(token, "a string cannot hold a zero byte");
        }
        bytes.extend([0; 4]);
        self.words.extend(bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)));
        Ok(())
    }

    #[inline(always)]
    fn id(&mut self, token: Token<'a>) -> Outcome {
        let known = match token.text {
            [b'%', digits @ ..] if matches!(digits, [b'1'..=b'9', ..]) && digits.len() < 10 => {
                let push =
                    |number: u32, digit: &u8| digit.is_ascii_digit().then(|| 10 * number + u32::from(digit - b'0'));
                digits.iter().try_fold(0, push).map_or(0, |number| self.numbered.get(number))
            }
            [b'%', name @ ..] => self.named.get(name).copied().unwrap_or(0),
            _ => 0,
        };
        if known == 0 {
            return self.new_id(token);
        }
        self.words.push(known);
        Ok(())
    }

    /// An id that appears for the first time, or that has an unusual name.
    fn new_id(&mut self, token: Token<'a>) -> Outcome {
        let [b'%', name @ ..] = token.text else { return self.fail(token, "expected an id, such as %name") };
        let number = if name.first().is_some_and(u8::is_ascii_digit) { parse_word(name) } else { None };
        let slot = match number {
            Some(id) if self.options.preserve_numeric_ids => {
                let Some(bound) = id.checked_add(1) else {
                    return self.fail(token, "this id leaves no room for a bound");
                };
                self.bound = self.bound.max(bound);
                self.words.push(id);
                return Ok(());
            }
            Some(number) if name[0] != b'0' => self.numbered.get_mut(number),
            _ => self.named.entry(name).or_default(),
        };
        if *slot == 0 {
            let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'_') | (byte >= 0x80);
            if !name.iter().fold(!name.is_empty(), |is_valid, &byte| is_valid & is_name_byte(byte)) {
                return self.fail(token, "an id's name has only letters, digits and `_`");
            }
            while !self.reserved.is_empty() && self.reserved.contains(&self.next_id) {
                self.next_id += 1;
            }
            *slot = self.next_id;
            self.next_id += 1;
        }
        self.words.push(*slot);
        Ok(())
    }

    fn raw_operands(&mut self) -> Outcome {
        while self.lexer.at_operand() {
            let token = self.lexer.take();
            self.raw_operand(token)?;
        }
        Ok(())
    }

    /// An operand that means what it looks like: a raw word, an id, a string or a 32-bit number.
    fn raw_operand(&mut self, token: Token<'a>) -> Outcome {
        match token.text {
            [b'!', digits @ ..] => self.number(NumberType::Unsigned(32), Token { text: digits, ..token }),
            [b'%', ..] => self.id(token),
            [b'"', ..] => self.string(token),
            text if text.contains(&b'.') => self.number(NumberType::F32, token),
            [b'-', ..] => self.number(NumberType::Signed(32), token),
            [b'0'..=b'9' | b'+', ..] => self.number(NumberType::Unsigned(32), token),
            _ => self.fail(token, "only ids, numbers and strings may follow a raw word"),
        }
    }
}
