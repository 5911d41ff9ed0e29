// Calls to the service's JSON routes. A failure is an ApiError whose message can be shown as it is.

import { showOffline } from "./shell.js";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(method, path, body, seconds = method === "GET" ? 8 : 60, send = fetch) {
  const headers = { "Fedaoi-Author": encodeURIComponent(localStorage.author ?? "") };
  const request = { method, headers, body, signal: AbortSignal.timeout(1000 * seconds) };
  if (body !== undefined && !(body instanceof Blob)) {
    request.body = JSON.stringify(body);
    headers["Content-Type"] = "application/json";
  }
  let response;
  try {
    response = await send(path, request);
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

/** As `put`, for a large file. `onProgress` gets the share of it that has been sent. */
export function upload(path, file, seconds, onProgress) {
  // Unlike fetch, XMLHttpRequest tells how far an upload has come.
  const send = (_, { method, headers, signal }) =>
    new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open(method, path);
      for (const header of Object.entries(headers)) request.setRequestHeader(...header);
      request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
      request.onload = () => resolve(new Response(request.response, { status: request.status }));
      request.onerror = request.onabort = reject;
      signal.onabort = () => request.abort();
      request.send(file);
    });
  return call("PUT", path, file, seconds, send);
}
