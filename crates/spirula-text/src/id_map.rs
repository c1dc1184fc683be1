//! A table by id that is a vector for the ids that a module of its size should have, and a hash map for the rest.
//!
//! Memory therefore follows the size of the input and never its id bound.

use rustc_hash::FxHashMap;

pub(crate) struct IdMap<T> {
    dense: Vec<T>,
    sparse: FxHashMap<u32, T>,
    dense_limit: usize,
}

impl<T: Copy + Default> IdMap<T> {
    /// A table for a module of about `size` words or bytes, in which every id has the default value.
    pub fn new(size: usize) -> Self {
        Self {
            dense: Vec::with_capacity((size / 4).min(1 << 12)),
            sparse: FxHashMap::default(),
            dense_limit: size.saturating_add(1024),
        }
    }

    #[inline]
    pub fn get(&self, id: u32) -> T {
        match self.dense.get(id as usize) {
            Some(&value) => value,
            None => self.sparse.get(&id).copied().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, id: u32) -> &mut T {
        if (id as usize) < self.dense.len() { &mut self.dense[id as usize] } else { self.grow(id) }
    }

    #[cold]
    fn grow(&mut self, id: u32) -> &mut T {
        let index = id as usize;
        if index >= self.dense_limit {
            return self.sparse.entry(id).or_default();
        }
        self.dense.resize((index + 64 + index.min(1024) / 2).min(self.dense_limit), T::default());
        &mut self.dense[index]
    }
}
