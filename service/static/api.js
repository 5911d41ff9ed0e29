// Calls to the service's JSON routes. A failure is an ApiError whose message can be shown as it is.

import { showOffline } from "./shell.js";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(method, path, body, seconds = method === "GET" ? 8 : 60) {
  const request = { method, body, signal: AbortSignal.timeout(1000 * seconds) };
  if (body !== undefined && !(body instanceof Blob)) {
    request.body = JSON.stringify(body);
    request.headers = { "Content-Type": "application/json" };
  }
  let response;
  try {
    response = await fetch(path, request);
  } catch {
    showOffline(true);
    throw new ApiError("There is no connection.", 0);
  }
  if (response.status === 401 && location.pathname !== "/sign-in") {
    location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  const reply = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(reply?.detail ?? response.statusText, response.status);
  return reply;
}

/** `path` with those parameters that have a value. */
export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const get = (path, parameters) => call("GET", address(path, parameters));
export const post = (path, body, seconds) => call("POST", path, body, seconds);
export const put = (path, body, seconds) => call("PUT", path, body, seconds);
export const remove = (path) => call("DELETE", path);
