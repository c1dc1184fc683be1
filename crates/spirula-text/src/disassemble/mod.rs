//! Lays out a module as text: the header, indentation, comments and the order of blocks.
//!
//! The text is that of `spirv-dis` under the same options. One pass names the ids and one prints; nesting and
//! reordering hold one function at a time.

mod blocks;
mod generators;
mod line;

use crate::id_map::IdMap;
use crate::number::print_integer;
use crate::parse::{Definitions, Instruction, ParseError, ParseFault, Parser, native_order};
use crate::{FriendlyNames, HEADER_WORDS};
use line::{Color, Line};
use spirula_grammar::{Class, DecodeError, Op};
use std::io::Write;

/// The column at which opcodes start.
const OPCODE_COLUMN: usize = 15;
/// The least column at which a comment starts.
const COMMENT_COLUMN: usize = 50;
/// Comments follow a longer line's column no further than this.
const WIDEST_SHARED_COLUMN: usize = 256;

/// How to disassemble. The defaults are those of `spirv-dis`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisassembleOptions {
    /// Start with the header's fields as comments.
    pub header: bool,
    /// Line the opcodes up in one column.
    pub indent: bool,
    /// Give ids names in place of their numbers.
    pub friendly_names: bool,
    /// Indent blocks by their nesting in structured control flow.
    pub nested_indent: bool,
    /// Print blocks in structured order.
    pub reorder_blocks: bool,
    /// Show each instruction's offset in bytes.
    pub offsets: bool,
    /// Add headings, and show decorations beside their targets.
    pub comment: bool,
    /// Colour the text with ANSI escapes.
    pub color: bool,
    /// Print an instruction that the grammar does not know as `OpUnknown`, rather than fail.
    pub unknown_opcodes: bool,
    /// Show control characters in strings as `\u{..}`. That is safe on a terminal, but does not assemble back.
    pub escape_controls: bool,
}

impl Default for DisassembleOptions {
    fn default() -> Self {
        Self {
            header: true,
            indent: true,
            friendly_names: true,
            nested_indent: false,
            reorder_blocks: false,
            offsets: false,
            comment: false,
            color: false,
            unknown_opcodes: false,
            escape_controls: false,
        }
    }
}

/// The text of a module of either byte order. Bytes of its strings that are not UTF-8 become U+FFFD.
pub fn disassemble(words: &[u32], options: &DisassembleOptions) -> Result<String, ParseError> {
    disassemble_bytes(words, options).map(lossy)
}

/// Like [`disassemble`], but every byte of the module's strings is kept.
pub fn disassemble_bytes(words: &[u32], options: &DisassembleOptions) -> Result<Vec<u8>, ParseError> {
    let words = &*native_order(words);
    let parser = Parser::new(words)?;
    let names = if options.friendly_names { FriendlyNames::new(words) } else { FriendlyNames::numeric() };
    let mut page = Page {
        line: Line { names: &names, color: options.color, escape_controls: options.escape_controls },
        options,
        words,
        out: Vec::with_capacity(words.len() * 14),
        headings: [false; 3],
        decorations: IdMap::new(words.len()),
        comments: vec![Vec::new()],
        comment_column: 0,
    };
    if options.header {
        page.header();
    }
    let by_block = options.nested_indent || options.reorder_blocks;
    let mut body = Vec::new();
    for item in parser {
        let op = item.as_ref().map(|instruction| instruction.op);
        if by_block && op != Ok(Op::FunctionEnd) && (op == Ok(Op::Label) || !body.is_empty()) {
            body.push(item);
            continue;
        }
        if !body.is_empty() {
            page.body(&std::mem::take(&mut body))?;
        }
        page.item(&item, 0)?;
    }
    page.body(&body)?;
    Ok(page.out)
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Prints single instructions of a module with friendly names, for messages. Control characters are escaped.
pub struct Printer {
    names: FriendlyNames,
    definitions: Definitions,
}

impl Printer {
    /// Reads the names and types of a module that is in native byte order. The module may be broken.
    pub fn new(module: &[u32]) -> Self {
        let (names, definitions) = FriendlyNames::with_definitions(module);
        Self { names, definitions }
    }

    /// As [`Self::new`], but ids are printed as numbers.
    pub fn with_numeric_ids(module: &[u32]) -> Self {
        Self { names: FriendlyNames::numeric(), ..Self::new(module) }
    }

    /// The names of the module's ids.
    pub fn names(&self) -> &FriendlyNames {
        &self.names
    }

    /// The text of the instruction that `words` start with, without indentation or newline.
    /// One that cannot be decoded is shown as `OpUnknown`.
    pub fn instruction(&self, words: &[u32]) -> String {
        let Some(first) = words.first() else { return String::new() };
        let words = &words[..((first >> 16) as usize).clamp(1, words.len())];
        let line = Line { names: &self.names, color: false, escape_controls: true };
        let mut out = Vec::new();
        let instruction = Instruction::split(words, 0, &self.definitions);
        if !instruction.is_ok_and(|instruction| line.instruction(&instruction, 0, 0, &mut out).is_ok()) {
            out.clear();
            line::unknown(words, &mut out);
        }
        lossy(out)
    }
}

type Item<'a> = Result<Instruction<'a>, ParseError>;

struct Page<'a> {
    line: Line<'a>,
    options: &'a DisassembleOptions,
    words: &'a [u32],
    out: Vec<u8>,
    /// Which of the module's headings have been written.
    headings: [bool; 3],
    /// For each decorated id, the index in `comments` of its decorations' text.
    decorations: IdMap<u32>,
    comments: Vec<Vec<u8>>,
    /// The column of the previous line's comment, or zero.
    comment_column: usize,
}

impl Page<'_> {
    fn header(&mut self) {
        let &[_, version, generator, bound, schema] = &self.words[..HEADER_WORDS] else { unreachable!() };
        let [_, minor, major, _] = version.to_le_bytes();
        let (tool, revision) = (generators::name(generator >> 16), generator & 0xffff);
        let _ = writeln!(
            self.out,
            "; SPIR-V\n; Version: {major}.{minor}\n; Generator: {tool}; {revision}\n; Bound: {bound}\n; Schema: {schema}"
        );
    }

    fn margin(&self) -> usize {
        if self.options.indent { OPCODE_COLUMN } else { 0 }
    }

    /// Prints a function from its first label.
    fn body(&mut self, body: &[Item]) -> Result<(), ParseError> {
        for block in blocks::arrange(body, self.options.reorder_blocks) {
            for (index, item) in body[block.items].iter().enumerate() {
                let depth = block.depth + usize::from(index > 0);
                self.item(item, if self.options.nested_indent { 2 * depth } else { 0 })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn item(&mut self, item: &Item, nesting: usize) -> Result<(), ParseError> {
        let start = self.out.len();
        let Err(error) = item.as_ref().map_err(Clone::clone).and_then(|item| self.instruction(item, nesting)) else {
            return Ok(());
        };
        use DecodeError::{UnknownEnumerant, UnknownExtInst, UnknownOpcode};
        let unknown =
            matches!(error.fault, ParseFault::Decode(UnknownOpcode(_) | UnknownEnumerant(..) | UnknownExtInst(..)));
        if !(unknown && self.options.unknown_opcodes) {
            return Err(error);
        }
        self.out.truncate(start);
        line::pad(self.margin(), &mut self.out);
        let words = &self.words[error.offset..];
        line::unknown(&words[..(words[0] >> 16) as usize], &mut self.out);
        self.out.extend_from_slice(b"  ; note: ID bound may be incorrect after reassembly\n");
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, instruction: &Instruction, nesting: usize) -> Result<(), ParseError> {
        if self.options.comment {
            self.heading(instruction);
        }
        if self.options.nested_indent && instruction.op == Op::Label {
            self.out.push(b'\n');
        }
        let start = self.out.len();
        self.line.instruction(instruction, self.margin(), nesting, &mut self.out)?;
        if self.options.comment || self.options.offsets {
            self.comment(instruction, start)?;
        }
        self.out.push(b'\n');
        Ok(())
    }

    fn heading(&mut self, instruction: &Instruction) {
        let title = if instruction.op == Op::Function {
            if self.options.nested_indent {
                self.out.push(b'\n');
            }
            format!("Function {}", self.line.names.name(instruction.result))
        } else {
            let (index, title) = match instruction.info.class() {
                Class::Debug => (0, "Debug Information"),
                Class::Annotation => (1, "Annotations"),
                _ if instruction.result != 0 && instruction.info.name().starts_with("OpType") => {
                    (2, "Types, variables and constants")
                }
                _ => return,
            };
            if std::mem::replace(&mut self.headings[index], true) {
                return;
            }
            title.to_owned()
        };
        let _ = writeln!(self.out, "\n{:1$}; {title}", "", self.margin());
    }

    /// Appends the comment of the line that began at `start`.
    fn comment(&mut self, instruction: &Instruction, start: usize) -> Result<(), ParseError> {
        let mut comment = Vec::new();
        let separate = |text: &mut Vec<u8>| text.extend_from_slice(if text.is_empty() { b"" } else { b", " });
        if self.options.offsets {
            self.line.paint(Color::Grey, &mut comment);
            let _ = write!(comment, "{:#010x}", instruction.offset * 4);
            self.line.paint(Color::Reset, &mut comment);
        }
        if self.options.comment {
            match (instruction.op, instruction.operands) {
                (Op::Name, &[target, ..]) => {
                    separate(&mut comment);
                    comment.extend_from_slice(b"id %");
                    print_integer(target, &mut comment);
                }
                (Op::Decorate, &[target, ..]) => {
                    let index = self.decorations.get_mut(target);
                    if *index == 0 {
                        *index = self.comments.len() as u32;
                        self.comments.push(Vec::new());
                    }
                    let mut operands = Vec::new();
                    self.line.operands(instruction, 1, &mut operands)?;
                    separate(&mut self.comments[*index as usize]);
                    self.comments[*index as usize].extend_from_slice(&operands[1..]);
                }
                _ => {}
            }
            let decorations = &self.comments[self.decorations.get(instruction.result) as usize];
            if !decorations.is_empty() {
                separate(&mut comment);
                comment.extend_from_slice(decorations);
            }
        }
        if comment.is_empty() {
            self.comment_column = 0;
            return Ok(());
        }
        let width = line::width(&self.out[start..]);
        let column = (width + 2).max(self.comment_column).max(COMMENT_COLUMN).next_multiple_of(4);
        self.comment_column = column.min(WIDEST_SHARED_COLUMN);
        line::pad(column - width, &mut self.out);
        self.out.extend_from_slice(b"; ");
        self.out.append(&mut comment);
        Ok(())
    }
}
