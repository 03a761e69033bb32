// Polls the API and draws it. What users wrote only ever becomes a text node.
"use strict";

const TITLES = { vod: "Video on demand", prepaid: "Prepaid" };
const LINE_COLOURS = { vod: "#0f4c5c", prepaid: "#d1701c" };
const RATE_POINTS = 150, ROWS = 10, MOST_REASONS = 5;

const byId = (id) => document.getElementById(id);
const number = (value, most = 0) => value.toLocaleString("en", { maximumFractionDigits: most });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);

// `kind` is a tag with its classes, as in "p.note".
function node(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

const note = (words) => node("p.note", words);
const badge = (status) => node(`span.status.${status}`, status.replace("_", " "));
const tile = (value, label, small = "") => node("div.tile", node("strong", value), node("span", label), node("small", small));
const facts = (pairs) => node("dl", pairs.flatMap(([name, value]) => [node("dt", name), node("dd", value || "none")]));

// A column is its heading, its classes and what a row shows in it.
function table(rows, columns, empty) {
  if (!rows.length) return note(empty);
  const head = node("tr", columns.map(([heading, classes]) => node(`th${classes}`, heading)));
  return node("table", head, rows.map((row) => node("tr", columns.map(([, classes, cell]) => node(`td${classes}`, cell(row))))));
}

async function ask(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, { headers: token ? { Authorization: `Bearer ${token}` } : {} })
    .catch(() => { throw new Error("the worker does not answer"); });
  if (response.status === 401) byId("unlock").hidden = false;
  const body = await response.json();
  if (!response.ok) throw new Error(response.status === 401 ? "this needs the token" : body.error);
  return body;
}

// Draws again only what has changed, so that a selection or a tooltip stays. Returns a way to ask at once.
function poll(path, seconds, draw, fail) {
  let drawn = null;
  async function once() {
    try {
      const answer = await ask(path), json = JSON.stringify(answer);
      if (json !== drawn || path === "status") draw(answer);
      drawn = json;
    } catch (error) {
      drawn = null;
      fail(`${capital(error.message)}.`);
    }
  }
  (async function repeat() {
    if (!document.hidden) await once();
    setTimeout(repeat, 1000 * (document.hidden ? 1 : seconds));
  })();
  return once;
}

function clockOf([name, service]) {
  const rejected = Object.values(service.rejected).reduce((sum, count) => sum + count, 0);
  if (!service.accepted && !service.lag && !rejected) return node("h2", `${TITLES[name]} `, node("small", "no events yet"));
  const held = service.held.slice(0, MOST_REASONS).map((reason) => node("li", `The clock is held: ${reason}.`));
  const { at_risk = 0, churned = 0, active = 0 } = service.statuses;
  return node("div",
    node("h2", TITLES[name]),
    held.length ? node("ul.card.warning", held) : null,
    node("div.tiles",
      tile(service.as_of ?? "none yet", "as-of day", held.length ? "the clock is held" : "the last complete day"),
      tile(number(service.lag), "lag", service.lag ? "records still to read" : "all input is read"),
      tile(number(service.rate), "events a second", `${number(service.accepted)} in all`),
      tile(number(service.subscribers), "subscribers", `${number(active)} active`),
      tile(number(at_risk), "at risk", `${number(churned)} churned`),
      tile(number(rejected), "rejected", `${number(service.duplicates)} duplicates`)));
}

const rates = [];

function drawStatus({ namespace, rules, shards, services }) {
  byId("trouble").hidden = true;
  byId("namespace").textContent = `Namespace ${namespace}: ${shards} shards, alpha ${rules.alpha}, ${rules.timezone}`;
  byId("clocks").replaceChildren(...Object.entries(services).map(clockOf));
  rates.push({ at: new Date(), services });
  rates.splice(0, rates.length - RATE_POINTS);
  Ebbwatch.plot(byId("rate"), Object.keys(services).map((name) => ({
    name: TITLES[name], x: rates.map(({ at }) => at), y: rates.map((point) => point.services[name].rate),
    mode: "lines", line: { color: LINE_COLOURS[name] }, hovertemplate: "%{y:,.0f}",
  })), {
    hovermode: "x unified", yaxis: { rangemode: "nonnegative", tickformat: "," },
    xaxis: { type: "date", tickformat: "%H:%M:%S", nticks: 4, range: [new Date(Math.min(rates[0].at, Date.now() - 60_000)), new Date()] },
  });
}

function showTrouble(words) {
  byId("trouble").textContent = `${words} The figures below may be old.`;
  byId("trouble").hidden = false;
}

const GROUPS = { contacted: "Contacted", hold_out: "Hold-out" };

function drawTriggers({ paused, waiting, groups, services }) {
  const warnings = [
    ...(paused ? ["Triggers are paused."] : []),
    ...waiting.map(({ service, day, ready, usual }) =>
      `${number(ready)} ${service} triggers about ${day} wait for approval; the usual number is ${number(usual)}.`),
  ];
  const rows = Object.entries(services).flatMap(([service, own]) =>
    Object.entries(own.groups).filter(([, { triggered }]) => triggered).map(([group, counts]) => ({ service, group, ...counts })));
  byId("campaigns").replaceChildren(node("div",
    warnings.length ? node("ul.card.warning", warnings.map((words) => node("li", words))) : null,
    table(rows, [
      ["Service", "", ({ service }) => service], ["Group", "", ({ group }) => GROUPS[group]],
      ["Triggered", ".n", ({ triggered }) => number(triggered)], ["Came back", ".n", ({ returned }) => number(returned)],
      ["Share", ".n", ({ triggered, returned }) => percent(returned / triggered)],
    ], "No trigger has been sent yet."),
    rows.length && !groups.hold_out.triggered ? note("Nobody has been held out, so there is nothing to compare with.") : null));
}

function link({ subscriber_id }) {
  const button = node("button.id", subscriber_id);
  button.addEventListener("click", () => lookUp(byId("subscriber").value = subscriber_id));
  return button;
}

function drawAlerts({ alerts }) {
  byId("alerts").replaceChildren(table(alerts, [
    ["Sent", ".wide", ({ sent_at }) => new Date(1000 * sent_at).toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" })],
    ["Subscriber", "", link], ["Service", "", ({ service }) => service],
    ["Alert", "", ({ type }) => badge(type)], ["Month", "", ({ month }) => month],
  ], "There are no alerts yet."));
}

function drawRiskiest({ profiles }) {
  byId("riskiest").replaceChildren(table(profiles, [
    ["Subscriber", "", link], ["Service", "", ({ service }) => service],
    ["Strongest sign", ".wide", ({ reasons }) => reasons[0] ?? ""], ["Risk", ".n", ({ risk }) => percent(risk)],
  ], "Nobody has a risk until there is a risk model."));
}

function segmentCard(segment, total) {
  const card = node("article.card.segment",
    node("h4", segment.name),
    node("p.size", node("strong", number(segment.size)), ` ${percent(segment.size / (total || 1))}`),
    node("p.signature", segment.signature),
    facts(Object.entries(segment.typical).map(([name, value]) => [capital(name), number(value, 1)])),
    node("p.action", segment.action));
  card.style.setProperty("--colour", segment.colour);
  return card;
}

function drawSegments(services) {
  byId("segments").replaceChildren(...Object.entries(services).flatMap(([name, { segments, reason }]) => {
    const total = segments.reduce((sum, { size }) => sum + size, 0);
    return [
      node("h3.part", `Segments: ${TITLES[name].toLowerCase()}`),
      note(reason ? `There are no segments: ${reason}.` : "The values are those at each segment's centre. Length, recency and periodicity are in days."),
      node("div.segments", segments.map((segment) => segmentCard(segment, total))),
    ];
  }));
}

function drawGenres({ groups }) {
  byId("genres").hidden = !groups.length;
  for (const chart of byId("graphs").querySelectorAll(".chart")) Plotly.purge(chart);
  const charts = groups.map(() => node("div.chart"));
  byId("graphs").replaceChildren(...groups.map(({ name }, place) => node("div.card", node("h4", name), charts[place])));
  groups.forEach((group, place) => Ebbwatch.charts.rules(charts[place], group));
}

// A square for each month from the first with usage to the last that has closed.
function monthStrip({ first_month, usage, zero_months }) {
  if (!first_month) return null;
  const [year, month] = first_month.split("-").map(Number);
  const squares = [...usage, ..."0".repeat(zero_months)].map((digit, place) => Object.assign(
    node(digit === "1" ? "span.used" : "span"), { title: new Date(Date.UTC(year, month - 1 + place)).toISOString().slice(0, 7) }));
  return node("div", `${usage.replaceAll("0", "").length} since ${first_month}`, node("div.months", squares));
}

function profileCard(profile) {
  const values = ["length", "recency", "frequency", "monetary", "periodicity"].filter((name) => profile[name] !== null);
  return node("article.card.profile",
    node("h3", `${profile.subscriber_id} `, badge(profile.status)),
    note(`${TITLES[profile.service]}${profile.as_of ? `, as of ${profile.as_of}` : ""}. ${profile.explanation}`),
    facts([
      ["Months used", monthStrip(profile)],
      ["Alerts", profile.alerts.map(({ month, type }) => `${month} ${type.replace("_", " ")}`).join("\n")],
      ["Purchases", values.map((name) => `${name} ${number(profile[name], 2)}`).join(", ")],
      ["Segment", profile.segment_name && `${profile.segment_name}\n${profile.action}`],
      ["Risk", profile.risk !== null && [percent(profile.risk), ...profile.reasons].join("\n")],
      ["Suggestions", profile.suggested_genres.join(", ")],
    ]));
}

let lookUps = 0;

async function lookUp(id) {
  const own = ++lookUps;
  const cards = await ask(`profile?${new URLSearchParams({ id })}`)
    .then(({ profiles }) => profiles.map(profileCard), (error) => [node("div.card.warning", `${id}: ${error.message}.`)]);
  if (own !== lookUps) return;
  byId("profiles").replaceChildren(...cards);
  byId("profiles").scrollIntoView({ block: "nearest" });
}

const noteIn = (id) => (words) => byId(id).replaceChildren(note(words));

poll("status", 2, drawStatus, showTrouble);
poll("segments", 5, drawSegments, showTrouble);
poll("triggers", 5, drawTriggers, noteIn("campaigns"));
poll("genres", 15, drawGenres, showTrouble);
const guarded = [
  poll(`alerts?limit=${ROWS}`, 2, drawAlerts, noteIn("alerts")),
  poll(`riskiest?limit=${ROWS}`, 20, drawRiskiest, noteIn("riskiest")),
];

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(byId("subscriber").value);
});

byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("unlock").hidden = true;
  byId("token").value = "";
  for (const askNow of guarded) askNow();
});
