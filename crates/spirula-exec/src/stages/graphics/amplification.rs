//! The stages that make primitives: tessellation, geometry, task and mesh shaders.
//!
//! Each copies its input primitives to records, runs its shader, and collects the output records into a [`Mesh`].

use spirula_grammar::{Decoration, ExecutionMode as Mode};

use super::assembly::{Mesh, Primitive, get_primitive_vertices};
use super::state::Topology;
use super::tessellator::Tessellator;
use super::vertices::Vertices;
use crate::abi::{MAX_PATCH_VERTICES, header, primitive_column, vertex_record};
use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::report::Report;
use crate::resources::Resources;
use crate::shader::Shader;
use crate::stages::compute::{count_grid_elements, get_grid_coordinates};
use crate::stages::records::{Launches, Records};

/// The state that the stages of one draw share.
pub struct Amplifier<'a> {
    pub resources: &'a Resources,
    pub report: &'a mut Report,
    /// The words of a vertex record that every stage of the draw can use.
    pub stride: u32,
}

/// A mesh under construction.
struct MeshBuilder {
    words: Vec<u32>,
    stride: u32,
    primitives: Vec<Primitive>,
}

impl MeshBuilder {
    /// Adds the vertex whose rows `read_row` gives, and returns its index.
    fn add_vertex(&mut self, shader: &Shader, read_row: impl Fn(u32) -> u32) -> Result<u32> {
        shader
            .executable
            .options()
            .limits
            .allow_memory("the size of a draw's shaded vertices", 8 * self.words.len() as u64)?;
        self.words.extend((0..self.stride).map(read_row));
        Ok(self.words.len() as u32 / self.stride - 1)
    }

    fn finish(self) -> Mesh {
        let (memory, count) =
            (Memory::from_bytes(bytemuck::cast_slice(&self.words)), self.words.len() as u32 / self.stride);
        Mesh { vertices: Vertices { memory, stride: self.stride, count }, primitives: self.primitives }
    }
}

/// The input records of `shader`, one for each primitive of `mesh`.
fn build_input_records(shader: &Shader, mesh: &Mesh) -> Result<Records> {
    let (records, Vertices { memory, stride, .. }) =
        (Records::new(shader, 0, mesh.primitives.len() as u64)?, &mesh.vertices);
    for (index, primitive) in mesh.primitives.iter().enumerate() {
        records.write_column(index, 0, [primitive.id, primitive.vertices.len() as u32]);
        for (&vertex, column) in primitive.vertices.iter().zip(1..) {
            records.write_column(index, column, (0..*stride).map(|row| memory.word((vertex * stride + row) as usize)));
        }
    }
    Ok(records)
}

impl Amplifier<'_> {
    fn start_mesh(&self) -> MeshBuilder {
        MeshBuilder { words: Vec::new(), stride: self.stride, primitives: Vec::new() }
    }

    pub fn tessellate(&mut self, patches: &Mesh, control: &Shader, evaluation: &Shader) -> Result<Mesh> {
        let find_mode = |modes: &[Mode]| {
            modes
                .iter()
                .copied()
                .find(|&mode| [control, evaluation].iter().any(|shader| shader.interface.get_mode(mode).is_some()))
        };
        let tessellator = Tessellator {
            domain: find_mode(&[Mode::Triangles, Mode::Quads, Mode::Isolines])
                .ok_or_else(|| Error::Usage("neither tessellation shader declares a domain".into()))?,
            spacing: find_mode(&[Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd])
                .unwrap_or(Mode::SpacingEqual),
            is_clockwise: find_mode(&[Mode::VertexOrderCw]).is_some(),
            emits_points: find_mode(&[Mode::PointMode]).is_some(),
        };
        let (count, size) = (patches.primitives.len(), control.interface.workgroup_size[0].min(MAX_PATCH_VERTICES));
        let get_launch = &|index| (index, [index as u32, 0, 0]);
        let outputs = control.run_records(
            self.resources,
            &build_input_records(control, patches)?,
            Launches::new(count, get_launch),
            self.report,
        )?;
        let (inputs, mut points, mut mesh) =
            (Records::new(evaluation, 0, count as u64)?, Vec::new(), self.start_mesh());
        for (index, patch) in patches.primitives.iter().enumerate() {
            (0..=size).for_each(|column| {
                inputs.write_column(index, column, (0..).map(|row| outputs.read(index, row, column)))
            });
            inputs.write_column(index, 0, [patch.id, size]);
            let read_level = |row: u32| f32::from_bits(outputs.read(index, row, 0));
            let result = tessellator.tessellate(
                [0, 1, 2, 3].map(|edge| read_level(header::OUTER_LEVELS + edge)),
                [0, 1].map(|axis| read_level(header::INNER_LEVELS + axis)),
            );
            let first = points.len() as u32;
            mesh.primitives.extend(result.primitives.iter().map(|indices| Primitive {
                vertices: indices.iter().map(|index| first + index).collect(),
                id: patch.id,
            }));
            points.extend(result.points.into_iter().map(|point| (index, point.map(f32::to_bits))));
            evaluation
                .executable
                .options()
                .limits
                .allow_memory("the size of a draw's tessellation", 128 * points.len() as u64)?;
        }
        let vertices = evaluation.run_records(
            self.resources,
            &inputs,
            Launches::new(points.len(), &|index| points[index]),
            self.report,
        )?;
        for index in 0..points.len() {
            mesh.add_vertex(evaluation, |row| vertices.read(index, row, 0))?;
        }
        Ok(mesh.finish())
    }

    pub fn run_geometry_shader(&mut self, input: &Mesh, shader: &Shader) -> Result<Mesh> {
        let (interface, mut mesh) = (&shader.interface, self.start_mesh());
        let has_mode = |mode| interface.get_mode(mode).is_some();
        let sizes = [
            (Mode::InputPoints, 1),
            (Mode::InputLines, 2),
            (Mode::Triangles, 3),
            (Mode::InputLinesAdjacency, 4),
            (Mode::InputTrianglesAdjacency, 6),
        ];
        let expected = sizes.into_iter().find(|size| has_mode(size.0)).map_or(0, |size| size.1);
        if let Some(actual) =
            input.primitives.first().map(|primitive| primitive.vertices.len()).filter(|&actual| actual != expected)
        {
            return Err(Error::Usage(format!(
                "the geometry shader takes primitives of {expected} vertices, not {actual}"
            )));
        }
        let topology = if has_mode(Mode::OutputPoints) {
            Topology::PointList
        } else if has_mode(Mode::OutputLineStrip) {
            Topology::LineStrip
        } else {
            Topology::TriangleStrip
        };
        let invocations = interface.get_mode(Mode::Invocations).unwrap_or(1).max(1) as usize;
        let (count, get_launch) = (input.primitives.len() * invocations, &|index: usize| {
            (index / invocations, [(index % invocations) as u32, 0, 0])
        });
        let outputs = shader.run_records(
            self.resources,
            &build_input_records(shader, input)?,
            Launches::new(count, get_launch),
            self.report,
        )?;
        for index in 0..count {
            let read_marker =
                |row, vertex: u32| outputs.read(index, row, interface.records.first_primitive_column + vertex);
            // Only stream 0 is rasterized.
            let emitted = Vec::from_iter(
                (0..outputs.read(index, header::COUNTS, 0))
                    .filter(|&vertex| read_marker(primitive_column::STREAM, vertex) == 0),
            );
            for strip in emitted
                .chunk_by(|&a, &b| read_marker(primitive_column::STRIP, a) == read_marker(primitive_column::STRIP, b))
            {
                let indices = strip
                    .iter()
                    .map(|vertex| mesh.add_vertex(shader, |row| outputs.read(index, row, 1 + vertex)))
                    .collect::<Result<Vec<_>>>()?;
                for corners in
                    (0..).map_while(|primitive| get_primitive_vertices(topology, primitive, strip.len() as u32))
                {
                    let id = outputs.read(index, vertex_record::PRIMITIVE_ID, 1 + strip[corners[0] as usize]);
                    mesh.primitives.push(Primitive {
                        vertices: corners.iter().map(|&corner| indices[corner as usize]).collect(),
                        id,
                    });
                }
            }
        }
        Ok(mesh.finish())
    }

    pub fn run_mesh_shaders(&mut self, task: Option<&Shader>, shader: &Shader, groups: [u32; 3]) -> Result<Mesh> {
        let (mut mesh, inputs) = (self.start_mesh(), Records::new(shader, 0, 1)?);
        let run_grid = |this: &mut Self, shader: &Shader, grid: [u32; 3]| {
            let get_launch = &|index| (0, get_grid_coordinates(index as u64, grid));
            let launches = Launches { count: count_grid_elements(grid), grid, get_launch, call_handler: None };
            let outputs = shader.run_records(this.resources, &inputs, launches, this.report)?;
            shader.executable.options().limits.allow_work("the number of steps of the run", this.report.work)?;
            Ok::<_, Error>((outputs, launches.count as usize))
        };
        let tasks = task.map(|task| run_grid(self, task, groups)).transpose()?;
        for index in 0..tasks.as_ref().map_or(1, |tasks| tasks.1) {
            let grid = tasks.as_ref().map_or(groups, |(payloads, _)| {
                inputs.write_column(0, 0, (0..).map(|row| payloads.read(index, row, 0)));
                [0, 1, 2].map(|axis| payloads.read(index, header::COUNTS + axis, 0))
            });
            let (outputs, count) = run_grid(self, shader, grid)?;
            (0..count).try_for_each(|record| collect_meshlet(shader, &outputs, record, &mut mesh))?;
        }
        Ok(mesh.finish())
    }
}

/// Adds the primitives of one mesh workgroup. Each gets its own vertices, which also hold its per-primitive outputs.
fn collect_meshlet(shader: &Shader, outputs: &Records, record: usize, mesh: &mut MeshBuilder) -> Result<()> {
    let (interface, first) = (&shader.interface, shader.interface.records.first_primitive_column);
    let corner_count = [Mode::OutputPoints, Mode::OutputLinesEXT]
        .iter()
        .position(|&mode| interface.get_mode(mode).is_some())
        .map_or(3, |index| index as u32 + 1);
    let per_primitive = interface
        .outputs
        .iter()
        .filter(|output| output.location().is_some() && output.qualifiers.contains(&Decoration::PerPrimitiveEXT));
    let rows =
        Vec::from_iter(per_primitive.flat_map(|output| output.word..output.word + output.kind.bits().div_ceil(32)));
    let [vertex_count, count] = [0, 1].map(|index| outputs.read(record, header::COUNTS + index, 0));
    for column in (first..interface.records.columns[1]).take(count as usize) {
        let corners = Vec::from_iter(
            (0..corner_count).map(|corner| outputs.read(record, primitive_column::INDICES + corner, column)),
        );
        if outputs.read(record, primitive_column::CULLED, column) != 0
            || corners.iter().any(|&corner| corner >= vertex_count.min(first - 1))
        {
            continue;
        }
        let add_corner = |corner: &u32| {
            mesh.add_vertex(shader, |row| {
                outputs.read(record, row, if rows.contains(&row) { column } else { 1 + corner })
            })
        };
        let vertices = corners.iter().map(add_corner).collect::<Result<_>>()?;
        mesh.primitives.push(Primitive { vertices, id: outputs.read(record, vertex_record::PRIMITIVE_ID, column) });
    }
    Ok(())
}
