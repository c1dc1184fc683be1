//! The data of native code: constants, temporaries and the bounds of memory regions. It follows the registers in the
//! register file of each batch, so that one base address reaches all of it.

use rustc_hash::FxHashMap;

use crate::abi::region;
use crate::compile::BatchLayout;
use crate::machine::registers::Registers;
use crate::machine::{Mask, SlotTables};

/// The lanes and the bytes of one AVX2 vector.
pub const VECTOR_LANES: u32 = 8;
pub const VECTOR_BYTES: u32 = 4 * VECTOR_LANES;

/// The byte offsets of the fields of a region's record.
pub mod region_record {
    /// A vector of the index of the last word of the region's memory.
    pub const LAST_INDEX: u32 = 0;
    /// The address of that memory.
    pub const ADDRESS: u32 = 32;
    /// The first index at which no whole vector starts.
    pub const VECTOR_LIMIT: u32 = 40;
    /// In private and workgroup memory, the index of each lane's first word.
    pub const BASES: u32 = 64;
}

/// The byte offsets of the two vectors of a bounds record: a dynamic offset must be below the limit, and the bias is
/// added to it.
pub mod bounds_record {
    pub const LIMIT: u32 = 0;
    pub const BIAS: u32 = 32;
}

/// Assigns byte offsets in the register file.
pub struct DataLayout {
    pub lane_count: u32,
    /// The size of the file so far.
    pub size: u32,
    /// The offset of a vector with each constant, and the vectors that the program's own constants lack.
    constants: FxHashMap<u32, u32>,
    initial_vectors: Vec<(u32, [u32; 8])>,
    regions: FxHashMap<u32, u32>,
    /// By region, constant offset and access size.
    bounds: FxHashMap<(u32, u32, u8), u32>,
    /// All native regions share the temporaries. The current one uses the first `temporary_count`.
    temporaries: Vec<u32>,
    pub temporary_count: usize,
    /// The offset of the shift counts that move bit `lane` of each byte into the sign of that lane.
    pub lane_shifts: u32,
    /// The offset of one [`Mask`] for each test of a terminator.
    pub test_results: u32,
}

impl DataLayout {
    pub fn new(layout: BatchLayout, constants: &[u32], test_count: usize) -> DataLayout {
        let lane_shifts = 64 * layout.file_chunks as u32;
        DataLayout {
            lane_count: layout.lanes as u32,
            size: lane_shifts + 64 + (test_count * size_of::<Mask>()) as u32,
            constants: constants.iter().copied().zip((0..).step_by(64)).collect(),
            initial_vectors: vec![(lane_shifts, [7, 6, 5, 4, 3, 2, 1, 0])],
            regions: FxHashMap::default(),
            bounds: FxHashMap::default(),
            temporaries: Vec::new(),
            temporary_count: 0,
            lane_shifts,
            test_results: lane_shifts + 64,
        }
    }

    pub fn intern_constant(&mut self, bits: u32) -> u32 {
        *self.constants.entry(bits).or_insert_with(|| {
            self.initial_vectors.push((self.size, [bits; 8]));
            reserve_bytes(&mut self.size, VECTOR_BYTES)
        })
    }

    pub fn intern_region(&mut self, region: u32) -> u32 {
        let size = region_record::BASES + if has_lane_bases(region) { 4 * self.lane_count } else { 0 };
        *self.regions.entry(region).or_insert_with(|| reserve_bytes(&mut self.size, size))
    }

    pub fn intern_bounds(&mut self, region: u32, offset: u32, bytes: u8) -> u32 {
        *self.bounds.entry((region, offset, bytes)).or_insert_with(|| reserve_bytes(&mut self.size, 2 * VECTOR_BYTES))
    }

    pub fn allocate_temporary(&mut self) -> u32 {
        if self.temporary_count == self.temporaries.len() {
            self.temporaries.push(reserve_bytes(&mut self.size, VECTOR_BYTES));
        }
        self.temporary_count += 1;
        self.temporaries[self.temporary_count - 1]
    }

    /// Writes the constants, and the records of the memory in `slots`.
    pub fn initialize_file(&self, file: &mut Registers, slots: &SlotTables<'_>) {
        static EMPTY_MEMORY: u32 = 0;
        self.initial_vectors.iter().for_each(|(offset, lanes)| file.write_words(*offset, lanes));
        for (&number, &record) in &self.regions {
            let region = slots.get(number).region;
            let words = region.memory.words();
            let address = if words.is_empty() { &raw const EMPTY_MEMORY } else { words.as_ptr().cast() };
            let (address, word_count) = (address.expose_provenance() as u64, words.len() as u32);
            file.write_words(record + region_record::LAST_INDEX, &[word_count.saturating_sub(1); 8]);
            file.write_words(record + region_record::ADDRESS, &[address as u32, (address >> 32) as u32]);
            file.write_words(record + region_record::VECTOR_LIMIT, &[word_count.saturating_sub(VECTOR_LANES - 1)]);
            assert_eq!(has_lane_bases(number), !region.bases.is_empty());
            for (offset, bases) in (record + region_record::BASES..).step_by(64).zip(region.bases) {
                file.write_words(offset, &bases.0);
            }
        }
        for (&(number, offset, bytes), &record) in &self.bounds {
            let (limit, bias) = slots.get(number).region.get_bounds(offset, bytes);
            file.write_words(record + bounds_record::LIMIT, &[limit; 8]);
            file.write_words(record + bounds_record::BIAS, &[bias; 8]);
        }
    }
}

pub fn has_lane_bases(region: u32) -> bool {
    matches!(region, region::PRIVATE | region::WORKGROUP)
}

/// Adds `bytes` to `size`, and returns their offset.
fn reserve_bytes(size: &mut u32, bytes: u32) -> u32 {
    std::mem::replace(size, *size + bytes)
}
