# NORB at the paper's size with short joint training. Ten toys are held out from every stage, and
# the models are scored on those. docs/choices.md says what the runs show.

datasets: [norb]
strategies: [MFRec-1]
experiments: [likelihood, classification]

norb:
  data: {train_on_validation: false, test_on_validation: true}
  training: {epochs: 40, curve_points: 0}
  likelihood: {steps: 5000}
  classification:             # as in the paper
    {epochs: 30, adam_rate: null, batch_size: 10000, softmax_epochs: 5, initial_sd: 0.1, label_smoothing: 0.0, input_dropout: 0.0}

variations:
  # Fine-tuning, all of one model.
  zero_softmax: {experiments: &errors [classification], classification: {initial_sd: 0.0}}
  smoothing: {experiments: *errors, classification: &smooth {initial_sd: 0.0, label_smoothing: 0.3}}
  smoothing_dropout: {experiments: *errors, classification: {<<: *smooth, input_dropout: 0.5}}
  adam:
    experiments: *errors
    classification: &adam {initial_sd: 0.0, adam_rate: 0.0005, batch_size: 250, epochs: 20, softmax_epochs: 2}
  adam_dropout: {experiments: *errors, classification: {<<: *adam, input_dropout: 0.5}}
  adam_smoothing: {experiments: *errors, classification: {<<: *adam, label_smoothing: 0.3}}
  adam_both:
    experiments: *errors
    classification: &both {<<: *adam, label_smoothing: 0.3, input_dropout: 0.5}
  adam_hidden_dropout: {experiments: *errors, classification: {<<: *both, dropout: 0.5}}
  adam_more_dropout: {experiments: *errors, classification: {<<: *both, input_dropout: 0.8}}
  adam_more_smoothing: {experiments: *errors, classification: {<<: *both, label_smoothing: 0.7}}
  labelled_shifts: {experiments: *errors, classification: {<<: *both, shifted_copies: 4, epochs: 10, softmax_epochs: 1}}
  tuned_layer: {experiments: *errors, classification: {<<: *both, tune_gaussian_layer: true, adam_rate: 0.0002}}
  adam_higher_rate: {experiments: *errors, classification: {<<: *both, adam_rate: 0.003}}
  # Generative training, each fine-tuned as adam_both is.
  higher_joint_rate: {training: {rate: 0.004, last_rate: 0.00004}, classification: *both}
  sparser:
    pretraining: {sparsity_target: 0.03, sparsity_cost: 1.0}
    training: {sparsity_target: 0.03, sparsity_cost: 0.1, top_sparsity_cost: 0.1}
    classification: *both
  higher_pretraining_rate: {pretraining: {rate: 0.04}, classification: *both}
  centered: {pretraining: {centered: true}, training: {centered: true}, classification: *both}
  longer: {training: {epochs: 160}, classification: *both}
  more_decay: {pretraining: {decay: 0.002}, training: {decay: 0.002}, classification: *both}
  sparser_bits: {gaussian_layer: {sparsity_target: 0.01}, classification: *both}
  denser_bits: {gaussian_layer: {sparsity_target: 0.06}, classification: *both}
  no_shifts: {gaussian_layer: {shifted_copies: 0}, classification: *both}
  # The Gaussian layer alone, scored by the linear classifier.
  less_noise: {strategies: [], gaussian_layer: {noise: 2.0}}
  more_noise: {strategies: [], gaussian_layer: {noise: 4.5}}
  uniform_noise: {strategies: [], gaussian_layer: {noise_exponent: 0.0}}
  longer_layer: {strategies: [], gaussian_layer: {epochs: 400}}
  more_components: {strategies: [], gaussian_layer: {components: 1000}}
