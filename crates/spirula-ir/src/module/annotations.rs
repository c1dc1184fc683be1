//! Names and decorations, found from their target.
//!
//! Each result heads a list threaded through the instructions that name or decorate it, so a query costs as much as
//! the target has annotations. Decorations applied through a group are seen only after
//! [`flatten_decoration_groups`](Module::flatten_decoration_groups).

use std::borrow::Cow;

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op, encode_string};

use crate::{Id, Module};

/// One decoration of a result or of a struct member.
#[derive(Clone, Copy, Debug)]
pub struct Decorate<'m> {
    /// The decorating instruction.
    pub inst: Id,
    /// The member, if it decorates one.
    pub member: Option<u32>,
    /// Which decoration.
    pub kind: Decoration,
    /// Its parameters.
    pub params: &'m [u32],
}

/// Whether the opcode names or decorates its first operand.
#[inline]
pub(crate) fn is_annotation(op: Op) -> bool {
    matches!(op, Op::Name | Op::MemberName) || get_decoration_position(op).is_some()
}

/// Where a decorating opcode has its decoration.
#[inline]
fn get_decoration_position(op: Op) -> Option<usize> {
    match op {
        Op::Decorate | Op::DecorateId | Op::DecorateString => Some(1),
        Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => Some(2),
        _ => None,
    }
}

impl Module {
    /// What a name or decoration applies to; [`Id::NONE`] for any other instruction.
    #[inline]
    pub fn annotation_target(&self, annotation: Id) -> Id {
        if is_annotation(self.op(annotation)) { self.arg(annotation, 0) } else { Id::NONE }
    }

    /// Whether the result may have names or decorations. A quick test before a longer query.
    #[inline]
    pub fn has_annotations(&self, id: Id) -> bool {
        self.inst(id).annotations.is_some()
    }

    /// The instructions that name or decorate a result or its members.
    #[inline]
    pub fn annotations_of(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        // In an annotation, the same field leads on to its siblings.
        let first = self.inst(id).annotations.some().filter(|_| !is_annotation(self.op(id)));
        std::iter::successors(first, |&annotation| self.inst(annotation).annotations.some())
            .filter(|&annotation| !self.is_removed(annotation))
    }

    /// The decoration that an instruction applies, if it is a decorating one.
    #[inline]
    pub fn as_decorate(&self, inst: Id) -> Option<Decorate<'_>> {
        let position = get_decoration_position(self.op(inst))?;
        let member = (position == 2).then(|| self.word(inst, 1));
        Some(Decorate {
            inst,
            member,
            kind: Decoration(self.word(inst, position)),
            params: self.words_from(inst, position + 1),
        })
    }

    /// The decorations of a result and of its members.
    #[inline]
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorate<'_>> {
        self.annotations_of(id).filter_map(|annotation| self.as_decorate(annotation))
    }

    /// The parameters of a decoration of the result itself, if it has it.
    #[inline]
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id).find(|found| found.kind == kind && found.member.is_none()).map(|found| found.params)
    }

    /// Whether the result itself has a decoration.
    #[inline]
    pub fn is_decorated(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// The first parameter of a decoration of the result itself.
    pub fn decoration_value(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.first().copied()
    }

    /// The parameters of a decoration of one member. To visit all members, walk [`decorations`](Self::decorations)
    /// once.
    pub fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id).find(|found| found.kind == kind && found.member == Some(member)).map(|found| found.params)
    }

    /// Whether two results have the same decorations, in any order.
    #[inline]
    pub fn same_decorations(&self, a: Id, b: Id) -> bool {
        let sorted = |id| {
            let mut all: SmallVec<_, 4> = self.decorations(id).map(|d| (d.member, d.kind.0, d.params)).collect();
            all.sort_unstable();
            all
        };
        (!self.has_annotations(a) && !self.has_annotations(b)) || sorted(a) == sorted(b)
    }

    /// The `OpName` of a result.
    pub fn name(&self, id: Id) -> Option<Cow<'_, str>> {
        self.annotations_of(id)
            .find(|&annotation| self.op(annotation) == Op::Name)
            .map(|annotation| self.string(annotation, 1).0)
    }

    /// The index and name of each named member of a struct, in no particular order.
    pub fn iter_member_names(&self, id: Id) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        let names = self.annotations_of(id).filter(|&annotation| self.op(annotation) == Op::MemberName);
        names.map(|annotation| (self.word(annotation, 1), self.string(annotation, 2).0))
    }

    /// The `OpMemberName` of a struct member.
    pub fn member_name(&self, id: Id, member: u32) -> Option<Cow<'_, str>> {
        let mut annotations = self.annotations_of(id);
        annotations
            .find(|&annotation| self.op(annotation) == Op::MemberName && self.word(annotation, 1) == member)
            .map(|annotation| self.string(annotation, 2).0)
    }

    /// How a message refers to a result: its name, escaped and quoted, or else its number in the file.
    pub fn describe(&self, id: Id) -> String {
        match (self.name(id).filter(|name| !name.is_empty()), self.source_id(id)) {
            (Some(name), _) => format!("{name:?}"),
            (None, Some(number)) => format!("%{number}"),
            (None, None) => format!("an {}", self.op(id)),
        }
    }

    /// Adds a naming or decorating instruction, whose first word is its target.
    pub(crate) fn add_annotation(&mut self, op: Op, words: &[u32]) -> Id {
        let annotation = self.create(op, Id::NONE, words);
        self.append_annotation(annotation);
        annotation
    }

    fn append_annotation(&mut self, annotation: Id) {
        self.link_annotation(annotation);
        if matches!(self.op(annotation), Op::Name | Op::MemberName) { &mut self.names } else { &mut self.annotations }
            .push(annotation);
    }

    #[inline]
    pub(crate) fn link_annotation(&mut self, annotation: Id) {
        let target = self.arg(annotation, 0);
        self.insts[annotation.index()].annotations =
            std::mem::replace(&mut self.insts[target.index()].annotations, annotation);
    }

    /// Copies a name or decoration to another target.
    pub fn copy_annotation(&mut self, annotation: Id, target: Id) -> Id {
        let copy = self.duplicate(annotation);
        self.set_arg(copy, 0, target);
        self.append_annotation(copy);
        copy
    }

    /// Gives a result a name, in place of any that it had.
    pub fn set_name(&mut self, id: Id, name: &str) {
        self.remove_annotations(id, |module, annotation| module.op(annotation) == Op::Name);
        let mut words = vec![id.0];
        encode_string(name, &mut words);
        self.add_annotation(Op::Name, &words);
    }

    /// Gives a result a decoration with literal parameters, in place of any of that kind that it had.
    pub fn decorate(&mut self, id: Id, kind: Decoration, params: &[u32]) {
        if self.decoration(id, kind) != Some(params) {
            self.undecorate(id, kind);
            self.add_annotation(Op::Decorate, &[&[id.0, kind.0], params].concat());
        }
    }

    /// Adds a decoration with literal parameters to a struct member.
    pub fn decorate_member(&mut self, id: Id, member: u32, kind: Decoration, params: &[u32]) {
        self.add_annotation(Op::MemberDecorate, &[&[id.0, member, kind.0], params].concat());
    }

    /// Removes a decoration from the result itself.
    pub fn undecorate(&mut self, id: Id, kind: Decoration) {
        self.remove_annotations(id, |module, annotation| {
            module.as_decorate(annotation).is_some_and(|d| d.kind == kind && d.member.is_none())
        });
    }

    /// Removes those names and decorations of a result that `should_remove` picks.
    pub fn remove_annotations(&mut self, id: Id, mut should_remove: impl FnMut(&Module, Id) -> bool) {
        let removed: SmallVec<Id, 4> =
            self.annotations_of(id).filter(|&annotation| should_remove(self, annotation)).collect();
        removed.into_iter().for_each(|annotation| self.remove(annotation));
    }

    /// Gives `to` every decoration of `from` as well.
    pub fn copy_decorations(&mut self, from: Id, to: Id) {
        let annotations: SmallVec<Id, 4> = self.decorations(from).map(|found| found.inst).collect();
        for annotation in annotations {
            self.copy_annotation(annotation, to);
        }
    }

    /// Replaces decoration groups by decorations on their targets. Returns whether there were any.
    pub fn flatten_decoration_groups(&mut self) -> bool {
        let grouping = |op| matches!(op, Op::DecorationGroup | Op::GroupDecorate | Op::GroupMemberDecorate);
        let uses: Vec<Id> = self.annotations.iter().copied().filter(|&id| grouping(self.op(id))).collect();
        if uses.is_empty() {
            return false;
        }
        for &inst in &uses {
            let (group, targets) = (self.arg(inst, 0), self.args_from(inst, 1).to_vec());
            if self.op(inst) == Op::GroupDecorate {
                for target in targets.into_iter().filter(|&target| target != group) {
                    self.copy_decorations(group, target);
                    // Only a member has a matrix layout. A group may hand one to anything, where it means nothing.
                    for kind in [Decoration::RowMajor, Decoration::ColMajor, Decoration::MatrixStride] {
                        self.undecorate(target, kind);
                    }
                }
            } else if self.op(inst) == Op::GroupMemberDecorate {
                let annotations: Vec<Id> = self.decorations(group).map(|found| found.inst).collect();
                for (&[target, member], &annotation) in
                    targets.as_chunks().0.iter().flat_map(|t| annotations.iter().map(move |n| (t, n)))
                {
                    let op = if self.op(annotation) == Op::DecorateString {
                        Op::MemberDecorateString
                    } else {
                        Op::MemberDecorate
                    };
                    self.add_annotation(op, &[&[target.0, member.0], self.words_from(annotation, 1)].concat());
                }
            }
        }
        for &inst in &uses {
            self.remove_annotations(inst, |_, _| true);
            self.remove(inst);
        }
        // In a group, the layout of a matrix may be given to a type, where it means nothing and is not allowed.
        let is_layout = |found: Decorate| {
            found.member.is_none()
                && matches!(found.kind, Decoration::RowMajor | Decoration::ColMajor | Decoration::MatrixStride)
        };
        let void: Vec<Id> =
            self.annotations.iter().copied().filter(|&id| self.as_decorate(id).is_some_and(is_layout)).collect();
        void.into_iter().for_each(|id| self.remove(id));
        // A group may repeat what its target already has, but a decoration of its own may not.
        let mut seen = rustc_hash::FxHashSet::default();
        let decorations = self.annotations.iter().copied().filter(|&id| is_annotation(self.op(id)));
        let repeats: Vec<Id> = decorations.filter(|&id| !seen.insert((self.op(id), self.words(id)))).collect();
        repeats.into_iter().for_each(|id| self.remove(id));
        true
    }
}
