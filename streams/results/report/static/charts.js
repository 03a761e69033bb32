// Charts for the report and the dashboard. Each entry of `Ebbwatch.charts` takes an element and plain JSON.
"use strict";

const Ebbwatch = (() => {
  // A colour of report.css, in the theme that is shown now.
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  // Plotly reads tags and entities in labels, so whatever a user wrote goes through this first.
  const text = (value) => String(value).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
  const wrapped = (value) => String(value).match(/.{1,18}(\s|$)|.{1,18}/gsu).map(text).join("<br>");

  // Nothing can be dragged, so that a swipe on a chart scrolls the page.
  function plot(element, traces, layout = {}) {
    const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true };
    return Plotly.react(element, traces, {
      font: { family: getComputedStyle(element).fontFamily, size: 12, color: colour("ink") },
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("guide"), font: { color: colour("ink") } },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      width: element.clientWidth,
      height: element.clientHeight,
      dragmode: false,
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    }, { displayModeBar: false });
  }

  // A Sankey chart takes touches for itself even so. A tap still reaches it, as a click.
  addEventListener("touchstart", (event) => event.target.closest(".chart") && event.stopPropagation(), { capture: true, passive: true });

  // The charts by month take the columns of months.csv: {month: ["2024-01", ...], churned: [...], ...}
  // Ticks are whole months apart. Plotly's own may be weeks apart, and then name the wrong month.
  function monthAxis(element, { month }) {
    const fewest = (90 * month.length) / element.clientWidth; // a label needs 90 px
    const apart = [1, 2, 3, 6].find((step) => step >= fewest) ?? 12 * Math.ceil(fewest / 12);
    return { type: "date", tickformat: "%b %Y", hoverformat: "%B %Y", showgrid: false, dtick: `M${apart}` };
  }
  const countAxis = (counts) => ({ tickformat: ",", ...(Math.max(...counts) < 10 && { dtick: 1 }) });
  const bars = (months, name, y, shade, format = ",") => ({
    type: "bar", name, x: months.month, y, marker: { color: colour(shade), line: { width: 0 } },
    customdata: y.map(Math.abs), hovertemplate: `%{customdata:${format}}`,
  });
  const byMonth = (element, months, traces, yaxis) =>
    plot(element, traces, { barmode: "relative", hovermode: "x unified", xaxis: monthAxis(element, months), yaxis });
  const negated = (values) => values.map((value) => -value);

  const line = (months, name, y, shade) => ({
    name, x: months.month, y, mode: "lines+markers", line: { color: colour(shade) }, marker: { size: 5 }, hovertemplate: "%{y:.1%}",
  });

  const churn = (element, months) => byMonth(element, months, [
    line(months, "of those judged", months.judged_churn_rate, "accent"),
    line(months, "of the base", months.churn_rate, "brand"),
  ], { tickformat: ".1~%", rangemode: "tozero" });

  const movements = (element, months) => byMonth(element, months, [
    bars(months, "new", months.new, "good"),
    bars(months, "reactivated", months.reactivated, "idle"),
    bars(months, "churned", negated(months.churned), "bad"),
  ], countAxis([...months.new, ...months.reactivated, ...months.churned]));

  const earnings = (element, months) => byMonth(element, months, [
    bars(months, "revenue", months.revenue, "brand", ",.0f"),
    bars(months, "lost to churn", negated(months.revenue_lost), "bad", ",.0f"),
  ], { tickformat: "," });

  const statuses = (element, months) => byMonth(element, months, [
    bars(months, "active", months.active, "good"),
    bars(months, "idle", months.idle, "idle"),
    bars(months, "at risk", months.at_risk, "warn"),
    bars(months, "outliers", months.outliers, "guide"),
  ], countAxis(months.closing));

  // {cohorts: ["2024-01", ...], sizes: [...], shares: [[at age 1, at age 2, ...], ...]}
  function cohorts(element, { cohorts: names, sizes, shares }) {
    element.style.height = `${110 + 18 * names.length}px`;
    const fits = element.clientWidth / shares[0].length > 36;
    return plot(element, [{
      type: "heatmap", x0: 1, dx: 1, y: names.map((name, at) => `${name} (${sizes[at].toLocaleString("en")})`), z: shares,
      zmin: 0, zmax: Math.max(0.01, ...shares.flat()), xgap: 1, ygap: 1, colorscale: [[0, colour("paper")], [1, colour("heat")]],
      texttemplate: fits ? "%{z:.0%}" : "", textfont: { size: 10, color: colour("ink") },
      showscale: !fits, colorbar: { tickformat: ".0%", thickness: 8, outlinewidth: 0, xpad: 2 },
      hoverongaps: false, hovertemplate: "%{y}: %{z:.1%} in month %{x}<extra></extra>",
    }], {
      xaxis: { title: { text: "Months after the first use" }, showgrid: false, ...(fits && { dtick: 1 }) },
      yaxis: { type: "category", autorange: "reversed", showgrid: false },
    });
  }

  // {ks: [2, ...], costs: [...], k}
  function elbow(element, { ks, costs, k }) {
    const marker = { size: ks.map((each) => (each === k ? 16 : 7)), color: ks.map((each) => (each === k ? colour("accent") : colour("brand"))), opacity: 1 };
    const curve = { x: ks, y: costs, mode: "lines+markers", line: { color: colour("brand") }, marker, hovertemplate: "%{x} segments: %{y:,.1f}<extra></extra>" };
    return plot(element, [curve], {
      xaxis: { title: { text: "Segments" }, dtick: 1 },
      yaxis: { title: { text: "Sum of squares within segments" }, rangemode: "tozero" },
    });
  }

  // {nodes: [{name, colour}], links: [[from, to, moves]]}, where from and to are places in nodes
  function flows(element, { nodes, links }) {
    const sides = [...nodes, ...nodes];
    const pad = 6 + 16 * Math.max(...nodes.map((node) => wrapped(node.name).split("<br>").length));
    element.style.height = `${Math.max(300, 1.6 * pad * nodes.length)}px`; // Plotly gives gaps two thirds at most
    return plot(element, [{
      type: "sankey", arrangement: "fixed", valueformat: ",", textfont: { color: colour("ink"), shadow: "none" },
      node: { label: sides.map((node) => wrapped(node.name)), color: sides.map((node) => node.colour), pad, thickness: 14, line: { width: 0 } },
      link: {
        source: links.map(([from]) => from),
        target: links.map(([, to]) => nodes.length + to),
        value: links.map(([, , moves]) => moves),
        color: links.map(([from]) => `${nodes[from].colour}55`),
      },
    }], { margin: { l: 8, r: 8, t: pad / 2, b: pad / 2 } });
  }

  // {colour, genres: [...], rentals: [...], rules: [{antecedent: [places], consequent: place, confidence, lift}]}
  function rules(element, { colour: own, genres, rentals, rules: found }) {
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
      { x: along("x"), y: along("y"), mode: "lines", line: { color: colour("guide"), width: 1 }, hoverinfo: "skip" },
      {
        ...at(outer), text: genres.map(wrapped), cliponaxis: false,
        textposition: outer.map(({ y }) => (y > 0 ? "top center" : "bottom center")),
        hovertext: genres.map((genre, place) => `${text(genre)}: ${rentals[place].toLocaleString("en")} rentals`),
        marker: { size: genreSizes, color: own, opacity: 1 },
      },
      {
        ...at(spots), text: found.map((_, place) => place + 1), textfont: { size: 12, weight: 700 },
        hovertext: found.map((rule) => `${sentence(rule)}<br>lift ${rule.lift.toFixed(2)}`),
        marker: { symbol: "square", size: ruleSizes, color: colour("warn-wash"), line: { color: colour("ink"), width: 1 }, opacity: 1 },
      },
    ], {
      showlegend: false,
      xaxis: { visible: false, range: [-2, 2] },
      yaxis: { visible: false, range: [-1.35, 1.45] },
      annotations: found.map(({ consequent }, place) => ({
        ...outer[consequent], ax: spots[place].x, ay: spots[place].y, axref: "x", ayref: "y", text: "",
        arrowhead: 2, arrowwidth: 1.3, arrowcolor: colour("ink"),
        standoff: genreSizes[consequent] / 2 + 1, startstandoff: ruleSizes[place] / 2,
      })),
    });
  }

  const charts = { churn, movements, earnings, statuses, cohorts, elbow, flows, rules };

  // Draws every `<div data-chart="kind">` that holds its data as a JSON script.
  function drawAll(root) {
    for (const element of root.querySelectorAll("[data-chart]")) {
      Plotly.purge(element); // or a Sankey chart would glide to its new size, and be printed on the way
      charts[element.dataset.chart](element, JSON.parse(element.querySelector("script").textContent));
    }
  }

  // Calls `draw` again whenever the page's width or theme changes, and for paper.
  function keepDrawn(draw) {
    let drawnFor = "";
    function redraw() {
      const shownAs = `${document.querySelector("main").clientWidth} ${colour("ink")}`;
      if (shownAs !== drawnFor) draw();
      drawnFor = shownAs;
    }
    const print = (isOn) => { document.documentElement.classList.toggle("printing", isOn); redraw(); };
    addEventListener("resize", redraw);
    addEventListener("beforeprint", () => print(true));
    addEventListener("afterprint", () => print(false));
    matchMedia("print").addEventListener("change", redraw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    redraw();
  }

  return { charts, colour, drawAll, keepDrawn, plot, text };
})();
