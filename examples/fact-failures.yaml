name: fact-failures
task: contour
evaluation: {first_seed: 6000000}
seeds: [22, 32, 42]
demos: {episodes: 10}
methods:
  - {method: fact, label: without failures, overrides: {failures: {episodes: 0}}}
  - {method: fact, label: with failures}
  - {method: fact, label: imitating failures, overrides: {failure_loss: {imitate: true}}}
  - {method: fact, label: best of 4, overrides: {sampling: {candidates: 4}}}
  - {method: fact, label: best of 4 without failures, overrides: {failures: {episodes: 0}, sampling: {candidates: 4}}}
