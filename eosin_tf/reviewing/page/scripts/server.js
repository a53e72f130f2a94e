// Requests to the review app.

import { data } from "./data.js";

export const NO_ANSWER = "The review app does not answer. If it has stopped, start it again.";

// Sends `content`, if there is any. Rejects with an Error that says why in plain words.
export async function ask(route, { content = undefined, query = {}, seconds = 30 }) {
  const search = new URLSearchParams({ image: data.app.image_id, ...query });
  const reply = await fetch(`${route}?${search}`, {
    method: content ? "POST" : "GET",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
    signal: AbortSignal.timeout(1000 * seconds),
  }).catch(() => null);
  const text = await reply?.text().catch(() => undefined);
  if (text === undefined) throw new Error(NO_ANSWER);
  if (!reply.ok) throw new Error(text);
  return JSON.parse(text);
}
