//! Redirects every access to an array or struct of resources to the new location of its element.
//!
//! Pointers to the aggregate and its loaded values are tracked as access paths, until an access chain or extract
//! reaches an element. Only a value that is used as a whole is rebuilt. Functions that take a pointer to such an
//! aggregate are inlined first.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, StorageClass};
use spirula_ir::origin::{AccessPath, Index, Origins};
use spirula_ir::views::{AccessChain, CopyMemory};
use spirula_ir::{Builder, Effect, EpochStorage, Id, IdMap, Module};

use super::inlining;
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::utils::{removal, traversal, values};

/// Maps the elements of some variables to their new locations.
pub trait ElementMapping {
    /// Whether an aggregate of type `ty` is split further. Any other type is an element.
    fn is_split(&self, module: &Module, ty: Id) -> bool;

    /// Returns the new variable and path of `element`. Errors are reported at `user`.
    fn locate_element(&mut self, builder: &mut Builder, element: &AccessPath, user: Id) -> PassResult<AccessPath>;
}

/// Builds a pointer to `path` within `root`.
pub fn build_pointer(builder: &mut Builder, root: Id, path: &[Index], is_non_uniform: bool) -> Id {
    let indices: Vec<Id> = path.iter().map(|index| index.operand(builder.module)).collect();
    let pointer = builder.access_chain(root, &indices);
    if is_non_uniform && !path.is_empty() {
        values::mark_non_uniform(builder.module, pointer);
    }
    pointer
}

/// Inlines the functions that take or return a pointer to an aggregate within `variables`.
pub fn inline_aggregate_functions(
    module: &mut Module,
    options: &Options,
    variables: &[Id],
    mapping: &dyn ElementMapping,
) -> PassResult {
    let reached = Origins::new(module).compute_forward_slice(variables.iter().copied());
    let is_aggregate = |module: &Module, id| reached[id] && mapping.is_split(module, module.pointee(module.ty(id)));
    traversal::expand_memory_copies(module, |module, copy| {
        is_aggregate(module, CopyMemory::new(module, copy).source())
    })?;
    inlining::inline_functions(module, options, |module, function| {
        traversal::iter_signature(function).any(|id| is_aggregate(module, id))
    })?;
    Ok(())
}

/// Rewrites all accesses to `variables`, each of which is paired with its original pointee type.
pub fn rewrite_accesses(module: &mut Module, variables: &[(Id, Id)], mapping: &mut dyn ElementMapping) -> PassResult {
    let whole = |&(root, ty): &(Id, Id)| {
        (root, Aggregate { access_path: AccessPath { root, path: Default::default() }, ty, is_loaded: false })
    };
    let non_uniform = Origins::new(module).non_uniform(module);
    let mut rewriter = AccessRewriter { aggregates: variables.iter().map(whole).collect(), mapping, non_uniform };
    let mut scratch = EpochStorage::default();
    traversal::try_edit_functions(module, |module, function| {
        if !function.insts().any(|id| module.ids(id).any(|operand| rewriter.aggregates.contains_key(&operand))) {
            return Ok(());
        }
        traversal::visit_instructions(module, function, |builder, id| rewriter.rewrite_instruction(builder, id))?;
        for phi in function.blocks.iter().flat_map(|block| &block.phis) {
            module
                .ids(*phi)
                .filter_map(|id| rewriter.aggregates.get(&id))
                .try_for_each(|aggregate| Err(aggregate.make_error(module, *phi)))?;
        }
        function.insts().filter(|id| rewriter.aggregates.contains_key(id)).for_each(|id| module.remove(id));
        removal::purge_removed_instructions(module, function);
        traversal::rematerialize_handles(module, function, &mut scratch);
        Ok(())
    })
}

/// An aggregate within a variable, which a pointer points to or a value was loaded from.
#[derive(Clone)]
struct Aggregate {
    access_path: AccessPath,
    ty: Id,
    is_loaded: bool,
}

impl Aggregate {
    fn make_error(&self, module: &Module, user: Id) -> PassError {
        PassError::at(module, user, format!("needs {} as a whole", format_resource(module, self.access_path.root)))
    }

    fn step_into(&mut self, module: &Module, index: Index) {
        self.access_path.path.push(index);
        self.ty = module.element_type(self.ty, index.literal().unwrap_or(0));
    }
}

struct AccessRewriter<'a> {
    aggregates: FxHashMap<Id, Aggregate>,
    mapping: &'a mut dyn ElementMapping,
    non_uniform: IdMap<bool>,
}

impl AccessRewriter<'_> {
    fn rewrite_instruction(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        let module = &*builder.module;
        if !module.ids(id).any(|operand| self.aggregates.contains_key(&operand)) {
            return Ok(());
        }
        if module.effect(id) == Effect::Debug {
            builder.module.remove(id);
            return Ok(());
        }
        let Some((from, steps)) = module.derivation(id).filter(|(from, _)| self.aggregates.contains_key(from)) else {
            return self.rebuild_operands(builder, id);
        };
        let (mut aggregate, mut consumed_steps) = (self.aggregates[&from].clone(), 0);
        aggregate.is_loaded |= module.op(id) == Op::Load;
        while consumed_steps < steps.len() && self.mapping.is_split(module, aggregate.ty) {
            aggregate.step_into(module, steps[consumed_steps]);
            consumed_steps += 1;
        }
        // A buffer may be written, so its load cannot be deferred to the extract.
        let is_constant =
            module.storage_class(module.ty(aggregate.access_path.root)) == Some(StorageClass::UniformConstant);
        let value = match self.mapping.is_split(module, aggregate.ty) {
            true if is_constant || !aggregate.is_loaded => {
                self.aggregates.insert(id, aggregate);
                return Ok(());
            }
            _ if aggregate.is_loaded => {
                let value = self.load(builder, &aggregate, id, 0)?;
                builder.extract(
                    value,
                    &steps[consumed_steps..].iter().filter_map(|step| step.literal()).collect::<Vec<_>>(),
                )
            }
            _ => {
                let AccessPath { root, path } = self.mapping.locate_element(builder, &aggregate.access_path, id)?;
                let mut args = vec![root];
                args.extend(path.into_iter().map(|index| index.operand(builder.module)));
                if self.non_uniform[id] {
                    args.iter().for_each(|&index| values::mark_non_uniform(builder.module, index));
                }
                args.extend(builder.module.args_from(id, AccessChain::INDICES + consumed_steps));
                if args.len() > 1 {
                    builder.module.rewrite_ids(id, builder.module.op(id), &args);
                    return Ok(());
                }
                root
            }
        };
        builder.module.replace_with_alias(id, value);
        Ok(())
    }

    fn rebuild_operands(&mut self, builder: &mut Builder, id: Id) -> PassResult {
        for position in 0..builder.module.words(id).len() {
            match self
                .aggregates
                .get(&builder.module.arg(id, position))
                .filter(|_| builder.module.is_id(id, position))
                .cloned()
            {
                Some(aggregate) if aggregate.is_loaded => {
                    let value = self.load(builder, &aggregate, id, 0)?;
                    builder.module.set_arg(id, position, value);
                }
                Some(aggregate) => return Err(aggregate.make_error(builder.module, id)),
                None => {}
            }
        }
        Ok(())
    }

    fn load(&mut self, builder: &mut Builder, aggregate: &Aggregate, user: Id, depth: usize) -> PassResult<Id> {
        if self.mapping.is_split(builder.module, aggregate.ty) {
            return values::build_composite(builder, aggregate.ty, depth, |builder, position, _| {
                let mut inner = aggregate.clone();
                inner.step_into(builder.module, Index::Literal(position));
                self.load(builder, &inner, user, depth + 1)
            });
        }
        let AccessPath { root, path } = self.mapping.locate_element(builder, &aggregate.access_path, user)?;
        let pointer = build_pointer(builder, root, &path, self.non_uniform[user]);
        let value = builder.load(pointer);
        if self.non_uniform[user] {
            values::mark_non_uniform(builder.module, value);
        }
        Ok(value)
    }
}
