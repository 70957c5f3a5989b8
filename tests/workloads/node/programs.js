// Runs the TypeScript compiler, or an Express service and its client. Speaks the protocol of workload.h, but
// each number is steps of fixed work. -1 starts the profiler of `node --cpu-prof`, at 99 Hz, and -2 stops it.
const fs = require("fs");
const http = require("http");
const inspector = require("inspector");

const programs = {
  typescript() {
    const ts = require("typescript");
    const root = require.resolve("typescript/lib/typescript.d.ts");
    const options = { lib: ["lib.es2020.d.ts"], types: [], strict: true, noEmit: true };
    return () => ts.getPreEmitDiagnostics(ts.createProgram([root], options));
  },

  express() {
    const express = require("express");
    const app = express().use(express.json());
    app.post("/carts/:id", (request, response) => {
      const total = request.body.reduce((sum, item) => sum + item.price, 0);
      response.json({ id: request.params.id, query: request.query, total });
    });
    const server = app.listen(0, "127.0.0.1").unref();
    const agent = new http.Agent({ keepAlive: true });
    const body = JSON.stringify(Array.from({ length: 20 }, (_, price) => ({ name: `item ${price}`, price })));
    const post = (done) => {
      const place = { host: "127.0.0.1", port: server.address().port, path: "/carts/7?sort=price" };
      const options = { ...place, agent, method: "POST", headers: { "content-type": "application/json" } };
      http.request(options, (reply) => reply.resume().on("end", done)).end(body);
    };
    return async () => {
      if (!server.listening) await new Promise((done) => server.once("listening", done));
      for (let i = 0; i < 25; i++) await Promise.all(Array.from({ length: 8 }, () => new Promise(post)));
    };
  },
};

async function serve(step) {
  const session = new inspector.Session();
  fs.writeSync(1, "ready\n");
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    if (line === "-1") {
      session.connect();
      session.post("Profiler.enable");
      session.post("Profiler.setSamplingInterval", { interval: 10101 });
      session.post("Profiler.start");
    } else if (line === "-2") {
      session.post("Profiler.stop");
      session.disconnect();
    }
    for (let i = 0; i < Number(line); i++) await step();
    fs.writeSync(1, "ready\n");
  }
  process.exit();
}

serve(programs[process.argv[2]]());
