//! `--interpolate-fixup`: each `InterpolateAt` instruction gets a pointer into the input that its operand came from.
//!
//! The operand is traced backwards through values, and through the locals whose part in question is stored once, before
//! it is read. Only if that fails are calls inlined and locals promoted, and the trace tried again. A trace takes a
//! bounded number of steps.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Capability, Glsl, Op, StorageClass};
use spirula_ir::origin::{AccessPath, Index, Origins, Path};
use spirula_ir::views::{CopyMemory, ExtInst, Extract, Insert, Load, Select, Shuffle, Store};
use spirula_ir::{BlockIx, Builder, Cfg, Dominators, Effect, Function, Id, Module};

use crate::analysis::MAX_LANES;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::{inlining, relocate};
use crate::utils::traversal;
use crate::utils::values::MAX_NESTING;
use crate::{Options, Steps};

/// The position of the interpolant among an instruction's operands.
const INTERPOLANT: usize = ExtInst::ARGUMENTS;
/// How many instructions one trace may pass.
const MAX_STEPS: usize = 1 << 16;

/// Whether an instruction interpolates something other than a pointer into an input.
fn needs_fixup(module: &Module, id: Id) -> bool {
    matches!(module.glsl(id), Some(Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset))
        && module.storage_class(module.ty(module.arg(id, INTERPOLANT))) != Some(StorageClass::Input)
}

/// Whether any instruction interpolates something other than a pointer into an input.
pub fn has_invalid_interpolant(module: &Module) -> bool {
    module.has_capability(Capability::InterpolationFunction)
        && traversal::iter_instructions(module).any(|id| needs_fixup(module, id))
}

pub fn fix_up_interpolation(module: &mut Module, options: &Options) -> PassResult {
    if !has_invalid_interpolant(module) {
        return Ok(());
    }
    module.resolve_all_aliases();
    load_interpolants(module)?;
    // Many long traces would cost more than the optimizer, which shortens them all.
    fix_interpolants_with_budget(module, MAX_STEPS + 8 * module.id_count()).or_else(|_| {
        inlining::inline_functions(module, options, |_, _| true)?;
        let steps = Steps::PRIVATES | Steps::PROMOTE | Steps::SPLIT | Steps::FOLD;
        inlining::run_optimizer(module, options, steps)?;
        fix_interpolants(module).or_else(|_| {
            inlining::run_optimizer(module, options, steps | Steps::UNROLL).and_then(|()| fix_interpolants(module))
        })
    })
}

/// Makes the interpolants that point elsewhere than into an input values, so that their variables can be promoted.
pub fn load_interpolants(module: &mut Module) -> PassResult {
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            let interpolant = builder.module.arg(id, INTERPOLANT);
            if needs_fixup(builder.module, id) && builder.module.pointee(builder.module.ty(interpolant)).is_some() {
                let value = builder.load(interpolant);
                builder.module.set_arg(id, INTERPOLANT, value);
            }
            Ok(())
        })
    })
}

/// Fixes every instruction whose interpolant is a value, or else none.
pub fn fix_interpolants(module: &mut Module) -> PassResult {
    fix_interpolants_with_budget(module, usize::MAX)
}

/// `budget` is how many steps all traces together may take.
fn fix_interpolants_with_budget(module: &mut Module, budget: usize) -> PassResult {
    module.resolve_all_aliases();
    let sources = trace_all(module, budget)?;
    traversal::try_edit_functions(module, |module, function| {
        let old_interpolants =
            function.insts().filter(|id| sources.contains_key(id)).map(|id| module.arg(id, INTERPOLANT));
        let old_interpolants: FxHashSet<Id> = old_interpolants.collect();
        if !old_interpolants.is_empty() {
            traversal::visit_instructions(module, function, |builder, id| {
                sources.get(&id).into_iter().for_each(|lanes| interpolate(builder, id, lanes));
                Ok(())
            })?;
            traversal::remove_unused_instructions(module, function, |module, id| {
                old_interpolants.contains(&id) && module.effect(id).is_removable()
            });
        }
        Ok(())
    })
}

/// For each instruction to fix, returns the access path into an input of its whole interpolant, or else of each
/// component.
fn trace_all(module: &Module, mut budget: usize) -> PassResult<FxHashMap<Id, Vec<AccessPath>>> {
    let (origins, mut sources) = (Origins::new(module), FxHashMap::default());
    let mut tracer = Tracer::new(module, &origins);
    for function in module.functions.iter().filter(|function| function.insts().any(|id| needs_fixup(module, id))) {
        tracer.enter_function(function);
        for id in function.insts().filter(|&id| needs_fixup(module, id)) {
            let mut trace = |path: &[Index]| {
                let mut fuel = budget.min(MAX_STEPS);
                budget -= fuel;
                let access_path = tracer.trace(module.arg(id, INTERPOLANT), path.into(), 0, &mut fuel);
                budget += fuel;
                access_path
            };
            let lanes = (0..module.lanes(module.ty(id))).map(Index::Literal);
            let access_paths = match trace(&[]) {
                Some(whole) => Some(vec![whole]),
                None if (2..=MAX_LANES as usize).contains(&lanes.len()) => lanes.map(|lane| trace(&[lane])).collect(),
                None => None,
            };
            let Some(access_paths) = access_paths
                .filter(|access_paths| access_paths.iter().all(|access_path| access_path.root == access_paths[0].root))
            else {
                let from = format_resource(module, origins.get_access_path(module, module.arg(id, INTERPOLANT)).root);
                return Err(PassError::at(
                    module,
                    id,
                    format!("takes its value from {from}, which is not a copy of one input"),
                ));
            };
            sources.insert(id, access_paths);
        }
    }
    Ok(sources)
}

fn interpolate(builder: &mut Builder, id: Id, access_paths: &[AccessPath]) {
    let build_pointer =
        |builder: &mut Builder, root, path: &[Index]| relocate::build_pointer(builder, root, path, false);
    let repeat = |builder: &mut Builder, pointer| {
        let copy = builder.module.duplicate(id);
        builder.module.set_arg(copy, INTERPOLANT, pointer);
        builder.module.set_ty(copy, builder.module.pointee(builder.module.ty(pointer)));
        builder.out.push(copy);
        copy
    };
    let AccessPath { root, path } = &access_paths[0];
    if access_paths.len() == 1 {
        let value = builder.module.arg(id, INTERPOLANT);
        let is_input =
            |&pointer: &Id| builder.module.storage_class(builder.module.ty(pointer)) == Some(StorageClass::Input);
        let direct = Load::try_new(builder.module, value).map(Load::pointer).filter(is_input);
        let pointer = direct.unwrap_or_else(|| build_pointer(builder, *root, path));
        return builder.module.set_arg(id, INTERPOLANT, pointer);
    }
    let parent = &path[..path.len().saturating_sub(1)];
    let lane =
        |access_path: &AccessPath| access_path.path.split_last().filter(|(_, rest)| *rest == parent)?.0.literal();
    let is_vector =
        builder.module.op(get_type_at(builder.module, builder.module.pointee(builder.module.ty(*root)), parent))
            == Op::TypeVector;
    if let Some(lanes) = access_paths.iter().map(lane).collect::<Option<Vec<u32>>>().filter(|_| is_vector) {
        let pointer = build_pointer(builder, *root, parent);
        let whole = repeat(builder, pointer);
        builder.module.rewrite(id, Op::VectorShuffle, builder.module.ty(id), &[&[whole.0; 2], &lanes[..]].concat());
    } else {
        let lane = |access_path: &AccessPath| {
            let pointer = build_pointer(builder, *root, &access_path.path);
            repeat(builder, pointer)
        };
        let lanes: Vec<Id> = access_paths.iter().map(lane).collect();
        builder.module.rewrite_ids(id, Op::CompositeConstruct, &lanes);
    }
}

fn get_type_at(module: &Module, ty: Id, path: &[Index]) -> Id {
    path.iter().fold(ty, |ty, index| module.element_type(ty, index.literal().unwrap_or(0)))
}

/// Whether two paths into one composite may select overlapping elements.
fn may_overlap(a: &[Index], b: &[Index]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b || a.literal().is_none() || b.literal().is_none())
}

struct Tracer<'a> {
    module: &'a Module,
    origins: &'a Origins,
    /// For a local or private variable, each instruction that may write to it, and where.
    writes: FxHashMap<Id, Vec<(Id, Path)>>,
    /// The block and the rank of each load, store and copy of the current function.
    positions: FxHashMap<Id, (BlockIx, usize)>,
    dominators: Option<Dominators>,
}

/// The current position of a trace: a value, or memory as an instruction reads it.
#[derive(Clone, Copy)]
enum Source {
    Value(Id),
    Memory { pointer: Id, reader: Id },
}

impl<'a> Tracer<'a> {
    fn new(module: &'a Module, origins: &'a Origins) -> Self {
        let mut writes: FxHashMap<Id, Vec<(Id, Path)>> = FxHashMap::default();
        let only_reads =
            |id| module.op(id) == Op::Load || module.derivation(id).is_some() || module.effect(id) == Effect::Debug;
        for id in traversal::iter_instructions(module).filter(|&id| !only_reads(id)) {
            let written = module.ids(id).take(if module.op(id) == Op::CopyMemory { 1 } else { usize::MAX });
            for pointer in written.filter(|&operand| module.is_pointer(module.ty(operand))) {
                let AccessPath { root, path } = origins.get_access_path(module, pointer);
                writes.entry(root).or_default().push((id, path));
            }
        }
        Tracer { module, origins, writes, positions: FxHashMap::default(), dominators: None }
    }

    fn enter_function(&mut self, function: &Function) {
        let bodies = function.block_indices().flat_map(|block| function[block].body.iter().map(move |&id| (id, block)));
        self.positions = bodies.enumerate().map(|(rank, (id, block))| (id, (block, rank))).collect();
        self.dominators = Some(Dominators::new(&Cfg::new(self.module, function)));
    }

    fn precedes(&self, first: Id, second: Id) -> bool {
        let positions = self.positions.get(&first).zip(self.positions.get(&second));
        positions.zip(self.dominators.as_ref()).is_some_and(|((a, b), tree)| a.1 < b.1 && tree.dominates(a.0, b.0))
    }

    /// Returns the access path into an input that the element `path` of `value` is a copy of.
    fn trace(&self, value: Id, path: Path, depth: usize, fuel: &mut usize) -> Option<AccessPath> {
        self.trace_source(Source::Value(value), path, depth, fuel)
    }

    fn trace_source(&self, mut source: Source, mut path: Path, depth: usize, fuel: &mut usize) -> Option<AccessPath> {
        let module = self.module;
        loop {
            *fuel = fuel.checked_sub(1).filter(|_| depth < MAX_NESTING)?;
            let next = match source {
                Source::Value(value) => self.step_back(value, &path),
                Source::Memory { pointer, reader } => {
                    let mut access_path = self.origins.get_access_path(module, pointer);
                    access_path.path.extend_from_slice_copy(&path);
                    if module.storage_class(module.ty(access_path.root)) == Some(StorageClass::Input) {
                        return Some(access_path);
                    }
                    if pointer != access_path.root {
                        Some((Source::Memory { pointer: access_path.root, reader }, access_path.path))
                    } else {
                        self.find_stored_source(&access_path, reader, fuel)
                    }
                }
            };
            match (next, source) {
                (Some(next), _) => (source, path) = next,
                (None, Source::Value(value)) if matches!(module.op(value), Op::Phi | Op::Select) => {
                    return self.trace_alternatives(value, &path, depth, fuel);
                }
                (None, _) => return self.trace_elements(source, path, depth, fuel),
            }
        }
    }

    /// Returns the operand that the element `path` of `value` comes from, and the path into that operand.
    fn step_back(&self, value: Id, path: &[Index]) -> Option<(Source, Path)> {
        let (module, first) = (self.module, path.first().and_then(|index| index.literal()));
        let (from, rest) = (module.get_source_operand(value), path.get(1..).unwrap_or_default());
        let to_path = |literals: &[u32]| literals.iter().copied().map(Index::Literal).collect::<Path>();
        // The lanes of vectors and scalars, one after another.
        let lane = |parts: &[Id], mut lane: u32| {
            let part = parts
                .iter()
                .find(|&&part| lane.checked_sub(module.lanes(module.ty(part))).map(|left| lane = left).is_none())?;
            Some((*part, (module.lanes(module.ty(*part)) > 1).then_some(Index::Literal(lane)).into_iter().collect()))
        };
        let (from, path): (Id, Path) = match module.op(value) {
            Op::Load => return Some((Source::Memory { pointer: from, reader: value }, path.into())),
            Op::CopyObject | Op::CopyLogical => (from, path.into()),
            Op::CompositeExtract => {
                (from, to_path(Extract::new(module, value).path()).into_iter().chain(path.iter().copied()).collect())
            }
            Op::VectorExtractDynamic => (from, [Index::of(module, module.right_operand(value))][..].into()),
            Op::CompositeConstruct if module.op(module.ty(value)) == Op::TypeVector => {
                lane(module.args(value), first?)?
            }
            Op::CompositeConstruct => (module.arg(value, first? as usize).some()?, rest.into()),
            Op::CompositeConstructReplicateEXT if !path.is_empty() => (from, rest.into()),
            // An undefined lane may as well be the first.
            Op::VectorShuffle => {
                match Shuffle::new(module, value).components().get(first? as usize).copied().unwrap_or(0) {
                    u32::MAX => lane(&[from], 0)?,
                    position => lane(&[from, Shuffle::new(module, value).second()], position)?,
                }
            }
            Op::CompositeInsert => {
                let insert = Insert::new(module, value);
                let inserted = to_path(insert.path());
                match path.strip_prefix(&inserted[..]) {
                    Some(rest) => (from, rest.into()),
                    None => (!may_overlap(&inserted, path)).then(|| (insert.composite(), path.into()))?,
                }
            }
            _ => return None,
        };
        Some((Source::Value(from), path))
    }

    /// Returns the source of the only write to an element of a local, if that write dominates `reader`.
    fn find_stored_source(&self, access_path: &AccessPath, reader: Id, fuel: &mut usize) -> Option<(Source, Path)> {
        let module = self.module;
        let is_local = matches!(
            module.storage_class(module.ty(access_path.root)),
            Some(StorageClass::Function | StorageClass::Private)
        );
        let writes =
            self.writes.get(&access_path.root).filter(|_| is_local && module.op(access_path.root) == Op::Variable)?;
        *fuel = fuel.checked_sub(writes.len())?;
        let mut overlapping = writes.iter().filter(|write| may_overlap(&write.1, &access_path.path));
        let (write, path) =
            overlapping.next().filter(|write| overlapping.next().is_none() && self.precedes(write.0, reader))?;
        let source = match module.op(*write) {
            Op::Store => Source::Value(Store::new(module, *write).value()),
            Op::CopyMemory => Source::Memory { pointer: CopyMemory::new(module, *write).source(), reader: *write },
            _ => return None,
        };
        Some((source, access_path.path.strip_prefix(&path[..])?.into()))
    }

    /// Returns the access path that all inputs of a phi or select come from. It may not add a variable index, whose
    /// definition need not dominate the use.
    fn trace_alternatives(&self, value: Id, path: &Path, depth: usize, fuel: &mut usize) -> Option<AccessPath> {
        let (first, step) = if self.module.op(value) == Op::Phi { (0, 2) } else { (Select::TRUE_VALUE, 1) };
        let alternatives = self.module.args_from(value, first).iter().step_by(step);
        let mut access_paths = alternatives.map(|&alternative| self.trace(alternative, path.clone(), depth + 1, fuel));
        let found = access_paths.next()??;
        let is_available = found.path.iter().all(|index| index.literal().is_some() || path.contains(index));
        (is_available && access_paths.all(|access_path| access_path.as_ref() == Some(&found))).then_some(found)
    }

    /// Preserves a dynamic index into an element-wise copy, if each element comes from the same element of one input.
    /// The same applies to the components of a vector.
    fn trace_elements(&self, source: Source, path: Path, depth: usize, fuel: &mut usize) -> Option<AccessPath> {
        let module = self.module;
        let ty = match source {
            Source::Value(value) => module.ty(value),
            Source::Memory { pointer, .. } => module.pointee(module.ty(pointer)),
        };
        let position = path.iter().position(|index| index.literal().is_none()).unwrap_or(path.len());
        let composite = get_type_at(module, ty, &path[..position]);
        let count = module.element_count(composite)?;
        let mut element = |index| {
            let mut path = path.clone();
            path.resize(path.len().max(position + 1), index);
            path[position] = index;
            self.trace_source(source, path, depth + 1, fuel)
        };
        let mut found = element(Index::Literal(0))?;
        let slot = found.path.len().checked_sub(path.len().saturating_sub(position).max(1))?;
        for index in (0..count).map(Index::Literal) {
            found.path[slot] = index;
            (element(index)? == found).then_some(())?;
        }
        match path.get(position) {
            Some(&dynamic) => found.path[slot] = dynamic,
            None => found.path.truncate(slot),
        }
        let expected = get_type_at(module, ty, &path);
        (get_type_at(module, module.pointee(module.ty(found.root)), &found.path) == expected).then_some(found)
    }
}
