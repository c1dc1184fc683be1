//! The instruction set of the compilation target, such as SSE2 or NEON.
//!
//! Rust has no atomic vector access, and a plain one would be a data race whenever another thread accesses any of its
//! words, even that of an inactive lane. Inline assembly is opaque to the compiler, and a vector move behaves as relaxed
//! atomic accesses of its words. Other targets use those atomic accesses.

use std::sync::atomic::AtomicU32;

use super::{LANES, Simd};

pub struct Portable;

impl Simd for Portable {
    #[inline(always)]
    fn load_shared(words: &[AtomicU32; LANES]) -> [u32; LANES] {
        let mut lanes = [0; LANES];
        for (lanes, words) in lanes.as_chunks_mut().0.iter_mut().zip(words.as_chunks().0) {
            *lanes = vector128::load(words);
        }
        lanes
    }

    #[inline(always)]
    fn store_shared(words: &[AtomicU32; LANES], lanes: [u32; LANES]) {
        for (words, lanes) in words.as_chunks().0.iter().zip(lanes.as_chunks().0) {
            vector128::store(words, *lanes);
        }
    }
}

mod vector128 {
    use std::sync::atomic::AtomicU32;

    cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::x86_64::__m128i as Vector;

            #[inline(always)]
            pub fn load(words: &[AtomicU32; 4]) -> [u32; 4] {
                let vector: Vector;
                // SAFETY: the move reads exactly the 16 bytes of `words`, and any bits are valid lanes.
                unsafe {
                    std::arch::asm!(
                        "movdqu {vector}, [{address}]",
                        address = in(reg) words.as_ptr(),
                        vector = out(xmm_reg) vector,
                        options(readonly, nostack, preserves_flags),
                    );
                    std::mem::transmute::<Vector, [u32; 4]>(vector)
                }
            }

            #[inline(always)]
            pub fn store(words: &[AtomicU32; 4], lanes: [u32; 4]) {
                // SAFETY: the move writes exactly the 16 bytes of `words`, which have interior mutability.
                unsafe {
                    std::arch::asm!(
                        "movdqu [{address}], {vector}",
                        address = in(reg) words.as_ptr(),
                        vector = in(xmm_reg) std::mem::transmute::<[u32; 4], Vector>(lanes),
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
        all(target_arch = "aarch64", target_endian = "little") => {
            use std::arch::aarch64::uint32x4_t as Vector;

            #[inline(always)]
            pub fn load(words: &[AtomicU32; 4]) -> [u32; 4] {
                let vector: Vector;
                // SAFETY: the move reads exactly the 16 bytes of `words`, and any bits are valid lanes.
                unsafe {
                    std::arch::asm!(
                        "ldr {vector:q}, [{address}]",
                        address = in(reg) words.as_ptr(),
                        vector = out(vreg) vector,
                        options(readonly, nostack, preserves_flags),
                    );
                    std::mem::transmute::<Vector, [u32; 4]>(vector)
                }
            }

            #[inline(always)]
            pub fn store(words: &[AtomicU32; 4], lanes: [u32; 4]) {
                // SAFETY: the move writes exactly the 16 bytes of `words`, which have interior mutability.
                unsafe {
                    std::arch::asm!(
                        "str {vector:q}, [{address}]",
                        address = in(reg) words.as_ptr(),
                        vector = in(vreg) std::mem::transmute::<[u32; 4], Vector>(lanes),
                        options(nostack, preserves_flags),
                    );
                }
            }
        }
        _ => {
            use std::sync::atomic::Ordering::Relaxed;

            #[inline(always)]
            pub fn load(words: &[AtomicU32; 4]) -> [u32; 4] {
                words.each_ref().map(|word| word.load(Relaxed))
            }

            #[inline(always)]
            pub fn store(words: &[AtomicU32; 4], lanes: [u32; 4]) {
                words.iter().zip(lanes).for_each(|(word, lane)| word.store(lane, Relaxed));
            }
        }
    }
}
