# The paper's experiment, and the defaults under every other scale.
# dbmlib/workflow/config/schema.py checks these keys; docs/workflow.md shows how to override them.

datasets: [mnist, ocr_letters, norb]
strategies: [MF-0, MF-1, MFRec-1, MF-5, MFRec-5, MF-Full]
seeds: [0]                    # the first makes the tables' cells; the others give their spread
experiments: [likelihood, classification, baselines, inference, tightness, timing]
threads: 1                    # for each job
own_data: {}                  # a file to run on instead, as in docs/own-data.md
variations: {}                # named changes to run beside the main settings, as in settle.yaml

data:
  train_cases: null           # null keeps them all
  test_cases: null            # also limits the validation split
  train_on_validation: false  # for final models, once the settings are chosen
  test_on_validation: false   # while they are being chosen: the test cases are then not used
  real_valued: false          # if true, a Gaussian layer turns the inputs into bits
  valid_toys: []              # NORB: validate on the toys of these numbers, and not on random pairs
  even_lighting: false        # NORB: give every image the same brightness and contrast
  one_scale: false            # NORB: one standard deviation for all inputs, and not one each

gaussian_layer:
  hidden: 4000
  epochs: 100
  batch_size: 100
  rate: 0.001
  last_rate: null             # null keeps the rate constant
  decay: 0.001
  initial_sd: 0.01
  components: null            # if set, the layer learns on this many principal components
  sample_noise: false
  sparsity_target: 0.1
  sparsity_cost: 0.0
  base_rate_biases: false
  shifted_copies: 0
  noise_exponent: 0.0
  noise: 1.0                  # a visible unit's sd, as a share of the inputs' own

pretraining:                  # of the DBM, and of the DBN baseline
  hidden: [500, 1000]
  epochs: 100                 # for each layer
  batch_size: 100
  rate: 0.05
  decay: 0.001
  momentum: 0.9
  early_momentum: 0.5
  early_epochs: 5
  epochs_per_k: 20            # above the first layer, CD's k grows by one this often
  bottom_initial_sd: 0.001
  upper_initial_sd: 0.01
  centered: false
  sparsity_target: 0.1
  sparsity_cost: 0.0
  base_rate_biases: false

training:
  epochs: 200
  batch_size: 100
  chains: 100
  gibbs_sweeps: 5
  temperatures: 1             # the chains are not tempered
  data_sweeps: 0
  negative: mean_field        # the chains' statistics, as in the 2009 code; or averaged
  rate: 0.005                 # falls geometrically to last_rate
  last_rate: 0.00002
  constant_fraction: 0.0      # the rate falls from the first update
  decay: 0.0002
  momentum: 0.9
  early_momentum: 0.5
  early_epochs: 5
  sparsity_target: 0.1
  sparsity_cost: 0.001
  top_sparsity_cost: 0.001
  sparsity_damping: 0.9
  tolerance: 0.0001           # MF-Full stops when no marginal moves this much,
  max_sweeps: 50              # or after this many sweeps
  centered: false             # the gradient; the paper has neither this,
  average_epochs: 0           # nor the mean of the parameters over the last epochs
  curve_points: 8             # epochs at which the learning curve's bound is estimated,
  curve_steps: 5000           # each by AIS with this many temperatures

likelihood:
  steps: 20000
  runs: 100

classification:
  epochs: 50
  batch_size: 10000
  line_searches: 3
  softmax_epochs: 5           # the first epochs fit the softmax alone
  top_with_softmax: false
  initial_sd: 0.1
  label_smoothing: 0.0
  dropout: 0.0                # the share of hidden units that each case leaves out,
  input_dropout: 0.0          # and of inputs; the paper has none
  adam_rate: null             # if set, Adam takes one step a batch, in place of the line searches
  tune_gaussian_layer: false  # real-valued data: that layer's weights learn too
  shifted_copies: 0           # NORB: also learn from so many copies, moved by up to 6 pixels
  tuning_seed: null           # to fine-tune one model again, under another seed than its own

baselines:                    # the SVM's grid; K-NN has no settings
  tuning_cases: 5000          # training cases, and validation cases, for each point
  costs: [1, 10, 100]
  widths: [0.5, 1, 2, 4]      # the RBF kernel's gamma, in units of 1 / (inputs * their variance)

inference:
  gibbs_sweeps: 10000         # before the samples are shown
  counted: 0                  # further samples, to count by label

tightness:
  cases_a_class: 0            # 0 skips it
  steps: 5000
  runs: 100

timing:
  rounds: 20                  # of inference on 100 cases
  updates: 50                 # of training
  full_size: false            # also time inference at NORB's 68 million parameters

reverse_ais:                  # not in the paper: add it to the experiments to run it
  steps: [100, 1000, 5000, 20000, 100000]
  runs: 100                   # forward
  cases: 100                  # test cases to run back from; 0 skips it
  runs_a_case: 2

# Four more experiments, on RBMs. rbm.yaml runs them.

rbm_learners:
  learners: [CD-1, CD-3, CD-25, PCD-1, PCD-5, FPCD-1]
  sizes: [20, 500]            # hidden units; up to 20 are scored exactly, and more by AIS
  epochs: 100
  rates: [0.1, 0.02]          # each learner gets the one that is best on the validation cases
  pilot_epochs: 10            # after this many epochs
  fall: 200                   # the first rate over the last
  decay: 0.0001
  centered: true              # the gradient; see docs/rbm.md
  curve_points: 6
  curve_steps: 3000
  steps: 30000                # of the final AIS
  runs: 100

reconstruction:
  sizes: [20, 500]
  epochs: 100
  rate: 0.02
  last_rate: 0.002
  decay: 0.0
  centered: true
  curve_points: 8
  curve_steps: 5000

bayesian:
  rbm_cases: [10, 30, 100, 1000]  # drawn from a known 8 x 3 RBM
  rbm_seeds: 10
  digit_cases: [50, 150, 500]
  digit_seeds: 5
  missing: [0.15, 0.3, 0.5]   # shares of the pixels, at the most digits
  updates: 2000
  draws: 100                  # from the posterior, for the averaged prediction

scarce_labels:
  labels: [100, 1000, 10000, 50000]
  hidden: 500
  updates: 5000               # however many labels there are
  rates: [0.03, 0.15]         # each objective gets the one that is best on the validation cases
  generative_weights: [0.01, 0.1]  # one hybrid each

# And one on the library's defaults. defaults.yaml runs it.

defaults:
  sets: [NLTCS, Mushrooms, NIPS-0-12, clusters, Ising]  # docs/defaults.md says where the first three go
  repeats: 3                  # seeds
  plain: [[23]]               # the hidden layers of models that see only the training cases,
  stopped: [[200], [50, 50]]  # and of those that stop early on the validation cases
  components: [2, 4, 8, 16, 32, 64, 128]  # the mixture gets the best on the validation cases
  steps: 3000                 # of AIS

mnist:
  data: {train_on_validation: true}
  classification: {epochs: 40}
  tightness: {cases_a_class: 10}

ocr_letters:
  pretraining: {hidden: [2000, 2000]}
  classification: {epochs: 100}

norb:
  data: {train_on_validation: true, real_valued: true, valid_toys: [6, 8], even_lighting: true, one_scale: true}
  gaussian_layer:
    components: 400           # the layer learns on these leading principal components
    noise: 3.0
    noise_exponent: 0.25      # a component's noise grows as its own sd to this power
    sample_noise: true
    shifted_copies: 12        # unlabelled, for every generative stage; the paper mentions none
    rate: 0.007
    last_rate: 0.001
    sparsity_target: 0.03
    sparsity_cost: 20
    base_rate_biases: true
  pretraining:
    hidden: [4000, 4000]
    rate: 0.01
    decay: 0.0002
    bottom_initial_sd: 0.01
    sparsity_target: 0.1
    sparsity_cost: 0.1
    base_rate_biases: true
  training: {rate: 0.001, last_rate: 0.00001}
  classification:             # the paper's conjugate gradients overfit the training toys
    adam_rate: 0.0005
    batch_size: 250
    epochs: 20
    softmax_epochs: 2
    initial_sd: 0.0
    label_smoothing: 0.3
    input_dropout: 0.5
  inference: {counted: 1000}
  timing: {full_size: true}
