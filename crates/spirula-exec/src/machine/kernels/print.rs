//! The kernel of `debugPrintf`.

use crate::code::Opcode;
use crate::compile::Step;
use crate::machine::Batch;
use crate::machine::results::MAX_MESSAGES;
use crate::simd::{LANES, has_lane};

pub fn execute_print(step: &Step, batch: &mut Batch<'_>) {
    let Opcode::Print(index) = step.op else { return };
    let (format, args) = (&batch.executable.properties().formats[index as usize], batch.get_operands(step).0);
    for lane in batch.list_active_lanes() {
        if batch.results.messages.len() < MAX_MESSAGES && !has_lane(batch.helpers[lane / LANES], lane % LANES) {
            let words: Vec<u32> = args.iter().map(|&arg| batch.registers.get_lane(arg, lane)).collect();
            batch.results.messages.push((batch.index, format.format_message(&words)));
        }
    }
}
