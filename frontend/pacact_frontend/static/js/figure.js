// A figure's card: fetches its description while it is open, and keeps its panels and downloads current.
import { cssColour, html, legendItem } from "./dom.js";
import { drawPanel } from "./plot.js";
import { address, getJson } from "./requests.js";

export class FigureCard {
  #card;
  #path;
  #selection;
  #panels = new Map();
  #latest = 0;

  /** `selection` gives the query that picks a seed and condition. */
  constructor(card, api, selection) {
    this.#card = card;
    this.#path = `${api}/figures/${card.id}.json`;
    this.#selection = selection;
    this.source = card.dataset.source;
    let wasOpen = card.open;
    card.addEventListener("toggle", () => {
      if (card.open && !wasOpen) this.refresh();
      wasOpen = card.open;
    });
    addEventListener("themechange", () => this.#panels.forEach(({ plot, data }) => drawPanel(plot, data)));
  }

  async refresh() {
    if (!this.#card.open) return;
    const placeholder = this.#card.querySelector(".placeholder");
    const request = ++this.#latest;
    try {
      const figure = await getJson(this.#path, this.#selection());
      if (request !== this.#latest) return;
      placeholder.textContent = placeholder.dataset.empty;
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
    this.#card.querySelector(".downloads").hidden = !figure.panels.length;
    for (const link of this.#card.querySelectorAll(".downloads a")) link.href = address(link.pathname, this.#selection());

    const layout = JSON.stringify([figure.columns, figure.panels.map((panel) => panel.title)]);
    if (layout !== grid.dataset.layout) {
      grid.dataset.layout = layout;
      this.#panels.forEach(({ plot }) => Plotly.purge(plot));
      this.#panels = new Map(figure.panels.map((panel) => [panel.title, { plot: html("div", { class: panel.shapes.length ? "plot square" : "plot" }) }]));
      grid.replaceChildren(...[...this.#panels].map(([title, { plot }]) => html("div", { class: "panel" }, html("h3", {}, title), plot)));
    }
    this.#showLegend(figure.panels.flatMap((panel) => panel.series));
    for (const panel of figure.panels) {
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
    if (!first || this.source !== "training") return;
    panel.plot.on("plotly_relayout", (change) => {
      if (!("xaxis.range[0]" in change || "xaxis.autorange" in change)) return;
      panel.range = change["xaxis.autorange"] ? null : { start: change["xaxis.range[0]"], end: change["xaxis.range[1]"] };
      this.#zoom(data.title);
    });
  }

  /** The server thins long curves, so a zoomed panel asks again for just its range. */
  async #zoom(title) {
    const figure = await getJson(this.#path, this.#panels.get(title).range ?? {});
    await this.#draw(figure.panels.find((panel) => panel.title === title));
  }
}
