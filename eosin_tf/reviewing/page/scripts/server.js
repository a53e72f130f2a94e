// Requests to the review app.

const PATIENCE_MS = 60_000;

// Rejects where the app does not answer, or where the slide was scanned anew.
export async function post(route, content, data) {
  const reply = await fetch(`${route}?image=${data.blankReview.input_hash}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(content),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.json();
}
