// @ts-check
// Keeps each part of the page that has `data-live` current. The page works without this.
//
// Only what differs is touched, so an element that is being clicked, has the focus or holds the
// selection stays the same element.

const PAUSE_MS = 1000;
const FETCH_TIMEOUT_MS = 10_000;
// A log that is scrolled this close to its end follows what is added.
const END_MARGIN_PX = 40;

// Nothing may move between the press and the release of a click.
let isPressed = false;
addEventListener("pointerdown", () => (isPressed = true));
for (const release of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(release, () => (isPressed = false));
}

/**
 * @param {Node} node
 * @returns {string} what tells whether two nodes are the same one at different times
 */
function identity(node) {
  return `${node.nodeName}#${node instanceof Element ? node.id : ""}`;
}

/**
 * @param {CharacterData} shown
 * @param {string} fresh
 * @returns {void}
 */
function patchText(shown, fresh) {
  const selection = document.getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(shown, true);
  if (fresh.startsWith(shown.data)) {
    shown.appendData(fresh.slice(shown.length));
  } else if (!isSelected || shown.parentElement?.matches(".state, .log")) {
    // A log's last character may have been half written. A selection before it stays as it is.
    let same = 0;
    while (same < fresh.length && fresh[same] === shown.data[same]) {
      same += 1;
    }
    shown.replaceData(same, shown.length - same, fresh.slice(same));
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function patchAttributes(shown, fresh) {
  // What is folded or unfolded stays so.
  if (shown instanceof HTMLDetailsElement) {
    fresh.toggleAttribute("open", shown.open);
  }
  for (const name of shown.getAttributeNames().filter((name) => !fresh.hasAttribute(name))) {
    shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) {
      shown.setAttribute(name, value);
    }
  }
}

/**
 * Keeps each child that the fresh copy still has, and never moves one, since that would cost it the focus.
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function patchChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const wantedIdentities = new Set(wanted.map(identity));
  let remaining = [...shown.childNodes];
  remaining.filter((child) => !wantedIdentities.has(identity(child))).forEach((child) => child.remove());
  remaining = remaining.filter((child) => child.parentNode === shown);
  for (const child of wanted) {
    // An element with an id is looked for further on. Anything else is kept only if it is next.
    const hasId = child instanceof Element && child.id !== "";
    const index = remaining.slice(0, hasId ? undefined : 1).findIndex((old) => identity(old) === identity(child));
    if (index < 0) {
      shown.insertBefore(child, remaining[0] ?? null);
      continue;
    }
    remaining.splice(0, index).forEach((skipped) => skipped.remove());
    patch(remaining.splice(0, 1)[0], child);
  }
  remaining.forEach((child) => child.remove());
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) {
    return;
  }
  if (shown instanceof CharacterData) {
    patchText(shown, fresh.nodeValue ?? "");
  } else if (shown instanceof Element && fresh instanceof Element && !shown.hasAttribute("data-as-first-shown")) {
    patchAttributes(shown, fresh);
    patchChildren(shown, fresh);
  }
}

/** @returns {HTMLPreElement[]} */
function logs() {
  return [...document.querySelectorAll("pre")].filter((pre) => pre.matches(".log"));
}

/** @returns {URL} this page's address, with which each log begins where it does now, so that none slides away */
function address() {
  const url = new URL(location.href);
  logs().forEach((log) => url.searchParams.set(log.dataset.name ?? "", log.dataset.start ?? ""));
  return url;
}

/** @returns {Promise<string | null>} why the page could not be updated, if it could not */
async function refresh() {
  const response = await fetch(address(), { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  if (!response.ok) {
    return response.status === 401 ? "the token has changed, so reload the page" : `the server answers ${response.status}`;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const beingRead = logs().filter((log) => log.scrollTop + log.clientHeight < log.scrollHeight - END_MARGIN_PX);
  if (!isPressed) {
    document.title = page.title;
    document.querySelectorAll("[data-live]").forEach((part) => patch(part, page.getElementById(part.id) ?? part));
    logs()
      .filter((log) => !beingRead.includes(log))
      .forEach((log) => log.scrollTo(0, log.scrollHeight));
  }
  return null;
}

logs()
  .filter((log) => !new URLSearchParams(location.search).has(log.dataset.name ?? ""))
  .forEach((log) => log.scrollTo(0, log.scrollHeight));

let updatedAt = new Date();
const offline = document.getElementById("offline");
while (offline !== null && document.querySelector("[data-live]:not(#config)")) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden) {
    const trouble = await refresh().catch(() => "the server does not answer");
    updatedAt = trouble === null ? new Date() : updatedAt;
    const notice = trouble === null ? "" : `Updates stopped at ${updatedAt.toLocaleTimeString()}: ${trouble}.`;
    // A screen reader would say it again each time that it is set.
    if (offline.textContent !== notice) {
      offline.textContent = notice;
      offline.hidden = trouble === null;
    }
  }
}
