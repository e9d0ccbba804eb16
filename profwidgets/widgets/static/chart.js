
const THEME_CHECK_MS = 400;

async function loadPlotly(model) {
  const library = await model.widget_manager.get_model(model.get("_library"));
  if (!library.plotly) {
    // With `module` given and `define` hidden, the bundle neither sets a global nor registers with RequireJS.
    const module = { exports: {} };
    new Function("module", "exports", "define", library.get("source"))(module, module.exports, undefined);
    library.plotly = module.exports;
  }
  return library.plotly;
}

async function render({ model, el }) {
  const plot = document.createElement("div");
  plot.className = "pw-chart";
  el.append(plot);
  const Plotly = await loadPlotly(model);
  let isListening = false;
  let drawnWidth = 0;
  let drawnColour;

  function listen() {
    isListening = true;
    plot.on("plotly_click", ({ points: [point] }) => {
      const customdata = point.customdata ?? (point.data.customdata?.length === 1 ? point.data.customdata[0] : null);
      model.send({ type: "click", point: { customdata, x: point.x, y: point.y, trace: point.curveNumber } });
    });
    plot.on("plotly_relayout", (changes) => model.send({ type: "relayout", changes }));
  }

  function draw() {
    // A hidden chart has no width to lay out in; it is drawn when it appears.
    drawnWidth = plot.clientWidth;
    if (!drawnWidth) return;
    drawnColour = getComputedStyle(plot).color;
    drawThemed(Plotly, plot, JSON.parse(model.get("_spec")), model.get("_config"));
    if (!isListening) listen();
  }

  const resizes = new ResizeObserver(() => plot.clientWidth !== drawnWidth && requestAnimationFrame(draw));
  resizes.observe(plot);
  // No event tells when another theme's style sheet has taken effect.
  const themeCheck = setInterval(() => drawnWidth && getComputedStyle(plot).color !== drawnColour && draw(), THEME_CHECK_MS);
  model.on("change:_spec", draw);
  return () => {
    resizes.disconnect();
    clearInterval(themeCheck);
    model.off("change:_spec", draw);
    Plotly.purge(plot);
  };
}

export default { render };
