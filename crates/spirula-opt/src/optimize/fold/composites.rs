//! Rules for extracting from and constructing structs, arrays and matrices, and for access chains.

use smallvec::SmallVec;
use spirula_grammar::Op;
use spirula_ir::views::{AccessChain, Extract, Insert};
use spirula_ir::{Id, is_simple_access_chain};

use super::FoldingBuilder;
use crate::analysis::MAX_INDICES;

/// How many instructions one extraction is traced through.
const MAX_STEPS: usize = 64;
/// The most elements of a composite that an insertion is turned into a construction for, and the most insertions that a
/// construction is turned into.
const FEW_PARTS: u32 = 8;
/// The most elements of a constant that is rebuilt to insert another.
const MAX_CONSTANT_PARTS: u32 = 1024;

type Words = SmallVec<u32, 6>;

impl FoldingBuilder<'_> {
    /// An element of a composite, found without an instruction if it can be.
    pub fn emit_extract(&mut self, composite: Id, path: &[u32]) -> Id {
        let ty = self.module.type_at(self.module.ty(composite), path);
        match &self.trace_element(composite, path)[..] {
            &[part] => Id(part),
            words => self.emit(Op::CompositeExtract, ty, words),
        }
    }

    pub(super) fn fold_extract(&mut self, id: Id) -> Option<Id> {
        let path: Words = Extract::new(self.module, id).path().into();
        match &self.trace_element(Extract::new(self.module, id).composite(), &path)[..] {
            &[part] => Some(Id(part)),
            words => self.rewrite_words_in_place(id, Op::CompositeExtract, words),
        }
    }

    /// Traces an element to its definition. Gives a value and the path that is left to take in it.
    fn trace_element(&mut self, mut value: Id, path: &[u32]) -> Words {
        let mut path: Words = path.into();
        for _ in 0..MAX_STEPS {
            let Some(&index) = path.first() else { break };
            let (ty, words) = (self.module.ty(value), self.module.words(value));
            if self.module.op(ty) == Op::TypeVector {
                let lane = self.trace_lane(value, index);
                return if lane.scalar.is_some() {
                    SmallVec::from([lane.scalar.0])
                } else {
                    SmallVec::from([lane.vector.0, lane.index])
                };
            }
            let (next, taken) = match (self.module.op(value), words) {
                (Op::CompositeConstruct | Op::SpecConstantComposite, _)
                    if self.module.element_count(ty) == Some(words.len() as u32) =>
                {
                    (self.module.arg(value, index as usize).some(), 1)
                }
                (Op::CompositeInsert, [object, _, position @ ..]) if path.starts_with(position) => {
                    (Some(Id(*object)), position.len())
                }
                (Op::CompositeInsert, [_, base, position @ ..]) if !position.starts_with(&path) => (Some(Id(*base)), 0),
                (Op::CompositeExtract, [whole, position @ ..]) if path.len() + position.len() <= MAX_INDICES => {
                    path.insert_from_slice_copy(0, position);
                    (Some(Id(*whole)), 0)
                }
                (Op::CopyLogical, &[source]) => {
                    let type_at = |ty| self.module.type_at(ty, &path);
                    (Some(Id(source)).filter(|&source| type_at(self.module.ty(source)) == type_at(ty)), 0)
                }
                _ => (self.module.const_element(value, index), 1),
            };
            let Some(next) = next else { break };
            path.drain(..taken);
            value = next;
        }
        path.insert(0, value.0);
        path
    }

    pub(super) fn fold_construct(&mut self, id: Id) -> Option<Id> {
        let (module, ty) = (&*self.module, self.module.ty(id));
        let parts = module.args(id);
        if module.element_count(ty) != Some(parts.len() as u32) {
            return None;
        }
        if parts.iter().all(|&part| module.op(part) == Op::Undef) {
            return Some(self.module.undef(ty));
        }
        if parts.iter().all(|&part| module.is_const(part)) {
            let parts: SmallVec<Id, 8> = parts.into();
            return Some(self.module.constant_composite(ty, &parts));
        }

        // Elements that were extracted from the same index of another value of this type stay there.
        let origin = |position: usize| match (module.op(parts[position]), module.words(parts[position])) {
            (Op::CompositeExtract, [origin @ .., index]) if *index as usize == position => Some(origin),
            _ => None,
        };
        let source = (0..parts.len()).find_map(origin)?;
        if module.type_at(module.ty(Id(source[0])), &source[1..]) != ty {
            return None;
        }
        let is_changed =
            |&position: &usize| origin(position) != Some(source) && module.op(parts[position]) != Op::Undef;
        let changed: SmallVec<(usize, Id), 8> =
            (0..parts.len()).filter(is_changed).map(|position| (position, parts[position])).collect();
        if changed.len() > FEW_PARTS as usize || 2 * changed.len() >= parts.len() {
            return None;
        }
        let source: Words = source.into();
        let mut whole = if source.len() == 1 { Id(source[0]) } else { self.emit(Op::CompositeExtract, ty, &source) };
        for (position, part) in changed {
            whole = self.emit(Op::CompositeInsert, ty, &[part.0, whole.0, position as u32]);
        }
        Some(whole)
    }

    pub(super) fn fold_insert(&mut self, id: Id) -> Option<Id> {
        let words: Words = self.module.words(id).into();
        let (&[object, base, index], deeper) = words.split_first_chunk()?;
        let (object, base, path) = (Id(object), Id(base), &words[2..]);
        if self.module.op(object) == Op::CompositeExtract && self.module.words(object) == &words[1..] {
            return Some(base);
        }
        if self.module.op(base) == Op::CompositeInsert && Insert::new(self.module, base).path().starts_with(path) {
            self.module.set_arg(id, Insert::COMPOSITE, Insert::new(self.module, base).composite());
            return Some(id);
        }
        let count = self.module.element_count(self.module.ty(id)).filter(|&count| index < count)?;
        let is_constant = self.module.is_const(base) && self.module.is_const(object) && count <= MAX_CONSTANT_PARTS;
        let is_open = matches!(self.module.op(base), Op::CompositeConstruct | Op::Undef) || self.module.is_const(base);
        if deeper.len() > 16
            || !(is_constant || is_open && count <= FEW_PARTS)
            || self.info.is_opaque(self.module.ty(id))
        {
            return None;
        }
        let mut parts: SmallVec<Id, 8> = (0..count).map(|position| self.emit_extract(base, &[position])).collect();
        let part = &mut parts[index as usize];
        *part = match deeper {
            [] => object,
            _ => self.emit(Op::CompositeInsert, self.module.ty(*part), &[&[object.0, part.0], deeper].concat()),
        };
        self.rewrite_in_place(id, Op::CompositeConstruct, &parts)
    }

    pub(super) fn fold_logical_copy(&mut self, id: Id) -> Option<Id> {
        let (origin, _) = self.match_operands(self.module.unary_operand(id), Op::CopyLogical)?;
        if self.module.ty(origin) == self.module.ty(id) {
            Some(origin)
        } else {
            self.rewrite_in_place(id, Op::CopyLogical, &[origin])
        }
    }

    pub(super) fn fold_chain(&mut self, id: Id) -> Option<Id> {
        self.strip_index_casts(id);
        let (base, inner_op) =
            (AccessChain::new(self.module, id).base(), self.module.op(AccessChain::new(self.module, id).base()));
        if self.module.words(id).len() == 1 && self.module.ty(base) == self.module.ty(id) {
            return Some(base);
        }
        if !is_simple_access_chain(inner_op)
            || self.module.words(base).len() + self.module.words(id).len() > MAX_INDICES + 2
            || self.module.decorations(base).any(|found| !self.module.is_decorated(id, found.kind))
        {
            return None;
        }
        let op = if inner_op == self.module.op(id) { inner_op } else { Op::AccessChain };
        let args: SmallVec<Id, 8> =
            self.module.args(base).iter().chain(AccessChain::new(self.module, id).indices()).copied().collect();
        self.rewrite_in_place(id, op, &args)
    }
}
