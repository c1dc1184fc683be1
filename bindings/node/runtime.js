// Loads the WebAssembly module and calls it. src/lib.rs describes the protocol.

/** @import * as Api from "./spirula.d.ts" */
/** @typedef {Record<string, (...parameters: number[]) => number> & { memory: WebAssembly.Memory }} Exports */

export class SpirulaError extends Error {
  name = "SpirulaError";

  /**
   * @param {Pick<Api.SpirulaError, "kind" | "message" | "diagnostics">} failure
   * @param {ErrorOptions} [options]
   */
  constructor({ kind, message, diagnostics }, options) {
    super(message, options);
    this.kind = kind;
    this.diagnostics = diagnostics;
  }
}

/** @param {URL} url */
async function readFile(url) {
  // Unlike an import of node:fs, this call does not make a bundler for browsers fail.
  const fileSystem = url.protocol === "file:" && globalThis.process?.getBuiltinModule?.("node:fs");
  if (fileSystem) return fileSystem.readFileSync(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: HTTP status ${response.status}`);
  return response.arrayBuffer();
}

/** @param {WebAssembly.Instance} instance */
function initializeInstance(instance) {
  const exports = /** @type {Exports} */ (instance.exports);
  exports.install_panic_hook();
  return exports;
}

const { module, instance } = await WebAssembly.instantiate(await readFile(new URL("./spirula.wasm", import.meta.url)));
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * The exports of the current instance, or null after a trap, which may have left its stack and heap inconsistent.
 * @type {Exports | null}
 */
let currentExports = initializeInstance(instance);

/**
 * Views the bytes of an array without copying them.
 * @param {Api.Bytes} data
 */
export function viewBytes(data) {
  if (data instanceof Uint8Array) return data;
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data?.byteLength === "number") return new Uint8Array(data);
  throw new TypeError(`expected a typed array or an ArrayBuffer, not ${Object.prototype.toString.call(data)}`);
}

/** @param {Uint8Array} bytes */
export function decodeText(bytes) {
  return decoder.decode(bytes);
}

/** @param {Exports} exports */
function copyOutputs(exports) {
  const memory = new Uint8Array(exports.memory.buffer);
  const outputs = [];
  for (let index = 0; index < exports.get_output_count(); index++) {
    const address = exports.get_output_address(index) >>> 0;
    outputs.push(memory.slice(address, address + (exports.get_output_size(index) >>> 0)));
  }
  return outputs;
}

/**
 * @param {string} _key
 * @param {unknown} value
 */
function rejectNonFinite(_key, value) {
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`an option cannot be ${value}`);
  return value;
}

const MAX_CACHED_TEXTS = 16;
/** @type {Map<string, Uint8Array>} */
const encodedTexts = new Map();

/**
 * Encodes a name or options through a cache, since `TextEncoder` takes as long as optimizing a small module.
 * @param {string} text
 */
function encodeRecurringText(text) {
  if (encodedTexts.size > MAX_CACHED_TEXTS) encodedTexts.clear();
  const bytes = encodedTexts.get(text) ?? encoder.encode(text);
  encodedTexts.set(text, bytes);
  return bytes;
}

/**
 * Calls the function `name` of `spirula::bindings`.
 * @param {string} name
 * @param {object} options
 * @param {Iterable<Api.Module>} inputs
 * @returns {{ value: any, outputs: Uint8Array<ArrayBuffer>[] }}
 */
export function callFunction(name, options, inputs) {
  const buffers = [encodeRecurringText(name), encodeRecurringText(JSON.stringify(options, rejectNonFinite))];
  for (const input of inputs) buffers.push(typeof input === "string" ? encoder.encode(input) : viewBytes(input));
  const exports = (currentExports ??= initializeInstance(new WebAssembly.Instance(module)));
  let succeeded;
  try {
    for (const bytes of buffers) {
      // The call may grow the memory, which detaches its previous buffer.
      const address = exports.add_input(bytes.length) >>> 0;
      new Uint8Array(exports.memory.buffer).set(bytes, address);
    }
    succeeded = exports.call_function();
  } catch (cause) {
    currentExports = null;
    throw new SpirulaError(describeTrap(exports, cause), { cause });
  }
  const [json, ...outputs] = copyOutputs(exports);
  const value = JSON.parse(decodeText(json));
  if (!succeeded) throw new SpirulaError(value);
  return { value, outputs };
}

/**
 * The failure that the panic hook recorded. Memory exhaustion traps without a panic.
 * @param {Exports} exports
 * @param {unknown} cause
 * @returns {ConstructorParameters<typeof SpirulaError>[0]}
 */
function describeTrap(exports, cause) {
  try {
    return JSON.parse(decodeText(copyOutputs(exports)[0]));
  } catch {
    return { kind: "internal", message: `WebAssembly ran out of memory or trapped: ${cause}`, diagnostics: [] };
  }
}
