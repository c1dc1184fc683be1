//! Source lines and debug scopes, which hang on instructions so that they follow them through every edit.
//!
//! The reader turns the markers within a function (`OpLine`, `DebugLine`, `DebugScope` and their negations) into a
//! [`Location`] on each instruction. The writer turns locations back into markers.

use std::borrow::Cow;

use spirula_grammar::{ExtSet, Op, ShaderDebug};

use crate::{Id, Module};

/// Names a [`Location`] of a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loc(pub(crate) u32);

impl Loc {
    /// No location of its own: the instruction is written under whichever markers precede it.
    pub const ANY: Loc = Loc(0);
}

/// The markers in force at an instruction. Each is [`Id::NONE`] or a marker instruction that is in no list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// An `OpLine`.
    pub line: Id,
    /// A `DebugLine`.
    pub debug_line: Id,
    /// A `DebugScope`, with its inlined-at operand.
    pub scope: Id,
}

/// A place in the shader's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine<'m> {
    /// The `OpString` that names the file.
    pub file_id: Id,
    /// The file's name.
    pub file: Cow<'m, str>,
    /// The line, from 1.
    pub line: u32,
    /// The column, or zero.
    pub column: u32,
}

impl Module {
    /// The markers of a location.
    #[inline]
    pub fn location(&self, loc: Loc) -> Location {
        self.locations[loc.0 as usize]
    }

    /// Adds a location.
    pub fn add_location(&mut self, location: Location) -> Loc {
        self.locations.push(location);
        Loc(self.locations.len() as u32 - 1)
    }

    /// Whether any instruction has a line or a scope.
    pub(crate) fn has_locations(&self) -> bool {
        self.locations.len() > 1
    }

    /// Applies `edit` to every location of the module.
    pub fn edit_locations(&mut self, edit: impl FnMut(&mut Location)) {
        self.locations.iter_mut().for_each(edit);
        self.functions.iter_mut().for_each(crate::Function::invalidate_markers);
    }

    /// Which debug instruction this is, if it is one. The three debug sets share their numbers below 36.
    #[inline(always)]
    pub fn debug_inst(&self, id: Id) -> Option<ShaderDebug> {
        let (set, number) = self.ext_inst(id)?;
        matches!(set, ExtSet::ShaderDebugInfo | ExtSet::OpenClDebugInfo | ExtSet::DebugInfo)
            .then_some(ShaderDebug(number))
    }

    /// Applies a marker to `location`. Returns false if the instruction is no marker.
    #[inline]
    pub(crate) fn apply_marker(&self, id: Id, location: &mut Location) -> bool {
        match (self.op(id), self.debug_inst(id)) {
            (Op::Line, _) => location.line = id,
            (Op::NoLine, _) => location.line = Id::NONE,
            (_, Some(ShaderDebug::DebugLine)) => location.debug_line = id,
            (_, Some(ShaderDebug::DebugNoLine)) => location.debug_line = Id::NONE,
            (_, Some(ShaderDebug::DebugScope)) => location.scope = id,
            (_, Some(ShaderDebug::DebugNoScope)) => location.scope = Id::NONE,
            _ => return false,
        }
        true
    }

    /// The source line of an instruction within a function, if the module tells it.
    pub fn source_line(&self, id: Id) -> Option<SourceLine<'_>> {
        let Location { line, debug_line, .. } = self.location(self.loc(id));
        let constant = |position| self.const_u32(self.arg(debug_line, position));
        let (file_id, line, column) = if debug_line.is_some() {
            (self.arg(self.arg(debug_line, 2), 2), constant(3)?, constant(5)?)
        } else {
            (self.arg(line, 0), self.word(line, 1), self.word(line, 2))
        };
        (self.op(file_id) == Op::String).then(|| SourceLine { file_id, file: self.string(file_id, 0).0, line, column })
    }
}
