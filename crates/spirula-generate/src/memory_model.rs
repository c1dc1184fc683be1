//! Accesses with the memory operands and image operands of the Vulkan memory model.

use crate::{Generator, list};

const WORKGROUP_SCOPE: u32 = 2;
/// `AcquireRelease`, `ImageMemory`, `MakeAvailable` and `MakeVisible`.
const IMAGE_SEMANTICS: u32 = 0x6808;

impl Generator {
    /// Loads a word of the output and stores it in another, each with memory operands.
    pub fn emit_ordered_copy(&mut self) {
        let (source, target, scope) = (self.output_word(), self.output_word(), self.uint(WORKGROUP_SCOPE));
        let [load_operands, store_operands] = ["Visible", "Available"].map(|direction| match self.rng.below(3) {
            0 => "Volatile".to_owned(),
            1 => "NonPrivatePointer".to_owned(),
            _ => format!("MakePointer{direction}|NonPrivatePointer {scope}"),
        });
        let word = self.emit("Load", self.types.uint, format!("{source} {load_operands}"));
        self.line(format!("OpStore {target} {word} {store_operands}"));
    }

    /// Fetches one texel before and after a barrier. Atomics consume both results, so both fetches must stay.
    pub fn emit_fetches_around_barrier(&mut self) {
        let Some([image_type, _]) = self.handle_types() else { return };
        let (uint, float, scope, relaxed) =
            (self.types.uint, self.types.float, self.uint(WORKGROUP_SCOPE), self.uint(0));
        let (image, point_type, texel_type) = (self.handle(image_type), self.int(32, true, 2), self.vector(float, 4));
        let (origin, semantics) = (self.number(point_type, 0), self.uint(IMAGE_SEMANTICS));
        let operands = self.rng.word("NonPrivateTexel NonPrivateTexel VolatileTexel");
        for _ in 0..2 {
            let texel = self.hidden("ImageFetch", texel_type, format!("{image} {origin} {operands}"));
            let red = self.hidden("CompositeExtract", float, format!("{texel} 0"));
            let (word, pointer) = (self.hidden("Bitcast", uint, format!("{red}")), self.output_word());
            self.hidden("AtomicIAdd", uint, list([pointer, scope, relaxed, word]));
            self.line(format!("OpControlBarrier{}", list([scope, scope, semantics])));
        }
    }
}
