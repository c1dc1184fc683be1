//! Load and store kernels.
//!
//! Every lane's address is checked against its region. An out-of-bounds load gives zero, an out-of-bounds store is
//! dropped, and both are faults. Lanes that access one word, or consecutive words, use one scalar or vector move.

use std::sync::atomic::Ordering::Relaxed;

use super::vectorized;
use crate::code::{Access, Opcode};
use crate::compile::Step;
use crate::error::FaultKind;
use crate::machine::{ActiveChunk, Batch, KernelContext, group_lanes_by_value};
use crate::memory::Region;
use crate::simd::{LANES, Simd, gather, get_vector, iter_lanes, map_lanes, scatter};

/// A region with its bounds precomputed for accesses of one size at one constant offset.
#[derive(Clone, Copy)]
pub(super) struct AccessWindow<'r> {
    region: Region<'r>,
    pub words: &'r [std::sync::atomic::AtomicU32],
    /// A dynamic offset must be below `limit`, and `bias` is added to it.
    limit: u32,
    bias: u32,
}

impl<'r> AccessWindow<'r> {
    #[inline(always)]
    pub fn new(region: Region<'r>, access: Access) -> AccessWindow<'r> {
        let (limit, bias) = region.get_bounds(access.offset, access.bytes);
        AccessWindow { region, words: region.memory.words(), limit, bias }
    }

    /// Returns the out-of-bounds lanes, and the index of each lane's word.
    #[inline(always)]
    pub fn locate<S: Simd>(&self, offsets: [u32; LANES], chunk: ActiveChunk) -> (u16, [u32; LANES]) {
        let mut indices = map_lanes(|lane| offsets[lane].wrapping_add(self.bias) / 4);
        if let Some(bases) = self.region.bases.get(chunk.index()) {
            indices = map_lanes(|lane| indices[lane].wrapping_mul(self.region.scale).wrapping_add(bases.0[lane]));
        }
        (S::nonzero(map_lanes(|lane| u32::from(offsets[lane] >= self.limit))) & chunk.mask, indices)
    }

    /// Returns the out-of-bounds lanes, and the loaded values.
    #[inline(always)]
    fn load<S: Simd>(&self, offsets: [u32; LANES], chunk: ActiveChunk, bytes: u8) -> (u16, [u32; LANES]) {
        let word = |index: u32| self.words.get(index as usize).map_or(0, |word| word.load(Relaxed));
        if self.region.bases.is_empty()
            && bytes == 4
            && offsets[0] == offsets[LANES - 1]
            && offsets[0] < self.limit
            && S::nonzero(map_lanes(|lane| offsets[lane] ^ offsets[0])) == 0
        {
            return (0, [word(offsets[0].wrapping_add(self.bias) / 4); LANES]);
        }
        let (outside, indices) = self.locate::<S>(offsets, chunk);
        let first_lane = chunk.mask.trailing_zeros() as usize % LANES;
        let first = if first_lane == 0 { indices[0] } else { indices[first_lane] };
        let mut lanes = if S::nonzero(map_lanes(|lane| indices[lane] ^ first)) & chunk.mask == 0 {
            [word(first); LANES]
        } else if let Some(start) = find_vector_start::<S>(indices, first, first_lane, chunk.mask)
            && let Some(words) = get_vector(self.words, start)
        {
            S::load_shared(words)
        } else {
            gather(self.words, indices)
        };
        if bytes < 4 {
            lanes = map_lanes(|lane| {
                lanes[lane] >> (offsets[lane].wrapping_add(self.bias) % 4 * 8) & !(u32::MAX << (8 * bytes))
            });
        }
        (outside, if outside == 0 { lanes } else { S::blend(outside, [0; LANES], lanes) })
    }

    /// Stores `values`, and returns the out-of-bounds lanes.
    #[inline(always)]
    fn store<S: Simd>(&self, offsets: [u32; LANES], chunk: ActiveChunk, bytes: u8, values: [u32; LANES]) -> u16 {
        let (outside, indices) = self.locate::<S>(offsets, chunk);
        let mask = chunk.mask & !outside;
        if bytes < 4 {
            for lane in iter_lanes(mask) {
                let offset = 4 * indices[lane] as usize + offsets[lane].wrapping_add(self.bias) as usize % 4;
                self.region.memory.write(offset, bytes, values[lane].into());
            }
            return outside;
        }
        // A masked vector store rewrites the words of inactive lanes, so it is used only on this thread's own memory.
        let (mut rest, is_owned) = (mask, !self.region.bases.is_empty());
        while rest == u16::MAX || is_owned && rest != 0 {
            let first_lane = rest.trailing_zeros() as usize % LANES;
            let start = indices[first_lane].wrapping_sub(first_lane as u32);
            let run = rest & !S::nonzero(map_lanes(|lane| indices[lane] ^ start.wrapping_add(lane as u32)));
            match get_vector(self.words, start as usize) {
                Some(words) if run == u16::MAX => S::store_shared(words, values),
                Some(words) if is_owned && run.count_ones() > 2 => {
                    S::store_shared(words, S::blend(run, values, S::load_shared(words)))
                }
                _ => break,
            }
            rest &= !run;
        }
        scatter(self.words, indices, values, rest);
        outside
    }
}

/// If the lanes of `mask` access consecutive words, the index that corresponds to lane 0. `first` is the index of
/// `first_lane`.
#[inline(always)]
fn find_vector_start<S: Simd>(indices: [u32; LANES], first: u32, first_lane: usize, mask: u16) -> Option<usize> {
    let start = first.wrapping_sub(first_lane as u32);
    (S::nonzero(map_lanes(|lane| indices[lane] ^ start.wrapping_add(lane as u32))) & mask == 0)
        .then_some(start as usize)
}

/// The index of the private word that every lane of `step` accesses, if there is one and it is in bounds.
#[inline(always)]
fn find_private_word(step: &Step, batch: &Batch<'_>, access: Access) -> Option<u32> {
    let get_uniform =
        |index: usize| step.args[index].is_uniform().then(|| batch.registers.get_lane(step.args[index], 0));
    let offset = get_uniform(0)?.checked_add(access.offset)?;
    let is_inside = u64::from(offset) + 4 <= batch.executable.properties().private_bytes;
    (get_uniform(1)? == crate::abi::region::PRIVATE && access.bytes == 4 && is_inside).then_some(offset / 4)
}

vectorized!(Load, |S, step, batch| {
    let (Opcode::Load(access), [offset, region, ..], mut outside) = (step.op, step.args, 0) else { return };
    let (scratch, private_word) = (batch.scratch, find_private_word(step, batch, access));
    let KernelContext { file, chunks, slots, helpers } = batch.borrow_context(step);
    if let Some(word) = private_word {
        for &chunk in chunks {
            let lanes = scratch.read_private(word, chunk.index());
            file.set(
                step.result,
                chunk,
                if step.masked { S::blend(chunk.mask, lanes, file.get(step.result, chunk)) } else { lanes },
            );
        }
    } else if region.is_uniform() {
        let window = AccessWindow::new(slots.get(file.get(region, ActiveChunk::default())[0]).region, access);
        for &chunk in chunks {
            let (failed_lanes, mut lanes) = window.load::<S>(file.get(offset, chunk), chunk, access.bytes);
            if step.masked {
                lanes = S::blend(chunk.mask, lanes, file.get(step.result, chunk));
            }
            file.set(step.result, chunk, lanes);
            outside |= failed_lanes & !helpers[chunk.index()];
        }
    } else {
        for &chunk in chunks {
            let offsets = file.get(offset, chunk);
            for (region, mask) in group_lanes_by_value::<S>(file.get(region, chunk), chunk.mask) {
                let window = AccessWindow::new(slots.get(region).region, access);
                let (failed_lanes, lanes) = window.load::<S>(offsets, ActiveChunk { mask, ..chunk }, access.bytes);
                file.set(step.result, chunk, S::blend(mask, lanes, file.get(step.result, chunk)));
                outside |= failed_lanes & !helpers[chunk.index()];
            }
        }
    }
    if outside != 0 {
        batch.record_fault(FaultKind::OutOfBounds, step.source);
    }
});

vectorized!(Store, |S, step, batch| {
    let (Opcode::Store(access), [offset, region, value, _], mut outside) = (step.op, step.args, 0) else { return };
    let (scratch, private_word) = (batch.scratch, find_private_word(step, batch, access));
    let KernelContext { file, chunks, slots, helpers } = batch.borrow_context(step);
    if let Some(word) = private_word {
        for &chunk in chunks {
            let lanes = S::blend(chunk.mask, file.get(value, chunk), scratch.read_private(word, chunk.index()));
            scratch.write_private(word, chunk.index(), lanes);
        }
        return;
    }
    let mut last = (0, AccessWindow::new(slots.get(0).region, access));
    for &chunk in chunks {
        let helpers = helpers[chunk.index()];
        for (region, mask) in group_lanes_by_value::<S>(file.get(region, chunk), chunk.mask) {
            if region != last.0 {
                last = (region, AccessWindow::new(slots.get(region).region, access));
            }
            let mask = if last.1.region.private { mask } else { mask & !helpers };
            outside |= last.1.store::<S>(
                file.get(offset, chunk),
                ActiveChunk { mask, ..chunk },
                access.bytes,
                file.get(value, chunk),
            ) & !helpers;
        }
    }
    if outside != 0 {
        batch.record_fault(FaultKind::OutOfBounds, step.source);
    }
});

/// Zeroes private words, so that a read of an uninitialized variable gives the same result on any thread.
pub fn reset_private(step: &Step, batch: &mut Batch<'_>) {
    let [offset, count] = [0, 1].map(|index| batch.registers.get(step.args[index], ActiveChunk::default())[0]);
    for word in offset / 4..offset / 4 + count {
        batch.get_chunks(step).iter().for_each(|chunk| batch.set_input(word, chunk.index(), [0; LANES]));
    }
}
