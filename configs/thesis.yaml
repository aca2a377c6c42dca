# The best GGNN, GAT and MLP of Meusel's thesis for each task (its tables 6.2 to 6.4), for `paa tune`.
# Build the dataset with --pointee-sizes. docs/internals/research.md describes each key.

seed: [1, 2, 3]
epochs: 100
batch_size: 1024
learning_rate: 0.01
weight_decay: 0.0005
class_weighting: 1
rare_features: 0.0001
pointee_types: true
# The thesis leaves out the middle probabilities, which hardly occur.
rare_classes: 0.01

embedding_layers: 2
embedding_width: 64
embedding_dropout: 0.5
dropout: 0
readout_layers: 2
readout_width: 64
readout_dropout: 0.5

variants:
  - { task: probabilistic, propagation: ggnn, layers: 6, width: 64 }
  - { task: probabilistic, propagation: gat, layers: 2, width: 512 }
  - { task: probabilistic, propagation: mlp, layers: 6, width: 256 }
  - { task: conventional, propagation: ggnn, layers: 6, width: 64, rare_classes: 0.001 }
  - { task: conventional, propagation: gat, layers: 2, width: 64, rare_classes: 0.001 }
  - { task: conventional, propagation: mlp, layers: 2, width: 64, rare_classes: 0.001 }
