//! Tiles of 4x4 pixels. A tile is one chunk of a batch: four quads.

use super::RenderTarget;
use super::setup::Triangle;
use crate::machine::WorkQueue;
use crate::shader::Shader;
use crate::simd::{LANES, map_lanes};

/// The coordinates of each lane within its tile.
pub const LANE_X: [u32; LANES] = [0, 1, 0, 1, 2, 3, 2, 3, 0, 1, 0, 1, 2, 3, 2, 3];
pub const LANE_Y: [u32; LANES] = [0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 2, 2, 3, 3];

pub struct Tile<'a> {
    pub triangle: &'a Triangle,
    pub corner: [u32; 2],
    /// For each sample, the lanes that cover it.
    pub coverage: [u16; 16],
}

impl Tile<'_> {
    /// The depth at a point of each pixel, given in sixteenths.
    #[inline(always)]
    pub fn compute_depths(&self, [x, y]: [u8; 2]) -> [f32; LANES] {
        let [origin, dx, dy] = self.triangle.depth;
        let first = origin
            + dx * (f64::from(self.corner[0]) + f64::from(x) / 16.0)
            + dy * (f64::from(self.corner[1]) + f64::from(y) / 16.0);
        map_lanes(|lane| (first + dx * f64::from(LANE_X[lane]) + dy * f64::from(LANE_Y[lane])) as f32)
    }
}

/// The state that all tiles of a draw share.
pub struct FragmentJob<'a> {
    pub target: &'a RenderTarget<'a>,
    pub shader: &'a Shader,
    pub triangles: &'a [Triangle],
    pub queue: &'a WorkQueue,
    /// Whether depth and stencil are tested before shading.
    pub early: bool,
}
