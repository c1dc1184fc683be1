//! The `PIPELINE` and `DERIVE_PIPELINE` commands.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use spirula_exec::{Attribute, Buffer, Draw, Indices, Options, PolygonMode, Shader, Stencil, Viewport};

use super::data::{DataType, parse_value};
use super::lines::{Lines, make_unexpected_error};
use super::subgroup::SubgroupControl;
use super::{Error, Result, Script, find_named, make_missing_error, parse_format, state};

#[derive(Clone)]
pub struct AttachedShader<'s> {
    pub name: &'s str,
    pub options: Options,
    pub subgroup: SubgroupControl,
    pub passes: Vec<String>,
    pub prepared: Option<Rc<Shader>>,
}

/// One element of a binding, by name, since a buffer may get its size later.
#[derive(Clone, Default)]
pub struct BindingElement<'s> {
    pub buffer: Option<&'s str>,
    pub sampler: Option<&'s str>,
    pub acceleration_structure: Option<Buffer>,
    /// The first level of an image; `None` for a buffer.
    pub level: Option<u32>,
    pub offset: usize,
    pub range: Option<usize>,
    pub is_storage_image: bool,
    /// Whether it is a texel buffer, which is one row whatever its shape.
    pub is_texel_buffer: bool,
}

#[derive(Clone, Default)]
pub struct Pipeline<'s> {
    pub shaders: Vec<AttachedShader<'s>>,
    pub bindings: BTreeMap<(u32, u32), Vec<BindingElement<'s>>>,
    pub push_constants: Option<&'s str>,
    pub size: [u32; 2],
    /// By location: the buffer and its level.
    pub colors: BTreeMap<u32, (&'s str, u32)>,
    pub depth_stencil: Option<&'s str>,
    pub resolves: Vec<&'s str>,
    pub draw: Draw,
    pub faces: [Stencil; 2],
    /// The colour, depth and stencil of `CLEAR`.
    pub clear: ([f32; 4], f32, u32),
    /// The vertices of the latest rectangle or grid.
    pub rectangle: Option<Buffer>,
    pub patch_size: Option<u32>,
    /// The shaders of each group, and the groups of each table.
    pub shader_groups: HashMap<&'s str, Vec<&'s str>>,
    pub binding_tables: HashMap<&'s str, Vec<&'s str>>,
    /// The input and output records of a shader that runs alone, each with its stride.
    pub records: [Option<(Buffer, u32)>; 2],
}

impl Pipeline<'_> {
    /// The approximate size of a clone in bytes.
    fn bytes(&self) -> u64 {
        let settings = self.shaders.iter().map(|shader| shader.passes.len() + shader.options.specialization.len());
        let others = [self.colors.len(), self.resolves.len(), self.draw.attributes.len()];
        let items: usize = self
            .bindings
            .values()
            .map(Vec::len)
            .chain(settings)
            .chain(others)
            .chain(self.shader_groups.values().chain(self.binding_tables.values()).map(Vec::len))
            .sum();
        (items * size_of::<BindingElement<'_>>()) as u64
    }
}

/// The attachment of a pipeline that names none.
const DEFAULT_DEPTH: &str = "default depth buffer";

fn parse_slot(lines: &mut Lines<'_>) -> Result<(u32, u32)> {
    Ok((lines.keyword("DESCRIPTOR_SET")?.parse_number("a set")?, lines.keyword("BINDING")?.parse_number("a binding")?))
}

impl<'s> Script<'s, '_> {
    pub(super) fn declare_pipeline(&mut self, lines: &mut Lines<'s>, derives: bool) -> Result<()> {
        let (name, mut pipeline) = match (lines.word("a name or type")?, derives) {
            (name, true) => {
                (name, find_named(&self.pipelines, lines.keyword("FROM")?.word("a pipeline")?, "pipeline")?.clone())
            }
            ("compute" | "graphics" | "raytracing", _) => {
                (lines.word("a name")?, Pipeline { size: [250; 2], clear: ([0.0; 4], 1.0, 0), ..Pipeline::default() })
            }
            (other, _) => return Err(Error::unsupported(format!("the pipeline type {other:?}"))),
        };
        lines.finish()?;
        self.reserve_memory(pipeline.bytes())?;
        pipeline.shaders.iter_mut().for_each(|shader| shader.prepared = None);
        while let Some(word) = lines.next_in_block("PIPELINE")? {
            self.parse_setting(word, lines, &mut pipeline)?;
            lines.finish()?;
        }
        if pipeline.depth_stencil.is_none() && (pipeline.draw.depth.test || pipeline.draw.stencil.is_some()) {
            if !self.buffers.contains_key(DEFAULT_DEPTH) {
                self.declare_buffer(&mut Lines::new("- FORMAT D32_SFLOAT_S8_UINT"), false)?;
                self.buffers.remove("-").map(|data| self.buffers.insert(DEFAULT_DEPTH, data));
            }
            pipeline.depth_stencil = Some(DEFAULT_DEPTH);
        }
        let others = pipeline.depth_stencil.iter().chain(&pipeline.resolves).map(|&name| (name, 0));
        for (name, level) in pipeline.colors.values().copied().chain(others) {
            let [width, height] = pipeline.size.map(|side| side.saturating_mul(1 << level.min(16)));
            self.size_attachment(name, [width, height, 1])?;
        }
        self.pipelines.insert(name, pipeline);
        Ok(())
    }

    fn parse_setting(&mut self, word: &str, lines: &mut Lines<'s>, pipeline: &mut Pipeline<'s>) -> Result<()> {
        let draw = &mut pipeline.draw;
        match word {
            "ATTACH" => self.attach_shader(lines, pipeline)?,
            "BIND" => self.parse_binding(lines, pipeline)?,
            "FRAMEBUFFER_SIZE" => pipeline.size = lines.pair("a size")?,
            "DEPTH" => state::parse_depth(lines, &mut draw.depth)?,
            "BLEND" => draw.blend = Some(state::parse_blend(lines)?),
            "STENCIL" => {
                draw.stencil = state::parse_stencil(lines, &mut pipeline.faces)?
                    .unwrap_or(draw.stencil.is_some())
                    .then_some(pipeline.faces)
            }
            "POLYGON_MODE" => {
                draw.polygon_mode = lines.parse_choice(&[
                    ("fill", PolygonMode::Fill),
                    ("line", PolygonMode::Line),
                    ("point", PolygonMode::Point),
                ])?
            }
            "VIEWPORT" => {
                let (origin, size) = (lines.pair("a position")?, lines.keyword("SIZE")?.pair("a size")?);
                let depth = [lines.option("MIN_DEPTH")?.unwrap_or(0.0), lines.option("MAX_DEPTH")?.unwrap_or(1.0)];
                draw.viewport = Some(Viewport { origin, size, depth });
            }
            "INDEX_DATA" => {
                let (data, buffer) = self.get_buffer(lines.word("a buffer")?)?;
                draw.indices = Some(Indices(buffer, data.ty.scalars[0].bytes as u8));
            }
            "VERTEX_DATA" => {
                let attribute = self.parse_attribute(lines)?;
                draw.attributes.retain(|old| old.location != attribute.location);
                draw.attributes.push(attribute);
            }
            "SHADER_OPTIMIZATION" | "SUBGROUP" => {
                let name = lines.word("a shader")?;
                let shader = pipeline
                    .shaders
                    .iter_mut()
                    .find(|shader| shader.name == name)
                    .ok_or_else(|| make_missing_error(name, "attached shader"))?;
                if word == "SUBGROUP" {
                    return shader.subgroup.parse_block(lines);
                }
                while let Some(flag) = lines.next_in_block(word)? {
                    shader.passes.push(if flag.starts_with('-') { flag.into() } else { format!("--{flag}") });
                }
            }
            "PATCH_CONTROL_POINTS" => pipeline.patch_size = Some(lines.parse_number("a count")?),
            "SHADER_GROUP" | "SHADER_BINDING_TABLE" => self.parse_shader_list(word, lines, pipeline)?,
            // These reserve space on a GPU. The executor has fixed limits instead.
            "MAX_RAY_PAYLOAD_SIZE" | "MAX_RAY_HIT_ATTRIBUTE_SIZE" | "MAX_RAY_RECURSION_DEPTH" => {
                _ = lines.parse_number::<u32>("a number")?
            }
            "COMPILE_OPTIONS" | "SET" | "FLAGS" | "USE_LIBRARY" => return Err(Error::unsupported(word)),
            _ => return Err(make_unexpected_error(word)),
        }
        Ok(())
    }

    pub(super) fn attach_shader(&mut self, lines: &mut Lines<'s>, pipeline: &mut Pipeline<'s>) -> Result<()> {
        let name = lines.word("a shader")?;
        let mut options =
            Options { stage: find_named(&self.shaders, name, "shader")?.stage, robust: true, ..self.options.clone() };
        options.robust_images = self.robust_images;
        while let Some(word) = lines.next_word() {
            match word {
                "TYPE" => options.stage = state::parse_stage(lines)?,
                "ENTRY_POINT" => options.entry_point = Some(lines.word("a name")?.into()),
                "SPECIALIZE" => {
                    let (id, ty) = (lines.parse_number("an id")?, lines.keyword("AS")?.word("a type")?);
                    options.specialization.push((
                        id,
                        parse_value(DataType::named(ty, false, &self.structs)?.scalars[0], lines.word("a value")?)?,
                    ));
                }
                _ => return Err(make_unexpected_error(word)),
            }
        }
        pipeline.shaders.retain(|shader| {
            shader.options.stage != options.stage
                || shader.name != name && options.stage.is_some_and(spirula_exec::Stage::is_ray_tracing)
        });
        pipeline.shaders.push(AttachedShader {
            name,
            options,
            subgroup: SubgroupControl::default(),
            passes: Vec::new(),
            prepared: None,
        });
        Ok(())
    }

    fn parse_attribute(&self, lines: &mut Lines<'s>) -> Result<Attribute> {
        let ((data, buffer), location) =
            (self.get_buffer(lines.word("a buffer")?)?, lines.keyword("LOCATION")?.parse_number("a location")?);
        let (mut texel, mut offset, mut stride, mut per_instance) = (data.ty.format, 0, data.ty.stride as u32, false);
        while let Some(word) = lines.next_word() {
            match word {
                "OFFSET" => offset = lines.parse_number("an offset")?,
                "STRIDE" => stride = lines.parse_number("a stride")?,
                "FORMAT" => texel = Some(parse_format(lines.word("a format")?)?),
                "RATE" => per_instance = lines.parse_choice(&[("vertex", false), ("instance", true)])?,
                _ => return Err(make_unexpected_error(word)),
            }
        }
        let format = texel.ok_or_else(|| Error::unsupported("vertex data of this type"))?;
        Ok(Attribute { location, buffer, format, offset, stride, per_instance })
    }

    fn parse_binding(&self, lines: &mut Lines<'s>, pipeline: &mut Pipeline<'s>) -> Result<()> {
        if lines.take("ACCELERATION_STRUCTURE") {
            let acceleration_structure =
                Some(*find_named(&self.top_levels, lines.word("a name")?, "top-level structure")?);
            pipeline.bindings.insert(
                parse_slot(lines)?,
                vec![BindingElement { acceleration_structure, ..BindingElement::default() }],
            );
            return Ok(());
        }
        let buffers = lines.parse_choice(&[
            ("BUFFER", true),
            ("BUFFER_ARRAY", true),
            ("SAMPLER", false),
            ("SAMPLER_ARRAY", false),
        ])?;
        let mut elements = vec![];
        while elements.is_empty() || !matches!(lines.peek(), Some("AS" | "DESCRIPTOR_SET" | "KERNEL")) {
            let name = lines.word("a name")?;
            if buffers {
                find_named(&self.buffers, name, "buffer").map(drop)
            } else {
                find_named(&self.samplers, name, "sampler").map(drop)
            }?;
            elements.push(BindingElement {
                buffer: buffers.then_some(name),
                sampler: (!buffers).then_some(name),
                ..BindingElement::default()
            });
        }
        let name = elements[0].buffer.unwrap_or_default();
        let kind = if buffers { lines.keyword("AS")?.word("a use")? } else { "" };
        if elements.len() > 1
            && matches!(
                kind,
                "color"
                    | "depth_stencil"
                    | "resolve"
                    | "push_constant"
                    | "vertex_outputs"
                    | "stage_inputs"
                    | "stage_outputs"
            )
        {
            return Err(Error::new(format!("only one buffer can be bound as {kind}, not {}", elements.len())));
        }
        match kind {
            "color" => drop(pipeline.colors.insert(
                lines.keyword("LOCATION")?.parse_number("a location")?,
                (name, lines.option("BASE_MIP_LEVEL")?.unwrap_or(0)),
            )),
            "depth_stencil" => pipeline.depth_stencil = Some(name),
            "resolve" => pipeline.resolves.push(name),
            "push_constant" => pipeline.push_constants = Some(name),
            "stage_inputs" | "stage_outputs" => {
                pipeline.records[usize::from(kind == "stage_outputs")] =
                    Some((self.get_buffer(name)?.1, lines.keyword("STRIDE")?.parse_number("a stride")?))
            }
            "vertex_outputs" => pipeline.draw.vertex_outputs = Some(self.get_buffer(name)?.1),
            ""
            | "uniform"
            | "storage"
            | "uniform_dynamic"
            | "storage_dynamic"
            | "storage_image"
            | "sampled_image"
            | "combined_image_sampler"
            | "uniform_texel_buffer"
            | "storage_texel_buffer" => {
                let mut samplers = Vec::new();
                if kind.contains("image") && lines.take("SAMPLER") {
                    while lines.peek() != Some("DESCRIPTOR_SET") {
                        samplers.push(lines.word("a sampler")?);
                    }
                }
                let mut samplers = samplers.into_iter().cycle();
                let slot = parse_slot(lines)?;
                for element in &mut elements {
                    element.is_texel_buffer = kind.contains("texel");
                    element.level = (kind.contains("image") || kind.contains("texel")).then_some(0);
                    (element.sampler, element.is_storage_image) =
                        (element.sampler.or(samplers.next()), kind == "storage_image");
                }
                while let Some(word) = lines.next_word() {
                    let level = if word == "BASE_MIP_LEVEL" { Some(lines.parse_number("a level")?) } else { None };
                    for element in &mut elements {
                        match word {
                            "BASE_MIP_LEVEL" if !kind.contains("image") => {
                                return Err(Error::new("BASE_MIP_LEVEL applies only to images"));
                            }
                            "BASE_MIP_LEVEL" => element.level = level,
                            "OFFSET" | "DESCRIPTOR_OFFSET" | "DESCRIPTOR_RANGE"
                                if element.level.is_some() || !buffers =>
                            {
                                return Err(Error::new(format!("{word} applies only to uniform and storage buffers")));
                            }
                            "OFFSET" | "DESCRIPTOR_OFFSET" => {
                                element.offset = element.offset.saturating_add(lines.parse_number("an offset")?)
                            }
                            "DESCRIPTOR_RANGE" => {
                                element.range = usize::try_from(lines.parse_number::<i64>("a size")?).ok()
                            }
                            _ => return Err(make_unexpected_error(word)),
                        }
                    }
                }
                pipeline.bindings.insert(slot, elements);
            }
            _ => return Err(Error::unsupported(format!("a buffer bound as {kind:?}"))),
        }
        Ok(())
    }
}
