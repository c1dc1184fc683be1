//! The function being written: its blocks, its edges, and the values that dominate the current instruction.
//!
//! The values in scope are those of a block's dominators, in order, so where edges meet their common prefix is left.
//! Phis get their inputs last, from what was in scope on each edge.

use std::collections::HashMap;

use crate::types::Type;
use crate::{Generator, Id, Value};

pub struct Phi {
    pub value: Value,
    /// For a loop's counter, what it starts as, and what it takes from the back edge.
    pub counts: Option<(Value, Value)>,
}

#[derive(Default)]
pub struct Block {
    pub label: Id,
    pub phis: Vec<Phi>,
    pub lines: Vec<String>,
    /// Whether it has an instruction other than a phi.
    pub has_code: bool,
}

struct Edge {
    from: usize,
    scope: Vec<Value>,
    is_reachable: bool,
}

#[derive(Default)]
pub struct Body {
    pub blocks: Vec<Block>,
    pub variables: Vec<String>,
    edges: HashMap<Id, Vec<Edge>>,
    pub scope: Vec<Value>,
    /// The variables and pointer parameters, which unlike other pointers may be passed to a function.
    pub roots: Vec<Value>,
    /// The counters of the loops around the current block.
    pub counters: Vec<Value>,
    /// Whether the last block still lacks its terminator.
    pub is_open: bool,
    pub is_reachable: bool,
    pub result: Id,
    /// How many more statements to write.
    pub fuel: u32,
    /// How often the current block may run in one call, and how many statements a call may run in all.
    pub repeats: u32,
    pub cost: u32,
}

impl Generator {
    pub fn block(&mut self) -> &mut Block {
        self.body.blocks.last_mut().expect("a function starts with a block")
    }

    /// Appends an instruction that has no result.
    pub fn line(&mut self, text: String) {
        self.block().lines.push(text);
        self.block().has_code = true;
    }

    /// Appends an instruction whose result nothing else may pick up.
    pub fn hidden(&mut self, op: &str, ty: Id, operands: String) -> Value {
        let id = self.id();
        self.line(format!("{id} = Op{op} {ty} {operands}"));
        Value { id, ty }
    }

    /// Appends an instruction, and brings its result into scope.
    pub fn emit(&mut self, op: &str, ty: Id, operands: String) -> Value {
        let value = self.hidden(op, ty, operands);
        self.body.scope.push(value);
        self.decorate_at_random(value);
        value
    }

    pub fn decorate_at_random(&mut self, value: Value) {
        let is_number = matches!(self.shape(self.lanes(value.ty).0), Type::Int(32, _) | Type::Float(32));
        if is_number && self.rng.percent(self.interface.decorated_share) {
            let decoration = self.rng.word("RelaxedPrecision NonUniform");
            self.decorate(value.id, decoration);
        }
    }

    /// Ends the block with a terminator that leads to these labels.
    pub fn end(&mut self, terminator: String, targets: &[Id]) {
        self.line(terminator);
        let Body { blocks, edges, scope, is_reachable, is_open, .. } = &mut self.body;
        for &target in targets {
            let (edges, from) = (edges.entry(target).or_default(), blocks.len() - 1);
            if edges.last().is_none_or(|edge| edge.from != from) {
                edges.push(Edge { from, scope: scope.clone(), is_reachable: *is_reachable });
            }
        }
        *is_open = false;
    }

    /// Ends the block with a branch, unless it has ended.
    pub fn branch(&mut self, target: Id) {
        if self.body.is_open {
            self.end(format!("OpBranch {target}"), &[target]);
        }
    }

    /// Ends the block with a branch that goes to `on_true` if `condition` holds, however it is spelled.
    pub fn fork(&mut self, mut condition: Value, mut on_true: Id, mut on_false: Id, merge: Option<String>) {
        if self.rng.percent(20) {
            condition = self.emit("LogicalNot", condition.ty, format!("{condition}"));
            (on_true, on_false) = (on_false, on_true);
        }
        self.block().lines.extend(merge);
        let weights = if self.rng.percent(3) { " 1 7" } else { "" };
        self.end(format!("OpBranchConditional {condition} {on_true} {on_false}{weights}"), &[on_true, on_false]);
    }

    pub fn has_edges(&self, label: Id) -> bool {
        self.body.edges.contains_key(&label)
    }

    /// Starts a block whose forward edges are all known. With none, the values of `fallback` are in scope.
    pub fn open(&mut self, label: Id, fallback: &[Value]) {
        let edges = self.body.edges.get(&label).map_or(&[][..], Vec::as_slice);
        self.body.is_reachable = self.body.blocks.is_empty() || edges.iter().any(|edge| edge.is_reachable);
        let scopes = edges.iter().filter(|edge| edge.is_reachable == self.body.is_reachable);
        let common =
            scopes.map(|edge| &edge.scope[..]).reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]);
        self.body.scope = common.unwrap_or(fallback).to_vec();
        let phis = match edges.len() {
            0 => 0,
            1 => u32::from(self.rng.percent(5)),
            _ => self.rng.below(3),
        };
        self.body.blocks.push(Block { label, ..Block::default() });
        self.body.is_open = true;
        self.add_phis(phis);
    }

    pub fn add_phis(&mut self, count: u32) {
        for _ in 0..count {
            let pointer = self.features.variable_pointer.filter(|_| self.rng.percent(25));
            let value = Value { id: self.id(), ty: pointer.unwrap_or_else(|| self.any_type()) };
            self.block().phis.push(Phi { value, counts: None });
            self.body.scope.push(value);
            self.decorate_at_random(value);
        }
    }

    /// Appends the blocks to the module's code. Those that end the function may come last, outside their constructs.
    pub fn write_blocks(&mut self) {
        let body = std::mem::take(&mut self.body);
        let mut order: Vec<(usize, &Block)> = body.blocks.iter().enumerate().collect();
        if self.rng.percent(25) {
            order[1..].sort_by_key(|(at, _)| !body.edges.values().flatten().any(|edge| edge.from == *at));
        }
        for (at, block) in order {
            self.code.push(format!("{} = OpLabel", block.label));
            self.code.extend(body.variables.iter().filter(|_| at == 0).cloned());
            for Phi { value, counts } in &block.phis {
                let mut inputs = Vec::new();
                for edge in &body.edges[&block.label] {
                    let fitting: Vec<Value> = edge.scope.iter().copied().filter(|it| it.ty == value.ty).collect();
                    let input = match (counts, self.rng.recent(&fitting)) {
                        (Some((first, next)), _) => *if edge.from < at { first } else { next },
                        (_, Some(pointer)) if self.pointee(value.ty).is_some() => pointer,
                        _ if !edge.is_reachable && self.rng.percent(50) => self.undef(value.ty),
                        (_, Some(known)) if self.rng.percent(75) => known,
                        _ => self.constant(value.ty),
                    };
                    inputs.push(format!("{input} {}", body.blocks[edge.from].label));
                }
                self.rng.0.shuffle(&mut inputs);
                self.code.push(format!("{value} = OpPhi {} {}", value.ty, inputs.join(" ")));
            }
            self.code.extend(block.lines.iter().cloned());
        }
    }
}
