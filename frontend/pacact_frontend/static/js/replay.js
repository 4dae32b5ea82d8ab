// The replay's controls. The episode, the two policies and the paused step are kept in the page's address.
import { downloadMovie, drawCameras } from "./cameras.js";
import { drawForecast } from "./forecast.js";
import { drawTopView, drawTrace, forceScale, viewOf } from "./replay_drawing.js";
import { getJson, query, setQuery } from "./requests.js";

const NO_PATH = { step: [] };
const UNKNOWN_RATE_HZ = 10;
const SIGNAL_LABELS = { peak_force_n: "Peak force in each step (N)", force_n: "Force reading (N)", z_mm: "Height (mm)" };
const NOT_TRACED = /^(step|[xy]_mm|loose_.*)$/;
const byId = (id) => document.getElementById(id);

function outcome({ episodes, path }, episode) {
  const index = episodes.episode.indexOf(episode);
  if (index < 0) return "did not run this episode";
  const ending = `${episodes.end_reason[index]} after ${path.step.length} steps`;
  const peak = episodes.max_peak_force_n?.[index] ?? null;
  return peak === null ? ending : `${ending} · peak ${peak.toFixed(1)} N`;
}

/** What the task measured at one step, in words. */
function readout(path, i, drawing) {
  if (i < 0) return "";
  const parts = [];
  if (path.force_n) parts.push(`${path.force_n[i].toFixed(1)} N (peak ${path.peak_force_n[i].toFixed(1)})`);
  if (path.z_mm) parts.push(`height ${path.z_mm[i].toFixed(1)} mm`);
  if (path.regions && drawing?.milestones.length) {
    parts.push(drawing.milestones[path.regions[i] - 1] ?? "approaching");
  } else {
    if (path.regions) parts.push(`${path.regions[i]} regions`);
    if (path.coverage) parts.push(`${Math.round(100 * path.coverage[i])}% covered`);
  }
  if (path.reward && !path.force_n) parts.push(`reward ${path.reward[i]}`);
  if (path.clipped?.[i]) parts.push("action clipped");
  return parts.join(" · ");
}

/** The columns that can be traced over time. The first is the default: the peak force, or else the reward. */
function signalsOf(tracks) {
  const recorded = new Set(tracks.flatMap(({ path }) => Object.keys(path)));
  const ordered = new Set(["peak_force_n", "force_n", "reward", ...recorded]);
  return [...ordered].filter((name) => recorded.has(name) && !NOT_TRACED.test(name));
}

export class Replay {
  #path;
  #selection;
  #data;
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
      side.querySelector("select").addEventListener("change", (event) => {
        setQuery({ [side.dataset.side]: event.target.value });
        this.refresh();
      });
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
    const colouredByForce = data.limits_n && shown.some(({ path }) => path.x_mm && path.peak_force_n);
    byId("force-scale").replaceChildren(...(colouredByForce ? forceScale(data.limits_n) : []));
    const signal = this.#listSignals(shown);
    this.#showers = shown.map((track) => {
      const { side, path } = track;
      side.querySelector(".swatch").style.background = track.colour;
      side.querySelector("select").replaceChildren(...data.variants.map((variant) => new Option(variant, variant, false, variant === track.variant)));
      side.querySelector(".outcome").textContent = outcome(track, data.episode);
      const showView = drawTopView(side.querySelector("svg"), data, track, view);
      const views = side.querySelector(".views");
      side.querySelector(".movie").hidden = !path.step.length;
      views.hidden = !byId("cameras").checked || !path.step.length;
      const showCameras = views.hidden ? null : drawCameras(views, track, data.episode);
      const showForecast = drawForecast(side.querySelector(".forecast"), track);
      return (step) => {
        const index = Math.min(step, path.step.length) - 1;
        showView?.(index);
        showCameras?.(index);
        showForecast?.(index);
        side.querySelector(".readout").textContent = readout(path, index, data.drawing);
      };
    });
    this.#showers.push(drawTrace(byId("trace"), signal, data.limits_n, shown, this.#steps, (step) => this.#seek(step)));
    this.#show(Math.min(this.#step, this.#steps));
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
  #listSignals(shown) {
    const signals = signalsOf(shown);
    const chosen = signals.find((name) => name === query("signal")) ?? signals[0];
    byId("signal").replaceChildren(...signals.map((name) => new Option(SIGNAL_LABELS[name] ?? name, name, false, name === chosen)));
    return chosen;
  }

  #listEpisodes(shown) {
    const options = shown[0].episodes.episode.map((episode) => {
      const failed = shown.filter(({ episodes }) => (episodes.end_reason[episodes.episode.indexOf(episode)] ?? "success") !== "success");
      const note = failed.length ? ` (${failed.length === 2 ? "both" : failed[0].variant} failed)` : "";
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
