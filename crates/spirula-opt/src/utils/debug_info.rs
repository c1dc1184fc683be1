//! Keeping debug information true as code is promoted, inlined and removed.

use smallvec::SmallVec;
use spirula_grammar::{ExtSet, Op, ShaderDebug};
use spirula_ir::views::ExtInst;
use spirula_ir::{EpochMap, EpochStorage, Function, Id, Loc, Location, Module};

/// Positions among the operand words, which start with the set and the instruction's number.
const SCOPE: usize = 2;
const SCOPE_INLINED_AT: usize = 3;
const INLINED_AT_OUTER: usize = 4;
const LINE_START: usize = 3;
/// The position of the line number in an `OpLine`.
const OP_LINE_NUMBER: usize = 1;
/// The variable of a `DebugDeclare`, or the value of a `DebugValue`.
pub const SUBJECT: usize = 3;
/// The `DebugLocalVariable` of either, and the indices of the part that is meant.
const VARIABLE: usize = 2;
pub const INDICES: usize = 5;
/// The `OpFunction` of a `DebugFunctionDefinition`.
pub const DEFINED_FUNCTION: usize = 3;

/// Whether two locations have the same scope and inlined-at.
pub fn have_same_scope(module: &Module, a: Loc, b: Loc) -> bool {
    let (a, b) = (module.location(a).scope, module.location(b).scope);
    a == b || module.words(a).iter().eq(module.words(b))
}

/// Makes the `DebugValue` that says of a declared variable that its part at `indices` has a value.
pub fn create_debug_value(module: &mut Module, declare: Id, value: Id, indices: &[Id], near: Loc) -> Id {
    let mut words: SmallVec<u32, 8> = module.words(declare).into();
    words.extend(indices.iter().map(|index| index.0));
    (words[ExtInst::NUMBER], words[SUBJECT]) = (ShaderDebug::DebugValue.0, value.0);
    let id = module.create(Op::ExtInst, module.ty(declare), &words);
    // The scope tells which inlined copy of the variable is meant.
    let declared = module.loc(declare);
    module.set_loc(id, if near != Loc::ANY && have_same_scope(module, near, declared) { near } else { declared });
    id
}

/// Whether the instruction is a `DebugDeclare` of something that is no longer a variable or a parameter.
pub fn is_void_declare(module: &Module, id: Id) -> bool {
    module.debug_inst(id) == Some(ShaderDebug::DebugDeclare)
        && !matches!(
            module.op(module.resolve(module.arg(id, SUBJECT))),
            Op::Variable | Op::FunctionParameter | Op::UntypedVariableKHR
        )
}

/// Whether [`survives_inlining`] has anything to say about an instruction.
pub fn is_tied_to_function(module: &Module, id: Id) -> bool {
    matches!(module.debug_inst(id), Some(ShaderDebug::DebugDeclare | ShaderDebug::DebugFunctionDefinition))
}

/// Whether an instruction of an inlined function stays. The declaration of a parameter passed by value becomes a value.
#[inline]
pub fn survives_inlining(module: &mut Module, id: Id) -> bool {
    let Some(kind) = module.debug_inst(id) else { return true };
    if kind == ShaderDebug::DebugDeclare && is_void_declare(module, id) {
        module.set_word(id, ExtInst::NUMBER, ShaderDebug::DebugValue.0);
        return !module.is_pointer(module.ty(module.resolve(module.arg(id, SUBJECT))));
    }
    kind != ShaderDebug::DebugFunctionDefinition
}

/// Drops each `DebugValue` that another replaces before any code has run, and each that repeats the one before it.
pub fn drop_superseded_values(module: &mut Module, function: &mut Function, storage: &mut EpochStorage) {
    for block in &mut function.blocks {
        // For each variable, the position of its latest value in the block, from 1.
        let mut latest = storage.borrow::<u32>();
        let (mut dropped, mut last_code) = (false, 0);
        for (position, &id) in (1..).zip(&block.body) {
            match module.debug_inst(id) {
                Some(ShaderDebug::DebugValue) => {}
                Some(_) => continue,
                None => {
                    last_code = position;
                    continue;
                }
            }
            let variable = module.arg(id, VARIABLE);
            if let Some(before) = latest.get(variable) {
                let old = block.body[before as usize - 1];
                if module.words_from(old, SUBJECT + 1) == module.words_from(id, SUBJECT + 1)
                    && have_same_scope(module, module.loc(old), module.loc(id))
                {
                    let is_repeat = module.arg(old, SUBJECT) == module.arg(id, SUBJECT);
                    if is_repeat || before > last_code {
                        module.remove(if is_repeat { id } else { old });
                        dropped = true;
                    }
                    if is_repeat {
                        continue;
                    }
                }
            }
            latest.set(variable, position);
        }
        if dropped {
            block.body.retain(|&id| !module.is_removed(id));
        }
    }
}

/// The `DebugInfoNone` of the set that a debug instruction belongs to. It is made, and not listed, if `known` has none.
pub fn get_or_create_info_none(module: &mut Module, like: Id, known: &mut Vec<Id>) -> Id {
    let words = [module.word(like, ExtInst::SET), ShaderDebug::DebugInfoNone.0];
    known.iter().copied().find(|&none| module.words(none) == words).unwrap_or_else(|| {
        known.push(module.create(Op::ExtInst, module.ty(like), &words));
        known[known.len() - 1]
    })
}

/// Rewrites the locations of a callee's instructions for one call site.
pub struct InlinedAt<'a> {
    /// The scopes and `DebugInlinedAt`s that have been translated for this call.
    map: EpochMap<'a, Id>,
    /// The call's location.
    call: Location,
    /// The `DebugInlinedAt` of the call, once it is needed.
    site: Id,
    /// The last location that was translated, and its translation.
    last: (Loc, Loc),
    /// The same for the marker of its scope.
    last_scope: (Option<Id>, Id),
}

impl<'a> InlinedAt<'a> {
    pub fn new(module: &Module, call: Id, storage: &'a mut EpochStorage) -> Self {
        InlinedAt {
            map: storage.borrow(),
            call: module.location(module.loc(call)),
            site: Id::NONE,
            last: (Loc::ANY, Loc::ANY),
            last_scope: (None, Id::NONE),
        }
    }

    /// A location of the callee, under the call site.
    #[inline]
    pub fn relocate(&mut self, module: &mut Module, loc: Loc) -> Loc {
        if self.call.scope.is_none() || loc == Loc::ANY {
            return loc;
        }
        if loc != self.last.0 {
            let location = module.location(loc);
            if self.last_scope.0 != Some(location.scope) {
                self.last_scope = (Some(location.scope), self.relocate_scope(module, location.scope));
            }
            self.last = (loc, module.add_location(Location { scope: self.last_scope.1, ..location }));
        }
        self.last.1
    }

    fn relocate_scope(&mut self, module: &mut Module, marker: Id) -> Id {
        if marker.is_none() || ExtInst::new(module, marker).set() != ExtInst::new(module, self.call.scope).set() {
            return self.call.scope;
        }
        // Markers from the file repeat one another, and are distinguished by their scope.
        let key = if module.arg(marker, SCOPE_INLINED_AT).is_none() { module.arg(marker, SCOPE) } else { marker };
        if let Some(known) = self.map.get(key) {
            return known;
        }
        let inlined_at = self.copy_inlined_at_chain(module, module.arg(marker, SCOPE_INLINED_AT));
        let words = [
            module.word(marker, ExtInst::SET),
            module.word(marker, ExtInst::NUMBER),
            module.word(marker, SCOPE),
            inlined_at.0,
        ];
        let copy = module.create(Op::ExtInst, module.ty(marker), &words);
        self.map.set(key, copy);
        copy
    }

    /// A copy of a chain of `DebugInlinedAt` that ends at the call site.
    fn copy_inlined_at_chain(&mut self, module: &mut Module, mut link: Id) -> Id {
        let mut uncopied: SmallVec<Id, 8> = SmallVec::new();
        while module.debug_inst(link) == Some(ShaderDebug::DebugInlinedAt) && self.map.get(link).is_none() {
            self.map.set(link, Id::NONE);
            uncopied.push(link);
            link = module.arg(link, INLINED_AT_OUTER);
        }
        let mut outer = self.map.get(link).and_then(Id::some).unwrap_or_else(|| self.get_or_create_site(module));
        for link in uncopied.into_iter().rev() {
            let words = [0, 1, 2, 3].map(|position| module.word(link, position));
            outer = module.add_global(Op::ExtInst, module.ty(link), &[words[0], words[1], words[2], words[3], outer.0]);
            self.map.set(link, outer);
        }
        outer
    }

    fn get_or_create_site(&mut self, module: &mut Module) -> Id {
        if self.site.is_none() {
            let Location { line, debug_line, scope } = self.call;
            let set = ExtInst::new(module, scope).set();
            let line = match module.ext_set(set) {
                Some(ExtSet::ShaderDebugInfo) if debug_line.is_some() => {
                    module.resolve(module.arg(debug_line, LINE_START)).0
                }
                Some(ExtSet::ShaderDebugInfo) => module.constant_u32(module.word(line, OP_LINE_NUMBER)).0,
                _ => module.word(line, OP_LINE_NUMBER),
            };
            let words: SmallVec<u32, 5> = [set.0, ShaderDebug::DebugInlinedAt.0, line]
                .into_iter()
                .chain(module.words_from(scope, SCOPE).iter().copied())
                .collect();
            self.site = module.add_global(Op::ExtInst, module.ty(scope), &words);
        }
        self.site
    }
}
