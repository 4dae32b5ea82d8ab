# Cross: ACT with and without the tip's history, PAC-ACT and PAC-ACT+.
name: cross
task: cross
seeds: [22, 32, 42]
evaluation: {first_seed: 3000000}
