//! One seeded edit to a valid module: an operand, a type, an opcode, an edge, a decoration, a mode or a capability.
//!
//! Edits keep to the grammar where they can, so that most mutants get past the parser and reach the rules.

use spirula_grammar::{Category, Op, Operand, OperandKind, version};
use spirula_text::{HEADER_WORDS, Instruction, Parser};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().max(1)))
    }

    fn among<T: Copy>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        self.pick(&items.collect::<Vec<_>>()).copied()
    }
}

struct Mutator<'a> {
    words: &'a [u32],
    instructions: Vec<Instruction<'a>>,
    random: &'a mut Random,
}

/// A module that differs from `words` by one edit.
pub fn mutate(words: &[u32], random: &mut Random) -> Vec<u32> {
    let instructions = Parser::new(words).into_iter().flatten().flatten().collect();
    let mut mutator = Mutator { words, instructions, random };
    std::iter::repeat_with(|| mutator.edit()).flatten().find(|mutant| mutant != words).unwrap_or_default()
}

fn encode(op: Op, words: &[u32]) -> Vec<u32> {
    [&[(words.len() as u32 + 1) << 16 | u32::from(op.0)], words].concat()
}

impl<'a> Mutator<'a> {
    fn edit(&mut self) -> Option<Vec<u32>> {
        match self.random.below(40) {
            0..10 => self.id_operand(|_| true),
            10..14 => self.id_operand(|op| {
                matches!(op, Op::Branch | Op::BranchConditional | Op::Switch | Op::LoopMerge | Op::SelectionMerge)
            }),
            14..17 => self.result_type(),
            17..25 => self.literal(),
            25..29 => self.opcode(),
            29..32 => self.choose(|i| i.result == 0).map(|i| self.splice(&i, &[])),
            32 => self.shift(),
            33..37 => self.decorate(),
            37 => self.append(Op::ExecutionMode, OperandKind::ExecutionMode),
            38 => self.append(Op::Capability, OperandKind::Capability),
            _ => Some([&[self.words[0], version(1, self.random.below(7) as u8)], &self.words[2..]].concat()),
        }
    }

    /// An instruction, with each opcode equally likely so that rare ones get their turn.
    fn choose(&mut self, predicate: impl Fn(&Instruction) -> bool) -> Option<Instruction<'a>> {
        let candidates = || self.instructions.iter().filter(|i| predicate(i) && !matches!(i.op, Op::Name | Op::Source));
        let mut ops: Vec<_> = candidates().map(|i| i.op).collect();
        if self.random.below(3) > 0 {
            ops.sort();
            ops.dedup();
        }
        let op = *self.random.pick(&ops)?;
        self.random.among(candidates().filter(|i| i.op == op)).copied()
    }

    fn whole(&self, i: &Instruction) -> &'a [u32] {
        &self.words[i.offset..][..(self.words[i.offset] >> 16) as usize]
    }

    fn splice(&self, i: &Instruction, replacement: &[u32]) -> Vec<u32> {
        [&self.words[..i.offset], replacement, &self.words[i.offset + self.whole(i).len()..]].concat()
    }

    /// The module with the operand words `range` of one instruction replaced.
    fn with_operands(&self, i: &Instruction, range: std::ops::Range<usize>, new: &[u32]) -> Vec<u32> {
        let head = &self.whole(i)[1..self.whole(i).len() - i.operands.len()];
        self.splice(i, &encode(i.op, &[head, &i.operands[..range.start], new, &i.operands[range.end..]].concat()))
    }

    fn operand(&mut self, i: &Instruction, predicate: impl Fn(OperandKind) -> bool) -> Option<Operand> {
        let mut operands = Vec::new();
        i.decode(|operand| operands.extend(predicate(operand.kind).then_some(operand))).ok()?;
        self.random.pick(&operands).copied()
    }

    /// Another id: mostly one of the same kind as `old`, and defined before `user` unless it is a label.
    fn other_id(&mut self, user: &Instruction, old: u32) -> Option<u32> {
        let old = *self.instructions.iter().find(|i| i.result == old)?;
        let likeness = self.random.below(8);
        let alike = |i: &&Instruction| match likeness {
            0 => true,
            _ if old.op == Op::Label => i.op == Op::Label,
            _ if i.offset > user.offset && old.offset < user.offset => false,
            1..4 => i.op == old.op,
            4 => i.ty == old.ty && i.info.has_type() == old.info.has_type(),
            _ => i.info.has_type() == old.info.has_type() && i.op != Op::Label,
        };
        self.random.among(self.instructions.iter().filter(alike).map(|i| i.result).filter(|&id| id != 0))
    }

    fn id_operand(&mut self, predicate: impl Fn(Op) -> bool) -> Option<Vec<u32>> {
        let i = self.choose(|i| predicate(i.op))?;
        let at = self.operand(&i, OperandKind::is_id)?.start;
        let new = self.other_id(&i, i.operands[at])?;
        Some(self.with_operands(&i, at..at + 1, &[new]))
    }

    fn result_type(&mut self) -> Option<Vec<u32>> {
        let i = self.choose(|i| i.ty != 0)?;
        let mut words = self.words.to_vec();
        words[i.offset + 1] = self.other_id(&i, i.ty)?;
        Some(words)
    }

    /// An enumerant with made-up parameters. The early enumerants, which are those of the core, are likelier.
    fn enumerant(&mut self, kind: OperandKind) -> Option<Vec<u32>> {
        let all = kind.enumerants();
        let limit =
            if self.random.below(3) == 0 { all.len() } else { all.iter().filter(|e| e.value() < 64).count().max(1) };
        let enumerant = self.random.pick(&all[..limit.min(all.len())])?;
        let mut words = vec![enumerant.value()];
        for parameter in enumerant.parameters() {
            words.extend(match parameter.kind.category() {
                Category::Id => vec![self.choose(|i| i.op == Op::Constant)?.result],
                Category::Literal => vec![*self.random.pick(&[0, 1, 2, 3, 4, 8, 16])?],
                _ => self.enumerant(parameter.kind)?,
            });
        }
        Some(words)
    }

    fn literal(&mut self) -> Option<Vec<u32>> {
        let i = self.choose(|_| true)?;
        let Operand { kind, start, .. } =
            self.operand(&i, |kind| !kind.is_id() && kind != OperandKind::LiteralString)?;
        let old = i.operands[start];
        if kind.category() == Category::Literal {
            let new = [
                old.wrapping_add(1),
                old.wrapping_sub(1),
                old.wrapping_mul(2),
                old / 2,
                0,
                self.random.below(80) as u32,
            ];
            let new = *self.random.pick(&new)?;
            return Some(self.with_operands(&i, start..start + 1, &[new]));
        }
        let mut new = self.enumerant(kind)?;
        let parameters: usize =
            kind.split(old).filter_map(|value| kind.enumerant(value)).map(|e| e.parameters().len()).sum();
        let end = (start + 1 + parameters).min(i.operands.len());
        if kind.category() == Category::BitEnum && new[0] > old && self.random.below(2) == 0 {
            new = [&[old | new[0]], &i.operands[start + 1..end], &new[1..]].concat();
        }
        Some(self.with_operands(&i, start..end, &new))
    }

    fn opcode(&mut self) -> Option<Vec<u32>> {
        let i = self.choose(|_| true)?;
        let form = |op: Op| op.info().map(|info| (info.class(), info.has_type(), info.has_result()));
        let fits =
            |op: &Op| op.info().is_some_and(|info| (info.min_words()..=info.max_words()).contains(&i.operands.len()));
        let near = |op: &Op| op.0.abs_diff(i.op.0) < 60;
        let op = self.random.among(Op::all().filter(near).filter(|&op| form(op) == form(i.op)).filter(fits))?;
        Some(self.splice(&i, &encode(op, &self.whole(&i)[1..])))
    }

    /// Swaps an instruction with the next, or repeats one.
    fn shift(&mut self) -> Option<Vec<u32>> {
        let i = self.choose(|_| true)?;
        if i.result == 0 && self.random.below(2) == 0 {
            return Some(self.splice(&i, &self.whole(&i).repeat(2)));
        }
        let next = self.instructions.iter().find(|next| next.offset > i.offset)?;
        let mut words = self.words.to_vec();
        words[i.offset..next.offset + self.whole(next).len()].rotate_left(self.whole(&i).len());
        Some(words)
    }

    fn decorate(&mut self) -> Option<Vec<u32>> {
        let anything = self.random.below(3) == 0;
        let target = self.choose(|i| i.result != 0 && (anything || matches!(i.op, Op::Variable | Op::TypeStruct)))?;
        let decoration = self.enumerant(OperandKind::Decoration)?;
        let added = if target.op == Op::TypeStruct && self.random.below(3) > 0 {
            let member = self.random.below(target.operands.len().max(1)) as u32;
            encode(Op::MemberDecorate, &[&[target.result, member], &*decoration].concat())
        } else {
            encode(Op::Decorate, &[&[target.result], &*decoration].concat())
        };
        let types = self.instructions.iter().find(|i| i.info.name().starts_with("OpType"))?;
        Some(self.splice(types, &[&added, self.whole(types)].concat()))
    }

    /// Adds a capability, or a mode for an entry point.
    fn append(&mut self, op: Op, kind: OperandKind) -> Option<Vec<u32>> {
        let mut operands = self.enumerant(kind)?;
        let mut at = HEADER_WORDS;
        if op == Op::ExecutionMode {
            let entry = self.instructions.iter().rfind(|i| i.op == Op::EntryPoint)?;
            operands.insert(0, entry.operands[1]);
            at = entry.offset + self.whole(entry).len();
        }
        Some([&self.words[..at], &encode(op, &operands), &self.words[at..]].concat())
    }
}
