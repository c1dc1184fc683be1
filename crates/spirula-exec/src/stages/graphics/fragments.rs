//! The fragment stage: rasterizes triangles into tiles, and shades them.

use super::setup::{SUBPIXELS, Triangle, get_sample_positions};
use super::tile::{FragmentJob, LANE_X, LANE_Y, Tile};
use super::{RenderTarget, output_merger};
use crate::abi::lane;
use crate::machine::{Batch, BatchResults, MAX_CHUNKS, WorkQueue};
use crate::resources::Slot;
use crate::shader::Shader;
use crate::simd::{LANES, Routine, Simd, build_mask, has_lane, map_lanes};

/// The rows that a thread takes at a time.
const BAND_ROWS: u32 = 32;
/// The steps charged to the work limit for rasterizing and merging one sample of a tile.
const STEPS_PER_TILE: u64 = 16;

pub fn shade_fragments(
    target: &RenderTarget<'_>,
    triangles: &[Triangle],
    shader: &Shader,
    tables: &[Vec<Slot<'_>>],
) -> BatchResults {
    // Early tests skip occluded fragments. They are unobservable unless the shader affects them or has side effects.
    let properties = shader.executable.properties();
    let affects_tests = properties.discards
        || properties.writes_sample_mask
        || properties.writes_stencil
        || shader.interface.writes_depth;
    let is_observable = properties.has_effects
        || properties.uses_subgroups
        || !properties.formats.is_empty()
        || shader.executable.options().check;
    let early = properties.early_tests || !affects_tests && !is_observable;
    let bands = u64::from(target.size[1].div_ceil(BAND_ROWS));
    let tiles = |triangle: &Triangle| triangle.bounds.iter().map(|side| side.len() as u64 / 4 + 1).product::<u64>();
    let per_tile = STEPS_PER_TILE * u64::from(target.samples);
    let scanning = triangles.iter().map(|triangle| bands + per_tile * tiles(triangle)).sum();
    WorkQueue::run_parallel(&shader.executable, tables, bands, scanning, None, &|batch, queue| {
        shader
            .executable
            .options()
            .isa
            .run::<ShadeBands>(&FragmentJob { target, shader, triangles, queue, early }, batch);
    })
}

struct ShadeBands;

impl Routine for ShadeBands {
    type Input<'a> = FragmentJob<'a>;
    type State<'a> = Batch<'a>;

    #[inline(always)]
    fn run<S: Simd>(job: &FragmentJob<'_>, batch: &mut Batch<'_>) {
        let (mut tiles, mut mask) = (Vec::new(), [0; MAX_CHUNKS]);
        let passes = if job.shader.executable.properties().per_sample { job.target.samples as usize } else { 1 };
        while let Some(band) = job.queue.take_task() {
            let rows = band as u32 * BAND_ROWS..(band as u32 + 1) * BAND_ROWS;
            let corners = job.triangles.iter().flat_map(|triangle| {
                let [xs, ys] = triangle.bounds.clone();
                let ys = (ys.start.max(rows.start) & !3..ys.end.min(rows.end)).step_by(4);
                ys.flat_map(move |y| (xs.start & !3..xs.end).step_by(4).map(move |x| (triangle, [x, y])))
            });
            let mut visits = corners.flat_map(|visit| (0..passes).map(move |pass| (visit, pass)));
            loop {
                let next = visits.next();
                if let Some(((triangle, corner), pass)) = next {
                    let mut tile = compute_coverage(job, triangle, corner, (passes > 1).then_some(pass));
                    if job.early {
                        output_merger::test_depth_stencil(job, &mut tile, None);
                    }
                    mask[tiles.len()] = set_tile_inputs(job, batch, tiles.len(), &tile, pass);
                    if mask[tiles.len()] != 0 {
                        tiles.push(tile);
                    }
                }
                if tiles.len() == batch.chunk_count() || next.is_none() && !tiles.is_empty() {
                    if !batch.run(band, &std::mem::replace(&mut mask, [0; MAX_CHUNKS])) {
                        return;
                    }
                    for (chunk, tile) in tiles.iter_mut().enumerate() {
                        output_merger::merge_tile(job, tile, batch, chunk);
                    }
                    tiles.clear();
                }
                if next.is_none() {
                    break;
                }
            }
        }
    }
}

/// The samples of the tile at `corner` that `triangle` covers, restricted to sample `only` if that is given.
#[inline(always)]
fn compute_coverage<'a>(
    job: &FragmentJob<'_>,
    triangle: &'a Triangle,
    corner: [u32; 2],
    only: Option<usize>,
) -> Tile<'a> {
    let mut tile = Tile { triangle, corner, coverage: [0; 16] };
    let [xs, ys] = &triangle.bounds;
    let within = |range: &std::ops::Range<u32>, index: u32| index.wrapping_sub(range.start) < range.end - range.start;
    let within = if xs.start <= corner[0] && corner[0] + 4 <= xs.end && ys.start <= corner[1] && corner[1] + 4 <= ys.end
    {
        u16::MAX
    } else {
        build_mask(|lane| within(xs, corner[0] + LANE_X[lane]) & within(ys, corner[1] + LANE_Y[lane]))
    };
    for (sample, position) in get_sample_positions(job.target.samples)
        .iter()
        .enumerate()
        .filter(|(index, _)| only.is_none_or(|only| only == *index))
    {
        let along = |axis: usize| i64::from(corner[axis]) * SUBPIXELS + i64::from(position[axis]) * SUBPIXELS / 16;
        let (x, y) = (along(0), along(1));
        let mut lanes = within;
        for [a, b, c] in triangle.edges {
            let (first, a, b) = (a * x + b * y + c, a * SUBPIXELS, b * SUBPIXELS);
            if first + 3 * (a.max(0) + b.max(0)) < 0 {
                lanes = 0;
            } else if first + 3 * (a.min(0) + b.min(0)) < 0 {
                lanes &= build_mask(|lane| first + a * i64::from(LANE_X[lane]) + b * i64::from(LANE_Y[lane]) >= 0);
            }
        }
        tile.coverage[sample] = lanes;
    }
    tile
}

/// Writes the inputs of `tile` to `chunk`. Returns the lanes that must run: every quad with a covered sample.
#[inline(always)]
fn set_tile_inputs(job: &FragmentJob<'_>, batch: &mut Batch<'_>, chunk: usize, tile: &Tile<'_>, pass: usize) -> u16 {
    let positions = get_sample_positions(job.target.samples);
    let covered = match positions {
        [_] => tile.coverage[0],
        _ => tile.coverage.iter().fold(0, |lanes, sample| lanes | sample),
    };
    if covered == 0 {
        return 0;
    }
    let mut coverage = [0; LANES];
    for (sample, &lanes) in tile.coverage[..positions.len()].iter().enumerate() {
        coverage = map_lanes(|lane| coverage[lane] | u32::from(has_lane(lanes, lane)) << sample);
    }
    let position = if job.shader.executable.properties().per_sample { positions[pass] } else { [8, 8] };
    for (axis, offsets) in [LANE_X, LANE_Y].iter().enumerate() {
        let to_coordinate = |lane: usize, position: [u8; 2]| {
            ((tile.corner[axis] + offsets[lane]) as i32 as f32 + f32::from(position[axis]) / 16.0).to_bits()
        };
        batch.set_input(lane::POSITION + axis as u32, chunk, map_lanes(|lane| to_coordinate(lane, position)));
        if job.shader.executable.properties().uses_centroid {
            let partial = |lane: usize| {
                positions
                    .get(coverage[lane].trailing_zeros() as usize)
                    .filter(|_| coverage[lane].count_ones() != job.target.samples)
            };
            batch.set_input(
                lane::CENTROID + axis as u32,
                chunk,
                map_lanes(|lane| to_coordinate(lane, *partial(lane).unwrap_or(&position))),
            );
        }
    }
    if job.shader.executable.properties().reads_depth {
        let depths = tile.compute_depths(position);
        batch.set_input(lane::POSITION + 2, chunk, map_lanes(|lane| depths[lane].to_bits()));
    }
    batch.set_input(lane::PRIMITIVE, chunk, [tile.triangle.record; LANES]);
    batch.set_input(lane::SAMPLE, chunk, [pass as u32; LANES]);
    batch.set_input(lane::COVERAGE, chunk, coverage);
    batch.helpers[chunk] = !covered;
    ((covered | covered >> 1 | covered >> 2 | covered >> 3) & 0x1111) * 0xf
}
