# All three data sets in about an hour on two cores. The rest is as in paper.yaml.

data: {train_cases: 20000, train_on_validation: false}
gaussian_layer: {hidden: 500, epochs: 40}
pretraining: {hidden: [300, 500], epochs: 40, rate: 0.05}
training: {epochs: 40, last_rate: 0.00001, curve_points: 5, curve_steps: 2000}
likelihood: {steps: 20000}
classification: {epochs: 25, batch_size: 5000}
baselines: {tuning_cases: 2000}
tightness: {steps: 2000}

norb:
  data: {train_cases: 10000, test_cases: 5000, valid_toys: []}
  gaussian_layer: {hidden: 1000, epochs: 60, shifted_copies: 6}
  pretraining: {rate: 0.02}
  training: {rate: 0.002}
  classification: {epochs: 15, batch_size: 250, adam_rate: 0.002}
