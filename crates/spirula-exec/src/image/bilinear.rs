//! Sampling specialized for the most common texture: two dimensions, four normalized bytes and linear filters.
//!
//! Bytes are weighted as they are and normalized once, and the mip levels are addressed with integer arithmetic.

use std::hint::select_unpredictable;
use std::sync::atomic::AtomicU32;

use super::format::Texels;
use super::operation::{Action, ImageOp, operand};
use super::sample::{Floats, select_level, to_floats};
use super::sampler::{AddressMode, Filter, Sampler};
use super::view::Image;
use crate::simd::{LANES, clamp_to_index, gather_clamped, map_lanes};

/// Whether [`sample_bilinear`] can execute `op` on `image` through `sampler`.
#[inline(always)]
pub(crate) fn is_bilinear(op: ImageOp, image: &Image, sampler: &Sampler) -> bool {
    matches!(op.action, Action::Sample { .. })
        && (op.axes, op.cube, op.arrayed, op.compares, op.has_offset) == (2, false, false, false, false)
        && image.format.is_color8
        && image.samples == 1
        && image.offset.is_multiple_of(4)
        && (sampler.mag_filter, sampler.min_filter, sampler.unnormalized) == (Filter::Linear, Filter::Linear, false)
        && sampler.address_modes[..2].iter().all(|mode| matches!(mode, AddressMode::Repeat | AddressMode::ClampToEdge))
}

/// The lower and upper texel along one axis of `size` texels, and the weight of the upper one.
#[inline(always)]
fn locate_texels(position: &Floats, size: &[u32; LANES], repeats: bool) -> ([[u32; LANES]; 2], Floats) {
    let side = map_lanes(|lane| size[lane] as i32 as f32);
    let shifted = map_lanes(|lane| position[lane] * side[lane] + 0.5);
    let upper = map_lanes(|lane| clamp_to_index(shifted[lane].floor(), side[lane]));
    let weight = map_lanes(|lane| shifted[lane] - shifted[lane].floor());
    let weight = map_lanes(|lane| select_unpredictable(weight[lane] > 0.0, weight[lane], 0.0));
    let wrap = u32::from(repeats).wrapping_neg();
    let low = map_lanes(|lane| {
        select_unpredictable(upper[lane] == 0, size[lane].wrapping_sub(1) & wrap, upper[lane].wrapping_sub(1))
    });
    let high = map_lanes(|lane| {
        select_unpredictable(upper[lane] == size[lane], size[lane].wrapping_sub(1) & !wrap, upper[lane])
    });
    ([low, high], weight)
}

/// Adds the bytes of `texels`, multiplied by `weight`, to `sums`.
#[inline(always)]
fn accumulate_bytes(sums: &mut [Floats; 4], texels: [u32; LANES], weight: Floats) {
    // Bytes 1 and 2 stay at their bit positions, and the caller's final scale accounts for that.
    sums[0] = map_lanes(|lane| sums[0][lane] + weight[lane] * (texels[lane] & 0xff) as i32 as f32);
    sums[1] = map_lanes(|lane| sums[1][lane] + weight[lane] * (texels[lane] & 0xff00) as i32 as f32);
    sums[2] = map_lanes(|lane| sums[2][lane] + weight[lane] * (texels[lane] & 0xff_0000) as i32 as f32);
    sums[3] = map_lanes(|lane| sums[3][lane] + weight[lane] * (texels[lane] >> 24) as i32 as f32);
}

/// Samples `image`, whose memory is `words`. `arg` reads the [`operand`] at a position.
#[inline(always)]
pub(crate) fn sample_bilinear(
    op: ImageOp,
    image: &Image,
    words: &[AtomicU32],
    sampler: &Sampler,
    arg: &impl Fn(usize) -> [u32; LANES],
) -> Texels {
    let repeats = [sampler.address_modes[0] == AddressMode::Repeat, sampler.address_modes[1] == AddressMode::Repeat];
    let mut position = [to_floats(arg(operand::COORDINATE)), to_floats(arg(operand::COORDINATE + 1))];
    for axis in [0, 1] {
        if repeats[axis] {
            position[axis] = map_lanes(|lane| position[axis][lane] - position[axis][lane].floor());
        }
    }
    let level = select_level(
        op,
        image,
        sampler,
        &[
            [to_floats(arg(operand::GRADIENTS)), to_floats(arg(operand::GRADIENTS + 1)), [0.0; LANES]],
            [to_floats(arg(operand::GRADIENTS + 3)), to_floats(arg(operand::GRADIENTS + 4)), [0.0; LANES]],
        ],
        arg,
    )
    .level;
    let fraction = map_lanes(|lane| level[lane] - level[lane].floor());
    let has_two_levels = fraction.iter().fold(0, |any, fraction| any | fraction.to_bits() << 1) != 0;
    let (mut sums, last_level) = ([[0.0; LANES]; 4], (image.levels - 1) as f32);
    for upper in 0..1 + u32::from(has_two_levels) {
        let (starts, [width, height, _]) =
            image.get_level_layout(map_lanes(|lane| clamp_to_index(level[lane].floor() + upper as f32, last_level)));
        let (columns, x_weight) = locate_texels(&position[0], &width, repeats[0]);
        let (rows, y_weight) = locate_texels(&position[1], &height, repeats[1]);
        let level_weight = if upper == 0 { map_lanes(|lane| 1.0 - fraction[lane]) } else { fraction };
        let high_weight = map_lanes(|lane| level_weight[lane] * y_weight[lane]);
        let row_weights = [map_lanes(|lane| level_weight[lane] - high_weight[lane]), high_weight];
        for (row, row_weight) in rows.iter().zip(&row_weights) {
            let first = map_lanes(|lane| row[lane].wrapping_mul(width[lane]).wrapping_add(starts[lane] / 4));
            let right_weight = map_lanes(|lane| row_weight[lane] * x_weight[lane]);
            let left = gather_clamped(words, map_lanes(|lane| first[lane].wrapping_add(columns[0][lane])));
            accumulate_bytes(&mut sums, left, map_lanes(|lane| row_weight[lane] - right_weight[lane]));
            let right = gather_clamped(words, map_lanes(|lane| first[lane].wrapping_add(columns[1][lane])));
            accumulate_bytes(&mut sums, right, right_weight);
        }
    }
    let mut texels = [[0; LANES]; 4];
    for (texel, channel) in texels.iter_mut().zip(image.format.channels()) {
        let byte = usize::from(channel.shift / 8 % 4);
        let scale = [255.0, 255.0 * 256.0, 255.0 * 65536.0, 255.0][byte];
        *texel = map_lanes(|lane| (sums[byte][lane] / scale).to_bits());
    }
    texels
}
