// Speaks the protocol of workload.h.
function hotLoop(steps) {
  let state = 1;
  for (let i = 0; i < steps; i++) state = (state * 3 + i) | 0;
  return state;
}

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

console.log("ready");
require("readline").createInterface({ input: process.stdin }).on("line", function serve(line) {
  for (const end = cpuMs() + Number(line); cpuMs() < end; ) globalThis.sink = hotLoop(2e6);
  console.log("ready");
});
