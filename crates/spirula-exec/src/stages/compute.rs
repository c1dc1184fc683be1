//! The compute driver. Each batch holds one or more complete workgroups, and threads take batches in order.
//!
//! The stages that use records run through it too, with one workgroup for each record.

use crate::abi::{Stage, lane};
use crate::error::Result;
use crate::machine::{BatchResults, CallHandler, MAX_CHUNKS, WorkQueue};
use crate::report::Report;
use crate::resources::{Resources, Slot};
use crate::shader::Shader;
use crate::simd::{LANES, build_mask, map_lanes};

/// The lane words that differ between workgroups: the id, then the offsets of the input and output record.
const GROUP_WORDS: [u32; 5] =
    [lane::GROUP_ID, lane::GROUP_ID + 1, lane::GROUP_ID + 2, lane::INPUT_RECORD, lane::OUTPUT_RECORD];

/// The workgroups of a run.
pub(super) struct Workgroups<'a> {
    pub count: u64,
    /// The value of `NumWorkgroups`.
    pub grid: [u32; 3],
    /// The [`GROUP_WORDS`] of the workgroup at an index.
    pub get_words: &'a (dyn Fn(u64) -> [u32; 5] + Sync),
    pub call_handler: Option<&'a CallHandler<'a>>,
}

impl Shader {
    /// Runs a compute shader on a grid of workgroups.
    pub fn dispatch(&self, resources: &mut Resources, groups: [u32; 3]) -> Result<Report> {
        self.expect_stage(Stage::Compute)?;
        if self.executable.options().check {
            resources.track_undefined();
        }
        let (count, is_reversed) = (count_grid_elements(groups), self.executable.options().reverse_order);
        let get_words = &|index| {
            let [x, y, z] = get_grid_coordinates(if is_reversed { count - 1 - index } else { index }, groups);
            [x, y, z, 0, 0]
        };
        let results = self.run_workgroups(
            &self.build_tables(resources)?,
            &Workgroups { count, grid: groups, get_words, call_handler: None },
        );
        let mut report = Report::default();
        self.merge_batch_results(results, &mut report)?;
        Ok(report)
    }

    pub(super) fn run_workgroups(&self, tables: &[Vec<Slot<'_>>], groups: &Workgroups<'_>) -> BatchResults {
        let (layout, size) = (self.executable.layout(), self.interface.workgroup_size);
        let (group_lanes, per_batch) = (layout.group_lanes, layout.groups as u64);
        let words = &GROUP_WORDS[..if self.interface.stage.uses_records() { 5 } else { 3 }];
        WorkQueue::run_parallel(
            &self.executable,
            tables,
            groups.count.div_ceil(per_batch),
            0,
            groups.call_handler,
            &|batch, queue| {
                // The index within the batch of each lane's workgroup; `u32::MAX` for padding lanes.
                let mut members = Vec::new();
                for chunk in 0..batch.chunk_count() {
                    let local_ids =
                        map_lanes(|lane| get_grid_coordinates(((chunk * LANES + lane) % group_lanes) as u64, size));
                    members.push(map_lanes(|lane| {
                        if local_ids[lane][2] < size[2] {
                            ((chunk * LANES + lane) / group_lanes) as u32
                        } else {
                            u32::MAX
                        }
                    }));
                    for (axis, &count) in groups.grid.iter().enumerate() {
                        batch.set_input(lane::LOCAL_ID + axis as u32, chunk, local_ids.map(|id| id[axis]));
                        batch.set_input(lane::GROUP_COUNT + axis as u32, chunk, [count; LANES]);
                    }
                }
                let (mut values, mut mask) = (Vec::new(), [0; MAX_CHUNKS]);
                while let Some(batch_index) = queue.take_task() {
                    values.clear();
                    values
                        .extend((batch_index * per_batch..groups.count).take(per_batch as usize).map(groups.get_words));
                    for (chunk, members) in members.iter().enumerate() {
                        let is_uniform = members[0] == members[LANES - 1] && members[0] != u32::MAX;
                        for (index, &word) in words.iter().enumerate() {
                            let get_value =
                                |lane: usize| values.get(members[lane] as usize).map_or(0, |value| value[index]);
                            batch.set_input(
                                word,
                                chunk,
                                if is_uniform { [get_value(0); LANES] } else { map_lanes(get_value) },
                            );
                        }
                        let is_member = |lane: usize| members[lane] < values.len() as u32;
                        mask[chunk] =
                            if is_uniform { u16::from(is_member(0)).wrapping_neg() } else { build_mask(is_member) };
                    }
                    batch.helpers = [0; MAX_CHUNKS];
                    if !batch.run(batch_index, &mask) {
                        break;
                    }
                }
            },
        )
    }
}

pub(super) fn count_grid_elements(grid: [u32; 3]) -> u64 {
    grid.iter().fold(1, |total: u64, &count| total.saturating_mul(count.into()))
}

/// The coordinates of the element at `index` of a grid, with x varying fastest.
pub(super) fn get_grid_coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let row = index / u64::from(width);
    [index % u64::from(width), row % u64::from(height), row / u64::from(height)].map(|coordinate| coordinate as u32)
}
