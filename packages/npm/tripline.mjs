#!/usr/bin/env node
// Starts the binary of the package that npm installed for this system.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const system = `tripline-${process.platform}-${process.arch}`;

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** @returns {string} */
function findBinary() {
  try {
    return createRequire(import.meta.url).resolve(`${system}/tripline${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${system} is not installed; install it, or build tripline with \`cargo install\``);
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`the binary of ${system} did not start: ${error.message}`));
child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));

// The terminal gives Ctrl-C to the binary too, which then writes its reports. So this process only has to wait.
process.on("SIGINT", () => {});
process.on("SIGTERM", () => child.kill("SIGTERM"));
process.on("SIGHUP", () => child.kill("SIGHUP"));
