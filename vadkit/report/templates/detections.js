// The report's links and curves. An address is #incident-N, and the entry in the history holds the second to show.
const filter = find("[type=search]");

function pauseAll() {
  for (const player of document.querySelectorAll("incident-player")) if (player.isPlaying) player.pause();
}

function showTarget() {
  pauseAll();
  const card = document.getElementById(location.hash.slice(1)), player = card?.querySelector("incident-player");
  if (card?.hidden) {
    filter.value = "";
    filter.dispatchEvent(new Event("input"));
  }
  card?.scrollIntoView();
  if (history.state?.seconds === undefined) player?.restart();
  else player?.seek(history.state.seconds, true);
}

function goTo(link, seconds) {
  const isThere = link === location.hash;
  location.assign(link);
  history.replaceState({ seconds }, "");
  if (isThere) showTarget(); // or else the change of address does
}

// A moment that no incident's player holds is shown below its curve.
function showMoment(strip, seconds) {
  const moment = find("#moment-player").content.firstElementChild.cloneNode(true);
  moment.firstElementChild.setAttribute("playlist", strip.dataset.playlist);
  pauseAll();
  find("#moment")?.remove();
  strip.append(moment);
  moment.firstElementChild.seek(seconds, true);
  moment.scrollIntoView({ block: "nearest" });
}

addEventListener("hashchange", showTarget);
document.addEventListener("click", (event) => {
  const svg = event.target.closest(".strip svg"), link = event.target.closest("a[href^='#']");
  if (svg) {
    const moment = momentAt(svg, event.clientX);
    if (moment.link && find(`${moment.link} incident-player`)) goTo(moment.link, moment.seconds + moment.offset);
    else showMoment(svg.closest(".strip"), moment.seconds);
  } else if (link && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    goTo(link.getAttribute("href"));
  } else if (event.target.id === "unfold") {
    find("#curves").classList.remove("folded");
  }
});
filter?.addEventListener("input", () => {
  find("#curves").classList.remove("folded");
  for (const player of document.querySelectorAll("[hidden] incident-player")) if (player.isPlaying) player.pause();
});
