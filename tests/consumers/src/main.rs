//! A Vulkan host for rewritten shaders.
//!
//! ```text
//! consumers run MODULE LAYOUT [REPORT]   dispatches one workgroup, and prints the words of its buffer
//! ```
//!
//! A layout lists the bindings of set 0 after the buffer at binding 0, such as `1:SAMPLED_IMAGE*3 4:SAMPLER`. What a
//! descriptor holds depends on its position in that list alone. With a report, the layout is changed as it says.

mod host;
mod layout;

use std::error::Error;
use std::fs::{self, File};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run", module, bindings, reports @ ..] => {
            let mut bindings = layout::parse(bindings)?;
            for report in reports {
                bindings = layout::apply(&bindings, &serde_json::from_slice(&fs::read(report)?)?)?;
            }
            let words = host::dispatch(&ash::util::read_spv(&mut File::open(module)?)?, &bindings)?;
            if words.iter().all(|&word| word == words[0]) {
                return Err("the shader wrote nothing that tells its resources apart".into());
            }
            words.iter().for_each(|word| println!("{word:08x}"));
        }
        _ => return Err("usage: consumers run MODULE LAYOUT [REPORT]".into()),
    }
    Ok(())
}
