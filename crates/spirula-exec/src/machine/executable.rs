//! A compiled program with its kernels selected and its registers checked.
//!
//! Kernels access the register file without bounds checks. That is sound because [`Executable::new`] checks every
//! register once, and the private fields keep the program from changing afterwards.

use std::sync::Arc;

use spirula_ir::Module;

use super::MAX_CHUNKS;
use super::kernels::{Kernel, is_lanewise, select_kernel};
use super::native::NativeCode;
use crate::abi::Stage;
use crate::compile::{BatchLayout, Block, Program, Register, Step};
use crate::error::{Error, Result};
use crate::interface::Interface;
use crate::memory::Memory;
use crate::options::Options;
use crate::properties::ShaderProperties;
use crate::simd::{Chunk, Isa, LANES};

/// Everything that a [`Batch`](super::Batch) needs to run a shader.
pub struct Executable {
    module: Arc<Module>,
    stage: Stage,
    workgroup_size: [u32; 3],
    options: Options,
    properties: ShaderProperties,
    steps: Vec<(Kernel, Step)>,
    blocks: Vec<Block>,
    registers: Vec<Register>,
    constants: Vec<u32>,
    constant_tables: Memory,
    layout: BatchLayout,
    native_code: Option<NativeCode>,
}

impl Executable {
    /// Selects the kernels of `program` for `options.isa`. Fails if a register lies outside the register file.
    pub fn new(
        program: Program,
        module: Arc<Module>,
        interface: &Interface,
        properties: ShaderProperties,
        options: Options,
    ) -> Result<Executable> {
        if !has_valid_registers(&program) {
            return Err(Error::Invalid("internal error: a compiled register is outside the register file".into()));
        }
        let Interface { stage, workgroup_size, .. } = *interface;
        let is_compiled = !options.check && options.isa.limit_to_available() >= Isa::Avx2;
        let native_code = is_compiled.then(|| NativeCode::compile(&program, properties.private_bytes)).flatten();
        let Program { steps, blocks, registers, constants, layout } = program;
        let steps = steps.into_iter().map(|step| (select_kernel(step.op, options.isa), step)).collect();
        let constant_tables = Memory::from_bytes(bytemuck::cast_slice(&properties.constant_tables));
        Ok(Executable {
            workgroup_size,
            constant_tables,
            module,
            stage,
            options,
            properties,
            steps,
            blocks,
            registers,
            constants,
            layout,
            native_code,
        })
    }

    #[inline(always)]
    pub(super) fn native_code(&self) -> Option<&NativeCode> {
        self.native_code.as_ref()
    }

    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    #[inline(always)]
    pub fn options(&self) -> &Options {
        &self.options
    }

    #[inline(always)]
    pub fn properties(&self) -> &ShaderProperties {
        &self.properties
    }

    #[inline(always)]
    pub fn layout(&self) -> BatchLayout {
        self.layout
    }

    #[inline(always)]
    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    #[inline(always)]
    pub(super) fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    #[inline(always)]
    pub(super) fn constants(&self) -> &[u32] {
        &self.constants
    }

    pub(super) fn constant_tables(&self) -> &Memory {
        &self.constant_tables
    }

    pub(super) fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The steps in `range`, each with its kernel.
    #[inline(always)]
    pub(super) fn get_steps(&self, range: std::ops::Range<usize>) -> &[(Kernel, Step)] {
        &self.steps[range]
    }

    /// The operand registers and the result registers of `step`.
    #[inline(always)]
    pub(super) fn get_operands(&self, step: &Step) -> (&[Register], &[Register]) {
        let registers = &self.registers[step.first_register as usize..];
        registers[..step.arg_count as usize + usize::from(step.result_count)].split_at(step.arg_count as usize)
    }

    /// The approximate size of the code in bytes.
    pub fn get_code_size(&self) -> u64 {
        let native_size = self.native_code.as_ref().map_or(0, |native| native.code_size);
        (size_of_val(&self.steps[..]) + size_of_val(&self.registers[..]) + native_size) as u64
    }

    pub fn set_step_limit(&mut self, steps: u64) {
        self.options.limits.steps = steps;
    }
}

/// Whether every chunk of every register that a kernel can access is aligned and within the register file.
fn has_valid_registers(program: &Program) -> bool {
    let BatchLayout { file_chunks, lanes, .. } = program.layout;
    let is_valid = |register: &Register| {
        let chunk_count = if register.is_uniform() { 1 } else { lanes / LANES };
        matches!(register.chunk_offset_mask, 0 | u32::MAX)
            && (register.offset as usize).is_multiple_of(size_of::<Chunk>())
            && register.offset as usize / size_of::<Chunk>() + chunk_count <= file_chunks
    };
    // A lanewise kernel writes `step.result` unconditionally.
    let is_valid_step = |step: &Step| {
        step.args.iter().all(is_valid) && is_valid(&step.result) && (step.result_count != 0 || !is_lanewise(step.op))
    };
    (LANES..=LANES * MAX_CHUNKS).contains(&lanes)
        && program.steps.iter().all(is_valid_step)
        && program.registers.iter().all(is_valid)
        && program.blocks.iter().all(|block| is_valid(&block.operand))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Opcode;

    #[test]
    fn registers_must_be_aligned_and_within_the_file() {
        let check_register = |offset, chunk_offset_mask| {
            let step = Step {
                result: Register { offset, chunk_offset_mask },
                args: Default::default(),
                masked: false,
                op: Opcode::Index,
                first_register: 0,
                arg_count: 0,
                result_count: 1,
                source: Default::default(),
                time: 0,
                live_until: 0,
            };
            let layout = BatchLayout { file_chunks: 4, lanes: 2 * LANES, group_lanes: 1, groups: 1 };
            has_valid_registers(&Program {
                steps: vec![step],
                blocks: vec![],
                registers: vec![],
                constants: vec![],
                layout,
            })
        };
        assert!(check_register(192, 0) && check_register(128, !0));
        assert!(!check_register(256, 0), "a uniform register past the end");
        assert!(!check_register(192, !0), "the second chunk past the end");
        assert!(!check_register(4, 0), "a misaligned register");
    }
}
