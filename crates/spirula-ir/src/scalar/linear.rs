//! Recipes of vector and matrix algebra. Matrices are their columns in order, and sums run from left to right.

use smallvec::SmallVec;
use spirula_grammar::{Glsl, Op};

use super::{Number, Numbers, Primitive as P};

fn sum<'m>(count: usize, term: impl Fn(usize) -> Number<'m>) -> Number<'m> {
    (1..count).fold(term(0), |sum, i| sum + term(i))
}

fn dot<'m>(a: &[Number<'m>], b: &[Number<'m>]) -> Number<'m> {
    sum(a.len(), |i| a[i] * b[i])
}

fn length<'m>(a: &[Number<'m>]) -> Number<'m> {
    if let [scalar] = a { scalar.abs() } else { dot(a, a).unary(P::Sqrt) }
}

/// Any product of two vectors or matrices that has `lanes` elements.
pub(super) fn product<'m>(op: Op, a: &[Number<'m>], b: &[Number<'m>], lanes: usize) -> Option<Numbers<'m>> {
    // Each is a `rows` by `inner` matrix times an `inner` by `columns` one, and the three sizes fix the three counts.
    let inner = (a.len() * b.len() / lanes).isqrt().max(1);
    let (rows, columns) = (a.len() / inner, b.len() / inner);
    let shaped = match op {
        Op::Dot => lanes == 1,
        Op::VectorTimesMatrix => rows == 1,
        Op::MatrixTimesVector => columns == 1,
        Op::OuterProduct => inner == 1,
        _ => true,
    };
    let sized = (rows * inner, inner * columns, rows * columns) == (a.len(), b.len(), lanes);
    let element = |i| sum(inner, |k| a[k * rows + i % rows] * b[i / rows * inner + k]);
    (shaped && sized && a[0].kind.is_float() && a[0].kind == b[0].kind).then(|| (0..lanes).map(element).collect())
}

/// The cofactor of one element of a square matrix of side `n`, which is at most 4.
fn cofactor<'m>(matrix: &[Number<'m>], n: usize, column: usize, row: usize) -> Number<'m> {
    let minor: Numbers = (0..n * n).filter(|i| i / n != column && i % n != row).map(|i| matrix[i]).collect();
    let value = determinant(&minor, n - 1);
    if (column + row) % 2 == 1 { -value } else { value }
}

fn determinant<'m>(matrix: &[Number<'m>], n: usize) -> Number<'m> {
    if n == 1 { matrix[0] } else { sum(n, |row| matrix[row] * cofactor(matrix, n, 0, row)) }
}

/// The geometric and matrix instructions of GLSL.std.450, on floats.
pub(super) fn geometry<'m>(op: Glsl, operands: &[Numbers<'m>]) -> Option<Numbers<'m>> {
    let first = &operands[0];
    let vectors = if op == Glsl::Refract { operands.get(..2)? } else { operands };
    if vectors.iter().any(|vector| vector.len() != first.len() || vector[0].kind != first[0].kind) {
        return None;
    }
    let each = |lane: &dyn Fn(usize) -> Number<'m>| (0..first.len()).map(lane).collect::<Numbers>();
    let (side, one) = (first.len().isqrt(), first[0].real(1.0));
    Some(match (op, operands) {
        (Glsl::Length, [a]) => SmallVec::from([length(a)]),
        (Glsl::Distance, [a, b]) => SmallVec::from([length(&each(&|i| a[i] - b[i]))]),
        (Glsl::Normalize, [a]) => {
            let length = length(a);
            each(&|i| a[i] / length)
        }
        (Glsl::Cross, [a, b]) if a.len() == 3 => {
            each(&|i| a[(i + 1) % 3] * b[(i + 2) % 3] - b[(i + 1) % 3] * a[(i + 2) % 3])
        }
        (Glsl::FaceForward, [normal, incident, reference]) => {
            let facing = dot(reference, incident).is_negative();
            each(&|i| facing.select(normal[i], -normal[i]))
        }
        (Glsl::Reflect, [incident, normal]) => {
            let twice = one.real(2.0) * dot(normal, incident);
            each(&|i| incident[i] - twice * normal[i])
        }
        (Glsl::Refract, [incident, normal, eta]) if eta[0].kind.is_float() => {
            let (eta, cosine) = (eta[0].convert(one.kind), dot(normal, incident));
            let k = one - eta * eta * (one - cosine * cosine);
            let bend = eta * cosine + k.unary(P::Sqrt);
            each(&|i| k.is_negative().select(one.int(0), eta * incident[i] - bend * normal[i]))
        }
        // Cofactors cancel, and half precision has too few bits to lose.
        (Glsl::Determinant | Glsl::MatrixInverse, [m]) if one.bits() == 16 => {
            geometry(op, &[each(&|i| m[i].widen(false))])?.iter().map(|number| number.narrow(one.kind)).collect()
        }
        (Glsl::Determinant, [m]) if matches!(m.len(), 4 | 9 | 16) => SmallVec::from([determinant(m, side)]),
        (Glsl::MatrixInverse, [m]) if matches!(m.len(), 4 | 9 | 16) => {
            let determinant = determinant(m, side);
            each(&|i| (cofactor(m, side, i % side, i / side) / determinant).undefined_if(|| determinant.is_zero()))
        }
        _ => return None,
    })
}
