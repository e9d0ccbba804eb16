// Draws a figure in the colours of the page around it. The widgets and the HTML report both start with this file.

const PLOT_CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  typesetMath: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d", "zoomIn2d", "zoomOut2d"],
};

const NARROW = 640; // below this, a legend at the side leaves the plot too little room
const LEGEND_HEIGHT = 200;
const LABEL_SHARE = 0.4; // of the width, so that the plot keeps the larger part
const LETTER_WIDTH = 6.5;

// Row labels are cut in the middle, so that a narrow page leaves room for the plot. An entity counts as one letter.
function fittedRows(axis, width) {
  if (!axis?.ticktext) return axis;
  const most = Math.max(Math.floor((LABEL_SHARE * width) / LETTER_WIDTH), 12);
  const fitted = (text) => {
    const letters = text.match(/&#?\w+;|./gsu) ?? [];
    if (letters.length <= most || text.includes("<")) return text;
    const head = Math.ceil(most / 2);
    return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`.replace(/…+/g, "…");
  };
  return { ...axis, ticktext: axis.ticktext.map(fitted) };
}

function drawThemed(Plotly, element, figure, config = {}) {
  const style = getComputedStyle(element);
  const color = style.color;
  const paper = style.getPropertyValue("--pw-paper").trim() || "white";
  const layout = {
    ...figure.layout,
    width: element.clientWidth,
    ...(figure.layout?.yaxis && { yaxis: fittedRows(figure.layout.yaxis, element.clientWidth) }),
    font: { ...figure.layout?.font, color, family: style.fontFamily },
    hoverlabel: { bgcolor: paper, bordercolor: "#8c8c8c", font: { color }, ...figure.layout?.hoverlabel },
    modebar: { bgcolor: "rgba(0, 0, 0, 0)", color: "#8c8c8c", activecolor: color },
  };
  if (layout.legend?.orientation === "v" && layout.width < NARROW) {
    layout.legend = { ...layout.legend, orientation: "h", x: 0, y: 1, yanchor: "bottom" };
    layout.height += LEGEND_HEIGHT;
  }
  return Plotly.react(element, figure.data ?? [], layout, { ...PLOT_CONFIG, ...config });
}
