// The camera views and the video of one recorded episode. A worker draws them when they are first asked for.
import { html, toast } from "./dom.js";
import { address, whenReady } from "./requests.js";

const NOT_OBSERVED = "This test holds no images of the policy's own. It observes none, or an earlier release tested it: then choose “Test it again”.";

const fileOf = (track, episode, name) => address(`/api/v1/jobs/${track.job}/recordings/${track.recording}/${episode}/${name}`, { variant: track.run_variant });

function loadImage(src) {
  return new Promise((resolve, reject) => {
    const image = new Image();
    image.onload = () => resolve(image);
    image.onerror = () => reject(new Error("The camera views could not be loaded."));
    image.src = src;
  });
}

/** The cameras at every step, large. Returns the element, and a function that shows a given step. */
async function sceneView({ columns, width, height }, file) {
  const sheet = await loadImage(file("cameras.png"));
  const canvas = html("canvas", { width, height, role: "img", "aria-label": "The cameras at this step" });
  const show = (index) => {
    const [left, top] = [(index % columns) * width, Math.floor(index / columns) * height];
    canvas.getContext("2d").drawImage(sheet, left, top, width, height, 0, 0, width, height);
  };
  return [html("div", { class: "scene" }, html("h3", {}, "The scene at this step"), canvas), show];
}

function captionOf({ camera, age, width, height }) {
  const earlier = age ? `, ${age} ${age === 1 ? "step" : "steps"} earlier` : "";
  return `${camera}${earlier} · ${width} × ${height} px`;
}

/** The images that the policy was given. They stay until it looks again. */
function observedView({ steps, inexact_steps: inexact, views, row_height: rowHeight, rows_per_sheet: rows }, file, onError) {
  const heading = html("h3");
  const warning = html("p", { class: "muted", hidden: "" }, "These differ from the images in the test: the worker simulates or renders otherwise than the machine that ran it.");
  const canvases = views.map((view) => html("canvas", { width: view.width, height: view.height, role: "img", "aria-label": `What the policy saw: ${captionOf(view)}` }));
  const figures = views.map((view, i) => html("figure", {}, canvases[i], html("figcaption", {}, captionOf(view))));
  const sheets = [];
  let wanted;

  async function draw(look) {
    const number = Math.floor(look / rows);
    const sheet = await (sheets[number] ??= loadImage(file(`observed-${number}.png`)));
    if (look !== wanted) return;
    views.forEach(({ left, width, height }, i) => {
      canvases[i].getContext("2d").drawImage(sheet, left, (look % rows) * rowHeight, width, height, 0, 0, width, height);
    });
    heading.textContent = `What the policy last saw, before step ${steps[look] + 1}`;
    warning.hidden = !inexact.includes(steps[look]);
  }

  const show = (index) => {
    const look = Math.max(0, steps.findLastIndex((step) => step <= index));
    if (look === wanted) return;
    wanted = look;
    draw(look).catch(onError);
  };
  return [html("div", { class: "observed" }, heading, html("div", {}, ...figures), warning), show];
}

/** Fills `place` with an episode's images, and returns a function that shows a given step. */
export function drawCameras(place, track, episode) {
  const file = (name) => fileOf(track, episode, name);
  const note = html("p", { class: "muted", role: "status" });
  const isCurrent = () => note.isConnected && !place.hidden;
  const report = (error) => (note.textContent = error.message);
  let views = [];
  let wanted;

  function show(index) {
    wanted = index;
    for (const [, showView] of views) showView(index);
  }

  async function load() {
    const layout = await whenReady(file("cameras.json"), (detail) => {
      note.textContent = detail;
      return isCurrent();
    });
    if (!layout) return;
    const scene = layout.width ? [await sceneView(layout, file)] : [];
    if (!isCurrent()) return;
    views = layout.observed ? [observedView(layout.observed, file, report), ...scene] : scene;
    note.textContent = layout.problem ?? (layout.observed ? "" : NOT_OBSERVED);
    place.prepend(...views.map(([element]) => element));
    show(wanted);
  }

  place.replaceChildren(note);
  load().catch(report);
  return show;
}

export async function downloadMovie(button, track, episode) {
  Object.assign(button, { disabled: true, textContent: "Rendering…" });
  try {
    const { problem } = await whenReady(fileOf(track, episode, "cameras.json"), (detail) => (button.title = detail));
    if (problem) toast(problem);
    html("a", { href: fileOf(track, episode, "replay.mp4"), download: "" }).click();
  } catch (error) {
    toast(error.message);
  }
  Object.assign(button, { disabled: false, textContent: "MP4", title: "" });
}
