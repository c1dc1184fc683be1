"""Runs original shaders on Vulkan and their legalized WGSL on wgpu, and compares the pixels and buffers.

The wgpu side finds every binding through the host report.
"""

import json
import math
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import scene
import vulkan_host
import wgpu  # type: ignore[import-not-found]

CHECK_DIRECTORY = Path(__file__).parent
CASE_DIRECTORY = CHECK_DIRECTORY.parents[2] / "crates/spirula/tests/cases/webgpu"


def run_command(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def get_header_value(case: Path, key: str) -> str:
    """Returns the value of `key` in the header of `case`, or an empty string."""
    match = re.search(f"^; {key}: (.*)", case.read_text(), re.MULTILINE)
    return match[1] if match else ""


def legalize_module(device: Any, original: Path) -> tuple[Any, dict[str, Any]]:
    """Returns the wgpu shader module and the host report."""
    legalized, report, wgsl = (original.with_suffix(suffix) for suffix in (".legal.spv", ".json", ".wgsl"))
    flags = ["--scalar-block-layout", "--legalize-webgpu", "-O"]
    run_command("spirula", "opt", *flags, original, "-o", legalized, "--host-report", report)
    run_command("naga", "--keep-coordinate-space", legalized, wgsl)
    return device.create_shader_module(code=wgsl.read_text()), json.loads(report.read_text())["modules"][0]


def create_bind_group(device: Any, pipeline: Any, resources: dict[int, Any]) -> Any:
    entries = [{"binding": binding, "resource": resource} for binding, resource in resources.items()]
    return device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)


def compare_buffers(device: Any, case: Path, words: list[int], directory: Path) -> bool:
    original, input_path = directory / f"{case.stem}.spv", directory / "input.bin"
    padded_words = words + [0] * (-len(words) % 4)
    input_path.write_bytes(struct.pack(f"{len(padded_words)}I", *padded_words))
    environment = get_header_value(case, "env")
    run_command("spirula", "as", f"--target-env={environment}", case, "-o", original)
    run_command("vkrun", "--input", input_path, "--dump", original)
    module, report = legalize_module(device, original)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    buffer = device.create_buffer_with_data(data=input_path.read_bytes(), usage="STORAGE|COPY_SRC")
    encoder = device.create_command_encoder()
    compute_pass = encoder.begin_compute_pass()
    compute_pass.set_pipeline(pipeline)
    binding = report["changes"][0]["after"]["binding"]
    compute_pass.set_bind_group(0, create_bind_group(device, pipeline, {binding: buffer}))
    compute_pass.dispatch_workgroups(1)
    compute_pass.end()
    device.queue.submit([encoder.finish()])
    return bytes(device.queue.read_buffer(buffer)) == Path(f"{original}.out").read_bytes()


def create_resources(device: Any, reports: list[dict[str, Any]]) -> dict[int, Any]:
    """Returns the resource for each binding of the legalized shaders."""
    buffers = {0: scene.UNIFORMS}
    contents = {
        "push_constant_buffer": scene.PUSH_CONSTANTS,
        "draw_parameter_buffer": struct.pack("4I", 0, scene.FIRST_INSTANCE, 0, 0),
    }
    for requirement in (requirement for report in reports for requirement in report["requirements"]):
        if requirement["kind"] in contents:
            buffers[requirement["binding"]] = contents[requirement["kind"]]
    resources = {key: device.create_buffer_with_data(data=data, usage="UNIFORM") for key, data in buffers.items()}
    size = (scene.TEXTURE_SIZE, scene.TEXTURE_SIZE, 1)
    for change in (change for report in reports for change in report["changes"]):
        if change["after"]["descriptor_type"] == "VK_DESCRIPTOR_TYPE_SAMPLER":
            resource = device.create_sampler(address_mode_u="repeat", address_mode_v="repeat")
        else:
            texture = device.create_texture(size=size, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
            texels = scene.TEXTURES[change["before"]["binding"], change["first_element"]]
            device.queue.write_texture({"texture": texture}, texels, {"bytes_per_row": 4 * size[0]}, size)
            resource = texture.create_view()
        resources[change["after"]["binding"]] = resource
    return resources


def compare_pixels(device: Any, directory: Path) -> bool:
    originals = [directory / f"{stage}.spv" for stage in ("vert", "frag")]
    for original in originals:
        run_command("glslang", "-V", CHECK_DIRECTORY / f"scene.{original.stem}", "-o", original)
    expected = vulkan_host.draw_scene([original.read_bytes() for original in originals])
    (vertex, vertex_report), (fragment, fragment_report) = (legalize_module(device, path) for path in originals)
    pipeline = device.create_render_pipeline(
        layout="auto", vertex={"module": vertex}, fragment={"module": fragment, "targets": [{"format": "rgba32float"}]}
    )
    size = (scene.FRAMEBUFFER_SIZE, scene.FRAMEBUFFER_SIZE, 1)
    target = device.create_texture(size=size, format="rgba32float", usage="RENDER_ATTACHMENT|COPY_SRC")
    encoder = device.create_command_encoder()
    attachment = {"view": target.create_view(), "load_op": "clear", "store_op": "store"}
    render_pass = encoder.begin_render_pass(color_attachments=[attachment])
    render_pass.set_pipeline(pipeline)
    resources = create_resources(device, [vertex_report, fragment_report])
    render_pass.set_bind_group(0, create_bind_group(device, pipeline, resources))
    render_pass.draw(3, 1, 0, scene.FIRST_INSTANCE)
    render_pass.end()
    device.queue.submit([encoder.finish()])
    actual = device.queue.read_texture({"texture": target}, {"bytes_per_row": 16 * size[0]}, size)
    pairs = list(zip(memoryview(expected).cast("f"), memoryview(bytes(actual)).cast("f"), strict=True))
    is_varied = len(set(pairs)) > len(pairs) / 2
    return is_varied and all(math.isclose(left, right, rel_tol=1e-5) for left, right in pairs)


def main() -> int:
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    with tempfile.TemporaryDirectory() as directory:
        results = {"scene": compare_pixels(device, Path(directory))}
        for case in sorted(CASE_DIRECTORY.glob("*.spvasm")):
            if words := list(map(int, get_header_value(case, "before").split())):
                results[case.stem] = compare_buffers(device, case, words, Path(directory))
    for name in (name for name, is_equal in results.items() if not is_equal):
        print(f"DIFFERENT {name}")
    print(f"{sum(results.values())} of {len(results)} equal on Vulkan and on wgpu ({device.adapter.summary})")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
