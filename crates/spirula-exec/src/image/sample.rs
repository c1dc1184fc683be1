//! Filtering as Vulkan defines it, for 16 lanes at a time: cube faces, level of detail, wrapping, borders, comparison.
//!
//! Weights and the level of detail are computed in full single precision, where hardware has eight bits or so. Cubes
//! are seamless; the missing texel at a corner is the average of the other three. There is no anisotropic filtering.

use std::hint::select_unpredictable;

use super::cube::{adjust_corner_weight, find_texel_across_edge, project_to_faces};
use super::format::{Numeric, Texels};
use super::operation::{Action, ImageOp, operand};
use super::sampler::{AddressMode, Filter, Sampler};
use super::view::{Image, LevelLayout};
use crate::memory::Memory;
use crate::simd::{LANES, build_mask, clamp_to_index, has_lane, iter_lanes, map_lanes};

pub(super) type Floats = [f32; LANES];

#[inline(always)]
pub(super) fn to_floats(words: [u32; LANES]) -> Floats {
    map_lanes(|lane| f32::from_bits(words[lane]))
}

#[inline(always)]
fn apply_address_mode(mode: AddressMode, texel: Floats, size: Floats) -> Floats {
    let mirror = |x: f32| select_unpredictable(x >= 0.0, x, -1.0 - x);
    let modulo = |x: f32, period: f32| x - period * (x / period).floor();
    match mode {
        AddressMode::Repeat => map_lanes(|lane| modulo(texel[lane], size[lane])),
        AddressMode::MirroredRepeat => {
            map_lanes(|lane| size[lane] - 1.0 - mirror(modulo(texel[lane], 2.0 * size[lane]) - size[lane]))
        }
        AddressMode::MirrorClampToEdge => map_lanes(|lane| mirror(texel[lane])),
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => texel,
    }
}

/// The level of detail before it is clamped.
#[inline(always)]
fn compute_lod(image: &Image, axes: usize, gradients: &[[Floats; 3]; 2]) -> Floats {
    let mut squares = [[0.0; LANES]; 2];
    for (square, gradient) in squares.iter_mut().zip(gradients) {
        for (gradient, &side) in gradient.iter().zip(&image.size).take(axes) {
            *square = map_lanes(|lane| square[lane] + gradient[lane] * side as f32 * (gradient[lane] * side as f32));
        }
    }
    // Half the logarithm: the exponent, and a polynomial in the significand that is exact at both ends.
    let square = map_lanes(|lane| squares[0][lane].to_bits().max(squares[1][lane].to_bits()) & 0x7fff_ffff);
    let m = map_lanes(|lane| f32::from_bits(square[lane] & 0x7f_ffff | 1f32.to_bits()) - 1.0);
    let correction = map_lanes(|lane| m[lane] * (1.0 - m[lane]) * (0.43807 + m[lane] * (-0.23669 + m[lane] * 0.08031)));
    map_lanes(|lane| 0.5 * (((square[lane] >> 23) as i32 - 127) as f32 + m[lane] + correction[lane]))
}

#[inline(never)]
fn apply_border(mut texels: Texels, outside: u16, image: &Image, sampler: &Sampler) -> Texels {
    for ((words, channel), border) in texels.iter_mut().zip(image.format.channels()).zip(sampler.border) {
        let border = if image.format.is_integer() { border as i32 as u32 } else { border.to_bits() };
        *words =
            map_lanes(|lane| select_unpredictable(has_lane(outside, lane) & (channel.bits != 0), border, words[lane]));
    }
    texels
}

#[inline(always)]
fn compare_depth(reference: Floats, depth: Floats, image: &Image, sampler: &Sampler) -> [u32; LANES] {
    let fixed = image.format.channels()[0].numeric == Numeric::Unorm;
    let reference = if fixed { map_lanes(|lane| reference[lane].clamp(0.0, 1.0)) } else { reference };
    map_lanes(|lane| {
        select_unpredictable(sampler.compare.compare_values(reference[lane], depth[lane]), 1f32.to_bits(), 0)
    })
}

/// Adds a weighted texel to `sum`. A texel with zero weight adds nothing, even if it is infinite.
#[inline(always)]
fn accumulate_texel(sum: Floats, weight: Floats, words: [u32; LANES]) -> Floats {
    map_lanes(|lane| {
        sum[lane] + weight[lane] * f32::from_bits(select_unpredictable(weight[lane] != 0.0, words[lane], 0))
    })
}

/// The level of detail of each lane.
pub(super) struct Lod {
    /// With all biases added.
    biased: Floats,
    /// Also clamped to the sampler's range.
    clamped: Floats,
    /// The mip level to read. A fraction blends two levels.
    pub level: Floats,
}

#[inline(always)]
pub(super) fn select_level(
    op: ImageOp,
    image: &Image,
    sampler: &Sampler,
    gradients: &[[Floats; 3]; 2],
    arg: &impl Fn(usize) -> [u32; LANES],
) -> Lod {
    let (mut lod, min_lod) = (to_floats(arg(operand::LOD)), to_floats(arg(operand::MIN_LOD)));
    let depends_on_lod = image.levels > 1 || sampler.min_filter != sampler.mag_filter;
    if op.action == Action::Lod || depends_on_lod && op.action == (Action::Sample { gradients: true }) {
        let base = compute_lod(image, op.axes.into(), gradients);
        lod = map_lanes(|lane| lod[lane] + base[lane]);
    }
    let biased = map_lanes(|lane| lod[lane] + sampler.lod_bias);
    let clamped = map_lanes(|lane| biased[lane].min(sampler.max_lod).max(sampler.min_lod).max(min_lod[lane]));
    let (is_gather, last_level) = (matches!(op.action, Action::Gather(_)), (image.levels - 1) as f32);
    let mut level = map_lanes(|lane| if is_gather { 0.0 } else { clamped[lane].max(0.0).min(last_level) });
    if sampler.mipmap_mode == Filter::Nearest || image.format.is_integer() {
        level = map_lanes(|lane| (level[lane] + 0.5).ceil() - 1.0);
    }
    Lod { biased, clamped, level }
}

/// The texels that a filter reads from one mip level, indexed by axis and then by lower or upper texel.
struct Footprint {
    /// Coordinates before the address mode is applied.
    unwrapped: [[Floats; 2]; 3],
    coordinates: [[[u32; LANES]; 2]; 3],
    weights: [[Floats; 2]; 3],
    /// The lanes whose texel is in the border, or on another cube face.
    outside: [[u16; 2]; 3],
}

/// The inputs of a lookup that all mip levels share.
struct Lookup<'a> {
    op: ImageOp,
    image: &'a Image,
    memory: &'a Memory,
    sampler: &'a Sampler,
    position: &'a [Floats; 3],
    layers: &'a [u32; LANES],
    /// One in the lanes that filter linearly, and zero in those that take the nearest texel.
    linear_factor: &'a Floats,
    linear_mask: u16,
}

impl Lookup<'_> {
    #[inline(always)]
    fn compute_footprint(&self, levels: &LevelLayout, arg: &impl Fn(usize) -> [u32; LANES], footprint: &mut Footprint) {
        let Lookup { op, sampler, position, linear_factor, .. } = *self;
        for axis in 0..usize::from(op.axes) {
            let (size, offset) = (map_lanes(|lane| levels.1[axis][lane] as f32), arg(operand::OFFSET + axis));
            let scaled =
                if sampler.unnormalized { position[axis] } else { map_lanes(|lane| position[axis][lane] * size[lane]) };
            let shifted = map_lanes(|lane| scaled[lane] - 0.5 * linear_factor[lane]);
            let fraction = map_lanes(|lane| (shifted[lane] - shifted[lane].floor()).max(0.0) * linear_factor[lane]);
            let mode = if op.cube { AddressMode::ClampToEdge } else { sampler.address_modes[axis] };
            footprint.weights[axis] = [map_lanes(|lane| 1.0 - fraction[lane]), fraction];
            for side in 0..=usize::from(self.linear_mask != 0) {
                let unwrapped = map_lanes(|lane| shifted[lane].floor() + offset[lane] as i32 as f32 + side as f32);
                let wrapped = apply_address_mode(mode, unwrapped, size);
                footprint.unwrapped[axis][side] = unwrapped;
                footprint.coordinates[axis][side] = map_lanes(|lane| clamp_to_index(wrapped[lane], size[lane] - 1.0));
                if op.cube || mode == AddressMode::ClampToBorder {
                    footprint.outside[axis][side] =
                        build_mask(|lane| (unwrapped[lane] < 0.0) | (unwrapped[lane] >= size[lane]));
                }
            }
        }
    }

    /// Reads one corner of `footprint`, and applies the border colour and the depth comparison.
    #[inline(always)]
    fn read_corner(
        &self,
        levels: &LevelLayout,
        footprint: &Footprint,
        [x, y, z]: [usize; 3],
        arg: &impl Fn(usize) -> [u32; LANES],
    ) -> Texels {
        let (Lookup { op, image, sampler, layers, .. }, Footprint { unwrapped, coordinates, outside, .. }) =
            (self, footprint);
        let mut texel = [coordinates[0][x], coordinates[1][y], coordinates[2][z], **layers];
        let mut outside = outside[0][x] | outside[1][y] | outside[2][z];
        if op.cube {
            for lane in iter_lanes(std::mem::take(&mut outside) & self.linear_mask) {
                let unwrapped = [unwrapped[0][x][lane], unwrapped[1][y][lane]];
                [texel[0][lane], texel[1][lane], texel[3][lane]] =
                    find_texel_across_edge(unwrapped, levels.1[0][lane] as f32, layers[lane]);
            }
        }
        let mut texels = image.format.read(self.memory, image.get_texel_offsets(levels, texel));
        if outside != 0 {
            texels = apply_border(texels, outside, image, sampler);
        }
        if op.compares {
            texels[0] = compare_depth(to_floats(arg(operand::REFERENCE)), to_floats(texels[0]), image, sampler);
        }
        texels
    }

    /// Filters, or gathers, the texels of the one or two mip levels around `level`.
    #[inline(always)]
    fn filter_texels(&self, level: &Floats, arg: &impl Fn(usize) -> [u32; LANES]) -> Texels {
        let Lookup { op, image, linear_mask, .. } = *self;
        let fraction = map_lanes(|lane| level[lane] - level[lane].floor());
        let has_two_levels = fraction.iter().fold(0, |any, fraction| any | fraction.to_bits() << 1) != 0;
        let (mut sums, mut result) = ([[0.0; LANES]; 4], [[0; LANES]; 4]);
        let mut footprint = Footprint {
            unwrapped: [[[0.0; LANES]; 2]; 3],
            coordinates: [[[0; LANES]; 2]; 3],
            weights: [[[1.0; LANES]; 2]; 3],
            outside: [[0; 2]; 3],
        };
        for upper in 0..=u32::from(has_two_levels) {
            let last_level = (image.levels - 1) as f32;
            let levels = image
                .get_level_layout(map_lanes(|lane| clamp_to_index(level[lane].floor() + upper as f32, last_level)));
            let level_weight = map_lanes(|lane| if upper == 0 { 1.0 - fraction[lane] } else { fraction[lane] });
            self.compute_footprint(&levels, arg, &mut footprint);
            let Footprint { weights, outside, .. } = &footprint;
            let cube_corner_mask = (outside[0][0] | outside[0][1])
                & (outside[1][0] | outside[1][1])
                & if op.cube { linear_mask } else { 0 };
            for corner in 0..if linear_mask != 0 { 1 << op.axes } else { 1 } {
                let [x, y, z] = [corner & 1, corner >> 1 & 1, corner >> 2 & 1];
                let texels = self.read_corner(&levels, &footprint, [x, y, z], arg);
                if let Action::Gather(component) = op.action {
                    result[[3, 2, 0, 1][corner % 4]] = { texels }[usize::from(component)];
                } else if linear_mask == 0 && !has_two_levels {
                    return texels;
                } else {
                    let mut weight = map_lanes(|lane| {
                        level_weight[lane] * weights[0][x][lane] * weights[1][y][lane] * weights[2][z][lane]
                    });
                    if cube_corner_mask != 0 {
                        weight =
                            adjust_corner_weight(weight, [x, y], cube_corner_mask, outside, weights, &level_weight);
                    }
                    let [r, g, b, a] = texels;
                    sums = [
                        accumulate_texel(sums[0], weight, r),
                        accumulate_texel(sums[1], weight, g),
                        accumulate_texel(sums[2], weight, b),
                        accumulate_texel(sums[3], weight, a),
                    ];
                }
            }
        }
        if !matches!(op.action, Action::Gather(_)) {
            // A component that the format lacks is exactly zero or one, whatever the sum of the weights.
            for (component, channel) in image.format.channels().iter().enumerate() {
                let missing = if component == 3 { 1f32 } else { 0.0 };
                result[component] =
                    map_lanes(|lane| if channel.bits != 0 { sums[component][lane] } else { missing }.to_bits());
            }
        }
        result
    }
}

/// Executes a sample, a gather or a level-of-detail query. `arg` reads the [`operand`] at a position.
#[inline(always)]
pub(super) fn sample_image(
    op: ImageOp,
    image: &Image,
    memory: &Memory,
    sampler: &Sampler,
    arg: &impl Fn(usize) -> [u32; LANES],
) -> Texels {
    let read_vector = |first: usize| [to_floats(arg(first)), to_floats(arg(first + 1)), to_floats(arg(first + 2))];
    let mut position = read_vector(operand::COORDINATE);
    let mut gradients = [read_vector(operand::GRADIENTS), read_vector(operand::GRADIENTS + 3)];
    let (last_layer, layer) = ((image.layers / if op.cube { 6 } else { 1 }).max(1) - 1, to_floats(arg(operand::LAYER)));
    let mut layers = map_lanes(|lane| clamp_to_index(layer[lane].round_ties_even(), last_layer as f32));
    if op.cube {
        project_to_faces(&mut position, &mut gradients, &mut layers);
    }
    let Lod { biased, clamped, level } = select_level(op, image, sampler, &gradients, arg);
    if op.action == Action::Lod {
        return [
            map_lanes(|lane| level[lane].to_bits()),
            map_lanes(|lane| biased[lane].to_bits()),
            [0; LANES],
            [0; LANES],
        ];
    }
    let is_gather = matches!(op.action, Action::Gather(_));
    let get_factor = |filter| f32::from(filter == Filter::Linear && !image.format.is_integer() || is_gather);
    let (magnified, minified) = (get_factor(sampler.mag_filter), get_factor(sampler.min_filter));
    let linear_factor = &map_lanes(|lane| select_unpredictable(clamped[lane] <= 0.0, magnified, minified));
    let linear_mask =
        if magnified == minified { magnified as u16 * u16::MAX } else { build_mask(|lane| linear_factor[lane] != 0.0) };
    Lookup { op, image, memory, sampler, position: &position, layers: &layers, linear_factor, linear_mask }
        .filter_texels(&level, arg)
}
