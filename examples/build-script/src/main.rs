//! Uses the shader that `build.rs` optimized.

static SHADER: &[u32] = &include!(concat!(env!("OUT_DIR"), "/answer.rs"));

fn main() {
    println!("{} words, starting with {:#010x}", SHADER.len(), SHADER[0]);
}
