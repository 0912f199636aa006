# The RBM learners of Li's slides, at full size. Their settings are in paper.yaml.

datasets: [mnist]
strategies: []
experiments: [rbm_learners, reconstruction, bayesian, scarce_labels, gated]

data: {train_on_validation: false}
