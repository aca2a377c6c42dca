# The thesis's whole search (its table 6.2): 45 runs for each task. Keys left out have its values.

task: [probabilistic, conventional]
layers: [2, 4, 6]
width: [64, 256, 512]
pointee_types: true

variants:
  - { propagation: ggnn }
  - { propagation: [gat, mlp], dropout: [0, 0.5] }
