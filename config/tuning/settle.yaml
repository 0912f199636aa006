# Short runs that settle what the paper leaves open, scored on the validation cases alone.
# docs/choices.md says what they show.

datasets: [mnist, ocr_letters]
strategies: [MFRec-1]
experiments: [likelihood, classification]

data: {train_on_validation: false, test_on_validation: true}
training:
  {negative: averaged, top_sparsity_cost: 0.1, epochs: 30, rate: 0.005, last_rate: 0.00001, curve_points: 0}
classification: {epochs: 50}

ocr_letters:
  pretraining: {hidden: [500, 500]}

variations:
  high_last_rate: {experiments: [likelihood], training: {last_rate: 0.0001}}
  low_rate: {experiments: [likelihood], training: {rate: 0.001}}
  high_rate: {experiments: [likelihood], training: {rate: 0.02}}
  weak_sparsity: {experiments: [likelihood], training: {top_sparsity_cost: 0.001}}
  strong_decay: {experiments: [likelihood], training: {decay: 0.001}}
  # Thirty epochs favour a high rate, and end before a top layer can fade. These run longer.
  long: {experiments: [likelihood], datasets: [mnist], training: {epochs: 80}}
  long_high_rate: {experiments: [likelihood], datasets: [mnist], training: {epochs: 80, rate: 0.02}}
  long_weak_sparsity: {experiments: [likelihood], datasets: [mnist], training: {epochs: 80, top_sparsity_cost: 0.001}}
