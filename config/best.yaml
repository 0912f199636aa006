# Beyond the paper: what helped in improve.yaml and sampled.yaml, trained for longer.

datasets: [mnist, ocr_letters]
strategies: [MFRec-1]
experiments: [likelihood, classification, inference, reverse_ais]

training:
  {data_sweeps: 5, negative: averaged, centered: true,
   epochs: 600, rate: 0.01, last_rate: 0.0005, average_epochs: 120, curve_points: 0}
classification:
  {adam_rate: 0.002, batch_size: 250, epochs: 100, softmax_epochs: 2, dropout: 0.5, input_dropout: 0.2}

mnist:
  inference: {counted: 1000}

ocr_letters:
  pretraining: {hidden: [500, 1000]}

variations:
  rbm: {datasets: [mnist], experiments: [likelihood], pretraining: {hidden: [1138]}}  # as many weights
  second_tuning: {datasets: [mnist], experiments: [classification], classification: {tuning_seed: 1}}
  third_tuning: {datasets: [mnist], experiments: [classification], classification: {tuning_seed: 2}}
  wide_top: &wide  # the best classifier in sampled.yaml, just as it was trained there
    datasets: [mnist]
    experiments: [classification]
    pretraining: {hidden: [500, 2000]}
    training: {epochs: 200, average_epochs: 40}
  wide_second_tuning: {<<: *wide, classification: {tuning_seed: 1}}
  wide_third_tuning: {<<: *wide, classification: {tuning_seed: 2}}
