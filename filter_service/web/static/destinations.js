// Offer the browser's time zone, and the names of the others.
const zone = document.querySelector("[name=timezone]");
if (zone) zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
document
  .getElementById("zones")
  ?.append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));
