//! Compares the outputs of two runs, and names the first that differs.
//!
//! Only values that are defined in the original are compared. Floats are equal if both are NaN or within the tolerance;
//! other values are compared by bits.

use super::inputs::{BACKGROUND, TestInput, decode_bits, to_float};
use super::plan::{Allocation, FRAMEBUFFER_SIZE, Plan, Role, ScalarSlot, VERTEX_COUNT, format};
use super::trial::RunOutput;
use spirula_exec::{Interface, Kind, Varying, vertex_record};
use std::ops::Range;

/// An output that differs.
pub struct Mismatch {
    pub output: String,
    pub values: [String; 2],
    pub expected: Option<Expected>,
}

/// Where in memory a mismatch is.
pub struct Expected {
    pub store: usize,
    /// Its bytes on each side.
    pub ranges: [Range<usize>; 2],
    /// All that the original left in the store.
    pub bytes: Vec<u8>,
}

/// What one side left in a store, laid out as the original has it.
struct Contents<'a> {
    output: &'a RunOutput,
    store: usize,
    bytes: Vec<u8>,
    /// The size of a vertex record for the original and for this side.
    records: [usize; 2],
}

impl<'a> Contents<'a> {
    fn new(plan: &Plan, store: usize, side: usize, output: &'a RunOutput) -> Self {
        let records = match plan.stores[store].role {
            Role::VertexOutputs(records) => [records[0] as usize, records[side] as usize],
            _ => [usize::MAX; 2],
        };
        Contents { output, store, bytes: output.resources.bytes(output.buffers[store], 0..usize::MAX), records }
    }

    fn map_range(&self, range: Range<usize>) -> Option<Range<usize>> {
        let [from, to] = self.records;
        let start = range.start / from * to + range.start % from;
        (range.start % from + range.len() <= to).then(|| start..start + range.len())
    }

    /// The bits of a cell, unless they are undefined.
    fn get(&self, cell: ScalarSlot) -> Option<u64> {
        let range = self.map_range(cell.bytes()).filter(|range| !self.is_undefined(range.clone()))?;
        self.bytes.get(range).map(decode_bits)
    }

    fn is_undefined(&self, range: Range<usize>) -> bool {
        self.output.resources.is_undefined(self.output.buffers[self.store], range)
    }
}

/// What a run of the original left in its outputs, not counting the depth attachment, which the rasterizer writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// Every output has its initial value.
    Nothing,
    /// Undefined values and nothing else.
    OnlyUndefined,
    /// A defined value that differs from the initial one.
    Defined,
}

pub fn classify_writes(plan: &Plan, case: &TestInput, output: &RunOutput) -> Writes {
    let mut any_undefined = false;
    for (index, store) in plan.stores.iter().enumerate().filter(|(_, store)| store.written) {
        let (left, start) = (Contents::new(plan, index, 0, output), &*case.data[index]);
        any_undefined |= left.is_undefined(0..left.bytes.len());
        let changed = |cell: &ScalarSlot| left.bytes[cell.bytes()] != start[cell.bytes()] && left.get(*cell).is_some();
        if !matches!(store.role, Role::Depth(_)) && left.bytes != *start && store.cells.iter().any(changed) {
            return Writes::Defined;
        }
    }
    if any_undefined { Writes::OnlyUndefined } else { Writes::Nothing }
}

/// How many distinct words, up to 64, the original wrote that are defined, and neither zero nor a float's infinity or NaN.
pub fn count_distinct_outputs(plan: &Plan, case: &TestInput, output: &RunOutput) -> usize {
    let mut distinct = rustc_hash::FxHashSet::default();
    for (index, _) in plan.stores.iter().enumerate().filter(|(_, store)| store.written) {
        let left = Contents::new(plan, index, 0, output);
        let words = left.bytes.as_chunks::<4>().0.iter().zip(case.data[index].as_chunks::<4>().0).zip((0..).step_by(4));
        let changed = words.filter(|&((new, old), offset)| new != old && !left.is_undefined(offset..offset + 4));
        distinct.extend(
            changed
                .map(|((new, _), _)| *new)
                .filter(|&new| new != [0; 4] && f32::from_le_bytes(new).is_finite())
                .take(256),
        );
    }
    distinct.len().min(64)
}

/// Whether two runs left different bytes in the depth attachment.
pub fn differ_in_depth(plan: &Plan, runs: [&RunOutput; 2]) -> bool {
    let mut attachments = plan.stores.iter().enumerate().filter(|(_, store)| matches!(store.role, Role::Depth(_)));
    attachments
        .any(|(index, _)| Contents::new(plan, index, 0, runs[0]).bytes != Contents::new(plan, index, 0, runs[1]).bytes)
}

pub struct Comparison<'a> {
    pub plan: &'a Plan,
    pub sides: [&'a Interface; 2],
    pub tolerance: Option<f64>,
    /// Whether the result still has the means to print.
    pub prints: bool,
}

impl Comparison<'_> {
    pub fn first_mismatch(&self, runs: [&RunOutput; 2]) -> Option<Mismatch> {
        let mut written = (0..self.plan.stores.len()).filter(|&store| self.plan.stores[store].written);
        written.find_map(|store| self.compare_allocation(store, runs)).or_else(|| self.compare_messages(runs))
    }

    /// A mismatch that the order of atomics does not explain. `reversed` is the original's run in the opposite order.
    ///
    /// An output that is the same in both orders is compared as it is. One that is only permuted, like an append buffer,
    /// differs if its words are no such permutation.
    pub fn find_order_independent_mismatch(&self, runs: [&RunOutput; 2], reversed: &RunOutput) -> Option<Mismatch> {
        (0..self.plan.stores.len()).filter(|&store| self.plan.stores[store].written).find_map(|store| {
            let mismatch = self.compare_allocation(store, runs)?;
            let mut words = [runs[0], reversed, runs[1]].map(|run| run.resources.read::<u32>(run.buffers[store]));
            if words[0] == words[1] {
                return Some(mismatch);
            }
            words.iter_mut().for_each(|words| words.sort_unstable());
            let is_exact = self.tolerance.is_none()
                && !runs[0].resources.is_undefined(runs[0].buffers[store], 0..4 * words[0].len());
            (is_exact && words[0] == words[1] && words[0] != words[2]).then_some(mismatch)
        })
    }

    fn compare_allocation(&self, index: usize, runs: [&RunOutput; 2]) -> Option<Mismatch> {
        let store = &self.plan.stores[index];
        let [before, after] = [0, 1].map(|side| Contents::new(self.plan, index, side, runs[side]));
        if before.bytes == after.bytes && !after.is_undefined(0..after.bytes.len()) {
            return None;
        }
        // Bytes that agree as one variable's floats are not held against an alias that sees integers.
        let mut ignored = vec![false; store.size as usize];
        for &cell in store.cells.iter().filter(|cell| cell.kind.is_float()) {
            if before
                .get(cell)
                .is_none_or(|bits| after.get(cell).is_some_and(|other| self.floats_agree(cell.kind, bits, other)))
            {
                ignored[cell.bytes()].fill(true);
            }
        }
        // Undefinedness is tracked by value, so a packed store of an undefined scalar taints the rest of its word.
        for cell in store.cells.iter().filter(|cell| cell.bytes().len() < 4 && matches!(store.role, Role::Buffer(..))) {
            let word = cell.offset as usize & !3;
            if before.is_undefined(word..word + 4) && before.bytes[cell.bytes()] == after.bytes[cell.bytes()] {
                ignored[cell.bytes()].fill(true);
            }
        }
        let is_call_log = matches!(store.role, Role::StageOutputs(_)) && self.sides[0].stage.is_ray_tracing();
        // A buffer's padding and addresses are visible to the host too.
        let raw = (0..if matches!(store.role, Role::Buffer(..)) || is_call_log { store.size } else { 0 })
            .map(|offset| ScalarSlot { offset, kind: Kind::Int(8), signed: false });
        let differs = |&cell: &ScalarSlot| {
            !ignored[cell.bytes()].iter().all(|&byte| byte)
                && before.get(cell).is_some_and(|bits| {
                    after.get(cell).is_none_or(|other| bits != other && !are_canonical_nans(cell.kind, bits, other))
                })
        };
        let cell = store.cells.iter().copied().find(differs);
        for cell in store.cells.iter().filter(|_| cell.is_none()) {
            ignored[cell.bytes()].fill(true);
        }
        let cell = cell.or_else(|| {
            raw.into_iter().find(|&cell| {
                !ignored[cell.offset as usize] && before.get(cell).is_some_and(|bits| after.get(cell) != Some(bits))
            })
        })?;
        let slot = after.map_range(cell.bytes());
        Some(Mismatch {
            output: self.name(store, cell),
            values: [&before, &after].map(|side| format_value(store, cell, side.get(cell))),
            expected: slot.map(|slot| Expected { store: index, ranges: [cell.bytes(), slot], bytes: before.bytes }),
        })
    }

    fn floats_agree(&self, kind: Kind, bits: u64, other: u64) -> bool {
        let [a, b] = [bits, other].map(|bits| to_float(bits, kind.bits()));
        // Fast math promises nothing about infinities and NaNs.
        let is_close = |tolerance: f64| !a.is_finite() || (a - b).abs() <= tolerance * a.abs().max(1.0);
        bits == other || a.is_nan() && b.is_nan() || self.tolerance.is_some_and(is_close)
    }

    /// Invocations print in no fixed order.
    fn compare_messages(&self, runs: [&RunOutput; 2]) -> Option<Mismatch> {
        let mut lists = runs.map(|output| Vec::from_iter(&output.report.messages));
        lists.iter_mut().for_each(|list| list.sort());
        let index = (0..lists[0].len().max(lists[1].len()))
            .find(|&index| self.prints && lists[0].get(index) != lists[1].get(index))?;
        let values = lists.map(|list| list.get(index).map_or("nothing".into(), |message| format!("{message:?}")));
        Some(Mismatch { output: "a printed message".into(), values, expected: None })
    }

    fn name(&self, store: &Allocation, cell: ScalarSlot) -> String {
        let output = |word| {
            self.sides[0]
                .outputs
                .iter()
                .find(|output: &&Varying| output.word == word)
                .map_or(&store.name, |output| &output.name)
        };
        let pixel = |bytes: u32| {
            format!("at pixel ({}, {})", cell.offset / bytes % FRAMEBUFFER_SIZE, cell.offset / bytes / FRAMEBUFFER_SIZE)
        };
        match &store.role {
            &Role::Buffer(side, ty) | &Role::PushConstants(side, ty) => {
                let (types, mut path) = (&self.sides[side].types, None);
                types.fields(ty, store.size.into(), |field, steps| {
                    if let Some(lane) = field.offsets().position(|offset| offset == u64::from(cell.offset)) {
                        path = Some(
                            types.spell(steps) + &if field.lanes > 1 { format!("[{lane}]") } else { String::new() },
                        );
                    }
                });
                format!("{}{} (byte {})", store.name, path.unwrap_or_default(), cell.offset)
            }
            Role::Image(texture) => {
                let bytes = u32::from(format(&texture.format).bytes());
                let (texel, [width, height, _]) = (cell.offset / bytes / texture.samples, texture.size);
                let (x, y, z) = (texel % width, texel / width % height, texel / width / height);
                format!("{} at texel ({x}, {y}, {z}), byte {}", store.name, cell.offset % bytes)
            }
            Role::Color(location, _) => {
                format!("{} {}", output(vertex_record::LOCATIONS + 4 * location + cell.offset / 4 % 4), pixel(16))
            }
            Role::StageOutputs(stride) => {
                let output =
                    self.sides[0].records.outputs.iter().find(|output| output.word == cell.offset % stride / 4);
                format!("{} of record {}", output.map_or(&store.name, |output| &output.name), cell.offset / stride)
            }
            Role::VertexOutputs(_) => {
                let record = store.size / VERTEX_COUNT;
                format!("{} of vertex {}", output(cell.offset % record / 4), cell.offset / record)
            }
            _ => format!("{} {}", store.name, pixel(4)),
        }
    }
}

/// Whether two integers are the bits of the NaNs that arithmetic makes, whose sign nothing specifies.
fn are_canonical_nans(kind: Kind, a: u64, b: u64) -> bool {
    kind == Kind::Int(32) && [a, b].iter().all(|bits| bits & 0x7fff_ffff == 0x7fc0_0000)
}

fn format_value(store: &Allocation, cell: ScalarSlot, bits: Option<u64>) -> String {
    match bits {
        None => "undefined".into(),
        Some(bits) if !store.is_input() && bits == u64::from(BACKGROUND) => "not written".into(),
        Some(bits) => format!("{} ({bits:#x})", spirula_exec::show_scalar(cell.kind, cell.signed, &bits.to_le_bytes())),
    }
}
