// Call the admin API with the token that this tab holds.

const TOKEN_KEY = "bayesgate-admin-token";

export const session = new EventTarget();

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const isSignedIn = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) throw new Refusal("A token holds only ASCII letters, digits and punctuation.");
  // The policy is served from memory, so this works while the database is away.
  await request(token, "GET", "admin/policy");
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function signOut(reason = null) {
  sessionStorage.removeItem(TOKEN_KEY);
  session.dispatchEvent(new CustomEvent("ended", { detail: reason }));
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return send("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export async function send(method, path, body) {
  try {
    return await request(sessionStorage.getItem(TOKEN_KEY), method, path, body);
  } catch (error) {
    if (error.status === 401 && isSignedIn()) signOut(error);
    throw error;
  }
}

async function request(token, method, path, body) {
  const reply = await fetch(path, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Refusal("The service does not answer. Check that it is running and that you are online.");
  });
  if (reply.status === 401) throw new Refusal("The service does not know this token.", 401);
  if (reply.status === 403) throw new Refusal("This token is not the admin token.", 403);
  const answer = await reply.json().catch(() => null);
  if (reply.ok && answer) return answer;
  // A proxy's error page is not JSON.
  const words = answer?.problems?.join("\n") ?? answer?.detail;
  throw new Refusal(words ?? `Unexpected reply, with HTTP status ${reply.status}.`, reply.status);
}
