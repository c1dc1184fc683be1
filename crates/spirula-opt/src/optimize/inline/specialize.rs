//! Gives a call its own version of a function where constant arguments remove much of that function's code.
//!
//! Drivers inline every call before they fold constants, so their compile time follows the *expanded size* of a
//! function: its size with all calls inlined. A version is made for each combination of the constants that branches
//! depend on, and is kept if the expanded size falls enough to justify it. Each version takes fuel.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, ShaderDebug};
use spirula_ir::views::{Call, ConditionalTerminator, Extract, Insert};
use spirula_ir::{BlockIx, Builder, CallGraph, Effect, Function, Id, InlineTemplate, Module};

use super::cost::{InlineDecision, count_instructions, decide_inlining};
use crate::optimize::function_pipeline::optimize_function;
use crate::optimize::runner::Optimizer;
use crate::utils::debug_info;
use crate::utils::types::update_function_type;

/// How many levels of calls one constant is propagated through.
const MAX_DEPTH: u32 = 8;
/// The most versions that are tried for one function.
const MAX_VERSIONS: u32 = 16;
/// The fewest instructions that a version must remove from the expanded size.
const MIN_SAVINGS: usize = 32;
/// How many insertions a struct member is traced through.
const MAX_INSERTIONS: usize = 16;
/// The mask of a whole value. In any other mask, each bit stands for a member of a struct.
const WHOLE: u32 = u32::MAX;

/// A constant that a call passes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ConstantArgument {
    position: usize,
    /// The struct member that is constant; `None` for the whole argument.
    member: Option<u32>,
    value: Id,
}

#[derive(Default)]
struct Summary {
    /// For each parameter, the mask of what branches depend on. It is empty if the function may have no versions.
    branch_masks: Vec<u32>,
    expanded_size: usize,
    version_count: u32,
}

#[derive(Default)]
struct Specializer {
    summaries: FxHashMap<Id, Summary>,
    /// The version of a function for some constants, or `None` if it was not profitable.
    versions: FxHashMap<(Id, Vec<ConstantArgument>), Option<Id>>,
}

/// Specializes the calls in the optimized functions. Returns whether any function was added, which may be uncalled.
pub fn specialize_calls(module: &mut Module, optimizer: &mut Optimizer) -> bool {
    let graph = CallGraph::new(module, false);
    let mut specializer = Specializer::default();
    for &index in &graph.bottom_up {
        let decision = decide_inlining(module, &module.functions[index], &graph.nodes[index], optimizer);
        specializer.process_function(module, optimizer, index, decision != InlineDecision::Never, 0);
    }
    module.functions.len() > graph.nodes.len()
}

impl Specializer {
    /// Specializes the calls in the function at `index`, and then summarizes it.
    fn process_function(
        &mut self,
        module: &mut Module,
        optimizer: &mut Optimizer,
        index: usize,
        may_copy: bool,
        depth: u32,
    ) {
        let bodies = module.functions[index].blocks.iter().flat_map(|block| &block.body);
        let calls: Vec<Id> = bodies.copied().filter(|&id| module.op(id) == Op::FunctionCall).collect();
        let mut expanded_size = count_instructions(module, &module.functions[index], optimizer.info.has_debug_info);
        for call in calls {
            if depth < MAX_DEPTH {
                self.specialize_call(module, optimizer, call, depth);
            }
            let callee = self.summaries.get(&Call::new(module, call).callee());
            expanded_size = expanded_size.saturating_add(callee.map_or(0, |callee| callee.expanded_size));
        }
        let function = &module.functions[index];
        let branch_masks = if may_copy { self.compute_branch_masks(module, optimizer, function) } else { Vec::new() };
        self.summaries.insert(function.id, Summary { branch_masks, expanded_size, version_count: 0 });
    }

    /// For each parameter, what the branches of `function` and of its callees depend on. Back edges are ignored.
    fn compute_branch_masks(&self, module: &Module, optimizer: &mut Optimizer, function: &Function) -> Vec<u32> {
        let mut masks = optimizer.table_storage.borrow::<u32>();
        let get_member_mask = |ty, member: u32| match module.op(ty) {
            Op::TypeStruct => 1u32.checked_shl(member).unwrap_or(0),
            _ => WHOLE,
        };
        for id in function.blocks.iter().rev().flat_map(|block| block.insts().rev()) {
            let mask = masks.get(id).unwrap_or(0);
            let mut mark = |value, mask| masks.set(value, masks.get(value).unwrap_or(0) | mask);
            match module.op(id) {
                Op::BranchConditional | Op::Switch => {
                    mark(ConditionalTerminator::new(module, id).tested_value(), WHOLE)
                }
                Op::FunctionCall => {
                    let call = Call::new(module, id);
                    let callee_masks =
                        self.summaries.get(&call.callee()).map_or(&[][..], |callee| &callee.branch_masks);
                    call.arguments().iter().zip(callee_masks).for_each(|(&argument, &mask)| mark(argument, mask));
                }
                _ if mask == 0 => {}
                Op::CompositeExtract => {
                    let extract = Extract::new(module, id);
                    let member = extract.path().first().copied().unwrap_or(0);
                    mark(extract.composite(), get_member_mask(module.ty(extract.composite()), member));
                }
                Op::CompositeConstruct => (0..)
                    .zip(module.args(id))
                    .filter(|&(member, _)| mask & get_member_mask(module.ty(id), member) != 0)
                    .for_each(|(_, &element)| mark(element, WHOLE)),
                Op::CompositeInsert => {
                    mark(Insert::new(module, id).composite(), mask);
                    mark(Insert::new(module, id).object(), WHOLE);
                }
                Op::Phi => module.phi_inputs(id).iter().for_each(|input| mark(input[0], mask)),
                _ if module.effect(id) <= Effect::Pure => module.ids(id).for_each(|operand| mark(operand, WHOLE)),
                _ => {}
            }
        }
        function.params.iter().map(|&param| masks.get(param).unwrap_or(0)).collect()
    }

    fn specialize_call(&mut self, module: &mut Module, optimizer: &mut Optimizer, call: Id, depth: u32) {
        let callee = Call::new(module, call).callee();
        let Some(summary) = self.summaries.get(&callee) else { return };
        let constants = collect_constant_arguments(module, call, &summary.branch_masks);
        if constants.is_empty() || summary.expanded_size < MIN_SAVINGS {
            return;
        }
        let key = (callee, constants);
        let version = self.versions.get(&key).copied();
        let version = version.unwrap_or_else(|| self.try_create_version(module, optimizer, callee, &key.1, depth));
        if let Some(version) = version {
            let arguments = Call::new(module, call).arguments().iter().enumerate();
            let kept = arguments.filter(|&(position, _)| find_whole_constant(&key.1, position).is_none());
            let operands: Vec<Id> = std::iter::once(version).chain(kept.map(|(_, &argument)| argument)).collect();
            module.rewrite_ids(call, Op::FunctionCall, &operands);
        }
        self.versions.insert(key, version);
    }

    /// Adds a version of `callee` for `constants`, and returns it if it is profitable.
    fn try_create_version(
        &mut self,
        module: &mut Module,
        optimizer: &mut Optimizer,
        callee: Id,
        constants: &[ConstantArgument],
        depth: u32,
    ) -> Option<Id> {
        let summary = self.summaries.get_mut(&callee).filter(|summary| summary.version_count < MAX_VERSIONS)?;
        summary.version_count += 1;
        let (original_size, original) = (summary.expanded_size, module.function(callee)?);
        let size = count_instructions(module, original, optimizer.info.has_debug_info);
        if size > optimizer.growth_budget || !optimizer.fuel.try_consume_for_copies(module, &original.blocks, 1) {
            return None;
        }
        optimizer.growth_budget -= size;
        let version = copy_function(module, optimizer, callee, constants);
        let (id, index) = (version.id, module.functions.len());
        module.add_function(version);
        optimizer.edit_function(module, index, None, optimize_function);
        self.process_function(module, optimizer, index, true, depth + 1);
        let savings = original_size.saturating_sub(self.summaries[&id].expanded_size);
        let size = count_instructions(module, &module.functions[index], optimizer.info.has_debug_info);
        (savings >= MIN_SAVINGS.max(size)).then_some(id)
    }
}

/// The constants among the arguments of `call`, and among their members, that `masks` select.
fn collect_constant_arguments(module: &mut Module, call: Id, masks: &[u32]) -> Vec<ConstantArgument> {
    let mut constants = Vec::new();
    for (position, &mask) in masks.iter().enumerate().filter(|&(_, &mask)| mask != 0) {
        let argument = module.arg(call, Call::ARGUMENTS + position);
        let ty = module.ty(argument);
        if module.op(ty) == Op::TypeStruct {
            let members = (0..u32::BITS.min(module.words(ty).len() as u32)).filter(|member| mask >> member & 1 != 0);
            constants.extend(members.filter_map(|member| {
                let value = find_member(module, argument, member).filter(|&value| module.is_const(value))?;
                Some(ConstantArgument { position, member: Some(member), value })
            }));
        } else if module.is_const(argument) {
            constants.push(ConstantArgument { position, member: None, value: argument });
        }
    }
    constants
}

fn find_member(module: &mut Module, mut composite: Id, member: u32) -> Option<Id> {
    for _ in 0..MAX_INSERTIONS {
        match Insert::try_new(module, composite) {
            Some(insert) if insert.path() == [member] => return Some(insert.object()),
            Some(insert) if insert.path().first() != Some(&member) => composite = insert.composite(),
            _ if module.op(composite) == Op::CompositeConstruct => {
                return module.arg(composite, member as usize).some();
            }
            _ => return module.const_element(composite, member),
        }
    }
    None
}

fn find_whole_constant(constants: &[ConstantArgument], position: usize) -> Option<Id> {
    constants.iter().find(|constant| (constant.position, constant.member) == (position, None)).map(|found| found.value)
}

/// A copy of the function `original` that uses `constants`, and lacks the parameters that those replace.
fn copy_function(
    module: &mut Module,
    optimizer: &mut Optimizer,
    original: Id,
    constants: &[ConstantArgument],
) -> Function {
    let source = &module.functions[module.function_index(original)];
    let (params, template) = (source.params.clone(), InlineTemplate::new(module, source, &mut optimizer.table_storage));
    let mut function = Function::default();
    function.id = module.duplicate(original);
    let (mut arguments, mut insertions) = (Vec::new(), Vec::new());
    for (position, param) in params.into_iter().enumerate() {
        if let Some(constant) = find_whole_constant(constants, position) {
            arguments.push(constant);
            continue;
        }
        let (mut argument, ty) = (module.duplicate(param), module.ty(param));
        function.params.push(argument);
        for constant in constants.iter().filter(|constant| constant.position == position) {
            let words = [constant.value.0, argument.0, constant.member.unwrap_or(0)];
            argument = Builder::at(module, &mut insertions, Id::NONE).inst(Op::CompositeInsert, ty, &words);
        }
        arguments.push(argument);
    }
    let (variables, blocks) = template.instantiate(module, &arguments, |_, loc| loc);
    function.variables = variables;
    for mut block in blocks {
        block.body.retain(|&id| {
            let is_definition = module.debug_inst(id) == Some(ShaderDebug::DebugFunctionDefinition);
            if is_definition {
                module.set_arg(id, debug_info::DEFINED_FUNCTION, function.id);
            }
            is_definition || debug_info::survives_inlining(module, id)
        });
        module.push_block(&mut function, block);
    }
    function[BlockIx::ENTRY].body.splice(0..0, insertions);
    update_function_type(module, &function);
    function
}
