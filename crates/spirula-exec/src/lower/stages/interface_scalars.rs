//! Splits input and output variables into scalars, and assigns each its location or built-in.

use spirula_grammar::{BuiltIn, Decoration};
use spirula_ir::Id;

use crate::abi::{MAX_LOCATIONS, header, primitive_column, vertex_record};
use crate::error::{Error, Result};
use crate::interface::Varying;
use crate::lower::Lowering;
use crate::types::{Shape, ValueLayout, count_words};

/// One scalar of an interface variable.
pub struct InterfaceScalar {
    pub varying: Varying,
    /// A built-in and the position within it. Otherwise the varying has a location.
    pub built_in: Option<(BuiltIn, u32)>,
    pub decorations: Decorations,
    /// Which vertex a per-vertex input is of.
    pub vertex: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Decorations {
    pub built_in: Option<BuiltIn>,
    pub location: Option<u32>,
    pub component: u32,
    pub flat: bool,
    pub linear: bool,
    pub centroid: bool,
    pub sample: bool,
    pub per_vertex: bool,
    pub second_source: bool,
    /// A bit for each of the [`QUALIFIERS`].
    pub qualifiers: u16,
}

const QUALIFIERS: [Decoration; 8] = {
    use Decoration as D;
    [D::Flat, D::NoPerspective, D::Centroid, D::Sample, D::Invariant, D::Patch, D::PerPrimitiveEXT, D::PerVertexKHR]
};

impl Decorations {
    fn add(&mut self, kind: Decoration, params: &[u32]) {
        let value = params.first().copied().unwrap_or(0);
        self.qualifiers |= QUALIFIERS.iter().position(|&known| known == kind).map_or(0, |bit| 1 << bit);
        match kind {
            Decoration::BuiltIn => self.built_in = Some(BuiltIn(value)),
            Decoration::Location => self.location = Some(value),
            Decoration::Component => self.component = value,
            Decoration::Flat | Decoration::PerPrimitiveEXT => self.flat = true,
            Decoration::NoPerspective => self.linear = true,
            Decoration::Centroid => self.centroid = true,
            Decoration::Sample => self.sample = true,
            Decoration::PerVertexKHR => self.per_vertex = true,
            Decoration::Index => self.second_source = value != 0,
            _ => {}
        }
    }
}

impl Lowering<'_> {
    /// Lists the scalars of the input or output variable `id`, in the order of its words.
    pub(super) fn list_interface_scalars(&mut self, id: Id) -> Result<Vec<InterfaceScalar>> {
        self.list_scalars_of_type(id, self.get_variable_type(id))
    }

    /// Lists the scalars of `ty`, which is the type of the variable `id` or of one of its per-vertex elements.
    pub(super) fn list_scalars_of_type(&mut self, id: Id, ty: Id) -> Result<Vec<InterfaceScalar>> {
        let module = self.module;
        let too_many = || Error::Unsupported(format!("an input or output beyond {MAX_LOCATIONS} locations"));
        if self.get_word_count(ty) > 12 * MAX_LOCATIONS as usize || self.types().get(ty).unbounded {
            return Err(too_many());
        }
        let mut own = Decorations::default();
        module.decorations(id).for_each(|found| own.add(found.kind, found.params));
        let name = module.name(id).map_or_else(|| module.describe(id), |name| name.escape_debug().to_string());
        let (mut scalars, types) = (Vec::new(), self.types());
        let (mut location, mut position, mut last_steps) = (own.location.unwrap_or(0), 0, Vec::new());
        types.walk_fields(ValueLayout::new(ty, false), u64::MAX, &mut |field, path| {
            let depth = usize::from(own.per_vertex).min(path.len());
            let member = path.get(depth).filter(|step| matches!(types.get(step.0).shape, Shape::Struct(_)));
            let mut decorations = Decorations { location: None, ..own };
            for found in
                member.iter().flat_map(|step| module.decorations(step.0).filter(|found| found.member == Some(step.1)))
            {
                decorations.add(found.kind, found.params);
            }
            let steps = &path[..depth + usize::from(member.is_some())];
            if steps != last_steps {
                let same_vertex = last_steps.starts_with(&path[..depth]);
                location =
                    decorations.location.unwrap_or(if same_vertex { location } else { own.location.unwrap_or(0) });
                (position, last_steps) = (0, steps.to_vec());
            }
            let first = location.min(MAX_LOCATIONS) * 4 + decorations.component % 4;
            for lane in 0..field.lanes {
                let component = if field.lanes > 1 { format!("[{lane}]") } else { String::new() };
                let name = format!("{name}{}{component}", types.spell(path)).trim_start_matches('.').to_owned();
                let word = vertex_record::LOCATIONS + first + lane * count_words(field.kind);
                let qualifiers = (0..QUALIFIERS.len())
                    .filter(|bit| decorations.qualifiers >> bit & 1 != 0)
                    .map(|bit| QUALIFIERS[bit])
                    .collect();
                let varying = Varying { word, kind: field.kind, signed: field.signed, name, qualifiers };
                let built_in = decorations.built_in.map(|built_in| (built_in, position + lane));
                scalars.push(InterfaceScalar {
                    varying,
                    built_in,
                    decorations,
                    vertex: path[..depth].first().map_or(0, |step| step.1.min(2)),
                });
            }
            position += field.lanes;
            location = location.saturating_add((field.lanes * count_words(field.kind)).div_ceil(4));
        });
        let end = vertex_record::LOCATIONS + 4 * MAX_LOCATIONS;
        match scalars
            .iter()
            .any(|scalar| scalar.built_in.is_none() && scalar.varying.word + count_words(scalar.varying.kind) > end)
        {
            true => Err(too_many()),
            false => Ok(scalars),
        }
    }
}

/// The word of a record that holds element `position` of `built_in`.
pub fn get_record_word(built_in: BuiltIn, position: u32) -> Result<u32> {
    match (built_in, position) {
        (BuiltIn::Position, 0..4) => Ok(vertex_record::POSITION + position),
        (BuiltIn::PointSize, 0) => Ok(vertex_record::POINT_SIZE),
        (BuiltIn::Layer, 0) => Ok(vertex_record::LAYER),
        (BuiltIn::ViewportIndex, 0) => Ok(vertex_record::VIEWPORT),
        (BuiltIn::PrimitiveId, 0) => Ok(vertex_record::PRIMITIVE_ID),
        (
            BuiltIn::PrimitivePointIndicesEXT | BuiltIn::PrimitiveLineIndicesEXT | BuiltIn::PrimitiveTriangleIndicesEXT,
            0..3,
        ) => Ok(primitive_column::INDICES + position),
        (BuiltIn::CullPrimitiveEXT, 0) => Ok(primitive_column::CULLED),
        (BuiltIn::TessLevelOuter, 0..4) => Ok(header::OUTER_LEVELS + position),
        (BuiltIn::TessLevelInner, 0..2) => Ok(header::INNER_LEVELS + position),
        (BuiltIn::ClipDistance, 0..8) => Ok(vertex_record::CLIP_DISTANCES + position),
        (BuiltIn::CullDistance, 0..8) => Ok(vertex_record::CULL_DISTANCES + position),
        _ => Err(Error::Unsupported(format!("element {position} of the vertex output {built_in}"))),
    }
}
