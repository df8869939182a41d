// Every page works without these modules. They spare it the reloads.
import "./actions.js";
import "./keys.js";
import "./live.js";
import "./typing.js";

const zone = document.querySelector("[name=zone]");
if (zone) zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;

document.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title ||= new Date(target.dateTime).toLocaleString();
});
