//! Executable memory, and the call of a function in it. Other targets than x86-64 have neither.
#![allow(unsafe_code)]

use crate::machine::Mask;

#[cfg(target_arch = "x86_64")]
pub struct Mapping(memmap2::Mmap);

#[cfg(target_arch = "x86_64")]
impl Mapping {
    /// Returns `None` if the system does not allow executable memory. The memory is never writable and executable at once.
    pub fn new(code: &[u8]) -> Option<Mapping> {
        let mut memory = memmap2::MmapMut::map_anon(code.len()).ok()?;
        memory.copy_from_slice(code);
        memory.make_exec().ok().map(Mapping)
    }

    /// Calls the function at the byte offset `entry`. The module `emit` describes the arguments and the result.
    ///
    /// # Safety
    ///
    /// `emit_function` must have emitted that function, `file` must have the data of its layout, and `vectors` may name
    /// only vectors of the batch.
    #[inline(always)]
    pub unsafe fn call(&self, entry: usize, file: *mut u8, masks: [&Mask; 2], vectors: u128) -> u32 {
        type Function = unsafe extern "sysv64" fn(*mut u8, &Mask, &Mask, u64, u64) -> u32;
        // SAFETY: the function follows this ABI, and the caller guarantees what it accesses.
        unsafe {
            let function = std::mem::transmute::<*const u8, Function>(self.0.as_ptr().add(entry));
            function(file, masks[0], masks[1], vectors as u64, (vectors >> 64) as u64)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub struct Mapping;

#[cfg(not(target_arch = "x86_64"))]
impl Mapping {
    pub fn new(_: &[u8]) -> Option<Mapping> {
        None
    }

    pub unsafe fn call(&self, _: usize, _: *mut u8, _: [&Mask; 2], _: u128) -> u32 {
        unreachable!("this target creates no mapping")
    }
}
