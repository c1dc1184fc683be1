//! The private and workgroup memory that the batches of one thread reuse.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::executable::Executable;
use crate::compile::BatchLayout;
use crate::memory::{Memory, Region};
use crate::simd::{Chunk, LANES, get_vector, map_lanes};

/// Only the thread that creates it accesses its memory: it is not `Send` or `Sync`, and its regions stay in its batch.
pub(super) struct Scratch {
    /// Word `w` of lane `l` is at index `w * lane_count + l`. Each lane has one spare word after its own, to which
    /// native code directs the accesses that must have no effect.
    pub private: Memory,
    pub workgroup: Memory,
    lane_count: usize,
    /// The bytes of one invocation's private memory, and of one workgroup's memory.
    private_bytes: u32,
    workgroup_bytes: u32,
    /// For each lane, the index of its first word in `private` and in `workgroup`.
    private_bases: Vec<Chunk>,
    workgroup_bases: Vec<Chunk>,
    not_sync: PhantomData<*const ()>,
}

impl Scratch {
    pub fn new(executable: &Executable) -> Scratch {
        let (BatchLayout { lanes, group_lanes, groups, .. }, properties) =
            (executable.layout(), executable.properties());
        let build_bases = |get_base: &dyn Fn(usize) -> usize| {
            (0..lanes / LANES).map(|chunk| Chunk(map_lanes(|lane| get_base(chunk * LANES + lane) as u32))).collect()
        };
        let mut scratch = Scratch {
            private: Memory::zeroed((properties.private_bytes as usize + 4) * lanes),
            workgroup: Memory::zeroed(properties.workgroup_bytes as usize * groups),
            lane_count: lanes,
            private_bytes: properties.private_bytes as u32,
            workgroup_bytes: properties.workgroup_bytes as u32,
            private_bases: build_bases(&|lane| lane),
            workgroup_bases: build_bases(&|lane| {
                (lane / group_lanes).min(groups - 1) * properties.workgroup_bytes as usize / 4
            }),
            not_sync: PhantomData,
        };
        if executable.options().check {
            scratch.private.track_undefined();
            scratch.workgroup.track_undefined();
        }
        scratch
    }

    pub fn clear_workgroup_memory(&self) {
        let words = self.workgroup.words();
        // SAFETY: atomics have interior mutability, and no other thread accesses these.
        unsafe { words.as_ptr().cast_mut().write_bytes(0, words.len()) }
    }

    pub fn get_private_region(&self) -> Region<'_> {
        let (size, scale, bases) = (self.private_bytes, self.lane_count as u32, &self.private_bases);
        Region { size, scale, bases, private: true, ..Region::new(&self.private) }
    }

    pub fn get_workgroup_region(&self) -> Region<'_> {
        let (size, bases) = (self.workgroup_bytes, &self.workgroup_bases);
        Region { size, bases, contended: true, ..Region::new(&self.workgroup) }
    }

    /// The index in `private` of `word` of the first lane of `chunk`.
    #[inline(always)]
    pub fn get_private_index(&self, word: u32, chunk: usize) -> usize {
        word as usize * self.lane_count + chunk * LANES
    }

    /// Reads private `word` of all lanes of `chunk`. Returns zeros if it is out of bounds.
    #[inline(always)]
    pub fn read_private(&self, word: u32, chunk: usize) -> [u32; LANES] {
        match get_vector(self.private.words(), self.get_private_index(word, chunk)) {
            // SAFETY: the words are in bounds, and no other thread accesses them.
            Some(words) => unsafe { words.as_ptr().cast::<[u32; LANES]>().read() },
            None => [0; LANES],
        }
    }

    /// Writes private `word` of all lanes of `chunk`, unless it is out of bounds.
    #[inline(always)]
    pub fn write_private(&self, word: u32, chunk: usize, lanes: [u32; LANES]) {
        if let Some(words) = get_vector(self.private.words(), self.get_private_index(word, chunk)) {
            // SAFETY: as for `read_private`; atomics have interior mutability.
            unsafe { words.as_ptr().cast::<[u32; LANES]>().cast_mut().write(lanes) }
        }
    }
}
