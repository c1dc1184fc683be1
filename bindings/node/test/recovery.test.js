import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

test("the call after a panic works", async (context) => {
  // No input is known to cause a panic, so this repeats one call without its inputs, which the module asserts against.
  let repeatsCall = false;
  const instantiate = WebAssembly.instantiate;
  context.mock.method(WebAssembly, "instantiate", async (/** @type {BufferSource} */ bytes) => {
    const { module, instance } = await instantiate(bytes);
    const callFunction = /** @type {() => number} */ (instance.exports.call_function);
    const call_function = () => (repeatsCall && callFunction(), callFunction());
    return { module, instance: { exports: { ...instance.exports, call_function } } };
  });
  const { optimize } = await import("spirula");
  const module = readFileSync("answer.spvasm");
  const expected = optimize(module);
  repeatsCall = true;
  assert.throws(() => optimize(module), { kind: "internal", message: /a bug in Spirula.*no function name/s });
  assert.deepEqual(optimize(module), expected);
});

test("the call after memory exhaustion works", () => {
  const script = `
    import { assemble, validate } from "spirula";
    try { validate(new Uint8Array(32 << 20)); } catch (error) { console.log(error.message); }
    console.log(assemble("OpNop").length);`;
  const output = execFileSync(process.execPath, ["--wasm-max-mem-pages=256", "--input-type=module", "--eval", script]);
  assert.match(output.toString(), /ran out of memory.*\n\D*\b24\b/);
});
