//! Kernels whose result in a lane depends only on registers. These are the executor's innermost loops.

use spirula_ir::scalar::{Primitive, join, split};

use super::{apply_primitive, vectorized};
use crate::code::{FUSED_PAIRS, Opcode, apply_index};
use crate::compile::{Register, Step};
use crate::machine::{ActiveChunk, Batch, KernelContext};
use crate::simd::{LANES, Simd, iter_lanes, map_lanes};

/// Computes the result of each chunk from its operands.
#[inline(always)]
fn map_chunks<S: Simd>(step: &Step, batch: &mut Batch<'_>, compute: impl Fn([[u32; LANES]; 4]) -> [u32; LANES]) {
    let (KernelContext { file, chunks, .. }, [a, b, c, d]) = (batch.borrow_context(step), step.args);
    // A uniform result's one chunk is at offset zero, so the result needs no mask on its offset.
    let result = Register { chunk_offset_mask: !0, ..step.result };
    macro_rules! lanes {
        ($chunk:ident) => {
            compute([file.get(a, $chunk), file.get(b, $chunk), file.get(c, $chunk), file.get(d, $chunk)])
        };
    }
    let is_masked = step.masked && chunks.iter().fold(u16::MAX, |lanes, chunk| lanes & chunk.mask) != u16::MAX;
    if !is_masked && chunks.last().is_some_and(|last| last.index() + 1 == chunks.len()) {
        // No chunk is skipped, so no address depends on a load.
        for offset in (0..64 * chunks.len() as u32).step_by(64) {
            let chunk = ActiveChunk { offset, ..ActiveChunk::default() };
            file.set(result, chunk, lanes!(chunk));
        }
    } else if is_masked {
        for &chunk in chunks {
            file.set(result, chunk, S::blend(chunk.mask, lanes!(chunk), file.get(result, chunk)));
        }
    } else {
        for &chunk in chunks {
            file.set(result, chunk, lanes!(chunk));
        }
    }
}

vectorized!(Apply<PRIMITIVE>, |S, step, batch| map_chunks::<S>(
    step,
    batch,
    #[inline(always)]
    |[a, b, c, _]| map_lanes(
        #[inline(always)]
        |lane| const { Primitive::ALL[PRIMITIVE] }.apply(a[lane], b[lane], c[lane])
    )
));

vectorized!(Fused<PAIR>, |S, step, batch| map_chunks::<S>(
    step,
    batch,
    #[inline(always)]
    |[a, b, c, _]| map_lanes(
        #[inline(always)]
        |lane| {
            let inner = const { FUSED_PAIRS[PAIR].0 }.apply(a[lane], b[lane], 0);
            const { FUSED_PAIRS[PAIR].1 }.apply(inner, c[lane], 0)
        }
    )
));

vectorized!(UnpackUnorm8, |S, step, batch| map_chunks::<S>(
    step,
    batch,
    #[inline(always)]
    |[word, shift, ..]| map_lanes(|lane| ((word[lane].wrapping_shr(shift[lane]) & 255) as i32 as f32 / 255.0).to_bits())
));

vectorized!(Move, |S, step, batch| map_chunks::<S>(step, batch, |[a, ..]| a));

vectorized!(Index, |S, step, batch| map_chunks::<S>(
    step,
    batch,
    #[inline(always)]
    |[a, b, c, d]| map_lanes(|lane| apply_index(a[lane], b[lane], c[lane], d[lane]))
));

vectorized!(Quad, |S, step, batch| {
    let Opcode::Quad(from) = step.op else { return };
    let [odd, high] =
        [1, 2].map(|bit| (0..4).fold(0, |mask, lane| mask | if from[lane] & bit != 0 { 0x1111 << lane } else { 0 }));
    map_chunks::<S>(
        step,
        batch,
        #[inline(always)]
        |[a, ..]| {
            let low = S::blend(odd, map_lanes(|lane| a[lane & !3 | 1]), map_lanes(|lane| a[lane & !3]));
            S::blend(high, S::blend(odd, map_lanes(|lane| a[lane | 3]), map_lanes(|lane| a[lane & !3 | 2])), low)
        },
    );
});

/// Executes a primitive that has no vectorized kernel, one lane at a time.
pub fn execute_scalar(step: &Step, batch: &mut Batch<'_>) {
    let (args, results) = batch.get_operands(step);
    for index in 0..batch.get_chunks(step).len() {
        let (chunk, mut lanes) = (batch.get_chunks(step)[index], [[0; LANES]; 2]);
        // A uniform result is computed once.
        for lane in iter_lanes(if step.result.is_uniform() { 1 } else { chunk.mask }) {
            let arg = |index: usize| args.get(index).map_or(0, |&arg| batch.registers.get(arg, chunk)[lane]);
            let wide = |index: usize| join([arg(2 * index), arg(2 * index + 1)]);
            [lanes[0][lane], lanes[1][lane]] = match step.op {
                Opcode::Wide(primitive) => split(primitive.apply_wide(wide(0), wide(1), wide(2))),
                Opcode::Primitive(primitive) => [apply_primitive(primitive, arg(0), arg(1), arg(2)), 0],
                _ => [batch.slots.get(arg(0)).region.size, 0],
            };
        }
        for (&result, lanes) in results.iter().zip(lanes) {
            batch.registers.set_masked(result, chunk, if result.is_uniform() { [lanes[0]; LANES] } else { lanes });
        }
    }
}
