// The server draws the review page. This keeps it up to date in place, and sends changes one after another.
const stage = () => find("#stage").dataset;
const stageKey = (element = find("#stage")) => JSON.stringify(["video", "incident", "search"].map((key) => element.dataset[key]));
const player = () => find("incident-player");
const POLL_MILLISECONDS = 1500, PATIENCE_MILLISECONDS = 15_000;
let queue = Promise.resolve(), waiting = 0, arrivalsSeen = Number(find("#news").dataset.arrivals);
let surprisedAt = -Infinity; // when another incident last took the stage unasked

const setText = (selector, textContent) => Object.assign(find(selector), { textContent, hidden: !textContent });
const complain = (text) => setText("#message", text);
const say = (text) => (find("#said").textContent = text);

class Unreachable extends Error {}

async function ask(address, body) {
  const options = body
    ? { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }
    : { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) };
  const reply = await fetch(address, options).catch(() => {
    throw new Unreachable("vadkit review does not answer, so nothing was saved. Start it again, and open its address.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

function inTurn(action, onError = (error) => complain(error.message)) {
  waiting += 1;
  find("main").ariaBusy = true;
  queue = queue.then(action).catch(onError).finally(() => {
    waiting -= 1;
    find("main").ariaBusy = waiting > 0;
  });
}

// Make an element like its new drawing with the fewest changes, so that the focus, the scrolling and an open menu stay.
function redraw(old, drawn) {
  if (old.nodeName !== drawn.nodeName || old.id !== drawn.id) return old.replaceWith(document.importNode(drawn, true));
  if (old.nodeType !== Node.ELEMENT_NODE) return old.nodeValue === drawn.nodeValue || (old.nodeValue = drawn.nodeValue);
  if (old.hasAttribute("data-own")) return;
  for (const name of old.getAttributeNames()) if (name !== "open" && !drawn.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of drawn.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!old.matches("incident-player")) redrawChildren(old, drawn);
}

function redrawChildren(old, drawn) {
  const olds = [...old.childNodes];
  drawn.childNodes.forEach((child, place) => (olds[place] ? redraw(olds[place], child) : old.append(document.importNode(child, true))));
  for (const extra of olds.slice(drawn.childNodes.length)) extra.remove();
}

// Without an address, it draws the same selection again and leaves the player alone.
async function show(address, { remember = true, seconds } = {}) {
  const html = await (await ask(address ?? stage().address ?? location.href)).text();
  const page = new DOMParser().parseFromString(html, "text/html"), drawnStage = page.querySelector("#stage");
  const isAnother = stageKey(drawnStage) !== stageKey(), folderVersion = find("#top").dataset.folderVersion;
  if (isAnother) find("#stage").replaceWith(document.importNode(drawnStage, true));
  if (isAnother && !address) surprisedAt = performance.now();
  redrawChildren(find("main"), page.querySelector("main"));
  for (const select of document.querySelectorAll("#filters select")) {
    if (address || select !== document.activeElement) select.value = select.dataset.value;
  }
  if (address) find("#search input").value = find("#search input").defaultValue;
  if (address && remember) history.pushState(null, "", address);
  if (address || folderVersion !== find("#top").dataset.folderVersion) complain("");
  if (isAnother || address) openStage(seconds ?? secondsOf(address));
  drawTimes();
  drawNews();
  document.dispatchEvent(new Event("redrawn"));
}

function secondsOf(address) {
  const at = Number.parseFloat(new URL(address ?? "", location.href).searchParams.get("at"));
  return address && at >= 0 ? at : undefined;
}

function openStage(seconds) {
  const list = find("nav"), row = find("nav [aria-current]");
  if (row) list.scrollTop = clamp(list.scrollTop, row.offsetTop + 2 * row.offsetHeight - list.clientHeight, row.offsetTop);
  if (!player()) return;
  forgetChoice();
  if (seconds === undefined) player().restart(Boolean(stage().incident));
  else player().seek(seconds, false);
}

function drawNews() {
  const news = find("#news"), arrivals = Number(news.dataset.arrivals), link = news.querySelector("a");
  if (arrivals < arrivalsSeen || link?.getAttribute("href") === stage().address) arrivalsSeen = arrivals;
  const count = arrivals - arrivalsSeen, isBlind = !find("#trouble").hidden || find("#cameras").dataset.unwatched > 0;
  news.hidden = !count;
  document.title = `${isBlind ? "⚠ " : ""}${count ? `(${count}) ` : ""}Review · vadkit`;
}

// A page that cannot be brought up to date says so, since it would look like a quiet night.
let heardAt = new Date();

function showTrouble(error) {
  const cause = error instanceof Unreachable ? "vadkit review does not answer. Start it again, and open its address." : error.message;
  setText("#trouble", `${cause} This page shows how things stood at ${heardAt.toLocaleTimeString()}.`);
  drawNews();
}

async function poll() {
  try {
    const version = await (await ask("version")).text(), wasTroubled = !find("#trouble").hidden;
    if (waiting || (version === find("#top").dataset.version && !wasTroubled)) return;
    inTurn(async () => {
      await show();
      heardAt = new Date();
      setText("#trouble", "");
      if (wasTroubled) complain("");
      drawNews();
      player()?.recheck();
    }, showTrouble);
  } catch (error) {
    showTrouble(error);
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

setTimeout(poll, POLL_MILLISECONDS);
addEventListener("popstate", () => inTurn(() => show(location.href, { remember: false })));
