# A correction, learnt from reward, on a frozen Diffusion Policy that has seen ten demonstrations of Contour.
name: contour-residual
task: contour
demos: {episodes: 10}
methods: [diffusion, residual]
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
