//! Removes local aggregates that only ever hold a copy of something that cannot change.
//!
//! If each store to a local writes an element of one uniform aggregate to the same position, then a load may read that
//! aggregate instead, whatever the order of the stores: an element that has not been written is undefined. Likewise, a
//! local that only ever holds one constant needs no store, and all such locals share one initialized variable.
//!
//! The source is a block in a global variable, behind constant indices, so no descriptor access changes its uniformity.
//! Linear in the function; tracing the elements of constructed values takes fuel.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::origin::{Index, Path};
use spirula_ir::views::{AccessChain, Load, Store, Variable};
use spirula_ir::{Builder, Effect, Function, Id, Module, is_simple_access_chain, numeric_effect};

use super::fuel::Fuel;
use super::runner::{Changes, FunctionContext, Optimizer};
use crate::analysis::{AliasClass, ModuleInfo};

/// The most instructions between a value or pointer and its variable.
const MAX_DEPTH: u32 = 24;

/// A variable and a path into it.
type Location = (Id, Path);

/// What all stores to a local have in common.
#[derive(Clone, PartialEq)]
enum Contents {
    Unwritten,
    Constant(Id),
    CopyOf(Location),
    Varying,
}

struct Local {
    id: Id,
    contents: Contents,
    loads: Vec<Id>,
    stores: Vec<Id>,
}

pub fn forward_read_only_copies(context: &mut FunctionContext) -> Changes {
    let (module, function, _, optimizer) = context.split();
    let locals = collect_locals(module, function, optimizer);
    let mut tables: FxHashMap<Id, Id> = FxHashMap::default();
    let mut sources: FxHashMap<Id, &Location> = FxHashMap::default();
    let mut changes = Changes::empty();
    for local in &locals {
        match &local.contents {
            &Contents::Constant(constant) => {
                let table = *tables.entry(constant).or_insert(local.id);
                if table != local.id
                    && module.ty(table) == module.ty(local.id)
                    && module.same_decorations(table, local.id)
                {
                    module.replace_with_alias(local.id, table);
                    changes |= Changes::ALIASES;
                } else {
                    module.set_words(local.id, &[StorageClass::Function.0, constant.0]);
                }
                local.stores.iter().for_each(|&store| module.remove(store));
                changes |= Changes::ALIASES.when(!local.stores.is_empty());
            }
            Contents::CopyOf(source) if can_read_source(module, &optimizer.info, local, source) => {
                sources.extend(local.loads.iter().map(|&load| (load, source)));
            }
            _ => {}
        }
    }
    for block in function.blocks.iter_mut().filter(|_| !sources.is_empty()) {
        for id in std::mem::take(&mut block.body) {
            if let Some((variable, prefix)) = sources.get(&id)
                && let Some((_, path)) = locate_pointer(module, Load::new(module, id).pointer())
            {
                let indices: Vec<Id> = prefix.iter().chain(&path).map(|index| index.operand(module)).collect();
                let pointer = Builder::at(module, &mut block.body, id).access_chain(*variable, &indices);
                module.set_arg(id, Load::POINTER, pointer);
            }
            block.body.push(id);
        }
    }
    changes | Changes::ENABLES_SIMPLIFICATION.when(!sources.is_empty())
}

/// The local aggregates of the function, with their accesses.
fn collect_locals(module: &Module, function: &Function, optimizer: &mut Optimizer) -> Vec<Local> {
    let Optimizer { info, table_storage, fuel, .. } = optimizer;
    let mut owners = table_storage.borrow::<u32>();
    let mut locals = Vec::new();
    for &id in function.variables.iter().filter(|&&id| module.op(id) == Op::Variable) {
        let (ty, initializer) = (module.pointee(module.ty(id)), Variable::new(module, id).initializer());
        if (info.is_splittable(ty) || module.op(ty) == Op::TypeMatrix)
            && !info.is_opaque(ty)
            && info.get_alias_class(module, id) == AliasClass::Thread
            && module
                .decorations(id)
                .all(|found| matches!(found.kind, Decoration::RelaxedPrecision | Decoration::NonWritable))
            && (initializer.is_none() || module.is_const(initializer))
        {
            owners.set(id, locals.len() as u32);
            let contents = initializer.some().map_or(Contents::Unwritten, Contents::Constant);
            locals.push(Local { id, contents, loads: Vec::new(), stores: Vec::new() });
        }
    }
    let mut undecided_count = locals.len();
    let bodies = function.blocks.iter().flat_map(|block| block.body.iter().chain([&block.terminator]));
    for &id in bodies.chain(function.blocks.iter().flat_map(|block| &block.phis)).chain(&function.variables) {
        if undecided_count == 0 {
            break;
        }
        if numeric_effect(module.op(id)).is_some() {
            continue;
        }
        for (position, operand) in module.ids(id).enumerate() {
            let Some(index) = owners.get(operand) else { continue };
            let local = &mut locals[index as usize];
            if local.contents == Contents::Varying {
                continue;
            }
            match (module.op(id), info.get_effect(module, id)) {
                (_, Effect::Debug) => {}
                (Op::Load, Effect::Reads) => local.loads.push(id),
                (Op::Store, Effect::Writes) if position == Store::POINTER => {
                    let contents =
                        classify_store(module, info, fuel, Store::new(module, id)).unwrap_or(Contents::Varying);
                    let is_consistent = local.contents == Contents::Unwritten || local.contents == contents;
                    local.contents = if is_consistent { contents } else { Contents::Varying };
                    local.stores.push(id);
                }
                (op, Effect::Pure) if is_simple_access_chain(op) => owners.set(id, index),
                _ => local.contents = Contents::Varying,
            }
            undecided_count -= usize::from(local.contents == Contents::Varying);
        }
    }
    locals
}

/// What a local would contain if `store` were its only one.
fn classify_store(module: &Module, info: &ModuleInfo, fuel: &mut Fuel, store: Store) -> Option<Contents> {
    if module.is_const(store.value()) {
        return (module.op(store.pointer()) == Op::Variable).then_some(Contents::Constant(store.value()));
    }
    let (variable, path) = trace_value(module, fuel, store.value(), 0)?;
    let prefix = path.strip_suffix(&locate_pointer(module, store.pointer())?.1[..])?;
    // Push constants are excluded, since Vulkan allows only uniform indices into them.
    let is_read_only = module.get_variable_storage_class(variable) == StorageClass::Uniform
        && info.get_alias_class(module, variable) == AliasClass::Constant;
    (is_read_only && prefix.iter().all(|index| index.literal().is_some()))
        .then(|| Contents::CopyOf((variable, prefix.into())))
}

fn locate_pointer(module: &Module, mut pointer: Id) -> Option<Location> {
    let mut path = Path::new();
    for _ in 0..MAX_DEPTH {
        if module.op(pointer) == Op::Variable {
            return Some((pointer, path));
        }
        let chain = AccessChain::try_new(module, pointer)?;
        let indices: Path = chain.indices().iter().map(|&index| Index::of(module, index)).collect();
        path.insert_from_slice_copy(0, &indices);
        pointer = chain.base();
    }
    None
}

/// The memory whose elements `value` has, in the same positions.
fn trace_value(module: &Module, fuel: &mut Fuel, value: Id, depth: u32) -> Option<Location> {
    if depth == MAX_DEPTH || depth > 0 && !fuel.try_consume(1) {
        return None;
    }
    match module.op(value) {
        Op::Load if module.is_plain_access(value) => locate_pointer(module, Load::new(module, value).pointer()),
        Op::CopyLogical => trace_value(module, fuel, module.unary_operand(value), depth + 1),
        Op::CompositeExtract => {
            let (composite, steps) = module.derivation(value)?;
            let (variable, mut path) = trace_value(module, fuel, composite, depth + 1)?;
            path.extend(steps);
            Some((variable, path))
        }
        Op::CompositeConstruct if module.element_count(module.ty(value)) == Some(module.args(value).len() as u32) => {
            let mut parents = (0..).zip(module.args(value)).map(|(index, &element)| {
                let (variable, mut path) = trace_value(module, fuel, element, depth + 1)?;
                (path.pop()? == Index::Literal(index)).then_some((variable, path))
            });
            let first = parents.next()??;
            parents.all(|parent| parent.as_ref() == Some(&first)).then_some(first)
        }
        _ => None,
    }
}

/// Whether every load of `local` can be redirected to `source`, so that the local becomes dead.
fn can_read_source(module: &Module, info: &ModuleInfo, local: &Local, (variable, prefix): &Location) -> bool {
    let get_type_at =
        |ty, path: &Path| path.iter().fold(ty, |ty, index| module.element_type(ty, index.literal().unwrap_or(0)));
    let source_type = get_type_at(module.pointee(module.ty(*variable)), prefix);
    let has_source_type = |&load: &Id| {
        locate_pointer(module, Load::new(module, load).pointer())
            .is_some_and(|(_, path)| get_type_at(source_type, &path) == module.ty(load))
    };
    !module.is_descriptor_array(StorageClass::Uniform, source_type)
        && has_same_shape(module, info, module.pointee(module.ty(local.id)), source_type)
        && local.loads.iter().all(has_source_type)
}

/// Whether two types differ only in their layout. `local` must be a leaf or split, which bounds the recursion.
fn has_same_shape(module: &Module, info: &ModuleInfo, local: Id, source: Id) -> bool {
    let count = module.element_count(local).unwrap_or(0);
    let distinct_count = if module.op(local) == Op::TypeStruct { count } else { 1 };
    let has_same_element =
        |index| has_same_shape(module, info, module.element_type(local, index), module.element_type(source, index));
    local == source
        || info.is_splittable(local)
            && (module.op(source), module.element_count(source)) == (module.op(local), Some(count))
            && (0..distinct_count).all(has_same_element)
}
