//! The data that the validator collects for its rules during the pass over a module.

use super::{GLOBAL_SCOPE, Inst};
use spirula_grammar::Decoration;
use spirula_ir::{BlockIx, Cfg, Dominators, Function};

/// A set of the numbers below 8192, which covers every opcode and capability.
#[derive(Clone)]
pub(crate) struct NumberSet([u64; 128]);

impl Default for NumberSet {
    fn default() -> Self {
        Self([0; 128])
    }
}

impl NumberSet {
    #[inline(always)]
    pub fn contains(&self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    pub fn insert(&mut self, number: u32) {
        if let Some(word) = self.0.get_mut(number as usize / 64) {
            *word |= 1 << (number % 64);
        }
    }
}

/// One decoration on one id or member.
#[derive(Clone, Copy)]
pub(crate) struct Applied<'m> {
    pub target: u32,
    pub member: u32,
    pub kind: Decoration,
    /// The instruction that states it.
    pub source: u32,
    pub parameters: &'m [u32],
}

impl Applied<'_> {
    /// The first parameter.
    pub fn value(&self) -> u32 {
        self.parameters.first().copied().unwrap_or(0)
    }
}

/// An `OpEntryPoint`.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'m> {
    pub id: u32,
    /// One bit of `stage`.
    pub stage: u32,
    pub function: u32,
    /// The index of the function, if it is one.
    pub index: Option<usize>,
    pub name: &'m [u32],
    pub interface: &'m [u32],
}

/// A node of the call graph.
#[derive(Default)]
pub(crate) struct Callee {
    pub id: u32,
    /// The indices of the functions that it calls, with repeats.
    pub calls: Vec<u32>,
    /// The indices of the global variables that it uses.
    pub uses: Vec<u32>,
    /// The union of the `stage` bits of the entry points that reach it.
    pub reached_by: u32,
    pub is_called: bool,
}

/// An instruction that no entry point with a forbidden bit may reach.
pub(crate) struct Restriction {
    pub function: usize,
    pub forbidden: u32,
    pub instruction: u32,
    pub subject: Subject,
}

/// The description of a restriction.
#[derive(Clone, Copy)]
pub(crate) struct Subject {
    /// What is restricted, or the whole message if the forbidden bits are not execution models.
    pub text: &'static str,
    pub vuid: Option<&'static str>,
}

impl Subject {
    /// A subject whose rule has this VUID, written without the `VUID-` prefix.
    pub fn with_vuid(vuid: &'static str, text: &'static str) -> Self {
        Self { text, vuid: Some(vuid) }
    }
}

impl From<&'static str> for Subject {
    fn from(text: &'static str) -> Self {
        Self { text, vuid: None }
    }
}

/// The kinds of alignment, which index a type's table of alignments.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alignment {
    Scalar,
    Base,
    Extended,
}

/// A type to check, and the instruction that makes it need a layout.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub ty: u32,
    pub rules: Alignment,
    pub instruction: u32,
}

/// The instructions that are still allowed in the current block.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Phase {
    #[default]
    Body,
    Variables,
    Phis,
    /// Only the branch of the merge instruction just seen.
    Branch,
}

/// The function being walked.
pub(crate) struct Flow<'m> {
    /// The scope of the values defined now. Those of the entry block are in scope anywhere.
    pub scope: u32,
    pub block: BlockIx,
    /// The phis so far, whose operands are all defined only at the function's end.
    pub phis: Vec<(Inst<'m>, BlockIx)>,
    pub function: Option<&'m Function>,
    /// The scope of the function's first block. No two blocks of a module share a number.
    pub base: u32,
    pub next_block: u32,
    pub phase: Phase,
    /// Whether the graph is one block with no edge.
    pub is_straight: bool,
    pub cfg: Cfg,
    pub dominators: Dominators,
}

impl Default for Flow<'_> {
    fn default() -> Self {
        let (cfg, dominators) = Default::default();
        let (block, phase, base) = (BlockIx::ENTRY, Phase::Body, GLOBAL_SCOPE + 2);
        Self {
            scope: GLOBAL_SCOPE,
            block,
            phis: Vec::new(),
            function: None,
            base,
            next_block: 0,
            phase,
            is_straight: false,
            cfg,
            dominators,
        }
    }
}

impl Flow<'_> {
    /// Whether a value defined at `scope` can be used in `block`. An unreachable block may use any value.
    #[inline]
    pub fn available(&self, scope: u32, block: BlockIx) -> bool {
        let defined = scope.wrapping_sub(self.base);
        scope == GLOBAL_SCOPE
            || defined >= self.cfg.block_count() as u32
            || self.dominators.dominates(BlockIx(defined), block)
            || !self.dominators.is_reachable(block)
    }
}

/// The lines of each `DebugSource` that has its text.
#[derive(Default)]
pub(crate) struct Sources {
    /// The length of each line with its line feed, even a missing one, for each source.
    pub texts: Vec<Vec<u32>>,
    /// Whether the last line so far has no line feed.
    pub is_open: bool,
    /// The words that may still be scanned. Sources can share one text, and must not multiply its cost.
    pub budget: usize,
}

impl Sources {
    pub fn append(&mut self, words: &[u32]) {
        let Some(lines) = self.texts.last_mut() else { return };
        let Some(budget) = self.budget.checked_sub(words.len()) else {
            self.budget = 0;
            return lines.clear();
        };
        self.budget = budget;
        // The previous text may have ended within a line.
        let mut length = if self.is_open { lines.pop().map_or(0, |length| length - 1) } else { 0 };
        for &word in words {
            let is_plain = |word: u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 == 0;
            if is_plain(word) && is_plain(word ^ 0x0a0a_0a0a) {
                length += 4;
                continue;
            }
            for byte in word.to_le_bytes().into_iter().take_while(|&byte| byte != 0) {
                length += 1;
                if byte == b'\n' {
                    lines.push(std::mem::take(&mut length));
                }
            }
        }
        self.is_open = length > 0;
        lines.extend(self.is_open.then_some(length + 1));
    }
}
