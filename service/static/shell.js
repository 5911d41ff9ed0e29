// What every page has: passing messages, the lost-connection banner, the typed name and sign-out.

import { byId, el, fill } from "./dom.js";
import "./focus.js";
import { markChanged } from "./on-screen.js";

let toastTimer;
let probeTimer;

/** With `undo`, it stays longer and has a button that calls that. */
export function toast(message, bad = false, undo = null) {
  const node = byId("toast");
  const takeBack = async () => {
    node.hidden = true;
    await undo();
    toast("Undone.");
  };
  fill(node, message, undo && el("button", { onclick: takeBack }, "Undo"));
  node.classList.toggle("bad", bad);
  node.hidden = false;
  if (undo) markChanged(node); // its button covers whatever the person was about to press
  // Shown afresh, a popover lies over any dialog that has been opened since.
  for (const shown of [false, true]) node.togglePopover(shown);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), undo ? 20000 : bad ? 8000 : 2500);
}

/** While the banner shows, the service is probed; the window gets "reconnected" on its return. */
export function showOffline(offline) {
  const wasOffline = !byId("offline").hidden;
  byId("offline").hidden = !offline;
  document.body.classList.toggle("offline", offline);
  if (offline && !wasOffline) probeTimer = setInterval(probe, 1000);
  if (!offline && wasOffline) {
    clearInterval(probeTimer);
    dispatchEvent(new Event("reconnected"));
  }
}

function probe() {
  fetch("/healthz", { signal: AbortSignal.timeout(900) }).then(
    () => showOffline(false),
    () => {},
  );
}

// A failed call that the page does not handle itself is shown, never swallowed.
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.status === undefined) return;
  event.preventDefault();
  if (event.reason.status !== 0) toast(event.reason.message, true);
});

// Where nobody signs in, every call carries this name. All tabs of a browser share it.
if (byId("author")) {
  const showName = () => (byId("author").value = localStorage.author ?? "");
  byId("author").addEventListener("input", ({ target }) => (localStorage.author = target.value));
  addEventListener("storage", ({ key }) => key === "author" && showName());
  showName();
}

// The browser's half of the session goes first, so signing out needs no answer from the service.
byId("sign-out")?.addEventListener("click", async (event) => {
  const name = event.currentTarget.dataset.cookie;
  const half = document.cookie.match(`(?:^|; )${name}=([^;]*)`)?.[1] ?? "";
  document.cookie = `${name}=; max-age=0; path=/`;
  document.body.classList.add("signed-out");
  byId("signed-out").hidden = false;
  const leave = async () => {
    try {
      await fetch("/api/session", {
        method: "DELETE",
        headers: { "Fedaoi-Session-Half": half },
        keepalive: true,
        signal: AbortSignal.timeout(3000),
      });
    } catch {
      showOffline(true);
      return;
    }
    location.replace("/sign-in");
  };
  addEventListener("reconnected", leave);
  await leave();
});
