//! The checked run: tracks undefined values, detects races, and records block coverage.
//!
//! Each word of each lane has a shadow bit that is set if the value comes from `OpUndef`, from uninitialized memory,
//! from an operation outside its domain, or from an inactive lane. The bit propagates through computations and memory.
//! Only a branch on such a value, or a write through it, is a fault.

mod accesses;

use spirula_grammar::Op;
use spirula_ir::scalar::Primitive;

use super::executable::Executable;
use super::races::{AccessKind, RaceDetector};
use super::registers::get_chunk_index;
use super::results::{AccessRecord, FaultRecord, IndexRecord};
use super::{ActiveChunk, Batch, MAX_CHUNKS, Mask};
use crate::abi::Stage;
use crate::code::{AtomicUpdate, Opcode, Probe, SubgroupOp, Terminator};
use crate::compile::{Block, Register, Step};
use crate::error::FaultKind;
use crate::image::{Action, operand};
use crate::simd::{LANES, build_mask, has_lane, iter_lanes};
use accesses::CheckedAccess;

pub(super) struct Checker {
    /// For each chunk of the register file, the lanes that are undefined.
    undefined: Vec<u16>,
    races: RaceDetector,
    /// The lanes that started the batch.
    started: Mask,
    /// The latest index of each lane that a fault could refer to.
    indices: Vec<Option<IndexRecord>>,
    invocation_ids: Vec<[u32; 3]>,
}

impl Checker {
    pub fn new(executable: &Executable) -> Checker {
        let mut undefined = vec![0; executable.layout().file_chunks];
        // Chunk 0 holds the constant `UNDEFINED`.
        undefined[0] = u16::MAX;
        let races = RaceDetector::new(executable.layout().lanes, executable.options().subgroup_size);
        Checker {
            undefined,
            races,
            started: [0; MAX_CHUNKS],
            indices: vec![None; executable.layout().lanes],
            invocation_ids: Vec::new(),
        }
    }

    /// Starts a batch, in which only the initialized variables of workgroup memory are defined.
    pub fn begin_batch(&mut self, batch: &Batch<'_>) {
        let (executable, workgroup) = (batch.executable, &batch.scratch.workgroup);
        self.started = batch.mask;
        self.invocation_ids.clear();
        self.invocation_ids.extend((0..executable.layout().lanes).map(|lane| batch.get_invocation_id(lane)));
        self.indices.fill(None);
        self.races.begin_batch(workgroup);
        workgroup.set_undefined(0, workgroup.size(), true);
        for bytes in &executable.properties().initialized {
            workgroup.set_undefined(bytes.start as usize, (bytes.end - bytes.start) as usize, false);
        }
    }

    #[inline(always)]
    fn get_undefined(&self, register: Register, chunk: ActiveChunk) -> u16 {
        self.undefined[get_chunk_index(register, chunk)]
    }

    fn is_lane_undefined(&self, register: Register, lane: usize) -> bool {
        has_lane(self.get_undefined(register, ActiveChunk::from_lane(lane)), lane % LANES)
    }
}

impl Batch<'_> {
    /// Runs the steps of `block` with all checks. Returns false if the run must stop.
    #[inline(never)]
    pub(super) fn run_checked_block(&mut self, block: &Block) -> bool {
        let Some(mut checker) = self.checker.take() else { return false };
        let mut undefined_results = [0; MAX_CHUNKS];
        for (kernel, step) in self.executable.get_steps(block.steps.clone()) {
            if self.check_plain_step(&mut checker, step) {
                self.run_step(*kernel, step);
                continue;
            }
            for (index, undefined) in undefined_results[..self.active_count].iter_mut().enumerate() {
                *undefined = self.check_step(&mut checker, step, self.active[index]);
            }
            self.run_step(*kernel, step);
            for &result in self.get_operands(step).1 {
                for (&chunk, undefined) in self.active[..self.active_count].iter().zip(undefined_results) {
                    let lanes = &mut checker.undefined[get_chunk_index(result, chunk)];
                    *lanes = *lanes & !chunk.mask | undefined & chunk.mask;
                }
            }
        }
        if matches!(block.terminator, Terminator::Branch(..) | Terminator::Switch(..)) {
            self.check_branch(&mut checker, block);
        }
        self.checker = Some(checker);
        self.results.stopped |= self.results.fault.is_some() && !self.executable.options().robust;
        !self.results.stopped
    }

    /// Checks the common case of arithmetic or a copy whose operands are all defined. Returns whether `step` is that.
    #[inline(always)]
    fn check_plain_step(&self, checker: &mut Checker, step: &Step) -> bool {
        if !matches!(step.op, Opcode::Primitive(_) | Opcode::Get(_) | Opcode::Set(_)) {
            return false;
        }
        let (chunks, [a, b, c, _], mut undefined_lanes) = (&self.active[..self.active_count], step.args, 0);
        for &chunk in chunks {
            let lanes =
                checker.get_undefined(a, chunk) | checker.get_undefined(b, chunk) | checker.get_undefined(c, chunk);
            undefined_lanes |= lanes & chunk.mask;
        }
        for &chunk in chunks.iter().filter(|_| undefined_lanes == 0) {
            checker.undefined[get_chunk_index(step.result, chunk)] &= !chunk.mask;
        }
        undefined_lanes == 0
    }

    /// Handles the lanes in which the terminator of `block` tests an undefined value.
    fn check_branch(&mut self, checker: &mut Checker, block: &Block) {
        // An invocation that affects only its own outputs can be terminated without a fault.
        let properties = self.executable.properties();
        let is_independent = matches!(self.executable.stage(), Stage::Vertex | Stage::Fragment)
            && !properties.has_effects
            && !properties.uses_subgroups
            && properties.formats.is_empty();
        for index in 0..self.active_count {
            let chunk = self.active[index];
            let lanes = checker.get_undefined(block.operand, chunk) & chunk.mask;
            if is_independent || lanes & !self.helpers[chunk.index()] == 0 {
                self.terminated[chunk.index()] |= lanes;
                self.mask[chunk.index()] &= !lanes;
            } else {
                let lane = chunk.index() * LANES + (lanes & !self.helpers[chunk.index()]).trailing_zeros() as usize;
                let fault = self.make_fault(FaultKind::UndefinedBranch, block.source, Some(lane));
                self.results.fault.get_or_insert(fault);
            }
        }
        self.update_active_chunks();
    }

    /// Checks `step` on `chunk` before it runs. Returns the lanes whose results will be undefined.
    fn check_step(&mut self, checker: &mut Checker, step: &Step, chunk: ActiveChunk) -> u16 {
        let undefined_args =
            self.get_operands(step).0.iter().fold(0, |lanes, &arg| lanes | checker.get_undefined(arg, chunk));
        let (kind, bytes, offset) = match step.op {
            Opcode::Load(access) => (AccessKind::Read, access.bytes, access.offset),
            Opcode::Store(access) => (AccessKind::Write, access.bytes, access.offset),
            Opcode::Atomic(atomic) if atomic.update == AtomicUpdate::Keep => (AccessKind::AtomicRead, atomic.bytes, 0),
            Opcode::Atomic(atomic) => (AccessKind::Atomic, atomic.bytes, 0),
            Opcode::Image(op) if op.action == Action::Read => (AccessKind::Read, 0, 0),
            Opcode::Image(op) if op.action == Action::Write => (AccessKind::Write, 0, 0),
            Opcode::Index
                if self.find_lanes_at_least(step.args[1], chunk, self.registers.get(step.args[3], chunk)[0]) == 0 =>
            {
                return undefined_args;
            }
            Opcode::Index | Opcode::Image(_) | Opcode::Quad(_) => {
                self.check_operands(checker, step, chunk);
                return self.propagate_undefined(checker, step, chunk, undefined_args);
            }
            Opcode::Cover | Opcode::Barrier { .. } | Opcode::ResetPrivate | Opcode::Probe(_) => {
                self.update_checker_state(checker, step, chunk);
                return 0;
            }
            Opcode::Primitive(_) if undefined_args == 0 => return 0,
            _ => return self.propagate_undefined(checker, step, chunk, undefined_args),
        };
        self.check_access(checker, step, chunk, CheckedAccess { kind, bytes, offset }, undefined_args)
    }

    /// The active lanes of `chunk` in which `register` is at least `limit`.
    #[inline(always)]
    fn find_lanes_at_least(&self, register: Register, chunk: ActiveChunk, limit: u32) -> u16 {
        let words = self.registers.get(register, chunk);
        let is_any = words.iter().fold(false, |is_any, &word| is_any | (word >= limit));
        if is_any { build_mask(|lane| words[lane] >= limit) & chunk.mask } else { 0 }
    }

    /// Remembers the indices and texel coordinates of `step` for a later fault, and checks its descriptor or its quads.
    fn check_operands(&mut self, checker: &mut Checker, step: &Step, chunk: ActiveChunk) {
        let (args, first_lane) = (self.get_operands(step).0, chunk.index() * LANES);
        for lane in iter_lanes(chunk.mask & !self.helpers[chunk.index()]) {
            let read = |index: usize| self.registers.get(args[index], chunk)[lane];
            let latest = &mut checker.indices[first_lane + lane];
            match step.op {
                Opcode::Index if read(1) >= read(3) => {
                    *latest =
                        Some(IndexRecord::Element { index: read(1) as i32, length: read(3), chain: step.source.inst })
                }
                Opcode::Image(_) if self.slots.get(read(operand::IMAGE)).image.is_none() => {
                    let access =
                        Some(AccessRecord { region: read(operand::IMAGE), offset: 0, size: 0, index: *latest });
                    let fault = self.make_fault(FaultKind::OutOfBounds, step.source, Some(first_lane + lane));
                    self.results.fault.get_or_insert(FaultRecord { access, ..fault });
                }
                Opcode::Image(op) if op.action == Action::Locate => {
                    *latest = Some(IndexRecord::Texel([0, 1, 2].map(|axis| read(operand::COORDINATE + axis) as i32)))
                }
                Opcode::Quad(_) if chunk.mask >> (lane & !3) & 0xf != 0xf => {
                    self.record_hazard(FaultKind::DivergentDerivative, step, first_lane + lane, None)
                }
                _ => {}
            }
        }
    }

    /// The undefined result lanes of a `step` that accesses no memory, given those with any undefined operand.
    fn propagate_undefined(&self, checker: &Checker, step: &Step, chunk: ActiveChunk, undefined_args: u16) -> u16 {
        let ([a, b, c, _], first_lane) = (step.args, chunk.index() * LANES);
        let undefined = |register| checker.get_undefined(register, chunk);
        let equal_to = |register, bits: u32| {
            build_mask(|lane| self.registers.get(register, chunk)[lane] == bits) & !undefined(register)
        };
        match step.op {
            Opcode::UndefinedIf => undefined_args | !equal_to(b, 0),
            Opcode::Primitive(Primitive::Select) => {
                let is_false = equal_to(a, 0);
                undefined(a) | undefined(b) & !is_false | undefined(c) & is_false
            }
            Opcode::Primitive(Primitive::And | Primitive::Mul) => undefined_args & !equal_to(a, 0) & !equal_to(b, 0),
            // `true || x` is defined. That does not hold for a bitwise or, whose other bits remain undefined.
            Opcode::Primitive(Primitive::Or)
                if matches!(self.executable.module().op(step.source.inst), Op::LogicalOr | Op::Any) =>
            {
                undefined_args & !equal_to(a, 1) & !equal_to(b, 1)
            }
            Opcode::Quad(sources) => {
                build_mask(|lane| has_lane(undefined(a) | !chunk.mask, lane & !3 | usize::from(sources[lane % 4])))
            }
            Opcode::Subgroup(SubgroupOp::Shuffle) => {
                let has_undefined_source = |lane| {
                    self.find_shuffle_source(step, first_lane + lane)
                        .is_none_or(|source| checker.is_lane_undefined(a, source))
                };
                undefined(b) | build_mask(has_undefined_source)
            }
            Opcode::Subgroup(SubgroupOp::Ballot | SubgroupOp::MatrixMultiply | SubgroupOp::Fold { .. }) => {
                self.find_undefined_clusters(checker, step, chunk)
            }
            _ => undefined_args,
        }
    }

    /// The lanes of `chunk` whose cluster has an active lane with an undefined operand of `step`.
    fn find_undefined_clusters(&self, checker: &Checker, step: &Step, chunk: ActiveChunk) -> u16 {
        let (args, size) = (self.get_operands(step).0, self.get_cluster_size(step));
        let is_defined =
            |&other: &ActiveChunk| args.iter().all(|&arg| checker.get_undefined(arg, other) & other.mask == 0);
        if self.active[..self.active_count].iter().all(is_defined) {
            return 0;
        }
        let is_undefined = |lane: usize| {
            has_lane(self.mask[lane / LANES % MAX_CHUNKS], lane % LANES)
                && args.iter().any(|&arg| checker.is_lane_undefined(arg, lane))
        };
        build_mask(|lane| ((chunk.index() * LANES + lane) / size * size..).take(size).any(is_undefined))
    }

    /// Applies a coverage marker, a probe, a barrier or a reset of private memory.
    fn update_checker_state(&mut self, checker: &mut Checker, step: &Step, chunk: ActiveChunk) {
        match step.op {
            Opcode::Cover => {
                let count = (chunk.mask & !self.helpers[chunk.index()]).count_ones();
                *self.results.block_counts.entry(step.source.inst).or_insert(0) += u64::from(count);
            }
            Opcode::Probe(Probe::Fence { is_device_scope }) => {
                checker
                    .races
                    .record_fence(is_device_scope, iter_lanes(chunk.mask).map(|lane| chunk.index() * LANES + lane));
            }
            Opcode::Probe(probe) => {
                self.apply_probe(probe, step, chunk, |register| checker.get_undefined(register, chunk))
            }
            Opcode::Barrier { whole_workgroup } => {
                if whole_workgroup && self.mask != checker.started && self.executable.stage().has_workgroups() {
                    let lane = chunk.index() * LANES + chunk.mask.trailing_zeros() as usize;
                    self.record_hazard(FaultKind::DivergentBarrier, step, lane, None);
                }
                checker
                    .races
                    .record_barrier(whole_workgroup, iter_lanes(chunk.mask).map(|lane| chunk.index() * LANES + lane));
            }
            Opcode::ResetPrivate => {
                let [offset, count] = [0, 1].map(|index| self.registers.get(step.args[index], chunk)[0]);
                for word in offset / 4..offset / 4 + count {
                    self.scratch.private.set_undefined(
                        4 * self.scratch.get_private_index(word, chunk.index()),
                        4 * LANES,
                        true,
                    );
                }
            }
            _ => {}
        }
    }
}
