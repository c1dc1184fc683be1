//! Friendly names for ids, as `spirv-dis` gives them: from `OpName`, from built-ins, and from types and constants.
//!
//! Names are unique and are valid in assembly. An id keeps the first name that it gets. One pass, linear in the module,
//! since a type's name stops growing at `LONGEST_PART` however deeply types nest.

use crate::id_map::IdMap;
use crate::number::print_integer;
use crate::parse::{Definitions, Instruction, Parser, append_string};
use crate::{HEADER_WORDS, NumberType};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use spirula_grammar::{BuiltIn, Decoration, FPEncoding, Op, OperandKind, decode_string};
use std::borrow::Cow;
use std::hash::BuildHasher;

/// Within the name of a type, a longer name than this is replaced by its id.
const LONGEST_PART: usize = 4096;
/// Any word may be a use of the longest name. A name that could take the text past this many bytes is not used,
/// unless it is as short as [`ALWAYS_SHORT`].
const MOST_TEXT: usize = 1 << 28;
const ALWAYS_SHORT: usize = 128;

#[derive(Clone, Copy, Default, PartialEq)]
struct Name {
    start: u32,
    len: u32,
}

impl Name {
    /// The mark of an id that is defined and goes by its number.
    const NUMBER: Self = Self { start: u32::MAX, len: 0 };

    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }
}

/// The name of every id of a module.
pub struct FriendlyNames {
    text: Vec<u8>,
    by_id: IdMap<Name>,
}

impl FriendlyNames {
    /// Names the ids of a module that is in native byte order. Instructions that cannot be read name nothing.
    pub fn new(words: &[u32]) -> Self {
        // Code gives no names, and its ids matter only to a name that is a number.
        let mut has_later_names = None;
        let is_done = |namer: &Namer, next: &Instruction| {
            next.op == Op::Function
                && !namer.any_numeric
                && !*has_later_names.get_or_insert_with(|| has_naming_instruction(&words[next.offset..]))
        };
        Self::collect_until(words, is_done).0
    }

    pub(crate) fn with_definitions(words: &[u32]) -> (Self, Definitions) {
        Self::collect_until(words, |_, _| false)
    }

    fn collect_until(words: &[u32], mut is_done: impl FnMut(&Namer, &Instruction) -> bool) -> (Self, Definitions) {
        let names = Self { text: Vec::with_capacity(words.len().min(1 << 12)), by_id: IdMap::new(words.len()) };
        let mut namer = Namer {
            names,
            taken: HashTable::with_capacity(words.len().min(1 << 12) / 8),
            any_numeric: false,
            draft: Vec::with_capacity(ALWAYS_SHORT),
            longest: (MOST_TEXT / words.len().max(1)).max(ALWAYS_SHORT),
        };
        let mut parser = Parser::at(words, HEADER_WORDS);
        for instruction in parser.by_ref().flatten() {
            if is_done(&namer, &instruction) {
                break;
            }
            namer.instruction(&instruction);
        }
        (namer.names, parser.definitions)
    }

    /// Names that are just the ids' numbers.
    pub fn numeric() -> Self {
        Self { text: Vec::new(), by_id: IdMap::new(0) }
    }

    /// The name of `id`, without the `%`.
    pub fn name(&self, id: u32) -> String {
        let mut name = Vec::new();
        self.print(id, &mut name);
        String::from_utf8_lossy(&name).into_owned()
    }

    /// The length of the name of `id`.
    #[inline]
    pub(crate) fn len(&self, id: u32) -> usize {
        match self.by_id.get(id).len {
            0 => 1 + id.max(1).ilog10() as usize,
            len => len as usize,
        }
    }

    #[inline(always)]
    pub(crate) fn print(&self, id: u32, out: &mut Vec<u8>) {
        match self.by_id.get(id) {
            // Up to five digits go into one register, which saves a copy of varying length.
            Name { len: 0, .. } if id < 100_000 => {
                let digits =
                    [10_000, 1000, 100, 10, 1].iter().rfold(0, |text, unit| text << 8 | u64::from(id / unit % 10));
                let zeros = (digits | 1 << 32).trailing_zeros() / 8;
                let end = out.len() + 5 - zeros as usize;
                out.extend_from_slice(&((digits | 0x30_3030_3030) >> (8 * zeros)).to_le_bytes());
                out.truncate(end);
            }
            Name { len: 0, .. } => print_integer(id, out),
            name => out.extend_from_slice(name.of(&self.text)),
        }
    }
}

/// Whether any of the instructions in `words` may give a name.
fn has_naming_instruction(mut words: &[u32]) -> bool {
    while let Some(&first) = words.first() {
        let op = Op(first as u16);
        if matches!(op, Op::Name | Op::Decorate)
            || (Op::TypeVoid..=Op::Constant).contains(&op)
            || op >= Op::TypePipeStorage && op.name().is_some_and(|name| name.starts_with("OpType"))
        {
            return true;
        }
        words = words.get((first as usize >> 16).max(1)..).unwrap_or_default();
    }
    false
}

struct Namer {
    names: FriendlyNames,
    /// Each name in use, with the next suffix to try for it. Ids that go by their number are left out.
    taken: HashTable<(Name, u32)>,
    /// Whether a name in `taken` could be some id's number.
    any_numeric: bool,
    draft: Vec<u8>,
    longest: usize,
}

impl Namer {
    #[inline]
    fn instruction(&mut self, instruction: &Instruction) {
        let id = match (instruction.op, instruction.operands) {
            (Op::Name | Op::Decorate, &[target, ..]) => target,
            _ => instruction.result,
        };
        if id == 0 || self.names.by_id.get(id) != Name::default() {
            return;
        }
        self.draft.clear();
        self.describe(instruction);
        if self.draft.len() > self.longest {
            self.draft.clear();
        }
        if self.draft.is_empty() && instruction.result != 0 {
            if self.any_numeric {
                print_integer(id, &mut self.draft);
            } else {
                *self.names.by_id.get_mut(id) = Name::NUMBER;
            }
        }
        if !self.draft.is_empty() {
            self.save(id);
        }
    }

    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.draft.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, number: u32) -> &mut Self {
        print_integer(number, &mut self.draft);
        self
    }

    fn enumerant(&mut self, kind: OperandKind, value: u32) -> &mut Self {
        match kind.enumerant(value) {
            Some(enumerant) => self.text(enumerant.name()),
            None => self.number(value),
        }
    }

    fn id(&mut self, id: u32) -> &mut Self {
        if self.names.by_id.get(id).len as usize > LONGEST_PART {
            return self.number(id);
        }
        self.names.print(id, &mut self.draft);
        self
    }

    /// Writes the name that an instruction suggests into the draft.
    #[inline]
    fn describe(&mut self, instruction: &Instruction) -> &mut Self {
        match (instruction.op, instruction.operands) {
            (Op::Name, [_, name @ ..]) => {
                append_string(name, &mut self.draft);
                if self.draft.is_empty() { self.text("_") } else { self }
            }
            (Op::Decorate, &[_, decoration, value]) if Decoration(decoration) == Decoration::BuiltIn => {
                self.text(&built_in_name(BuiltIn(value)))
            }
            (Op::TypeVoid, _) => self.text("void"),
            (Op::TypeBool, _) => self.text("bool"),
            (op @ (Op::TypeInt | Op::TypeFloat), operands) => match NumberType::declared_by(op, operands) {
                Some(number) => self.text(&number_name(number)),
                None => self,
            },
            (Op::TypeVector, &[component, count]) => self.text("v").number(count).id(component),
            (Op::TypeMatrix, &[column, count]) => self.text("mat").number(count).id(column),
            (Op::TypeArray, &[element, length]) => self.text("_arr_").id(element).text("_").id(length),
            (Op::TypeRuntimeArray, &[element]) => self.text("_runtimearr_").id(element),
            (Op::TypeNodePayloadArrayAMDX, &[element]) => self.text("_payloadarr_").id(element),
            (Op::TypePointer, &[class, pointee]) => {
                self.text("_ptr_").enumerant(OperandKind::StorageClass, class).text("_").id(pointee)
            }
            (Op::TypeUntypedPointerKHR, &[class]) => self.text("_ptr_").enumerant(OperandKind::StorageClass, class),
            (Op::TypeStruct, _) => self.text("_struct_").number(instruction.result),
            (Op::TypeOpaque, name) => self.text("Opaque_").text(&decode_string(name).0),
            (Op::TypePipe, &[access]) => self.text("Pipe").enumerant(OperandKind::AccessQualifier, access),
            (Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId | Op::TypeQueue, _)
            | (Op::TypePipeStorage | Op::TypeNamedBarrier, _) => self.text(&instruction.info.name()["OpType".len()..]),
            (Op::ConstantTrue, _) => self.text("true"),
            (Op::ConstantFalse, _) => self.text("false"),
            (Op::Constant, literal) => {
                let start = self.id(instruction.ty).text("_").draft.len();
                if let Some(number) = instruction.number {
                    number.print(literal, &mut self.draft);
                }
                self.draft[start..].iter_mut().filter(|byte| **byte == b'-').for_each(|byte| *byte = b'n');
                self
            }
            _ => self,
        }
    }

    /// The entry of `taken` for the draft.
    fn find(&mut self) -> Option<&mut (Name, u32)> {
        self.taken.find_mut(FxBuildHasher.hash_one(&self.draft[..]), |entry| entry.0.of(&self.names.text) == self.draft)
    }

    /// Enters the draft in `taken`.
    fn take(&mut self) -> Name {
        let text = &mut self.names.text;
        let name = Name { start: text.len() as u32, len: self.draft.len() as u32 };
        text.extend_from_slice(&self.draft);
        let hash = |entry: &(Name, u32)| FxBuildHasher.hash_one(entry.0.of(text));
        self.taken.insert_unique(hash(&(name, 0)), (name, 0), hash);
        name
    }

    /// Gives `id` the draft as its name, made valid and unique.
    fn save(&mut self, id: u32) {
        if u32::try_from(self.names.text.len() + self.draft.len() + 16).is_err() {
            return;
        }
        self.draft.iter_mut().for_each(|byte| *byte = if byte.is_ascii_alphanumeric() { *byte } else { b'_' });
        if matches!(self.draft[0], b'1'..=b'9')
            && let Ok(number) = std::str::from_utf8(&self.draft).unwrap_or("").parse::<u32>()
        {
            self.any_numeric = true;
            if self.names.by_id.get(number) == Name::NUMBER && self.find().is_none() {
                self.take();
            }
        }
        let base = self.draft.len();
        while let Some(entry) = self.find() {
            let suffix = entry.1;
            entry.1 += 1;
            self.draft.push(b'_');
            print_integer(suffix, &mut self.draft);
            if self.find().is_none() {
                break;
            }
            self.draft.truncate(base);
        }
        *self.names.by_id.get_mut(id) = self.take();
    }
}

fn number_name(number: NumberType) -> Cow<'static, str> {
    let unsigned = |bits| match bits {
        8 => Some("uchar"),
        16 => Some("ushort"),
        32 => Some("uint"),
        64 => Some("ulong"),
        _ => None,
    };
    match number {
        NumberType::Signed(bits) => unsigned(bits).map_or_else(|| format!("i{bits}").into(), |name| name[1..].into()),
        NumberType::Unsigned(bits) => unsigned(bits).map_or_else(|| format!("u{bits}").into(), Cow::from),
        NumberType::Float(_, Some(FPEncoding::BFloat16KHR)) => "bfloat16".into(),
        NumberType::Float(_, Some(FPEncoding::Float8E4M3EXT)) => "fp8e4m3".into(),
        NumberType::Float(_, Some(FPEncoding::Float8E5M2EXT)) => "fp8e5m2".into(),
        NumberType::Float(_, Some(FPEncoding::Float6E2M3EXT)) => "fp6e2m3".into(),
        NumberType::Float(_, Some(FPEncoding::Float6E3M2EXT)) => "fp6e3m2".into(),
        NumberType::Float(_, Some(FPEncoding::Float4E2M1EXT)) => "fp4e2m1".into(),
        NumberType::Float(_, Some(FPEncoding::Float8UnsignedE8M0EXT)) => "fp8e8m0".into(),
        NumberType::Float(_, Some(FPEncoding::MXInt8EXT)) => "mxint8".into(),
        NumberType::Float(16, _) => "half".into(),
        NumberType::Float(32, _) => "float".into(),
        NumberType::Float(64, _) => "double".into(),
        NumberType::Float(bits, _) => format!("fp{bits}").into(),
    }
}

/// The name of a built-in variable in GLSL or OpenCL; empty for those that `spirv-dis` leaves unnamed.
fn built_in_name(built_in: BuiltIn) -> String {
    let Some(name) = built_in.name() else { return String::new() };
    let within = |first: BuiltIn, last: BuiltIn| (first..=last).contains(&built_in);
    if built_in <= BuiltIn::LocalInvocationIndex
        || matches!(built_in, BuiltIn::VertexIndex | BuiltIn::InstanceIndex | BuiltIn::BaseInstance)
    {
        format!("gl_{}", name.replace("Id", "ID").replace("Workgroup", "WorkGroup"))
    } else if within(BuiltIn::WorkDim, BuiltIn::SubgroupLocalInvocationId) {
        name.to_owned()
    } else if within(BuiltIn::SubgroupEqMask, BuiltIn::SubgroupLtMask) {
        format!("{name}KHR")
    } else {
        String::new()
    }
}
