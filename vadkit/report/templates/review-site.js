// Regions to ignore, drawn on a camera's picture, and footage found by camera and clock time.
const editor = find("#region-editor"), canvas = find("#canvas");
let edited = null; // the camera, its size, and the region that is drawn or picked

const viewOf = (camera) => find(`.camera[data-camera="${CSS.escape(camera)}"] .view`);

function drawEditor() {
  const picture = viewOf(edited.camera)?.firstElementChild.cloneNode(true);
  if (!picture) return editor.close();
  if (edited.region) {
    const [x, y, width, height] = edited.region.map((pixels, place) => `${(100 * pixels) / edited.size[place % 2]}%`);
    const outline = Object.assign(document.createElement("i"), { className: "box" });
    Object.assign(outline.style, { left: x, top: y, width, height });
    picture.append(outline);
  }
  if (canvas.firstElementChild) redraw(canvas.firstElementChild, picture);
  else canvas.append(picture);
  const textContent = edited.isIgnored ? "Watch this region again" : "Ignore this region";
  Object.assign(find("#save-region"), { textContent, disabled: !edited.region });
}

function pixelAt({ clientX, clientY }) {
  const { left, top, width, height } = canvas.firstElementChild.getBoundingClientRect();
  const shares = [(clientX - left) / width, (clientY - top) / height];
  return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * edited.size[axis]));
}

document.addEventListener("click", ({ target }) => {
  const view = target.closest(".view");
  if (!view) return;
  edited = { camera: view.closest(".camera").dataset.camera, size: JSON.parse(view.dataset.size) };
  editor.querySelector("b").textContent = edited.camera;
  setText("#region-editor .warning", "");
  editor.showModal();
  drawEditor();
});
document.addEventListener("redrawn", () => editor.open && drawEditor());

canvas.addEventListener("pointerdown", (event) => {
  const picked = event.target.dataset.region;
  Object.assign(edited, { corner: pixelAt(event), region: picked && JSON.parse(picked), isIgnored: Boolean(picked) });
  canvas.setPointerCapture(event.pointerId);
  setText("#region-editor .warning", "");
  drawEditor();
});
canvas.addEventListener("pointermove", (event) => {
  if (!canvas.hasPointerCapture(event.pointerId)) return;
  const [x, y] = pixelAt(event), [firstX, firstY] = edited.corner;
  const width = Math.abs(x - firstX), height = Math.abs(y - firstY);
  if (Math.min(width, height) < 4) return;
  Object.assign(edited, { region: [Math.min(x, firstX), Math.min(y, firstY), width, height], isIgnored: false });
  drawEditor();
});
find("#save-region").addEventListener("click", () => {
  const { camera, region, isIgnored } = edited;
  inTurn(async () => {
    await send(isIgnored ? "stop-ignoring" : "ignore", { camera, region });
    editor.close();
    await show();
  }, (error) => setText("#region-editor .warning", error.message));
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "clock-time") return;
  event.preventDefault();
  const body = { ...Object.fromEntries(new FormData(event.target)), verdict: event.submitter.value || null };
  say("Looking for that footage…");
  inTurn(async () => {
    const { video, seconds } = await send("clock-time", body);
    await goTo(`?${new URLSearchParams(new FormData(find("#filters")))}&video=${video}&at=${seconds}`);
  }, (error) => {
    say("");
    complain(error.message);
  });
});
