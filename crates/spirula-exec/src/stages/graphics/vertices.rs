//! The vertex stage: fetches attributes and shades every vertex of a draw, with no post-transform cache.

use super::state::{Draw, Indices};
use crate::abi::{MAX_LOCATIONS, OUT_OF_BOUNDS, lane, region};
use crate::error::{Error, Result};
use crate::machine::{MAX_CHUNKS, WorkQueue};
use crate::memory::{Memory, Region};
use crate::report::Report;
use crate::resources::Resources;
use crate::shader::Shader;
use crate::simd::{LANES, build_mask, iter_lanes, map_lanes};

/// The steps charged to the work limit for fetching a vertex and clipping its primitive.
const STEPS_PER_VERTEX: u64 = 32;

/// The outputs of a draw's vertices.
pub struct Vertices {
    pub memory: Memory,
    /// The words of one record.
    pub stride: u32,
    pub count: u32,
}

impl Draw {
    /// Runs `shader` on all vertices of all instances, into records of `stride` words.
    pub(super) fn shade_vertices(
        &self,
        shader: &Shader,
        stride: u32,
        resources: &Resources,
        report: &mut Report,
    ) -> Result<Vertices> {
        if self.attributes.iter().any(|attribute| attribute.location >= MAX_LOCATIONS)
            || self.indices.is_some_and(|Indices(_, bytes)| !matches!(bytes, 1 | 2 | 4))
        {
            return Err(Error::Usage(format!(
                "attribute locations must be below {MAX_LOCATIONS}, and indices of 1, 2 or 4 bytes"
            )));
        }
        let instances = self.instances.clone().unwrap_or(0..1);
        let (per_instance, count) = (self.vertices.len() as u32, self.vertices.len() as u64 * instances.len() as u64);
        shader
            .executable
            .options()
            .limits
            .allow_memory("the size of a draw's shaded vertices", count.saturating_mul(4 * u64::from(stride)))?;
        let mut memory = Memory::zeroed(count as usize * 4 * stride as usize);
        if shader.executable.options().check {
            memory.track_undefined();
        }
        let mut tables = shader.build_tables(resources)?;
        tables[0][region::VERTICES as usize] = Region::new(&memory).into();
        let lanes = shader.executable.layout().lanes as u64;
        let results = WorkQueue::run_parallel(
            &shader.executable,
            &tables,
            count.div_ceil(lanes),
            STEPS_PER_VERTEX * count,
            None,
            &|batch, queue| {
                while let Some(batch_index) = queue.take_task() {
                    let (mut mask, first) = ([0; MAX_CHUNKS], (batch_index * lanes) as u32);
                    for (chunk, first) in (first..count as u32).step_by(LANES).take(batch.chunk_count()).enumerate() {
                        mask[chunk] = build_mask(|lane| u64::from(first) + (lane as u64) < count);
                        let instance =
                            map_lanes(|lane| instances.start.wrapping_add((first + lane as u32) / per_instance));
                        let mut index = map_lanes(|lane| self.vertices.start + (first + lane as u32) % per_instance);
                        if let Some(Indices(buffer, bytes)) = self.indices {
                            index = index.map(|position| {
                                resources.memory(buffer).read((position as usize).saturating_mul(bytes.into()), bytes)
                                    as u32
                            });
                        }
                        batch.set_input(lane::VERTEX, chunk, index);
                        batch.set_input(lane::INSTANCE, chunk, instance);
                        batch.set_input(
                            lane::BASE_VERTEX,
                            chunk,
                            [if self.indices.is_some() { 0 } else { self.vertices.start }; LANES],
                        );
                        batch.set_input(lane::BASE_INSTANCE, chunk, [instances.start; LANES]);
                        batch.set_input(
                            lane::RECORD,
                            chunk,
                            map_lanes(|lane| (first + lane as u32).wrapping_mul(4 * stride)),
                        );
                        for attribute in &self.attributes {
                            let element = if attribute.per_instance { instance } else { index };
                            let offsets = element.map(|position| {
                                position
                                    .saturating_mul(attribute.stride)
                                    .saturating_add(attribute.offset)
                                    .min(OUT_OF_BOUNDS)
                            });
                            let words = attribute.format.read(resources.memory(attribute.buffer), offsets);
                            (0..).zip(words).for_each(|(i, words)| {
                                batch.set_input(lane::ATTRIBUTES + 4 * attribute.location + i, chunk, words)
                            });
                        }
                    }
                    batch.helpers = [0; MAX_CHUNKS];
                    if !batch.run(batch_index, &mask) {
                        break;
                    }
                    for (chunk, &terminated) in batch.terminated.iter().enumerate() {
                        for lane in iter_lanes(terminated) {
                            memory.set_undefined(
                                (first as usize + chunk * LANES + lane) * 4 * stride as usize,
                                4 * stride as usize,
                                true,
                            );
                        }
                    }
                }
            },
        );
        shader.merge_batch_results(results, report)?;
        Ok(Vertices { memory, stride, count: count as u32 })
    }
}
