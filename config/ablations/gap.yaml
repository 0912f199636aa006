# When does the recognition net help? Short runs, which end while the top layer still does much.
# notebooks/recognition_gap.ipynb sets them beside the full-length ones.

datasets: [mnist]
strategies: [MF-1, MFRec-1]
experiments: [likelihood]

training: {epochs: 10, curve_points: 0}

variations:
  more_seeds: {seeds: [1, 2]}
  slower_ais: {likelihood: {steps: 100000}}
  low_rate: {training: {rate: 0.001, last_rate: 0.0001}}  # the 2009 code's
  three_layers: {pretraining: {hidden: [500, 500, 1000]}}
