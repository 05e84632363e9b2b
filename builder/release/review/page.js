// The page's actions and rendering. Text from the corpus only ever goes into text nodes.

const findElement = (selector, parent = document) => parent.querySelector(selector);
// By physical key code, so that they work in a Cyrillic layout too.
const KEY_ACTIONS = {
  Digit1: "good", Digit2: "minor", Digit3: "wrong", Numpad1: "good", Numpad2: "minor", Numpad3: "wrong",
  KeyZ: "back", ArrowLeft: "back", ArrowRight: "forward", KeyE: "edit", KeyS: "skip", KeyL: "list",
};
// How long a new pair accepts no verdict, so that a double tap cannot judge it unseen.
const LOCK_MILLISECONDS = 450;
const FONT_SIZES = [19, 17, 16, 15, 14];
const IS_TEMPLATE_PAGE = data.purpose === "templates";

let position = Math.min(state.position ?? findFirstUnseen(), data.pairs.length);
let isEditing = false;
let isLocked = false;
let language = loadValue("language")
  ?? [...navigator.languages, ...CODES, "en"].map(tag => tag.split("-")[0]).find(code => code in data.interface);

// Actions.

function goToPair(index) {
  position = index;
  isEditing = false;
  updateState(() => { state.position = index; });
  findElement("#panel").close();
  renderPage();
  findElement("main").scrollTop = 0;
}

function changePair(change) {
  const pair = data.pairs[position];
  updateState(() => {
    change(pair);
    state.unsaved[pair.id] = true;
  });
}

function advanceWithLock() {
  isLocked = true;
  goToPair(position + 1);
  setTimeout(() => {
    isLocked = false;
    renderControls();
  }, LOCK_MILLISECONDS);
}

function recordVerdict(verdict) {
  changePair(pair => { state.verdicts[pair.id] = verdict; });
  advanceWithLock();
}

function skipPair() {
  state = loadState();
  if (data.pairs[position].id in state.verdicts) advanceWithLock();
  else recordVerdict(SKIPPED);
}

function clearVerdict() {
  changePair(pair => { state.verdicts[pair.id] = SKIPPED; });
  renderPage();
}

function toggleEditing() {
  isEditing = !isEditing;
  document.activeElement.blur();
  renderPage();
  if (isEditing) findElement("textarea").focus();
}

function storeEdits() {
  changePair(pair => {
    state.edits[pair.id] = sides.map(side => findElement("textarea", side).value);
  });
  renderControls();
}

function discardEdits() {
  if (!confirm(translate("discard_question"))) return;
  changePair(pair => {
    delete state.edits[pair.id];
    // The row must stay in the next file, to withdraw a correction that an earlier file had.
    state.verdicts[pair.id] ??= SKIPPED;
  });
  isEditing = false;
  renderPage();
}

function saveReviews() {
  saveReviewsFile();
  renderControls();
}

async function loadReviews(input) {
  const [file] = input.files;
  if (!file) return;
  const rows = parseReviewsFile(await file.text());
  input.value = "";
  findElement("#load-error").hidden = rows.length > 0;
  if (!rows.length) return openPanel("#load-error");
  state = loadState();
  if (rows[0].reviewer !== state.reviewer && hasWork() && !confirm(translate("merge_question"))) return;
  mergeReviewsFile(rows, file.name);
  goToPair(findFirstUnseen());
}

function restartReview() {
  if (!confirm(translate("restart_question"))) return;
  if (!findElement("#save").disabled) saveReviewsFile();
  storeValue(data.sample, createState(createReviewer()));
  goToPair(0);
}

function openPanel(selector) {
  renderList();
  if (!findElement("#panel").open) findElement("#panel").showModal();
  findElement(selector).scrollIntoView({ block: "center" });
}

// A digit after a letter or after the final stop is meant as a verdict, unless the pair has one there, as in "км2".
function isVerdictKey(event) {
  if (!VERDICTS.includes(KEY_ACTIONS[event.code]) || !/^[123]$/.test(event.key)) return false;
  const { value, selectionStart, selectionEnd } = event.target;
  if (selectionStart !== selectionEnd) return false;
  const before = value.slice(0, selectionStart);
  const originals = data.pairs[position].sides.map(side => side.text.normalize("NFKC")).join(" ");
  if (/\p{L}$/u.test(before)) return !originals.includes(before.at(-1) + event.key);
  return !value.slice(selectionEnd).trim() && /(\D|\d{4})[.!?…][»"”)]*\s*$/.test(before);
}

function handleKey(event) {
  if (findElement("#panel").open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  let action = KEY_ACTIONS[event.code];
  if (event.target.matches("textarea")) {
    if (["Enter", "Escape"].includes(event.key)) action = "edit";
    else if (!isVerdictKey(event)) return;
  } else if (event.target.matches("input")) {
    return;
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) findElement(`#${action}`).click();
}

// Rendering.

function translate(key, values = {}) {
  const strings = data.interface[language];
  const text = (IS_TEMPLATE_PAGE && strings.template_page[key]) || strings[key];
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language));
}

const createElement = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });

function getNextLanguage() {
  const codes = Object.keys(data.interface);
  return codes[(codes.indexOf(language) + 1) % codes.length];
}

function createLetterButton(letter, textarea) {
  const button = createElement("button", letter);
  // Keep the focus in the textarea, so that a phone's keyboard stays open.
  button.onmousedown = event => event.preventDefault();
  button.onclick = () => {
    textarea.focus();
    textarea.setRangeText(letter, textarea.selectionStart, textarea.selectionEnd, "end");
    storeEdits();
  };
  return button;
}

function createSide({ code, letters }) {
  const side = findElement("#side").content.firstElementChild.cloneNode(true);
  const textarea = findElement("textarea", side);
  textarea.lang = findElement(".text", side).lang = code;
  textarea.oninput = storeEdits;
  for (const row of [letters, letters.map(letter => letter.toUpperCase())]) {
    findElement(".letters", side).appendChild(createElement("div")).append(...row.map(letter => createLetterButton(letter, textarea)));
  }
  return findElement("#pair").appendChild(side);
}

// Marks count code points, as Python does.
function highlightMarks({ text, marks }) {
  const characters = [...text], nodes = [];
  let offset = 0;
  for (const [start, end] of [...(marks ?? [])].sort((a, b) => a[0] - b[0])) {
    if (end <= offset) continue;
    const markedText = characters.slice(Math.max(start, offset), end).join("");
    nodes.push(characters.slice(offset, start).join(""), createElement("mark", markedText));
    offset = end;
  }
  return [...nodes, characters.slice(offset).join("")];
}

function renderSide(side, index, pair) {
  const sideData = pair.sides[index];
  const link = findElement("a", side);
  const textarea = findElement("textarea", side);
  const correction = getCorrections(pair)[index];
  textarea.ariaLabel = data.languages[index].names[language];
  findElement("h2 span", side).textContent = textarea.ariaLabel;
  link.textContent = sideData.title;
  if (sideData.link) link.href = sideData.link;
  findElement(".text", side).replaceChildren(...highlightMarks(sideData));
  findElement(".correction", side).textContent = correction && !isEditing ? translate("correction", { text: correction }) : "";
  textarea.value = state.edits[pair.id]?.[index] ?? sideData.text;
  textarea.hidden = !isEditing;
  findElement(".letters", side).hidden = !isEditing;
  textarea.style.height = 0;
  textarea.style.height = `${textarea.scrollHeight + 24}px`;
}

function createTextCard(sentences) {
  const card = createElement("section");
  sentences.forEach((sentence, index) => {
    const paragraph = Object.assign(createElement("p"), { className: "sentence", lang: CODES[index], dir: "auto" });
    paragraph.append(...highlightMarks(sentence));
    card.append(paragraph);
  });
  return card;
}

function renderContext(pair) {
  const nodes = [];
  for (const key of ["before", "after"]) {
    const sentences = (pair?.sides ?? []).map(side => ({ text: side[key] ?? "" }));
    if (sentences.some(sentence => sentence.text)) nodes.push(createElement("h3", translate(key)), createTextCard(sentences));
  }
  findElement("#context").replaceChildren(...nodes);
}

function formatNotes(pair) {
  const notes = [];
  if (pair.size) notes.push(translate("size", pair));
  if (pair.rule) notes.push(translate("reason", { reason: data.interface[language].rules[pair.rule] ?? translate("other_rule") }));
  if (pair.faithfulness !== undefined) notes.push(translate("faithfulness", { percent: Math.round(100 * pair.faithfulness) }));
  return notes.join(" ");
}

function formatStatus(pair) {
  const labels = [translate(state.verdicts[pair.id] ?? "unseen")];
  if (isEdited(pair)) labels.push(translate("has_edit"));
  return labels.join(", ");
}

function renderList() {
  const items = data.pairs.map((pair, index) => {
    const button = createElement("button");
    button.dataset.verdict = state.verdicts[pair.id] ?? "";
    button.ariaCurrent = String(index === position);
    button.append(createElement("b", `${index + 1}. ${formatStatus(pair)}`), " ", pair.sides[0].text.slice(0, 120));
    button.onclick = () => goToPair(index);
    return button;
  });
  findElement("#items").replaceChildren(...items);
}

// Returns the numbers of the corrections that neither original sentence has.
function findNewNumbers(pair) {
  const findNumbers = texts => texts.join(" ").match(/\d+/g) ?? [];
  const originalNumbers = findNumbers(pair.sides.map(side => side.text));
  return findNumbers(getCorrections(pair)).filter(number => !originalNumbers.includes(number));
}

function renderControls() {
  const pair = data.pairs[position];
  const edited = Boolean(pair) && isEdited(pair);
  for (const name of [...VERDICTS, "skip"]) findElement(`#${name}`).disabled = !pair || isLocked;
  for (const name of VERDICTS) findElement(`#${name}`).ariaPressed = String(state.verdicts[pair?.id] === name);
  // A verdict is on the text as it was, or an audit would count corrected pairs as good.
  findElement("#good").disabled ||= edited;
  findElement("#edited").hidden = !edited;
  const newNumbers = edited ? findNewNumbers(pair) : [];
  findElement("#new-number").textContent = newNumbers.length ? translate("new_number", { numbers: newNumbers.join(", ") }) : "";
  findElement("#edit").disabled = !pair || IS_TEMPLATE_PAGE;
  findElement("#edit span").textContent = translate(isEditing ? "stop_editing" : "edit");
  findElement("#back").disabled = position === 0;
  findElement("#forward").disabled = !pair;
  findElement("#current").hidden = !pair || !(pair.id in state.verdicts);
  if (pair) findElement("#current span").textContent = formatStatus(pair);
  findElement("#clear").hidden = !pair || !isJudged(pair);
  renderCounts();
}

function renderCounts() {
  const counts = countWork();
  const total = data.pairs.length;
  findElement("#count").textContent = translate(position < total ? "count" : "end", { number: position + 1, total });
  findElement("#totals").textContent = translate("totals", counts);
  Object.assign(findElement("progress"), { max: total, value: counts.judged });
  const unsaved = countUnsaved();
  const notes = [];
  if (state.lastFile) notes.push(translate("saved", state.lastFile));
  if (unsaved) notes.push(translate("unsaved", { unsaved }));
  findElement("#saved").textContent = notes.join(" ");
  findElement("#resume").hidden = notes.length > 0 || hasWork();
  for (const name of ["save", "finish"]) findElement(`#${name}`).disabled = !hasWork() && !state.lastFile;
  findElement("#no-storage").hidden = !fallbackStorage.size;
}

// Use the largest font size at which both sentences are in view.
function fitText() {
  const main = findElement("main");
  const isOverflowing = () => findElement("#item").offsetHeight > main.clientHeight;
  for (const size of FONT_SIZES) {
    main.style.setProperty("--text-size", `${size}px`);
    if (isEditing || !isOverflowing()) break;
  }
  renderScrollHint();
}

function renderScrollHint() {
  const hiddenHeight = findElement("#item").getBoundingClientRect().bottom - findElement("main").getBoundingClientRect().bottom;
  findElement("#more").hidden = isEditing || hiddenHeight < 8;
}

function renderPage() {
  const pair = data.pairs[position];
  document.documentElement.lang = language;
  document.body.classList.toggle("editing", isEditing);
  document.title = `${translate("title")} · ${data.corpus}`;
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = translate(node.dataset.text);
  findElement("#language").textContent = data.interface[getNextLanguage()].language;
  findElement("#name").value = loadReviewer().name;
  findElement("#notes").textContent = pair ? formatNotes(pair) : "";
  findElement("#pair").hidden = !pair || IS_TEMPLATE_PAGE;
  findElement("#examples").replaceChildren(...(pair?.examples ?? []).map(createTextCard));
  findElement("#done").hidden = Boolean(pair);
  if (pair) sides.forEach((side, index) => renderSide(side, index, pair));
  renderContext(pair);
  renderControls();
  fitText();
}

const sides = data.languages.map(createSide);
const actions = {
  ...Object.fromEntries(VERDICTS.map(verdict => [verdict, () => recordVerdict(verdict)])),
  skip: skipPair,
  clear: clearVerdict,
  back: () => goToPair(position - 1),
  forward: () => goToPair(position + 1),
  edit: toggleEditing,
  discard: discardEdits,
  list: () => openPanel("#items [aria-current=true], #panel:not(:has([aria-current=true])) #items button"),
  "open-help": () => openPanel("#help"),
  "enter-name": () => openPanel("#name"),
  close: () => findElement("#panel").close(),
  save: saveReviews,
  finish: saveReviews,
  load: () => findElement("#file").click(),
  resume: () => findElement("#file").click(),
  restart: restartReview,
  language: () => {
    language = storeValue("language", getNextLanguage());
    renderPage();
  },
};
for (const [name, action] of Object.entries(actions)) {
  findElement(`#${name}`).onclick = event => {
    // Otherwise the space bar, pressed to scroll, would repeat a verdict that was clicked.
    if (event.detail) event.currentTarget.blur();
    action();
  };
}
findElement("#name").oninput = event => updateReviewer({ name: event.target.value });
findElement("#file").onchange = event => loadReviews(event.target);
findElement("main").onscroll = renderScrollHint;

addEventListener("keydown", handleKey);
addEventListener("resize", fitText);
addEventListener("storage", () => {
  state = loadState();
  renderPage();
});
addEventListener("beforeunload", event => {
  if (fallbackStorage.size && countUnsaved()) event.preventDefault();
});

findElement("#corpus").textContent = data.corpus;
findElement("#kind").dataset.text = `${data.purpose}_kind`;
findElement("#purpose").dataset.text = data.purpose;
findElement("#model-written").hidden = !data.modelWritten;
findElement("#page").hidden = false;
renderPage();
