//! Target environments: the client APIs that `--target-env` names, and the SPIR-V version that each accepts.

use std::fmt;

macro_rules! environments {
    ($($variant:ident $name:literal $minor:literal $api:ident $major:literal $api_minor:literal,)*) => {
        /// A client API and its version. Versions of one API are ordered.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum TargetEnv {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl TargetEnv {
            /// Every environment.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that `--target-env` takes.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The header word of the newest SPIR-V version that it accepts.
            pub const fn spirv_version(self) -> u32 {
                match self {
                    $(Self::$variant => crate::version(1, $minor),)*
                }
            }

            const fn api(self) -> (Api, (u32, u32)) {
                match self {
                    $(Self::$variant => (Api::$api, ($major, $api_minor)),)*
                }
            }
        }
    };
}

#[derive(PartialEq)]
enum Api {
    Universal,
    Vulkan,
    OpenCl,
    OpenClEmbedded,
    OpenGl,
}

environments! {
    Universal1_0 "spv1.0" 0 Universal 1 0,
    Universal1_1 "spv1.1" 1 Universal 1 1,
    Universal1_2 "spv1.2" 2 Universal 1 2,
    Universal1_3 "spv1.3" 3 Universal 1 3,
    Universal1_4 "spv1.4" 4 Universal 1 4,
    Universal1_5 "spv1.5" 5 Universal 1 5,
    Universal1_6 "spv1.6" 6 Universal 1 6,
    Vulkan1_0 "vulkan1.0" 0 Vulkan 1 0,
    Vulkan1_1 "vulkan1.1" 3 Vulkan 1 1,
    Vulkan1_1Spirv1_4 "vulkan1.1spv1.4" 4 Vulkan 1 1,
    Vulkan1_2 "vulkan1.2" 5 Vulkan 1 2,
    Vulkan1_3 "vulkan1.3" 6 Vulkan 1 3,
    Vulkan1_4 "vulkan1.4" 6 Vulkan 1 4,
    OpenCl1_2 "opencl1.2" 0 OpenCl 1 2,
    OpenClEmbedded1_2 "opencl1.2embedded" 0 OpenClEmbedded 1 2,
    OpenCl2_0 "opencl2.0" 0 OpenCl 2 0,
    OpenClEmbedded2_0 "opencl2.0embedded" 0 OpenClEmbedded 2 0,
    OpenCl2_1 "opencl2.1" 0 OpenCl 2 1,
    OpenClEmbedded2_1 "opencl2.1embedded" 0 OpenClEmbedded 2 1,
    OpenCl2_2 "opencl2.2" 2 OpenCl 2 2,
    OpenClEmbedded2_2 "opencl2.2embedded" 2 OpenClEmbedded 2 2,
    OpenGl4_0 "opengl4.0" 0 OpenGl 4 0,
    OpenGl4_1 "opengl4.1" 0 OpenGl 4 1,
    OpenGl4_2 "opengl4.2" 0 OpenGl 4 2,
    OpenGl4_3 "opengl4.3" 0 OpenGl 4 3,
    OpenGl4_5 "opengl4.5" 0 OpenGl 4 5,
}

impl TargetEnv {
    /// Whether it is a version of Vulkan.
    pub fn is_vulkan(self) -> bool {
        self.api().0 == Api::Vulkan
    }

    /// Whether it is a version of OpenCL, in either profile.
    pub fn is_opencl(self) -> bool {
        matches!(self.api().0, Api::OpenCl | Api::OpenClEmbedded)
    }

    /// Whether it is the embedded profile of OpenCL.
    pub fn is_opencl_embedded(self) -> bool {
        self.api().0 == Api::OpenClEmbedded
    }

    /// Whether it is a version of OpenGL.
    pub fn is_opengl(self) -> bool {
        self.api().0 == Api::OpenGl
    }

    /// Whether it is plain SPIR-V with no client API.
    pub fn is_universal(self) -> bool {
        self.api().0 == Api::Universal
    }

    /// The major and minor version of the client API.
    pub fn api_version(self) -> (u32, u32) {
        self.api().1
    }

    /// The major and minor version, if it is Vulkan.
    pub fn vulkan_version(self) -> Option<(u32, u32)> {
        self.is_vulkan().then(|| self.api_version())
    }

    /// The plain environment of the SPIR-V version with this header word.
    pub fn universal(version: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|env| env.is_universal() && env.spirv_version() == version)
    }
}

impl Default for TargetEnv {
    /// The newest SPIR-V, with no client API.
    fn default() -> Self {
        Self::Universal1_6
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for TargetEnv {
    type Err = UnknownTargetEnv;

    fn from_str(name: &str) -> Result<Self, UnknownTargetEnv> {
        Self::ALL.iter().copied().find(|env| env.name() == name).ok_or_else(|| UnknownTargetEnv(name.to_owned()))
    }
}

/// A name that is no target environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownTargetEnv(pub String);

impl fmt::Display for UnknownTargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown target environment {:?}; the choices are", self.0)?;
        TargetEnv::ALL.iter().try_for_each(|env| write!(f, " {env}"))
    }
}

impl std::error::Error for UnknownTargetEnv {}
