//! Makes a [`Plan`] from the interfaces of two shaders.
//!
//! A resource is known by where the *original* has it, so a binding of the result is first led back through the host
//! report. An image and a sampler are separate resources even in one descriptor, so splitting and combining them needs
//! no report. A plan takes time and memory in proportion to its scalars, which [`MAX_BYTES`] bounds.

use super::plan::{Allocation, FRAMEBUFFER_SIZE, Plan, RECORD_COUNT, Role, ScalarSlot, Texture, VERTEX_COUNT, format};
use super::registers::SETS;
use super::seeds::SeedInput;
use spirula_exec::{Binding, Format, ImageShape, Interface, Kind, Numeric, Stage, Varying};
use spirula_exec::{forwarding_shader, position_location};
use spirula_grammar::Dim;
use spirula_ir::Id;
use spirula_reflect::{DescriptorType, HostReport};
use std::collections::BTreeMap;

/// The most that all the memory of a plan may take.
const MAX_BYTES: u64 = 32 << 20;
/// How many descriptors a runtime array of them is given.
const DESCRIPTORS: u32 = 8;
/// Past this many, device addresses of one type share a buffer.
const DISTINCT_ADDRESSES: usize = 16;
/// The largest block whose plain integers are taken as device addresses.
const MAX_ADDRESS_BLOCK_BYTES: u64 = 512;
/// How many bytes lie behind a device address, at least.
const MIN_POINTEE_BYTES: u32 = 2048;

/// The most bytes that a runtime array with the nominal `length` is given.
pub fn get_max_array_bytes(length: u32) -> u64 {
    (16 * u64::from(length)).max(1 << 16)
}

/// The format of four 32-bit components that holds such scalars bit for bit.
fn wide_format(kind: Kind, signed: bool) -> String {
    let numeric = match kind {
        Kind::Float(..=32) => "SFLOAT",
        Kind::Int(..=32) if signed => "SINT",
        _ => "UINT",
    };
    format!("R32G32B32A32_{numeric}")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Buffer,
    Image,
    Sampler,
}

impl Plan {
    /// Lays out what both shaders need. Runtime arrays get `elements` elements, if they fit.
    pub fn new(
        sides: [&Interface; 2],
        host: &HostReport,
        elements: u32,
        seed: Option<&SeedInput>,
    ) -> Result<Plan, String> {
        let mut planner = Planner {
            sides,
            seed,
            elements,
            plan: Plan::default(),
            known: BTreeMap::new(),
            pointers: Vec::new(),
            bytes: 0,
        };
        for (side, interface) in sides.into_iter().enumerate() {
            for binding in &interface.bindings {
                planner.bind(side, binding, host)?;
            }
        }
        if let Some((side, ty)) = (0..2).find_map(|side| Some((side, sides[side].push_constants?))) {
            let store = planner.add("the push constants".into(), Role::PushConstants(side, ty), 0)?;
            for (side, ty) in (side..2).filter_map(|side| Some((side, sides[side].push_constants?))) {
                planner.lay_out(store, side, ty)?;
            }
        }
        planner.follow_addresses()?;
        if sides[0].stage.uses_records() {
            planner.add_records()?;
        } else if sides[0].stage != Stage::Compute {
            planner.draw()?;
        }
        Ok(planner.plan)
    }
}

struct Planner<'a> {
    sides: [&'a Interface; 2],
    /// The user's input, whose buffers have their own sizes.
    seed: Option<&'a SeedInput>,
    elements: u32,
    plan: Plan,
    /// The store or sampler of each element of the original's bindings.
    known: BTreeMap<(u32, u32, Class, u32), usize>,
    /// Device addresses that point nowhere yet: the store and offset, and the side and type of the target.
    pointers: Vec<(usize, u32, usize, Id)>,
    bytes: u64,
}

impl Planner<'_> {
    fn add(&mut self, name: String, role: Role, size: u32) -> Result<usize, String> {
        self.reserve_bytes(u64::from(size) + 256)?;
        let written = matches!(role, Role::Color(..) | Role::Depth(_) | Role::VertexOutputs(_) | Role::StageOutputs(_));
        self.plan.stores.push(Allocation {
            name,
            role,
            size,
            cells: Vec::new(),
            addresses: Vec::new(),
            written,
            is_pointee: false,
        });
        Ok(self.plan.stores.len() - 1)
    }

    fn reserve_bytes(&mut self, bytes: u64) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            Err(format!("its inputs would take more than {} MiB", MAX_BYTES >> 20))
        } else {
            Ok(())
        }
    }

    fn bind(&mut self, side: usize, binding: &Binding, host: &HostReport) -> Result<(), String> {
        let slot = (binding.set, binding.binding);
        let classes = [
            (binding.block.is_some() || binding.is_acceleration_structure(), Class::Buffer),
            (binding.image.is_some(), Class::Image),
            (binding.sampler, Class::Sampler),
        ];
        for (_, class) in classes.into_iter().filter(|class| class.0) {
            let holds = |kind| match kind {
                DescriptorType::Sampler => class == Class::Sampler,
                DescriptorType::CombinedImageSampler => class != Class::Buffer,
                DescriptorType::UniformBuffer | DescriptorType::StorageBuffer => class == Class::Buffer,
                _ => class == Class::Image,
            };
            let change = host.changes.iter().find(|change| {
                side == 1 && (change.after.set, change.after.binding) == slot && holds(change.after.kind)
            });
            let (set, number, first) = change
                .map_or((slot.0, slot.1, 0), |change| (change.before.set, change.before.binding, change.first_element));
            let mut members = Vec::new();
            for element in first..first.saturating_add(binding.count.unwrap_or(DESCRIPTORS)) {
                // A script can give an array of combined images only one sampler.
                let is_shared = class == Class::Sampler
                    && self.sides.iter().zip([(set, number), slot]).any(|(interface, slot)| {
                        interface
                            .bindings
                            .iter()
                            .any(|other| (other.set, other.binding) == slot && other.image.is_some())
                    });
                let key = (set, number, class, if is_shared { 0 } else { element });
                let known = self.known.get(&key).copied();
                let index = if binding.count == Some(1) { String::new() } else { format!("[{element}]") };
                let name = || {
                    format!(
                        "{}{index}",
                        binding.name.as_ref().map_or_else(
                            || format!("(set {}, binding {number})", set % SETS),
                            |name| name.escape_debug().to_string()
                        )
                    )
                };
                let member = match (known, class, binding.block, binding.image) {
                    (Some(member), ..) => member,
                    (_, Class::Buffer, Some(ty), _) => self.add(name(), Role::Buffer(side, ty), 0)?,
                    (_, Class::Buffer, None, _) => self.add(name(), Role::Scene, 0)?,
                    (_, Class::Image, _, Some(shape)) => {
                        let format = host
                            .find_storage_format((set % SETS, number))
                            .filter(|_| shape.storage)
                            .unwrap_or(shape.format);
                        self.image(name(), ImageShape { format, ..shape })?
                    }
                    _ => {
                        self.plan.samplers += 1;
                        self.plan.samplers - 1
                    }
                };
                // The result's view of a buffer adds nothing to the original's, and may only have fewer members.
                if let Some(ty) = binding
                    .block
                    .filter(|_| matches!(self.plan.stores[member].role, Role::Buffer(first, _) if first == side))
                {
                    let size = self
                        .seed
                        .and_then(|seed| seed.buffers.get(&(set % SETS, number)))
                        .map(|bytes| bytes.len() as u64);
                    self.lay_out_with_size(member, side, ty, size)?;
                }
                if class != Class::Sampler {
                    self.plan.stores[member].written |= binding.written;
                }
                self.known.insert(key, member);
                members.push(member);
            }
            let bound = self.plan.bindings[side].entry(slot).or_default();
            bound.view_format = bound.view_format.or(change.and_then(|change| change.after.view_format));
            bound.is_storage_image |= binding.image.is_some_and(|shape| shape.storage);
            let list = if class == Class::Sampler { &mut bound.samplers } else { &mut bound.stores };
            if members.len() > list.len() {
                *list = members;
            }
        }
        Ok(())
    }

    /// Makes a store large enough for a type, and adds the type's scalars to it.
    fn lay_out(&mut self, index: usize, side: usize, ty: Id) -> Result<(), String> {
        self.lay_out_with_size(index, side, ty, None)
    }

    fn lay_out_with_size(&mut self, index: usize, side: usize, ty: Id, size: Option<u64>) -> Result<(), String> {
        let types = &self.sides[side].types;
        let stride = types.size(ty, 1).saturating_sub(types.size(ty, 0));
        let elements = u64::from(self.elements).min(get_max_array_bytes(self.elements) / stride.max(1)).max(1) as u32;
        self.plan.can_grow |= stride > 0;
        let (size, integer_pointees) =
            (size.unwrap_or(types.size(ty, elements)).max(4), &self.sides[side].integer_pointees);
        self.reserve_bytes(size)?;
        let (store, pointers) = (&mut self.plan.stores[index], &mut self.pointers);
        // Cells within what is laid out already come from an alias, which needs no more than to be known.
        store.size = store.size.max((size as u32).next_multiple_of(4));
        // Where the shader converts integers to pointers, a small buffer's integers of that shape are addresses.
        let is_small = types.size(ty, 1) <= MAX_ADDRESS_BLOCK_BYTES && !store.is_pointee;
        let find_pointee = |field: &spirula_exec::Field| {
            let is_vector = match (field.kind, field.lanes) {
                (Kind::Int(64), 1) => false,
                (Kind::Int(32), 2) => true,
                _ => return None,
            };
            integer_pointees.iter().find(|pointee| is_small && pointee.1 == is_vector).map(|pointee| pointee.0)
        };
        types.fields(ty, size, |field, _| match field.pointee.or_else(|| find_pointee(field)) {
            Some(target) => pointers.push((index, field.offset as u32, side, target)),
            None => store.cells.extend(field.offsets().map(|offset| ScalarSlot {
                offset: offset as u32,
                kind: field.kind,
                signed: field.signed,
            })),
        });
        Ok(())
    }

    fn follow_addresses(&mut self) -> Result<(), String> {
        let (mut of_type, mut done) = (BTreeMap::new(), 0);
        while let Some(&(store, offset, side, ty)) = self.pointers.get(done) {
            done += 1;
            if side == 1 && self.plan.stores[store].addresses.iter().any(|address| address.0 == offset) {
                continue;
            }
            let target = match of_type.get(&(side, ty.0)).filter(|_| done > DISTINCT_ADDRESSES) {
                Some(&target) => target,
                None => {
                    let name = format!("(what byte {offset} of {} points to)", self.plan.stores[store].name);
                    let target = self.add(name, Role::Buffer(side, ty), 0)?;
                    (self.plan.stores[target].written, self.plan.stores[target].is_pointee) = (true, true);
                    self.lay_out(target, side, ty)?;
                    self.repeat_pointee(target)?;
                    of_type.insert((side, ty.0), target);
                    target
                }
            };
            self.plan.stores[store].addresses.push((offset, target));
        }
        Ok(())
    }

    /// Repeats the scalars of a small store, since an address may be that of the first of many.
    fn repeat_pointee(&mut self, index: usize) -> Result<(), String> {
        let store = &mut self.plan.stores[index];
        let (stride, copies) = (store.size, (MIN_POINTEE_BYTES / store.size).max(1));
        let shifted =
            |copy| store.cells.iter().map(move |&cell| ScalarSlot { offset: cell.offset + copy * stride, ..cell });
        (store.cells, store.size) = ((0..copies).flat_map(shifted).collect(), copies * stride);
        self.reserve_bytes(MIN_POINTEE_BYTES.into())
    }

    fn image(&mut self, name: String, shape: ImageShape) -> Result<usize, String> {
        let declared = Format::name_of(shape.format).filter(|name| Format::from_name(name).is_some());
        let format = declared.unwrap_or_else(|| match shape.kind {
            Kind::Int(64) => "R64_UINT".into(),
            kind => wide_format(kind, shape.signed),
        });
        // Sides differ, so that swapped coordinates show.
        let size = match shape.dim {
            Dim::Buffer => [256, 1, 1],
            Dim::Cube => [4, 4, 1],
            Dim::_1D => [32, 1, 1],
            Dim::_3D => [8, 6, 4],
            _ => [16, 12, 1],
        };
        let has_levels = !shape.storage && !shape.multisampled && shape.dim.0 <= Dim::Cube.0;
        let layers = if shape.dim == Dim::Cube { 6 } else { 1 } * if shape.arrayed { 3 } else { 1 };
        let (levels, samples) = (if has_levels { 3 } else { 1 }, if shape.multisampled { 4 } else { 1 });
        self.texels(name, Role::Image(Texture { format, dim: shape.dim, size, layers, levels, samples }))
    }

    /// Adds a store of texels. Channels that are neither plain floats nor plain integers count as bytes.
    fn texels(&mut self, name: String, role: Role) -> Result<usize, String> {
        let index = self.add(name, role, 0)?;
        let store = &mut self.plan.stores[index];
        let Some((format, count)) = store.texture().map(|texture| (format(&texture.format), texture.texels())) else {
            return Ok(index);
        };
        let first = format.channels()[0];
        let (kind, step) = match first.numeric {
            _ if format.is_packed() => (Kind::Int(8), 1),
            Numeric::Sfloat => (Kind::Float(first.bits), first.bits / 8),
            _ => (Kind::Int(first.bits), first.bits / 8),
        };
        let size = count * u32::from(format.bytes());
        store.size = size.next_multiple_of(4);
        store.cells.extend((0..size).step_by(step.into()).map(|offset| ScalarSlot {
            offset,
            kind,
            signed: first.numeric == Numeric::Sint,
        }));
        self.reserve_bytes(size.into()).map(|()| index)
    }

    /// Adds the input and output records of a stage that runs alone.
    fn add_records(&mut self) -> Result<(), String> {
        let [original, result] = self.sides.map(|side| &side.records);
        let [input, output] = [0, 1].map(|index| original.get_sizes()[index].max(result.get_sizes()[index]));
        let inputs = Vec::from_iter(
            original.inputs.iter().chain(
                result
                    .inputs
                    .iter()
                    .filter(|own| original.inputs.binary_search_by_key(&own.word, |other| other.word).is_err()),
            ),
        );
        for (name, role, stride, scalars) in [
            ("the stage inputs", Role::StageInputs(input), input, inputs),
            ("the stage outputs", Role::StageOutputs(output), output, Vec::from_iter(&original.outputs)),
        ] {
            let store = self.add(name.into(), role, stride * RECORD_COUNT)?;
            let make_slot = |record: u32, scalar: &Varying| ScalarSlot {
                offset: record * stride + 4 * scalar.word,
                kind: scalar.kind,
                signed: scalar.signed,
            };
            self.plan.stores[store].cells = (0..RECORD_COUNT)
                .flat_map(|record| scalars.iter().map(move |scalar| make_slot(record, scalar)))
                .collect();
        }
        Ok(())
    }

    /// Adds the inputs and outputs of a vertex or fragment shader.
    fn draw(&mut self) -> Result<(), String> {
        let [original, result] = self.sides;
        let inputs = group_by_location(original.inputs.iter().chain(&result.inputs));
        for (&location, varyings) in &inputs {
            let role = Role::Attribute(location);
            let store = self.add(format!("the input at location {location}"), role, 16 * VERTEX_COUNT)?;
            self.plan.stores[store].cells = list_record_scalars(varyings, VERTEX_COUNT, 4);
        }
        if original.stage == Stage::Vertex {
            let words = self.sides.map(Interface::record_words);
            let store = self.add(
                "the vertex outputs".into(),
                Role::VertexOutputs(words.map(|words| 4 * words)),
                4 * words[0] * VERTEX_COUNT,
            )?;
            self.plan.stores[store].cells =
                list_record_scalars(&Vec::from_iter(&original.outputs), VERTEX_COUNT, words[0]);
            return Ok(());
        }
        let widest = if position_location(result) > position_location(original) { result } else { original };
        let free = position_location(widest);
        self.plan.vertex_shader = Some(forwarding_shader(widest));
        self.add("the corners".into(), Role::Corners(free), 16 * VERTEX_COUNT)?;
        for (location, varyings) in group_by_location(original.outputs.iter()) {
            let texture = Texture::flat(wide_format(varyings[0].kind, varyings[0].signed));
            let store = self.add(
                format!("the output at location {location}"),
                Role::Color(location, texture),
                16 * FRAMEBUFFER_SIZE * FRAMEBUFFER_SIZE,
            )?;
            self.plan.stores[store].cells = list_record_scalars(&varyings, FRAMEBUFFER_SIZE * FRAMEBUFFER_SIZE, 4);
        }
        self.texels("the depth".into(), Role::Depth(Texture::flat("D32_SFLOAT".into()))).map(drop)
    }
}

fn group_by_location<'a>(varyings: impl Iterator<Item = &'a Varying>) -> BTreeMap<u32, Vec<&'a Varying>> {
    let mut found = BTreeMap::<_, Vec<&Varying>>::new();
    for (varying, (location, _)) in varyings.filter_map(|varying| Some((varying, varying.location()?))) {
        let list = found.entry(location).or_default();
        if list.iter().all(|other| other.word != varying.word) {
            list.push(varying);
        }
    }
    found
}

/// The cells of `count` records of `words` words each.
fn list_record_scalars(varyings: &[&Varying], count: u32, words: u32) -> Vec<ScalarSlot> {
    let cells = (0..count).flat_map(|record| {
        varyings.iter().map(move |varying| ScalarSlot::of_varying(varying, 4 * (record * words + varying.word % words)))
    });
    cells.filter(|cell| cell.bytes().end <= (4 * count * words) as usize).collect()
}
