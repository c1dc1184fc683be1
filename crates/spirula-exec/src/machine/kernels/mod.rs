//! The kernels: one function per opcode, which executes a step for the active lanes of a batch.

mod access;
mod atomic;
mod image;
mod lanewise;
mod print;
mod rays;
mod subgroup;

use std::sync::atomic::{Ordering, fence};

use spirula_ir::scalar::Primitive;

use super::Batch;
use crate::code::{FUSED_PAIRS, Opcode};
use crate::compile::Step;
use crate::simd::Isa;
use lanewise::{Apply, Fused, Index, Move, Quad, UnpackUnorm8, execute_scalar};

/// Callers must use a kernel only on a processor with the instruction set that it was selected for.
pub type Kernel = for<'a> unsafe fn(&Step, &mut Batch<'a>);

/// Declares a kernel that is compiled for each instruction set.
macro_rules! vectorized {
    ($(#[$doc:meta])* $name:ident $(<$constant:ident>)?, |$simd:ident, $step:ident, $batch:ident| $body:expr) => {
        $(#[$doc])*
        pub struct $name $(<const $constant: usize>)?;

        impl $(<const $constant: usize>)? $crate::simd::Routine for $name $(<$constant>)? {
            type Input<'a> = Step;
            type State<'a> = Batch<'a>;

            #[inline(always)]
            fn run<$simd: $crate::simd::Simd>($step: &Step, $batch: &mut Batch<'_>) {
                $body
            }
        }
    };
}
use vectorized;

/// The only instantiation of [`Primitive::apply`] for a `primitive` that is not a compile-time constant.
#[inline(never)]
fn apply_primitive(primitive: Primitive, a: u32, b: u32, c: u32) -> u32 {
    primitive.apply(a, b, c)
}

/// Whether the kernel of `op` may write `Step::result` of every chunk through the unchecked register file.
pub fn is_lanewise(op: Opcode) -> bool {
    matches!(
        op,
        Opcode::Primitive(_)
            | Opcode::Get(_)
            | Opcode::Set(_)
            | Opcode::UndefinedIf
            | Opcode::Index
            | Opcode::Quad(_)
            | Opcode::Fused(_)
            | Opcode::UnpackUnorm8
    )
}

/// The kernel of `op`, for the widest available instruction set up to `isa`.
pub fn select_kernel(op: Opcode, isa: Isa) -> Kernel {
    macro_rules! primitives {
        ($primitive:ident: $($name:ident)*) => {
            match $primitive {
                $(Primitive::$name => isa.entry::<Apply<{ Primitive::$name as usize }>>(),)*
                _ => execute_scalar,
            }
        };
    }
    macro_rules! pairs {
        ($($index:literal)*) => { [$(isa.entry::<Fused<$index>>() as Kernel),*] };
    }
    match op {
        Opcode::Fused(pair) => {
            let kernels: [Kernel; FUSED_PAIRS.len()] = pairs!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            kernels[usize::from(pair)]
        }
        Opcode::UnpackUnorm8 => isa.entry::<UnpackUnorm8>(),
        Opcode::Primitive(primitive) => primitives!(primitive:
            Add Sub Mul UMulHigh UDiv SDiv URem SRem And Or Xor ShiftLeft ShiftRight ShiftRightSigned XorShift
            Equal NotEqual ULess ULessEqual SLess SLessEqual UMin UMax SMin SMax Select BitCount LeadingZeros
            FAdd FSub FMul FDiv Fma FMulAdd FMin FMax Sqrt Floor Ceil Trunc RoundEven FEqual FNotEqual FLess FLessEqual
            FToS FToU SToF UToF FromHalf ToHalf Sin Cos Exp Exp2 Log Log2 Pow),
        Opcode::Wide(_) | Opcode::Size => execute_scalar,
        Opcode::Get(_) | Opcode::Set(_) | Opcode::UndefinedIf => isa.entry::<Move>(),
        Opcode::Index => isa.entry::<Index>(),
        Opcode::Quad(_) => isa.entry::<Quad>(),
        Opcode::Load(_) => isa.entry::<access::Load>(),
        Opcode::Store(_) => isa.entry::<access::Store>(),
        Opcode::Image(op) if matches!(op.action, crate::image::Action::Sample { .. }) => isa.entry::<image::Sample>(),
        Opcode::Image(_) => isa.entry::<image::ImageAccess>(),
        Opcode::ResetPrivate => access::reset_private,
        Opcode::Atomic(atomic) if atomic.bytes == 4 && !atomic.texel => isa.entry::<atomic::WordAtomic>(),
        Opcode::Atomic(_) => atomic::execute_atomic,
        Opcode::Subgroup(_) => isa.entry::<subgroup::Subgroup>(),
        Opcode::RayQuery(_) => rays::execute_query,
        Opcode::Call => rays::execute_call,
        Opcode::Print(_) => print::execute_print,
        Opcode::Fence => |_, _| fence(Ordering::SeqCst),
        Opcode::Demote => |_, batch| batch.demote(),
        // These concern only the checker.
        Opcode::Barrier { .. } | Opcode::Cover | Opcode::Probe(_) => |_, _| {},
    }
}
