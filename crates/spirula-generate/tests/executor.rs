//! The executor's fast path, which shares registers and computes uniform values once, against its checked one.

use spirula::exec::{Descriptor, Filter, Format, Isa, Options, Resources, Sampler, Shader, Stage};

/// What a compute shader leaves in its buffers and images; `None` if it is of another stage or faults.
fn run(words: &[u32], options: Options) -> Option<Vec<Vec<u8>>> {
    let shader = Shader::with_options(words, Options { stage: Some(Stage::Compute), robust: true, ..options }).ok()?;
    let (mut resources, mut buffers, mut random) = (Resources::new(), Vec::new(), fastrand::Rng::with_seed(1));
    let data: Vec<u32> = std::iter::repeat_with(|| random.u32(..) >> random.u32(2..32)).take(1 << 14).collect();
    resources.push_constants(&data[..64]);
    for binding in &shader.interface().bindings {
        let buffer = resources.buffer(&data).ok()?;
        let format = Format::from_name(&binding.image.map_or("R8_UNORM".into(), |shape| shape.format_name()))?;
        let sampler = Sampler { mag_filter: Filter::Linear, ..Sampler::default() };
        let texture = Descriptor::Combined(spirula::exec::Image::new(buffer, format, [16, 16, 1]), sampler);
        let descriptor = if binding.block.is_some() { buffer.into() } else { texture };
        resources.bind(binding.set, binding.binding, vec![descriptor; binding.count.unwrap_or(1) as usize]);
        buffers.push(buffer);
    }
    let report = shader.dispatch(&mut resources, [1, 1, 1]).ok()?;
    (report.fault.is_none() && !report.order_dependent).then(|| buffers.iter().map(|&at| resources.read(at)).collect())
}

#[test]
fn all_paths_agree_on_generated_modules() {
    let seeds = std::env::var("SEEDS").map_or(24, |count| count.parse().unwrap());
    let mut compared = 0;
    for (seed, program) in (0..seeds).map(|seed| (seed, spirula_generate::generate(seed))) {
        let words = spirula::load(program.text.as_bytes(), program.env).unwrap();
        let optimized = spirula::Optimizer::performance(program.env).run(&words).unwrap();
        for words in [&words[..], &optimized].into_iter().filter(|_| program.is_runnable) {
            let Some(expected) = run(words, Options { check: true, ..Options::default() }) else { continue };
            for isa in [Isa::Portable, Isa::Avx2, Isa::Avx512] {
                assert!(run(words, Options { isa, ..Options::default() }).as_ref() == Some(&expected), "seed {seed}");
            }
            compared += 1;
        }
    }
    println!("{compared} modules compared");
    assert!(compared > seeds / 4);
}
