// The one line that stays in view: all is well, something needs a person, or the worker is lost.

import { byId, clock, node, show } from "./dom.js";

const told = ({ text, command }) => [`${text} `, command && node("code", command)];

function say(kind, title, ...rest) {
  byId("state").className = kind;
  document.title = kind === "well" ? "Ebbwatch" : `⚠ Ebbwatch: ${title}`;
  show("verdict", node("b", `${title} `), ...rest);
}

export function drawState({ problems, caught_up }) {
  const [first, ...others] = problems;
  if (first) say("attention", others.length ? `Needs a person (1 of ${problems.length}).` : "Needs a person.", told(first));
  else say("well", "All is well.", caught_up ? "All input has been dealt with." : "The workers are dealing with new input.");
  show("problems", others.length > 0 && node("div.card.warning", node("h3", "Also"), node("ul", others.map((each) => node("li", told(each))))));
  byId("updated").textContent = `Last update ${clock.time(new Date())}, ${clock.zone}`;
}

export function drawLost(cause) {
  say("lost", cause, "What is shown may be old. To see the namespace without this worker: ", node("code", "ebbwatch status"));
}
