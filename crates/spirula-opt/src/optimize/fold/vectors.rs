//! Rules for building vectors. Whether it is constructed, shuffled or inserted into, a vector is traced lane by lane,
//! and then rebuilt in the one instruction that depends on the fewest others.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op};
use spirula_ir::Id;

use super::FoldingBuilder;
use crate::analysis::MAX_LANES;

/// How many instructions one lane is traced through.
const MAX_STEPS: usize = 20;
const UNDEFINED_LANE: u32 = u32::MAX;

/// Where a lane comes from: a scalar, a lane of another vector, or both if the scalar was extracted.
#[derive(Clone, Copy, Default)]
pub(super) struct Lane {
    pub scalar: Id,
    pub vector: Id,
    pub index: u32,
}

impl FoldingBuilder<'_> {
    pub(super) fn trace_lane(&mut self, mut vector: Id, mut index: u32) -> Lane {
        for _ in 0..MAX_STEPS {
            let module = &*self.module;
            match (module.op(vector), module.words(vector)) {
                (Op::CompositeInsert, &[object, _, position]) if position == index => {
                    return self.get_scalar_lane(Id(object));
                }
                (Op::CompositeInsert, &[_, base, _]) => vector = Id(base),
                (Op::VectorShuffle, &[first, second, ref picks @ ..]) => {
                    let split = module.lanes(module.ty(Id(first)));
                    (vector, index) = match picks.get(index as usize).copied().unwrap_or(UNDEFINED_LANE) {
                        UNDEFINED_LANE => {
                            let component = module.scalar_type(module.ty(vector));
                            return Lane { scalar: self.module.undef(component), ..Lane::default() };
                        }
                        pick if pick < split => (Id(first), pick),
                        pick => (Id(second), pick - split),
                    };
                }
                (Op::CompositeConstruct, parts) => {
                    let mut rest = index;
                    let found = parts.iter().map(|&part| Id(part)).find(|&part| {
                        match rest.checked_sub(module.lanes(module.ty(part))) {
                            Some(less) => {
                                rest = less;
                                false
                            }
                            None => true,
                        }
                    });
                    match found {
                        Some(part) if module.op(module.ty(part)) == Op::TypeVector => (vector, index) = (part, rest),
                        Some(part) => return self.get_scalar_lane(part),
                        None => break,
                    }
                }
                (Op::CompositeConstructReplicateEXT, &[scalar]) => return self.get_scalar_lane(Id(scalar)),
                (Op::SpecConstantComposite, _) => {
                    // SPIRV-Cross declares no name for a specialized member of the `WorkgroupSize` built-in.
                    let member = module.arg(vector, index as usize);
                    let has_name = module.is_const(member) || !module.is_decorated(vector, Decoration::BuiltIn);
                    return Lane { scalar: if has_name { member } else { Id::NONE }, vector, index };
                }
                _ => match self.module.const_element(vector, index) {
                    Some(scalar) => return Lane { scalar, ..Lane::default() },
                    None => break,
                },
            }
        }
        Lane { scalar: Id::NONE, vector, index }
    }

    fn get_scalar_lane(&self, scalar: Id) -> Lane {
        match (self.module.op(scalar), self.module.words(scalar)) {
            (Op::CompositeExtract, &[vector, index])
                if self.module.op(self.module.ty(Id(vector))) == Op::TypeVector =>
            {
                Lane { scalar, vector: Id(vector), index }
            }
            _ => Lane { scalar, ..Lane::default() },
        }
    }

    pub(super) fn fold_vector(&mut self, id: Id) -> Option<Id> {
        let ty = self.module.ty(id);
        let count = Some(self.module.lanes(ty)).filter(|&count| count <= MAX_LANES)?;
        let lanes: SmallVec<Lane, 4> = (0..count).map(|index| self.trace_lane(id, index)).collect();
        let module = &*self.module;
        let is_undef = |lane: &Lane| module.op(lane.scalar) == Op::Undef;
        if lanes.iter().all(is_undef) {
            return Some(self.module.undef(ty));
        }
        if lanes.iter().all(|lane| module.is_const(lane.scalar) || is_undef(lane)) {
            return Some(self.make_constant_vector(ty, &lanes));
        }
        let whole = lanes.iter().find(|lane| !is_undef(lane))?.vector;
        if module.ty(whole) == ty
            && (0..)
                .zip(&lanes)
                .all(|(position, lane)| is_undef(lane) || (lane.vector, lane.index) == (whole, position))
        {
            return Some(whole).filter(|&whole| whole != id);
        }
        let parts = self.get_construct_operands(&lanes);
        let uses_extracts =
            |parts: &SmallVec<Id, 4>| parts.iter().any(|&part| self.get_scalar_lane(part).vector.is_some());
        if parts.as_ref().is_none_or(uses_extracts)
            && let Some(words) = self.get_shuffle_operands(ty, &lanes)
        {
            return self.rewrite_words_in_place(id, Op::VectorShuffle, &words);
        }
        self.rewrite_in_place(id, Op::CompositeConstruct, &parts?)
    }

    /// The constant with the constant lanes, and zero in the others.
    fn make_constant_vector(&mut self, ty: Id, lanes: &[Lane]) -> Id {
        let component = self.module.scalar_type(ty);
        let parts: SmallVec<Id, 4> = lanes
            .iter()
            .map(|lane| if self.module.is_const(lane.scalar) { lane.scalar } else { self.module.null(component) })
            .collect();
        self.module.constant_composite(ty, &parts)
    }

    /// The operands of an `OpCompositeConstruct` of these lanes: whole vectors where they fit, and scalars.
    fn get_construct_operands(&self, mut lanes: &[Lane]) -> Option<SmallVec<Id, 4>> {
        let mut parts = SmallVec::new();
        while let Some(first) = lanes.first() {
            let count = self.module.lanes(self.module.ty(first.vector)) as usize;
            let is_run = |run: &[Lane]| {
                (0..).zip(run).all(|(position, lane)| (lane.vector, lane.index) == (first.vector, position))
            };
            let (part, used) = if count > 1 && lanes.get(..count).is_some_and(is_run) {
                (first.vector, count)
            } else {
                (first.scalar.some()?, 1)
            };
            parts.push(part);
            lanes = &lanes[used..];
        }
        Some(parts).filter(|parts| parts.len() > 1)
    }

    /// The operands of an `OpVectorShuffle` of these lanes, if they come from two vectors, or from one and constants.
    fn get_shuffle_operands(&mut self, ty: Id, lanes: &[Lane]) -> Option<SmallVec<u32, 6>> {
        let first = lanes.iter().find_map(|lane| lane.vector.some())?;
        let other = lanes.iter().find_map(|lane| lane.vector.some().filter(|&vector| vector != first));
        let split = self.module.lanes(self.module.ty(first));
        let in_second = |index: u32| Some(split.saturating_add(index)).filter(|&pick| pick != UNDEFINED_LANE);
        let mut words: SmallVec<u32, 6> = SmallVec::from([first.0, other.unwrap_or(first).0]);
        let mut has_constants = false;
        for (position, lane) in (0..).zip(lanes) {
            words.push(match lane.vector {
                vector if vector == first => lane.index,
                vector if Some(vector) == other => in_second(lane.index)?,
                // Many consumers refuse undefined lanes, so any defined one is used instead.
                Id::NONE if self.module.op(lane.scalar) == Op::Undef => 0,
                Id::NONE if other.is_none() && self.module.is_const(lane.scalar) => {
                    has_constants = true;
                    in_second(position)?
                }
                _ => return None,
            });
        }
        if has_constants {
            words[1] = self.make_constant_vector(ty, lanes).0;
        }
        Some(words)
    }

    /// A lane chosen by a constant that is in range.
    pub(super) fn fold_dynamic_lane(&mut self, id: Id) -> Option<Id> {
        let (&index, rest) = self.module.args(id).split_last()?;
        let index = self
            .module
            .const_u32(index)
            .filter(|&index| Some(index) < self.module.element_count(self.module.ty(rest[0])))?;
        match *rest {
            [vector] => self.rewrite_words_in_place(id, Op::CompositeExtract, &[vector.0, index]),
            [vector, object] => self.rewrite_words_in_place(id, Op::CompositeInsert, &[object.0, vector.0, index]),
            _ => None,
        }
    }
}
