# The settings of the network that compiles use, for `scripts/train-model` and `paa tune`.
# docs/internals/research.md describes each key.

propagation: shipped
task: range
width: 32
layers: 3
batch_size: 4000
hint_epochs: 25
epochs: 3
learning_rate: 0.001
weight_decay: 0.1
readout_dropout: 0.5
embedding_dropout: 0.3
