//! AVX2 and AVX-512: feature detection, mask operations, and vector moves of shared memory.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use super::{Isa, LANES, Routine, Simd};

pub fn detect() -> Isa {
    macro_rules! has_features {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    static WIDEST: LazyLock<Isa> = LazyLock::new(|| {
        match (
            has_features!("avx2" "fma" "bmi1" "bmi2" "popcnt"),
            has_features!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
        ) {
            (true, true) => Isa::Avx512,
            (true, false) => Isa::Avx2,
            _ => Isa::Portable,
        }
    });
    *WIDEST
}

struct Avx2;
struct Avx512;

impl Simd for Avx2 {
    #[inline(always)]
    fn is_zero(words: &[u16; 64]) -> bool {
        // SAFETY: this type is used only where AVX2 is available, and any bits are a vector.
        unsafe {
            let [a, b, c, d] = transmute::<[u16; 64], [__m256i; 4]>(*words);
            let any = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
            _mm256_testz_si256(any, any) != 0
        }
    }

    #[inline(always)]
    fn find_nonzero_bytes(words: &[u16; 64]) -> u128 {
        // SAFETY: this type is used only where AVX2 is available, and `words` is four vectors long.
        unsafe {
            let mut zero_bytes = 0;
            for index in 0..4 {
                let bytes = _mm256_loadu_si256(words.as_ptr().cast::<__m256i>().add(index));
                let bits = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()));
                zero_bytes |= u128::from(bits as u32) << (32 * index);
            }
            !zero_bytes
        }
    }

    #[inline(always)]
    fn load_shared(words: &[AtomicU32; LANES]) -> [u32; LANES] {
        // SAFETY: this type is instantiated only within `avx2`, which requires the same features.
        unsafe { load_avx2(words) }
    }

    #[inline(always)]
    fn store_shared(words: &[AtomicU32; LANES], lanes: [u32; LANES]) {
        // SAFETY: as for `load_shared`.
        unsafe { store_avx2(words, lanes) }
    }

    #[inline(always)]
    fn nonzero(lanes: [u32; LANES]) -> u16 {
        // SAFETY: this type is used only within `avx2`, and any bits are a vector.
        unsafe {
            let [low, high] = transmute::<[u32; LANES], [__m256i; 2]>(lanes);
            let low = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(low, _mm256_setzero_si256())));
            let high = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(high, _mm256_setzero_si256())));
            !(low | high << 8) as u16
        }
    }
}

impl Simd for Avx512 {
    #[inline(always)]
    fn find_nonzero_bytes(words: &[u16; 64]) -> u128 {
        Avx2::find_nonzero_bytes(words)
    }

    #[inline(always)]
    fn load_shared(words: &[AtomicU32; LANES]) -> [u32; LANES] {
        // SAFETY: this type is instantiated only within `avx512`, which requires the same features.
        unsafe { load_avx512(words) }
    }

    #[inline(always)]
    fn store_shared(words: &[AtomicU32; LANES], lanes: [u32; LANES]) {
        // SAFETY: as for `load_shared`.
        unsafe { store_avx512(words, lanes) }
    }

    #[inline(always)]
    fn nonzero(lanes: [u32; LANES]) -> u16 {
        // SAFETY: this type is used only within `avx512`, and any bits are a vector.
        unsafe {
            let lanes = transmute::<[u32; LANES], __m512i>(lanes);
            _mm512_test_epi32_mask(lanes, lanes)
        }
    }

    #[inline(always)]
    fn blend(mask: u16, new: [u32; LANES], old: [u32; LANES]) -> [u32; LANES] {
        // SAFETY: as above.
        unsafe {
            let [new, old] = transmute::<[[u32; LANES]; 2], [__m512i; 2]>([new, old]);
            transmute::<__m512i, [u32; LANES]>(_mm512_mask_blend_epi32(mask, old, new))
        }
    }
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
pub fn avx2<R: Routine>(input: &R::Input<'_>, state: &mut R::State<'_>) {
    R::run::<Avx2>(input, state);
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
pub fn avx512<R: Routine>(input: &R::Input<'_>, state: &mut R::State<'_>) {
    R::run::<Avx512>(input, state);
}

#[inline]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn load_avx2(words: &[AtomicU32; LANES]) -> [u32; LANES] {
    let (low, high): (__m256i, __m256i);
    // SAFETY: the moves read exactly the 64 bytes of `words`; see the module `portable` for why they do not race.
    unsafe {
        asm!(
            "vmovdqu {low}, [{address}]",
            "vmovdqu {high}, [{address} + 32]",
            address = in(reg) words.as_ptr(),
            low = out(ymm_reg) low,
            high = out(ymm_reg) high,
            options(readonly, nostack, preserves_flags),
        );
        transmute::<[__m256i; 2], [u32; LANES]>([low, high])
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
fn store_avx2(words: &[AtomicU32; LANES], lanes: [u32; LANES]) {
    // SAFETY: the moves write exactly the 64 bytes of `words`, which have interior mutability.
    unsafe {
        let [low, high] = transmute::<[u32; LANES], [__m256i; 2]>(lanes);
        asm!(
            "vmovdqu [{address}], {low}",
            "vmovdqu [{address} + 32], {high}",
            address = in(reg) words.as_ptr(),
            low = in(ymm_reg) low,
            high = in(ymm_reg) high,
            options(nostack, preserves_flags),
        );
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn load_avx512(words: &[AtomicU32; LANES]) -> [u32; LANES] {
    let lanes: __m512i;
    // SAFETY: as for `load_avx2`.
    unsafe {
        asm!(
            "vmovdqu32 {lanes}, [{address}]",
            address = in(reg) words.as_ptr(),
            lanes = out(zmm_reg) lanes,
            options(readonly, nostack, preserves_flags),
        );
        transmute::<__m512i, [u32; LANES]>(lanes)
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
fn store_avx512(words: &[AtomicU32; LANES], lanes: [u32; LANES]) {
    // SAFETY: as for `store_avx2`.
    unsafe {
        asm!(
            "vmovdqu32 [{address}], {lanes}",
            address = in(reg) words.as_ptr(),
            lanes = in(zmm_reg) transmute::<[u32; LANES], __m512i>(lanes),
            options(nostack, preserves_flags),
        );
    }
}
