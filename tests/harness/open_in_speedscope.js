// Opens a profile in speedscope as a user would, and prints what the page shows as JSON. A PROFILE that ends in .html
// brings its own speedscope.
// Usage: node open_in_speedscope.js CHROMIUM PROFILE SCREENSHOT

const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [executablePath, profile, screenshot] = process.argv.slice(2);
const SPEEDSCOPE = pathToFileURL(require.resolve("speedscope/dist/release/index.html")).href;

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

function percentIn(cell) {
  return Number(cell.match(/([\d.]+)%/)[1]);
}

function nextPaint(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

async function readSandwichTable(page) {
  // The table has rows only for what is on the screen.
  await page.setViewportSize({ width: 600, height: 4000 });
  await page.getByText("Sandwich").click();
  await page.locator("tr td").first().waitFor();
  await nextPaint(page);
  const rows = await page.$$eval("tr", (all) =>
    all.map((row) => [...row.querySelectorAll("td")].map((cell) => cell.textContent)),
  );
  const functions = rows.filter((cells) => cells.length === 3);
  const column = (index) =>
    Object.fromEntries(functions.map((cells) => [cells[2].trim(), percentIn(cells[index])]));
  return { total_percent: column(0), self_percent: column(1) };
}

async function main() {
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-quic", "--enable-unsafe-swiftshader"],
  });
  const page = await browser.newPage({ viewport: { width: 1200, height: 560 }, offline: true });
  page.setDefaultTimeout(240_000);
  page.on("pageerror", fail);
  page.on("dialog", (dialog) => fail(`speedscope says: ${dialog.message()}`));

  if (profile.endsWith(".html")) {
    const url = pathToFileURL(profile).href;
    page.on("request", (request) => request.url().startsWith(url) || fail(`the page fetched ${request.url()}`));
    page.on("console", (message) => message.type() === "error" && fail(message.text()));
    await page.goto(url);
  } else {
    await page.goto(SPEEDSCOPE);
    await page.locator("input[type=file]").setInputFiles(profile);
  }
  await page.getByText("Left Heavy").click();
  await nextPaint(page);
  await page.screenshot({ path: screenshot });

  const notes = (await page.locator("#notes").allTextContents()).join("");
  console.log(JSON.stringify({ notes, ...(await readSandwichTable(page)) }));
  await browser.close();
}

main().catch(fail);
