# Contour from ten demonstrations, where post-training has failures and force spikes to mend.
name: contour-few-demos
task: contour
demos: {episodes: 10}
seeds: [22, 32, 42]
