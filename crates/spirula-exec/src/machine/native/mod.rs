//! Compiles runs of arithmetic, loads and private stores to AVX2 code, in time linear in the steps.
//!
//! The interpreter passes every intermediate value through the register file. A *native region* keeps them in vector
//! registers, and gives the same bits. Control flow and all other steps stay with the interpreter, as does the whole
//! program in a checked run or without executable memory.
//!
//! The code accesses only registers that `Executable::new` has checked, the data of its `DataLayout`, and words of memory
//! whose indices it has clamped. Its loads of shared memory are equivalent to relaxed atomic loads.
#![allow(unsafe_code)]

mod builder;
mod data;
mod emit;
mod encode;
mod mapping;
mod primitives;
#[cfg(test)]
mod tests;
mod translate;

use std::ops::Range;

use super::registers::Registers;
use super::{Mask, SlotTables};
use crate::code::Terminator;
use crate::compile::{Block, Program};
use data::DataLayout;
use encode::Assembler;
use mapping::Mapping;
use translate::{Constants, Translator};

/// A switch with more cases uses a binary search per selector value, instead of testing every case.
pub const MAX_LINEAR_CASES: usize = 8;
/// The maximum number of steps in a region, so that its loop stays in the processor's decoded-instruction cache.
const MAX_REGION_STEPS: usize = 128;
/// With these limits, every displacement and jump fits 32 signed bits.
const MAX_FILE_CHUNKS: usize = 1 << 23;
const MAX_STEPS: usize = 1 << 20;

/// Consecutive steps of a block.
pub enum Segment {
    Interpreted(Range<usize>),
    Native(Entry),
}

/// The byte offset of a region's function.
pub struct Entry(usize);

pub struct NativeCode {
    mapping: Mapping,
    data: DataLayout,
    segments: Vec<Segment>,
    /// For each block, the index of its first segment; and then the segment count.
    block_starts: Vec<usize>,
    pub code_size: usize,
}

/// The tests of a terminator whose operand differs between lanes: `None` for not zero, or the value of a case.
fn list_tests(block: &Block) -> Vec<Option<u32>> {
    match &block.terminator {
        _ if block.operand.is_uniform() => Vec::new(),
        Terminator::Branch(..) => vec![None],
        Terminator::Switch(_, _, cases) if cases.len() <= MAX_LINEAR_CASES => {
            cases.iter().map(|case| Some(case.0)).collect()
        }
        _ => Vec::new(),
    }
}

impl NativeCode {
    /// Compiles `program`, whose registers must be within its file. Returns `None` if it has to be interpreted.
    pub fn compile(program: &Program, private_bytes: u64) -> Option<NativeCode> {
        let Program { steps, blocks, layout, .. } = program;
        if layout.file_chunks > MAX_FILE_CHUNKS || steps.len() + blocks.len() > MAX_STEPS {
            return None;
        }
        let constants = Constants(&program.constants);
        let mut data = DataLayout::new(*layout, &program.constants, MAX_LINEAR_CASES);
        let (mut assembler, mut segments, mut block_starts) = (Assembler::default(), Vec::new(), vec![0]);
        for block in blocks {
            let (mut start, mut tests) = (block.steps.start, list_tests(block));
            while start < block.steps.end || !tests.is_empty() {
                let rest = &steps[start..block.steps.end];
                let interpreted_count = rest.iter().take_while(|step| !constants.is_supported(step)).count();
                if interpreted_count != 0 {
                    segments.push(Segment::Interpreted(start..start + interpreted_count));
                    start += interpreted_count;
                    continue;
                }
                let count = rest.iter().take(MAX_REGION_STEPS).take_while(|step| constants.is_supported(step)).count();
                let own_tests = if count == rest.len() { std::mem::take(&mut tests) } else { Vec::new() };
                let end_time = if own_tests.is_empty() { rest[count - 1].time } else { block.time };
                let mut translator = Translator::new(&mut data, constants, (private_bytes / 4) as u32, end_time);
                rest[..count]
                    .iter()
                    .zip(start as u32..)
                    .for_each(|(step, index)| translator.translate_step(step, index));
                for (index, case) in own_tests.into_iter().enumerate() {
                    translator.translate_test(block.operand, case, index);
                }
                let graph = translator.into_graph();
                segments.push(Segment::Native(Entry(assembler.bytes.len())));
                emit::emit_function(&mut assembler, &mut data, &graph);
                start += count;
            }
            block_starts.push(segments.len());
        }
        let code_size = assembler.bytes.len();
        Some(NativeCode { mapping: Mapping::new(&assembler.bytes)?, data, segments, block_starts, code_size })
    }

    /// The chunks of a register file that also holds the data of this code.
    pub fn get_chunk_count(&self) -> usize {
        self.data.size.div_ceil(64) as usize
    }

    pub fn initialize_file(&self, file: &mut Registers, slots: &SlotTables<'_>) {
        self.data.initialize_file(file, slots);
    }

    #[inline(always)]
    pub fn get_segments(&self, block_index: usize) -> &[Segment] {
        &self.segments[self.block_starts[block_index]..self.block_starts[block_index + 1]]
    }

    /// The result of a test of the terminator whose block has just run. Only its active lanes are meaningful.
    #[inline(always)]
    pub fn get_test_result(&self, file: &Registers, test_index: usize) -> Mask {
        file.read_mask(self.data.test_results as usize + test_index * size_of::<Mask>())
    }

    /// Runs a region, given the masks of the active and the helper lanes, and a bit for each active vector of eight
    /// lanes. Returns the index of the first step that went out of bounds.
    ///
    /// # Safety
    ///
    /// `entry` must be of this code, `file` must have been initialized by it with memory that is still borrowed, and
    /// `vectors` may name only vectors of the batch.
    #[inline(always)]
    pub unsafe fn run_region(
        &self,
        entry: &Entry,
        file: &mut Registers,
        masks: [&Mask; 2],
        vectors: u128,
    ) -> Option<usize> {
        // SAFETY: the caller's guarantees are those that the call needs.
        let step_index = unsafe { self.mapping.call(entry.0, file.as_mut_ptr(), masks, vectors) };
        (step_index != u32::MAX).then_some(step_index as usize)
    }
}
