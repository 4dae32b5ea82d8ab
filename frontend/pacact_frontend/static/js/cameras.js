// The camera views and the video of one recorded episode. A worker draws them when they are first asked for.
import { html, toast } from "./dom.js";
import { whenReady } from "./requests.js";

const folder = (track, episode) => `/api/v1/jobs/${track.job}/recordings/${track.recording}/${episode}`;

/** Returns a function that shows a given step. `place` holds a canvas and a line of text. */
export function drawCameras(place, track, episode) {
  const [canvas, note] = place.children;
  const path = (place.dataset.path = folder(track, episode));
  const current = () => place.dataset.path === path && !place.hidden;
  const sheet = new Image();
  let layout, wanted;

  function show(index) {
    wanted = index;
    if (!layout || !current()) return;
    const { columns, width, height } = layout;
    canvas.getContext("2d").drawImage(sheet, (index % columns) * width, Math.floor(index / columns) * height, width, height, 0, 0, width, height);
  }

  async function load() {
    const found = await whenReady(`${path}/cameras.json`, (detail) => current() && Boolean((note.textContent = detail)));
    if (!found) return;
    if (!found.width) return void (current() && (note.textContent = "This task has no camera."));
    await new Promise((onload, onerror) => Object.assign(sheet, { onload, onerror, src: `${path}/cameras.png` }));
    if (!current()) return;
    Object.assign(canvas, { width: found.width, height: found.height, hidden: false });
    [layout, note.textContent] = [found, ""];
    show(wanted);
  }

  canvas.hidden = true;
  load().catch((error) => current() && (note.textContent = error.message ?? "The camera views could not be loaded."));
  return show;
}

export async function downloadMovie(button, track, episode) {
  Object.assign(button, { disabled: true, textContent: "Drawing…" });
  try {
    await whenReady(`${folder(track, episode)}/cameras.json`, (detail) => (button.title = detail));
    html("a", { href: `${folder(track, episode)}/replay.mp4`, download: "" }).click();
  } catch (error) {
    toast(error.message);
  }
  Object.assign(button, { disabled: false, textContent: "MP4", title: "" });
}
