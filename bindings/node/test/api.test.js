// tests/extended/node.sh runs the tests in a directory that has the installed package and the modules that they read.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as spirula from "spirula";

/** @param {string} name */
const loadModule = (name) => spirula.assemble(readFileSync(`${name}.spvasm`));
const answer = loadModule("answer");
/** @param {string[]} words */
const runCommand = (...words) => execFileSync("spirula", words, { input: answer });

test("a heavy shader gives the bytes of the command", () => {
  assert.ok(readFileSync("expected.spv").equals(spirula.optimize(readFileSync("heavy.spv"))));
});

test("flags and options match those of the command", () => {
  const flags = ["-Os", "--target-env", "vulkan1.2", "--strip-debug"];
  assert.ok(runCommand("opt", ...flags, "-o", "-").equals(spirula.optimize(answer, flags)));
  const text = runCommand("dis", "--raw-id", "--no-header").toString();
  assert.equal(spirula.disassemble(answer, { rawId: true, header: false }), text);
  assert.deepEqual(spirula.assemble(text, { targetEnv: "spv1.3", preserveNumericIds: true }), answer);
  assert.deepEqual(spirula.reflect(answer), JSON.parse(runCommand("reflect", "--json").toString()));
});

test("every form of input gives the same module", () => {
  const unaligned = Uint8Array.of(0, ...answer).subarray(1);
  const text = readFileSync("answer.spvasm", "utf8");
  for (const form of [answer.buffer, new Uint32Array(answer.buffer), new DataView(answer.buffer), unaligned, text]) {
    assert.deepEqual(spirula.optimize(form), spirula.optimize(answer));
  }
});

test("an error has a kind and diagnostics, and the next call works", () => {
  const invalid = spirula.disassemble(answer).replace("OpIMul", "OpFMul");
  assert.throws(
    () => spirula.validate(invalid),
    (error) => error instanceof spirula.SpirulaError && /OpFMul/.test(error.diagnostics[0].instruction?.text ?? ""),
  );
  assert.throws(() => spirula.optimize(invalid), { kind: "validation" });
  assert.throws(() => spirula.optimize(new Uint8Array()), { kind: "parse", message: /empty/ });
  assert.throws(() => spirula.optimize(answer, ["--nope"]), { kind: "usage", message: /--nope/ });
  assert.throws(() => spirula.verify(answer, answer, { tolerance: NaN }), RangeError);
  // @ts-expect-error: the option is misspelled.
  assert.throws(() => spirula.disassemble(answer, { rawID: true }), { kind: "usage", message: /rawID.*rawId/ });
  // @ts-expect-error: a number is not a module.
  assert.throws(() => spirula.optimize(5), TypeError);
  spirula.validate(answer, ["--target-env=vulkan1.1"]);
});

test("link resolves imports", () => {
  const [main, library] = [loadModule("link_main"), loadModule("link_library")];
  assert.doesNotMatch(spirula.disassemble(spirula.link([main, library])), /" Import/);
  assert.throws(() => spirula.link([main]), { kind: "link" });
});

test("verify finds a difference, and follows a host report", () => {
  assert.equal(spirula.verify(answer, spirula.disassemble(answer).replace("OpIMul", "OpIAdd")).verdict, "different");
  const { module, report } = spirula.optimizeWithReport(answer, ["-O", "--switch-descriptorset=0:3"]);
  assert.equal(report.changes[0].after.set, 3);
  assert.equal(spirula.verify(answer, module, { hostReport: report }).verdict, "same");
});

test("run updates buffers", () => {
  const [scale, source, target] = [loadModule("scale"), Float32Array.of(1, 2, 3, 4), new Float32Array(4)];
  const options = { groups: 2, pushConstants: Float32Array.of(3), specialization: { bias: 0.5 } };
  spirula.run(scale, { source, "1:2": target }, options);
  assert.deepEqual([...target], [3.5, 6.5, 9.5, 12.5]);
  assert.throws(() => spirula.run(scale, { source: new Float64Array(4), target }, options), /64-bit floats/);
  assert.throws(() => spirula.run(scale, { source, target }, { ...options, groups: 3 }), { kind: "execution" });
  assert.throws(() => spirula.run(loadModule("race"), { 0: new Uint32Array(1) }, { check: true }), /data race/);
});

test("run takes images and descriptor arrays", () => {
  const colors = { data: Uint8ClampedArray.of(0, 255, 0, 0, 0, 0, 0, 0), shape: [1, 2, 4] };
  const offsets = { data: Float32Array.of(5, 7), shape: [1, 2] };
  const sums = { data: new Float32Array(2), shape: [1, 2] };
  assert.deepEqual(spirula.run(loadModule("images"), { layers: [colors, offsets], sums }, { groups: 2 }), ["width 2"]);
  assert.deepEqual([...sums.data], [6, 7]);
  const short = { ...sums, shape: [2, 2] };
  assert.throws(() => spirula.run(loadModule("images"), { layers: [colors, offsets], sums: short }), { kind: "usage" });
});
