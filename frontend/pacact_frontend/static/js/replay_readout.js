// The replay's words for one step.

const brief = (value) => (value === null ? "–" : Number(value.toPrecision(3)));

export const withUnit = ({ label, unit }) => (unit ? `${label} (${unit})` : label);

/** What the task measured at one step. */
export function measured(path, i, drawing) {
  if (i < 0) return "";
  const parts = [];
  if (path.force_n) parts.push(`${path.force_n[i].toFixed(1)} N (peak ${path.peak_force_n[i].toFixed(1)})`);
  if (path.z_mm) parts.push(`height ${path.z_mm[i].toFixed(1)} mm`);
  if (path.regions && drawing?.milestones.length) {
    parts.push(drawing.milestones[path.regions[i] - 1] ?? "approaching");
  } else {
    if (path.regions) parts.push(`${path.regions[i]} ${path.regions[i] === 1 ? "region" : "regions"}`);
    if (path.coverage) parts.push(`${Math.round(100 * path.coverage[i])}% covered`);
  }
  if (path.reward) parts.push(`reward ${brief(path.reward[i])}`);
  return parts.join(" · ");
}

/** The action that the policy gave at one step. */
export function commanded(path, i) {
  const columns = Object.keys(path).filter((name) => /^action_\d+$/.test(name));
  if (i < 0 || !columns.length) return "";
  const values = columns.map((name) => brief(path[name][i])).join(", ");
  return `action ${values}${path.clipped?.[i] ? " (clipped)" : ""}`;
}

/** How a track's episode ended, and its largest force. */
export function ending({ outcome, episodes }, episode) {
  const peak = episodes.max_peak_force_n?.[episodes.episode.indexOf(episode)] ?? null;
  return peak === null ? outcome : `${outcome} · peak ${peak.toFixed(1)} N`;
}
