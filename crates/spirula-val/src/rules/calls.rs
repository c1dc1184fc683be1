//! Functions, their parameters and calls, and the call graph along which facts about entry points flow.

use crate::context::state::Callee;
use crate::prelude::*;
use spirula_grammar::LinkageType;
use spirula_ir::Id;
use {Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Calls;

/// The state of a node in a depth-first search.
#[derive(Clone, Copy)]
pub(crate) enum Visit {
    NotStarted,
    OnStack,
    Finished,
}

impl<'m> Validator<'m> {
    pub fn begin_callee(&mut self, id: u32) {
        self.functions.push(Callee { id, ..Callee::default() });
    }

    /// The position of a function, whether or not the walk has come to it.
    pub fn function_index(&self, id: u32) -> Option<usize> {
        self.module.function(Id(id)).map(|_| self.module.function_index(Id(id)))
    }

    pub fn parameters(&self, function: u32) -> impl Iterator<Item = u32> + use<'m> {
        self.module
            .function(Id(function))
            .into_iter()
            .flat_map(|function| &function.params)
            .map(|parameter| parameter.0)
    }

    pub fn note_call(&mut self, callee: u32) {
        if let (Some(callee), Some(caller)) = (self.function_index(callee), self.functions.last_mut()) {
            caller.calls.push(callee as u32);
        }
    }

    /// Records that the current block uses a global variable.
    pub fn note_use(&mut self, variable: u32) {
        let (slot, flow) = (&mut self.slots[variable as usize], &self.flow);
        if let Some(function) = self.functions.last_mut().filter(|_| self.in_function) {
            if slot.scope < flow.base {
                function.uses.push(slot.payload);
            }
            slot.scope = flow.base + flow.block.0;
        }
    }

    pub fn function(&self, i: &Inst) -> Check {
        let signature = self.def(i.arg(1));
        ensure!(signature.op == Op::TypeFunction, "{} must be a function type", IdOperand(signature.id));
        self.expect_same_type(i, RESULT, signature.arg(0))?;
        let Some(function) = self.flow.function else { return Ok(()) };
        let declared = signature.from(1);
        ensure!(function.params.len() <= declared.len(), "the function's type has {} parameters", declared.len());
        for (parameter, &ty) in self.section(&function.params).zip(declared) {
            ensure!(parameter.ty == ty, "the parameter {} must have type {}", IdOperand(parameter.id), IdOperand(ty));
        }
        let limit = self.options.limits.local_variables;
        ensure!(
            function.variables.len() <= limit as usize,
            "a function may have at most {limit} variables; raise that with --max-local-variables"
        );
        let imported = self.linkage(i.id) == Some(LinkageType::Import);
        ensure!(
            imported == function.blocks.is_empty(),
            category = Binary,
            "a function has either a body or Import linkage"
        );
        let previous = self.functions.len().checked_sub(2).and_then(|index| self.module.functions.get(index));
        ensure!(!imported || previous.is_none_or(|f| f.blocks.is_empty()), "declarations must come before definitions");
        Ok(())
    }

    pub fn linkage(&self, id: u32) -> Option<LinkageType> {
        self.member_decoration(id, WHOLE, D::LinkageAttributes)?.parameters.last().copied().map(LinkageType)
    }

    pub fn call(&self, i: &Inst) -> Check {
        let callee = self.def(i.arg(0));
        ensure!(callee.op == Op::Function, "{} must be a function", IdOperand(callee.id));
        self.expect_same_type(i, RESULT, callee.ty)?;
        let declared = self.def(callee.arg(1)).from(1);
        ensure!(declared.len() + 1 == i.args.len(), "{} takes {} arguments", IdOperand(callee.id), declared.len());
        for (n, &parameter) in (1..).zip(declared) {
            ensure!(self.def(i.arg(n)).op != Op::Function, "the function {} is not a value", IdOperand(i.arg(n)));
            let (argument, parameter) = (self.at(i, n), self.ty(parameter));
            let alike = || {
                argument.is_pointer()
                    && parameter.is_pointer()
                    && self.logically_match(argument.inner, parameter.inner, false)
            };
            if !(self.unlegalized() && alike()) {
                self.expect_same_type(i, n, parameter.id)?;
            }
            if parameter.is_pointer() && parameter.marks & mark::LOGICAL_POINTER != 0 && !self.relaxed_pointers() {
                self.pointer_argument(i.arg(n), parameter.storage)?;
            }
        }
        Ok(())
    }

    fn pointer_argument(&self, argument: u32, storage: S) -> Check {
        match storage {
            S::UniformConstant => return Ok(()),
            S::Function | S::Private | S::Workgroup | S::AtomicCounter | S::TileImageEXT | S::ShaderRecordBufferKHR => {
            }
            S::StorageBuffer => self.require_capability(
                Capability::VariablePointersStorageBuffer,
                "passing a StorageBuffer pointer",
                ErrorCategory::Id,
            )?,
            _ => fail!("a pointer into {storage} storage cannot be an argument"),
        }
        let declared =
            matches!(self.module.op(Id(argument)), Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter);
        ensure!(
            declared || self.may_vary(storage),
            "the pointer {} must be a variable or a parameter",
            IdOperand(argument)
        );
        Ok(())
    }

    /// Gives each function and global variable the bits of the entry points that reach it.
    pub fn propagate_entry_points(&mut self) {
        let mut pending: Vec<_> =
            self.entries.iter().filter_map(|entry| Some((entry.index?, self.traits(entry)))).collect();
        while let Some((index, bits)) = pending.pop() {
            let Some(function) = self.functions.get_mut(index).filter(|function| bits & !function.reached_by != 0)
            else {
                continue;
            };
            function.reached_by |= bits;
            pending.extend(function.calls.iter().map(|&callee| (callee as usize, bits)));
        }
        for index in 0..self.functions.len() {
            let Callee { calls, uses, reached_by, .. } = &mut self.functions[index];
            uses.iter().for_each(|&global| self.globals[global as usize].1 |= *reached_by);
            let calls = std::mem::take(calls);
            calls.iter().for_each(|&callee| self.functions[callee as usize].is_called = true);
            self.functions[index].calls = calls;
        }
    }

    /// A function on a call cycle that `root` reaches. Functions that an earlier call finished in `visits` are skipped.
    pub fn find_cycle(&self, root: usize, visits: &mut [Visit]) -> Option<usize> {
        let (mut cycle, root) = (None, [root as u32]);
        let mut stack = vec![(usize::MAX, root.iter())];
        while let Some((function, rest)) = stack.last_mut() {
            match rest.next().map(|&callee| (callee as usize, visits[callee as usize])) {
                Some((callee, Visit::OnStack)) => cycle = Some(callee),
                Some((_, Visit::Finished)) => {}
                Some((callee, Visit::NotStarted)) => {
                    visits[callee] = Visit::OnStack;
                    stack.push((callee, self.functions[callee].calls.iter()));
                }
                None => {
                    if let Some(visit) = visits.get_mut(*function) {
                        *visit = Visit::Finished;
                    }
                    stack.pop();
                }
            }
        }
        cycle
    }
}
