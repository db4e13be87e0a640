// Follows the head of the log, and says so with a 'head' event on the window.
import { query } from './api.js';

export const log = { head: 0, connected: true };

let source, retry;
let following = false;

function tell(changes) {
  Object.assign(log, changes);
  dispatchEvent(new Event('head'));
}

function hangUp() {
  clearTimeout(retry);
  source?.close();
}

function listen() {
  hangUp();
  // A browser allows six connections to a host, so a tab that nobody sees gives up its own.
  if (!following || document.hidden) return;
  source = new EventSource('/ui/head');
  source.onmessage = ({ data }) => {
    const wasLost = !log.connected;
    tell({ head: Number(data), connected: true });
    if (wasLost) dispatchEvent(new Event('reconnected'));
  };
  source.onerror = () => {
    hangUp();
    tell({ connected: false });
    // An event source hides its status; a query finds out whether the session has ended.
    retry = setTimeout(() => query('log').catch(() => {}).then(listen), 1000);
  };
}

// follow reports whether the page is still following, which it is not if its first request was turned away.
export async function follow() {
  following = true;
  await query('log').then(({ seq }) => tell({ head: seq, connected: true }), () => tell({ connected: false }));
  listen();
  return following;
}

export function stopFollowing() {
  following = false;
  hangUp();
}

document.addEventListener('visibilitychange', listen);
