//! The kernel of atomic operations on buffers, workgroup memory and texels.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use spirula_ir::scalar::{Primitive, join, split};

use super::access::AccessWindow;
use super::{apply_primitive, vectorized};
use crate::abi::region;
use crate::code::{Access, AtomicUpdate, Opcode};
use crate::compile::Step;
use crate::error::FaultKind;
use crate::machine::{Batch, KernelContext};
use crate::memory::Memory;
use crate::simd::{LANES, Simd, iter_lanes};

vectorized!(
    /// Workgroup memory belongs to one thread, so its atomics are plain loads and stores.
    WordAtomic,
    |S, step, batch| {
        let (Opcode::Atomic(atomic), region) = (step.op, step.args[1]) else { return };
        let is_workgroup = region.is_uniform()
            && batch.registers.get_lane(region, 0) == region::WORKGROUP
            && !batch.executable.options().reverse_order;
        match atomic.update {
            AtomicUpdate::Combine(Primitive::Add) if is_workgroup => {
                update_owned_words::<S>(step, batch, u32::wrapping_add)
            }
            AtomicUpdate::Combine(primitive) if is_workgroup => {
                update_owned_words::<S>(step, batch, |old, value| apply_primitive(primitive, old, value, 0))
            }
            _ => execute_atomic(step, batch),
        }
    }
);

#[inline(always)]
fn update_owned_words<S: Simd>(step: &Step, batch: &mut Batch<'_>, combine: impl Fn(u32, u32) -> u32) {
    let KernelContext { file, chunks, slots, .. } = batch.borrow_context(step);
    let (window, mut any_outside) =
        (AccessWindow::new(slots.get(region::WORKGROUP).region, Access { offset: 0, bytes: 4 }), 0);
    for &chunk in chunks {
        let (outside, indices) = window.locate::<S>(file.get(step.args[0], chunk), chunk);
        let (indices, values) =
            (S::blend(chunk.mask & !outside, indices, [u32::MAX; LANES]), file.get(step.args[2], chunk));
        let mut old_values = [0; LANES];
        for lane in 0..LANES {
            if let Some(word) = window.words.get(indices[lane] as usize) {
                old_values[lane] = word.load(Relaxed);
                word.store(combine(old_values[lane], values[lane]), Relaxed);
            }
        }
        file.set(step.result, chunk, S::blend(chunk.mask, old_values, file.get(step.result, chunk)));
        any_outside |= outside;
    }
    if any_outside != 0 {
        batch.record_fault(FaultKind::OutOfBounds, step.source);
    }
}

pub fn execute_atomic(step: &Step, batch: &mut Batch<'_>) {
    let (Opcode::Atomic(atomic), (args, results)) = (step.op, batch.get_operands(step)) else { return };
    let half = |primitive, a, b| apply_primitive(primitive, a, b, 0);
    let update = |old: u64, value: u64, comparand: u64| match (atomic.update, atomic.bytes) {
        (AtomicUpdate::Keep, _) => None,
        (AtomicUpdate::Exchange, _) => Some(value),
        (AtomicUpdate::CompareExchange, _) => (old == comparand).then_some(value),
        (AtomicUpdate::Combine(primitive), 8) => Some(primitive.apply_wide(old, value, 0)),
        (AtomicUpdate::Combine(primitive), 4) => Some(apply_primitive(primitive, old as u32, value as u32, 0).into()),
        (AtomicUpdate::Combine(primitive), _) => {
            let [a, b] = [old, value].map(|bits| half(Primitive::FromHalf, bits as u32, 0));
            Some(half(Primitive::ToHalf, half(primitive, a, b), 0).into())
        }
    };
    let is_reversed = batch.executable.options().reverse_order;
    for index in 0..batch.active_count {
        let index = if is_reversed { batch.active_count - 1 - index } else { index };
        let (chunk, mut old_values) = (batch.active[index], [[0; LANES]; 2]);
        let mask = chunk.mask & !batch.helpers[chunk.index()];
        for lane in iter_lanes(if is_reversed { mask.reverse_bits() } else { mask }) {
            let lane = if is_reversed { LANES - 1 - lane } else { lane };
            let arg: [u32; 6] = std::array::from_fn(|index| batch.registers.get(args[index], chunk)[lane]);
            let region = batch.slots.get(arg[1]).region;
            let Some(offset) = region.locate(chunk.index() * LANES + lane, arg[0].into(), atomic.bytes) else {
                if !atomic.texel {
                    batch.record_fault(FaultKind::OutOfBounds, step.source);
                }
                continue;
            };
            let update = |old| update(old, join([arg[2], arg[3]]), join([arg[4], arg[5]]));
            [old_values[0][lane], old_values[1][lane]] =
                split(update_atomically(region.memory, offset, atomic.bytes, update));
        }
        results.iter().zip(old_values).for_each(|(&result, lanes)| batch.registers.set_masked(result, chunk, lanes));
    }
}

/// Applies `update` atomically to the value at `offset`, and returns the old value.
fn update_atomically(memory: &Memory, offset: usize, bytes: u8, update: impl Fn(u64) -> Option<u64>) -> u64 {
    /// Memory consists of 32-bit atomics, so atomics of other sizes are serialized by this lock.
    static LOCK: Mutex<()> = Mutex::new(());
    if let Some(word) = memory.words().get(offset / 4).filter(|_| bytes == 4) {
        let (Ok(old) | Err(old)) = word.try_update(SeqCst, SeqCst, |old| update(old.into()).map(|new| new as u32));
        return old.into();
    }
    let _guard = LOCK.lock();
    let old = memory.read(offset, bytes);
    update(old).inspect(|&new| memory.write(offset, bytes, new));
    old
}
