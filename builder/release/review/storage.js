// Storage. It is read before every change, since another tab may have written to it.

const fallbackStorage = new Map();
// Firefox gives each local file its own localStorage, so a page that is downloaded again would start empty.
// Its local files do share cookies, which are never sent anywhere. Chromium ignores them.
const MIRRORS_TO_COOKIES = location.protocol === "file:";
const COOKIE_LENGTH = 3800;
const MAX_COOKIES_PER_VALUE = 60;
const COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600;

const getCookiePrefix = key => `builder-review.${encodeURIComponent(key)}.`;

function readCookieChunks(key) {
  const cookies = new Map(document.cookie.split("; ").map(cookie => cookie.split("=")));
  const chunks = [];
  while (cookies.has(getCookiePrefix(key) + chunks.length)) {
    chunks.push(cookies.get(getCookiePrefix(key) + chunks.length));
  }
  return chunks;
}

// A value that is too long deletes the mirror, which would otherwise be stale.
function writeCookies(key, json) {
  let chunks = encodeURIComponent(json).match(new RegExp(`.{1,${COOKIE_LENGTH}}`, "g"));
  if (chunks.length > MAX_COOKIES_PER_VALUE) chunks = [];
  const oldChunks = readCookieChunks(key);
  for (let index = 0; index < Math.max(chunks.length, oldChunks.length); index++) {
    if (chunks[index] === oldChunks[index]) continue;
    const maxAge = index < chunks.length ? COOKIE_MAX_AGE_SECONDS : 0;
    document.cookie = `${getCookiePrefix(key)}${index}=${chunks[index] ?? ""}; path=/; max-age=${maxAge}; samesite=strict`;
  }
}

// Returns null if `readJson` throws or returns invalid JSON.
function parseStoredJson(readJson) {
  try {
    return JSON.parse(readJson());
  } catch {
    return null;
  }
}

function loadValue(key) {
  return parseStoredJson(() => fallbackStorage.get(key) ?? null)
    ?? parseStoredJson(() => (MIRRORS_TO_COOKIES ? decodeURIComponent(readCookieChunks(key).join("")) : null))
    ?? parseStoredJson(() => localStorage.getItem(`builder-review/${key}`));
}

function storeValue(key, value) {
  const json = JSON.stringify(value);
  try {
    if (MIRRORS_TO_COOKIES) writeCookies(key, json);
    localStorage.setItem(`builder-review/${key}`, json);
    fallbackStorage.delete(key);
  } catch {
    fallbackStorage.set(key, json);
  }
  return value;
}
