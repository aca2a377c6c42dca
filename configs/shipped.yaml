# The settings of the network that compiles use, for `scripts/train-model` and `paa tune`.
# docs/research.md describes each key.

propagation: shipped
task: range
width: 32
layers: 3
batch_size: 2000
epochs: 9
learning_rate: 0.005
weight_decay: 0.02
readout_dropout: 0.8
embedding_dropout: 0.1
