//! Values that the optimizer cannot know, and making the output depend on a value.

use crate::interface::{INPUT_VECTORS, OUTPUT_WORDS};
use crate::types::Type;
use crate::{Generator, Id, Stage, Value, list};

impl Generator {
    /// A pointer to one of the words that this invocation writes.
    pub fn output_word(&mut self) -> Value {
        let (uint, zero, word) = (self.types.uint, self.uint(0), self.rng.below(OUTPUT_WORDS));
        let word =
            if self.rng.percent(self.interface.dynamic_share) { self.index(OUTPUT_WORDS) } else { self.uint(word) };
        if self.stage != Stage::Compute {
            return self.chain(self.interface.output, uint, &[word]);
        }
        let row = self.row();
        self.chain(self.interface.output, uint, &[zero, row, word])
    }

    /// The number of this workgroup.
    pub fn row(&mut self) -> Value {
        let zero = self.uint(0);
        let pointer = self.chain(self.interface.position, zero.ty, &[zero]);
        self.hidden("Load", zero.ty, format!("{pointer}"))
    }

    /// A word that the optimizer cannot know.
    fn input_word(&mut self) -> Value {
        let (uint, input) = (self.types.uint, self.interface.input);
        let path = [0, self.rng.below(INPUT_VECTORS), self.rng.below(4)];
        let pointer = match self.rng.below(12) {
            _ if self.stage == Stage::Kernel => {
                let word = self.uint(path[2]);
                self.chain(self.interface.output, uint, &[word])
            }
            0 => self.output_word(),
            1 => {
                let block = self.pointee(input.ty).expect("a pointer").1;
                let whole = self.hidden("Load", block, format!("{input}"));
                return self.emit("CompositeExtract", uint, format!("{whole}{}", list(path)));
            }
            _ => {
                let indices = path.map(|index| self.uint(index));
                self.chain(input, uint, &indices)
            }
        };
        self.emit("Load", uint, format!("{pointer}"))
    }

    /// A scalar or vector that the optimizer cannot know.
    pub fn input(&mut self, ty: Id) -> Option<Value> {
        let uint = self.types.uint;
        Some(match self.shape(ty) {
            Type::Vector(scalar, lanes) => {
                let lanes = list((0..lanes).filter_map(|_| self.input(scalar)));
                self.emit("CompositeConstruct", ty, lanes)
            }
            Type::Bool => {
                let (word, bit) = (self.input_word(), self.rng.pick(&[1, 1, 2, 3]));
                let (mask, zero) = (self.uint(bit), self.uint(0));
                let (masked, op) =
                    (self.emit("BitwiseAnd", uint, list([word, mask])), self.rng.word("IEqual INotEqual"));
                self.emit(op, ty, list([masked, zero]))
            }
            Type::Int(width, _) => {
                let word = self.input_word();
                let sized = if width == 32 { word } else { self.resize(word, width) };
                self.cast(sized, ty)
            }
            Type::Float(width) => {
                let (mut word, op) = (self.input_word(), self.rng.word("Bitcast ConvertSToF"));
                if op == "Bitcast" && self.rng.percent(50) {
                    // A zero of either sign, or one of a few large numbers.
                    let count = self.rng.pick(&[31, 31, 29]);
                    let count = self.uint(count);
                    word = self.emit("ShiftLeftLogical", uint, list([word, count]));
                }
                let single = self.emit(op, self.types.float, format!("{word}"));
                if width == 32 { single } else { self.emit("FConvert", ty, format!("{single}")) }
            }
            _ => return None,
        })
    }

    pub fn observe_something(&mut self) {
        let (ty, depth) = (self.any_type(), self.rng.below(4));
        let value = self.value(ty, depth);
        self.observe(value);
    }

    /// Makes the output depend on a value.
    pub fn observe(&mut self, value: Value) {
        let (mut word, pointer) = (self.digest(value), self.output_word());
        if self.rng.percent(90) {
            let (old, factor) = (self.hidden("Load", word.ty, format!("{pointer}")), self.uint(31));
            let scaled = self.hidden("IMul", word.ty, list([old, factor]));
            word = self.hidden("IAdd", word.ty, list([scaled, word]));
        }
        self.line(format!("OpStore {pointer} {word}"));
    }

    /// A word that depends on all the bits of a scalar, or on a part or two of a composite.
    fn digest(&mut self, value: Value) -> Value {
        let uint = self.types.uint;
        match self.shape(value.ty) {
            Type::Bool => {
                let sides = list([self.uint(5), self.uint(3)]);
                self.hidden("Select", uint, format!("{value}{sides}"))
            }
            Type::Int(32, _) => self.cast(value, uint),
            Type::Int(64, _) | Type::Float(64) if self.rng.percent(80) => {
                let (pair, value) = (self.vector(uint, 2), self.without_nan(value));
                let halves = self.hidden("Bitcast", pair, format!("{value}"));
                self.digest(halves)
            }
            Type::Int(..) => self.hidden("UConvert", uint, format!("{value}")),
            Type::Float(32) => {
                let number = self.without_nan(value);
                self.hidden("Bitcast", uint, format!("{number}"))
            }
            Type::Float(_) => {
                let single = self.hidden("FConvert", self.types.float, format!("{value}"));
                self.digest(single)
            }
            _ => {
                let parts: Vec<(u32, Id)> = (0..).zip(self.parts(value.ty)).collect();
                let words = [0; 2].map(|_| {
                    let (at, ty) = self.rng.pick(&parts);
                    let part = self.hidden("CompositeExtract", ty, format!("{value} {at}"));
                    self.digest(part)
                });
                self.hidden("IAdd", uint, list(words))
            }
        }
    }

    fn without_nan(&mut self, value: Value) -> Value {
        let Type::Float(_) = self.shape(value.ty) else { return value };
        let (is_nan, stand_in) = (self.hidden("IsNan", self.types.bool, format!("{value}")), self.number(value.ty, 7));
        self.hidden("Select", value.ty, list([is_nan, stand_in, value]))
    }
}
