// The functions of the package. spirula.d.ts declares and documents them.

/** @import * as Api from "./spirula.d.ts" */
import { callFunction, decodeText, viewBytes } from "./runtime.js";

export { SpirulaError } from "./runtime.js";

/** @type {typeof Api.optimize} */
export function optimize(module, flags = ["-O"]) {
  const { value: report, outputs } = callFunction("optimize", { flags }, [module]);
  for (const warning of report?.warnings ?? []) console.warn(`spirula: ${warning}`);
  return outputs[0];
}

/** @type {typeof Api.optimizeWithReport} */
export function optimizeWithReport(module, flags = ["-O"]) {
  const { value: report, outputs } = callFunction("optimize", { flags, report: true }, [module]);
  return { module: outputs[0], report };
}

/** @type {typeof Api.validate} */
export function validate(module, flags = []) {
  callFunction("validate", { flags }, [module]);
}

/** @type {typeof Api.assemble} */
export function assemble(text, options = {}) {
  return callFunction("assemble", options, [text]).outputs[0];
}

/** @type {typeof Api.disassemble} */
export function disassemble(module, options = {}) {
  return decodeText(callFunction("disassemble", options, [module]).outputs[0]);
}

/** @type {typeof Api.link} */
export function link(modules, options = {}) {
  if (!Array.isArray(modules)) throw new TypeError("modules must be an array of modules");
  return callFunction("link", options, modules).outputs[0];
}

/** @type {typeof Api.reflect} */
export function reflect(module) {
  return callFunction("reflect", {}, [module]).value;
}

/** @type {typeof Api.verify} */
export function verify(before, after, options = {}) {
  return callFunction("verify", options, [before, after]).value;
}

/**
 * @param {string | null} key
 * @param {Api.Bytes | Api.ImageArray} value
 */
function describeArray(key, value) {
  const { data, shape } = typeof value === "object" && "shape" in value ? value : { data: value, shape: undefined };
  const bytes = viewBytes(data);
  const [, elementClass, bits = 8] = /^(?:Big)?(Int|Uint|Float)(\d+)/.exec(Reflect.get(data, Symbol.toStringTag)) ?? [];
  const size = Number(bits) / 8;
  const element = elementClass ? [elementClass.toLowerCase(), size] : null;
  return { bytes, description: { key, element, shape: shape ?? [bytes.length / size] } };
}

/** @type {typeof Api.run} */
export function run(module, bindings, { groups = 1, pushConstants, specialization = {}, ...options } = {}) {
  const arrays = Object.entries(bindings).flatMap(([key, value]) =>
    [value].flat().map((element) => describeArray(key, element)),
  );
  if (pushConstants !== undefined) arrays.push(describeArray(null, pushConstants));
  const constants = Object.entries(specialization).map(([key, value]) => [key, String(value)]);
  const request = {
    shader: { ...options, specialization: Object.fromEntries(constants) },
    dispatch: { groups: [groups].flat(), arrays: arrays.map((array) => array.description) },
  };
  const { value, outputs } = callFunction("run", request, [module, ...arrays.map((array) => array.bytes)]);
  outputs.forEach((output, index) => arrays[value.changed[index]].bytes.set(output));
  return value.messages;
}
