// Keeps a page current: an event only says that there is news, and the page is then fetched again.
import { load, swap } from "./requests.js";

const root = document.querySelector("[data-after]");
const list = document.querySelector("[data-newest] .stories");
const arrived = document.getElementById("arrived");
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
let busy = false;
let again = false;
let unseen = 0;
let pointed = { story: null, at: 0 };

/** However fast alerts come, a page asks at most about once a second. */
export async function refresh() {
  if (!root) return;
  again = true;
  if (busy) return;
  busy = true;
  while (again) {
    again = false;
    const began = performance.now();
    await load(location.href).then(update, () => {}); // the stream's return refreshes again
    await pause(Math.max(1000, 3 * (performance.now() - began)));
  }
  busy = false;
}

function update(page) {
  document.title = page.title;
  root.dataset.after = page.querySelector("[data-after]").dataset.after;
  // Where new stories are not put in, "Mark all read" must not reach them.
  if (arrived && !list) page.getElementById("read-all")?.setAttribute("value", shownUpTo);
  if (list) merge(page);
  for (const part of document.querySelectorAll("[data-live]")) {
    const inUse = part.dataset.live === "idle" && part.querySelector(".story:is(:hover, :focus-within)");
    if (!inUse && !(part.id === "ending" && !list)) swap(part, page);
  }
}

const shownUpTo = root?.dataset.after;

function merge(page) {
  const fresh = [...page.querySelectorAll(".story")];
  const known = fresh.findIndex((story) => document.getElementById(story.id));
  const added = known < 0 ? fresh : fresh.slice(0, known);
  const held = heldStory();
  const top = held?.getBoundingClientRect().top;

  for (const story of fresh) {
    const old = document.getElementById(story.id);
    if (old && !old.matches(":hover, :focus-within, :has(.explanation)")) swap(old, page);
  }
  if (known < 0 && page.querySelector("[rel=next]")) {
    // More came than a page holds, so the stories on screen no longer follow on from these.
    if (held) return announce("New stories", () => location.reload());
    list.replaceChildren();
    swap(document.getElementById("older"), page);
  }
  for (const story of added) story.classList.add("fresh");
  list.prepend(...added);
  if (held && added.length) {
    scrollBy(0, held.getBoundingClientRect().top - top);
    unseen += added.length;
    if (scrollY > 150) announce(`${unseen} new ${unseen > 1 ? "stories" : "story"}`, () => scrollTo(0, 0));
  }
}

/** The story that is being read or aimed at, which must not move. */
function heldStory() {
  if (pointed.story?.isConnected && performance.now() - pointed.at < 3000) return pointed.story;
  const inView = (story) => story.getBoundingClientRect().bottom > 0;
  return scrollY > 150 ? [...list.children].find(inView) : null;
}

function announce(text, action) {
  Object.assign(arrived, { textContent: `↑ ${text}`, hidden: false, onclick: action });
}

let stream;

// Browsers allow six connections to a host, so only a visible tab keeps one open.
function listen() {
  stream?.close();
  if (document.hidden) return;
  const query = new URLSearchParams({ after: root.dataset.after });
  if (root.dataset.profile) query.set("profile_id", root.dataset.profile);
  stream = new EventSource(`/v1/alerts/stream?${query}`);
  stream.onmessage = refresh;
  stream.onerror = () => {
    stream.close(); // after an error status, such as a proxy's, a browser would never try again
    setTimeout(listen, 3000);
  };
}

function resume() {
  listen();
  if (!document.hidden) refresh();
}

if (root) {
  listen();
  document.addEventListener("visibilitychange", resume);
  addEventListener("pageshow", (event) => event.persisted && resume());
  setInterval(refresh, 60_000); // for hidden tabs, relative times, and reading done elsewhere
}
list?.addEventListener("pointermove", ({ target }) => {
  pointed = { story: target.closest(".story"), at: performance.now() };
});
addEventListener("scroll", () => {
  if (!arrived || scrollY > 150) return;
  arrived.hidden = true;
  unseen = 0;
});
