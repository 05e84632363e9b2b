// The review state, and the reviews file that saves and restores it.

const data = JSON.parse(document.querySelector("#data").textContent);
const VERDICTS = ["good", "minor", "wrong"];
// In place of a verdict. In a reviews file it withdraws the verdict of an earlier file.
const SKIPPED = "skipped";
const FILE_VERSION = 2;
const CODES = data.languages.map(side => side.code);

const normalizeText = text => text.normalize("NFC").replace(/[\s\0-\x1f\x7f\x85]+/g, " ").trim();

function createReviewer() {
  const digits = Array.from(crypto.getRandomValues(new Uint8Array(12)), byte => (byte % 16).toString(16));
  return storeValue("reviewer", `r${digits.join("")}`);
}

function createState(reviewer) {
  return {
    reviewer,
    // By pair id: the verdict, the two edited texts, and whether either has changed since the last file.
    verdicts: {},
    edits: {},
    unsaved: {},
    // The index of the pair on display.
    position: null,
    // The sequence number, name and counts of the last file that was saved or loaded.
    lastFile: null,
    // The codes under which this reviewer saved files before loading another device's file.
    formerReviewers: [],
  };
}

function loadState() {
  const stored = loadValue(data.sample);
  return { ...createState(stored?.reviewer ?? loadValue("reviewer") ?? createReviewer()), ...stored };
}

let state = loadState();

function updateState(change) {
  state = loadState();
  change();
  storeValue(data.sample, state);
}

const loadReviewer = () => loadValue(state.reviewer) ?? { name: "", saved: 0 };
const updateReviewer = changes => storeValue(state.reviewer, { ...loadReviewer(), ...changes });
const isJudged = pair => VERDICTS.includes(state.verdicts[pair.id]);
const isEdited = pair => pair.id in state.edits && getCorrections(pair).some(Boolean);
const hasWork = () => data.pairs.some(pair => isJudged(pair) || isEdited(pair));
const countUnsaved = () => data.pairs.filter(pair => state.unsaved[pair.id]).length;

// Each side's new text, or "" if it is unchanged.
function getCorrections(pair) {
  const edits = (state.edits[pair.id] ?? ["", ""]).map(normalizeText);
  return edits.map((text, side) => (text === normalizeText(pair.sides[side].text) ? "" : text));
}

// Returns the number of pairs if every pair has been judged or skipped.
function findFirstUnseen() {
  const index = data.pairs.findIndex(pair => !(pair.id in state.verdicts));
  return index < 0 ? data.pairs.length : index;
}

function countWork() {
  const judged = data.pairs.filter(isJudged).length;
  const skipped = data.pairs.filter(pair => state.verdicts[pair.id] === SKIPPED).length;
  const corrected = data.pairs.filter(isEdited).length;
  return { judged, skipped, corrected, left: data.pairs.length - judged - skipped };
}

// A spreadsheet runs a cell that starts with one of these characters, and in many locales a semicolon starts a cell.
const addFormulaGuards = text => text.replace(/(^|;)(?=[ "']*[-=+@])/g, "$1'");
const removeFormulaGuards = text => text.replace(/(^|;)'(?=[ "']*[-=+@])/g, "$1");
const formatCsvCell = value => `"${addFormulaGuards(normalizeText(String(value))).replaceAll('"', '""')}"`;

function formatReviewsFile(name, saved) {
  const lines = [[
    "id", "verdict", ...CODES, ...CODES.map(code => `${code}_shown`),
    "checksum", "reviewer", "public_name", "sample", "position", "saved", "file_version",
  ]];
  for (const reviewer of [state.reviewer, ...state.formerReviewers]) {
    const isCurrent = reviewer === state.reviewer;
    data.pairs.forEach((pair, index) => {
      if (!(pair.id in state.verdicts) && !isEdited(pair)) return;
      // A former code's verdicts are withdrawn, so that one person is not counted as two who agree.
      const review = isCurrent ? [state.verdicts[pair.id] ?? SKIPPED, ...getCorrections(pair)] : [SKIPPED, "", ""];
      lines.push([
        pair.id, ...review, ...pair.sides.map(side => side.text),
        pair.checksum, reviewer, isCurrent ? name : "", data.sample, index + 1, saved, FILE_VERSION,
      ].map(formatCsvCell));
    });
  }
  // Excel needs the byte order mark to read UTF-8.
  return `\ufeff${lines.join("\r\n")}\r\n`;
}

function saveReviewsFile() {
  state = loadState();
  const { name, saved } = updateReviewer({ saved: loadReviewer().saved + 1 });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([formatReviewsFile(name, saved)], { type: "text/csv" }));
  link.download = `reviews-${data.purpose}-${state.reviewer.slice(0, 5)}-${saved}.csv`;
  link.click();
  updateState(() => {
    state.unsaved = {};
    state.lastFile = { saved, name: link.download, ...countWork() };
  });
}

// Returns an object for each row. A spreadsheet may have changed the delimiter and the quoting.
function parseCsv(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",";
  const cellPattern = new RegExp(`(?:"((?:[^"]|"")*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r?\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, terminator] of text.matchAll(cellPattern)) {
    rows.at(-1).push(removeFormulaGuards(quoted?.replaceAll('""', '"') ?? plain));
    if (terminator !== delimiter) rows.push([]);
  }
  const header = rows.shift();
  return rows.map(cells => Object.fromEntries(header.map((name, index) => [name, cells[index] ?? ""])));
}

// Returns the rows of this page's pairs. The first belongs to the file's reviewer.
function parseReviewsFile(text) {
  // A spreadsheet that saves in a legacy code page destroys letters.
  if (text.includes("\ufffd")) return [];
  const pairIds = new Set(data.pairs.map(pair => pair.id));
  return parseCsv(text).filter(row => row.sample === data.sample && pairIds.has(row.id)
    && [...VERDICTS, SKIPPED].includes(row.verdict) && /^r[0-9a-f]{12}$/.test(row.reviewer));
}

// Continue as the file's reviewer. Unsaved changes, and those of a later file, outrank the file's rows.
function mergeReviewsFile(rows, fileName) {
  const [{ reviewer, public_name: name }] = rows;
  const saved = parseInt(rows[0].saved, 10) || 0;
  const rowsById = new Map(rows.filter(row => row.reviewer === reviewer).map(row => [row.id, row]));
  updateState(() => {
    const previous = loadReviewer();
    const isSameReviewer = reviewer === state.reviewer;
    const isNewer = saved > (state.lastFile?.saved ?? 0) || !isSameReviewer;
    const codes = [...state.formerReviewers, ...rows.map(row => row.reviewer)];
    if (state.lastFile) codes.push(state.reviewer);
    state.formerReviewers = [...new Set(codes)].filter(code => code !== reviewer);
    for (const pair of data.pairs) {
      const row = rowsById.get(pair.id);
      const hasLocalWork = isJudged(pair) || isEdited(pair);
      if (hasLocalWork && !isSameReviewer) state.unsaved[pair.id] = true;
      const isLocalNewer = isSameReviewer ? state.unsaved[pair.id] || (pair.id in state.verdicts && !isNewer) : hasLocalWork;
      if (!row || isLocalNewer) continue;
      state.verdicts[pair.id] = row.verdict;
      delete state.edits[pair.id];
      if (CODES.some(code => row[code])) state.edits[pair.id] = CODES.map((code, side) => row[code] || pair.sides[side].text);
    }
    state.reviewer = storeValue("reviewer", reviewer);
    updateReviewer({ name: previous.name || name || "", saved: Math.max(saved, previous.saved, loadReviewer().saved) });
    if (isNewer) {
      const fileRows = [...rowsById.values()];
      const judged = fileRows.filter(row => row.verdict !== SKIPPED).length;
      const corrected = fileRows.filter(row => CODES.some(code => row[code])).length;
      state.lastFile = { saved, name: fileName, judged, corrected };
    }
  });
}
