// Keeps a page current and sends its forms without leaving it. The server makes all the markup.

/** A page that nobody has looked at for this long stops listening, so that messages go to a messenger. */
const UNSEEN_MS = 60_000;
const TOAST_MS = 8000;

const main = document.querySelector("main");
const toast = document.querySelector("#toast");
/** @type {WeakMap<Element, string>} Each part as the server wrote it, before anyone opened it or typed in it. */
const written = new WeakMap();
/** @type {EventSource | undefined} */
let events;
/** @type {File[]} */
let chosen = [];
let messageId = newId();
let isReading = false;
let isStale = false;
let unseenTimer = 0;
let toastTimer = 0;

/** @returns {string} */
function newId() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((word) => word.toString(36)).join("-");
}

/** @param {string} html @returns {Document} */
function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/** @param {string} words Empty: nothing is wrong any more. */
function tell(words) {
  clearTimeout(toastTimer);
  [toast.textContent, toast.hidden] = [words, !words];
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

/** @param {Element} parent */
function remember(parent) {
  for (const part of parent.children) {
    written.set(part, part.outerHTML);
    if (part.matches("[data-parts]")) remember(part);
  }
}

/**
 * Gives `shown` the children of `fresh`. Those that have not changed stay as they are, with their focus and their text.
 * @param {Element} shown @param {Element} fresh
 */
function patch(shown, fresh) {
  const old = [...shown.children];
  const take = (/** @type {(part: Element) => boolean} */ isIt) => {
    const index = old.findIndex(isIt);
    return index < 0 ? undefined : old.splice(index, 1)[0];
  };
  const parts = [...fresh.children].map((part) => {
    const html = part.outerHTML;
    const frame = part.matches("[data-parts]") && take((own) => own.id === part.id);
    if (frame) {
      if (part.dataset.events) frame.dataset.events = part.dataset.events;
      else delete frame.dataset.events;
      patch(frame, part);
      return frame;
    }
    const same = take((own) => written.get(own) === html);
    if (same) return same;
    written.set(part, html);
    if (part.matches("[data-parts]")) remember(part);
    if (old.some((own) => own.id && own.id === part.id && own.open)) part.open = true;
    return part;
  });
  old.forEach((part) => part.remove());
  parts.forEach((part, index) => shown.children[index] === part || shown.insertBefore(part, shown.children[index] ?? null));
}

/** @param {Document} page */
function show(page) {
  const fresh = page.querySelector("main");
  if (!fresh || fresh.matches(".signin")) return location.reload();
  // What is being typed outlasts a restart of a service.
  const failure = fresh.querySelector("#failure [role=alert]");
  if (failure && !main.querySelector("#failure")) return tell(failure.textContent);
  if (toast.textContent === toast.dataset.offline) tell("");
  const hadFocus = main.contains(document.activeElement);
  patch(main, fresh);
  // The focused button may be gone, and a keyboard would start again from the top. On a phone, focus opens the keys.
  const isLost = hadFocus && !main.contains(document.activeElement) && !matchMedia("(pointer: coarse)").matches;
  if (isLost) (main.querySelector("#message textarea") ?? main).focus({ preventScroll: true });
  listen();
}

async function refresh() {
  isStale = true;
  if (isReading || document.hidden) return;
  isReading = true;
  while (isStale) {
    isStale = false;
    try {
      show(parse(await (await fetch(location.href, { headers: { accept: "text/html" } })).text()));
    } catch {
      tell(toast.dataset.offline);
    }
  }
  isReading = false;
}

/** A new stream begins with `changed`, so the page then catches up. */
function listen() {
  if (document.hidden) return;
  const path = main.querySelector("[data-events]")?.dataset.events;
  const url = path && new URL(path, location.href).href;
  if (events?.url === url && events?.readyState !== EventSource.CLOSED) return;
  events?.close();
  events = url ? new EventSource(url) : undefined;
  events?.addEventListener("changed", refresh);
  events?.addEventListener("preview", ({ data }) => {
    const fresh = parse(data).body.firstElementChild;
    const shown = document.getElementById(fresh.id);
    if (shown) shown.replaceChildren(...fresh.children);
    else refresh();
  });
  // After an error that is no lost connection, such as a proxy's, the browser does not try again by itself.
  events?.addEventListener("error", () => setTimeout(() => refresh().then(listen), 1000));
}

/** @param {File[]} files */
function choose(files) {
  const form = document.querySelector("#message");
  if (files.length > form.dataset.files || files.some((file) => file.size > form.dataset.size)) {
    return tell(form.dataset.limits);
  }
  chosen = files;
  const list = form.querySelector("#chosen");
  const item = (/** @type {File} */ file) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: `${file.name} ×` });
    button.ariaLabel = `${list.dataset.remove}: ${file.name}`;
    button.addEventListener("click", () => choose(chosen.filter((other) => other !== file)));
    const row = document.createElement("li");
    row.append(button);
    return row;
  };
  list.replaceChildren(...files.map(item));
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  const fields = new FormData(form, button);
  const isMessage = form.matches("#message");
  const [text, files] = [fields.get("text"), chosen];
  if (isMessage) {
    files.forEach((file) => fields.append("file", file));
    fields.set("id", messageId);
  }
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, redirect: "manual" });
  if (response.status === 401) return location.reload();
  if (response.type !== "opaqueredirect") {
    const words = await response.text();
    return tell(parse(words).querySelector("main [role=alert]")?.textContent ?? words);
  }
  tell("");
  if (isMessage) {
    // What was typed while it was on its way stays.
    const input = form.querySelector("textarea");
    if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
    choose(chosen.filter((file) => !files.includes(file)));
    messageId = newId();
    document.querySelector("#log").scrollTo(0, 0);
  }
  await refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || form.matches("[data-plain]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  send(form, event.submitter)
    .catch(() => tell(toast.dataset.offline))
    .finally(() => (form.ariaBusy = null));
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-applies]")) target.form.requestSubmit();
  if (target.matches("#message [type=file]")) {
    choose([...chosen, ...target.files]);
    target.value = "";
  }
});

// Words that were changed after a failure are a new message.
document.addEventListener("input", ({ target }) => target.matches("#message *") && (messageId = newId()));

document.addEventListener("keydown", (event) => {
  // A phone's keyboard has no Shift+Enter, so there Enter is a new line.
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;
  if (sends && event.target.matches("#message textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

for (const kind of ["paste", "drop", "dragover"]) {
  document.addEventListener(kind, (event) => {
    const carried = event.clipboardData ?? event.dataTransfer;
    // A spreadsheet's cells come as text and as a picture, and the text is what is meant.
    const isText = kind === "paste" && carried?.types.includes("text/plain");
    if (!document.querySelector("#message") || !carried?.types.includes("Files") || isText) return;
    event.preventDefault();
    if (carried.files.length) choose([...chosen, ...carried.files]);
  });
}

if (toast) {
  document.addEventListener("visibilitychange", () => {
    clearTimeout(unseenTimer);
    if (document.hidden) unseenTimer = setTimeout(() => events?.close(), UNSEEN_MS);
    else listen();
  });
  addEventListener("pagehide", () => events?.close());
  remember(main);
  listen();
}
