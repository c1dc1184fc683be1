// Builds the WebAssembly module, and copies it and the licences into the package.
// SPIRULA_WASM names a module that is already built.

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";

/** Runs Cargo and returns the path of the module. */
function buildModule() {
  const output = execFileSync(
    "cargo",
    ["build", "--release", "--target=wasm32-unknown-unknown", "--message-format=json-render-diagnostics"],
    { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] },
  );
  const messages = output.trim().split("\n");
  return messages.flatMap((line) => JSON.parse(line).filenames ?? []).find((path) => path.endsWith(".wasm"));
}

const version = readFileSync("../../Cargo.toml", "utf8").match(/^version = "(.*)"/m)?.[1];
if (version !== JSON.parse(readFileSync("package.json", "utf8")).version) {
  throw new Error(`the version in package.json must be that of the workspace, ${version}`);
}
copyFileSync(process.env.SPIRULA_WASM ?? buildModule(), "spirula.wasm");
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${name}`, name);
