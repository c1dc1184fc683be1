//! Acceleration structures, and the shader groups and binding tables of ray-tracing pipelines.

use spirula_exec::{Geometry, HitGroup, Instance, Primitives, RayPipeline, Report, Shader, Stage};

use super::lines::{Lines, make_unexpected_error};
use super::pipeline::Pipeline;
use super::{Error, Result, Script, find_named, make_missing_error};

const INSTANCE_FLAGS: &[(&str, u32)] =
    &[("TRIANGLE_FACING_CULL_DISABLE", 1), ("TRIANGLE_FLIP_FACING", 2), ("FORCE_OPAQUE", 4), ("FORCE_NO_OPAQUE", 8)];
/// No geometry gets a duplicate any-hit invocation, so that flag always holds.
const GEOMETRY_FLAGS: &[(&str, u32)] = &[("OPAQUE", 1), ("NO_DUPLICATE_ANY_HIT", 2)];

/// The union of the flags on the rest of the line, by name or number.
fn parse_flags(lines: &mut Lines<'_>, names: &[(&str, u32)]) -> Result<u32> {
    let mut flags = 0;
    while lines.peek().is_some_and(|word| word != "END") {
        flags |= lines.parse_number("a flag").or_else(|_| lines.parse_choice(names))?;
    }
    Ok(flags)
}

/// The numbers of a block up to its `END`, and its `FLAGS` among `names`.
fn parse_coordinates(lines: &mut Lines<'_>, block: &str, names: &[(&str, u32)]) -> Result<(Vec<f32>, u32)> {
    let (mut numbers, mut flags) = (Vec::new(), 0);
    while let Some(word) = lines.next_in_block(block)? {
        match word {
            "FLAGS" if !names.is_empty() => flags |= parse_flags(lines, names)?,
            _ => numbers.push(word.parse().map_err(|_| make_unexpected_error(word))?),
        }
    }
    Ok((numbers, flags))
}

fn parse_geometry(lines: &mut Lines<'_>) -> Result<Geometry> {
    let is_triangles = lines.parse_choice(&[("TRIANGLES", true), ("AABBS", false)])?;
    let (numbers, flags) = parse_coordinates(lines, "GEOMETRY", GEOMETRY_FLAGS)?;
    let primitives = match is_triangles {
        true => bytemuck::try_cast_slice(&numbers).map(|triangles| Primitives::Triangles(triangles.to_vec())),
        false => bytemuck::try_cast_slice(&numbers).map(|boxes| Primitives::Boxes(boxes.to_vec())),
    };
    let primitives = primitives.map_err(|_| Error::new("a triangle needs 9 numbers, and a box needs 6"))?;
    Ok(Geometry { primitives, is_opaque: flags & 1 != 0 })
}

fn parse_instance<'g>(lines: &mut Lines<'_>, geometries: &'g [Geometry]) -> Result<Instance<'g>> {
    let mut instance = Instance::new(geometries);
    while let Some(word) = lines.next_in_block("BOTTOM_LEVEL_INSTANCE")? {
        match word {
            "INDEX" => instance.custom_index = lines.parse_number("an index")?,
            "OFFSET" => instance.table_offset = lines.parse_number("an offset")?,
            "MASK" => instance.mask = lines.parse_number("a mask from 0 to 255")?,
            "FLAGS" => instance.flags |= parse_flags(lines, INSTANCE_FLAGS)?,
            "TRANSFORM" => {
                let numbers: Result<[f32; 12], _> = parse_coordinates(lines, word, &[])?.0.try_into();
                instance.transform = bytemuck::cast(numbers.map_err(|_| Error::new("a TRANSFORM needs 12 numbers"))?);
            }
            _ => return Err(make_unexpected_error(word)),
        }
    }
    Ok(instance)
}

impl<'s> Script<'s, '_> {
    pub(super) fn declare_acceleration_structure(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        let (is_top_level, name) =
            (lines.parse_choice(&[("TOP_LEVEL", true), ("BOTTOM_LEVEL", false)])?, lines.word("a name")?);
        let (mut geometries, mut instances) = (Vec::new(), Vec::new());
        while let Some(word) = lines.next_in_block("ACCELERATION_STRUCTURE")? {
            match word {
                "GEOMETRY" if !is_top_level => geometries.push(parse_geometry(lines)?),
                "BOTTOM_LEVEL_INSTANCE" if is_top_level => {
                    let geometries = find_named(&self.bottom_levels, lines.word("a name")?, "bottom-level structure")?;
                    instances.push(parse_instance(lines, geometries)?);
                }
                _ => return Err(make_unexpected_error(word)),
            }
        }
        if is_top_level {
            self.top_levels.insert(name, self.outcome.resources.acceleration_structure(&instances)?);
        } else {
            self.bottom_levels.insert(name, geometries);
        }
        Ok(())
    }

    /// Applies a `SHADER_GROUP` or a `SHADER_BINDING_TABLE`.
    pub(super) fn parse_shader_list(
        &mut self,
        command: &str,
        lines: &mut Lines<'s>,
        pipeline: &mut Pipeline<'s>,
    ) -> Result<()> {
        let (name, mut members) = (lines.word("a name")?, Vec::new());
        if command == "SHADER_GROUP" {
            while let Some(shader) = lines.next_word() {
                if pipeline.shaders.iter().all(|attached| attached.name != shader) {
                    self.attach_shader(&mut Lines::new(shader), pipeline)?;
                }
                members.push(shader);
            }
            pipeline.shader_groups.insert(name, members);
        } else {
            while let Some(group) = lines.next_in_block(command)? {
                members.push(find_named(&pipeline.shader_groups, group, "shader group").map(|_| group)?);
            }
            pipeline.binding_tables.insert(name, members);
        }
        Ok(())
    }

    pub(super) fn trace_rays(&mut self, lines: &mut Lines<'s>, pipeline: &Pipeline<'s>) -> Result<Report> {
        let mut tables: [&[&str]; 4] = [&[]; 4];
        while let Ok(index) = lines.parse_choice(&[("RAYGEN", 0), ("MISS", 1), ("HIT", 2), ("CALL", 3)]) {
            tables[index] = find_named(&pipeline.binding_tables, lines.word("a table")?, "shader binding table")?;
        }
        let ([x, y], z) = (lines.pair("a launch size")?, lines.parse_number("a launch size")?);
        let find_shader = |group: &str, stage: Stage| -> Option<&Shader> {
            let members = pipeline.shaders.iter().filter(|shader| pipeline.shader_groups[group].contains(&shader.name));
            members.filter_map(|shader| shader.prepared.as_deref()).find(|shader| shader.interface().stage == stage)
        };
        let list_shaders = |index: usize, stage: Stage| {
            let get_shader = |&group| {
                find_shader(group, stage).ok_or_else(|| make_missing_error(group, &format!("{} group", stage.name())))
            };
            tables[index].iter().map(get_shader).collect::<Result<Vec<_>>>()
        };
        let build_hit_group = |&group| HitGroup {
            closest_hit: find_shader(group, Stage::ClosestHit),
            any_hit: find_shader(group, Stage::AnyHit),
            intersection: find_shader(group, Stage::Intersection),
        };
        let rays = RayPipeline {
            ray_generation: list_shaders(0, Stage::RayGeneration)?
                .first()
                .ok_or_else(|| Error::new("expected a RAYGEN table with a group"))?,
            miss: list_shaders(1, Stage::Miss)?,
            hit_groups: tables[2].iter().map(build_hit_group).collect(),
            callable: list_shaders(3, Stage::Callable)?,
        };
        Ok(rays.trace_rays(&mut self.outcome.resources, [x, y, z])?)
    }
}
