// The demonstrations' paths, which a worker traces once for each dataset.
import { getJson } from "./requests.js";

const LONGEST_WAIT_MS = 15_000;

/** Asks for each dataset's paths once the replay has come on screen, and calls `onChange` as answers arrive. */
export class Demos {
  #byJob = new Map();
  #onScreen;
  #onChange;

  constructor(element, onChange) {
    this.#onChange = onChange;
    this.#onScreen = new Promise((resolve) => {
      new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && resolve()).observe(element);
    });
  }

  /** What is known so far: `paths` in mm, or a `note` that says why there are none. */
  of(job) {
    if (job && !this.#byJob.has(job)) {
      this.#byJob.set(job, {});
      this.#load(job).catch((error) => this.#set(job, { note: error.message }));
    }
    return this.#byJob.get(job) ?? {};
  }

  #set(job, known) {
    this.#byJob.set(job, known);
    this.#onChange();
  }

  /** Nobody asked for these, so it asks ever more seldom while no worker answers. */
  async #load(job) {
    await this.#onScreen;
    for (let waitMs = 700; ; waitMs = Math.min(1.3 * waitMs, LONGEST_WAIT_MS)) {
      const { paths_mm: paths, detail } = await getJson(`/api/v1/jobs/${job}/demonstrations.json`);
      if (paths) return this.#set(job, paths.length ? { paths } : { note: "The demonstrations' paths could not be recovered." });
      this.#set(job, { note: detail });
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }
}
