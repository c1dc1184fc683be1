//! The kernels of ray queries, and of calls between ray-tracing shaders. Both keep their state in private memory.

use spirula_grammar::RayFlags;

use crate::abi::{hit, lane, query, ray, region};
use crate::code::{Opcode, QueryAction};
use crate::compile::Step;
use crate::error::FaultKind;
use crate::machine::{Batch, Call};
use crate::memory::Buffer;
use crate::scene::{find_next_candidate, has_flag};
use crate::simd::LANES;

impl Batch<'_> {
    /// The byte offsets in the scratch memory of `count` private words of `lane`, from its own byte `offset`.
    fn locate_private_words(&self, lane: usize, offset: u32, count: usize) -> Vec<usize> {
        (0..count as u32).map(|word| 4 * (self.scratch.get_private_index(offset / 4 + word, 0) + lane)).collect()
    }
}

fn commit_candidate(state: &mut [u32]) {
    state.copy_within(query::CANDIDATE..query::COMMITTED, query::COMMITTED);
    if has_flag(state[ray::FLAGS], RayFlags::TerminateOnFirstHitKHR) {
        state[query::CURSOR] = u32::MAX;
    }
}

pub fn execute_query(step: &Step, batch: &mut Batch<'_>) {
    let memory = &batch.scratch.private;
    for lane in batch.list_active_lanes() {
        let offset = batch.registers.get_lane(step.args[0], lane);
        if u64::from(offset) + 4 * query::WORDS as u64 > batch.executable.properties().private_bytes {
            batch.record_fault(FaultKind::OutOfBounds, step.source);
            continue;
        }
        let offsets = batch.locate_private_words(lane, offset, query::WORDS);
        let mut state: Vec<u32> = offsets.iter().map(|offset| memory.word(offset / 4)).collect();
        if step.op == Opcode::RayQuery(QueryAction::Commit) {
            commit_candidate(&mut state);
        } else {
            let (scene, first_node) = (batch.slots.get(state[ray::SCENE]).region, state[query::CURSOR]);
            loop {
                let t_max = state
                    [if state[query::COMMITTED + hit::TYPE] == 0 { ray::T_MAX } else { query::COMMITTED + hit::T }];
                let (ray, rest) = state.split_at_mut(query::CURSOR);
                let candidate =
                    find_next_candidate(&scene, ray, f32::from_bits(t_max), &mut rest[0]).unwrap_or([0; hit::WORDS]);
                state[query::CANDIDATE..query::COMMITTED].copy_from_slice(&candidate);
                if candidate[hit::TYPE] != hit::TRIANGLE || candidate[hit::OPAQUE] == 0 {
                    break;
                }
                commit_candidate(&mut state);
            }
            batch.unreported_steps += u64::from(state[query::CURSOR].wrapping_sub(first_node).min(256));
        }
        let is_undefined = offsets[..ray::WORDS].iter().any(|&offset| memory.is_undefined(offset, 4));
        for (&offset, &word) in offsets.iter().zip(&state).skip(ray::WORDS) {
            memory.write(offset, 4, word.into());
            memory.set_undefined(offset, 4, is_undefined);
        }
    }
}

pub fn execute_call(step: &Step, batch: &mut Batch<'_>) {
    let (memory, lanes) = (&batch.scratch.private, batch.list_active_lanes());
    let [offset, count] = [0, 1].map(|index| batch.registers.get_lane(step.args[index], 0));
    let build_call = |&lane: &usize| {
        let offsets = batch.locate_private_words(lane, offset, count as usize);
        let words: Vec<u32> = offsets.iter().map(|offset| memory.word(offset / 4)).collect();
        // Each shader numbers its descriptor tables differently, but all share the table of buffers.
        let (scene, buffers) =
            (batch.slots.get(words[ray::SCENE]).region.memory, &batch.slots.tables[region::ADDRESSES as usize]);
        let index = buffers.iter().position(|slot| std::ptr::eq(slot.region.memory, scene));
        Call {
            records: [lane::INPUT_RECORD, lane::OUTPUT_RECORD]
                .map(|word| batch.get_output(word, lane / LANES)[lane % LANES]),
            words,
            is_undefined: offsets.iter().map(|&offset| memory.is_undefined(offset, 4)).collect(),
            scene: index.map(|index| Buffer(index as u32)),
            ends_caller: false,
        }
    };
    let mut calls: Vec<Call> = lanes.iter().map(build_call).collect();
    let is_stopped = !(batch.call_handler)(&mut calls);
    batch.results.stopped |= is_stopped;
    for (lane, call) in lanes.into_iter().zip(calls) {
        for (offset, word) in batch.locate_private_words(lane, offset, count as usize).into_iter().zip(call.words) {
            memory.write(offset, 4, word.into());
            memory.set_undefined(offset, 4, false);
        }
        batch.mask[lane / LANES] &= !(u16::from(call.ends_caller || is_stopped) << (lane % LANES));
    }
    batch.update_active_chunks();
}
