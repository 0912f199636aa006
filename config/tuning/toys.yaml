# NORB on a CPU: narrower upper layers and shorter runs than wide_toys.yaml's, with ten other toys
# held out from every stage. docs/choices.md says what the runs show.

datasets: [norb]
strategies: [MFRec-1]
experiments: [likelihood, classification, inference]

norb:
  data: {train_on_validation: false, test_on_validation: true, valid_toys: [4, 9]}
  gaussian_layer: {epochs: 80}
  pretraining: {hidden: [2000, 1000], epochs: 30, rate: 0.02}
  training: {epochs: 30, rate: 0.002, last_rate: 0.00002, curve_points: 0}
  likelihood: {steps: 2000}
  inference: {gibbs_sweeps: 2000, counted: 300}
  classification:
    {adam_rate: 0.001, batch_size: 250, epochs: 7, softmax_epochs: 1, initial_sd: 0.0, label_smoothing: 0.3, input_dropout: 0.5}

variations:
  no_smoothing: {experiments: &errors [classification], classification: {label_smoothing: 0.0}}
  no_dropout: {experiments: *errors, classification: {input_dropout: 0.0}}
  neither: {experiments: *errors, classification: {label_smoothing: 0.0, input_dropout: 0.0}}
