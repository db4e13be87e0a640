// One workload: its replicas, what keeps one pending, and the recorded chain behind any of them.
import { get, query } from '../core/api.js';
import { fill, h } from '../core/dom.js';
import { number, resources } from '../core/format.js';
import { Panel, refusalNote } from '../core/panel.js';
import { at, here, href, param } from '../core/route.js';
import { feedPanel, whyView } from '../parts/eventlist.js';
import { placementBadge, placementNotes, troubled } from '../parts/placements.js';
import { badge, card, empty, facts, hostLink, table, workloadLink } from '../parts/widgets.js';
import { workloadBadge } from './workloads.js';

const maxPlacements = 1000;
const maxPendingRows = 10;
const pageSize = 25;

async function loadWorkload(name) {
  const { items: [workload], seq } = await query('workloads', { names: name, at: at() });
  const { items, next } = await query('placements', { workload: name, at: at() && seq, all: workload.type === 'task', limit: maxPlacements });
  // A global's replicas have no numbers until they are placed, and in a list that is cut short a gap proves nothing.
  const placed = new Set(items.map((p) => p.replica));
  const numbered = workload.type === 'global' || next ? 0 : workload.replicas;
  const unplaced = Array.from({ length: numbered }, (_, replica) => ({ replica })).filter(({ replica }) => !placed.has(replica));
  const rows = [...unplaced.slice(0, Math.min(workload.pending, maxPendingRows)), ...items.sort((a, b) => troubled(b) - troubled(a))];
  return { workload, rows, cutShort: Boolean(next) };
}

function spec({ spec: s, type, owner, revision }) {
  const pairs = (map) => Object.entries(map ?? {}).map(([key, value]) => `${key}=${value || 'auto'}`).join(', ');
  const code = (text) => text && h('code', text);
  const command = (words) => code(words?.map((word) => (/^[\w./:=@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' '));
  const check = s.health && (s.health.http ? `HTTP on ${s.health.http.port} ${s.health.http.path ?? ''}` : s.health.tcp ? `TCP on ${s.health.tcp.port}` : command(s.health.command));
  return [
    card('Spec', facts([
      ['Type', type + (s.singleton ? ', singleton' : '')], ['Owner', owner], ['Revision', revision],
      ['Resources', resources.filter((r) => s.resources?.[r.key]).map((r) => `${r.name} ${r.amount(s.resources[r.key])}`).join(', ')],
      ['Ports', pairs(s.ports)], ['Image', code(s.run?.image)], ['Command', command(s.run?.command)],
      ['Unit', s.run?.unit?.split('\n').map((line) => h('div', code(line)))], ['Health', check],
    ])),
    card('Rules', facts([
      ['Selector', s.selector && h('a.chip', { href: href('/', { selector: s.selector }) }, s.selector)],
      ['Host', s.host && hostLink(s.host)], ['Machine of', s.machineOf && workloadLink(s.machineOf)],
      ['Conflicts', s.conflicts?.join(', ')], ['Exclusion tags', s.exclusionTags?.join(', ')], ['Max per', pairs(s.maxPer)],
      ['Desired locations', s.desiredLocations?.join('; ')], ['Spread', s.spread?.join(', ')], ['Max moving', s.maxMoving],
    ])),
  ];
}

function counts(w, rows) {
  const figures = { wanted: w.replicas, running: w.running, ready: w.ready, pending: w.pending, drifting: rows.filter((p) => p.drift).length };
  if (w.type === 'task') Object.assign(figures, { completed: w.completed, failed: w.failed });
  return h('div.figures', Object.entries(figures).map(([text, n]) =>
    h('div.figure', { 'data-tone': n > 0 && { pending: 'pending', drifting: 'pending', failed: 'lost' }[text] }, h('b', number(n)), h('span', text))));
}

export function workloadPage(name) {
  const [heading, banner, side] = [h('header.heading'), h('div.stack'), h('aside.stack')];
  const drawHeading = (w) => fill(heading, h('h1.name', name), w && workloadBadge(w));
  drawHeading();
  let size = pageSize;
  const more = () => {
    size += 4 * pageSize;
    main.draw();
  };

  async function load() {
    const data = await loadWorkload(name);
    // Unless the reader chose one, the story told is that of the replica most in need of one.
    const replica = param('replica') || data.rows[0]?.replica;
    const why = await get('/ui/why', { name: replica === undefined ? name : `${name}/${replica}`, at: at() }).catch((error) => ({ error }));
    return { ...data, replica, why };
  }

  function view({ workload, rows, cutShort, replica, why }) {
    drawHeading(workload);
    fill(banner, workload.reason && h('div.banner', { 'data-tone': 'pending' }, badge('pending', workload.pending ? 'pending' : 'stuck'), h('p', workload.reason)));
    fill(side, spec(workload));
    const cells = (p) => [
      h('a.name', { href: here({ replica: p.replica }), title: 'Tell why', 'aria-current': String(p.replica) === String(replica) && 'true' }, `${name}/${p.replica}`),
      ...p.id ? [placementBadge(p), hostLink(p.host), p.revision, placementNotes(p)] : [badge('pending'), '', '', ''],
    ];
    return [
      card('Replicas', counts(workload, rows),
        rows.length > 0 && table(['Replica', 'State', 'Host', 'Revision', 'Notes'], rows.slice(0, size).map(cells)),
        rows.length > size && h('button.more', { type: 'button', onclick: more }, 'Show more replicas'),
        cutShort && empty(`The list and the count of drift cover the first ${number(maxPlacements)} placements; muster get placements lists them all.`)),
      card('Why', why.error ? refusalNote(why.error) : whyView(why)),
    ];
  }

  function failed(error) {
    drawHeading();
    fill(banner);
    fill(side);
    return refusalNote(error);
  }

  const main = new Panel(h('div.stack'), { params: ['replica'], load, view, failed });
  const history = feedPanel(h('div'), { size: 15, filter: () => ({ workload: name }) });
  const element = h('div.stack', heading, banner, h('div.columns.detail', h('div.stack', main.element, card('History', history.element)), side));
  return { title: name, element, panels: [main, history] };
}
