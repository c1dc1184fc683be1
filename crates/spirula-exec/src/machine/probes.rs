//! What a checked run observes without stopping: divergence hazards, traced values and recorded operands.

use super::results::{AccessRecord, MAX_MESSAGES};
use super::{ActiveChunk, Batch};
use crate::abi::region;
use crate::code::Probe;
use crate::compile::{Register, Step};
use crate::error::FaultKind;
use crate::observations::Comparison;
use crate::simd::{LANES, iter_lanes};

impl Batch<'_> {
    /// Records a hazard of `lane` at `step`, unless one of that kind is known.
    pub(super) fn record_hazard(&mut self, kind: FaultKind, step: &Step, lane: usize, access: Option<AccessRecord>) {
        if self.results.hazards.iter().all(|known| known.kind != kind) {
            let hazard = super::FaultRecord { access, ..self.make_fault(kind, step.source, Some(lane)) };
            self.results.hazards.push(hazard);
        }
    }

    /// Applies `probe` to `chunk`. `get_undefined` gives the undefined lanes of a register.
    pub(super) fn apply_probe(
        &mut self,
        probe: Probe,
        step: &Step,
        chunk: ActiveChunk,
        get_undefined: impl Fn(Register) -> u16,
    ) {
        let (first_lane, [a, b]) =
            (chunk.index() * LANES, [0, 1].map(|index| *self.registers.get(step.args[index], chunk)));
        let mask = chunk.mask & !self.helpers[chunk.index()];
        let mut defined_lanes =
            iter_lanes(mask & !get_undefined(step.args[0]) & !get_undefined(step.args[1])).peekable();
        match probe {
            Probe::Comparison { is_float, ordinal } => {
                let Some(&first) = defined_lanes.peek() else { return };
                let entry = self.results.operands.comparisons.entry((step.source.inst, ordinal));
                let comparison = entry.or_insert_with(|| Comparison::new(is_float, [a[first], b[first]]));
                // Once it has been less, equal and greater, nothing is left to steer toward.
                if comparison.relations & 7 != 7 {
                    comparison.add_operands([a[first], b[first]]);
                    let others = defined_lanes.filter(|&lane| (a[lane], b[lane]) != (a[first], b[first]));
                    others.for_each(|lane| comparison.add_operands([a[lane], b[lane]]));
                }
            }
            Probe::Arithmetic { has_no_contraction } => {
                self.results.operands.arithmetic[usize::from(has_no_contraction)]
                    .extend(iter_lanes(mask).map(|lane| a[lane]));
            }
            Probe::Trace => {
                for lane in iter_lanes(mask) {
                    let is_traced = Some(self.get_invocation_id(first_lane + lane)) == self.executable.options().trace;
                    if is_traced && self.results.trace.len() < MAX_MESSAGES {
                        let read = |&arg: &Register| {
                            (get_undefined(arg) >> lane & 1 == 0).then(|| self.registers.get(arg, chunk)[lane])
                        };
                        let words = self.get_operands(step).0.iter().map(read).collect();
                        self.results.trace.push((step.source.inst, words));
                    }
                }
            }
            Probe::Descriptor => {
                let size = self.executable.options().subgroup_size as usize;
                for lane in defined_lanes {
                    let is_active = |other: &usize| {
                        (self.mask[other / LANES] & !self.helpers[other / LANES]) >> (other % LANES) & 1 != 0
                    };
                    let leader = ((first_lane + lane) / size * size..).find(is_active).unwrap_or(0);
                    // A choice between two variables is no index, and legalization turns it into a branch.
                    if (1..region::ELEMENTS).contains(&(self.registers.get_lane(step.args[0], leader) ^ a[lane])) {
                        let access = AccessRecord { region: a[lane], offset: 0, size: 0, index: None };
                        self.record_hazard(FaultKind::DivergentDescriptor, step, first_lane + lane, Some(access));
                    }
                }
            }
            Probe::Fence { .. } => {}
        }
    }
}
