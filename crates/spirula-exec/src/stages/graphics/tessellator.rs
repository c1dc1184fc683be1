//! The fixed-function tessellator, as the Vulkan specification defines it for an upper-left domain origin.
//!
//! A triangle or quad is divided into concentric rings, and neighbouring rings are joined edge by edge.

use spirula_grammar::ExecutionMode;

const MAX_LEVEL: f32 = 64.0;

type Point = [f32; 3];

/// The points of a subdivided patch, and the indices of its points, lines or triangles.
#[derive(Default)]
pub struct Tessellation {
    pub points: Vec<Point>,
    pub primitives: Vec<smallvec::SmallVec<u32, 6>>,
}

#[derive(Clone, Copy)]
pub struct Tessellator {
    /// `Triangles`, `Quads` or `Isolines`.
    pub domain: ExecutionMode,
    pub spacing: ExecutionMode,
    pub is_clockwise: bool,
    pub emits_points: bool,
}

/// The positions from 0 to 1 that divide an edge at `level`. They are symmetric about the middle.
fn divide_edge(level: f32, spacing: ExecutionMode) -> Vec<f32> {
    let level = if level > 1.0 { level.min(MAX_LEVEL) } else { 1.0 };
    let (level, count) = match spacing {
        ExecutionMode::SpacingFractionalEven => (level.max(2.0), (level.ceil() as usize).next_multiple_of(2)),
        ExecutionMode::SpacingFractionalOdd => {
            (level.min(MAX_LEVEL - 1.0), level.min(MAX_LEVEL - 1.0).ceil() as usize | 1)
        }
        _ => (level.ceil(), level.ceil() as usize),
    };
    // The two shorter segments of a fractional level are at the ends. Snapping makes `1 - x` exact.
    let get_position = |index: usize| {
        let position = if index == 0 { 0.0 } else { (index as f32 - (count as f32 - level) / 2.0) / level };
        (position * 16_777_216.0).round() / 16_777_216.0
    };
    (0..=count)
        .map(|index| if 2 * index <= count { get_position(index) } else { 1.0 - get_position(count - index) })
        .collect()
}

/// A tessellation under construction, in which equal points share an index.
#[derive(Default)]
struct Builder {
    result: Tessellation,
    indices: rustc_hash::FxHashMap<[u32; 3], u32>,
}

impl Builder {
    fn add_primitive(&mut self, points: &[Point]) {
        let mut get_index = |point: &Point| {
            *self.indices.entry(point.map(f32::to_bits)).or_insert_with(|| {
                self.result.points.push(*point);
                self.result.points.len() as u32 - 1
            })
        };
        let indices = points.iter().map(&mut get_index).collect();
        self.result.primitives.push(indices);
    }

    /// Fills the space between two parallel edges with triangles. They wind as `outer` runs around the patch.
    fn join_edges(&mut self, outer: &[Point], inner: &[Point]) {
        let (mut i, mut j) = (0, 0);
        while i + 1 < outer.len() || j + 1 < inner.len() {
            if j + 1 == inner.len()
                || i + 1 < outer.len() && (2 * i + 1) * (inner.len() + 1) <= (2 * j + 3) * (outer.len() - 1)
            {
                self.add_primitive(&[outer[i], outer[i + 1], inner[j]]);
                i += 1;
            } else {
                self.add_primitive(&[outer[i], inner[j + 1], inner[j]]);
                j += 1;
            }
        }
    }
}

impl Tessellator {
    /// Subdivides a patch with the `outer` and `inner` levels.
    pub fn tessellate(self, outer: [f32; 4], inner: [f32; 2]) -> Tessellation {
        let (mut builder, is_quad) = (Builder::default(), self.domain == ExecutionMode::Quads);
        let edge_count = if self.domain == ExecutionMode::Isolines { 2 } else { 3 + usize::from(is_quad) };
        if !outer[..edge_count].iter().all(|&level| level > 0.0) {
            return builder.result;
        }
        let edges = outer.map(|level| divide_edge(level, self.spacing));
        let mut interior = inner.map(|level| divide_edge(level, self.spacing));
        let is_trivial =
            edges[..edge_count].iter().chain(&interior[..1 + usize::from(is_quad)]).all(|edge| edge.len() == 2);
        // Unless every level is one, an inner level of one counts as slightly more.
        interior
            .iter_mut()
            .filter(|edge| edge.len() == 2)
            .for_each(|edge| *edge = divide_edge(1.0 + f32::EPSILON, self.spacing));
        match self.domain {
            ExecutionMode::Isolines => {
                for &v in divide_edge(outer[0], ExecutionMode::SpacingEqual).iter().rev().skip(1).rev() {
                    edges[1].windows(2).for_each(|u| builder.add_primitive(&[[u[0], v, 0.0], [u[1], v, 0.0]]));
                }
            }
            _ if is_trivial && is_quad => {
                builder.join_edges(&[[0.0; 3], [1.0, 0.0, 0.0]], &[[0.0, 1.0, 0.0], [1.0, 1.0, 0.0]])
            }
            _ if is_trivial => builder.add_primitive(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]),
            _ if is_quad => divide_quad(&mut builder, &edges, &interior),
            _ => divide_triangle(&mut builder, &edges, &interior[0]),
        }
        let mut result = builder.result;
        if self.emits_points {
            result.primitives = (0..result.points.len() as u32).map(|index| [index].into()).collect();
        } else if !self.is_clockwise {
            result.primitives.iter_mut().filter(|indices| indices.len() == 3).for_each(|indices| indices.swap(1, 2));
        }
        result
    }
}

fn divide_quad(builder: &mut Builder, edges: &[Vec<f32>; 4], [us, vs]: &[Vec<f32>; 2]) {
    let (us, vs) = (&us[1..us.len() - 1], &vs[1..vs.len() - 1]);
    let make_row = |us: &[f32], v: f32| Vec::from_iter(us.iter().map(|&u| [u, v, 0.0]));
    let make_column = |u: f32, vs: &[f32]| Vec::from_iter(vs.iter().map(|&v| [u, v, 0.0]));
    let reverse = |points: Vec<Point>| Vec::from_iter(points.into_iter().rev());
    builder.join_edges(&make_row(&edges[1], 0.0), &make_row(us, vs[0]));
    builder.join_edges(&make_column(1.0, &edges[2]), &make_column(us[us.len() - 1], vs));
    builder.join_edges(&reverse(make_row(&edges[3], 1.0)), &reverse(make_row(us, vs[vs.len() - 1])));
    builder.join_edges(&reverse(make_column(0.0, &edges[0])), &reverse(make_column(us[0], vs)));
    for (u, v) in vs.windows(2).flat_map(|v| us.windows(2).map(move |u| (u, v))) {
        builder.join_edges(&make_row(u, v[0]), &make_row(u, v[1]));
    }
}

fn divide_triangle(builder: &mut Builder, edges: &[Vec<f32>; 4], positions: &[f32]) {
    // The edge on which coordinate `side` is least, of the ring whose corners project to `positions[0]`.
    let make_edge = |side: usize, positions: &[f32]| {
        let (least, last) = (positions[0] * 2.0 / 3.0, positions.len() - 1);
        let get_coordinate = |index: usize| if last == 0 { least } else { least + (positions[index] - positions[0]) };
        Vec::from_iter((0..=last).map(|index| {
            let mut point = [least; 3];
            (point[(side + 1) % 3], point[(side + 2) % 3]) = (get_coordinate(last - index), get_coordinate(index));
            point
        }))
    };
    let mut outer = [0, 1, 2].map(|side| make_edge(side, &edges[side]));
    for ring in 1..positions.len().div_ceil(2) {
        let inner = [0, 1, 2].map(|side| make_edge(side, &positions[ring..positions.len() - ring]));
        outer.iter().zip(&inner).for_each(|(outer, inner)| builder.join_edges(outer, inner));
        outer = inner;
    }
    if outer[0].len() == 2 {
        builder.add_primitive(&outer.map(|edge| edge[0]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triangles_cover_the_domain_with_one_winding() {
        use ExecutionMode as M;
        for (domain, expected_area) in [(M::Triangles, 0.5), (M::Quads, 1.0)] {
            for spacing in [M::SpacingEqual, M::SpacingFractionalEven, M::SpacingFractionalOdd] {
                for (outer, inner) in
                    [([1.0; 4], [1.0; 2]), ([1.0, 2.5, 7.0, 3.0], [1.0, 4.2]), ([5.0; 4], [64.0, 5.0])]
                {
                    let result = Tessellator { domain, spacing, is_clockwise: true, emits_points: false }
                        .tessellate(outer, inner);
                    let areas = Vec::from_iter(result.primitives.iter().map(|indices| {
                        let [a, b, c] = [0, 1, 2].map(|corner| result.points[indices[corner] as usize]);
                        f64::from((b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])) / 2.0
                    }));
                    assert!(areas.iter().all(|&area| area > -1e-6), "{domain} {spacing} {outer:?}");
                    assert!((areas.iter().sum::<f64>() - expected_area).abs() < 1e-4, "{domain} {spacing} {outer:?}");
                }
            }
        }
    }
}
