// A subscriber's page: a part for each service that knows the id.

import { PURCHASES, TITLES, badge, clock, counted, facts, money, node, note, number, percent, table, tile, words } from "./dom.js";

const card = (title, ...children) => node("div.card", node("h4", title), ...children);

export function profilePart(profile) {
  return node("section.profile",
    node("h3", `${TITLES[profile.service]} `, badge(profile.status), " ", profile.high_risk && node("span.status.most", "flagged to call")),
    note(`${profile.as_of ? `As of ${profile.as_of}. ` : ""}${profile.explanation}`),
    node("div.tiles", tiles(profile)),
    node("div.pair",
      card("Months used", calendar(profile)),
      card("Signs of leaving, and what to do", advice(profile))),
    node("div.pair",
      card("Alerts that hold", table(profile.alerts.toReversed(), [
        ["Month", "", ({ month }) => month], ["Alert", "", ({ type }) => badge(type)],
        ["Silent for", ".n", ({ zero_months }) => (zero_months ? counted(zero_months, "month") : "")],
      ], "There are none.")),
      card("Triggers", triggers(profile))),
    node("div.pair", card("Purchases", purchases(profile)), attributes(profile)));
}

function tiles({ days_silent, last_used, risk, risk_90d, value_90d, value_365d, value_at_risk, spend }) {
  return [
    last_used && tile(counted(days_silent, "day"), "of silence", `last used on ${last_used}`),
    risk !== null && tile(percent(risk), "risk of churn", "before any further use"),
    risk_90d !== null && tile(percent(risk_90d), "chance of no use", "in the next 90 days"),
    spend > 0 && value_90d !== null && tile(money(value_90d), "expected spend in 90 days", `${money(value_365d)} in 365 days`),
    spend > 0 && value_at_risk !== null && tile(money(value_at_risk), "value at risk", "recent spend, times the chance of no use"),
  ];
}

// A row for each year, from the first month with usage to the last that has closed.
function calendar({ first_month, usage, zero_months }) {
  if (!first_month) return note("None yet.");
  const [year, month] = first_month.split("-").map(Number);
  const digits = " ".repeat(month - 1) + usage + "0".repeat(zero_months);
  const cell = (digit) => (digit === "1" ? node("td.used", "✓") : node(digit === "0" ? "td.silent" : "td"));
  return [
    node("table.months",
      node("tr", [..." JFMAMJJASOND"].map((letter) => node("th", letter))),
      digits.match(/.{1,12}/g).map((own, at) => node("tr", node("th", `${year + at}`), [...own.padEnd(12)].map(cell)))),
    note(`${counted(usage.replaceAll("0", "").length, "month")} with usage since ${first_month}. Grey months were silent.`),
  ];
}

const advice = ({ reasons, risk_90d, segment_name, action, suggested_genres }) => [
  reasons.length ? node("ul", reasons.map((reason) => node("li", reason))) : note(risk_90d === null ? "There is no forecast." : "No sign stands out."),
  facts([["Segment", segment_name], ["Action", action], ["Genres to offer", suggested_genres.join(", ")]]),
];

const triggers = ({ hold_out, triggers: sent = [] }) => [
  hold_out ? note("In the hold-out: their triggers are recorded, and they are never contacted.") : null,
  table(sent.toReversed(), [
    ["Sent", "", ({ sent_at }) => clock.moment(new Date(sent_at))], ["For", "", ({ type }) => badge(type)],
    ["Action", "", ({ action, cancelled }) => words(action) + (cancelled ? ` (cancelled: ${words(cancelled)})` : "")],
  ], "There are none."),
];

const purchases = ({ service, length, recency, frequency, monetary, periodicity, spend }) => facts([
  ["Frequency", counted(frequency, PURCHASES[service])],
  ["Spend", spend ? `${money(spend)} in all` : null],
  ["Monetary", monetary !== null && `${money(monetary)} a ${PURCHASES[service]}`],
  ["Recency", recency !== null && `${counted(recency, "day")} since the last`],
  ["Length", length !== null && `${counted(length, "day")} from the first to the last`],
  ["Periodicity", periodicity !== null && `the gaps vary by ${number(periodicity, 1)} days`],
]);

function attributes(profile) {
  const given = (profile.attribute_names ?? []).filter((name) => profile[name]);
  return given.length > 0 && card("Attributes", facts(given.map((name) => [name, profile[name]])));
}
