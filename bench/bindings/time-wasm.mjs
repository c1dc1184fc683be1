// Usage: node time-wasm.mjs PACKAGE_DIRECTORY RUN_COUNT MODULE...
// Prints the fastest time in seconds of `optimize` on each module.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [directory, runCount, ...paths] = process.argv.slice(2);
const { optimize } = await import(pathToFileURL(`${directory}/index.js`).href);
const modules = paths.map((path) => readFileSync(path));

// V8 starts with its baseline compiler, and recompiles the functions that this pass shows to be hot.
for (const module of modules) optimize(module);

for (const module of modules) {
  let fastest = Infinity;
  for (let run = 0; run < Number(runCount); run++) {
    const started = performance.now();
    optimize(module);
    fastest = Math.min(fastest, performance.now() - started);
  }
  console.log(String(fastest / 1000));
}
