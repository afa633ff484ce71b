// What the whole page does without asking the server: showing, hiding, sliders, keys and downloads.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Handle an event on any element, present or future, that matches the selector. */
function on(events, selector, handle) {
  $(document).on(events, selector, (event) => void handle(event.currentTarget, event));
}

/** Change a control as if it had been typed in, and tell the server at once. */
function setValue(control, value) {
  control.value = value;
  $(control).trigger("change");
}

/** Call `handle` whenever the server has filled the output. */
function whenFilled(id, handle) {
  new MutationObserver(handle).observe(byId(id), { childList: true });
}

function openTab(list, name) {
  bootstrap.Tab.getOrCreateInstance(all("a", byId(list)).find((tab) => tab.dataset.value === name)).show();
}

function showWhatApplies() {
  for (const part of all("[data-when]")) {
    const [id, values] = part.dataset.when.split("=");
    const control = byId(id).querySelector("input:checked") ?? byId(id);
    part.hidden = !values.split(" ").includes(control.value);
  }
}
on("change", "select[id], input[type=radio]", showWhatApplies);
showWhatApplies();

// The classes if-NAME and unless-NAME follow the server's flags.
const flags = {};
function setFlags(changes) {
  Object.assign(flags, changes);
  flags.busy = Boolean(flags.running || flags.saving);
  for (const [name, value] of Object.entries(flags)) {
    document.body.classList.toggle(`is-${name}`, value);
    for (const part of all(`.if-${name}`)) part.classList.toggle("met", value);
    for (const part of all(`.unless-${name}`)) part.classList.toggle(`hidden-by-${name}`, value);
  }
  if (!flags.busy && document.activeElement === byId("cancel")) byId("go").focus();
}
Shiny.addCustomMessageHandler("flags", setFlags);
$(document).on("shiny:disconnected", () => setFlags({ lost: true, running: false, saving: false }));
// Leaving ends the visit, and its results with it.
window.addEventListener("beforeunload", (event) => flags.result && !flags.lost && event.preventDefault());

/** The focus goes along, unless it is on something that stays in view. */
function openStep(name) {
  const stranded = !document.activeElement.closest(".actions");
  openTab("step", name);
  if (stranded) byId("step").querySelector(".active").focus();
}
on("click", "[data-step]", (button) => openStep(button.dataset.step));
on("shown.bs.tab", "#step a", () => window.scrollTo(0, 0));
on("click", "[data-press]", (button) => byId(button.dataset.press).click());
on("click", "[data-dismiss]", (button) => button.parentElement.remove());
on("click", "#go", () => openStep("Results"));
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    $(document.activeElement).filter("input[type=text], textarea").trigger("change");
    byId("go").click();
  }
});

// A slider with stops stands for a text box, and its first place for a blank one.
for (const slider of all("[data-stops]")) {
  const stops = JSON.parse(slider.dataset.stops);
  const box = byId(slider.dataset.for);
  const follow = () => {
    const typed = Number(box.value.replace(/[, ]/g, ""));
    const gaps = stops.map((stop) => Math.abs(Math.log((stop + 1) / (typed + 1))));
    slider.value = box.value.trim() ? gaps.indexOf(Math.min(...gaps)) + 1 : 0;
    slider.setAttribute("aria-valuetext", box.value || "Automatic");
  };
  slider.addEventListener("input", () => setValue(box, stops[slider.value - 1] ?? ""));
  $(box).on("input change", follow);
  follow();
}

const sendSlider = (slider) => Shiny.setInputValue(slider.dataset.input, Number(slider.value));
on("input", "[data-input]", sendSlider);
whenFilled("scale_slider", () => all("[data-input]").forEach(sendSlider));

on("click", "[data-copy]", async (button) => {
  const listing = button.closest(".listing").querySelector("pre");
  getSelection().selectAllChildren(listing);
  // Where the browser withholds the clipboard, the lines are left selected.
  await navigator.clipboard?.writeText(listing.textContent).then(() => (button.textContent = "Copied"), () => {});
});

Shiny.addCustomMessageHandler("download", ({ address, name }) => {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
});
