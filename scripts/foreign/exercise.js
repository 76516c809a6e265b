// Leans on what Node does with signals, threads and children.
const { execFileSync, fork } = require("node:child_process");
const { once } = require("node:events");
const { Session } = require("node:inspector/promises");
const { promisify } = require("node:util");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
const report = (name, result) => console.log(`${name}: ${result}`);

async function main() {
  const workers = [1, 2, 3, 4].map(() => once(new Worker(__filename), "message"));
  report("workers", await Promise.all(workers));
  report("forked", (await once(fork(__filename), "message"))[0]);
  report("children", Array.from({ length: 50 }, () => execFileSync("echo", ["x"])).join("").length);
  const key = await promisify(require("node:crypto").pbkdf2)("word", "salt", 500000, 8, "sha256");
  report("thread pool", key.toString("hex"));
  try {
    fibonacci(1e9);
  } catch (error) {
    report("stack overflow", error.name);
  }

  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  fibonacci(36);
  const { profile } = await session.post("Profiler.stop");
  report("its own profiler", profile.nodes.some((node) => node.callFrame.functionName === "fibonacci"));

  const keepAlive = setTimeout(() => {}, 60000);
  const signalled = once(process, "SIGUSR2");
  process.kill(process.pid, "SIGUSR2");
  report("signal", (await signalled)[0]);
  clearTimeout(keepAlive);
}

if (!isMainThread) parentPort.postMessage(fibonacci(36));
else if (process.send) process.send(fibonacci(30));
else main();
