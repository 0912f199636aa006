# Short MNIST runs that choose best.yaml's recipe, scored on the validation cases alone.
# Most change one thing in `centered`. docs/choices.md says what they show.

datasets: [mnist]
strategies: [MFRec-1]
experiments: [likelihood, classification]

data: {train_on_validation: false, test_on_validation: true}
training:
  {negative: averaged, top_sparsity_cost: 0.1, epochs: 30, rate: 0.005, last_rate: 0.00001, curve_points: 0}
classification: {epochs: 50}

variations:
  averaged:
    experiments: [likelihood]
    training: &averaged {rate: 0.01, last_rate: 0.002, average_epochs: 8}
  centered:
    experiments: [likelihood]
    training: &centered {<<: *averaged, centered: true}
  unaveraged:                 # with a low last rate, its only other way to settle
    experiments: [likelihood]
    training: {<<: *centered, average_epochs: 0, last_rate: 0.0001}
  higher_rate:
    experiments: [likelihood]
    training: {<<: *centered, rate: 0.04, last_rate: 0.008}
  less_decay:
    experiments: [likelihood]
    training: {<<: *centered, decay: 0.00003}
  lower_rate:
    experiments: [likelihood]
    training: {<<: *centered, last_rate: 0.0003}
  steady_rate:
    experiments: [likelihood]
    training: {<<: *centered, rate: 0.005, last_rate: 0.005}
  no_sparsity:
    experiments: [likelihood]
    training: {<<: *centered, sparsity_cost: 0, top_sparsity_cost: 0}
  more_sweeps:
    experiments: [likelihood]
    training: {<<: *centered, gibbs_sweeps: 15}

  adam_dropout:
    experiments: [classification]
    training: *centered
    classification: &dropout
      {adam_rate: 0.002, batch_size: 250, epochs: 60, softmax_epochs: 2, dropout: 0.5, input_dropout: 0.2}
  slower_adam:
    experiments: [classification]
    training: *centered
    classification: {<<: *dropout, adam_rate: 0.0006}
  faster_adam:
    experiments: [classification]
    training: *centered
    classification: {<<: *dropout, adam_rate: 0.006}
  no_dropout:
    experiments: [classification]
    training: *centered
    classification: {<<: *dropout, dropout: 0, input_dropout: 0}

  mean_field:                 # the 2009 code's negative statistics, which keep the top layer strong
    training: {<<: *centered, negative: mean_field}
    classification: *dropout
