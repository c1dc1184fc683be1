//! The settings of all passes, and the selectable steps of the optimizer with their parameters.

use spirula_ir::DEFAULT_MAX_ID_BOUND;

/// Settings that hold for every pass.
#[derive(Clone, Debug)]
pub struct Options {
    /// Keep descriptor bindings that nothing uses.
    pub preserve_bindings: bool,
    /// Keep the unused variables of entry points' interfaces.
    pub preserve_interface: bool,
    /// Keep specialization constants that nothing uses.
    pub preserve_spec_constants: bool,
    /// Use the floating-point relaxations that Vulkan allows, except under `NoContraction` and float controls.
    pub fast_math: bool,
    /// The largest id bound that a pass may produce.
    pub max_id_bound: u32,
    /// How many instructions inlining and unrolling may add to a module. Past it, calls and loops stay as they are.
    pub max_growth: usize,
    /// The newest SPIR-V version that a pass may raise a module to, as `0x00MMmm00`.
    pub max_version: u32,
    /// The most instructions of a loop that `--loop-peeling` copies.
    pub loop_peeling_threshold: usize,
    /// Whether a debug build verifies the IR after each step. An invalid module can fail that with no step at fault.
    pub verifies_ir: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            preserve_bindings: false,
            preserve_interface: false,
            preserve_spec_constants: false,
            fast_math: false,
            max_id_bound: DEFAULT_MAX_ID_BOUND,
            max_growth: 1_000_000,
            max_version: u32::MAX,
            loop_peeling_threshold: 1000,
            verifies_ir: true,
        }
    }
}

bitflags::bitflags! {
    /// The steps of the optimizer. The classic pass flags each select some.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Steps: u32 {
        /// Inline every call that can be.
        const INLINE = 1 << 0;
        /// Inline where the module shrinks.
        const INLINE_TO_SHRINK = 1 << 1;
        /// Inline the functions that take or return images or samplers.
        const INLINE_OPAQUE = 1 << 2;
        /// Give every function one return, at its end.
        const MERGE_RETURNS = 1 << 3;
        /// Make private variables local.
        const PRIVATES = 1 << 4;
        /// Replace local variables by SSA values, element by element.
        const PROMOTE = 1 << 5;
        /// Split local structs that cannot be promoted whole.
        const SPLIT = 1 << 6;
        /// Fold constants and apply algebraic rules.
        const FOLD = 1 << 7;
        /// Eliminate redundant computations by value numbering.
        const NUMBER = 1 << 8;
        /// Forward stores and loads to later loads, read through copies of arrays, and drop overwritten stores.
        const FORWARD = 1 << 9;
        /// Fold branches on known conditions.
        const BRANCHES = 1 << 10;
        /// Unroll the loops that have an `Unroll` hint.
        const UNROLL = 1 << 11;
        /// Unroll the loops whose body runs at most once.
        const UNROLL_TO_SHRINK = 1 << 12;
        /// Turn small selections into `OpSelect`.
        const IF_CONVERT = 1 << 13;
        /// Merge blocks, and remove empty blocks and trivial constructs.
        const CONTROL_FLOW = 1 << 14;
        /// Remove code, components and stores whose results are unused.
        const DEAD_CODE = 1 << 15;
        /// Load only the used parts of large read-only aggregates.
        const NARROW_LOADS = 1 << 16;
        /// Remove functions that are never called.
        const DEAD_FUNCTIONS = 1 << 17;
        /// Remove unused global variables that no entry point lists in its interface.
        const DEAD_VARIABLES = 1 << 18;
        /// Remove unused constants, types, strings and debug information.
        const DEAD_CONSTANTS = 1 << 19;
        /// Merge equal constants.
        const UNIFY_CONSTANTS = 1 << 20;
        /// Promote and inline even where that makes phis of resources or pointers, which the caller must then remove.
        const LEGALIZE = 1 << 21;
        /// Hoist equal computations from branches into their common dominator, unless that adds much to a
        /// path that needs none of them.
        const HOIST = 1 << 22;
        /// Join an access chain with the one that it starts from. Part of [`FOLD`](Self::FOLD).
        const CHAINS = 1 << 23;
        /// Turn multiplications, divisions and remainders by powers of two into shifts and masks.
        const STRENGTH = 1 << 24;
        /// Move computations out of the loops in which they do not change.
        const LOOP_INVARIANTS = 1 << 25;
        /// Move branches out of the loops in which their conditions do not change.
        const UNSWITCH = 1 << 26;
        /// Move loads of read-only memory into the one block that uses them.
        const SINK = 1 << 27;
        /// With [`HOIST`](Self::HOIST), move computations whatever that adds to such a path.
        const HOIST_TO_SHRINK = 1 << 28;
        /// With [`DEAD_VARIABLES`](Self::DEAD_VARIABLES), also remove the unused variables that an entry point lists.
        const DEAD_INTERFACE = 1 << 29;
        /// Turn the stores of large null aggregates into loops.
        const NULL_STORE_LOOPS = 1 << 30;
        /// Keep a call if inlining its early returns needs a switch with one target. It has no effect together with
        /// [`MERGE_RETURNS`](Self::MERGE_RETURNS) or [`INLINE_TO_SHRINK`](Self::INLINE_TO_SHRINK).
        const NO_RETURN_SWITCHES = 1 << 31;

        /// What `-Os` does.
        const SIZE = Self::INLINE_TO_SHRINK.bits() | Self::PRIVATES.bits() | Self::PROMOTE.bits() | Self::SPLIT.bits()
            | Self::FOLD.bits() | Self::NUMBER.bits() | Self::FORWARD.bits() | Self::BRANCHES.bits()
            | Self::UNROLL_TO_SHRINK.bits() | Self::IF_CONVERT.bits() | Self::CONTROL_FLOW.bits() | Self::DEAD_CODE.bits()
            | Self::DEAD_FUNCTIONS.bits() | Self::DEAD_VARIABLES.bits() | Self::DEAD_CONSTANTS.bits()
            | Self::UNIFY_CONSTANTS.bits() | Self::HOIST.bits() | Self::HOIST_TO_SHRINK.bits()
            | Self::DEAD_INTERFACE.bits() | Self::NULL_STORE_LOOPS.bits();
        /// What `-O` does.
        const PERFORMANCE = Self::SIZE.bits() & !Self::HOIST_TO_SHRINK.bits()
            | Self::INLINE.bits() | Self::UNROLL.bits() | Self::NARROW_LOADS.bits();
    }
}

impl Steps {
    /// The steps that the simplifier performs.
    pub(crate) const SIMPLIFIER: Steps = Steps::PROMOTE
        .union(Steps::FOLD)
        .union(Steps::NUMBER)
        .union(Steps::FORWARD)
        .union(Steps::BRANCHES)
        .union(Steps::CHAINS)
        .union(Steps::STRENGTH);
    /// The steps that work on whole functions or globals, and leave the bodies alone.
    pub(crate) const GLOBAL: Steps = Steps::DEAD_FUNCTIONS
        .union(Steps::DEAD_VARIABLES)
        .union(Steps::DEAD_INTERFACE)
        .union(Steps::DEAD_CONSTANTS)
        .union(Steps::UNIFY_CONSTANTS);

    /// Whether merging returns may leave no switch with one target.
    pub(crate) fn forbids_return_switches(self) -> bool {
        self.contains(Steps::NO_RETURN_SWITCHES) && !self.intersects(Steps::MERGE_RETURNS | Steps::INLINE_TO_SHRINK)
    }

    /// Whether the only inlining is that which makes the module smaller, as under `-Os`.
    pub(crate) fn inlines_only_to_shrink(self) -> bool {
        self.contains(Steps::INLINE_TO_SHRINK) && !self.intersects(Steps::INLINE | Steps::INLINE_OPAQUE)
    }
}

/// Settings of single steps. `None` leaves the step as `-O` has it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tuning {
    /// A local struct or array with more elements than this is not split.
    pub max_parts: Option<u32>,
    /// A load is narrowed if the fraction of it that is used is below this, whatever its size.
    pub narrow_below: Option<f64>,
    /// A hinted loop that is not unrolled in full gets this many copies of its body.
    pub unroll_factor: Option<u32>,
}

impl Tuning {
    /// These settings, and where they have none, the `earlier` ones.
    pub(crate) fn over(self, earlier: Tuning) -> Tuning {
        Tuning {
            max_parts: self.max_parts.or(earlier.max_parts),
            narrow_below: self.narrow_below.or(earlier.narrow_below),
            unroll_factor: self.unroll_factor.or(earlier.unroll_factor),
        }
    }
}
