// Forms that answer as one types: the profile editor and the search for profiles.
import { load, swap, tell } from "./requests.js";

/** `ask` turns the fields into a request; `parts` are the ids to take from its page. */
function answer(form, button, parts, ask) {
  let timer, running;
  button.hidden = true;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    running?.abort();
    timer = setTimeout(async () => {
      running = new AbortController();
      const [url, options] = ask(new URLSearchParams(new FormData(form)));
      try {
        const page = await load(url, { ...options, signal: running.signal });
        for (const id of parts) swap(document.getElementById(id), page);
      } catch (error) {
        if (error.name !== "AbortError") tell(`Not updated: ${error.message}.`);
      }
    }, 250);
  });
}

const draft = document.getElementById("draft");
if (draft) {
  const button = document.getElementById("try");
  const preview = (body) => {
    body.delete("once"); // a preview may be asked for any number of times
    return [button.formAction, { method: "POST", body }];
  };
  answer(draft, button, ["preview", "fault", "refusal"], preview);
  draft.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) draft.requestSubmit();
  });
}

const search = document.querySelector(".search");
if (search) {
  answer(search, search.querySelector("button"), ["found"], (fields) => {
    history.replaceState(null, "", `?${fields}`);
    return [location.href];
  });
}
