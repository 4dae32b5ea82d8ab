# Diamond: ACT, the two controls, PAC-ACT and PAC-ACT+.
name: diamond
task: diamond
methods: [act, act-long, act-fast, pac-act, pac-act-plus]
seeds: [22, 32, 42]
evaluation: {first_seed: 6000000}
