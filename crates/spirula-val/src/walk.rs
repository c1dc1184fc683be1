//! The order of validation: the declarations, one pass over types and functions, then the rules about the whole module.
//!
//! The pass checks each instruction's operands for scope, records its result in a slot, and dispatches it to its rule.
//! Names, decorations, modes and entry points refer ahead, so they are checked after the pass.

use crate::context::GLOBAL_SCOPE;
use crate::prelude::*;
use crate::rules::access_chains::Chain;
use spirula_grammar::Class as Section;
use spirula_ir::{Id, InstParts};

impl<'m> Validator<'m> {
    pub fn run(&mut self) {
        let module = self.module;
        self.declare_environment();
        self.collect_entry_points();
        self.collect_decorations(self.section(&module.annotations));
        let preamble = [
            &module.capabilities,
            &module.extensions,
            &module.imports,
            &module.memory_model,
            &module.entry_points,
            &module.execution_modes,
            &module.sources,
            &module.names,
            &module.processes,
            &module.annotations,
        ];
        for i in self.section(&module.sources).chain(self.section(&module.annotations)) {
            if let Some(slot) = self.slots.get_mut(i.id as usize) {
                (slot.scope, slot.class) =
                    (GLOBAL_SCOPE, if i.op == Op::String { Class::String } else { Class::Other });
            }
        }
        self.sources.budget = 4 * self.section(&module.sources).map(|i| i.args.len()).sum::<usize>();
        let (head, body) = module.source_order().split_at(preamble.iter().map(|section| section.len()).sum());
        self.pass(body);
        self.propagate_entry_points();

        let mut previous = Op::Nop;
        for i in self.section(head) {
            let outcome = self.enabled(&i).and_then(|()| self.preamble(&i, previous));
            self.report(i.id, outcome);
            previous = i.op;
        }
        for i in self.section(&module.globals).filter(|i| i.op == Op::TypeForwardPointer) {
            self.report(i.id, self.forward_pointer(&i));
        }
        self.check_module();
        self.check_unique_types();
        self.check_decorations();
        self.check_entry_points();
        self.check_interfaces();
        self.check_restrictions();
        if self.has(Capability::GraphARM) {
            self.check_graphs();
        }
        if self.variable_pointers && self.logical && !self.relaxed_pointers() {
            self.check_variable_pointers();
        }
        if self.vulkan {
            self.check_builtins();
            self.check_layouts();
        }
    }

    /// Every instruction of the module.
    pub fn instructions(&self) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        self.section(self.module.source_order())
    }

    #[inline(never)]
    fn pass(&mut self, body: &'m [Id]) {
        let module = self.module;
        for &id in body {
            let InstParts { op, ty, words, id_bits } = module.get_parts(id);
            let i = Inst { id: id.0, op, ty: ty.0, args: words };
            if let Err(violation) = self.instruction(&i, id_bits) {
                self.reject(&i, violation);
            }
        }
    }

    #[cold]
    fn reject(&mut self, i: &Inst, violation: Box<Violation>) {
        self.report(i.id, Err(violation));
        // A value still has the type that it claims, so only an invalid type suppresses errors in its users.
        let suppresses_users = self.slot(i.id).class == Class::Type || !self.ty(i.ty).exists();
        if let Some(slot) = self.slots.get_mut(i.id as usize).filter(|_| suppresses_users && i.op != Op::Label) {
            slot.marks |= mark::FAULTY;
        }
    }

    #[inline(always)]
    fn instruction(&mut self, i: &Inst<'m>, id_bits: Option<u32>) -> Check {
        let operands = self.operands_in_scope(i, id_bits);
        let result = if i.ty != 0 { self.define_value(i) } else { self.define_other(i) };
        self.enabled(i)?;
        let marks = operands? | result?;
        self.position(i)?;
        self.dispatch(i)?;
        if marks >= mark::LOGICAL_POINTER { self.marked(i, marks) } else { Ok(()) }
    }

    /// Records an instruction that has a result type, and returns the marks of that type.
    #[inline(always)]
    fn define_value(&mut self, i: &Inst<'m>) -> Check<u16> {
        let index = self.type_index(i.ty);
        let (marks, scope) = (self.types[index].marks, self.flow.scope);
        let Some(slot) = self.slots.get_mut(i.id as usize) else { return Ok(0) };
        (slot.ty, slot.scope) = (index as u32, scope);
        slot.marks |= marks;
        if !self.in_function || self.types[index].scalar == scalar::POINTER || i.op == Op::SampledImage {
            self.classify_value(i);
        }
        self.result_type(i, &self.types[index]).map(|()| marks)
    }

    fn classify_value(&mut self, i: &Inst<'m>) {
        let mut slot = *self.slot(i.id);
        match i.op {
            Op::Variable | Op::UntypedVariableKHR if !self.in_function => {
                // Its scope makes each block's first use of it take the slow path, which records the use.
                (slot.class, slot.payload, slot.scope) = (Class::Global, self.globals.len() as u32, GLOBAL_SCOPE + 1);
                self.globals.push((i.id, 0));
            }
            Op::Variable | Op::Load => {}
            Op::Function => {
                slot.marks = slot.marks & mark::DECORATED | mark::FUNCTION;
                self.begin_function(i);
            }
            Op::Constant if self.ty(i.ty).is(I32) => (slot.class, slot.payload) = (Class::Word, i.arg(0)),
            Op::CopyObject => slot.payload = self.root(i.arg(0)),
            Op::SampledImage => slot.marks |= mark::PAIRED,
            Op::Undef if self.addressing == AddressingModel::Logical && !self.relaxed_pointers() => {
                slot.marks |= mark::NO_TARGET
            }
            op if let Some(chain) = Chain::of(op) => slot.payload = self.root(i.arg(chain.base)),
            op if op.info().is_some_and(|info| info.class() == Section::ConstantCreation)
                || matches!(op, Op::ConstantSizeOfEXT | Op::ConstantFunctionPointerINTEL) =>
            {
                slot.class = Class::Constant;
                if op.name().is_some_and(|name| name.starts_with("OpSpec")) {
                    slot.marks |= mark::SPECIALIZED;
                }
            }
            _ => {}
        }
        self.slots[i.id as usize] = slot;
    }

    /// Records an instruction without a result type.
    #[inline(always)]
    fn define_other(&mut self, i: &Inst<'m>) -> Check<u16> {
        match i.op {
            Op::Label => self.begin_block(),
            Op::FunctionEnd => self.end_function(),
            _ if !self.in_function => self.define_declaration(i),
            _ => {}
        }
        Ok(0)
    }

    fn define_declaration(&mut self, i: &Inst<'m>) {
        let (id, ty) = match i.op {
            Op::TypeForwardPointer => match self.def(i.arg(0)) {
                pointer @ Inst { op: Op::TypePointer | Op::TypeUntypedPointerKHR, .. } => {
                    (pointer.id, Some(self.summarize_pointer(pointer.id, pointer.op, pointer.arg(0), pointer.arg(1))))
                }
                _ => return,
            },
            op if op.name().is_some_and(|name| name.starts_with("OpType")) => (i.id, Some(self.summarize(i))),
            _ => (i.id, None),
        };
        let Some(slot) = self.slots.get_mut(id as usize).filter(|slot| slot.class != Class::Type) else { return };
        slot.scope = GLOBAL_SCOPE;
        if let Some(ty) = ty {
            (slot.class, slot.payload) = (Class::Type, self.types.len() as u32);
            slot.marks |= mark::TYPE | if i.op == Op::TypeFunction { mark::FUNCTION } else { 0 };
            self.types.push(ty);
        }
    }
}
