#!/usr/bin/env bash
# naga accepts the legalized samples, and legalized shaders give the same results on wgpu as the originals on Vulkan.
set -euo pipefail
check_webgpu.py ../shared/corpus/samples --at-least 0.94

environment=$PEERS/wgpu-python
[[ -x $environment/bin/python ]] || python3 -m venv "$environment"
"$environment/bin/python" -c 'import vulkan, wgpu' 2>/dev/null || "$environment/bin/pip" install --quiet vulkan wgpu
"$environment/bin/python" tests/checks/webgpu/compare_devices.py
