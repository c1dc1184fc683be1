//! Prints one instruction, straight into the output.

use crate::number::print_integer;
use crate::parse::{Instruction, ParseError, append_string};
use crate::{FriendlyNames, NumberType};
use spirula_grammar::{ExtSet, Op, Operand, OperandKind};
use std::io::Write;

#[derive(Clone, Copy)]
pub(super) enum Color {
    Reset,
    Grey,
    Red,
    Green,
    Yellow,
    Blue,
}

pub(super) struct Line<'a> {
    pub names: &'a FriendlyNames,
    pub color: bool,
    pub escape_controls: bool,
}

impl Line<'_> {
    #[inline]
    pub fn paint(&self, color: Color, out: &mut Vec<u8>) {
        if self.color {
            let _ = write!(out, "\x1b[{}m", ["0", "1;30", "31", "32", "33", "34"][color as usize]);
        }
    }

    /// Prints the instruction with its opcode at column `margin`, and then `nesting` further.
    #[inline]
    pub fn instruction(
        &self,
        instruction: &Instruction,
        margin: usize,
        nesting: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), ParseError> {
        if instruction.result == 0 {
            pad(margin, out);
        } else {
            self.paint(Color::Blue, out);
            if margin > 0 {
                pad(margin.saturating_sub(self.names.len(instruction.result) + "% = ".len()), out);
            }
            out.push(b'%');
            self.names.print(instruction.result, out);
            self.paint(Color::Reset, out);
            out.extend_from_slice(b" = ");
        }
        pad(nesting, out);
        out.extend_from_slice(instruction.info.name().as_bytes());
        if instruction.ty != 0 {
            self.id(instruction.ty, out);
        }
        self.operands(instruction, 0, out)
    }

    /// Prints the operands from word `from` on, each after a space.
    #[inline]
    pub fn operands(&self, instruction: &Instruction, from: usize, out: &mut Vec<u8>) -> Result<(), ParseError> {
        let Instruction { info, operands, .. } = *instruction;
        // Most instructions have only ids, which need no decoding.
        let has_only_ids = match (instruction.op, operands) {
            (Op::Load, [_]) | (Op::Store, [_, _]) | (Op::BranchConditional, [_, _, _]) => true,
            _ => {
                info.is_plain()
                    && (info.min_words()..=info.max_words()).contains(&operands.len())
                    && info.literal_mask() == Some(0)
            }
        };
        if has_only_ids && from == 0 && operands.iter().all(|&id| id != 0) {
            operands.iter().for_each(|&id| self.id(id, out));
            return Ok(());
        }
        instruction.decode(|operand| match operand {
            _ if operand.start < from => {}
            _ if operand.kind.is_id() => self.id(instruction.operands[operand.start], out),
            _ => self.literal(instruction, operand, out),
        })
    }

    #[inline(always)]
    fn id(&self, id: u32, out: &mut Vec<u8>) {
        out.push(b' ');
        self.paint(Color::Yellow, out);
        out.push(b'%');
        self.names.print(id, out);
        self.paint(Color::Reset, out);
    }

    fn literal(&self, instruction: &Instruction, operand: Operand, out: &mut Vec<u8>) {
        let words = &instruction.operands[operand.start..][..operand.len];
        let number = |number: NumberType, out: &mut Vec<u8>| {
            self.paint(Color::Red, out);
            number.print(words, out);
            self.paint(Color::Reset, out);
        };
        out.push(b' ');
        match operand.kind {
            OperandKind::LiteralInteger => number(NumberType::Unsigned(32), out),
            OperandKind::LiteralFloat => number(NumberType::F32, out),
            OperandKind::LiteralContextDependentNumber => {
                number(instruction.number.unwrap_or(NumberType::Unsigned(32)), out)
            }
            OperandKind::LiteralString => self.string(words, out),
            OperandKind::LiteralExtInstInteger => {
                self.paint(Color::Red, out);
                // `spirv-as` takes that set's instruction only by number.
                match instruction
                    .ext_set
                    .filter(|&set| set != ExtSet::DebugBreak)
                    .and_then(|set| set.instruction(words[0]))
                {
                    Some(info) => out.extend_from_slice(info.name().as_bytes()),
                    None => print_integer(words[0], out),
                }
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                self.paint(Color::Red, out);
                out.extend_from_slice(Op(words[0] as u16).name().map_or("", |name| &name["Op".len()..]).as_bytes());
            }
            kind => {
                for (index, value) in kind.split(words[0]).enumerate() {
                    out.extend_from_slice(if index == 0 { b"" } else { b"|" });
                    match kind.enumerant(value) {
                        Some(enumerant) => out.extend_from_slice(enumerant.name().as_bytes()),
                        // Only a mask with no name for zero gets here.
                        None => out.extend_from_slice(b"!0"),
                    }
                }
            }
        }
        self.paint(Color::Reset, out);
    }

    fn string(&self, words: &[u32], out: &mut Vec<u8>) {
        out.push(b'"');
        self.paint(Color::Green, out);
        let start = out.len();
        append_string(words, out);
        let needs_escape = |byte: &u8| matches!(byte, b'"' | b'\\');
        if let Some(index) = out[start..].iter().position(needs_escape) {
            for byte in out.split_off(start + index) {
                out.extend(needs_escape(&byte).then_some(b'\\'));
                out.push(byte);
            }
        }
        if self.escape_controls {
            let raw = out.split_off(start);
            for character in String::from_utf8_lossy(&raw).replace("\r\n", "\n").chars() {
                let _ = match character {
                    '\n' | '\t' => write!(out, "{character}"),
                    _ if character.is_control() => write!(out, "{}", character.escape_unicode()),
                    _ => write!(out, "{character}"),
                };
            }
        }
        self.paint(Color::Reset, out);
        out.push(b'"');
    }
}

/// Appends spaces. A copy of fixed length and a cut are quicker than a call to fill a few bytes.
#[inline(always)]
pub(super) fn pad(count: usize, out: &mut Vec<u8>) {
    let end = out.len() + count;
    while out.len() < end {
        out.extend_from_slice(&[b' '; 16]);
    }
    out.truncate(end);
}

/// Prints the words of one instruction in the form that needs no grammar.
pub(super) fn unknown(words: &[u32], out: &mut Vec<u8>) {
    let _ = write!(out, "OpUnknown({}, {})", words[0] & 0xffff, words[0] >> 16);
    for &word in &words[1..] {
        out.push(b' ');
        print_integer(word, out);
    }
}

/// The number of bytes in `line`, less its colour escapes.
pub(super) fn width(line: &[u8]) -> usize {
    let escape = |part: &[u8]| 1 + part.iter().position(|&byte| byte == b'm').map_or(0, |end| end + 1);
    line.len() - line.split(|&byte| byte == 0x1b).skip(1).map(escape).sum::<usize>()
}
