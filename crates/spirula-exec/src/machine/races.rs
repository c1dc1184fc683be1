//! The data race detector of a checked run.
//!
//! Two accesses of a byte race if they are by different invocations, one is a write, they are not both atomic, and
//! nothing orders them. A control barrier that both invocations executed orders them. So does a fence and then an atomic
//! after the first access, followed by an atomic and then a fence before the second. The locations of those atomics are
//! not matched, which keeps the cost of an access constant but can miss a race.

use rustc_hash::FxHashMap;
use spirula_ir::Id;

use crate::memory::Memory;

/// The range of invocation numbers that each batch takes.
const IDS_PER_BATCH: u32 = 1024;

/// An access. Time zero means that there was none.
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    invocation: u32,
    time: u32,
    pub inst: Id,
    pub invocation_id: [u32; 3],
}

/// The latest accesses of a word or a byte.
#[derive(Clone, Copy, Default)]
struct AccessHistory {
    write: Access,
    /// The latest atomic write, and the latest atomic read.
    atomic: Access,
    atomic_read: Access,
    /// The latest plain read, and an earlier one that is not ordered before it.
    reads: [Access; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AccessKind {
    Read,
    Write,
    AtomicRead,
    Atomic,
}

impl AccessKind {
    pub fn is_write(self) -> bool {
        matches!(self, AccessKind::Write | AccessKind::Atomic)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, AccessKind::AtomicRead | AccessKind::Atomic)
    }
}

/// How an access relates to the earlier accesses of its bytes.
#[derive(Default)]
pub(super) struct Conflicts {
    pub race: Option<Access>,
    /// Whether it is an atomic that is unordered with another atomic.
    pub is_contended: bool,
}

/// The times at which an invocation synchronized. Arrays are indexed by scope: the workgroup, then the device.
#[derive(Clone, Copy, Default)]
struct LaneClock {
    atomic: u32,
    fences: [u32; 2],
    /// The latest atomic that a fence followed.
    acquired: [u32; 2],
    /// The latest fence that an atomic followed.
    released: [u32; 2],
}

/// What orders accesses.
#[derive(Default)]
struct Ordering {
    /// Advances at each batch, barrier, fence and atomic.
    clock: u32,
    /// The invocation number of lane 0 of the current batch.
    first_invocation: u32,
    subgroup_size: u32,
    /// The time of the latest barrier of the workgroup, and of each subgroup.
    workgroup_barrier: u32,
    subgroup_barriers: Vec<u32>,
    lanes: Vec<LaneClock>,
    /// The time before which an invocation has released its accesses to the device, and likewise a whole batch.
    released_invocations: FxHashMap<u32, u32>,
    released_batches: FxHashMap<u32, u32>,
}

impl Ordering {
    #[inline(always)]
    fn is_unordered(&self, earlier: &Access, lane: usize) -> bool {
        let (invocation, size) = (self.first_invocation + lane as u32, self.subgroup_size);
        if earlier.time == 0 || earlier.invocation == invocation {
            return false;
        }
        let (acquired, other_batch) = (self.lanes[lane].acquired, earlier.invocation / IDS_PER_BATCH);
        let precedes = |time: Option<&u32>| time.is_some_and(|&time| earlier.time < time);
        if other_batch == invocation / IDS_PER_BATCH {
            let released = self.lanes[(earlier.invocation % IDS_PER_BATCH) as usize].released;
            return earlier.time >= self.workgroup_barrier.max(released[0].min(acquired[0]))
                && ((earlier.invocation ^ invocation) >= size
                    || earlier.time >= self.subgroup_barriers[lane >> size.trailing_zeros()]);
        }
        earlier.time >= acquired[1]
            || !precedes(self.released_invocations.get(&earlier.invocation))
                && !precedes(self.released_batches.get(&other_batch))
    }

    fn advance_clock(&mut self) -> u32 {
        self.clock = self.clock.saturating_add(1);
        self.clock
    }
}

/// The history of a word, or of each of its bytes once an access has covered only some of them.
#[derive(Default)]
struct WordHistory {
    whole: AccessHistory,
    bytes: Option<Box<[AccessHistory; 4]>>,
}

pub(super) struct RaceDetector {
    /// Keyed by the address of the word.
    buffers: FxHashMap<usize, WordHistory>,
    /// For each word of workgroup memory, one more than the index of its history, or zero.
    workgroup_indices: Vec<u32>,
    workgroup: Vec<WordHistory>,
    workgroup_address: usize,
    order: Ordering,
}

impl RaceDetector {
    pub fn new(lane_count: usize, subgroup_size: u32) -> RaceDetector {
        let order = Ordering {
            subgroup_size,
            subgroup_barriers: vec![0; lane_count.div_ceil(subgroup_size as usize)],
            lanes: vec![LaneClock::default(); lane_count],
            ..Ordering::default()
        };
        RaceDetector {
            buffers: FxHashMap::default(),
            workgroup_indices: Vec::new(),
            workgroup: Vec::new(),
            workgroup_address: 0,
            order,
        }
    }

    /// Starts a batch, and drops the history of the previous batch's `workgroup` memory.
    pub fn begin_batch(&mut self, workgroup: &Memory) {
        self.order.advance_clock();
        self.order.first_invocation = self.order.first_invocation.wrapping_add(IDS_PER_BATCH);
        self.order.lanes.fill(LaneClock::default());
        self.workgroup_address = std::ptr::from_ref(workgroup).addr();
        self.workgroup.clear();
        self.workgroup_indices.clear();
        self.workgroup_indices.resize(workgroup.words().len(), 0);
    }

    /// Records a control barrier that `lanes` of the batch execute.
    pub fn record_barrier(&mut self, whole_workgroup: bool, lanes: impl Iterator<Item = usize>) {
        let order = &mut self.order;
        let now = order.advance_clock();
        if whole_workgroup {
            order.workgroup_barrier = now;
        }
        let acquired = order.lanes.iter().map(|lane| lane.acquired[1]).max().filter(|_| whole_workgroup).unwrap_or(0);
        for lane in lanes {
            order.subgroup_barriers[lane / order.subgroup_size as usize] = now;
            order.lanes[lane].acquired[1] = order.lanes[lane].acquired[1].max(acquired);
        }
    }

    /// Records a release and acquire fence that `lanes` of the batch execute.
    pub fn record_fence(&mut self, is_device_scope: bool, lanes: impl Iterator<Item = usize>) {
        let now = self.order.advance_clock();
        for lane in lanes {
            let clock = &mut self.order.lanes[lane];
            for scope in 0..=usize::from(is_device_scope) {
                (clock.fences[scope], clock.acquired[scope]) = (now, clock.acquired[scope].max(clock.atomic));
            }
        }
    }

    /// Records that `lane` of the batch accesses `bytes` of `memory`. `origin` is the instruction and the invocation id.
    #[inline(always)]
    pub fn record_access(
        &mut self,
        memory: &Memory,
        bytes: std::ops::Range<usize>,
        lane: usize,
        kind: AccessKind,
        origin: (Id, [u32; 3]),
    ) -> Conflicts {
        let (order, (inst, invocation_id)) = (&mut self.order, origin);
        let invocation = order.first_invocation + lane as u32;
        if kind.is_atomic() {
            let now = order.advance_clock();
            let clock = &mut order.lanes[lane];
            (clock.atomic, clock.released) = (now, clock.fences);
            if clock.fences[1] != 0 {
                order.released_invocations.insert(invocation, clock.fences[1]);
                order.released_batches.insert(invocation / IDS_PER_BATCH, order.workgroup_barrier);
            }
        }
        let now = Access { invocation, time: order.clock, inst, invocation_id };
        let is_workgroup = std::ptr::from_ref(memory).addr() == self.workgroup_address;
        let mut conflicts = Conflicts::default();
        for index in bytes.start / 4..bytes.end.div_ceil(4) {
            let word = if is_workgroup {
                if self.workgroup_indices[index] == 0 {
                    self.workgroup.push(WordHistory::default());
                    self.workgroup_indices[index] = self.workgroup.len() as u32;
                }
                &mut self.workgroup[self.workgroup_indices[index] as usize - 1]
            } else {
                self.buffers.entry(memory.words().as_ptr().addr() / 4 + index).or_default()
            };
            let part = bytes.start.saturating_sub(4 * index)..(bytes.end - 4 * index).min(4);
            let histories = match &mut word.bytes {
                None if part.len() == 4 => std::slice::from_mut(&mut word.whole),
                split => &mut split.get_or_insert_with(|| Box::new([word.whole; 4]))[part],
            };
            for history in histories {
                history.add_access(order, lane, kind, now, &mut conflicts);
            }
        }
        conflicts
    }
}

impl AccessHistory {
    /// Adds the access `now` of `lane`, and its conflicts with the earlier ones.
    #[inline(always)]
    fn add_access(&mut self, order: &Ordering, lane: usize, kind: AccessKind, now: Access, conflicts: &mut Conflicts) {
        // Each earlier access, with whether its kind conflicts with this one, and whether both are atomic.
        let candidates = [
            (&self.write, true, false),
            (&self.reads[0], kind.is_write(), false),
            (&self.reads[1], kind.is_write(), false),
            (&self.atomic, true, kind.is_atomic()),
            (&self.atomic_read, kind.is_write(), kind.is_atomic()),
        ];
        for (earlier, is_conflicting, is_atomic) in candidates {
            if is_conflicting && order.is_unordered(earlier, lane) {
                conflicts.is_contended |= is_atomic;
                conflicts.race = conflicts.race.or((!is_atomic).then_some(*earlier));
            }
        }
        match kind {
            AccessKind::Read if order.is_unordered(&self.reads[0], lane) => self.reads = [now, self.reads[0]],
            AccessKind::Read => self.reads[0] = now,
            AccessKind::Write => self.write = now,
            AccessKind::AtomicRead => self.atomic_read = now,
            AccessKind::Atomic => self.atomic = now,
        }
    }
}
