// A figure's card: fetches its description while it is open, and keeps its panels and downloads current.
import { cssColour, html, legendItem } from "./dom.js";
import { figureAddress, openExport, pointDownloads } from "./exporting.js";
import { drawPanel } from "./plot.js";
import { address, getJson } from "./requests.js";

/** While a run is live, a figure waits this many times as long as it took to load before it asks again. */
const REST_FACTOR = 10;

export class FigureCard {
  #card;
  #experiments;
  #selection;
  #description;
  #panels = new Map();
  #latest = 0;
  #restUntil = 0;

  /** `experiments` are ids, and `selection` gives the query that picks a seed and condition. */
  constructor(card, experiments, selection) {
    this.#card = card;
    this.#experiments = experiments;
    this.#selection = selection;
    card.querySelector(".export").addEventListener("click", () => openExport(this.#block(), this.#description));
    card.open ||= location.hash === `#${card.id}`;
    this.source = card.dataset.source;
    let wasOpen = card.open;
    card.addEventListener("toggle", () => {
      if (card.open && !wasOpen) this.refresh();
      wasOpen = card.open;
    });
    addEventListener("themechange", () => this.#panels.forEach(({ plot, data }) => drawPanel(plot, data)));
  }

  #block() {
    return { kind: "figure", name: this.#card.id, experiments: this.#experiments, ...this.#selection() };
  }

  #fetch(range) {
    return getJson(figureAddress({ ...this.#block(), ...range }, "json"));
  }

  /** Where the episodes behind a panel are listed, from a force of `from` on. */
  #episodesAddress({ from_x: threshold, ...filters }, from) {
    return address(`/experiments/${this.#experiments[0]}/episodes`, { ...filters, seed: this.#selection().seed, [threshold]: from });
  }

  #frame({ title, episodes, guides, series }) {
    const frame = html("div", { class: "panel" }, html("h3", {}, title), this.#panels.get(title).plot);
    if (!episodes || this.#experiments.length > 1) return frame;
    const href = this.#episodesAddress(episodes, guides[0].value);
    frame.append(html("a", { class: "to-episodes", href }, `Episodes over ${guides[0].label}, or click the chart for another force`));
    const { plot } = this.#panels.get(title);
    plot.addEventListener("click", ({ clientX }) => {
      const { left, width } = plot.querySelector(".nsewdrag").getBoundingClientRect();
      const [from, to] = plot.layout.xaxis.range;
      const [first] = series;
      const stride = first.style === "bins" ? first.x[1] - first.x[0] : 1;
      const force = from + ((to - from) * Math.max(0, clientX - left)) / width;
      location.assign(this.#episodesAddress(episodes, stride * Math.floor(force / stride)));
    });
    return frame;
  }

  /** Keeps up with a live run, without letting a figure of hundreds of curves occupy the server. */
  async follow() {
    if (performance.now() >= this.#restUntil) await this.refresh();
  }

  async refresh() {
    if (!this.#card.open) return;
    const started = performance.now();
    this.#restUntil = Infinity;
    const placeholder = this.#card.querySelector(".placeholder");
    const request = ++this.#latest;
    try {
      const figure = await this.#fetch().finally(() => (this.#restUntil = started + REST_FACTOR * (performance.now() - started)));
      if (request !== this.#latest) return;
      const isUnderWay = document.querySelector("[data-active=yes]");
      placeholder.textContent = isUnderWay ? placeholder.dataset.empty : "Nothing that ran here gave data for this figure.";
      await this.#show(figure);
    } catch (error) {
      placeholder.textContent = `This figure could not be loaded. ${error.message}`;
    }
    placeholder.hidden = this.#panels.size > 0;
  }

  async #show(figure) {
    const grid = this.#card.querySelector(".panels");
    grid.style.setProperty("--columns", figure.columns);
    this.#card.querySelector(".caption").textContent = figure.title.split(": ").slice(1).join(": ");
    this.#card.querySelector(".tools").hidden = !figure.panels.length;
    this.#description = figure;
    pointDownloads(this.#card, this.#block());

    const layout = JSON.stringify([figure.columns, this.#selection(), figure.panels.map((panel) => panel.title)]);
    if (layout !== grid.dataset.layout) {
      grid.dataset.layout = layout;
      this.#panels.forEach(({ plot }) => Plotly.purge(plot));
      this.#panels = new Map(figure.panels.map((panel) => [panel.title, { plot: html("div", { class: panel.shapes.length ? "plot square" : "plot" }) }]));
      grid.replaceChildren(...figure.panels.map((panel) => this.#frame(panel)));
    }
    this.#showLegend(figure.panels.flatMap((panel) => panel.series));
    for (const panel of figure.panels) {
      if (figure !== this.#description) return;
      if (this.#panels.get(panel.title)?.range) await this.#zoom(panel.title);
      else await this.#draw(panel);
    }
  }

  #showLegend(series) {
    const items = new Map(series.map((one) => [one.label, legendItem(one.label, one.colour, one.style)]));
    if (series.some((one) => one.broken_x.length)) items.set(null, html("li", {}, html("b", { style: `color: ${cssColour("bad")}` }, "×"), "not finite"));
    this.#card.querySelector(".legend").replaceChildren(...items.values());
  }

  async #draw(data) {
    const panel = this.#panels.get(data.title);
    if (!panel || JSON.stringify(data) === JSON.stringify(panel.data)) return;
    const first = !panel.data;
    panel.data = data;
    await drawPanel(panel.plot, data);
    // Lets the browser show this panel before the next one is drawn. A hidden tab has no frames.
    if (first && !document.hidden) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (!first || this.source !== "training") return;
    panel.plot.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change || "xaxis.autorange" in change)) return;
      panel.range = change["xaxis.autorange"] ? null : { start: change["xaxis.range[0]"], end: change["xaxis.range[1]"] };
      this.#zoom(data.title);
    });
  }

  /** The server thins long curves, so a zoomed panel asks again for just its range. */
  async #zoom(title) {
    const figure = await this.#fetch(this.#panels.get(title).range);
    await this.#draw(figure.panels.find((panel) => panel.title === title));
  }
}
