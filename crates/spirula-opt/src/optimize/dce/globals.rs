//! Removes the functions, variables, types, constants, strings and debug information that nothing needs.
//!
//! Entry points and exports are needed, and so are outputs, which the next stage may read. A debug instruction does not
//! keep a variable, nor does an interface list under `DEAD_INTERFACE`. Linear in the module.

use spirula_grammar::{BuiltIn, Class, Decoration, Op, ShaderDebug, StorageClass};
use spirula_ir::{CallGraph, Id, Loc, Location, Module};

use crate::analysis::variables::has_implicit_effect;
use crate::utils::{debug_info, removal};
use crate::{Options, Steps};

pub fn eliminate_dead_globals(module: &mut Module, steps: Steps, options: &Options) {
    if steps.contains(Steps::DEAD_FUNCTIONS) && module.functions.len() > 1 {
        let graph = CallGraph::new(module, false);
        removal::remove_functions(module, |index| graph.nodes[index].is_reached);
    }
    if !steps.intersects(Steps::DEAD_VARIABLES | Steps::DEAD_CONSTANTS) {
        return;
    }
    let work = Vec::with_capacity(module.globals.len());
    let mut marker = Marker { module, live: vec![false; module.id_count()], work, mentions: Vec::new() };
    marker.mark_code();
    marker.mark_roots(steps, options);
    marker.propagate_marks();
    marker.mark_dependents();
    let Marker { live, mentions, .. } = marker;
    for mentions in mentions.chunk_by(|a, b| a.0 == b.0) {
        module.edit_function(mentions[0].0, |module, function| {
            for &(_, id) in mentions {
                if !live[get_debug_subject(module, id).index()] {
                    module.remove(id);
                }
            }
            module.resolve_aliases(function);
        });
    }

    let is_string = |module: &Module, id| steps.contains(Steps::DEAD_CONSTANTS) && module.op(id) == Op::String;
    let strings = module.sources.iter().filter(|&&id| is_string(module, id));
    let dead: Vec<Id> = module.globals.iter().chain(strings).copied().filter(|id| !live[id.index()]).collect();
    if !dead.is_empty() {
        dead.into_iter().for_each(|id| module.remove(id));
        removal::drop_removed_references(module);
    }
}

struct Marker<'a> {
    module: &'a Module,
    live: Vec<bool>,
    work: Vec<Id>,
    /// The debug instructions whose subject is a global variable, each with the index of its function.
    mentions: Vec<(usize, Id)>,
}

fn get_debug_subject(module: &Module, id: Id) -> Id {
    module.resolve(module.arg(id, debug_info::SUBJECT))
}

fn describes_global(module: &Module, id: Id) -> bool {
    matches!(module.debug_inst(id), Some(ShaderDebug::DebugDeclare | ShaderDebug::DebugValue))
        && module.op(get_debug_subject(module, id)) == Op::Variable
        && module.get_variable_storage_class(get_debug_subject(module, id)) != StorageClass::Function
}

impl Marker<'_> {
    fn mark_live(&mut self, id: Id) {
        let id = self.module.resolve(id);
        if !std::mem::replace(&mut self.live[id.index()], true) {
            self.work.push(id);
        }
    }

    /// Flags what an instruction in a function uses. Whatever of that is global is queued by [`Self::mark_roots`].
    #[inline(always)]
    fn flag_operands(&mut self, id: Id) {
        let (module, live) = (self.module, &mut self.live[..]);
        live[module.ty(id).index()] = true;
        module.ids(id).for_each(|operand| live[module.resolve(operand).index()] = true);
    }

    fn mark_code(&mut self) {
        let module = self.module;
        let (mut loc, mut markers) = (Loc::ANY, Location::default());
        for (index, function) in module.functions.iter().enumerate() {
            function.preceding.iter().chain([&function.id]).for_each(|&id| self.flag_operands(id));
            function.for_each_inst(|id| {
                if module.op(id) == Op::ExtInst && describes_global(module, id) {
                    let others = module.ids(id).map(|operand| module.resolve(operand));
                    let others =
                        others.filter(|&operand| operand != get_debug_subject(module, id)).chain([module.ty(id)]);
                    others.for_each(|operand| self.live[operand.index()] = true);
                    self.mentions.push((index, id));
                } else {
                    self.flag_operands(id);
                }
                if module.loc(id) != loc {
                    loc = module.loc(id);
                    let old = std::mem::replace(&mut markers, module.location(loc));
                    let changes =
                        [(old.line, markers.line), (old.debug_line, markers.debug_line), (old.scope, markers.scope)];
                    changes.into_iter().filter(|(old, new)| old != new).for_each(|(_, new)| self.flag_operands(new));
                }
            });
        }
    }

    fn mark_roots(&mut self, steps: Steps, options: &Options) {
        let module = self.module;
        self.work.extend(module.globals.iter().filter(|id| self.live[id.index()]));
        let declared =
            [&module.capabilities, &module.extensions, &module.execution_modes, &module.sources, &module.trailing];
        for &id in declared.into_iter().flatten() {
            module.ids(id).for_each(|operand| self.mark_live(operand));
            self.mark_live(module.ty(id));
        }
        let keeps_interface = options.preserve_interface || !steps.contains(Steps::DEAD_INTERFACE);
        for entry in module.entries() {
            let condition = module
                .unary_operand(entry.inst)
                .some()
                .filter(|_| module.op(entry.inst) == Op::ConditionalEntryPointINTEL);
            entry
                .interface
                .iter()
                .copied()
                .filter(|&id| keeps_interface || affects_pipeline(module, id))
                .chain(condition)
                .for_each(|id| self.mark_live(id));
        }
        let mut previous = Id::NONE;
        for &id in &module.globals {
            let is_root = match module.op(id) {
                Op::Variable | Op::UntypedVariableKHR => {
                    let is_binding = module.is_decorated(id, Decoration::Binding)
                        || module.is_decorated(id, Decoration::DescriptorSet);
                    !steps.contains(Steps::DEAD_VARIABLES)
                        || module.is_exported(id)
                        || is_binding && options.preserve_bindings
                        || !is_removable_variable(module, id)
                        || has_implicit_effect(module, id)
                }
                Op::TypeForwardPointer => false,
                _ if !steps.contains(Steps::DEAD_CONSTANTS) => true,
                Op::ExtInst | Op::ExtInstWithForwardRefsKHR => module.debug_inst(id).is_none_or(is_debug_root),
                _ if module.has_annotations(id) && (module.is_const(id) || module.is_spec_const(id)) => {
                    module.is_decorated(id, Decoration::BuiltIn)
                        || options.preserve_spec_constants && module.is_decorated(id, Decoration::SpecId)
                }
                op => {
                    op != Op::Undef
                        && !matches!(
                            op.info().map(|info| info.class()),
                            Some(Class::TypeDeclaration | Class::ConstantCreation)
                        )
                }
            };
            if is_root {
                self.mark_live(id);
            }
            // An instruction without a result continues the one before it.
            if !module.has_result(id) && !matches!(module.op(id), Op::TypeForwardPointer | Op::Line | Op::NoLine) {
                [previous, id].into_iter().for_each(|id| self.mark_live(id));
            }
            previous = id;
        }
    }

    fn propagate_marks(&mut self) {
        let module = self.module;
        while let Some(id) = self.work.pop() {
            self.mark_live(module.ty(id));
            let is_weak = module.debug_inst(id) == Some(ShaderDebug::DebugGlobalVariable);
            module
                .ids(id)
                .filter(|&operand| !is_weak || module.op(operand) != Op::Variable)
                .for_each(|operand| self.mark_live(operand));
            for found in module.decorations(id).filter(|found| found.kind != Decoration::CounterBuffer) {
                module.ids(found.inst).for_each(|operand| self.mark_live(operand));
            }
        }
    }

    /// Marks what is kept for the sake of something live: forward pointers, the locals of functions that are still
    /// described, and the operands of decorations within functions.
    fn mark_dependents(&mut self) {
        let module = self.module;
        let mut is_global = vec![false; module.id_count()];
        module.globals.iter().for_each(|id| is_global[id.index()] = true);
        for &id in module
            .annotations
            .iter()
            .filter(|&&id| module.op(id) != Op::Decorate && !is_global[module.annotation_target(id).index()])
        {
            module.ids(id).filter(|operand| is_global[operand.index()]).for_each(|operand| self.mark_live(operand));
        }
        let mut is_live_scope = is_global;
        is_live_scope.fill(false);
        for &id in &module.globals {
            let is_within = || module.ids(id).any(|operand| is_live_scope[operand.index()]);
            match module.debug_inst(id) {
                Some(ShaderDebug::DebugFunction) => is_live_scope[id.index()] = self.live[id.index()],
                Some(ShaderDebug::DebugLexicalBlock) => is_live_scope[id.index()] = is_within(),
                Some(ShaderDebug::DebugLocalVariable) if is_within() => self.mark_live(id),
                _ => {}
            }
        }
        self.propagate_marks();
        for &id in module.globals.iter().filter(|&&id| module.op(id) == Op::TypeForwardPointer) {
            self.live[id.index()] = self.live[module.unary_operand(id).index()];
        }
    }
}

/// Whether a global variable may be removed when no code uses it. Others, such as ray payloads, are found by their
/// location.
fn is_removable_variable(module: &Module, variable: Id) -> bool {
    matches!(
        module.get_variable_storage_class(variable),
        StorageClass::Input
            | StorageClass::Output
            | StorageClass::Private
            | StorageClass::Workgroup
            | StorageClass::CrossWorkgroup
            | StorageClass::Uniform
            | StorageClass::UniformConstant
            | StorageClass::StorageBuffer
            | StorageClass::PushConstant
            | StorageClass::AtomicCounter
    )
}

/// Whether a variable has an effect just by being in an interface: an output, or an input that asks for sample shading.
fn affects_pipeline(module: &Module, variable: Id) -> bool {
    let built_in = module.decoration_value(variable, Decoration::BuiltIn).map(BuiltIn);
    module.get_variable_storage_class(variable) == StorageClass::Output
        || matches!(built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
        || [variable, module.strip_arrays(module.pointee(module.ty(variable)))]
            .into_iter()
            .any(|id| module.decorations(id).any(|found| found.kind == Decoration::Sample))
}

/// Whether a debug instruction means something although nothing refers to it.
fn is_debug_root(kind: ShaderDebug) -> bool {
    let describes_on_demand = kind <= ShaderDebug::DebugTypeTemplateParameterPack
        && kind != ShaderDebug::DebugCompilationUnit
        || (ShaderDebug::DebugFunctionDeclaration..=ShaderDebug::DebugExpression).contains(&kind)
        || kind == ShaderDebug::DebugTypeMatrix;
    !describes_on_demand
}
