//! The `RUN` and `CLEAR` commands.

use std::rc::Rc;

use spirula_exec::{Attribute, Descriptor, Draw, Indices, RecordBuffers, Stage, Topology, Viewport};

use super::lines::Lines;
use super::pipeline::{AttachedShader, BindingElement, Pipeline};
use super::{Error, Result, Script, find_named, make_missing_error, parse_format};

fn parse_grid(lines: &mut Lines<'_>) -> Result<[u32; 3]> {
    let [x, y] = lines.pair("a count of workgroups")?;
    Ok([x, y, lines.parse_number("a count of workgroups")?])
}

impl<'s> Script<'s, '_> {
    fn make_descriptor(&mut self, element: &BindingElement<'s>) -> Result<Descriptor> {
        if let Some(buffer) = element.acceleration_structure {
            return Ok(buffer.into());
        }
        let sampler = element.sampler.map(|name| find_named(&self.samplers, name, "sampler").copied()).transpose()?;
        let Some(name) = element.buffer else { return Ok(Descriptor::Sampler(sampler.unwrap_or_default())) };
        let Some(level) = element.level else {
            let end = element.offset.saturating_add(element.range.unwrap_or(usize::MAX));
            return Ok(Descriptor::Buffer(self.get_buffer(name)?.1, element.offset..end));
        };
        let mut image = self.get_image(name)?.from_level(level);
        if element.is_texel_buffer {
            image.size = [image.size.into_iter().fold(1, u32::saturating_mul), 1, 1];
        }
        self.outcome.picture = element.is_storage_image.then_some(image).or(self.outcome.picture);
        Ok(sampler.map_or(Descriptor::Image(image), |sampler| Descriptor::Combined(image, sampler)))
    }

    pub(super) fn clear(&mut self, command: &str, lines: &mut Lines<'s>) -> Result<()> {
        let name = lines.word("a pipeline")?;
        let pipeline = self.pipelines.get_mut(name).ok_or_else(|| make_missing_error(name, "pipeline"))?;
        match command {
            "CLEAR_COLOR" => pipeline
                .clear
                .0
                .iter_mut()
                .try_for_each(|part| lines.parse_number("a value").map(|value| *part = value))?,
            "CLEAR_DEPTH" => pipeline.clear.1 = lines.parse_number("a depth")?,
            "CLEAR_STENCIL" => pipeline.clear.2 = lines.parse_number("a value")?,
            _ => {
                let Pipeline { colors, depth_stencil, clear: (color, depth, stencil), .. } = pipeline.clone();
                for (name, level) in colors.into_values() {
                    let image = self.get_image(name)?.from_level(level);
                    let words = color
                        .map(|part| if image.format.is_integer() { part as u32 } else { (part / 255.0).to_bits() });
                    self.outcome.resources.clear(&image, words)?;
                    self.outcome.picture = Some(image);
                }
                if let Some(name) = depth_stencil {
                    let image = self.get_image(name)?;
                    self.outcome.resources.clear(&image, [depth.to_bits(), stencil, 0, 0])?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn run_pipeline(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        lines.take("TIMED_EXECUTION");
        let name = lines.word("a pipeline")?;
        let mut pipeline = self.pipelines.remove(name).ok_or_else(|| make_missing_error(name, "pipeline"))?;
        for shader in pipeline.shaders.iter_mut().filter(|shader| shader.prepared.is_none()) {
            let mut words = self.get_module(shader.name)?;
            if !shader.passes.is_empty() {
                words = self.toolchain.optimize(&words, &shader.passes).map_err(Error::new)?;
            }
            let prepared = shader.subgroup.compile_shader(&words, &shader.options)?;
            self.reserve_memory(prepared.code_bytes() + size_of_val(&words[..]) as u64)?;
            shader.prepared = Some(Rc::new(prepared));
        }
        self.outcome.resources.unbind();
        for (&(set, binding), elements) in &pipeline.bindings {
            let descriptors =
                elements.iter().map(|element| self.make_descriptor(element)).collect::<Result<Vec<_>>>()?;
            self.outcome.resources.bind(set, binding, descriptors);
        }
        if let Some(name) = pipeline.push_constants {
            let bytes = self.outcome.resources.read::<u8>(self.get_buffer(name)?.1);
            self.outcome.resources.push_constants(&bytes);
        }
        let shaders: Vec<_> = pipeline.shaders.iter().filter_map(|shader| shader.prepared.clone()).collect();
        let of = |stage| shaders.iter().find(|shader| shader.interface().stage == stage).map(Rc::as_ref);
        let all = Vec::from_iter(shaders.iter().map(Rc::as_ref));
        let report = match (of(Stage::Compute), pipeline.records, &all[..]) {
            (Some(shader), ..) => shader.dispatch(&mut self.outcome.resources, parse_grid(lines)?)?,
            (_, [Some(input), Some(output)], [shader]) => {
                let records = RecordBuffers { buffers: [input.0, output.0], strides: [input.1, output.1] };
                shader.run_alone(&mut self.outcome.resources, records, parse_grid(lines)?)?
            }
            (_, [Some(_), _] | [_, Some(_)], _) => {
                return Err(Error::new("stage_inputs and stage_outputs need each other, and exactly one shader"));
            }
            _ if of(Stage::RayGeneration).is_some() => self.trace_rays(lines, &pipeline)?,
            _ if of(Stage::Vertex).or(of(Stage::Mesh)).is_some() => {
                let mut draw = self.build_draw_state(&pipeline)?;
                let report = if lines.take("DRAW_MESH") {
                    draw.run_mesh(&all, &mut self.outcome.resources, parse_grid(lines)?)?
                } else {
                    draw = self.parse_draw(lines, &mut pipeline, draw)?;
                    draw.run_stages(&all, &mut self.outcome.resources)?
                };
                self.outcome.picture = draw.colors.first().map(|color| color.1).or(self.outcome.picture);
                for ((_, from), name) in draw.colors.iter().zip(&pipeline.resolves) {
                    let to = self.get_image(name)?;
                    self.outcome.resources.resolve(from, &to)?;
                    self.outcome.picture = Some(to);
                }
                report
            }
            _ => return Err(Error::new("the pipeline has no compute, vertex, mesh or ray generation shader")),
        };
        let capacity = (1usize << 16).saturating_sub(self.outcome.messages.len());
        self.outcome.messages.extend(report.messages.into_iter().take(capacity));
        let fault = report.fault.filter(|_| self.outcome.faults.len() < 100);
        self.outcome.faults.extend(fault.map(|fault| format!("line {}: {fault}", lines.number())));
        let hazards = report.hazards.iter().take(100usize.saturating_sub(self.outcome.hazards.len()));
        self.outcome.hazards.extend(hazards.map(|hazard| format!("line {}: {hazard}", lines.number())));
        self.outcome
            .trace
            .extend(report.trace.into_iter().take((1usize << 16).saturating_sub(self.outcome.trace.len())));
        for ((file, line), count) in report.line_counts {
            // The compiler names each inline shader by its stage.
            let is_source = |shader: &&AttachedShader<'_>| {
                shader.options.stage.is_some_and(|stage| file == format!("shader.{}", stage.extension()))
            };
            let offset =
                pipeline.shaders.iter().find(is_source).and_then(|shader| self.shaders.get(shader.name)?.line_offset);
            *self
                .outcome
                .line_counts
                .entry(offset.map_or((file, line), |offset| (String::new(), line.saturating_add(offset))))
                .or_insert(0) += count;
        }
        self.pipelines.insert(name, pipeline);
        self.consume_steps(report.work)
    }

    fn build_draw_state(&self, pipeline: &Pipeline<'s>) -> Result<Draw> {
        let (mut draw, size) = (pipeline.draw.clone(), pipeline.size.map(|side| side as f32));
        draw.viewport.get_or_insert(Viewport { origin: [0.0; 2], size, depth: [0.0, 1.0] });
        draw.depth.unrestricted = self.unrestricted_depth;
        draw.depth_stencil = pipeline.depth_stencil.map(|name| self.get_image(name)).transpose()?;
        draw.colors = pipeline
            .colors
            .iter()
            .map(|(&location, &(name, level))| Ok((location, self.get_image(name)?.from_level(level))))
            .collect::<Result<_>>()?;
        Ok(draw)
    }

    fn parse_draw(&mut self, lines: &mut Lines<'s>, pipeline: &mut Pipeline<'s>, mut draw: Draw) -> Result<Draw> {
        let size = pipeline.size.map(|side| side as f32);
        if let Some(grid) =
            lines.parse_choice(&[("DRAW_RECT", Some(false)), ("DRAW_GRID", Some(true)), ("DRAW_ARRAY", None)])?
        {
            let (origin, extent): ([f32; 2], [f32; 2]) =
                (lines.keyword("POS")?.pair("a position")?, lines.keyword("SIZE")?.pair("a size")?);
            let cells: [u16; 2] = if grid { lines.keyword("CELLS")?.pair("a count")? } else { [1; 2] };
            let count = 6 * u64::from(cells[0]) * u64::from(cells[1]);
            let resources = &mut self.outcome.resources;
            let buffer = pipeline.rectangle.filter(|&buffer| resources.size(buffer) as u64 >= 8 * count);
            let buffer = *pipeline.rectangle.insert(buffer.map_or_else(|| resources.zeroed(8 * count), Ok)?);
            let to_clip_space = |axis: usize, cell: u16| {
                (origin[axis] + extent[axis] * f32::from(cell) / f32::from(cells[axis])) / size[axis] * 2.0 - 1.0
            };
            // A rectangle is a strip of four corners. A cell's two triangles start at the ends of its diagonal.
            let corners = match grid {
                true => [[0, 0], [1, 1], [0, 1], [1, 1], [0, 0], [1, 0]],
                false => [[0, 1], [0, 0], [1, 1], [1, 0], [1, 0], [1, 0]],
            };
            let cells = (0..cells[1]).flat_map(|y| (0..cells[0]).map(move |x| [x, y]));
            let vertices: Vec<[f32; 2]> = cells
                .flat_map(|[x, y]| corners.map(|[dx, dy]| [to_clip_space(0, x + dx), to_clip_space(1, y + dy)]))
                .collect();
            resources.write(buffer, 0, &vertices);
            let attribute = Attribute {
                location: 0,
                buffer,
                format: parse_format("R32G32_SFLOAT")?,
                offset: 0,
                stride: 8,
                per_instance: false,
            };
            let (topology, count) =
                if grid { (Topology::TriangleList, count as u32) } else { (Topology::TriangleStrip, 4) };
            return Ok(Draw { topology, vertices: 0..count, attributes: vec![attribute], indices: None, ..draw });
        }
        draw.topology = lines.keyword("AS")?.parse_choice(&[
            ("patch_list", Topology::PatchList(pipeline.patch_size.unwrap_or(3))),
            ("line_list_with_adjacency", Topology::LineListWithAdjacency),
            ("line_strip_with_adjacency", Topology::LineStripWithAdjacency),
            ("triangle_list_with_adjacency", Topology::TriangleListWithAdjacency),
            ("triangle_strip_with_adjacency", Topology::TriangleStripWithAdjacency),
            ("point_list", Topology::PointList),
            ("line_list", Topology::LineList),
            ("line_strip", Topology::LineStrip),
            ("triangle_list", Topology::TriangleList),
            ("triangle_strip", Topology::TriangleStrip),
            ("triangle_fan", Topology::TriangleFan),
        ])?;
        draw.indices = lines
            .take("INDEXED")
            .then(|| draw.indices.ok_or_else(|| Error::new("the pipeline has no INDEX_DATA")))
            .transpose()?;
        let elements = |buffer, stride: u32| self.outcome.resources.size(buffer) as u32 / stride.max(1);
        let per_vertex = draw
            .attributes
            .iter()
            .find(|attribute| !attribute.per_instance)
            .map(|first| elements(first.buffer, first.stride));
        let all = draw.indices.map(|Indices(buffer, bytes)| elements(buffer, bytes.into())).or(per_vertex).unwrap_or(0);
        let start: u32 = lines.option("START_IDX")?.unwrap_or(0);
        draw.vertices = start..lines.option("COUNT")?.map_or(all, |count| start.saturating_add(count));
        let first: u32 = lines.option("START_INSTANCE")?.unwrap_or(0);
        Ok(Draw { instances: Some(first..first.saturating_add(lines.option("INSTANCE_COUNT")?.unwrap_or(1))), ..draw })
    }
}
