// The page holds no choices of its own. It sends each edit to the server, and shows what the server sends back.
"use strict";

const app = document.getElementById("app");
const [notice, uploadBar] = document.getElementById("line").children;
const all = (selector, root = app) => [...root.querySelectorAll(selector)];
const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });

// Talking to the server. An edit is sent again until it is acknowledged, so a short break loses nothing.
const TYPING_MS = 200, RETRY_MS = 1000, HEARTBEAT_MS = 30_000;
const load = String(Math.random());
const place = () => decodeURIComponent(location.hash.slice(1));
let edits = [["move", place()]], done = 0, sent = 0, timer, request, lost = false;

function schedule(delay, wait = false) {
  clearTimeout(timer);
  if (delay) timer = setTimeout(exchange, delay, wait);
  else exchange(wait);
}

/** A later edit of the same box takes the place of one that has not been sent. */
function edit(call, delay = 0) {
  const isRetyped = delay && edits.length > sent && String(edits.at(-1).slice(0, -1)) === String(call.slice(0, -1));
  edits[edits.length - Number(Boolean(isRetyped))] = call;
  document.body.dataset.state = "editing";
  schedule(delay);
}

async function exchange(wait) {
  // The first request makes the visit, so it must be heard out.
  if (request && !done) return;
  request?.abort();
  const own = (request = new AbortController());
  const count = (sent = edits.length);
  const body = JSON.stringify({ token: sessionStorage.token ?? "", load, done, edits, wait });
  let view;
  try {
    const response = await fetch("view", { method: "POST", body, signal: own.signal });
    if (response.status === 409 || response.status === 413) return void (notice.textContent = await response.text());
    view = await response.json();
  } catch {
    if (own.signal.aborted) return;
    [request, lost] = [null, true];
    notice.textContent = "The connection to linbayes is broken. The page will carry on when it is back.";
    return schedule(RETRY_MS);
  }
  if (own !== request) return;
  if (lost) notice.textContent = "";
  [request, lost, done, sent, edits] = [null, false, done + count, 0, edits.slice(count)];
  sessionStorage.token = view.token;
  // A view that lacks the latest edits would undo them.
  if (edits.length) return schedule(TYPING_MS);
  document.body.dataset.state = view.working ? "working" : "idle";
  schedule(view.working ? 0 : HEARTBEAT_MS, view.working);
  show(view.html);
}

// Showing a view. Elements that stay are changed in place, so they keep the focus, the caret and their scrolling.
const touched = new Set(); // The controls whose state may differ from their markup.
const identity = (node) => `${node.nodeName}#${node.id}.${node.className}`;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data === fresh.data || (old.data = fresh.data));
  if (old.isEqualNode(fresh) && ![...touched].some((part) => old.contains(part) || part.contains(old))) return;
  const { value, checked } = fresh;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!fresh.hasAttribute("aria-busy") || fresh.firstChild) morphChildren(old, fresh);
  if (!old.matches("[data-edit]:not(button, a)")) return;
  if (old.value !== value) old.value = value;
  if (checked !== undefined) old.checked = checked;
}

function morphChildren(old, fresh) {
  let next = old.firstChild;
  const dropUpTo = (end) => {
    while (next !== end) [next] = [next.nextSibling, next.remove()];
  };
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (match && identity(match) !== identity(child)) match = child.tagName ? match.nextSibling : null;
    if (!match) old.insertBefore(child, next);
    else {
      dropUpTo(match);
      morph(match, child);
      next = match.nextSibling;
    }
  }
  dropUpTo(null);
}

function show(html) {
  const [focused, step] = [document.activeElement, app.querySelector("main")?.firstElementChild.id];
  const view = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  // A browser must not put back what it remembers of a form.
  for (const control of all("input, select, textarea", view)) control.setAttribute("autocomplete", "off");
  morphChildren(app, view);
  touched.clear();
  const main = app.querySelector("main");
  if (main.dataset.place !== place()) {
    history[step === undefined ? "replaceState" : "pushState"](null, "", `#${main.dataset.place}`);
  }
  if (step !== main.firstElementChild.id) scrollTo(0, 0);
  if (!focused.isConnected) app.querySelector("#step [aria-selected=true]").focus({ preventScroll: true });
  for (const link of all("[data-download]")) {
    const name = link.dataset.download;
    Object.assign(document.createElement("a"), { href: `download/${sessionStorage.token}/${name}`, download: name }).click();
    edit(callOf(link));
  }
}

// Controls
const callOf = (control) => JSON.parse(control.dataset.edit);
on("click", "button[data-edit]", (button) => edit(callOf(button)));
on("input", "[data-edit]", (control) => {
  touched.add(control.closest("fieldset") ?? control);
  const value = control.type === "checkbox" ? (control.checked ? "yes" : "") : control.value;
  edit([...callOf(control), value], control.matches("[type=text], textarea") ? TYPING_MS : 0);
});
on("paste", "[data-paste]", (cell, event) => {
  const text = event.clipboardData.getData("text");
  if (!/[\s;]/.test(text.trim()) && !/\t|\n[^]/.test(text)) return;
  event.preventDefault();
  edit([...JSON.parse(cell.dataset.paste), text]);
});
on("click", "[data-copy]", async (button) => {
  const listing = button.closest(".listing").querySelector("pre");
  getSelection().selectAllChildren(listing);
  // Where the browser withholds the clipboard, the lines are left selected.
  await navigator.clipboard?.writeText(listing.textContent).then(() => (button.textContent = "Copied"), () => {});
});
on("keydown", "[role=tab]", (tab, event) => {
  const tabs = [...tab.parentElement.children], at = tabs.indexOf(tab);
  const target = tabs.at({ ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key] ?? at);
  if (target === tab || event.altKey) return;
  event.preventDefault();
  target.focus();
  target.click();
});
on("keydown", "body", (_, event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.getElementById("go").click();
});
addEventListener("popstate", () => edit(["move", place()]));
addEventListener("pageshow", (event) => event.persisted && location.reload());
// What was typed in the last moment before a reload.
addEventListener("pagehide", () => {
  if (done && edits.length) navigator.sendBeacon("view", JSON.stringify({ token: sessionStorage.token, load, done, edits, wait: false }));
});

// Uploads
let upload;
function send(slot, file) {
  const end = (message) => ([notice.textContent, uploadBar.hidden] = [message, true]);
  if (file.size > document.body.dataset.limit) return end(`${file.name} is too large. ${document.body.dataset.refusal}`);
  upload?.abort();
  [notice.textContent, uploadBar.hidden, uploadBar.value] = ["", false, 0];
  upload = new XMLHttpRequest();
  upload.upload.onprogress = (event) => (uploadBar.value = event.loaded / (event.total || 1));
  upload.onerror = () => end(`${file.name} could not be sent. It must be a file, not a folder.`);
  upload.onload = () => {
    if (upload.status === 204) edit([slot]);
    end(upload.responseText);
  };
  upload.open("POST", `upload/${sessionStorage.token}/${slot}?name=${encodeURIComponent(file.name)}`);
  upload.send(file);
}
on("change", "[data-slot]", (input) => {
  if (input.files.length) send(input.dataset.slot, input.files[0]);
  input.value = "";
});
on("click", "button", () => lost || (notice.textContent = ""));

// A file dropped anywhere goes to the nearest chooser. The browser would leave the page to show it.
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  const input = (event.target.closest(".drop") ?? app).querySelector("[data-slot]");
  if (input && event.dataTransfer.files.length) send(input.dataset.slot, event.dataTransfer.files[0]);
});

schedule(0);
