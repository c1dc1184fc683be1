//! The index types of the IR, and dense tables keyed by them.

use std::ops::{Index, IndexMut};

/// Names an instruction and, if it has one, its result.
///
/// Ids are the module's own: dense, whatever bound the file declared. [`Module::source_id`](crate::Module::source_id)
/// gives the number that the file used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Id(pub u32);

impl Id {
    /// No instruction. Queries on it answer as for an `OpNop` without operands.
    pub const NONE: Id = Id(0);

    /// The position in a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether this is [`Id::NONE`].
    #[inline]
    pub fn is_none(self) -> bool {
        self.0 == 0
    }

    /// Whether this names an instruction.
    #[inline]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    /// The id, unless it is [`Id::NONE`].
    #[inline]
    pub fn some(self) -> Option<Id> {
        self.is_some().then_some(self)
    }
}

/// The position of a block in [`Function::blocks`](crate::Function::blocks).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct BlockIx(pub u32);

impl BlockIx {
    /// The first block of a function.
    pub const ENTRY: BlockIx = BlockIx(0);

    /// The block at a position.
    #[inline]
    pub fn new(index: usize) -> BlockIx {
        BlockIx(index as u32)
    }

    /// The position in a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A table with an entry for every id. It grows when written; unwritten entries hold the default.
#[derive(Clone, Debug, Default)]
pub struct IdMap<T> {
    entries: Vec<T>,
    default: T,
}

impl<T: Clone + Default> IdMap<T> {
    /// A table that holds `count` ids without growing.
    pub fn with_len(count: usize) -> Self {
        IdMap { entries: vec![T::default(); count], default: T::default() }
    }

    /// Reserves capacity for `id_count` ids in all.
    pub fn reserve(&mut self, id_count: usize) {
        self.entries.reserve(id_count.saturating_sub(self.entries.len()));
    }

    #[cold]
    fn grow(&mut self, id: Id) {
        // No module has so many, and an error is better than gigabytes.
        assert!(id.index() < 1 << 29, "a literal was taken for an id");
        let len = id.index() + id.index().clamp(128, 1024);
        if len > self.entries.capacity() {
            self.entries.reserve_exact(len + len / 2 - self.entries.len());
        }
        self.entries.resize(len, T::default());
    }
}

impl<T> Index<Id> for IdMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        self.entries.get(id.index()).unwrap_or(&self.default)
    }
}

impl<T: Clone + Default> IndexMut<Id> for IdMap<T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        if id.index() >= self.entries.len() {
            self.grow(id);
        }
        &mut self.entries[id.index()]
    }
}
