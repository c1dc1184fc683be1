//! The scheduler: runs a block, moves its lanes to their successors, and selects the earliest block with waiting lanes.
#![allow(unsafe_code)]

use super::kernels::Kernel;
use super::native::{MAX_LINEAR_CASES, NativeCode, Segment};
use super::{ActiveChunk, Batch, MAX_CHUNKS, Mask, group_lanes_by_value};
use crate::code::Terminator;
use crate::compile::{Block, Step};
use crate::error::FaultKind;
use crate::simd::{Routine, Simd, map_lanes};

pub struct Schedule;

impl Routine for Schedule {
    type Input<'a> = ();
    type State<'a> = Batch<'a>;

    #[inline(always)]
    fn run<S: Simd>(_: &(), batch: &mut Batch<'_>) {
        let (executable, limit) = (batch.executable, batch.executable.options().limits.steps);
        let (mut next, mut steps) = (Some(0), 0);
        batch.waiting.clear();
        batch.waiting_masks.clear();
        batch.free_masks.clear();
        batch.is_active_list_current = false;
        while let Some(index) = next {
            let block = &executable.blocks()[index as usize];
            // A chunk is two vectors of eight lanes.
            let vectors = S::find_nonzero_bytes(&batch.mask);
            steps += block.cost * u64::from(((vectors | vectors >> 1) & (u128::MAX / 3)).count_ones());
            if steps > limit {
                batch.refresh_active_chunks();
                batch.record_fault(FaultKind::StepLimit, block.source);
                break;
            }
            if let Some(native) = executable.native_code() {
                batch.run_segments(native, index as usize, vectors);
            } else if batch.checker.is_none() {
                batch.interpret_steps(executable.get_steps(block.steps.clone()));
            } else {
                batch.refresh_active_chunks();
                if !batch.run_checked_block(block) {
                    break;
                }
            }
            next = batch.follow_terminator::<S>(block);
        }
        batch.results.steps = batch.results.steps.max(steps);
        batch.unreported_steps += steps;
    }
}

#[inline(always)]
fn combine_masks(a: &Mask, b: &Mask, combine: impl Fn(u16, u16) -> u16) -> Mask {
    let mut result = [0; MAX_CHUNKS];
    for chunk in 0..MAX_CHUNKS {
        result[chunk] = combine(a[chunk], b[chunk]);
    }
    result
}

impl Batch<'_> {
    #[inline(always)]
    pub(super) fn run_step(&mut self, kernel: Kernel, step: &Step) {
        // SAFETY: `Executable::new` selected `kernel` for this processor, and checked the registers of `step`.
        unsafe { kernel(step, self) }
    }

    #[inline(always)]
    fn interpret_steps(&mut self, steps: &[(Kernel, Step)]) {
        self.refresh_active_chunks();
        for (kernel, step) in steps {
            self.run_step(*kernel, step);
        }
    }

    /// Runs a block of a program that has native code. `vectors` has a bit for each byte of the mask that is not zero.
    #[inline(always)]
    fn run_segments(&mut self, native: &NativeCode, block_index: usize, vectors: u128) {
        for segment in native.get_segments(block_index) {
            match segment {
                Segment::Interpreted(steps) => self.interpret_steps(self.executable.get_steps(steps.clone())),
                Segment::Native(entry) => {
                    let masks = [&self.mask, &self.helpers];
                    // SAFETY: `Batch::new` initialized the file, and `Batch::run` checked the lanes of the mask.
                    if let Some(index) = unsafe { native.run_region(entry, &mut self.registers, masks, vectors) }
                        && combine_masks(&self.mask, &self.helpers, |lanes, helpers| lanes & !helpers)
                            != [0; MAX_CHUNKS]
                    {
                        self.record_fault(
                            FaultKind::OutOfBounds,
                            self.executable.get_steps(index..index + 1)[0].1.source,
                        );
                    }
                }
            }
        }
    }

    /// Lists the chunks with active lanes, unless the mask has not changed since the last time.
    #[inline(always)]
    fn refresh_active_chunks(&mut self) {
        if !self.is_active_list_current {
            self.update_active_chunks();
        }
    }

    #[inline(always)]
    pub(super) fn update_active_chunks(&mut self) {
        let mut count = 0;
        for chunk in 0..self.chunk_count().min(MAX_CHUNKS) {
            self.active[count % MAX_CHUNKS] = ActiveChunk { offset: 64 * chunk as u32, mask: self.mask[chunk] };
            count += usize::from(self.mask[chunk] != 0);
        }
        (self.active_count, self.is_active_list_current) = (count, true);
    }

    /// Executes the terminator of `block`, and returns the next block to run.
    #[inline(always)]
    fn follow_terminator<S: Simd>(&mut self, block: &Block) -> Option<u32> {
        let uniform = block.operand.is_uniform().then(|| self.registers.get(block.operand, ActiveChunk::default())[0]);
        let case = |cases: &[(u32, u32)], value| {
            cases.binary_search_by_key(&value, |case| case.0).ok().map(|index| cases[index].1)
        };
        let target = match (&block.terminator, uniform) {
            _ if S::is_zero(&self.mask) => return self.resume_waiting(),
            (&Terminator::Jump(target), _) => target,
            (&Terminator::Branch(_, targets), Some(condition)) => targets[usize::from(condition == 0)],
            (&Terminator::Branch(_, [true_target, false_target]), None) => {
                let taken = self.test_operand::<S>(block, 0, None);
                let not_taken = combine_masks(&self.mask, &taken, |lanes, taken| lanes ^ taken);
                if S::is_zero(&taken) {
                    false_target
                } else if S::is_zero(&not_taken) {
                    true_target
                } else if true_target > false_target {
                    self.suspend_lanes(true_target, &taken);
                    false_target
                } else {
                    self.suspend_lanes(false_target, &not_taken);
                    true_target
                }
            }
            (Terminator::Switch(_, default, cases), Some(value)) => case(cases, value).unwrap_or(*default),
            (Terminator::Switch(_, default, cases), None) if cases.len() <= MAX_LINEAR_CASES => {
                for (index, &(value, target)) in cases.iter().enumerate() {
                    let taken = self.test_operand::<S>(block, index, Some(value));
                    if !S::is_zero(&taken) {
                        self.suspend_lanes(target, &taken);
                    }
                }
                if S::is_zero(&self.mask) {
                    return self.resume_waiting();
                }
                *default
            }
            (Terminator::Switch(_, default, cases), None) => {
                self.refresh_active_chunks();
                for index in 0..self.active_count {
                    let chunk = self.active[index];
                    for (value, lanes) in
                        group_lanes_by_value::<S>(*self.registers.get(block.operand, chunk), chunk.mask)
                    {
                        let index = self.find_or_insert_waiting(case(cases, value).unwrap_or(*default));
                        self.waiting_masks[index][chunk.index()] |= lanes;
                    }
                }
                return self.resume_waiting();
            }
            (Terminator::End, _) => return self.resume_waiting(),
            (Terminator::Kill | Terminator::Unreachable, _) => {
                if let Terminator::Unreachable = block.terminator {
                    self.refresh_active_chunks();
                    self.record_fault(FaultKind::Unreachable, block.source);
                }
                self.demote();
                return self.resume_waiting();
            }
        };
        if self.waiting.last().is_none_or(|waiting| target < waiting.0) {
            return Some(target);
        }
        let lanes = self.mask;
        self.suspend_lanes(target, &lanes);
        self.resume_waiting()
    }

    #[inline(always)]
    pub(super) fn demote(&mut self) {
        self.helpers = combine_masks(&self.helpers, &self.mask, |helpers, lanes| helpers | lanes);
    }

    /// The active lanes in which the operand of `block` equals `case`, or without one, is not zero. This is the test at
    /// `test_index` of the terminator.
    #[inline(always)]
    fn test_operand<S: Simd>(&mut self, block: &Block, test_index: usize, case: Option<u32>) -> Mask {
        if let Some(native) = self.executable.native_code() {
            let result = native.get_test_result(&self.registers, test_index);
            return combine_masks(&self.mask, &result, |lanes, result| lanes & result);
        }
        self.refresh_active_chunks();
        let (file, value, flip) =
            (self.registers.borrow_file(), case.unwrap_or(0), u16::from(case.is_some()).wrapping_neg());
        let mut taken = [0; MAX_CHUNKS];
        for &chunk in &self.active[..self.active_count] {
            let words = file.get(block.operand, chunk);
            taken[chunk.index()] = (S::nonzero(map_lanes(|lane| words[lane] ^ value)) ^ flip) & chunk.mask;
        }
        taken
    }

    /// Deactivates `lanes`, and makes them wait at `block`.
    #[inline(always)]
    fn suspend_lanes(&mut self, block: u32, lanes: &Mask) {
        let index = self.find_or_insert_waiting(block);
        self.waiting_masks[index] = combine_masks(&self.waiting_masks[index], lanes, |waiting, lanes| waiting | lanes);
        self.mask = combine_masks(&self.mask, lanes, |active, lanes| active & !lanes);
        self.is_active_list_current = false;
    }

    /// The index in `waiting_masks` of the lanes that wait at `block`. The block is added to `waiting` if it is absent.
    #[inline(always)]
    fn find_or_insert_waiting(&mut self, block: u32) -> usize {
        let mut position = self.waiting.len();
        while position > 0 && self.waiting[position - 1].0 < block {
            position -= 1;
        }
        if position > 0 && self.waiting[position - 1].0 == block {
            return self.waiting[position - 1].1 as usize;
        }
        let index = self.free_masks.pop().unwrap_or_else(|| {
            self.waiting_masks.push([0; MAX_CHUNKS]);
            self.waiting_masks.len() as u32 - 1
        });
        // The list is short, and shifting it by hand avoids a call of `memmove`.
        let mut entry = (block, index);
        for later in &mut self.waiting[position..] {
            std::mem::swap(later, &mut entry);
        }
        self.waiting.push(entry);
        index as usize
    }

    #[inline(always)]
    fn resume_waiting(&mut self) -> Option<u32> {
        let (block, index) = self.waiting.pop()?;
        self.mask = std::mem::replace(&mut self.waiting_masks[index as usize], [0; MAX_CHUNKS]);
        self.free_masks.push(index);
        self.is_active_list_current = false;
        Some(block)
    }
}
