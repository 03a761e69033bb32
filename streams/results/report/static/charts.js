// Charts for the report and the dashboard. Each entry of `Ebbwatch.charts` takes an element and plain JSON.
"use strict";

const Ebbwatch = (() => {
  const INK = "#1c2733", LINE = "#e0e5ea", BRAND = "#0f4c5c", ACCENT = "#d1701c";
  const STATUS_COLOURS = {
    active: "#2a8a72", idle: "#a5cfc0", at_risk: "#eaa52f", churned: "#b8473d", outlier: "#a9b2bc",
  };

  // Plotly reads tags and entities in labels, so whatever a user wrote goes through this first.
  const text = (value) => String(value).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
  const wrapped = (value) => String(value).match(/.{1,18}(\s|$)|.{1,18}/gsu).map(text).join("<br>");

  function plot(element, traces, layout = {}) {
    const axis = { gridcolor: LINE, zeroline: false, automargin: true, fixedrange: true };
    return Plotly.react(element, traces, {
      font: { family: getComputedStyle(element).fontFamily, size: 12, color: INK },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    }, { displayModeBar: false, responsive: true });
  }

  // {months: ["2024-01", ...], counts: {active: [...], ...}}
  function statuses(element, { months, counts }) {
    const bars = Object.entries(STATUS_COLOURS).map(([status, color]) => ({
      type: "bar", name: status.replace("_", " "), x: months, y: counts[status], marker: { color },
      hovertemplate: "%{y:,}",
    }));
    const xaxis = { type: "date", tickformat: "%b %Y", hoverformat: "%B %Y" };
    if (months.length <= 6) xaxis.dtick = "M1";
    return plot(element, bars, { barmode: "stack", hovermode: "x unified", xaxis, yaxis: { tickformat: "," } });
  }

  // {ks: [2, ...], costs: [...], k}
  function elbow(element, { ks, costs, k }) {
    const marker = { size: ks.map((each) => (each === k ? 16 : 7)), color: ks.map((each) => (each === k ? ACCENT : BRAND)), opacity: 1 };
    const curve = { x: ks, y: costs, mode: "lines+markers", line: { color: BRAND }, marker, hovertemplate: "%{x} segments: %{y:,.1f}<extra></extra>" };
    return plot(element, [curve], {
      xaxis: { title: { text: "Segments" }, dtick: 1 },
      yaxis: { title: { text: "Sum of squares within segments" }, rangemode: "tozero" },
    });
  }

  // {nodes: [{name, colour}], links: [[from, to, moves]]}, where from and to are places in nodes
  function flows(element, { nodes, links }) {
    const sides = [...nodes, ...nodes];
    return plot(element, [{
      type: "sankey", arrangement: "fixed", valueformat: ",",
      node: { label: sides.map((node) => wrapped(node.name)), color: sides.map((node) => node.colour), pad: 30, thickness: 14, line: { width: 0 } },
      link: {
        source: links.map(([from]) => from),
        target: links.map(([, to]) => nodes.length + to),
        value: links.map(([, , moves]) => moves),
        color: links.map(([from]) => `${nodes[from].colour}55`),
      },
    }], { margin: { l: 8, r: 8, t: 16, b: 16 } });
  }

  // {colour, genres: [...], rentals: [...], rules: [{antecedent: [places], consequent: place, confidence, lift}]}
  function rules(element, { colour, genres, rentals, rules: found }) {
    const ring = (count, radius) => Array.from({ length: count }, (_, at) => {
      const angle = (2 * Math.PI * at) / count;
      return { x: 1.5 * radius * Math.sin(angle), y: radius * Math.cos(angle) };
    });
    const outer = ring(genres.length, 1), inner = ring(found.length, found.length > 1 ? 0.48 : 0);
    const around = [...found].sort((a, b) => a.consequent - b.consequent);
    const spots = found.map((rule) => inner[around.indexOf(rule)]);
    const genreSizes = rentals.map((count) => Math.max(8, 46 * Math.sqrt(count / Math.max(...rentals))));
    const ruleSizes = found.map(({ lift }) => Math.max(12, (26 * lift) / Math.max(...found.map((rule) => rule.lift))));
    const along = (axis) => found.flatMap((rule, at) => rule.antecedent.flatMap((from) => [outer[from][axis], spots[at][axis], null]));
    const at = (places) => ({ x: places.map(({ x }) => x), y: places.map(({ y }) => y), mode: "markers+text", hoverinfo: "text" });
    const sentence = (rule) => `${rule.antecedent.map((from) => text(genres[from])).join(" + ")} → ${text(genres[rule.consequent])}`;
    return plot(element, [
      { x: along("x"), y: along("y"), mode: "lines", line: { color: "#c3ccd5", width: 1 }, hoverinfo: "skip" },
      {
        ...at(outer), text: genres.map(wrapped), cliponaxis: false,
        textposition: outer.map(({ y }) => (y > 0 ? "top center" : "bottom center")),
        hovertext: genres.map((genre, place) => `${text(genre)}: ${rentals[place].toLocaleString("en")} rentals`),
        marker: { size: genreSizes, color: colour, opacity: 1 },
      },
      {
        ...at(spots), text: found.map((_, place) => place + 1), textfont: { size: 12, weight: 700 },
        hovertext: found.map((rule) => `${sentence(rule)}<br>lift ${rule.lift.toFixed(2)}`),
        marker: { symbol: "square", size: ruleSizes, color: "#fbe3b5", line: { color: INK, width: 1 }, opacity: 1 },
      },
    ], {
      showlegend: false,
      xaxis: { visible: false, range: [-2, 2] },
      yaxis: { visible: false, range: [-1.35, 1.45] },
      annotations: found.map(({ consequent }, place) => ({
        ...outer[consequent], ax: spots[place].x, ay: spots[place].y, axref: "x", ayref: "y", text: "",
        arrowhead: 2, arrowwidth: 1.3, arrowcolor: INK,
        standoff: genreSizes[consequent] / 2 + 1, startstandoff: ruleSizes[place] / 2,
      })),
    });
  }

  const charts = { statuses, elbow, flows, rules };

  // Draws every `<div data-chart="kind">` that holds its data as a JSON script.
  function drawAll(root) {
    return Promise.all([...root.querySelectorAll("[data-chart]")].map((element) =>
      charts[element.dataset.chart](element, JSON.parse(element.querySelector("script").textContent))));
  }

  return { charts, drawAll, plot, text };
})();
