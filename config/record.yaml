# The run behind results/reference/: paper.yaml, with more seeds and some checks,
# but a shorter and simpler recipe for NORB.

experiments: [likelihood, classification, baselines, inference, tightness, timing, reverse_ais]

reverse_ais: {cases: 0}

mnist:
  reverse_ais: {cases: 100}

norb:                         # a dense Gaussian layer, no shifted pairs, and half the joint epochs
  gaussian_layer:
    {components: null, noise: 1.0, noise_exponent: 0.0, sample_noise: false, shifted_copies: 0, rate: 0.001,
     last_rate: null, sparsity_target: 0.1, sparsity_cost: 0.0, base_rate_biases: false}
  pretraining: {rate: 0.005, decay: 0.001, bottom_initial_sd: 0.001, sparsity_cost: 0.0, base_rate_biases: false}
  training: {epochs: 100, rate: 0.0003, last_rate: 0.000003, decay: 0.002, curve_points: 0}
  classification:
    {adam_rate: null, batch_size: 10000, epochs: 50, softmax_epochs: 5, initial_sd: 0.1, label_smoothing: 0.0, input_dropout: 0.0}
  inference: {counted: 0}

variations:
  more_seeds:
    datasets: [mnist]
    strategies: [MF-0, MF-1, MFRec-1, MF-5, MFRec-5, MF-Full, DBN]
    seeds: [1, 2]
  slower_ais:                 # do their bounds hold with five times the temperatures?
    datasets: [ocr_letters, norb]
    experiments: [likelihood]
    likelihood: {steps: 100000}
  third_seed_again:           # AIS warns of MFRec-1's and MF-5's bounds
    datasets: [mnist]
    strategies: [MF-1, MFRec-1, MF-5, MFRec-5]
    experiments: [likelihood]
    seeds: [2]
    likelihood: {steps: 100000}
  three_layers:               # does depth widen the gap of the paper's main claim?
    datasets: [mnist]
    strategies: [MF-1, MFRec-1]
    experiments: [likelihood]
    pretraining: {hidden: [500, 500, 1000]}
    training: {curve_points: 0}
  shifted:                    # as in the 2009 DBM paper, which had far more copies
    datasets: [norb]
    strategies: [MFRec-1]
    experiments: [classification]
    classification: {shifted_copies: 5, tune_gaussian_layer: true, epochs: 12, softmax_epochs: 1}
