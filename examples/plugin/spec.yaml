name: plugin
task: contour
methods:
  - act
  - mlp
  - pac-act
  - {method: pac-act, label: without spikes, overrides: {reward: {spike: 0.05}}}
  - rwr
sweep:
  rwr.temperature: [0.5, 2]
