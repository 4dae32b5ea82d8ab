// One episode of a dataset: its cameras and its signals. The episode is kept in the page's address.
import { html, legendItem } from "./dom.js";
import { drawPanel } from "./plot.js";
import { getJson, query, setQuery, whenReady } from "./requests.js";

const view = document.getElementById("episode-view");
const [picker, video, note, grid] = ["select", "video", "[role=status]", ".panels"].map((one) => view.querySelector(one));

async function showSignals(path, current) {
  const { panels } = await getJson(path);
  if (!current()) return;
  grid.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  const plots = panels.map(() => html("div", { class: "plot" }));
  const legend = ({ series }) => html("ul", { class: "legend" }, ...series.slice(series.length === 1).map((one) => legendItem(one.label, one.colour, one.style)));
  grid.replaceChildren(...panels.map((panel, i) => html("div", { class: "panel" }, html("h3", {}, panel.title), plots[i], legend(panel))));
  panels.forEach((panel, i) => drawPanel(plots[i], panel));
}

async function showVideo(path, current) {
  video.hidden = true;
  await whenReady(path, (detail) => current() && Boolean((note.textContent = detail)));
  if (current()) [video.src, video.hidden, note.textContent] = [path, false, ""];
}

function show() {
  const episode = picker.value;
  const [path, current] = [`${view.dataset.api}/episodes/${episode}`, () => picker.value === episode];
  Promise.all([showSignals(path, current), video && showVideo(`${path}/video.mp4`, current)]).catch((error) => (note.textContent = error.message));
}

// An episode may have been chosen while the charts' library was still loading.
if (picker.value !== "0") setQuery({ episode: picker.value });
picker.value = query("episode");
picker.value ||= "0";
picker.addEventListener("change", () => {
  setQuery({ episode: picker.value });
  show();
});
video?.addEventListener("error", () => {
  note.textContent = "This browser could not play the video, which is H.264. On Linux, Firefox needs FFmpeg’s libraries for that.";
});
addEventListener("themechange", show);
show();
