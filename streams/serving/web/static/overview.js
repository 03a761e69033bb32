// The overview: each function draws one answer of the API.

import { PURCHASES, TITLES, badge, byId, clock, counted, facts, money, node, note, number, percent, show, showRows, table, tile, words } from "./dom.js";

const RATE_POINTS = 150, MOST_RULES = 3;
const LINE_COLOURS = { vod: "brand", prepaid: "accent" };

const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const warned = (element, isWarned) => (element.classList.toggle("warning", isWarned), element);

function serviceTiles(name, service, problems) {
  const rejected = sum(Object.values(service.rejected)), { at_risk = 0, churned = 0, active = 0 } = service.statuses;
  if (!service.accepted && !service.lag && !rejected) return note(`${TITLES[name]} has no events yet.`);
  const troubled = (about) => problems.some((problem) => problem.service === name && problem.about === about);
  const rate = service.rate < 10 ? service.rate.toLocaleString("en", { maximumSignificantDigits: 2 }) : number(service.rate);
  return node("div", node("h2", TITLES[name]), node("div.tiles",
    warned(tile(service.as_of ?? "none yet", "as-of day", service.held.length ? "the clock is held" : "the last closed day"), troubled("clock")),
    warned(tile(number(service.lag), "lag", service.lag ? "records still to read" : "all input is read"), troubled("shards")),
    tile(rate, "events a second", `${number(service.accepted)} in all`),
    tile(number(service.subscribers), "subscribers", `${number(active)} active`),
    tile(number(at_risk), "at risk", `${number(churned)} churned`),
    warned(tile(number(rejected), "rejected", counted(service.duplicates, "duplicate")), troubled("rejects"))));
}

const rates = [];

export function drawStatus({ services, problems, triggers }) {
  show("clocks", Object.entries(services).map(([name, service]) => serviceTiles(name, service, problems)));
  const counts = `${counted(triggers.sent, "trigger")} sent, ${number(triggers.pending)} pending, ${number(triggers.expired)} expired unsent.`;
  show("triggers", note(triggers.sent + triggers.pending + triggers.expired ? counts : "No trigger has been sent yet."));
  rates.push({ at: new Date(), services });
  rates.splice(0, rates.length - RATE_POINTS);
  drawRates();
}

function drawRates() {
  if (!rates.length) return;
  const ages = rates.map(({ at }) => (at - rates.at(-1).at) / 1000);
  Ebbwatch.plot(byId("rate"), Object.keys(TITLES).map((name) => ({
    name: TITLES[name], x: ages, y: rates.map((point) => point.services[name].rate),
    mode: "lines", line: { color: Ebbwatch.colour(LINE_COLOURS[name]) }, hovertemplate: "%{y:,.3~r}",
  })), {
    hovermode: "x unified", yaxis: { rangemode: "nonnegative", tickformat: "," },
    xaxis: { ticksuffix: " s", hoverformat: ".0f", nticks: 6, range: [Math.min(ages[0], -60), 0] },
  });
}

export function drawCampaigns({ window_days, comparisons }) {
  const share = ({ triggers, returned }) => (triggers ? `${percent(returned / triggers)} of ${number(triggers)}` : "–");
  show("campaigns", comparisons.length > 0 && [
    note(`Who returned within ${counted(window_days, "day")}. Only finished windows count.`),
    ...comparisons.map(({ service, rule, variant, contacted, hold_out, finding, summary }) => node("div",
      node("h4", `${TITLES[service]}: ${words(rule)}${variant && variant !== rule ? `, ${words(variant)}` : ""} `, badge(finding)),
      facts([["Contacted", share(contacted)], ["Held out", share(hold_out)]]),
      note(summary))),
  ]);
}

function link({ id, service, subscriber_id }) {
  const anchor = Object.assign(node("a", subscriber_id), { href: `#${new URLSearchParams({ subscriber: subscriber_id })}` });
  anchor.dataset.key = id ?? `${service}:${subscriber_id}`;
  return [anchor, node("small", ` ${service}`)];
}

export function drawAlerts({ alerts }) {
  showRows("alerts", table(alerts, [
    ["Sent", "", ({ sent_at }) => clock.moment(new Date(1000 * sent_at))], ["Subscriber", "", link],
    ["Alert", "", ({ type, retracted_type }) => [badge(type), retracted_type ? ` ${words(retracted_type)}` : null]],
    ["Month", ".n", ({ month }) => month],
  ], "There are no alerts yet."));
}

export function drawRiskiest({ profiles }) {
  showRows("riskiest", table(profiles, [
    ["Subscriber", "", link], ["Strongest sign", "", ({ reasons }) => reasons[0] ?? ""],
    ["No use in 90 days", ".n", ({ risk_90d }) => (risk_90d === null ? "" : percent(risk_90d))],
    ["Value at risk", ".n", ({ value_at_risk }) => (value_at_risk ? money(value_at_risk) : "")],
  ], "Nobody is flagged. That takes a risk model."));
}

function segmentCard({ name, size, typical, action, colour }, total, purchase) {
  const price = typical.monetary ? ` of ${money(typical.monetary)}` : "";
  const card = node("article.card.segment",
    node("h4", name),
    node("p.size", node("strong", number(size)), ` ${percent(size / (total || 1))} of those in a segment`),
    note(`Typically ${counted(typical.frequency, purchase)}${price} over ${counted(typical.length, "day")}, ` +
      `and the last was ${counted(typical.recency, "day")} ago.`),
    node("p.action", action));
  card.style.setProperty("--colour", colour);
  return card;
}

export function drawSegments(services) {
  show("segments", Object.entries(services).flatMap(([name, { segments, reason }]) => [
    node("h3.part", `Segments: ${TITLES[name].toLowerCase()}`),
    reason ? note(`There are no segments: ${reason}.`) : null,
    node("div.segments", segments.map((segment) => segmentCard(segment, sum(segments.map(({ size }) => size)), PURCHASES[name]))),
  ]));
}

export function drawGenres({ groups }) {
  const sentence = (genres, { antecedent, consequent, lift }) =>
    `With ${antecedent.map((at) => genres[at]).join(" + ")}, ${genres[consequent]} is ${lift.toFixed(1)} times as likely.`;
  show("genres", groups.length > 0 && [
    node("h3.part", "Genres that go together"),
    node("div.segments", groups.map(({ name, genres, rules }) => node("div.card",
      node("h4", name),
      note(`Most rented: ${genres.join(", ")}.`),
      node("ul", rules.slice(0, MOST_RULES).map((rule) => node("li", sentence(genres, rule))))))),
  ]);
}

Ebbwatch.keepDrawn(drawRates);
