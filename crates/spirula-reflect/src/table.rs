//! Formats a [`Reflection`] as aligned tables. Control characters in names are escaped.

use std::fmt::{self, Display, Formatter};

use crate::access::Access;
use crate::reflection::{BindingInfo, InterfaceVariable, Reflection, WorkgroupDimension};
use crate::types::TypeInfo;

/// A longer cell does not widen its column, so that the output stays linear in the module.
const MAX_COLUMN_WIDTH: usize = 48;

impl Display for TypeInfo {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&self.name)?;
        self.array.iter().try_for_each(|&length| write!(formatter, "[{}]", format_optional(length)))
    }
}

impl Display for WorkgroupDimension {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&self.size.map_or("?".into(), |size| size.to_string()))?;
        self.spec_id.iter().try_for_each(|id| write!(formatter, " (constant {id})"))
    }
}

impl Display for Reflection {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        writeln!(formatter, "SPIR-V {}", self.version)?;
        for (index, entry) in self.entry_points.iter().enumerate() {
            write!(formatter, "\nEntry point {index}: {:?}, {}", entry.name, entry.stage)?;
            entry
                .workgroup_size
                .iter()
                .try_for_each(|[x, y, z]| write!(formatter, ", workgroup size {x} x {y} x {z}"))?;
            writeln!(formatter)?;
            for (title, variables) in [("Inputs", &entry.inputs), ("Outputs", &entry.outputs)] {
                write_table(
                    formatter,
                    title,
                    ["location", "name", "type", "qualifiers"],
                    variables.iter().map(format_variable),
                )?;
            }
        }
        let header = ["set", "binding", "name", "descriptor", "count", "type", "access", "entry points"];
        write_table(formatter, "Bindings", header, self.bindings.iter().map(format_binding))?;
        let rows = self.push_constants.iter().map(|block| {
            [
                block.name.clone(),
                block.ty.to_string(),
                block.offset.to_string(),
                format_optional(block.size),
                format_users(&block.used_by),
            ]
        });
        write_table(formatter, "Push constants", ["name", "type", "offset", "size", "entry points"], rows)?;
        let rows = (self.spec_constants.iter()).map(|constant| {
            [constant.id.to_string(), constant.name.clone(), constant.ty.to_string(), constant.default_value.clone()]
        });
        write_table(formatter, "Specialization constants", ["id", "name", "type", "default"], rows)?;
        for layout in &self.structs {
            let size = layout.size.map_or(String::new(), |size| format!(", {size} bytes"));
            let rows = layout.members.iter().map(|member| {
                let details = [
                    member.array_stride.map(|stride| format!("array stride {stride}")),
                    member.matrix_stride.map(|stride| format!("matrix stride {stride}")),
                    member.is_row_major.then(|| "row-major".into()),
                    member.location.map(|location| format!("location {location}")),
                    member.built_in.clone(),
                ];
                let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
                [
                    format_optional(member.offset),
                    format_optional(member.size),
                    member.name.clone(),
                    member.ty.to_string(),
                    details,
                ]
            });
            write_table(
                formatter,
                &format!("Struct {:?}{size}", layout.name),
                ["offset", "size", "name", "type", "details"],
                rows,
            )?;
        }
        let rows = self
            .vulkan_requirements
            .iter()
            .map(|requirement| [requirement.name.clone(), requirement.any_of.join(" or ")]);
        write_table(formatter, "Requirements", ["SPIR-V", "Vulkan"], rows)
    }
}

fn format_optional(value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

fn format_users(indices: &[usize]) -> String {
    if indices.is_empty() {
        "unused".into()
    } else {
        indices.iter().map(usize::to_string).collect::<Vec<_>>().join(" ")
    }
}

fn format_variable(variable: &InterfaceVariable) -> [String; 4] {
    let component = variable.component.map_or(String::new(), |component| format!(".{component}"));
    let location = variable.built_in.clone().unwrap_or(format_optional(variable.location) + &component);
    [location, variable.name.clone(), variable.ty.to_string(), variable.qualifiers.join(" ")]
}

fn format_binding(binding: &BindingInfo) -> [String; 8] {
    let ty = binding.image.as_ref().map_or(binding.ty.name.clone(), |image| {
        let flags =
            [(image.is_arrayed, " array"), (image.is_multisampled, " multisampled"), (image.is_depth, " depth")];
        let texel = if image.format == "Unknown" { &image.sampled_type } else { &image.format };
        format!(
            "{}{} {texel}",
            image.dimension,
            flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect::<String>()
        )
    });
    let access = match binding.access {
        Access::None => "none",
        Access::Read => "read",
        Access::Write => "write",
        Access::ReadWrite => "read, write",
    };
    [
        binding.set.to_string(),
        binding.binding.to_string(),
        binding.name.clone(),
        binding.descriptor_type.name().into(),
        binding.count.map_or("variable".into(), |count| count.to_string()),
        ty,
        access.into(),
        format_users(&binding.used_by),
    ]
}

/// Writes a title and a table with aligned columns, or nothing if there are no `rows`.
fn write_table<const N: usize>(
    formatter: &mut Formatter,
    title: &str,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let escape = |cell: String| if cell.contains(char::is_control) { cell.escape_debug().to_string() } else { cell };
    let rows: Vec<[String; N]> =
        [header.map(String::from)].into_iter().chain(rows.map(|row| row.map(escape))).collect();
    if rows.len() == 1 {
        return Ok(());
    }
    let get_width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| get_width(column).min(MAX_COLUMN_WIDTH));
    writeln!(formatter, "\n{title}")?;
    rows.iter().try_for_each(|row| {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        writeln!(formatter, "{}", line.trim_end())
    })
}
