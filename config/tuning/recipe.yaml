# Full-length MNIST runs of paper.yaml's recipe and of changes to it, scored on the validation cases
# alone. Short runs end before a top layer can fade. docs/choices.md says what they show.

datasets: [mnist]
strategies: [MFRec-1]
experiments: [likelihood, classification]

data: {train_on_validation: false, test_on_validation: true}
training: {curve_points: 0}
classification: {epochs: 50}

variations:
  lower_rate: {training: {rate: 0.002}}
  top_with_softmax: {experiments: [classification], classification: {top_with_softmax: true}}
  small_batches: {experiments: [classification], classification: {batch_size: 1000, epochs: 15, softmax_epochs: 1}}
  brief_softmax: {experiments: [classification], classification: {softmax_epochs: 1, initial_sd: 0.01}}
