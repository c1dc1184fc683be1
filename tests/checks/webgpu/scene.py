"""The inputs of the draw that both APIs run."""

import random
import struct

FRAMEBUFFER_SIZE = 16
TEXTURE_SIZE = 4
FIRST_INSTANCE = 3

_generator = random.Random(1)
PUSH_CONSTANTS = struct.pack("16f", *(_generator.random() for _ in range(16)))
UNIFORMS = struct.pack("64f", *(_generator.random() for _ in range(64)))
# RGBA8 texels, by the binding and array element in the original shaders.
TEXTURES = {key: _generator.randbytes(4 * TEXTURE_SIZE**2) for key in [(1, 0), (1, 1), (2, 0)]}
