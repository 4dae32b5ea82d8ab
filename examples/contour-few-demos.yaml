# Contour from ten demonstrations, where ACT has failures and force spikes.
name: contour-few-demos
task: contour
demos: {episodes: 10}
methods: [act, act-long, act-fast, pac-act, pac-act-plus]
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
