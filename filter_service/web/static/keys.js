// Single-key shortcuts. Each presses a control that is on the page.

const IN_STORY = { o: ".open", v: ".original", u: ".up", d: ".down", w: ".why", m: ".mark-read button" };
const IN_PAGE = { A: "#read-all", n: "[rel=next]", "?": "[popovertarget=keys]" };

function move(current, step) {
  const stories = [...document.querySelectorAll(".stories .story")].filter((story) => story.checkVisibility());
  const next = current
    ? stories[stories.indexOf(current) + step]
    : stories.find((story) => story.getBoundingClientRect().top >= 0);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  const story = target.closest(".story") ?? document.querySelector(".story.document");
  if (key === "j" || key === "k") move(story, key === "j" ? 1 : -1);
  else if (key === "Enter" && target.matches(".story")) story.querySelector(".open")?.click();
  else if (key === "/" && document.querySelector("[type=search]")) document.querySelector("[type=search]").focus();
  else if (key in IN_STORY) story?.querySelector(IN_STORY[key])?.click();
  else if (key in IN_PAGE) document.querySelector(IN_PAGE[key])?.click();
  else return;
  event.preventDefault();
});
