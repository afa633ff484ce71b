// Sending files to the visitor's own folder, and the reading options that go with a new file.
"use strict";

const sending = {};
const connected = new Promise((resolve) => Shiny.addCustomMessageHandler("uploads", (message) => resolve(message)));
connected.then(() => setFlags({ connected: true }));

function resetReading() {
  for (const control of all("select, input", byId("reading"))) if (control.value) setValue(control, "");
}

async function send(input, file) {
  const uploads = await connected;
  const zone = input.closest(".drop");
  const [bar, problem, slot] = [zone.querySelector("progress"), zone.querySelector(".problem"), input.dataset.slot];
  const end = (message) => {
    bar.hidden = true;
    problem.hidden = !message;
    problem.textContent = message;
  };
  if (file.size > uploads.limit) return end(`${file.name} is too large. ${uploads.refusal}`);
  sending[slot]?.abort();
  end("");
  bar.hidden = false;
  bar.value = 0;
  const request = (sending[slot] = new XMLHttpRequest());
  request.upload.onprogress = (event) => (bar.value = event.loaded / (event.total || 1));
  request.onerror = () => end(`${file.name} could not be sent. It must be a file, not a folder.`);
  request.onload = () => {
    if (request.status !== 204) return end(request.responseText);
    end("");
    if (slot === "data") resetReading();
    // After the options, so that the new file is never read with the old ones.
    setTimeout(() => Shiny.setInputValue(`uploaded_${slot}`, true, { priority: "event" }), 10);
  };
  request.open("POST", `${uploads.address}/${slot}?name=${encodeURIComponent(file.name)}`);
  request.send(file);
}

on("change", "[data-slot]", (input) => {
  if (input.files.length) send(input, input.files[0]);
  input.value = "";
});
byId("example").addEventListener("click", resetReading, { capture: true });

// A file dropped anywhere goes to the chooser in view. The browser would leave the page to show it.
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
document.addEventListener("dragover", (event) => carriesFiles(event) && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  const input = all("[data-slot]").find((each) => each.checkVisibility());
  if (input && event.dataTransfer.files.length) send(input, event.dataTransfer.files[0]);
});

Shiny.addCustomMessageHandler("detected", ({ labels }) => {
  for (const [id, label] of Object.entries(labels)) byId(id).options[0].textContent = label;
});
