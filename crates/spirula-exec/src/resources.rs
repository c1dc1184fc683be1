//! The buffers of a run, and the descriptors through which shaders reach them.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::Pod;

use crate::abi::region;
use crate::error::{Error, Result};
use crate::image::{Format, Image, Sampler};
use crate::interface::Binding;
use crate::memory::{Buffer, Memory, Region};
use crate::options::Limits;
use crate::scene::{self, Instance};

/// What one element of a binding holds.
#[derive(Clone, Debug)]
pub enum Descriptor {
    /// A uniform or storage buffer: the part of this range of bytes that the buffer has.
    Buffer(Buffer, Range<usize>),
    /// A sampled or storage image, a texel buffer or an input attachment.
    Image(Image),
    /// A sampler.
    Sampler(Sampler),
    /// Both. A shader may also take them as two variables with the same binding.
    Combined(Image, Sampler),
}

impl From<Buffer> for Descriptor {
    fn from(buffer: Buffer) -> Self {
        Descriptor::Buffer(buffer, 0..usize::MAX)
    }
}

/// Memory and bindings. They last from one run to the next.
#[derive(Default)]
pub struct Resources {
    buffers: Vec<Memory>,
    bindings: BTreeMap<(u32, u32), Vec<Descriptor>>,
    push_constants: Memory,
    nothing: Memory,
    limits: Limits,
    used: u64,
}

/// A descriptor as a running shader sees it.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'r> {
    pub region: Region<'r>,
    pub image: Option<&'r Image>,
    pub sampler: Option<&'r Sampler>,
}

impl<'r> From<Region<'r>> for Slot<'r> {
    fn from(region: Region<'r>) -> Self {
        Slot { region, image: None, sampler: None }
    }
}

impl Resources {
    /// No memory and no bindings.
    pub fn new() -> Resources {
        Resources::default()
    }

    /// The same, with another limit on memory.
    pub fn with_limits(limits: Limits) -> Resources {
        Resources { limits, ..Resources::default() }
    }

    /// The bytes of all buffers.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// A buffer of `size` zero bytes.
    pub fn zeroed(&mut self, size: u64) -> Result<Buffer> {
        self.limits.allow_memory("the size of all buffers and images", self.used.saturating_add(size))?;
        if self.buffers.len() == region::ELEMENTS as usize {
            return Err(Error::Unsupported("a 65,537th buffer".into()));
        }
        self.used += size;
        self.buffers.push(Memory::zeroed(size as usize));
        Ok(Buffer(self.buffers.len() as u32 - 1))
    }

    /// A buffer with a copy of `data`.
    pub fn buffer<T: Pod>(&mut self, data: &[T]) -> Result<Buffer> {
        let buffer = self.zeroed(size_of_val(data) as u64)?;
        self.write(buffer, 0, data);
        Ok(buffer)
    }

    /// A two-dimensional image of zeros, in a buffer of its own.
    pub fn image(&mut self, format: Format, width: u32, height: u32) -> Result<Image> {
        let buffer = self.zeroed((u64::from(width) * u64::from(height)).saturating_mul(format.bytes().into()))?;
        Ok(Image::new(buffer, format, [width, height, 1]))
    }

    /// A buffer that holds an acceleration structure of `instances`. Bind it like any buffer, or use its address.
    pub fn acceleration_structure(&mut self, instances: &[Instance<'_>]) -> Result<Buffer> {
        self.limits.allow_memory("the size of an acceleration structure", scene::estimate_size(instances))?;
        self.buffer(&scene::build_scene(instances))
    }

    /// Makes a buffer with a copy of `data` and binds it.
    pub fn bind_slice<T: Pod>(&mut self, set: u32, binding: u32, data: &[T]) -> Result<Buffer> {
        let buffer = self.buffer(data)?;
        self.bind(set, binding, [buffer.into()]);
        Ok(buffer)
    }

    /// Sets the elements of a binding.
    pub fn bind(&mut self, set: u32, binding: u32, elements: impl IntoIterator<Item = Descriptor>) {
        self.bindings.insert((set, binding), elements.into_iter().collect());
    }

    /// Forgets all bindings and the push constants. The buffers stay.
    pub fn unbind(&mut self) {
        self.bindings.clear();
        self.push_constants = Memory::default();
    }

    /// Sets the push constants.
    pub fn push_constants<T: Pod>(&mut self, data: &[T]) {
        self.push_constants = Memory::from_bytes(bytemuck::cast_slice(data));
    }

    /// The size of a buffer in bytes.
    pub fn size(&self, buffer: Buffer) -> usize {
        self.memory(buffer).size()
    }

    /// The contents of a buffer, as far as they make whole values.
    pub fn read<T: Pod>(&self, buffer: Buffer) -> Vec<T> {
        let size = self.size(buffer);
        bytemuck::pod_collect_to_vec(&self.bytes(buffer, 0..size - size % size_of::<T>().max(1)))
    }

    /// The part of a range of bytes that a buffer has.
    pub fn bytes(&self, buffer: Buffer, range: Range<usize>) -> Vec<u8> {
        self.memory(buffer).bytes(range)
    }

    /// Copies as much of `data` as fits into a buffer, from a byte offset on.
    pub fn write<T: Pod>(&mut self, buffer: Buffer, offset: usize, data: &[T]) {
        let (memory, bytes): (_, &[u8]) = (self.memory(buffer), bytemuck::cast_slice(data));
        let bytes = &bytes[..bytes.len().min(memory.size().saturating_sub(offset))];
        memory.write_bytes(offset, bytes);
        memory.set_undefined(offset, bytes.len(), false);
    }

    /// Whether a [checked](crate::Options::check) run left any of these bytes with an undefined value.
    pub fn is_undefined(&self, buffer: Buffer, range: Range<usize>) -> bool {
        self.memory(buffer).is_undefined(range.start, range.len())
    }

    pub(crate) fn memory(&self, buffer: Buffer) -> &Memory {
        &self.buffers[buffer.0 as usize]
    }

    pub(crate) fn track_undefined(&mut self) {
        self.buffers.iter_mut().for_each(Memory::track_undefined);
    }

    /// The memory of an image, which must be well formed and fit its buffer.
    pub(crate) fn get_image_memory(&self, image: &Image) -> Result<&Memory> {
        image.check(self.size(image.buffer))?;
        Ok(self.memory(image.buffer))
    }

    /// Builds the region tables of a shader: the fixed regions, all buffers, then one per entry of `descriptor_tables`
    /// (set, binding, whether it is written). Fails unless each of `bindings` has descriptors of the right kind.
    pub(crate) fn build_tables(
        &self,
        bindings: &[Binding],
        descriptor_tables: &[(u32, u32, bool)],
    ) -> Result<Vec<Vec<Slot<'_>>>> {
        let mut fixed = vec![Slot::from(Region::new(&self.nothing)); region::FIXED_COUNT as usize];
        fixed[region::PUSH_CONSTANTS as usize] = Region::new(&self.push_constants).into();
        let addressed = self.buffers.iter().map(|memory| Region { contended: true, ..Region::new(memory) }.into());
        let mut tables = vec![fixed, addressed.collect()];
        for &(set, binding, written) in descriptor_tables {
            let elements = self.bindings.get(&(set, binding)).map_or(&[][..], Vec::as_slice);
            tables.push(elements.iter().map(|element| self.slot(element, written)).collect::<Result<_>>()?);
        }
        for required in bindings {
            let (set, binding) = (required.set, required.binding);
            let elements = self.bindings.get(&(set, binding)).map_or(&[][..], Vec::as_slice);
            let (image, sampler) = (required.image.is_some(), required.sampler);
            let is_compatible = |element: &Descriptor| match element {
                Descriptor::Buffer(..) => !image && !sampler,
                Descriptor::Image(_) => image && !sampler,
                Descriptor::Sampler(_) => sampler && !image,
                Descriptor::Combined(..) => image || sampler,
            };
            if elements.is_empty() || !elements.iter().all(is_compatible) {
                let what = ["a buffer", "an image", "a sampler", "an image with a sampler"];
                let what = what[usize::from(image) + 2 * usize::from(sampler)];
                let what = if required.is_acceleration_structure() { "an acceleration structure" } else { what };
                return Err(Error::Usage(format!("the shader needs {what} at set {set}, binding {binding}")));
            }
        }
        Ok(tables)
    }

    fn slot<'r>(&'r self, descriptor: &'r Descriptor, contended: bool) -> Result<Slot<'r>> {
        let (image, sampler) = match descriptor {
            Descriptor::Buffer(buffer, range) => {
                let memory = self.memory(*buffer);
                let range = range.start.min(memory.size())..range.end.min(memory.size());
                let (start, size) = (range.start as u32, range.len() as u32);
                return Ok(Region { start, size, contended, ..Region::new(memory) }.into());
            }
            Descriptor::Image(image) => (Some(image), None),
            Descriptor::Sampler(sampler) => (None, Some(sampler)),
            Descriptor::Combined(image, sampler) => (Some(image), Some(sampler)),
        };
        let memory = image.map_or(Ok(&self.nothing), |image| self.get_image_memory(image))?;
        Ok(Slot { region: Region { contended, ..Region::new(memory) }, image, sampler })
    }
}
