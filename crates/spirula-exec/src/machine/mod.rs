//! The interpreter: runs an [`Executable`] over a batch of lanes.
//!
//! Lanes that diverge wait at their blocks, and the earliest block with waiting lanes runs next. Blocks are in
//! structured order, so lanes reconverge at every merge block and continue target, and all lanes of a workgroup reach a
//! barrier together. A step runs only on the 16-lane chunks that have an active lane. `native` replaces runs
//! of simple steps by machine code.

mod checker;
mod executable;
mod kernels;
mod native;
mod probes;
mod races;
mod registers;
mod results;
mod schedule;
mod scratch;
mod work_queue;

use crate::abi::{Stage, lane, region};
use crate::code::Source;
use crate::compile::{Register, Step};
use crate::error::FaultKind;
use crate::memory::{Buffer, Region};
use crate::resources::Slot;
use crate::simd::{LANES, Simd, build_mask, has_lane, iter_lanes, map_lanes};
use checker::Checker;
pub use executable::Executable;
use native::NativeCode;
use registers::{RegisterFile, Registers};
pub use results::{AccessRecord, BatchResults, FaultRecord, IndexRecord};
use scratch::Scratch;
pub use work_queue::WorkQueue;

/// The maximum number of chunks in a batch.
pub const MAX_CHUNKS: usize = 64;

/// A bit for each lane of a batch.
pub type Mask = [u16; MAX_CHUNKS];

/// One invocation's call of other ray-tracing shaders.
pub struct Call {
    /// The byte offsets of the caller's input record and output record.
    pub records: [u32; 2],
    /// The [`call`](crate::abi::call) words, which the handler updates, and whether each is undefined.
    pub words: Vec<u32>,
    pub is_undefined: Vec<bool>,
    /// The acceleration structure of a traced ray.
    pub scene: Option<Buffer>,
    /// Set by the handler to end the caller.
    pub ends_caller: bool,
}

/// Executes the calls of one step. Returns false if the run must stop.
pub type CallHandler<'h> = dyn Fn(&mut [Call]) -> bool + Sync + 'h;

/// A chunk with active lanes.
#[derive(Clone, Copy, Default)]
struct ActiveChunk {
    /// Its byte offset within a varying register. It is below the size of one, which [`RegisterFile`] relies on.
    offset: u32,
    mask: u16,
}

impl ActiveChunk {
    /// The chunk that contains `lane` of the batch, with only that lane active.
    fn from_lane(lane: usize) -> ActiveChunk {
        ActiveChunk { offset: (lane / LANES * 64) as u32, mask: 1 << (lane % LANES) }
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.offset as usize / 64 % MAX_CHUNKS
    }
}

/// Maps the region words of pointers and handles to memory.
struct SlotTables<'r> {
    /// Table 0, with this thread's private and workgroup memory.
    fixed: Vec<Slot<'r>>,
    tables: &'r [Vec<Slot<'r>>],
}

impl<'r> SlotTables<'r> {
    /// The slot of `region`, or an empty one if `region` is out of bounds.
    #[inline(always)]
    fn get(&self, region: u32) -> Slot<'r> {
        let table = (region / region::ELEMENTS) as usize;
        let table = if table == 0 { Some(&self.fixed) } else { self.tables.get(table) };
        *table.and_then(|table| table.get((region % region::ELEMENTS) as usize)).unwrap_or(&self.fixed[0])
    }
}

/// The parts of a [`Batch`] that a vectorized kernel borrows together.
struct KernelContext<'b, 'r> {
    file: RegisterFile<'b>,
    /// The chunks that the step runs on.
    chunks: &'b [ActiveChunk],
    slots: &'b SlotTables<'r>,
    helpers: &'b Mask,
}

/// The state of one thread's lanes.
pub struct Batch<'r> {
    executable: &'r Executable,
    scratch: &'r Scratch,
    slots: SlotTables<'r>,
    registers: Registers,
    mask: Mask,
    /// The chunks of `mask` that are not empty. The scheduler updates the list before it interprets a step.
    active: [ActiveChunk; MAX_CHUNKS],
    active_count: usize,
    is_active_list_current: bool,
    /// The blocks at which lanes wait, the earliest last, each with the index of its mask in `waiting_masks`.
    waiting: Vec<(u32, u32)>,
    waiting_masks: Vec<Mask>,
    /// The indices of the unused masks, which are empty.
    free_masks: Vec<u32>,
    /// The lanes whose writes have no effect: helper invocations, including those that were demoted or discarded.
    pub helpers: Mask,
    /// The lanes that a checked run terminated at a branch on an undefined value.
    pub terminated: Mask,
    /// The index of the batch within the run.
    index: u64,
    results: BatchResults,
    call_handler: &'r CallHandler<'r>,
    queue: &'r WorkQueue,
    /// The steps that have not been added to `queue`.
    unreported_steps: u64,
    checker: Option<Box<Checker>>,
}

impl<'r> Batch<'r> {
    fn new(
        executable: &'r Executable,
        tables: &'r [Vec<Slot<'r>>],
        scratch: &'r Scratch,
        queue: &'r WorkQueue,
        call_handler: &'r CallHandler<'r>,
    ) -> Batch<'r> {
        let mut fixed = tables[0].clone();
        fixed[region::PRIVATE as usize] = scratch.get_private_region().into();
        fixed[region::WORKGROUP as usize] = scratch.get_workgroup_region().into();
        fixed[region::CONSTANTS as usize] = Region::new(executable.constant_tables()).into();
        let (slots, native) = (SlotTables { fixed, tables }, executable.native_code());
        let chunk_count = native.map_or(executable.layout().file_chunks, NativeCode::get_chunk_count);
        let mut registers = Registers::new(executable.constants(), chunk_count);
        native.inspect(|native| native.initialize_file(&mut registers, &slots));
        let batch = Batch {
            executable,
            scratch,
            slots,
            registers,
            mask: [0; MAX_CHUNKS],
            active: [ActiveChunk::default(); MAX_CHUNKS],
            active_count: 0,
            is_active_list_current: false,
            waiting: Vec::new(),
            waiting_masks: Vec::new(),
            free_masks: Vec::new(),
            helpers: [0; MAX_CHUNKS],
            terminated: [0; MAX_CHUNKS],
            index: 0,
            results: BatchResults::default(),
            queue,
            call_handler,
            unreported_steps: 0,
            checker: executable.options().check.then(|| Box::new(Checker::new(executable))),
        };
        for chunk in 0..batch.chunk_count() {
            batch.set_input(lane::NUMBER, chunk, map_lanes(|lane| (chunk * LANES + lane) as u32));
        }
        batch
    }

    #[inline(always)]
    pub fn chunk_count(&self) -> usize {
        self.executable.layout().lanes / LANES
    }

    /// Sets one of the [`lane`] words of a chunk.
    #[inline(always)]
    pub fn set_input(&self, word: u32, chunk: usize, lanes: [u32; LANES]) {
        self.scratch.write_private(word, chunk, lanes);
    }

    /// Reads one of the [`lane`] words of a chunk.
    #[inline(always)]
    pub fn get_output(&self, word: u32, chunk: usize) -> [u32; LANES] {
        self.scratch.read_private(word, chunk)
    }

    /// The lanes of `chunk` in which a checked run left `word` undefined.
    pub fn find_undefined_outputs(&self, word: u32, chunk: usize) -> u16 {
        let first = self.scratch.get_private_index(word, chunk);
        self.terminated[chunk] | build_mask(|lane| self.scratch.private.is_undefined(4 * (first + lane), 4))
    }

    /// Runs the program on the lanes of `mask`, as batch `index` of the run. Returns false if the run must stop.
    pub fn run(&mut self, index: u64, mask: &Mask) -> bool {
        let options = self.executable.options();
        (self.index, self.mask, self.terminated) = (index, *mask, [0; MAX_CHUNKS]);
        // Native code relies on this.
        self.mask[self.executable.layout().lanes / LANES..].fill(0);
        self.scratch.clear_workgroup_memory();
        if let Some(mut checker) = self.checker.take() {
            checker.begin_batch(self);
            self.checker = Some(checker);
        }
        options.isa.run::<schedule::Schedule>(&(), self);
        // The counter is shared between threads, so it is updated in large increments.
        if self.unreported_steps > 1 << 16 {
            self.results.stopped |=
                self.queue.add_steps(std::mem::take(&mut self.unreported_steps)) > options.limits.work;
        }
        !self.results.stopped
    }

    /// Borrows what a vectorized kernel needs for `step`.
    #[inline(always)]
    fn borrow_context(&mut self, step: &Step) -> KernelContext<'_, 'r> {
        let chunks = select_chunks(step, &self.active[..self.active_count]);
        KernelContext { file: self.registers.borrow_file(), chunks, slots: &self.slots, helpers: &self.helpers }
    }

    /// The chunks that `step` runs on.
    #[inline(always)]
    fn get_chunks(&self, step: &Step) -> &[ActiveChunk] {
        select_chunks(step, &self.active[..self.active_count])
    }

    /// The indices of the active lanes within the batch.
    fn list_active_lanes(&self) -> Vec<usize> {
        let chunks = self.active[..self.active_count].iter();
        chunks.flat_map(|chunk| iter_lanes(chunk.mask).map(|lane| chunk.index() * LANES + lane)).collect()
    }

    /// The operand registers and the result registers of `step`.
    #[inline(always)]
    fn get_operands(&self, step: &Step) -> (&'r [Register], &'r [Register]) {
        self.executable.get_operands(step)
    }

    /// The lane of the batch that a shuffle reads for `lane`, if it is in the subgroup and active.
    fn find_shuffle_source(&self, step: &Step, lane: usize) -> Option<usize> {
        let (size, source) = (self.executable.options().subgroup_size, self.registers.get_lane(step.args[1], lane));
        let source = (source < size).then(|| (lane & !(size as usize - 1)) + source as usize)?;
        has_lane(*self.mask.get(source / LANES)?, source % LANES).then_some(source)
    }

    /// The number of consecutive lanes that share the result of the subgroup operation `step`.
    fn get_cluster_size(&self, step: &Step) -> usize {
        let cluster = self.get_operands(step).0.get(4).map_or(u32::MAX, |&size| self.registers.get_lane(size, 0));
        cluster.clamp(1, self.executable.options().subgroup_size).next_power_of_two() as usize
    }

    /// The id by which reports and [`Options::trace`](crate::Options::trace) identify the invocation in `lane`.
    fn get_invocation_id(&self, lane: usize) -> [u32; 3] {
        let read = |word: u32| self.scratch.private.word(self.scratch.get_private_index(word, 0) + lane);
        let size = self.executable.workgroup_size();
        let get_global_id = |axis: u32| {
            read(lane::GROUP_ID + axis).wrapping_mul(size[axis as usize]).wrapping_add(read(lane::LOCAL_ID + axis))
        };
        match self.executable.stage() {
            Stage::Vertex => [read(lane::VERTEX), read(lane::INSTANCE), 0],
            Stage::Fragment => {
                let [x, y] = [0, 1].map(|axis| f32::from_bits(read(lane::POSITION + axis)) as u32);
                [x, y, read(lane::SAMPLE)]
            }
            Stage::Geometry | Stage::TessellationEvaluation => [
                (self.index * self.executable.layout().groups as u64) as u32
                    + (lane / self.executable.layout().group_lanes) as u32,
                0,
                0,
            ],
            _ => [0, 1, 2].map(get_global_id),
        }
    }

    /// A fault of the invocation in `lane`, if that is known.
    fn make_fault(&self, kind: FaultKind, source: Source, lane: Option<usize>) -> FaultRecord {
        let invocation = lane.map(|lane| self.get_invocation_id(lane));
        FaultRecord { batch: self.index, kind, source, invocation, access: None, other_access: None }
    }

    #[cold]
    fn record_fault(&mut self, kind: FaultKind, source: Source) {
        // These faults concern every active lane. The checker has already recorded the lane of an access.
        let is_collective = kind != FaultKind::OutOfBounds && self.executable.options().check;
        let lane = is_collective.then(|| self.list_active_lanes().first().copied()).flatten();
        if self.results.fault.is_none() || kind == FaultKind::StepLimit {
            self.results.fault = Some(self.make_fault(kind, source, lane));
        }
        // An out-of-bounds access touches no memory, so it stops only a checked run.
        self.results.stopped |=
            kind == FaultKind::StepLimit || self.checker.is_some() && !self.executable.options().robust;
    }
}

/// The chunks that `step` runs on: chunk 0 if its result is uniform, and otherwise `active`.
#[inline(always)]
fn select_chunks<'a>(step: &Step, active: &'a [ActiveChunk]) -> &'a [ActiveChunk] {
    const UNIFORM: &[ActiveChunk] = &[ActiveChunk { offset: 0, mask: u16::MAX }];
    if step.result_count != 0 && step.result.is_uniform() { UNIFORM } else { active }
}

/// Partitions the lanes of `mask` by their value in `words`. Yields each value with the mask of its lanes.
#[inline(always)]
fn group_lanes_by_value<S: Simd>(words: [u32; LANES], mut mask: u16) -> impl Iterator<Item = (u32, u16)> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let word = words[iter_lanes(mask).next()?];
            let same = mask & !S::nonzero(map_lanes(|lane| words[lane] ^ word));
            mask &= !same;
            Some((word, same))
        },
    )
}
