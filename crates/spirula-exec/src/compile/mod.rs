//! Compiles scalar code to steps with registers, from which the machine builds an `Executable`.
//!
//! It shares no code with the optimizer, because `verify` compares the optimizer's input and output through it. It
//! never changes how a float is rounded. Each pass takes a bounded number of iterations over the code.

mod allocate;
mod loop_info;
mod prune;
mod simplify;

use std::ops::Range;

use crate::abi::Stage;
use crate::code::{CONSTANT, Code, Opcode, Source, SubgroupOp, Terminator, UNDEFINED, Word};
use crate::error::Result;
use crate::interface::Interface;
use crate::options::Options;
use crate::properties::ShaderProperties;
use crate::simd::LANES;
use allocate::{Allocation, RegisterAssignment};
use loop_info::LoopInfo;

/// The default lane count of a batch. More lanes amortize dispatch; fewer keep more registers in the L1 cache.
const BATCH_LANES: u32 = 256;

/// A location in the register file. A uniform register has one chunk, and a varying one has a chunk per 16 lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Register {
    /// The byte offset of its first chunk.
    pub offset: u32,
    /// A mask for a chunk's offset: all ones, or zero if it is uniform.
    pub chunk_offset_mask: u32,
}

impl Register {
    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.chunk_offset_mask == 0
    }
}

/// An instruction with its registers assigned.
#[derive(Clone)]
pub struct Step {
    /// The first result and the first four operands.
    pub result: Register,
    pub args: [Register; 4],
    /// Whether the result's inactive lanes hold values that must be kept.
    pub masked: bool,
    pub op: Opcode,
    /// All operands and then all results, in [`Program::registers`].
    pub first_register: u32,
    pub arg_count: u32,
    pub result_count: u8,
    pub source: Source,
    /// Its position on the register allocator's clock, and the latest time at which its first result can be read.
    pub time: u32,
    pub live_until: u32,
}

pub struct Block {
    pub steps: Range<usize>,
    /// Steps for each active chunk, with costly operations counting as several.
    pub cost: u64,
    pub terminator: Terminator,
    /// The condition or selector of the terminator.
    pub operand: Register,
    pub source: Source,
    /// The [`Step::time`] of the terminator.
    pub time: u32,
}

pub struct Program {
    pub steps: Vec<Step>,
    pub blocks: Vec<Block>,
    pub registers: Vec<Register>,
    /// The first chunks of the register file hold these.
    pub constants: Vec<u32>,
    pub layout: BatchLayout,
}

/// The dimensions of a batch.
#[derive(Clone, Copy)]
pub struct BatchLayout {
    /// The size of the register file, which every register lies within.
    pub file_chunks: usize,
    /// The width of a batch, a multiple of [`LANES`].
    pub lanes: usize,
    /// The lanes that one workgroup takes, and how many workgroups a batch holds.
    pub group_lanes: usize,
    pub groups: usize,
}

pub fn compile(
    mut code: Code,
    interface: &Interface,
    properties: &ShaderProperties,
    options: &Options,
) -> Result<Program> {
    let loop_info = LoopInfo::new(&mut code)?;
    simplify::simplify_code(&mut code, &loop_info);
    prune::prune_code(&mut code, &loop_info);
    let allocation = allocate::allocate_registers(&mut code, &loop_info);

    let unit = if properties.uses_subgroups { options.subgroup_size } else { 1 };
    let group_lanes = match interface.stage {
        Stage::Vertex | Stage::Fragment => unit.max(LANES as u32),
        _ => interface.workgroup_size.iter().product::<u32>().next_multiple_of(unit),
    };
    // A workgroup that spins on another must not block it, and the race detector handles one workgroup at a time.
    let needs_own_batch = interface.stage.has_workgroups() && (properties.may_wait || options.check);
    // Traversal starts these stages with one ray at a time.
    let is_per_candidate = matches!(interface.stage, Stage::AnyHit | Stage::Intersection);
    let batch_lanes = if is_per_candidate { LANES as u32 } else { BATCH_LANES };
    let mut groups = if needs_own_batch { 1 } else { (batch_lanes / group_lanes).max(1) };
    let lanes = |groups: u32| (groups * group_lanes).next_multiple_of(LANES as u32);
    // One chunk of padding keeps registers from falling into the same cache sets.
    let stride = |groups| u64::from(lanes(groups)) / LANES as u64 + 1;
    let fixed = code.constants.len() as u64 + u64::from(allocation.uniform_count);
    let chunks = |groups| fixed + u64::from(allocation.varying_count) * stride(groups);
    let bytes = |groups| {
        64 * chunks(groups)
            + u64::from(lanes(groups)) * properties.private_bytes
            + u64::from(groups) * properties.workgroup_bytes
    };
    while groups > 1 && bytes(groups) > options.limits.memory.min(1 << 24) {
        groups /= 2;
    }
    options.limits.allow_memory("the working memory of a batch of invocations", bytes(groups))?;

    let get_register = |assignment: RegisterAssignment| match assignment {
        RegisterAssignment::Uniform(index) => {
            Register { offset: 64 * (code.constants.len() as u32 + index), chunk_offset_mask: 0 }
        }
        RegisterAssignment::Varying(index) => {
            Register { offset: 64 * (fixed + u64::from(index) * stride(groups)) as u32, chunk_offset_mask: !0 }
        }
    };
    let (steps, blocks, registers) = build_steps(&code, &allocation, &get_register);
    let (file_chunks, lanes) = (chunks(groups) as usize, lanes(groups) as usize);
    let (group_lanes, groups) = (group_lanes as usize, groups as usize);
    let layout = BatchLayout { file_chunks, lanes, group_lanes, groups };
    Ok(Program { steps, blocks, registers, constants: code.constants, layout })
}

fn build_steps(
    code: &Code,
    allocation: &Allocation,
    get_register: &dyn Fn(RegisterAssignment) -> Register,
) -> (Vec<Step>, Vec<Block>, Vec<Register>) {
    let register = |word: Word| match word.checked_sub(CONSTANT) {
        Some(index) => Register { offset: 64 * index, chunk_offset_mask: 0 },
        None => get_register(allocation.get_assignment(word)),
    };
    let (mut steps, mut blocks, mut registers) = (Vec::<Step>::new(), Vec::new(), Vec::new());
    let (mut time, mut defining_steps) = (0, vec![u32::MAX; code.values as usize]);
    for block in &code.blocks {
        let (start, mut cost) = (steps.len(), 4);
        for inst in &block.insts {
            time += 2;
            // `Get` and `Set` are copies, which are dropped if the value is coalesced with the cell.
            let (read, written) = match inst.op {
                Opcode::Get(cell) => (Some(code.values + cell), None),
                Opcode::Set(cell) => (None, Some(code.values + cell)),
                _ => (None, None),
            };
            let first = registers.len();
            registers.extend(inst.args.iter().copied().chain(read).map(register));
            let arg_count = registers.len() - first;
            registers.extend(inst.results.clone().chain(written).map(register));
            let (args, results) = registers[first..].split_at(arg_count);
            if read.or(written).is_some() && args == results {
                // The value lives on in the cell.
                let definition = inst.args.first().and_then(|&value| defining_steps.get(value as usize));
                if let Some(step) = definition.and_then(|&index| steps.get_mut(index as usize)) {
                    step.live_until = u32::MAX;
                }
                continue;
            }
            inst.results.clone().for_each(|result| defining_steps[result as usize] = steps.len() as u32);
            cost += match inst.op {
                Opcode::Primitive(_) | Opcode::Get(_) | Opcode::Set(_) | Opcode::Index | Opcode::Quad(_) => 1,
                Opcode::Fused(_) | Opcode::UnpackUnorm8 => 2,
                Opcode::Load(_) | Opcode::Store(_) => 4,
                Opcode::Probe(_) => 1,
                Opcode::RayQuery(_) | Opcode::Call => 1024,
                Opcode::Subgroup(SubgroupOp::MatrixMultiply) => {
                    u64::from(code.get_constant(inst.args[2]).unwrap_or(0)) * inst.results.len() as u64
                }
                Opcode::ResetPrivate => 16 + 2 * u64::from(code.get_constant(inst.args[1]).unwrap_or(0)),
                Opcode::Image(_) | Opcode::Print(_) | Opcode::Atomic(_) => 128,
                _ => 32,
            };
            steps.push(Step {
                result: results.first().copied().unwrap_or_default(),
                args: std::array::from_fn(|index| args.get(index).copied().unwrap_or(register(crate::code::ZERO))),
                masked: inst.masked,
                op: inst.op,
                first_register: first as u32,
                arg_count: arg_count as u32,
                result_count: results.len() as u8,
                source: inst.source,
                time,
                live_until: inst.results.clone().next().map_or(u32::MAX, |result| allocation.get_last_read(result)),
            });
        }
        let mut terminator = block.terminator.clone();
        let operand = register(terminator.operand_mut().map_or(UNDEFINED, |word| *word));
        time += 2;
        blocks.push(Block { steps: start..steps.len(), cost, terminator, operand, source: block.source, time });
    }
    skip_empty_blocks(&mut blocks);
    (steps, blocks, registers)
}

/// Redirects each edge past the blocks that only jump forward. Lanes then reconverge at the next block with a step.
fn skip_empty_blocks(blocks: &mut [Block]) {
    let mut destinations = Vec::from_iter(0..blocks.len() as u32);
    for (index, block) in blocks.iter().enumerate().rev() {
        if let Terminator::Jump(target) = block.terminator
            && block.steps.is_empty()
            && target as usize > index
        {
            destinations[index] = destinations[target as usize];
        }
    }
    for target in blocks.iter_mut().flat_map(|block| block.terminator.targets_mut()) {
        *target = destinations[*target as usize];
    }
}
