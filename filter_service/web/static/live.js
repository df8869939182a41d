// Keeps a page current: an event only says that there is news, and the page is then fetched again.
import { load, sending, swap } from "./requests.js";

const root = document.querySelector("[data-after]");
const list = document.querySelector("[data-newest] .stories");
const arrived = document.getElementById("arrived");
const shownUpTo = root?.dataset.after;
const NEAR_TOP = 150;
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
    const sent = sending;
    await sent.catch(() => {});
    const page = await load(location.href).catch(() => null);
    if (sent !== sending) again = true; // the page may be from before a vote
    else if (page) update(page);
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

function merge(page) {
  const fresh = [...page.querySelectorAll(".story")];
  const newest = Number(list.firstElementChild?.dataset.position ?? 0);
  const added = fresh.filter((story) => story.dataset.position > newest && !document.getElementById(story.id));
  const held = heldStory();
  const top = held?.getBoundingClientRect().top;

  for (const story of fresh) {
    const old = document.getElementById(story.id);
    if (old && !old.matches(":hover, :focus-within, :has(.explanation)")) swap(old, page);
  }
  if (added.length === fresh.length && page.querySelector("[rel=next]")) {
    // More came than a page holds, so the stories on screen no longer follow on from these.
    if (held) return announce("New stories");
    list.replaceChildren();
    swap(document.getElementById("older"), page);
  }
  for (const story of added) story.classList.add("fresh");
  list.prepend(...added);
  if (held && added.length) {
    scrollBy(0, held.getBoundingClientRect().top - top);
    unseen += added.length;
    if (scrollY > NEAR_TOP) announce(`${unseen} new ${unseen > 1 ? "stories" : "story"}`);
  }
}

/** The story that is being read or aimed at, which must not move. */
function heldStory() {
  if (pointed.at && pointed.story?.isConnected && performance.now() - pointed.at < 3000) return pointed.story;
  const inView = (story) => story.getBoundingClientRect().bottom > 0;
  return scrollY > NEAR_TOP ? [...list.children].find(inView) : null;
}

function announce(text) {
  Object.assign(arrived, { textContent: `↑ ${text}`, hidden: false });
}

function atTheTop() {
  arrived.hidden = true;
  unseen = pointed.at = 0;
  refresh();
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
arrived?.addEventListener("click", () => {
  scrollTo(0, 0);
  atTheTop();
});
addEventListener("scroll", () => arrived?.hidden === false && scrollY <= NEAR_TOP && atTheTop());
