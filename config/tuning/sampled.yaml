# Full-length MNIST runs with a sampled data phase, scored on the validation cases alone.
# Compare them by log P(v), since the bound is loose. docs/choices.md says what they show.

datasets: [mnist]
strategies: [MFRec-1]
experiments: [likelihood, classification]

data: {train_on_validation: false, test_on_validation: true}
training:
  {data_sweeps: 1, negative: averaged, top_sparsity_cost: 0.001, centered: true,
   rate: 0.01, last_rate: 0.0005, average_epochs: 40, curve_points: 0}
likelihood: {runs: 200}
classification:
  {adam_rate: 0.002, batch_size: 250, epochs: 100, softmax_epochs: 2, dropout: 0.5, input_dropout: 0.2}

variations:
  less_decay: {experiments: [likelihood], training: {decay: 0.00004}}
  higher_rate: {experiments: [likelihood], training: {rate: 0.025, last_rate: 0.001}}
  rbm: {experiments: [likelihood], pretraining: {hidden: [1138]}}  # as many weights
  more_data_sweeps: {experiments: [likelihood], training: &five {data_sweeps: 5}}
  # That helps, so the rest build on it.
  wide_top: {pretraining: {hidden: [500, 2000]}, training: *five}
  three_layers:  # at the main run's rate, its middle layer falls silent within ten epochs
    pretraining: {hidden: [500, 500, 2000]}
    training: {<<: *five, rate: 0.003, last_rate: 0.0003}
