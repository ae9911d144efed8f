// Follows a job that has not ended. The page holds only the newest output, so no transcript can slow it.

const KEPT_CHARS = 200_000;
const KEPT_LINES = 4000;
const PAUSE_MS = 700;
const RETRY_MS = 3000;
const DEADLINE_MS = 20_000;
const PLACE = `transcript place ${location.pathname}`;
const IN_VIEW = `transcript in view ${location.pathname}`;

const section = document.querySelector("#transcript");
const log = section.querySelector(".log");
const end = log?.querySelector("pre:last-of-type");
const connection = section.querySelector("[role=status]");
let offset = Number(section.dataset.offset);
// After a carriage return, the next text replaces the last line.
let pending = "returned" in section.dataset ? "\r" : "";

const isAtEnd = () => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
const lastDrawn = (line) => line.split("\r").findLast(Boolean) ?? "";

function append(news) {
  const following = isAtEnd();
  const written = news.skipped ? news.written : end.textContent + pending + news.written;
  const text = written.split("\n").map(lastDrawn).join("\n");
  const kept = text.slice(-KEPT_CHARS).split("\n").slice(-KEPT_LINES).join("\n");
  pending = written.endsWith("\r") ? "\r" : "";
  if (news.skipped || kept.length < text.length) {
    log.replaceChildren(section.querySelector("template").content.cloneNode(true), end);
  }
  end.textContent = kept;
  if (following) log.scrollTop = log.scrollHeight;
}

// The page for the job's next state opens where the reader was.
function reload() {
  sessionStorage.setItem(PLACE, isAtEnd() ? Number.MAX_SAFE_INTEGER : log.scrollTop);
  // One who is at the top of the page is waiting for the verdict.
  if (scrollY > 0 && log.getBoundingClientRect().top < innerHeight) {
    sessionStorage.setItem(IN_VIEW, "yes");
    history.scrollRestoration = "manual";
  }
  location.reload();
}

async function poll() {
  const reply = await fetch(`${section.dataset.live}?offset=${offset}`, { signal: AbortSignal.timeout(DEADLINE_MS) });
  // The session has ended or the job is gone: the page itself says which.
  if (reply.redirected || reply.status === 404) return false;
  if (!reply.ok) throw new Error(reply.statusText);
  const news = await reply.json();
  offset = news.offset;
  if (news.written) append(news);
  if (news.waiting) document.querySelector("h1").textContent = news.waiting;
  return news.state === section.dataset.state;
}

async function follow() {
  let pause = PAUSE_MS;
  try {
    if (!document.hidden && !(await poll())) return reload();
    connection.textContent = "live";
  } catch {
    connection.textContent = "no connection, trying again";
    pause = RETRY_MS;
  }
  setTimeout(follow, pause);
}

const place = sessionStorage.getItem(PLACE) ?? (section.dataset.live ? Infinity : 0);
if (sessionStorage.getItem(IN_VIEW)) section.scrollIntoView({ block: "end" });
[PLACE, IN_VIEW].forEach((key) => sessionStorage.removeItem(key));
history.scrollRestoration = "auto";
if (log) log.scrollTop = Math.min(place, log.scrollHeight);
if (section.dataset.live) follow();
