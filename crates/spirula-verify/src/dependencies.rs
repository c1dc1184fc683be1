//! Finds the inputs that an instruction of the original depends on, so that a search can vary just those.
//!
//! The analysis ignores control flow and call contexts: a load depends on every store to its variable. It only guides the
//! search, so it may be wrong in either direction. One slice visits at most `MAX_VISITED` instructions.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{BuiltIn, Class, Decoration, Op, StorageClass};
use spirula_ir::{Function, Id, Module};

const MAX_VISITED: usize = 2048;
/// The most sources, constants and comparisons of a slice.
const MAX_ENTRIES: usize = 24;

/// The bytes of a variable from `offset` to `offset + size`, repeated every `stride` bytes unless that is zero.
#[derive(Clone, Copy, PartialEq)]
pub struct ByteRange {
    offset: u32,
    size: u32,
    pub stride: u32,
}

impl ByteRange {
    pub const WHOLE: ByteRange = ByteRange { offset: 0, size: 1, stride: 1 };

    pub fn contains(self, offset: u32) -> bool {
        offset.checked_sub(self.offset).is_some_and(|rest| rest.checked_rem(self.stride).unwrap_or(rest) < self.size)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A part of a buffer, of an image or of the push constants.
    Variable(Id, ByteRange),
    /// Attributes, varyings or the input records.
    StageInputs,
    Specialization(u32),
    WorkgroupCount,
}

/// What an instruction depends on. Each list starts with the nearest.
#[derive(Default)]
pub struct Slice {
    pub sources: Vec<Source>,
    /// The bits of the integer constants.
    pub integers: Vec<u64>,
    pub comparisons: Vec<Id>,
}

pub struct Dependencies<'a> {
    module: &'a Module,
    /// The dependencies that are not operands: of variables, parameters, functions and labels.
    edges: FxHashMap<Id, Vec<Id>>,
    /// The `SpecId`s of the workgroup size.
    pub workgroup_size_ids: Vec<u32>,
    slices: FxHashMap<Id, Rc<Slice>>,
}

impl<'a> Dependencies<'a> {
    pub fn new(module: &'a Module) -> Dependencies<'a> {
        let mut edges = FxHashMap::<Id, Vec<Id>>::default();
        let mut add_edge = |user: Id, source: Id| edges.entry(user).or_default().push(source);
        for (function, id) in
            module.functions.iter().flat_map(|function| function.insts().map(move |id| (function, id)))
        {
            match module.op(id) {
                Op::Store | Op::CopyMemory => add_edge(module.get_base_pointer(module.arg(id, 0)), module.arg(id, 1)),
                Op::ReturnValue => add_edge(function.id, module.arg(id, 0)),
                Op::BranchConditional | Op::Switch => {
                    module.targets(id).for_each(|label| add_edge(label, module.arg(id, 0)))
                }
                _ if let Some((callee, arguments)) = module.call(id) => {
                    let parameters = module.function(callee).map_or(&[][..], |callee: &Function| &callee.params);
                    for (&parameter, &argument) in parameters.iter().zip(arguments) {
                        add_edge(parameter, argument);
                        if module.is_pointer(module.ty(argument)) {
                            add_edge(module.get_base_pointer(argument), parameter);
                        }
                    }
                }
                _ => {}
            }
        }
        let is_size = |id: &&Id| module.decoration_value(**id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0);
        let constants = module.globals.iter().filter(is_size).flat_map(|&id| module.ids(id));
        let modes = module.modes().filter(|mode| mode.1 == spirula_grammar::ExecutionMode::LocalSizeId);
        let sides = constants.chain(modes.flat_map(|mode| mode.2.iter().map(|&word| Id(word))));
        let workgroup_size_ids = sides.filter_map(|id| module.decoration_value(id, Decoration::SpecId)).collect();
        Dependencies { module, edges, workgroup_size_ids, slices: FxHashMap::default() }
    }

    /// The slice of `root`. For a branch that is the slice of its condition, and for a store that of its address.
    pub fn get_slice(&mut self, root: Id) -> Rc<Slice> {
        if !self.slices.contains_key(&root) {
            self.slices.insert(root, Rc::new(self.compute_slice(root)));
        }
        self.slices[&root].clone()
    }

    fn compute_slice(&self, root: Id) -> Slice {
        let (module, mut slice) = (self.module, Slice::default());
        let first = match module.op(root) {
            Op::BranchConditional | Op::Switch | Op::Store | Op::Load => module.arg(root, 0),
            _ => root,
        };
        if module.op(root) == Op::Switch {
            slice.integers.extend(module.cases(root).map(|case| case.0));
            slice.comparisons.push(root);
        }
        let (mut queue, mut visited) = (VecDeque::from([first]), FxHashSet::from_iter([first]));
        while let Some(id) = queue.pop_front() {
            self.add_to_slice(id, &mut slice);
            // The constant indices of an access chain are no values that anything is compared with.
            let is_chain = module.decode_access_chain(id).is_some();
            let operands = module.ids(id).filter(|&operand| !is_chain || !module.is_const(operand));
            for next in operands.chain(self.edges.get(&id).into_iter().flatten().copied()).take(MAX_VISITED) {
                let is_value = module.ty(next).is_some() || module.op(next) == Op::Label;
                if is_value && visited.len() < MAX_VISITED && visited.insert(next) {
                    queue.push_back(next);
                }
            }
        }
        slice
    }

    fn add_to_slice(&self, id: Id, slice: &mut Slice) {
        let (module, op) = (self.module, self.module.op(id));
        if let Some(spec_id) = module.decoration_value(id, Decoration::SpecId) {
            push_unique(&mut slice.sources, Source::Specialization(spec_id));
        } else if op == Op::Constant && module.op(module.ty(id)) == Op::TypeInt {
            push_unique(&mut slice.integers, module.literal_bits(id).unwrap_or(0));
        } else if (Op::IEqual..=Op::FUnordGreaterThanEqual).contains(&op) {
            push_unique(&mut slice.comparisons, id);
        } else if op == Op::Load || op.info().is_some_and(|info| info.class() == Class::Atomic) {
            self.find_sources(module.arg(id, 0)).into_iter().for_each(|source| push_unique(&mut slice.sources, source));
        }
    }

    /// The inputs that a load through `pointer` reads.
    fn find_sources(&self, pointer: Id) -> Vec<Source> {
        use StorageClass as S;
        let (module, variable) = (self.module, self.module.get_base_pointer(pointer));
        let sizes = self.workgroup_size_ids.iter().map(|&id| Source::Specialization(id));
        let built_in = module.decoration_value(variable, Decoration::BuiltIn).map(BuiltIn);
        match (module.storage_class(module.ty(variable)).filter(|_| module.op(variable) == Op::Variable), built_in) {
            (_, Some(BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups)) => vec![Source::WorkgroupCount],
            (_, Some(BuiltIn::GlobalInvocationId)) => sizes.chain([Source::WorkgroupCount]).collect(),
            (_, Some(BuiltIn::LocalInvocationId | BuiltIn::LocalInvocationIndex | BuiltIn::SubgroupId))
            | (_, Some(BuiltIn::SubgroupLocalInvocationId | BuiltIn::NumSubgroups)) => sizes.collect(),
            (Some(S::UniformConstant), _) => vec![Source::Variable(variable, ByteRange::WHOLE)],
            (Some(S::Uniform | S::StorageBuffer | S::PushConstant), _) => {
                vec![Source::Variable(variable, find_byte_range(module, pointer))]
            }
            (Some(S::Function | S::Private | S::Workgroup | S::Output) | None, _) => Vec::new(),
            _ => vec![Source::StageInputs],
        }
    }
}

fn push_unique<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_ENTRIES && !list.contains(&item) {
        list.push(item);
    }
}

/// The bytes of its buffer that `pointer` can address. Only the outermost dynamic index gives a stride.
fn find_byte_range(module: &Module, pointer: Id) -> ByteRange {
    let chains =
        std::iter::successors(module.decode_access_chain(pointer), |chain| module.decode_access_chain(chain.base));
    let (chains, mut range) = (Vec::from_iter(chains.take(16)), ByteRange { offset: 0, size: u32::MAX, stride: 0 });
    let mut ty = chains.last().map_or(Id::NONE, |chain| chain.base_type);
    for &index in chains.iter().rev().flat_map(|chain| chain.indices) {
        let get_offset = |member| module.member_decoration(ty, member, Decoration::Offset)?.first().copied();
        let (literal, element) =
            (module.const_u32(index), module.element_type(ty, module.const_u32(index).unwrap_or(0)));
        let stride = match module.op(ty) {
            Op::TypeStruct => {
                let (member, offset) = (literal.unwrap_or(0), literal.and_then(get_offset).unwrap_or(0));
                let end = get_offset(member.wrapping_add(1)).filter(|&end| end > offset).unwrap_or(range.size);
                (range.offset, range.size) = (range.offset.saturating_add(offset), end.saturating_sub(offset));
                None
            }
            Op::TypeVector => module.scalar_width(element).map(|bits| bits / 8),
            Op::TypeMatrix => return range,
            _ => module.decoration_value(ty, Decoration::ArrayStride),
        };
        match (stride, literal) {
            (Some(stride), Some(literal)) => {
                (range.offset, range.size) = (range.offset.saturating_add(literal.saturating_mul(stride)), stride)
            }
            (Some(stride), None) if range.stride == 0 => (range.size, range.stride) = (stride, stride),
            _ => {}
        }
        ty = element;
    }
    range
}
