# The paper's four ablations, and step-wise PPO, all from one weak ACT and with one budget.
name: ablations
task: contour
evaluation: {first_seed: 6000000}
demos: {episodes: 10}
posttrain: {steps: 154000, validations: 20}
methods:
  - act
  - pac-act
  - {method: pac-act, label: critic keeps decoder, overrides: {posttrain: {critic_keeps_decoder: true}}}
  - {method: pac-act, label: actor samples latent, overrides: {posttrain: {actor_samples_latent: true}}}
  - {method: pac-act, label: sparse, overrides: {reward: {sparse: true}}}
  - {method: pac-act, label: sparse without beta1, overrides: {reward: {sparse: true}, posttrain: {beta1: 0}}}
  - step-ppo
