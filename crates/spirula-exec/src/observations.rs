//! The operand values that a checked run records for tools that generate inputs or compare modules.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::Id;

/// What a run saw at one comparison of two 32-bit scalars.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// Whether the operands are floats.
    pub is_float: bool,
    /// One bit for each relation that occurred: less, equal, greater and unordered.
    pub relations: u8,
    /// The bits of the first operands.
    pub first: [u32; 2],
    /// The bits of the operands that were closest to each other without being equal.
    pub closest: [u32; 2],
}

impl Comparison {
    pub(crate) fn new(is_float: bool, operands: [u32; 2]) -> Comparison {
        Comparison { is_float, relations: 0, first: operands, closest: operands }
    }

    #[inline]
    pub(crate) fn add_operands(&mut self, operands: [u32; 2]) {
        let to_value = |bits: u32| if self.is_float { f64::from(f32::from_bits(bits)) } else { f64::from(bits as i32) };
        let (a, b, c, d) =
            (to_value(operands[0]), to_value(operands[1]), to_value(self.closest[0]), to_value(self.closest[1]));
        self.relations |= a.partial_cmp(&b).map_or(8, |order| 1 << (order as i32 + 1));
        if a != b && (c == d || (a - b).abs() < (c - d).abs()) {
            self.closest = operands;
        }
    }
}

/// The values that [`Options::record_operands`](crate::Options::record_operands) asks for.
#[derive(Clone, Debug, Default)]
pub struct Operands {
    /// By instruction, and by component or case.
    pub comparisons: FxHashMap<(Id, u8), Comparison>,
    /// The bits of the results of 32-bit float arithmetic without `NoContraction`, and with it. Both are empty unless
    /// [`Options::record_arithmetic`](crate::Options::record_arithmetic) is set.
    pub arithmetic: [FxHashSet<u32>; 2],
}
