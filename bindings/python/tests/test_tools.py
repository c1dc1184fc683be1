import json
import pickle
import subprocess
import sys
import threading
import types
import typing

import numpy as np
import pytest
import spirula


def run_command(*arguments, stdin):
    return subprocess.run(["spirula", *arguments], input=stdin, stdout=subprocess.PIPE, check=False).stdout


def matches_type(value, expected):
    """Whether `value` is of the annotated type, with exactly the keys of each TypedDict."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if typing.is_typeddict(expected):
        fields = typing.get_type_hints(expected)
        required = expected.__required_keys__
        return required <= set(value) <= set(fields) and all(matches_type(value[key], fields[key]) for key in value)
    if origin in (typing.Union, types.UnionType):
        return type(None) in arguments if value is None else matches_type(value, arguments[0])
    if origin is list:
        return isinstance(value, list) and all(matches_type(element, arguments[0]) for element in value)
    return value in arguments if origin is typing.Literal else isinstance(value, origin or expected)


@pytest.mark.parametrize("flags", [[], ["-O"], ["-Os", "--target-env", "vulkan1.2"], ["--max-growth=9", "-O"]])
def test_optimize_matches_the_command(load_module, flags):
    module = load_module("answer")
    assert spirula.optimize(module, flags) == run_command("opt", *flags, "-", "-o", "-", stdin=module)


def test_every_form_of_input_gives_the_same_module(load_module):
    module = load_module("answer")
    words = np.frombuffer(module, np.uint32)
    expected = spirula.optimize(module, ["-O"])
    assert len(expected) < len(module)
    for form in [module, bytearray(module), memoryview(b"x" + module)[1:], words, words.byteswap()]:
        assert spirula.optimize(form) == expected
    text = spirula.disassemble(module)
    assert spirula.optimize(text) == spirula.optimize(text.encode("utf-16")) == spirula.optimize(spirula.assemble(text))


def test_text_round_trips_with_bytes_that_are_not_utf8(load_module):
    module = load_module("answer").replace(b"unused", b"unus\xff\xfe")
    text = spirula.disassemble(module, raw_id=True)
    assert spirula.assemble(text, preserve_numeric_ids=True) == module
    assert spirula.assemble(text, target_env="spv1.5")[4:8] == bytes([0, 5, 1, 0])


@pytest.mark.parametrize(
    "flag", ["raw-id", "no-header", "no-indent", "nested-indent", "reorder-blocks", "offsets", "comment", "color"]
)
def test_disassemble_options_match_the_flags(load_module, flag):
    module = load_module("answer")
    options = {flag.removeprefix("no-").replace("-", "_"): not flag.startswith("no-")}
    assert spirula.disassemble(module, **options) == run_command("dis", f"--{flag}", stdin=module).decode()


def test_a_validation_error_carries_the_diagnostics(load_module):
    module = spirula.assemble(spirula.disassemble(load_module("answer")).replace("OpIMul", "OpFMul"))
    expected = json.loads(run_command("val", "--format=json", stdin=module))["errors"]
    for function in [spirula.validate, spirula.optimize, spirula.Shader]:
        with pytest.raises(spirula.ValidationError, match="OpFMul") as raised:
            function(module)
        assert raised.value.diagnostics == expected
    assert matches_type(expected, list[spirula.types.Diagnostic])
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == expected


def test_validate_applies_flags(load_module):
    spirula.validate(load_module("answer"), ["--target-env=vulkan1.1"])
    with pytest.raises(spirula.ValidationError, match=r"vulkan1\.0 does not accept"):
        spirula.validate(load_module("answer"), ["--target-env", "vulkan1.0"])


def test_a_syntax_error_has_its_position():
    with pytest.raises(spirula.ParseError) as raised:
        spirula.assemble("OpNop\nOpCapability Shade\n")
    assert raised.value.diagnostics[0]["source"] == {"file": "", "line": 2, "column": 14, "text": None}


def test_bad_arguments_are_named(load_module):
    module = load_module("answer")
    for call, error, message in [
        (lambda: spirula.optimize(b""), spirula.ParseError, "empty"),
        (lambda: spirula.optimize("#version 450\n"), spirula.ParseError, "GLSL source"),
        (lambda: spirula.optimize(5), TypeError, "bytes-like"),
        (lambda: spirula.optimize(module, ["--nope"]), spirula.UsageError, "--nope"),
        (lambda: spirula.optimize(module, "-O"), spirula.UsageError, "flags"),
        (lambda: spirula.validate(module, ["-O"]), spirula.UsageError, "-O"),
        (lambda: spirula.assemble("OpNop", target_env="vulkan9"), spirula.UsageError, "vulkan9"),
        (lambda: spirula.verify(module, module, runs=0), spirula.UsageError, "runs"),
        (lambda: spirula.verify(module, module, tolerance=-1), spirula.UsageError, "tolerance"),
        (lambda: spirula.verify(module, b""), spirula.ParseError, "^after: "),
        (lambda: spirula.link([module, b""]), spirula.ParseError, "^module 2: "),
        (lambda: spirula.link(module), TypeError, "list of modules"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_link_resolves_imports(load_module):
    main, library = load_module("link_main"), load_module("link_library")
    assert "Import" not in spirula.disassemble(spirula.link([main, library])).replace("OpExtInstImport", "")
    with pytest.raises(spirula.LinkError, match="no module exports"):
        spirula.link([main])
    assert '"step" Import' in spirula.disassemble(spirula.link([main], allow_partial_linkage=True))


@pytest.mark.parametrize("name", ["inspect_material", "scale", "images"])
def test_reflect_matches_the_command_and_the_declared_types(load_module, name):
    reflection = spirula.reflect(load_module(name))
    assert reflection == json.loads(run_command("reflect", "--json", stdin=load_module(name)))
    assert matches_type(reflection, spirula.types.Reflection)


def test_verify_finds_a_difference(load_module):
    module = load_module("answer")
    assert spirula.verify(module, spirula.optimize(module))["verdict"] == "same"
    result = spirula.verify(module, spirula.disassemble(module).replace("OpIMul", "OpIAdd"))
    assert result["verdict"] == "different" and result["difference"]["script"].startswith("#!amber")
    assert matches_type(result, spirula.types.Verification)


def test_verify_follows_the_host_report(load_module):
    module = load_module("scale")
    moved, report = spirula.optimize_with_report(module, ["--switch-descriptorset=1:3"])
    assert [change["after"]["set"] for change in report["changes"]] == [3]
    assert matches_type(report, spirula.types.HostReport)
    assert spirula.verify(module, moved, host_report=report)["verdict"] == "same"


def test_a_binding_conflict_is_a_warning(load_module):
    with pytest.warns(UserWarning, match="binding"):
        spirula.optimize(load_module("images"), ["--descriptor-scalar-replacement"])


def test_calls_release_the_gil(load_module):
    """With a long switch interval, the main thread resumes before the worker ends only if a call releases the GIL."""
    module, resumed, call_count = load_module("inspect_material"), [], 0

    def optimize_until_resumed():
        nonlocal call_count
        while not resumed and call_count < 1000:
            spirula.optimize(module)
            call_count += 1

    worker, interval = threading.Thread(target=optimize_until_resumed), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    worker.start()
    resumed.append(True)
    worker.join()
    sys.setswitchinterval(interval)
    assert call_count < 1000
