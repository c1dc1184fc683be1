//! Bytes that several threads may read and write at once, and the regions of them that shaders address.
//!
//! Memory is made of relaxed atomic words, so a shader's race yields some mix of the written bytes and nothing worse.
//! Accesses past the end read zero and write nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use crate::abi::region;
use crate::simd::{Chunk, LANES};

/// A handle to a buffer of a [`Resources`](crate::Resources). Using it with other resources may panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer(pub(crate) u32);

impl Buffer {
    /// The device address of its first byte.
    pub fn address(self) -> u64 {
        u64::from(region::ADDRESSES * region::ELEMENTS + self.0) << 32
    }
}

#[derive(Default)]
pub struct Memory {
    storage: Vec<AtomicU32>,
    /// How many words of the storage are passed over to start on a cache line.
    skip: usize,
    size: usize,
    /// In checked runs, whether each byte is undefined.
    undefined: Vec<AtomicU8>,
    /// Whether any byte has ever been undefined.
    has_undefined: AtomicBool,
}

impl Memory {
    pub fn zeroed(size: usize) -> Memory {
        // Going through plain zeros leaves untouched pages unmapped.
        let storage: Vec<AtomicU32> = vec![0; size.div_ceil(4) + LANES].into_iter().map(AtomicU32::new).collect();
        Memory { skip: storage.as_ptr().addr().wrapping_neg() % 64 / 4, storage, size, ..Memory::default() }
    }

    pub fn from_bytes(bytes: &[u8]) -> Memory {
        let memory = Memory::zeroed(bytes.len());
        memory.write_bytes(0, bytes);
        memory
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn words(&self) -> &[AtomicU32] {
        &self.storage[self.skip..][..self.size.div_ceil(4)]
    }

    #[inline]
    pub fn word(&self, index: usize) -> u32 {
        self.words().get(index).map_or(0, |word| word.load(Relaxed))
    }

    /// The `bytes` bytes, at most 8, at an offset that is a multiple of their number.
    pub fn read(&self, offset: usize, bytes: u8) -> u64 {
        let both =
            u64::from(self.word(offset / 4)) | if bytes > 4 { u64::from(self.word(offset / 4 + 1)) << 32 } else { 0 };
        both >> (offset % 4 * 8) & u64::MAX >> (64 - 8 * bytes)
    }

    /// Writes the low `bytes` bytes, at most 8, of `bits` at any offset, and leaves their neighbours alone.
    pub fn write(&self, offset: usize, bytes: u8, bits: u64) {
        self.write_bits(offset, u64::MAX >> (64 - 8 * bytes), bits);
    }

    /// Writes only the bits of `mask`, counted from any byte offset.
    #[inline(never)]
    pub fn write_bits(&self, offset: usize, mask: u64, bits: u64) {
        let (mut mask, mut bits) = (u128::from(mask) << (offset % 4 * 8), u128::from(bits) << (offset % 4 * 8));
        for word in self.words().iter().skip(offset / 4).take(3) {
            if mask as u32 == u32::MAX {
                word.store(bits as u32, Relaxed);
            } else if mask as u32 != 0 {
                word.fetch_xor((word.load(Relaxed) ^ bits as u32) & mask as u32, Relaxed);
            }
            (mask, bits) = (mask >> 32, bits >> 32);
        }
    }

    pub fn write_bytes(&self, offset: usize, bytes: &[u8]) {
        let (head, rest) = bytes.split_at((offset.wrapping_neg() % 4).min(bytes.len()));
        let (words, tail) = rest.as_chunks();
        for (word, bytes) in self.words().iter().skip(offset.div_ceil(4)).zip(words) {
            word.store(u32::from_le_bytes(*bytes), Relaxed);
        }
        for (at, &byte) in (offset..).zip(head).chain((offset + bytes.len() - tail.len()..).zip(tail)) {
            self.write(at, 1, byte.into());
        }
    }

    pub fn bytes(&self, range: std::ops::Range<usize>) -> Vec<u8> {
        let (start, end) = (range.start.min(self.size), range.end.min(self.size));
        let words = self.words().get(start / 4..end.div_ceil(4)).unwrap_or_default();
        let mut bytes = words.iter().map(|word| word.load(Relaxed).to_le_bytes()).collect::<Vec<_>>().into_flattened();
        bytes.truncate(end.saturating_sub(start / 4 * 4));
        bytes.drain(..(start % 4).min(bytes.len()));
        bytes
    }

    /// Starts to record which bytes are undefined.
    pub fn track_undefined(&mut self) {
        if self.undefined.is_empty() {
            self.undefined = vec![0; self.size].into_iter().map(AtomicU8::new).collect();
        }
    }

    #[inline(always)]
    pub fn may_be_undefined(&self) -> bool {
        self.has_undefined.load(Relaxed)
    }

    /// The shadow flags of the `bytes` bytes from `offset` on, unless no byte can be undefined.
    #[inline(always)]
    fn get_flags(&self, offset: usize, bytes: usize) -> &[AtomicU8] {
        let rest = self.undefined.get(offset..).filter(|_| self.may_be_undefined()).unwrap_or_default();
        &rest[..bytes.min(rest.len())]
    }

    #[inline(always)]
    pub fn is_undefined(&self, offset: usize, bytes: usize) -> bool {
        match self.get_flags(offset, bytes) {
            [a, b, c, d] => a.load(Relaxed) | b.load(Relaxed) | c.load(Relaxed) | d.load(Relaxed) != 0,
            flags => flags.iter().any(|flag| flag.load(Relaxed) != 0),
        }
    }

    #[inline(always)]
    pub fn set_undefined(&self, offset: usize, bytes: usize, undefined: bool) {
        if undefined {
            self.has_undefined.store(true, Relaxed);
        }
        self.get_flags(offset, bytes).iter().for_each(|flag| flag.store(undefined.into(), Relaxed));
    }
}

/// A part of a memory as one shader sees it. Word `w` of a lane is word `w * scale + bases[lane]` of the memory.
#[derive(Clone, Copy)]
pub struct Region<'r> {
    pub memory: &'r Memory,
    pub start: u32,
    pub size: u32,
    pub scale: u32,
    /// Empty where all lanes see the same.
    pub bases: &'r [Chunk],
    /// Whether invocations can race in it.
    pub contended: bool,
    /// Whether it is the invocation's own, which even a helper may write.
    pub private: bool,
}

impl<'r> Region<'r> {
    pub fn new(memory: &'r Memory) -> Region<'r> {
        Region { memory, start: 0, size: memory.size as u32, scale: 1, bases: &[], contended: false, private: false }
    }

    /// For an access of `bytes` bytes at the constant `offset`: the limit that a dynamic offset must be below, and the
    /// bias that turns it into an offset in the memory.
    #[inline(always)]
    pub fn get_bounds(&self, offset: u32, bytes: u8) -> (u32, u32) {
        (self.size.saturating_sub(offset + u32::from(bytes) - 1), offset.wrapping_add(self.start))
    }

    /// Where in the memory a lane finds `bytes` bytes at `offset`, if they are within the region.
    #[inline(always)]
    pub fn locate(&self, lane: usize, offset: u64, bytes: u8) -> Option<usize> {
        let base = self.bases.get(lane / LANES).map_or(0, |bases| bases.0[lane % LANES]);
        let at = offset + u64::from(self.start);
        let word = at / 4 * u64::from(self.scale) + u64::from(base);
        (offset + u64::from(bytes) <= self.size.into()).then_some((word * 4 + at % 4) as usize)
    }
}
