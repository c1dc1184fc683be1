//! Rebuilds a resource from its tag at each use.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::origin::{AccessPath, Index};
use spirula_ir::{Builder, Function, Id, Module};

use super::{Decoding, Representation, TagLowering};
use crate::error::PassResult;
use crate::legalize::heaps;
use crate::resources::choices::{Choice, ChoiceProvider};
use crate::resources::relocate;
use crate::utils::values;

impl TagLowering<'_> {
    /// Inserts a placeholder for the resource of `tag`, which `ChoiceLowering` then replaces.
    pub(super) fn decode(&mut self, builder: &mut Builder, tag: Id, user: Id) -> PassResult<Id> {
        let (representation, ty) = self.representations[&tag];
        if representation != Representation::Tags || builder.module.ty(tag) != self.tag_type {
            return Err(self.make_error(
                builder.module,
                tag,
                user,
                "is an aggregate of resources that is used as a whole",
            ));
        }
        let selector = if builder.module.lanes(self.tag_type) > 1 { builder.extract(tag, &[0]) } else { tag };
        let placeholder = builder.op(Op::CopyObject, ty, &[tag]);
        self.decodings.insert(placeholder, Decoding { tag, selector, user, cases: Vec::new() });
        Ok(placeholder)
    }

    /// The candidates whose tags can flow into a result or local, and the locals that they pass. The search stops
    /// at the results whose candidates are `known`.
    pub(super) fn find_reaching_candidates(&self, tag: Id, known: &FxHashMap<Id, Vec<u32>>) -> (Vec<u32>, Vec<Id>) {
        let (mut seen, mut visited, mut numbers) = (FxHashSet::from_iter([tag]), vec![tag], Vec::new());
        let mut next = 0;
        while let Some(id) = visited.get(next) {
            next += 1;
            if let Some(found) = known.get(id) {
                numbers.extend(found);
            } else if let Some((sources, direct)) = self.sources.get(id) {
                numbers.extend(direct);
                visited.extend(sources.iter().filter(|&&source| seen.insert(source)));
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        visited.retain(|&id| self.get_representation(id) == Some(Representation::LocalPointer(id)));
        (numbers, visited)
    }

    pub(super) fn find_cases(&mut self, module: &Module, function: &Function) -> PassResult {
        let mut known: FxHashMap<Id, Vec<u32>> = FxHashMap::default();
        for id in function.insts() {
            let Some(&Decoding { tag, user, .. }) = self.decodings.get(&id) else { continue };
            // A pointer may still have the wrong storage class.
            let kind = |ty| module.pointee(ty).some().unwrap_or(ty);
            let mut cases = self.find_reaching_candidates(tag, &known).0;
            known.insert(tag, cases.clone());
            cases.retain(|&number| kind(self.candidates[number as usize].ty) == kind(module.ty(id)));
            if cases.is_empty() {
                return Err(self.make_error(module, tag, user, "is never assigned"));
            }
            self.decodings.entry(id).and_modify(|decoding| decoding.cases = cases);
        }
        Ok(())
    }
}

impl ChoiceProvider for TagLowering<'_> {
    fn get_choice(&self, _: &Module, id: Id) -> Option<Choice> {
        self.decodings.get(&id).map(|decoding| Choice {
            selector: decoding.selector,
            key: decoding.tag,
            count: decoding.cases.len() as u32,
        })
    }

    fn is_uniform(&self, _: &Module, _: Id) -> bool {
        false
    }

    fn get_case_literal(&self, choice: Id, case: u32) -> u32 {
        self.decodings[&choice].cases[case as usize]
    }

    fn find_case(&self, choice: Id, literal: u32) -> Option<u32> {
        self.decodings[&choice].cases.binary_search(&literal).ok().map(|case| case as u32)
    }

    fn build_candidate(&mut self, builder: &mut Builder, choice: Id, case: u32, is_chosen: Option<Id>) -> Id {
        let (tag, candidate) =
            (self.decodings[&choice].tag, &self.candidates[self.get_case_literal(choice, case) as usize]);
        let mark = |builder: &mut Builder, value| {
            if candidate.is_non_uniform {
                values::mark_non_uniform(builder.module, value);
            }
            value
        };
        let (mut lane, mut parts) = (0, Vec::new());
        for AccessPath { root, mut path } in candidate.access_paths.iter().cloned() {
            for index in path.iter_mut().filter(|index| index.literal().is_none()) {
                lane += 1;
                let mut value = builder.extract(tag, &[lane]);
                if let Some(is_chosen) = is_chosen {
                    // The tag of another candidate carries another index, which may be out of range here.
                    let zero = builder.module.constant_u32(0);
                    value = builder.op(Op::Select, builder.module.ty(zero), &[is_chosen, value, zero]);
                }
                *index = Index::Value(mark(builder, value));
            }
            let is_pointer = builder.module.is_pointer(candidate.ty);
            let mut part = if let Some(resource) = heaps::build_resource(builder, root, &path, is_pointer) {
                resource
            } else if builder.module.is_pointer(builder.module.ty(root)) {
                let pointer = relocate::build_pointer(builder, root, &path, candidate.is_non_uniform);
                if is_pointer { pointer } else { builder.load(pointer) }
            } else {
                builder.extract(root, &path.iter().filter_map(|index| index.literal()).collect::<Vec<_>>())
            };
            let ty = builder.module.ty(part);
            mark(builder, part);
            if builder.module.op(ty) == Op::TypeSampledImage && (ty != candidate.ty || candidate.access_paths.len() > 1)
            {
                part = builder.op(Op::Image, builder.module.image_within(ty), &[part]);
            }
            parts.push(mark(builder, part));
        }
        let value = if let [only] = parts[..] { only } else { builder.op(Op::SampledImage, candidate.ty, &parts) };
        mark(builder, value)
    }
}
