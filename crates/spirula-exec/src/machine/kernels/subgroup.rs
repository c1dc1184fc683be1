//! Operations among the active lanes of each subgroup.
//!
//! Float sums and products run in lane order, so they round the same everywhere. Other reductions are vectorized.

use spirula_ir::scalar::{Primitive, join, split};

use super::{apply_primitive, vectorized};
use crate::code::{Opcode, Scan, SubgroupOp};
use crate::compile::Step;
use crate::machine::{ActiveChunk, Batch, KernelContext};
use crate::simd::{LANES, Simd, iter_lanes, map_lanes};

/// Calls `visit` with the active lanes of each cluster of `size` lanes, where `size` is a power of two.
#[inline(always)]
fn for_each_cluster(chunks: &[ActiveChunk], size: usize, mut visit: impl FnMut(&[ActiveChunk])) {
    if size >= LANES {
        for cluster in chunks.chunk_by(|a, b| a.index() ^ b.index() < size / LANES) {
            visit(cluster);
        }
        return;
    }
    for chunk in chunks {
        for first in (0..LANES).step_by(size) {
            let mask = chunk.mask & ((1 << size) - 1) << first;
            if mask != 0 {
                visit(&[ActiveChunk { mask, ..*chunk }]);
            }
        }
    }
}

vectorized!(Subgroup, |S, step, batch| {
    let Opcode::Subgroup(operation) = step.op else { return };
    macro_rules! reduce {
        ($primitive:ident: $($name:ident $neutral:expr,)*) => {
            match $primitive {
                $(Primitive::$name => reduce_unordered::<S>(step, batch, $neutral, #[inline(always)] |a, b| Primitive::$name.apply(a, b, 0)),)*
                _ => fold_words::<S>(step, batch, Scan::Reduce, |a, b| apply_primitive($primitive, a, b, 0)),
            }
        };
    }
    match operation {
        SubgroupOp::First | SubgroupOp::Ballot => compute_ballot::<S>(step, batch, operation == SubgroupOp::First),
        SubgroupOp::MatrixMultiply => multiply_matrices(step, batch),
        SubgroupOp::Shuffle => shuffle_lanes(step, batch),
        SubgroupOp::Fold { primitive, wide: true, scan } => fold_wide(step, batch, primitive, scan),
        SubgroupOp::Fold { primitive: Primitive::FAdd, scan, .. } => {
            fold_words::<S>(step, batch, scan, |a, b| Primitive::FAdd.apply(a, b, 0))
        }
        // `FMin` and `FMax` ignore a NaN.
        SubgroupOp::Fold { primitive, scan: Scan::Reduce, .. } => reduce!(primitive:
            Add 0, Or 0, Xor 0, UMax 0, And u32::MAX, UMin u32::MAX, SMin 0x7fff_ffff, SMax 0x8000_0000,
            FMin 0x7fc0_0000, FMax 0x7fc0_0000,),
        SubgroupOp::Fold { primitive: Primitive::Add, scan, .. } => {
            fold_words::<S>(step, batch, scan, u32::wrapping_add)
        }
        SubgroupOp::Fold { primitive, scan, .. } => {
            fold_words::<S>(step, batch, scan, |a, b| apply_primitive(primitive, a, b, 0))
        }
    }
});

/// Computes a ballot, or with `finds_first` the index of the first active lane.
#[inline(always)]
fn compute_ballot<S: Simd>(step: &Step, batch: &mut Batch<'_>, finds_first: bool) {
    let (size, results) = (batch.get_cluster_size(step), batch.get_operands(step).1);
    let KernelContext { file, chunks, .. } = batch.borrow_context(step);
    for_each_cluster(
        chunks,
        size,
        #[inline(always)]
        |cluster| {
            let mut bits = 0u128;
            for &chunk in cluster {
                let lanes = chunk.mask & if finds_first { u16::MAX } else { S::nonzero(file.get(step.args[0], chunk)) };
                let shift = chunk.mask.trailing_zeros() as usize & !(size - 1);
                bits |= u128::from(lanes >> shift) << ((chunk.index() * LANES) & (size - 1));
            }
            for (index, &result) in results.iter().enumerate() {
                let word = if finds_first { bits.trailing_zeros() } else { (bits >> (32 * index)) as u32 };
                for &chunk in cluster {
                    file.set(result, chunk, S::blend(chunk.mask, [word; LANES], file.get(result, chunk)));
                }
            }
        },
    );
}

fn shuffle_lanes(step: &Step, batch: &mut Batch<'_>) {
    for index in 0..batch.active_count {
        let chunk = batch.active[index];
        let lanes = map_lanes(|lane| {
            let source = batch.find_shuffle_source(step, chunk.index() * LANES + lane);
            source.map_or(0, |source| batch.registers.get_lane(step.args[0], source))
        });
        batch.registers.set_masked(step.result, chunk, lanes);
    }
}

/// Reduces with an associative and commutative `combine`. Inactive lanes count as `neutral`.
#[inline(always)]
fn reduce_unordered<S: Simd>(step: &Step, batch: &mut Batch<'_>, neutral: u32, combine: impl Fn(u32, u32) -> u32) {
    let size = batch.get_cluster_size(step);
    let KernelContext { file, chunks, .. } = batch.borrow_context(step);
    for_each_cluster(
        chunks,
        size,
        #[inline(always)]
        |cluster| {
            let mut totals = [neutral; LANES];
            for &chunk in cluster {
                let lanes = S::blend(chunk.mask, file.get(step.args[0], chunk), [neutral; LANES]);
                totals = map_lanes(
                    #[inline(always)]
                    |lane| combine(totals[lane], lanes[lane]),
                );
            }
            totals = map_lanes(
                #[inline(always)]
                |lane| combine(totals[lane], totals[lane ^ 8]),
            );
            totals = map_lanes(
                #[inline(always)]
                |lane| combine(totals[lane], totals[lane ^ 4]),
            );
            let total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
            for &chunk in cluster {
                file.set(step.result, chunk, S::blend(chunk.mask, [total; LANES], file.get(step.result, chunk)));
            }
        },
    );
}

/// Folds 32-bit values in lane order.
#[inline(always)]
fn fold_words<S: Simd>(step: &Step, batch: &mut Batch<'_>, scan: Scan, combine: impl Fn(u32, u32) -> u32) {
    let (size, identity) = (batch.get_cluster_size(step), batch.registers.get_lane(step.args[2], 0));
    let KernelContext { file, chunks, .. } = batch.borrow_context(step);
    for_each_cluster(
        chunks,
        size,
        #[inline(always)]
        |cluster| {
            let mut total = None;
            for &chunk in cluster {
                let (values, mut results) = (file.get(step.args[0], chunk), file.get(step.result, chunk));
                for lane in iter_lanes(chunk.mask) {
                    let next = total.map_or(values[lane], |total| combine(total, values[lane]));
                    results[lane] = if scan == Scan::Exclusive { total.unwrap_or(identity) } else { next };
                    total = Some(next);
                }
                if scan != Scan::Reduce {
                    file.set(step.result, chunk, results);
                }
            }
            for &chunk in cluster.iter().filter(|_| scan == Scan::Reduce) {
                let totals = [total.unwrap_or(identity); LANES];
                file.set(step.result, chunk, S::blend(chunk.mask, totals, file.get(step.result, chunk)));
            }
        },
    );
}

/// Folds 64-bit values in lane order.
fn fold_wide(step: &Step, batch: &mut Batch<'_>, primitive: Primitive, scan: Scan) {
    let (size, (args, results)) = (batch.get_cluster_size(step), batch.get_operands(step));
    for lanes in batch.list_active_lanes().chunk_by(|a, b| a / size == b / size) {
        let read =
            |first: usize, lane| join([first, first + 1].map(|index| batch.registers.get_lane(args[index], lane)));
        let mut totals = vec![read(2, 0), read(0, lanes[0])];
        for (index, &lane) in lanes.iter().enumerate().skip(1) {
            totals.push(primitive.apply_wide(totals[index], read(0, lane), 0));
        }
        for (index, &lane) in lanes.iter().enumerate() {
            let total =
                totals[if scan == Scan::Reduce { lanes.len() } else { index + usize::from(scan == Scan::Inclusive) }];
            for (&result, word) in results.iter().zip(split(total)) {
                batch.registers.set_masked(result, ActiveChunk::from_lane(lane), [word; LANES]);
            }
        }
    }
}

/// Computes `A * B + C`, accumulating along K in order. Element `e` of a matrix is in lane `e % size` of the subgroup.
fn multiply_matrices(step: &Step, batch: &mut Batch<'_>) {
    let (size, (args, results)) = (batch.get_cluster_size(step), batch.get_operands(step));
    let [m, n, k, is_float] = [0, 1, 2, 3].map(|index| batch.registers.get_lane(args[index], 0) as usize);
    let (a, rest) = args[5..].split_at((m * k).div_ceil(size));
    let (b, c) = rest.split_at((k * n).div_ceil(size));
    let lane_count = batch.chunk_count() * LANES;
    for lanes in batch.list_active_lanes().chunk_by(|a, b| a / size == b / size) {
        let subgroup = (lanes[0] / size * size..).take(size).map(|lane| lane.min(lane_count - 1));
        let [a, b, mut c] = [a, b, c].map(|registers| {
            let elements = registers.iter().flat_map(|&register| subgroup.clone().map(move |lane| (register, lane)));
            elements.map(|(register, lane)| batch.registers.get_lane(register, lane)).collect::<Vec<_>>()
        });
        for (sums, factors) in c.chunks_mut(n).zip(a.chunks(k)).take(m) {
            for (&x, row) in factors.iter().zip(b.chunks(n)) {
                for (sum, &y) in sums.iter_mut().zip(row) {
                    *sum = if is_float != 0 {
                        Primitive::FMulAdd.apply(x, y, *sum)
                    } else {
                        x.wrapping_mul(y).wrapping_add(*sum)
                    };
                }
            }
        }
        for (&result, elements) in results.iter().zip(c.chunks(size)) {
            for &lane in lanes {
                batch.registers.set_masked(result, ActiveChunk::from_lane(lane), [elements[lane % size]; LANES]);
            }
        }
    }
}
