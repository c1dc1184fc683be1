//! What the targets that take a binary share. An input is a module, whose generator word also picks the options.

#![allow(dead_code, reason = "each target uses a part")]

use spirula::TargetEnv;

// Changes to single bytes seldom get past the reader, so most changes are to whole words.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut module = words(&bytes[..size]);
    match seed % 16 {
        _ if module.len() < 8 => {}
        0..3 => module.clear(),
        3 => module[2] = seed / 16,
        _ => module = spirula_generate::damage::damage(&module, seed.into()),
    }
    if module.len() < 8 || 4 * module.len() > max_size {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    bytes[..4 * module.len()].copy_from_slice(bytemuck::cast_slice(&module));
    4 * module.len()
});

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(&bytes[..bytes.len() / 4 * 4])
}

pub fn choices(words: &[u32]) -> u32 {
    words.get(2).copied().unwrap_or(0)
}

/// Half of all inputs get the environment that accepts the most.
pub fn environment(words: &[u32]) -> TargetEnv {
    let choice = (choices(words) >> 8) as u8 as usize;
    if choice.is_multiple_of(2) { TargetEnv::default() } else { TargetEnv::ALL[choice / 2 % TargetEnv::ALL.len()] }
}
