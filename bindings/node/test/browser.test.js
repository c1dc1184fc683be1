// Loads index.html in headless Chromium, whose path is in CHROMIUM.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { build, createServer, preview } from "vite";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
after(() => browser.close());

const address = { host: "127.0.0.1", port: 0 };
const servers = {
  "without a bundler": () => preview({ preview: address, build: { outDir: "." }, logLevel: "error" }),
  "from Vite's development server": async () => (await createServer({ server: address })).listen(),
  "bundled by Vite": async () => {
    await build({ logLevel: "warn" });
    return preview({ preview: address });
  },
};

for (const [name, startServer] of Object.entries(servers)) {
  test(`${name}, a call after an error gives the bytes of the command`, async (context) => {
    const server = await startServer();
    context.after(() => server.close());
    const page = await browser.newPage();
    page.on("pageerror", (error) => context.diagnostic(String(error)));
    await page.goto(server.resolvedUrls?.local[0] ?? "");
    const result = await page.locator("output:not(:empty)").textContent({ timeout: 120_000 });
    await page.close();
    assert.equal(result, `parse ${hash("sha256", readFileSync("expected.spv"))}`);
  });
}
