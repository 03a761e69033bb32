// Charts of the risk models and the survival study.
"use strict";

(() => {
  const { colour, plot, text } = Ebbwatch;

  const along = (points) => ({ x: points.map((point) => point[0]), y: points.map((point) => point[1]) });
  const share = (title) => ({ title: { text: title }, tickformat: ".0%", range: [0, 1.02] });
  const guide = (x0, y0, x1, y1) => ({ type: "line", x0, y0, x1, y1, line: { color: colour("guide"), width: 1, dash: "dot" } });

  // {model: [[x, y], ...], baseline: [[x, y], ...]}
  const both = ({ model, baseline }, style = {}, prefix = "") =>
    [["model", model, colour("brand")], ["baseline", baseline, colour("accent")]].map(([name, points, color]) => ({
      mode: "lines", ...style, ...along(points), name: prefix + name, marker: { color }, line: { ...style.line, color },
    }));

  const shares = (x, y, style) => (element, curves) =>
    plot(element, both(curves, style), { xaxis: share(x), yaxis: share(y), shapes: [guide(0, 0, 1, 1)] });

  const lift = (element, curves) => plot(element, both(curves, { type: "bar" }), {
    xaxis: { title: { text: "Tenth, riskiest first" }, dtick: 1 },
    yaxis: { title: { text: "Lift" } },
    shapes: [guide(0.5, 1, 10.5, 1)],
  });

  // {flagged, figures: {name: {model, baseline}}}
  const cuts = (element, { flagged, figures }) => plot(
    element,
    Object.entries(figures).flatMap(([name, curves], at) => both(curves, { line: { dash: at ? "dash" : "solid" } }, `${name}, `)),
    {
      xaxis: { title: { text: "Subscribers flagged" }, tickformat: ",d", rangemode: "tozero" },
      yaxis: share(""), shapes: [guide(flagged, 0, flagged, 1)],
    },
  );

  // [{name, colour, points: [[month, survival, hazard], ...]}], with everyone first
  const byMonth = (column, title, shape) => (element, groups) => {
    const lines = groups.map(({ name, colour: own, points }, at) => ({
      ...along(points.map((point) => [point[0], point[column]])),
      name: text(name), mode: "lines", line: { color: own ?? colour("ink"), width: at ? 1.5 : 3, shape },
    }));
    element.style.height = `${280 + 20 * groups.length}px`;
    return plot(element, lines, {
      showlegend: true, hovermode: "x unified",
      xaxis: { title: { text: "Months since the first usage" }, rangemode: "tozero" },
      yaxis: { title: { text: title }, tickformat: ".0%", hoverformat: ".1%", rangemode: "tozero" },
    });
  };

  // A split is {feature, threshold, at_most, above}, and a leaf {rows, chance, churns}. Drawn left to right.
  function tree(element, root) {
    const boxes = [], x = [], y = [];
    let leaves = 0, deepest = 0;
    function place(node, depth) {
      const box = { x: depth, showarrow: false, xanchor: "left", align: "left", borderpad: 3, bordercolor: colour("guide") };
      deepest = Math.max(deepest, depth);
      if (node.feature) {
        const ends = [node.at_most, node.above].map((child) => place(child, depth + 1));
        x.push(depth + 1, depth + 0.92, depth + 0.92, depth + 1, null, depth, depth + 0.92, null);
        box.y = (ends[0] + ends[1]) / 2;
        y.push(ends[0], ends[0], ends[1], ends[1], null, box.y, box.y, null);
        Object.assign(box, { text: `${text(node.feature.replaceAll("_", " "))}<br>≤ ${node.threshold}`, bgcolor: colour("card") });
      } else {
        const label = `<b>${(100 * node.chance).toFixed(1)}%</b> of ${node.rows.toLocaleString("en")}`;
        Object.assign(box, { y: leaves++, text: label, bgcolor: colour(node.churns ? "bad-wash" : "good-wash") });
      }
      boxes.push(box);
      return box.y;
    }
    place(root, 0);
    Object.assign(element.style, { height: `${40 + 36 * leaves}px`, width: `${175 * deepest + 130}px` });
    return plot(element, [{ x, y, mode: "lines", line: { color: colour("guide"), width: 1 }, hoverinfo: "skip" }], {
      xaxis: { visible: false, range: [-0.02, deepest + 0.65] },
      yaxis: { visible: false, range: [leaves - 0.4, -0.6] },
      annotations: boxes.map((box) => ({ ...box, font: { size: 11 } })),
    });
  }

  Object.assign(Ebbwatch.charts, {
    roc: shares("False alarms among those who stayed", "Churners found"),
    calibration: shares("Mean risk", "Share who churned", { mode: "lines+markers" }),
    survival: byMonth(1, "Survival", "hv"),
    hazard: byMonth(2, "Monthly hazard", "linear"),
    lift, cuts, tree,
  });
})();
