// Opening the tables of some checkpoints' real trials.
import { LEAVING, once } from "./acts.js";
import { showProblem } from "./dom.js";
import { send } from "./requests.js";

addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".comparing")) return;
  event.preventDefault();
  const checkpoints = new FormData(form, event.submitter).getAll("checkpoints");
  once(form, async () => {
    try {
      if (!checkpoints.length) throw new Error("Tick the checkpoints to compare.");
      location.assign((await send("POST", "/api/v1/trials/comparison", { checkpoints })).url);
      return LEAVING;
    } catch (error) {
      showProblem(form, error);
    }
  });
});
