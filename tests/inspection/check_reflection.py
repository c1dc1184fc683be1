#!/usr/bin/env python3
"""Compares `spirula reflect` with SPIRV-Cross, and checks that `spirula diff` ignores renumbering.

The arguments are directories of modules.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The key of SPIRV-Cross's output under which each descriptor type can appear.
CATEGORIES = {
    "SAMPLER": "separate_samplers",
    "COMBINED_IMAGE_SAMPLER": "textures",
    "SAMPLED_IMAGE": "separate_images",
    "UNIFORM_TEXEL_BUFFER": "separate_images",
    "STORAGE_IMAGE": "images",
    "STORAGE_TEXEL_BUFFER": "images",
    "UNIFORM_BUFFER": "ubos",
    "STORAGE_BUFFER": "ssbos",
    "INPUT_ATTACHMENT": "subpass_inputs",
    "ACCELERATION_STRUCTURE_KHR": "acceleration_structures",
}


# SPIRV-Cross reports a zero for each dimension that `LocalSizeId` takes from an ordinary constant.
EXPECTED_DIFFERENCES = {
    "tests-execution_mode-local_size_id.spv",
    "tests-execution_mode-local_size_id_spec.spv",
    "tests-spec_constants-local_size_id_13.spv",
}


def run_json(*command: str | Path) -> Json | None:
    result = subprocess.run(command, capture_output=True, check=False)
    return None if result.returncode else dict(json.loads(result.stdout))


def summarize_ours(reflection: Json, bindings: list[Json]) -> set[tuple[Any, ...]]:
    def get_members(info: Json) -> tuple[Any, ...]:
        members = reflection["structs"][info["struct_index"]]["members"]
        return tuple((m["offset"], m["array_stride"], m["matrix_stride"], m["is_row_major"]) for m in members)

    facts: set[tuple[Any, ...]] = set()
    for binding in bindings:
        category = CATEGORIES[binding["descriptor_type"].removeprefix("VK_DESCRIPTOR_TYPE_")]
        category = "textures" if binding["type"]["name"] == "SampledImage" else category
        address = (binding["set"], binding["binding"])
        facts.add((category, *address, tuple(binding["type"]["array"])))
        if category in ("ubos", "ssbos"):
            size = reflection["structs"][binding["type"]["struct_index"]]["size"]
            facts.add(("layout", *address, size, get_members(binding["type"])))
    facts |= {
        ("push_constants", get_members(block["type"])) for block in reflection["push_constants"] if block["used_by"]
    }
    facts |= {("constant", constant["id"], constant["type"]["name"]) for constant in reflection["spec_constants"]}
    entry = reflection["entry_points"][0]
    for kind in ("inputs", "outputs"):
        for variable in entry[kind]:
            if variable["location"] is not None:
                name = variable["type"]["name"] if variable["type"]["struct_index"] is None else "struct"
                facts.add((kind, variable["location"], name))
    if entry["stage"] == "GLCompute":
        facts.add(
            ("workgroup", *(d["size"] if d["spec_id"] is None else d["spec_id"] for d in entry["workgroup_size"]))
        )
    return facts


def summarize_peer(reflection: Json, has_push_constants: bool) -> set[tuple[Any, ...]]:
    def get_members(name: str) -> tuple[Any, ...]:
        members = reflection["types"][name]["members"]
        # SPIRV-Cross also lists the `ArrayStride` of a pointer type.
        return tuple(
            (
                m.get("offset"),
                m.get("array_stride") if m.get("array") else None,
                m.get("matrix_stride"),
                m.get("row_major", False),
            )
            for m in members
        )

    facts: set[tuple[Any, ...]] = set()
    for category in set(CATEGORIES.values()):
        for item in (item for item in reflection.get(category, []) if "binding" in item):
            lengths = zip(item.get("array", []), item.get("array_size_is_literal", []), strict=True)
            array = tuple(length if is_literal and length else None for length, is_literal in lengths)[::-1]
            address = (item.get("set", 0), item["binding"])
            facts.add((category, *address, array))
            if category in ("ubos", "ssbos"):
                facts.add(("layout", *address, item["block_size"], get_members(item["type"])))
    if has_push_constants:
        facts |= {("push_constants", get_members(block["type"])) for block in reflection.get("push_constants", [])}
    facts |= {
        ("constant", constant["id"], constant["type"]) for constant in reflection.get("specialization_constants", [])
    }
    for kind in ("inputs", "outputs"):
        for variable in (variable for variable in reflection.get(kind, []) if "location" in variable):
            facts.add((kind, variable["location"], "struct" if variable["type"].startswith("_") else variable["type"]))
    entry = reflection["entryPoints"][0]
    if entry["mode"] == "comp":
        facts.add(("workgroup", *entry["workgroup_size"]))
    return facts


def compare_reflection(module: Path) -> str | None:
    """Returns the differences, or None if SPIRV-Cross cannot reflect the module."""
    ours, peer = run_json("spirula", "reflect", "--json", module), run_json("spirv-cross", module, "--reflect")
    if ours is None:
        return "spirula reflect failed"
    if peer is None:
        return None
    # From SPIR-V 1.4, SPIRV-Cross lists only the resources in the first entry point's interface.
    listed = {(item.get("set", 0), item.get("binding")) for name in CATEGORIES.values() for item in peer.get(name, [])}
    bindings = [
        b
        for b in ours["bindings"]
        if ours["version"] < "1.4" or 0 in b["used_by"] or (b["set"], b["binding"]) in listed
    ]
    our_facts = summarize_ours(ours, bindings)
    peer_facts = summarize_peer(peer, any(block["used_by"] for block in ours["push_constants"]))
    return (
        ""
        if our_facts == peer_facts
        else f"only ours {our_facts - peer_facts}, only SPIRV-Cross {peer_facts - our_facts}"
    )


def check_renumbering(module: Path, scratch: Path) -> str:
    for flag in ("--compact-ids", "--canonicalize-ids"):
        subprocess.run(["spirula", "opt", "--skip-validation", flag, module, "-o", scratch], check=True)
        if subprocess.run(
            ["spirula", "diff", "--exit-code", module, scratch], capture_output=True, check=False
        ).returncode:
            return f"diff finds a difference after {flag}"
    return ""


def main() -> int:
    modules = sorted(module for directory in sys.argv[1:] for module in Path(directory).rglob("*.spv"))
    compared_count = failure_count = 0
    with tempfile.TemporaryDirectory() as directory:
        for module in modules:
            difference = compare_reflection(module)
            compared_count += difference is not None
            if module.name in EXPECTED_DIFFERENCES:
                difference = "" if difference else "it no longer differs from SPIRV-Cross"
            if failure := difference or check_renumbering(module, Path(directory, "renumbered.spv")):
                failure_count += 1
                print(f"FAIL {module}: {failure}")
    print(f"{len(modules)} modules, {compared_count} compared with SPIRV-Cross, {failure_count} failures")
    return int(failure_count > 0 or compared_count == 0)


if __name__ == "__main__":
    sys.exit(main())
