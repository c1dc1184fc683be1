//! Contexts, target environments, and the names of things.

use spirula::TargetEnv::{self, *};
use spirula::grammar::Op;
use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

/// `spv_context_t`.
#[derive(Default)]
pub struct Context {
    pub env: TargetEnv,
    pub consumer: Option<Consumer>,
}

/// The message consumer of a `spvtools::Context`, which owns `data`.
pub struct Consumer {
    pub data: *mut c_void,
    pub consume: unsafe extern "C" fn(*mut c_void, &crate::owned::Position, *const c_char),
    pub destroy: unsafe extern "C" fn(*mut c_void),
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // SAFETY: `destroy` accepts `data`, which nothing else owns.
        unsafe { (self.destroy)(self.data) }
    }
}

/// `spv_target_env`, by value. The gap was WebGPU.
#[rustfmt::skip]
const ENVIRONMENTS: [Option<TargetEnv>; 27] = [
    Some(Universal1_0), Some(Vulkan1_0), Some(Universal1_1), Some(OpenCl2_1), Some(OpenCl2_2), Some(OpenGl4_0),
    Some(OpenGl4_1), Some(OpenGl4_2), Some(OpenGl4_3), Some(OpenGl4_5), Some(Universal1_2), Some(OpenCl1_2),
    Some(OpenClEmbedded1_2), Some(OpenCl2_0), Some(OpenClEmbedded2_0), Some(OpenClEmbedded2_1), Some(OpenClEmbedded2_2),
    Some(Universal1_3), Some(Vulkan1_1), None, Some(Universal1_4), Some(Vulkan1_1Spirv1_4), Some(Universal1_5),
    Some(Vulkan1_2), Some(Universal1_6), Some(Vulkan1_3), Some(Vulkan1_4),
];

pub fn environment(value: u32) -> Option<TargetEnv> {
    *ENVIRONMENTS.get(value as usize)?
}

/// Stores the value of `env`, or zero, and returns whether there is one.
fn store(env: Option<TargetEnv>, out: Option<&mut MaybeUninit<u32>>) -> bool {
    if let Some(out) = out {
        out.write(env.and_then(|env| ENVIRONMENTS.iter().position(|&known| known == Some(env))).unwrap_or(0) as u32);
    }
    env.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn spvContextCreate(env: u32) -> Option<Box<Context>> {
    environment(env).map(|env| Box::new(Context { env, consumer: None }))
}

#[unsafe(no_mangle)]
extern "C" fn spvContextDestroy(_: Option<Box<Context>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvParseTargetEnv(name: *const c_char, out: Option<&mut MaybeUninit<u32>>) -> bool {
    // SAFETY: the caller's contract.
    store(unsafe { crate::borrow_c_str(name) }.and_then(|name| name.to_str().ok()?.parse().ok()), out)
}

#[unsafe(no_mangle)]
extern "C" fn spvParseVulkanEnv(vulkan: u32, spirv: u32, out: Option<&mut MaybeUninit<u32>>) -> bool {
    let enables = |env: &TargetEnv| {
        env.vulkan_version().is_some_and(|(major, minor)| vulkan <= major << 22 | minor << 12)
            && spirv <= env.spirv_version()
    };
    TargetEnv::ALL.iter().copied().find(enables).is_some_and(|env| store(Some(env), out))
}

#[unsafe(no_mangle)]
extern "C" fn spvTargetEnvDescription(env: u32) -> *const c_char {
    static DESCRIPTIONS: LazyLock<[CString; 27]> = LazyLock::new(|| {
        ENVIRONMENTS.map(|env| env.and_then(|env| CString::new(describe(env)).ok()).unwrap_or_default())
    });
    DESCRIPTIONS.get(env as usize).map_or(c"", CString::as_c_str).as_ptr()
}

fn describe(env: TargetEnv) -> String {
    let (spirv, (major, minor)) = (format!("SPIR-V 1.{}", env.spirv_version() >> 8 & 0xff), env.api_version());
    let (api, profile) = match env {
        _ if env.is_universal() => return spirv,
        _ if env.is_vulkan() => ("Vulkan", ""),
        _ if env.is_opengl() => ("OpenGL", ""),
        _ if env.is_opencl_embedded() => ("OpenCL", " Embedded Profile"),
        _ => ("OpenCL", " Full Profile"),
    };
    format!("{spirv} (under {api} {major}.{minor}{profile} semantics)")
}

#[unsafe(no_mangle)]
extern "C" fn spvOpcodeString(opcode: u32) -> *const c_char {
    static NAMES: LazyLock<Vec<(u32, CString)>> = LazyLock::new(|| {
        Op::all().filter_map(|op| Some((op.0.into(), CString::new(&op.name()?["Op".len()..]).ok()?))).collect()
    });
    NAMES.binary_search_by_key(&opcode, |name| name.0).map_or(c"unknown", |row| NAMES[row].1.as_c_str()).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn spvSoftwareVersionString() -> *const c_char {
    concat!("v", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn spvSoftwareVersionDetailsString() -> *const c_char {
    concat!("Spirula v", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
