// The review page's gestures. None may write a mark that was not meant, or one on an incident that was not seen.
const KEYS = { c: "confirm", f: "reject", n: "next", p: "previous", u: "undo", e: "export", m: "missed", arrowleft: "earlier", arrowright: "later" };
const DOUBLE_MILLISECONDS = 700; // within which the same gesture again is a double click, or a key that bounced
const DRAG_PIXELS = 6;
const undoings = JSON.parse(sessionStorage.undoings ?? "[]");
let lastGesture = {};

// The moment or the stretch to mark. Until one is chosen, From follows the player.
let isChosen = false;
const secondsIn = (text) => text.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + parseFloat(part), 0);
const curveEnds = () => ["first", "last"].map((end) => Number(find("#curve svg").dataset[end]));

function choose(from, to) {
  isChosen = to !== undefined;
  find("#from").value = clock(from);
  find("#to").value = isChosen ? clock(to) : "";
  drawTimes();
}

function forgetChoice() {
  choose(player().now);
}

function drawTimes() {
  if (!find("#curve")) return;
  const [first, last] = curveEnds(), percent = (seconds) => clamp((100 * (seconds - first)) / (last - first), 0, 100);
  const [from, to] = ["#from", "#to"].map((field) => secondsIn(find(field).value));
  for (const end of ["x1", "x2"]) find("#playhead").setAttribute(end, `${percent(player().now)}%`);
  find("#stretch").setAttribute("x", `${percent(from) || 0}%`);
  find("#stretch").setAttribute("width", `${to > from ? percent(to) - percent(from) : 0}%`);
}

document.addEventListener("moved", () => {
  if (!find("#marking")) return;
  if (!isChosen && !document.activeElement.closest("#marking input")) find("#from").value = clock(player().now);
  drawTimes();
});
document.addEventListener("input", ({ target }) => {
  complain("");
  if (!target.closest("#marking")) return;
  isChosen = Boolean(find("#from").value || find("#to").value);
  drawTimes();
});

// Enter in From or To shows the time. Only a button, or its key, marks.
function showTyped(field) {
  const seconds = secondsIn(field.value), [first, last] = curveEnds();
  field.blur();
  if (first <= seconds && seconds <= last) player().seek(seconds, false);
  else if (field.value) complain(`“${field.value}” is no time in this video, which ends at ${clock(last)}.`);
}

let pressed = null;

document.addEventListener("pointerdown", ({ target, clientX, button }) => {
  pressed = button === 0 && target.closest("#curve svg") ? { clientX, isDragged: false } : null;
});
document.addEventListener("pointermove", ({ clientX }) => {
  if (!pressed) return;
  pressed.isDragged ||= Math.abs(clientX - pressed.clientX) > DRAG_PIXELS;
  if (pressed.isDragged) choose(...[pressed.clientX, clientX].map((x) => secondsAt(find("#curve svg"), x)).sort((a, b) => a - b));
});
document.addEventListener("pointercancel", () => (pressed = null));
document.addEventListener("pointerup", ({ clientX }) => {
  if (!pressed) return;
  const { isDragged } = pressed, { link, seconds, offset } = momentAt(find("#curve svg"), clientX);
  pressed = null;
  document.activeElement.blur();
  complain("");
  if (isDragged) return player().seek(secondsIn(find("#from").value), false);
  if (link && link !== stage().address) return inTurn(() => show(link, { seconds: seconds + offset }));
  choose(seconds);
  player().seek(seconds, false);
});

async function send(route, body) {
  const outcome = await (await ask(route, body)).json();
  if (outcome.undo) undoings.push({ change: outcome.undo, address: stage().address });
  sessionStorage.undoings = JSON.stringify(undoings.slice(-200));
  complain("");
  say(outcome.said);
  return outcome;
}

// The verdicts are always within reach, so what they would be about is brought into view.
async function goTo(address) {
  await show(address || undefined);
  if (address) for (const part of [player(), find("#heading")]) part?.scrollIntoView({ block: "nearest" });
}

function judge(verdict) {
  const { incident, end } = stage(), seen = stageKey();
  const isUnseen = performance.now() - surprisedAt < DOUBLE_MILLISECONDS;
  inTurn(async () => {
    if (isUnseen || stageKey() !== seen) return complain("Nothing was marked, since this incident had not been on screen yet.");
    const { said } = await send("verdict", { incident: Number(incident), end: Number(end), verdict });
    await goTo(find("#next").dataset.go);
    if ("done" in find("#top").dataset) say(`${said} ${find("h1").textContent}.`);
  });
}

function mark(verdict) {
  const body = { video: stage().video, start: find("#from").value, end: find("#to").value, verdict };
  inTurn(async () => {
    await send("mark", body);
    if (player()) forgetChoice();
    await show();
  });
}

async function undo() {
  if (!undoings.length) return say("There is nothing to undo. Remove takes away any of the marks that are listed.");
  const { change, address } = undoings.at(-1), { said } = await (await ask("change", change)).json();
  undoings.pop();
  sessionStorage.undoings = JSON.stringify(undoings);
  say(said);
  await show(address === stage().address ? undefined : address);
}

async function download(route, body) {
  say("Exporting…");
  try {
    const reply = await ask(route, body);
    const href = URL.createObjectURL(await reply.blob()), name = decodeURIComponent(reply.headers.get("X-File-Name"));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    say(`Exported ${name}.`);
  } catch (error) {
    say("");
    complain(error.message);
  }
}

// After the first of two quick gestures, something else is under the pointer.
function isDouble({ dataset }) {
  const name = dataset.verdict ?? (dataset.remove && "remove") ?? (dataset.post && "post"), time = performance.now();
  if (name && name === lastGesture.name && time - lastGesture.time < DOUBLE_MILLISECONDS) return true;
  lastGesture = { name, time };
  return false;
}

function press(button) {
  if (isDouble(button)) return;
  const { id } = button, { verdict, skip, remove, post, body, go, mark: marked, export: exported } = button.dataset;
  complain("");
  if (verdict) judge(verdict);
  else if (marked) mark(marked);
  else if (skip) player().seek(clamp(player().now + Number(skip), curveEnds()[0], Math.max(curveEnds()[1], Number(stage().end))));
  else if (remove) inTurn(() => send("change", { remove: [JSON.parse(remove)] }).then(() => show()));
  else if (post) inTurn(() => send(post, JSON.parse(body)).then(() => show()));
  else if (exported) download("export-stretch", { video: stage().video, ...JSON.parse(exported) });
  else if (id === "export" && stage().search) download("export-stretch", { video: stage().video, start: Number(stage().start), end: Number(stage().end) });
  else if (id === "export") download("export", { incident: Number(stage().incident) });
  else if (id === "undo") inTurn(undo);
  // It looks at the page when its turn comes, so that quick presses go on from one incident to the next.
  else if (go) inTurn(() => goTo(find(`#${id}`)?.dataset.go));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']"), button = event.target.closest("button");
  if (event.target.closest("#news a, #dismiss")) {
    arrivalsSeen = Number(find("#news").dataset.arrivals);
    drawNews();
  }
  if (button) {
    if (event.detail) button.blur(); // or Enter would press it again
    press(button);
  } else if (link && !(event.ctrlKey || event.metaKey)) {
    const address = link.getAttribute("href");
    event.preventDefault();
    inTurn(() => goTo(address));
  }
});
document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "filters") return;
  const address = `?${new URLSearchParams(new FormData(target.form))}`;
  inTurn(() => show(address));
});

// A search may take many seconds, in which the rest of the page goes on working.
document.addEventListener("submit", async (event) => {
  if (event.target.id !== "search") return;
  event.preventDefault();
  const text = event.target.elements.text.value.trim();
  document.activeElement.blur();
  say(text && `Searching for “${text}”…`);
  try {
    if (text) await send("search", { text });
    inTurn(() => goTo(`?${new URLSearchParams({ text })}`));
  } catch (error) {
    say("");
    complain(error.message);
  }
});

// The keys work wherever the focus is, but in a field that takes text. Space never presses a button.
const takesText = (target) => target.closest("input:not([type=range]), dialog, #clock-time, summary");

document.addEventListener("keydown", (event) => {
  const { key, target, repeat } = event, button = document.getElementById(KEYS[key.toLowerCase()]);
  if (key === "Enter" && repeat) return event.preventDefault();
  if (key === "Enter" && target.closest("#marking input")) return showTyped(target);
  if (event.ctrlKey || event.metaKey || event.altKey || takesText(target) || !(button || key === " ")) return;
  event.preventDefault();
  if (repeat && !button?.dataset.skip) return; // a key that is held down would mark incidents that nobody saw
  if (button) button.click();
  else player()?.toggle();
});
document.addEventListener("keyup", (event) => event.key === " " && !takesText(event.target) && event.preventDefault());

openStage(secondsOf(location.href));
drawNews();
