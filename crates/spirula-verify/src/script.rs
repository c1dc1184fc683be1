//! Writes a counterexample as an AmberScript.
//!
//! The script holds both modules as assembly and a copy of all memory for each. It runs them in turn, and expects of
//! each the bytes that the original gave, so that only the last expectation fails. Names from the modules appear only
//! in comments and in the assembly.

use super::Difference;
use super::compare::Expected;
use super::inputs::{TestInput, decode_bits};
use super::plan::{Allocation, BindingContents, FRAMEBUFFER_SIZE, Plan, Role, Texture, format};
use super::trial::{self, ATTRIBUTE_FORMAT};
use spirula_amber::{ADDRESS_MODES, COMPARE_OPS, DataType};
use spirula_exec::{Filter, Interface, Resources, Sampler, Stage};
use spirula_grammar::{Dim, encode_string};
use spirula_ir::Module;
use std::fmt::{Error, Write};
use std::sync::Arc;

type Result<T = ()> = std::result::Result<T, Error>;

const SIDES: [&str; 2] = ["before", "after"];

pub struct Counterexample<'a> {
    pub modules: &'a [Arc<Module>; 2],
    pub interface: &'a Interface,
    pub specialization: &'a [(u32, u64)],
    pub plan: &'a Plan,
    pub case: &'a TestInput,
    pub subgroup_size: u32,
    pub expected: Option<Expected>,
}

impl Counterexample<'_> {
    pub fn script(&self, difference: &Difference) -> Option<String> {
        let mut out = String::from("#!amber\n# Found by `spirula verify`. Replay it with `spirula run --check`.\n");
        self.write(&mut out, difference).ok().map(|()| out)
    }

    fn write(&self, out: &mut String, difference: &Difference) -> Result {
        difference.to_string().lines().try_for_each(|line| writeln!(out, "# {line}"))?;
        if self.plan.stores.iter().any(|store| matches!(store.role, Role::Image(_))) {
            writeln!(out, "DEVICE_FEATURE robustImageAccess")?;
        }
        if let Some(vertex_shader) = &self.plan.vertex_shader {
            writeln!(out, "\nSHADER vertex feeder SPIRV-ASM\n{vertex_shader}END")?;
        }
        for (index, sampler) in self.case.samplers.iter().enumerate() {
            write_sampler(out, index, sampler)?;
        }
        // Buffers are made in the order of the script, which gives them the same device addresses.
        let mut resources = Resources::new();
        (0..2).try_for_each(|side| self.side(out, side, &mut resources))
    }

    fn side(&self, out: &mut String, side: usize, resources: &mut Resources) -> Result {
        let (name, stage, mut module) = (SIDES[side], self.interface.stage, Module::clone(&self.modules[side]));
        let entry_point = sanitize_entry_point(&mut module, &self.interface.name);
        let kind = stage.name();
        let (major, minor) = (module.header.version >> 16, module.header.version >> 8 & 0xff);
        writeln!(
            out,
            "\nSHADER {kind} {name} SPIRV-ASM TARGET_ENV spv{major}.{minor}\n{}END\n",
            disassemble_escaped(&module).ok_or(Error)?
        )?;
        let (buffers, mut units) = (trial::load(self.plan, self.case, side, resources).map_err(|_| Error)?, Vec::new());
        for (index, store) in self.plan.stores.iter().enumerate() {
            let view = self.plan.bindings[side]
                .values()
                .find(|bound| bound.stores.contains(&index))
                .and_then(|bound| bound.view_format);
            let unit = self
                .expected
                .as_ref()
                .filter(|expected| expected.store == index)
                .map_or(4, |expected| expected.ranges[0].len().min(4));
            units.push(write_store(
                out,
                &format!("{name}{index}"),
                store,
                view,
                unit,
                &resources.read(buffers[index]),
            )?);
        }
        writeln!(out, "\nPIPELINE {} {name}_pipeline", if stage == Stage::Compute { "compute" } else { "graphics" })?;
        if stage == Stage::Fragment {
            writeln!(out, "  ATTACH feeder")?;
        }
        write!(out, "  ATTACH {name} ENTRY_POINT {entry_point}")?;
        self.specialization.iter().try_for_each(|(id, bits)| {
            write!(out, " SPECIALIZE {id} AS uint{} {bits}", if bits >> 32 == 0 { 32 } else { 64 })
        })?;
        writeln!(out)?;
        if self.subgroup_size != spirula_exec::Options::default().subgroup_size {
            writeln!(out, "  SUBGROUP {name}\n    REQUIRED_SIZE {}\n  END", self.subgroup_size)?;
        }
        for (&(set, binding), bound) in &self.plan.bindings[side] {
            self.binding(out, name, bound, &format!("DESCRIPTOR_SET {set} BINDING {binding}"))?;
        }
        for (index, store) in self.plan.stores.iter().enumerate() {
            match &store.role {
                Role::PushConstants(..) => writeln!(out, "  BIND BUFFER {name}{index} AS push_constant")?,
                Role::Attribute(position) | Role::Corners(position) => {
                    writeln!(out, "  VERTEX_DATA {name}{index} LOCATION {position}")?
                }
                Role::Color(position, _) => writeln!(out, "  BIND BUFFER {name}{index} AS color LOCATION {position}")?,
                Role::Depth(_) => {
                    let side = trial::viewport_side(self.case);
                    writeln!(
                        out,
                        "  BIND BUFFER {name}{index} AS depth_stencil\n  DEPTH\n    TEST on\n    WRITE on\n    COMPARE_OP always\n  END"
                    )?;
                    writeln!(
                        out,
                        "  FRAMEBUFFER_SIZE {FRAMEBUFFER_SIZE} {FRAMEBUFFER_SIZE}\n  VIEWPORT 0 0 SIZE {side} {side}"
                    )?;
                }
                Role::VertexOutputs(_) => writeln!(out, "  BIND BUFFER {name}{index} AS vertex_outputs")?,
                Role::StageInputs(stride) => {
                    writeln!(out, "  BIND BUFFER {name}{index} AS stage_inputs STRIDE {stride}")?
                }
                Role::StageOutputs(stride) => {
                    writeln!(out, "  BIND BUFFER {name}{index} AS stage_outputs STRIDE {stride}")?
                }
                Role::Buffer(..) | Role::Image(_) | Role::Scene => {}
            }
        }
        let [x, y, z] = trial::get_grid(stage, self.case);
        match stage {
            _ if stage == Stage::Compute || stage.uses_records() => {
                writeln!(out, "END\n\nRUN {name}_pipeline {x} {y} {z}")?
            }
            _ => writeln!(
                out,
                "END\n\nRUN {name}_pipeline DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT {}",
                trial::vertex_count(stage, self.case)
            )?,
        }
        let Some(Expected { store, ranges, bytes }) = &self.expected else { return Ok(()) };
        let (unit, early) = (units[*store], ranges[0].start % units[*store]);
        let expected_value = &bytes[ranges[0].start - early..ranges[0].end.next_multiple_of(unit)];
        writeln!(
            out,
            "EXPECT {name}{store} IDX {} EQ{}",
            ranges[side].start - early,
            format_scalars(expected_value, unit)
        )
    }

    fn binding(&self, out: &mut String, name: &str, bound: &BindingContents, slot: &str) -> Result {
        let list = |prefix: &str, members: &[usize]| {
            let names: String = members.iter().map(|member| format!(" {prefix}{member}")).collect();
            if members.len() > 1 { format!("_ARRAY{names}") } else { names }
        };
        let Some(&first) = bound.stores.first() else {
            return writeln!(out, "  BIND SAMPLER{} {slot}", list("sampler", &bound.samplers));
        };
        let kind = match (self.plan.stores[first].texture().map(|texture| texture.dim), bound.samplers.first()) {
            (None, _) => "storage".into(),
            (Some(Dim::Buffer), _) => {
                if bound.is_storage_image { "storage_texel_buffer" } else { "uniform_texel_buffer" }.into()
            }
            (_, Some(sampler)) => format!("combined_image_sampler SAMPLER sampler{sampler}"),
            _ => if bound.is_storage_image { "storage_image" } else { "sampled_image" }.into(),
        };
        writeln!(out, "  BIND BUFFER{} AS {kind} {slot}", list(name, &bound.stores))
    }
}

/// The name of an entry point, which is changed to one word if it is not.
fn sanitize_entry_point(module: &mut Module, name: &str) -> String {
    if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return name.into();
    }
    let mut plain = String::from("entry");
    while module.entries().any(|entry| entry.name == plain) {
        plain.push('_');
    }
    let renamed = module.entries().filter(|entry| entry.name == name).map(|entry| {
        let mut words = vec![entry.model.0, entry.function.0];
        encode_string(&plain, &mut words);
        words.extend(entry.interface.iter().map(|id| id.0));
        (entry.inst, words)
    });
    renamed.collect::<Vec<_>>().into_iter().for_each(|(inst, words)| module.set_words(inst, &words));
    plain
}

/// A module as text in which no string can end the shader or steer a terminal.
fn disassemble_escaped(module: &Module) -> Option<String> {
    let options = spirula_text::DisassembleOptions { escape_controls: true, ..Default::default() };
    let text = spirula_text::disassemble(&module.write().ok()?, &options).ok()?;
    // Only a line within a string can start so, and there a backslash changes nothing.
    let ends = |line: &str| line.trim_start_matches(|c: char| c.is_whitespace() || c == ',').starts_with("END");
    let escaped = |line: &str| line.replacen("END", "\\END", usize::from(ends(line)));
    Some(text.split_inclusive('\n').map(escaped).collect())
}

fn write_sampler(out: &mut String, index: usize, sampler: &Sampler) -> Result {
    let filter = if sampler.mag_filter == Filter::Linear { "linear" } else { "nearest" };
    let mode = ADDRESS_MODES.iter().find(|mode| mode.1 == sampler.address_modes[0]).ok_or(Error)?.0;
    let compare = COMPARE_OPS.iter().find(|op| op.1 == sampler.compare).ok_or(Error)?.0;
    writeln!(
        out,
        "SAMPLER sampler{index} MAG_FILTER {filter} MIN_FILTER {filter} ADDRESS_MODE_U {mode} ADDRESS_MODE_V {mode} \
         ADDRESS_MODE_W {mode} MAX_LOD {:?} COMPARE on COMPARE_OP {compare}",
        sampler.max_lod
    )
}

/// Declares a store, and gives the size of the scalars that it is written in.
fn write_store(
    out: &mut String,
    name: &str,
    store: &Allocation,
    view: Option<&str>,
    unit: usize,
    bytes: &[u8],
) -> Result<usize> {
    writeln!(out, "# {}", store.name)?;
    let (unit, size) = match (&store.role, store.texture()) {
        (_, Some(texture @ Texture { size: [width, height, depth], layers, levels, samples, .. })) => {
            let (view, dimensions) =
                (view.unwrap_or(&texture.format), 1 + u32::from(*height > 1) + u32::from(*depth > 1));
            write!(out, "IMAGE {name} FORMAT {view} DIM_{dimensions}D WIDTH {width} HEIGHT {height} DEPTH {depth}")?;
            let counts = [("LAYERS", layers), ("MIP_LEVELS", levels), ("SAMPLES", samples)];
            counts.iter().filter(|count| *count.1 > 1).try_for_each(|(what, count)| write!(out, " {what} {count}"))?;
            let ty = DataType::of_format(view, format(view));
            (ty.scalars[0].bytes, ty.stride * texture.texels() as usize)
        }
        (Role::Attribute(_) | Role::Corners(_), _) => {
            write!(out, "BUFFER {name} FORMAT {ATTRIBUTE_FORMAT}").map(|()| (4, bytes.len()))?
        }
        _ => write!(out, "BUFFER {name} DATA_TYPE uint{}", 8 * unit).map(|()| (unit, bytes.len()))?,
    };
    write!(out, " DATA")?;
    bytes[..size].chunks(8 * unit).try_for_each(|line| write!(out, "\n {}", format_scalars(line, unit)))?;
    writeln!(out, "\nEND").map(|()| unit)
}

/// The bits of scalars of `unit` bytes, each after a space.
fn format_scalars(bytes: &[u8], unit: usize) -> String {
    bytes.chunks(unit).map(|scalar| format!(" {:#x}", decode_bits(scalar))).collect()
}
