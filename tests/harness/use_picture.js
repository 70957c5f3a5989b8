// Uses a flame graph of tracectl's as a person would, and prints as JSON what it showed at first and after each step.
// Usage: node use_picture.js CHROMIUM FILE SCREENSHOT [search=TEXT | click=NAME | press=KEY]...

const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [executablePath, file, screenshot, ...steps] = process.argv.slice(2);

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

// Runs in the page. Only its tooltip has a box's whole name.
function look() {
  const text = (selector) => document.querySelector(selector).textContent;
  const boxes = [...document.querySelectorAll("#graph rect")].flatMap((rect) => {
    const { x, y, width } = rect.getBoundingClientRect();
    rect.dispatchEvent(new MouseEvent("mousemove", { bubbles: true, clientX: x, clientY: y }));
    if (document.querySelector("#tip").style.display === "none") return [];
    const [name, tip, label] = [text("#tip-name"), text("#tip-figures"), rect.parentNode.textContent];
    return [{ name, tip, label, x, y, width, fill: rect.getAttribute("fill") }];
  });
  return { boxes, found: text("#found"), words: text("#words"), scripts: document.querySelectorAll("script").length };
}

async function main() {
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 1300, height: 560 }, offline: true });
  const url = pathToFileURL(file).href;
  page.setDefaultTimeout(90_000);
  page.on("pageerror", fail);
  page.on("dialog", (dialog) => fail(`the page says: ${dialog.message()}`));
  page.on("request", (request) => request.url() === url || fail(`the page fetched ${request.url()}`));

  await page.goto(url);
  const views = [await page.evaluate(look)];
  await page.screenshot({ path: screenshot });
  for (const step of steps) {
    const [, action, argument] = step.match(/^(\w+)=(.*)$/);
    if (action === "search") {
      await page.keyboard.press("Control+f");
      await page.keyboard.press("Control+a");
      await page.keyboard.insertText(argument);
    } else if (action === "click") {
      const box = views.at(-1).boxes.find(({ name }) => name === argument);
      await page.mouse.click(box.x + box.width / 2, box.y + 8);
    } else await page.keyboard.press(argument);
    views.push(await page.evaluate(look));
  }
  console.log(JSON.stringify(views));
  await browser.close();
}

main().catch(fail);
