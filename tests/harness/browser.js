// Drives a browser for browser.py: each line of input is a call, and each line of output is its answer.
// Usage: node browser.js chrome|firefox PROGRAM light|dark DOWNLOAD_FOLDER

const { once } = require("node:events");
const net = require("node:net");
const readline = require("node:readline");
const puppeteer = require("puppeteer-core");

const [browserName, executablePath, scheme, downloadFolder] = process.argv.slice(2);
// Reached only by a hang: the machine may be busy, so no deadline here measures speed.
const TIMEOUT_MS = Number(process.env.NETTRACED_BROWSER_TIMEOUT_SEC ?? 240) * 1000;

// Browsers call home by themselves. All but loopback goes to this proxy, which hangs up.
const deadEnd = net.createServer((socket) => socket.destroy());

function launch(proxyPort) {
  const chromeFlags = [
    "--no-sandbox",
    "--disable-quic",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",
    `--proxy-server=127.0.0.1:${proxyPort}`,
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    `--blink-settings=preferredColorScheme=${scheme === "dark" ? 0 : 1}`,
  ];
  const isChrome = browserName === "chrome";
  return puppeteer.launch({
    browser: browserName,
    executablePath,
    timeout: TIMEOUT_MS,
    protocolTimeout: 2 * TIMEOUT_MS,
    defaultViewport: { width: 1366, height: 768 },
    args: isChrome ? chromeFlags : [],
    downloadBehavior: isChrome ? { policy: "allow", downloadPath: downloadFolder } : undefined,
    extraPrefsFirefox: {
      "browser.download.dir": downloadFolder,
      "browser.download.folderList": 2,
      "browser.download.alwaysOpenPanel": false,
      "dom.ipc.processPrelaunch.enabled": false,
      "layout.css.prefers-color-scheme.content-override": scheme === "dark" ? 0 : 1,
      "network.dns.disabled": true,
      "network.proxy.allow_bypass": false,
      "network.proxy.failover_direct": false,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": proxyPort,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": proxyPort,
      "network.proxy.type": 1,
    },
  });
}

// Runs in the page, as the browsers differ in what they tell a driver of it.
function reportViolations() {
  document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP: ${event.violatedDirective} blocked ${event.blockedURI} at ${event.sourceFile}`),
  );
}

async function openTab(browser) {
  const page = await browser.newPage();
  const log = { problems: [], requests: [] };
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("pageerror", (error) => log.problems.push(`uncaught: ${error?.stack ?? error}`));
  page.on("console", (message) => message.type() === "error" && log.problems.push(message.text()));
  page.on("request", (request) => log.requests.push(request.url()));
  page.on("dialog", (dialog) => {
    log.problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  await page.evaluateOnNewDocument(reportViolations);
  return { page, log };
}

async function main() {
  await once(deadEnd.listen(0, "127.0.0.1"), "listening");
  const browser = await launch(deadEnd.address().port);
  const tabs = [];

  async function answer({ tab, method, parameters }) {
    if (method === "open") return tabs.push(await openTab(browser)) - 1;
    const { page, log } = tabs[tab];
    switch (method) {
      case "log":
        return log;
      case "evaluate":
        return page.evaluate(parameters[0]);
      case "click":
        return page.locator(parameters[0]).click();
      case "upload":
        return (await page.waitForSelector(parameters[0])).uploadFile(parameters[1]);
      default: {
        // Any other method of Puppeteer's Page, such as "goto" or "mouse.move".
        const [name, part] = method.split(".").reverse();
        await (part ? page[part] : page)[name](...parameters);
        return null;
      }
    }
  }

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const reply = await answer(JSON.parse(line)).then(
      (result) => ({ result: result ?? null }),
      (error) => ({ error: String(error?.message ?? error) }),
    );
    console.log(JSON.stringify(reply));
  }
  await browser.close();
  deadEnd.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
