//! `spirula run` on one shader: resources come from flags or are zeros, and results are printed by the shader's types.

use super::debugging::Outputs;
use super::members::{NamedBuffer, set_member};
use crate::arguments::{self, Argument};
use crate::io::console::escape_message;
use crate::io::files::{self, Input};
use crate::io::{console, picture};
use anyhow::{Context, Result, bail, ensure};
use spirula::FlagSpec;
use spirula::exec::{
    Attribute, Binding, Buffer, Descriptor, Draw, Field, Filter, Format, Image, Interface, Options, RecordBuffers,
    Resources, Sampler, Shader, Stage, Topology, forwarding_shader, parse_scalar, show_scalar,
};
use spirula::ir::Id;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub const FLAGS: &[FlagSpec] = &[
    FlagSpec::with_value("--groups", "X[,Y[,Z]]", "How many workgroups or vertices to run [default: 1]"),
    FlagSpec::with_value(
        "--buffer",
        "BINDING=VALUES",
        "The scalars of a buffer in order; a runtime array takes the rest",
    ),
    FlagSpec::with_value(
        "--length",
        "BINDING=N",
        "The elements of a buffer's runtime array [default: one for each invocation]",
    ),
    FlagSpec::with_value(
        "--save",
        "BINDING=FILE",
        "Write a buffer's bytes to a file after the run, instead of printing it",
    ),
    FlagSpec::with_value("--push", "VALUES", "The push constants"),
    FlagSpec::with_value(
        "--set",
        "NAME=VALUES",
        "A member of the push constants or a buffer, such as lights[1].color=1,0,0",
    ),
    FlagSpec::with_value("--spec", "ID=VALUE", "A specialization constant"),
    FlagSpec::with_value(
        "--texture",
        "BINDING=FILE",
        "A PNG for a texture or storage image; it is filtered and repeats",
    ),
    FlagSpec::with_value(
        "--input",
        "LOCATION=VALUES",
        "Four values of an input [default: x and y from 0 to 1, then 0, 1]",
    ),
    FlagSpec::with_value("--size", "WxH", "The size of the picture and of storage images [default: 256x256]"),
];

struct Setup<'a> {
    arguments: &'a [Argument],
    shader: &'a Shader,
    resources: Resources,
    size: [u32; 2],
    groups: [u32; 3],
}

/// The keys and values of a flag of the form `KEY=VALUE`.
fn parse_key_values(arguments: &[Argument], flag: &str) -> Result<Vec<(String, OsString)>> {
    let pair = |argument: &Argument| {
        let (key, value) = arguments::split_at_equals(argument.value.as_deref().unwrap_or_default())?;
        Ok((key, value.with_context(|| format!("{flag} needs the form KEY=VALUE"))?))
    };
    arguments.iter().filter(|argument| argument.name == flag).map(pair).collect()
}

pub fn list_saved_files(arguments: &[Argument]) -> Result<Vec<PathBuf>> {
    Ok(parse_key_values(arguments, "--save")?.into_iter().map(|pair| pair.1.into()).collect())
}

pub fn parse_numbers<const N: usize>(arguments: &[Argument], flag: &str, mut numbers: [u32; N]) -> Result<[u32; N]> {
    for argument in arguments.iter().filter(|argument| argument.name == flag) {
        for (index, part) in argument.text()?.split([',', 'x']).enumerate() {
            *numbers.get_mut(index).with_context(|| format!("{flag} takes at most {N} numbers"))? =
                part.parse().with_context(|| format!("{flag} {part}"))?;
        }
    }
    Ok(numbers)
}

fn parse_binding(key: &str) -> Result<(u32, u32)> {
    spirula::exec::parse_binding(key).with_context(|| format!("{key:?} is not a binding, such as 2 or 0:2"))
}

/// Fails on a flag that would have no effect on this shader.
fn reject_unused_flags(arguments: &[Argument], interface: &Interface) -> Result<()> {
    for flag in ["--buffer", "--length", "--save", "--texture"] {
        for (key, _) in parse_key_values(arguments, flag)? {
            let (set, binding) = parse_binding(&key)?;
            let mut matching =
                interface.bindings.iter().filter(|used| (used.set, used.binding) == (set, binding)).peekable();
            ensure!(matching.peek().is_some(), "the shader uses nothing at set {set}, binding {binding}");
            let grows = |ty| interface.types.size(ty, 1) > interface.types.size(ty, 0);
            let (exists, what) = match flag {
                "--texture" => (matching.any(|used| used.image.is_some()), "an image"),
                "--length" => (matching.any(|used| used.block.is_some_and(grows)), "a runtime array"),
                _ => (matching.any(|used| used.block.is_some()), "a buffer"),
            };
            ensure!(exists, "{flag} needs {what}, and there is none at set {set}, binding {binding}");
        }
    }
    for (key, values) in parse_key_values(arguments, "--input")? {
        let exists = interface.inputs.iter().filter_map(|input| input.location()).any(|slot| key.parse() == Ok(slot.0));
        ensure!(exists, "the shader has no input at location {key:?}");
        ensure!(values.to_string_lossy().split(',').count() <= 4, "--input takes at most 4 values");
    }
    let is_given = |flag| arguments.iter().any(|argument| argument.name == flag);
    let has_picture = interface.bindings.iter().any(|used| used.image.is_some_and(|shape| shape.storage));
    match interface.stage {
        Stage::Fragment => ensure!(!is_given("--groups"), "a fragment shader takes --size, not --groups"),
        _ if is_given("--size") && !has_picture => bail!("--size needs a fragment shader or a storage image"),
        Stage::Vertex => _ = parse_numbers(arguments, "--groups", [1])?,
        _ => {}
    }
    Ok(())
}

/// Prepares the shader in `words`, and adds the values of `--spec` to `options`.
fn prepare_shader(words: &[u32], arguments: &[Argument], options: &mut Options) -> Result<Shader> {
    let shader = Shader::with_options(words, options.clone())?;
    for (key, value) in parse_key_values(arguments, "--spec")? {
        options.specialization.push(spirula::exec::parse_specialization(
            shader.interface(),
            &key,
            &value.to_string_lossy(),
        )?);
    }
    reject_unused_flags(arguments, shader.interface())?;
    Ok(if options.specialization.is_empty() { shader } else { Shader::with_options(words, options.clone())? })
}

/// The flags by which `verify` takes an input to start from.
pub const SEED_FLAGS: &[FlagSpec] = &[FLAGS[0], FLAGS[1], FLAGS[2], FLAGS[4], FLAGS[5], FLAGS[6]];

/// The input that `arguments`, which are among [`SEED_FLAGS`], give to the shader in `words`.
pub fn build_seed_input(words: &[u32], arguments: &[Argument], options: &mut Options) -> Result<spirula::SeedInput> {
    let shader = prepare_shader(words, arguments, options)?;
    let (mut setup, mut seed) = (Setup::new(&shader, arguments, options)?, spirula::SeedInput::default());
    let (mut buffers, mut bindings) = (Vec::new(), Vec::new());
    let sets_members = arguments.iter().any(|argument| argument.name == "--set");
    for binding in shader.interface().bindings.iter().filter(|binding| binding.block.is_some()) {
        if let Descriptor::Buffer(buffer, _) = setup.create_descriptor(binding)? {
            buffers.push(NamedBuffer { buffer, label: binding.label(), block: binding.block, stride: usize::MAX });
            bindings.push((binding, buffer));
        }
    }
    let push_constants = setup.set_members(buffers)?;
    for (binding, buffer) in bindings {
        let bytes = setup.resources.read::<u8>(buffer);
        if setup.find_value("--buffer", binding)?.or(setup.find_value("--length", binding)?).is_some()
            || bytes.iter().any(|&byte| byte != 0)
        {
            seed.buffers.insert((binding.set, binding.binding), bytes);
        }
    }
    let is_given = |flag| arguments.iter().any(|argument| argument.name == flag);
    (seed.push_constants, seed.groups) =
        (push_constants.filter(|_| sets_members || is_given("--push")), is_given("--groups").then_some(setup.groups));
    Ok(seed)
}

pub fn run(input: &Input, arguments: &[Argument], mut options: Options, outputs: &Outputs) -> Result<()> {
    let (words, png) = (input.load_module(Default::default())?, outputs.png.as_deref());
    input.locate_error(spirula::validate(&words, &spirula::exec::rules()))?;
    // A trace is most useful when the run faults, so such a run goes on to its end.
    options.robust = options.trace.is_some() || options.count_lines;
    let shader = prepare_shader(&words, arguments, &mut options).with_context(|| input.name.clone())?;
    let (interface, mut setup) = (shader.interface(), Setup::new(&shader, arguments, &options)?);
    let Setup { size, groups, .. } = setup;
    let (mut printed, mut picture) = (Vec::new(), None);
    for bindings in interface.bindings.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)) {
        let binding = bindings.iter().find(|binding| binding.image.is_some()).unwrap_or(&bindings[0]);
        let descriptor = setup.create_descriptor(binding)?;
        match (&descriptor, binding.block) {
            (&Descriptor::Buffer(buffer, _), Some(ty)) => printed.push((binding, ty, buffer)),
            (&Descriptor::Combined(image, _), _) if binding.written => picture = picture.or(Some(image)),
            _ => {}
        }
        setup.resources.bind(binding.set, binding.binding, vec![descriptor; binding.count.unwrap_or(1) as usize]);
    }
    let named = printed.iter().map(|&(binding, ty, buffer)| NamedBuffer {
        buffer,
        label: binding.label(),
        block: Some(ty),
        stride: usize::MAX,
    });
    let (mut named, mut records) = (Vec::from_iter(named), None);
    if interface.stage.uses_records() {
        let (strides, count) =
            (interface.records.get_sizes(), groups.iter().fold(1u64, |count, &side| count.saturating_mul(side.into())));
        let [input, output] = strides.map(|stride| setup.resources.zeroed(count.saturating_mul(stride.into())));
        let buffers = records.insert(RecordBuffers { buffers: [input?, output?], strides }).buffers;
        named.push(NamedBuffer { buffer: buffers[0], label: "input".into(), block: None, stride: strides[0] as usize });
    }
    if let Some(bytes) = setup.set_members(named)? {
        setup.resources.push_constants(&bytes);
    }
    let mut vertices = None;
    let report = match interface.stage {
        Stage::Vertex => {
            let outputs = setup.resources.zeroed(u64::from(groups[0]) * 4 * u64::from(interface.record_words()))?;
            vertices = Some(outputs);
            let draw =
                Draw { vertices: 0..groups[0], vertex_outputs: vertices, ..setup.create_vertex_inputs(groups[0])? };
            draw.run(&shader, None, &mut setup.resources)?
        }
        Stage::Fragment => {
            let image = *picture.insert(setup.resources.image(picture::get_rgba8_format(), size[0], size[1])?);
            let draw = Draw {
                topology: Topology::TriangleStrip,
                vertices: 0..4,
                colors: vec![(0, image)],
                ..setup.create_vertex_inputs(4)?
            };
            let vertex = Shader::new(&spirula::assemble(&forwarding_shader(interface), &Default::default())?)?;
            if png.is_none() {
                console::report("note: add --png FILE to see the picture");
            }
            draw.run(&vertex, Some(&shader), &mut setup.resources)?
        }
        _ if let Some(records) = records => shader.run_alone(&mut setup.resources, records, groups)?,
        _ => shader.dispatch(&mut setup.resources, groups)?,
    };
    outputs.write(&options, &report.trace, &report.line_counts, &input.name)?;
    report.fault.map_or(Ok(()), |fault| Err(spirula::exec::Error::Fault(fault)))?;
    outputs.report_hazards(&input.name, &report.hazards)?;
    let mut printer = console::Printer::new();
    report.messages.iter().for_each(|message| printer.add(|| escape_message(message)));
    vertices.inspect(|&outputs| setup.print_vertices(outputs, &mut printer));
    records.inspect(|records| setup.print_records(records, &mut printer));
    for (binding, ty, buffer) in printed {
        let (name, bytes) = (binding.label(), setup.resources.read::<u8>(buffer));
        let path = setup.find_value("--save", binding)?;
        path.iter().try_for_each(|path| files::write(Path::new(path), &bytes))?;
        if path.is_some() || !binding.written {
            continue;
        }
        interface.types.fields(ty, bytes.len() as u64, |field, path| {
            let show = |offset: u64| match setup
                .resources
                .is_undefined(buffer, offset as usize..offset as usize + field.bytes() as usize)
            {
                true => "undefined".into(),
                false => show_scalar(field.kind, field.signed, &bytes[offset as usize..]),
            };
            let values = || field.offsets().map(show).collect::<Vec<_>>().join(", ");
            printer.add(|| format!("{name}{} = {}\n", interface.types.spell(path), values()));
        });
    }
    printer.finish()?;
    png.map_or(Ok(()), |path| picture::write(path, &setup.resources, &picture.context("the shader writes no image")?))
}

impl<'a> Setup<'a> {
    fn new(shader: &'a Shader, arguments: &'a [Argument], options: &Options) -> Result<Self> {
        let (size, groups) =
            (parse_numbers(arguments, "--size", [256; 2])?, parse_numbers(arguments, "--groups", [1; 3])?);
        Ok(Setup { arguments, shader, resources: Resources::with_limits(options.limits), size, groups })
    }

    /// Applies `--push`, and then `--set` to the push constants and `buffers`. Returns the push constants.
    fn set_members(&mut self, mut buffers: Vec<NamedBuffer>) -> Result<Option<Vec<u8>>> {
        let (interface, values) =
            (self.shader.interface(), self.arguments.iter().rfind(|argument| argument.name == "--push"));
        ensure!(interface.push_constants.is_some() || values.is_none(), "the shader uses no push constants");
        let values = values.and_then(|values| values.value.as_deref());
        let push = interface.push_constants.map(|ty| self.create_block_buffer(ty, values, None)).transpose()?;
        buffers.extend(push.map(|buffer| NamedBuffer {
            buffer,
            label: "push".into(),
            block: interface.push_constants,
            stride: usize::MAX,
        }));
        for (key, values) in parse_key_values(self.arguments, "--set")? {
            set_member(interface, &mut self.resources, &buffers, &key, &values.to_string_lossy())?;
        }
        Ok(push.map(|buffer| self.resources.read(buffer)))
    }

    /// Prints the outputs that are not zero, since most of a record is for vertices and calls that were not made.
    fn print_records(&self, records: &RecordBuffers, printer: &mut console::Printer) {
        for (record, bytes) in
            self.resources.read::<u8>(records.buffers[1]).chunks(records.strides[1] as usize).enumerate()
        {
            for output in &self.shader.interface().records.outputs {
                let word = &bytes[4 * output.word as usize..][..4];
                if word != [0; 4] {
                    printer.add(|| {
                        format!(
                            "record {record}: {} = {}\n",
                            output.name,
                            show_scalar(output.kind, output.signed, word)
                        )
                    });
                }
            }
        }
    }

    fn find_value(&self, flag: &str, binding: &Binding) -> Result<Option<OsString>> {
        let matches_binding =
            |key: &str| parse_binding(key).is_ok_and(|parsed| parsed == (binding.set, binding.binding));
        Ok(parse_key_values(self.arguments, flag)?
            .into_iter()
            .rfind(|pair| matches_binding(&pair.0))
            .map(|pair| pair.1))
    }

    fn create_descriptor(&mut self, binding: &Binding) -> Result<Descriptor> {
        if let Some(ty) = binding.block {
            let length = self.find_value("--length", binding)?.map(|length| length.to_string_lossy().parse());
            let (length, values) = (length.transpose().context("--length")?, self.find_value("--buffer", binding)?);
            return Ok(self.create_block_buffer(ty, values.as_deref(), length)?.into());
        }
        if binding.is_acceleration_structure() {
            return Ok(self.resources.acceleration_structure(&[])?.into());
        }
        let sampler = Sampler { mag_filter: Filter::Linear, min_filter: Filter::Linear, ..Sampler::default() };
        let Some(shape) = binding.image else { return Ok(Descriptor::Sampler(sampler)) };
        let format = Format::from_name(&shape.format_name()).context("the image has an unknown format")?;
        let (size, pixels) = match self.find_value("--texture", binding)? {
            Some(path) => picture::read(Path::new(&path))?,
            None if shape.storage => (self.size, Vec::new()),
            None => bail!("give {} a picture with --texture {}:{}=FILE", binding.label(), binding.set, binding.binding),
        };
        let convert = |pixel: &[u8]| match format.is_integer() {
            true => format.encode(std::array::from_fn(|channel| pixel[channel].into())),
            false => format.encode(picture::get_rgba8_format().decode(pixel)),
        };
        let layers = if shape.dim == spirula::grammar::Dim::Cube { 6 } else { 1 };
        let texels = pixels.chunks(4).flat_map(convert).collect::<Vec<u8>>().repeat(layers as usize);
        let image = self.resources.image(format, size[0], size[1].saturating_mul(layers))?;
        self.resources.write(image.buffer, 0, &texels);
        Ok(Descriptor::Combined(Image { size: [size[0], size[1], 1], layers, ..image }, sampler))
    }

    /// A buffer of a block type, with its scalars set in order.
    fn create_block_buffer(&mut self, ty: Id, values: Option<&OsStr>, length: Option<u32>) -> Result<Buffer> {
        let interface = self.shader.interface();
        if let Some(path) = values.and_then(|values| values.as_encoded_bytes().strip_prefix(b"@")) {
            ensure!(length.is_none(), "a buffer from a file has the file's length, so it takes no --length");
            return Ok(self.resources.buffer(&Input::read(arguments::to_os_string(path)?.as_ref())?.bytes)?);
        }
        let values = values.map(OsStr::to_string_lossy);
        let values: Vec<&str> = values.iter().flat_map(|values| values.split(',').map(str::trim)).collect();
        let (types, mut scalars) = (&interface.types, Vec::<(u64, Field)>::new());
        types.fields(ty, types.size(ty, values.len() as u32).min(1 << 24), |field, _| {
            scalars.extend(field.offsets().map(|offset| (offset, *field)))
        });
        if values.len() > scalars.len() {
            bail!("{} values were given for a block of {} scalars", values.len(), scalars.len());
        }
        let end = scalars.iter().take(values.len()).map(|(offset, field)| offset + u64::from(field.bytes())).max();
        let invocations =
            self.groups.iter().chain(&interface.workgroup_size).fold(1u32, |all, &count| all.saturating_mul(count));
        let needed = end.map_or(invocations, |end| {
            (0..values.len() as u32).find(|&count| types.size(ty, count) >= end).unwrap_or(values.len() as u32)
        });
        let size = types.size(ty, length.unwrap_or(needed));
        ensure!(end <= Some(size), "--length leaves no room for {} values", values.len());
        let buffer = self.resources.zeroed(size)?;
        for (value, (offset, field)) in values.iter().zip(scalars) {
            self.resources.write(
                buffer,
                offset as usize,
                &parse_scalar(field.kind, value)?.to_le_bytes()[..field.bytes() as usize],
            );
        }
        Ok(buffer)
    }

    /// The attributes of `count` vertices, which cycle through the corners of the image.
    fn create_vertex_inputs(&mut self, count: u32) -> Result<Draw> {
        let interface = self.shader.interface();
        let corner = |vertex: u32| [(vertex % 2) as f32, (vertex / 2 % 2) as f32, 0.0, 1.0];
        let mut locations: Vec<u32> = interface.inputs.iter().filter_map(|input| Some(input.location()?.0)).collect();
        locations.dedup();
        let mut draw = Draw::default();
        let format = Format::from_name("R32G32B32A32_UINT").expect("the format name is valid");
        for location in locations.into_iter().map(Some).chain((interface.stage == Stage::Fragment).then_some(None)) {
            let position = |vertex| corner(vertex).map(|coordinate| coordinate * 2.0 - 1.0);
            let mut words: Vec<[u32; 4]> = (0..count.min(4))
                .map(|vertex| {
                    if location.is_some() {
                        corner(vertex)
                    } else {
                        [position(vertex)[0], position(vertex)[1], 0.0, 1.0]
                    }
                    .map(f32::to_bits)
                })
                .collect();
            for input in interface.inputs.iter().filter(|input| input.location().map(|slot| slot.0) == location) {
                let (component, mut bits) = (input.word as usize % 4, (!input.kind.is_float()).then_some(0));
                for (key, values) in parse_key_values(self.arguments, "--input")? {
                    let values = values.to_string_lossy();
                    let kind = if input.kind.is_float() { spirula::exec::Kind::Float(32) } else { input.kind };
                    let value = values.split(',').nth(component).filter(|_| key.parse().ok() == location);
                    bits = value.map(|value| parse_scalar(kind, value.trim())).transpose()?.or(bits);
                }
                bits.inspect(|&bits| words.iter_mut().for_each(|vertex| vertex[component] = bits as u32));
            }
            let buffer = self.resources.zeroed(16 * u64::from(count))?;
            (0..count as usize).step_by(4).for_each(|first| self.resources.write(buffer, 16 * first, &words));
            let location = location.unwrap_or(spirula::exec::position_location(interface));
            draw.attributes.push(Attribute { location, buffer, format, offset: 0, stride: 16, per_instance: false });
        }
        Ok(draw)
    }

    fn print_vertices(&self, outputs: Buffer, printer: &mut console::Printer) {
        let interface = self.shader.interface();
        for (vertex, bytes) in
            self.resources.read::<u8>(outputs).chunks(4 * interface.record_words() as usize).enumerate()
        {
            for output in &interface.outputs {
                let value = || show_scalar(output.widened(), output.signed, &bytes[4 * output.word as usize..]);
                printer.add(|| format!("vertex {vertex}: {} = {}\n", output.name, value()));
            }
        }
    }
}
