// A panel is a part of a page that keeps itself true to the URL and the log, with one request in flight.
import { fill, h } from './dom.js';
import { log } from './live.js';
import { at, param } from './route.js';

export const refusalNote = (error) => h('p.refusal', { role: 'alert' }, h('strong', error.message), error.hint && h('span', error.hint));

export class Panel {
  #shown = {};
  #loading = false;
  #stopped = false;
  #resting = null;

  // load reads the data, again when the moment or one of params changes, and with each new event while the page is live.
  // view turns it into elements. A timeless panel shows the whole log at any moment.
  constructor(element, { params = [], timeless = false, load, view, failed = refusalNote }) {
    Object.assign(this, { element, params, timeless, load, view, failed });
  }

  #wanted() {
    const moment = this.timeless ? '' : at();
    return { inputs: JSON.stringify([moment, ...this.params.map(param)]), head: moment ? 0 : log.head };
  }

  async refresh() {
    const wanted = this.#wanted();
    const asked = wanted.inputs !== this.#shown.inputs;
    // Dimming tells that what is on show is not yet what the user asked for.
    if (asked) this.element.setAttribute('aria-busy', 'true');
    if (this.#loading || this.#stopped || !asked && (this.#resting || wanted.head === this.#shown.head)) return;
    this.#loading = true;
    const began = performance.now();
    const result = await this.load().then((data) => ({ data }), (error) => ({ error }));
    this.#loading = false;
    if (this.#stopped) return;
    const passing = result.error?.code === 'unavailable';
    // Through an outage the last good answer stays; the time bar says that it is not live.
    const kept = passing && !asked && this.#shown.data ? { data: this.#shown.data } : result;
    this.#shown = { ...wanted, ...kept, head: passing ? -1 : wanted.head };
    this.draw();
    // Resting longer than the work took keeps open tabs from crowding out a busy control plane.
    const rest = passing ? 2000 : asked ? 200 : Math.min(Math.max(2 * (performance.now() - began), 200), 3000);
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#resting = null;
      this.refresh();
    }, rest);
    this.refresh();
  }

  // reload is for a change of inputs that are not in the URL.
  reload() {
    this.#shown = { ...this.#shown, inputs: null };
    return this.refresh();
  }

  draw() {
    const { inputs, data, error } = this.#shown;
    if (inputs !== this.#wanted().inputs && this.#loading || inputs === undefined) return;
    fill(this.element, error ? this.failed(error) : this.view(data));
    this.element.removeAttribute('aria-busy');
  }

  stop() {
    this.#stopped = true;
    clearTimeout(this.#resting);
  }
}
