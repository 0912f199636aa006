# The library's defaults on small sets of bits, beside simpler models. Its other settings are in paper.yaml.

datasets: [mnist_sample]
strategies: []
experiments: [defaults]
defaults:
  sets: [NLTCS, Mushrooms, NIPS-0-12, clusters, 2 clusters, 8 clusters, Ising]
