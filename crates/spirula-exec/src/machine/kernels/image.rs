//! The kernel of image operations. It groups lanes by their image and sampler.

use super::vectorized;
use crate::code::Opcode;
use crate::compile::Step;
use crate::error::FaultKind;
use crate::image::{self, Action};
use crate::machine::{ActiveChunk, Batch, KernelContext, group_lanes_by_value};

vectorized!(
    /// Uses the specialized sampler if all lanes share an image and a sampler that it supports.
    Sample,
    |S, step, batch| {
        let (Opcode::Image(op), (args, results)) = (step.op, batch.get_operands(step)) else { return };
        let [slot, sampler] = [0, 1].map(|index| batch.slots.get(batch.registers.get_lane(args[index], 0)));
        if let (Some(image), Some(sampler)) = (slot.image, sampler.sampler)
            && args[0].is_uniform()
            && args[1].is_uniform()
            && image::is_bilinear(op, image, sampler)
        {
            let (KernelContext { file, chunks, .. }, words) = (batch.borrow_context(step), slot.region.memory.words());
            for &chunk in chunks {
                let texels = image::sample_bilinear(op, image, words, sampler, &|index| file.get(args[index], chunk));
                for (&result, lanes) in results.iter().zip(texels) {
                    file.set(
                        result,
                        chunk,
                        if step.masked { S::blend(chunk.mask, lanes, file.get(result, chunk)) } else { lanes },
                    );
                }
            }
        } else {
            batch.executable.options().isa.run::<ImageAccess>(step, batch);
        }
    }
);

vectorized!(ImageAccess, |S, step, batch| {
    let (Opcode::Image(op), (args, results)) = (step.op, batch.get_operands(step)) else { return };
    for at in 0..batch.active_count {
        let chunk = batch.active[at];
        let (helpers, handles) = (batch.helpers[chunk.index()], op.handles());
        for (image, mask) in group_lanes_by_value::<S>(*batch.registers.get(args[handles[0]], chunk), chunk.mask) {
            for (sampler, mask) in group_lanes_by_value::<S>(*batch.registers.get(args[handles[1]], chunk), mask) {
                let (slot, sampler) = (batch.slots.get(image), batch.slots.get(sampler).sampler);
                let lanes = if op.action == Action::Write { mask & !helpers } else { mask };
                let arg = |at: usize| *batch.registers.get(args[at], chunk);
                // A closure here would be compiled without the instruction set.
                let texel = match slot.image {
                    Some(image) => image::execute(op, image, slot.region.memory, sampler, lanes, &arg),
                    None => Err(FaultKind::OutOfBounds),
                };
                if let Err(kind) = texel
                    && mask & !helpers != 0
                {
                    batch.record_fault(kind, step.source);
                }
                for (&result, lanes) in results.iter().zip(texel.unwrap_or_default()) {
                    batch.registers.set_masked(result, ActiveChunk { mask, ..chunk }, lanes);
                }
            }
        }
    }
});
