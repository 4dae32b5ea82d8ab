# Cross: ACT with and without the tip's history, the two controls, PAC-ACT and PAC-ACT+.
name: cross
task: cross
methods:
  - act
  - {method: act, label: "act, no history", overrides: {act: {tip_history: 0}}}
  - act-long
  - act-fast
  - pac-act
  - pac-act-plus
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
