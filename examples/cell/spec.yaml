# pacact run examples/cell/spec.yaml --cell examples/cell --out runs/cell
name: dome
task: cell
methods: [act, pac-act-plus]
