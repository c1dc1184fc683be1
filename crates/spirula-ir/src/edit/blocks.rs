//! Edits to blocks, edges and phis.
//!
//! A pass appends blocks and redirects branches freely, then calls [`Module::normalize`], which restores the rules
//! that follow from the edges: block order, stubs for unreachable merges, back edges and the inputs of phis.

use spirula_grammar::{Capability, Op, SelectionControl};

use crate::{Block, BlockIx, Cfg, Constructs, Function, Id, Module};

impl Module {
    /// Appends an empty block that ends in `OpUnreachable`.
    pub fn add_block(&mut self, function: &mut Function) -> BlockIx {
        let (label, terminator) = (self.create(Op::Label, Id::NONE, &[]), self.create(Op::Unreachable, Id::NONE, &[]));
        self.push_block(function, Block { label, terminator, ..Block::default() })
    }

    /// Appends a block, whose label is in no other function.
    #[inline]
    pub fn push_block(&mut self, function: &mut Function, block: Block) -> BlockIx {
        let index = BlockIx::new(function.blocks.len());
        self.insts[block.label.index()].location_or_index = index.0;
        function.blocks.push(block);
        index
    }

    /// Makes a block end in a plain branch, with no merge instruction unless it heads a loop. Phis are not updated.
    pub fn set_branch(&mut self, block: &mut Block, target: Id) {
        self.rewrite(block.terminator, Op::Branch, Id::NONE, &[target.0]);
        if self.op(block.merge) == Op::SelectionMerge {
            block.merge = Id::NONE;
        }
    }

    /// Makes a block the header of a selection that ends in the given branch. Phis are not updated.
    pub fn set_selection(&mut self, block: &mut Block, merge: Id, branch: Op, operands: &[u32]) {
        block.merge = self.create(Op::SelectionMerge, Id::NONE, &[merge.0, SelectionControl::None.0]);
        self.rewrite(block.terminator, branch, Id::NONE, operands);
    }

    /// Redirects the edges of a terminator from one label to another. Phis are not updated.
    pub fn retarget(&mut self, terminator: Id, old: Id, new: Id) {
        self.map_ids(terminator, |_, id| if id == old { new } else { id });
    }

    /// Tells the phis of a block that the edge from `old` now comes from `new`.
    pub(crate) fn rename_predecessor(&mut self, block: &Block, old: Id, new: Id) {
        for &phi in &block.phis {
            self.map_ids(phi, |_, id| if id == old { new } else { id });
        }
    }

    /// Makes a phi that is in no list yet.
    pub fn create_phi(&mut self, ty: Id, inputs: &[[Id; 2]]) -> Id {
        self.create_ids(Op::Phi, ty, inputs.as_flattened())
    }

    /// Splits a block before `body[at]`. The first half keeps the label and phis, and branches to the second, which is
    /// returned. A loop header keeps its `OpLoopMerge`.
    pub fn split_block(&mut self, function: &mut Function, index: BlockIx, position: usize) -> BlockIx {
        if self.is_loop(&function[index]) {
            self.isolate_loop_header(function, index, position)
        } else {
            self.split_tail(function, index, position)
        }
    }

    fn split_tail(&mut self, function: &mut Function, index: BlockIx, position: usize) -> BlockIx {
        let tail = self.add_block(function);
        let (old, new) = (function[index].label, function[tail].label);
        let branch = function[tail].terminator;
        function[tail].body = function[index].body.split_off(position);
        function[tail].merge = std::mem::take(&mut function[index].merge);
        function[tail].terminator = std::mem::replace(&mut function[index].terminator, branch);
        self.set_branch(&mut function[index], new);
        for target in self.targets(function[tail].terminator).collect::<smallvec::SmallVec<Id, 2>>() {
            self.rename_predecessor(&function[self.block_of(target)], old, new);
        }
        tail
    }

    fn isolate_loop_header(&mut self, function: &mut Function, header: BlockIx, position: usize) -> BlockIx {
        let merge = std::mem::take(&mut function[header].merge);
        let tail = self.split_tail(function, header, position);
        function[header].merge = merge;
        let (label, terminator) = (function[header].label, function[tail].terminator);
        let exits = [self.arg(merge, 0), self.arg(merge, 1)];
        let (on_true, on_false) = (self.arg(terminator, 1), self.arg(terminator, 2));
        if exits[1] == label && self.targets(terminator).any(|target| target == label) {
            // A loop of one block: the back edge moves to a continue target of its own, so that the body may grow.
            let end = function[tail].body.len();
            let latch = self.split_tail(function, tail, end);
            self.set_arg(merge, 1, function[latch].label);
        } else if self.op(terminator) == Op::BranchConditional
            && on_true != on_false
            && !exits.contains(&on_true)
            && !exits.contains(&on_false)
        {
            // Both sides stay in the loop. Outside the header that takes a selection, whose merge is never reached.
            let unreached = self.add_block(function);
            function[tail].merge = self.create(Op::SelectionMerge, Id::NONE, &[function[unreached].label.0, 0]);
        }
        tail
    }

    /// Puts the blocks in structured order and drops those that cannot be reached. Returns the new graph.
    ///
    /// An unreachable merge block or continue target stays as an empty stub, and every loop keeps its back edge. Each
    /// phi gets exactly one input per predecessor, in their order: inputs from other blocks go, and missing ones are
    /// undefined.
    pub fn normalize(&mut self, function: &mut Function) -> Cfg {
        if let [only] = &function.blocks[..]
            && only.phis.is_empty()
            && only.merge.is_none()
        {
            return Cfg::new(self, function);
        }
        let structured = self.has_capability(Capability::Shader);
        let mut stubs = self.stub_unreachable(function, structured);
        let order = self.structured_order(function, structured);
        if order.len() != function.blocks.len() || !order.iter().copied().eq(function.block_indices()) {
            let mut old = std::mem::replace(&mut function.blocks, Vec::with_capacity(order.len()));
            old.iter().for_each(|block| self.insts[block.label.index()].location_or_index = u32::MAX);
            for index in order {
                self.push_block(function, std::mem::take(&mut old[index.index()]));
            }
        }
        stubs.retain(|&label| self.block_of(label).index() < function.blocks.len());
        self.update_stubs_and_phis(function, &stubs)
    }

    /// A quicker [`normalize`](Self::normalize) for a function that was normalized, and whose edges have since only
    /// been removed, shortened or kept, with no block added.
    pub fn renormalize(&mut self, function: &mut Function) -> Cfg {
        if !self.has_capability(Capability::Shader) {
            return self.normalize(function);
        }
        const DECLARED: u8 = 1;
        const REACHED: u8 = 2;
        let (mut marks, mut stubs, mut kept) = (vec![0; function.blocks.len()], Vec::new(), 0);
        let mut unmarked_count = 0;
        marks.iter_mut().take(1).for_each(|entry| *entry = REACHED);
        for position in 0..function.blocks.len() {
            let block = &mut function.blocks[position];
            if marks[position] >= REACHED {
                self.targets(block.terminator).for_each(|label| marks[self.block_of(label).index()] |= REACHED);
                if block.merge.is_some() {
                    self.merge_target(block)
                        .into_iter()
                        .chain(self.continue_target(block))
                        .for_each(|to| marks[to.index()] |= DECLARED);
                }
            } else if marks[position] == DECLARED {
                self.make_stub(block);
                stubs.push(block.label);
            }
            unmarked_count += usize::from(marks[position] == 0);
        }
        if marks.iter().filter(|&&mark| mark == 0).count() != unmarked_count {
            // A block is reached only from a later one, which valid structure rules out.
            return self.normalize(function);
        }
        let mut marks = marks.into_iter();
        function.blocks.retain(|block| {
            let is_kept = marks.next() != Some(0);
            self.insts[block.label.index()].location_or_index = if is_kept { kept } else { u32::MAX };
            kept += u32::from(is_kept);
            is_kept
        });
        self.update_stubs_and_phis(function, &stubs)
    }

    fn make_stub(&mut self, block: &mut Block) {
        *block = Block { label: block.label, terminator: block.terminator, ..Block::default() };
        self.rewrite(block.terminator, Op::Unreachable, Id::NONE, &[]);
    }

    /// Makes the stubs and phis of an ordered function fit its edges.
    fn update_stubs_and_phis(&mut self, function: &mut Function, stubs: &[Id]) -> Cfg {
        let mut cfg = Cfg::new(self, function);
        if !stubs.is_empty()
            && function.blocks.iter().any(|block| self.is_loop(block))
            && self.connect_stubs(function, &cfg, stubs)
        {
            cfg = Cfg::new(self, function);
        }
        self.align_phis(function, &cfg);
        cfg
    }

    /// The reverse postorder of [`Cfg::structural`], without building the graph. In a kernel, merges are only hints.
    fn structured_order(&self, function: &Function, structured: bool) -> Vec<BlockIx> {
        let mut order = Vec::with_capacity(function.blocks.len());
        let mut seen = vec![false; function.blocks.len()];
        let mut stack = Vec::with_capacity(32);
        stack.extend((!function.blocks.is_empty()).then_some((BlockIx::ENTRY, false)));
        while let Some((index, finished)) = stack.pop() {
            if finished {
                order.push(index);
            } else if !std::mem::replace(&mut seen[index.index()], true) {
                let block = &function[index];
                stack.push((index, true));
                let targets = self.targets(block.terminator).map(|label| self.block_of(label));
                let declared = self.continue_target(block).into_iter().chain(self.merge_target(block));
                let next = targets.chain(declared.filter(|_| structured));
                next.filter(|next| !seen[next.index()]).for_each(|next| stack.push((next, false)));
            }
        }
        order.reverse();
        order
    }

    /// Empties the blocks that cannot be reached, and returns their labels.
    fn stub_unreachable(&mut self, function: &mut Function, structured: bool) -> Vec<Id> {
        let mut reached = vec![false; function.blocks.len()];
        let mut stack = Vec::with_capacity(32);
        stack.extend((!function.blocks.is_empty()).then_some(BlockIx::ENTRY));
        while let Some(index) = stack.pop() {
            if !std::mem::replace(&mut reached[index.index()], true) {
                self.targets(function[index].terminator).for_each(|label| stack.push(self.block_of(label)));
            }
        }
        let mut stubs = Vec::new();
        for (block, &is_reached) in function.blocks.iter_mut().zip(&reached) {
            if !is_reached {
                self.make_stub(block);
                stubs.push(block.label);
            } else if !structured
                && self
                    .merge_target(block)
                    .into_iter()
                    .chain(self.continue_target(block))
                    .any(|to| !reached[to.index()])
            {
                block.merge = Id::NONE;
            }
        }
        stubs
    }

    /// Gives an edge to each stub that needs one: the last block of a loop that has lost its back edge, and any other
    /// in a continue construct, where every path must lead to the back edge. Returns whether any did.
    fn connect_stubs(&mut self, function: &mut Function, cfg: &Cfg, stubs: &[Id]) -> bool {
        let constructs = Constructs::new(self, function, function.block_indices());
        let mut connected = false;
        for &label in stubs {
            let stub = self.block_of(label);
            let Some(header) = constructs[stub].header else { continue };
            let (merge, continues) = (self.merge_target(&function[header]), self.continue_target(&function[header]));
            let lacks_back_edge = cfg.preds(header).last().is_none_or(|&last| last < header);
            let target = match continues {
                Some(_) if lacks_back_edge && merge == Some(BlockIx(stub.0 + 1)) => Some(header),
                _ if !constructs[stub].in_continue => None,
                Some(continues) if stub < continues => Some(continues),
                _ => merge,
            };
            let Some(target) = target else { continue };
            let target_label = function[target].label;
            self.set_branch(&mut function[stub], target_label);
            // Whatever came along this edge was defined in blocks that are gone.
            for &phi in &function[target].phis {
                if let Some(position) = self.phi_inputs(phi).iter().position(|input| input[1] == label) {
                    let undef = self.undef(self.ty(phi));
                    self.set_arg(phi, 2 * position, undef);
                }
            }
            connected = true;
        }
        connected
    }

    fn align_phis(&mut self, function: &Function, cfg: &Cfg) {
        let (mut values, mut inputs) = (Vec::new(), Vec::new());
        for (index, block) in function.block_indices().zip(&function.blocks) {
            let labels = || cfg.preds(index).iter().map(|&pred| function[pred].label);
            for &phi in &block.phis {
                if self.is_removed(phi) || self.phi_inputs(phi).iter().map(|input| input[1]).eq(labels()) {
                    continue;
                }
                values.resize(function.blocks.len(), Id::NONE);
                cfg.preds(index).iter().for_each(|pred| values[pred.index()] = Id::NONE);
                for &[value, label] in self.phi_inputs(phi) {
                    let from = self.block_of(label).index();
                    if function.blocks.get(from).is_some_and(|pred| pred.label == label) {
                        values[from] = value;
                    }
                }
                inputs.clear();
                for (&pred, label) in cfg.preds(index).iter().zip(labels()) {
                    inputs.extend([values[pred.index()].some().unwrap_or_else(|| self.undef(self.ty(phi))), label]);
                }
                self.rewrite_ids(phi, Op::Phi, &inputs);
            }
        }
    }
}
