//! Generates inputs, and mutates them.
//!
//! Sizes, strides and indices are in range only when they are small or equal, while arithmetic needs varied values, so
//! each allocation is filled from one of several distributions. A seed gives the same inputs on every platform.

use super::plan::{Allocation, FRAMEBUFFER_SIZE, MAX_CONTROL_SCALARS, Plan, Role, ScalarSlot, VERTEX_COUNT};

use fastrand::Rng;
use spirula_exec::{AddressMode, CompareOp, Filter, Geometry, Instance, Kind, Primitives, Resources, Sampler, Scalar};
use spirula_grammar::Op;
use spirula_ir::Module;
use spirula_ir::scalar::float_to_half;
use std::rc::Rc;

/// What an attachment holds until a fragment is written: a float between 0 and 1 that nothing is likely to compute.
pub const BACKGROUND: u32 = 0x3f2b_cdef;

/// The little-endian number of up to eight bytes.
pub fn decode_bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Some scalars of one allocation.
pub struct Selection {
    pub store: usize,
    pub cells: Vec<ScalarSlot>,
}

/// How many inputs are new before any is varied.
pub const SEED_INPUT_COUNT: u32 = 6;
/// The numbers of those in which every integer is from 1 to 4, and so a valid size.
pub const SMALL_POSITIVE_SEEDS: [u32; 3] = [0, 2, 4];

/// One input of a shader.
#[derive(Clone)]
pub struct TestInput {
    /// The bytes of each store of the plan, but for device addresses.
    pub data: Vec<Rc<Vec<u8>>>,
    /// The distribution that each store was last filled from.
    styles: Vec<Style>,
    pub samplers: Vec<Sampler>,
    /// The workgroups of a dispatch. A draw with just one is cut down to one vertex or pixel.
    pub groups: [u32; 3],
}

impl TestInput {
    pub fn is_single(&self) -> bool {
        self.groups == [1; 3]
    }

    pub fn read_scalar(&self, store: usize, cell: ScalarSlot) -> u64 {
        decode_bits(&self.data[store][cell.bytes()])
    }

    pub fn write_scalar(&mut self, store: usize, cell: ScalarSlot, bits: u64) {
        Rc::make_mut(&mut self.data[store])[cell.bytes()].copy_from_slice(&bits.to_le_bytes()[..cell.bytes().len()]);
    }
}

/// The constants of the modules, which their branches are likely to compare with.
#[derive(Default)]
pub struct Dictionary {
    integers: Vec<u64>,
    floats: Vec<f64>,
}

impl Dictionary {
    pub fn new(modules: [&Module; 2]) -> Dictionary {
        let (mut integers, mut floats) = (vec![0, 1], vec![0.0, 1.0]);
        for module in modules {
            for id in module.insts() {
                match (module.op(id), module.scalar_width(module.ty(id))) {
                    (Op::Switch, _) => integers.extend(module.cases(id).map(|case| case.0)),
                    (Op::Constant | Op::SpecConstant, Some(width)) => {
                        match (module.op(module.ty(id)), module.literal_bits(id)) {
                            (Op::TypeInt, Some(bits)) => integers.push(bits),
                            (_, Some(bits)) => floats.push(to_float(bits, width)),
                            _ => {}
                        }
                    }
                    _ => {}
                }
            }
        }
        integers.sort_unstable();
        integers.dedup();
        floats.retain(|float| float.is_finite());
        floats.sort_unstable_by(f64::total_cmp);
        floats.dedup();
        Dictionary { integers, floats }
    }
}

pub fn to_float(bits: u64, width: u32) -> f64 {
    Scalar::from_kind(Kind::Float(width as u8), false).to_float(bits)
}

fn from_float(value: f64, width: u8) -> u64 {
    match width {
        16 => float_to_half(value as f32).into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

#[derive(Clone, Copy)]
enum Integers {
    Same(u64),
    OneOf([u64; 4]),
    /// From the first up to the second.
    Range(u32, u32),
    /// Powers of two, with exponents below this.
    Powers(u32),
    /// What counts, offsets and strides tend to be.
    Sizes,
    /// Each scalar's position, as in a table of indices.
    Counting,
    Dictionary,
    Edges,
    /// The bits of floats, as in a buffer of raw words.
    Floats,
    Any,
    Mixed,
}

#[derive(Clone, Copy)]
enum Floats {
    Same(f64),
    /// From the first up to the second.
    Range(f64, f64),
    Whole,
    Dictionary,
    Edges,
    Mixed,
}

type Style = (Integers, Floats);

/// A seeded source of inputs.
pub struct InputGenerator<'a> {
    rng: Rng,
    dictionary: &'a Dictionary,
    /// Keep floats finite and of a moderate size, as fast math may assume.
    moderate: bool,
    /// The estimated cost of its work, in the executor's steps.
    pub cost: u64,
}

impl<'a> InputGenerator<'a> {
    pub fn new(seed: u64, dictionary: &'a Dictionary, moderate: bool) -> Self {
        InputGenerator { rng: Rng::with_seed(seed), dictionary, moderate, cost: 0 }
    }

    pub fn next_index(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    pub fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next_index(choices.len())]
    }

    pub fn try_choose<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.choose(choices))
    }

    /// Chooses an element, and favors the first ones.
    pub fn choose_early<T: Copy>(&mut self, choices: &[T]) -> T {
        let count = 1 + self.next_index(choices.len());
        self.choose(&choices[..count])
    }

    /// Chooses an index with a probability in proportion to its weight. Returns `None` if all weights are zero.
    pub fn choose_weighted(&mut self, weights: &[u64]) -> Option<usize> {
        self.cost += 4 * weights.len() as u64;
        let mut rest = self.rng.u64(..=weights.iter().sum::<u64>().checked_sub(1)?);
        weights.iter().position(|&weight| rest.checked_sub(weight).map(|next| rest = next).is_none())
    }

    /// A value for a specialization constant, near its default or small: many are sizes.
    pub fn generate_specialization(&mut self, kind: Kind, default: u64) -> u64 {
        match kind {
            Kind::Bool => self.next_index(2) as u64,
            Kind::Float(width) => from_float(self.float(Floats::Range(-2.0, 2.0)), width),
            Kind::Int(_) => {
                let [successor, double] = [default.wrapping_add(1), default.wrapping_mul(2)];
                self.choose(&[default, successor, successor, double, default / 2, 0, 1, 2, 3, 4, 6, 8, 32])
            }
        }
    }

    /// A new input. The first few of a run, by `number`, are those that most shaders are defined on.
    pub fn generate_input(&mut self, plan: &Plan, number: u32) -> TestInput {
        let seed_styles: [_; SEED_INPUT_COUNT as usize] = [
            Integers::Range(1, 5),
            Integers::Any,
            Integers::Same(1),
            Integers::Range(0, 3),
            Integers::Same(4),
            Integers::Same(0),
        ];
        let shared = match seed_styles.get(number as usize) {
            Some(&integers) => Some((integers, Floats::Range(0.0, 1.0))),
            None => self.rng.bool().then(|| self.style()),
        };
        let styles = Vec::from_iter(plan.stores.iter().map(|_| shared.unwrap_or_else(|| self.style())));
        let data = plan.stores.iter().zip(&styles).map(|(store, &style)| Rc::new(self.fill(store, style))).collect();
        let samplers = (0..plan.samplers).map(|_| self.sampler()).collect();
        TestInput { data, styles, samplers, groups: self.generate_groups() }
    }

    /// The input for `plan` that starts each allocation with the bytes that `old` has for it.
    pub fn resize_input(&mut self, plan: &Plan, old: &TestInput) -> TestInput {
        if (old.data.len(), old.samplers.len()) != (plan.stores.len(), plan.samplers) {
            return self.generate_input(plan, 0);
        }
        let mut input = old.clone();
        for (index, store) in plan.stores.iter().enumerate() {
            if !store.is_input() || old.data[index].len() != store.size as usize {
                let mut bytes = self.fill(store, old.styles[index]);
                bytes
                    .iter_mut()
                    .zip(old.data[index].iter())
                    .filter(|_| store.is_input())
                    .for_each(|(to, from)| *to = *from);
                input.data[index] = Rc::new(bytes);
            }
        }
        input
    }

    /// Mutates a few scalars or allocations of `input`.
    pub fn mutate_input(&mut self, plan: &Plan, input: &mut TestInput) {
        let is_variable = |store: &Allocation| store.is_input() && !store.cells.is_empty();
        let stores = Vec::from_iter((0..plan.stores.len()).filter(|&index| is_variable(&plan.stores[index])));
        let controls = Vec::from_iter(stores.iter().copied().filter(|&index| plan.stores[index].is_control_input()));
        if self.next_index(5) == 0 {
            input.groups = self.generate_groups();
            input.samplers.fill_with(|| self.sampler());
        }
        for _ in 0..self.choose(&[1, 1, 2, 3, 6]) * usize::from(!stores.is_empty()) {
            let choices = if controls.is_empty() || self.next_index(3) == 0 { &stores } else { &controls };
            let index = self.choose(choices);
            let store = &plan.stores[index];
            if self.next_index(16) < if store.is_control_input() { 1 } else { 12 } {
                // Varied values let a difference reach the outputs.
                let varied =
                    (self.choose(&[Integers::Any, Integers::Floats, input.styles[index].0]), Floats::Range(-1.0, 1.0));
                input.styles[index] = if self.rng.bool() { varied } else { self.style() };
                input.data[index] = Rc::new(self.fill(store, input.styles[index]));
            } else {
                // What comes before a long array matters more than any one element.
                let reach = store.cells.len().min(self.choose(&[16, MAX_CONTROL_SCALARS, MAX_CONTROL_SCALARS]));
                let selection = Selection { store: index, cells: vec![self.choose(&store.cells[..reach])] };
                self.mutate_scalars(plan, input, &selection, &[]);
            }
        }
    }

    /// Replaces a random half of the scalars that control the shader by those of `other`.
    pub fn cross_inputs(&mut self, plan: &Plan, input: &mut TestInput, other: &TestInput) {
        for ((index, store), bytes) in plan.stores.iter().enumerate().zip(&other.data) {
            if store.is_control_input() && bytes.len() == store.size as usize {
                let cells = store.cells.iter().filter(|_| self.rng.bool());
                cells.for_each(|&cell| input.write_scalar(index, cell, other.read_scalar(index, cell)));
            }
        }
    }

    /// Gives new values to the scalars of `selection`. They are often among `integers`, the first ones most often.
    pub fn mutate_scalars(&mut self, plan: &Plan, input: &mut TestInput, selection: &Selection, integers: &[u64]) {
        let (Selection { store, cells }, mut style) = (selection, self.style());
        match (self.next_index(8), &cells[..]) {
            (0..4, _) if !integers.is_empty() => {
                let mut choose_integer =
                    |_| self.choose_early(integers).wrapping_add_signed(self.choose(&[0, 0, 0, 0, 1, -1]));
                style.0 = Integers::OneOf([0; 4].map(&mut choose_integer));
            }
            // Sizes and strides tend to be multiples and products of each other.
            (..6, &[cell]) if cell.kind.is_int() => {
                let (old, others) = (input.read_scalar(*store, cell), &plan.stores[*store].cells);
                let [a, b] = [0; 2]
                    .map(|_| input.read_scalar(*store, self.choose(&others[..others.len().min(MAX_CONTROL_SCALARS)])));
                let size = self.choose(&[2, 3, 4, 5, 8, 16, 32, 64, 128, 256, 512]);
                let [double, product] = [old.wrapping_mul(2), a.wrapping_mul(b)];
                style.0 = Integers::Same(self.choose(&[
                    old.wrapping_add(1),
                    old.wrapping_add(size),
                    double,
                    old / 2,
                    a,
                    product,
                    size,
                    size,
                ]));
            }
            _ => {}
        }
        self.cost += cells.len() as u64;
        for (position, &cell) in cells.iter().enumerate() {
            self.set(&mut Rc::make_mut(&mut input.data[*store])[..], cell, position, style);
        }
    }

    /// The bytes of an acceleration structure around the origin, with opaque and other triangles and boxes.
    fn generate_scene(&mut self) -> Vec<u8> {
        let geometries = [0, 1, 2, 3].map(|index| {
            let mut make_point = |low, high| [0; 3].map(|_| self.float(Floats::Range(low, high)) as f32);
            let primitives = match index {
                0 | 1 => Primitives::Triangles((0..6).map(|_| [0; 3].map(|_| make_point(-8.0, 8.0))).collect()),
                _ => Primitives::Boxes(vec![[make_point(-3.0, 1.0), make_point(1.0, 4.0)]]),
            };
            Geometry { primitives, is_opaque: index % 2 == 0 }
        });
        let (mut resources, mut instance) =
            (Resources::new(), Instance { custom_index: self.rng.u32(..4), ..Instance::new(&geometries) });
        instance.transform[0][3] = 0.5;
        resources.acceleration_structure(&[instance]).map(|buffer| resources.read(buffer)).unwrap_or_default()
    }

    pub fn generate_groups(&mut self) -> [u32; 3] {
        self.choose(&[[1, 1, 1], [1, 1, 1], [2, 1, 1], [2, 1, 1], [3, 1, 1], [1, 2, 2], [1, 2, 1]])
    }

    fn sampler(&mut self) -> Sampler {
        let filter = self.choose(&[Filter::Nearest, Filter::Linear]);
        let mode = self.choose(&[
            AddressMode::Repeat,
            AddressMode::Repeat,
            AddressMode::MirroredRepeat,
            AddressMode::ClampToEdge,
        ]);
        let compare = self.choose(&[CompareOp::Less, CompareOp::GreaterOrEqual]);
        Sampler { mag_filter: filter, min_filter: filter, address_modes: [mode; 3], compare, ..Sampler::default() }
    }

    fn style(&mut self) -> Style {
        use Integers as I;
        let (same, level) =
            (self.choose(&[0, 1, 1, 2, 3, 4, 8, 16, 32, 64, 256]), self.choose(&[0.0, 0.5, 1.0, 1.0, -1.0, 2.0]));
        let small = [
            I::Same(same),
            I::Same(same),
            I::Range(0, 2),
            I::Range(0, 4),
            I::Range(1, 5),
            I::Range(0, 16),
            I::Range(1, 64),
            I::Powers(8),
            I::Sizes,
            I::Sizes,
        ];
        let wide = [I::Counting, I::Dictionary, I::Dictionary, I::Edges, I::Floats, I::Any, I::Any, I::Mixed, I::Mixed];
        let integers = if self.rng.bool() { self.choose(&small) } else { self.choose(&wide) };
        let range = self.choose(&[(0.0, 1.0), (0.0, 1.0), (-1.0, 1.0), (-1.0, 1.0), (0.0, 16.0), (-300.0, 300.0)]);
        let range = Floats::Range(range.0, range.1);
        (
            integers,
            self.choose(&[
                range,
                range,
                range,
                range,
                Floats::Same(level),
                Floats::Whole,
                Floats::Dictionary,
                Floats::Mixed,
                Floats::Edges,
            ]),
        )
    }

    fn fill(&mut self, store: &Allocation, mut style: Style) -> Vec<u8> {
        let words = store.size as usize / 4;
        match &store.role {
            Role::Scene => return self.generate_scene(),
            Role::Color(..) | Role::Depth(_) => return BACKGROUND.to_le_bytes().repeat(words),
            Role::Corners(_) => {
                return (0..VERTEX_COUNT).flat_map(get_vertex_position).flat_map(f32::to_le_bytes).collect();
            }
            Role::VertexOutputs(_) | Role::StageOutputs(_) => return vec![0; 4 * words],
            // Small integers would all be nearly black.
            Role::Image(texture) if texture.format.contains("NORM") => style.0 = Integers::Any,
            _ => {}
        }
        let mut bytes = vec![0; 4 * words];
        self.cost += store.cells.len() as u64;
        for (position, &cell) in store.cells.iter().enumerate().rev() {
            self.set(&mut bytes, cell, position, style);
        }
        bytes
    }

    fn set(&mut self, bytes: &mut [u8], cell: ScalarSlot, position: usize, (integers, floats): Style) {
        let bits = match cell.kind {
            Kind::Float(width) => from_float(self.float(floats), width),
            Kind::Int(width) => self.integer(integers, width, position),
            Kind::Bool => self.integer(integers, 32, position) & 1,
        };
        bytes[cell.bytes()].copy_from_slice(&bits.to_le_bytes()[..cell.bytes().len()]);
    }

    fn integer(&mut self, style: Integers, width: u8, position: usize) -> u64 {
        let (top, dictionary) = (1u64 << (width - 1), self.dictionary);
        match style {
            Integers::Same(value) => value,
            Integers::OneOf(values) => self.choose(&values),
            Integers::Range(low, high) => self.rng.u32(low..high).into(),
            Integers::Powers(count) => 1 << self.rng.u32(..count),
            Integers::Sizes => self.choose(&[0, 0, 1, 1, 1, 1, 2, 2, 3, 4, 8, 32, 64, 256]),
            Integers::Counting => position as u64,
            Integers::Dictionary => {
                self.choose(&dictionary.integers).wrapping_add_signed(self.choose(&[0, 0, 0, 1, -1]))
            }
            Integers::Edges => self.choose(&[0, 1, u64::MAX, u64::MAX - 1, top, top - 1, 31, 32, 255, 0xffff]),
            Integers::Floats => from_float(self.float(Floats::Range(-1.0, 2.0)), width.max(16)),
            Integers::Any => self.rng.u64(..),
            Integers::Mixed => {
                let style = self.choose(&[Integers::Range(0, 8), Integers::Dictionary, Integers::Edges, Integers::Any]);
                self.integer(style, width, position)
            }
        }
    }

    fn float(&mut self, style: Floats) -> f64 {
        let dictionary = self.dictionary;
        match style {
            Floats::Same(value) => value,
            Floats::Range(low, high) => low + (high - low) * f64::from(self.rng.u32(..)) / 4_294_967_296.0,
            Floats::Whole => self.rng.i32(-2..=8).into(),
            Floats::Dictionary => {
                let value = self.choose(&dictionary.floats) * self.choose(&[1.0, 1.0, 1.0, 0.99, 1.01]);
                if self.moderate { value.clamp(-1e3, 1e3) } else { value }
            }
            Floats::Edges if self.moderate => self.choose(&[0.0, 1.0, -1.0]),
            Floats::Edges => {
                self.choose(&[0.0, -0.0, 1.0, -1.0, 1e-30, 1e30, -1e30, f64::INFINITY, f64::NEG_INFINITY, f64::NAN])
            }
            Floats::Mixed => {
                let style = self.choose(&[
                    Floats::Range(-2.0, 2.0),
                    Floats::Range(0.0, 1.0),
                    Floats::Whole,
                    Floats::Dictionary,
                    Floats::Edges,
                ]);
                self.float(style)
            }
        }
    }
}

/// The position of a vertex. The triangles tile the framebuffer, face both ways, and slope in depth and in `w`.
fn get_vertex_position(vertex: u32) -> [f32; 4] {
    const _: () = assert!(FRAMEBUFFER_SIZE.is_multiple_of(2) && VERTEX_COUNT == 24);
    let (quarter, (x, y)) = (vertex / 6, [(0, 0), (1, 0), (0, 1), (1, 1), (1, 0), (0, 1)][vertex as usize % 6]);
    let (x, y) = ((quarter % 2 + x) as f32 - 1.0, (quarter / 2 + y) as f32 - 1.0);
    let w = 1.5 + x / 4.0;
    [x * w, y * w, (0.5 + y / 4.0) * w, w]
}
