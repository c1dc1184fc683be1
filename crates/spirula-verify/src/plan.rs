//! What two shaders are run on: the memory that they share, the scalars in it, and how each shader binds it.

use spirula_exec::{Format, Kind, Varying};
use spirula_grammar::Dim;
use spirula_ir::Id;
use std::collections::BTreeMap;

/// The width and height of the framebuffer.
pub const FRAMEBUFFER_SIZE: u32 = 8;
/// The vertices of a draw: two triangles for each quarter of the framebuffer.
pub const VERTEX_COUNT: u32 = 24;

/// The most records of a stage that runs alone.
pub const RECORD_COUNT: u32 = 8;

/// See [`Allocation::is_control_input`].
pub const MAX_CONTROL_SCALARS: usize = 256;

/// One scalar in a [`Allocation`].
#[derive(Clone, Copy)]
pub struct ScalarSlot {
    pub offset: u32,
    pub kind: Kind,
    pub signed: bool,
}

impl ScalarSlot {
    pub fn bytes(self) -> std::ops::Range<usize> {
        let size = if self.kind == Kind::Bool { 4 } else { self.kind.bits() / 8 };
        self.offset as usize..(self.offset + size) as usize
    }

    /// Where a varying lies in a record that starts at `offset`. Narrow ones are widened there.
    pub fn of_varying(varying: &Varying, offset: u32) -> ScalarSlot {
        ScalarSlot { offset, kind: varying.widened(), signed: varying.signed }
    }
}

/// The texels of an image.
#[derive(Clone)]
pub struct Texture {
    pub format: String,
    pub dim: Dim,
    pub size: [u32; 3],
    pub layers: u32,
    pub levels: u32,
    pub samples: u32,
}

impl Texture {
    pub fn flat(format: String) -> Texture {
        Texture {
            format,
            dim: Dim::_2D,
            size: [FRAMEBUFFER_SIZE, FRAMEBUFFER_SIZE, 1],
            layers: 1,
            levels: 1,
            samples: 1,
        }
    }

    pub fn texels(&self) -> u32 {
        let level = |level: u32| self.size.iter().map(|side| (side >> level).max(1)).product::<u32>();
        (0..self.levels).map(level).sum::<u32>() * self.layers * self.samples
    }
}

/// The format with a name that this module chose.
pub fn format(name: &str) -> Format {
    Format::from_name(name).expect("only known formats are planned")
}

/// What a [`Allocation`] is for.
#[derive(Clone)]
pub enum Role {
    /// A buffer, with the side whose types describe it and its type there.
    Buffer(usize, Id),
    PushConstants(usize, Id),
    Image(Texture),
    /// The vertex inputs at a location.
    Attribute(u32),
    /// The corners of the triangles that a fragment shader is run on, at a location that it leaves free.
    Corners(u32),
    Color(u32, Texture),
    Depth(Texture),
    /// The input records of a stage that runs alone, and its output records, with the bytes of one.
    StageInputs(u32),
    StageOutputs(u32),
    /// An acceleration structure.
    Scene,
    /// The records of the vertices, with the bytes of one on each side.
    VertexOutputs([u32; 2]),
}

/// One buffer or image.
pub struct Allocation {
    pub name: String,
    pub role: Role,
    pub size: u32,
    /// Where variables alias, cells overlap.
    pub cells: Vec<ScalarSlot>,
    /// The offsets that hold device addresses, each with the store that it points to.
    pub addresses: Vec<(u32, usize)>,
    /// Whether either shader may change it.
    pub written: bool,
    /// Whether it is reached through a device address.
    pub is_pointee: bool,
}

impl Allocation {
    /// Whether it starts with generated values, and not with fixed ones.
    pub fn is_input(&self) -> bool {
        matches!(
            self.role,
            Role::Buffer(..) | Role::PushConstants(..) | Role::Image(_) | Role::Attribute(..) | Role::StageInputs(_)
        )
    }

    /// Whether it is an input so small that its scalars are likely to be sizes, strides and flags.
    pub fn is_control_input(&self) -> bool {
        self.is_input() && self.cells.len() <= MAX_CONTROL_SCALARS
    }

    pub fn texture(&self) -> Option<&Texture> {
        match &self.role {
            Role::Image(texture) | Role::Color(_, texture) | Role::Depth(texture) => Some(texture),
            _ => None,
        }
    }
}

/// What one shader gets at a set and binding.
#[derive(Default)]
pub struct BindingContents {
    /// The buffer or image of each element.
    pub stores: Vec<usize>,
    /// The sampler of each element.
    pub samplers: Vec<usize>,
    /// The format of the views, where the host report changes it.
    pub view_format: Option<&'static str>,
    pub is_storage_image: bool,
}

#[derive(Default)]
pub struct Plan {
    pub stores: Vec<Allocation>,
    pub samplers: usize,
    /// For the original and for the result.
    pub bindings: [BTreeMap<(u32, u32), BindingContents>; 2],
    /// Whether a larger scale would make any buffer larger.
    pub can_grow: bool,
    /// The assembly of the vertex shader that feeds a fragment shader.
    pub vertex_shader: Option<String>,
}

impl Plan {
    pub fn count_bytes(&self) -> u64 {
        self.stores.iter().map(|store| u64::from(store.size)).sum()
    }
}
