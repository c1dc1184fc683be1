//! The register file of a batch, with checked accessors and an unchecked view for vectorized kernels.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::{ActiveChunk, MAX_CHUNKS, Mask};
use crate::compile::Register;
use crate::simd::{Chunk, LANES, has_lane, map_lanes};

/// The index within the register file of `chunk` of `register`.
#[inline(always)]
pub(super) fn get_chunk_index(register: Register, chunk: ActiveChunk) -> usize {
    (register.offset + (chunk.offset & register.chunk_offset_mask)) as usize / size_of::<Chunk>()
}

/// The storage of all registers. Its length never changes.
pub(super) struct Registers(Box<[Chunk]>);

impl Registers {
    /// A file of `chunk_count` chunks, of which the first hold `constants` and the rest zero.
    pub fn new(constants: &[u32], chunk_count: usize) -> Registers {
        let mut chunks = Vec::with_capacity(chunk_count);
        chunks.extend(constants.iter().map(|&bits| Chunk([bits; LANES])));
        chunks.resize(chunk_count, Chunk::default());
        Registers(chunks.into())
    }

    #[inline(always)]
    pub fn get(&self, register: Register, chunk: ActiveChunk) -> &[u32; LANES] {
        &self.0[get_chunk_index(register, chunk)].0
    }

    /// Writes the active lanes of `chunk`.
    #[inline(always)]
    pub fn set_masked(&mut self, register: Register, chunk: ActiveChunk, lanes: [u32; LANES]) {
        let old = &mut self.0[get_chunk_index(register, chunk)].0;
        *old = map_lanes(|lane| std::hint::select_unpredictable(has_lane(chunk.mask, lane), lanes[lane], old[lane]));
    }

    /// Reads one `lane` of the batch.
    pub fn get_lane(&self, register: Register, lane: usize) -> u32 {
        self.get(register, ActiveChunk::from_lane(lane))[lane % LANES]
    }

    /// Writes `words` at the byte offset `offset`.
    pub fn write_words(&mut self, offset: u32, words: &[u32]) {
        for (index, &word) in (offset as usize / 4..).zip(words) {
            self.0[index / LANES].0[index % LANES] = word;
        }
    }

    /// Reads the mask that native code stored at the byte offset `offset`, which starts a chunk.
    #[inline(always)]
    pub fn read_mask(&self, offset: usize) -> Mask {
        let chunks = &self.0[offset / size_of::<Chunk>()..][..MAX_CHUNKS / 32];
        bytemuck::cast([chunks[0].0, chunks[1].0])
    }

    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    #[inline(always)]
    pub fn borrow_file(&mut self) -> RegisterFile<'_> {
        RegisterFile { chunks: &raw mut *self.0, borrow: PhantomData }
    }
}

/// A view of [`Registers`] without bounds checks in release builds.
///
/// Its arguments must be a register of the batch's executable, which `Executable::new` has checked against the size of
/// the file, and a chunk of that batch.
#[derive(Clone, Copy)]
pub(super) struct RegisterFile<'f> {
    chunks: *mut [Chunk],
    borrow: PhantomData<&'f mut [Chunk]>,
}

impl RegisterFile<'_> {
    #[inline(always)]
    fn get_address(self, register: Register, chunk: ActiveChunk) -> *mut Chunk {
        debug_assert!(get_chunk_index(register, chunk) < self.chunks.len());
        let first = self.chunks.cast::<Chunk>().wrapping_byte_add(register.offset as usize);
        first.wrapping_byte_add((chunk.offset & register.chunk_offset_mask) as usize)
    }

    #[inline(always)]
    pub fn get(self, register: Register, chunk: ActiveChunk) -> [u32; LANES] {
        // SAFETY: the address is aligned and in bounds (see the type), and the file is borrowed exclusively.
        unsafe { self.get_address(register, chunk).read().0 }
    }

    #[inline(always)]
    pub fn set(self, register: Register, chunk: ActiveChunk, lanes: [u32; LANES]) {
        // SAFETY: as for `get`.
        unsafe { self.get_address(register, chunk).write(Chunk(lanes)) }
    }
}
