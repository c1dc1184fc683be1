//! What the targets that take text share: changes to whole words and lines, which get further than those to bytes.

const NUMBERS: [&str; 20] = [
    "0",
    "1",
    "2",
    "3",
    "4",
    "7",
    "16",
    "33",
    "255",
    "16384",
    "65535",
    "65536",
    "2147483647",
    "2147483648",
    "4294967295",
    "18446744073709551615",
    "-1",
    "0.5",
    "1e38",
    "nan",
];

/// Changes the text in place and gives its new size. New words are numbers, its own, or from `vocabulary`.
pub fn mutate(bytes: &mut [u8], size: usize, max_size: usize, seed: u32, vocabulary: &[String]) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let by_line = rng.u32(..5) == 0;
    let ends = |byte: &u8| *byte == b'\n' || !by_line && *byte == b' ';
    let mut pieces: Vec<&[u8]> = bytes[..size].split_inclusive(ends).collect();
    if pieces.is_empty() || rng.u32(..4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(bytes, size, max_size);
    }
    let (at, other) = (rng.usize(..pieces.len()), pieces[rng.usize(..pieces.len())]);
    let (old, mut word) = (pieces[at].trim_ascii_end(), Vec::new());
    match rng.u32(..8) {
        0 => _ = pieces.remove(at),
        1 => pieces.insert(at, other),
        _ if by_line => pieces[at] = other,
        kind => {
            let is_alike =
                |new: &&[u8]| new.first().map(u8::is_ascii_uppercase) == old.first().map(u8::is_ascii_uppercase);
            word.extend(match kind {
                _ if old.last().is_some_and(u8::is_ascii_digit) && old[0] != b'%' && kind < 7 => {
                    NUMBERS[rng.usize(..NUMBERS.len())].as_bytes()
                }
                2..5 if old.first() != Some(&b'%') => {
                    (0..8).map(|_| vocabulary[rng.usize(..vocabulary.len())].as_bytes()).find(is_alike).unwrap_or(old)
                }
                _ => other.trim_ascii_end(),
            });
            word.extend(&pieces[at][old.len()..]);
            pieces[at] = &word;
        }
    }
    let text = pieces.concat();
    let size = text.len().min(max_size);
    bytes[..size].copy_from_slice(&text[..size]);
    size
}
