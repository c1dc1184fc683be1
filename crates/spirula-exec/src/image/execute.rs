//! Executes an image operation for 16 lanes that share an image and a sampler.

use std::hint::select_unpredictable;

use super::bilinear::{is_bilinear, sample_bilinear};
use super::format::Texels;
use super::operation::{Action, ImageOp, operand};
use super::sample::sample_image;
use super::sampler::Sampler;
use super::view::Image;
use crate::abi::OUT_OF_BOUNDS;
use crate::error::FaultKind;
use crate::memory::Memory;
use crate::simd::{LANES, has_lane, map_lanes};

/// Executes `op` for the lanes of `mask`. `arg` reads the [`operand`] at a position. Fails if `op` needs a sampler and
/// `sampler` is missing or unsuitable.
#[inline(always)]
pub(crate) fn execute(
    op: ImageOp,
    image: &Image,
    memory: &Memory,
    sampler: Option<&Sampler>,
    mask: u16,
    arg: &impl Fn(usize) -> [u32; LANES],
) -> Result<Texels, FaultKind> {
    let image = &Image { format: image.format.select_aspect(op.is_integer), ..*image };
    let mut result = [[0; LANES]; 4];
    match op.action {
        Action::Sample { .. } | Action::Gather(_) | Action::Lod => {
            let sampler = sampler.ok_or(FaultKind::OutOfBounds)?;
            if op.compares && !sampler.compare_enable {
                return Err(FaultKind::ComparisonDisabled);
            }
            // The same lookup gives the same bits whether or not its descriptors are uniform.
            if is_bilinear(op, image, sampler) {
                return Ok(sample_bilinear(op, image, memory.words(), sampler, arg));
            }
            return Ok(sample_image(op, image, memory, sampler, arg));
        }
        Action::Read => result = image.format.read(memory, arg(0)),
        Action::Write => image.format.write(memory, arg(0), mask, &[arg(2), arg(3), arg(4), arg(5)], 0xf),
        Action::Levels => result[0] = [image.levels; LANES],
        Action::Samples => result[0] = [image.samples; LANES],
        Action::Size | Action::Locate => {
            let (level, sample) = (arg(operand::LOD), arg(operand::SAMPLE));
            let levels = image.get_level_layout(map_lanes(|lane| {
                select_unpredictable(has_lane(mask, lane), level[lane].min(image.levels - 1), 0)
            }));
            if op.action == Action::Size {
                result[..3].copy_from_slice(&levels.1);
                result[usize::from(op.axes)] = [image.layers / if op.cube { 6 } else { 1 }; LANES];
                return Ok(result);
            }
            let mut texel = [arg(operand::LAYER); 4];
            let mut inside = map_lanes(|lane| {
                (level[lane] < image.levels) & (sample[lane] < image.samples) & (texel[3][lane] < image.layers)
            });
            for (axis, size) in levels.1.iter().enumerate() {
                let (coordinate, offset) = (arg(operand::COORDINATE + axis), arg(operand::OFFSET + axis));
                texel[axis] = map_lanes(|lane| coordinate[lane].wrapping_add(offset[lane]));
                inside = map_lanes(|lane| inside[lane] & (texel[axis][lane] < size[lane]));
            }
            let (offsets, bytes) = (image.get_texel_offsets(&levels, texel), u32::from(image.format.bytes()));
            result[0] = map_lanes(|lane| {
                select_unpredictable(
                    inside[lane],
                    offsets[lane].wrapping_add(sample[lane].wrapping_mul(bytes)),
                    OUT_OF_BOUNDS,
                )
            });
        }
    }
    Ok(result)
}
