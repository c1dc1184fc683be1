//! Linear-scan register allocation, with uniformity analysis and copy coalescing.
//!
//! All lanes share a register, and lanes wait at different blocks, so a live interval runs from the first access to the
//! last in block order, extended over any loop that contains only some of the accesses. A value that is equal in all
//! active lanes gets a uniform register and is computed once. A write is masked if inactive lanes hold live values.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::loop_info::LoopInfo;
use crate::abi::region;
use crate::code::{CONSTANT, Code, Inst, Opcode, Word};

/// After this many iterations without a fixed point, every cell is treated as varying.
const MAX_ITERATIONS: usize = 8;

#[derive(Clone, Copy)]
pub enum RegisterAssignment {
    Uniform(u32),
    Varying(u32),
}

/// The live interval of a value or cell. An instruction reads at an even time; a lanewise one writes at the next.
#[derive(Clone, Copy, Default)]
struct LiveInterval {
    start: u32,
    end: u32,
    first_block: u32,
    last_block: u32,
    /// Whether inactive lanes may hold live values.
    masked: bool,
    varying: bool,
    /// The cell whose register it shares, or zero.
    coalesced_with: Word,
    register: u32,
}

/// How a cell is written.
#[derive(Clone, Copy, Default)]
struct CellWrites {
    count: u32,
    /// Whether the first access is a `Set` that every later access is reached from.
    anchored: bool,
    /// The block of the second `Set`, and of the first `Get`.
    second: u32,
    first_get: Option<u32>,
    /// Whether some lane can read it after missing the second `Set`.
    bypassed: bool,
}

pub struct Allocation {
    /// Values, then cells.
    intervals: Vec<LiveInterval>,
    pub uniform_count: u32,
    pub varying_count: u32,
}

impl Allocation {
    /// The latest time at which the register of the value `word` can be read before it holds another.
    pub fn get_last_read(&self, word: Word) -> u32 {
        let interval = &self.intervals[word as usize];
        if interval.coalesced_with != 0 || interval.masked { u32::MAX } else { interval.end }
    }

    pub fn get_assignment(&self, word: Word) -> RegisterAssignment {
        let interval = &self.intervals[word as usize];
        let interval =
            if interval.coalesced_with != 0 { &self.intervals[interval.coalesced_with as usize] } else { interval };
        if interval.varying {
            RegisterAssignment::Varying(interval.register)
        } else {
            RegisterAssignment::Uniform(interval.register)
        }
    }
}

pub fn allocate_registers(code: &mut Code, loop_info: &LoopInfo) -> Allocation {
    let (mut intervals, writes) = compute_live_intervals(code, loop_info);
    find_varying(code, &mut intervals);
    coalesce_cells(code, &mut intervals, &writes);

    let mut order: Vec<u32> = (0..intervals.len() as u32)
        .filter(|&index| intervals[index as usize].end != 0 && intervals[index as usize].coalesced_with == 0)
        .collect();
    order.sort_by_key(|&index| intervals[index as usize].start);
    let (mut busy, mut free, mut counts) = (BinaryHeap::<Reverse<(u32, u32)>>::new(), [Vec::new(), Vec::new()], [0, 0]);
    for index in order {
        while let Some(&Reverse((end, done))) = busy.peek()
            && end < intervals[index as usize].start
        {
            busy.pop();
            free[usize::from(intervals[done as usize].varying)].push(intervals[done as usize].register);
        }
        let interval = &mut intervals[index as usize];
        let class = usize::from(interval.varying);
        interval.register = free[class].pop().unwrap_or(counts[class]);
        counts[class] = counts[class].max(interval.register + 1);
        busy.push(Reverse((interval.end, index)));
    }
    Allocation { intervals, uniform_count: counts[0], varying_count: counts[1] }
}

fn is_lanewise(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Opcode::Fused(_)
            | Opcode::UnpackUnorm8
            | Opcode::Primitive(_)
            | Opcode::Index
            | Opcode::Get(_)
            | Opcode::Set(_)
            | Opcode::Load(_)
    )
}

fn compute_live_intervals(code: &mut Code, loop_info: &LoopInfo) -> (Vec<LiveInterval>, Vec<CellWrites>) {
    let values = code.values;
    let mut intervals = vec![LiveInterval::default(); values as usize + code.cells.len()];
    let mut writes = vec![CellWrites::default(); code.cells.len()];
    let touch = |intervals: &mut [LiveInterval], word: Word, time: u32, block: u32| {
        if let Some(interval) = intervals.get_mut(word as usize) {
            if interval.end == 0 {
                (interval.start, interval.first_block) = (time, block);
            }
            (interval.end, interval.last_block) = (time, block);
        }
    };
    let (mut time, mut block_starts) = (2, Vec::with_capacity(code.blocks.len() + 1));
    for (block, number) in code.blocks.iter_mut().zip(0..) {
        block_starts.push(time);
        for inst in &block.insts {
            inst.args.iter().for_each(|&arg| touch(&mut intervals, arg, time, number));
            if let Opcode::Get(cell) | Opcode::Set(cell) = inst.op {
                let (writes, sets) = (&mut writes[cell as usize], inst.results.is_empty());
                let LiveInterval { end, first_block, .. } = intervals[(values + cell) as usize];
                writes.anchored =
                    if end == 0 { sets } else { writes.anchored && loop_info.reaches(first_block, number) };
                if sets {
                    (writes.count, writes.second) = (writes.count + 1, number);
                } else {
                    writes.first_get.get_or_insert(number);
                    writes.bypassed |= writes.count > 1 && !loop_info.reaches(writes.second, number);
                }
                touch(&mut intervals, values + cell, time + u32::from(sets), number);
            }
            inst.results
                .clone()
                .for_each(|result| touch(&mut intervals, result, time + u32::from(is_lanewise(inst)), number));
            time += 2;
        }
        block.terminator.operand_mut().into_iter().for_each(|word| touch(&mut intervals, *word, time, number));
        time += 2;
    }
    block_starts.push(time);
    for interval in intervals.iter_mut().filter(|interval| interval.end != 0) {
        if let Some(enclosing) = loop_info.find_outermost_loop(interval.first_block, interval.last_block) {
            (interval.start, interval.masked) = (block_starts[enclosing.header as usize], true);
        }
        if let Some(enclosing) = loop_info.find_outermost_loop(interval.last_block, interval.first_block) {
            interval.end = block_starts[enclosing.latch as usize + 1] - 1;
        }
    }
    for (interval, writes) in intervals[values as usize..].iter_mut().zip(&writes) {
        // Set before a loop and in every iteration, and read only inside it: the cell is dead in lanes that have
        // exited.
        let enclosing = loop_info.get_loop(writes.second);
        let carried = writes.count == 2
            && !writes.bypassed
            && !enclosing.contains(interval.first_block)
            && loop_info.parent(enclosing).contains(interval.first_block)
            && loop_info.dominates(writes.second, enclosing.latch)
            && writes.first_get.is_some_and(|block| enclosing.contains(block))
            && enclosing.contains(interval.last_block);
        interval.masked = !writes.anchored || writes.count > 1 && !carried;
    }
    (intervals, writes)
}

fn find_varying(code: &Code, intervals: &mut [LiveInterval]) {
    intervals.iter_mut().for_each(|interval| interval.varying = interval.masked || code.checked);
    for iteration in 0.. {
        if iteration == MAX_ITERATIONS {
            intervals[code.values as usize..].iter_mut().for_each(|interval| interval.varying = true);
        }
        let mut converged = true;
        for inst in code.blocks.iter().flat_map(|block| &block.insts) {
            let mut varying = inst.args.iter().any(|&arg| arg < CONSTANT && intervals[arg as usize].varying);
            match inst.op {
                Opcode::Primitive(_) | Opcode::Index | Opcode::Size | Opcode::Wide(_) => {}
                Opcode::Fused(_) | Opcode::UnpackUnorm8 => {}
                Opcode::Get(cell) => varying = intervals[(code.values + cell) as usize].varying,
                Opcode::Set(cell) => {
                    let interval = &mut intervals[(code.values + cell) as usize];
                    converged &= interval.varying || !varying;
                    interval.varying |= varying;
                }
                Opcode::Load(_) => {
                    varying |=
                        matches!(code.get_constant(inst.args[1]), None | Some(region::PRIVATE | region::WORKGROUP))
                }
                _ => varying = true,
            }
            // The results of one instruction are written together.
            varying |= inst.results.clone().any(|result| intervals[result as usize].varying);
            inst.results.clone().for_each(|result| intervals[result as usize].varying = varying);
        }
        if converged {
            break;
        }
    }
}

/// Coalesces values with the cells that they are copied from or to, and marks the instructions whose writes are masked.
fn coalesce_cells(code: &mut Code, intervals: &mut [LiveInterval], writes: &[CellWrites]) {
    let values = code.values;
    let mut time = 2 + 2 * code.blocks.iter().map(|block| block.insts.len() as u32 + 1).sum::<u32>();
    let (mut next_set, mut later_sets) = (vec![u32::MAX; writes.len()], Vec::new());
    for block in code.blocks.iter().rev() {
        time -= 2;
        for inst in block.insts.iter().rev() {
            time -= 2;
            if let Opcode::Set(cell) = inst.op {
                later_sets.push(std::mem::replace(&mut next_set[cell as usize], time));
            }
        }
    }
    // For each cell, the latest time at which its register is accessed by the instructions visited so far.
    let mut busy = vec![0; writes.len()];
    for block in &mut code.blocks {
        let block_start = time;
        for index in 0..block.insts.len() {
            let inst = &mut block.insts[index];
            inst.masked = inst.results.clone().any(|result| intervals[result as usize].masked);
            if let Opcode::Get(cell) | Opcode::Set(cell) = inst.op {
                let (cell_word, cell, sets) = (values + cell, cell as usize, inst.results.is_empty());
                if sets {
                    next_set[cell] = later_sets.pop().unwrap_or(u32::MAX);
                    inst.masked = intervals[cell_word as usize].masked && !(writes[cell].anchored && busy[cell] == 0);
                }
                let (word, masked) = (if sets { inst.args[0] } else { inst.results.start }, inst.masked);
                let fits = |interval: &LiveInterval| {
                    !interval.masked
                        && interval.coalesced_with == 0
                        && interval.varying == intervals[cell_word as usize].varying
                        && interval.end <= next_set[cell]
                };
                if let Some(interval) = intervals.get(word as usize).copied().filter(fits) {
                    let definition =
                        interval.start.checked_sub(block_start).map(|since| &mut block.insts[since as usize / 2]);
                    let definition =
                        definition.filter(|definition| is_lanewise(definition) && busy[cell] < interval.start);
                    if !sets || definition.map(|definition| definition.masked = masked).is_some() {
                        intervals[word as usize].coalesced_with = cell_word;
                        let cell_word = &mut intervals[cell_word as usize];
                        (cell_word.start, cell_word.end) =
                            (cell_word.start.min(interval.start), cell_word.end.max(interval.end));
                        busy[cell] = busy[cell].max(interval.end);
                    }
                }
                busy[cell] = busy[cell].max(time + u32::from(sets));
            }
            time += 2;
        }
        time += 2;
    }
}
