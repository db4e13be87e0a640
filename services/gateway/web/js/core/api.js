// Talks to the gateway. A failure is thrown as a Refusal.

export class Refusal extends Error {
  constructor({ code, message, hint, outcomeUnknown }, status) {
    super(message);
    Object.assign(this, { code, hint, outcomeUnknown, status });
  }
}

export async function request(method, url, body) {
  let response, answer;
  try {
    response = await fetch(url, { method, body });
    answer = await response.json();
  } catch {
    throw new Refusal({ code: 'unavailable', message: 'muster does not answer', outcomeUnknown: method !== 'GET' });
  }
  if (response.status === 401) dispatchEvent(new Event('signedout'));
  if (!response.ok) throw new Refusal(answer.error ?? { code: 'unavailable', message: `HTTP status ${response.status}` }, response.status);
  return answer;
}

// encode leaves out what is empty, and repeats the name of a list.
export function encode(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? ''].flat().map((item) => [name, item]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value !== '')).toString();
  return text && `?${text}`;
}

export const get = (path, parameters = {}) => request('GET', path + encode(parameters));
export const query = (name, parameters) => get(`/api/query/${name}`, parameters);
export const send = (name, command) => request('POST', `/api/cmd/${name}`, JSON.stringify(command));

// list reads every page of an answer.
export async function list(name, parameters) {
  let items = [], page;
  do {
    page = await query(name, { ...parameters, after: page?.next });
    items = items.concat(page.items);
  } while (page.next);
  return { items, seq: page.seq };
}
