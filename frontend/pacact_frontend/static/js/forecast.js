// What FACT expected of the chunk that is being played.

/** Returns a function that shows a given step. */
export function drawForecast(place, { forecasts }) {
  place.hidden = !forecasts?.length;
  if (place.hidden) return null;
  const [meter, number, figure] = ["meter", "output", "figure"].map((tag) => place.querySelector(tag));
  return (step) => {
    const { progress } = forecasts.findLast((forecast) => forecast.step <= step) ?? forecasts[0];
    meter.value = progress;
    number.textContent = `${Math.round(100 * progress)}%`;
    // No frame follows an episode's last chunk, so the one before stays.
    const frames = forecasts.findLast((forecast) => forecast.frames && forecast.step <= step)?.frames;
    figure.hidden = !frames;
    if (frames) figure.firstElementChild.src = `data:image/jpeg;base64,${frames}`;
  };
}
