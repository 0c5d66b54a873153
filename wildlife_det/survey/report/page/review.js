"use strict";
const review = document.getElementById("review");
const sheets = [...review.querySelectorAll(".sheet")];
const fieldsOf = (parent) => [...parent.querySelectorAll("input[type=number]")];
const isFilled = (field) => field.value !== "" && field.validity.valid;
const isChecked = (sheet) => fieldsOf(sheet).every(isFilled);
const fields = fieldsOf(review);
// Each field has a draft of its own, so tabs cannot erase each other's. A count that came with the page is part of
// the key, or an older draft would hide it.
const draftKey = (field) =>
  `wildlife-det ${review.dataset.code} ${field.closest(".sheet").dataset.file} ${field.dataset.label} ${field.defaultValue}`;
const fieldsByKey = new Map(fields.map((field) => [draftKey(field), field]));

function showProgress() {
  for (const sheet of sheets) sheet.classList.toggle("checked", isChecked(sheet));
  const checked = sheets.filter(isChecked).length;
  review.querySelector("progress").value = checked;
  document.getElementById("progress").textContent = `${checked} of ${sheets.length} photos checked`;
  document.getElementById("next").disabled = checked === sheets.length;
}

function keepDraft(field) {
  showProgress();
  try {
    localStorage.setItem(draftKey(field), field.value);
  } catch {
    window.onbeforeunload = (event) => event.preventDefault(); // nothing is kept, so ask before closing
  }
}

function restoreDrafts(keys) {
  try {
    for (const key of keys) fieldsByKey.get(key).value = localStorage.getItem(key) ?? fieldsByKey.get(key).value;
  } catch {
    // Storage is switched off.
  }
  showProgress();
}

function save() {
  const rows = sheets.map((sheet) => [
    JSON.parse(sheet.dataset.file),
    ...fieldsOf(sheet).map((field) => (isFilled(field) ? field.valueAsNumber : "")),
    review.dataset.code,
  ]);
  const quote = (cell) => (typeof cell === "number" ? cell : `"${cell.replaceAll('"', '""')}"`);
  const text = [JSON.parse(review.dataset.header), ...rows].map((row) => `${row.map(quote)}\r\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "review.csv";
  link.click();
  const left = sheets.length - sheets.filter(isChecked).length;
  document.getElementById("progress").textContent = left ? `Saved with ${left} still to check` : "Saved";
}

for (const sheet of sheets) {
  const viewer = sheet.querySelector(".viewer");
  const stage = sheet.querySelector(".stage");
  let zoom = 1;

  // Keeps the spot at (x, y) of the window where it is.
  const zoomBy = (factor, x, y) => {
    const before = stage.getBoundingClientRect();
    zoom = Math.min(16, Math.max(1, zoom * factor));
    stage.style.setProperty("--zoom", zoom);
    const after = stage.getBoundingClientRect();
    viewer.scrollLeft += after.left + ((x - before.left) / before.width) * after.width - x;
    viewer.scrollTop += after.top + ((y - before.top) / before.height) * after.height - y;
  };
  for (const button of sheet.querySelectorAll("[data-zoom]")) {
    button.onclick = () => {
      const { left, top, width, height } = viewer.getBoundingClientRect();
      zoomBy(Number(button.dataset.zoom), left + width / 2, top + height / 2);
    };
  }
  stage.ondblclick = (event) => zoomBy(2, event.clientX, event.clientY);
  stage.onpointermove = (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) viewer.scrollBy(-event.movementX, -event.movementY);
  };
  sheet.querySelector(".agree").onclick = () => {
    for (const field of fieldsOf(sheet)) {
      field.value = field.dataset.detected;
      keepDraft(field);
    }
  };
}

for (const field of fields) {
  field.oninput = () => keepDraft(field);
  field.onwheel = () => field.blur(); // or scrolling the page would change the count
}
document.getElementById("boxes").onchange = (event) => review.classList.toggle("plain", !event.target.checked);
document.getElementById("next").onclick = () => sheets.find((sheet) => !isChecked(sheet)).scrollIntoView();
document.getElementById("save").onclick = save;
window.onstorage = ({ key }) => fieldsByKey.has(key) && restoreDrafts([key]); // typed in another tab
window.onpageshow = () => restoreDrafts(fieldsByKey.keys());
