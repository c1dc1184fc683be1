//! Clips primitives, and turns each into triangles with edges on a grid of 1/256 pixel.
//!
//! A clipped vertex carries only its weights in the original primitive, so no attribute is copied. A line is a
//! parallelogram one pixel thick along its minor axis, and a point is a square.

use smallvec::SmallVec;

use super::RenderTarget;
use super::assembly::Mesh;
use super::state::PolygonMode;
use super::vertices::Vertices;
use crate::abi::{primitive, vertex_record as record};
use crate::error::Result;
use crate::image::Numeric;
use crate::memory::Memory;
use crate::shader::Shader;

pub const SUBPIXELS: i64 = 256;
/// How many viewports from the centre a vertex may lie before it is clipped.
const GUARD_BAND: f64 = 32.0;

/// Vulkan's standard sample positions in sixteenths of a pixel; those for `n` samples start at `n - 1`.
#[rustfmt::skip]
const SAMPLES: [[u8; 2]; 31] = [
    [8, 8], [12, 12], [4, 4], [6, 2], [14, 6], [2, 10], [10, 14],
    [9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1],
    [9, 9], [7, 5], [5, 10], [12, 7], [3, 6], [10, 13], [13, 11], [11, 3],
    [6, 14], [8, 1], [4, 2], [2, 12], [0, 8], [15, 4], [14, 15], [1, 0],
];

#[inline]
pub fn get_sample_positions(samples: u32) -> &'static [[u8; 2]] {
    &SAMPLES[samples as usize - 1..][..samples as usize]
}

pub struct Triangle {
    /// A point is inside where `a * x + b * y + c` is not negative for all three.
    pub edges: [[i64; 3]; 3],
    /// The pixels that may be covered, for x and for y.
    pub bounds: [std::ops::Range<u32>; 2],
    /// The depth at the framebuffer's origin, and its slopes.
    pub depth: [f64; 3],
    pub front: bool,
    /// The byte offset of its record.
    pub record: u32,
}

/// x, y, z, w, and the weights of vertices 1 and 2. In the framebuffer, the last three are divided by w, and w is 1/w.
type ClipVertex = [f64; 6];

struct PrimitiveSetup<'a> {
    target: &'a RenderTarget<'a>,
    vertices: &'a Vertices,
    /// The words of the clip distances and of the cull distances that are written.
    clips: Vec<u32>,
    culls: Vec<u32>,
    has_point_size: bool,
    /// The vertex indices and the id of the current primitive.
    current: [u32; 3],
    id: u32,
    triangles: Vec<Triangle>,
    records: Vec<u32>,
}

pub fn set_up_primitives(
    target: &RenderTarget<'_>,
    Mesh { vertices, primitives }: &Mesh,
    shader: &Shader,
) -> Result<(Vec<Triangle>, Memory)> {
    let written = |words: std::ops::Range<u32>| {
        shader.interface.outputs.iter().map(|out| out.word).filter(|word| words.contains(word)).collect::<Vec<_>>()
    };
    let mut records: Vec<u32> = get_sample_positions(target.samples)
        .as_flattened()
        .iter()
        .map(|&index| (f32::from(index) / 16.0).to_bits())
        .collect();
    records.resize(primitive::HEADER_WORDS, 0);
    records[primitive::FRAMEBUFFER_HEIGHT as usize] = (target.size[1] as f32).to_bits();
    let (clips, culls) =
        (written(record::CLIP_DISTANCES..record::CULL_DISTANCES), written(record::CULL_DISTANCES..record::LOCATIONS));
    let has_point_size = !written(record::POINT_SIZE..record::POINT_SIZE + 1).is_empty();
    let mut setup = PrimitiveSetup {
        target,
        vertices,
        clips,
        culls,
        has_point_size,
        current: [0; 3],
        id: 0,
        triangles: Vec::new(),
        records,
    };
    for primitive in primitives {
        // Adjacent vertices are ignored.
        (setup.current, setup.id) = (
            match primitive.vertices[..] {
                [a] => [a; 3],
                [a, b] | [_, a, b, _] => [a, b, a],
                [a, b, c] | [a, _, b, _, c, _] => [a, b, c],
                _ => continue,
            },
            primitive.id,
        );
        setup.add_primitive([0, 1, 2, 3, 2, 0, 3][primitive.vertices.len()]);
        shader
            .executable
            .options()
            .limits
            .allow_memory("the size of a draw's triangles", 200 * setup.triangles.len() as u64)?;
    }
    Ok((setup.triangles, Memory::from_bytes(bytemuck::cast_slice(&setup.records))))
}

impl PrimitiveSetup<'_> {
    fn read_output(&self, corner: usize, word: u32) -> f64 {
        f32::from_bits(self.vertices.memory.word((self.current[corner] * self.vertices.stride + word) as usize)).into()
    }

    fn add_primitive(&mut self, count: usize) {
        let corner = |index: usize| {
            std::array::from_fn(|i| if i < 4 { self.read_output(index, i as u32) } else { f64::from(i - 3 == index) })
        };
        let mut polygon: SmallVec<ClipVertex, 4> = (0..count).map(corner).collect();
        let culled = self.culls.iter().any(|&word| (0..count).all(|index| self.read_output(index, word) < 0.0));
        if culled || polygon.as_flattened().iter().any(|value| !value.is_finite()) {
            return;
        }
        for plane in (if self.target.draw.depth.clamp { 2 } else { 0 })..7 + self.clips.len() {
            polygon = clip_polygon(&polygon, count == 3, |&[x, y, z, w, first, second]| match plane {
                0 => z,
                1 => w - z,
                2 => w - 1e-30,
                3..7 => GUARD_BAND * w + [x, -x, y, -y][plane - 3],
                _ => {
                    let [a, b, c] = [0, 1, 2].map(|index| self.read_output(index, self.clips[plane - 7]));
                    a + first * (b - a) + second * (c - a)
                }
            });
        }
        let view = self.target.viewport;
        for corner in &mut polygon {
            let ([x, y, z, w, first, second], [near, far]) = (*corner, view.depth.map(f64::from));
            let to_framebuffer = |index: f64, axis: usize| {
                snap_to_grid(f64::from(view.origin[axis]) + (index / w + 1.0) * 0.5 * f64::from(view.size[axis]))
            };
            *corner = [
                to_framebuffer(x, 0),
                to_framebuffer(y, 1),
                near + z / w * (far - near),
                1.0 / w,
                first / w,
                second / w,
            ];
        }
        match (count, &polygon[..]) {
            (1, &[point]) => self.add_point(point, true, 0.0),
            (2, &[from, to]) => self.add_line(from, to, true, 0.0),
            (3, [_, _, _, ..]) => self.add_polygon(&polygon),
            _ => {}
        }
    }

    fn add_polygon(&mut self, corners: &[ClipVertex]) {
        let draw = self.target.draw;
        let fan = || corners[1..].windows(2).map(|pair| [corners[0], pair[0], pair[1]]);
        let front = (fan().map(compute_area).sum::<f64>() < 0.0) != draw.front_clockwise;
        if draw.cull[usize::from(!front)] {
            return;
        }
        let bias = fan()
            .max_by(|a, b| compute_area(*a).abs().total_cmp(&compute_area(*b).abs()))
            .map_or(0.0, |widest| self.compute_depth_bias(widest, corners));
        match draw.polygon_mode {
            PolygonMode::Fill => fan().for_each(|triangle| self.add_triangle(triangle, front, bias)),
            PolygonMode::Line => (0..corners.len())
                .for_each(|index| self.add_line(corners[index], corners[(index + 1) % corners.len()], front, bias)),
            PolygonMode::Point => {
                corners.iter().for_each(|&corner| self.add_square(corner, 1.0, front, bias, |_, corner| corner))
            }
        }
    }

    fn compute_depth_bias(&self, triangle: [ClipVertex; 3], corners: &[ClipVertex]) -> f64 {
        let depth = self.target.draw.depth;
        if depth.bias_constant == 0.0 && depth.bias_slope == 0.0 {
            return 0.0;
        }
        // Depths are interpolated as 32-bit floats, which can always tell 2^-23 apart but not always 2^-24.
        let resolution = match self.target.depth_stencil.map(|(image, _)| image.format.channels()[0]) {
            Some(channel) if channel.numeric == Numeric::Unorm => {
                1.0 / ((1u64 << channel.bits.min(23)) - 1).max(1) as f64
            }
            _ => {
                libm::ldexp(1.0, libm::frexp(corners.iter().fold(0.0, |most, corner| corner[2].abs().max(most))).1 - 24)
            }
        };
        let [_, dx, dy] = compute_plane(triangle, 2);
        let bias = dx.abs().max(dy.abs()) * f64::from(depth.bias_slope) + resolution * f64::from(depth.bias_constant);
        match f64::from(depth.bias_clamp) {
            limit if limit > 0.0 => bias.min(limit),
            limit if limit < 0.0 => bias.max(limit),
            _ => bias,
        }
    }

    fn add_point(&mut self, centre: ClipVertex, front: bool, bias: f64) {
        let size = if self.has_point_size { self.read_output(0, record::POINT_SIZE).clamp(1.0, 1024.0) } else { 1.0 };
        self.add_square(centre, size, front, bias, |[s, t], [x, y, z, w, ..]| [x, y, z, w, s * w, t * w]);
    }

    fn add_square(
        &mut self,
        centre: ClipVertex,
        size: f64,
        front: bool,
        bias: f64,
        finish: fn([f64; 2], ClipVertex) -> ClipVertex,
    ) {
        let corner = |[s, t]: [f64; 2]| finish([s, t], translate_vertex(centre, [(s - 0.5) * size, (t - 0.5) * size]));
        self.add_quad([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]].map(corner), front, bias);
    }

    fn add_line(&mut self, from: ClipVertex, to: ClipVertex, front: bool, bias: f64) {
        let [x, y] = if (to[0] - from[0]).abs() >= (to[1] - from[1]).abs() { [0.0, 0.5] } else { [0.5, 0.0] };
        self.add_quad(
            [
                translate_vertex(from, [-x, -y]),
                translate_vertex(to, [-x, -y]),
                translate_vertex(to, [x, y]),
                translate_vertex(from, [x, y]),
            ],
            front,
            bias,
        );
    }

    fn add_quad(&mut self, [a, b, c, d]: [ClipVertex; 4], front: bool, bias: f64) {
        self.add_triangle([a, b, c], front, bias);
        self.add_triangle([a, c, d], front, bias);
    }

    fn add_triangle(&mut self, corners: [ClipVertex; 3], front: bool, bias: f64) {
        let view = self.target.viewport;
        let bounds = [0, 1].map(|axis| {
            let (low, high) = corners
                .iter()
                .fold((f64::MAX, f64::MIN), |(low, high), index| (index[axis].min(low), index[axis].max(high)));
            let [a, b] =
                [view.origin[axis], view.origin[axis] + view.size[axis]].map(|edge| (edge - 0.5).ceil() as u32);
            (low as u32).max(a.min(b))..(high.ceil() as u32).min(a.max(b)).min(self.target.size[axis])
        });
        if compute_area(corners) == 0.0 || bounds.iter().any(|bounds| bounds.is_empty()) {
            return;
        }
        let order = if compute_area(corners) > 0.0 { [0, 1, 2, 0] } else { [0, 2, 1, 0] };
        let edges = [0, 1, 2].map(|edge| {
            let [from, to] = [edge, edge + 1]
                .map(|index| [0, 1].map(|axis| (corners[order[index]][axis] * SUBPIXELS as f64) as i64));
            let (a, b) = (from[1] - to[1], to[0] - from[0]);
            // A sample on an edge belongs to the triangle only if that is a left or a top edge.
            [a, b, -(a * from[0] + b * from[1]) - i64::from(!(a > 0 || a == 0 && b > 0))]
        });
        let ([z, dx, dy], [x, y, ..]) = (compute_plane(corners, 2), corners[0]);
        let record = 4 * self.records.len() as u32;
        self.triangles.push(Triangle { edges, bounds, depth: [z + bias - dx * x - dy * y, dx, dy], front, record });

        let mut words = [0; primitive::WORDS];
        let mut put = |index: u32, values: &[f64]| {
            (index as usize..).zip(values).for_each(|(index, &value)| words[index] = (value as f32).to_bits())
        };
        put(primitive::ORIGIN, &[x, y]);
        put(primitive::PLANES, [3, 4, 5].map(|value| compute_plane(corners, value)).as_flattened());
        put(primitive::W, &[self.read_output(1, 3), self.read_output(2, 3)]);
        words[primitive::VERTICES as usize..][..3]
            .copy_from_slice(&self.current.map(|vertex| 4 * vertex * self.vertices.stride));
        (words[primitive::FRONT_FACING as usize], words[primitive::ID as usize]) = (front.into(), self.id);
        self.records.extend(words);
    }
}

/// The nearest point of the grid, within a range where edge functions cannot overflow.
fn snap_to_grid(index: f64) -> f64 {
    (index.clamp(-2e6, 2e6) * SUBPIXELS as f64).round_ties_even() / SUBPIXELS as f64
}

fn translate_vertex(mut corner: ClipVertex, by: [f64; 2]) -> ClipVertex {
    (corner[0], corner[1]) = (snap_to_grid(corner[0] + by[0]), snap_to_grid(corner[1] + by[1]));
    corner
}

/// Twice the area, positive if the corners run clockwise in the framebuffer.
fn compute_area([a, b, c]: [ClipVertex; 3]) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
}

/// One of the corners' values at the first corner, and its slopes.
fn compute_plane([a, b, c]: [ClipVertex; 3], value: usize) -> [f64; 3] {
    let (first, second, area) = (b[value] - a[value], c[value] - a[value], compute_area([a, b, c]));
    [
        a[value],
        (first * (c[1] - a[1]) - second * (b[1] - a[1])) / area,
        (second * (b[0] - a[0]) - first * (c[0] - a[0])) / area,
    ]
}

/// The part of a point, a line or a closed polygon where `distance` is not negative.
fn clip_polygon(
    corners: &[ClipVertex],
    closed: bool,
    distance: impl Fn(&ClipVertex) -> f64,
) -> SmallVec<ClipVertex, 4> {
    let mut kept = SmallVec::new();
    for (index, corner) in corners.iter().enumerate() {
        let inside = distance(corner) >= 0.0;
        kept.extend(inside.then_some(*corner));
        if let Some(next) = corners.get(index + 1).or(corners.first().filter(|_| closed))
            && inside != (distance(next) >= 0.0)
        {
            // Interpolate from the inside vertex, so that triangles that share the edge get the same point.
            let (from, to) = if inside { (corner, next) } else { (next, corner) };
            let t = distance(from) / (distance(from) - distance(to));
            kept.push(std::array::from_fn(|i| from[i] + t * (to[i] - from[i])));
        }
    }
    kept
}
