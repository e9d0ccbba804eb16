// Draws a figure in the colours of the page around it. The widgets and the HTML report both start with this file.

const PLOT_CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  typesetMath: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d", "zoomIn2d", "zoomOut2d"],
};

function drawThemed(Plotly, element, figure, config = {}) {
  const style = getComputedStyle(element);
  const color = style.color;
  const paper = style.getPropertyValue("--pw-paper").trim() || "white";
  const layout = {
    ...figure.layout,
    width: element.clientWidth,
    font: { ...figure.layout?.font, color, family: style.fontFamily },
    hoverlabel: { bgcolor: paper, bordercolor: "#8c8c8c", font: { color }, ...figure.layout?.hoverlabel },
    modebar: { bgcolor: "rgba(0, 0, 0, 0)", color: "#8c8c8c", activecolor: color },
  };
  return Plotly.react(element, figure.data ?? [], layout, { ...PLOT_CONFIG, ...config });
}
