//! Control flow: walks each function's blocks in structured order, and inlines calls with a stack of its own.
//!
//! A block that no lowered branch leads to is left out. A phi is a cell, set before each branch to its block.

use std::rc::Rc;

use spirula_grammar::Op;
use spirula_ir::views::{Branch, Call, CondBranch, Return, Switch};
use spirula_ir::{BlockIx, Cfg, EntryPoint, Function, Id, IdMap};

use super::Lowering;
use crate::code::{Block, Opcode, Source, Terminator, Word, Words};
use crate::error::{Error, Result, make_unstructured_error};

#[derive(Clone, Copy, Default)]
pub(super) struct Label {
    block: Option<u32>,
    predecessor_count: u32,
}

/// A call in progress.
struct Frame<'a> {
    function: &'a Function,
    /// The blocks in structured order, and how many of them have been started.
    order: Rc<[BlockIx]>,
    started: usize,
    /// What is left of the current block's body, if a block is open.
    rest: Option<&'a [Id]>,
    /// The label of the first block. The one before it is where returns go.
    labels: u32,
    call: Id,
    result_cells: u32,
}

impl<'a> Lowering<'a> {
    /// Lowers the whole program. Block 0 is kept for setting up global variables.
    pub(super) fn lower_entry_point(&mut self, entry: &EntryPoint<'_>) -> Result<()> {
        self.begin_stage(entry)?;
        let body = self.new_labels(1);
        self.terminate_block(Terminator::Jump(body));
        self.start_block(body, true);

        let mut orders: IdMap<Option<Rc<[BlockIx]>>> = IdMap::default();
        let mut active: IdMap<bool> = IdMap::default();
        let (mut frames, mut callee) = (Vec::<Frame<'a>>::new(), Some((entry.function, Id::NONE)));
        loop {
            if let Some((id, call)) = callee.take() {
                let function = self.module.function(id).filter(|function| !function.blocks.is_empty());
                let function = function.ok_or_else(|| Error::Unsupported("a call to an imported function".into()))?;
                if std::mem::replace(&mut active[id], true) {
                    return Err(Error::Unsupported("recursion".into()));
                }
                let order =
                    orders[id].get_or_insert_with(|| Cfg::structural(self.module, function).reverse_postorder().into());
                if call.is_some() {
                    self.properties.calls.push(Source { inst: call, frame: self.frame });
                    self.frame = self.properties.calls.len() as u32;
                }
                frames.push(self.enter_function(function, order.clone(), call)?);
                self.exit_label = frames[0].labels - 1;
            }
            let Some(frame) = frames.last_mut() else { break };
            if let Some(call) = self.resume_function(frame)? {
                callee = Some((Call::new(self.module, call).callee(), call));
                continue;
            }
            active[frame.function.id] = false;
            let Frame { labels, call, result_cells, .. } = *frame;
            frames.pop();
            self.frame = self.frame.checked_sub(1).map_or(0, |index| self.properties.calls[index as usize].frame);
            let returns = self.start_block(labels - 1, false);
            match frames.last_mut() {
                Some(_) if returns => self.read_cells(call, result_cells)?,
                Some(caller) => caller.rest = None,
                None if returns => self.end_stage()?,
                None => {}
            }
        }
        for block in &mut self.code.code().blocks {
            for target in block.terminator.targets_mut() {
                *target = self.labels[*target as usize].block.ok_or_else(make_unstructured_error)?;
            }
        }
        Ok(())
    }

    fn enter_function(&mut self, function: &'a Function, order: Rc<[BlockIx]>, call: Id) -> Result<Frame<'a>> {
        let module = self.module;
        let arguments = Call::try_new(module, call).map_or(&[][..], Call::arguments);
        if arguments.len() != function.params.len() {
            return Err(self.make_invalid_error());
        }
        for (&param, &argument) in function.params.iter().zip(arguments) {
            self.values[param] = self.get_value(argument)?;
        }
        self.consume_budget(4 * function.blocks.len() as u64)?;
        for &phi in function.blocks.iter().flat_map(|block| &block.phis) {
            self.phi_cells[phi] = self.new_cells(self.get_word_count(module.ty(phi)))?;
        }
        for &variable in &function.variables {
            self.begin_instruction(variable)?;
            if !self.lower_constant_table(variable)? {
                self.lower_local_variable(variable)?;
            }
        }
        let labels = self.new_labels(1 + function.blocks.len()) + 1;
        self.terminate_block(Terminator::Jump(labels));
        let result_cells = self.new_cells(self.get_word_count(module.ty(function.id)))?;
        Ok(Frame { function, order, started: 0, rest: None, labels, call, result_cells })
    }

    /// Lowers a function up to its next call, or to its end.
    fn resume_function(&mut self, frame: &mut Frame<'a>) -> Result<Option<Id>> {
        loop {
            match frame.rest {
                Some([id, rest @ ..]) => {
                    frame.rest = Some(rest);
                    self.begin_instruction(*id)?;
                    // These end the invocation, although they are not terminators.
                    if let op @ (Op::IgnoreIntersectionNV | Op::TerminateRayNV) = self.module.op(*id) {
                        self.store_ray_status(op == Op::IgnoreIntersectionNV)?;
                        self.terminate_block(Terminator::Jump(self.exit_label));
                        frame.rest = None;
                        continue;
                    }
                    if self.module.op(*id) == Op::FunctionCall {
                        return Ok(Some(*id));
                    }
                    self.lower_instruction(*id)?;
                    self.emit_probes(*id)?;
                }
                Some([]) => {
                    frame.rest = None;
                    self.lower_terminator(frame)?;
                }
                None => {
                    let Some(&index) = frame.order.get(frame.started) else { return Ok(None) };
                    frame.started += 1;
                    let block = &frame.function[index];
                    if !self.start_block(frame.labels + index.0, self.module.is_loop(block)) {
                        continue;
                    }
                    self.begin_instruction(block.label)?;
                    if self.options.check {
                        self.code.emit(Opcode::Cover, &[], 0);
                    }
                    for &phi in &block.phis {
                        self.begin_instruction(phi)?;
                        self.read_cells(phi, self.phi_cells[phi])?;
                    }
                    frame.rest = Some(&block.body);
                }
            }
        }
    }

    fn lower_terminator(&mut self, frame: &Frame<'a>) -> Result<()> {
        let module = self.module;
        let block = &frame.function[frame.order[frame.started - 1]];
        let id = block.terminator;
        self.begin_instruction(id)?;
        let label = |target: Id| frame.labels + module.block_of(target).0;
        let mut terminator = match module.op(id) {
            Op::Branch => Terminator::Jump(label(Branch::new(module, id).target())),
            Op::BranchConditional => {
                let branch = CondBranch::new(module, id);
                let condition = self.get_number(branch.condition())?.words[0];
                let targets = [branch.true_label(), branch.false_label()].map(label);
                match self.code.get_constant(condition) {
                    Some(known) => Terminator::Jump(targets[usize::from(known == 0)]),
                    None => Terminator::Branch(condition, targets),
                }
            }
            Op::Switch => {
                self.emit_probes(id)?;
                self.lower_switch(id, label)?
            }
            Op::Return => Terminator::Jump(frame.labels - 1),
            Op::ReturnValue => {
                let words = self.get_words(Return::new(module, id).value())?;
                self.write_cells(frame.result_cells, &words, module.ty(frame.function.id))?;
                Terminator::Jump(frame.labels - 1)
            }
            Op::Kill | Op::TerminateInvocation => {
                self.properties.discards = true;
                Terminator::Kill
            }
            op @ (Op::IgnoreIntersectionKHR | Op::TerminateRayKHR) => {
                self.store_ray_status(op == Op::IgnoreIntersectionKHR)?;
                Terminator::Jump(self.exit_label)
            }
            Op::EmitMeshTasksEXT => {
                self.store_counts(id)?;
                Terminator::Jump(self.exit_label)
            }
            Op::Unreachable => Terminator::Unreachable,
            op => return Err(Error::Unsupported(op.to_string())),
        };
        let mut successors: Words =
            terminator.targets_mut().into_iter().filter_map(|label| label.checked_sub(frame.labels)).collect();
        successors.sort_unstable();
        successors.dedup();
        for &phi in successors.iter().flat_map(|&successor| &frame.function[BlockIx(successor)].phis) {
            self.consume_budget(module.words(phi).len() as u64 / 16)?;
            let words = self.get_words(module.phi_input(phi, block.label))?;
            self.write_cells(self.phi_cells[phi], &words, module.ty(phi))?;
        }
        self.terminate_block(terminator);
        Ok(())
    }

    fn lower_switch(&mut self, id: Id, label: impl Fn(Id) -> u32) -> Result<Terminator> {
        let module = self.module;
        let switch = Switch::new(module, id);
        let (mut selector, default) = (self.get_number(switch.selector())?, label(switch.default_label()));
        self.consume_budget(4 * module.words(id).len() as u64)?;
        let mut cases: Vec<(u32, u32)> = Vec::new();
        if selector.kind.bits() == 64 {
            // The position of the matching case, from 1, stands in for the selector.
            let wide = std::mem::replace(&mut selector, self.int(0));
            for ((literal, target), position) in module.cases(id).zip(1..) {
                selector = wide.equals(wide.int(literal as i64)).select(self.int(position), selector);
                cases.push((position, label(target)));
            }
        } else {
            cases.extend(
                module.cases(id).map(|(literal, target)| ((literal & selector.kind.mask()) as u32, label(target))),
            );
            cases.sort_unstable();
        }
        Ok(match self.code.get_constant(selector.words[0]) {
            Some(known) => Terminator::Jump(cases.iter().find(|case| case.0 == known).map_or(default, |case| case.1)),
            None => Terminator::Switch(selector.words[0], default, cases),
        })
    }

    fn new_labels(&mut self, count: usize) -> u32 {
        let first = self.labels.len();
        self.labels.resize(first + count, Label::default());
        first as u32
    }

    /// Ends the last block.
    fn terminate_block(&mut self, mut terminator: Terminator) {
        terminator.targets_mut().into_iter().for_each(|label| self.labels[*label as usize].predecessor_count += 1);
        if let Some(block) = self.code.code().blocks.last_mut() {
            (block.terminator, block.source) = (terminator, Source { inst: self.current_inst, frame: self.frame });
        }
    }

    /// Starts the block of a label, or goes on with the last one if only that leads there. False if nothing does.
    fn start_block(&mut self, label: u32, own_block: bool) -> bool {
        let (mut code, Label { block, predecessor_count }) = (self.code.code(), &mut self.labels[label as usize]);
        let last = code.blocks.len() - 1;
        if *predecessor_count == 1
            && !own_block
            && matches!(code.blocks[last].terminator, Terminator::Jump(target) if target == label)
        {
            code.blocks[last].terminator = Terminator::End;
        } else if *predecessor_count > 0 {
            code.blocks.push(Block::default());
            (code.current, *block) = (last + 1, Some(last as u32 + 1));
        }
        *predecessor_count > 0
    }

    pub(super) fn new_cells(&mut self, count: usize) -> Result<u32> {
        self.consume_budget(count as u64)?;
        let cells = &mut self.code.code().cells;
        cells.resize(cells.len() + count, None);
        Ok((cells.len() - count) as u32)
    }

    fn read_cells(&mut self, id: Id, first: u32) -> Result<()> {
        let cells =
            first..first + self.types().get(self.module.ty(id)).words.min(self.code.code().cells.len() as u32 - first);
        let words: Words = cells.map(|cell| self.code.emit(Opcode::Get(cell), &[], 1)).collect();
        self.define(id, &words)
    }

    fn write_cells(&mut self, first: u32, words: &[Word], ty: Id) -> Result<()> {
        if words.len() != self.get_word_count(ty) {
            return Err(self.make_invalid_error());
        }
        for (cell, &word) in (first..).zip(words) {
            self.code.emit(Opcode::Set(cell), &[word], 0);
        }
        Ok(())
    }
}
