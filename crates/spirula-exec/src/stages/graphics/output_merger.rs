//! The output merger: sample mask, depth bounds, stencil and depth tests, blending, and attachment writes.
//!
//! In a checked run, a texel that depends on an undefined output is marked undefined.

use super::setup::get_sample_positions;
use super::state::{Blend, BlendFactor, BlendOp, StencilOp};
use super::tile::{FragmentJob, LANE_X, LANE_Y, Tile};
use crate::abi::lane;
use crate::image::{Image, Numeric, Texels};
use crate::machine::Batch;
use crate::simd::{LANES, build_mask, clamp_to_index, has_lane, iter_lanes, map_lanes};

#[inline(always)]
fn get_sample_offsets(image: &Image, tile: &Tile<'_>, sample: usize) -> [u32; LANES] {
    let pixel = |lane: usize| {
        (tile.corner[1] + LANE_Y[lane]).wrapping_mul(image.size[0]).wrapping_add(tile.corner[0] + LANE_X[lane])
    };
    let bytes = u32::from(image.format.bytes());
    map_lanes(|lane| pixel(lane).wrapping_mul(image.samples * bytes).wrapping_add(image.offset + sample as u32 * bytes))
}

#[inline(always)]
pub fn merge_tile(job: &FragmentJob<'_>, tile: &mut Tile<'_>, batch: &Batch<'_>, chunk: usize) {
    let (samples, properties) = (job.target.samples as usize, job.shader.executable.properties());
    if job.shader.executable.options().check {
        mark_undefined(job, tile, batch, chunk);
    }
    for (sample, lanes) in tile.coverage[..samples].iter_mut().enumerate() {
        *lanes &= !batch.helpers[chunk];
        if properties.writes_sample_mask {
            let sample_mask = batch.get_output(lane::SAMPLE_MASK, chunk);
            *lanes &= build_mask(|lane| sample_mask[lane] >> sample & 1 != 0);
        }
    }
    if !job.early {
        test_depth_stencil(job, tile, Some((batch, chunk)));
    }
    for &(location, image, memory) in &job.target.colors {
        if properties.attachments >> location & 1 == 0 {
            continue;
        }
        let output = |component| batch.get_output(lane::COLORS + 4 * location + component, chunk);
        let color = [output(0), output(1), output(2), output(3)];
        for (sample, &lanes) in tile.coverage[..samples].iter().enumerate().filter(|(_, lanes)| **lanes != 0) {
            if lanes == u16::MAX
                && samples == 1
                && job.target.draw.blend.is_none()
                && write_whole_tile(image, memory, tile, &color)
            {
                continue;
            }
            let (offsets, mut color) = (get_sample_offsets(image, tile, sample), color);
            if let Some(state) = job.target.draw.blend.as_ref().filter(|_| !image.format.is_integer()) {
                color = blend_colors(state, image, &color, &image.format.read(memory, offsets));
            }
            image.format.write(memory, offsets, lanes, &color, 0xf);
        }
    }
}

/// Writes every pixel of `tile` by rows, if `image` has four normalized bytes. Returns whether it did.
#[inline(always)]
fn write_whole_tile(image: &Image, memory: &crate::memory::Memory, tile: &Tile<'_>, color: &Texels) -> bool {
    if !image.format.is_color8 || image.samples != 1 || !image.offset.is_multiple_of(4) {
        return false;
    }
    let (channels, mut texels) = (image.format.channels(), [0; LANES]);
    for component in 0..4 {
        let encode = |lane: usize| clamp_to_index(f32::from_bits(color[component][lane]) * 255.0, 255.0);
        texels = map_lanes(|lane| texels[lane] | encode(lane) << (channels[component].shift % 32));
    }
    let (words, width) = (memory.words(), image.size[0] as usize);
    let first = image.offset as usize / 4 + tile.corner[1] as usize * width + tile.corner[0] as usize;
    for y in 0..4 {
        let Some(row) = words.get(first + y * width..).and_then(<[_]>::first_chunk::<4>) else { continue };
        for x in 0..4 {
            row[x].store(texels[y / 2 * 8 + x / 2 * 4 + y % 2 * 2 + x % 2], std::sync::atomic::Ordering::Relaxed);
        }
    }
    true
}

#[inline(never)]
fn mark_undefined(job: &FragmentJob<'_>, tile: &Tile<'_>, batch: &Batch<'_>, chunk: usize) {
    let (terminated, kept) = (batch.terminated[chunk], !batch.helpers[chunk]);
    let tested =
        [lane::DEPTH, lane::SAMPLE_MASK, lane::STENCIL_REFERENCE].map(|word| batch.find_undefined_outputs(word, chunk));
    let undefined_lanes = (tested[0] | tested[1] | tested[2]) & kept | terminated;
    let colors = job.target.colors.iter().map(|&(location, image, memory)| (Some(location), image, memory));
    for (location, image, memory) in colors.chain(job.target.depth_stencil.map(|(image, memory)| (None, image, memory)))
    {
        for (component, channel) in (0..).zip(image.format.channels()) {
            let own = location
                .map_or(0, |location| batch.find_undefined_outputs(lane::COLORS + 4 * location + component, chunk));
            for (sample, &covered) in tile.coverage.iter().enumerate() {
                for lane in iter_lanes(covered & (own & kept | undefined_lanes)) {
                    let offset =
                        get_sample_offsets(image, tile, sample)[lane] as usize + usize::from(channel.shift / 8);
                    memory.set_undefined(offset, channel.bits.div_ceil(8).into(), true);
                }
            }
        }
    }
}

/// Runs the tests on the depth and stencil attachment, with the shader's outputs if it has run.
#[inline(always)]
pub fn test_depth_stencil(job: &FragmentJob<'_>, tile: &mut Tile<'_>, shaded: Option<(&Batch<'_>, usize)>) {
    let (draw, Some((image, memory))) = (job.target.draw, job.target.depth_stencil) else { return };
    let (state, [depth_channel, stencil_channel, ..]) = (draw.depth, image.format.channels());
    let (tests_depth, bounds) =
        (state.test && depth_channel.bits != 0, state.bounds.filter(|_| depth_channel.bits != 0));
    let stencil =
        draw.stencil.filter(|_| stencil_channel.bits != 0).map(|faces| faces[usize::from(!tile.triangle.front)]);
    if !tests_depth && bounds.is_none() && stencil.is_none() {
        return;
    }
    let [near, far] = job.target.viewport.depth;
    let (mut low, mut high) = if state.clamp { (near.min(far), near.max(far)) } else { (f32::MIN, f32::MAX) };
    if !state.unrestricted || depth_channel.numeric != Numeric::Sfloat {
        (low, high) = (low.clamp(0.0, 1.0), high.clamp(0.0, 1.0));
    }
    for (sample, &position) in get_sample_positions(job.target.samples).iter().enumerate() {
        let (mut lanes, offsets) = (tile.coverage[sample], get_sample_offsets(image, tile, sample));
        if lanes == 0 {
            continue;
        }
        let mut texels = image.format.read(memory, offsets);
        let (stored, mut passes) = (map_lanes(|lane| f32::from_bits(texels[0][lane])), u16::MAX);
        if let Some([min, max]) = bounds {
            lanes &= build_mask(|lane| min <= stored[lane] && stored[lane] <= max);
        }
        if tests_depth {
            let depths = match shaded.filter(|_| job.shader.interface.writes_depth) {
                Some((batch, chunk)) => batch.get_output(lane::DEPTH, chunk).map(f32::from_bits),
                None => tile.compute_depths(position),
            };
            texels[0] =
                depth_channel.decode(depth_channel.encode(map_lanes(|lane| depths[lane].max(low).min(high).to_bits())));
            passes = build_mask(|lane| state.compare.compare_values(f32::from_bits(texels[0][lane]), stored[lane]));
        }
        if let Some(face) = stencil {
            let exported = shaded
                .filter(|_| job.shader.executable.properties().writes_stencil)
                .map(|(batch, chunk)| batch.get_output(lane::STENCIL_REFERENCE, chunk));
            let mut survivors = 0;
            for lane in iter_lanes(lanes) {
                let (old, reference) =
                    (texels[1][lane] as u8, exported.map_or(face.reference, |words| words[lane] as u8));
                let survives = face.compare.compare_values(reference & face.compare_mask, old & face.compare_mask);
                let op = if !survives {
                    face.fail
                } else if has_lane(passes, lane) {
                    face.pass
                } else {
                    face.depth_fail
                };
                texels[1][lane] = u32::from(old & !face.write_mask | op.apply(old, reference) & face.write_mask);
                survivors |= u16::from(survives) << lane;
            }
            write_plane(image, memory, offsets, lanes, &texels, 2);
            lanes &= survivors;
        }
        if tests_depth && state.write {
            write_plane(image, memory, offsets, lanes & passes, &texels, 1);
        }
        tile.coverage[sample] = lanes & passes;
    }
}

#[inline(never)]
fn write_plane(
    image: &Image,
    memory: &crate::memory::Memory,
    offsets: [u32; LANES],
    lanes: u16,
    texels: &Texels,
    plane: u8,
) {
    image.format.write(memory, offsets, lanes, texels, plane);
}

impl StencilOp {
    fn apply(self, old: u8, reference: u8) -> u8 {
        match self {
            StencilOp::Keep => old,
            StencilOp::Zero => 0,
            StencilOp::Replace => reference,
            StencilOp::IncrementAndClamp => old.saturating_add(1),
            StencilOp::DecrementAndClamp => old.saturating_sub(1),
            StencilOp::Invert => !old,
            StencilOp::IncrementAndWrap => old.wrapping_add(1),
            StencilOp::DecrementAndWrap => old.wrapping_sub(1),
        }
    }
}

#[inline(never)]
fn blend_colors(state: &Blend, image: &Image, source: &Texels, destination: &Texels) -> Texels {
    use BlendFactor::*;
    let (low, high) = match image.format.channels()[0].numeric {
        Numeric::Unorm | Numeric::Srgb => (0.0, 1.0),
        Numeric::Snorm => (-1.0, 1.0),
        _ => (f32::NEG_INFINITY, f32::INFINITY),
    };
    let [source, destination] = [source, destination]
        .map(|texels| texels.map(|words| map_lanes(|lane| f32::from_bits(words[lane]).clamp(low, high))));
    std::array::from_fn(|component| {
        let weigh = |factor, color: [f32; LANES]| {
            let weights = match factor {
                Zero | One => [0.0; LANES],
                SrcColor | OneMinusSrcColor => source[component],
                DstColor | OneMinusDstColor => destination[component],
                SrcAlpha | OneMinusSrcAlpha => source[3],
                DstAlpha | OneMinusDstAlpha => destination[3],
                ConstantColor | OneMinusConstantColor => [state.constant[component].clamp(low, high); LANES],
                ConstantAlpha | OneMinusConstantAlpha => [state.constant[3].clamp(low, high); LANES],
                SrcAlphaSaturate if component == 3 => [1.0; LANES],
                SrcAlphaSaturate => map_lanes(|lane| source[3][lane].min(1.0 - destination[3][lane])),
            };
            // Each odd factor is one minus the one before it.
            map_lanes(|lane| color[lane] * if factor as u8 % 2 == 1 { 1.0 - weights[lane] } else { weights[lane] })
        };
        let (equation, new, old) =
            (if component == 3 { state.alpha } else { state.color }, source[component], destination[component]);
        let (a, b) = (weigh(equation.source, new), weigh(equation.destination, old));
        let blended = map_lanes(|lane| match equation.op {
            BlendOp::Add => a[lane] + b[lane],
            BlendOp::Subtract => a[lane] - b[lane],
            BlendOp::ReverseSubtract => b[lane] - a[lane],
            BlendOp::Min => new[lane].min(old[lane]),
            BlendOp::Max => new[lane].max(old[lane]),
        });
        blended.map(f32::to_bits)
    })
}
