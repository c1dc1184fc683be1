//! Primitive assembly: which vertices form each primitive of a topology.

use smallvec::SmallVec;

use super::state::Topology;
use super::vertices::Vertices;

/// A point, line, triangle or patch, with any adjacent vertices in the order that a geometry shader sees them.
#[derive(Clone)]
pub struct Primitive {
    pub vertices: SmallVec<u32, 6>,
    pub id: u32,
}

/// Shaded vertices and the primitives that they form.
pub struct Mesh {
    pub vertices: Vertices,
    pub primitives: Vec<Primitive>,
}

/// The vertices of primitive `i` of `count` vertices, or `None` if there is no such primitive.
pub fn get_primitive_vertices(topology: Topology, i: u32, count: u32) -> Option<SmallVec<u32, 6>> {
    let vertices: SmallVec<u32, 6> = match topology {
        Topology::PointList => [i].into(),
        Topology::LineList => [2 * i, 2 * i + 1].into(),
        Topology::LineStrip => [i, i + 1].into(),
        Topology::TriangleList => [3 * i, 3 * i + 1, 3 * i + 2].into(),
        Topology::TriangleStrip => [i, i + 1 + i % 2, i + 2 - i % 2].into(),
        Topology::TriangleFan => [i + 1, i + 2, 0].into(),
        Topology::LineListWithAdjacency => (4 * i..4 * i + 4).collect(),
        Topology::LineStripWithAdjacency => (i..i + 4).collect(),
        Topology::TriangleListWithAdjacency => (6 * i..6 * i + 6).collect(),
        Topology::TriangleStripWithAdjacency => {
            let (first, is_last) = (2 * i, 2 * i + 8 > count);
            let (previous, next) = (if i == 0 { 1 } else { first - 2 }, first + 6 - u32::from(is_last));
            match i % 2 {
                0 => [first, previous, first + 2, next, first + 4, first + 3].into(),
                _ => [first, first + 3, first + 4, next, first + 2, previous].into(),
            }
        }
        Topology::PatchList(size) => (size * i..size * (i + 1)).collect(),
    };
    (!vertices.is_empty() && vertices.iter().all(|&vertex| vertex < count)).then_some(vertices)
}

/// Assembles the primitives of each instance of `per_instance` vertices.
pub fn assemble_primitives(vertices: Vertices, per_instance: u32, topology: Topology) -> Mesh {
    let primitives = (0..vertices.count).step_by(per_instance.max(1) as usize).flat_map(|first| {
        (0..).map_while(move |id| {
            let vertices = get_primitive_vertices(topology, id, per_instance)?;
            Some(Primitive { vertices: vertices.into_iter().map(|vertex| first + vertex).collect(), id })
        })
    });
    Mesh { primitives: primitives.collect(), vertices }
}
