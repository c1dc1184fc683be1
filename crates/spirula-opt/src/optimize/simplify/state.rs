//! Persistent arrays of words: the contents of every slot at the end of every block, in space linear in the stores.
//!
//! An array is a 16-way tree. Versions share what they have in common, so comparing two costs only as much as they
//! differ. Nodes made since the last [`freeze`](States::freeze) belong to one version, and are changed in place.

const BITS: u32 = 4;
const WIDTH: usize = 1 << BITS;

/// One version of the array. The default holds zeros.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State(u32);

pub struct States {
    /// Node 0 is all zeros, and so serves as an empty tree of any height.
    nodes: Vec<[u32; WIDTH]>,
    frozen: usize,
    /// How far an index is shifted to pick a child of the root.
    top_shift: u32,
}

impl States {
    pub fn new(slots: u32) -> States {
        States { nodes: vec![[0; WIDTH]], frozen: 1, top_shift: slots.saturating_sub(1).max(1).ilog2() / BITS * BITS }
    }

    /// Makes every existing version immutable.
    pub fn freeze(&mut self) {
        self.frozen = self.nodes.len();
    }

    #[inline]
    pub fn get(&self, state: State, slot: u32) -> u32 {
        let (mut node, mut shift) = (state.0, self.top_shift);
        while shift > 0 {
            node = self.nodes[node as usize][(slot >> shift) as usize % WIDTH];
            shift -= BITS;
        }
        self.nodes[node as usize][slot as usize % WIDTH]
    }

    #[inline]
    pub fn set(&mut self, state: &mut State, slot: u32, value: u32) {
        if (state.0 as usize) < self.frozen && self.get(*state, slot) == value {
            return;
        }
        state.0 = self.make_node_mutable(state.0);
        let (mut node, mut shift) = (state.0 as usize, self.top_shift);
        while shift > 0 {
            let position = (slot >> shift) as usize % WIDTH;
            let child = self.make_node_mutable(self.nodes[node][position]);
            self.nodes[node][position] = child;
            (node, shift) = (child as usize, shift - BITS);
        }
        self.nodes[node][slot as usize % WIDTH] = value;
    }

    #[inline]
    fn make_node_mutable(&mut self, node: u32) -> u32 {
        if node as usize >= self.frozen {
            return node;
        }
        self.nodes.push(self.nodes[node as usize]);
        self.nodes.len() as u32 - 1
    }

    /// Reports each slot in which two versions differ, in rising order.
    pub fn visit_differences(&self, a: State, b: State, report: &mut impl FnMut(u32)) {
        self.compare_nodes(a.0, b.0, 0, self.top_shift, report);
    }

    fn compare_nodes(&self, a: u32, b: u32, first: u32, shift: u32, report: &mut impl FnMut(u32)) {
        let (left, right) = (&self.nodes[a as usize], &self.nodes[b as usize]);
        for position in (0..WIDTH).filter(|&position| left[position] != right[position]) {
            match shift {
                0 => report(first + position as u32),
                _ => self.compare_nodes(
                    left[position],
                    right[position],
                    first + ((position as u32) << shift),
                    shift - BITS,
                    report,
                ),
            }
        }
    }
}
