//! The graphs of `SPV_ARM_graph`: their types, constants, entry points, inputs and outputs.
//!
//! Graphs follow the functions and have no control flow, so one more pass over a module that declares `GraphARM`
//! checks them.

use crate::prelude::*;
use std::collections::BTreeSet;

const FAMILY: RuleFamily = RuleFamily::Graphs;

/// The position of the pass relative to the graph definitions.
#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    BeforeGraphs,
    BetweenGraphs,
    Inputs,
    Body,
    Outputs,
}

#[derive(Default)]
struct GraphState {
    section: Section,
    /// The `OpTypeGraphARM` of the current graph.
    graph_type: u32,
    constant_ids: BTreeSet<u32>,
    /// The opcode, index and element index of each input and output of the current graph.
    accessed: BTreeSet<(Op, u64, Option<u64>)>,
}

impl<'m> Validator<'m> {
    pub fn check_graphs(&self) {
        let mut state = GraphState::default();
        for i in self.instructions() {
            let result = self.advance_section(&i, &mut state.section);
            self.report(i.id, result.and(self.check_graph_instruction(&i, &mut state)));
        }
    }

    /// Checks that `i` may appear in `section`, and updates `section`.
    fn advance_section(&self, i: &Inst, section: &mut Section) -> Check {
        use Section::*;
        let previous = *section;
        let is_in_graph = matches!(previous, Inputs | Body | Outputs);
        let (next, is_allowed, position) = match i.op {
            Op::Line | Op::NoLine => return Ok(()),
            _ if self.slot(i.id).marks & mark::NON_SEMANTIC != 0 => return Ok(()),
            Op::GraphEntryPointARM => {
                (if is_in_graph { previous } else { BetweenGraphs }, !is_in_graph, "outside any graph")
            }
            Op::GraphARM => (Inputs, !is_in_graph, "outside any graph"),
            Op::GraphInputARM => (previous, previous == Inputs, "at the start of a graph"),
            Op::GraphSetOutputARM => (Outputs, is_in_graph, "in a graph"),
            Op::GraphEndARM => (BetweenGraphs, previous == Outputs, "after an OpGraphSetOutputARM"),
            _ if previous == BeforeGraphs => return Ok(()),
            Op::Function => (BeforeGraphs, false, "before the graphs"),
            _ if matches!(previous, Inputs | Body) => (Body, true, ""),
            _ => (previous, false, "in a graph, before its outputs"),
        };
        *section = next;
        ensure!(is_allowed, category = Layout, "{} must be {position}", i.op);
        Ok(())
    }

    fn check_graph_instruction(&self, i: &Inst, state: &mut GraphState) -> Check {
        match i.op {
            Op::TypeGraphARM => {
                ensure!(
                    (i.arg(0) as usize) < i.from(1).len(),
                    "a graph type needs a type for each of its {} inputs, and at least one output",
                    i.arg(0)
                );
                for ty in i.from(1).iter().map(|&id| self.ty(id)) {
                    let element = if ty.is_array() { self.ty(ty.inner) } else { ty };
                    ensure!(
                        element.op == Op::TypeTensorARM,
                        "the inputs and outputs of a graph must be tensors or arrays of tensors"
                    );
                }
            }
            Op::GraphConstantARM => {
                self.expect_type_opcode(i, RESULT, Op::TypeTensorARM)?;
                ensure!(state.constant_ids.insert(i.arg(0)), "another constant has the GraphConstantID {}", i.arg(0));
            }
            Op::GraphEntryPointARM => self.check_graph_entry_point(i)?,
            Op::GraphARM => {
                state.graph_type = i.ty;
                state.accessed.clear();
                self.expect_type_opcode(i, RESULT, Op::TypeGraphARM)?;
            }
            Op::GraphInputARM | Op::GraphSetOutputARM => self.check_graph_access(i, state)?,
            _ => {}
        }
        Ok(())
    }

    fn check_graph_entry_point(&self, i: &Inst) -> Check {
        let graph = self.def(i.arg(0));
        ensure!(graph.op == Op::GraphARM, "{} must be an OpGraphARM", IdOperand(graph.id));
        let (types, interface) = (self.def(graph.ty).from(1), i.from(1 + spirula_grammar::decode_string(i.from(1)).1));
        ensure!(
            interface.len() == types.len(),
            "the interface must list a variable for each of the graph's {} inputs and outputs",
            types.len()
        );
        for (&variable, &ty) in interface.iter().zip(types) {
            let pointer = self.type_of(variable);
            ensure!(
                self.slot(variable).class == Class::Global
                    && pointer.storage == StorageClass::UniformConstant
                    && self.data_type(&self.def(variable)).id == ty,
                "the interface {} must be a UniformConstant variable of type {}",
                IdOperand(variable),
                IdOperand(ty)
            );
        }
        Ok(())
    }

    /// Checks an `OpGraphInputARM` or an `OpGraphSetOutputARM` against the type of its graph.
    fn check_graph_access(&self, i: &Inst, state: &mut GraphState) -> Check {
        let signature = self.def(state.graph_type);
        let Some((inputs, outputs)) = signature.from(1).split_at_checked(signature.arg(0) as usize) else {
            return Ok(());
        };
        let (types, value, first_index, kind, vuid) = match i.op {
            Op::GraphInputARM => (inputs, RESULT, 0, "input", "StandaloneSpirv-OpGraphInputARM-09931"),
            _ => (outputs, 0, 1, "output", "StandaloneSpirv-OpGraphSetOutputARM-09932"),
        };
        for n in first_index..i.args.len() {
            self.expect_operand_type(i, n, I32)?;
            ensure!(
                !self.vulkan || self.is_constant(i.arg(n)),
                vuid = "{vuid}",
                "the index {} must be a constant",
                IdOperand(i.arg(n))
            );
        }
        let Some(index) = self.int(i.arg(first_index)) else { return Ok(()) };
        let Some(mut ty) = usize::try_from(index).ok().and_then(|index| types.get(index)).map(|&ty| self.ty(ty)) else {
            fail!("the graph has no {kind} {index}")
        };
        let element = i.get(first_index + 1).map(|element| self.int(element));
        if let Some(element) = element {
            ensure!(ty.is_array(), "{kind} {index} is not an array, so it takes no ElementIndex");
            ensure!(
                ty.count == 0 || element.is_none_or(|element| element < ty.count.into()),
                "the ElementIndex must be less than {}",
                ty.count
            );
            ty = self.ty(ty.inner);
        }
        self.expect_same_type(i, value, ty.id)?;
        let key = (i.op, index, element.flatten());
        let overlaps = match element {
            None => state.accessed.range(key..=(i.op, index, Some(u64::MAX))).next().is_some(),
            Some(None) => return Ok(()),
            Some(Some(_)) => state.accessed.contains(&key) || state.accessed.contains(&(i.op, index, None)),
        };
        state.accessed.insert(key);
        ensure!(!overlaps, "{kind} {index} can appear twice only with different element indexes");
        Ok(())
    }
}
