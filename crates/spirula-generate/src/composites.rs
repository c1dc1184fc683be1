//! Expressions of any type: leaves, choices, and putting composites together and taking them apart.

use crate::{Generator, Id, Value, list};

impl Generator {
    /// A value of this type, from an expression at most `depth` operations deep.
    pub fn value(&mut self, ty: Id, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let is_composite = !self.parts(ty).is_empty();
        let found = match self.rng.below(20) {
            0 | 1 => None,
            2 => self.call(Some(ty)),
            3 | 4 => self.select(ty, depth),
            5 | 6 => self.extract(ty, depth),
            7 => {
                let original = self.value(ty, depth);
                Some(self.emit("CopyObject", ty, format!("{original}")))
            }
            8..=13 if is_composite => Some(self.composite(ty, depth)),
            _ => self.arithmetic(ty, depth).or_else(|| is_composite.then(|| self.composite(ty, depth))),
        };
        found.unwrap_or_else(|| self.leaf(ty))
    }

    /// A value that is in scope, in memory, an input or a constant.
    pub fn leaf(&mut self, ty: Id) -> Value {
        let found = match self.rng.below(10) {
            0 => None,
            1..=4 => self.load(ty).or_else(|| self.known(ty)).or_else(|| self.input(ty)),
            5 | 6 => self.input(ty),
            _ => self.known(ty).or_else(|| self.input(ty)),
        };
        found.unwrap_or_else(|| self.constant(ty))
    }

    pub fn known(&mut self, ty: Id) -> Option<Value> {
        let fitting: Vec<Value> = self.body.scope.iter().copied().filter(|value| value.ty == ty).collect();
        self.rng.recent(&fitting)
    }

    pub fn condition(&mut self) -> Value {
        let depth = self.rng.pick(&[0, 0, 1, 1, 2]);
        if self.rng.percent(8) { self.constant(self.types.bool) } else { self.value(self.types.bool, depth) }
    }

    fn select(&mut self, ty: Id, depth: u32) -> Option<Value> {
        let lanes = if self.minor >= 4 && self.rng.percent(50) { 1 } else { self.lanes(ty).1 };
        if self.minor < 4 && lanes == 1 && !self.parts(ty).is_empty() {
            return None;
        }
        let chooser = self.vector(self.types.bool, lanes);
        let condition = self.operand(chooser, depth);
        let (mut a, mut b) = (self.operand(ty, depth), self.operand(ty, depth));
        if self.rng.percent(20) {
            let other = self.leaf(ty);
            let side = if self.rng.percent(50) { &mut a } else { &mut b };
            *side = self.emit("Select", ty, format!("{condition} {side} {other}"));
        }
        Some(self.emit("Select", ty, format!("{condition} {a} {b}")))
    }

    /// Like [`value`](Self::value), but often a constant.
    pub fn operand(&mut self, ty: Id, depth: u32) -> Value {
        if self.rng.percent(35) { self.constant(ty) } else { self.value(ty, depth) }
    }

    pub fn contains(&self, whole: Id, part: Id) -> bool {
        whole == part || self.parts(whole).into_iter().any(|inner| self.contains(inner, part))
    }

    /// The indices of some `part` within a type that contains one.
    pub fn path(&mut self, mut whole: Id, part: Id) -> Vec<u32> {
        let mut path = Vec::new();
        while whole != part {
            let ways: Vec<(u32, Id)> = (0..).zip(self.parts(whole)).filter(|way| self.contains(way.1, part)).collect();
            let (index, inner) = self.rng.pick(&ways);
            path.push(index);
            whole = inner;
        }
        path
    }

    fn extract(&mut self, ty: Id, depth: u32) -> Option<Value> {
        let holds = |&whole: &Id| whole != ty && self.contains(whole, ty);
        let wholes: Vec<Id> = self.types.pool.iter().copied().filter(holds).collect();
        let whole = self.rng.recent(&wholes)?;
        let (composite, (_, lanes)) = (self.value(whole, depth), self.lanes(whole));
        if lanes > 1 && self.rng.percent(30) {
            let index = self.index(lanes);
            return Some(self.emit("VectorExtractDynamic", ty, format!("{composite} {index}")));
        }
        let path = self.path(whole, ty);
        Some(self.emit("CompositeExtract", ty, format!("{composite}{}", list(path))))
    }

    fn composite(&mut self, ty: Id, depth: u32) -> Value {
        let (parts, (scalar, lanes)) = (self.parts(ty), self.lanes(ty));
        let inner_depth = if parts.len() > 3 { 0 } else { depth };
        match self.rng.below(if lanes > 1 { 10 } else { 5 }) {
            0 => {
                let values = list(parts.into_iter().map(|part| self.operand(part, inner_depth)));
                self.emit("CompositeConstruct", ty, values)
            }
            1 => self.rebuild(ty, depth),
            2 => (0..).zip(parts).fold(self.undef(ty), |base, (at, part)| {
                let object = self.operand(part, 0);
                self.hidden("CompositeInsert", ty, format!("{object} {base} {at}"))
            }),
            3 | 4 => {
                let mut part = self.rng.pick(&parts);
                while !self.parts(part).is_empty() && self.rng.percent(50) {
                    part = self.rng.pick(&self.parts(part));
                }
                let (base, object, path) = (self.operand(ty, depth), self.operand(part, depth), self.path(ty, part));
                self.emit("CompositeInsert", ty, format!("{object} {base}{}", list(path)))
            }
            5 => {
                let (base, object, index) = (self.value(ty, depth), self.leaf(scalar), self.index(lanes));
                self.emit("VectorInsertDynamic", ty, format!("{base} {object} {index}"))
            }
            6 if lanes > 2 => {
                let first = 1 + self.rng.below(lanes - 1);
                let pieces = [first, lanes - first].map(|count| {
                    let piece = self.vector(scalar, count);
                    self.operand(piece, depth)
                });
                self.emit("CompositeConstruct", ty, list(pieces))
            }
            6 | 7 => {
                let lane = self.value(scalar, depth);
                self.emit("CompositeConstruct", ty, list(vec![lane; lanes as usize]))
            }
            _ => self.shuffle(ty, depth),
        }
    }

    /// Constructs a composite mostly from the parts of another.
    fn rebuild(&mut self, ty: Id, depth: u32) -> Value {
        let source = self.value(ty, depth);
        let values = list((0..).zip(self.parts(ty)).map(|(at, part)| {
            if self.rng.percent(75) {
                self.emit("CompositeExtract", part, format!("{source} {at}"))
            } else {
                self.leaf(part)
            }
        }));
        self.emit("CompositeConstruct", ty, values)
    }

    fn shuffle(&mut self, ty: Id, depth: u32) -> Value {
        let (scalar, lanes) = self.lanes(ty);
        let counts = [0; 2].map(|_| self.rng.pick(&[lanes, lanes, 2, 3, 4]));
        let sources = list(counts.map(|count| {
            let source = self.vector(scalar, count);
            self.operand(source, depth)
        }));
        let mut picks: Vec<u32> = (0..lanes).map(|_| self.rng.below(counts[0] + counts[1])).collect();
        if self.rng.percent(85) {
            return self.emit("VectorShuffle", ty, sources + &list(picks));
        }
        let (open, object) = (self.rng.below(lanes), self.leaf(scalar));
        picks[open as usize] = u32::MAX;
        let base = self.hidden("VectorShuffle", ty, sources + &list(picks));
        self.emit("CompositeInsert", ty, format!("{object} {base} {open}"))
    }
}
