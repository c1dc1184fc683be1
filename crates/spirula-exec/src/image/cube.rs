//! Cube maps: face selection, and seamless filtering across edges and corners.

use crate::simd::{LANES, clamp_to_index, has_lane, iter_lanes};

type Floats = [f32; LANES];

/// For each face: the axis and sign of its normal, of its s and of its t.
const FACES: [[(usize, f32); 3]; 6] = [
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, -1.0), (2, 1.0), (1, -1.0)],
    [(1, 1.0), (0, 1.0), (2, 1.0)],
    [(1, -1.0), (0, 1.0), (2, -1.0)],
    [(2, 1.0), (0, 1.0), (1, -1.0)],
    [(2, -1.0), (0, -1.0), (1, -1.0)],
];

/// The face that `direction` selects, and the coordinates s and t on it.
fn select_face(direction: [f32; 3]) -> (usize, [f32; 2]) {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    let face = 2 * axis + usize::from(direction[axis] < 0.0);
    let [major, s, t] = FACES[face].map(|(axis, sign)| sign * direction[axis]);
    (face, [s, t].map(|coordinate| 0.5 * coordinate / major + 0.5))
}

/// Converts directions and their gradients to face coordinates, and array `layers` to face layers.
#[inline(never)]
pub fn project_to_faces(position: &mut [Floats; 3], gradients: &mut [[Floats; 3]; 2], layers: &mut [u32; LANES]) {
    for lane in 0..LANES {
        let direction = [0, 1, 2].map(|axis| position[axis][lane]);
        let (face, on_face) = select_face(direction);
        let [major, s, t] = FACES[face].map(|(axis, sign)| sign * direction[axis]);
        for gradient in gradients.iter_mut() {
            let [d_major, ds, dt] = FACES[face].map(|(axis, sign)| sign * gradient[axis][lane]);
            gradient[0][lane] = 0.5 * (major * ds - s * d_major) / (major * major);
            gradient[1][lane] = 0.5 * (major * dt - t * d_major) / (major * major);
        }
        [position[0][lane], position[1][lane]] = on_face;
        layers[lane] = 6 * layers[lane] + face as u32;
    }
}

/// Maps a `texel` one past the edge of a face to the adjacent face. Returns x, y and the layer.
#[inline(never)]
pub fn find_texel_across_edge(texel: [f32; 2], side: f32, layer: u32) -> [u32; 3] {
    let (mut direction, [s, t]) = ([0.0; 3], texel.map(|coordinate| (2.0 * coordinate + 1.0) / side - 1.0));
    FACES[layer as usize % 6].iter().zip([1.0, s, t]).for_each(|(&(axis, sign), value)| direction[axis] = sign * value);
    let (face, [s, t]) = select_face(direction);
    [
        clamp_to_index((s * side).floor(), side - 1.0),
        clamp_to_index((t * side).floor(), side - 1.0),
        layer - layer % 6 + face as u32,
    ]
}

/// Adjusts the `weight` of one of four texels in the lanes of `mask`, whose footprint spans a cube corner. The missing
/// texel's weight is divided among the other three.
#[inline(never)]
pub fn adjust_corner_weight(
    mut weight: Floats,
    texel: [usize; 2],
    mask: u16,
    outside: &[[u16; 2]; 3],
    weights: &[[Floats; 2]; 3],
    level_weight: &Floats,
) -> Floats {
    for lane in iter_lanes(mask) {
        let [i, j] = [0, 1].map(|axis| usize::from(has_lane(outside[axis][1], lane)));
        let missing = level_weight[lane] * weights[0][i][lane] * weights[1][j][lane];
        weight[lane] = if [i, j] == texel { 0.0 } else { weight[lane] + missing / 3.0 };
    }
    weight
}
