// Optimizes a module with Spirula's C interface, built as WebAssembly. Only the last lines need Node.
//
//   cargo build --release -p spirula-capi --target wasm32-unknown-unknown
//   node optimize.mjs target/wasm32-unknown-unknown/release/spirula_capi.wasm in.spv out.spv

import { readFileSync, writeFileSync } from "node:fs";

const SPV_ENV_UNIVERSAL_1_6 = 24;

/**
 * Returns the optimized bytes, or throws.
 * @param {Record<string, any>} spirula The exports of the WebAssembly instance.
 * @param {Uint8Array} bytes A SPIR-V module.
 */
function optimize(spirula, bytes) {
  // A call may grow the memory, which makes older views of it empty.
  /** @param {number} address */
  const word = (address) => new DataView(spirula.memory.buffer).getUint32(address, true);
  /** @param {number} address */
  const text = (address) => {
    const rest = new Uint8Array(spirula.memory.buffer, address);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  };

  // Room for the module, and after it one pointer for results.
  const count = Math.ceil(bytes.length / 4);
  const buffer = spirula.spirulaBinaryCreate(count + 1);
  const input = word(buffer);
  const result = input + 4 * count;
  new Uint8Array(spirula.memory.buffer).set(bytes, input);

  const context = spirula.spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
  const optimizer = spirula.spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_6);
  try {
    spirula.spvOptimizerRegisterPerformancePasses(optimizer);
    if (spirula.spvOptimizerRun(optimizer, input, count, result, 0) !== 0) {
      spirula.spvValidateBinary(context, input, count, result);
      const diagnostic = word(result);
      const message = diagnostic ? text(word(diagnostic + 12)) : "the module could not be optimized";
      spirula.spvDiagnosticDestroy(diagnostic);
      throw new Error(message);
    }
    const binary = word(result);
    const optimized = new Uint8Array(spirula.memory.buffer, word(binary), 4 * word(binary + 4)).slice();
    spirula.spvBinaryDestroy(binary);
    return optimized;
  } finally {
    spirula.spvOptimizerDestroy(optimizer);
    spirula.spvContextDestroy(context);
    spirula.spvBinaryDestroy(buffer);
  }
}

const [library, input, output] = process.argv.slice(2);
const { instance } = await WebAssembly.instantiate(readFileSync(library));
writeFileSync(output, optimize(instance.exports, readFileSync(input)));
