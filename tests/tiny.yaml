# Every stage, the Gaussian layer included, as small as still learns something.
results: results/tiny
data: {train_cases: 500, test_cases: 200, real_valued: true}
gaussian_layer: {hidden: 60, epochs: 10, batch_size: 20}
pretraining: {hidden: [30, 20], epochs: 10, batch_size: 20}
training: {epochs: 3, batch_size: 50, chains: 20, curve_points: 2, curve_steps: 50}
likelihood: {steps: 300, runs: 20}
classification: {epochs: 4, softmax_epochs: 2, batch_size: 250}
baselines: {tuning_cases: 100}
inference: {gibbs_sweeps: 20, counted: 40}
tightness: {cases_a_class: 1, steps: 100, runs: 20}
reverse_ais: {steps: [10, 100], runs: 20, cases: 10}
timing: {rounds: 2, updates: 2}
