# The thesis's GGNN with all that it lacks, for `paa tune`. docs/internals/research.md describes each key.

seed: [1, 2, 3]

value_nodes: true
node_details: true
operand_positions: true
reverse_edges: true
compare_readout: true
kinship: true
access_paths: true
sample_weights: true

width: 32
embedding_width: 32
batch_size: 32
learning_rate: 0.005
anneal: true
weight_decay: 0
class_weighting: 0.25
batch_norm: false
embedding_dropout: 0
readout_dropout: 0

variants:
  - { task: probabilistic, epochs: 18 }
  - { task: conventional, epochs: 6 }
