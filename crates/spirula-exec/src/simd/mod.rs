//! Chunks of 16 lanes, and run-time selection of the instruction set.
//!
//! Code is written once, as loops over a chunk that the compiler vectorizes, and is compiled for each instruction set
//! by inlining it into a function that enables the set. Only mask operations and vector accesses of shared memory are
//! written per instruction set.
#![allow(unsafe_code)]

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::atomic::{AtomicU32, Ordering};

use portable::Portable;

pub const LANES: usize = 16;

/// One word of each of 16 lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct Chunk(pub [u32; LANES]);

/// `std::array::from_fn`, in a form that always vectorizes.
#[inline(always)]
pub fn map_lanes<T: Copy + Default>(lane: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::default(); LANES];
    for (index, slot) in lanes.iter_mut().enumerate() {
        *slot = lane(index);
    }
    lanes
}

/// Rounds `x` to the nearest index, ties to even, clamped to `0..=max`. NaN gives zero.
#[inline(always)]
pub fn clamp_to_index(x: f32, max: f32) -> u32 {
    let x = std::hint::select_unpredictable(x > 0.0, x, 0.0);
    (std::hint::select_unpredictable(x < max, x, max) + 8_388_608.0).to_bits() & 0x7f_ffff
}

/// Whether a lane is in a mask.
#[inline(always)]
pub fn has_lane(mask: u16, lane: usize) -> bool {
    u32::from(mask) & 1 << lane != 0
}

/// The lanes of a mask, in order.
#[inline(always)]
pub fn iter_lanes(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The mask of the lanes for which `test` returns true.
#[inline(always)]
pub fn build_mask(test: impl Fn(usize) -> bool) -> u16 {
    map_lanes(|lane| u32::from(test(lane)) << lane).iter().fold(0, |mask, bit| mask | bit) as u16
}

/// The 16 consecutive words from index `first`, or `None` if they are out of bounds.
#[inline(always)]
pub fn get_vector(words: &[AtomicU32], first: usize) -> Option<&[AtomicU32; LANES]> {
    words.get(first..)?.first_chunk()
}

/// Loads the words at `indices`. An index that is out of bounds gives the last word, or zero if there is none.
#[inline(always)]
pub fn gather_clamped(words: &[AtomicU32], indices: [u32; LANES]) -> [u32; LANES] {
    let Some(last) = words.len().checked_sub(1) else { return [0; LANES] };
    // The barrier keeps the indices in memory, from which a scalar load is cheaper than an extraction from a vector.
    let mut clamped = map_lanes(|lane| indices[lane].min(last as u32));
    std::hint::black_box(&mut clamped);
    // SAFETY: the indices are in bounds. Atomic loads also keep the compiler from using the slow gather instructions.
    map_lanes(|lane| unsafe { words.get_unchecked(clamped[lane] as usize) }.load(Ordering::Relaxed))
}

/// Loads the words at `indices`. An index that is out of bounds gives zero.
#[inline(always)]
pub fn gather(words: &[AtomicU32], indices: [u32; LANES]) -> [u32; LANES] {
    let lanes = gather_clamped(words, indices);
    map_lanes(|lane| std::hint::select_unpredictable(indices[lane] < words.len() as u32, lanes[lane], 0))
}

/// Stores the `lanes` of `mask` at `indices`, in lane order. An index that is out of bounds stores nothing.
#[inline(always)]
pub fn scatter(words: &[AtomicU32], indices: [u32; LANES], lanes: [u32; LANES], mask: u16) {
    for lane in iter_lanes(mask) {
        words.get(indices[lane] as usize).inspect(|word| word.store(lanes[lane], Ordering::Relaxed));
    }
}

/// An instruction set. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// What the compiler's target has, such as SSE2 or NEON.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

/// An instruction set as a type. Code may be instantiated with one only through [`Isa`], which has detected it.
pub trait Simd {
    /// The mask of the lanes that are not zero.
    #[inline(always)]
    fn nonzero(lanes: [u32; LANES]) -> u16 {
        build_mask(|lane| lanes[lane] != 0)
    }

    /// A bit for each byte of `words` that is not zero, with the low byte of a word first.
    #[inline(always)]
    fn find_nonzero_bytes(words: &[u16; 64]) -> u128 {
        const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        let used_count = if words[16..] == [0; 48] { 4 } else { 16 };
        words.as_chunks::<4>().0[..used_count].iter().rev().fold(0, |bits, words| {
            let bytes = words.iter().rev().fold(0, |bytes, &word| bytes << 16 | u64::from(word));
            let signs = (((bytes & LOW_BITS) + LOW_BITS) | bytes) & !LOW_BITS;
            bits << 8 | u128::from(signs.wrapping_mul(0x0002_0408_1020_4081) >> 56)
        })
    }

    /// Whether all of `words` are zero.
    #[inline(always)]
    fn is_zero(words: &[u16; 64]) -> bool {
        bytemuck::cast::<_, [u64; 16]>(*words).iter().fold(0, |any, word| any | word) == 0
    }

    /// Loads 16 words that other threads may access. Equivalent to 16 relaxed atomic loads.
    fn load_shared(words: &[AtomicU32; LANES]) -> [u32; LANES];

    /// Stores 16 words that other threads may access. Equivalent to 16 relaxed atomic stores.
    fn store_shared(words: &[AtomicU32; LANES], lanes: [u32; LANES]);

    /// `new` in the lanes of the mask, and `old` in the others.
    #[inline(always)]
    fn blend(mask: u16, new: [u32; LANES], old: [u32; LANES]) -> [u32; LANES] {
        map_lanes(|lane| std::hint::select_unpredictable(has_lane(mask, lane), new[lane], old[lane]))
    }
}

/// A function that is compiled once for each instruction set. Its body should be `#[inline(always)]`.
pub trait Routine {
    type Input<'a>: ?Sized;
    type State<'a>: ?Sized;

    fn run<S: Simd>(input: &Self::Input<'_>, state: &mut Self::State<'_>);
}

pub type Entry<R> = for<'a, 'b> unsafe fn(&<R as Routine>::Input<'a>, &mut <R as Routine>::State<'b>);

impl Isa {
    /// The widest instruction set of this processor, up to this one.
    pub fn limit_to_available(self) -> Isa {
        #[cfg(target_arch = "x86_64")]
        return self.min(x86::detect());
        #[cfg(not(target_arch = "x86_64"))]
        return Isa::Portable;
    }

    /// Whether this processor has the instruction set.
    pub fn is_available(self) -> bool {
        self.limit_to_available() == self
    }

    /// The routine compiled for the widest available instruction set up to this one, which is safe to call.
    pub(crate) fn entry<R: Routine>(self) -> Entry<R> {
        match self.limit_to_available() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => x86::avx512::<R>,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => x86::avx2::<R>,
            _ => |input, state| R::run::<Portable>(input, state),
        }
    }

    pub(crate) fn run<R: Routine>(self, input: &R::Input<'_>, state: &mut R::State<'_>) {
        // SAFETY: `entry` gives only code that this processor has the features for.
        unsafe { self.entry::<R>()(input, state) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Copies 16 words from index 1 to index 18, so that neither access is aligned to a vector.
    struct CopyVector;

    impl Routine for CopyVector {
        type Input<'a> = [AtomicU32];
        type State<'a> = ();

        #[inline(always)]
        fn run<S: Simd>(words: &[AtomicU32], _: &mut ()) {
            S::store_shared(get_vector(words, 18).unwrap(), S::load_shared(get_vector(words, 1).unwrap()));
        }
    }

    #[test]
    fn vector_moves_access_exactly_16_words() {
        for isa in [Isa::Portable, Isa::Avx2, Isa::Avx512] {
            if !isa.is_available() {
                eprintln!("not tested: this processor lacks {isa:?}");
                continue;
            }
            let words: Vec<_> = (0..35).map(AtomicU32::new).collect();
            isa.run::<CopyVector>(&words, &mut ());
            assert!(get_vector(&words, 20).is_none());
            let actual: Vec<_> = words.into_iter().map(AtomicU32::into_inner).collect();
            assert_eq!(actual, Vec::from_iter((0..18).chain(1..17).chain([34])), "{isa:?}");
        }
    }
}
