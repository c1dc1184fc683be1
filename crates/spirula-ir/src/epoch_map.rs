//! A table by id that is emptied in constant time, so that one allocation serves every step and function of a module.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::id::{Id, IdMap};

/// The allocation behind an [`EpochMap`]. Its entries can be reached only through [`borrow`](Self::borrow), so no user
/// sees those of an earlier one.
#[derive(Clone, Debug, Default)]
pub struct EpochStorage {
    /// For each id, the epoch in which its value was set, and the value.
    entries: IdMap<(u32, u32)>,
    epoch: u32,
}

impl EpochStorage {
    /// Reserves capacity for `id_count` ids.
    pub fn reserve(&mut self, id_count: usize) {
        self.entries.reserve(id_count);
    }

    /// An empty map whose values have the 32-bit type `T`.
    #[inline]
    pub fn borrow<T: Pod>(&mut self) -> EpochMap<'_, T> {
        self.epoch += 1;
        EpochMap { storage: self, value_type: PhantomData }
    }
}

/// A map from ids to values of a 32-bit type, such as [`Id`] or [`BlockIx`](crate::BlockIx).
pub struct EpochMap<'a, T> {
    storage: &'a mut EpochStorage,
    value_type: PhantomData<T>,
}

impl<T: Pod> EpochMap<'_, T> {
    /// Removes every entry.
    #[inline]
    pub fn clear(&mut self) {
        self.storage.epoch += 1;
    }

    /// The value of `id`, if it has one.
    #[inline]
    pub fn get(&self, id: Id) -> Option<T> {
        let (epoch, value) = self.storage.entries[id];
        (epoch == self.storage.epoch).then(|| bytemuck::cast(value))
    }

    /// Sets the value of `id`.
    #[inline]
    pub fn set(&mut self, id: Id, value: T) {
        self.storage.entries[id] = (self.storage.epoch, bytemuck::cast(value));
    }
}
