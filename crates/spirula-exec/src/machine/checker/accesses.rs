//! Checks memory accesses for bounds and races, and updates the shadow bits of memory.

use super::Checker;
use crate::code::{AtomicUpdate, Opcode};
use crate::compile::Step;
use crate::error::FaultKind;
use crate::machine::races::AccessKind;
use crate::machine::{AccessRecord, ActiveChunk, Batch, FaultRecord};
use crate::memory::Region;
use crate::simd::{LANES, has_lane, iter_lanes};

/// The memory access of a step.
#[derive(Clone, Copy)]
pub(super) struct CheckedAccess {
    pub kind: AccessKind,
    /// The size, or zero for one texel.
    pub bytes: u8,
    /// The constant part of the address.
    pub offset: u32,
}

impl Batch<'_> {
    /// Whether `access` reads only defined words, in bounds, that no invocation writes.
    fn is_plain_read(&self, step: &Step, chunk: ActiveChunk, access: CheckedAccess) -> bool {
        let region = self.slots.get(self.registers.get(step.args[1], chunk)[0]).region;
        matches!(step.op, Opcode::Load(_))
            && step.args[1].is_uniform()
            && !region.contended
            && !region.memory.may_be_undefined()
            && self.find_lanes_at_least(step.args[0], chunk, region.get_bounds(access.offset, access.bytes).0) == 0
    }

    /// Checks the `access` of each lane of `chunk`. Returns the undefined result lanes.
    pub(super) fn check_access(
        &mut self,
        checker: &mut Checker,
        step: &Step,
        chunk: ActiveChunk,
        access: CheckedAccess,
        undefined_args: u16,
    ) -> u16 {
        let ([offsets, regions, values, _], kind) = (step.args, access.kind);
        let undefined_addresses = checker.get_undefined(offsets, chunk) | checker.get_undefined(regions, chunk);
        if self.is_plain_read(step, chunk, access) {
            return undefined_addresses;
        }
        let [offsets, regions, values] =
            [offsets, regions, values].map(|register| *self.registers.get(register, chunk));
        let (helpers, first_lane) = (self.helpers[chunk.index()], chunk.index() * LANES);
        let mut undefined_results = undefined_addresses | if kind.is_atomic() { helpers } else { 0 };
        let mut current = (regions[0], self.slots.get(regions[0]));
        for lane in iter_lanes(chunk.mask) {
            if regions[lane] != current.0 {
                current = (regions[lane], self.slots.get(regions[lane]));
            }
            let (region, slot) = (current.0, &current.1);
            let Region { memory, contended, private, .. } = slot.region;
            let bytes = slot.image.filter(|_| access.bytes == 0).map_or(access.bytes, |image| image.format.bytes());
            let address = u64::from(offsets[lane]) + u64::from(access.offset);
            let is_helper = has_lane(helpers, lane);
            if is_helper && kind != AccessKind::Read && !private {
                continue;
            }
            let record_fault = |batch: &mut Self, kind, other_access| {
                if batch.results.fault.is_none() {
                    let index = checker.indices[first_lane + lane];
                    let access = Some(AccessRecord { region, offset: address, size: slot.region.size, index });
                    let fault = batch.make_fault(kind, step.source, Some(first_lane + lane));
                    batch.results.fault = Some(FaultRecord { access, other_access, ..fault });
                }
            };
            if has_lane(undefined_addresses, lane) && kind.is_write() {
                record_fault(self, FaultKind::UndefinedAddress, None);
            }
            let Some(offset) = slot.region.locate(first_lane + lane, address, bytes) else {
                if !is_helper && (slot.image.is_none() || !self.executable.options().robust_images) {
                    record_fault(self, FaultKind::OutOfBounds, None);
                }
                undefined_results |= u16::from(is_helper) << lane;
                continue;
            };
            let (was_undefined, is_undefined) =
                (memory.is_undefined(offset, bytes.into()), has_lane(undefined_args, lane));
            undefined_results |= u16::from(was_undefined) << lane;
            if kind.is_write() {
                let reads_old_value =
                    matches!(step.op, Opcode::Atomic(atomic) if atomic.update != AtomicUpdate::Exchange);
                memory.set_undefined(offset, bytes.into(), is_undefined || reads_old_value && was_undefined);
            }
            if !contended || is_helper {
                continue;
            }
            // A store of the value that is already there changes no read. Like a read, it races with later writes.
            let mut is_silent_store = false;
            if let Opcode::Store(_) = step.op {
                let is_same = memory.read(offset, bytes) == values[lane].into();
                is_silent_store = was_undefined == is_undefined && (is_undefined || is_same);
                // The later lanes of this step must see the value.
                memory.write(offset, bytes, values[lane].into());
            }
            let conflicts = checker.races.record_access(
                memory,
                offset..offset + usize::from(bytes),
                first_lane + lane,
                if is_silent_store { AccessKind::Read } else { kind },
                (step.source.inst, checker.invocation_ids[first_lane + lane]),
            );
            self.results.order_dependent |= conflicts.is_contended;
            self.results.has_benign_race |= is_silent_store && conflicts.race.is_some();
            if let Some(other) = conflicts.race.filter(|_| !is_silent_store) {
                record_fault(self, FaultKind::Race, Some((other.inst, other.invocation_id)));
            }
        }
        undefined_results
    }
}
