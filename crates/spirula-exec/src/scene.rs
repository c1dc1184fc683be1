//! Acceleration structures: building one into a buffer, and traversing it.
//!
//! Instances are flattened into one bounding volume hierarchy in world space. Its nodes are in depth-first order, each
//! with the index of the node after its subtree, so the whole state of a traversal is one index. That index only grows,
//! so a traversal ends whatever the buffer holds.

use spirula_grammar::RayFlags;

use crate::abi::{hit, ray};
use crate::memory::Region;

/// The node count, and a hash of the contents that identifies the structure.
const HEADER_WORDS: usize = 2;
/// Two corners, the index of the next node after a miss, and the word of a leaf's record or zero.
const NODE_WORDS: usize = 8;
/// The word of its instance, its type, geometry, primitive and opacity, and nine coordinates.
const LEAF_WORDS: usize = 14;
/// Its custom index, index, table offset, mask and flags, and both transforms.
const INSTANCE_WORDS: usize = 29;

type Vector = [f32; 3];
/// Four columns.
type Transform = [Vector; 4];
pub(crate) type Hit = [u32; hit::WORDS];

/// The primitives of a [`Geometry`].
#[derive(Clone, Debug)]
pub enum Primitives {
    /// Three vertices each.
    Triangles(Vec<[Vector; 3]>),
    /// The minimum and maximum corner of each axis-aligned box.
    Boxes(Vec<[Vector; 2]>),
}

/// One geometry of a bottom-level structure.
#[derive(Clone, Debug)]
pub struct Geometry {
    /// Its triangles or boxes.
    pub primitives: Primitives,
    /// Whether any-hit shaders are skipped for it.
    pub is_opaque: bool,
}

/// An instance of a bottom-level structure. The fields are those of `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Instance<'a> {
    pub geometries: &'a [Geometry],
    /// Three rows.
    pub transform: [[f32; 4]; 3],
    pub custom_index: u32,
    pub mask: u8,
    pub table_offset: u32,
    /// The bits of `VkGeometryInstanceFlagsKHR`.
    pub flags: u32,
}

impl<'a> Instance<'a> {
    /// An untransformed instance that every ray can hit.
    pub fn new(geometries: &'a [Geometry]) -> Self {
        let transform = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        Instance { geometries, transform, custom_index: 0, mask: 0xff, table_offset: 0, flags: 0 }
    }
}

const CULL_DISABLE: u32 = 1;
const FLIP_FACING: u32 = 2;
const FORCE_OPAQUE: u32 = 4;
const FORCE_NO_OPAQUE: u32 = 8;

fn subtract(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}

/// Transforms a point if `w` is 1, and a direction if it is 0.
fn apply_transform(matrix: &Transform, vector: Vector, w: f32) -> Vector {
    [0, 1, 2].map(|row| dot([0, 1, 2].map(|column| matrix[column][row]), vector) + w * matrix[3][row])
}

fn invert_transform(&[x, y, z, translation]: &Transform) -> Transform {
    let rows = [cross(y, z), cross(z, x), cross(x, y)].map(|row| row.map(|value| value / dot(x, cross(y, z))));
    let [x, y, z] = [0, 1, 2].map(|column| rows.map(|row| row[column]));
    [x, y, z, rows.map(|row| 0.0 - dot(row, translation))]
}

fn compute_bounds(points: impl Iterator<Item = Vector>) -> [Vector; 2] {
    points.fold([[f32::MAX; 3], [f32::MIN; 3]], |[low, high], point| {
        [[0, 1, 2].map(|axis| low[axis].min(point[axis])), [0, 1, 2].map(|axis| high[axis].max(point[axis]))]
    })
}

impl Geometry {
    fn get_count(&self) -> usize {
        match &self.primitives {
            Primitives::Triangles(triangles) => triangles.len(),
            Primitives::Boxes(boxes) => boxes.len(),
        }
    }
}

/// An upper bound on the bytes of the structure of `instances`.
pub(crate) fn estimate_size(instances: &[Instance<'_>]) -> u64 {
    let counts = instances.iter().flat_map(|instance| instance.geometries).map(|geometry| geometry.get_count() as u64);
    4 * ((HEADER_WORDS + INSTANCE_WORDS * instances.len()) as u64
        + counts.sum::<u64>() * (LEAF_WORDS + 2 * NODE_WORDS) as u64)
}

pub(crate) fn build_scene(instances: &[Instance<'_>]) -> Vec<u32> {
    let leaf_count: usize = instances.iter().flat_map(|instance| instance.geometries).map(Geometry::get_count).sum();
    let node_count = (2 * leaf_count).saturating_sub(1);
    let (mut words, mut leaves) = (vec![0; HEADER_WORDS + NODE_WORDS * node_count], Vec::new());
    for (instance, index) in instances.iter().zip(0..) {
        let (start, to_world) =
            (words.len() as u32, [0, 1, 2, 3].map(|column| instance.transform.map(|row| row[column])));
        words.extend([instance.custom_index, index, instance.table_offset, instance.mask.into(), instance.flags]);
        words.extend([to_world, invert_transform(&to_world)].as_flattened().as_flattened().iter().map(|x| x.to_bits()));
        for (geometry, geometry_index) in instance.geometries.iter().zip(0..) {
            for primitive in 0..geometry.get_count() {
                let (ty, points) = match &geometry.primitives {
                    Primitives::Triangles(triangles) => (hit::TRIANGLE, triangles[primitive]),
                    Primitives::Boxes(boxes) => (hit::BOX, [0, 1, 1].map(|corner| boxes[primitive][corner])),
                };
                let local = compute_bounds(points.into_iter());
                let corners = (0..8).map(|corner| [0, 1, 2].map(|axis| local[corner >> axis & 1][axis]));
                leaves.push((
                    compute_bounds(corners.map(|point| apply_transform(&to_world, point, 1.0))),
                    words.len() as u32,
                ));
                words.extend([start, ty, geometry_index, primitive as u32, geometry.is_opaque.into()]);
                words.extend(points.as_flattened().iter().map(|x| x.to_bits()));
            }
        }
    }
    let (mut pending, mut node) = (Vec::from_iter((leaf_count > 0).then_some(&mut leaves[..])), 0);
    while let Some(leaves) = pending.pop() {
        let bounds = compute_bounds(leaves.iter().flat_map(|leaf| leaf.0));
        let (extent, count) = (subtract(bounds[1], bounds[0]), leaves.len());
        let record = &mut words[HEADER_WORDS + NODE_WORDS * node..][..NODE_WORDS];
        record[..6].copy_from_slice(bytemuck::cast_slice(&bounds));
        (record[6], record[7]) = ((node + 2 * count - 1) as u32, if count == 1 { leaves[0].1 } else { 0 });
        node += 1;
        if count > 1 {
            let axis = (0..3).max_by(|&a, &b| extent[a].total_cmp(&extent[b])).unwrap_or(0);
            leaves.sort_by(|a, b| (a.0[0][axis] + a.0[1][axis]).total_cmp(&(b.0[0][axis] + b.0[1][axis])));
            let (first, second) = leaves.split_at_mut(count / 2);
            pending.extend([second, first]);
        }
    }
    (words[0], words[1]) =
        (node_count as u32, words.iter().fold(0, |hash: u32, &word| hash.wrapping_mul(0x0100_0193) ^ word));
    words
}

/// The hash that identifies the structure in `scene`.
pub(crate) fn get_scene_hash(scene: &Region<'_>) -> u32 {
    scene.memory.word(scene.start as usize / 4 + 1)
}

/// Whether a ray with `flags` has `flag`.
pub(crate) fn has_flag(flags: u32, flag: RayFlags) -> bool {
    flags & flag.0 != 0
}

/// Whether a ray meets a box between two distances. It errs toward true by a few units in the last place.
fn intersects_box([low, high]: [Vector; 2], origin: Vector, direction: Vector, [mut near, mut far]: [f32; 2]) -> bool {
    for axis in 0..3 {
        let [a, b] = [low, high].map(|corner| (corner[axis] - origin[axis]) / direction[axis]);
        if direction[axis] != 0.0 {
            (near, far) = (near.max(a.min(b)), far.min(a.max(b)));
        } else if !(low[axis]..=high[axis]).contains(&origin[axis]) {
            return false;
        }
    }
    near <= far + far.abs() * 1e-6
}

/// The distance and barycentrics at which a ray meets a triangle, and whether that is its front face.
fn intersect_triangle([a, b, c]: [Vector; 3], origin: Vector, direction: Vector) -> Option<(Vector, bool)> {
    let (first, second, offset) = (subtract(b, a), subtract(c, a), subtract(origin, a));
    let (p, q) = (cross(direction, second), cross(offset, first));
    let [t, u, v] = [dot(second, q), dot(offset, p), dot(direction, q)].map(|value| value / dot(first, p));
    (u >= 0.0 && v >= 0.0 && u + v <= 1.0).then_some(([t, u, v], dot(first, p) > 0.0))
}

/// Advances `cursor` past the next primitive that `ray` may hit before `t_max` and does not cull, and returns it.
pub(crate) fn find_next_candidate(scene: &Region<'_>, ray: &[u32], t_max: f32, cursor: &mut u32) -> Option<Hit> {
    let read = |index: usize| scene.memory.word(scene.start as usize / 4 + index);
    let read_vector = |first: usize| [0, 1, 2].map(|axis| f32::from_bits(read(first + axis)));
    let [origin, direction] =
        [ray::ORIGIN, ray::DIRECTION].map(|first| [0, 1, 2].map(|axis| f32::from_bits(ray[first + axis])));
    let (range, has) = ([f32::from_bits(ray[ray::T_MIN]), t_max], |flag| has_flag(ray[ray::FLAGS], flag));
    while *cursor < read(0).min(scene.size / 4 / NODE_WORDS as u32) {
        let node = HEADER_WORDS + NODE_WORDS * *cursor as usize;
        let is_entered = intersects_box([read_vector(node), read_vector(node + 3)], origin, direction, range);
        *cursor = (*cursor + 1).max(if is_entered { 0 } else { read(node + 6) });
        let leaf = read(node + 7) as usize;
        let instance = read(leaf) as usize;
        if !is_entered || leaf == 0 || read(instance + 3) & ray[ray::CULL_MASK] == 0 {
            continue;
        }
        let (flags, is_triangle) = (read(instance + 4), read(leaf + 1) == hit::TRIANGLE);
        let is_opaque = flags & FORCE_OPAQUE != 0 || flags & FORCE_NO_OPAQUE == 0 && read(leaf + 4) != 0;
        let is_opaque = has(RayFlags::OpaqueKHR) || !has(RayFlags::NoOpaqueKHR) && is_opaque;
        if has(if is_opaque { RayFlags::CullOpaqueKHR } else { RayFlags::CullNoOpaqueKHR })
            || has(if is_triangle { RayFlags::SkipTrianglesKHR } else { RayFlags::SkipAABBsKHR })
        {
            continue;
        }
        let to_object = [0, 1, 2, 3].map(|column| read_vector(instance + 17 + 3 * column));
        let local = [apply_transform(&to_object, origin, 1.0), apply_transform(&to_object, direction, 0.0)];
        let (points, mut found) = ([0, 1, 2].map(|point| read_vector(leaf + 5 + 3 * point)), [0; hit::WORDS]);
        if is_triangle {
            let Some(([t, u, v], is_front)) = intersect_triangle(points, local[0], local[1]) else { continue };
            let is_front = is_front != (flags & FLIP_FACING != 0);
            let culling =
                if is_front { RayFlags::CullFrontFacingTrianglesKHR } else { RayFlags::CullBackFacingTrianglesKHR };
            if !(range[0] < t && t < t_max) || has(culling) && flags & CULL_DISABLE == 0 {
                continue;
            }
            [found[hit::T], found[hit::ATTRIBUTES], found[hit::ATTRIBUTES + 1]] = [t, u, v].map(f32::to_bits);
            (found[hit::FRONT_FACE], found[hit::KIND]) = (is_front.into(), 0xff - u32::from(is_front));
        } else if !intersects_box([points[0], points[1]], local[0], local[1], range) {
            continue;
        }
        for (to, from, count) in [
            (hit::TYPE, leaf + 1, 1),
            (hit::CUSTOM_INDEX, instance, 3),
            (hit::GEOMETRY, leaf + 2, 2),
            (hit::OBJECT_TO_WORLD, instance + 5, 24),
            (hit::POSITIONS, leaf + 5, 9),
        ] {
            (0..count).for_each(|word| found[to + word] = read(from + word));
        }
        found[hit::OBJECT_ORIGIN..][..6].copy_from_slice(bytemuck::cast_slice(&local));
        found[hit::OPAQUE] = is_opaque.into();
        return Some(found);
    }
    None
}
