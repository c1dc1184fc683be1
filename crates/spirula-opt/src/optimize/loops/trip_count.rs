//! Counting the iterations of a loop, by running the few instructions that its exit test depends on.

use smallvec::SmallVec;
use spirula_grammar::Op;
use spirula_ir::scalar::Value;
use spirula_ir::{Block, Effect, Id, Module};

use crate::analysis::ModuleInfo;
use crate::optimize::fold::constants;

/// The most instructions that a test may depend on.
const MAX_NODES: usize = 48;
/// The most iterations that are tried once the test has been unknown. Such a test often stays so for ever.
const MAX_UNCERTAIN_TRIPS: usize = 512;

enum Node {
    /// A constant, or something unknown.
    Fixed,
    /// A phi of the header, and the node of its next value.
    Carried(usize),
    Computed(SmallVec<usize, 3>),
}

/// The instructions that a test depends on, each after its operands, with their values in the current iteration.
struct Slice<'a> {
    module: &'a Module,
    header: &'a Block,
    latch: Id,
    nodes: Vec<(Id, Node)>,
    values: Vec<Option<Value>>,
}

/// How a loop ends.
pub struct TripCount {
    /// How often the test is passed before it first fails for certain.
    pub count: usize,
    /// The test is certain to be passed those times.
    pub is_exact: bool,
}

/// Finds the iteration in which `condition` equals `leaves_on`, if that is at most `limit`. `latch` labels the block
/// with the back edge. Also gives how many iterations were tried.
pub fn compute_trip_count(
    module: &Module,
    info: &ModuleInfo,
    header: &Block,
    latch: Id,
    (condition, leaves_on): (Id, bool),
    limit: usize,
) -> (Option<TripCount>, usize) {
    let (mut slice, test) = build_slice(module, header, latch, condition);
    let mut is_exact = true;
    for count in 0..=limit {
        slice.evaluate_nodes(info);
        match slice.values[test].as_ref().and_then(|value| Some(*value.lanes.first()? != 0)) {
            Some(truth) if truth == leaves_on => return (Some(TripCount { count, is_exact }), count),
            known => is_exact &= known.is_some(),
        }
        let may_become_known =
            matches!(module.op(module.resolve(condition)), Op::LogicalAnd | Op::LogicalOr | Op::Select);
        let may_terminate = is_exact || may_become_known && count < MAX_UNCERTAIN_TRIPS;
        if !(may_terminate && slice.advance_iteration()) {
            return (None, count);
        }
    }
    (None, limit)
}

/// The value of `condition` in each of the first `count` iterations, if all are known.
pub fn list_condition_values(
    module: &Module,
    info: &ModuleInfo,
    header: &Block,
    latch: Id,
    condition: Id,
    count: usize,
) -> Option<Vec<bool>> {
    let (mut slice, test) = build_slice(module, header, latch, condition);
    let evaluate_iteration = |_| {
        slice.evaluate_nodes(info);
        let value = *slice.values[test].as_ref()?.lanes.first()? != 0;
        slice.advance_iteration();
        Some(value)
    };
    (0..count).map(evaluate_iteration).collect()
}

/// The slice of `condition` in the first iteration, and the index of its node.
fn build_slice<'a>(module: &'a Module, header: &'a Block, latch: Id, condition: Id) -> (Slice<'a>, usize) {
    let mut slice = Slice { module, header, latch, nodes: Vec::new(), values: Vec::new() };
    let test = slice.add_node(condition, 0);
    let mut position = 0;
    while let Some((id, node)) = slice.nodes.get(position) {
        if let Node::Carried(_) = node {
            slice.nodes[position].1 = Node::Carried(slice.add_node(module.phi_input(*id, slice.latch), 0));
        }
        position += 1;
    }
    (slice, test)
}

impl Slice<'_> {
    fn add_node(&mut self, id: Id, depth: usize) -> usize {
        let (module, id) = (self.module, self.module.resolve(id));
        if let Some(known) = self.nodes.iter().position(|node| node.0 == id) {
            return known;
        }
        let has_capacity = self.nodes.len() + depth < MAX_NODES;
        let (node, value) = if module.op(id) == Op::Phi && has_capacity && self.header.phis.contains(&id) {
            let mut entries = module
                .phi_inputs(id)
                .iter()
                .filter(|input| input[1] != self.latch)
                .map(|input| module.resolve(input[0]));
            let first = entries.next().filter(|&first| entries.all(|other| other == first));
            first
                .and_then(|first| constants::get_constant_value(module, first))
                .map_or((Node::Fixed, None), |start| (Node::Carried(0), Some(start)))
        } else if let Some((_, args)) =
            constants::decode_operation(module, id).filter(|_| has_capacity && module.effect(id) <= Effect::Pure)
        {
            (Node::Computed(args.iter().map(|&arg| self.add_node(arg, depth + 1)).collect()), None)
        } else {
            (Node::Fixed, constants::get_constant_value(module, id))
        };
        self.nodes.push((id, node));
        self.values.push(value);
        self.nodes.len() - 1
    }

    fn evaluate_nodes(&mut self, info: &ModuleInfo) {
        for (position, (id, node)) in self.nodes.iter().enumerate() {
            let Node::Computed(args) = node else { continue };
            let operands: SmallVec<Option<Value>, 3> = args.iter().map(|&arg| self.values[arg].clone()).collect();
            self.values[position] = constants::evaluate_partially(self.module, info, *id, &operands);
        }
    }

    /// Takes the back edge. Returns whether anything has changed.
    fn advance_iteration(&mut self) -> bool {
        let carried = self.nodes.iter().enumerate().filter_map(|(position, node)| {
            if let Node::Carried(next) = node.1 { Some((position, next)) } else { None }
        });
        let next: SmallVec<(usize, Option<Value>), 2> =
            carried.map(|(position, next)| (position, self.values[next].clone())).collect();
        next.into_iter().fold(false, |changed, (position, value)| {
            changed | (std::mem::replace(&mut self.values[position], value) != self.values[position])
        })
    }
}
