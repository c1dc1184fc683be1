//! Functions and blocks, and the views of their phis, merges and terminators.

use std::ops::{Index, IndexMut, Range};

use spirula_grammar::{LoopControl, Op};

use crate::{BlockIx, Id, Module};

/// A basic block. Line and scope markers are not in it: they hang on its instructions.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The `OpLabel`.
    pub label: Id,
    /// The `OpPhi`s.
    pub phis: Vec<Id>,
    /// Everything between the phis and the merge instruction.
    pub body: Vec<Id>,
    /// The `OpSelectionMerge`, `OpLoopMerge` or `OpLoopControlINTEL`, or [`Id::NONE`].
    pub merge: Id,
    /// The branch, return or abort.
    pub terminator: Id,
}

impl Block {
    /// The phis, the body, the merge instruction and the terminator.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.phis.iter().chain(&self.body).copied().chain(self.merge.some()).chain([self.terminator])
    }
}

/// A function; one without blocks is a declaration.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The `OpFunction`, whose type is the return type.
    pub id: Id,
    /// The `OpFunctionParameter`s.
    pub params: Vec<Id>,
    /// The `OpVariable`s that open the entry block.
    pub variables: Vec<Id>,
    /// The blocks, in the order in which they are written. Add one with [`Module::add_block`].
    pub blocks: Vec<Block>,
    /// Lines and non-semantic instructions between the previous function and this one.
    pub preceding: Vec<Id>,
    pub(crate) verbatim: Option<Box<Verbatim>>,
}

/// How a function with markers, or with instructions out of their usual order, lay in the file.
#[derive(Clone, Debug)]
pub(crate) struct Verbatim {
    /// Its part of [`Module::source_order`].
    pub source_order: Range<usize>,
    /// What [`Function::layout`] gave when it was read. While that holds, that part is written.
    pub layout: Vec<Id>,
}

impl Function {
    /// The parameters, the variables, and the instructions of every block. Labels are left out.
    pub fn insts(&self) -> impl Iterator<Item = Id> + '_ {
        self.params.iter().chain(&self.variables).copied().chain(self.blocks.iter().flat_map(Block::insts))
    }

    /// The index of every block.
    pub fn block_indices(&self) -> impl DoubleEndedIterator<Item = BlockIx> + use<> {
        (0..self.blocks.len() as u32).map(BlockIx)
    }

    /// A quicker way to visit [`insts`](Self::insts).
    #[inline(always)]
    pub fn for_each_inst(&self, visit: impl FnMut(Id)) {
        self.walk(false, visit);
    }

    /// Visits every instruction in order, and each label before its block if asked.
    #[inline(always)]
    pub(crate) fn walk(&self, with_labels: bool, mut visit: impl FnMut(Id)) {
        let mut blocks = self.blocks.iter();
        let mut ends;
        let mut runs = [&self.params[..], &self.variables, &[], &[]];
        // One loop serves all lists, so that `visit` is inlined once.
        loop {
            for run in runs {
                run.iter().for_each(|&id| visit(id));
            }
            let Some(block) = blocks.next() else { return };
            ends = [block.label, block.merge, block.terminator];
            let (label, exit) = (&ends[..usize::from(with_labels)], &ends[1 + usize::from(block.merge.is_none())..]);
            runs = [label, &block.phis, &block.body, exit];
        }
    }

    /// Every instruction and label, in order.
    pub(crate) fn layout(&self) -> Vec<Id> {
        let size: usize = self.blocks.iter().map(|block| block.phis.len() + block.body.len() + 3).sum();
        let mut layout = Vec::with_capacity(self.params.len() + self.variables.len() + size);
        self.walk(true, |id| layout.push(id));
        layout
    }

    /// Makes the writer derive line and scope markers from the instructions' locations, even if no instruction was
    /// added, moved or removed. Needed after a change to locations alone.
    pub(crate) fn invalidate_markers(&mut self) {
        self.verbatim = None;
    }
}

impl Index<BlockIx> for Function {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockIx) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockIx> for Function {
    #[inline]
    fn index_mut(&mut self, block: BlockIx) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

/// Whether the opcode ends a block.
#[inline]
pub(crate) fn is_terminator(op: Op) -> bool {
    matches!(op, Op::Branch | Op::BranchConditional | Op::Switch | Op::Return | Op::ReturnValue | Op::Unreachable)
        || is_abort(op)
}

/// Whether the opcode ends the invocation: `OpKill` and its kin.
#[inline]
pub fn is_abort(op: Op) -> bool {
    matches!(
        op,
        Op::Kill
            | Op::TerminateInvocation
            | Op::IgnoreIntersectionKHR
            | Op::TerminateRayKHR
            | Op::EmitMeshTasksEXT
            | Op::AbortKHR
    )
}

/// Labels with `gap` other words between each two.
struct Targets<'m> {
    args: &'m [Id],
    gap: usize,
}

impl Iterator for Targets<'_> {
    type Item = Id;

    #[inline(always)]
    fn next(&mut self) -> Option<Id> {
        let (&label, rest) = self.args.split_first()?;
        self.args = rest.get(self.gap..).unwrap_or_default();
        Some(label)
    }
}

impl DoubleEndedIterator for Targets<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Id> {
        let (&label, rest) = self.args.split_last()?;
        self.args = &rest[..rest.len().saturating_sub(self.gap)];
        Some(label)
    }
}

impl Module {
    /// The labels that a terminator names, in order, with repeats. A switch gives its default first.
    #[inline(always)]
    pub fn targets(&self, terminator: Id) -> impl DoubleEndedIterator<Item = Id> + '_ {
        let (args, gap) = match (self.op(terminator), self.args(terminator)) {
            (Op::Branch, args) => (args, 0),
            (Op::BranchConditional, [_, labels @ ..]) => (&labels[..labels.len().min(2)], 0),
            (Op::Switch, [_, cases @ ..]) => (cases, self.get_case_word_count(terminator) - 1),
            _ => (&[][..], 0),
        };
        Targets { args, gap }
    }

    /// The words that one case of a switch takes.
    fn get_case_word_count(&self, switch: Id) -> usize {
        (3..self.words(switch).len()).find(|&position| self.is_id(switch, position)).map_or(2, |label| label - 1)
    }

    /// The cases of an `OpSwitch`: each literal's low 64 bits as written, and its label.
    pub fn cases(&self, switch: Id) -> impl Iterator<Item = (u64, Id)> + '_ {
        self.words_from(switch, 2).chunks_exact(self.get_case_word_count(switch)).map(|case| {
            let high = if case.len() > 2 { u64::from(case[1]) << 32 } else { 0 };
            (high | u64::from(case[0]), Id(case[case.len() - 1]))
        })
    }

    /// The inputs of an `OpPhi`, each a value and the label of the block that it comes from.
    #[inline]
    pub fn phi_inputs(&self, phi: Id) -> &[[Id; 2]] {
        self.args(phi).as_chunks().0
    }

    /// The value that a phi takes from the block with this label, or [`Id::NONE`].
    pub fn phi_input(&self, phi: Id, from: Id) -> Id {
        self.phi_inputs(phi).iter().find(|input| input[1] == from).map_or(Id::NONE, |input| input[0])
    }

    /// The merge block of a selection or loop header.
    #[inline]
    pub fn merge_target(&self, block: &Block) -> Option<BlockIx> {
        (block.merge.is_some() && matches!(self.op(block.merge), Op::SelectionMerge | Op::LoopMerge))
            .then(|| self.block_of(self.arg(block.merge, 0)))
    }

    /// The continue target of a loop header.
    #[inline]
    pub fn continue_target(&self, block: &Block) -> Option<BlockIx> {
        self.is_loop(block).then(|| self.block_of(self.arg(block.merge, 1)))
    }

    /// Whether the block is the header of a structured loop.
    #[inline]
    pub fn is_loop(&self, block: &Block) -> bool {
        block.merge.is_some() && self.op(block.merge) == Op::LoopMerge
    }

    /// The hints of a loop header; none for any other block.
    pub fn loop_control(&self, block: &Block) -> LoopControl {
        LoopControl(if self.is_loop(block) { self.word(block.merge, 2) } else { 0 })
    }

    /// The function that an `OpFunctionCall` calls, and its arguments.
    #[inline]
    pub fn call(&self, id: Id) -> Option<(Id, &[Id])> {
        (self.op(id) == Op::FunctionCall).then(|| (self.arg(id, 0), self.args_from(id, 1)))
    }

    /// Appends a function, given its `OpFunction` in [`Function::id`].
    pub fn add_function(&mut self, function: Function) {
        self.insts[function.id.index()].location_or_index = self.functions.len() as u32;
        self.functions.push(function);
    }

    /// Removes the functions that `keep` refuses.
    pub fn retain_functions(&mut self, mut keep: impl FnMut(&Module, &Function) -> bool) {
        let mut between = Vec::new();
        for mut function in std::mem::take(&mut self.functions) {
            if keep(self, &function) {
                function.preceding.splice(0..0, between.drain(..));
                self.add_function(function);
            } else {
                between.extend(function.preceding.iter().filter(|&&id| self.has_result(id)));
            }
        }
        self.trailing.splice(0..0, between);
    }

    /// Drops removed instructions from a function's lists, and resolves the operands of the rest.
    pub fn resolve_aliases(&mut self, function: &mut Function) {
        self.resolve_list_aliases(&mut function.params);
        self.resolve_list_aliases(&mut function.variables);
        for block in &mut function.blocks {
            self.resolve_list_aliases(&mut block.phis);
            self.resolve_list_aliases(&mut block.body);
            self.resolve_operands(block.merge);
            self.resolve_operands(block.terminator);
        }
    }

    /// [`resolve_aliases`](Self::resolve_aliases) for the whole module, result types and global sections included.
    /// It takes constant time if nothing has changed since the last call.
    pub fn resolve_all_aliases(&mut self) {
        self.interned = None;
        if self.resolved_pool_length == Some(self.pool.len()) {
            debug_assert!(self.insts().all(|id| !self.is_removed(id) && !self.is_removed(self.ty(id))));
            return;
        }
        let annotation_sections = [&self.names, &self.annotations];
        let orphans = annotation_sections
            .into_iter()
            .flatten()
            .copied()
            .filter(|&annotation| self.is_removed(self.annotation_target(annotation)));
        for annotation in orphans.collect::<Vec<Id>>() {
            self.remove(annotation);
        }
        for index in 0..self.insts.len() {
            let id = Id(index as u32);
            if !self.is_removed(id) {
                self.insts[index].ty = self.resolve(self.ty(id));
                self.resolve_operands(id);
            }
        }
        let insts = std::mem::take(&mut self.insts);
        let purge = |list: &mut Vec<Id>| list.retain(|id| !insts[id.index()].is_removed());
        self.sections_mut().into_iter().for_each(purge);
        for function in &mut self.functions {
            [&mut function.preceding, &mut function.params, &mut function.variables].into_iter().for_each(purge);
            function.blocks.iter_mut().flat_map(|block| [&mut block.phis, &mut block.body]).for_each(purge);
        }
        (self.insts, self.resolved_pool_length) = (insts, Some(self.pool.len()));
    }

    /// Drops removed instructions from a list, and resolves the operands of the rest.
    #[inline]
    pub fn resolve_list_aliases(&mut self, list: &mut Vec<Id>) {
        list.retain(|&id| {
            self.resolve_operands(id);
            !self.is_removed(id)
        });
    }

    /// The sections before the functions, in file order.
    pub fn sections(&self) -> [&Vec<Id>; 11] {
        [
            &self.capabilities,
            &self.extensions,
            &self.imports,
            &self.memory_model,
            &self.entry_points,
            &self.execution_modes,
            &self.sources,
            &self.names,
            &self.processes,
            &self.annotations,
            &self.globals,
        ]
    }

    /// [`sections`](Self::sections), then [`trailing`](Self::trailing).
    pub(crate) fn sections_mut(&mut self) -> [&mut Vec<Id>; 12] {
        [
            &mut self.capabilities,
            &mut self.extensions,
            &mut self.imports,
            &mut self.memory_model,
            &mut self.entry_points,
            &mut self.execution_modes,
            &mut self.sources,
            &mut self.names,
            &mut self.processes,
            &mut self.annotations,
            &mut self.globals,
            &mut self.trailing,
        ]
    }

    /// Runs `edit` on each function that has a body, with the function taken out of the module meanwhile.
    pub fn edit_functions(&mut self, mut edit: impl FnMut(&mut Module, &mut Function)) {
        for index in 0..self.functions.len() {
            if !self.functions[index].blocks.is_empty() {
                self.edit_function(index, &mut edit);
            }
        }
    }

    /// Runs `edit` on one function, with the function taken out of the module meanwhile.
    pub fn edit_function<T>(&mut self, index: usize, edit: impl FnOnce(&mut Module, &mut Function) -> T) -> T {
        let mut function = std::mem::take(&mut self.functions[index]);
        let result = edit(self, &mut function);
        self.functions[index] = function;
        result
    }
}
