//! The table of applied decorations, with groups expanded, sorted by target and member.
//!
//! A lookup is a bit test for an undecorated id and a binary search otherwise.

use crate::prelude::*;

/// The member of a decoration that applies to a whole id.
pub(crate) const WHOLE: u32 = u32::MAX;

impl<'m> Validator<'m> {
    /// Fills the table from the annotation section.
    pub fn collect_decorations(&mut self, annotations: impl Iterator<Item = Inst<'m>>) {
        let mut groups = Vec::new();
        for i in annotations {
            let (member, at) = match i.op {
                Op::Decorate | Op::DecorateId | Op::DecorateString => (WHOLE, 1),
                Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => (i.arg(1).min(WHOLE - 1), 2),
                Op::GroupDecorate | Op::GroupMemberDecorate => {
                    groups.push(i);
                    continue;
                }
                _ => continue,
            };
            let (target, kind, parameters) = (i.arg(0), Decoration(i.arg(at)), i.from(at + 1));
            self.applied.push(Applied { target, member, kind, source: i.id, parameters });
        }
        self.index_decorations();
        if !groups.is_empty() {
            self.expand_groups(&groups);
        }
    }

    fn expand_groups(&mut self, groups: &[Inst<'m>]) {
        // Two of a kind are enough to show a repeat, and bound the size of the expansion.
        let runs = self.applied.chunk_by(|a, b| (a.target, a.member, a.kind) == (b.target, b.member, b.kind));
        let few: Vec<_> =
            runs.filter(|run| run[0].member == WHOLE).flat_map(|run| run.iter().take(2)).copied().collect();
        for i in groups {
            let stride = if i.op == Op::GroupDecorate { 1 } else { 2 };
            let group = &few[few.partition_point(|applied| applied.target < i.arg(0))..];
            for target in i.from(1).chunks(stride) {
                let member = target.get(1).map_or(WHOLE, |&member| member.min(WHOLE - 1));
                let stated = group.iter().take_while(|applied| applied.target == i.arg(0));
                self.applied.extend(stated.map(|&applied| Applied { target: target[0], member, ..applied }));
            }
        }
        self.index_decorations();
    }

    fn index_decorations(&mut self) {
        self.applied.sort_by_key(|applied| (applied.target, applied.member, applied.kind));
        for applied in &self.applied {
            if let Some(slot) = self.slots.get_mut(applied.target as usize) {
                slot.marks |= mark::DECORATED;
                slot.marks |= match applied.kind {
                    Decoration::FPRoundingMode => mark::ROUNDED,
                    Decoration::WeightTextureQCOM | Decoration::BlockMatchTextureQCOM => mark::PROCESSED,
                    Decoration::BlockMatchSamplerQCOM => mark::PROCESSED,
                    Decoration::BuiltIn if self.vulkan && applied.value() == BuiltIn::WorkgroupSize.0 => mark::STAGED,
                    _ => 0,
                };
            }
        }
    }

    /// The decorations of an id and of its members, the members' first.
    #[inline]
    pub fn decorations(&self, id: u32) -> &[Applied<'m>] {
        if self.slot(id).marks & mark::DECORATED == 0 {
            return &[];
        }
        let rest = &self.applied[self.applied.partition_point(|applied| applied.target < id)..];
        &rest[..rest.partition_point(|applied| applied.target == id)]
    }

    pub fn member_decoration(&self, id: u32, member: u32, kind: Decoration) -> Option<&Applied<'m>> {
        if self.slot(id).marks & mark::DECORATED == 0 {
            return None;
        }
        let key = |applied: &Applied| (applied.target, applied.member, applied.kind);
        self.applied.binary_search_by_key(&(id, member, kind), key).ok().map(|index| &self.applied[index])
    }

    /// The first parameter of a decoration on a whole id, or 0 if it takes none.
    pub fn decoration(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.member_decoration(id, WHOLE, kind).map(Applied::value)
    }

    pub fn decorated(&self, id: u32, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    pub fn builtin(&self, id: u32) -> Option<BuiltIn> {
        self.decoration(id, Decoration::BuiltIn).map(BuiltIn)
    }
}
