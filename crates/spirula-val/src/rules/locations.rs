//! Vulkan's assignment of locations and components to the inputs and outputs of a graphics stage.
//!
//! Each variable or member claims a range of locations, whatever its length; sorting the ranges finds overlaps.

use crate::context::state::Entry;
use crate::prelude::*;
use {Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Locations;

/// The decorations on which fragment inputs that share a location must agree.
const INTERPOLATION: [D; 5] = [D::PerVertexKHR, D::Flat, D::NoPerspective, D::Sample, D::Centroid];

/// The same components of consecutive locations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// Whether it is an output, whether it is per patch, and its geometry stream or source of blending.
    space: (bool, bool, u32),
    start: u64,
    end: u64,
    components: u32,
    variable: u32,
    /// Which of [`INTERPOLATION`] a fragment input has.
    interpolation: [bool; 5],
}

impl Validator<'_> {
    pub fn locations(&self, entry: &Entry, variables: &[Inst]) -> Check {
        if entry.stage > stage::FRAGMENT {
            return Ok(());
        }
        let mut claims = Vec::new();
        for variable in variables.iter().filter(|variable| matches!(S(variable.arg(0)), S::Input | S::Output)) {
            self.claim_variable(entry, variable, &mut claims)?;
        }
        claims.sort_unstable();
        for space in claims.chunk_by(|a, b| a.space == b.space) {
            let mut taken = [(0, 0, [false; 5]); 4];
            for (claim, component) in space.iter().flat_map(|claim| (0..4).map(move |component| (claim, component))) {
                if claim.components >> component & 1 != 0 {
                    let (end, other, _) = taken[component];
                    taken[component] = (claim.end, claim.variable, claim.interpolation);
                    let vuid = if claim.space.0 {
                        "StandaloneSpirv-OpEntryPoint-08722"
                    } else {
                        "StandaloneSpirv-OpEntryPoint-08721"
                    };
                    ensure!(
                        end <= claim.start,
                        vuid = "{vuid}",
                        "{} and {} both take component {component} of location {}",
                        IdOperand(other),
                        IdOperand(claim.variable),
                        claim.start
                    );
                    for (end, other, interpolation) in taken {
                        ensure!(
                            end <= claim.start || interpolation == claim.interpolation,
                            vuid = "StandaloneSpirv-Input-10604",
                            "{} and {} share location {} but differ in interpolation",
                            IdOperand(other),
                            IdOperand(claim.variable),
                            claim.start
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn claim_variable(&self, entry: &Entry, variable: &Inst, claims: &mut Vec<Claim>) -> Check {
        let (id, output) = (variable.id, variable.arg(0) == S::Output.0);
        let of = |kind| self.decoration(id, kind);
        let patch = of(D::Patch).is_some();
        let per_vertex = match entry.stage {
            stage::TESS_CONTROL => !patch,
            stage::TESS_EVAL => !output && !patch,
            stage::GEOMETRY => !output,
            stage::FRAGMENT => !output && of(D::PerVertexKHR).is_some(),
            _ => false,
        };
        let data = self.data_type(variable);
        let ty = if per_vertex && data.is_array() { self.ty(data.inner) } else { data };
        if of(D::BuiltIn).is_some() {
            return Ok(());
        }
        if ty.has_builtin_members {
            return Ok(());
        }
        let lane = match entry.stage {
            stage::FRAGMENT => of(D::Index).map_or(0, |index| u32::from(index == 1)),
            stage::GEOMETRY if output => of(D::Stream).unwrap_or(0),
            _ => 0,
        };
        let mut claim = |ty: &Ty, location: u32, component: Option<u32>, member: Option<(u32, u32)>| {
            let is_decorated = |kind| {
                of(kind).is_some()
                    || member.is_some_and(|(block, index)| self.member_decoration(block, index, kind).is_some())
            };
            let is_interpolated = entry.stage == stage::FRAGMENT && !output;
            ensure!(
                !ty.holds(holds::NO_LOCATION) && ty.id != 0 && !ty.is_void() && ty.op != Op::TypeFunction,
                "{} holds a type that cannot have a location",
                IdOperand(id)
            );
            ensure!(
                !ty.holds(holds::PLACED_MEMBER),
                vuid = "StandaloneSpirv-Location-04918",
                "{} has a Location as a whole, so its members cannot",
                IdOperand(ty.id)
            );
            let (leaf, start) = (self.ty(ty.leaf), u64::from(location));
            let count = if leaf.is(NUMBERS) { leaf.count.min(4) << u32::from(leaf.width == 64) } else { 4 };
            let mask = |count: u32| ((1 << count.min(4)) - 1) << component.unwrap_or(0).min(4);
            let mut claim = Claim {
                space: (output, patch, lane),
                start,
                end: start + u64::from(ty.locations),
                components: mask(count),
                variable: id,
                interpolation: INTERPOLATION.map(|kind| is_interpolated && is_decorated(kind)),
            };
            if count == 6 && ty.locations == 2 {
                // Three doubles leave half of their second location free.
                claims.push(Claim { start: start + 1, components: mask(2), ..claim });
                claim.end -= 1;
            }
            claims.extend((ty.locations > 0).then_some(claim));
            Ok(())
        };
        if let Some(location) = of(D::Location) {
            return claim(ty, location, of(D::Component), None);
        }
        let vuid = if ty.is_struct() { "StandaloneSpirv-Location-04917" } else { "StandaloneSpirv-Location-04916" };
        ensure!(ty.is_block, vuid = "{vuid}", "{} needs a Location", IdOperand(id));
        for (&member_type, member) in self.def(ty.id).args.iter().zip(0..) {
            let of = |kind| self.member_decoration(ty.id, member, kind).map(Applied::value);
            let Some(location) = of(D::Location) else {
                fail!(
                    vuid = "StandaloneSpirv-Location-04919",
                    "member {member} of {} needs a Location",
                    IdOperand(ty.id)
                )
            };
            claim(self.ty(member_type), location, of(D::Component), Some((ty.id, member)))?;
        }
        Ok(())
    }

    pub fn check_tile_image_locations<'a>(&self, variables: impl Iterator<Item = &'a Inst<'a>>) -> Check {
        let get_range = |variable: &Inst| {
            let start = u64::from(self.decoration(variable.id, D::Location)?);
            Some((start, start + u64::from(self.data_type(variable).count.max(1)), variable.id))
        };
        let mut ranges: Vec<_> = variables.filter_map(get_range).collect();
        ranges.sort_unstable();
        for &[(_, end, first), (start, _, second)] in ranges.array_windows() {
            ensure!(
                end <= start,
                vuid = "StandaloneSpirv-TileImageEXT-08723",
                "the tile images {} and {} both take location {start}",
                IdOperand(first),
                IdOperand(second)
            );
        }
        Ok(())
    }
}
