// Ties the page together. The address says what is shown: the overview, or `#subscriber=ID`.

import { Poll, followToken } from "./api.js";
import { byId, clock, counted, node, note, show } from "./dom.js";
import * as overview from "./overview.js";
import { drawLost, drawState } from "./state.js";
import { profilePart } from "./subscriber.js";

const ROWS = 10, HUNG_SECONDS = 4, LOOK_UP_SECONDS = 65;

const subscriber = () => new URLSearchParams(location.hash.slice(1)).get("subscriber") || null;

const status = new Poll({
  path: () => "status", seconds: 2, fail: drawLost,
  draw(found) {
    const { namespace, shards, rules } = found, zoneBefore = clock.zone;
    byId("namespace").textContent = `Namespace ${namespace}: ${counted(shards, "shard")}, alpha ${rules.alpha}`;
    clock.zone = rules.timezone;
    byId("zone").textContent = `times in ${clock.zone}`;
    drawState(found);
    overview.drawStatus(found);
    if (clock.zone !== zoneBefore) refresh();
  },
});

// A part of the overview, which shows its own failure in its own place.
const part = (id, path, seconds, draw) =>
  new Poll({ path: () => (subscriber() ? null : path), seconds, draw, fail: (cause) => show(id, note(cause)) });

const polls = [
  part("alerts", `alerts?limit=${ROWS}`, 2, overview.drawAlerts),
  part("riskiest", `riskiest?by=value_at_risk&limit=${ROWS}`, 20, overview.drawRiskiest),
  part("campaigns", "triggers/results", 30, overview.drawCampaigns),
  part("segments", "segments", 5, overview.drawSegments),
  part("genres", "genres", 15, overview.drawGenres),
  new Poll({
    path: () => subscriber() && `profile?${new URLSearchParams({ id: subscriber() })}`,
    seconds: 2, patienceSeconds: LOOK_UP_SECONDS,
    draw: ({ profiles }) => show("profiles", profiles.map(profilePart)),
    fail: (cause) => show("profiles", node("p.card.warning", cause)),
  }),
];

function refresh() {
  for (const poll of polls) poll.restart();
}

function navigate() {
  const id = subscriber();
  byId("overview").hidden = id !== null;
  byId("subscriber-page").hidden = id === null;
  byId("who").textContent = byId("subscriber").value = id ?? "";
  show("profiles", note("Looking them up…"));
  if (id) byId("who").focus();
  refresh();
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = new URLSearchParams({ subscriber: byId("subscriber").value.trim() });
});
followToken(() => {
  for (const id of ["alerts", "riskiest"]) show(id);
  navigate();
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => {
  status.restart();
  refresh();
});
// A frozen worker accepts a request and never answers it, so a wait is reported before it fails.
setInterval(() => status.askedAt && Date.now() - status.askedAt > 1000 * HUNG_SECONDS && drawLost("The worker does not answer."), 500);

status.restart();
navigate();
