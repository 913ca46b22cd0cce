// A Plotly chart as an element of the page, in the page's colours.
import { colour } from "../theme.js";

const TOOLS = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]];

let loading;

/** Plotly takes most of a first visit's time, so it is fetched only once a page with a chart is on show. */
const loadPlotly = () => (loading ??= new Promise((resolve) => {
  const onerror = () => { loading = null; resolve(); }; // the next refresh tries again
  document.head.append(Object.assign(document.createElement("script"), { src: "/static/plotly/plotly.min.js", onload: resolve, onerror }));
}));

/** Plotly reads tags and entities in a label. Text that is not ours passes through this, and never into a template. */
export const plain = (label) => String(label).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function styled({ xaxis, yaxis, ...layout }, height) {
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("soft", 0.5), linecolor: colour("line"), automargin: true };
  const title = ({ title: text, ...rest } = {}) => ({ ...rest, title: { text, standoff: 8, font: { size: 12 } } });
  return {
    height,
    margin: { l: 8, r: 8, t: 26, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 0, yref: "container", yanchor: "bottom", traceorder: "normal", font: { color: colour("text") } },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") }, namelength: -1 },
    modebar: { color: colour("soft", 0.6), activecolor: colour("accent") },
    // On a touch screen a drag scrolls the page, until a tool is chosen.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    // While this stays the same, a redraw keeps the user's zoom and hidden series.
    uirevision: location.hash || "#/",
    ...layout,
    xaxis: { ...axis, showgrid: false, showline: true, spikecolor: colour("soft"), spikethickness: -1, ...title(xaxis) },
    yaxis: { ...axis, ...title(yaxis) },
  };
}

class Chart extends HTMLElement {
  #drawnAs = "";
  #width = 0;
  #resizes = new ResizeObserver(() => this.clientWidth !== this.#width && this.draw());

  connectedCallback() {
    this.#resizes.observe(this);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    [this.#drawnAs, this.#width] = ["", 0];
    globalThis.Plotly?.purge(this);
  }

  /** A refresh hands over the new figure, in place of patching what Plotly drew. */
  takeOver(fresh) {
    this.figure = fresh.figure;
    if (!this.matches(":active")) this.draw();
  }

  async draw() {
    if (this.sketch && !globalThis.Plotly) await this.#showSketch();
    await loadPlotly();
    this.#width = this.clientWidth;
    if (!this.#width || !globalThis.Plotly) return;
    const { config, ...whole } = this.#whole();
    const [before, now] = [this.#drawnAs, JSON.stringify(whole)];
    if (now === before) return;
    this.#drawnAs = now;
    this.querySelector(".sketch")?.remove();
    await Plotly.react(this, { ...whole, config: { displaylogo: false, displayModeBar: true, modeBarButtons: TOOLS, showTips: false, ...config } });
    if (!before) this.on("plotly_click", ({ points }) => follow(points));
    if (!before && this.onrelayout) this.on("plotly_relayout", (changes) => this.onrelayout(this, changes));
  }

  #whole() {
    const { data, layout, config } = this.figure();
    return { data, config, layout: { ...styled(layout, this.clientHeight), width: this.#width } };
  }

  /** Returns once it is painted, since Plotly holds the page up while it starts. */
  async #showSketch() {
    this.#width = this.clientWidth;
    this.replaceChildren(this.sketch(this.#whole()) ?? "");
    const { left, right } = this.getBoundingClientRect();
    const isCutOff = (box) => box.left < left || box.right > right;
    for (const label of this.querySelectorAll("text")) if (isCutOff(label.getBoundingClientRect())) label.remove();
    await new Promise((resolve) => { requestAnimationFrame(() => setTimeout(resolve)); });
  }
}
customElements.define("remem-chart", Chart);

/** A point whose `customdata` is an address is a link. */
function follow(points) {
  const address = points.find((point) => typeof point.customdata === "string")?.customdata;
  if (address) location.hash = address;
}

/** `figure()` gives Plotly's { data, layout, config }. It is called again when the theme changes. `sketch` draws it until Plotly has loaded. */
export function chart(name, height, figure, sketch) {
  const node = Object.assign(new Chart(), { key: name, figure, sketch, role: "figure", ariaLabel: name });
  node.style.height = `${height}px`;
  return node;
}

export const redrawCharts = () => document.querySelectorAll("remem-chart").forEach((node) => node.draw());
