// The replay's controls. The episode, the two policies and the paused step are kept in the page's address.
import { downloadMovie, drawCameras } from "./cameras.js";
import { html, legendItem } from "./dom.js";
import { drawForecast } from "./forecast.js";
import { Demos } from "./replay_demos.js";
import { drawBand, drawTopView, drawTrace, forceScale, viewOf } from "./replay_drawing.js";
import { commanded, ending, measured, withUnit } from "./replay_readout.js";
import { getJson, query, setQuery } from "./requests.js";

const NO_PATH = { step: [] };
const UNKNOWN_RATE_HZ = 10;
const hasImages = ({ renders }) => Boolean(renders.cameras || renders.observed);
const byId = (id) => document.getElementById(id);

export class Replay {
  #path;
  #selection;
  #data;
  #demos = new Demos(byId("replay"), () => this.#data && this.#drawBands());
  #tested = false;
  #shown = [];
  #showers = [];
  #step = Number(query("step")) || Infinity;
  #steps = 1;
  #frame = null;
  #saving;
  #latest = 0;

  constructor(api, selection) {
    this.#path = `${api}/replay`;
    this.#selection = selection;
    byId("play").addEventListener("click", () => (this.#frame ? this.#pause() : this.#play()));
    byId("scrub").addEventListener("input", (event) => this.#seek(Number(event.target.value)));
    byId("cameras").checked = Boolean(query("cameras"));
    byId("cameras").addEventListener("change", ({ target }) => {
      setQuery({ cameras: target.checked ? 1 : null });
      this.#build();
    });
    byId("protocol").addEventListener("change", ({ target }) => {
      this.#step = Infinity;
      setQuery({ protocol: target.value, episode: null, step: null, left: null, right: null });
      this.refresh();
    });
    byId("signal").addEventListener("change", ({ target }) => {
      setQuery({ signal: target.value });
      this.#build();
    });
    addEventListener("keydown", (event) => this.#onKey(event));
    byId("episode").addEventListener("change", (event) => {
      this.#pause();
      this.#step = Infinity;
      setQuery({ episode: event.target.value, step: null });
      this.refresh();
    });
    for (const side of document.querySelectorAll(".track")) {
      side.querySelector("select").addEventListener("change", ({ target }) => this.#choose(side.dataset.side, target.value));
      side.querySelector(".movie").addEventListener("click", ({ target }) => downloadMovie(target, this.#shown.find((track) => track.side === side), this.#data.episode));
    }
    new ResizeObserver(() => this.#data && this.#build()).observe(byId("trace"));
  }

  /** What a link needs to open this very view. */
  moment() {
    this.#pause();
    const [left, right] = this.#shown.map((track) => track.variant);
    return { ...this.#selection(), protocol: byId("protocol").value, episode: this.#data.episode, step: Number(byId("scrub").value), left, right };
  }

  /** While training runs, validations keep arriving. */
  follow() {
    if (byId("protocol").value === "validation" && !this.#frame && !byId("replay").contains(document.activeElement)) this.refresh();
  }

  /** Until there are test episodes it shows those of validation. */
  async refresh(tested = this.#tested) {
    this.#tested = tested;
    const protocol = (byId("protocol").value = query("protocol") ?? (tested ? "completion" : "validation"));
    const placeholder = document.querySelector("#replay .placeholder");
    placeholder.textContent = placeholder.dataset.empty;
    const request = ++this.#latest;
    let data = null;
    try {
      const available = protocol === "validation" ? document.querySelector("#status[data-validated=yes]") : tested;
      if (available) data = await getJson(this.#path, { ...this.#selection(), protocol, episode: query("episode"), pair: true, left: query("left"), right: query("right") });
    } catch (error) {
      if (error.status !== 404) placeholder.textContent = `The replay could not be loaded. ${error.message}`;
    }
    if (request !== this.#latest) return;
    if (data && JSON.stringify(data) === JSON.stringify(this.#data)) return;
    this.#data = data;
    placeholder.hidden = Boolean(data);
    document.querySelector(".player").hidden = !data;
    if (data) this.#build();
    else byId("protocol").disabled = false;
  }

  /** Choosing the policy that the other side shows swaps the two. */
  #choose(side, variant) {
    const [left, right] = this.#shown.map((track) => track.variant);
    const chosen = { left, right, [side]: variant };
    setQuery(chosen.left === chosen.right ? { left: right, right: left } : chosen);
    this.refresh();
  }

  #build() {
    const data = this.#data;
    const sides = [...document.querySelectorAll(".track")];
    sides[1].hidden = data.tracks.length < 2;
    const shown = (this.#shown = sides.slice(0, data.tracks.length).map((side, index) => {
      const track = data.tracks[index];
      return { ...track, side, path: track.path ?? NO_PATH };
    }));
    const view = viewOf(data.drawing, shown.map(({ path }) => path));
    this.#steps = Math.max(1, ...shown.map(({ path }) => path.step.length));
    Object.assign(byId("scrub"), { min: 1, max: this.#steps });
    this.#listEpisodes(shown);
    this.#offerControls(shown);
    const colouredByForce = data.limits_n && shown.some(({ path }) => path.x_mm && path.peak_force_n);
    byId("force-scale").replaceChildren(...(colouredByForce ? forceScale(data.limits_n) : []));
    this.#showers = shown.map((track) => this.#buildTrack(track, view));
    this.#drawBands();
    const signal = this.#listSignals();
    byId("tracing").hidden = !signal;
    if (signal) this.#showers.push(drawTrace(byId("trace"), signal, data.limits_n, shown, this.#steps, (step) => this.#seek(step)));
    this.#show(Math.floor(Math.min(this.#step, this.#steps)));
  }

  /** Leaves out each control that would do nothing. */
  #offerControls(shown) {
    for (const option of byId("protocol").options) option.hidden = option.disabled = !this.#data.protocols.includes(option.value);
    if (byId("protocol").selectedOptions[0]?.disabled) byId("protocol").value = this.#data.protocols[0];
    byId("protocol").disabled = this.#data.protocols.length < 2;
    const anyImages = shown.some(hasImages);
    byId("cameras").disabled = !anyImages;
    for (const control of document.querySelectorAll("#replay .needs-images")) control.hidden = !anyImages;
    byId("replay-subject").textContent = shown.length < 2 ? "One episode, step by step." : "The same episode under two policies.";
  }

  /** Returns a function that shows a given step on the track's side. */
  #buildTrack(track, view) {
    const data = this.#data;
    const { side, path } = track;
    const [picker, views, readout, action] = ["select", ".views", ".readout", ".action"].map((selector) => side.querySelector(selector));
    side.querySelector(".swatch").style.background = track.colour;
    picker.replaceChildren(...data.variants.map((variant) => new Option(data.labels[variant], variant, false, variant === track.variant)));
    picker.disabled = data.variants.length < 2;
    side.querySelector(".outcome").textContent = ending(track, data.episode);
    side.querySelector(".movie").hidden = !track.renders.video;
    views.hidden = !byId("cameras").checked || !hasImages(track);
    const showView = drawTopView(side.querySelector("svg"), data, track, view);
    const showCameras = views.hidden ? null : drawCameras(views, track, data.episode);
    const showForecast = drawForecast(side.querySelector(".forecast"), track);
    return (step) => {
      const index = Math.min(step, path.step.length) - 1;
      showView?.(index);
      showCameras?.(index);
      showForecast?.(index);
      readout.textContent = measured(path, index, data.drawing);
      action.textContent = commanded(path, index);
    };
  }

  #drawBands() {
    const known = this.#shown.map((track) => this.#demos.of(track.demos_job));
    this.#shown.forEach(({ side }, index) => drawBand(side.querySelector("svg"), known[index].paths ?? []));
    const counts = [...new Set(known.flatMap(({ paths }) => paths?.length ?? []))];
    const key = counts.length ? [legendItem(`paths of ${counts.join(" and ")} demonstrations`, "var(--band)", "block")] : [];
    const notes = [...new Set(known.flatMap(({ note }) => note ?? []))];
    byId("band-key").replaceChildren(...key, ...notes.map((note) => html("li", {}, note)));
  }

  /** The keys work while the replay is on screen, and nothing that needs them has the focus. */
  #onKey(event) {
    const { top, bottom } = byId("replay").getBoundingClientRect();
    const typing = event.target.closest("textarea, select, dialog, input:not([type=range], [type=checkbox])");
    const pressing = event.key === " " && event.target.closest("button, summary, [type=checkbox]");
    if (!this.#data || bottom < 0 || top > innerHeight || typing || pressing || event.ctrlKey || event.metaKey || event.altKey) return;
    const [now, stride] = [Number(byId("scrub").value), event.shiftKey ? 10 : 1];
    const turn = (id, by) => {
      byId(id).selectedIndex = Math.max(0, Math.min(byId(id).selectedIndex + by, byId(id).length - 1));
      byId(id).dispatchEvent(new Event("change"));
    };
    const traced = (this.#shown.at(-1).path[byId("signal").value] ?? []).map(Number);
    const action = {
      " ": () => byId("play").click(),
      arrowleft: () => this.#seek(now - stride),
      arrowright: () => this.#seek(now + stride),
      "[": () => turn("episode", -1),
      "]": () => turn("episode", 1),
      "-": () => turn("speed", -1),
      "+": () => turn("speed", 1),
      "=": () => turn("speed", 1),
      p: () => this.#seek(traced.indexOf(Math.max(...traced)) + 1),
      c: () => byId("cameras").click(),
    }[event.key.toLowerCase()];
    if (action) event.preventDefault();
    action?.();
  }

  /** Returns the signal to trace. */
  #listSignals() {
    const { signals, action } = this.#data;
    const chosen = signals.find(({ name }) => name === query("signal")) ?? signals[0];
    byId("signal").replaceChildren(...signals.map((signal) => new Option(withUnit(signal), signal.name, false, signal === chosen)));
    byId("signal-note").textContent = action && chosen?.name.startsWith("action_") ? `An action is: ${action}.` : "";
    return chosen;
  }

  #listEpisodes(shown) {
    const options = shown[0].episodes.episode.map((episode) => {
      const failed = shown.filter(({ episodes }) => (episodes.end_reason[episodes.episode.indexOf(episode)] ?? "success") !== "success");
      const note = failed.length ? ` (${failed.length === 2 ? "both" : this.#data.labels[failed[0].variant]} failed)` : "";
      return new Option(`Episode ${episode}${note}`, episode, false, episode === this.#data.episode);
    });
    byId("episode").replaceChildren(...options);
  }

  #show(step) {
    byId("scrub").value = step;
    const time = this.#data.control_hz ? ` · ${(step / this.#data.control_hz).toFixed(1)} s` : "";
    byId("clock").textContent = `step ${step} of ${this.#steps}${time}`;
    for (const show of this.#showers) show(step);
  }

  #seek(step) {
    this.#step = Math.max(1, Math.min(step, this.#steps));
    this.#show(this.#step);
    this.#pause();
  }

  #play() {
    if (this.#step >= this.#steps) this.#step = 1;
    byId("play").textContent = "Pause";
    let before;
    const advance = (now) => {
      this.#step += ((now - (before ?? now)) / 1000) * (this.#data.control_hz ?? UNKNOWN_RATE_HZ) * Number(byId("speed").value);
      before = now;
      if (this.#step >= this.#steps) return this.#seek(this.#steps);
      this.#show(Math.floor(this.#step));
      this.#frame = requestAnimationFrame(advance);
    };
    this.#frame = requestAnimationFrame(advance);
  }

  #pause() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    byId("play").textContent = "Play";
    // Browsers limit how often the address may change, and scrubbing would pass that limit.
    clearTimeout(this.#saving);
    this.#saving = setTimeout(() => setQuery({ step: this.#step < this.#steps ? Math.floor(this.#step) : null }), 200);
  }
}
