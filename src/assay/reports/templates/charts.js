"use strict";

function draw(chart, room) {
  if (!room || chart.dataset.room === String(room)) return;
  chart.dataset.room = room;
  const spec = JSON.parse(chart.dataset.spec);
  spec.params[0].value = Math.min(spec.params[0].value, room);
  if (spec.autosize) spec.width = Math.min(spec.width, room);
  if (spec.usermeta) {
    const view = spec.config.view;
    const side = Math.min(view.continuousWidth, (room - 60) / spec.usermeta.squares - 8);
    view.continuousWidth = view.continuousHeight = side;
  }
  // `ast` interprets Vega's expressions, since the security policy forbids compiling them.
  const options = { mode: "vega-lite", renderer: "svg", ast: true, actions: false, defaultStyle: false };
  chart.drawn = vegaEmbed(chart, spec, options);
}

// A chart is drawn when its section is open, and again when its width changes.
function drawOpenCharts() {
  const charts = [...document.querySelectorAll(".chart")].filter((chart) => !chart.closest("details:not([open])"));
  const rooms = charts.map((chart) => chart.clientWidth);
  charts.forEach((chart, place) => draw(chart, rooms[place]));
}

function showCharts() {
  drawOpenCharts();
  new ResizeObserver(() => requestAnimationFrame(drawOpenCharts)).observe(document.body);
  for (const chart of document.querySelectorAll(".chart")) {
    // A diagram that was shrunk to fit the screen opens to its full size.
    chart.addEventListener("click", () => chart.classList.toggle("full-size"));
  }
}
