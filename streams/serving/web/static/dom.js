// Builds elements and formats values. What users wrote only ever becomes a text node.

export const TITLES = { vod: "Video on demand", prepaid: "Prepaid" };
export const PURCHASES = { vod: "rental", prepaid: "recharge" };

export const byId = (id) => document.getElementById(id);
export const number = (value, most = 0) => value.toLocaleString("en", { maximumFractionDigits: most });
export const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const capital = (sentence) => sentence[0].toUpperCase() + sentence.slice(1);

// Times show in the namespace's zone, which the first status names.
export const clock = {
  zone: "UTC",
  time: (when) => when.toLocaleTimeString("en-GB", { timeZone: clock.zone }),
  moment: (when) => when.toLocaleString("en-GB", { timeZone: clock.zone, day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" }),
};

// `kind` is a tag with its classes, as in "p.note". Children that are null or false are left out.
export function node(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

export const note = (sentence) => node("p.note", sentence);
export const badge = (status) => node(`span.status.${status}`, words(status));
export const tile = (value, label, small = "") => node("div.tile", node("strong", value), node("span", label), node("small", small));
export const facts = (pairs) => node("dl", pairs.flatMap(([name, value]) => (value ? [node("dt", name), node("dd", value)] : [])));

// A column is its heading, its classes and what a row shows in it.
export function table(rows, columns, empty) {
  if (!rows.length) return note(empty);
  const head = node("tr", columns.map(([heading, classes]) => node(`th${classes}`, heading)));
  return node("table", head, rows.map((row) => node("tr", columns.map(([, classes, cell]) => node(`td${classes}`, cell(row))))));
}

// Replaces an element's children, unless they would be the same: a selection then stays.
export function show(id, ...children) {
  const fresh = node("div", ...children);
  if (fresh.innerHTML !== byId(id).innerHTML) byId(id).replaceChildren(...fresh.childNodes);
}

// As `show`, for a table of links with a `data-key`. The row with the focus keeps it, and stays even if it has dropped out.
export function showRows(id, rows) {
  const focused = byId(id).contains(document.activeElement) ? document.activeElement : null;
  const twin = (root) => [...root.querySelectorAll("a")].find((link) => link.dataset.key === focused.dataset.key);
  if (focused && !twin(rows) && rows.matches("table")) rows.append(focused.closest("tr")?.cloneNode(true) ?? "");
  show(id, rows);
  if (focused) twin(byId(id))?.focus({ preventScroll: true });
}
