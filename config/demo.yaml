# A few minutes, on the 10,000 digits that ship with the package. The rest is as in paper.yaml.

datasets: [mnist_sample]

pretraining: {hidden: [200, 200], epochs: 20}
training: {epochs: 20, rate: 0.02, last_rate: 0.001, curve_points: 4, curve_steps: 1000}
likelihood: {steps: 5000}
classification: {epochs: 15, batch_size: 2000}
baselines: {tuning_cases: 1000, costs: [10], widths: [1, 2]}
inference: {gibbs_sweeps: 2000}
tightness: {cases_a_class: 2, steps: 1000}
timing: {updates: 20}
