//! Seeded damage to the words of a module.
//!
//! Most edits leave word counts alone and put one plausible word for another, so that they get past the reader.

use fastrand::Rng;

const HEADER_WORDS: usize = 5;
const EDGES: [u32; 12] = [0, 1, 2, 3, 8, 16, 64, 255, 0xffff, 0x7fff_ffff, 0x8000_0000, u32::MAX];

/// A copy of `words`, which must hold an instruction, with one to four words or instructions changed.
pub fn damage(words: &[u32], seed: u64) -> Vec<u32> {
    let (mut words, mut rng) = (words.to_vec(), Rng::with_seed(seed));
    for _ in 0..[1, 1, 1, 1, 2, 2, 3, 4][rng.usize(..8)] {
        edit(&mut words, &mut rng);
    }
    words
}

fn edit(words: &mut Vec<u32>, rng: &mut Rng) -> Option<()> {
    let end = |start: usize| Some(start + (words.get(start)? >> 16) as usize).filter(|&end| end > start);
    let starts: Vec<usize> = std::iter::successors(Some(HEADER_WORDS), |&start| end(start)).collect();
    // Names and source text are much of a module, and little depends on them.
    let is_text = |start: usize| (2..=7).contains(&(words[start] & 0xffff));
    let keeps_text = rng.usize(..8) == 0;
    let spans = starts.array_windows().filter(|&&[start, end]| end <= words.len() && (keeps_text || !is_text(start)));
    let spans: Vec<_> = spans.map(|&[start, end]| start..end).collect();
    let one = rng.choice(&spans)?.clone();
    let alike: Vec<_> = spans.iter().filter(|span| words[span.start] == words[one.start]).collect();
    let (twin, any) = (rng.choice(alike)?.clone(), rng.choice(&spans)?.clone());
    let at = rng.usize(one.start + usize::from(one.len() > 1)..one.end);
    match rng.usize(..32) {
        0..9 => words[at] = words[twin.start + (at - one.start)],
        9..12 => words[at] = words[rng.usize(any)],
        12..15 => words[at] = rng.u32(..words[3].max(1)),
        15..18 => words[at] = words[at].wrapping_add_signed(rng.i32(-3..=3)),
        18..21 => words[at] = EDGES[rng.usize(..EDGES.len())],
        21 => words[at] ^= 1 << rng.u32(..32),
        22 => words[one.start] = words[one.start].wrapping_add_signed(rng.i32(-8..=8)),
        23 => words[one.start] = words[one.start] & !0xffff | words[any.start] & 0xffff,
        24 => words.swap(at, rng.usize(one.start + usize::from(one.len() > 1)..one.end)),
        25 => {
            words[one.start] -= 1 << 16;
            words.remove(at);
        }
        26 => {
            words[one.start] = words[one.start].wrapping_add(1 << 16);
            words.insert(one.end, words[at]);
        }
        27 | 28 => _ = words.drain(one),
        29 => words[one.start.min(any.start)..one.end.max(any.end)].rotate_left(one.len()),
        30 => {
            let at = rng.usize(..words.len());
            words[at] ^= 1 << rng.u32(..32);
        }
        _ => words[rng.usize(1..HEADER_WORDS)] = [0x1_0000 | rng.u32(..7) << 8, u32::MAX, 0x3f_ffff][rng.usize(..3)],
    }
    Some(())
}
