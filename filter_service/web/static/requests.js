// The server draws everything. Scripts fetch whole pages and take the parts that they need.

async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server is out of reach");
  });
  if (response.ok || response.type === "opaqueredirect") return response;
  if (response.status === 401) throw new Error("you are signed out; reload the page");
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `the server answered ${response.status}`);
}

export async function load(url, options) {
  const response = await request(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export let sending = Promise.resolve();

/** One at a time, so that a quick vote and undo arrive in that order. */
export function send(url, fields = {}) {
  const body = new URLSearchParams(fields);
  const post = () => request(url, { method: "POST", body, redirect: "manual", keepalive: true });
  return (sending = sending.then(post, post));
}

/** Replace an element by its namesake in another page, keeping focus and scroll position. */
export function swap(old, page) {
  const fresh = page.getElementById(old.id);
  if (!fresh || fresh.isEqualNode(old)) return;
  const controls = (root) => [...root.querySelectorAll("a, button")];
  const focused = controls(old).indexOf(document.activeElement);
  const { scrollLeft, scrollTop } = old;
  old.replaceWith(fresh);
  fresh.scrollTo(scrollLeft, scrollTop);
  controls(fresh)[focused]?.focus({ preventScroll: true });
}

let fading;

export function tell(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (toast.textContent = ""), 5000);
}
