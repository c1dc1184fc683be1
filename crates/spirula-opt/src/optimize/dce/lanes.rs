//! Which lanes of its operands the lanes of a result depend on.

use spirula_grammar::{Glsl, Op};
use spirula_ir::views::{Extract, Insert, Shuffle};
use spirula_ir::{Id, Module};

use crate::analysis::MAX_LANES;

/// The mask of all lanes, and of a value that is not a short vector.
pub const ALL: u16 = u16::MAX;

/// Whether the whole result of an instruction may depend on only some lanes of its operands.
#[inline(always)]
pub fn selects_lanes(op: Op) -> bool {
    matches!(op, Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle)
}

/// Visits the id operands of an instruction, each with the lanes of it that the given lanes depend on. Where those may
/// be none, it also gives the position.
#[inline]
pub fn visit_operand_lanes(module: &Module, id: Id, lanes: u16, mut visit: impl FnMut(usize, Id, u16)) {
    let width = |value| module.lanes(module.ty(value));
    let bit = |lane: u32| 1u16.checked_shl(lane).unwrap_or(0);
    let is_vector = |value| is_short_vector(module, value);
    match (module.op(id), module.words(id)) {
        (Op::CompositeExtract, &[vector, lane]) if is_vector(Id(vector)) => {
            visit(Extract::COMPOSITE, Id(vector), bit(lane))
        }
        (Op::CompositeInsert, &[object, base, lane]) if is_vector(id) => {
            visit(Insert::OBJECT, Id(object), if lanes & bit(lane) != 0 { ALL } else { 0 });
            visit(Insert::COMPOSITE, Id(base), lanes & !bit(lane) & (ALL >> (16 - width(id).max(1))));
        }
        (Op::VectorShuffle, &[first, second, ref picks @ ..])
            if [id, Id(first), Id(second)].into_iter().all(is_vector) =>
        {
            let (split, mut needs) = (width(Id(first)), [0; 2]);
            for (_, &pick) in (0..).zip(picks).filter(|&(lane, _)| lanes & bit(lane) != 0) {
                needs[usize::from(pick >= split)] |= bit(if pick < split { pick } else { pick - split });
            }
            visit(Shuffle::FIRST, Id(first), needs[0]);
            visit(Shuffle::SECOND, Id(second), needs[1]);
        }
        (Op::CompositeConstruct, parts) if is_vector(id) => {
            let mut rest = u32::from(lanes);
            for (position, &part) in parts.iter().enumerate() {
                let width = width(Id(part)).min(MAX_LANES);
                visit(position, Id(part), (rest & ((1 << width) - 1)) as u16);
                rest >>= width;
            }
        }
        _ if lanes != ALL && is_vector(id) && is_lanewise(module, id) => {
            module.ids(id).for_each(|operand| visit(0, operand, if width(operand) == width(id) { lanes } else { ALL }));
        }
        _ => module.ids(id).for_each(|operand| visit(0, operand, ALL)),
    }
}

#[inline]
pub fn is_short_vector(module: &Module, value: Id) -> bool {
    (2..=MAX_LANES).contains(&module.lanes(module.ty(value)))
}

/// Whether each lane of the result depends only on the same lane of vector operands, and is safe if undefined. Integer
/// division and the conversion of a float to an integer are not, since some operands make their behaviour undefined.
fn is_lanewise(module: &Module, id: Id) -> bool {
    const OPCODES: [(Op, Op); 14] = [
        (Op::CopyObject, Op::CopyObject),
        (Op::ConvertSToF, Op::QuantizeToF16),
        (Op::Bitcast, Op::Bitcast),
        (Op::SNegate, Op::FMul),
        (Op::FDiv, Op::FDiv),
        (Op::FRem, Op::VectorTimesScalar),
        (Op::IsNan, Op::FUnordGreaterThanEqual),
        (Op::ShiftRightLogical, Op::BitCount),
        (Op::DPdx, Op::FwidthCoarse),
        (Op::GroupNonUniformBroadcast, Op::GroupNonUniformBroadcastFirst),
        (Op::GroupNonUniformShuffle, Op::GroupNonUniformShuffleDown),
        (Op::GroupNonUniformQuadBroadcast, Op::GroupNonUniformQuadSwap),
        (Op::GroupNonUniformRotateKHR, Op::GroupNonUniformRotateKHR),
        (Op::FmaKHR, Op::FmaKHR),
    ];
    const FUNCTIONS: [(Glsl, Glsl); 5] = [
        (Glsl::Round, Glsl::InverseSqrt),
        (Glsl::FMin, Glsl::Fma),
        (Glsl::Ldexp, Glsl::Ldexp),
        (Glsl::FindILsb, Glsl::FindUMsb),
        (Glsl::NMin, Glsl::NClamp),
    ];
    let is_in = |number: u32, first: u32, last: u32| (first..=last).contains(&number);
    let has_opcode = |(first, last): (Op, Op)| is_in(module.op(id).0.into(), first.0.into(), last.0.into());
    match module.glsl(id) {
        Some(function) => FUNCTIONS.iter().any(|(first, last)| is_in(function.0, first.0, last.0)),
        // The fourth operand of a reduction may be a ballot, which is a vector too.
        None if has_opcode((Op::GroupNonUniformIAdd, Op::GroupNonUniformLogicalXor)) => module.words(id).len() == 3,
        None => OPCODES.into_iter().any(has_opcode),
    }
}
