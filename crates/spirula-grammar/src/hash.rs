//! The hash of the table of names. The generator compiles this file too, so both agree on every slot.

/// The size of the table, a power of two.
pub const SLOTS: usize = 1 << 13;
/// The namespace of opcode names. An enumerant's namespace is the index of its kind.
pub const OPCODES: u16 = 256;
/// The namespace of the first extended set. The others follow it.
pub const FIRST_SET: u16 = 257;

/// The slots in which a name may be, in the order to try them.
#[inline]
pub fn probe(namespace: u16, name: &[u8]) -> impl Iterator<Item = usize> {
    let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = name.as_chunks();
    let hash = words.iter().fold(u64::from(namespace), |hash, word| mix(hash, u64::from_le_bytes(*word)));
    let hash = mix(hash, rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    let first = (hash >> (64 - SLOTS.ilog2())) as usize;
    (first..).map(|slot| slot % SLOTS)
}
