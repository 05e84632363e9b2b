const IGNORED_MARKS = "[\\u0301\\u0307\\u00ad]";
const searchInput = document.querySelector("#sample input");
const pairs = [...document.querySelectorAll("#sample .pair")].map((element) => ({
  element,
  fields: [...element.querySelectorAll(".searchable")].map((field) => ({ field, text: field.textContent })),
}));

function createLetterPattern(letter) {
  const codePoints = [letter, ...(letterVariants[letter] ?? "")].map((variant) => variant.codePointAt(0));
  return `[${codePoints.map((codePoint) => `\\u{${codePoint.toString(16)}}`).join("")}]${IGNORED_MARKS}*`;
}

// A term matches the start of a word, so that a short word does not match suffixes. A leading * lifts that.
// So does a caseless script, which may have no spaces between words.
function createTermPattern(term) {
  const isPrefix = /^[\p{LC}\p{N}]/u.test(term);
  const boundary = isPrefix ? "(?<![\\p{LC}\\p{N}\\p{M}\\u00ad])" : "";
  return boundary + [...term.replace(/^\*+|\*+$/g, "")].map(createLetterPattern).join("");
}

function parseQuery(query) {
  const folded = query.normalize("NFC").toLowerCase().replace(new RegExp(IGNORED_MARKS, "g"), "");
  const terms = folded.split(/\s+/).filter((term) => /[^*]/.test(term));
  // Of the terms that match at one position, the longest is highlighted.
  return terms.sort((first, second) => second.length - first.length).map(createTermPattern);
}

// `pattern` has one capture group, so the matches are the parts with odd indices.
function highlightMatches(field, text, pattern) {
  const parts = pattern ? text.split(pattern) : [text];
  const createMark = (part) => Object.assign(document.createElement("mark"), { textContent: part });
  field.replaceChildren(...parts.map((part, index) => (index % 2 ? createMark(part) : part)));
}

function showMatches() {
  const termPatterns = parseQuery(searchInput.value);
  const terms = termPatterns.map((pattern) => new RegExp(pattern, "iu"));
  const anyTerm = terms.length ? new RegExp(`(${termPatterns.join("|")})`, "iu") : null;
  let shownCount = 0;
  for (const { element, fields } of pairs) {
    element.hidden = !terms.every((term) => fields.some(({ text }) => term.test(text)));
    if (element.hidden) continue;
    shownCount += 1;
    for (const { field, text } of fields) highlightMatches(field, text, anyTerm);
  }
  document.querySelector("#sample output").value = `${shownCount} of ${pairs.length} shown`;
}

// After Back, a browser restores the input without firing an event, so the query is kept in history.state.
searchInput.value = history.state ?? "";
searchInput.addEventListener("input", () => {
  showMatches();
  history.replaceState(searchInput.value, "");
});
showMatches();
