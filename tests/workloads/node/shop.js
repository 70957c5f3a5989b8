// Speaks the protocol of workload.h. Each number goes to the next of the parts that its arguments name.
// A negative one only spins.
const crypto = require("crypto");
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");
const { callBack, threadMs } = require("./addon.node");
const { Cart } = require("./src/cart.js");

const STEPS = 3000;
let cart = new Cart();
let sink = 0;

function work() {
  sink ^= cart.total(STEPS); // calls total
}
function pay() {
  for (let i = 0; i < 20; i++) work();
}
function preview() {
  for (let i = 0; i < 20; i++) work();
}
function remind() {
  for (let i = 0; i < 20; i++) work();
}
// A stall of the machine may count as CPU time, with no tick in it.
const MAX_STEP_MS = 5;
function spend(ms, job) {
  for (let before = threadMs(); ms > 0; ) {
    job();
    const after = threadMs();
    ms -= after - before < MAX_STEP_MS ? after - before : MAX_STEP_MS;
    before = after;
  }
}

// A cart of a new shape deoptimises all three callers.
function takeTurns(ms) {
  for (let round = 0; round < 3; round++) {
    cart = Object.assign(new Cart(), { [`round${round}`]: round });
    spend((ms / 3) * 0.5, pay);
    spend((ms / 3) * 0.3, preview);
    spend((ms / 3) * 0.2, remind);
  }
}

function descend(depth, job) {
  return depth === 0 ? job() : descend(depth - 1, job) + 1;
}
function* generate() {
  for (;;) yield pay();
}
function Legacy() {}
Legacy.prototype.price = function () {
  pay();
};

// Each closure is new, so the collector moves it while its frame is on the stack.
const kept = new Array(30000);
function litter(turn) {
  return function fill() {
    for (let i = 0; i < 3000; i++) kept[(turn * 3000 + i) % kept.length] = { turn, list: [i, i] };
    if (turn % 100 === 0) gc();
  };
}

// The compiler inlines the two that `order` calls. With `discards`, it loses its code while it is on the stack.
function ship(ms, discards) {
  if (discards) askV8("DeoptimizeFunction", order);
  spend(ms, pay);
}
function pack(ms, discards) {
  ship(ms, discards); // calls ship
}
function thank() {
  ship(0);
}
function order(ms, discards) {
  pack(ms, discards);
  thank();
}
function askV8(request, job) {
  new Function("job", `%${request}(job)`)(job);
}
function compileOrder(compiler) {
  require("v8").setFlagsFromString("--allow-natives-syntax");
  askV8("DeoptimizeFunction", order);
  askV8("NeverOptimizeFunction", ship);
  for (const job of [order, pack, thank]) askV8("PrepareFunctionForOptimization", job);
  for (let i = 0; i < 10; i++) order(0, false);
  const hasMaglev = parseInt(process.versions.node) >= 24;
  askV8(compiler === "Maglev" && hasMaglev ? "OptimizeMaglevOnNextCall" : "OptimizeFunctionOnNextCall", order);
  return order;
}

const parts = {
  maglev: (ms) => compileOrder("Maglev")(ms, false),
  maglevDiscarded: (ms) => compileOrder("Maglev")(ms, true),
  turbofanDiscarded: (ms) => compileOrder("TurboFan")(ms, true),
  shares: (ms) => takeTurns(ms),
  worker: (ms) => new Promise((done) => new Worker(__filename, { workerData: ms }).on("exit", done)),
  addon: (ms) => spend(ms, () => callBack(pay)),
  builtin: (ms) => spend(ms, () => [2, 1].sort(pay)),
  library: (ms) => spend(ms, () => crypto.pbkdf2Sync("a", "b", 2000, 32, "sha256")),
  recursion: (ms) => descend(500, () => spend(ms, pay)),
  generator(ms) {
    const generator = generate();
    spend(ms, () => generator.next()); // runs once
  },
  async awaiting(ms) {
    await null;
    spend(ms, pay);
  },
  exceptions(ms) {
    spend(ms, function attempt() {
      try {
        descend(5, () => JSON.parse("{"));
      } catch {}
    });
  },
  names(ms) {
    const prüfe合計 = () => new Legacy().price();
    spend(ms, () => {
      prüfe合計(ms);
    });
  },
  module: async (ms) => (await import("./src/tax.mjs?v=1")).run(() => spend(ms, pay)),
  remote(ms) {
    const filename = "https://user:secret@shop.example/far%20away.js?key=secret#secret";
    spend(ms, require("vm").runInThisContext("job => function fetched() { job(); }", { filename })(pay));
  },
  wasm(ms) {
    // Its one function counts down from its argument.
    const text = "0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b";
    const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(text, "hex"))).exports;
    spend(ms, () => f(1e6));
  },
  // Each version of the code is freed before the next is made.
  reload(ms) {
    for (let i = 0; i < 8; i++) {
      const text = `function inner${i}(job) { job(); } return function outer${i}() { inner${i}(job); }`;
      const outer = new Function("job", text)(work);
      descend(i, () => spend(ms / 8, outer));
      gc();
    }
  },
  nap(ms) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  },
  collection(ms) {
    let turn = 0;
    spend(ms, function collect() {
      litter(turn++)();
    });
  },
};

async function serve(names) {
  fs.writeSync(1, "ready\n");
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    if (Number(line) < 0) for (const end = threadMs() - Number(line); threadMs() < end; );
    else await parts[names.shift()](Number(line));
    fs.writeSync(1, "ready\n");
  }
}

if (process.argv[2] === "brief") spend(100, pay);
else if (isMainThread) serve(process.argv.slice(2));
else takeTurns(workerData);
