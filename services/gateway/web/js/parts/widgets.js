// Small pieces that several pages share.
import { h } from '../core/dom.js';
import { percent, usedFraction } from '../core/format.js';
import { hostHref, param, setParams, workloadHref } from '../core/route.js';

// Each tone has a shape as well as a colour.
export const glyph = (tone) => h('i.glyph', { 'data-tone': tone });
export const badge = (tone, text = tone) => h('span.badge', { 'data-tone': tone }, glyph(tone), text);

export const holdTone = (kind) => ({ freeze: 'frozen', decommission: 'decommissioning', inactive: 'decommissioned' })[kind];

export const hostLink = (name) => h('a.name', { href: hostHref(name) }, name);
export const workloadLink = (name) => h('a.name', { href: workloadHref(name) }, name);
export const empty = (...text) => h('p.empty', text);
export const card = (title, ...content) => h('section.card', h('h2', title), content);

export function meter(host, resource, text) {
  const fraction = usedFraction(host, resource);
  return h('div.meter', h('span', resource.name), h('span.bar', { vars: { fill: Math.min(fraction, 1) }, 'data-full': fraction > 0.9 }),
    h('span', host.capacity[resource.key] ? text ?? percent(fraction) : '–'));
}

// facts leaves out a title that has no value.
export const facts = (pairs) => h('dl.facts', pairs.filter(([, value]) => value).map(([title, value]) => [h('dt', title), h('dd', value)]));

// table names each cell's column, for the narrow layout.
export function table(columns, rows) {
  return h('table', h('thead', h('tr', columns.map((name) => h('th', { scope: 'col' }, name)))),
    h('tbody', rows.map((cells) => h('tr', cells.map((cell, i) => h('td', { 'data-column': columns[i] }, cell))))));
}

export const field = (title, control) => h('label.field', h('span', title), control);

// filter is a text box that mirrors a URL parameter.
export function filter(name, title, example) {
  let typing;
  const apply = () => {
    clearTimeout(typing);
    if (input.isConnected && input.value.trim() !== param(name)) setParams({ [name]: input.value.trim() });
  };
  const input = h('input', {
    type: 'search', name, placeholder: `e.g. ${example}`, 'data-param': name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', onchange: apply,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(apply, 300);
    },
  });
  return field(title, input);
}
