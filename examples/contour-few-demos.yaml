# Contour from ten demonstrations, where ACT has failures and force spikes.
name: contour-few-demos
task: contour
demos: {episodes: 10}
seeds: [22, 32, 42]
evaluation: {first_seed: 4000000}
