const kept = [];

function remember(mebibytes) {
  for (let i = 0; i < mebibytes * 64; i++) kept.push(Buffer.alloc(16384, 1));
}

console.log("ready");
require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    remember(Number(line));
    console.log("ready");
  });
