// Uses the page of `tracectl view` as a person would, and prints what it showed as JSON.
// Usage: node use_view.js CHROMIUM URL FROM TO SCREENSHOT, where FROM and TO are shares of the timeline's width.

const { chromium } = require("playwright-core");

const [executablePath, url, from, to, screenshot] = process.argv.slice(2);

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

async function main() {
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader"] });
  const page = await browser.newPage({ viewport: { width: 1200, height: 680 }, timezoneId: "UTC" });
  const requests = [];
  page.setDefaultTimeout(90_000);
  page.on("pageerror", fail);
  page.on("dialog", (dialog) => fail(`the page says: ${dialog.message()}`));
  page.on("request", (request) => requests.push(request.url()));

  await page.goto(url);
  await page.locator("#legend li").first().waitFor();
  const bars = await page.locator("#plot line.grid").first().boundingBox();
  const y = bars.y - 60;
  await page.mouse.move(bars.x + from * bars.width, y);
  const tip = await page.locator("#tip").innerText();
  await page.mouse.down();
  await page.mouse.move(bars.x + to * bars.width, y, { steps: 4 });
  await page.mouse.up();

  const speedscope = page.frameLocator("iframe");
  await speedscope.getByText("Sandwich").waitFor();
  await page.mouse.move(bars.x + ((+from + +to) / 2) * bars.width, y);
  await page.evaluate(() => new Promise((done) => setTimeout(done, 500)));
  await page.screenshot({ path: screenshot });
  await speedscope.getByText("Sandwich").click();
  await speedscope.locator("tr td:visible").first().waitFor();
  const functions = await speedscope.locator("tr td:nth-child(3):visible").allInnerTexts();

  const shown = {
    tip,
    legend: await page.locator("#legend span").allInnerTexts(),
    chosen: await page.locator("#chosen").innerText(),
    images: await page.locator("img").count(),
    functions: functions.map((name) => name.trim()),
    requests,
  };
  const rangeBefore = await page.locator("#range").innerText();
  await page.getByText("Zoom in").click();
  await page.locator("#back:enabled").waitFor();
  shown.zoomed = (await page.locator("#range").innerText()) !== rangeBefore;
  console.log(JSON.stringify(shown));
  await browser.close();
}

main().catch(fail);
