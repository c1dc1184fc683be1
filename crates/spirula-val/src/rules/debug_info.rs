//! The instructions of `NonSemantic.Shader.DebugInfo` and `OpenCL.DebugInfo.100`.
//!
//! Each instruction has a signature with one letter for each operand. An operand costs one look at its slot.

use crate::prelude::*;
use spirula_grammar::{ExtSet, ShaderDebug as D};
use spirula_ir::Id;

const FAMILY: RuleFamily = RuleFamily::DebugInfo;

/// The operands of an instruction; a final `*` repeats the letter before it. See [`Validator::debug_operand`].
#[rustfmt::skip]
fn signature(number: D, shader: bool) -> &'static [u8] {
    match number {
        D::DebugCompilationUnit => b"uuSu",
        D::DebugTypeBasic if shader => b"scuu",
        D::DebugTypeBasic => b"sc",
        D::DebugTypePointer => b"Tuu",
        D::DebugTypeQualifier => b"Tu",
        D::DebugTypeArray => b"Ta*",
        D::DebugTypeVector => b"bu",
        D::DebugTypeMatrix => b"vu",
        D::DebugTypeVectorIdEXT if shader => b"bk",
        D::DebugTypeCooperativeMatrixKHR if shader => b"bkkkk",
        D::DebugTypedef => b"stSuup",
        D::DebugTypeFunction => b"urT*",
        D::DebugTypeEnum => b"sTSuupcu",
        D::DebugTypeComposite => b"s.Suupszum*",
        D::DebugTypeMember if shader => b"sTSuuccu",
        D::DebugTypeMember => b"sTSuuCccu",
        D::DebugTypeInheritance if shader => b"Cccu",
        D::DebugTypeInheritance => b"CCccu",
        D::DebugTypeTemplate => b"gP*",
        D::DebugTypeTemplateParameter => b"sTzSuu",
        D::DebugGlobalVariable => b"sTSuupsG",
        D::DebugFunctionDeclaration => b"sySuupsu",
        D::DebugFunction if shader => b"sySuupsuud",
        D::DebugFunction => b"sySuupsuuFd",
        D::DebugLexicalBlock => b"Suups",
        D::DebugScope => b"pi",
        D::DebugInlinedAt => b"upi",
        D::DebugLocalVariable => b"sTSuupuu",
        D::DebugDeclare => b"lVex*",
        D::DebugValue => b"l.ex*",
        D::DebugOperation => b"u*",
        D::DebugExpression => b"o*",
        D::DebugSource => b"ss",
        D::DebugSourceContinued | D::DebugStoragePath => b"s",
        D::DebugFunctionDefinition => b"fF",
        D::DebugLine => b"Suuuu",
        D::DebugBuildIdentifier => b"su",
        D::DebugEntryPoint => b"fUss",
        _ => b"",
    }
}

impl Validator<'_> {
    /// Which debug instruction an id is, if it is one that the walk has seen.
    #[inline(always)]
    fn debug_kind(&self, id: u32) -> Option<D> {
        let slot = self.slot(id);
        (slot.class == Class::Debug).then_some(D(slot.payload & 0xff))
    }

    pub fn debug_instruction(&mut self, i: &Inst, set: ExtSet, version: u32) -> Check {
        let (number, shader) = (D(i.arg(1)), set == ExtSet::ShaderDebugInfo);
        let slot = &mut self.slots[i.id as usize];
        (slot.class, slot.payload) = (Class::Debug, number.0.min(0xff));
        if number == D::DebugLine && shader && self.is_plain_line(i) {
            return Ok(());
        }
        self.names_no_marker(i)?;
        let local = matches!(number, D::DebugScope | D::DebugNoScope | D::DebugDeclare | D::DebugValue)
            || (shader && matches!(number, D::DebugLine | D::DebugNoLine | D::DebugFunctionDefinition));
        let known = number <= D::DebugTypeCooperativeMatrixKHR || version <= 101;
        ensure!(!local || self.in_function, category = Layout, "{number} must be inside a function");
        ensure!(
            local || !known || self.functions.is_empty(),
            category = Layout,
            "{number} must come before the functions"
        );
        if number == D::DebugFunctionDefinition {
            let own = self.flow.function.is_some_and(|function| function.id.0 == i.arg(3));
            ensure!(own && self.flow.block.0 == 0, "{number} must be in the first block of the function that it names");
        }
        if set == ExtSet::DebugInfo {
            return Ok(());
        }
        ensure!(self.ty(i.ty).is_void(), "the result type of {number} must be void");
        let (letters, repeats) = match signature(number, shader) {
            [letters @ .., b'*'] => (letters, letters.last()),
            letters => (letters, None),
        };
        for (n, &id) in i.from(2).iter().enumerate() {
            let Some(&letter) = letters.get(n).or(repeats) else { break };
            // The older set has literals where the newer has constants.
            let quick = letter == b'u'
                && (!shader || (self.slot(id).class == Class::Word && self.type_of(id).scalar == scalar::UNSIGNED));
            if !quick && let Err(what) = self.debug_operand(id, letter, shader) {
                ensure!(self.slot(id).scope == 0, "{} must be {what}", self.describe_operand(i, n + 2));
            }
        }
        if number == D::DebugTypeEnum {
            let named = |&[value, name]: &[u32; 2]| {
                self.def(value).op == Op::Constant && self.slot(name).class == Class::String
            };
            ensure!(i.from(10).as_chunks().0.iter().all(named), "each enumerator is an OpConstant and an OpString");
        }
        self.source_position(i, number, shader)
    }

    /// An instruction that only starts or ends a line or a scope stands for nothing that another could describe.
    pub fn names_no_marker(&self, i: &Inst) -> Check {
        let is_marker = |&id: &Id| {
            matches!(self.module.debug_inst(id), Some(D::DebugScope | D::DebugNoScope | D::DebugLine | D::DebugNoLine))
        };
        let marker = self.in_function.then(|| self.module.ids(Id(i.id)).find(is_marker)).flatten();
        marker.map_or(Ok(()), |Id(id)| fail!("{} marks a line or a scope, and cannot be an operand", IdOperand(id)))
    }

    /// Whether a `DebugLine`, the commonest instruction of a module that has any, plainly keeps every rule.
    #[inline]
    fn is_plain_line(&self, i: &Inst) -> bool {
        let &[_, _, source, first_line, last_line, first_column, last_column] = i.args else { return false };
        let [source, a, line, b, column] =
            [source, first_line, last_line, first_column, last_column].map(|id| self.slot(id));
        let constants = [a, line, b, column].iter().all(|slot| slot.class == Class::Word && slot.ty == a.ty);
        let lines = self.sources.texts.get(((source.payload >> 8) as usize).wrapping_sub(1));
        let within = |lines: &Vec<u32>| {
            lines.is_empty()
                || lines.get((line.payload as usize).wrapping_sub(1)).is_some_and(|&length| column.payload <= length)
        };
        self.in_function
            && self.ty(i.ty).is_void()
            && source.class == Class::Debug
            && constants
            && self.type_of(first_line).is(U32)
            && a.payload != 0
            && (a.payload, b.payload) <= (line.payload, column.payload)
            && lines.is_some_and(within)
    }

    /// Checks one operand against its letter, or says what it should be.
    #[inline]
    fn debug_operand(&self, id: u32, letter: u8, shader: bool) -> Result<(), &'static str> {
        let kind = self.debug_kind(id);
        let is = |kinds: &[D]| kind.is_some_and(|kind| kinds.contains(&kind));
        let none = kind == Some(D::DebugInfoNone);
        let op = || self.def(id).op;
        let is_type = || {
            kind.is_some_and(|kind| {
                (D::DebugTypeBasic..=D::DebugTypeTemplateParameterPack).contains(&kind) || kind >= D::DebugTypeMatrix
            })
        };
        let (fits, what) = match letter {
            b'u' => (op() == Op::Constant && self.type_of(id).is(U32), "an OpConstant of 32-bit unsigned integer type"),
            b'k' => (self.is_constant(id) && self.type_of(id).is(U32), "a constant of 32-bit unsigned integer type"),
            b's' => (self.slot(id).class == Class::String, "an OpString"),
            b'c' => (op() == Op::Constant, "an OpConstant"),
            b'z' => (none || op() == Op::Constant, "an OpConstant or DebugInfoNone"),
            b'y' => (is(&[D::DebugTypeFunction]), "a DebugTypeFunction"),
            b'S' => (is(&[D::DebugSource]), "a DebugSource"),
            b'U' => (is(&[D::DebugCompilationUnit]), "a DebugCompilationUnit"),
            b'p' => (
                is(&[D::DebugFunction, D::DebugLexicalBlock, D::DebugCompilationUnit, D::DebugTypeComposite]),
                "a lexical scope",
            ),
            b'i' => (is(&[D::DebugInlinedAt]), "a DebugInlinedAt"),
            b'l' => (is(&[D::DebugLocalVariable]), "a DebugLocalVariable"),
            b'e' => (is(&[D::DebugExpression]), "a DebugExpression"),
            b'o' => (is(&[D::DebugOperation]), "a DebugOperation"),
            b'V' => (
                matches!(op(), Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter) || self.unlegalized(),
                "a variable or a parameter",
            ),
            b'x' => (self.type_of(id).is(INT) || is(&[D::DebugLocalVariable, D::DebugGlobalVariable]), "an integer"),
            b't' => (is_type(), "a debug type"),
            b'T' => (is_type() || none, "a debug type or DebugInfoNone"),
            b'r' => (is_type() || none || op() == Op::TypeVoid, "a debug type or void"),
            b'b' => (is(&[D::DebugTypeBasic]), "a DebugTypeBasic"),
            b'v' => (is(&[D::DebugTypeVector]), "a DebugTypeVector"),
            b'C' => (is(&[D::DebugTypeComposite]), "a DebugTypeComposite"),
            b'a' => {
                (self.is_array_length(id, shader), "an integer constant or a debug variable of unsigned integer type")
            }
            b'm' => (
                is(&[D::DebugTypeMember, D::DebugFunction, D::DebugFunctionDeclaration, D::DebugTypeInheritance]),
                "a member, a function or an inheritance",
            ),
            b'g' => (is(&[D::DebugTypeComposite, D::DebugFunction]), "a DebugTypeComposite or a DebugFunction"),
            b'P' => (
                is(&[
                    D::DebugTypeTemplateParameter,
                    D::DebugTypeTemplateTemplateParameter,
                    D::DebugTypeTemplateParameterPack,
                ]),
                "a template parameter",
            ),
            b'G' => (
                none || self.slot(id).class == Class::Global || self.is_constant(id) || is(&[D::DebugExpression]),
                "a variable, a constant or DebugInfoNone",
            ),
            b'f' => (is(&[D::DebugFunction]), "a DebugFunction"),
            b'F' => (op() == Op::Function || (none && !shader), "an OpFunction"),
            b'd' => (is(&[D::DebugFunctionDeclaration]), "a DebugFunctionDeclaration"),
            _ => (true, ""),
        };
        if fits { Ok(()) } else { Err(what) }
    }

    /// Whether `id` can be a Component Count of `DebugTypeArray`. Only the newer set has runtime and specialized lengths.
    fn is_array_length(&self, id: u32, shader: bool) -> bool {
        const UNSIGNED_ENCODING: u64 = 6;
        if let Some(D::DebugLocalVariable | D::DebugGlobalVariable) = self.debug_kind(id) {
            let ty = self.def(self.def(id).arg(3));
            let encoding = if shader { self.int(ty.arg(4)) } else { Some(ty.arg(4).into()) };
            return self.debug_kind(ty.id) == Some(D::DebugTypeBasic)
                && encoding == Some(UNSIGNED_ENCODING)
                && matches!(self.int(ty.arg(3)), Some(32 | 64));
        }
        self.is_constant(id) && self.type_of(id).is(INT) && (shader || self.int(id).is_some_and(|length| length != 0))
    }

    /// Records the text of sources, and checks lines and columns against it.
    fn source_position(&mut self, i: &Inst, number: D, shader: bool) -> Check {
        let literal = |validator: &Self, n| if shader { validator.slot(i.arg(n)).payload } else { i.arg(n) };
        let source = match number {
            D::DebugLine | D::DebugLexicalBlock => 2,
            D::DebugTypedef
            | D::DebugTypeEnum
            | D::DebugTypeComposite
            | D::DebugTypeMember
            | D::DebugGlobalVariable => 4,
            D::DebugLocalVariable | D::DebugFunction | D::DebugFunctionDeclaration => 4,
            D::DebugTypeTemplateParameter => 5,
            D::DebugSource | D::DebugSourceContinued => {
                if number == D::DebugSource {
                    self.sources.texts.push(Vec::new());
                    self.sources.is_open = false;
                    self.slots[i.id as usize].payload |= (self.sources.texts.len() as u32) << 8;
                }
                if let Some(text) = i.get(if number == D::DebugSource { 3 } else { 2 }) {
                    self.sources.append(self.def(text).args);
                }
                return Ok(());
            }
            D::DebugTypeVector | D::DebugTypeMatrix => {
                ensure!(
                    (1..=4).contains(&literal(self, 3)) || self.has(Capability::LongVectorEXT),
                    "the count must be from 1 to 4"
                );
                return Ok(());
            }
            _ => return Ok(()),
        };
        let value = |n: usize| literal(self, source + n);
        let (line, column) = if number == D::DebugLine { (value(2), value(4)) } else { (value(1), value(2)) };
        if number == D::DebugLine {
            ensure!(value(1) != 0, "lines are numbered from 1");
            ensure!(
                value(1) <= line && (value(1) < line || value(3) <= column),
                "the range must not end before it starts"
            );
        }
        let text = self.sources.texts.get(((self.slot(i.arg(source)).payload >> 8) as usize).wrapping_sub(1));
        let Some(lines) = text.filter(|lines| !lines.is_empty()) else { return Ok(()) };
        ensure!(line as usize <= lines.len(), "the source has {} lines, so there is no line {line}", lines.len());
        let length = lines.get((line as usize).wrapping_sub(1)).copied().unwrap_or(u32::MAX);
        ensure!(column <= length, "line {line} of the source has no column {column}");
        Ok(())
    }
}
