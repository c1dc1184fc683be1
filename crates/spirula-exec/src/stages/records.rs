//! The driver of the stages that use records, both within a pipeline and alone.

use spirula_grammar::ExecutionMode;

use super::compute::{Workgroups, count_grid_elements, get_grid_coordinates};
use crate::abi::{Stage, call, header, ray, ray_record, region};
use crate::error::{Error, Result};
use crate::machine::{Call, CallHandler};
use crate::memory::{Buffer, Memory, Region};
use crate::report::Report;
use crate::resources::Resources;
use crate::scene::get_scene_hash;
use crate::shader::Shader;

/// The buffers of a shader that runs alone: its input records, then its output records.
#[derive(Clone, Copy, Debug)]
pub struct RecordBuffers {
    /// One record after another.
    pub buffers: [Buffer; 2],
    /// The bytes of one record, at least those of [`RecordLayout::get_sizes`](crate::RecordLayout::get_sizes).
    pub strides: [u32; 2],
}

/// Zeroed input or output records of one shader.
pub(super) struct Records {
    pub memory: Memory,
    /// The bytes of a record, and its columns.
    pub stride: u32,
    columns: u32,
}

impl Records {
    /// Allocates `count` input records of `shader` if `side` is 0, or output records if it is 1.
    pub fn new(shader: &Shader, side: usize, count: u64) -> Result<Records> {
        let layout = &shader.interface.records;
        let (stride, columns) = (layout.get_sizes()[side], layout.columns[side]);
        shader
            .executable
            .options()
            .limits
            .allow_memory("the size of a stage's records", count.saturating_mul(stride.into()))?;
        Ok(Records { memory: Memory::zeroed(count as usize * stride as usize), stride, columns })
    }

    pub fn get_row_count(&self) -> u32 {
        (self.stride / 4).div_ceil(self.columns)
    }

    fn find_word(&self, record: usize, row: u32, column: u32) -> Option<usize> {
        let word = row * self.columns + column;
        (column < self.columns && word < self.stride / 4).then(|| record * self.stride as usize / 4 + word as usize)
    }

    /// Reads a word, or zero if the shader does not use it.
    pub fn read(&self, record: usize, row: u32, column: u32) -> u32 {
        self.find_word(record, row, column).map_or(0, |index| self.memory.word(index))
    }

    /// Sets the rows of a column from the top, as far as the shader uses them.
    pub fn write_column(&self, record: usize, column: u32, words: impl IntoIterator<Item = u32>) {
        let indices = (0..).map_while(|row| self.find_word(record, row, column));
        indices.zip(words).for_each(|(index, word)| self.memory.write(4 * index, 4, word.into()));
    }
}

impl Shader {
    /// Runs a shader that [uses records](Stage::uses_records) without other stages, once for each element of `grid`.
    ///
    /// An element is a workgroup, a patch, a tessellated vertex, a geometry invocation or a ray. A call such as
    /// `OpTraceRayKHR` is logged in the output record, and takes its results from the input record.
    pub fn run_alone(&self, resources: &mut Resources, records: RecordBuffers, grid: [u32; 3]) -> Result<Report> {
        let (RecordBuffers { buffers, strides }, count) = (records, count_grid_elements(grid));
        let (stage, sizes) = (self.interface.stage, self.interface.records.get_sizes());
        if !stage.uses_records() {
            return Err(Error::Usage(format!("a {} shader has no records", stage.name())));
        }
        for ((buffer, stride), size) in buffers.into_iter().zip(strides).zip(sizes) {
            if stride < size
                || !stride.is_multiple_of(4)
                || count.saturating_mul(stride.into()) > resources.size(buffer) as u64
            {
                let actual = resources.size(buffer);
                return Err(Error::Usage(format!(
                    "the shader needs {count} aligned records of at least {size} bytes, not {actual} bytes with stride {stride}"
                )));
            }
        }
        if self.executable.options().check {
            resources.track_undefined();
        }
        let (resources, mut report) = (&*resources, Report::default());
        let memories = buffers.map(|buffer| resources.memory(buffer));
        // A shader that never mentions its incoming payload leaves it unchanged.
        let payload = 4 * ray_record::PAYLOAD..strides[0].min(strides[1]) as usize;
        for index in (0..count as usize).filter(|_| stage.is_ray_tracing() && !payload.is_empty()) {
            let [input, output] = strides.map(|stride| index * stride as usize + payload.start);
            memories[1].write_bytes(output, &memories[0].bytes(input..input + payload.len()));
        }
        let get_words = &|index: u64| {
            let [input, output] = strides.map(|stride| index as u32 * stride);
            let read_header =
                |row: u32| memories[0].word((input / 4 + row * self.interface.records.columns[0]) as usize);
            let [x, y, z] = match stage {
                Stage::Geometry => {
                    [index as u32 % self.interface.get_mode(ExecutionMode::Invocations).unwrap_or(1).max(1), 0, 0]
                }
                Stage::TessellationEvaluation => [0, 1, 2].map(|axis| read_header(header::TESS_COORD + axis)),
                _ => get_grid_coordinates(index, grid),
            };
            [x, y, z, input, output]
        };
        let log_calls = |calls: &mut [Call]| {
            calls.iter_mut().for_each(|call| log_call(call, resources, memories));
            true
        };
        self.run_on_memories(
            resources,
            memories,
            &Workgroups { count, grid, get_words, call_handler: Some(&log_calls) },
            &mut report,
        )?;
        Ok(report)
    }

    fn run_on_memories(
        &self,
        resources: &Resources,
        [input, output]: [&Memory; 2],
        groups: &Workgroups<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let mut tables = self.build_tables(resources)?;
        tables[0][region::STAGE_INPUT as usize] = Region::new(input).into();
        // The invocations of a task shader share its payload, which lies in the output record.
        tables[0][region::STAGE_OUTPUT as usize] =
            Region { contended: self.interface.stage == Stage::Task, ..Region::new(output) }.into();
        self.merge_batch_results(self.run_workgroups(&tables, groups), report)
    }

    /// Runs one workgroup for each of `launches`, which gives the index of its input record and its id.
    pub(super) fn run_records(
        &self,
        resources: &Resources,
        inputs: &Records,
        launches: Launches<'_>,
        report: &mut Report,
    ) -> Result<Records> {
        let Launches { count, grid, get_launch, call_handler } = launches;
        let outputs = Records::new(self, 1, count)?;
        let get_words = &|index: u64| {
            let (record, [x, y, z]) = get_launch(index as usize);
            [x, y, z, record as u32 * inputs.stride, index as u32 * outputs.stride]
        };
        self.run_on_memories(
            resources,
            [&inputs.memory, &outputs.memory],
            &Workgroups { count, grid, get_words, call_handler },
            report,
        )?;
        Ok(outputs)
    }
}

/// The workgroups of a stage within a pipeline.
#[derive(Clone, Copy)]
pub(super) struct Launches<'a> {
    pub count: u64,
    pub grid: [u32; 3],
    pub get_launch: &'a (dyn Fn(usize) -> (usize, [u32; 3]) + Sync),
    pub call_handler: Option<&'a CallHandler<'a>>,
}

impl<'a> Launches<'a> {
    pub fn new(count: usize, get_launch: &'a (dyn Fn(usize) -> (usize, [u32; 3]) + Sync)) -> Self {
        Launches { count: count as u64, grid: [1; 3], get_launch, call_handler: None }
    }
}

/// Appends `call` to the log in its output record, and gives it the results that its input record holds.
fn log_call(call: &mut Call, resources: &Resources, [input, output]: [&Memory; 2]) {
    let counter = call.records[1] as usize + 4 * ray_record::CALL_COUNT;
    let count = output.word(counter / 4) as usize;
    output.write(counter, 4, count as u64 + 1);
    let [results, log] = call
        .records
        .map(|record| record as usize / 4 + ray_record::CALLS + count % call::LOG_LENGTH * call::ENTRY_WORDS);
    call.words[ray::SCENE] = call.scene.map_or(0, |buffer| get_scene_hash(&Region::new(resources.memory(buffer))));
    for (index, word) in call.words.iter_mut().enumerate() {
        // Later calls and long data are hashed into the entries, so every argument affects the log.
        let offset = 4 * (log + call::get_entry_word(index));
        let is_first = count < call::LOG_LENGTH && index < call::ENTRY_WORDS;
        output.write(
            offset,
            4,
            (if is_first { 0 } else { output.word(offset / 4).wrapping_mul(0x0100_0193) } ^ *word).into(),
        );
        if call.is_undefined[index] {
            output.set_undefined(offset, 4, true);
        }
        *word = input.word(results + call::get_entry_word(index));
    }
}
