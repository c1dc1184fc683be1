import struct

import numpy as np
import pytest
import spirula


@pytest.mark.parametrize("keys", [(0, (1, 2)), ("source", "target"), ("0:0", "1:2")])
def test_dispatch_updates_the_written_array(load_module, keys):
    source, target = np.arange(8, dtype=np.float32)[::2], np.zeros((2, 2), np.float32)
    shader = spirula.Shader(load_module("scale"), specialization={"bias": 0.5})
    shader.dispatch(dict(zip(keys, [source, target], strict=True)), np.int64(2), push_constants=np.float32(3))
    assert target.tolist() == [[0.5, 6.5], [12.5, 18.5]]
    assert shader.workgroup_size == (2, 1, 1)


def test_bytes_and_records_match_any_block(load_module):
    target = np.zeros(1, [("x", np.float32), ("y", np.float32)])
    bindings = {"source": struct.pack("<2f", 1, 2), "target": target}
    spirula.Shader(load_module("scale")).dispatch(bindings, (1, 1, 1), push_constants=struct.pack("<f", 2))
    assert target.tolist() == [(2, 4)]


@pytest.mark.parametrize(("constants", "expected"), [({}, 42), ({0: False}, 0), ({0: np.True_, 1: -2}, -12)])
def test_specialization_constants_are_applied(load_module, constants, expected):
    result = np.full(1, 99, np.int32)
    spirula.Shader(load_module("answer"), specialization=constants).dispatch({0: result})
    assert result[0] == expected


def test_images_descriptor_arrays_and_messages(load_module):
    colors, offsets = np.full((2, 3, 4), [0, 255, 0, 0], np.uint8), np.arange(6, dtype=np.float32).reshape(2, 3)
    shader, sums = spirula.Shader(load_module("images")), np.zeros((2, 3), np.float32)
    assert shader.dispatch({"layers": [colors, offsets], "sums": sums}, (3, 2)) == ["width 3"]
    assert sums.tolist() == (offsets + 1).tolist()
    for array, message in [(sums.ravel(), r"expected \[height, width\]"), (sums.astype(np.int32), "R32_SINT texels")]:
        with pytest.raises(spirula.UsageError, match=message):
            shader.dispatch({"layers": [colors, offsets], "sums": array})


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ({0: np.zeros(1)}, "binding 0: the array has 64-bit floats, but the shader declares 32-bit integers"),
        ({0: np.zeros(1, ">i4")}, "big-endian"),
        ({0: bytes(4)}, "must be writable"),
        ({0: np.zeros(4, np.int32)[::2]}, "C-contiguous"),
        ({}, "needs a buffer at set 0, binding 0"),
        ({"results": bytearray(4)}, "it uses .résultat"),
    ],
)
def test_a_wrong_array_is_refused(load_module, bindings, message):
    with pytest.raises(spirula.UsageError, match=message):
        spirula.Shader(load_module("answer")).dispatch(bindings)


def test_a_fault_leaves_the_arrays_unchanged(load_module):
    shader, target = spirula.Shader(load_module("scale")), np.zeros(3, np.float32)
    bindings = {"source": np.ones(4, np.float32), "target": target}
    with pytest.raises(spirula.UsageError, match="needs push constants"):
        shader.dispatch(bindings, 2)
    with pytest.raises(spirula.ExecutionError, match="out-of-bounds"):
        shader.dispatch(bindings, 2, push_constants=np.float32(1))
    assert not target.any()


def test_check_finds_a_race_and_limits_apply(load_module):
    with pytest.raises(spirula.ExecutionError, match="data race"):
        spirula.Shader(load_module("race"), check=True).dispatch({0: np.zeros(1, np.uint32)})
    with pytest.raises(spirula.ExecutionError, match="limit of 1"):
        spirula.Shader(load_module("race"), max_work=1).dispatch({0: np.zeros(1, np.uint32)}, 100)
