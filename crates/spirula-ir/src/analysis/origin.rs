//! Where each pointer, image and sampler comes from: through copies, access chains, loads, pairs, phis and calls.
//!
//! [`Origins`] is a snapshot of a resolved module, built in time linear in it but for one sort. It follows values, not
//! memory: what is loaded from a local variable has that variable as its origin.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op};

use crate::{Id, IdMap, Module};

/// One step into a composite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// A known part.
    Literal(u32),
    /// The part that this value chooses.
    Value(Id),
}

impl Index {
    /// The step that an index operand takes.
    pub fn of(module: &Module, id: Id) -> Index {
        module.const_u32(id).map_or(Index::Value(id), Index::Literal)
    }

    /// An operand that takes this step.
    pub fn operand(self, module: &mut Module) -> Id {
        match self {
            Index::Literal(index) => module.constant_u32(index),
            Index::Value(id) => id,
        }
    }

    /// The part, if it is known.
    pub fn literal(self) -> Option<u32> {
        if let Index::Literal(index) = self { Some(index) } else { None }
    }
}

/// The steps into a composite, outermost first.
pub type Path = SmallVec<Index, 4>;

/// What a pointer points to, or where a handle was loaded from, as far as its own function tells.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessPath {
    /// A variable, or else whatever hides the rest of the way: a parameter, a call, a phi.
    pub root: Id,
    /// The steps from there.
    pub path: Path,
}

/// The variables that a value may come from.
#[derive(Clone, Copy, Default, PartialEq)]
enum Roots {
    #[default]
    None,
    One(Id),
    /// More than one, or something that is no variable.
    Several,
}

/// The origin of every pointer and handle, and of every array of handles. A pair counts as its image.
pub struct Origins {
    /// Each value, and one that is made from it. Sorted.
    edges: Vec<(Id, Id)>,
    roots: IdMap<Roots>,
    /// For a value that takes no step of its own, the nearest before it that does, or its root.
    shortcuts: IdMap<Id>,
}

impl Module {
    /// The operand that a pointer or handle is made from, and the steps that it takes into that.
    pub fn derivation(&self, id: Id) -> Option<(Id, Path)> {
        let steps = match self.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain => {
                self.args_from(id, 1).iter().map(|&index| Index::of(self, index)).collect()
            }
            Op::CompositeExtract => self.words_from(id, 1).iter().map(|&index| Index::Literal(index)).collect(),
            Op::CopyObject | Op::Image | Op::SampledImage => Path::new(),
            Op::Load if !self.is_pointer(self.ty(id)) => Path::new(),
            _ => return None,
        };
        Some((self.arg(id, 0), steps))
    }
}

impl Origins {
    /// Analyses a resolved module.
    pub fn new(module: &Module) -> Origins {
        let mut is_followed: IdMap<bool> = IdMap::default();
        let mut sources = Vec::new();
        for &id in &module.globals {
            let is_array = matches!(module.op(id), Op::TypeArray | Op::TypeRuntimeArray);
            if module.is_pointer(id) || module.is_handle(id) || is_array && is_followed[module.arg(id, 0)] {
                is_followed[id] = true;
            }
            sources.extend(is_followed[module.ty(id)].then_some(id));
        }
        let mut origins = Origins { edges: Vec::new(), roots: IdMap::default(), shortcuts: IdMap::default() };
        let mut is_called = vec![false; module.functions.len()];
        for function in &module.functions {
            let is_linked = module.is_decorated(function.id, Decoration::LinkageAttributes);
            sources.extend(function.params.iter().chain([&function.id]).filter(|_| is_linked));
            for id in function.insts() {
                if let Some((callee, args)) = module.call(id) {
                    is_called.get_mut(module.function_index(callee)).into_iter().for_each(|flag| *flag = true);
                    let params = module.function(callee).map_or(&[][..], |callee| &callee.params);
                    let passed = args.iter().copied().zip(params.iter().copied()).chain([(callee, id)]);
                    origins.edges.extend(passed.filter(|&(from, _)| is_followed[module.ty(from)]));
                } else if module.op(id) == Op::ReturnValue && is_followed[module.ty(function.id)] {
                    origins.edges.push((module.arg(id, 0), function.id));
                } else if is_followed[module.ty(id)] && !origins.link(module, id, &is_followed) {
                    sources.push(id);
                }
            }
        }
        let uncalled = module.functions.iter().zip(is_called).filter(|(_, is_called)| !is_called);
        sources.extend(uncalled.flat_map(|(function, _)| &function.params));
        origins.edges.sort_unstable();
        origins.find_roots(module, sources);
        origins
    }

    /// Adds the edges into an instruction. Returns false if its value starts here.
    fn link(&mut self, module: &Module, id: Id, is_followed: &IdMap<bool>) -> bool {
        match (module.op(id), module.derivation(id)) {
            (_, Some((from, steps))) if is_followed[module.ty(from)] => {
                self.edges.push((from, id));
                if steps.is_empty() {
                    self.shortcuts[id] = self.skip(from);
                }
            }
            (Op::Phi, _) => self.edges.extend(module.phi_inputs(id).iter().map(|input| (input[0], id))),
            (Op::Select, _) => self.edges.extend(module.args_from(id, 1).iter().map(|&from| (from, id))),
            (op, _) => {
                // These have no path from their base, so they start a value, but they reach the same memory.
                let is_reinterpreted = matches!(op, Op::Bitcast | Op::ImageTexelPointer);
                let base = module.decode_access_chain(id).map(|chain| chain.base);
                let base = base.or(is_reinterpreted.then(|| module.arg(id, 0)));
                self.edges.extend(base.filter(|&base| is_followed[module.ty(base)]).map(|base| (base, id)));
                return op == Op::FunctionParameter;
            }
        }
        true
    }

    /// Each value is visited at most twice, since its roots only ever grow.
    fn find_roots(&mut self, module: &Module, mut work: Vec<Id>) {
        for &id in &work {
            self.roots[id] = if module.op(id) == Op::Variable { Roots::One(id) } else { Roots::Several };
        }
        while let Some(from) = work.pop() {
            for &(_, to) in edges_from(&self.edges, from) {
                let (old, new) = (self.roots[to], self.roots[from]);
                if old != new && old != Roots::Several {
                    self.roots[to] = if old == Roots::None { new } else { Roots::Several };
                    work.push(to);
                }
            }
        }
    }

    fn skip(&self, id: Id) -> Id {
        self.shortcuts[id].some().unwrap_or(id)
    }

    /// The variable that a value comes from, if that is the same one on every path and at every call.
    pub fn variable(&self, id: Id) -> Option<Id> {
        if let Roots::One(variable) = self.roots[id] { Some(variable) } else { None }
    }

    /// Which values may come from one of the seeds, these included. An `OpFunction` stands for what it returns.
    pub fn compute_forward_slice(&self, seeds: impl IntoIterator<Item = Id>) -> IdMap<bool> {
        compute_slice(&self.edges, seeds)
    }

    /// Which values one of the seeds may come from, these included.
    pub fn compute_backward_slice(&self, seeds: impl IntoIterator<Item = Id>) -> IdMap<bool> {
        let mut reversed: Vec<(Id, Id)> = self.edges.iter().map(|&(from, to)| (to, from)).collect();
        reversed.sort_unstable();
        compute_slice(&reversed, seeds)
    }

    /// Which values are `NonUniform`: marked themselves, or made from a marked value or with a marked index.
    pub fn non_uniform(&self, module: &Module) -> IdMap<bool> {
        let is_marked = |id| module.is_decorated(id, Decoration::NonUniform);
        let is_chain = |id| module.decode_access_chain(id).is_some();
        let values = self.edges.iter().flat_map(|&(from, to)| [from, to]);
        self.compute_forward_slice(values.filter(|&id| is_marked(id) || is_chain(id) && module.ids(id).any(is_marked)))
    }

    /// The access path of a value. It costs as much as the path is long.
    pub fn get_access_path(&self, module: &Module, id: Id) -> AccessPath {
        let mut access_path = AccessPath { root: self.skip(id), path: Path::new() };
        while let Some((from, steps)) = module.derivation(access_path.root) {
            access_path.path.extend(steps.into_iter().rev());
            access_path.root = self.skip(from);
        }
        access_path.path.reverse();
        access_path
    }
}

fn edges_from(edges: &[(Id, Id)], from: Id) -> &[(Id, Id)] {
    let rest = &edges[edges.partition_point(|edge| edge.0 < from)..];
    &rest[..rest.partition_point(|edge| edge.0 == from)]
}

/// The values that the sorted `edges` lead to from `seeds`, these included.
fn compute_slice(edges: &[(Id, Id)], seeds: impl IntoIterator<Item = Id>) -> IdMap<bool> {
    let (mut reached, mut work) = (IdMap::<bool>::default(), Vec::from_iter(seeds));
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut reached[id], true) {
            work.extend(edges_from(edges, id).iter().map(|edge| edge.1));
        }
    }
    reached
}
