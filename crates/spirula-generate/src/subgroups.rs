//! Waterfall loops over an array of uniform buffers: the descriptor index is uniform inside the loop and divergent
//! after it, where the loaded array is used.

use crate::types::Type;
use crate::{Generator, Id, Value, list};

const BUFFER_COUNT: u32 = 4;
/// Enough words for the optimizer to narrow a load of them.
const WORD_COUNT: u32 = 8;
const SUBGROUP_SCOPE: u32 = 3;

#[derive(Clone, Copy)]
pub struct BufferArray {
    variable: Value,
    /// The array of words in each buffer.
    words_type: Id,
    /// The `LocalInvocationIndex` input.
    invocation_index: Value,
}

impl Generator {
    pub fn declare_buffer_array(&mut self) -> BufferArray {
        self.require("OpCapability GroupNonUniformBallot");
        self.require("OpCapability UniformBufferArrayDynamicIndexing");
        let words_type = self.laid_out(self.types.uint, WORD_COUNT, 16);
        let block = self.declare_block("Block", words_type);
        let array = self.ty(Type::Array(block, BUFFER_COUNT));
        let invocation_index = self.global_variable("Input", self.types.uint, None);
        self.decorate(invocation_index.id, "BuiltIn LocalInvocationIndex");
        BufferArray { variable: self.resource("Uniform", array, 5), words_type, invocation_index }
    }

    pub fn emit_waterfall_loop(&mut self) {
        let Some(BufferArray { variable, words_type, invocation_index }) = self.features.buffer_array else { return };
        let (uint, zero, scope, count) =
            (self.types.uint, self.uint(0), self.uint(SUBGROUP_SCOPE), self.uint(BUFFER_COUNT));
        let terms = list([self.hidden("Load", uint, format!("{invocation_index}")), self.leaf(uint)]);
        let sum = self.hidden("IAdd", uint, terms);
        let index = self.hidden("UMod", uint, list([sum, count]));

        let [header, selected, continue_target, merge] = [(); 4].map(|()| self.id());
        self.branch(header);
        self.open(header, &[]);
        let first_index = self.hidden("GroupNonUniformBroadcastFirst", uint, list([scope, index]));
        // An equal operation in the same block, which may be shared.
        let repeated_index = self.hidden("GroupNonUniformBroadcastFirst", uint, list([scope, index]));
        let is_selected = self.hidden("IEqual", self.types.bool, list([repeated_index, index]));
        self.fork(is_selected, selected, continue_target, Some(format!("OpLoopMerge {merge} {continue_target} None")));

        self.open(selected, &[]);
        // Both indices are uniform here, and equal.
        let descriptor_index = self.rng.pick(&[first_index, first_index, index]);
        let pointer = self.chain(variable, words_type, &[descriptor_index, zero]);
        let words = self.hidden("Load", words_type, format!("{pointer}"));
        let local = (self.minor >= 4 && self.rng.percent(50)).then(|| {
            let plain_type = self.ty(Type::Array(uint, WORD_COUNT));
            let (copy, local) =
                (self.hidden("CopyLogical", plain_type, format!("{words}")), self.variable(plain_type, None));
            self.line(format!("OpStore {local} {copy}"));
            local
        });
        self.branch(merge);
        self.open(continue_target, &[]);
        self.branch(header);

        self.open(merge, &[]);
        let word = if let Some(local) = local {
            let index = self.index(WORD_COUNT);
            let pointer = self.chain(local, uint, &[index]);
            self.emit("Load", uint, format!("{pointer}"))
        } else {
            let index = self.rng.below(WORD_COUNT);
            self.emit("CompositeExtract", uint, format!("{words} {index}"))
        };
        self.observe(word);
    }
}
