//! The faults, messages and counters that batches produce.

use rustc_hash::FxHashMap;
use spirula_ir::Id;

use crate::code::Source;
use crate::error::FaultKind;
use crate::observations::Operands;

/// The maximum number of `debugPrintf` messages of a run.
pub(super) const MAX_MESSAGES: usize = 1 << 16;

/// The latest index that an invocation used outside its array, or the latest texel that it addressed.
#[derive(Clone, Copy)]
pub enum IndexRecord {
    Element { index: i32, length: u32, chain: Id },
    Texel([i32; 3]),
}

/// The memory that a faulting instruction accessed: a region of `size` bytes, and an offset in it.
#[derive(Clone, Copy)]
pub struct AccessRecord {
    pub region: u32,
    pub offset: u64,
    pub size: u32,
    pub index: Option<IndexRecord>,
}

#[derive(Clone, Copy)]
pub struct FaultRecord {
    pub batch: u64,
    pub kind: FaultKind,
    pub source: Source,
    pub invocation: Option<[u32; 3]>,
    pub access: Option<AccessRecord>,
    /// The instruction and the invocation of the earlier access of a race.
    pub other_access: Option<(Id, [u32; 3])>,
}

/// The results of one or more batches.
#[derive(Default)]
pub struct BatchResults {
    /// The first fault.
    pub fault: Option<FaultRecord>,
    /// The first hazard of each kind.
    pub hazards: Vec<FaultRecord>,
    pub operands: Operands,
    /// Each traced instruction with its words; `None` for an undefined one.
    pub trace: Vec<(Id, Vec<Option<u32>>)>,
    /// Whether a fault or a limit stopped the run.
    pub stopped: bool,
    /// Each message with its batch index.
    pub messages: Vec<(u64, String)>,
    /// The steps of the longest batch.
    pub steps: u64,
    /// The steps of all batches, including their startup cost.
    pub work: u64,
    /// How many invocations entered each block, by its label.
    pub block_counts: FxHashMap<Id, u64>,
    pub order_dependent: bool,
    pub has_benign_race: bool,
}

impl BatchResults {
    /// Adds the results of other threads, in an order that does not depend on which thread ran which batch.
    pub(super) fn merge_threads(mut self, others: impl Iterator<Item = BatchResults>) -> BatchResults {
        for other in others {
            let faults = self.fault.into_iter().chain(other.fault);
            self.fault = faults.min_by_key(|fault| (fault.kind != FaultKind::StepLimit, fault.batch));
            self.stopped |= other.stopped;
            (self.steps, self.work) = (self.steps.max(other.steps), self.work.max(other.work));
            self.messages.extend(other.messages);
        }
        self.messages.sort_by_key(|message| message.0);
        self.messages.truncate(MAX_MESSAGES);
        self
    }
}
